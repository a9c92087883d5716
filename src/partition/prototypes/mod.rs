//! k-modes and k-prototypes (Huang, 1998): a row's cost is its squared distance from its centre's
//! means, plus `gamma` for each category that is not the centre's mode.

mod step;
mod table;

use ndarray::Array2;
use rand::RngExt;

pub use step::{Huang, Members, Tally, Vote};
pub use table::{Mixed, Prototypes};

use crate::fit::passes::Parts;
use crate::fit::summary::SampleSize;
use crate::fit::{Outcome, Shards, Stop, best_of, iterate, numbering, seeding, too_few_rows};
use crate::numeric::Weights;
use crate::run::{Random, Run};
use crate::{Result, require};

/// What a fit is told.
#[derive(Debug, Clone)]
pub struct Options {
    /// The number of clusters.
    pub clusters: usize,
    /// Starting centres, which also keep their numbers.
    pub start: Option<Prototypes>,
    /// How many starts to try, if none is given.
    pub starts: usize,
    /// The most passes from one start.
    pub max_iter: usize,
    /// The rows that the starts work on, before the best goes on with all.
    pub sample_size: SampleSize,
}

/// Centres, and the rows that are nearest to each.
#[derive(Debug, Clone)]
pub struct Fit {
    /// The centres.
    pub centres: Prototypes,
    /// Exactly what [`Mixed::nearest`] gives for them; none for a table in parts.
    pub labels: Vec<u32>,
    /// The weighted sum of the rows' costs.
    pub inertia: f64,
    /// How the last descent ended.
    pub outcome: Outcome,
    /// The number of rows that the starts worked on.
    pub searched_rows: usize,
}

/// Fits the centres of `table`; or those of `parts`, of which it is a sample with every category.
pub fn fit(
    run: &Run,
    table: &Mixed<'_>,
    parts: Option<&dyn Parts>,
    options: &Options,
) -> Result<Fit> {
    let clusters = options.clusters;
    require!(clusters > 0, "n_clusters must be at least 1");
    let levels = table.codes.iter().map(|codes| *codes.iter().max().unwrap_or(&0) as usize + 1);
    let (origin, variances): (_, Vec<f64>) = table.moments().into_iter().unzip();
    let step = Huang { levels: levels.collect(), origin };
    run.reserve(
        16.0 * run.threads() as f64
            * clusters.min(table.len) as f64
            * step.levels.iter().sum::<usize>() as f64,
        &format!("counting every category in {clusters} clusters"),
        "leave out the columns that have a value for each row, such as ids",
    )?;
    let stop = Stop { max_iter: options.max_iter, tolerance: 1e-7 * mean_of_positive(&variances) };
    let (mut centres, searched_rows) = match &options.start {
        Some(centres) => (centres.clone(), table.len),
        None => options.search_on_sample(run, table, &step, stop)?,
    };

    if let Some(parts) = parts {
        let (outcome, tally) =
            options.descend(run, (table, &step), &mut (parts, table.gamma), &mut centres, stop)?;
        return Ok(Fit {
            centres,
            labels: Vec::new(),
            inertia: tally.cost,
            outcome,
            searched_rows,
        });
    }
    let mut members = Members::new(table);
    let (outcome, tally) =
        options.descend(run, (table, &step), &mut members, &mut centres, stop)?;
    let (inertia, mut labels) = (tally.cost, members.labels);
    if options.start.is_none() {
        numbering::settle(&mut labels, table.weights, clusters, |order| {
            centres = centres.select(order);
            Ok(table.nearest(run, &centres)?.0)
        })?;
    }
    Ok(Fit { centres, labels, inertia, outcome, searched_rows })
}

impl Options {
    /// Iterates until the clusters are at rest, none empty and the largest first. Also returns a
    /// pass over the final centres.
    fn descend(
        &self,
        run: &Run,
        (table, step): (&Mixed<'_>, &Huang),
        shards: &mut impl Shards<Huang>,
        centres: &mut Prototypes,
        stop: Stop,
    ) -> Result<(Outcome, Tally)> {
        let (mut outcome, mut rounds) = (Outcome { iterations: 0, converged: false }, 0);
        // Ties go to the lower number, so numbering moves rows, and the centres must follow them.
        loop {
            let stop = Stop { max_iter: stop.max_iter - outcome.iterations, ..stop };
            let more = iterate(run, step, shards, centres, stop)?;
            outcome = Outcome { iterations: outcome.iterations + more.iterations, ..more };
            let mut tally = shards.measure(run, step, centres)?;
            while tally.filled() < self.clusters {
                if !tally.refill(centres) {
                    let (few, len) = (tally.filled(), table.len);
                    return Err(too_few_rows("n_clusters", self.clusters, few, len, table.weights));
                }
                tally = shards.measure(run, step, centres)?;
            }
            let order = numbering::largest_first(&tally.sizes.to_vec(), &[]);
            rounds += 1;
            if self.start.is_some() || order.is_sorted() || rounds > self.clusters + 8 {
                return Ok((outcome, tally));
            }
            *centres = centres.select(&order);
        }
    }

    fn search_on_sample(
        &self,
        run: &Run,
        table: &Mixed<'_>,
        step: &Huang,
        stop: Stop,
    ) -> Result<(Prototypes, usize)> {
        if let Some(size) = self.sample_size.for_table(table.len, (200 * self.clusters).max(10_000))
        {
            let size = size.rows();
            let rows =
                rand::seq::index::sample(&mut run.stream().random(), table.len, size).into_vec();
            let codes =
                Array2::from_shape_fn((table.codes.len(), size), |(j, i)| table.codes[j][rows[i]]);
            let numbers = Array2::from_shape_fn((table.numbers.len(), size), |(j, i)| {
                table.numbers[j][rows[i]]
            });
            let weights =
                table.weights.given().map(|all| Vec::from_iter(rows.iter().map(|&row| all[row])));
            let weights = Weights::new(weights.as_deref(), size)?;
            let sample = Mixed::new((codes.view(), numbers.view()), weights, table.gamma)?;
            match self.search(run, &sample, step, stop) {
                // The sample has too few distinct rows, which the table may not.
                Err(crate::Error::Invalid(_)) => {}
                found => return Ok((found?, size)),
            }
        }
        Ok((self.search(run, table, step, stop)?, table.len))
    }

    fn search(&self, run: &Run, table: &Mixed<'_>, step: &Huang, stop: Stop) -> Result<Prototypes> {
        const JUMPS: usize = 3;
        let rough = Stop { tolerance: 1e4 * stop.tolerance, ..stop };
        let attempt = |stream: crate::run::Stream| {
            let (random, mut members) = (&mut stream.random(), Members::new(table));
            let mut descend = |mut centres: Prototypes| -> Result<_> {
                iterate(run, step, &mut members, &mut centres, rough)?;
                let cost = table.total_of_least(&members.costs, &members.costs);
                Ok((cost, centres, std::mem::take(&mut members.costs)))
            };
            let mut best = descend(seed(run, random, table, step, self.clusters)?)?;
            // Modes stick sooner than means do. Moving a centre frees them for less than a start.
            for _ in 0..if best.0 > 0.0 && self.clusters > 1 { JUMPS } else { 0 } {
                let row = draw(random.random::<f64>() * best.0, &best.2, table.weights);
                let (mut moved, cluster) = (best.1.clone(), random.random_range(0..self.clusters));
                moved.replace(cluster, &table.prototypes(&[row], &step.origin));
                let found = descend(moved)?;
                best = if crate::fit::is_lower(found.0, best.0) { found } else { best };
            }
            Ok((best.0, best.1))
        };
        Ok(best_of(run, run.stream(), self.starts, table.len, attempt)?.1)
    }
}

/// Greedy k-means++ under the table's own cost: each centre is the best of a few rows.
fn seed(
    run: &Run,
    random: &mut Random,
    table: &Mixed<'_>,
    step: &Huang,
    clusters: usize,
) -> Result<Prototypes> {
    let (mut costs, mut chosen) = (vec![f64::MAX; table.len], Vec::new());
    let (mut total, mut shares) = (table.weights.total(table.len), vec![1.0; table.len]);
    while chosen.len() < clusters {
        if total == 0.0 {
            return Err(too_few_rows(
                "n_clusters",
                clusters,
                chosen.len(),
                table.len,
                table.weights,
            ));
        }
        let mut best: Option<(f64, usize, Vec<f64>)> = None;
        for _ in 0..2 + (clusters as f64).ln() as usize {
            let row = draw(random.random::<f64>() * total, &shares, table.weights);
            let there = table.nearest(run, &table.prototypes(&[row], &step.origin))?.1;
            let left = table.total_of_least(&costs, &there);
            if best.as_ref().is_none_or(|best| crate::fit::is_lower(left, best.0)) {
                best = Some((left, row, there));
            }
        }
        let (left, row, there) = best.expect("there are at least two trials");
        costs.iter_mut().zip(there).for_each(|(cost, there)| *cost = cost.min(there));
        shares.copy_from_slice(&costs);
        total = left;
        chosen.push(row);
    }
    Ok(table.prototypes(&chosen, &step.origin))
}

/// The row at which the running sum of weighted `shares` passes `target`.
fn draw(target: f64, shares: &[f64], weights: Weights<'_>) -> usize {
    const GROUP: usize = 16;
    let group = |first: usize| {
        shares[first..]
            .iter()
            .take(GROUP)
            .zip(first..)
            .map(move |(share, row)| share * weights.of(row))
    };
    let sums = (0..shares.len()).step_by(GROUP).map(|first| group(first).sum());
    let (index, target) = seeding::locate(sums, target);
    index * GROUP + seeding::locate(group(index * GROUP), target).0
}

impl Mixed<'_> {
    /// The `gamma` at which a typical column of categories costs as much as one of numbers: their
    /// mean variance over the mean chance that two rows differ in a category.
    pub fn balanced_gamma(&self) -> f64 {
        let total = self.weights.total(self.len);
        let impurity = |codes: &&[u32]| {
            let mut counts = vec![0.0; *codes.iter().max().unwrap_or(&0) as usize + 1];
            (0..self.len).for_each(|row| counts[codes[row] as usize] += self.weights.of(row));
            counts.iter().map(|count| count / total * (1.0 - count / total)).sum::<f64>()
        };
        let impurities: Vec<f64> =
            self.codes.iter().map(impurity).filter(|&it| it > 1e-12).collect();
        let variances: Vec<f64> =
            self.moments().into_iter().map(|(_, variance)| variance).collect();
        mean_of_positive(&variances) / mean_of_positive(&impurities)
    }

    /// The weighted mean and variance of each column of numbers, nulls aside.
    fn moments(&self) -> Vec<(f64, f64)> {
        let moments = |numbers: &&[f64]| {
            let cells = numbers.iter().enumerate().map(|(row, &cell)| (self.weights.of(row), cell));
            let mut present =
                cells.filter(|(weight, cell)| *weight > 0.0 && !cell.is_nan()).peekable();
            let pivot = present.peek().map_or(0.0, |first| first.1);
            let [total, sum, square] =
                present.fold([0.0; 3], |[total, sum, square], (weight, cell)| {
                    let gap = cell - pivot;
                    [total + weight, sum + weight * gap, square + weight * gap * gap]
                });
            let shift = if total > 0.0 { sum / total } else { 0.0 };
            (pivot + shift, (square / total - shift * shift).max(0.0))
        };
        self.numbers.iter().map(moments).collect()
    }
}

/// 1 if there is none.
fn mean_of_positive(values: &[f64]) -> f64 {
    match values.iter().filter(|&&value| value > 0.0).count() {
        0 => 1.0,
        count => values.iter().sum::<f64>() / count as f64,
    }
}
