//! How faithful a map is to the dissimilarities that it stands for.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use crate::dissimilarity::matrix::band_len;
use crate::dissimilarity::{Dissimilarity, STRIP};
use crate::numeric::simd::{first_lanes, load};
use crate::run::{Run, blocks};
use crate::{Result, require};

/// Sums over pairs of rows, with `d` their dissimilarity and `r` their distance on the map.
#[derive(Debug, Clone, Copy)]
pub struct Agreement {
    /// Kruskal's stress, `√(Σ (d - r)² / Σ d²)`.
    pub stress: f64,
    /// Sammon's stress, `Σ (d - r)² / d` over `Σ d`, without the pairs at `d = 0`.
    pub sammon: f64,
    /// `Σ (d - r)²`.
    pub raw: f64,
    /// One less the squared correlation of `d` and `r`.
    pub residual_variance: f64,
}

/// Compares every pair. One whose dissimilarity is above `cutoff` adds only to the errors, and
/// only if it is too close on the map.
pub fn agreement(
    run: &Run,
    source: &dyn Dissimilarity,
    map: &dyn Dissimilarity,
    cutoff: f64,
) -> Result<Agreement> {
    const HEIGHT: usize = 32;
    const REACH: usize = 8 * STRIP;
    let len = source.len();
    require!(map.len() == len, "the map has {} rows, but the table has {len}", map.len());
    let sides = [source, map].map(|side| side.pack(run, (0..len).into()));
    let fold = |tiles: &mut [Vec<f64>; 2], band: Range<usize>| {
        let mut sums = [0.0; 7];
        for first in band.clone().step_by(HEIGHT) {
            let rows = first..band.end.min(first + HEIGHT);
            for span in blocks(rows.end, REACH) {
                for (side, tile) in sides.iter().zip(&mut *tiles) {
                    side.fill(run, rows.clone().into(), span.clone(), tile, REACH);
                }
                let counts = rows.clone().map(|row| row.saturating_sub(span.start).min(REACH));
                dispatch!(run.simd(), simd => add_tile(simd, tiles, REACH, counts, cutoff, &mut sums));
            }
        }
        Ok((sums, band.end))
    };
    let mut totals = [0.0; 7];
    let scratch = || [(); 2].map(|()| vec![0.0; HEIGHT * REACH]);
    run.scan_with(blocks(len, band_len(source, len)), scratch, fold, |(sums, done)| {
        totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        run.report_from_task((done as f64 / len as f64).powi(2));
    })?;
    let [d, r, dd, rr, dr, raw, relative] = totals;
    let ratio = |error: f64, whole: f64| if error > 0.0 { error / whole } else { 0.0 };
    let pairs = (len as f64 * (len as f64 - 1.0) / 2.0).max(1.0);
    let [spread_d, spread_r] = [(dd, d), (rr, r)].map(|(square, sum)| square - sum * (sum / pairs));
    let residual_variance = match (spread_d > 1e-12 * dd, spread_r > 1e-12 * rr) {
        (true, true) => 1.0 - ((dr - d * (r / pairs)) / spread_d.sqrt() / spread_r.sqrt()).powi(2),
        (varies, _) => f64::from(varies),
    };
    let (stress, sammon) = (ratio(raw, dd).sqrt(), ratio(relative, d));
    Ok(Agreement { stress, sammon, raw, residual_variance: residual_variance.max(0.0) })
}

/// Adds the first `counts` pairs of each row of two tiles.
#[inline(always)]
fn add_tile<S: Simd>(
    simd: S,
    [source, map]: &[Vec<f64>; 2],
    stride: usize,
    counts: impl Iterator<Item = usize>,
    cutoff: f64,
    totals: &mut [f64; 7],
) {
    let zero = S::f64s::splat(simd, 0.0);
    let mut sums = [zero; 7];
    for (slot, count) in counts.enumerate() {
        for start in (0..count).step_by(S::f64s::LEN) {
            let counted = first_lanes::<S, S::f64s>(simd, (count - start).min(S::f64s::LEN));
            let d: S::f64s = counted.select(load(simd, source, slot * stride + start), zero);
            let r: S::f64s = counted.select(load(simd, map, slot * stride + start), zero);
            let near = d.simd_le(cutoff);
            let error = near.select(d - r, (d - r).max(zero));
            let relative = d.simd_gt(zero).select(error * error / d, zero);
            let (d, r) = (near.select(d, zero), near.select(r, zero));
            for (sum, term) in
                sums.iter_mut().zip([d, r, d * d, r * r, d * r, error * error, relative])
            {
                *sum += term;
            }
        }
    }
    for (total, sum) in totals.iter_mut().zip(sums) {
        *total += sum.reduce_sum();
    }
}

/// For each of `rows`, by how many places its neighbours on the map rank below its own first
/// `count`, summed. `neighbours` has `count` for every row, and ties go to the lower row.
pub fn intrusion(
    run: &Run,
    source: &dyn Dissimilarity,
    (neighbours, count): (&[u32], usize),
    rows: &[u32],
) -> Result<f64> {
    #[inline(always)]
    fn rank(distances: &[f64], row: usize, other: usize) -> usize {
        let (mut ahead, distance) = (0, distances[other]);
        for &earlier in &distances[..other] {
            ahead += usize::from(earlier <= distance);
        }
        for &later in &distances[other..] {
            ahead += usize::from(later < distance);
        }
        // The row itself is no neighbour.
        ahead + usize::from(row > other && distance == 0.0)
    }
    const BAND: usize = 8;
    let len = source.len();
    require!(
        neighbours.len() == len * count
            && neighbours.iter().chain(rows).all(|&row| (row as usize) < len),
        "the neighbours do not suit the table"
    );
    let targets = source.pack(run, (0..len).into());
    let fold = |tile: &mut Vec<f64>, band: &[u32]| {
        targets.fill(run, band.into(), 0..len, tile, len);
        let mut sum = 0;
        for (&row, distances) in band.iter().zip(tile.chunks_exact(len)) {
            run.check()?;
            for &other in &neighbours[row as usize * count..][..count] {
                let rank =
                    dispatch!(run.simd(), _ => rank(distances, row as usize, other as usize));
                sum += rank.saturating_sub(count);
            }
        }
        Ok(sum)
    };
    let (mut total, mut done) = (0.0, 0);
    run.scan_with(
        rows.chunks(BAND),
        || vec![0.0; BAND * len],
        fold,
        |sum| {
            total += sum as f64;
            done += BAND;
            run.report_from_task(done as f64 / rows.len() as f64);
        },
    )?;
    Ok(total)
}
