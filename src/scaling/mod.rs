//! Bringing columns to a common scale.

mod quantiles;

use fearless_simd::dispatch;
use ndarray::{Array2, ArrayView1, Axis, s};
use serde::{Deserialize, Serialize};

pub use quantiles::Digits;

use crate::embed::pca::Products;
use crate::fit::passes::{Pass, RowPass, Table, add_up};
use crate::numeric::moments::{Moments, column_sums, median_row, rows_per_run};
use crate::numeric::{Real, Rows, Weights, eigen};
use crate::run::{Run, blocks, zeroed};
use crate::{Result, require};

/// A correlation matrix's eigenvalues below this share of the largest are rounding noise.
const NOISE: f64 = 1e-12;

/// How a column's centre and spread are measured.
#[derive(Debug, Clone, Copy)]
pub enum Method {
    /// The mean and the standard deviation.
    Standard,
    /// The mean and the mean absolute deviation.
    MeanAbsolute,
    /// The median and the interquartile range.
    Robust,
    /// The minimum and the range.
    Range,
}

/// Each column's centre and spread. A constant column has a spread of 1.
pub fn measure<T: Real>(
    run: &Run,
    table: Table<'_, T>,
    method: Method,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let (rows, weights) = table.held;
    rows.require_usable(run)?;
    let counted = (0..rows.len()).find(|&row| weights.of(row) > 0.0);
    require!(counted.is_some(), "the table has no rows");
    // With weights, a median might come from rows that do not count, and miss a constant.
    let pivot = match (weights.given(), counted) {
        (Some(_), Some(row)) => rows.row(row).iter().map(|cell| cell.wide()).collect(),
        _ => median_row(rows),
    };
    let moments = || table.moments(run, &pivot);
    let (centres, spreads): (Vec<f64>, Vec<f64>) = match method {
        Method::Standard => {
            let Moments { means, variances, .. } = moments()?;
            (means, variances.into_iter().map(f64::sqrt).collect())
        }
        Method::MeanAbsolute => {
            let Moments { means, weight, .. } = moments()?;
            let sums = table.pass(run, &Deviate(means.clone()))?;
            (means, sums.into_iter().map(|sum| sum / weight).collect())
        }
        Method::Robust => medians_and_spreads(run, table)?,
        Method::Range => {
            table.pass(run, &Extent)?.ranges.into_iter().map(|(a, b)| (a, b - a)).unzip()
        }
    };
    Ok((
        centres,
        spreads.into_iter().map(|spread| if spread > 0.0 { spread } else { 1.0 }).collect(),
    ))
}

/// Sums each column's distances from its centre.
#[derive(Serialize, Deserialize)]
pub struct Deviate(Vec<f64>);

impl Pass for Deviate {
    const NAME: &str = "deviate";
    type Stats = Vec<f64>;

    fn merge(&self, sums: &mut Vec<f64>, later: Vec<f64>) {
        add_up(sums, &later);
    }
}

impl RowPass for Deviate {
    fn over<T: Real>(&self, run: &Run, table: (Rows<'_, T>, Weights<'_>)) -> Result<Vec<f64>> {
        let [sums] = column_sums(run, table.0, table.1, &self.0, |gap| [gap.abs()])?;
        Ok(sums)
    }
}

/// Finds the [`Extremes`].
#[derive(Serialize, Deserialize)]
pub struct Extent;

/// Of the rows that have weight: each column's least and greatest value, and their weights.
#[derive(Clone, Serialize, Deserialize)]
pub struct Extremes {
    ranges: Vec<(f64, f64)>,
    lightest: f64,
    weight: f64,
}

impl Extremes {
    #[inline]
    fn widen(&mut self, ranges: impl Iterator<Item = (f64, f64)>, lightest: f64, weight: f64) {
        for (range, (low, high)) in self.ranges.iter_mut().zip(ranges) {
            range.0 = if low < range.0 { low } else { range.0 };
            range.1 = if high > range.1 { high } else { range.1 };
        }
        (self.lightest, self.weight) = (self.lightest.min(lightest), self.weight + weight);
    }
}

impl Pass for Extent {
    const NAME: &str = "extent";
    type Stats = Extremes;

    fn merge(&self, found: &mut Extremes, later: Extremes) {
        found.widen(later.ranges.into_iter(), later.lightest, later.weight);
    }
}

impl RowPass for Extent {
    fn over<T: Real>(&self, run: &Run, table: (Rows<'_, T>, Weights<'_>)) -> Result<Extremes> {
        let (rows, weights) = table;
        let ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); rows.width()];
        let none = Extremes { ranges, lightest: f64::INFINITY, weight: 0.0 };
        let fold = |block: std::ops::Range<usize>| {
            let mut found = none.clone();
            for row in block.filter(|&row| weights.of(row) > 0.0) {
                let cells = rows.row(row).iter().map(|cell| (cell.wide(), cell.wide()));
                found.widen(cells, weights.of(row), weights.of(row));
            }
            Ok(found)
        };
        let mut found = none.clone();
        let tasks = blocks(rows.len(), Run::block_len(rows.len(), rows.width()));
        run.scan(tasks, fold, |later| self.merge(&mut found, later))?;
        Ok(found)
    }
}

/// Quantiles interpolate as NumPy's do, and a weight counts as that many copies of its row.
fn medians_and_spreads<T: Real>(run: &Run, table: Table<'_, T>) -> Result<(Vec<f64>, Vec<f64>)> {
    let Extremes { lightest, weight, .. } = table.pass(run, &Extent)?;
    // Weights below 1 are shares rather than counts: the lightest row stands for one copy.
    let copy = lightest.min(1.0);
    let ranks = [0.25, 0.5, 0.75].map(|share| (weight / copy - 1.0) * share);
    let targets = ranks.map(|rank| [0.5, 1.5].map(|to| (rank.floor() + to) * copy));
    let median_and_spread = |values: Vec<f64>| {
        let quartile =
            |i: usize| values[2 * i] + (values[2 * i + 1] - values[2 * i]) * ranks[i].fract();
        (quartile(1), quartile(2) - quartile(0))
    };
    let columns = quantiles::at_weights(run, table, targets.as_flattened())?;
    let (medians, mut spreads): (Vec<_>, Vec<_>) =
        columns.into_iter().map(median_and_spread).unzip();
    // A column that is mostly one value has no interquartile range, yet must lose its units.
    if spreads.contains(&0.0) {
        let sums = table.pass(run, &Deviate(medians.clone()))?;
        for (spread, sum) in spreads.iter_mut().zip(sums).filter(|pair| *pair.0 == 0.0) {
            *spread = sum / weight;
        }
    }
    Ok((medians, spreads))
}

/// The symmetric matrix that decorrelates standardised rows, and the one that undoes it.
/// A direction without variance maps to zero.
pub fn whitening<T: Real>(
    run: &Run,
    table: Table<'_, T>,
    means: &[f64],
    deviations: &[f64],
) -> Result<(Array2<f64>, Array2<f64>)> {
    let width = table.held.0.width();
    require!(means.len() == width && deviations.len() == width, "one mean for each column");
    run.reserve(
        48.0 * width as f64 * width as f64,
        &format!("whitening {width} columns"),
        "use method='standard'",
    )?;
    let deviations = ArrayView1::from(deviations);
    let products = table.pass(run, &Products { pivot: means.to_vec(), wide: true })?;
    let covariance = &products.slice(s![..width, ..width]) / products[(width, width)];
    let correlation = covariance / deviations / deviations.insert_axis(Axis(1));
    let (values, vectors) = eigen::symmetric(run, &correlation)?;
    // Cells rounded to `T` make noise of their own, in proportion to their size.
    let rounding = (0..width).filter(|&column| correlation[(column, column)] > 0.0).map(|column| {
        (T::epsilon().wide() * (1.0 + means[column].abs() / deviations[column])).powi(2) / 4.0
    });
    let floor = (NOISE * values[0]).max(rounding.fold(0.0, f64::max));
    let raised = |power| {
        let factors = values.mapv(|value| if value > floor { value.powf(power) } else { 0.0 });
        (&vectors.t() * &factors).dot(&vectors).as_standard_layout().into_owned()
    };
    Ok((raised(-0.5), raised(0.5)))
}

/// `(cell - centre) / spread` for every cell, or with `undo`, `cell * spread + centre`.
pub fn apply<T: Real>(
    run: &Run,
    rows: Rows<'_, T>,
    (centres, spreads): (&[f64], &[f64]),
    undo: bool,
) -> Result<Vec<T>> {
    #[inline(always)]
    fn kernel<T: Real>(cells: &[T], centres: &[f64], spreads: &[f64], undo: bool, out: &mut [T]) {
        for (cells, out) in cells.chunks(centres.len()).zip(out.chunks_mut(centres.len())) {
            for ((out, cell), (at, by)) in
                out.iter_mut().zip(cells).zip(centres.iter().zip(spreads))
            {
                *out =
                    T::narrow(if undo { cell.wide() * by + at } else { (cell.wide() - at) / by });
            }
        }
    }
    let width = rows.width();
    require!(centres.len() == width && spreads.len() == width, "one centre for each column");
    let bytes = size_of_val(rows.values()) as f64;
    run.reserve(bytes, "the scaled table", "transform the rows in batches")?;
    let (centres, spreads) =
        (centres.repeat(rows_per_run(width)), spreads.repeat(rows_per_run(width)));
    let len = Run::block_len(rows.len(), width);
    let mut out = zeroed(rows.values().len())?;
    run.each(out.chunks_mut(len * width).enumerate(), |(index, out)| {
        let block = index * len..index * len + out.len() / width;
        rows.require_usable_in(run, block.clone())?;
        let cells = rows.slice(block).values();
        dispatch!(run.simd(), _ => kernel(cells, &centres, &spreads, undo, out));
        Ok(())
    })?;
    Ok(out)
}
