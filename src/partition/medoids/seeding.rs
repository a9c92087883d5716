//! Rows spread over the table: each is drawn in proportion to its dissimilarity from the others.

use std::ops::Range;

use fearless_simd::dispatch;
use rand::RngExt;

use super::Table;
use crate::fit::seeding::locate;
use crate::run::{Random, Run, blocks};
use crate::{Result, require};

pub struct Seeds {
    pub rows: Vec<u32>,
    /// The nearest seed of each row, as a position in `rows`.
    pub labels: Vec<u32>,
    /// The weighted mean dissimilarity to the seeds, when last it was above 0.
    pub typical: f64,
}

/// Draws `count` seeds, or as many as there are distinct rows, which must be at least `least`.
pub fn draw(
    run: &Run,
    table: Table<'_>,
    least: usize,
    count: usize,
    random: &mut Random,
) -> Result<Seeds> {
    const SPAN: usize = 512;
    #[inline(always)]
    fn take_nearer(line: &[f64], label: u32, shares: &mut [f64], labels: &mut [u32]) -> f64 {
        for ((&new, share), nearest) in line.iter().zip(&mut *shares).zip(labels) {
            *nearest = if new < *share { label } else { *nearest };
            *share = if new < *share { new } else { *share };
        }
        let (whole, rest) = shares.as_chunks::<16>();
        let mut sums = [0.0; 16];
        for shares in whole {
            sums.iter_mut().zip(shares).for_each(|(sum, share)| *sum += share);
        }
        sums.iter().chain(rest).sum()
    }
    let (len, weights) = (table.len(), table.weights);
    let block_len =
        Run::block_len(len, 2 + table.dissimilarity.cycles_per_pair()).next_multiple_of(SPAN);
    let weight: f64 = (0..len).map(|row| weights.of(row)).sum();
    let mut next = locate((0..len).map(|row| weights.of(row)), weight * random.random::<f64>()).0;
    let mut seeds = Seeds { rows: Vec::new(), labels: vec![0; len], typical: 1.0 };
    // Each row's weight times its dissimilarity from the seeds.
    let mut shares = vec![f64::INFINITY; len];
    while seeds.rows.len() < count {
        let label = seeds.rows.len() as u32;
        seeds.rows.push(next as u32);
        let update = |(block, (shares, labels)): (Range<usize>, (&mut [f64], &mut [u32]))| {
            let mut line = [0.0; SPAN];
            let spans =
                block.step_by(SPAN).zip(shares.chunks_mut(SPAN).zip(labels.chunks_mut(SPAN)));
            let sum = |(start, (shares, labels)): (usize, (&mut [f64], &mut [u32]))| {
                table.packed.fill_row(run, next, start..start + shares.len(), &mut line);
                if let Some(weights) = weights.given() {
                    line.iter_mut()
                        .zip(&weights[start..])
                        .for_each(|(cell, weight)| *cell *= weight);
                }
                dispatch!(run.simd(), _ => take_nearer(&line, label, shares, labels))
            };
            Ok(spans.map(sum).collect::<Vec<f64>>())
        };
        let parts = shares.chunks_mut(block_len).zip(seeds.labels.chunks_mut(block_len));
        let sums = run.map(blocks(len, block_len).zip(parts), update)?.concat();
        let total: f64 = sums.iter().sum();
        if total == 0.0 {
            break;
        }
        seeds.typical = total / weight;
        let (span, rest) = locate(sums.into_iter(), total * random.random::<f64>());
        next = span * SPAN + locate(shares[span * SPAN..].iter().take(SPAN).copied(), rest).0;
    }
    let found = seeds.rows.len();
    require!(found >= least, "n_clusters is {least}, but the table has only {found} distinct rows");
    Ok(seeds)
}
