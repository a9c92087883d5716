//! All that a selection needs to know of a table: how its columns and its response correlate.

use std::ops::Range;

use ndarray::{Array1, Array2, s};

use crate::numeric::moments::{Moments, median_row};
use crate::numeric::multiply::Padded;
use crate::numeric::products::{Centred, Pieces, WithRoots, crossed};
use crate::numeric::{Real, Rows, Weights};
use crate::run::Run;
use crate::{Result, require};

/// A table with more columns than this, and than rows, has only the needed pairs measured.
const MOST_COLUMNS_ALWAYS_PAIRED: usize = 1000;

/// The correlations among the columns and the response, which comes last. Those of a constant
/// column are 0, even with itself.
pub struct Correlations {
    /// The number of rows.
    pub len: usize,
    /// The means.
    pub means: Vec<f64>,
    /// The roots of the sums of squares about the means.
    pub spreads: Vec<f64>,
    pairs: Pairs,
}

enum Pairs {
    All(Array2<f64>),
    /// Each column as a row, centred and of length 1.
    OnDemand(Array2<f64>),
}

impl Correlations {
    /// Measures `rows` and their `response`.
    pub fn of<T: Real>(run: &Run, rows: Rows<'_, T>, response: &[f64]) -> Result<Self> {
        let (len, width) = (rows.len(), rows.width());
        require!(len > 0 && response.len() == len, "there must be one response for each row");
        let on_demand = width > len.max(MOST_COLUMNS_ALWAYS_PAIRED);
        let cells = width as f64 * if on_demand { len as f64 } else { 4.0 * width as f64 };
        run.reserve(8.0 * cells, "the correlations of the columns", "use fewer columns")?;
        let pivot = [median_row(rows), median_row(Rows::new(response, 1))].concat();
        if on_demand {
            return Self::of_wide(run, rows, response, &pivot);
        }
        let centred = Centred { rows, weights: Weights::default(), centre: &pivot[..width] };
        let sums = crossed(run, &Joined { centred, response, pivot: pivot[width] })?;
        if !sums.diag().iter().all(|&sum| sum < 1e280) {
            rows.require_usable(run)?;
        }
        let place = |column| column + usize::from(column == width);
        let shifts: Vec<f64> = (0..=width).map(|j| sums[(width, place(j))] / len as f64).collect();
        let about_means = |i, j| sums[(place(i), place(j))] - len as f64 * shifts[i] * shifts[j];
        let spreads: Vec<f64> = (0..=width).map(|j| about_means(j, j).max(0.0).sqrt()).collect();
        let pairs = Array2::from_shape_fn((width + 1, width + 1), |(i, j)| {
            about_means(i, j) * reciprocal(spreads[i]) * reciprocal(spreads[j])
        });
        let means = pivot.iter().zip(shifts).map(|(pivot, shift)| pivot + shift).collect();
        Ok(Self { len, means, spreads, pairs: Pairs::All(pairs) })
    }

    fn of_wide<T: Real>(
        run: &Run,
        rows: Rows<'_, T>,
        response: &[f64],
        pivot: &[f64],
    ) -> Result<Self> {
        let (len, width, weights) = (rows.len(), rows.width(), Weights::default());
        rows.require_usable(run)?;
        let x = Moments::about(run, rows, weights, &pivot[..width])?;
        let y = Moments::about(run, Rows::new(response, 1), weights, &pivot[width..])?;
        let means = [x.means, y.means].concat();
        let variances = x.variances.iter().chain(&y.variances);
        let spreads: Vec<f64> = variances.map(|variance| (variance * len as f64).sqrt()).collect();
        let units = Array2::from_shape_fn((width + 1, len), |(j, i)| {
            let cell = rows.row(i).get(j).map_or(response[i], |cell| cell.wide());
            (cell - means[j]) * reciprocal(spreads[j])
        });
        Ok(Self { len, means, spreads, pairs: Pairs::OnDemand(units) })
    }

    /// The number of columns, which is also the place of the response.
    pub fn width(&self) -> usize {
        self.means.len() - 1
    }

    /// The correlations of one column with every column and the response.
    pub fn with(&self, column: usize) -> Array1<f64> {
        match &self.pairs {
            Pairs::All(pairs) => pairs.row(column).to_owned(),
            Pairs::OnDemand(units) => units.dot(&units.row(column)),
        }
    }

    /// The correlations among some columns.
    pub fn among(&self, run: &Run, columns: &[usize]) -> Result<Array2<f64>> {
        match &self.pairs {
            Pairs::All(pairs) => {
                let size = columns.len();
                Ok(Array2::from_shape_fn((size, size), |(i, j)| pairs[(columns[i], columns[j])]))
            }
            Pairs::OnDemand(units) => {
                let table = Array2::from_shape_fn((self.len, columns.len()), |(i, j)| {
                    units[(columns[j], i)]
                });
                let (rows, centre) = (Rows::of(&table), &vec![0.0; columns.len()]);
                crossed::<f64>(run, &Centred { rows, weights: Weights::default(), centre })
            }
        }
    }

    /// How strongly each column goes with the response, from 0 to 1.
    pub fn relevance(&self) -> Vec<f64> {
        self.with(self.width()).slice(s![..-1]).iter().map(|r| r.abs().min(1.0)).collect()
    }

    /// The same for a response that numbers classes from 0: the correlation ratio.
    pub fn relevance_to_classes<T: Real>(&self, rows: Rows<'_, T>, classes: &[f64]) -> Vec<f64> {
        let count = classes.iter().fold(0, |count, &class| count.max(class as usize + 1));
        let (mut sizes, mut sums) = (vec![0.0; count], Array2::zeros((count, rows.width())));
        for (row, &class) in rows.iter().zip(classes) {
            sizes[class as usize] += 1.0;
            let gaps = row.iter().zip(&self.means).map(|(cell, mean)| cell.wide() - mean);
            sums.row_mut(class as usize).iter_mut().zip(gaps).for_each(|(sum, gap)| *sum += gap);
        }
        let ratio = |(sums, &spread): (ndarray::ArrayView1<'_, f64>, &f64)| {
            let between = sums.iter().zip(&sizes).map(|(sum, &size)| sum * sum * reciprocal(size));
            (between.sum::<f64>().sqrt() * reciprocal(spread)).min(1.0)
        };
        sums.columns().into_iter().zip(&self.spreads).map(ratio).collect()
    }
}

fn reciprocal(value: f64) -> f64 {
    if value > 0.0 { 1.0 / value } else { 0.0 }
}

/// The centred rows, a column of ones, and the centred response: one pass gives every sum.
struct Joined<'a, T> {
    centred: Centred<'a, T>,
    response: &'a [f64],
    pivot: f64,
}

impl<T: Real> Pieces<f64> for Joined<'_, T> {
    fn shape(&self) -> (usize, usize) {
        (self.response.len(), self.centred.rows.width() + 2)
    }

    fn fill(&self, run: &Run, rows: Range<usize>, columns: Range<usize>, out: &mut Padded<f64>) {
        let last = columns.end - 1;
        WithRoots(self.centred).fill(run, rows.clone(), 0..last, out);
        for (slot, value) in self.response[rows].iter().enumerate() {
            out.row_mut(slot)[last] = value - self.pivot;
        }
    }
}
