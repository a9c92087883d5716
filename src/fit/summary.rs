//! A small weighted sample that stands in for a large table.

use ndarray::Array2;
use rand::RngExt;

use super::{Metric, Points, seeding};
use crate::Result;
use crate::nearest;
use crate::numeric::totals::Totals;
use crate::numeric::{Real, Rows, Weights};
use crate::run::{Run, Stream};

/// Rows of a table, weighted so that any centres cost about as much on them as on the table.
pub struct Summary<T> {
    rows: Array2<T>,
    weights: Vec<f64>,
    metric: Metric,
}

impl<T: Real> Summary<T> {
    /// Draws about `size` rows, from a table cut into `clusters` rough clusters.
    ///
    /// A row's chance grows with its distance from some rough centres, and with the smallness of
    /// its rough cluster, so a few far-off rows are never missed as a uniform sample would.
    pub fn draw(
        run: &Run,
        stream: Stream,
        points: &Points<'_, T>,
        clusters: usize,
        size: usize,
    ) -> Result<Self> {
        let mut random = stream.random();
        let rough_size = (8 * clusters).max(2048).min(points.len());
        let picks = seeding::random_rows(&mut random, points.len(), points.weights, rough_size);
        let sample = points.rows.select(&picks, |cell| cell);
        let sample = Points::new(run, Rows::of(&sample), Weights::default())?;
        let centres = seeding::greedy_plus_plus(run, &mut random, &sample, clusters)?;
        let labels = nearest::labels(run, points.rows, Rows::of(&centres))?;
        let distances = points.distances(run, Rows::of(&centres), &labels)?;

        let mut totals = Totals::empty(points.sketch.encoding().origin(), clusters);
        totals.recount(run, (points.rows, points.weights), &labels)?;
        let sizes = totals.weights();
        let cost: f64 =
            distances.iter().enumerate().map(|(row, d)| points.weights.of(row) * d).sum();
        let (size, total) = (size as f64, sizes.iter().sum::<f64>());
        let per_distance = if cost > 0.0 { 0.5 * size / cost } else { 0.0 };
        let per_weight =
            |cluster: &f64| 0.25 * size * (1.0 / total + 1.0 / (clusters as f64 * cluster));
        let per_weight: Vec<f64> = sizes.iter().map(per_weight).collect();

        // Each rough cluster takes a row whenever its chances add up to another one, which
        // leaves far less to luck than independent draws.
        let mut credits: Vec<f64> = (0..clusters).map(|_| random.random()).collect();
        let (mut picks, mut weights) = (Vec::new(), Vec::new());
        for (row, (&label, distance)) in labels.iter().zip(&distances).enumerate() {
            let (weight, credit) = (points.weights.of(row), &mut credits[label as usize]);
            if weight == 0.0 {
                continue;
            }
            let chance = (weight * (per_weight[label as usize] + per_distance * distance)).min(1.0);
            *credit += chance;
            if *credit >= 1.0 {
                *credit -= 1.0;
                picks.push(row);
                weights.push(weight / chance);
            }
        }
        let rows = points.rows.select(&picks, |cell| cell);
        let mut summary = Self { rows, weights, metric: points.metric };
        let labels: Vec<u32> = picks.iter().map(|&row| labels[row]).collect();
        summary.match_totals(run, &labels, &totals)?;
        Ok(summary)
    }

    /// Shifts and reweighs the rows of each rough cluster to have its true mean and weight.
    ///
    /// A rough cluster that lies wholly with one centre then costs what it does in the table, but
    /// for a constant. Only those that a border cuts still add noise to a comparison of centres.
    fn match_totals(&mut self, run: &Run, labels: &[u32], truth: &Totals) -> Result<()> {
        let mut drawn = Totals::empty(truth.origin(), truth.clusters());
        let weights = Weights::new(Some(&self.weights), labels.len())?;
        drawn.recount(run, (Rows::of(&self.rows), weights), labels)?;
        let mut shifts = truth.means() - drawn.means();
        if self.metric != Metric::Euclidean {
            // Only squared distances depend on the rows through their mean.
            shifts.fill(0.0);
        }
        for ((mut row, weight), &label) in
            self.rows.rows_mut().into_iter().zip(&mut self.weights).zip(labels)
        {
            let cluster = label as usize;
            row.zip_mut_with(&shifts.row(cluster), |cell, shift| {
                *cell = T::narrow(cell.wide() + shift)
            });
            *weight *= truth.weight(cluster) / drawn.weight(cluster);
        }
        Ok(())
    }

    /// The rows and their weights.
    pub fn into_parts(self) -> (Array2<T>, Vec<f64>) {
        (self.rows, self.weights)
    }

    /// The summary as points, unless it has too few distinct rows for `clusters`.
    pub fn points(&self, run: &Run, clusters: usize) -> Result<Option<Points<'_, T>>> {
        if self.weights.len() < clusters {
            return Ok(None);
        }
        let weights = Weights::new(Some(&self.weights), self.weights.len())?;
        let points = Points::new(run, Rows::of(&self.rows), weights)?.under(self.metric);
        Ok((points.distinct_rows(run, clusters)? == clusters).then_some(points))
    }
}

/// How large a summary is to be.
#[derive(Debug, Clone, Copy)]
pub struct Size {
    rows: usize,
    parts: usize,
}

impl Size {
    /// The same number of rows from finer rough clusters, which take longer to find but tell
    /// similar centres apart better.
    pub fn finely_cut(self) -> Self {
        Self { parts: (self.rows / 16).min(512), ..self }
    }

    /// The number of rows.
    pub fn rows(self) -> usize {
        self.rows
    }
}

/// Calls `search` with a summary of this `size`, or with `points` if none is asked for.
/// Returns its result and the number of rows that it saw.
pub fn search_on<T: Real, R>(
    run: &Run,
    stream: Stream,
    points: &Points<'_, T>,
    clusters: usize,
    size: Option<Size>,
    search: impl FnOnce(&Points<'_, T>) -> Result<R>,
) -> Result<(R, usize)> {
    let summary = size
        .map(|size| {
            Summary::draw(run, stream, points, size.parts.max(clusters).min(size.rows), size.rows)
        })
        .transpose()?;
    let sample =
        summary.as_ref().map(|summary| summary.points(run, clusters)).transpose()?.flatten();
    let searched = sample.as_ref().unwrap_or(points);
    Ok((search(searched)?, searched.len()))
}

/// The size of summary on which good centres for the whole table stand out.
pub fn enough_for(clusters: usize) -> usize {
    (40 * clusters).max(8192)
}

/// How many rows a search works on.
#[derive(Debug, Clone, Copy)]
pub enum SampleSize {
    /// The method decides from the shape of the table.
    Auto,
    /// About this many, or all if there are no more.
    Rows(usize),
}

impl SampleSize {
    /// The size of the summary, if one is to be drawn. `enough` is what the method wants.
    pub fn for_table(self, rows: usize, enough: usize) -> Option<Size> {
        let rows = match self {
            Self::Auto => (rows > 3 * enough).then_some(enough),
            Self::Rows(size) => (rows > size).then_some(size),
        };
        rows.map(|rows| Size { rows, parts: 0 })
    }
}
