//! The median of each column within each cluster.

use ndarray::Array2;

use super::{Real, Rows, Weights};
use crate::Result;
use crate::run::Run;

/// Columns gathered together, so that each cache line of a row is fetched once.
const COLUMNS: usize = 8;

/// Overwrites the centre of each cluster that has weight. A median that falls between two values
/// is their midpoint.
pub fn write<T: Real>(
    run: &Run,
    (rows, weights): (Rows<'_, T>, Weights<'_>),
    labels: &[u32],
    centres: &mut Array2<f64>,
) -> Result<()> {
    let mut members = vec![Vec::new(); centres.nrows()];
    for (row, &label) in labels.iter().enumerate().filter(|&(row, _)| weights.of(row) > 0.0) {
        members[label as usize].push(row);
    }
    let cells = centres.as_slice_mut().expect("arrays made here are C-ordered");
    let clusters = cells.chunks_mut(rows.width()).zip(&members).filter(|task| !task.1.is_empty());
    let tasks = clusters.flat_map(|(centre, members)| {
        centre
            .chunks_mut(COLUMNS)
            .enumerate()
            .map(move |(part, out)| (members, part * COLUMNS, out))
    });
    let fold = |keys: &mut Vec<i64>, (members, first, out): (&Vec<usize>, usize, &mut [f64])| {
        keys.resize(out.len() * members.len(), 0);
        for (slot, &row) in members.iter().enumerate() {
            for (column, cell) in rows.row(row)[first..][..out.len()].iter().enumerate() {
                keys[column * members.len() + slot] = flip(cell.wide().to_bits() as i64);
            }
        }
        for (out, keys) in out.iter_mut().zip(keys.chunks_exact_mut(members.len())) {
            let middle = match weights.given() {
                None => middle(keys),
                Some(all) => {
                    let pairs = keys.iter().zip(members).map(|(&key, &row)| (key, all[row]));
                    weighted_middle(&mut pairs.collect::<Vec<_>>())
                }
            };
            let [low, high] = middle.map(|key| f64::from_bits(flip(key) as u64));
            *out = low.midpoint(high);
        }
        Ok(())
    };
    run.scan_with(tasks.collect::<Vec<_>>().into_iter(), Vec::new, fold, |()| {})
}

/// Turns the bits of a float into an integer of the same order, and back.
pub fn flip(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

fn middle(keys: &mut [i64]) -> [i64; 2] {
    let len = keys.len();
    let (below, &mut high, _) = keys.select_nth_unstable(len / 2);
    [if len % 2 == 1 { high } else { below.iter().copied().max().unwrap_or(high) }, high]
}

/// The keys on either side of half the weight.
fn weighted_middle(pairs: &mut [(i64, f64)]) -> [i64; 2] {
    let weigh = |pairs: &[(i64, f64)]| pairs.iter().map(|pair| pair.1).sum::<f64>();
    let (mut wanted, mut open) = (weigh(pairs) / 2.0, 0..pairs.len());
    while open.len() > 1 {
        let half = open.len() / 2;
        let below = weigh(pairs[open.clone()].select_nth_unstable_by_key(half, |pair| pair.0).0);
        if below >= wanted {
            open.end = open.start + half;
        } else {
            (wanted, open.start) = (wanted - below, open.start + half);
        }
    }
    let (low, weight) = pairs[open.start];
    let above = pairs[open.end..].iter().map(|pair| pair.0);
    [low, if weight == wanted { above.min().unwrap_or(low) } else { low }]
}
