//! A few hundred rows, transposed, with a score for each row and centre.
//!
//! Soft methods turn a band's scores into shares and add up their statistics while the band is in
//! the cache, so no pass holds a matrix of rows by centres. Every kernel works on differences
//! from the centres, which do not cancel however far apart the groups lie.

use std::ops::Range;
use std::slice::ChunksExact;

use fearless_simd::{dispatch, prelude::*};
use ndarray::Array2;

use super::elementary::{by_precision, constant};
use super::moments::median_row;
use super::multiply::Padded;
use super::simd::{prefetch, store};
use super::tile::{MOST_ROWS, PANEL, STACK, Tile, stack, tile_rows};
use super::{Real, Rows, Weights};
use crate::Result;
use crate::run::{Run, blocks, zeroed};

/// The most rows in a band.
pub const BAND: usize = 256;

/// The vector at `values[at]`.
#[inline(always)]
pub fn lanes<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], at: usize) -> V {
    V::from_slice(simd, &values[at..at + V::LEN])
}

/// A score that is still safe to add to. NaN, from an overflow, becomes the largest.
#[inline(always)]
pub fn bounded<S: Simd, V: SimdFloat<S, Element: Real>>(simd: S, score: V) -> V {
    let largest: V = constant(simd, by_precision::<V::Element, _>(1e35, 1e300));
    score.simd_lt(largest).select(score, largest)
}

/// Centres in the units of a band, in which even `f32` has the digits and the range for squares.
pub struct Anchors<T> {
    origin: Vec<T>,
    scales: Vec<T>,
    centres: Array2<T>,
}

impl<T: Real> Anchors<T> {
    /// `spread(column)` is roughly how far rows lie from their centres.
    pub fn new(centres: Rows<'_, f64>, spread: impl Fn(usize) -> f64) -> Self {
        let widest = by_precision::<T, _>(120.0, 500.0);
        let scale = |column| match spread(column) {
            spread if spread > 0.0 => (-spread.log2().round().clamp(-widest, widest)).exp2(),
            _ => 1.0,
        };
        let scales: Vec<f64> = (0..centres.width()).map(scale).collect();
        // A coarse origin stays put as the centres settle, and so does the rounding of the rows.
        let coarse = |(middle, scale): (f64, &f64)| T::narrow((middle * scale).trunc() / scale);
        let origin: Vec<T> = median_row(centres).into_iter().zip(&scales).map(coarse).collect();
        let centres = Array2::from_shape_fn((centres.len(), centres.width()), |(centre, j)| {
            T::narrow((centres.row(centre)[j] - origin[j].wide()) * scales[j])
        });
        Self { origin, scales: scales.into_iter().map(T::narrow).collect(), centres }
    }

    /// The centres, in a band's units.
    #[inline(always)]
    pub fn centres(&self) -> Rows<'_, T> {
        Rows::of(&self.centres)
    }

    /// The power of two by which a band multiplies a column.
    pub fn scale(&self, column: usize) -> f64 {
        self.scales[column].wide()
    }

    /// The centres as rounded here, in the table's units.
    pub fn pivots(&self) -> Array2<f64> {
        Array2::from_shape_fn(self.centres.dim(), |(centre, j)| {
            self.origin[j].wide() + self.centres[(centre, j)].wide() / self.scale(j)
        })
    }

    /// Folds the bands of each block into a fresh `start()`, and merges those in order.
    pub fn fold<'a, R: Send>(
        &'a self,
        run: &Run,
        (rows, weights): (Rows<'a, T>, Weights<'_>),
        start: impl Fn() -> R + Sync,
        visit: impl Fn(&mut R, &mut Band<'_, T>) + Sync,
        merge: impl FnMut(R) + Send,
    ) -> Result<()> {
        // Each task has sums to clear and to merge, so tasks are few.
        let len = self.task_len(rows.len()).max((rows.len() / 16 / BAND).min(16) * BAND);
        let fold = |band: &mut Band<'a, T>, block: Range<usize>| {
            let mut sums = start();
            for part in blocks(block.len(), BAND) {
                run.check()?;
                band.load(run, rows, block.start + part.start..block.start + part.end);
                band.weigh(weights);
                visit(&mut sums, band);
            }
            Ok(sums)
        };
        run.scan_with(blocks(rows.len(), len), || Band::new(self), fold, merge)
    }

    /// `per_row` values for each of a caller's rows, which `write` works out band by band.
    pub fn map<'a, O: bytemuck::Zeroable + Send>(
        &'a self,
        run: &Run,
        rows: Rows<'a, T>,
        per_row: usize,
        write: impl Fn(&mut Band<'_, T>, &mut [O]) + Sync,
    ) -> Result<Vec<O>> {
        let bytes = rows.len() as f64 * (per_row * size_of::<O>()) as f64;
        let purpose = format!("{per_row} value(s) for each of {} rows", rows.len());
        run.reserve(bytes, &purpose, "pass the rows in batches")?;
        let (len, mut out) = (self.task_len(rows.len()), zeroed(rows.len() * per_row)?);
        let fold = |band: &mut Band<'a, T>, (index, out): (usize, &mut [O])| {
            for (part, out) in out.chunks_mut(BAND * per_row).enumerate() {
                let first = index * len + part * BAND;
                let part = first..first + out.len() / per_row;
                run.check()?;
                rows.require_usable_in(run, part.clone())?;
                band.load(run, rows, part);
                band.weigh(Weights::default());
                write(band, out);
            }
            Ok(())
        };
        let tasks = out.chunks_mut(len * per_row).enumerate();
        run.scan_with(tasks, || Band::new(self), fold, |()| {})?;
        Ok(out)
    }

    fn task_len(&self, rows: usize) -> usize {
        let (count, width) = self.centres.dim();
        Run::block_len(rows, width + count * (2 + width / 8)).next_multiple_of(BAND)
    }
}

/// One thread's rows and scores. Slots past the last row repeat it, with a weight of 0.
pub struct Band<'a, T> {
    /// The centres that the scores are for.
    pub anchors: &'a Anchors<T>,
    /// The rows of the table that are held.
    pub rows: Range<usize>,
    /// A run of slots for each column.
    pub columns: Padded<T>,
    /// A run of slots for each centre.
    pub scores: Padded<T>,
    /// Each slot's weight, as a multiple of [`Self::unit`].
    pub weights: [T; BAND],
    /// The largest weight.
    pub unit: f64,
    tile: Tile<T>,
    /// The cells of the next band, which are fetched from memory while this one is scored.
    ahead: &'a [T],
}

impl<'a, T: Real> Band<'a, T> {
    fn new(anchors: &'a Anchors<T>) -> Self {
        let (count, width) = anchors.centres.dim();
        let (columns, scores) = (Padded::new(width, BAND), Padded::new(count, BAND));
        let weights = [T::zero(); BAND];
        Self {
            anchors,
            rows: 0..0,
            columns,
            scores,
            weights,
            unit: 1.0,
            tile: Tile::new(width),
            ahead: &[],
        }
    }

    /// How many slots kernels work on: the rows, rounded up to whole tiles.
    #[inline(always)]
    pub fn slots(&self) -> usize {
        self.rows.len().next_multiple_of(MOST_ROWS)
    }

    /// The number of centres.
    #[inline(always)]
    pub fn centres(&self) -> usize {
        self.anchors.centres.nrows()
    }

    fn load(&mut self, run: &Run, table: Rows<'a, T>, rows: Range<usize>) {
        self.ahead = table.slice(rows.end..table.len().min(rows.end + BAND)).values();
        self.rows = rows;
        dispatch!(run.simd(), simd => self.transpose::<_, T::Native<_>>(simd, table));
    }

    #[inline(always)]
    fn transpose<S: Simd, V: SimdFloat<S, Element = T>>(&mut self, simd: S, table: Rows<'_, T>) {
        let (height, last) = (tile_rows::<S, V>(), self.rows.end - 1);
        for first in (0..self.slots()).step_by(height) {
            let row = self.rows.start + first;
            self.tile.fill::<S, V>(simd, table, |slot| (row + slot).min(last));
            let next = table.values().get((row + height) * table.width()..).unwrap_or_default();
            for (j, cells) in self.tile.columns::<S, V>().chunks_exact(height).enumerate() {
                if let Some(part) = next.get(j * height..(j + 1) * height) {
                    prefetch(part);
                }
                let (origin, scale) = (self.anchors.origin[j], self.anchors.scales[j]);
                let out = &mut self.columns.row_mut(j)[first..first + height];
                for at in (0..height).step_by(V::LEN) {
                    store((lanes::<S, V>(simd, cells, at) - origin) * scale, out, at);
                }
            }
        }
    }

    fn weigh(&mut self, weights: Weights<'_>) {
        let (used, spare) = self.weights.split_at_mut(self.rows.len());
        spare.fill(T::zero());
        let Some(given) = weights.given().map(|all| &all[self.rows.clone()]) else {
            return used.fill(T::one());
        };
        self.unit = given.iter().fold(f64::MIN_POSITIVE, |most, &weight| most.max(weight));
        used.iter_mut().zip(given).for_each(|(slot, weight)| *slot = T::narrow(weight / self.unit));
    }

    /// The weighted sum of a value for each slot.
    pub fn total(&self, values: &[T; BAND]) -> f64 {
        let mut sums = [0.0; 8];
        for (values, weights) in
            values.as_chunks::<8>().0.iter().zip(self.weights.as_chunks::<8>().0)
        {
            for ((sum, value), weight) in sums.iter_mut().zip(values).zip(weights) {
                *sum += value.wide() * weight.wide();
            }
        }
        sums.iter().sum::<f64>() * self.unit
    }

    /// Each slot's lowest score.
    #[inline(always)]
    pub fn lowest_scores<S: Simd, V: SimdFloat<S, Element = T>>(&self, simd: S) -> [T; BAND] {
        let mut lowest = [T::infinity(); BAND];
        for centre in 0..self.centres() {
            let scores = self.scores.row(centre)[..self.slots()].chunks_exact(V::LEN);
            for (scores, lowest) in scores.zip(lowest.chunks_exact_mut(V::LEN)) {
                V::from_slice(simd, scores).min(V::from_slice(simd, lowest)).store_slice(lowest);
            }
        }
        lowest
    }

    /// Multiplies each slot's scores by its factor.
    #[inline(always)]
    pub fn multiply_scores(&mut self, factors: &[T; BAND]) {
        let slots = self.slots();
        for centre in 0..self.centres() {
            for (score, &factor) in self.scores.row_mut(centre)[..slots].iter_mut().zip(factors) {
                *score *= factor;
            }
        }
    }

    /// Writes the scores row by row.
    pub fn write_scores(&self, out: &mut [T]) {
        for (slot, out) in out.chunks_exact_mut(self.centres()).enumerate() {
            let scores = self.scores.row(0)[slot..].iter().step_by(self.scores.stride());
            out.iter_mut().zip(scores).for_each(|(out, &score)| *out = score);
        }
    }

    /// Scores by squared distance.
    pub fn measure(&mut self, run: &Run) {
        let unused = self.anchors.centres();
        dispatch!(run.simd(), simd => self.distances::<_, T::Native<_>, false>(simd, unused, &[]));
    }

    /// Scores by a centre's offset plus its squared gaps, each times its cell of `stretches`.
    pub fn measure_stretched(&mut self, run: &Run, stretches: Rows<'_, T>, offsets: &[T]) {
        dispatch!(run.simd(), simd => self.distances::<_, T::Native<_>, true>(simd, stretches, offsets));
    }

    #[inline(always)]
    fn distances<S: Simd, V: SimdFloat<S, Element = T>, const STRETCHED: bool>(
        &mut self,
        simd: S,
        stretches: Rows<'_, T>,
        offsets: &[T],
    ) {
        let (count, mut ahead) = (self.centres(), self.ahead.chunks_exact(128 / size_of::<T>()));
        for first in (0..self.slots()).step_by(tile_rows::<S, V>()) {
            for one in (0..count).step_by(PANEL) {
                let (at, stretch) = ((first, one), (stretches, offsets));
                match count - one {
                    1 => self.panel::<S, V, STRETCHED, 1>(simd, at, stretch, &mut ahead),
                    2 => self.panel::<S, V, STRETCHED, 2>(simd, at, stretch, &mut ahead),
                    3 => self.panel::<S, V, STRETCHED, 3>(simd, at, stretch, &mut ahead),
                    _ => self.panel::<S, V, STRETCHED, PANEL>(simd, at, stretch, &mut ahead),
                }
            }
        }
    }

    /// Scores the tile at slot `first` for `CENTRES` centres from `one` on.
    #[inline(always)]
    fn panel<S: Simd, V: SimdFloat<S, Element = T>, const STRETCHED: bool, const CENTRES: usize>(
        &mut self,
        simd: S,
        (first, one): (usize, usize),
        (stretches, offsets): (Rows<'_, T>, &[T]),
        ahead: &mut ChunksExact<'_, T>,
    ) {
        let (all, height) = (self.anchors.centres(), tile_rows::<S, V>());
        let (width, stride) = (all.width(), self.columns.stride());
        let mut sums = [[V::splat(simd, T::zero()); STACK]; CENTRES];
        let [mut centres, mut factors] = [[&[][..]; CENTRES]; 2];
        for i in 0..CENTRES {
            (centres[i], factors[i]) =
                (&all.row(one + i)[..width], &stretches.row(one + i)[..width]);
            if STRETCHED {
                sums[i] = [V::splat(simd, offsets[one + i]); STACK];
            }
        }
        let columns = &self.columns.row(0)[first..];
        for j in 0..width {
            if let Some(lines) = ahead.next() {
                prefetch(&lines[..128 / size_of::<T>()]);
            }
            let column = &columns[j * stride..][..height];
            for i in 0..CENTRES {
                for (vector, sum) in sums[i][..stack::<S>()].iter_mut().enumerate() {
                    let gap = lanes::<S, V>(simd, column, vector * V::LEN) - centres[i][j];
                    *sum = gap.mul_add(if STRETCHED { gap * factors[i][j] } else { gap }, *sum);
                }
            }
        }
        for (i, sums) in sums.into_iter().enumerate() {
            let out = &mut self.scores.row_mut(one + i)[first..first + height];
            for (vector, &sum) in sums[..stack::<S>()].iter().enumerate() {
                store(bounded(simd, sum), out, vector * V::LEN);
            }
        }
    }

    /// For each slot, the centres with the lowest and the next score. Ties go to the lower centre.
    pub fn best_two(&self, run: &Run) -> [[u32; BAND]; 2] {
        let mut found = [[0; BAND]; 2];
        dispatch!(run.simd(), simd => self.rank::<_, T::Native<_>>(simd, &mut found));
        found
    }

    #[inline(always)]
    fn rank<S: Simd, V: SimdFloat<S, Element = T>>(&self, simd: S, found: &mut [[u32; BAND]; 2]) {
        for at in (0..self.slots()).step_by(V::LEN) {
            let [mut least, mut next] = [constant::<S, V>(simd, f64::INFINITY); 2];
            let [mut best, mut second, mut centre] = [constant::<S, V>(simd, 0.0); 3];
            for index in 0..self.centres() {
                let score: V = lanes(simd, self.scores.row(index), at);
                let wins = score.simd_lt(least);
                second = wins.select(best, score.simd_lt(next).select(centre, second));
                best = wins.select(centre, best);
                (least, next) = (least.min(score), next.min(least.max(score)));
                centre += T::one();
            }
            for (found, centres) in found.iter_mut().zip([best, second]) {
                let slots = found[at..at + V::LEN].iter_mut().zip(centres.as_slice());
                slots.for_each(|(slot, centre)| *slot = centre.wide() as u32);
            }
        }
    }
}
