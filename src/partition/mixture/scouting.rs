//! Starts on a summary of a large table, where several cost less than one does on all the rows.

use ndarray::{Array1, ArrayView1};

use super::{Climb, Em, Gaussians, Options, Split};
use crate::Result;
use crate::fit::summary::{self, SampleSize};
use crate::fit::{Points, Stop, Table, best_of, iterate, numbering};
use crate::numeric::{Real, Rows, Weights};

const LEAST_STARTS: usize = 4;
/// Enough to tell one optimum from another.
const ROUGHLY: Stop = Stop { max_iter: 60, tolerance: 1e-3 };

impl Options {
    /// The best of several mixtures on a summary, if the table is large and the search is left to
    /// its defaults.
    pub(super) fn scout<T: Real>(
        &self,
        em: &Em<'_>,
        (rows, weights): (Rows<'_, T>, Weights<'_>),
    ) -> Result<Option<Gaussians>> {
        let (run, count, width) = (em.run, self.components, rows.width());
        let enough = (count * (100 + 4 * width + self.shape.cells(width) / 2)).max(6000);
        let size = SampleSize::Auto.for_table(rows.len(), enough);
        if size.is_none() || count == 1 || !em.leaps || !matches!(self.split, Split::KMeans) {
            return Ok(None);
        }
        let search = |sample: &Points<'_, T>| {
            let table = Table::from((sample.rows, sample.weights));
            let climb = |start| {
                let mut climb = Climb::new(start);
                iterate(run, em, &mut { table }, &mut climb, ROUGHLY)?;
                let (gaussians, history) = climb.finish();
                Ok((-history[history.len() - 1], gaussians))
            };
            let attempt = |stream| climb(self.start(run, stream, table, em.family)?);
            let starts = self.starts.max(LEAST_STARTS);
            let mut best = best_of(run, run.stream(), starts, sample.len(), attempt)?;
            // From k-means, two components often share one group while another covers two, and EM
            // would creep out of that over hundreds of passes. The trials cost a few.
            let mut trials = rows.len() / (4 * enough);
            while trials > 0 {
                let moves = em.rearrangements(&best.1, trials)?;
                trials -= moves.len();
                let found = run.map(moves.into_iter(), climb)?;
                match found.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)) {
                    Some(found) if found.0 < best.0 - ROUGHLY.tolerance => best = found,
                    _ => break,
                }
            }
            Ok(best.1)
        };
        let points = Points::new(run, rows, weights)?;
        Ok(Some(summary::search_on(run, run.stream(), &points, count, size, search)?.0))
    }
}

impl Em<'_> {
    /// Up to `most` mixtures in which the closest two components are merged, and another is split.
    fn rearrangements(&self, from: &Gaussians, most: usize) -> Result<Vec<Gaussians>> {
        let count = from.weights.len();
        let apart = |&(a, b): &(usize, usize)| {
            let gap = &from.means.row(a) - &from.means.row(b);
            let whitened = [a, b].map(|c| times(gap.view(), from.factors.row(c)));
            whitened.iter().map(|gap| gap.dot(gap)).sum::<f64>()
        };
        let pairs = (0..count).flat_map(|a| (0..a).map(move |b| (a, b)));
        let closest = pairs.map(|pair| (apart(&pair), pair)).min_by(|a, b| a.0.total_cmp(&b.0));
        let Some((_, (kept, freed))) = closest else { return Ok(Vec::new()) };
        let mut merged = from.clone();
        merged.weights[kept] += from.weights[freed];
        let share = from.weights[freed] / merged.weights[kept].max(f64::MIN_POSITIVE);
        for rows in [&mut merged.means, &mut merged.covariances] {
            let step = &rows.row(freed) - &rows.row(kept);
            rows.row_mut(kept).scaled_add(share, &step);
        }
        let split = |component: usize| {
            let Gaussians { mut weights, mut means, mut covariances, .. } = merged.clone();
            let reach = 0.7 * self.longest_axis(from.covariances.row(component));
            weights[component] /= 2.0;
            weights[freed] = weights[component];
            means.row_mut(freed).assign(&(&from.means.row(component) + &reach));
            means.row_mut(component).scaled_add(-1.0, &reach);
            covariances.row_mut(freed).assign(&from.covariances.row(component));
            Gaussians::new(self.run, weights, means, covariances).transpose()
        };
        let by_weight = numbering::largest_first(&from.weights.to_vec(), &[]).into_iter();
        by_weight.filter(|&c| c != kept && c != freed).take(most).filter_map(split).collect()
    }

    /// One standard deviation along, roughly, a covariance's longest axis in standardised columns.
    fn longest_axis(&self, covariance: ArrayView1<'_, f64>) -> Array1<f64> {
        let units = ArrayView1::from(&self.family.variances);
        let mut axis = units.mapv(f64::sqrt);
        for _ in 0..8 {
            let direction = axis / units;
            axis = times(direction.view(), covariance);
            axis /= axis.dot(&direction).sqrt().max(f64::MIN_POSITIVE);
        }
        axis
    }
}

/// `vector` times a square matrix, or times a diagonal.
fn times(vector: ArrayView1<'_, f64>, matrix: ArrayView1<'_, f64>) -> Array1<f64> {
    match matrix.into_shape_with_order((vector.len(), vector.len())) {
        Ok(square) => vector.dot(&square),
        Err(_) => &vector * &matrix,
    }
}
