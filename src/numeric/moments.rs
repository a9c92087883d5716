//! Sums over columns.

use fearless_simd::dispatch;
use serde::{Deserialize, Serialize};

use super::{Real, Rows, Weights};
use crate::Result;
use crate::run::{Run, blocks};

/// How many rows are read as one, so that a narrow table still fills the vectors.
pub fn rows_per_run(width: usize) -> usize {
    if width >= 256 { 1 } else { (256 / width).next_power_of_two() }
}

/// The weighted mean and the population variance of each column.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Moments {
    /// The means.
    pub means: Vec<f64>,
    /// The variances; exactly 0 for a constant column.
    pub variances: Vec<f64>,
    /// The sum of the weights.
    pub weight: f64,
}

impl Moments {
    /// Measures a table in one pass. `pivot` is a point amid the rows, such as a [`median_row`]:
    /// sums of squares about it do not cancel.
    pub fn about<T: Real>(
        run: &Run,
        rows: Rows<'_, T>,
        weights: Weights<'_>,
        pivot: &[f64],
    ) -> Result<Self> {
        let weight = weights.total(rows.len());
        let [sums, squares] = column_sums(run, rows, weights, pivot, |gap| [gap, gap * gap])?;
        let shifts = sums.iter().map(|sum| sum / weight);
        let variance = |(shift, square): (f64, f64)| (square / weight - shift * shift).max(0.0);
        Ok(Self {
            means: shifts.clone().zip(pivot).map(|(shift, pivot)| pivot + shift).collect(),
            variances: shifts.zip(squares).map(variance).collect(),
            weight,
        })
    }

    /// The number of columns that are not constant.
    pub fn varying_columns(&self) -> usize {
        self.variances.iter().filter(|&&variance| variance > 0.0).count()
    }

    /// The mean variance of the columns that vary: the unit of relative tolerances.
    pub fn typical_variance(&self) -> f64 {
        self.variances.iter().sum::<f64>() / self.varying_columns().max(1) as f64
    }
}

/// A few rows from all over a table, at a step that no periodic layout shares.
pub fn scattered_rows(len: usize) -> impl Iterator<Item = usize> + Clone {
    const GOLDEN: f64 = 0.618_033_988_749_895;
    let count = (len / 16).clamp(7, 63).min(len);
    (0..count).map(move |i| match count == len {
        true => i,
        false => ((i as f64 * GOLDEN).fract() * len as f64) as usize,
    })
}

/// Each column's median over [`scattered_rows`]: a cheap centre that no wild value can move.
pub fn median_row<T: Real>(rows: Rows<'_, T>) -> Vec<f64> {
    let sample: Vec<&[T]> = scattered_rows(rows.len()).map(|row| rows.row(row)).collect();
    let mut cells = vec![0.0; sample.len().max(1)];
    let middle = cells.len() / 2;
    let median = |column| {
        cells.iter_mut().zip(&sample).for_each(|(cell, row)| *cell = T::wide(row[column]));
        *cells.select_nth_unstable_by(middle, f64::total_cmp).1
    };
    (0..rows.width()).map(median).collect()
}

/// For each of the `N` values of `terms(cell - pivot)`, its weighted sum down every column.
pub fn column_sums<T: Real, const N: usize>(
    run: &Run,
    rows: Rows<'_, T>,
    weights: Weights<'_>,
    pivot: &[f64],
    terms: impl Fn(f64) -> [f64; N] + Sync,
) -> Result<[Vec<f64>; N]> {
    let width = rows.width();
    let pivots = pivot.repeat(if weights.given().is_some() { 1 } else { rows_per_run(width) });
    let mut totals = [(); N].map(|()| vec![0.0; width]);
    let fold = |block: std::ops::Range<usize>| {
        let mut sums = vec![[0.0; N]; pivots.len()];
        let weights = Weights::new(weights.given().map(|all| &all[block.clone()]), block.len())?;
        let cells = rows.slice(block).values();
        dispatch!(run.simd(), _ => add_terms(cells, weights, &pivots, &terms, &mut sums));
        Ok(sums)
    };
    run.scan(blocks(rows.len(), Run::block_len(rows.len(), width / 2)), fold, |sums| {
        for sums in sums.chunks_exact(width) {
            for (term, totals) in totals.iter_mut().enumerate() {
                totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum[term]);
            }
        }
    })?;
    Ok(totals)
}

#[inline(always)]
fn add_terms<T: Real, const N: usize>(
    cells: &[T],
    weights: Weights<'_>,
    pivots: &[f64],
    terms: &impl Fn(f64) -> [f64; N],
    sums: &mut [[f64; N]],
) {
    for (index, cells) in cells.chunks(pivots.len()).enumerate() {
        let weight = weights.of(index);
        for ((sums, cell), pivot) in sums.iter_mut().zip(cells).zip(pivots) {
            for (sum, term) in sums.iter_mut().zip(terms(cell.wide() - pivot)) {
                *sum += weight * term;
            }
        }
    }
}
