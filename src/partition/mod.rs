//! Methods that split rows into clusters.

pub mod bisecting;
pub mod competitive;
pub mod fuzzy;
pub mod genetic;
pub mod kmeans;
pub mod map;
pub mod medoids;
pub mod mixture;
pub mod prototypes;
pub mod threshold;
