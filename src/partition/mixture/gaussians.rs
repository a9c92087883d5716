//! The parameters of a mixture, and the maximisation half of EM.

use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{MatMut, MatRef, Par, Side};
use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use super::Density;
use crate::numeric::moments::{Moments, scattered_rows};
use crate::numeric::shares::Shares;
use crate::numeric::{Real, Rows};
use crate::run::{Run, blocks};
use crate::{Error, Result};

/// The default floor, as a share of a column's variance.
const RELATIVE_FLOOR: f64 = 1e-6;

/// Which covariances the components may have.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    /// Any, each its own.
    Full,
    /// Any, but one for all.
    Tied,
    /// A variance for each column.
    Diagonal,
    /// One variance for all columns.
    Spherical,
}

impl Shape {
    /// How many cells hold a component's covariance: a whole matrix, or its diagonal.
    pub fn cells(self, width: usize) -> usize {
        if matches!(self, Self::Full | Self::Tied) { width * width } else { width }
    }
}

/// Weighted Gaussians, a row for each. Tied and spherical ones repeat their values.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Gaussians {
    /// They sum to 1.
    pub weights: Array1<f64>,
    /// The means.
    pub means: Array2<f64>,
    /// As many cells as [`Shape::cells`] says.
    pub covariances: Array2<f64>,
    /// The upper Cholesky factors of the precisions, in the same layout.
    pub factors: Array2<f64>,
}

impl Gaussians {
    /// The mixture with these parameters, unless a covariance is not positive definite.
    pub fn new(
        run: &Run,
        weights: Array1<f64>,
        means: Array2<f64>,
        covariances: Array2<f64>,
    ) -> Result<Option<Self>> {
        let (width, matrices) = (means.ncols(), Rows::of(&covariances));
        let mut factors = Array2::zeros(covariances.dim());
        let cells = factors.as_slice_mut().expect("a new array is C-ordered");
        let together = (100_000 / (matrices.width() * width)).max(1);
        let tasks =
            blocks(matrices.len(), together).zip(cells.chunks_mut(together * matrices.width()));
        let done = run.map(tasks, |(block, out)| {
            let mut pairs = block.zip(out.chunks_exact_mut(matrices.width()));
            Ok(pairs.all(|(component, out)| factorise(matrices.row(component), width, out)))
        })?;
        Ok((!done.contains(&false)).then_some(Self { weights, means, covariances, factors }))
    }

    /// The mixture, ready to score rows.
    pub fn density<T: Real>(&self) -> Result<Density<T>> {
        Density::new(&self.weights.to_vec(), Rows::of(&self.means), Rows::of(&self.factors))
    }

    /// Gives the component `order[i]` the number `i`.
    pub fn reorder(&mut self, order: &[usize]) {
        self.weights = self.weights.select(Axis(0), order);
        for rows in [&mut self.means, &mut self.covariances, &mut self.factors] {
            *rows = rows.select(Axis(0), order);
        }
    }
}

/// Whether `covariance` is positive definite.
fn factorise(covariance: &[f64], width: usize, factor: &mut [f64]) -> bool {
    if covariance.len() == width {
        factor
            .iter_mut()
            .zip(covariance)
            .for_each(|(cell, variance)| *cell = 1.0 / variance.sqrt());
    } else {
        let Ok(root) = MatRef::from_column_major_slice(covariance, width, width).llt(Side::Lower)
        else {
            return false;
        };
        // By columns, the inverse of the lower factor is its transpose by rows.
        let inverse = MatMut::from_column_major_slice_mut(factor, width, width);
        invert_lower_triangular(inverse, root.L(), Par::Seq);
    }
    factor.iter().all(|cell| cell.is_finite())
}

/// The mixtures that a fit chooses among.
#[derive(Debug, Clone)]
pub struct Family {
    shape: Shape,
    /// Each column's variance; for a constant column, the mean variance.
    pub variances: Vec<f64>,
    /// What is added to the variances of each column, if not a share of its own.
    floor: Option<Vec<f64>>,
    /// That share of each column's variance.
    default_floor: Vec<f64>,
}

impl Family {
    /// The family for a table with these moments.
    pub fn new(shape: Shape, moments: &Moments, floor: Option<Vec<f64>>) -> Self {
        let typical = Some(moments.typical_variance()).filter(|&mean| mean > 0.0).unwrap_or(1.0);
        let or_typical = |&variance: &f64| if variance > 0.0 { variance } else { typical };
        let variances: Vec<f64> = moments.variances.iter().map(or_typical).collect();
        let default_floor = variances.iter().map(|variance| RELATIVE_FLOOR * variance).collect();
        Self { shape, variances, floor, default_floor }
    }

    /// Lowers the default floor where a distant group or a wild value has made a column's variance
    /// so large that the floor would blur the other rows, as the steps between a few of them show.
    pub fn resolving<T: Real>(mut self, rows: Rows<'_, T>) -> Self {
        for (column, floor) in self.default_floor.iter_mut().enumerate() {
            let cells = scattered_rows(rows.len()).map(|row| rows.row(row)[column].wide());
            let mut cells = Vec::from_iter(cells);
            cells.sort_by(f64::total_cmp);
            cells.dedup();
            let mut steps = Vec::from_iter(cells.windows(2).map(|pair| pair[1] - pair[0]));
            steps.sort_by(f64::total_cmp);
            if let Some(step) = steps.get(steps.len() / 2) {
                *floor = (0.1 * step).powi(2).min(*floor).max(1e-20 * *floor);
            }
        }
        self
    }

    /// Equal components at `means`, each as wide as the table.
    pub fn broad(&self, run: &Run, means: Array2<f64>) -> Result<Gaussians> {
        let (count, width) = means.dim();
        let mut covariances = Array2::zeros((count, self.shape.cells(width)));
        self.add_to_diagonals(&mut covariances, |column| self.variances[column]);
        self.floored(run, Array1::from_elem(count, 1.0 / count as f64), means, covariances)
    }

    /// The likeliest mixture for these shares. A component without any keeps its covariance.
    pub fn maximise(&self, run: &Run, shares: Shares, before: &Gaussians) -> Result<Gaussians> {
        let (means, total) = (shares.means(), shares.weights.sum());
        let Shares { weights, gaps, products: mut covariances, .. } = shares;
        let (width, size) = (means.ncols(), covariances.ncols());
        let cells = covariances.as_slice_mut().expect("arrays made here are C-ordered");
        for (c, (matrix, gaps)) in
            cells.chunks_exact_mut(size).zip(Rows::of(&gaps).iter()).enumerate()
        {
            let per_weight = 1.0 / weights[c];
            if !per_weight.is_finite() {
                matrix.copy_from_slice(Rows::of(&before.covariances).row(c));
                continue;
            }
            let centred = |sum: f64, i: usize, j: usize| {
                let covariance = (sum - gaps[i] * per_weight * gaps[j]) * per_weight;
                if i == j { covariance.max(0.0) } else { covariance }
            };
            for i in 0..width {
                if size == width {
                    matrix[i] = centred(matrix[i], i, i);
                    continue;
                }
                for j in 0..=i {
                    matrix[i * width + j] = centred(matrix[i * width + j], i, j);
                    matrix[j * width + i] = matrix[i * width + j];
                }
            }
        }
        let weights = weights / total;
        if self.shape == Shape::Tied {
            let pooled = (&covariances * &weights.view().insert_axis(Axis(1))).sum_axis(Axis(0));
            covariances.assign(&pooled);
        }
        self.floored(run, weights, means, covariances)
    }

    fn floored(
        &self,
        run: &Run,
        weights: Array1<f64>,
        means: Array2<f64>,
        mut covariances: Array2<f64>,
    ) -> Result<Gaussians> {
        // Rounding can outweigh the floor when a component starts very far from its rows.
        let attempts = if self.floor.is_some() { 1 } else { 16 };
        for attempt in 0..attempts {
            let raised = 100f64.powi(attempt);
            let floor = |column: usize| {
                self.floor
                    .as_ref()
                    .map_or(raised * self.default_floor[column], |given| given[column])
            };
            self.add_to_diagonals(&mut covariances, floor);
            let found = Gaussians::new(run, weights.clone(), means.clone(), covariances.clone())?;
            if let Some(gaussians) = found {
                return Ok(gaussians);
            }
        }
        Err(Error::Invalid(match self.floor {
            Some(_) => {
                "a component collapsed onto too few distinct rows; raise reg_covar, or leave \
                        it out for a floor that suits the table"
                    .into()
            }
            None => "a covariance is beyond the range of floating point; rescale the table".into(),
        }))
    }

    fn add_to_diagonals(&self, covariances: &mut Array2<f64>, extra: impl Fn(usize) -> f64) {
        let width = self.variances.len();
        let step = if covariances.ncols() == width { 1 } else { width + 1 };
        for mut matrix in covariances.rows_mut() {
            (0..width).for_each(|column| matrix[column * step] += extra(column));
            if self.shape == Shape::Spherical {
                let mean = matrix.sum() / width as f64;
                matrix.fill(mean);
            }
        }
    }
}
