//! The arithmetic behind the `covey` Python package. `docs/architecture.md` is the map.

pub mod dissimilarity;
pub mod embed;
pub mod error;
pub mod evaluate;
pub mod fit;
pub mod hierarchy;
pub mod nearest;
pub mod numeric;
pub mod outliers;
pub mod partition;
pub mod regress;
pub mod run;
pub mod scaling;
pub mod select;

#[cfg(feature = "python")]
mod python;
#[cfg(test)]
mod testing;

pub use error::{Error, Result};
