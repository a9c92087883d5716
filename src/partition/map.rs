//! Kohonen's self-organizing map, trained in batches.

use fearless_simd::dispatch;
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::kmeans::{Assignment, Parted, Partition};
use crate::embed::pca::{self, Keep, Solver};
use crate::evaluate::dispersion;
use crate::fit::passes::{Pass, RowPass, add_up};
use crate::fit::{Metric, Points, Shards, Step, Stop, Table, iterate};
use crate::numeric::band::{Anchors, Band};
use crate::numeric::moments::Moments;
use crate::numeric::totals::Totals;
use crate::numeric::{Real, Rows, Weights};
use crate::run::Run;
use crate::{Result, nearest, require};

/// Units in rows, a distance of 1 apart. In a hexagonal grid, odd rows are shifted to the right.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Grid {
    /// The number of rows.
    pub rows: usize,
    /// The number of units in each.
    pub columns: usize,
    /// Whether a unit has six neighbours, or eight.
    pub hexagonal: bool,
}

impl Grid {
    fn units(&self) -> usize {
        self.rows * self.columns
    }

    fn row_height(&self) -> f64 {
        if self.hexagonal { 0.75f64.sqrt() } else { 1.0 }
    }

    /// How far a row is shifted, in half units.
    fn shift(&self, row: usize) -> usize {
        usize::from(self.hexagonal && row % 2 == 1)
    }

    /// Where a unit lies, across and down.
    pub fn position(&self, unit: usize) -> [f64; 2] {
        let (row, column) = (unit / self.columns, unit % self.columns);
        [column as f64 + 0.5 * self.shift(row) as f64, row as f64 * self.row_height()]
    }

    /// The units that touch `unit`, by a side or a corner.
    fn neighbours(&self, unit: usize) -> impl Iterator<Item = usize> {
        let around = |at: usize, len: usize| at.saturating_sub(1)..len.min(at + 2);
        let columns = around(unit % self.columns, self.columns);
        around(unit / self.columns, self.rows)
            .flat_map(move |row| columns.clone().map(move |column| row * self.columns + column))
            .filter(move |&other| {
                other != unit && (self.position(other)[0] - self.position(unit)[0]).abs() <= 1.0
            })
    }
}

/// One epoch: each unit moves to the mean of the rows that it and its neighbours won.
pub struct Kohonen<'a> {
    /// For the smoothing.
    pub run: &'a Run,
    /// The units.
    pub grid: Grid,
    /// The width of the Gaussian neighbourhood at the first and the last epoch.
    pub sigma: (f64, f64),
    /// The number of epochs, over which the width shrinks geometrically.
    pub epochs: usize,
}

/// A map in training.
#[derive(Debug, Clone)]
pub struct Units {
    /// A row for each unit.
    pub centres: Array2<f64>,
    /// The epochs done.
    pub epoch: usize,
}

impl Step for Kohonen<'_> {
    type Model = Units;
    type Stats = Totals;

    fn advance(&self, units: &mut Units, totals: Totals) -> Result<f64> {
        units.epoch += 1;
        let left = (self.epochs - units.epoch) as f64 / (self.epochs.max(2) - 1) as f64;
        let sigma = self.sigma.1 * (self.sigma.0 / self.sigma.1).powf(left);
        let (grid, width) = (self.grid, units.centres.ncols());
        let mut sums = Vec::with_capacity(grid.units() * (width + 1));
        for unit in 0..grid.units() {
            sums.extend(totals.sum(unit).iter().copied().chain([totals.weight(unit)]));
        }
        let bell =
            |gap: f64| if gap < 4.0 * sigma { (-0.5 * (gap / sigma).powi(2)).exp() } else { 0.0 };
        let down: Vec<f64> =
            (0..grid.rows).map(|gap| bell(gap as f64 * grid.row_height())).collect();
        let across: Vec<f64> = (0..2 * grid.columns).map(|half| bell(0.5 * half as f64)).collect();
        let cells = units.centres.as_slice_mut().expect("arrays made here are C-ordered");
        let together = (200_000 / (grid.columns * (grid.rows + grid.columns) * (width + 8))).max(1);
        let lines = cells.chunks_mut(together * grid.columns * width).enumerate();
        self.run.each(lines, |(task, lines)| {
            for (row, line) in (task * together..).zip(lines.chunks_mut(grid.columns * width)) {
                let bells = (&down[..], &across[..]);
                dispatch!(self.run.simd(), _ => smooth(grid, row, &sums, bells, totals.origin(), line));
            }
            Ok(())
        })?;
        Ok(if units.epoch < self.epochs { f64::INFINITY } else { 0.0 })
    }
}

/// The new centres of one row of the grid. A Gaussian splits into a bell down and a bell across.
#[inline(always)]
fn smooth(
    grid: Grid,
    row: usize,
    sums: &[f64],
    (down, across): (&[f64], &[f64]),
    origin: &[f64],
    centres: &mut [f64],
) {
    #[inline(always)]
    fn add(totals: &mut [f64], factor: f64, more: &[f64]) {
        if factor > 0.0 {
            for (total, more) in totals.iter_mut().zip(more) {
                *total += factor * more;
            }
        }
    }
    let width = origin.len();
    let line = grid.columns * (width + 1);
    let mut by_shift = vec![vec![0.0; line]; 1 + usize::from(grid.hexagonal)];
    for (source, sums) in sums.chunks_exact(line).enumerate() {
        add(&mut by_shift[grid.shift(source)], down[row.abs_diff(source)], sums);
    }
    let mut total = vec![0.0; width + 1];
    for (column, centre) in centres.chunks_exact_mut(width).enumerate() {
        total.fill(0.0);
        for (shift, sums) in by_shift.iter().enumerate() {
            for (source, sums) in sums.chunks_exact(width + 1).enumerate() {
                let halves = (2 * column + grid.shift(row)).abs_diff(2 * source + shift);
                add(&mut total, across[halves], sums);
            }
        }
        if total[width] > 0.0 {
            for ((cell, sum), origin) in centre.iter_mut().zip(&total).zip(origin) {
                *cell = origin + sum / total[width];
            }
        }
    }
}

impl<T: Real> Shards<Kohonen<'_>> for Assignment<'_, T> {
    fn measure(&mut self, run: &Run, _: &Kohonen<'_>, units: &Units) -> Result<Totals> {
        self.update(run, &units.centres)?;
        Ok(self.totals().clone())
    }
}

impl Shards<Kohonen<'_>> for Parted<'_> {
    fn measure(&mut self, _: &Run, _: &Kohonen<'_>, units: &Units) -> Result<Totals> {
        Ok(self.assign(&units.centres, false)?.0)
    }
}

/// A trained map.
pub struct Map<T> {
    /// The units, and the rows that each wins.
    pub partition: Partition<T>,
    /// Each unit's mean distance from its neighbours.
    pub u_matrix: Vec<f64>,
    /// The weighted mean distance from a row to its unit.
    pub quantization_error: f64,
    /// The share of the weight whose two nearest units are not neighbours.
    pub topographic_error: f64,
}

/// Trains a map from `start`, or from a flat sheet on the first two principal components.
pub fn fit<T: Real>(
    step: &Kohonen<'_>,
    table: Table<'_, T>,
    start: Option<Array2<f64>>,
) -> Result<Map<T>> {
    let (&Kohonen { run, grid, epochs, .. }, (rows, weights)) = (step, table.held);
    let units = grid.rows as f64 * grid.columns as f64;
    require!(
        (1.0..=1e6).contains(&units),
        "shape must give from 1 to 1,000,000 units, not {units}"
    );
    require!(epochs > 0 && step.sigma.0.min(step.sigma.1) > 0.0, "sigma must be above 0");
    run.reserve(
        units * (64 * rows.width() + 2400 * run.threads()) as f64
            + rows.len() as f64 * (4 * nearest::Encoding::stride_for(rows.width()) + 24) as f64,
        &format!("a map of {units} units on {} rows", rows.len()),
        "use a smaller shape, or a sample of the rows",
    )?;
    let points = Points::new(run, rows, weights)?;
    let moments = table.moments(run, points.sketch.encoding().origin())?;
    let centres = start.map_or_else(|| sheet(run, table, &moments, grid), Ok)?;
    require!(centres.dim() == (grid.units(), rows.width()), "init must have a row for each unit");
    let mut units = Units { centres, epoch: 0 };
    let stop = Stop { max_iter: epochs, tolerance: 0.0 };
    let outcome = match table.parts {
        Some(parts) => {
            iterate(run, step, &mut Parted::new(parts, Metric::Euclidean)?, &mut units, stop)
        }
        None => iterate(run, step, &mut Assignment::new(&points)?, &mut units, stop),
    }?;
    let partition = Partition::around(run, table, units.centres, outcome, false)?;

    let spread = moments.typical_variance().sqrt();
    let judge = Judge { centres: partition.centres.mapv(T::wide), grid, spread };
    let [distance, twists] = table.pass(run, &judge)?;
    let centres = Rows::of(&judge.centres);
    let height = |unit: usize| {
        let gap = |other: usize| -> f64 {
            centres.row(unit).iter().zip(centres.row(other)).map(|(a, b)| (a - b).powi(2)).sum()
        };
        let sum: f64 = grid.neighbours(unit).map(|other| gap(other).sqrt()).sum();
        sum / grid.neighbours(unit).count().max(1) as f64
    };
    Ok(Map {
        u_matrix: (0..grid.units()).map(height).collect(),
        quantization_error: distance / moments.weight,
        topographic_error: twists / moments.weight,
        partition,
    })
}

/// The grid laid out flat, its longer side along the first principal component.
fn sheet<T: Real>(
    run: &Run,
    table: Table<'_, T>,
    moments: &Moments,
    grid: Grid,
) -> Result<Array2<f64>> {
    let (len, width) = (table.held.0.len(), table.held.0.width());
    let mut centres = Array2::zeros((grid.units(), width)) + Array1::from(moments.means.clone());
    let keep = Keep::Count(2.min(len).min(width));
    let components = pca::fit(run, table, keep, Solver::choose(len, width, keep, None))?;
    let far_corner = [(grid.columns - 1) as f64, (grid.rows - 1) as f64 * grid.row_height()];
    let sides = if grid.columns >= grid.rows { [0, 1] } else { [1, 0] };
    for ((axis, square), side) in
        components.axes.rows().into_iter().zip(components.squares).zip(sides)
    {
        let step = 3.0 * (square / moments.weight).sqrt() / (far_corner[side] + 1.0);
        for (unit, mut centre) in centres.rows_mut().into_iter().enumerate() {
            centre.scaled_add((grid.position(unit)[side] - 0.5 * far_corner[side]) * step, &axis);
        }
    }
    Ok(centres)
}

/// Sums the distances from rows to their units, and the weight of the rows whose two nearest
/// units are not neighbours.
#[derive(Serialize, Deserialize)]
pub struct Judge {
    centres: Array2<f64>,
    grid: Grid,
    spread: f64,
}

impl Pass for Judge {
    const NAME: &str = "judge";
    type Stats = [f64; 2];

    fn merge(&self, sums: &mut [f64; 2], later: [f64; 2]) {
        add_up(sums, &later);
    }
}

impl RowPass for Judge {
    fn over<T: Real>(&self, run: &Run, table: (Rows<'_, T>, Weights<'_>)) -> Result<[f64; 2]> {
        let (centres, grid) = (Rows::of(&self.centres), self.grid);
        let positions: Vec<[f64; 2]> = (0..grid.units()).map(|unit| grid.position(unit)).collect();
        let visit = |weight: &mut f64, band: &mut Band<'_, T>| {
            band.measure(run);
            let [best, second] = band.best_two(run);
            for (row, (best, second)) in band.rows.clone().zip(best.into_iter().zip(second)) {
                let (a, b) = (positions[best as usize], positions[second as usize]);
                let apart = (a[0] - b[0]).abs().max((a[1] - b[1]).abs()) > 1.1;
                *weight += f64::from(apart) * table.1.of(row);
            }
        };
        let mut twists = 0.0;
        let anchors = Anchors::new(centres, |_| self.spread);
        anchors.fold(run, table, || 0.0, visit, |weight| twists += weight)?;
        let labels = nearest::labels(run, table.0, centres)?;
        Ok([dispersion::about(run, table, centres, &labels, false)?, twists])
    }
}
