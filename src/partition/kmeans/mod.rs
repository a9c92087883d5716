//! k-means.

mod assignment;
mod hartigan;
mod lloyd;
mod online;
mod parted;
mod partition;
mod ward;

use ndarray::{Array2, Axis};

pub use assignment::Assignment;
pub use lloyd::{Lloyd, squared_shift};
pub use online::Memory;
pub use parted::{Assign, Farthest, Parted};
pub use partition::Partition;
pub use ward::Pool;

use crate::fit::summary::{self, SampleSize};
use crate::fit::{
    Metric, Outcome, Points, Stop, Table, best_of, iterate, numbering, require_distinct, seeding,
};
use crate::numeric::{Real, Rows, Weights};
use crate::run::{Run, Stream};
use crate::{Result, nearest, require};

/// Where the centres start.
#[derive(Debug, Clone)]
pub enum Start {
    /// Greedy k-means++.
    PlusPlus,
    /// Rows drawn by weight.
    Random,
    /// These centres, which also keep their numbers.
    Given(Array2<f64>),
}

/// What every search for centres is told.
#[derive(Debug, Clone)]
pub struct Problem {
    /// The number of centres.
    pub clusters: usize,
    /// Where they start.
    pub start: Start,
    /// What a row costs at a centre.
    pub metric: Metric,
    /// The most passes in one descent.
    pub max_iter: usize,
    /// The sum of squared shifts that counts as none, as a share of a typical column's variance.
    pub tolerance: f64,
    /// The rows that the search works on before it finishes on all.
    pub sample_size: SampleSize,
}

/// Where a descent ended.
pub struct Descent<'a, T> {
    /// The centres.
    pub centres: Array2<f64>,
    /// The rows as of the last pass, after which the centres moved once more.
    pub assignment: Assignment<'a, T>,
    /// How it ended.
    pub outcome: Outcome,
    /// The number of rows that the starts worked on.
    pub searched_rows: usize,
}

/// Fits k-means from `starts` starts, or from as many as suit the problem.
pub fn fit<T: Real>(
    run: &Run,
    table: Table<'_, T>,
    problem: &Problem,
    starts: Option<usize>,
) -> Result<Partition<T>> {
    let points = problem.prepare(run, table.held)?;
    if let Some(parts) = table.parts {
        let (centres, stop) = match problem.given() {
            Some(centres) => (centres.clone(), problem.stop_on(run, table, &points)?),
            None => {
                let found = problem.descend(run, run.stream(), &points, starts)?;
                (found.centres, problem.stop(run, &points)?)
            }
        };
        let ranked = problem.given().is_none();
        let found = Parted::new(parts, problem.metric)?.descend(run, centres, stop, ranked)?;
        return Ok(Partition { searched_rows: points.len(), ..found });
    }
    let found = problem.descend(run, run.stream(), &points, starts)?;
    problem.conclude(run, found.assignment, found.centres, found.outcome, found.searched_rows)
}

impl Problem {
    /// A quick search, for centres that another method starts from.
    pub fn rough(clusters: usize, start: Start) -> Self {
        let (metric, sample_size) = (Metric::Euclidean, SampleSize::Auto);
        Self { clusters, start, metric, max_iter: 100, tolerance: 1e-3, sample_size }
    }

    /// The centres at which [`Self::descend`] ends.
    pub fn centres<T: Real>(
        &self,
        run: &Run,
        stream: Stream,
        points: &Points<'_, T>,
    ) -> Result<Array2<f64>> {
        Ok(self.descend(run, stream, points, None)?.centres)
    }

    /// Lloyd's iterations on all the points, from the best of `starts` starts.
    pub fn descend<'a, T: Real>(
        &self,
        run: &Run,
        stream: Stream,
        points: &'a Points<'a, T>,
        starts: Option<usize>,
    ) -> Result<Descent<'a, T>> {
        let stop = self.stop(run, points)?;
        let sample_size =
            self.sample_size.for_table(points.len(), summary::enough_for(self.clusters));
        let starts = match (&self.start, starts) {
            (_, Some(starts)) => starts,
            (Start::Random, None) => 10,
            // Starts on a summary cost little beside the passes over the whole table.
            (_, None) => {
                sample_size.map_or(1, |size| (points.len() / (4 * size.rows())).clamp(2, 6))
            }
        };

        let (mut centres, searched_rows) = if let Some(centres) = self.given() {
            (centres.clone(), points.len())
        } else if starts == 1 && sample_size.is_none() {
            (self.draw_centres(run, stream.branch(0), points)?, points.len())
        } else {
            let search = |searched: &Points<'_, T>| {
                let attempt = |stream| {
                    let mut centres = self.draw_centres(run, stream, searched)?;
                    let mut assignment = Assignment::new(searched)?;
                    iterate(run, &Lloyd, &mut assignment, &mut centres, stop)?;
                    Ok((assignment.cost(run, &centres)?, centres))
                };
                Ok(best_of(run, stream, starts, searched.len(), attempt)?.1)
            };
            summary::search_on(run, stream, points, self.clusters, sample_size, search)?
        };
        let mut assignment = Assignment::new(points)?;
        let outcome = iterate(run, &Lloyd, &mut assignment, &mut centres, stop)?;
        Ok(Descent { centres, assignment, outcome, searched_rows })
    }

    /// Checks the table against the problem, and that the work fits in memory.
    pub(super) fn prepare<'a, T: Real>(
        &self,
        run: &Run,
        (rows, weights): (Rows<'a, T>, Weights<'a>),
    ) -> Result<Points<'a, T>> {
        require!(u32::try_from(rows.len()).is_ok(), "a table in memory can have {} rows", u32::MAX);
        if let Some(centres) = self.given() {
            require!(centres.nrows() == self.clusters, "init must have a row for each cluster");
            nearest::require_matching(rows, Rows::of(centres))?;
        }
        let per_row = 4 * nearest::Encoding::stride_for(rows.width()) + 24;
        let per_centre = 64 * (rows.width() + 8);
        run.reserve(
            rows.len() as f64 * per_row as f64
                + self.clusters.min(rows.len()) as f64 * per_centre as f64,
            &format!("k-means on {} rows of {} columns", rows.len(), rows.width()),
            "fit on a sample of the rows and predict the rest",
        )?;
        let points = Points::new(run, rows, weights)?.under(self.metric);
        require_distinct(run, (rows, weights), "n_clusters", self.clusters)?;
        Ok(points)
    }

    /// The centres that the user gave.
    pub(super) fn given(&self) -> Option<&Array2<f64>> {
        match &self.start {
            Start::Given(centres) => Some(centres),
            _ => None,
        }
    }

    pub(super) fn stop<T: Real>(&self, run: &Run, points: &Points<'_, T>) -> Result<Stop> {
        self.stop_on(run, (points.rows, points.weights).into(), points)
    }

    /// [`Self::stop`] by the variance of a `table` of which `points` may be only some rows.
    fn stop_on<T: Real>(
        &self,
        run: &Run,
        table: Table<'_, T>,
        points: &Points<'_, T>,
    ) -> Result<Stop> {
        let moments = || table.moments(run, points.sketch.encoding().origin());
        let unit = if self.tolerance > 0.0 { moments()?.typical_variance() } else { 0.0 };
        Ok(Stop { max_iter: self.max_iter, tolerance: self.tolerance * unit })
    }

    /// New starting centres, even if some were given.
    pub(super) fn draw_centres<T: Real>(
        &self,
        run: &Run,
        stream: Stream,
        points: &Points<'_, T>,
    ) -> Result<Array2<f64>> {
        let random = &mut stream.random();
        match &self.start {
            Start::PlusPlus | Start::Given(_) => {
                seeding::greedy_plus_plus(run, random, points, self.clusters)
            }
            Start::Random => {
                let rows =
                    seeding::random_rows(random, points.len(), points.weights, self.clusters);
                Ok(points.rows.select(&rows, T::wide))
            }
        }
    }

    /// Rounds the centres to the table's type, numbers them, and labels the rows by the result.
    pub(super) fn conclude<T: Real>(
        &self,
        run: &Run,
        mut assignment: Assignment<'_, T>,
        mut centres: Array2<f64>,
        outcome: Outcome,
        searched_rows: usize,
    ) -> Result<Partition<T>> {
        centres.mapv_inplace(|cell| T::narrow(cell).wide());
        assignment.update_leaving_none_empty(run, &mut centres)?;
        let rounds = if self.given().is_some() { 0 } else { self.clusters + 8 };
        // Ties go to the lower number, so numbering can change sizes. It only ever makes the
        // larger cluster larger, and so comes to rest.
        for _ in 0..rounds {
            let order = numbering::largest_first(&assignment.totals.weights(), &assignment.labels);
            if order.is_sorted() {
                break;
            }
            centres = centres.select(Axis(0), &order);
            assignment.reorder(&order);
            assignment.update_leaving_none_empty(run, &mut centres)?;
        }
        Ok(Partition {
            inertia: assignment.cost(run, &centres)?,
            centres: centres.mapv(T::narrow),
            sizes: assignment.totals.weights(),
            labels: assignment.labels,
            outcome,
            searched_rows,
        })
    }
}
