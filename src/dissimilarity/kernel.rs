//! The loops that every metric shares. Each lane holds one pair and walks its columns in order,
//! so a pair's bits do not depend on where in a tile it falls.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::STRIP;
use crate::numeric::simd::store;
use crate::numeric::tile::{PANEL, STACK, stack, tile_rows};

/// A metric, as a fold over the columns of two rows.
pub trait Formula: Send + Sync {
    /// Whether [`Self::finish`] may give NaN, to leave a rare pair to [`Self::carefully`].
    const DEFERS: bool = false;

    /// Takes one column into `sum`, which starts at 0.
    fn step<S: Simd>(&self, simd: S, column: usize, sum: S::f64s, cells: [S::f64s; 2]) -> S::f64s;

    /// The columns that [`Self::tally`] is to see.
    #[inline(always)]
    fn tallied(&self) -> &[usize] {
        &[]
    }

    /// Takes one column into a second sum.
    #[inline(always)]
    fn tally<S: Simd>(&self, _: S, _column: usize, tally: S::f64s, _: [S::f64s; 2]) -> S::f64s {
        tally
    }

    /// The dissimilarity that the sums stand for.
    #[inline(always)]
    fn finish<S: Simd>(&self, _: S, sum: S::f64s, _tally: S::f64s) -> S::f64s {
        sum
    }

    /// The dissimilarity of a pair that was deferred.
    fn carefully(&self, _a: &[f64], _b: &[f64]) -> f64 {
        f64::NAN
    }

    /// The rough cost of a pair of rows of `width` cells.
    fn cycles(&self, width: usize) -> usize {
        2 + width / 12
    }
}

/// One column of a strip of targets.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Column(pub [f64; STRIP]);

/// Measures the first `count` rows of `panel` against the `span` of targets in `tiles`, each of
/// which holds [`tile_rows`] targets, column after column.
/// Returns whether any pair was deferred.
#[inline(always)]
pub fn fill<S: Simd, F: Formula, const ROWS: usize>(
    simd: S,
    formula: &F,
    (panel, count): (&[[f64; ROWS]], usize),
    (tiles, span): (&[f64], Range<usize>),
    (out, stride): (&mut [f64], usize),
) -> bool {
    const { assert!(ROWS <= PANEL) };
    let (lanes, height, width) = (S::f64s::LEN, tile_rows::<S, S::f64s>(), panel.len());
    let zero = S::f64s::splat(simd, 0.0);
    let mut check = zero;
    for first in (span.start / height * height..span.end).step_by(height) {
        let tile = &tiles[first * width..][..height * width];
        let mut sums = [[zero; STACK]; ROWS];
        let mut tallies = sums;
        macro_rules! take_column {
            ($step:ident, $sums:ident, $column:expr, $targets:expr, $cells:expr) => {
                let targets = &$targets[..height];
                for (sums, &cell) in $sums.iter_mut().zip($cells) {
                    let cell = S::f64s::splat(simd, cell);
                    for (vector, sum) in sums[..stack::<S>()].iter_mut().enumerate() {
                        let target = S::f64s::from_slice(simd, &targets[vector * lanes..][..lanes]);
                        *sum = formula.$step(simd, $column, *sum, [cell, target]);
                    }
                }
            };
        }
        for (column, (targets, cells)) in tile.chunks_exact(height).zip(panel).enumerate() {
            take_column!(step, sums, column, targets, cells);
        }
        for &column in formula.tallied() {
            take_column!(tally, tallies, column, tile[column * height..], &panel[column]);
        }
        let kept = first.max(span.start)..span.end.min(first + height);
        // Spelled out, because a loop that is not unrolled would keep `sums` in memory.
        macro_rules! finish {
            ($row:literal, $line:expr) => { finish!($row, $line, 0 1 2 3) };
            ($row:literal, $line:expr, $($vector:literal)+) => {$(
                if const { $vector < stack::<S>() } {
                    let (sum, tally) = (sums[$row % ROWS][$vector], tallies[$row % ROWS][$vector]);
                    let value = formula.finish(simd, sum, tally);
                    if F::DEFERS {
                        check += value;
                    }
                    store(value, $line, $vector * lanes);
                }
            )+};
        }
        macro_rules! write_rows {
            ($($row:literal)+) => {$(
                if const { $row < ROWS } && $row < count {
                    let out = &mut out[$row * stride + kept.start - span.start..][..kept.len()];
                    if kept.len() == height {
                        finish!($row, out);
                    } else {
                        let mut line = [0.0; STRIP];
                        finish!($row, &mut line);
                        out.copy_from_slice(&line[kept.start - first..kept.end - first]);
                    }
                }
            )+};
        }
        write_rows!(0 1 2 3);
    }
    check.is_nan().any_true()
}

/// Measures each of the first `count` rows of one strip against the same row of another.
#[inline(always)]
pub fn zip<S: Simd, F: Formula>(
    simd: S,
    formula: &F,
    strips: [&[Column]; 2],
    count: usize,
) -> [f64; STRIP] {
    let lanes = S::f64s::LEN;
    let mut out = [0.0; STRIP];
    for first in (0..count).step_by(lanes) {
        macro_rules! cells {
            ($column:expr) => {
                [
                    S::f64s::from_slice(simd, &strips[0][$column].0[first..first + lanes]),
                    S::f64s::from_slice(simd, &strips[1][$column].0[first..first + lanes]),
                ]
            };
        }
        let mut sum = S::f64s::splat(simd, 0.0);
        let mut tally = sum;
        for (column, _) in strips[0].iter().enumerate() {
            sum = formula.step(simd, column, sum, cells!(column));
        }
        for &column in formula.tallied() {
            tally = formula.tally(simd, column, tally, cells!(column));
        }
        store(formula.finish(simd, sum, tally), &mut out, first);
    }
    out
}
