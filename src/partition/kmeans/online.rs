//! k-means on one batch of rows after another.

use ndarray::{Array2, Zip};

use super::Partition;
use crate::fit::{Metric, Outcome};
use crate::numeric::moments::median_row;
use crate::numeric::totals::Totals;
use crate::numeric::{Real, Rows, Weights, medians};
use crate::run::Run;
use crate::{Result, require};

/// What k-means remembers of earlier batches.
#[derive(Debug, Clone)]
pub struct Memory {
    /// The mean of each cluster's rows so far; under Manhattan, that of the batches' medians.
    pub centres: Array2<f64>,
    /// The weight of those rows.
    pub weights: Vec<f64>,
}

impl Memory {
    /// Adds each row to its nearest cluster, and labels the batch by the centres that result.
    pub fn absorb<T: Real>(
        &mut self,
        run: &Run,
        table: (Rows<'_, T>, Weights<'_>),
        metric: Metric,
    ) -> Result<Partition<T>> {
        require!(self.weights.len() == self.centres.nrows(), "each centre must have its weight");
        let usable = |mut centres: Array2<f64>| {
            metric.normalise(&mut centres);
            centres
        };
        let labels = metric.labels(run, table.0, Rows::of(&usable(self.centres.clone())))?;
        let mut totals = Totals::empty(&median_row(table.0), self.weights.len());
        totals.recount(run, table, &labels)?;
        let mut middles = totals.means();
        if metric == Metric::Manhattan {
            medians::write(run, table, &labels, &mut middles)?;
        }
        for (cluster, more) in totals.weights().into_iter().enumerate().filter(|it| it.1 > 0.0) {
            self.weights[cluster] += more;
            let kept = 1.0 - more / self.weights[cluster];
            Zip::from(self.centres.row_mut(cluster))
                .and(middles.row(cluster))
                .for_each(|cell, middle| *cell = middle + kept * (*cell - middle));
        }
        Partition::under(metric, run, table, usable(self.centres.clone()), Outcome::ONE_PASS)
    }
}
