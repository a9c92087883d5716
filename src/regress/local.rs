//! A weighted ridge regression on the neighbours of each row.

use fearless_simd::dispatch;

use crate::numeric::Rows;
use crate::numeric::cholesky::{Cholesky, dot};
use crate::run::{Run, zeroed};
use crate::{Result, require};

/// Rows with a known response, and for each query some of them, each with a weight.
#[derive(Debug, Clone, Copy)]
pub struct Neighbourhoods<'a> {
    /// The known rows.
    pub rows: Rows<'a, f64>,
    /// Their responses.
    pub response: &'a [f64],
    /// The rows to predict.
    pub queries: Rows<'a, f64>,
    /// The neighbours of each query, the nearest first.
    pub members: Rows<'a, usize>,
    /// Their weights, which sum to 1.
    pub weights: Rows<'a, f64>,
}

/// A prediction for each query under each of `ridges`, which are shares of the neighbours' total
/// variance. An infinite one gives their weighted mean.
pub fn predict(run: &Run, near: Neighbourhoods<'_>, ridges: &[f64]) -> Result<Vec<f64>> {
    let (len, width, count) = (near.queries.len(), near.rows.width(), near.members.width());
    require!(
        (near.queries.width(), near.response.len()) == (width, near.rows.len())
            && (near.members.len(), near.weights.len(), near.weights.width()) == (len, len, count)
            && near.members.values().iter().all(|&row| row < near.rows.len())
            && !ridges.is_empty(),
        "the neighbours do not suit the rows"
    );
    let task = (200_000 / (width * count * width.min(count))).clamp(1, 256);
    let mut predictions = zeroed(len * ridges.len())?;
    run.each(predictions.chunks_mut(task * ridges.len()).enumerate(), |(index, out)| {
        for (slot, out) in out.chunks_exact_mut(ridges.len()).enumerate() {
            dispatch!(run.simd(), _ => near.predict(index * task + slot, ridges, out));
        }
        run.report_from_task((index * task) as f64 / len as f64);
        Ok(())
    })?;
    Ok(predictions)
}

impl Neighbourhoods<'_> {
    #[inline(always)]
    fn predict(&self, query: usize, ridges: &[f64], out: &mut [f64]) {
        let (members, weights) = (self.members.row(query), self.weights.row(query));
        let (width, count) = (self.rows.width(), members.len());
        // Measured from the nearest neighbour, a constant column is exactly 0.
        let (origin, base) = (self.rows.row(members[0]), self.response[members[0]]);
        let (mut centre, mut level) = (vec![0.0; width], 0.0);
        for (&member, weight) in members.iter().zip(weights) {
            level += weight * (self.response[member] - base);
            for ((sum, cell), origin) in centre.iter_mut().zip(self.rows.row(member)).zip(origin) {
                *sum += weight * (cell - origin);
            }
        }
        let centred = |row: &[f64], j: usize| row[j] - origin[j] - centre[j];
        // The system has an equation for each column or for each neighbour, whichever are fewer.
        let by_column = width <= count;
        let (size, steps) = if by_column { (width, (1, count)) } else { (count, (width, 1)) };
        let (mut design, mut right) = (vec![0.0; width * count], vec![0.0; count]);
        for (i, (&member, weight)) in members.iter().zip(weights).enumerate() {
            let (root, row) = (weight.sqrt(), self.rows.row(member));
            right[i] = root * (self.response[member] - base - level);
            for j in 0..width {
                design[i * steps.0 + j * steps.1] = root * centred(row, j);
            }
        }
        let design = Rows::new(&design, width.max(count));
        let mut left: Vec<f64> = (0..width).map(|j| centred(self.queries.row(query), j)).collect();
        let long = if by_column { &mut right } else { &mut left };
        *long = design.iter().map(|line| dot(line, long)).collect();
        let mut products = vec![0.0; size * size];
        for i in 0..size {
            for j in 0..=i {
                products[i * size + j] = dot(design.row(i), design.row(j));
            }
        }
        let variance: f64 = products.iter().step_by(size + 1).sum();
        for (out, ridge) in out.iter_mut().zip(ridges) {
            *out = base + level;
            if ridge.is_finite() && variance > 1e-290 {
                let penalty = |i, j| if i == j { ridge * variance } else { 0.0 };
                let mut solution = right.clone();
                Cholesky::new(size, |i, j| products[i * size + j] + penalty(i, j))
                    .solve(&mut solution);
                *out += dot(&left, &solution);
            }
        }
    }
}
