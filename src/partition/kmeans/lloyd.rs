//! Lloyd's iteration: each centre moves to the middle of its rows.

use ndarray::{Array2, ArrayView1};
use serde::{Deserialize, Serialize};

use super::Assignment;
use crate::Result;
use crate::fit::{Shards, Step};
use crate::numeric::{Real, Rows, Weights};
use crate::run::Run;

/// The step of k-means. Its change is the sum of the centres' squared shifts.
pub struct Lloyd;

/// What one pass tells about each cluster.
pub struct Clusters {
    pub(super) means: Array2<f64>,
    pub(super) empty: Vec<usize>,
    pub(super) spares: Spares,
}

/// Distinct rows to refill empty clusters with, after their distances: the farthest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Spares {
    rows: Vec<(f64, Vec<f64>)>,
    wanted: usize,
}

impl Spares {
    /// Up to `wanted` of the rows, which lie at these `distances` from their centres.
    pub fn among<T: Real>(
        (rows, weights): (Rows<'_, T>, Weights<'_>),
        distances: &[f64],
        wanted: usize,
    ) -> Self {
        let mut spares = Self { rows: Vec::new(), wanted };
        for (row, &distance) in distances.iter().enumerate() {
            let to_beat = spares.rows.get(wanted - 1).map_or(0.0, |spare| spare.0);
            if distance > to_beat && weights.of(row) > 0.0 {
                spares.offer((distance, rows.row(row).iter().map(|cell| cell.wide()).collect()));
            }
        }
        spares
    }

    /// Takes in those of later rows.
    pub fn merge(&mut self, later: Self) {
        later.rows.into_iter().for_each(|spare| self.offer(spare));
    }

    fn offer(&mut self, spare: (f64, Vec<f64>)) {
        let place = self.rows.partition_point(|other| other.0 >= spare.0);
        let mut ties = self.rows[..place].iter().rev().take_while(|other| other.0 == spare.0);
        if !ties.any(|other| other.1 == spare.1) {
            self.rows.insert(place, spare);
            self.rows.truncate(self.wanted);
        }
    }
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

    /// The empty clusters, and rows to refill them with.
    fn vacancies(&self, run: &Run) -> Result<(Vec<usize>, Spares)> {
        let is_empty = |&cluster: &usize| self.totals.rows(cluster) == 0;
        let empty: Vec<usize> = (0..self.totals.clusters()).filter(is_empty).collect();
        if empty.is_empty() {
            return Ok((empty, Spares::default()));
        }
        let distances = self.points.distances(run, Rows::of(&self.centres), &self.labels)?;
        let spares =
            Spares::among((self.points.rows, self.points.weights), &distances, empty.len());
        Ok((empty, spares))
    }
}

/// Whether any centre moved.
pub(super) fn refill(centres: &mut Array2<f64>, empty: &[usize], spares: &Spares) -> bool {
    for (&cluster, (_, spare)) in empty.iter().zip(&spares.rows) {
        centres.row_mut(cluster).assign(&ArrayView1::from(spare));
    }
    !spares.rows.is_empty()
}
