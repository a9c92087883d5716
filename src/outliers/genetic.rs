//! GAMOL: a genetic search for the rows whose removal most improves a fit.
//!
//! The fit is a Gaussian cloud, judged by its volume, or a linear regression, judged by its
//! residuals. One Cholesky factor of the kept rows' products holds both.

use ndarray::{Array2, s};
use rand::RngExt;

use crate::fit::genetic::{Fitness, Plan, Species, evolve};
use crate::fit::{is_lower, subsets};
use crate::numeric::Rows;
use crate::numeric::cholesky::{Cholesky, dot};
use crate::numeric::products::{Picked, crossed, times};
use crate::run::{Random, Run, Stream};
use crate::{Result, require};

/// A search for the rows to remove.
#[derive(Debug, Clone, Copy)]
pub struct Problem<'a> {
    /// The rows, each starting with a 1.
    pub rows: Rows<'a, f64>,
    /// What is added to each column's variance, so that no column can be fitted exactly.
    pub floors: &'a [f64],
    /// Whether the last column is to be predicted from the others.
    pub regress: bool,
    /// How many rows to remove.
    pub count: usize,
}

/// The matrix that turns a row into its deviations from the best fit, in standard deviations.
pub fn search(run: &Run, problem: Problem<'_>, plan: &Plan) -> Result<Array2<f64>> {
    let Problem { rows, floors, count, .. } = problem;
    require!(
        floors.len() == rows.width() && rows.width() > 1 && (1..rows.len()).contains(&count),
        "cannot remove {count} of {} rows",
        rows.len()
    );
    let trimming = Trimming { problem, all: (0..rows.len()).collect() };
    let lengths: Vec<f64> = rows.iter().map(|row| dot(row, row)).collect();
    let farthest = trimming.without(run, subsets::greatest(&lengths, count))?;
    Ok(evolve(run, run.stream(), &trimming, plan, vec![farthest])?.0.swap_remove(0).deviations)
}

struct Trimming<'a> {
    problem: Problem<'a>,
    all: Vec<usize>,
}

struct Trimmed {
    removed: Vec<usize>,
    deviations: Array2<f64>,
    fitness: Fitness,
}

impl Trimming<'_> {
    /// The cost of the fit to `kept`, and its deviations.
    fn fit(&self, run: &Run, kept: &[usize]) -> Result<(f64, Array2<f64>)> {
        let Problem { rows, floors, regress, .. } = self.problem;
        let (size, sums) = (rows.width(), crossed(run, &Picked(rows, kept))?);
        let cell = |i, j| sums[(i, j)] / kept.len() as f64 + if i == j { floors[i] } else { 0.0 };
        // Factoring out the column of ones centres the others.
        let factor = Cholesky::new(size, cell);
        let first = if regress { size - 1 } else { 1 };
        let log_spread = (first..size).map(|i| factor.pivot(i).ln()).sum::<f64>();
        let mut whitening = Array2::eye(size);
        let cells = whitening.as_slice_mut().expect("arrays made here are C-ordered");
        cells.chunks_exact_mut(size).for_each(|row| factor.whiten(row));
        let deviations = whitening.slice(s![.., first..]).to_owned();
        Ok(((2.0 * log_spread / (size - first) as f64).exp(), deviations))
    }

    fn without(&self, run: &Run, removed: Vec<usize>) -> Result<Trimmed> {
        let kept: Vec<usize> = subsets::without(&self.all, &removed).collect();
        let (cost, deviations) = self.fit(run, &kept)?;
        Ok(Trimmed { removed, deviations, fitness: Fitness { cost, prospect: 0.0 } })
    }

    /// Removes the rows that a fit suits least, and fits again.
    fn without_worst(&self, run: &Run, deviations: &Array2<f64>) -> Result<Trimmed> {
        let (rows, zeros) = (Picked(self.problem.rows, &self.all), vec![0.0; deviations.ncols()]);
        let gaps = times::<f64, f64>(run, &rows, deviations.view(), &zeros)?;
        let squares: Vec<f64> = Rows::of(&gaps).iter().map(|gaps| dot(gaps, gaps)).collect();
        self.without(run, subsets::greatest(&squares, self.problem.count))
    }
}

impl Species for Trimming<'_> {
    type Individual = Trimmed;

    /// Starts from a fit to a few rows, which have a fair chance to be all sound.
    fn found(&self, run: &Run, stream: Stream) -> Result<Trimmed> {
        let (len, width) = (self.all.len(), self.problem.rows.width());
        let few = subsets::drawn(&mut stream.random(), len, len.min(width + 2));
        self.without_worst(run, &self.fit(run, &few)?.1)
    }

    fn breed(
        &self,
        run: &Run,
        random: &mut Random,
        base: &Trimmed,
        donor: &Trimmed,
    ) -> Result<Trimmed> {
        let mutations = random.random_range(0..=self.problem.count.div_ceil(8));
        let parents = (&*base.removed, &*donor.removed);
        self.without(run, subsets::crossed(random, parents, self.all.len(), mutations))
    }

    fn correct(&self, run: &Run, trimmed: &mut Trimmed) -> Result<()> {
        let (before, mut next) =
            (trimmed.fitness.cost, self.without_worst(run, &trimmed.deviations)?);
        if is_lower(next.fitness.cost, before) {
            next.fitness.prospect = next.fitness.cost - 2.0 * (before - next.fitness.cost);
            *trimmed = next;
        } else {
            trimmed.fitness = Fitness::settled(before);
        }
        Ok(())
    }

    fn fitness(&self, trimmed: &Trimmed) -> Fitness {
        trimmed.fitness
    }
}
