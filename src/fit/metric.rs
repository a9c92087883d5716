//! What a row costs at a centre, and so where the centre of a cluster lies.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::evaluate::dispersion;
use crate::nearest::{self, manhattan};
use crate::numeric::{Real, Rows, Weights};
use crate::run::Run;

/// The cost of a row at a centre.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Metric {
    /// The squared distance. Centres are means.
    #[default]
    Euclidean,
    /// One less the cosine, for rows of length 1. Centres are means, scaled to length 1, among
    /// which the cost is half the squared distance and the Euclidean search applies.
    Cosine,
    /// The sum of absolute differences. Centres are medians.
    Manhattan,
}

impl Metric {
    /// The cheapest centre for each row; of equally cheap ones, the lowest.
    pub fn labels<T: Real>(
        self,
        run: &Run,
        rows: Rows<'_, T>,
        centres: Rows<'_, f64>,
    ) -> Result<Vec<u32>> {
        if self != Self::Manhattan {
            return nearest::labels(run, rows, centres);
        }
        nearest::require_matching(rows, centres)?;
        manhattan::Manhattan::new(centres, 1.0).labels(run, rows)
    }

    /// The cost of each row at the centre that `labels` gives it.
    pub fn costs<T: Real>(
        self,
        run: &Run,
        rows: Rows<'_, T>,
        centres: Rows<'_, f64>,
        labels: &[u32],
    ) -> Result<Vec<f64>> {
        let squares = || nearest::squared_distances(run, rows, centres, labels);
        match self {
            Self::Euclidean => squares(),
            Self::Cosine => Ok(squares()?.into_iter().map(|square| 0.5 * square).collect()),
            Self::Manhattan => manhattan::distances(run, rows, centres, labels),
        }
    }

    /// The weighted sum of [`Self::costs`].
    pub fn total<T: Real>(
        self,
        run: &Run,
        table: (Rows<'_, T>, Weights<'_>),
        centres: Rows<'_, f64>,
        labels: &[u32],
    ) -> Result<f64> {
        let squares = || dispersion::about(run, table, centres, labels, true);
        match self {
            Self::Euclidean => squares(),
            Self::Cosine => Ok(0.5 * squares()?),
            Self::Manhattan => {
                let costs = self.costs(run, table.0, centres, labels)?;
                Ok(costs.iter().enumerate().map(|(row, cost)| table.1.of(row) * cost).sum())
            }
        }
    }

    /// Under the cosine, scales each centre to length 1.
    pub fn normalise(self, centres: &mut Array2<f64>) {
        for mut centre in centres.rows_mut().into_iter().filter(|_| self == Self::Cosine) {
            match centre.dot(&centre).sqrt() {
                // Rows that cancel out cost the same in every direction.
                0.0 => centre[0] = 1.0,
                length => centre /= length,
            }
        }
    }
}
