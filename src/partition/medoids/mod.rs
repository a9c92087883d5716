//! k-medoids: the `k` rows with the least sum of dissimilarities from all rows to the nearest.
//!
//! [`search`] swaps medoids with other rows, which takes time in the square of the rows. A large
//! table is searched on a sample, and [`batches`] then moves each medoid on all rows.

mod batches;
mod cells;
mod changes;
mod pool;
mod search;
mod seeding;

use std::ops::Range;

use fearless_simd::dispatch;

use crate::dissimilarity::{Dissimilarity, Packed, Subset};
use crate::fit::best_of;
use crate::fit::numbering::{largest_first, renumber};
use crate::numeric::Weights;
use crate::run::{Run, blocks};
use crate::{Result, require};

/// What to look for.
#[derive(Debug, Clone, Copy)]
pub struct Problem {
    /// The number of medoids.
    pub clusters: usize,
    /// How many searches to make.
    pub starts: usize,
    /// How many rows the swaps are scored on; by default, the shape decides.
    pub sample_size: Option<usize>,
}

/// The medoids that were found, that of the largest cluster first.
#[derive(Debug, Clone)]
pub struct Medoids {
    /// Their rows.
    pub rows: Vec<u32>,
    /// The nearest medoid of each row; of equally near ones, the lowest.
    pub labels: Vec<u32>,
    /// The weighted sum of dissimilarities to the nearest medoids.
    pub cost: f64,
    /// How many rows the swaps were scored on.
    pub searched_rows: usize,
}

/// Rows with weights above 0, packed once for everything that measures against all of them.
#[derive(Clone, Copy)]
struct Table<'a> {
    dissimilarity: &'a dyn Dissimilarity,
    packed: &'a dyn Packed,
    weights: Weights<'a>,
}

impl Table<'_> {
    fn with<R>(
        run: &Run,
        dissimilarity: &dyn Dissimilarity,
        weights: Weights<'_>,
        work: impl FnOnce(Table<'_>) -> R,
    ) -> R {
        let packed = &*dissimilarity.pack(run, (0..dissimilarity.len()).into());
        work(Table { dissimilarity, packed, weights })
    }

    fn len(&self) -> usize {
        self.dissimilarity.len()
    }
}

/// Finds medoids. A row without weight gets a label, but cannot be a medoid.
pub fn fit(
    run: &Run,
    dissimilarity: &dyn Dissimilarity,
    weights: Weights<'_>,
    problem: Problem,
) -> Result<Medoids> {
    let len = dissimilarity.len();
    require!(problem.clusters > 0, "n_clusters must be at least 1");
    let counted: Vec<u32> = (0..len as u32).filter(|&row| weights.of(row as usize) > 0.0).collect();
    Table::with(run, dissimilarity, weights, |table| {
        let (rows, searched_rows) = if counted.len() == len {
            best_medoids(run, table, problem)?
        } else {
            let kept: Vec<f64> = counted.iter().map(|&row| weights.of(row as usize)).collect();
            let subset = Subset { whole: dissimilarity, members: &counted };
            let weights = Weights::new(Some(&kept), kept.len())?;
            let found = Table::with(run, &subset, weights, |it| best_medoids(run, it, problem))?;
            (found.0.iter().map(|&row| counted[row as usize]).collect(), found.1)
        };
        numbered(run, table, rows, searched_rows)
    })
}

fn best_medoids(run: &Run, table: Table<'_>, problem: Problem) -> Result<(Vec<u32>, usize)> {
    let (len, k) = (table.len(), problem.clusters);
    require!(k <= len, "n_clusters is {k}, but the table has only {len} rows that count");
    let searched = problem.sample_size.unwrap_or_else(|| search::rows_to_search(table, k)).min(len);
    let starts = problem.starts;
    // Each start holds a pool of its own, so only small ones run side by side.
    let rows_for_sharing = if len <= search::FEW_ROWS { len } else { usize::MAX };
    let (_, medoids) = best_of(run, run.stream(), starts, rows_for_sharing, |stream| {
        let medoids = match searched == len {
            true => search::search(run, table, k, stream)?,
            false => batches::search(run, table, k, searched, stream)?,
        };
        Ok((if starts > 1 { assign(run, table, &medoids)?.cost } else { 0.0 }, medoids))
    })?;
    Ok((medoids, searched))
}

/// Orders the medoids by size. Tied rows go to the lower one, so a new order can change the sizes.
fn numbered(
    run: &Run,
    table: Table<'_>,
    mut rows: Vec<u32>,
    searched_rows: usize,
) -> Result<Medoids> {
    const MOST_ROUNDS: usize = 50;
    rows.sort_unstable();
    let mut found = assign(run, table, &rows)?;
    for _ in 0..MOST_ROUNDS {
        let mut sizes = vec![0.0; rows.len()];
        for (row, &label) in found.labels.iter().enumerate() {
            sizes[label as usize] += table.weights.of(row);
        }
        let order = largest_first(&sizes, &found.labels);
        if order.is_sorted() {
            break;
        }
        rows = order.iter().map(|&cluster| rows[cluster]).collect();
        if found.has_ties {
            found = assign(run, table, &rows)?;
        } else {
            renumber(&mut found.labels, &order);
            break;
        }
    }
    Ok(Medoids { rows, labels: found.labels, cost: found.cost, searched_rows })
}

struct Assignment {
    labels: Vec<u32>,
    cost: f64,
    /// Whether the labels may depend on the order of the medoids.
    has_ties: bool,
}

/// The nearest of `medoids` for every row.
fn assign(run: &Run, table: Table<'_>, medoids: &[u32]) -> Result<Assignment> {
    const SPAN: usize = 512;
    const TOGETHER: usize = 8;
    #[inline(always)]
    fn take_nearer(line: &[f64], label: u32, least: &mut [f64], labels: &mut [u32]) -> bool {
        let mut tied = false;
        for ((&distance, least), nearest) in line.iter().zip(least).zip(labels) {
            tied |= distance == *least;
            *nearest = if distance < *least { label } else { *nearest };
            *least = if distance < *least { distance } else { *least };
        }
        tied
    }
    let len = Run::block_len(table.len(), medoids.len() * table.dissimilarity.cycles_per_pair());
    let (mut labels, mut cost, mut has_ties) = (vec![0; table.len()], 0.0, false);
    let fold = |tile: &mut Vec<f64>, (block, labels): (Range<usize>, &mut [u32])| {
        let (mut cost, mut tied) = (0.0, false);
        for (start, labels) in block.step_by(SPAN).zip(labels.chunks_mut(SPAN)) {
            let (span, mut least) = (start..start + labels.len(), [f64::INFINITY; SPAN]);
            for (first, group) in (0..).step_by(TOGETHER).zip(medoids.chunks(TOGETHER)) {
                table.packed.fill(run, group.into(), span.clone(), tile, SPAN);
                for (label, line) in (first..).zip(tile.chunks(SPAN).take(group.len())) {
                    tied |=
                        dispatch!(run.simd(), _ => take_nearer(line, label, &mut least, labels));
                }
            }
            cost += span.zip(least).map(|(row, least)| table.weights.of(row) * least).sum::<f64>();
        }
        Ok((cost, tied))
    };
    let tasks = blocks(table.len(), len).zip(labels.chunks_mut(len));
    run.scan_with(
        tasks,
        || vec![0.0; TOGETHER * SPAN],
        fold,
        |(more, tied)| {
            cost += more;
            has_ties |= tied;
        },
    )?;
    Ok(Assignment { labels, cost, has_ties })
}

/// The rows of each cluster, in order.
fn members(labels: impl Iterator<Item = u32>, clusters: usize) -> Vec<Vec<u32>> {
    let mut members = vec![Vec::new(); clusters];
    for (row, label) in labels.enumerate() {
        members[label as usize].push(row as u32);
    }
    members
}
