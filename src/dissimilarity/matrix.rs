//! Whole matrices of dissimilarities.

use std::ops::Range;

use fearless_simd::dispatch;

use super::{Dissimilarity, Packed, STRIP};
use crate::Result;
use crate::numeric::Real;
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

/// Every row against every target, row after row. `way_out` ends the error if it cannot fit.
pub fn full<T: Real>(
    run: &Run,
    dissimilarity: &dyn Dissimilarity,
    way_out: &str,
) -> Result<Vec<T>> {
    let (len, width) = (dissimilarity.len(), dissimilarity.target_len());
    let bytes = len as f64 * width as f64 * size_of::<T>() as f64;
    run.reserve(bytes, &format!("a matrix of {len} by {width} dissimilarities"), way_out)?;
    let mut cells = zeroed::<T>(len * width)?;
    let targets = dissimilarity.pack(run, (0..width).into());
    let band = band_len(dissimilarity, width).max((HUGE_PAGE_CELLS / width.max(1)).min(len / 8));
    let tasks = blocks(len, band).zip(cells.chunks_mut(band * width.max(1)));
    let mut done = 0;
    let fill = |tile: &mut Vec<f64>, (rows, out): (Range<usize>, &mut [T])| {
        let count = rows.len();
        if size_of::<T>() == size_of::<f64>() {
            targets.fill(run, rows.into(), 0..width, bytemuck::cast_slice_mut(out), width);
        } else {
            let mut lines: Vec<_> = out.chunks_exact_mut(width).collect();
            fill_endings(run, &*targets, rows, width, &mut lines, tile);
        }
        Ok(count)
    };
    run.scan_with(tasks, Vec::new, fill, |count| {
        done += count;
        run.report_from_task(done as f64 / len as f64);
    })?;
    Ok(cells)
}

/// Threads that first touch the same huge page wait for each other, so a task takes a few.
const HUGE_PAGE_CELLS: usize = 1 << 20;

/// The cells above the diagonal, row after row, as SciPy's `pdist` gives them.
pub fn condensed<T: Real>(
    run: &Run,
    dissimilarity: &dyn Dissimilarity,
    way_out: &str,
) -> Result<Vec<T>> {
    let len = dissimilarity.len();
    let count = len * len.saturating_sub(1) / 2;
    let bytes = count as f64 * size_of::<T>() as f64;
    run.reserve(bytes, &format!("the matrix of dissimilarities among {len} rows"), way_out)?;
    let mut cells = zeroed::<T>(count)?;
    let targets = dissimilarity.pack(run, (0..len).into());
    let mut rest = &mut cells[..];
    let mut line = |row: usize| rest.split_off_mut(..len - 1 - row).expect("the lines add up");
    let band = band_len(dissimilarity, len).max((2 * HUGE_PAGE_CELLS / len.max(1)).min(len / 16));
    let tasks = blocks(len, band).map(|rows| (rows.clone(), rows.map(&mut line).collect()));
    let fill = |tile: &mut Vec<f64>, (rows, mut lines): (Range<usize>, Vec<&mut [T]>)| {
        fill_endings(run, &*targets, rows.clone(), len, &mut lines, tile);
        Ok(1.0 - ((len - rows.end) as f64 / len as f64).powi(2))
    };
    run.scan_with(tasks, Vec::new, fill, |done| run.report_from_task(done))?;
    Ok(cells)
}

/// Fills each row's line with as many as it holds of its dissimilarities to the last targets.
fn fill_endings<T: Real>(
    run: &Run,
    targets: &dyn Packed,
    rows: Range<usize>,
    end: usize,
    lines: &mut [&mut [T]],
    tile: &mut Vec<f64>,
) {
    const HEIGHT: usize = 32;
    let reach = REACH.min(end);
    tile.resize(HEIGHT * reach, 0.0);
    for (first, lines) in rows.step_by(HEIGHT).zip(lines.chunks_mut(HEIGHT)) {
        for start in ((end - lines[0].len()) / STRIP * STRIP..end).step_by(reach) {
            let span = start..end.min(start + reach);
            targets.fill(run, (first..first + lines.len()).into(), span.clone(), tile, reach);
            for (line, found) in lines.iter_mut().zip(tile.chunks_exact(reach)) {
                let begins = end - line.len();
                let from = begins.max(span.start);
                if from < span.end {
                    let found = &found[from - span.start..span.len()];
                    let line = &mut line[from - begins..];
                    dispatch!(run.simd(), _ => narrow(found, line));
                }
            }
        }
    }
}

#[inline(always)]
fn narrow<T: Real>(values: &[f64], out: &mut [T]) {
    for (out, &value) in out.iter_mut().zip(values) {
        *out = T::narrow(value);
    }
}
