//! Whole rows of a condensed matrix, for algorithms that merge one pair at a time.

use fearless_simd::dispatch;

use super::Clusters;
use crate::Result;
use crate::hierarchy::closest::{Neighbour, Space};
use crate::hierarchy::least::least;
use crate::hierarchy::method::Union;
use crate::run::Run;

/// How many rows are held. A cluster that keeps growing is then never written back.
const HELD: usize = 16;

/// One cluster's dissimilarities: infinite to itself and to clusters that are gone.
struct Row {
    owner: usize,
    cells: Vec<f64>,
    /// Whether the matrix has yet to receive them.
    changed: bool,
}

/// The matrix, behind the rows that were used last. Those are always up to date.
pub struct Lookup<'a, 'm> {
    clusters: &'a mut Clusters<'m>,
    remaining: Vec<u32>,
    /// 0 for a cluster that remains, and infinite for one that is gone.
    absence: Vec<f64>,
    /// The latest is last.
    held: Vec<Row>,
}

impl<'a, 'm> Lookup<'a, 'm> {
    pub fn new(clusters: &'a mut Clusters<'m>) -> Self {
        let len = clusters.len();
        let remaining = (0..len as u32).collect();
        Self { clusters, remaining, absence: vec![0.0; len], held: Vec::new() }
    }

    /// The clusters that remain, in order.
    pub fn remaining(&self) -> &[u32] {
        &self.remaining
    }

    pub fn row(&mut self, run: &Run, owner: usize) -> &[f64] {
        let row = self.take(run, owner);
        self.held.push(row);
        &self.held[self.held.len() - 1].cells
    }

    /// The first of the nearest clusters.
    pub fn neighbour(&mut self, run: &Run, owner: usize) -> Neighbour {
        let cells = self.row(run, owner);
        let (cluster, cost) = dispatch!(run.simd(), simd => least(simd, cells));
        Neighbour { cost, cluster: cluster as u32 }
    }

    /// Merges two clusters into the later one.
    pub fn unite(&mut self, run: &Run, [a, b]: [usize; 2]) -> usize {
        let (gone, kept) = (a.min(b), a.max(b));
        self.row(run, gone);
        self.row(run, kept);
        let (first, mut second) = (self.take(run, gone), self.take(run, kept));
        let Clusters { method, sizes, .. } = self.clusters;
        let union = Union { sizes: [sizes[gone], sizes[kept]], height: first.cells[kept] };
        dispatch!(run.simd(), _ => union.to_thirds(*method, &first.cells, &mut second.cells, sizes));
        sizes[kept] += sizes[gone];
        for row in &mut self.held {
            (row.cells[gone], row.cells[kept]) = (f64::INFINITY, second.cells[row.owner]);
        }
        self.held.push(Row { changed: true, ..second });
        self.absence[gone] = f64::INFINITY;
        self.remaining.remove(self.count_before(gone));
        self.clusters.record(run, [gone, kept], union.height);
        kept
    }

    fn count_before(&self, cluster: usize) -> usize {
        self.remaining.partition_point(|&other| (other as usize) < cluster)
    }

    fn take(&mut self, run: &Run, owner: usize) -> Row {
        if let Some(place) = self.held.iter().position(|row| row.owner == owner) {
            return self.held.remove(place);
        }
        let mut cells = if self.held.len() < HELD { self.absence.clone() } else { self.release() };
        let lines = &self.clusters.lines;
        cells[..owner].fill(f64::INFINITY);
        for &other in &self.remaining[..self.count_before(owner)] {
            cells[other as usize] = lines[other as usize][owner - other as usize - 1];
        }
        cells[owner] = f64::INFINITY;
        let later = cells[owner + 1..].iter_mut().zip(&self.absence[owner + 1..]);
        dispatch!(run.simd(), _ => for ((cell, absence), stored) in later.zip(&*lines[owner]) {
            *cell = stored + absence;
        });
        for row in &self.held {
            cells[row.owner] = row.cells[owner];
        }
        Row { owner, cells, changed: false }
    }

    /// Lets go of the oldest row, and returns its memory.
    fn release(&mut self) -> Vec<f64> {
        let Row { owner, cells, changed } = self.held.remove(0);
        if changed {
            for &other in &self.remaining[..self.count_before(owner)] {
                let other = other as usize;
                self.clusters.lines[other][owner - other - 1] = cells[other];
            }
            self.clusters.lines[owner].copy_from_slice(&cells[owner + 1..]);
        }
        cells
    }
}

impl Space for Lookup<'_, '_> {
    fn nearest(&mut self, run: &Run, clusters: &[u32]) -> Result<Vec<Neighbour>> {
        run.check()?;
        Ok(clusters.iter().map(|&cluster| self.neighbour(run, cluster as usize)).collect())
    }

    fn merge(&mut self, run: &Run, pair: [u32; 2], _: f64) -> Result<u32> {
        Ok(self.unite(run, pair.map(|cluster| cluster as usize)) as u32)
    }
}
