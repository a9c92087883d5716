//! EM as a step, and leaps along its path (SQUAREM: Varadhan and Roland, 2008).

use ndarray::{Array, Dimension, Zip};
use serde::{Deserialize, Serialize};

use super::{Expectation, Family, Gaussians};
use crate::fit::passes::{Pass, RowPass, add_up};
use crate::fit::{Shards, Step, Table, numbering};
use crate::numeric::{Real, Rows, Weights};
use crate::run::Run;
use crate::{Result, nearest};

/// The step of a mixture. Its change is that of the mean log-likelihood.
pub struct Em<'a> {
    /// For factorising the covariances.
    pub run: &'a Run,
    /// The mixtures to choose among.
    pub family: &'a Family,
    /// Whether every third step is extrapolated. The change is then that over all three.
    pub leaps: bool,
}

/// A mixture on its way up the likelihood.
#[derive(Debug, Clone)]
pub struct Climb {
    current: Gaussians,
    /// The mean log-likelihood before each step.
    history: Vec<f64>,
    /// The mixtures since the last leap.
    trail: Vec<Gaussians>,
    /// Where EM itself would be, while a leap is on trial.
    fallback: Option<Gaussians>,
    /// The longest leap to try, and the likelihood when the last was taken.
    reach: f64,
    at_last_leap: f64,
}

impl Climb {
    /// A climb from `start`.
    pub fn new(start: Gaussians) -> Self {
        let (history, trail) = (Vec::new(), Vec::new());
        Self { current: start, history, trail, fallback: None, reach: 4.0, at_last_leap: f64::MIN }
    }

    /// The mixture that the next pass is to measure.
    pub fn current(&self) -> &Gaussians {
        &self.current
    }

    /// Whether the likelihood only flickers with rounding, which in many columns of `f32` is more
    /// than any tolerance. Otherwise every plain step is a new best.
    fn is_stuck(&self) -> bool {
        let (earlier, recent) = self.history.split_at(self.history.len().saturating_sub(6));
        let best = |steps: &[f64]| steps.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        // Under a high floor it may fall steadily, and then has somewhere to go.
        best(recent) <= best(earlier) && !recent.is_sorted_by(|a, b| a >= b)
    }

    /// The best mixture reached, and the mean log-likelihood before each step.
    pub fn finish(self) -> (Gaussians, Vec<f64>) {
        (self.fallback.unwrap_or(self.current), self.history)
    }
}

impl Step for Em<'_> {
    type Model = Climb;
    type Stats = Expectation;

    fn advance(&self, climb: &mut Climb, stats: Expectation) -> Result<f64> {
        let likelihood = stats.log_likelihood / stats.shares.weights.sum();
        let before = climb.history.last().copied().unwrap_or(f64::NEG_INFINITY);
        if let Some(safe) = climb.fallback.take().filter(|_| likelihood < before) {
            (climb.current, climb.reach) = (safe, (climb.reach / 4.0).max(2.0));
            climb.history.push(before);
            // The plain steps that follow say nothing of what a leap could still gain.
            climb.at_last_leap = f64::MIN;
            return Ok(f64::INFINITY);
        }
        climb.history.push(likelihood);
        let next = self.family.maximise(self.run, stats.shares, &climb.current)?;
        let left = std::mem::replace(&mut climb.current, next);
        if !self.leaps {
            return Ok((likelihood - before).abs());
        }
        if climb.is_stuck() {
            return Ok(0.0);
        }
        // The step after a leap only steadies it; the next two show the way.
        climb.trail.push(left);
        if climb.trail.len() < 3 {
            let is_plain = climb.trail.len() == 2;
            // Where EM creeps, one step gains a tiny part of what is left.
            return Ok(if is_plain { 1e4 * (likelihood - before).abs() } else { f64::INFINITY });
        }
        let (landing, steps_left) = self.leap(climb)?;
        if let Some(landing) = landing {
            climb.fallback = Some(std::mem::replace(&mut climb.current, landing));
        }
        climb.trail.clear();
        let gained = likelihood - std::mem::replace(&mut climb.at_last_leap, likelihood);
        Ok(gained.abs().max(steps_left * (likelihood - before).abs()))
    }
}

impl Em<'_> {
    /// Where the last two steps are heading, as far as that is still a mixture, and how many such
    /// steps away the end of their path is.
    fn leap(&self, climb: &mut Climb) -> Result<(Option<Gaussians>, f64)> {
        let path = [&climb.trail[1], &climb.trail[2], &climb.current];
        let [a, b, c] = path.map(|gaussians| self.without_units(gaussians));
        let (mut stride, mut bend) = (0.0, 0.0);
        for ((a, b), c) in a.zip(b).zip(c) {
            stride += (b - a).powi(2);
            bend += ((c - b) - (b - a)).powi(2);
        }
        let steps_left = (stride / bend.max(f64::MIN_POSITIVE)).sqrt().min(1e4);
        let mut length = steps_left.min(climb.reach);
        if length == climb.reach {
            climb.reach = (4.0 * length).min(1e4);
        }
        while length > 1.1 {
            let weights = extrapolate(path.map(|at| &at.weights), length);
            if weights.iter().all(|&weight| weight >= 0.0) {
                let means = extrapolate(path.map(|at| &at.means), length);
                let covariances = extrapolate(path.map(|at| &at.covariances), length);
                let weights = &weights / weights.sum();
                if let Some(landing) = Gaussians::new(self.run, weights, means, covariances)? {
                    return Ok((Some(landing), steps_left));
                }
            }
            length /= 2.0;
        }
        Ok((None, steps_left))
    }

    /// The weights, means and variances, in which no column's unit counts.
    fn without_units<'a>(&'a self, gaussians: &'a Gaussians) -> impl Iterator<Item = f64> + 'a {
        let units = self.family.variances.iter().cycle();
        let (width, matrices) = (gaussians.means.ncols(), Rows::of(&gaussians.covariances));
        let step = if matrices.width() == width { 1 } else { width + 1 };
        let variances = matrices.iter().flat_map(move |matrix| matrix.iter().step_by(step));
        let means =
            gaussians.means.iter().zip(units.clone()).map(|(mean, unit)| mean / unit.sqrt());
        let variances = variances.zip(units).map(|(variance, unit)| variance / unit);
        gaussians.weights.iter().copied().chain(means).chain(variances)
    }
}

/// The point at `length` on the parabola through a path. At 1, it is the path's end.
fn extrapolate<D: Dimension>([a, b, c]: [&Array<f64, D>; 3], length: f64) -> Array<f64, D> {
    Zip::from(a)
        .and(b)
        .and(c)
        .map_collect(|a, b, c| a + 2.0 * length * (b - a) + length * length * ((c - b) - (b - a)))
}

impl<T: Real> Shards<Em<'_>> for Table<'_, T> {
    fn measure(&mut self, run: &Run, _: &Em<'_>, climb: &Climb) -> Result<Expectation> {
        self.pass(run, &Expect { gaussians: climb.current().clone(), by_nearest_mean: false })
    }
}

/// The pass of EM.
#[derive(Serialize, Deserialize)]
pub struct Expect {
    /// The mixture.
    pub gaussians: Gaussians,
    /// Whether each row belongs wholly to the component with the nearest mean.
    pub by_nearest_mean: bool,
}

impl Pass for Expect {
    const NAME: &str = "expect";
    type Stats = Expectation;

    fn merge(&self, stats: &mut Expectation, later: Expectation) {
        stats.merge(&later);
    }
}

impl RowPass for Expect {
    fn over<T: Real>(&self, run: &Run, table: (Rows<'_, T>, Weights<'_>)) -> Result<Expectation> {
        let nearest = || nearest::labels(run, table.0, Rows::of(&self.gaussians.means));
        let labels = self.by_nearest_mean.then(nearest).transpose()?;
        self.gaussians.density()?.expect(run, table, labels.as_deref())
    }
}

/// Weighs the rows for which each component is the likeliest.
#[derive(Serialize, Deserialize)]
pub struct Count(pub Gaussians);

impl Pass for Count {
    const NAME: &str = "count";
    type Stats = Vec<f64>;

    fn merge(&self, sizes: &mut Vec<f64>, later: Vec<f64>) {
        add_up(sizes, &later);
    }
}

impl RowPass for Count {
    fn over<T: Real>(&self, run: &Run, table: (Rows<'_, T>, Weights<'_>)) -> Result<Vec<f64>> {
        let labels = self.0.density()?.labels(run, table.0)?;
        Ok(numbering::sizes(&labels, table.1, self.0.weights.len()))
    }
}
