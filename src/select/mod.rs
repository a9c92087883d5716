//! Choosing the columns that bear on a response.

mod correlations;
pub mod genetic;
pub mod stepwise;

pub use correlations::Correlations;
