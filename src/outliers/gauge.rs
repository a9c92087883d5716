//! From a table's columns to the rows that are judged, in one pass.

use fearless_simd::dispatch;

use crate::run::{Run, zeroed};
use crate::{Result, require};

/// Values stay where `f32` can square them.
const FARTHEST: f64 = 1e15;
/// Rows written together: they stay in the first cache while each column passes.
const PIECE: usize = 64;

/// Rows of `(cell - centre) * factor`, given those two for each column. A NaN becomes 0.
pub fn gauged(run: &Run, columns: &[&[f64]], affine: &[(f64, f64)]) -> Result<Vec<f32>> {
    let (width, len) = (columns.len(), columns.first().map_or(0, |column| column.len()));
    require!(
        width > 0 && affine.len() == width && columns.iter().all(|column| column.len() == len),
        "the columns do not make a table"
    );
    let (mut out, task) = (zeroed(len * width)?, Run::block_len(len, 2 * width));
    run.each(out.chunks_mut(task * width).enumerate(), |(index, out)| {
        for (piece, out) in out.chunks_mut(PIECE * width).enumerate() {
            let first = index * task + piece * PIECE;
            dispatch!(run.simd(), _ => fill(columns, affine, first, out));
        }
        Ok(())
    })?;
    Ok(out)
}

#[inline(always)]
fn fill(columns: &[&[f64]], affine: &[(f64, f64)], first: usize, out: &mut [f32]) {
    let mut line = [0.0; PIECE];
    for (place, (column, (centre, factor))) in columns.iter().zip(affine).enumerate() {
        for (slot, cell) in line.iter_mut().zip(&column[first..]) {
            let value = ((cell - centre) * factor).clamp(-FARTHEST, FARTHEST) as f32;
            *slot = if value.is_nan() { 0.0 } else { value };
        }
        out.chunks_exact_mut(columns.len()).zip(line).for_each(|(row, value)| row[place] = value);
    }
}
