//! Scores of a clustering.

pub mod dispersion;
pub mod fidelity;
pub mod separation;
pub mod silhouette;
