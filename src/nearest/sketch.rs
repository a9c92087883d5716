//! A compact, centred copy of rows, made of 32-bit words.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use crate::Result;
use crate::numeric::moments::{median_row, rows_per_run, scattered_rows};
use crate::numeric::simd::{first_lanes, load, prefetch, store};
use crate::numeric::{Real, Rows};
use crate::run::{Run, zeroed};

/// From this many columns on, halving the words pays for the coarser estimates.
const LEAST_PAIRED_WIDTH: usize = 24;
/// Cells are clamped to this, so that no sum of squares overflows `f32`.
const LARGEST_CELL: f64 = 1e15;
/// Squared lengths above this may come from a clamped cell, and prove nothing.
pub(super) const LARGEST_TRUSTED_SQUARE: f32 = 1e28;
/// The length of a row in integer steps. By Cauchy-Schwarz no dot product overflows `i32`.
pub(super) const STEPS: f32 = 32_700.0;

/// How rows become words. Cells are first centred and brought to a scale near 1.
///
/// A narrow row is then one `f32` a cell. A wide row is two `i16` to a word, which doubles the
/// multiplications per instruction and halves the memory read, followed by its length.
#[derive(Debug, Clone)]
pub struct Encoding {
    /// The origin, repeated so that narrow rows can be centred many at a time.
    origins: Vec<f64>,
    width: usize,
    scale: f64,
}

impl Encoding {
    /// An encoding that keeps the most precision near the bulk of `rows`.
    pub fn suited_to<T: Real>(rows: Rows<'_, T>) -> Self {
        let origin = median_row(rows);
        let reach = |row| {
            let gaps = rows.row(row).iter().zip(&origin).map(|(cell, at)| (cell.wide() - at).abs());
            gaps.fold(0.0, f64::max)
        };
        let mut reaches: Vec<f64> =
            scattered_rows(rows.len()).map(reach).filter(|reach| reach.is_normal()).collect();
        reaches.sort_unstable_by(f64::total_cmp);
        let scale = reaches.get(reaches.len() / 2).map_or(1.0, |reach| reach.recip());
        Self { origins: origin.repeat(rows_per_run(rows.width())), width: rows.width(), scale }
    }

    /// The point that the rows are centred on.
    pub fn origin(&self) -> &[f64] {
        &self.origins[..self.width]
    }

    /// What a distance between rows is multiplied by to give the distance between their words.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// The words in a row.
    pub fn stride(&self) -> usize {
        Self::stride_for(self.width)
    }

    /// The words in a row of `width` columns.
    pub fn stride_for(width: usize) -> usize {
        if width >= LEAST_PAIRED_WIDTH { width.div_ceil(2) + 1 } else { width }
    }

    pub(super) fn is_paired(&self) -> bool {
        self.width >= LEAST_PAIRED_WIDTH
    }

    /// An estimate of `|x - c|²` is off by at most this times `|x|² + |c|²`.
    pub(super) fn relative_error(&self) -> f32 {
        let width = self.width as f32;
        let rounding = (width + 8.0) * f32::EPSILON;
        // Each vector is off by at most half a step in each column.
        if self.is_paired() { rounding + 1.02 * width.sqrt() / STEPS } else { rounding }
    }

    /// [`Self::encode`] for a `block` of `rows`, which fails at a cell that is not a usable number.
    pub fn encode_checked<T: Real>(
        &self,
        run: &Run,
        rows: Rows<'_, T>,
        block: Range<usize>,
        words: &mut [f32],
    ) -> Result<()> {
        match self.encode(run, rows.slice(block.clone()), words) {
            true => Ok(()),
            false => rows.require_usable_in(run, block),
        }
    }

    /// Fills `words` with [`Self::stride`] words for each of `rows`. Says whether all were usable.
    pub fn encode<T: Real>(&self, run: &Run, rows: Rows<'_, T>, words: &mut [f32]) -> bool {
        if !self.is_paired() {
            return self.centre(run, rows.values(), words);
        }
        let (width, stride) = (self.width, self.stride());
        let together = (2048 / width).max(1);
        let mut centred = vec![0.0; together * width + 32];
        let mut paired = vec![0.0; together * stride + 16];
        let (mut ahead, mut usable) = (rows.values(), true);
        for words in words[..rows.len() * stride].chunks_mut(together * stride) {
            let (count, cells) = (words.len() / stride, ahead);
            ahead = &cells[count * width..];
            usable &= self.centre(run, &cells[..count * width], &mut centred);
            dispatch!(run.simd(), simd => pair(simd, &centred, (count, width), &mut paired, ahead));
            words.copy_from_slice(&paired[..words.len()]);
        }
        usable
    }

    fn centre<T: Real>(&self, run: &Run, cells: &[T], centred: &mut [f32]) -> bool {
        #[inline(always)]
        fn kernel<T: Real>(cells: &[T], origins: &[f64], scale: f64, centred: &mut [f32]) -> bool {
            let (len, mut usable) = (origins.len(), true);
            for (cells, centred) in cells.chunks(len).zip(centred.chunks_mut(len)) {
                for ((centred, cell), origin) in centred.iter_mut().zip(cells).zip(origins) {
                    let value = ((cell.wide() - origin) * scale) as f32;
                    *centred = value.clamp(-LARGEST_CELL as f32, LARGEST_CELL as f32);
                    usable &= cell.is_usable();
                }
            }
            usable
        }
        dispatch!(run.simd(), _ => kernel(cells, &self.origins, self.scale, centred))
    }
}

/// Rounds each row to steps of its own length, with column `i` and column `half + i` in a word.
/// Stores run past the end of a row, and the next row overwrites them. Meanwhile, as many rows
/// from `ahead` are fetched from memory.
#[inline(always)]
fn pair<S: Simd, T>(
    simd: S,
    centred: &[f32],
    (count, width): (usize, usize),
    words: &mut [f32],
    ahead: &[T],
) {
    /// Adding this leaves the nearest integer, in two's complement, in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let (lanes, half) = (S::f32s::LEN, width.div_ceil(2));
    let zero = S::f32s::splat(simd, 0.0);
    let cells = {
        #[inline(always)]
        |row: &[f32], start: usize| {
            let inside = first_lanes::<S, S::f32s>(simd, width.saturating_sub(start).min(lanes));
            inside.select(load::<S, S::f32s>(simd, row, start), zero)
        }
    };
    for index in 0..count {
        if let Some(later) = ahead.get(index * width..(index + 1) * width) {
            later.chunks(512 / size_of::<T>()).for_each(prefetch);
        }
        let row = &centred[index * width..];
        let mut squares = zero;
        for vector in 0..width.div_ceil(lanes) {
            let cells = cells(row, vector * lanes);
            squares = cells.mul_add(cells, squares);
        }
        // The floor covers cells whose squares underflow.
        let length = squares.reduce_sum().sqrt().max(1e-17);
        let (per_step, words) = (STEPS / length, &mut words[index * (half + 1)..]);
        for vector in 0..half.div_ceil(lanes) {
            let start = vector * lanes;
            let low = load::<S, S::f32s>(simd, row, start).mul_add(per_step, ROUNDER).to_bits();
            let high = cells(row, half + start).mul_add(per_step, ROUNDER).to_bits();
            store(S::f32s::from_bits((low & 0xffff) | (high << 16)), words, start);
        }
        words[half] = length;
    }
}

/// The words of a whole table: the one working copy that a fit makes.
pub struct Sketch {
    encoding: Encoding,
    words: Vec<f32>,
}

impl Sketch {
    /// Encodes `rows`, and fails at the first cell that is not a usable number.
    pub fn new<T: Real>(run: &Run, rows: Rows<'_, T>) -> Result<Self> {
        let encoding = Encoding::suited_to(rows);
        let (stride, len) = (encoding.stride(), Run::block_len(rows.len(), rows.width()));
        let piece_len = (16_384 / rows.width()).max(1);
        let mut words = zeroed(rows.len() * stride)?;
        // A task spans a huge page, or two threads would each wait for the same one to be cleared.
        let len = len.max((rows.len() / 8).min((1 << 19) / stride));
        run.each(words.chunks_mut(len * stride).enumerate(), |(index, words)| {
            for (piece, words) in words.chunks_mut(piece_len * stride).enumerate() {
                let first = index * len + piece * piece_len;
                let piece = first..first + words.len() / stride;
                encoding.encode_checked(run, rows, piece, words)?;
            }
            Ok(())
        })?;
        Ok(Self { encoding, words })
    }

    /// How the words were made.
    pub fn encoding(&self) -> &Encoding {
        &self.encoding
    }

    /// A row of words for each row of the table.
    pub fn words(&self) -> Rows<'_, f32> {
        Rows::new(&self.words, self.encoding.stride())
    }
}
