//! Methods that split rows into clusters.

pub mod kmeans;
