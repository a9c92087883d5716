//! Hartigan's moves: a row changes cluster whenever that lowers the cost, counting how both means
//! then shift. They escape many of the points at which Lloyd's iteration stands still.

use fearless_simd::{dispatch, prelude::*};

use super::{Assignment, Pool};
use crate::Result;
use crate::fit::{Metric, is_lower};
use crate::numeric::totals::Move;
use crate::numeric::{Real, Rows};
use crate::run::Run;

impl<T: Real> Assignment<'_, T> {
    /// One pass over the rows. Returns how many moved; [`Self::totals`] has the new means.
    pub fn make_hartigan_moves(&mut self, run: &Run) -> Result<usize> {
        if self.points.metric != Metric::Euclidean {
            return Ok(0);
        }
        let candidates = self.rows_near_a_border(run)?;
        let mut pool = Pool::new(&self.totals, || 1.0);
        let mut moved = 0;
        for rows in candidates.chunks((1 << 24) / self.centres.len() + 1) {
            run.check()?;
            moved += dispatch!(run.simd(), simd => self.try_moves(simd, rows, &mut pool));
        }
        Ok(moved)
    }

    /// The rows whose margin is small enough that a move might pay.
    fn rows_near_a_border(&self, run: &Run) -> Result<Vec<usize>> {
        let distances = self.points.distances(run, Rows::of(&self.centres), &self.labels)?;
        let sizes = self.totals.weights();
        let smallest = sizes.iter().copied().fold(f64::INFINITY, f64::min);
        let scale = self.points.sketch.encoding().scale();
        let may_move = |&row: &usize| {
            let (weight, own) = (self.points.weights.of(row), sizes[self.labels[row] as usize]);
            // A lower bound on the squared distance to any other centre, without a square root.
            let (near, margin) = (distances[row] * scale * scale, f64::from(self.margins[row]));
            let room = near * weight * (own + smallest);
            let slack = smallest * (own - weight);
            let excess = room - slack * margin * margin;
            weight > 0.0 && excess > 0.0 && excess * excess > 4.0 * near * (slack * margin).powi(2)
        };
        Ok((0..self.labels.len()).filter(may_move).collect())
    }

    #[inline(always)]
    fn try_moves<S: Simd>(&mut self, simd: S, candidates: &[usize], pool: &mut Pool) -> usize {
        let (rows, weights) = (self.points.rows, self.points.weights);
        let (mut point, mut mean) = (vec![0.0; rows.width()], vec![0.0; rows.width()]);
        let mut moved = 0;
        for &row in candidates {
            let (from, weight) = (self.labels[row] as usize, weights.of(row));
            let rest = self.totals.weight(from) - weight;
            // What would remain of the sum after a far heavier row left would be rounding noise.
            if self.totals.rows(from) < 2 || rest < 1e-6 * weight {
                continue;
            }
            point.iter_mut().zip(rows.row(row)).for_each(|(wide, cell)| *wide = cell.wide());
            let square: f64 = pool.centre(from).zip(&point).map(|(a, b)| (a - b) * (a - b)).sum();
            let saved = square * weight * ((rest + weight) / rest);
            let (added, to) = pool.cheapest(simd, &point, weight, from);
            if is_lower(added, saved) {
                let step = Move { row: row as u32, from: from as u32, to: to as u32 };
                self.totals.move_rows(simd, (rows, weights), &[step]);
                (self.labels[row], self.margins[row]) = (step.to, 0.0);
                for cluster in [from, to] {
                    self.totals.write_mean(cluster, &mut mean);
                    pool.place(cluster, &mean, self.totals.weight(cluster));
                }
                moved += 1;
            }
        }
        moved
    }
}
