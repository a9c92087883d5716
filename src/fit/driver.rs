//! The one loop behind every iterative method.

use crate::Result;
use crate::run::Run;

/// How statistics of all the rows become the next model.
pub trait Step {
    /// What is being fitted.
    type Model;
    /// All that a pass over the rows must tell. Its size does not depend on their number.
    type Stats;

    /// Improves the model, and says how much it changed, in the units of [`Stop::tolerance`].
    fn advance(&self, model: &mut Self::Model, stats: Self::Stats) -> Result<f64>;
}

/// The rows, wherever they are held, and whatever a method remembers of them between passes.
pub trait Shards<S: Step> {
    /// One pass over the rows.
    fn measure(&mut self, run: &Run, step: &S, model: &S::Model) -> Result<S::Stats>;
}

/// When to stop iterating.
#[derive(Debug, Clone, Copy)]
pub struct Stop {
    /// The most passes.
    pub max_iter: usize,
    /// A change of at most this is convergence.
    pub tolerance: f64,
}

/// How the iterations ended.
#[derive(Debug, Clone, Copy)]
pub struct Outcome {
    /// The passes made.
    pub iterations: usize,
    /// Whether the last change was within the tolerance.
    pub converged: bool,
}

impl Outcome {
    /// Of a method that makes one pass, and is then done.
    pub const ONE_PASS: Self = Self { iterations: 1, converged: true };
}

/// Measures and advances `model` until it stops changing.
pub fn iterate<S: Step>(
    run: &Run,
    step: &S,
    shards: &mut impl Shards<S>,
    model: &mut S::Model,
    stop: Stop,
) -> Result<Outcome> {
    let (mut first_change, mut most_done) = (None, 0.0);
    for iterations in 1..=stop.max_iter {
        run.check()?;
        let stats = shards.measure(run, step, model)?;
        let change = step.advance(model, stats)?;
        if change <= stop.tolerance {
            return Ok(Outcome { iterations, converged: true });
        }
        let mut done = iterations as f64 / stop.max_iter as f64;
        if change.is_finite() {
            // Changes shrink about geometrically, so their logarithm tells how far there is to go.
            let first = *first_change.get_or_insert(change);
            done = done.max((first / change).ln() / (first / stop.tolerance).ln());
        }
        most_done = done.max(most_done);
        run.report(most_done);
    }
    Ok(Outcome { iterations: stop.max_iter, converged: false })
}
