//! Merging every pair of mutual neighbours in one pass over the matrix.
//!
//! A union takes the place of its later part. Whatever its new line needs is then in its own old
//! line or in the line of a cluster that is gone, so threads rewrite their lines in place.

use std::hint::black_box;
use std::mem;

use fearless_simd::{dispatch, f64x8, mask64x8, prelude::*};

use super::Clusters;
use crate::Result;
use crate::hierarchy::closest::Neighbour;
use crate::hierarchy::least::least;
use crate::hierarchy::method::Union;
use crate::hierarchy::{FEW, Method};
use crate::run::Run;

/// A pass costs as much as merging one cluster in this many on its own.
const CLUSTERS_PER_PAIR: usize = 48;

/// Two clusters that are to merge, the earlier first.
pub struct Pair {
    pub gone: usize,
    pub kept: usize,
    pub union: Union,
}

/// Merges in rounds until few clusters are left, or few of them are mutual neighbours.
pub fn merge_while_it_pays(run: &Run, clusters: &mut Clusters<'_>) -> Result<()> {
    let mut neighbours = merge(run, clusters, &[])?;
    while clusters.len() > FEW / 4 {
        let pairs = mutual_pairs(&neighbours, &clusters.sizes);
        if pairs.len() * CLUSTERS_PER_PAIR < clusters.len() {
            break;
        }
        neighbours = merge(run, clusters, &pairs)?;
    }
    Ok(())
}

/// Disjoint pairs in which neither has a nearer cluster, in order of their earlier one.
pub fn mutual_pairs(neighbours: &[Neighbour], sizes: &[f64]) -> Vec<Pair> {
    let mut taken = vec![false; neighbours.len()];
    let mut pairs = Vec::new();
    for (own, found) in neighbours.iter().enumerate() {
        let other = found.cluster as usize;
        if neighbours[other].cost >= found.cost && !taken[own] && !taken[other] {
            (taken[own], taken[other]) = (true, true);
            let (gone, kept) = (own.min(other), own.max(other));
            let union = Union { sizes: [sizes[gone], sizes[kept]], height: found.cost };
            pairs.push(Pair { gone, kept, union });
        }
    }
    pairs.sort_unstable_by_key(|pair| pair.gone);
    pairs
}

/// Merges `pairs`, closes the gaps that they leave, and finds every cluster's neighbour.
pub fn merge(run: &Run, clusters: &mut Clusters<'_>, pairs: &[Pair]) -> Result<Vec<Neighbour>> {
    let old_len = clusters.len();
    let mut stays = vec![u8::MAX; old_len / 8 + 2];
    let mut absorbs = vec![None; old_len];
    let mut parts = Vec::with_capacity(pairs.len());
    for (index, pair) in pairs.iter().enumerate() {
        clusters.record(run, [pair.gone, pair.kept], pair.union.height);
        stays[pair.gone / 8] &= !(1 << (pair.gone % 8));
        absorbs[pair.kept] = Some(index);
        parts.push(&*mem::take(&mut clusters.lines[pair.gone]));
    }
    let sources: Vec<usize> = (0..old_len).filter(|i| stays[i / 8] >> (i % 8) & 1 == 1).collect();
    let len = sources.len();
    let mut lines: Vec<_> = sources.iter().map(|&i| mem::take(&mut clusters.lines[i])).collect();
    let (method, sizes) = (clusters.method, &clusters.sizes[..]);
    let round = Round { method, pairs, parts, absorbs, stays, sizes };

    let band = (len / 48).clamp(64, 512);
    let mut neighbours = vec![Neighbour { cost: f64::INFINITY, cluster: 0 }; len];
    let rewrite = |(index, lines): (usize, &mut [&mut [f64]])| {
        let first = index * band;
        let mut nearest = Nearest::new(first, len);
        let mut open = round.open_at(sources[first]);
        for (position, line) in (first..).zip(lines) {
            dispatch!(run.simd(), simd => {
                if !pairs.is_empty() {
                    round.update(sources[position], line, &mut open);
                    round.close_gaps(simd, sources[position], line);
                }
                *line = &mut mem::take(line)[..len - position - 1];
                nearest.take_in(simd, position, line);
            });
        }
        Ok(nearest)
    };
    run.scan(lines.chunks_mut(band).enumerate(), rewrite, |band| band.improve(&mut neighbours))?;

    pairs.iter().for_each(|pair| clusters.sizes[pair.kept] += pair.union.sizes[0]);
    clusters.sizes = sources.iter().map(|&source| clusters.sizes[source]).collect();
    clusters.rows = sources.iter().map(|&source| clusters.rows[source]).collect();
    clusters.lines = lines;
    Ok(neighbours)
}

/// What every thread reads in a round. Positions are those from before it.
struct Round<'a> {
    method: Method,
    pairs: &'a [Pair],
    /// For each pair, the line of the cluster that is gone.
    parts: Vec<&'a [f64]>,
    /// For each cluster, the pair whose union takes its place.
    absorbs: Vec<Option<usize>>,
    /// A bit for each cluster.
    stays: Vec<u8>,
    sizes: &'a [f64],
}

/// The pairs that begin before a cluster, less some that end before it too.
struct Open {
    pairs: Vec<usize>,
    /// The first pair that begins after it.
    next: usize,
}

impl Round<'_> {
    fn open_at(&self, own: usize) -> Open {
        let next = self.pairs.partition_point(|pair| pair.gone < own);
        Open { pairs: (0..next).filter(|&index| self.pairs[index].kept > own).collect(), next }
    }

    /// Brings a cluster's dissimilarities up to date, in their old places.
    #[inline(always)]
    fn update(&self, own: usize, line: &mut [f64], open: &mut Open) {
        while self.pairs.get(open.next).is_some_and(|pair| pair.gone < own) {
            open.pairs.push(open.next);
            open.next += 1;
        }
        let (method, start, mut size) = (self.method, own + 1, self.sizes[own]);
        let absorbed = self.absorbs[own].map(|index| (&self.pairs[index], self.parts[index]));
        if let Some((pair, part)) = absorbed {
            pair.union.to_thirds(method, &part[own - pair.gone..], line, &self.sizes[start..]);
            size += pair.union.sizes[0];
        }
        // The pairs are visited out of order, which is slow unless the line is in the cache.
        black_box(line.iter().step_by(8).fold(0, |bits, cell| bits | cell.to_bits()));
        for &index in &open.pairs {
            let (Pair { gone, kept, union }, part) = (&self.pairs[index], self.parts[index]);
            if *kept <= own {
                continue;
            }
            let mut to_gone = part[own - gone - 1];
            if let Some((mine, my_part)) = absorbed {
                let (line, low) =
                    if mine.gone < *gone { (my_part, mine.gone) } else { (part, *gone) };
                let between = line[mine.gone.max(*gone) - low - 1];
                to_gone = mine.union.to_third(method, [between, to_gone], union.sizes[0]);
            }
            line[kept - start] = union.to_third(method, [to_gone, line[kept - start]], size);
        }
        for Pair { gone, kept, union } in &self.pairs[open.next..] {
            let to_parts = [line[gone - start], line[kept - start]];
            line[kept - start] = union.to_third(method, to_parts, size);
        }
    }

    /// Moves the cells of the clusters that stay to the front of the line.
    #[inline(always)]
    fn close_gaps<S: Simd>(&self, simd: S, own: usize, line: &mut [f64]) {
        let eight_from = |cluster: usize| {
            let bytes = [self.stays[cluster / 8], self.stays[cluster / 8 + 1]];
            (u16::from_le_bytes(bytes) >> (cluster % 8)) as u8
        };
        let (whole, mut filled) = (line.len() / 8 * 8, 0);
        for start in (0..whole).step_by(8) {
            let stay = eight_from(own + 1 + start);
            let cells = f64x8::from_slice(simd, &line[start..start + 8]);
            let packed = cells.compress(mask64x8::from_bitmask(simd, stay.into()));
            packed.store_slice(&mut line[filled..filled + 8]);
            filled += stay.count_ones() as usize;
        }
        for place in whole..line.len() {
            line[filled] = line[place];
            filled += usize::from(eight_from(own + 1 + place) & 1);
        }
    }
}

/// The nearest neighbours that a band of lines shows, for the clusters from its first on.
struct Nearest {
    first: usize,
    costs: Vec<f64>,
    /// As wide as the costs, so that one mask selects both.
    clusters: Vec<u64>,
}

impl Nearest {
    fn new(first: usize, len: usize) -> Self {
        Self { first, costs: vec![f64::INFINITY; len - first], clusters: vec![0; len - first] }
    }

    #[inline(always)]
    fn take_in<S: Simd>(&mut self, simd: S, own: usize, line: &[f64]) {
        let place = own - self.first;
        let later = self.costs[place + 1..].iter_mut().zip(&mut self.clusters[place + 1..]);
        for ((cost, cluster), &cell) in later.zip(line) {
            (*cost, *cluster) = if cell < *cost { (cell, own as u64) } else { (*cost, *cluster) };
        }
        let (offset, cost) = least(simd, line);
        if cost < self.costs[place] {
            (self.costs[place], self.clusters[place]) = (cost, (own + 1 + offset) as u64);
        }
    }

    fn improve(self, neighbours: &mut [Neighbour]) {
        let found = self.costs.into_iter().zip(self.clusters);
        for (best, (cost, cluster)) in neighbours[self.first..].iter_mut().zip(found) {
            if cost < best.cost {
                *best = Neighbour { cost, cluster: cluster as u32 };
            }
        }
    }
}
