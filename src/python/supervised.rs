//! Feature selection, local regression and outliers.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{Floats, labels_array, labels_of, matrix, rows_of, with_rows};
use super::run::PyRun;
use crate::fit::genetic::Plan;
use crate::outliers::{self, samples};
use crate::regress::{clusters, local};
use crate::select::{self, Correlations, stepwise};

type Doubles<'py> = PyReadonlyArray1<'py, f64>;
type Labels<'py> = Bound<'py, PyArray1<i32>>;

/// A population and the most generations, as a [`Plan`].
fn plan((population, generations): (usize, usize)) -> Plan {
    let population = population.max(2);
    Plan {
        population,
        generations,
        patience: 20 * population,
        fruitless_restarts: 1,
        time_limit: None,
    }
}

/// Stepwise regression. A step is its column, whether that entered, F, p and R².
#[pyfunction]
fn fit_stepwise<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    y: Doubles<'py>,
    rules: (bool, f64, f64, usize),
) -> PyResult<Bound<'py, PyDict>> {
    let ((start_full, enter, remove, most), y) = (rules, y.as_slice()?);
    let rules = stepwise::Rules { start_full, enter, remove, most };
    let found = with_rows!(x, rows => run.call(py, |run| {
        stepwise::select(run, &Correlations::of(run, rows, y)?, rules)
    }))?;
    let steps: Vec<_> = found.steps.iter().map(|s| (s.column, s.entered, s.f, s.p, s.r2)).collect();
    let result = PyDict::new(py);
    result.set_item("steps", steps)?;
    result.set_item("chosen", found.chosen)?;
    result.set_item("slopes", found.slopes.into_pyarray(py))?;
    result.set_item("intercept", found.intercept)?;
    Ok(result)
}

/// The `count` best columns, their merit, and every column's relevance.
#[pyfunction]
fn select_features<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    y: Doubles<'py>,
    classes: bool,
    count: usize,
    effort: (usize, usize),
) -> PyResult<(Vec<usize>, f64, Vec<f64>)> {
    let y = y.as_slice()?;
    with_rows!(x, rows => run.call(py, |run| {
        let table = Correlations::of(run, rows, y)?;
        let relevance = if classes { table.relevance_to_classes(rows, y) } else { table.relevance() };
        let (chosen, merit) = select::genetic::select(run, &table, &relevance, count, &plan(effort))?;
        Ok((chosen, merit, relevance))
    }))
}

/// Local linear predictions: a row for each query, and a column for each ridge.
#[pyfunction]
fn predict_locally<'py>(
    py: Python<'py>,
    run: &PyRun,
    known: (PyReadonlyArray2<'py, f64>, Doubles<'py>),
    queries: PyReadonlyArray2<'py, f64>,
    members: PyReadonlyArray2<'py, usize>,
    weights: PyReadonlyArray2<'py, f64>,
    ridges: Vec<f64>,
) -> PyResult<Bound<'py, PyAny>> {
    let near = local::Neighbourhoods {
        rows: rows_of(&known.0)?,
        response: known.1.as_slice()?,
        queries: rows_of(&queries)?,
        members: rows_of(&members)?,
        weights: rows_of(&weights)?,
    };
    Ok(matrix(py, run.call(py, |run| local::predict(run, near, &ridges))?, near.queries.len()))
}

/// Evolve a clustered regression.
#[pyfunction]
fn fit_cluster_regression<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    y: Doubles<'py>,
    count: usize,
    effort: (usize, usize),
) -> PyResult<Bound<'py, PyDict>> {
    let (y, plan) = (y.as_slice()?, plan(effort));
    let model =
        with_rows!(x, rows => run.call(py, |run| clusters::fit(run, (rows, y), count, &plan)))?;
    let result = PyDict::new(py);
    result.set_item("centres", model.centres.into_pyarray(py))?;
    result.set_item("weights", model.weights.into_pyarray(py))?;
    result.set_item("slopes", model.slopes.into_pyarray(py))?;
    result.set_item("intercepts", model.intercepts.into_pyarray(py))?;
    result.set_item("labels", labels_array(py, model.labels))?;
    result.set_item("searched_rows", model.searched_rows)?;
    Ok(result)
}

/// The nearest centre of each row, with the columns multiplied by `weights`.
#[pyfunction]
fn nearest_weighted<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    centres: PyReadonlyArray2<'py, f64>,
    weights: Doubles<'py>,
) -> PyResult<Labels<'py>> {
    let (centres, weights) = (rows_of(&centres)?, weights.as_slice()?);
    let labels = with_rows!(x, rows => run.call(py, |run| {
        rows.require_usable(run)?;
        clusters::assign(run, rows, centres, weights)
    }))?;
    Ok(labels_array(py, labels))
}

/// The columns as `float32` rows, given a centre and a factor for each. A NaN becomes 0.
#[pyfunction]
fn gauged<'py>(
    py: Python<'py>,
    run: &PyRun,
    columns: Vec<Doubles<'py>>,
    affine: Vec<(f64, f64)>,
) -> PyResult<Bound<'py, PyAny>> {
    let columns: Vec<&[f64]> = columns.iter().map(|c| c.as_slice()).collect::<Result<_, _>>()?;
    let cells = run.call(py, |run| outliers::gauge::gauged(run, &columns, &affine))?;
    Ok(matrix(py, cells, columns[0].len()))
}

/// Each row's mean distance to the nearest in each `size` rows of `drawn`, and the owner to blame.
#[pyfunction]
fn isolation<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: PyReadonlyArray2<'py, f32>,
    drawn: PyReadonlyArray2<'py, f32>,
    size: usize,
    owners: PyReadonlyArray1<'py, i32>,
) -> PyResult<(Bound<'py, PyArray1<f64>>, Labels<'py>)> {
    let (rows, drawn, owners) = (rows_of(&x)?, rows_of(&drawn)?, labels_of(&owners)?);
    let (scores, blamed) =
        run.call(py, |run| samples::isolation(run, rows, (drawn, size), owners))?;
    Ok((scores.into_pyarray(py), labels_array(py, blamed)))
}

/// The owner of the columns in which each row differs most from its `near` ones of `others`.
#[pyfunction]
fn blame<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: PyReadonlyArray2<'py, f32>,
    others: PyReadonlyArray2<'py, f32>,
    near: PyReadonlyArray2<'py, usize>,
    owners: PyReadonlyArray1<'py, i32>,
) -> PyResult<Labels<'py>> {
    let (rows, near) = ((rows_of(&x)?, rows_of(&others)?), rows_of(&near)?);
    let owners = labels_of(&owners)?;
    Ok(labels_array(py, run.call(py, |run| samples::blame(run, rows, near, owners))?))
}

/// The matrix that turns a row into its deviations from the best fit without `count` rows.
#[pyfunction]
fn trimmed_fit<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: PyReadonlyArray2<'py, f64>,
    floors: Doubles<'py>,
    regress: bool,
    count: usize,
    effort: (usize, usize),
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (rows, floors) = (rows_of(&x)?, floors.as_slice()?);
    let problem = outliers::genetic::Problem { rows, floors, regress, count };
    let plan = Plan { patience: 4 * effort.0, ..plan(effort) };
    Ok(run.call(py, |run| outliers::genetic::search(run, problem, &plan))?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_stepwise, module)?)?;
    module.add_function(wrap_pyfunction!(select_features, module)?)?;
    module.add_function(wrap_pyfunction!(predict_locally, module)?)?;
    module.add_function(wrap_pyfunction!(fit_cluster_regression, module)?)?;
    module.add_function(wrap_pyfunction!(nearest_weighted, module)?)?;
    module.add_function(wrap_pyfunction!(gauged, module)?)?;
    module.add_function(wrap_pyfunction!(isolation, module)?)?;
    module.add_function(wrap_pyfunction!(blame, module)?)?;
    module.add_function(wrap_pyfunction!(trimmed_fit, module)?)
}
