//! Starts on a summary of a large table, where several cost less than one does on all the rows.

use super::{Climb, Em, Gaussians, Options, Split};
use crate::Result;
use crate::fit::summary::{self, SampleSize};
use crate::fit::{Points, Stop, Table, best_of, iterate};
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
            let attempt = |stream| {
                let mut table = Table::from((sample.rows, sample.weights));
                let mut climb = Climb::new(self.start(run, stream, table, em.family)?);
                iterate(run, em, &mut table, &mut climb, ROUGHLY)?;
                let (gaussians, history) = climb.finish();
                Ok((-history[history.len() - 1], gaussians))
            };
            best_of(run, run.stream(), self.starts.max(LEAST_STARTS), sample.len(), attempt)
        };
        let points = Points::new(run, rows, weights)?;
        let ((_, best), _) = summary::search_on(run, run.stream(), &points, count, size, search)?;
        Ok(Some(best))
    }
}
