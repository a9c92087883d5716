//! Swaps between medoids and a pool of candidate rows.
//!
//! The change in cost of every possible swap is kept in a table, after Resende and Werneck. A swap
//! alters the two nearest medoids of only a few rows, and only their share is added again.

use fearless_simd::{dispatch, prelude::*};
use rand::RngExt;

use super::changes::{self, BLOCK, Block, Line, Standing};
use super::members;
use crate::Result;
use crate::numeric::simd::{load, set_lanes};
use crate::run::{Random, Run};

/// The most candidates that are forced in at once.
const KICKS: usize = 3;

/// The cells between every row and some candidates, laid out both ways.
#[derive(Clone, Copy)]
pub struct Pool<'a> {
    /// The number of candidates.
    pub width: usize,
    pub by_row: &'a [f32],
    pub by_candidate: &'a [f32],
    /// The weight of each row.
    pub weights: &'a [f32],
}

impl Pool<'_> {
    /// The line of the row at `position`, for a loop that goes through `rows`.
    #[inline(always)]
    fn of_row(&self, rows: &[u32], position: usize) -> Line<'_, f32> {
        let cells = |&row: &u32| &self.by_row[row as usize * self.width..];
        let next = rows.get(position + 2).map_or(&[][..], cells);
        Line { cells: cells(&rows[position]), scale: None, next }
    }

    #[inline(always)]
    fn of_candidate(&self, candidate: u32) -> &[f32] {
        &self.by_candidate[candidate as usize * self.weights.len()..][..self.weights.len()]
    }
}

/// Medoids from a pool, with the [`changes`] from every swap. Those gather rounding, so they only
/// propose swaps.
#[derive(Clone)]
pub struct Solution {
    /// The candidate that is each cluster's medoid.
    pub medoids: Vec<u32>,
    pub standings: Vec<Standing>,
    pub cost: f64,
    /// Each standing's `first` and `second` again, for vectors to read.
    firsts: Vec<f32>,
    seconds: Vec<f32>,
    /// Infinite for a medoid and past the last candidate, and otherwise 0.
    barred: Vec<Block>,
    joining: Vec<Block>,
    leaving: Vec<Vec<Block>>,
    /// The highest cost that the sums have seen, which sets the size of their rounding.
    highest_cost: f64,
    /// The clusters whose `leaving` has changed since the last copy.
    touched: Vec<bool>,
    /// The rough count of cycles spent, which stands in for the clock.
    work: usize,
}

impl Solution {
    pub fn new(run: &Run, pool: Pool<'_>, medoids: Vec<u32>) -> Result<Self> {
        let (len, k) = (pool.weights.len(), medoids.len());
        let mut standings = vec![Standing::UNSERVED; len];
        let mut barred = changes::blank(pool.width);
        for (cluster, &medoid) in (0..).zip(&medoids) {
            let cells = standings.iter_mut().zip(pool.of_candidate(medoid));
            cells.for_each(|(standing, &cell)| standing.meet(cluster, cell));
            *changes::at_mut(&mut barred, medoid as usize) = f32::INFINITY;
        }
        for padding in pool.width..pool.width.next_multiple_of(BLOCK) {
            *changes::at_mut(&mut barred, padding) = f32::INFINITY;
        }
        let shares = standings.iter().zip(pool.weights);
        let mut solution = Self {
            cost: shares.map(|(it, &weight)| f64::from(it.first) * f64::from(weight)).sum(),
            firsts: standings.iter().map(|standing| standing.first).collect(),
            seconds: standings.iter().map(|standing| standing.second).collect(),
            joining: Vec::new(),
            leaving: Vec::new(),
            touched: vec![false; k],
            work: 0,
            highest_cost: 0.0,
            medoids,
            standings,
            barred,
        };
        solution.recount(run, pool)?;
        Ok(solution)
    }

    /// Adds up the changes afresh.
    fn recount(&mut self, run: &Run, pool: Pool<'_>) -> Result<()> {
        self.joining = changes::blank(pool.width);
        self.leaving = vec![self.joining.clone(); self.medoids.len()];
        self.touched.fill(true);
        self.highest_cost = self.cost;
        let clusters = members(self.standings.iter().map(|it| it.cluster), self.medoids.len());
        let together = (500_000 * clusters.len() / pool.by_row.len()).max(1);
        let count = |(clusters, leaving): (&[Vec<u32>], &mut [Vec<Block>])| {
            let mut joining = changes::blank(pool.width);
            dispatch!(run.simd(), simd => for (rows, leaving) in clusters.iter().zip(leaving) {
                for (position, &row) in rows.iter().enumerate() {
                    let share = (self.standings[row as usize], pool.weights[row as usize]);
                    changes::add_row(simd, pool.of_row(rows, position), share, &mut joining, leaving);
                }
            });
            Ok(joining)
        };
        let tasks = clusters.chunks(together).zip(self.leaving.chunks_mut(together));
        run.scan(tasks, count, |more| changes::add_all(&mut self.joining, &more))
    }

    #[inline(always)]
    fn count<S: Simd>(&mut self, simd: S, line: Line<'_, f32>, standing: Standing, weight: f32) {
        let leaving = &mut self.leaving[standing.cluster as usize];
        changes::add_row(simd, line, (standing, weight), &mut self.joining, leaving);
        self.touched[standing.cluster as usize] = true;
        self.work += 25 + 3 * self.joining.len();
    }

    /// Makes `candidate` the medoid of `cluster`.
    fn swap(&mut self, run: &Run, pool: Pool<'_>, cluster: u32, candidate: u32) {
        dispatch!(run.simd(), simd => self.swap_with(simd, pool, cluster, candidate));
    }

    #[inline(always)]
    fn swap_with<S: Simd>(&mut self, simd: S, pool: Pool<'_>, cluster: u32, candidate: u32) {
        let old = std::mem::replace(&mut self.medoids[cluster as usize], candidate);
        *changes::at_mut(&mut self.barred, old as usize) = 0.0;
        *changes::at_mut(&mut self.barred, candidate as usize) = f32::INFINITY;
        let (going, coming) = (pool.of_candidate(old), pool.of_candidate(candidate));
        let mut affected = Vec::with_capacity(going.len() + BLOCK);
        for start in (0..going.len()).step_by(S::f32s::LEN) {
            let nearer =
                load::<S, S::f32s>(simd, going, start).min(load::<S, S::f32s>(simd, coming, start));
            let bits = nearer.simd_le(load::<S, S::f32s>(simd, &self.seconds, start)).to_bitmask();
            affected.extend(set_lanes(bits).map(|lane| (start + lane) as u32));
        }
        affected.truncate(affected.partition_point(|&row| (row as usize) < going.len()));
        for (position, row) in affected.iter().map(|&row| row as usize).enumerate() {
            let (before, weight) = (self.standings[row], pool.weights[row]);
            let line = pool.of_row(&affected, position);
            let after = self.standing_after(before, line.cells, cluster, coming[row]);
            if (before.cluster, before.first) != (after.cluster, after.first) {
                self.count(simd, line, before, -weight);
                self.count(simd, Line { next: &[], ..line }, after, weight);
                self.cost += f64::from(weight) * (f64::from(after.first) - f64::from(before.first));
            } else if before.second != after.second {
                let leaving = &mut self.leaving[after.cluster as usize];
                changes::move_second(simd, line, [before.second, after.second], weight, leaving);
                self.touched[after.cluster as usize] = true;
                self.work += 25 + 3 * self.joining.len();
            }
            (self.standings[row], self.firsts[row], self.seconds[row]) =
                (after, after.first, after.second);
        }
        self.highest_cost = self.highest_cost.max(self.cost);
        self.work += going.len() / 2;
    }

    /// A row's standing once the medoid of `cluster` has moved to `distance`.
    #[inline(always)]
    fn standing_after(
        &mut self,
        before: Standing,
        cells: &[f32],
        cluster: u32,
        distance: f32,
    ) -> Standing {
        let mut after = Standing::UNSERVED;
        if before.cluster != cluster && before.runner_up != cluster {
            after = before;
        } else if self.medoids.len() == 1 || distance > before.second {
            // Any other medoid may now be one of the nearest two. A cell's bits order as it does,
            // and so, with its cluster below them, they need no branches.
            let mut nearest = [u64::from(f32::MAX.to_bits()) << 32; 2];
            for (cluster, &medoid) in (0..).zip(&self.medoids) {
                let key = u64::from(cells[medoid as usize].to_bits()) << 32 | cluster;
                nearest = [nearest[0].min(key), nearest[1].min(nearest[0].max(key))];
            }
            self.work += 2 * self.medoids.len();
            let [first, second] = nearest.map(|key| f32::from_bits((key >> 32) as u32));
            return Standing {
                cluster: nearest[0] as u32,
                runner_up: nearest[1] as u32,
                first,
                second,
            };
        } else if before.cluster == cluster {
            after.meet(before.runner_up, before.second);
        } else {
            after.meet(before.cluster, before.first);
        }
        after.meet(cluster, distance);
        after
    }

    /// The true change in cost from a swap.
    #[inline(always)]
    fn true_change<S: Simd>(&self, simd: S, pool: Pool<'_>, cluster: u32, candidate: u32) -> f64 {
        let (going, coming) =
            (pool.of_candidate(self.medoids[cluster as usize]), pool.of_candidate(candidate));
        let mut sums = [0.0; BLOCK];
        for start in (0..going.len()).step_by(S::f32s::LEN) {
            let first: S::f32s = load(simd, &self.firsts, start);
            let loses = load::<S, S::f32s>(simd, going, start).simd_le(first);
            let kept = loses.select(load(simd, &self.seconds, start), first);
            let change = kept.min(load::<S, S::f32s>(simd, coming, start)) - first;
            let shares = change * load::<S, S::f32s>(simd, pool.weights, start);
            for (sum, &share) in sums.iter_mut().zip(shares.as_slice()) {
                *sum += f64::from(share);
            }
        }
        sums.iter().sum()
    }

    /// `joining`, with the barred candidates infinite.
    fn open(&self, run: &Run) -> Vec<Block> {
        let mut open = self.joining.clone();
        dispatch!(run.simd(), _ => changes::add_all(&mut open, &self.barred));
        open
    }

    /// Swaps while that lowers the cost, leaving the medoid of a `pinned` cluster where it is.
    pub fn descend(&mut self, run: &Run, pool: Pool<'_>, pinned: Option<u32>) -> Result<()> {
        let least = |open: &[Block], leaving: &[Block]| dispatch!(run.simd(), simd => changes::least(simd, open, leaving));
        loop {
            if self.highest_cost > 8.0 * self.cost {
                self.recount(run, pool)?;
            }
            let (cost, noise) = (self.cost, -1e-7 * self.cost as f32 / self.medoids.len() as f32);
            let mut open = self.open(run);
            let changes = self.leaving.iter().map(|leaving| least(&open, leaving)).zip(0..);
            let mut promising: Vec<_> = changes
                .filter(|&(change, cluster)| change < noise && Some(cluster) != pinned)
                .collect();
            promising.sort_by(|a, b| a.0.total_cmp(&b.0));
            self.work += self.medoids.len() * (20 + 2 * open.len());
            for (promise, cluster) in promising {
                let leaving = &self.leaving[cluster as usize];
                let change = least(&open, leaving);
                // A swap that has lost most of its promise waits, as a better one may have arisen.
                if change > noise.min(0.5 * promise) {
                    continue;
                }
                run.check()?;
                let candidate =
                    dispatch!(run.simd(), simd => changes::find(simd, &open, leaving, change));
                let truly = dispatch!(run.simd(), simd => self.true_change(simd, pool, cluster, candidate as u32));
                self.work += pool.weights.len() / 2;
                if truly < f64::from(noise) {
                    self.swap(run, pool, cluster, candidate as u32);
                    open = self.open(run);
                } else {
                    let sum = changes::at_mut(&mut self.leaving[cluster as usize], candidate);
                    *sum = (truly as f32).max(0.0) - changes::at(&open, candidate);
                    self.touched[cluster as usize] = true;
                }
            }
            if self.cost >= cost || self.cost <= 0.0 {
                return Ok(());
            }
        }
    }

    /// Forces a few random candidates in, descends, and keeps the result unless it is worse. It
    /// ends after about `work` cycles, or `patience` tries in a row without a gain.
    pub fn explore(
        &mut self,
        run: &Run,
        pool: Pool<'_>,
        (work, patience): (usize, usize),
        random: &mut Random,
    ) -> Result<()> {
        let k = self.medoids.len();
        self.touched.fill(false);
        let (mut trial, mut failures) = (self.clone(), 0);
        while k < pool.width
            && self.cost > 0.0
            && failures < patience
            && trial.work < self.work + work
        {
            let mut pinned = None;
            for _ in 0..=failures % KICKS {
                let candidate = random.random_range(0..pool.width);
                if changes::at(&trial.barred, candidate) == 0.0 {
                    let loss =
                        |cluster: &u32| changes::at(&trial.leaving[*cluster as usize], candidate);
                    let cluster =
                        (0..k as u32).min_by(|a, b| loss(a).total_cmp(&loss(b))).unwrap_or(0);
                    trial.swap(run, pool, cluster, candidate as u32);
                    pinned = Some(cluster);
                }
            }
            trial.descend(run, pool, pinned)?;
            trial.descend(run, pool, None)?;
            failures = if trial.cost < self.cost * (1.0 - 1e-9) { 0 } else { failures + 1 };
            let touched = std::mem::replace(&mut trial.touched, vec![false; k]);
            if trial.cost <= self.cost * (1.0 + 1e-12) {
                self.copy(&trial, &touched);
            } else {
                trial.copy(self, &touched);
            }
        }
        Ok(())
    }

    fn copy(&mut self, other: &Self, touched: &[bool]) {
        (self.cost, self.highest_cost) = (other.cost, other.highest_cost);
        self.medoids.clone_from(&other.medoids);
        self.standings.clone_from(&other.standings);
        self.firsts.clone_from(&other.firsts);
        self.seconds.clone_from(&other.seconds);
        self.barred.clone_from(&other.barred);
        self.joining.clone_from(&other.joining);
        for cluster in (0..touched.len()).filter(|&cluster| touched[cluster]) {
            self.leaving[cluster].clone_from(&other.leaving[cluster]);
        }
    }
}
