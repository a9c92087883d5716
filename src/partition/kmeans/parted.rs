//! The rows of a table in parts, as shards for the methods that give each row to one centre.

use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

use super::Partition;
use super::lloyd::{Clusters, Lloyd, Spares, refill};
use crate::fit::passes::{Parts, Pass, RowPass};
use crate::fit::{Metric, Outcome, Shards, Stop, iterate, numbering};
use crate::numeric::moments::median_row;
use crate::numeric::totals::Totals;
use crate::numeric::{Real, Rows, Weights};
use crate::run::Run;
use crate::{Result, nearest, require};

/// Gives each row to its nearest centre, and sums the clusters and, if `priced`, their costs.
#[derive(Serialize, Deserialize)]
pub struct Assign {
    centres: Array2<f64>,
    metric: Metric,
    priced: bool,
}

impl Pass for Assign {
    const NAME: &str = "assign";
    type Stats = (Totals, f64);

    fn merge(&self, stats: &mut Self::Stats, later: Self::Stats) {
        stats.0.merge(&later.0);
        stats.1 += later.1;
    }
}

impl RowPass for Assign {
    fn over<T: Real>(&self, run: &Run, table: (Rows<'_, T>, Weights<'_>)) -> Result<Self::Stats> {
        let centres = Rows::of(&self.centres);
        let labels = self.metric.labels(run, table.0, centres)?;
        let mut totals = Totals::empty(&median_row(centres), centres.len());
        totals.recount(run, table, &labels)?;
        let cost = if self.priced { self.metric.total(run, table, centres, &labels)? } else { 0.0 };
        Ok((totals, cost))
    }
}

/// Finds the `count` distinct rows that are farthest from their centres.
#[derive(Serialize, Deserialize)]
pub struct Farthest {
    centres: Array2<f64>,
    count: usize,
}

impl Pass for Farthest {
    const NAME: &str = "farthest";
    type Stats = Spares;

    fn merge(&self, spares: &mut Spares, later: Spares) {
        spares.merge(later);
    }
}

impl RowPass for Farthest {
    fn over<T: Real>(&self, run: &Run, table: (Rows<'_, T>, Weights<'_>)) -> Result<Spares> {
        let centres = Rows::of(&self.centres);
        let labels = nearest::labels(run, table.0, centres)?;
        let mut distances = nearest::squared_distances(run, table.0, centres, &labels)?;
        // The mean of identical rows misses them by its rounding, which makes none of them spare.
        let origin = median_row(centres);
        let noise =
            |(cell, at): (&f64, &f64)| (1e-10 * (cell - at).abs() + 1e-15 * cell.abs()).powi(2);
        let floors = Vec::from_iter(centres.iter().map(|c| c.iter().zip(&origin).map(noise).sum()));
        for (distance, &label) in distances.iter_mut().zip(&labels) {
            *distance *= f64::from(*distance > floors[label as usize]);
        }
        Ok(Spares::among(table, &distances, self.count))
    }
}

/// A table in parts. Nothing is remembered of its rows, so any worker can take any part.
pub struct Parted<'a> {
    parts: &'a dyn Parts,
    metric: Metric,
    /// The weight of each cluster at the last pass.
    sizes: Vec<f64>,
}

impl Shards<Lloyd> for Parted<'_> {
    fn measure(&mut self, _: &Run, _: &Lloyd, centres: &Array2<f64>) -> Result<Clusters> {
        let mut means = self.assign(centres, false)?.0.means();
        self.metric.normalise(&mut means);
        let (empty, spares) = self.vacancies(centres)?;
        Ok(Clusters { means, empty, spares })
    }
}

impl<'a> Parted<'a> {
    /// Refuses Manhattan, because medians do not merge.
    pub fn new(parts: &'a dyn Parts, metric: Metric) -> Result<Self> {
        require!(metric != Metric::Manhattan, "medians need all rows at once");
        Ok(Self { parts, metric, sizes: Vec::new() })
    }

    /// The totals of each centre's rows and, if `priced`, the sum of their costs.
    pub fn assign(&mut self, centres: &Array2<f64>, priced: bool) -> Result<(Totals, f64)> {
        let pass = Assign { centres: centres.clone(), metric: self.metric, priced };
        let stats = self.parts.pass(&pass)?;
        self.sizes = stats.0.weights();
        Ok(stats)
    }

    /// Lloyd's iterations from `centres`, after which no cluster is empty.
    pub fn descend<T: Real>(
        &mut self,
        run: &Run,
        mut centres: Array2<f64>,
        stop: Stop,
        ranked: bool,
    ) -> Result<Partition<T>> {
        let outcome = iterate(run, &Lloyd, self, &mut centres, stop)?;
        loop {
            let partition = self.partition(centres, outcome, ranked)?;
            centres = partition.centres.mapv(T::wide);
            let (empty, spares) = self.vacancies(&centres)?;
            if empty.is_empty() {
                return Ok(partition);
            }
            require!(
                refill(&mut centres, &empty, &spares),
                "n_clusters={}, but the table has only {} distinct row(s); ask for fewer clusters",
                centres.nrows(),
                centres.nrows() - empty.len()
            );
        }
    }

    /// [`Partition::around`], without the labels.
    pub fn partition<T: Real>(
        &mut self,
        centres: Array2<f64>,
        outcome: Outcome,
        ranked: bool,
    ) -> Result<Partition<T>> {
        let (mut centres, mut inertia) = (centres.mapv(T::narrow), 0.0);
        // The sizes at the last pass mostly have the final order, which saves a pass.
        let last = if ranked && !self.sizes.is_empty() { &self.sizes } else { &Vec::new() };
        let order = numbering::largest_first(last, &[]);
        let sizes = numbering::settle_sizes(order, ranked, |order| {
            if !order.is_empty() {
                centres = centres.select(Axis(0), order);
            }
            inertia = self.assign(&centres.mapv(T::wide), true)?.1;
            Ok(self.sizes.clone())
        })?;
        Ok(Partition { centres, labels: Vec::new(), sizes, inertia, outcome, searched_rows: 0 })
    }

    /// The clusters that were empty at the last pass, and rows to refill them with.
    fn vacancies(&self, centres: &Array2<f64>) -> Result<(Vec<usize>, Spares)> {
        let empty: Vec<usize> = (0..self.sizes.len()).filter(|&c| self.sizes[c] == 0.0).collect();
        let spares = match empty.len() {
            0 => Spares::default(),
            count => self.parts.pass(&Farthest { centres: centres.clone(), count })?,
        };
        Ok((empty, spares))
    }
}
