//! Large tables: the search runs on a sample, the most central rows of its clusters compete on a
//! larger one, and each medoid then moves within its cluster.

use std::collections::HashSet;

use fearless_simd::dispatch;
use rand::seq::SliceRandom;

use super::{Table, assign, members, search, seeding};
use crate::Result;
use crate::dissimilarity::Subset;
use crate::numeric::Weights;
use crate::run::{Random, Run, Stream, blocks};

/// Moving ends when a round lowers the cost by less than this share.
const SLIGHT: f64 = 1e-4;
const MOST_ROUNDS: usize = 12;
/// How many central rows of each cluster compete to be medoids.
const MOST_RIVALS: usize = 8;

/// `k` medoids, from swaps on about `sample_size` rows.
pub fn search(
    run: &Run,
    table: Table<'_>,
    k: usize,
    sample_size: usize,
    stream: Stream,
) -> Result<Vec<u32>> {
    let random = &mut stream.random();
    let seeds = seeding::draw(run, table, k, k, random)?;
    if sample_size <= k {
        return settle(run, table, seeds.rows, stream.branch(0));
    }
    let (judges, weights) = sample(table, &seeds, 4 * sample_size, random);
    let mut search_a_sample = |stream| {
        let (rows, weights) = sample(table, &seeds, sample_size, random);
        on_rows(run, table, (&rows, &weights), |sample| search::search(run, sample, k, stream))
    };
    let mut medoids = search_a_sample(stream.branch(1))?;
    let rivals = (search::MOST_CELLS / 16 / (judges.len() * k)).min(MOST_RIVALS);
    if rivals < 2 {
        return settle(run, table, medoids, stream.branch(0));
    }
    // Searches end in different optima, so a table that is long enough to pay for it gets two.
    let mut others = Vec::new();
    if table.len() >= 2 * sample_size * table.dissimilarity.cycles_per_pair() {
        let second = search_a_sample(stream.branch(2))?;
        others = central_rows(run, table, &second, rivals, stream.branch(3))?.0;
    }
    // Moving within a cluster misses what is gained as rows change sides; a swap counts that.
    for round in 4..7 {
        let mut candidates = medoids.clone();
        candidates.extend(central_rows(run, table, &medoids, rivals, stream.branch(round))?.0);
        candidates.append(&mut others);
        let mut seen = HashSet::new();
        candidates.retain(|&row| seen.insert(row));
        let rows = [&candidates[..], &judges].concat();
        let weights = [&vec![0.0; candidates.len()][..], &weights].concat();
        let found = on_rows(run, table, (&rows, &weights), |judged| {
            search::among_first(run, judged, (candidates.len(), k), seeds.typical, stream)
        })?;
        if std::mem::replace(&mut medoids, found) == medoids {
            break;
        }
    }
    settle(run, table, medoids, stream.branch(0))
}

/// The rows of `table` that `choose` picks from some of them, which have weights of their own.
fn on_rows(
    run: &Run,
    table: Table<'_>,
    (rows, weights): (&[u32], &[f64]),
    choose: impl FnOnce(Table<'_>) -> Result<Vec<u32>>,
) -> Result<Vec<u32>> {
    let subset = Subset { whole: table.dissimilarity, members: rows };
    let found = Table::with(run, &subset, Weights::new(Some(weights), rows.len())?, choose)?;
    Ok(found.iter().map(|&row| rows[row as usize]).collect())
}

/// Moves each medoid within its cluster, until that gains little.
fn settle(run: &Run, table: Table<'_>, mut medoids: Vec<u32>, stream: Stream) -> Result<Vec<u32>> {
    let mut last_cost = f64::INFINITY;
    for round in 1..=MOST_ROUNDS {
        let (moved, cost) = central_rows(run, table, &medoids, 1, stream.branch(round))?;
        if std::mem::replace(&mut medoids, moved) == medoids || cost >= last_cost * (1.0 - SLIGHT) {
            break;
        }
        last_cost = cost;
        run.report(round as f64 / MOST_ROUNDS as f64);
    }
    Ok(medoids)
}

/// Up to `count` of the most central rows of each cluster in turn, and the cost of `medoids`.
fn central_rows(
    run: &Run,
    table: Table<'_>,
    medoids: &[u32],
    count: usize,
    stream: Stream,
) -> Result<(Vec<u32>, f64)> {
    let found = assign(run, table, medoids)?;
    let mut clusters = members(found.labels.into_iter(), medoids.len());
    let rank = |(cluster, rows): (usize, &mut Vec<u32>)| {
        rows.shuffle(&mut stream.branch(cluster).random());
        Ok(most_central(run, table, rows, medoids[cluster])?.into_iter().take(count))
    };
    let tasks = clusters.iter_mut().enumerate();
    // Few clusters cannot keep the threads busy, so each then uses all.
    let ranked = if medoids.len() >= 8 * run.threads() {
        run.map(tasks, rank)?
    } else {
        tasks.map(rank).collect::<Result<_>>()?
    };
    Ok((ranked.into_iter().flatten().collect(), found.cost))
}

/// Rows from around each seed, and weights that make up for those left out. A small, distant
/// group has a seed of its own, and so is never missed.
fn sample(
    table: Table<'_>,
    seeds: &seeding::Seeds,
    size: usize,
    random: &mut Random,
) -> (Vec<u32>, Vec<f64>) {
    let (k, weight_of) = (seeds.rows.len(), |&row: &u32| table.weights.of(row as usize));
    let (mut rows, mut weights) = (Vec::new(), Vec::new());
    for (&seed, mut others) in seeds.rows.iter().zip(members(seeds.labels.iter().copied(), k)) {
        others.retain(|&row| row != seed);
        let share = 0.8 * others.len() as f64 / table.len() as f64 + 0.2 / k as f64;
        let count = (((size - k) as f64 * share).ceil() as usize).min(others.len());
        let total: f64 = others.iter().map(weight_of).sum();
        let drawn = &*others.partial_shuffle(random, count).0;
        let boost = total / drawn.iter().map(weight_of).sum::<f64>();
        rows.extend([seed].iter().chain(drawn));
        weights.push(weight_of(&seed));
        weights.extend(drawn.iter().map(|row| weight_of(row) * boost));
    }
    (rows, weights)
}

/// `medoid` and the finalists of a tournament among the shuffled `rows`, the most central first.
/// Each stage keeps a few of the candidates, and judges them on that many times more rows.
fn most_central(run: &Run, table: Table<'_>, rows: &[u32], medoid: u32) -> Result<Vec<u32>> {
    const THINNING: usize = 8;
    const FINALISTS: usize = 31;
    let (mut candidates, mut judges) = (rows.to_vec(), 48);
    while judges < rows.len() && candidates.len() > FINALISTS {
        let sums = sums_from(run, table, &rows[..judges], &candidates)?;
        let mut ranked: Vec<_> = sums.into_iter().map(f64::to_bits).zip(candidates).collect();
        let kept = (ranked.len() / THINNING).max(FINALISTS);
        candidates = ranked.select_nth_unstable(kept).0.iter().map(|&(_, row)| row).collect();
        judges *= THINNING;
    }
    candidates.insert(0, medoid);
    let sums = sums_from(run, table, rows, &candidates)?;
    let mut ranked: Vec<_> = sums.into_iter().zip(candidates).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(ranked.into_iter().map(|(_, row)| row).collect())
}

/// For each of the `candidates`, the weighted sum of its dissimilarities from the `judges`.
fn sums_from(run: &Run, table: Table<'_>, judges: &[u32], candidates: &[u32]) -> Result<Vec<f64>> {
    const TILE: (usize, usize) = (16, 256);
    let pieces = |span| blocks(judges.len(), 2048).map(move |judges| (judges, Clone::clone(&span)));
    let tasks: Vec<_> = blocks(candidates.len(), TILE.1).flat_map(pieces).collect();
    let mut sums = vec![0.0; candidates.len()];
    run.scan_with(
        tasks.into_iter(),
        || vec![0.0; TILE.0 * TILE.1],
        |tile, (piece, span)| {
            let packed = table.dissimilarity.pack(run, candidates[span.clone()].into());
            let mut sums = vec![0.0; span.len()];
            for group in judges[piece].chunks(TILE.0) {
                packed.fill(run, group.into(), 0..span.len(), tile, span.len());
                for (&judge, line) in group.iter().zip(tile.chunks_exact(span.len())) {
                    let weight = table.weights.of(judge as usize);
                    dispatch!(run.simd(), _ => for (sum, cell) in sums.iter_mut().zip(line) {
                        *sum += weight * cell;
                    });
                }
            }
            Ok((span, sums))
        },
        |(span, more)| sums[span].iter_mut().zip(more).for_each(|(sum, more)| *sum += more),
    )?;
    Ok(sums)
}
