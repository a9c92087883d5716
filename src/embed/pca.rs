//! Principal components, from the smaller of a table's two Gram matrices.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
use serde::{Deserialize, Serialize};

use crate::fit::passes::{Pass, RowPass};
use crate::fit::{Step, Table};
use crate::numeric::eigen::{self, Leading, Pairs};
use crate::numeric::moments::{Moments, median_row};
use crate::numeric::products::{self, Centred, Pieces, Transposed, WithRoots};
use crate::numeric::{Real, Rows, Weights, tridiagonal};
use crate::run::Run;
use crate::{Result, require};

/// How many components to keep.
#[derive(Debug, Clone, Copy)]
pub enum Keep {
    /// This many.
    Count(usize),
    /// The fewest that hold more than this share of the variance.
    Share(f64),
}

/// How the components are found.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Solver {
    /// From the products of the columns, in one pass.
    Covariance,
    /// From the products of the rows.
    Gram,
    /// By passes over the table, with no square matrix.
    Lanczos,
}

impl Solver {
    /// The quickest solver for a shape. `iterate` allows or forbids [`Self::Lanczos`] outright.
    pub fn choose(rows: usize, width: usize, keep: Keep, iterate: Option<bool>) -> Self {
        let pays = |count| rows.min(width) > 600 + 40 * Leading::block(count);
        match keep {
            Keep::Count(count) if iterate.unwrap_or(pays(count)) => Self::Lanczos,
            _ if rows < width => Self::Gram,
            _ => Self::Covariance,
        }
    }
}

/// A fitted model. Sums of squares are not yet divided by the weight.
#[derive(Debug, Clone, Default)]
pub struct Components {
    /// The mean of each column.
    pub mean: Vec<f64>,
    /// The components, as orthonormal rows.
    pub axes: Array2<f64>,
    /// The sum of squares along each; exactly 0 where it is only rounding noise.
    pub squares: Array1<f64>,
    /// The sum of squares of each column.
    pub column_squares: Array1<f64>,
    /// The sum of the weights.
    pub weight: f64,
}

/// The pass of PCA: the products of the columns less a pivot, which need only lie amid the rows,
/// bordered by their sums and the weight.
#[derive(Serialize, Deserialize)]
pub struct Products {
    /// What is taken from each row.
    pub pivot: Vec<f64>,
    /// Whether to multiply in `f64` rather than in the rows' own type.
    pub wide: bool,
}

impl Pass for Products {
    const NAME: &str = "products";
    type Stats = Array2<f64>;

    fn merge(&self, products: &mut Array2<f64>, later: Array2<f64>) {
        *products += &later;
    }
}

impl RowPass for Products {
    fn over<T: Real>(&self, run: &Run, table: (Rows<'_, T>, Weights<'_>)) -> Result<Array2<f64>> {
        let table = WithRoots(Centred { rows: table.0, weights: table.1, centre: &self.pivot });
        match self.wide {
            true => products::crossed::<f64>(run, &table),
            false => products::crossed::<T>(run, &table),
        }
    }
}

/// PCA as a [`Step`] that is done after one pass.
pub struct Decompose<'a> {
    /// The run that solves the eigenproblem.
    pub run: &'a Run,
    /// How many components to keep.
    pub keep: Keep,
    /// That of the [`Products`].
    pub pivot: &'a [f64],
}

impl Step for Decompose<'_> {
    type Model = Components;
    type Stats = Array2<f64>;

    fn advance(&self, model: &mut Components, products: Array2<f64>) -> Result<f64> {
        let width = self.pivot.len();
        let (sums, weight) = (products.slice(s![width, ..width]), products[(width, width)]);
        let shift = &sums / weight;
        let scatter =
            Array2::from_shape_fn((width, width), |(i, j)| products[(i, j)] - sums[i] * shift[j]);
        let (squares, axes) = leading_of(self.run, &scatter, self.keep)?;
        let column_squares = scatter.diag().mapv(|square| square.max(0.0));
        let mean = (shift + ArrayView1::from(self.pivot)).to_vec();
        *model = Components { mean, axes, squares, column_squares, weight };
        Ok(0.0)
    }
}

/// The principal components of a table. One in parts always takes [`Solver::Covariance`].
pub fn fit<T: Real>(
    run: &Run,
    table: Table<'_, T>,
    keep: Keep,
    solver: Solver,
) -> Result<Components> {
    let ((rows, weights), is_held) = (table.held, table.parts.is_none());
    let solver = if is_held { solver } else { Solver::Covariance };
    let side = if is_held { rows.len().min(rows.width()) } else { rows.width() };
    let count = if let Keep::Count(count) = keep { count } else { side };
    require!((1..=side).contains(&count), "n_components must be from 1 to {side}");
    let square = if solver == Solver::Lanczos { 0.0 } else { 6.0 * (side as f64).powi(2) };
    let thin = 4.0 * Leading::block(count) as f64 * (rows.width() + side) as f64;
    run.reserve(
        8.0 * (square + thin),
        &format!("PCA of {} rows and {} columns", rows.len(), rows.width()),
        "ask for a small whole number of components",
    )?;
    // With weights, a median might come from rows that do not count.
    let pivot = match weights.given().and_then(|all| all.iter().position(|&weight| weight > 0.0)) {
        Some(row) => rows.row(row).iter().map(|cell| cell.wide()).collect(),
        None => median_row(rows),
    };
    let mut found = None;
    if is_held && size_of::<T>() < size_of::<f64>() {
        found = solve::<T, T>(run, table, &pivot, keep, solver)?
            .filter(Components::outweighs_f32_rounding);
    }
    if found.is_none() {
        found = solve::<T, f64>(run, table, &pivot, keep, solver)?;
    }
    let Some(mut components) = found else {
        return Err(crate::Error::Invalid("the weighted sums overflow; rescale the table".into()));
    };
    components.silence_noise(T::epsilon().wide());
    components.axes.rows_mut().into_iter().for_each(eigen::orient);
    Ok(components)
}

/// `None` if the squares overflow `E`.
fn solve<T: Real, E: Real>(
    run: &Run,
    table: Table<'_, T>,
    pivot: &[f64],
    keep: Keep,
    solver: Solver,
) -> Result<Option<Components>> {
    let (rows, weights) = table.held;
    // A bad cell spoils its column's sum of squares, which spares clean tables a search for one.
    let fits = |squares: ArrayView1<'_, f64>| {
        let usable = squares.iter().all(|&square| square <= E::LARGEST.wide().min(1e30));
        if !usable {
            rows.require_usable(run)?;
        }
        Ok(usable || (size_of::<E>() == size_of::<f64>() && squares.sum().is_finite()))
    };
    if solver == Solver::Covariance {
        let wide = size_of::<E>() == size_of::<f64>();
        let products = table.pass(run, &Products { pivot: pivot.to_vec(), wide })?;
        if !fits(products.diag())? {
            return Ok(None);
        }
        let mut components = Components::default();
        Decompose { run, keep, pivot }.advance(&mut components, products)?;
        return Ok(Some(components));
    }
    rows.require_usable(run)?;
    let Moments { means, variances, weight } = Moments::about(run, rows, weights, pivot)?;
    let column_squares = Array1::from(variances) * weight;
    if !fits(column_squares.view())? {
        return Ok(None);
    }
    let centred = Centred { rows, weights, centre: &means };
    let (squares, axes) = from_products::<E>(run, &centred, keep, solver)?;
    Ok(Some(Components { mean: means, axes, squares, column_squares, weight }))
}

/// The solvers that work with the centred table itself.
fn from_products<E: Real>(
    run: &Run,
    table: &dyn Pieces<E>,
    keep: Keep,
    solver: Solver,
) -> Result<Pairs> {
    let (len, width) = table.shape();
    let forward = |v: ArrayView2<'_, f64>| products::times(run, table, v, &vec![0.0; v.ncols()]);
    let back = |v: ArrayView2<'_, f64>| products::transposed_times(run, table, v);
    let (squares, vectors) = match (solver, keep) {
        (Solver::Lanczos, Keep::Count(count)) => {
            let tolerance = (100.0 * E::epsilon().wide()).max(1e-7);
            // Only components whose variances all but tie can be unsettled after so many passes.
            let search = Leading { size: len.min(width), count, tolerance, most_passes: 20 };
            let apply = |v: ArrayView2<'_, f64>| match len < width {
                true => forward(back(v)?.view()),
                false => back(forward(v)?.view()),
            };
            search.solve(run, &apply)?.0
        }
        _ => leading_of(run, &products::crossed(run, &Transposed(table))?, keep)?,
    };
    if len >= width {
        return Ok((squares, vectors));
    }
    let mut axes = back(vectors.t())?.t().as_standard_layout().into_owned();
    let found = squares.iter().take_while(|&&square| square > 1e-13 * squares[0]).count();
    for mut axis in axes.rows_mut().into_iter().take(found) {
        axis /= axis.dot(&axis).sqrt();
    }
    // Directions without variance are arbitrary, but must complete an orthonormal set.
    let mut complete = found;
    while complete < axes.nrows() {
        run.check()?;
        let used = axes.slice(s![..complete, ..]).map_axis(Axis(0), |cells| cells.dot(&cells));
        let freest = (0..width).min_by(|&a, &b| used[a].total_cmp(&used[b]));
        let unit = Array2::from_shape_fn((1, width), |(_, j)| f64::from(Some(j) == freest));
        complete = eigen::extend_basis(&mut axes, complete, unit).max(complete + 1);
    }
    Ok((squares, axes))
}

/// The leading pairs of a matrix of products.
fn leading_of(run: &Run, matrix: &Array2<f64>, keep: Keep) -> Result<Pairs> {
    let size = matrix.nrows();
    if let Keep::Count(count) = keep
        && size > 40
        && size > 4 * count
    {
        // Past this many passes, the tridiagonal form would have been quicker.
        let most_passes = (size / Leading::block(count)).pow(2) / 200;
        if size > 600 && most_passes >= 15 {
            let (rows, zeros) = (Rows::of(matrix), vec![0.0; size]);
            let pieces = Centred { rows, weights: Weights::default(), centre: &zeros };
            let apply =
                |v: ArrayView2<'_, f64>| products::times::<f64, f64>(run, &pieces, v, &zeros);
            let search =
                Leading { size, count, tolerance: 1e-9, most_passes: most_passes.min(size / 30) };
            if let (pairs, true) = search.solve(run, &apply)? {
                return Ok(pairs);
            }
        }
        return tridiagonal::leading(run, matrix, count);
    }
    let pairs = eigen::symmetric(run, matrix)?;
    let count = match keep {
        Keep::Count(count) => count,
        Keep::Share(share) => {
            let mut wanting = share * matrix.diag().sum();
            let short = pairs.0.iter().take_while(|&&value| {
                wanting -= value;
                wanting >= 0.0 && value > 0.0
            });
            (short.count() + 1).min(size)
        }
    };
    Ok(eigen::first(count, pairs))
}

impl Components {
    /// What the sum of squares along `axis` would be if no column cancelled another. Rounding
    /// errors are in proportion to it.
    fn uncancelled(&self, axis: ArrayView1<'_, f64>) -> f64 {
        axis.iter().zip(&self.column_squares).map(|(cell, square)| cell * cell * square).sum()
    }

    fn outweighs_f32_rounding(&self) -> bool {
        let least = (1e-25 * self.weight).max(1e-5 * self.squares[0]);
        (self.axes.rows().into_iter().zip(&self.squares))
            .all(|(axis, &square)| square > least.max(1e-3 * self.uncancelled(axis)))
    }

    /// Sets to zero what the rounding of the cells, with this `epsilon`, or of the solver explains.
    fn silence_noise(&mut self, epsilon: f64) {
        let rounding: Vec<f64> = (self.mean.iter().zip(&self.column_squares))
            .map(|(mean, &square)| match square > 0.0 {
                true => epsilon * epsilon * (mean * mean * self.weight + square) / 4.0,
                false => 0.0,
            })
            .collect();
        let solver = 4.0 * f64::EPSILON * self.squares[0];
        for i in 0..self.squares.len() {
            let axis = self.axes.row(i);
            let cells: f64 = axis.iter().zip(&rounding).map(|(cell, by)| cell * cell * by).sum();
            if self.squares[i] <= cells + solver + 1e-13 * self.uncancelled(axis) {
                self.squares[i] = 0.0;
            }
        }
    }
}
