//! Lloyd's iteration: each centre moves to the middle of its rows.

use ndarray::{Array2, ArrayView1};

use super::Assignment;
use crate::Result;
use crate::fit::{Shards, Step};
use crate::numeric::{Real, Rows};
use crate::run::Run;

/// The step of k-means. Its change is the sum of the centres' squared shifts.
pub struct Lloyd;

/// What one pass tells about each cluster.
pub struct Clusters {
    means: Array2<f64>,
    empty: Vec<usize>,
    /// Distinct rows far from their centres, to refill the empty clusters.
    spares: Array2<f64>,
}

impl Step for Lloyd {
    type Model = Array2<f64>;
    type Stats = Clusters;

    fn advance(&self, centres: &mut Array2<f64>, clusters: Clusters) -> Result<f64> {
        let Clusters { mut means, empty, spares } = clusters;
        for &cluster in &empty {
            means.row_mut(cluster).assign(&centres.row(cluster));
        }
        let refilled = refill(&mut means, &empty, &spares);
        let shift = squared_shift(centres, &means);
        *centres = means;
        Ok(if refilled { f64::INFINITY } else { shift })
    }
}

/// The sum of the squared distances that centres moved.
pub fn squared_shift(before: &Array2<f64>, after: &Array2<f64>) -> f64 {
    let cells = Rows::of(before).values().iter().zip(Rows::of(after).values());
    cells.map(|(old, new)| (old - new) * (old - new)).sum()
}

impl<T: Real> Shards<Lloyd> for Assignment<'_, T> {
    fn measure(&mut self, run: &Run, _: &Lloyd, centres: &Array2<f64>) -> Result<Clusters> {
        self.update(run, centres)?;
        let (empty, spares) = self.vacancies(run)?;
        Ok(Clusters { means: self.middles(run)?, empty, spares })
    }
}

impl<T: Real> Assignment<'_, T> {
    /// Updates to `centres`, and moves any that has no rows until none is left so. Returns how
    /// many labels changed.
    pub fn update_leaving_none_empty(
        &mut self,
        run: &Run,
        centres: &mut Array2<f64>,
    ) -> Result<usize> {
        let mut moved = 0;
        loop {
            moved += self.update(run, centres)?;
            let (empty, spares) = self.vacancies(run)?;
            // A centre placed on a row keeps that row, so this ends within one round a centre.
            if !refill(centres, &empty, &spares) {
                return Ok(moved);
            }
        }
    }

    /// The empty clusters, and as many distinct rows, farthest from their centres first.
    fn vacancies(&self, run: &Run) -> Result<(Vec<usize>, Array2<f64>)> {
        let (rows, weights) = (self.points.rows, self.points.weights);
        let is_empty = |&cluster: &usize| self.totals.rows(cluster) == 0;
        let empty: Vec<usize> = (0..self.totals.clusters()).filter(is_empty).collect();
        let mut spares: Vec<(f64, usize)> = Vec::new();
        if !empty.is_empty() {
            let distances = self.points.distances(run, Rows::of(&self.centres), &self.labels)?;
            let mut to_beat = 0.0;
            for (row, &distance) in distances.iter().enumerate() {
                if distance <= to_beat || weights.of(row) == 0.0 {
                    continue;
                }
                let place = spares.partition_point(|spare| spare.0 >= distance);
                let mut ties = spares[..place].iter().rev().take_while(|spare| spare.0 == distance);
                if !ties.any(|spare| rows.row(spare.1) == rows.row(row)) {
                    spares.insert(place, (distance, row));
                    spares.truncate(empty.len());
                    to_beat = spares.get(empty.len() - 1).map_or(0.0, |spare| spare.0);
                }
            }
        }
        let spares: Vec<usize> = spares.into_iter().map(|(_, row)| row).collect();
        Ok((empty, rows.select(&spares, T::wide)))
    }
}

/// Whether any centre moved.
fn refill(centres: &mut Array2<f64>, empty: &[usize], spares: &Array2<f64>) -> bool {
    for (&cluster, spare) in empty.iter().zip(Rows::of(spares).iter()) {
        centres.row_mut(cluster).assign(&ArrayView1::from(spare));
    }
    spares.nrows() > 0
}
