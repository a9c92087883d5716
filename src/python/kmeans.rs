//! k-means, the genetic search, and what their centres can answer.

use std::time::Duration;

use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{
    Floats, labels_array, labels_of, matrix, owned, rows_of, weights_of, with_rows,
};
use super::parts::PyParts;
use super::run::PyRun;
use crate::dissimilarity::prepare;
use crate::fit::summary::SampleSize;
use crate::fit::{Metric, Table};
use crate::partition::genetic;
use crate::partition::kmeans::{self, Memory, Partition, Problem, Start};
use crate::{Error, nearest, require};

impl FromPyObject<'_, '_> for Metric {
    type Error = PyErr;

    fn extract(name: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match name.extract()? {
            "euclidean" => Ok(Self::Euclidean),
            "cosine" => Ok(Self::Cosine),
            "manhattan" => Ok(Self::Manhattan),
            other => Err(Error::Invalid(format!("centres have no metric {other:?}")).into()),
        }
    }
}

/// [`Problem`], as the Python package spells it.
#[derive(FromPyObject)]
pub struct PyProblem<'py> {
    n_clusters: usize,
    centres: Option<PyReadonlyArray2<'py, f64>>,
    random_start: bool,
    metric: Metric,
    max_iter: usize,
    tol: f64,
    sample_size: Option<usize>,
}

impl From<PyProblem<'_>> for Problem {
    fn from(problem: PyProblem<'_>) -> Self {
        Self {
            clusters: problem.n_clusters,
            start: match problem.centres {
                Some(centres) => Start::Given(owned(&centres)),
                None if problem.random_start => Start::Random,
                None => Start::PlusPlus,
            },
            metric: problem.metric,
            max_iter: problem.max_iter,
            tolerance: problem.tol,
            sample_size: problem.sample_size.map_or(SampleSize::Auto, SampleSize::Rows),
        }
    }
}

pub fn describe<T: Element>(
    py: Python<'_>,
    partition: Partition<T>,
) -> PyResult<Bound<'_, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("centres", partition.centres.into_pyarray(py))?;
    fields.set_item("labels", labels_array(py, partition.labels))?;
    fields.set_item("sizes", partition.sizes.into_pyarray(py))?;
    fields.set_item("inertia", partition.inertia)?;
    fields.set_item("iterations", partition.outcome.iterations)?;
    fields.set_item("converged", partition.outcome.converged)?;
    fields.set_item("searched_rows", partition.searched_rows)?;
    Ok(fields)
}

/// Fit k-means.
#[pyfunction]
fn fit_kmeans<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    problem: PyProblem<'py>,
    n_init: Option<usize>,
    parts: Option<PyParts>,
) -> PyResult<Bound<'py, PyDict>> {
    let problem = problem.into();
    with_rows!(x, rows => {
        let held = (rows, weights_of(&weights, rows.len())?);
        describe(py, run.call_with(py, parts, |run, parts| kmeans::fit(run, Table { held, parts }, &problem, n_init))?)
    })
}

/// [`genetic::Options`], as the Python package spells them.
#[derive(FromPyObject)]
struct PyBreeding {
    population_size: Option<usize>,
    max_generations: Option<usize>,
    mutation_rate: f64,
    time_limit: Option<f64>,
}

/// Run the genetic search. Also returns the best and mean cost of each generation.
#[pyfunction]
fn fit_genetic<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    problem: PyProblem<'py>,
    breeding: PyBreeding,
    parts: Option<PyParts>,
) -> PyResult<(Bound<'py, PyDict>, Bound<'py, PyAny>)> {
    let problem = problem.into();
    let options = genetic::Options {
        population: breeding.population_size,
        generations: breeding.max_generations,
        mutation_rate: breeding.mutation_rate,
        time_limit: breeding.time_limit.and_then(|limit| Duration::try_from_secs_f64(limit).ok()),
    };
    with_rows!(x, rows => {
        let held = (rows, weights_of(&weights, rows.len())?);
        let (partition, history) = run.call_with(py, parts, |run, parts| genetic::fit(run, Table { held, parts }, &problem, &options))?;
        let costs = history.iter().flat_map(|&(best, mean)| [best, mean]).collect();
        Ok((describe(py, partition)?, matrix(py, costs, history.len())))
    })
}

/// Take a batch of rows into the centres. Also returns those unrounded, and their weights.
#[pyfunction]
fn absorb_batch<'py>(
    run: &PyRun,
    x: Floats<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    centres: PyReadonlyArray2<'py, f64>,
    sizes: Vec<f64>,
    metric: Metric,
) -> PyResult<(Bound<'py, PyDict>, Bound<'py, PyAny>, Vec<f64>)> {
    let (py, mut memory) = (centres.py(), Memory { centres: owned(&centres), weights: sizes });
    let partition = with_rows!(x, rows => {
        let table = (rows, weights_of(&weights, rows.len())?);
        describe(py, run.call(py, |run| memory.absorb(run, table, metric))?)?
    });
    Ok((partition, memory.centres.into_pyarray(py).into_any(), memory.weights))
}

/// The rows scaled to length 1.
#[pyfunction]
fn unit_rows<'py>(py: Python<'py>, run: &PyRun, x: Floats<'py>) -> PyResult<Bound<'py, PyAny>> {
    with_rows!(x, rows => {
        let scale = |run: &_| rows.require_usable(run).and_then(|()| prepare::unit_rows(run, rows.into(), false));
        Ok(matrix(py, run.call(py, scale)?, rows.len()))
    })
}

/// The squared distance from each row to the centre that `labels` gives it.
#[pyfunction]
fn squares_to_centres<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    centres: PyReadonlyArray2<'py, f64>,
    labels: PyReadonlyArray1<'py, i32>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (centres, labels) = (rows_of(&centres)?, labels_of(&labels)?);
    let squares = with_rows!(x, rows => run.call(py, |run| {
        nearest::require_matching(rows, centres)?;
        let named = labels.iter().all(|&label| (label as usize) < centres.len());
        require!(named && labels.len() == rows.len(), "each row must have a centre");
        nearest::squared_distances(run, rows, centres, labels)
    }))?;
    Ok(squares.into_pyarray(py))
}

/// The nearest centre of each row and, if asked for, the row's cost there.
#[pyfunction]
#[pyo3(signature = (run, x, centres, measure, metric = Metric::Euclidean))]
#[expect(clippy::type_complexity, reason = "a pair of arrays")]
fn nearest_centres<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    centres: PyReadonlyArray2<'py, f64>,
    measure: bool,
    metric: Metric,
) -> PyResult<(Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<f64>>)> {
    let centres = rows_of(&centres)?;
    let (labels, distances) = with_rows!(x, rows => run.call(py, |run| {
        let labels = metric.labels(run, rows, centres)?;
        let measured = if measure { &labels[..] } else { &[] };
        let distances = metric.costs(run, rows, centres, measured)?;
        Ok((labels, distances))
    }))?;
    Ok((labels_array(py, labels), distances.into_pyarray(py)))
}

/// The distance from every row to every centre.
#[pyfunction]
fn distances_to_centres<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    centres: PyReadonlyArray2<'py, f64>,
) -> PyResult<Bound<'py, PyAny>> {
    let centres = rows_of(&centres)?;
    with_rows!(x, rows => {
        let distances = run.call(py, |run| nearest::distances_to_all(run, rows, centres))?;
        Ok(matrix(py, distances, rows.len()))
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_kmeans, module)?)?;
    module.add_function(wrap_pyfunction!(fit_genetic, module)?)?;
    module.add_function(wrap_pyfunction!(absorb_batch, module)?)?;
    module.add_function(wrap_pyfunction!(unit_rows, module)?)?;
    module.add_function(wrap_pyfunction!(squares_to_centres, module)?)?;
    module.add_function(wrap_pyfunction!(nearest_centres, module)?)?;
    module.add_function(wrap_pyfunction!(distances_to_centres, module)?)
}
