//! The sum of distances from rows to their centres.

use ndarray::Array2;

use crate::numeric::moments::median_row;
use crate::numeric::totals::Totals;
use crate::numeric::{Real, Rows, Weights};
use crate::run::{Run, blocks};
use crate::{Result, nearest, require};

/// The weighted sum of distances, `squared` or plain, from each row to its one of `centres`.
pub fn about<T: Real>(
    run: &Run,
    (rows, weights): (Rows<'_, T>, Weights<'_>),
    centres: Rows<'_, f64>,
    labels: &[u32],
    squared: bool,
) -> Result<f64> {
    const PIECE: usize = 256;
    let fold = |block: std::ops::Range<usize>| {
        let mut sums = [0.0; PIECE];
        let mut distances = [0.0; PIECE];
        for (first, labels) in block.clone().step_by(PIECE).zip(labels[block].chunks(PIECE)) {
            let distances = &mut distances[..labels.len()];
            nearest::measure(run, rows.slice(first..rows.len()), centres, labels, distances);
            if !squared {
                distances.iter_mut().for_each(|distance| *distance = distance.sqrt());
            }
            for (offset, (sum, distance)) in sums.iter_mut().zip(distances).enumerate() {
                *sum += weights.of(first + offset) * *distance;
            }
        }
        Ok(sums.iter().sum::<f64>())
    };
    let mut total = 0.0;
    let len = Run::block_len(rows.len(), 4 + rows.width() / 4);
    run.scan(blocks(rows.len(), len), fold, |sum| total += sum)?;
    Ok(total)
}

/// The weighted mean of the rows with each label below `clusters`.
pub fn cluster_means<T: Real>(
    run: &Run,
    table: (Rows<'_, T>, Weights<'_>),
    labels: &[u32],
    clusters: usize,
) -> Result<Array2<f64>> {
    require!(
        labels.len() == table.0.len() && labels.iter().all(|&label| (label as usize) < clusters),
        "each row must have a label below {clusters}"
    );
    let mut totals = Totals::empty(&median_row(table.0), clusters);
    totals.recount(run, table, labels)?;
    Ok(totals.means())
}

/// [`about`] for a caller's arguments, and by default about the clusters' own means.
pub fn dispersion<T: Real>(
    run: &Run,
    table: (Rows<'_, T>, Weights<'_>),
    labels: &[u32],
    centres: Option<Rows<'_, f64>>,
    squared: bool,
) -> Result<f64> {
    let rows = table.0;
    require!(
        labels.len() == rows.len(),
        "there are {} labels for {} rows",
        labels.len(),
        rows.len()
    );
    rows.require_usable(run)?;
    let clusters = labels.iter().max().map_or(0, |&largest| largest as usize + 1);
    let most = centres.map_or(rows.len(), |centres| centres.len());
    require!(clusters <= most, "labels must be numbers from 0 to {}", most.saturating_sub(1));
    match centres {
        Some(centres) => {
            nearest::require_matching(rows, centres)?;
            about(run, table, centres, labels, squared)
        }
        None => {
            let means = cluster_means(run, table, labels, clusters)?;
            about(run, table, Rows::of(&means), labels, squared)
        }
    }
}
