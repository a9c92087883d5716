//! Dissimilarities as the search sees them: as `f32`, on a scale near 1.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use super::Table;
use super::changes::Line;
use crate::dissimilarity::matrix::{self, Scale};
use crate::numeric::simd::is_wide;
use crate::numeric::{AnyRows, Real, Rows};
use crate::run::Run;
use crate::{Result, with_any_rows};

/// From this cost of a pair on, storing the matrix is quicker than measuring it a few times.
const CYCLES_WORTH_STORING: usize = 5;
/// Narrow vectors measure so slowly that a matrix of up to this many bytes pays at any cost.
const BYTES_WORTH_STORING: f64 = (1 << 27) as f64;

/// A table's cells, stored or measured as they are needed. The bits are the same either way.
pub struct Cells<'a> {
    table: Table<'a>,
    scale: Scale,
    square: Option<Vec<f32>>,
}

impl<'a> Cells<'a> {
    /// `typical` is the size of the dissimilarities that matter. With `whole`, all are stored.
    pub fn new(
        run: &Run,
        table: Table<'a>,
        typical: f64,
        whole: bool,
        way_out: &str,
    ) -> Result<Self> {
        let (dissimilarity, scale) = (table.dissimilarity, Scale::for_singles(typical));
        let bytes = 4.0 * (table.len() as f64).powi(2);
        let is_quicker = dissimilarity.cycles_per_pair() >= CYCLES_WORTH_STORING
            || (bytes <= BYTES_WORTH_STORING && !is_wide(run.simd()));
        let pays = dissimilarity.stored().is_none()
            && is_quicker
            && 4.0 * bytes <= run.memory_limit() as f64;
        let square = (whole || pays).then(|| matrix::square(run, dissimilarity, scale, way_out));
        Ok(Self { table, scale, square: square.transpose()? })
    }

    /// Cells that are measured each time, for a search that reads few of them.
    pub fn unstored(table: Table<'a>, typical: f64) -> Self {
        Self { table, scale: Scale::for_singles(typical), square: None }
    }

    /// Every cell, if they are stored.
    pub fn square(&self) -> Option<&[f32]> {
        self.square.as_deref()
    }

    /// How many cells of a line to read at a time: long runs of memory, or targets in the cache.
    pub fn best_span(&self) -> usize {
        if self.square.is_some() || self.table.dissimilarity.stored().is_some() {
            16_384
        } else {
            512
        }
    }

    /// Hands `reader` the cells of each of `rows` in `span`. `tile` is scratch memory.
    pub fn read(
        &self,
        run: &Run,
        rows: &[u32],
        span: Range<usize>,
        tile: &mut Vec<f64>,
        reader: &mut impl Reader,
    ) {
        /// The cells that are measured at a time: they stay in the second cache.
        const TILE: usize = 32_768;
        let mut hand_over = |first,
                             cells: AnyRows<'_>,
                             lines: &mut dyn Iterator<Item = usize>,
                             span: Range<usize>,
                             scale| {
            let mut lines = (first..).zip(lines).peekable();
            while let Some((position, line)) = lines.next() {
                with_any_rows!(cells, cells => {
                    let next = lines.peek().map_or(&[][..], |next| &cells.row(next.1)[span.clone()]);
                    let line = Line { cells: &cells.row(line)[span.clone()], scale: Some(scale), next };
                    dispatch!(run.simd(), simd => reader.take(simd, position, line));
                });
            }
        };
        let every_row = &mut rows.iter().map(|&row| row as usize);
        if let Some(square) = &self.square {
            return hand_over(
                0,
                Rows::new(square, self.table.len()).into(),
                every_row,
                span,
                Scale::NONE,
            );
        }
        if let Some(stored) = self.table.dissimilarity.stored() {
            return hand_over(0, stored, every_row, span, self.scale);
        }
        let together = (TILE / span.len()).clamp(1, 32).next_multiple_of(4);
        let stride = span.len().next_multiple_of(8);
        tile.resize(together * stride, 0.0);
        for (first, group) in (0..).step_by(together).zip(rows.chunks(together)) {
            self.table.packed.fill(run, group.into(), span.clone(), tile, stride);
            hand_over(
                first,
                Rows::new(tile, stride).into(),
                &mut (0..group.len()),
                0..span.len(),
                self.scale,
            );
        }
    }
}

/// Takes lines of cells straight from where they lie.
pub trait Reader {
    /// The line of the row at `position`.
    fn take<S: Simd, T: Real>(&mut self, simd: S, position: usize, line: Line<'_, T>);
}
