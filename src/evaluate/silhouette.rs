//! The silhouette of every row, with each pair measured once and no matrix.
//!
//! Rows are sorted by cluster, and a task takes a band of one cluster against all later rows.
//! Along the band's rows, the sums to later clusters complete within the task. Down its columns
//! are its share of the sums from those rows to this cluster, which merge in order.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use crate::dissimilarity::{Dissimilarity, Packed, STRIP, matrix};
use crate::numeric::simd::{first_lanes, load, store};
use crate::run::{Run, blocks};
use crate::{Result, require};

/// The rows in one tile.
const HEIGHT: usize = 16;

/// How much nearer each row is to its own cluster than to the next, from -1 to 1. Labels count
/// from 0 with none skipped. A row that is alone, or at 0 from both clusters, scores 0.
pub fn samples(run: &Run, dissimilarity: &dyn Dissimilarity, labels: &[u32]) -> Result<Vec<f64>> {
    let len = dissimilarity.len();
    require!(labels.len() == len, "there are {} labels for {len} rows", labels.len());
    let mut order: Vec<u32> = (0..len as u32).collect();
    order.sort_by_key(|&row| labels[row as usize]);
    let mut clusters = Vec::new();
    for members in order.chunk_by(|&a, &b| labels[a as usize] == labels[b as usize]) {
        let start = clusters.last().map_or(0, |last: &Range<usize>| last.end);
        clusters.push(start..start + members.len());
    }
    require!(clusters.len() >= 2, "the silhouette needs at least 2 clusters, but labels has 1");
    let height = matrix::band_len(dissimilarity, len);
    let bands = clusters.iter().enumerate().flat_map(|(cluster, members)| {
        let placed = |band: Range<usize>| members.start + band.start..members.start + band.end;
        blocks(members.len(), height).map(move |band| (cluster, placed(band)))
    });
    let reach = STRIP * (64 / dissimilarity.cycles_per_pair()).max(4);
    let packed = &*dissimilarity.pack(run, order[..].into());
    let sorted = Sorted { order: &order, packed, reach };

    // By position: the sum to the row's own cluster, and the least mean to another.
    let (mut own, mut other) = (vec![0.0; len], vec![f64::INFINITY; len]);
    let mut to_current = vec![0.0; len];
    let fold = |tile: &mut Vec<f64>, (cluster, band): (usize, Range<usize>)| {
        Ok((cluster, band.clone(), sorted.sum_band(run, band, &clusters[cluster..], tile)?))
    };
    let merge = |(cluster, band, sums): (usize, Range<usize>, Sums)| {
        to_current[band.start..].iter_mut().zip(sums.columns).for_each(|(sum, more)| *sum += more);
        for (position, row) in band.clone().zip(sums.rows) {
            own[position] = row.own + to_current[position];
            other[position] = other[position].min(row.other);
        }
        let members = &clusters[cluster];
        if band.end == members.end {
            for (least, sum) in other[band.end..].iter_mut().zip(&mut to_current[band.end..]) {
                *least = least.min(std::mem::take(sum) / members.len() as f64);
            }
        }
        run.report_from_task(1.0 - ((len - band.end) as f64 / len as f64).powi(2));
    };
    run.scan_with(bands.collect::<Vec<_>>().into_iter(), Vec::new, fold, merge)?;

    let mut scores = vec![0.0; len];
    for members in clusters.iter().filter(|members| members.len() > 1) {
        for position in members.clone() {
            let (own, other) = (own[position] / (members.len() - 1) as f64, other[position]);
            if own != other {
                scores[order[position] as usize] = (other - own) / own.max(other);
            }
        }
    }
    Ok(scores)
}

struct Sorted<'a> {
    order: &'a [u32],
    packed: &'a dyn Packed,
    /// The targets in one tile: few enough to stay in the cache while a band passes.
    reach: usize,
}

struct Sums {
    /// For each position from the band's first on, its sum to the band.
    columns: Vec<f64>,
    rows: Vec<RowSums>,
}

/// What a row of the band has gathered from the rows after the band.
#[derive(Clone, Copy)]
struct RowSums {
    own: f64,
    other: f64,
    /// The sum so far to the cluster that the last tile ended in.
    running: f64,
}

impl Sorted<'_> {
    /// `clusters` are the band's own and all later ones.
    fn sum_band(
        &self,
        run: &Run,
        band: Range<usize>,
        clusters: &[Range<usize>],
        tile: &mut Vec<f64>,
    ) -> Result<Sums> {
        let len = self.order.len();
        let blank = RowSums { own: 0.0, other: f64::INFINITY, running: 0.0 };
        let mut sums = Sums { columns: vec![0.0; len - band.start], rows: vec![blank; band.len()] };
        let stride = self.reach.min(len).next_multiple_of(8) + 8;
        tile.resize(HEIGHT * stride + 8, 0.0);
        let skip = tile.as_ptr().align_offset(64).min(8);
        let tile = &mut tile[skip..];
        for start in (band.start / STRIP * STRIP..len).step_by(self.reach) {
            run.check()?;
            let span = start.max(band.start)..len.min(start + self.reach);
            let beyond = span.start.max(band.end)..span.end;
            let columns = &mut sums.columns[span.start - band.start..span.end - band.start];
            let passed = clusters.partition_point(|members| members.end <= beyond.start);
            let groups = self.order[band.clone()].chunks(HEIGHT).zip(sums.rows.chunks_mut(HEIGHT));
            for (rows, totals) in groups {
                self.packed.fill(run, rows.into(), span.clone(), tile, stride);
                dispatch!(run.simd(), simd => add_down(simd, tile, (rows.len(), stride), columns));
                let reached = |members: &&Range<usize>| members.start.max(beyond.start) < span.end;
                for members in clusters[passed..].iter().take_while(reached) {
                    let part = members.start.max(beyond.start) - span.start
                        ..members.end.min(span.end) - span.start;
                    dispatch!(run.simd(), simd => add_along(simd, tile, stride, part, totals));
                    for row in totals.iter_mut().filter(|_| members.end <= span.end) {
                        let sum = std::mem::take(&mut row.running);
                        match members.start <= band.start {
                            true => row.own = sum,
                            false => row.other = row.other.min(sum / members.len() as f64),
                        }
                    }
                }
            }
        }
        Ok(sums)
    }
}

#[inline(always)]
fn add_down<S: Simd>(simd: S, tile: &[f64], (rows, stride): (usize, usize), columns: &mut [f64]) {
    let whole = columns.len() / S::f64s::LEN * S::f64s::LEN;
    for start in (0..whole).step_by(S::f64s::LEN) {
        let mut sum: S::f64s = load(simd, columns, start);
        for row in 0..rows {
            sum += S::f64s::from_slice(simd, &tile[row * stride + start..][..S::f64s::LEN]);
        }
        store(sum, columns, start);
    }
    for (column, sum) in columns.iter_mut().enumerate().skip(whole) {
        *sum += (0..rows).map(|row| tile[row * stride + column]).sum::<f64>();
    }
}

#[inline(always)]
fn add_along<S: Simd>(
    simd: S,
    tile: &[f64],
    stride: usize,
    part: Range<usize>,
    totals: &mut [RowSums],
) {
    let zero = S::f64s::splat(simd, 0.0);
    for (line, total) in tile.chunks(stride).zip(totals) {
        let vectors = line[part.clone()].chunks_exact(S::f64s::LEN);
        let left = vectors.remainder().len();
        let tail =
            first_lanes::<S, S::f64s>(simd, left).select(load(simd, line, part.end - left), zero);
        let (mut even, mut odd) = (tail, zero);
        for vector in vectors {
            (even, odd) = (odd, even + S::f64s::from_slice(simd, vector));
        }
        total.running += (even + odd).reduce_sum();
    }
}
