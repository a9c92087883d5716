//! Scores of a clustering.

pub mod dispersion;
