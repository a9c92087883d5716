//! A table made ready for searches among centres.

use std::collections::HashSet;

use crate::nearest::{self, Sketch};
use crate::numeric::moments::Moments;
use crate::numeric::{Real, Rows, Weights};
use crate::run::Run;
use crate::{Result, require};

/// Weighted rows, known to be usable numbers, with their sketch.
pub struct Points<'a, T> {
    /// The rows as given.
    pub rows: Rows<'a, T>,
    /// Their weights.
    pub weights: Weights<'a>,
    /// Their working copy.
    pub sketch: Sketch,
}

impl<'a, T: Real> Points<'a, T> {
    /// Checks and sketches `rows`.
    pub fn new(run: &Run, rows: Rows<'a, T>, weights: Weights<'a>) -> Result<Self> {
        require!(!rows.is_empty(), "the table has no rows");
        Ok(Self { rows, weights, sketch: Sketch::new(run, rows)? })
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
        let mut seen: HashSet<Box<[u64]>> = HashSet::new();
        let mut key = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            if seen.len() >= enough {
                break;
            }
            if index % 1024 == 1023 {
                run.check()?;
            }
            key.clear();
            // Adding zero turns -0 into 0.
            key.extend(row.iter().map(|cell| (cell.wide() + 0.0).to_bits()));
            if self.weights.of(index) > 0.0 && !seen.contains(key.as_slice()) {
                seen.insert(key.as_slice().into());
            }
        }
        Ok(seen.len())
    }

    /// Refuses more clusters than there are distinct rows.
    pub fn require_distinct(&self, run: &Run, clusters: usize) -> Result<()> {
        require!(clusters > 0, "n_clusters must be at least 1");
        let distinct = self.distinct_rows(run, clusters)?;
        let weighted = if self.weights.given().is_some() { " with a weight above 0" } else { "" };
        require!(
            distinct >= clusters,
            "n_clusters={clusters}, but the table has only {distinct} distinct row(s){weighted} \
             (n_samples={}); ask for fewer clusters",
            self.len()
        );
        Ok(())
    }
}
