//! Rows that do not belong.

pub mod gauge;
pub mod genetic;
pub mod samples;
