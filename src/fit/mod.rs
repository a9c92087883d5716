//! What iterative methods share: the driver, restarts, seeding, summaries and numbering.

pub mod descent;
mod driver;
pub mod genetic;
pub mod numbering;
mod points;
mod restarts;
pub mod seeding;
pub mod subsets;
pub mod summary;

pub use driver::{Outcome, Shards, Step, Stop, iterate};
pub use points::Points;
pub use restarts::{best_of, is_lower};
