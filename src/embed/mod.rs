//! Dimensionality reduction.

pub mod classical;
pub mod graph;
pub mod isomap;
pub mod network;
pub mod paths;
pub mod pca;
pub mod proximity;
