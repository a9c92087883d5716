//! Estimates of the distances from a tile of sketched rows to every centre, and their error.

use fearless_simd::prelude::*;

use super::sketch::{Encoding, LARGEST_TRUSTED_SQUARE, STEPS};
use crate::numeric::simd::load;
use crate::numeric::tile::{Panels, STACK, Tile, stack, sweep, tile_rows};
use crate::numeric::{Real, Rows};
use crate::run::Run;

/// Centres, encoded like the rows that they are to be compared with.
pub struct Targets<'a> {
    pub(super) centres: Rows<'a, f64>,
    pub(super) stride: usize,
    panels: Panels<f32>,
    squares: Vec<f32>,
    /// For paired words, what turns an integer dot product into `-2 x·c / |x|`.
    factors: Option<Vec<f32>>,
    pub(super) largest_square: f32,
    relative_error: f32,
}

impl<'a> Targets<'a> {
    /// Encodes `centres`.
    pub fn new(run: &Run, encoding: &Encoding, centres: Rows<'a, f64>) -> Self {
        Self { centres, ..Targets::unattached(run, encoding, centres) }
    }

    /// Targets that give estimates only, as they keep no rows to settle doubts with.
    pub(super) fn unattached<T: Real>(
        run: &Run,
        encoding: &Encoding,
        centres: Rows<'_, T>,
    ) -> Self {
        let (count, stride) = (centres.len(), encoding.stride());
        let mut words = vec![0.0; count * stride];
        encoding.encode(run, centres, &mut words);
        let words = Rows::new(&words, stride);
        let (panels, squares, factors): (_, Vec<f32>, _) = if encoding.is_paired() {
            let lengths = words.iter().map(|row| row[stride - 1]);
            (
                Panels::new(count, stride - 1, |row, column| words.row(row)[column]),
                lengths.clone().map(|length| length * length).collect(),
                Some(lengths.map(|length| -2.0 / (STEPS * STEPS) * length).collect()),
            )
        } else {
            (
                Panels::new(count, stride, |row, column| -2.0 * words.row(row)[column]),
                words.iter().map(|row| row.iter().map(|cell| cell * cell).sum()).collect(),
                None,
            )
        };
        let largest_square = squares.iter().copied().fold(0.0, f32::max);
        let relative_error = encoding.relative_error();
        let centres = Rows::new(&[], centres.width());
        Self { centres, stride, panels, squares, factors, largest_square, relative_error }
    }

    pub(super) fn len(&self) -> usize {
        self.squares.len()
    }

    /// The rough cost of searching for one row.
    pub fn cycles_per_row(&self) -> usize {
        6 + self.stride / 2 + self.centres.len() * (self.stride + 4) / 32
    }

    /// The squared length of each row in a tile.
    #[inline(always)]
    pub(super) fn row_squares<S: Simd>(&self, simd: S, tile: &Tile<f32>) -> [S::f32s; STACK] {
        let height = tile_rows::<S, S::f32s>();
        let skipped = if self.factors.is_some() { self.stride - 1 } else { 0 };
        let mut squares = [S::f32s::splat(simd, 0.0); STACK];
        for column in tile.columns::<S, S::f32s>()[skipped * height..].chunks_exact(height) {
            for (vector, square) in squares[..stack::<S>()].iter_mut().enumerate() {
                let cells: S::f32s = load(simd, column, vector * S::f32s::LEN);
                *square = cells.mul_add(cells, *square);
            }
        }
        squares
    }

    /// Calls `emit(centre, vector, scores)`. A score plus its row's squared length estimates the
    /// squared distance.
    #[inline(always)]
    pub(super) fn score<S: Simd>(
        &self,
        simd: S,
        tile: &Tile<f32>,
        mut emit: impl FnMut(usize, usize, S::f32s),
    ) {
        let columns = tile.columns::<S, S::f32s>();
        let Some(factors) = &self.factors else {
            return sweep(
                simd,
                columns,
                &self.panels,
                #[inline(always)]
                |centre| S::f32s::splat(simd, self.squares[centre]),
                #[inline(always)]
                |sum, rows: S::f32s, centre| rows.mul_add(centre, sum),
                emit,
            );
        };
        let (pairs, lengths) = columns.split_at(columns.len() - tile_rows::<S, S::f32s>());
        sweep(
            simd,
            pairs,
            &self.panels,
            #[inline(always)]
            |_| S::i32s::splat(simd, 0),
            #[inline(always)]
            |sum, rows: S::f32s, centre| {
                sum + rows.bitcast::<S::i16s>().pairwise_dot_product(centre.bitcast::<S::i16s>())
            },
            #[inline(always)]
            |centre, vector, dot| {
                let lengths: S::f32s = load(simd, lengths, vector * S::f32s::LEN);
                let dot = dot.to_float::<S::f32s>() * lengths;
                emit(centre, vector, dot.mul_add(factors[centre], self.squares[centre]));
            },
        );
    }

    /// The most by which a squared distance estimated as `estimate`, or as less, can be wrong.
    #[inline(always)]
    pub(super) fn error<S: Simd>(&self, row_square: S::f32s, estimate: S::f32s) -> S::f32s {
        // A centre at distance d has |c|² ≤ 2|x|² + 2d², so one wild centre spoils no bound.
        let within_reach = (row_square + estimate.max(0.0)) * (2.0 + 32.0 * self.relative_error);
        let squares = row_square + within_reach.min(self.largest_square);
        // The small term covers underflow.
        squares.mul_add(self.relative_error, 1e-30)
    }

    /// An upper bound on the squared distance behind `estimate`; infinite near clamped cells.
    #[inline(always)]
    pub(super) fn at_most<S: Simd>(
        &self,
        simd: S,
        row_square: S::f32s,
        estimate: S::f32s,
    ) -> S::f32s {
        let bound = estimate + self.error::<S>(row_square, estimate);
        let trusted = (row_square + bound).simd_lt(LARGEST_TRUSTED_SQUARE);
        trusted.select(bound, S::f32s::splat(simd, f32::INFINITY))
    }
}
