//! Bringing columns to a common scale.

use fearless_simd::dispatch;
use ndarray::{Array2, ArrayView1, Axis};

use crate::numeric::moments::{Moments, column_sums, median_row, rows_per_run};
use crate::numeric::{Real, Rows, Weights, eigen, products};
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
    (rows, weights): (Rows<'_, T>, Weights<'_>),
    method: Method,
) -> Result<(Vec<f64>, Vec<f64>)> {
    rows.require_usable(run)?;
    let counted = (0..rows.len()).find(|&row| weights.of(row) > 0.0);
    require!(counted.is_some(), "the table has no rows");
    // With weights, a median might come from rows that do not count, and miss a constant.
    let pivot = match (weights.given(), counted) {
        (Some(_), Some(row)) => rows.row(row).iter().map(|cell| cell.wide()).collect(),
        _ => median_row(rows),
    };
    let moments = || Moments::about(run, rows, weights, &pivot);
    let (centres, spreads): (Vec<f64>, Vec<f64>) = match method {
        Method::Standard => {
            let Moments { means, variances, .. } = moments()?;
            (means, variances.into_iter().map(f64::sqrt).collect())
        }
        Method::MeanAbsolute => {
            let Moments { means, weight, .. } = moments()?;
            let [sums] = column_sums(run, rows, weights, &means, |gap| [gap.abs()])?;
            (means, sums.into_iter().map(|sum| sum / weight).collect())
        }
        Method::Robust => {
            let each = |column| Ok(median_and_spread(rows, weights, column));
            run.map(0..rows.width(), each)?.into_iter().unzip()
        }
        Method::Range => ranges(run, rows, weights)?.into_iter().map(|(a, b)| (a, b - a)).unzip(),
    };
    Ok((
        centres,
        spreads.into_iter().map(|spread| if spread > 0.0 { spread } else { 1.0 }).collect(),
    ))
}

fn ranges<T: Real>(run: &Run, rows: Rows<'_, T>, weights: Weights<'_>) -> Result<Vec<(f64, f64)>> {
    let none = vec![(f64::INFINITY, f64::NEG_INFINITY); rows.width()];
    let widen = |range: &mut (f64, f64), (low, high): (f64, f64)| {
        range.0 = if low < range.0 { low } else { range.0 };
        range.1 = if high > range.1 { high } else { range.1 };
    };
    let fold = |block: std::ops::Range<usize>| {
        let mut ranges = none.clone();
        for row in block.filter(|&row| weights.of(row) > 0.0) {
            let cells = rows.row(row).iter().map(|cell| (cell.wide(), cell.wide()));
            ranges.iter_mut().zip(cells).for_each(|(range, cell)| widen(range, cell));
        }
        Ok(ranges)
    };
    let mut ranges = none.clone();
    run.scan(blocks(rows.len(), Run::block_len(rows.len(), rows.width())), fold, |more| {
        ranges.iter_mut().zip(more).for_each(|(range, more)| widen(range, more));
    })?;
    Ok(ranges)
}

/// Quantiles interpolate as NumPy's do, and a weight counts as that many copies of its row.
fn median_and_spread<T: Real>(
    rows: Rows<'_, T>,
    weights: Weights<'_>,
    column: usize,
) -> (f64, f64) {
    let mut cells: Vec<(f64, f64)> = (0..rows.len())
        .map(|row| (rows.row(row)[column].wide(), weights.of(row)))
        .filter(|cell| cell.1 > 0.0)
        .collect();
    // Weights below 1 are shares rather than counts: the lightest row stands for one copy.
    let copy = cells.iter().map(|cell| cell.1).fold(1.0, f64::min);
    let total: f64 = cells.iter().map(|cell| cell.1).sum();
    let mut quantile = |share: f64| {
        let rank = (total / copy - 1.0) * share;
        let [below, above] = [0.5, 1.5].map(|to| at_weight(&mut cells, (rank.floor() + to) * copy));
        below + (above - below) * rank.fract()
    };
    let (median, spread) = (quantile(0.5), quantile(0.75) - quantile(0.25));
    // A column that is mostly one value has no interquartile range, yet must lose its units.
    let deviation =
        || cells.iter().map(|cell| cell.1 * (cell.0 - median).abs()).sum::<f64>() / total;
    (median, if spread > 0.0 { spread } else { deviation() })
}

/// The value at which the running weight of the sorted `cells` passes `target`.
fn at_weight(mut cells: &mut [(f64, f64)], mut target: f64) -> f64 {
    loop {
        let (below, middle, above) =
            cells.select_nth_unstable_by(cells.len() / 2, |a, b| a.0.total_cmp(&b.0));
        let weight_below: f64 = below.iter().map(|cell| cell.1).sum();
        if target < weight_below && !below.is_empty() {
            cells = below;
        } else if target < weight_below + middle.1 || above.is_empty() {
            return middle.0;
        } else {
            target -= weight_below + middle.1;
            cells = above;
        }
    }
}

/// The symmetric matrix that decorrelates standardised rows, and the one that undoes it.
/// A direction without variance maps to zero.
pub fn whitening<T: Real>(
    run: &Run,
    table: (Rows<'_, T>, Weights<'_>),
    means: &[f64],
    deviations: &[f64],
) -> Result<(Array2<f64>, Array2<f64>)> {
    let width = table.0.width();
    require!(means.len() == width && deviations.len() == width, "one mean for each column");
    run.reserve(
        48.0 * width as f64 * width as f64,
        &format!("whitening {width} columns"),
        "use method='standard'",
    )?;
    let deviations = ArrayView1::from(deviations);
    let correlation =
        products::covariance(run, table, means)? / deviations / deviations.insert_axis(Axis(1));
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
