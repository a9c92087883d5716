//! Rows that do not belong.

pub mod genetic;
pub mod samples;
