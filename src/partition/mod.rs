//! Methods that split rows into clusters.

pub mod genetic;
pub mod kmeans;
pub mod medoids;
