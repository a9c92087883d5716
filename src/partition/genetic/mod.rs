//! The genetic search for the centres with the least sum of squares.
//!
//! A large table is searched in steps: widely on a few small summaries, then briefly on a larger one,
//! and last by a race of the few best on all the rows.

mod plan;
mod species;

use std::time::Duration;

use ndarray::{Array2, Axis};

use self::plan::{Stage, plan};
use self::species::{Centres, Individual, all_within};
use super::kmeans::{Assignment, Lloyd, Parted, Partition, Problem};
use crate::fit::genetic::{Generation, evolve};
use crate::fit::summary::Size;
use crate::fit::{Outcome, Points, Stop, Table, is_lower, iterate, numbering, summary};
use crate::numeric::{Real, Rows};
use crate::run::{Run, Stream};
use crate::{Result, require};

/// The most sets of centres that are tried on all the rows.
const FINALISTS: usize = 4;
/// The most small summaries that are searched.
const MOST_SCOUTS: usize = 4;
/// The share of the cost that a pass over a table in parts must gain, to be worth another.
const LEAST_GAIN: f64 = 1e-4;

/// The user's choices. `None` leaves one to the shape of the table.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// The number of adults.
    pub population: Option<usize>,
    /// The most generations, over all steps.
    pub generations: Option<usize>,
    /// The share of children that are mutated.
    pub mutation_rate: f64,
    /// No generation starts after this long.
    pub time_limit: Option<Duration>,
}

/// Searches for the best centres. Also returns the progress of each generation.
pub fn fit<T: Real>(
    run: &Run,
    table: Table<'_, T>,
    problem: &Problem,
    options: &Options,
) -> Result<(Partition<T>, Vec<Generation>)> {
    require!(options.population != Some(0), "population_size must not be 0");
    require!((0.0..=1.0).contains(&options.mutation_rate), "mutation_rate must be from 0 to 1");
    let points = problem.prepare(run, table.held)?;
    let stop = problem.stop(run, &points)?;
    let mut search = Search { run, problem, options: *options, history: Vec::new(), effort: 0.0 };
    let size = problem
        .sample_size
        .for_table(points.len(), 16 * summary::enough_for(problem.clusters))
        .map(Size::finely_cut);
    let (best, searched_rows) =
        summary::search_on(run, run.stream(), &points, problem.clusters, size, |sample| {
            search.on(run.stream().branch(0), sample)
        })?;

    if let Some(parts) = table.parts {
        let (cost, centres) = best.into_iter().next().expect("a population is never empty");
        let per_weight = cost / points.weights.total(points.len());
        let gain = if problem.tolerance > 0.0 { LEAST_GAIN * per_weight } else { 0.0 };
        let stop = Stop { tolerance: stop.tolerance.max(gain * problem.clusters as f64), ..stop };
        let mut parted = Parted::new(parts, problem.metric)?;
        let found = finish_in_parts(run, &mut parted, problem, centres, stop)?;
        let history = search.history_ending_at(found.inertia, true);
        return Ok((Partition { searched_rows, ..found }, history));
    }
    let mut assignment = Assignment::new(&points)?;
    let mut centres = if searched_rows < points.len() {
        // A lead of less than the summary's sampling error is no lead.
        let within_reach = best[0].0 * (1.0 + 1.0 / (searched_rows as f64).sqrt());
        let close = best.into_iter().take(FINALISTS).filter(|found| found.0 <= within_reach);
        let finalists = close.map(|found| found.1).chain(problem.given().cloned()).collect();
        race(run, &mut assignment, finalists, stop)?
    } else {
        best.into_iter().next().expect("a population is never empty").1
    };
    let outcome = descend(run, &mut assignment, &mut centres, stop)?;
    if let Some(given) = problem.given() {
        let order = numbering::like(Rows::of(given), Rows::of(&centres));
        centres = centres.select(Axis(0), &order);
        assignment.reorder(&order);
    }
    let partition = problem.conclude(run, assignment, centres, outcome, searched_rows)?;
    let history = search.history_ending_at(partition.inertia, searched_rows < points.len());
    Ok((partition, history))
}

struct Search<'a> {
    run: &'a Run,
    problem: &'a Problem,
    options: Options,
    history: Vec<Generation>,
    /// The share of its allowance that the last step used.
    effort: f64,
}

impl Search<'_> {
    /// The best centres found for `points`, with their costs. The first is the very best.
    fn on<T: Real>(
        &mut self,
        stream: Stream,
        points: &Points<'_, T>,
    ) -> Result<Vec<(f64, Array2<f64>)>> {
        let (run, problem) = (self.run, self.problem);
        let enough = summary::enough_for(problem.clusters);
        let mut starts: Vec<Array2<f64>> = problem.given().cloned().into_iter().collect();
        let mut stage = Stage::Explore;
        if let summary::SampleSize::Auto = problem.sample_size
            && let Some(size) = problem.sample_size.for_table(points.len(), enough)
        {
            // A summary's noise favours some arrangement, so each scout gets a summary of its own.
            let (mut scouts, mut effort) = (Vec::new(), 0.0);
            for scout in 0..MOST_SCOUTS {
                let stream = stream.branch(3 + scout);
                let explore = |sample: &Points<'_, T>| {
                    self.evolve(stream.branch(1), sample, Stage::Scout, starts.clone())
                };
                let size = Some(size.finely_cut());
                let (found, _) =
                    summary::search_on(run, stream, points, problem.clusters, size, explore)?;
                scouts.push(found.into_iter());
                effort += self.effort;
                if effort + self.effort > 1.0 {
                    break;
                }
            }
            while scouts.iter().any(|found| found.len() > 0) {
                starts.extend(scouts.iter_mut().filter_map(|found| Some(found.next()?.1)));
            }
            stage = Stage::Refine;
        }
        self.evolve(stream.branch(2), points, stage, starts)
    }

    fn evolve<T: Real>(
        &mut self,
        stream: Stream,
        points: &Points<'_, T>,
        stage: Stage,
        mut starts: Vec<Array2<f64>>,
    ) -> Result<Vec<(f64, Array2<f64>)>> {
        let (run, clusters) = (self.run, self.problem.clusters);
        let moments = points.moments(run)?;
        let plan = plan(&self.options, stage, (points.len(), moments.varying_columns()), clusters);
        let each = 8.0 * points.len() as f64 + 24.0 * (clusters * (points.rows.width() + 8)) as f64;
        run.reserve(
            3.0 * plan.population as f64 * each,
            &format!("a population of {} on {} rows", plan.population, points.len()),
            "lower population_size or sample_size",
        )?;
        let species = Centres::new(points, &moments, self.problem, self.options.mutation_rate);
        starts.truncate(plan.population);
        let given = run.map(starts.into_iter(), |centres| species.bear(run, centres))?;
        let (best, history) = evolve(run, stream, &species, &plan, given)?;

        if let Some(left) = &mut self.options.generations {
            *left -= history.len() - 1;
        }
        // The founders of a later step are no new generation.
        let skipped = usize::from(!self.history.is_empty());
        if stage == Stage::Refine {
            self.rescale_history(history[0].0);
        }
        let so_far = self.history.last().map_or(f64::INFINITY, |last| last.0);
        self.history
            .extend(history[skipped..].iter().map(|&(best, mean)| (best.min(so_far), mean)));
        self.effort = history.len() as f64 / plan.generations as f64;
        // Variations on one arrangement go last: the next step is to choose between arrangements.
        let reach = 0.3 * best[0].cost / (moments.weight * moments.varying_columns().max(1) as f64);
        let (mut distinct, mut variations): (Vec<(f64, Array2<f64>)>, _) = (Vec::new(), Vec::new());
        for Individual { cost, centres, .. } in best {
            run.check()?;
            let is_variation = distinct.iter().any(|other| all_within(&centres, &other.1, reach));
            if is_variation { &mut variations } else { &mut distinct }.push((cost, centres));
        }
        distinct.append(&mut variations);
        Ok(distinct)
    }

    /// Costs on a summary are estimates. This scales those so far to end at a better measure.
    fn rescale_history(&mut self, cost: f64) {
        let Some(&(estimate, _)) = self.history.last().filter(|last| last.0 > 0.0) else { return };
        for (best, mean) in &mut self.history {
            (*best, *mean) = (*best / estimate * cost, *mean / estimate * cost);
        }
    }

    fn history_ending_at(mut self, cost: f64, is_estimated: bool) -> Vec<Generation> {
        if is_estimated {
            self.rescale_history(cost);
        }
        self.history
    }
}

/// Descends from `centres`; or from the given ones, if the summary was wrong to prefer these.
fn finish_in_parts<T: Real>(
    run: &Run,
    parted: &mut Parted<'_>,
    problem: &Problem,
    centres: Array2<f64>,
    stop: Stop,
) -> Result<Partition<T>> {
    let Some(given) = problem.given() else { return parted.descend(run, centres, stop, true) };
    let order = numbering::like(Rows::of(given), Rows::of(&centres));
    let found = parted.descend(run, centres.select(Axis(0), &order), stop, false)?;
    match is_lower(parted.assign(given, true)?.1, found.inertia) {
        true => parted.descend(run, given.clone(), stop, false),
        false => Ok(found),
    }
}

/// The best of `finalists` on all the rows: the worse half drops out after each few iterations.
fn race<T: Real>(
    run: &Run,
    assignment: &mut Assignment<'_, T>,
    mut finalists: Vec<Array2<f64>>,
    stop: Stop,
) -> Result<Array2<f64>> {
    let mut lap = Stop { max_iter: 2, ..stop };
    while finalists.len() > 1 {
        let mut placed: Vec<(f64, Array2<f64>)> = Vec::new();
        for mut centres in finalists {
            iterate(run, &Lloyd, assignment, &mut centres, lap)?;
            let cost = assignment.cost(run, &centres)?;
            placed
                .insert(placed.partition_point(|other| !is_lower(cost, other.0)), (cost, centres));
        }
        placed.truncate(placed.len().div_ceil(2));
        finalists = placed.into_iter().map(|(_, centres)| centres).collect();
        lap.max_iter *= 3;
    }
    Ok(finalists.swap_remove(0))
}

/// Lloyd's iterations, and Hartigan's moves whenever those stand still, until neither helps.
fn descend<T: Real>(
    run: &Run,
    assignment: &mut Assignment<'_, T>,
    centres: &mut Array2<f64>,
    stop: Stop,
) -> Result<Outcome> {
    // In larger clusters one row shifts a mean so little that the two kinds of move agree.
    let has_small_clusters = assignment.labels().len() < 2000 * centres.nrows();
    let mut outcome = iterate(run, &Lloyd, assignment, centres, stop)?;
    while has_small_clusters && outcome.iterations < stop.max_iter {
        assignment.update_leaving_none_empty(run, centres)?;
        if assignment.make_hartigan_moves(run)? == 0 {
            break;
        }
        *centres = assignment.totals().means();
        let rest = Stop { max_iter: stop.max_iter - outcome.iterations, ..stop };
        outcome.iterations += iterate(run, &Lloyd, assignment, centres, rest)?.iterations;
    }
    Ok(outcome)
}
