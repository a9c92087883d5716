//! From a table's columns to the rows that are judged, in one pass.

use fearless_simd::dispatch;

use crate::run::{Run, zeroed};
use crate::{Result, require};

/// Values stay where `f32` can square them.
const FARTHEST: f64 = 1e15;
/// Rows written together: a page of each column, which the prefetcher can follow.
const PIECE: usize = 512;
/// Columns written together: a cache line of each row.
const BAND: usize = 16;

/// Rows of `(cell - centre) * factor`, given those two for each column. A NaN becomes 0.
pub fn gauged(run: &Run, columns: &[&[f64]], affine: &[(f64, f64)]) -> Result<Vec<f32>> {
    let (width, len) = (columns.len(), columns.first().map_or(0, |column| column.len()));
    require!(
        width > 0 && affine.len() == width && columns.iter().all(|column| column.len() == len),
        "the columns do not make a table"
    );
    let (mut out, task) =
        (zeroed(len * width)?, Run::block_len(len, 2 * width).next_multiple_of(PIECE));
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
    // Padded, or the lines would all fall into one set of the cache.
    let mut lines = [[0.0; PIECE + BAND]; BAND];
    for (band, (part, affine)) in columns.chunks(BAND).zip(affine.chunks(BAND)).enumerate() {
        for (line, (column, (centre, factor))) in lines.iter_mut().zip(part.iter().zip(affine)) {
            for (slot, cell) in line[..PIECE].iter_mut().zip(&column[first..]) {
                let value = ((cell - centre) * factor).clamp(-FARTHEST, FARTHEST) as f32;
                *slot = if value.is_nan() { 0.0 } else { value };
            }
        }
        for (row, slot) in out.chunks_exact_mut(columns.len()).zip(0..PIECE) {
            row[band * BAND..].iter_mut().zip(&lines).for_each(|(cell, line)| *cell = line[slot]);
        }
    }
}
