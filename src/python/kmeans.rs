//! k-means, the genetic search, and what their centres can answer.

use std::time::Duration;

use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{Floats, labels_array, matrix, rows_of, weights_of, with_rows};
use super::run::PyRun;
use crate::fit::summary::SampleSize;
use crate::nearest;
use crate::partition::genetic;
use crate::partition::kmeans::{self, Partition, Problem, Start};

/// [`Problem`], as the Python package spells it.
#[derive(FromPyObject)]
struct PyProblem<'py> {
    n_clusters: usize,
    centres: Option<PyReadonlyArray2<'py, f64>>,
    random_start: bool,
    max_iter: usize,
    tol: f64,
    sample_size: Option<usize>,
}

impl From<PyProblem<'_>> for Problem {
    fn from(problem: PyProblem<'_>) -> Self {
        Self {
            clusters: problem.n_clusters,
            start: match problem.centres {
                Some(centres) => Start::Given(centres.as_array().as_standard_layout().into_owned()),
                None if problem.random_start => Start::Random,
                None => Start::PlusPlus,
            },
            max_iter: problem.max_iter,
            tolerance: problem.tol,
            sample_size: problem.sample_size.map_or(SampleSize::Auto, SampleSize::Rows),
        }
    }
}

fn describe<T: Element>(py: Python<'_>, partition: Partition<T>) -> PyResult<Bound<'_, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("centres", partition.centres.into_pyarray(py))?;
    fields.set_item("labels", labels_array(py, partition.labels))?;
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
) -> PyResult<Bound<'py, PyDict>> {
    let problem = problem.into();
    with_rows!(x, rows => {
        let table = (rows, weights_of(&weights, rows.len())?);
        describe(py, run.call(py, |run| kmeans::fit(run, table, &problem, n_init))?)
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
) -> PyResult<(Bound<'py, PyDict>, Bound<'py, PyAny>)> {
    let problem = problem.into();
    let options = genetic::Options {
        population: breeding.population_size,
        generations: breeding.max_generations,
        mutation_rate: breeding.mutation_rate,
        time_limit: breeding.time_limit.and_then(|limit| Duration::try_from_secs_f64(limit).ok()),
    };
    with_rows!(x, rows => {
        let table = (rows, weights_of(&weights, rows.len())?);
        let (partition, history) = run.call(py, |run| genetic::fit(run, table, &problem, &options))?;
        let costs = history.iter().flat_map(|&(best, mean)| [best, mean]).collect();
        Ok((describe(py, partition)?, matrix(py, costs, history.len())))
    })
}

/// The nearest centre of each row and, if asked for, the squared distance to it.
#[pyfunction]
#[expect(clippy::type_complexity, reason = "a pair of arrays")]
fn nearest_centres<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    centres: PyReadonlyArray2<'py, f64>,
    measure: bool,
) -> PyResult<(Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<f64>>)> {
    let centres = rows_of(&centres)?;
    let (labels, distances) = with_rows!(x, rows => run.call(py, |run| {
        let labels = nearest::labels(run, rows, centres)?;
        let measured = if measure { &labels[..] } else { &[] };
        let distances = nearest::squared_distances(run, rows, centres, measured)?;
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
    module.add_function(wrap_pyfunction!(nearest_centres, module)?)?;
    module.add_function(wrap_pyfunction!(distances_to_centres, module)?)
}
