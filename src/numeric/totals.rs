//! The weighted sum of each cluster's rows, kept up to date as rows move.

use fearless_simd::{dispatch, prelude::*};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::simd::{load_wide, prefetch, store};
use super::{Real, Rows, Weights};
use crate::Result;
use crate::run::{Run, blocks};

/// Rows of sums are padded to whole vectors. The padding collects junk, and is never read.
const PADDING: usize = 8;

/// A row that leaves one cluster for another.
#[derive(Debug, Clone, Copy, Default)]
pub struct Move {
    /// The row.
    pub row: u32,
    /// The cluster that it leaves.
    pub from: u32,
    /// The cluster that it joins.
    pub to: u32,
}

/// Sums of `row - origin` by cluster. Rows without weight count for nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Totals {
    width: usize,
    origin: Vec<f64>,
    sums: Vec<f64>,
    sizes: Vec<Size>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
struct Size {
    weight: f64,
    rows: i64,
}

impl Totals {
    /// The totals of no rows. `origin` is a point amid the rows.
    pub fn empty(origin: &[f64], clusters: usize) -> Self {
        let (width, mut origin) = (origin.len(), origin.to_vec());
        origin.resize(width.next_multiple_of(PADDING), 0.0);
        let sums = vec![0.0; clusters * origin.len()];
        Self { width, origin, sums, sizes: vec![Size::default(); clusters] }
    }

    /// The number of clusters.
    pub fn clusters(&self) -> usize {
        self.sizes.len()
    }

    /// The weight of a cluster; exactly 0 if it is empty.
    pub fn weight(&self, cluster: usize) -> f64 {
        if self.rows(cluster) > 0 { self.sizes[cluster].weight } else { 0.0 }
    }

    /// The weight of every cluster.
    pub fn weights(&self) -> Vec<f64> {
        (0..self.clusters()).map(|cluster| self.weight(cluster)).collect()
    }

    /// The number of rows in a cluster.
    pub fn rows(&self, cluster: usize) -> usize {
        self.sizes[cluster].rows as usize
    }

    /// Writes a cluster's mean; the origin, if it is empty.
    pub fn write_mean(&self, cluster: usize, mean: &mut [f64]) {
        let weight = self.weight(cluster);
        let divisor = if weight > 0.0 { weight } else { f64::INFINITY };
        for ((mean, sum), origin) in mean.iter_mut().zip(self.sum(cluster)).zip(&self.origin) {
            *mean = origin + sum / divisor;
        }
    }

    /// Every cluster's mean.
    pub fn means(&self) -> Array2<f64> {
        let mut means = Array2::zeros((self.clusters(), self.width));
        let cells = means.as_slice_mut().expect("a new array is C-ordered");
        for (cluster, mean) in cells.chunks_exact_mut(self.width).enumerate() {
            self.write_mean(cluster, mean);
        }
        means
    }

    /// How much lower the sum of squares is about the clusters' means than about the origin.
    pub fn explained(&self) -> f64 {
        let square = |cluster| self.sum(cluster).iter().map(|sum| sum * sum).sum::<f64>();
        let filled = (0..self.clusters()).filter(|&cluster| self.weight(cluster) > 0.0);
        filled.map(|cluster| square(cluster) / self.weight(cluster)).sum()
    }

    /// Starts again from `labels`.
    pub fn recount<T: Real>(
        &mut self,
        run: &Run,
        (rows, weights): (Rows<'_, T>, Weights<'_>),
        labels: &[u32],
    ) -> Result<()> {
        *self = self.tally(run, labels.len(), |totals, block| {
            let labels = &labels[block.clone()];
            dispatch!(run.simd(), simd => totals.add_rows(simd, (rows, weights), block.start, labels));
        })?;
        Ok(())
    }

    /// Takes in `moves`, after which the rows have `labels`.
    pub fn follow<T: Real>(
        &mut self,
        run: &Run,
        table: (Rows<'_, T>, Weights<'_>),
        moves: &[Move],
        labels: &[u32],
    ) -> Result<()> {
        if moves.is_empty() {
            return Ok(());
        }
        let change = self.tally(run, moves.len(), |totals, block| {
            dispatch!(run.simd(), simd => totals.move_rows(simd, table, &moves[block]));
        })?;
        self.merge(&change);
        // When a wild value or a huge weight leaves a cluster, what remains of its sum is noise.
        let cancelled = |cluster: usize| {
            let (now, step) = (self.sizes[cluster], change.sizes[cluster]);
            let size = |totals: &Self| totals.sum(cluster).iter().map(|s| s.abs()).sum::<f64>();
            now.weight < -1e-4 * step.weight || size(self) < 1e-6 * size(&change)
        };
        if (0..self.clusters()).any(cancelled) { self.recount(run, table, labels) } else { Ok(()) }
    }

    /// Takes in a few moves, on this thread.
    #[inline(always)]
    pub fn move_rows<S: Simd, T: Real>(
        &mut self,
        simd: S,
        (rows, weights): (Rows<'_, T>, Weights<'_>),
        moves: &[Move],
    ) {
        for (index, &Move { row, from, to }) in moves.iter().enumerate() {
            if let Some(later) = moves.get(index + 32) {
                prefetch(rows.row(later.row as usize));
            }
            let weight = weights.of(row as usize);
            self.add(simd, rows, row as usize, from as usize, -weight);
            self.add(simd, rows, row as usize, to as usize, weight);
        }
    }

    /// Gives the cluster `order[i]` the number `i`.
    pub fn reorder(&mut self, order: &[usize]) {
        let stride = self.stride();
        self.sums =
            order.iter().flat_map(|&i| &self.sums[i * stride..][..stride]).copied().collect();
        self.sizes = order.iter().map(|&i| self.sizes[i]).collect();
    }

    #[inline(always)]
    fn stride(&self) -> usize {
        self.origin.len()
    }

    /// The point that the sums are about.
    pub fn origin(&self) -> &[f64] {
        &self.origin[..self.width]
    }

    /// A cluster's weighted sum of `row - origin`.
    pub fn sum(&self, cluster: usize) -> &[f64] {
        &self.sums[cluster * self.stride()..][..self.width]
    }

    /// The totals of `count` items, of which `fill` adds a block at a time.
    fn tally(
        &self,
        run: &Run,
        count: usize,
        fill: impl Fn(&mut Self, std::ops::Range<usize>) + Sync,
    ) -> Result<Self> {
        // Blocks are long beside the number of clusters, or clearing and merging would dominate.
        let len = Run::block_len(count, 8 + self.width / 2).max(8 * self.clusters());
        let fold = |block| {
            let mut part = Self::empty(&self.origin[..self.width], self.clusters());
            fill(&mut part, block);
            Ok(part)
        };
        let mut total: Option<Self> = None;
        run.scan(blocks(count, len), fold, |part| match &mut total {
            Some(total) => total.merge(&part),
            None => total = Some(part),
        })?;
        Ok(total.unwrap_or_else(|| Self::empty(&self.origin[..self.width], self.clusters())))
    }

    /// Takes in the totals of other rows, about the same origin.
    pub fn merge(&mut self, other: &Self) {
        self.sums.iter_mut().zip(&other.sums).for_each(|(sum, more)| *sum += more);
        for (size, more) in self.sizes.iter_mut().zip(&other.sizes) {
            *size = Size { weight: size.weight + more.weight, rows: size.rows + more.rows };
        }
    }

    #[inline(always)]
    fn add_rows<S: Simd, T: Real>(
        &mut self,
        simd: S,
        (rows, weights): (Rows<'_, T>, Weights<'_>),
        first: usize,
        labels: &[u32],
    ) {
        for (row, &label) in (first..).zip(labels) {
            self.add(simd, rows, row, label as usize, weights.of(row));
        }
    }

    #[inline(always)]
    fn add<S: Simd, T: Real>(
        &mut self,
        simd: S,
        rows: Rows<'_, T>,
        row: usize,
        to: usize,
        weight: f64,
    ) {
        let (width, stride) = (rows.width(), self.stride());
        let cells = &rows.values()[row * width..];
        let sums = &mut self.sums[to * stride..][..stride];
        let mut start = 0;
        while start < width {
            let gap = load_wide(simd, cells, start) - load_wide(simd, &self.origin, start);
            store(gap.mul_add(weight, load_wide(simd, sums, start)), sums, start);
            start += S::f64s::LEN;
        }
        let size = &mut self.sizes[to];
        size.weight += weight;
        size.rows += i64::from(weight > 0.0) - i64::from(weight < 0.0);
    }
}
