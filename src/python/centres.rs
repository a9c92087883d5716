//! The other methods that place centres: fuzzy, bisecting, threshold, competitive and the map.

use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{Floats, labels_array, matrix, owned, rows_of, weights_of, with_rows};
use super::kmeans::{PyProblem, describe};
use super::parts::PyParts;
use super::run::PyRun;
use crate::fit::Table;
use crate::hierarchy::tree::Tree;
use crate::partition::competitive::{Contest, Units};
use crate::partition::fuzzy::{self, Fuzzy};
use crate::partition::map::{self, Grid, Kohonen};
use crate::partition::{bisecting, threshold};

type RowWeights<'py> = Option<PyReadonlyArray1<'py, f64>>;
type Doubles<'py> = PyReadonlyArray2<'py, f64>;
type Fields<'py> = Bound<'py, PyDict>;

/// Fit fuzzy c-means. Also returns the spread, the objective and the sum of squared memberships.
#[pyfunction]
fn fit_fuzzy<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    weights: RowWeights<'py>,
    problem: PyProblem<'py>,
    fuzziness: f64,
    parts: Option<PyParts>,
) -> PyResult<(Fields<'py>, f64, f64, f64)> {
    let problem = problem.into();
    with_rows!(x, rows => {
        let held = (rows, weights_of(&weights, rows.len())?);
        let (partition, fuzzy, pull) = run.call_with(py, parts, |run, parts| fuzzy::fit(run, Table { held, parts }, &problem, fuzziness))?;
        Ok((describe(py, partition)?, fuzzy.spread, pull.objective, pull.crispness))
    })
}

/// Each row's membership of each cluster.
#[pyfunction]
fn fuzzy_memberships<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    centres: Doubles<'py>,
    fuzziness: f64,
    spread: f64,
) -> PyResult<Bound<'py, PyAny>> {
    let (fuzzy, centres) = (Fuzzy { fuzziness, spread }, rows_of(&centres)?);
    with_rows!(x, rows => {
        Ok(matrix(py, run.call(py, |run| fuzzy.memberships(run, rows, centres))?, rows.len()))
    })
}

/// Fit bisecting k-means. Also returns the merges, and the centres of all nodes.
#[pyfunction]
fn fit_bisecting<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    weights: RowWeights<'py>,
    problem: PyProblem<'py>,
    n_init: Option<usize>,
    by_weight: bool,
) -> PyResult<(Fields<'py>, Vec<f64>, Bound<'py, PyAny>)> {
    let options = bisecting::Options { problem: problem.into(), starts: n_init, by_weight };
    with_rows!(x, rows => {
        let table = (rows, weights_of(&weights, rows.len())?);
        let (partition, splits) = run.call(py, |run| bisecting::fit(run, table, &options))?;
        let centres = splits.centres.into_pyarray(py).into_any();
        Ok((describe(py, partition)?, splits.merges.into_flattened(), centres))
    })
}

/// The leaf that each row reaches by taking the nearer centre at every split.
#[pyfunction]
fn descend_splits<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    merges: Doubles<'py>,
    centres: Doubles<'py>,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    let (tree, centres) = (Tree::new(merges.as_slice()?.as_chunks().0)?, rows_of(&centres)?);
    let labels =
        with_rows!(x, rows => run.call(py, |run| bisecting::labels(run, rows, tree, centres)));
    Ok(labels_array(py, labels?))
}

/// Cover the rows with few centres.
#[pyfunction]
fn fit_threshold<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    threshold: f64,
) -> PyResult<Fields<'py>> {
    with_rows!(x, rows => describe(py, run.call(py, |run| threshold::fit(run, rows, threshold))?))
}

/// Train new units until they rest. Also returns their wins.
#[pyfunction]
fn fit_competitive<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    problem: PyProblem<'py>,
    rate: Option<f64>,
) -> PyResult<(Fields<'py>, Vec<f64>)> {
    let problem = problem.into();
    with_rows!(x, rows => {
        let (partition, wins) = run.call(py, |run| Contest { rate }.fit(run, rows, &problem))?;
        Ok((describe(py, partition)?, wins))
    })
}

/// Show rows to units once. Also returns the units' exact centres, and their wins.
#[pyfunction]
fn resume_competitive<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    centres: Doubles<'py>,
    wins: Vec<f64>,
    rate: Option<f64>,
) -> PyResult<(Fields<'py>, Bound<'py, PyAny>, Vec<f64>)> {
    let units = Units { centres: owned(&centres), wins };
    with_rows!(x, rows => {
        let (partition, units) = run.call(py, |run| Contest { rate }.resume(run, rows, &units))?;
        Ok((describe(py, partition)?, units.centres.into_pyarray(py).into_any(), units.wins))
    })
}

/// What a map is told, as the Python package spells it.
#[derive(FromPyObject)]
struct PyTraining<'py> {
    shape: (usize, usize),
    hexagonal: bool,
    sigma: (f64, f64),
    max_iter: usize,
    centres: Option<Doubles<'py>>,
}

/// Train a map. Also returns its U-matrix, and its quantization and topographic errors.
#[pyfunction]
fn fit_map<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    weights: RowWeights<'py>,
    training: PyTraining<'py>,
    parts: Option<PyParts>,
) -> PyResult<(Fields<'py>, Vec<f64>, f64, f64)> {
    let PyTraining { shape: (rows, columns), hexagonal, sigma, max_iter: epochs, centres } =
        training;
    let (grid, start) = (Grid { rows, columns, hexagonal }, centres.as_ref().map(owned));
    with_rows!(x, rows => {
        let held = (rows, weights_of(&weights, rows.len())?);
        let map = run.call_with(py, parts, |run, parts| map::fit(&Kohonen { run, grid, sigma, epochs }, Table { held, parts }, start))?;
        Ok((describe(py, map.partition)?, map.u_matrix, map.quantization_error, map.topographic_error))
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_fuzzy, module)?)?;
    module.add_function(wrap_pyfunction!(fuzzy_memberships, module)?)?;
    module.add_function(wrap_pyfunction!(fit_bisecting, module)?)?;
    module.add_function(wrap_pyfunction!(descend_splits, module)?)?;
    module.add_function(wrap_pyfunction!(fit_threshold, module)?)?;
    module.add_function(wrap_pyfunction!(fit_competitive, module)?)?;
    module.add_function(wrap_pyfunction!(resume_competitive, module)?)?;
    module.add_function(wrap_pyfunction!(fit_map, module)?)
}
