//! Sets of centres as a species: their crossover, mutation and correction.

use ndarray::{Array1, Array2};
use rand::RngExt;

use crate::Result;
use crate::fit::genetic::{Fitness, Species};
use crate::fit::{Metric, Points, seeding};
use crate::numeric::moments::Moments;
use crate::numeric::{Real, Rows};
use crate::partition::kmeans::{Assignment, Pool, Problem};
use crate::run::{Random, Run, Stream};

/// A mutation looks at this many rows, and moves a centre to one of them.
const ROWS_SEEN_BY_A_MUTATION: usize = 24;

/// Sets of centres for one table.
pub struct Centres<'a, T> {
    points: &'a Points<'a, T>,
    problem: &'a Problem,
    mutation_rate: f64,
    weight: f64,
    /// The sum of squares about the origin of the totals.
    total: f64,
}

/// One set of centres, with its rows.
pub struct Individual<'a, T> {
    /// The chromosome: the means of the clusters in `assignment`.
    pub centres: Array2<f64>,
    /// The rows of each centre.
    assignment: Assignment<'a, T>,
    /// The sum of squared distances from the rows to their centres.
    pub cost: f64,
    /// By how much the last correction lowered the cost; 0 once none can.
    gain: f64,
    corrections: usize,
}

impl<'a, T: Real> Centres<'a, T> {
    pub fn new(
        points: &'a Points<'a, T>,
        moments: &Moments,
        problem: &'a Problem,
        mutation_rate: f64,
    ) -> Self {
        let columns =
            moments.means.iter().zip(&moments.variances).zip(points.sketch.encoding().origin());
        let squares = columns.map(|((mean, variance), origin)| variance + (mean - origin).powi(2));
        let (weight, total) = (moments.weight, moments.weight * squares.sum::<f64>());
        Self { points, problem, mutation_rate, weight, total }
    }

    /// The individual that `centres` become after one k-means iteration.
    pub fn bear(&self, run: &Run, mut centres: Array2<f64>) -> Result<Individual<'a, T>> {
        let mut assignment = Assignment::new(self.points)?;
        self.points.metric.normalise(&mut centres);
        assignment.update_leaving_none_empty(run, &mut centres)?;
        let (centres, cost) = self.means_and_cost(run, &assignment)?;
        Ok(Individual { centres, assignment, cost, gain: f64::INFINITY, corrections: 1 })
    }

    fn means_and_cost(
        &self,
        run: &Run,
        assignment: &Assignment<'_, T>,
    ) -> Result<(Array2<f64>, f64)> {
        let means = assignment.middles(run)?;
        // The difference is free, but has too few digits left if the clusters are far apart.
        let cost = self.total - assignment.totals().explained();
        let is_exact = self.points.metric == Metric::Euclidean && cost > 1e-4 * self.total;
        let cost = if is_exact { cost } else { assignment.cost(run, &means)? };
        Ok((means, cost))
    }

    /// Adds a centre near a row, drawn from a few in proportion to its share of `parent`'s cost.
    fn add_mutant(
        &self,
        random: &mut Random,
        parent: &Individual<'_, T>,
        centres: &mut Array2<f64>,
    ) {
        let Points { rows, weights, .. } = self.points;
        let centre_of =
            |row: usize| Rows::of(&parent.centres).row(parent.assignment.labels()[row] as usize);
        let seen: [(usize, f64); ROWS_SEEN_BY_A_MUTATION] = std::array::from_fn(|_| {
            let row = random.random_range(0..rows.len());
            (row, weights.of(row) * squared_gap(rows.row(row), centre_of(row)))
        });
        let costs = seen.iter().map(|&(_, cost)| cost);
        let target = random.random::<f64>() * costs.clone().sum::<f64>();
        let row = seen[seeding::locate(costs, target).0].0;
        // In many columns, a centre placed on a row attracts no other. One placed just beside
        // that row's centre splits the cluster instead.
        let reach = if random.random() { 1.0 } else { 0.1 };
        let cells = rows.row(row).iter().zip(centre_of(row));
        let mutant: Array1<f64> = cells.map(|(cell, at)| at + reach * (cell.wide() - at)).collect();
        centres.push_row(mutant.view()).expect("centres are as wide as rows");
    }

    /// The parents' centres, mixed. There may be more or fewer than there are to be clusters.
    ///
    /// Usually the child takes one region from `donor` and the rest from `base`, which keeps
    /// arrangements that work only together. With many clusters there are too many regions to try
    /// one by one, and it often pools all the centres, for merging to choose among.
    fn cross(&self, random: &mut Random, base: Rows<'_, f64>, donor: Rows<'_, f64>) -> Array2<f64> {
        let to_base = |centre: &[f64]| {
            base.iter().map(|own| squared_gap(own, centre)).fold(f64::INFINITY, f64::min)
        };
        let centres: Vec<&[f64]> =
            if random.random_bool((base.len() as f64 / 400.0).powi(2).min(0.3)) {
                base.iter().chain(donor.iter()).collect()
            } else {
                // A region in which the parents agree would change nothing.
                let differs = |centre: &&[f64]| to_base(centre) > 1e-18 * self.total / self.weight;
                let mut tries = (0..8).map(|_| donor.row(random.random_range(0..donor.len())));
                let middle = tries.find(differs).unwrap_or(donor.row(0));
                let mut gaps: Vec<f64> =
                    donor.iter().map(|centre| squared_gap(centre, middle)).collect();
                let size = (donor.len() as f64).powf(random.random::<f64>().sqrt()) as usize;
                let reach = *gaps.select_nth_unstable_by(size - 1, f64::total_cmp).1 * (1.0 + 1e-9);
                let inside = |centre: &&[f64]| squared_gap(centre, middle) <= reach;
                base.iter()
                    .filter(|centre| !inside(centre))
                    .chain(donor.iter().filter(inside))
                    .collect()
            };
        Array2::from_shape_vec((centres.len(), base.width()), centres.concat()).expect("whole rows")
    }

    /// Merges the clusters around `centres` down to `count`, roughly the cheapest pair first.
    fn merge(
        &self,
        run: &Run,
        random: &mut Random,
        centres: &Array2<f64>,
        count: usize,
    ) -> Result<Array2<f64>> {
        let mut pooled = Assignment::new(self.points)?;
        pooled.update(run, centres)?;
        // Always taking the very cheapest pair leads every lineage to the same few optima.
        let noise = 3.0 * random.random::<f64>();
        Pool::new(pooled.totals(), || 1.0 + noise * random.random::<f64>())
            .merge_down_to(run, count)
    }
}

impl<'a, T: Real> Species for Centres<'a, T> {
    type Individual = Individual<'a, T>;

    fn found(&self, run: &Run, stream: Stream) -> Result<Self::Individual> {
        self.bear(run, self.problem.draw_centres(run, stream, self.points)?)
    }

    fn breed(
        &self,
        run: &Run,
        random: &mut Random,
        base: &Self::Individual,
        donor: &Self::Individual,
    ) -> Result<Self::Individual> {
        let clusters = self.problem.clusters;
        let mut centres = self.cross(random, Rows::of(&base.centres), Rows::of(&donor.centres));
        let mut kept = clusters;
        if random.random_bool(self.mutation_rate) {
            if random.random_bool(0.3) {
                // One centre is added after the merging, which then cannot simply undo it.
                kept -= 1;
            } else {
                for _ in 0..random.random_range(1..=3) {
                    self.add_mutant(random, base, &mut centres);
                }
            }
        }
        if centres.nrows() > kept {
            centres = self.merge(run, random, &centres, kept)?;
        }
        while centres.nrows() < clusters {
            self.add_mutant(random, base, &mut centres);
        }
        self.bear(run, centres)
    }

    fn correct(&self, run: &Run, individual: &mut Self::Individual) -> Result<()> {
        let assignment = &mut individual.assignment;
        let mut moved = assignment.update_leaving_none_empty(run, &mut individual.centres)?;
        if moved == 0 {
            moved = assignment.make_hartigan_moves(run)?;
        }
        let (means, cost) = self.means_and_cost(run, assignment)?;
        individual.gain = if moved > 0 { (individual.cost - cost).max(0.0) } else { 0.0 };
        (individual.centres, individual.cost) = (means, cost);
        individual.corrections += 1;
        Ok(())
    }

    fn fitness(&self, individual: &Self::Individual) -> Fitness {
        // Gains dwindle slowly: an old individual has more like its last still to come.
        let to_come = (3.0 + 0.4 * individual.corrections as f64) * individual.gain;
        Fitness { cost: individual.cost, prospect: individual.cost - to_come }
    }
}

/// Whether each of `centres` has one of `others` within the squared distance `reach`.
pub fn all_within(centres: &Array2<f64>, others: &Array2<f64>, reach: f64) -> bool {
    let is_matched =
        |centre| Rows::of(others).iter().any(|other| squared_gap(centre, other) <= reach);
    Rows::of(centres).iter().all(is_matched)
}

fn squared_gap<T: Real>(row: &[T], centre: &[f64]) -> f64 {
    row.iter().zip(centre).map(|(a, b)| (a.wide() - b).powi(2)).sum()
}
