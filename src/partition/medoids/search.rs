//! The search by swaps, scored on every row.
//!
//! Swaps are tried within a pool of candidates, where they are cheap. A pass over all pairs then
//! prices every row as a medoid, and the most promising make the next pool.

use std::ops::Range;

use fearless_simd::Simd;

use super::cells::{Cells, Reader};
use super::changes::{self, Block, Line, Standing};
use super::pool::{Pool, Solution};
use super::{Table, members, seeding};
use crate::Result;
use crate::dissimilarity::matrix::Scale;
use crate::numeric::Real;
use crate::numeric::layout::transpose;
use crate::run::{Run, Stream, blocks, zeroed};

/// Up to this many rows, the search goes on well past the first local optimum.
pub const FEW_ROWS: usize = 1000;
/// The most cells in a pool.
pub const MOST_CELLS: usize = 1 << 27;
/// How many walks from the same medoids run side by side.
const WALKS: usize = 2;
/// A pass that gains less than this share of the cost is the last: the next would gain far less.
const SLIGHT: f64 = 6e-3;
const WAY_OUT: &str = "pass a smaller sample_size";

/// How many rows to score swaps on: all, while a few passes over their pairs take seconds.
pub fn rows_to_search(table: Table<'_>, k: usize) -> usize {
    let sample = (30 * k).max(8192);
    let all = table.dissimilarity.stored().is_some() || table.len() <= (2 * sample).max(32_768);
    let most = MOST_CELLS / seed_count(k);
    if all && table.len() <= most { table.len() } else { sample.min(most).max(k) }
}

fn seed_count(k: usize) -> usize {
    2 * k + 32
}

/// The best `k` medoids that the search finds.
pub fn search(run: &Run, table: Table<'_>, k: usize, stream: Stream) -> Result<Vec<u32>> {
    const MOST_PASSES: usize = 8;
    let len = table.len();
    let size = (6 * k + 96).min(MOST_CELLS / len).max(seed_count(k));
    let whole = len <= FEW_ROWS.max(4 * size) && len * len <= 2 * MOST_CELLS;
    let width = if whole { len } else { size };
    let bytes = 4.0 * width as f64 * (len * if whole { 1 } else { 2 } + (2 * WALKS + 1) * k) as f64;
    run.reserve(bytes, &format!("the search for {k} medoids among {len} rows"), WAY_OUT)?;
    let count = if whole { k } else { seed_count(k) };
    let seeds = seeding::draw(run, table, k, count, &mut stream.random())?;
    let cells = Cells::new(run, table, seeds.typical, whole, WAY_OUT)?;
    let (weights, effort) = (relative_weights(table), effort(len, k));
    if let Some(square) = cells.square().filter(|_| whole) {
        let pool = Pool { width, by_row: square, by_candidate: square, weights: &weights };
        return Ok(improve(run, pool, seeds.rows, effort, stream.branch(0))?.0.medoids);
    }

    let mut room = [zeroed(len * size)?, zeroed(len * size)?];
    let mut candidates = seeds.rows.clone();
    let mut medoids = Vec::new();
    for pass in 0..=MOST_PASSES {
        let pool = fill_pool(run, &cells, &candidates, &weights, &mut room)?;
        let effort = if matches!(pass, 1 | 2) { (effort.0 / 2, effort.1) } else { (0, 0) };
        let (solution, gain) =
            improve(run, pool, (0..k as u32).collect(), effort, stream.branch(pass))?;
        medoids = solution.medoids.iter().map(|&medoid| candidates[medoid as usize]).collect();
        if pass == MOST_PASSES || (pass >= 2 && gain < SLIGHT * solution.cost) {
            break;
        }
        // The first medoids are rough, and a sample of rows is enough to find better ones.
        let step = if pass == 0 { (len / (48 * k).max(1000)).max(1) } else { 1 };
        let changes = price(run, &cells, &solution.standings, &weights, (k, step))?;
        let size = if pass < 2 { size } else { seed_count(k) };
        candidates = nominate(&medoids, &changes, &seeds.labels, size, pass >= 2);
        if candidates.len() == k {
            break;
        }
    }
    Ok(medoids)
}

/// The best `k` medoids that the search finds among the first `width` rows, from the first `k`.
/// `typical` is a row's usual dissimilarity from its medoid.
pub fn among_first(
    run: &Run,
    table: Table<'_>,
    (width, k): (usize, usize),
    typical: f64,
    stream: Stream,
) -> Result<Vec<u32>> {
    const EFFORT: usize = 20_000_000;
    let (size, candidates) = (table.len() * width, (0..width as u32).collect::<Vec<_>>());
    run.reserve(8.0 * size as f64, &format!("the search for {k} medoids"), WAY_OUT)?;
    let (weights, mut room) = (relative_weights(table), [zeroed(size)?, zeroed(size)?]);
    let pool = fill_pool(run, &Cells::unstored(table, typical), &candidates, &weights, &mut room)?;
    Ok(improve(run, pool, candidates[..k].to_vec(), (EFFORT, width - k), stream)?.0.medoids)
}

fn relative_weights(table: Table<'_>) -> Vec<f32> {
    let weights = (0..table.len()).map(|row| table.weights.of(row));
    let heaviest = weights.clone().fold(0.0, f64::max);
    weights.map(|weight| (weight / heaviest) as f32).collect()
}

/// The cycles that a walk may spend, and how many fruitless tries in a row end it.
fn effort(len: usize, k: usize) -> (usize, usize) {
    let thorough = 4e8 * (FEW_ROWS as f64 / len as f64).min(1.0).powi(16);
    (thorough as usize + len * len / 5, if k == 1 { 0 } else { (60 + 20 * k).min(4 * len) })
}

/// Descends from `medoids` and explores. Returns the result and what it gained.
fn improve(
    run: &Run,
    pool: Pool<'_>,
    medoids: Vec<u32>,
    effort: (usize, usize),
    stream: Stream,
) -> Result<(Solution, f64)> {
    let mut best = Solution::new(run, pool, medoids)?;
    let before = best.cost;
    best.descend(run, pool, None)?;
    if effort.0 > 0 && effort.1 > 0 {
        let walk = |index| {
            let mut solution = best.clone();
            solution.explore(run, pool, effort, &mut stream.branch(index).random())?;
            Ok(solution)
        };
        let ends = run.map(0..WALKS, walk)?;
        best = ends.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost)).unwrap_or(best);
    }
    let gain = before - best.cost;
    Ok((best, gain))
}

fn fill_pool<'a>(
    run: &Run,
    cells: &Cells<'_>,
    candidates: &[u32],
    weights: &'a [f32],
    room: &'a mut [Vec<f32>; 2],
) -> Result<Pool<'a>> {
    struct Lines<'a>(&'a mut [f32], usize);
    impl Reader for Lines<'_> {
        #[inline(always)]
        fn take<S: Simd, T: Real>(&mut self, _: S, position: usize, line: Line<'_, T>) {
            line.scale.unwrap_or(Scale::NONE).write(line.cells, &mut self.0[position * self.1..]);
        }
    }
    const TOGETHER: usize = 32;
    let len = weights.len();
    let [by_row, by_candidate] = room.each_mut().map(|room| &mut room[..len * candidates.len()]);
    let tasks = candidates.chunks(TOGETHER).zip(by_candidate.chunks_mut(TOGETHER * len));
    let fill = |tile: &mut Vec<f64>, (group, lines): (&[u32], &mut [f32])| {
        for span in blocks(len, cells.best_span()) {
            cells.read(run, group, span.clone(), tile, &mut Lines(&mut lines[span.start..], len));
        }
        Ok(())
    };
    run.scan_with(tasks, Vec::new, fill, |()| {})?;
    let lines: Vec<&[f32]> = by_candidate.chunks_exact(len).collect();
    run.each(blocks(len, 512).zip(by_row.chunks_mut(512 * lines.len())), |(rows, out)| {
        let out = &mut out.chunks_exact_mut(lines.len()).collect::<Vec<_>>();
        transpose(run, (&lines, rows.start), (out, 0));
        Ok(())
    })?;
    Ok(Pool { width: candidates.len(), by_row, by_candidate, weights })
}

/// For each row, the least change in cost from making it a medoid, and the cluster that it would
/// take over. Only every `step`th row of each of the `k` clusters is counted.
fn price(
    run: &Run,
    cells: &Cells<'_>,
    standings: &[Standing],
    weights: &[f32],
    (k, step): (usize, usize),
) -> Result<Vec<(f32, u32)>> {
    struct Sums<'a> {
        rows: &'a [u32],
        standings: &'a [Standing],
        weights: &'a [f32],
        joining: Vec<Block>,
        leaving: Vec<Block>,
    }
    impl Reader for Sums<'_> {
        #[inline(always)]
        fn take<S: Simd, T: Real>(&mut self, simd: S, position: usize, line: Line<'_, T>) {
            let row = self.rows[position] as usize;
            let share = (self.standings[row], self.weights[row]);
            changes::add_row(simd, line, share, &mut self.joining, &mut self.leaving);
        }
    }
    let len = standings.len();
    let mut clusters = members(standings.iter().map(|standing| standing.cluster), k);
    clusters.iter_mut().for_each(|rows| *rows = rows.iter().copied().step_by(step).collect());
    let price_span = |tile: &mut Vec<f64>, span: Range<usize>| {
        let zeros = changes::blank(span.len());
        let mut sums =
            Sums { rows: &[], standings, weights, joining: zeros.clone(), leaving: zeros };
        let mut best = vec![(f32::INFINITY, 0); span.len()];
        for (cluster, rows) in clusters.iter().enumerate() {
            for rows in rows.chunks(1024) {
                run.check()?;
                sums.rows = rows;
                cells.read(run, rows, span.clone(), tile, &mut sums);
            }
            for (best, leaving) in
                best.iter_mut().zip(sums.leaving.iter_mut().flat_map(|block| &mut block.0))
            {
                let leaving = std::mem::take(leaving);
                *best = if leaving < best.0 { (leaving, cluster as u32) } else { *best };
            }
        }
        best.iter_mut()
            .zip(sums.joining.iter().flat_map(|block| block.0))
            .for_each(|(best, joining)| best.0 += joining);
        Ok(best)
    };
    // Each candidate has sums of its own, so the spans may follow the number of threads.
    let spans = len.div_ceil(cells.best_span()).next_multiple_of(run.threads());
    let mut changes = Vec::with_capacity(len);
    let tasks = blocks(len, len.div_ceil(spans).next_multiple_of(32));
    run.scan_with(tasks, Vec::new, price_span, |more| changes.extend(more))?;
    Ok(changes)
}

/// The medoids, and then up to `size` in all of the rows with the least `changes`: by turns the
/// best for each cluster, which refine the medoids, and the best in each of the `regions`, which
/// let the search leave them.
fn nominate(
    medoids: &[u32],
    changes: &[(f32, u32)],
    regions: &[u32],
    size: usize,
    only_gains: bool,
) -> Vec<u32> {
    let mut wanted: Vec<bool> =
        changes.iter().map(|change| !only_gains || change.0 < 0.0).collect();
    medoids.iter().for_each(|&medoid| wanted[medoid as usize] = false);
    let mut rows: Vec<usize> = (0..changes.len()).filter(|&row| wanted[row]).collect();
    rows.sort_by(|&a, &b| changes[a].0.total_cmp(&changes[b].0));
    let (clusters, region_count) = (medoids.len(), seed_count(medoids.len()));
    let (mut in_cluster, mut in_region) = (vec![0; clusters], vec![0; region_count]);
    let turn = |row: usize| {
        let (cluster, region) =
            (&mut in_cluster[changes[row].1 as usize], &mut in_region[regions[row] as usize]);
        let turn = (*cluster * clusters).min(*region * region_count);
        (*cluster, *region) = (*cluster + 1, *region + 1);
        (turn, row as u32)
    };
    let mut turns: Vec<(usize, u32)> = rows.into_iter().map(turn).collect();
    turns.sort_by_key(|&(turn, _)| turn);
    medoids.iter().copied().chain(turns.into_iter().map(|(_, row)| row)).take(size).collect()
}
