//! Large tables: the search runs on a sample, and each medoid then moves within its cluster.

use rand::seq::SliceRandom;

use super::{Table, assign, members, search, seeding};
use crate::Result;
use crate::dissimilarity::Subset;
use crate::numeric::Weights;
use crate::run::{Random, Run, Stream, blocks};

/// Moving ends when a round lowers the cost by less than this share.
const SLIGHT: f64 = 1e-4;
const MOST_ROUNDS: usize = 12;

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
    let mut medoids = seeds.rows.clone();
    if sample_size > k {
        let (rows, weights) = sample(table, &seeds, sample_size, random);
        let subset = Subset { whole: table.dissimilarity, members: &rows };
        let weights = Weights::new(Some(&weights), rows.len())?;
        let found = Table::with(run, &subset, weights, |sample| {
            search::search(run, sample, k, stream.branch(0))
        })?;
        medoids = found.iter().map(|&row| rows[row as usize]).collect();
    }
    let mut cost = f64::INFINITY;
    for round in 1..=MOST_ROUNDS {
        let found = assign(run, table, &medoids)?;
        if found.cost >= cost * (1.0 - SLIGHT) {
            break;
        }
        cost = found.cost;
        let mut clusters = members(found.labels.into_iter(), k);
        let moved = |(cluster, rows): (usize, &mut Vec<u32>)| {
            rows.shuffle(&mut stream.branch(round).branch(cluster).random());
            most_central(run, table, rows, medoids[cluster])
        };
        let tasks = clusters.iter_mut().enumerate();
        // Few clusters cannot keep the threads busy, so each then uses all.
        medoids = if k >= 8 * run.threads() {
            run.map(tasks, moved)?
        } else {
            tasks.map(moved).collect::<Result<_>>()?
        };
        run.report(round as f64 / MOST_ROUNDS as f64);
    }
    Ok(medoids)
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

/// The best medoid that a tournament finds among the shuffled `rows`, unless it is no better than
/// `medoid`. Each stage keeps a few of the candidates, and judges them on that many times more rows.
fn most_central(run: &Run, table: Table<'_>, rows: &[u32], medoid: u32) -> Result<u32> {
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
    let best = (0..sums.len()).min_by(|&a, &b| sums[a].total_cmp(&sums[b])).unwrap_or(0);
    Ok(candidates[best])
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
                    sums.iter_mut().zip(line).for_each(|(sum, cell)| *sum += weight * cell);
                }
            }
            Ok((span, sums))
        },
        |(span, more)| sums[span].iter_mut().zip(more).for_each(|(sum, more)| *sum += more),
    )?;
    Ok(sums)
}
