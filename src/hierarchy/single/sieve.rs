//! The minimum spanning tree under any dissimilarity, from one pass over tiles of all pairs.
//!
//! Prim's algorithm measures one row at a time, which leaves threads and registers idle. Instead,
//! a rough tree comes first: the exact tree of a sample, with every other row hung on its nearest
//! sampled one. A pair can be in the true tree only if it is closer than the longest link on the
//! rough path between its rows. A few pairs for each row pass, and Kruskal's algorithm picks
//! among them. This is the filter of Karger, Klein and Tarjan (1995), on a sample of rows.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use rand::seq::SliceRandom;

use crate::Result;
use crate::dissimilarity::matrix::band_len;
use crate::dissimilarity::{Dissimilarity, Packed, STRIP};
use crate::hierarchy::FEW;
use crate::hierarchy::least::least;
use crate::hierarchy::links::{self, Link, Sets};
use crate::hierarchy::tree::Tree;
use crate::numeric::simd::set_lanes;
use crate::run::{Run, blocks};

/// The targets in one tile.
const REACH: usize = 16 * STRIP;
/// How many links may wait for each row before they are thinned out to a tree.
const BACKLOG: usize = 8;

/// The links that span `rows`, by position among them and in order of height.
pub fn span(run: &Run, source: &dyn Dissimilarity, rows: &[u32]) -> Result<Vec<Link>> {
    let len = rows.len();
    if len <= FEW {
        return prim(run, source, rows);
    }
    let (rough, mut links) = run.stage(0.0..0.01, || Rough::new(run, source, rows))?;
    let in_order: Vec<u32> = rough.order.iter().map(|&position| rows[position as usize]).collect();
    let by_row = source.is_looked_up() && len == source.len();
    let targets = source.pack(run, if by_row { (0..len).into() } else { in_order[..].into() });
    let sift = |tile: &mut Vec<f64>, band: Range<usize>| {
        let done = 1.0 - ((len - band.end) as f64 / len as f64).powi(2);
        let passed = match by_row {
            true => rough.sift_rows(run, &*targets, band, tile),
            false => rough.sift(run, (&in_order, &*targets), band, tile),
        };
        Ok((passed, done))
    };
    let bands = blocks(len, band_len(source, len).min(64));
    run.scan_with(bands, Vec::new, sift, |(passed, done)| {
        links.extend(passed);
        if links.len() > BACKLOG * len {
            kruskal(&mut links, len);
        }
        run.report_from_task(done);
    })?;
    kruskal(&mut links, len);
    Ok(links)
}

fn kruskal(links: &mut Vec<Link>, len: usize) {
    links::sort(links);
    let mut sets = Sets::new(len);
    links.retain(|link| sets.join(link.rows).is_some());
}

/// Each row is linked to the one that joined before it, which gives the same clusters.
fn prim(run: &Run, source: &dyn Dissimilarity, rows: &[u32]) -> Result<Vec<Link>> {
    let len = rows.len();
    let targets = source.pack(run, rows.into());
    let (mut gaps, mut absence, mut found) =
        (vec![f64::INFINITY; len], vec![0.0; len], vec![0.0; len]);
    let (mut links, mut latest) = (Vec::with_capacity(len), 0);
    for _ in 1..len {
        run.check()?;
        absence[latest] = f64::INFINITY;
        targets.fill_row(run, rows[latest] as usize, 0..len, &mut found);
        let (next, height) = dispatch!(run.simd(), simd => {
            for ((gap, found), absence) in gaps.iter_mut().zip(&found).zip(&absence) {
                *gap = gap.min(*found) + absence;
            }
            least(simd, &gaps)
        });
        links.push(Link::new(latest, next, height));
        latest = next;
    }
    links::sort(&mut links);
    Ok(links)
}

/// The rough tree, laid out so that the longest link between two places is the greatest of their
/// two `tethers` and the `gaps` between them.
struct Rough {
    /// The position of the row at each place.
    order: Vec<u32>,
    /// The distance from each row to its sampled one.
    tethers: Vec<f64>,
    /// The height at which each row's sampled one joins that of the row before.
    gaps: Vec<f64>,
    /// By position: the place of each row's sampled one among the sample, and the tether.
    anchors: Vec<(usize, f64)>,
    /// The heights at which sampled rows join the next.
    joints: Vec<f64>,
}

impl Rough {
    /// Also returns its links.
    fn new(run: &Run, source: &dyn Dissimilarity, rows: &[u32]) -> Result<(Self, Vec<Link>)> {
        let len = rows.len();
        // A larger sample lets fewer pairs pass, which matters less as their total grows.
        let count = len / (len / 2000).clamp(4, 32);
        let mut positions: Vec<u32> = (0..len as u32).collect();
        let (sample, _) = positions.partial_shuffle(&mut run.stream().random(), count);
        sample.sort_unstable();
        let sampled_rows: Vec<u32> = sample.iter().map(|&it| rows[it as usize]).collect();
        let mut links = span(run, source, &sampled_rows)?;
        let merges = links::assemble(&links)?;
        let tree = Tree::new(&merges)?;
        let starts = tree.starts();
        let joints: Vec<f64> = tree.joints().into_iter().map(|node| tree.height(node)).collect();
        links.iter_mut().for_each(|link| link.rows = link.rows.map(|it| sample[it as usize]));

        let nearest = nearest(run, source, rows, &sampled_rows)?;
        let hang =
            |(own, &(other, gap)): (_, &(usize, _))| Link::new(own, sample[other] as usize, gap);
        links.extend(nearest.iter().enumerate().map(hang));
        let anchors: Vec<_> =
            nearest.into_iter().map(|(other, gap)| (starts[other], gap)).collect();
        let place = |position: u32| anchors[position as usize].0;
        let mut order: Vec<u32> = (0..len as u32).collect();
        order.sort_by_key(|&position| place(position));
        let tethers = order.iter().map(|&position| anchors[position as usize].1).collect();
        let gap = |pair: &[u32]| {
            let crossed = &joints[place(pair[0])..place(pair[1])];
            crossed.iter().copied().fold(0.0, f64::max)
        };
        let gaps = [0.0].into_iter().chain(order.windows(2).map(gap)).collect();
        Ok((Self { order, tethers, gaps, anchors, joints }, links))
    }

    /// [`Self::sift`] in the order of the rows, for a matrix that is slow to read in any other.
    fn sift_rows(
        &self,
        run: &Run,
        targets: &dyn Packed,
        band: Range<usize>,
        found: &mut Vec<f64>,
    ) -> Vec<Link> {
        let greater = |a: f64, b: f64| if a > b { a } else { b };
        let len = self.anchors.len();
        found.resize(len, 0.0);
        let (mut passed, mut longest) = (Vec::new(), vec![0.0; self.joints.len() + 1]);
        for own in band {
            let (place, tether) = self.anchors[own];
            longest[place] = tether;
            (place..self.joints.len())
                .for_each(|i| longest[i + 1] = greater(longest[i], self.joints[i]));
            (0..place).rev().for_each(|i| longest[i] = greater(longest[i + 1], self.joints[i]));
            targets.fill_row(run, own, own + 1..len, found);
            for (other, (&(place, tether), &height)) in
                (own + 1..).zip(self.anchors[own + 1..].iter().zip(&*found))
            {
                if height < greater(longest[place], tether) {
                    passed.push(Link::new(own, other, height));
                }
            }
        }
        passed
    }

    /// The pairs that pass, of those from a band of places to any later place.
    fn sift(
        &self,
        run: &Run,
        (rows, targets): (&[u32], &dyn Packed),
        band: Range<usize>,
        tile: &mut Vec<f64>,
    ) -> Vec<Link> {
        tile.resize(band.len() * REACH, 0.0);
        let mut passed = Vec::new();
        let mut pass = |a: usize, b: usize, height| {
            passed.push(Link { rows: [self.order[a], self.order[b]], height });
        };
        let own_rows = rows[band.clone()].into();
        targets.fill(run, own_rows, band.clone(), tile, REACH);
        // For each of the band's rows, the longest link on the way to the band's end.
        let mut exits = Vec::with_capacity(band.len());
        for (own, found) in band.clone().zip(tile.as_chunks::<REACH>().0) {
            let mut longest = self.tethers[own];
            for other in own + 1..band.end {
                longest = longest.max(self.gaps[other]);
                if found[other - band.start] < longest.max(self.tethers[other]) {
                    pass(own, other, found[other - band.start]);
                }
            }
            exits.push(longest);
        }
        let (mut longest, mut entries) = (0f64, [0.0; REACH]);
        for first in (band.end..rows.len()).step_by(REACH) {
            let span = first..rows.len().min(first + REACH);
            for (entry, other) in entries.iter_mut().zip(span.clone()) {
                longest = longest.max(self.gaps[other]);
                *entry = longest.max(self.tethers[other]);
            }
            targets.fill(run, own_rows, span.clone(), tile, REACH);
            for ((own, found), &exit) in
                band.clone().zip(tile.as_chunks_mut::<REACH>().0).zip(&exits)
            {
                found[span.len()..].fill(f64::INFINITY);
                let pass = |offset: usize| pass(own, first + offset, found[offset]);
                dispatch!(run.simd(), simd => each_below(simd, found, (&entries, exit), pass));
            }
        }
        passed
    }
}

/// Calls `pass` with each place at which `found` is below either limit.
#[inline(always)]
fn each_below<S: Simd>(
    simd: S,
    found: &[f64],
    (limits, limit): (&[f64], f64),
    mut pass: impl FnMut(usize),
) {
    let lanes = S::f64s::LEN;
    let pieces = found.as_chunks::<64>().0.iter().zip(limits.as_chunks::<64>().0);
    for (piece, (found, limits)) in pieces.enumerate() {
        let mut below = 0;
        for start in (0..64).step_by(lanes) {
            let found = S::f64s::from_slice(simd, &found[start..start + lanes]);
            let limits = S::f64s::from_slice(simd, &limits[start..start + lanes]);
            below |= found.simd_lt(limits.max(limit)).to_bitmask() << start;
        }
        for lane in set_lanes(below) {
            pass(64 * piece + lane);
        }
    }
}

/// For each of `rows`, the position of the nearest of `others` and the distance to it.
fn nearest(
    run: &Run,
    source: &dyn Dissimilarity,
    rows: &[u32],
    others: &[u32],
) -> Result<Vec<(usize, f64)>> {
    let targets = source.pack(run, others.into());
    let mut nearest = vec![(0, f64::INFINITY); rows.len()];
    let band = band_len(source, others.len()).min(64);
    let search = |tile: &mut Vec<f64>, (rows, nearest): (&[u32], &mut [(usize, f64)])| {
        for span in blocks(others.len(), REACH) {
            targets.fill(run, rows.into(), span.clone(), tile, REACH);
            for (best, found) in nearest.iter_mut().zip(tile.as_chunks::<REACH>().0) {
                let (offset, gap) =
                    dispatch!(run.simd(), simd => least(simd, &found[..span.len()]));
                if gap < best.1 {
                    *best = (span.start + offset, gap);
                }
            }
        }
        Ok(())
    };
    let tasks = rows.chunks(band).zip(nearest.chunks_mut(band));
    run.scan_with(tasks, || vec![0.0; band * REACH], search, |()| {})?;
    Ok(nearest)
}
