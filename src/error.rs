//! The ways in which a call can fail.

/// Why a call failed. Messages are written for the user of the Python package.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// An argument makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// A cell is NaN, infinite or too large to square. The caller knows the column's name.
    #[error("row {row}, column {column} is not a usable number")]
    UnusableValue {
        /// The first row with such a cell.
        row: usize,
        /// The first such cell in that row.
        column: usize,
    },
    /// The work would pass the memory limit.
    #[error("{0}")]
    OutOfMemory(String),
    /// The caller asked to stop.
    #[error("cancelled")]
    Cancelled,
}

/// A value, or the reason that there is none.
pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
