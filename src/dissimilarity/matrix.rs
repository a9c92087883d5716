//! Whole matrices of dissimilarities.

use std::ops::Range;

use fearless_simd::dispatch;

use super::{Dissimilarity, Packed, STRIP};
use crate::Result;
use crate::numeric::Real;
use crate::numeric::layout::transpose;
use crate::run::{Run, blocks, zeroed};

/// The targets in one tile of scratch memory.
const REACH: usize = 16 * STRIP;

/// Where the pair `low < high` of `len` rows stands in a condensed matrix.
#[inline(always)]
pub fn condensed_index(len: usize, low: usize, high: usize) -> usize {
    low * (2 * len - low - 1) / 2 + high - low - 1
}

/// How many rows make a task when each is measured against `targets`: few enough for Ctrl-C.
pub fn band_len(dissimilarity: &dyn Dissimilarity, targets: usize) -> usize {
    let cycles = targets.max(1) * dissimilarity.cycles_per_pair();
    (200_000 / cycles).max(64).min(200_000_000 / cycles).max(1).next_multiple_of(4)
}

/// A factor for cells, and the most that one may then be.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scale {
    factor: f64,
    most: f64,
}

impl Scale {
    /// Leaves cells as they are.
    pub const NONE: Self = Self { factor: 1.0, most: f64::INFINITY };

    /// Brings `typical` near 1 without rounding, so that sums of `f32` stay in range.
    pub fn for_singles(typical: f64) -> Self {
        Self { factor: (-typical.log2().round().clamp(-1000.0, 1000.0)).exp2(), most: 1e25 }
    }

    /// One cell on this scale, and 0 if rounding had left it below that.
    #[inline(always)]
    pub fn apply<T: Real, U: Real>(self, cell: T) -> U {
        let scaled = U::narrow((cell * T::narrow(self.factor).min(T::max_value())).wide());
        let scaled = if scaled > U::zero() { scaled } else { U::zero() };
        if scaled < U::narrow(self.most) { scaled } else { U::narrow(self.most) }
    }

    /// Writes `cells` on this scale to the start of `out`.
    #[inline(always)]
    pub fn write<T: Real, U: Real>(self, cells: &[T], out: &mut [U]) {
        for (out, &cell) in out.iter_mut().zip(cells) {
            *out = self.apply(cell);
        }
    }
}

/// Every row against every target, row after row. `way_out` ends the error if it cannot fit.
pub fn full<T: Real>(
    run: &Run,
    dissimilarity: &dyn Dissimilarity,
    way_out: &str,
) -> Result<Vec<T>> {
    rectangle(run, dissimilarity, Scale::NONE, false, way_out)
}

/// [`full`] within one table, where a costly pair is measured only once.
pub fn square<T: Real>(
    run: &Run,
    dissimilarity: &dyn Dissimilarity,
    scale: Scale,
    way_out: &str,
) -> Result<Vec<T>> {
    // Mirroring a cell misses the cache twice, which costs about a cycle for each of its bytes.
    let (len, halve) = (dissimilarity.len(), dissimilarity.cycles_per_pair() >= size_of::<T>());
    let mut cells = rectangle(run, dissimilarity, scale, halve, way_out)?;
    if halve {
        let lines = cells.chunks_exact_mut(len).enumerate();
        let (mut missing, known): (Vec<_>, Vec<_>) = lines
            .map(|(row, line)| line.split_at_mut(row / MIRROR * MIRROR))
            .map(|(a, b)| (a, &*b))
            .unzip();
        run.each(missing.chunks_mut(MIRROR).enumerate().rev(), |(band, out)| {
            for (earlier, lines) in known.chunks(MIRROR).take(band).enumerate() {
                transpose(run, (lines, (band - earlier) * MIRROR), (out, earlier * MIRROR));
            }
            Ok(())
        })?;
    }
    Ok(cells)
}

/// The side of the squares that are mirrored.
const MIRROR: usize = 256;

/// With `halve`, the squares below the diagonal are left at zero.
fn rectangle<T: Real>(
    run: &Run,
    dissimilarity: &dyn Dissimilarity,
    scale: Scale,
    halve: bool,
    way_out: &str,
) -> Result<Vec<T>> {
    let (len, width) = (dissimilarity.len(), dissimilarity.target_len());
    let bytes = len as f64 * width as f64 * size_of::<T>() as f64;
    run.reserve(bytes, &format!("a matrix of {len} by {width} dissimilarities"), way_out)?;
    let mut cells = zeroed::<T>(len * width)?;
    let targets = dissimilarity.pack(run, (0..width).into());
    let band = band_len(dissimilarity, width).max((HUGE_PAGE_CELLS / width.max(1)).min(len / 8));
    let tasks = blocks(len, band).zip(cells.chunks_mut(band * width.max(1)));
    let fill = |tile: &mut Vec<f64>, (rows, out): (Range<usize>, &mut [T])| {
        let done = rows.end as f64 / len as f64;
        if size_of::<T>() == size_of::<f64>() && scale == Scale::NONE && !halve {
            targets.fill(run, rows.into(), 0..width, bytemuck::cast_slice_mut(out), width);
        } else {
            let skipped = |row: usize| if halve { row / MIRROR * MIRROR } else { 0 };
            let lines = out.chunks_exact_mut(width).zip(rows.clone());
            let mut lines: Vec<_> = lines.map(|(line, row)| &mut line[skipped(row)..]).collect();
            fill_endings(run, &*targets, (rows, width), scale, &mut lines, tile);
        }
        Ok(done)
    };
    run.scan_with(tasks, Vec::new, fill, |done| run.report_from_task(done))?;
    Ok(cells)
}

/// Threads that first touch the same huge page wait for each other, so a task takes a few.
const HUGE_PAGE_CELLS: usize = 1 << 20;

/// The number of cells in a condensed matrix of `len` rows, if it can fit.
pub fn reserve_condensed<T>(run: &Run, len: usize, way_out: &str) -> Result<usize> {
    let count = len * len.saturating_sub(1) / 2;
    let bytes = count as f64 * size_of::<T>() as f64;
    run.reserve(bytes, &format!("the matrix of dissimilarities among {len} rows"), way_out)?;
    Ok(count)
}

/// The cells above the diagonal, row after row, as SciPy's `pdist` gives them.
pub fn condensed<T: Real>(
    run: &Run,
    dissimilarity: &dyn Dissimilarity,
    way_out: &str,
) -> Result<Vec<T>> {
    let len = dissimilarity.len();
    let count = reserve_condensed::<T>(run, len, way_out)?;
    let mut cells = zeroed::<T>(count)?;
    let targets = dissimilarity.pack(run, (0..len).into());
    let mut rest = &mut cells[..];
    let mut line = |row: usize| rest.split_off_mut(..len - 1 - row).expect("the lines add up");
    let band = band_len(dissimilarity, len).max((2 * HUGE_PAGE_CELLS / len.max(1)).min(len / 16));
    let tasks = blocks(len, band).map(|rows| (rows.clone(), rows.map(&mut line).collect()));
    let fill = |tile: &mut Vec<f64>, (rows, mut lines): (Range<usize>, Vec<&mut [T]>)| {
        fill_endings(run, &*targets, (rows.clone(), len), Scale::NONE, &mut lines, tile);
        Ok(1.0 - ((len - rows.end) as f64 / len as f64).powi(2))
    };
    run.scan_with(tasks, Vec::new, fill, |done| run.report_from_task(done))?;
    Ok(cells)
}

/// Fills each row's line with as many as it holds of its dissimilarities to the last targets.
fn fill_endings<T: Real>(
    run: &Run,
    targets: &dyn Packed,
    (rows, end): (Range<usize>, usize),
    scale: Scale,
    lines: &mut [&mut [T]],
    tile: &mut Vec<f64>,
) {
    const HEIGHT: usize = 32;
    let reach = REACH.min(end);
    tile.resize(HEIGHT * reach, 0.0);
    // Every row passes a span of targets while that is in the cache.
    for start in ((end - lines[0].len()) / STRIP * STRIP..end).step_by(reach) {
        let span = start..end.min(start + reach);
        for (first, lines) in rows.clone().step_by(HEIGHT).zip(lines.chunks_mut(HEIGHT)) {
            if end - lines[0].len() >= span.end {
                break;
            }
            targets.fill(run, (first..first + lines.len()).into(), span.clone(), tile, reach);
            for (line, found) in lines.iter_mut().zip(tile.chunks_exact(reach)) {
                let begins = end - line.len();
                let from = begins.max(span.start);
                if from < span.end {
                    let found = &found[from - span.start..span.len()];
                    let line = &mut line[from - begins..];
                    dispatch!(run.simd(), _ => scale.write(found, line));
                }
            }
        }
    }
}
