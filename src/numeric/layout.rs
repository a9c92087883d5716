//! From columns to rows.

use fearless_simd::{dispatch, prelude::*};

use super::tile::{MOST_ROWS, Tile, tile_rows};
use super::{Real, Rows};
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

/// Sets `out[i][at + j]` to `lines[j][first + i]`, on this thread.
pub fn transpose<T: Real>(
    run: &Run,
    (lines, first): (&[&[T]], usize),
    (out, at): (&mut [&mut [T]], usize),
) {
    const SIDE: usize = 64;
    #[inline(always)]
    fn kernel<S: Simd, T: Real>(
        simd: S,
        (lines, first): (&[&[T]], usize),
        (out, at): (&mut [&mut [T]], usize),
    ) {
        let height = tile_rows::<S, T::Native<S>>();
        let (mut block, mut tile) = (vec![T::zero(); MOST_ROWS * SIDE], Tile::new(SIDE));
        for (at, lines) in (at..).step_by(height).zip(lines.chunks(height)) {
            for (first, out) in (first..).step_by(SIDE).zip(out.chunks_mut(SIDE)) {
                for (copy, line) in block.as_chunks_mut::<SIDE>().0.iter_mut().zip(lines) {
                    // A length that the compiler knows makes a few moves instead of a call.
                    match out.len() {
                        SIDE => copy.copy_from_slice(&line[first..first + SIDE]),
                        len => copy[..len].copy_from_slice(&line[first..first + len]),
                    }
                }
                tile.fill::<S, T::Native<S>>(simd, Rows::new(&block, SIDE), |slot| slot);
                for (out, column) in
                    out.iter_mut().zip(tile.columns::<S, T::Native<S>>().chunks_exact(height))
                {
                    match lines.len() == height {
                        true => out[at..at + height].copy_from_slice(column),
                        false => out[at..at + lines.len()].copy_from_slice(&column[..lines.len()]),
                    }
                }
            }
        }
    }
    dispatch!(run.simd(), simd => kernel(simd, (lines, first), (out, at)));
}
