//! The result of every method that places centres.

use ndarray::{Array2, Axis};

use super::Parted;
use crate::Result;
use crate::fit::{Metric, Outcome, Table, numbering};
use crate::numeric::{Real, Rows, Weights};
use crate::run::Run;

/// Centres, and the rows that belong to each.
#[derive(Debug, Clone)]
pub struct Partition<T> {
    /// The centres.
    pub centres: Array2<T>,
    /// Exactly what the method would predict for those centres; none for a table in parts.
    pub labels: Vec<u32>,
    /// The weight of each centre's rows.
    pub sizes: Vec<f64>,
    /// The weighted sum of the rows' costs.
    pub inertia: f64,
    /// How the last descent ended.
    pub outcome: Outcome,
    /// The number of rows that the search worked on.
    pub searched_rows: usize,
}

impl<T: Real> Partition<T> {
    /// Rounds `centres` to the table's type, and gives each row the cheapest.
    pub fn under(
        metric: Metric,
        run: &Run,
        table: (Rows<'_, T>, Weights<'_>),
        centres: Array2<f64>,
        outcome: Outcome,
    ) -> Result<Self> {
        let centres = centres.mapv(T::narrow);
        let wide = centres.mapv(T::wide);
        let labels = metric.labels(run, table.0, Rows::of(&wide))?;
        let inertia = metric.total(run, table, Rows::of(&wide), &labels)?;
        let sizes = numbering::sizes(&labels, table.1, centres.nrows());
        Ok(Self { centres, labels, sizes, inertia, outcome, searched_rows: table.0.len() })
    }

    /// [`Self::under`] Euclidean distance, with the largest cluster first if they are `ranked`.
    pub fn around(
        run: &Run,
        Table { held: table, parts }: Table<'_, T>,
        centres: Array2<f64>,
        outcome: Outcome,
        ranked: bool,
    ) -> Result<Self> {
        if let Some(parts) = parts {
            return Parted::new(parts, Metric::Euclidean)?.partition(centres, outcome, ranked);
        }
        let mut partition = Self::under(Metric::Euclidean, run, table, centres, outcome)?;
        if ranked {
            let Self { centres, labels, sizes, .. } = &mut partition;
            *sizes = numbering::settle(labels, table.1, sizes.len(), |order| {
                *centres = centres.select(Axis(0), order);
                Metric::Euclidean.labels(run, table.0, Rows::of(&centres.mapv(T::wide)))
            })?;
        }
        Ok(partition)
    }
}
