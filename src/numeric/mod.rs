//! Number types, SIMD kernels and linear algebra.
//!
//! A kernel is generic over [`fearless_simd::Simd`] and `#[inline(always)]`, as is any closure
//! handed to it. Enter one with `dispatch!(run.simd(), simd => ...)` inside a task: a closure
//! that crosses to another thread loses the instruction set.

mod any_rows;
pub mod band;
pub mod cholesky;
pub mod codes;
pub mod eigen;
pub mod elementary;
pub mod layout;
pub mod medians;
pub mod moments;
pub mod multiply;
pub mod ordering;
pub mod products;
mod real;
mod rows;
pub mod shares;
pub mod simd;
pub mod tile;
pub mod totals;
pub mod tridiagonal;

pub use any_rows::AnyRows;
pub use real::Real;
pub use rows::{Rows, Weights};
