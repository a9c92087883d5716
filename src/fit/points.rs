//! A table made ready for searches among centres.

use std::collections::HashSet;

use super::Metric;
use crate::nearest::{self, Sketch};
use crate::numeric::moments::Moments;
use crate::numeric::{Real, Rows, Weights};
use crate::run::Run;
use crate::{Error, Result, require};

/// Weighted rows, known to be usable numbers, with their sketch.
pub struct Points<'a, T> {
    /// The rows as given.
    pub rows: Rows<'a, T>,
    /// Their weights.
    pub weights: Weights<'a>,
    /// Their working copy.
    pub sketch: Sketch,
    /// What they cost at a centre.
    pub metric: Metric,
}

impl<'a, T: Real> Points<'a, T> {
    /// Checks and sketches `rows`.
    pub fn new(run: &Run, rows: Rows<'a, T>, weights: Weights<'a>) -> Result<Self> {
        require!(!rows.is_empty(), "the table has no rows");
        Ok(Self { rows, weights, sketch: Sketch::new(run, rows)?, metric: Metric::Euclidean })
    }

    /// The same points under another metric.
    pub fn under(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Never true: a table without rows is refused.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The means and variances of the columns.
    pub fn moments(&self, run: &Run) -> Result<Moments> {
        Moments::about(run, self.rows, self.weights, self.sketch.encoding().origin())
    }

    /// The squared distance from each row to its centre.
    pub fn distances(&self, run: &Run, centres: Rows<'_, f64>, labels: &[u32]) -> Result<Vec<f64>> {
        nearest::squared_distances(run, self.rows, centres, labels)
    }

    /// The number of different rows that carry weight, counting no further than `enough`.
    pub fn distinct_rows(&self, run: &Run, enough: usize) -> Result<usize> {
        distinct_rows(run, (self.rows, self.weights), enough)
    }
}

fn distinct_rows<T: Real>(
    run: &Run,
    (rows, weights): (Rows<'_, T>, Weights<'_>),
    enough: usize,
) -> Result<usize> {
    let mut seen: HashSet<Box<[u64]>> = HashSet::new();
    let mut key = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        if seen.len() >= enough {
            break;
        }
        if index % 1024 == 1023 {
            run.check()?;
        }
        key.clear();
        // Adding zero turns -0 into 0.
        key.extend(row.iter().map(|cell| (cell.wide() + 0.0).to_bits()));
        if weights.of(index) > 0.0 && !seen.contains(key.as_slice()) {
            seen.insert(key.as_slice().into());
        }
    }
    Ok(seen.len())
}

/// Refuses more clusters than there are distinct rows. `name` is the argument that counts them.
pub fn require_distinct<T: Real>(
    run: &Run,
    table: (Rows<'_, T>, Weights<'_>),
    name: &str,
    clusters: usize,
) -> Result<()> {
    require!(clusters > 0, "{name} must be at least 1");
    match distinct_rows(run, table, clusters)? {
        few if few < clusters => Err(too_few_rows(name, clusters, few, table.0.len(), table.1)),
        _ => Ok(()),
    }
}

/// The error of [`require_distinct`].
pub fn too_few_rows(
    name: &str,
    clusters: usize,
    distinct: usize,
    rows: usize,
    weights: Weights<'_>,
) -> Error {
    let weighted = if weights.given().is_some() { " with a weight above 0" } else { "" };
    Error::Invalid(format!(
        "{name}={clusters}, but the table has only {distinct} distinct row(s){weighted} \
         (n_samples={rows}); ask for fewer clusters"
    ))
}
