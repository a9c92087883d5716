//! Scores of a clustering.

pub mod dispersion;
pub mod separation;
pub mod silhouette;
