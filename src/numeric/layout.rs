//! From columns to rows.

use crate::run::Run;
use crate::{Result, require};

/// Fills the row-major `out` from `columns`.
pub fn interleave<T: Copy + Send + Sync>(run: &Run, columns: &[&[T]], out: &mut [T]) -> Result<()> {
    /// Rows written together: they stay in the first cache while each column passes.
    const PIECE: usize = 64;
    let width = columns.len();
    let rows = out.len().checked_div(width).unwrap_or(0);
    require!(
        width > 0 && rows * width == out.len() && columns.iter().all(|c| c.len() == rows),
        "the columns do not have the shape of the matrix"
    );
    let len = Run::block_len(rows, width).max((rows / 8).min((1 << 18) / width));
    run.each(out.chunks_mut(len * width).enumerate(), |(index, out)| {
        for (piece, out) in out.chunks_mut(PIECE * width).enumerate() {
            let first = index * len + piece * PIECE;
            for (position, column) in columns.iter().enumerate() {
                for (row, &cell) in out.chunks_exact_mut(width).zip(&column[first..]) {
                    row[position] = cell;
                }
            }
        }
        Ok(())
    })
}
