//! Limited-memory BFGS, for losses with a gradient and no closed-form step.

use std::collections::VecDeque;

use ndarray::Array1;

use super::{Outcome, Stop};
use crate::Result;
use crate::run::Run;

/// How many steps shape the next, and over how many the progress is judged.
const MEMORY: usize = 8;

/// The loss at a point, and its gradient.
pub type Loss<'a> = &'a dyn Fn(&Array1<f64>) -> Result<(f64, Array1<f64>)>;

/// A search for a minimum.
pub struct Descent<'a> {
    /// What is minimised.
    pub loss: Loss<'a>,
    /// A guess at the inverse of the curvature along each coordinate.
    pub scales: Array1<f64>,
    /// The search ends when the last few steps gain less than this share of `loss + negligible`.
    pub stop: Stop,
    /// A loss that is as good as none.
    pub negligible: f64,
}

impl Descent<'_> {
    /// Moves `point` downhill, and returns the loss there.
    pub fn minimise(&self, run: &Run, point: &mut Array1<f64>) -> Result<(f64, Outcome)> {
        let (mut loss, mut gradient) = (self.loss)(point)?;
        let (mut history, mut losses) = (VecDeque::new(), vec![loss]);
        for iterations in 1..=self.stop.max_iter {
            run.check()?;
            let mut step = self.direction(&history, &gradient);
            let mut accepted = None;
            for _ in 0..8 {
                let (lower, slope) = (self.loss)(&(&*point + &step))?;
                if lower < loss + 1e-4 * step.dot(&gradient).min(0.0) {
                    accepted = Some((lower, slope));
                    break;
                }
                step *= 0.3;
            }
            let Some((lower, slope)) = accepted else {
                if history.is_empty() {
                    // Not even the gradient leads down, so only rounding is left.
                    return Ok((loss, Outcome { iterations, converged: true }));
                }
                history.clear();
                continue;
            };
            *point += &step;
            let change = &slope - &gradient;
            (loss, gradient) = (lower, slope);
            let curvature = step.dot(&change);
            if curvature > 0.0 {
                history.truncate(MEMORY - 1);
                history.push_front((step, change, curvature));
            }
            losses.push(loss);
            let gain = losses.len().checked_sub(MEMORY + 1).map(|earlier| losses[earlier] - loss);
            if gain.is_some_and(|gain| gain <= self.stop.tolerance * (loss + self.negligible)) {
                return Ok((loss, Outcome { iterations, converged: true }));
            }
            run.report(iterations as f64 / self.stop.max_iter as f64);
        }
        Ok((loss, Outcome { iterations: self.stop.max_iter, converged: false }))
    }

    /// The quasi-Newton step, from recent steps, their changes of gradient and their curvatures.
    fn direction(
        &self,
        history: &VecDeque<(Array1<f64>, Array1<f64>, f64)>,
        gradient: &Array1<f64>,
    ) -> Array1<f64> {
        let mut direction = -gradient;
        let mut shares = Vec::new();
        for (step, change, curvature) in history {
            shares.push(step.dot(&direction) / curvature);
            direction.scaled_add(-shares[shares.len() - 1], change);
        }
        direction *= &self.scales;
        if let Some((_, change, curvature)) = history.front() {
            direction *= curvature / (change * &self.scales).dot(change);
        }
        for ((step, change, curvature), share) in history.iter().zip(shares).rev() {
            let correction = share - change.dot(&direction) / curvature;
            direction.scaled_add(correction, step);
        }
        direction
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::testing::run_on;

    #[test]
    fn it_follows_rosenbrocks_valley() {
        let loss = |at: &Array1<f64>| {
            let (along, across) = (1.0 - at[0], at[1] - at[0] * at[0]);
            let gradient = array![-2.0 * along - 400.0 * at[0] * across, 200.0 * across];
            Ok((along * along + 100.0 * across * across, gradient))
        };
        let stop = Stop { max_iter: 2000, tolerance: 1e-9 };
        let descent = Descent { loss: &loss, scales: array![0.01, 0.01], stop, negligible: 1e-9 };
        let mut point = array![-1.2, 1.0];
        assert!(descent.minimise(&run_on(1), &mut point).unwrap().1.converged);
        assert!(point.iter().all(|cell| (cell - 1.0).abs() < 1e-5));
    }
}
