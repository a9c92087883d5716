//! What iterative methods share: the driver, restarts, seeding, summaries and numbering.

pub mod descent;
mod driver;
pub mod genetic;
mod metric;
pub mod numbering;
pub mod passes;
mod points;
mod restarts;
pub mod seeding;
pub mod subsets;
pub mod summary;

pub use driver::{Outcome, Shards, Step, Stop, iterate};
pub use metric::Metric;
pub use passes::Table;
pub use points::{Points, require_distinct, too_few_rows};
pub use restarts::{best_of, is_lower};
