//! Scores that set the distances between clusters' means against the spread about them.

use super::dispersion::{about, cluster_means};
use crate::dissimilarity::{Metric, matrix, measure};
use crate::numeric::{Real, Rows, Weights};
use crate::run::{Run, blocks};
use crate::{Result, nearest, require};

/// The size of each cluster. Labels count from 0 with none skipped.
fn sizes<T: Real>(run: &Run, rows: Rows<'_, T>, labels: &[u32]) -> Result<Vec<f64>> {
    let len = rows.len();
    require!(labels.len() == len, "there are {} labels for {len} rows", labels.len());
    let clusters = labels.iter().max().map_or(0, |&largest| largest as usize + 1);
    require!(
        (2..len).contains(&clusters),
        "the score needs at least 2 clusters and fewer than the {len} rows, but labels has {clusters}"
    );
    rows.require_usable(run)?;
    let mut sizes = vec![0.0; clusters];
    labels.iter().for_each(|&label| sizes[label as usize] += 1.0);
    Ok(sizes)
}

/// The variance between clusters over that within them; 1 if there is none within.
pub fn calinski_harabasz<T: Real>(run: &Run, rows: Rows<'_, T>, labels: &[u32]) -> Result<f64> {
    let (sizes, table) = (sizes(run, rows, labels)?, (rows, Weights::default()));
    let (len, clusters) = (rows.len() as f64, sizes.len());
    let means = cluster_means(run, table, labels, clusters)?;
    let within = about(run, table, Rows::of(&means), labels, true)?;
    let weighted_means = (Rows::of(&means), Weights::new(Some(&sizes), clusters)?);
    let middle = cluster_means(run, weighted_means, &vec![0; clusters], 1)?;
    let between = about(run, weighted_means, Rows::of(&middle), &vec![0; clusters], true)?;
    let freedom = (len - clusters as f64) / (clusters as f64 - 1.0);
    Ok(if within == 0.0 { 1.0 } else { between / within * freedom })
}

/// The mean over clusters of the worst ratio of two spreads to the distance between their means.
/// Means that coincide are passed over.
pub fn davies_bouldin<T: Real>(run: &Run, rows: Rows<'_, T>, labels: &[u32]) -> Result<f64> {
    let sizes = sizes(run, rows, labels)?;
    let clusters = sizes.len();
    let means = cluster_means(run, (rows, Weights::default()), labels, clusters)?;
    let mut spreads = vec![0.0; clusters];
    let squares = nearest::squared_distances(run, rows, Rows::of(&means), labels)?;
    labels
        .iter()
        .zip(squares)
        .for_each(|(&label, square)| spreads[label as usize] += square.sqrt());
    spreads.iter_mut().zip(&sizes).for_each(|(spread, size)| *spread /= size);

    let apart = measure(Metric::Euclidean, Rows::of(&means).into(), None)?;
    let packed = apart.pack(run, (0..clusters).into());
    let worst_ratios = |band: std::ops::Range<usize>| {
        let (mut line, mut sum) = (vec![0.0; clusters], 0.0);
        for cluster in band {
            packed.fill_row(run, cluster, 0..clusters, &mut line);
            let pairs = line.iter().zip(&spreads).filter(|pair| *pair.0 > 0.0);
            sum += pairs.map(|(gap, spread)| (spread + spreads[cluster]) / gap).fold(0.0, f64::max);
        }
        Ok(sum)
    };
    let sums = run.map(blocks(clusters, matrix::band_len(&*apart, clusters)), worst_ratios)?;
    Ok(sums.iter().sum::<f64>() / clusters as f64)
}
