//! How unlike rows are, under any metric or from a stored matrix.
//!
//! A method takes `&dyn Dissimilarity` and knows no metric. It packs the rows that it will
//! measure against once, and then fills tiles from any thread:
//!
//! ```ignore
//! let everyone = dissimilarity.pack(run, (0..len).into());
//! everyone.fill(run, (0..64).into(), 0..512, &mut tile, 512); // a tile
//! everyone.fill_row(run, 7, 8..len, &mut rest); // one row against a range
//! ```

mod formulas;
mod gower;
pub mod kdtree;
mod kernel;
pub mod matrix;
mod measured;
pub mod neighbours;
pub mod precomputed;
pub mod prepare;
mod subset;

use std::ops::Range;

pub use gower::Gower;
pub use kernel::Column;
pub use measured::{Metric, measure};
pub use subset::Subset;

use crate::numeric::AnyRows;
use crate::run::Run;

/// Targets are packed this many to a strip. Spans that start at a multiple of it waste nothing.
pub const STRIP: usize = 32;

/// The dissimilarities from rows to targets: either the same rows again, or another table's.
///
/// Values are finite and not negative. A pair has the same bits however it is asked for. Within
/// one table, that holds in either order, and a row is at 0 from itself. No method here starts
/// threads or checks for cancellation: call them inside tasks.
pub trait Dissimilarity: Sync {
    /// The number of rows.
    fn len(&self) -> usize;

    /// Whether there are no rows.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of targets.
    fn target_len(&self) -> usize;

    /// The rough cost of one cell of a tile, for [`Run::block_len`].
    fn cycles_per_pair(&self) -> usize;

    /// Lays out chosen targets for [`Packed::fill`]. It copies their cells, as `f64`.
    fn pack(&self, run: &Run, targets: Picks<'_>) -> Box<dyn Packed + '_>;

    /// The dissimilarity of each `(row, target)`. Tiles cost far less for each pair.
    fn pairs(&self, run: &Run, pairs: &[(u32, u32)], out: &mut [f64]);

    /// The rows, if this is the plain Euclidean distance from them to the targets.
    fn euclidean(&self) -> Option<AnyRows<'_>> {
        None
    }

    /// The rows and targets as points, if distance grows with a norm of their difference.
    fn geometry(&self) -> Option<Geometry<'_>> {
        None
    }

    /// The whole matrix, if it is in memory. It may differ from the tiles by rounding.
    fn stored(&self) -> Option<AnyRows<'_>> {
        None
    }

    /// Whether cells are looked up, so that consecutive rows and targets are far the quickest.
    fn is_looked_up(&self) -> bool {
        false
    }

    /// Fills the row-major `out` with every row against every target, for targets used once.
    fn tile(&self, run: &Run, rows: Picks<'_>, targets: Picks<'_>, out: &mut [f64]) {
        let len = targets.len();
        self.pack(run, targets).fill(run, rows, 0..len, out, len);
    }

    /// The dissimilarity of one pair.
    fn between(&self, run: &Run, row: usize, target: usize) -> f64 {
        let mut out = [0.0];
        self.pairs(run, &[(row as u32, target as u32)], &mut out);
        out[0]
    }
}

/// Chosen targets, ready to be measured against.
pub trait Packed: Send + Sync {
    /// Sets `out[i * stride + j]` to the dissimilarity from the `i`th of `rows` to the `j`th
    /// target in `span`, which counts positions among the packed targets.
    fn fill(&self, run: &Run, rows: Picks<'_>, span: Range<usize>, out: &mut [f64], stride: usize);

    /// [`Self::fill`] for one row.
    fn fill_row(&self, run: &Run, row: usize, span: Range<usize>, out: &mut [f64]) {
        self.fill(run, (row..row + 1).into(), span, out, 0);
    }
}

/// Points whose nearest neighbours under `norm` are also nearest under the dissimilarity.
#[derive(Debug, Clone, Copy)]
pub struct Geometry<'a> {
    /// The rows.
    pub rows: AnyRows<'a>,
    /// The targets.
    pub targets: AnyRows<'a>,
    /// How their differences are measured.
    pub norm: Norm,
}

/// A length for the difference of two rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Norm {
    /// The sum of magnitudes, which is the dissimilarity.
    Manhattan,
    /// The root of the sum of squares, which is the dissimilarity.
    Euclidean,
    /// The sum of squares, with which the dissimilarity grows.
    Squared,
    /// The largest magnitude, which is the dissimilarity.
    Chebyshev,
}

/// Some rows: consecutive ones, or any in any order. Make one with `.into()`.
#[derive(Debug, Clone, Copy)]
pub enum Picks<'a> {
    /// From the first number up to, but without, the second.
    Between(usize, usize),
    /// These.
    Listed(&'a [u32]),
}

impl Picks<'_> {
    /// How many there are.
    #[inline(always)]
    pub fn len(&self) -> usize {
        match *self {
            Self::Between(start, end) => end - start,
            Self::Listed(rows) => rows.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The row at `position`.
    #[inline(always)]
    pub fn get(&self, position: usize) -> usize {
        match *self {
            Self::Between(start, _) => start + position,
            Self::Listed(rows) => rows[position] as usize,
        }
    }

    /// Each row in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = usize> {
        (0..self.len()).map(|position| self.get(position))
    }

    /// Those at some consecutive positions.
    pub fn slice(&self, positions: Range<usize>) -> Self {
        match *self {
            Self::Between(start, _) => {
                Self::Between(start + positions.start, start + positions.end)
            }
            Self::Listed(rows) => Self::Listed(&rows[positions]),
        }
    }
}

impl From<Range<usize>> for Picks<'_> {
    fn from(rows: Range<usize>) -> Self {
        Self::Between(rows.start, rows.end.max(rows.start))
    }
}

impl<'a> From<&'a [u32]> for Picks<'a> {
    fn from(rows: &'a [u32]) -> Self {
        Self::Listed(rows)
    }
}
