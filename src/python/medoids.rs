//! k-medoids.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arrays::{labels_array, weights_of};
use super::dissimilarity::PyDissimilarity;
use super::run::PyRun;
use crate::partition::medoids::{self, Problem};

type Numbers<'py> = Bound<'py, PyArray1<i32>>;

/// The medoids' rows, the labels, the cost, and how many rows the swaps were scored on.
#[pyfunction]
fn fit_medoids<'py>(
    py: Python<'py>,
    run: &PyRun,
    dissimilarity: PyDissimilarity<'_>,
    weights: Option<PyReadonlyArray1<'_, f64>>,
    clusters: usize,
    starts: usize,
    sample_size: Option<usize>,
) -> PyResult<(Numbers<'py>, Numbers<'py>, f64, usize)> {
    let dissimilarity = &*dissimilarity.open()?;
    let weights = weights_of(&weights, dissimilarity.len())?;
    let problem = Problem { clusters, starts, sample_size };
    let found = run.call(py, |run| medoids::fit(run, dissimilarity, weights, problem))?;
    Ok((
        labels_array(py, found.rows),
        labels_array(py, found.labels),
        found.cost,
        found.searched_rows,
    ))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_medoids, module)?)
}
