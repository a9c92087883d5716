//! Regression by local linear models: around each row, or within evolved clusters.

pub mod clusters;
pub mod local;
mod regions;
