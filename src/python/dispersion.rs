//! Dispersion.

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::arrays::{Floats, labels_of, rows_of, weights_of, with_rows};
use super::run::PyRun;
use crate::evaluate;
use crate::numeric::Weights;

/// The weighted sum of distances from rows to `centres`, or else to their clusters' means.
#[pyfunction]
fn dispersion(
    py: Python<'_>,
    run: &PyRun,
    x: Floats<'_>,
    weights: Option<PyReadonlyArray1<'_, f64>>,
    labels: PyReadonlyArray1<'_, i32>,
    centres: Option<PyReadonlyArray2<'_, f64>>,
    squared: bool,
) -> PyResult<f64> {
    let (labels, centres) = (labels_of(&labels)?, centres.as_ref().map(rows_of).transpose()?);
    with_rows!(x, rows => {
        let table = (rows, weights_of(&weights, rows.len())?);
        run.call(py, |run| evaluate::dispersion::dispersion(run, table, labels, centres, squared))
    })
}

/// The mean of the rows with each label below `clusters`.
#[pyfunction]
fn cluster_means<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'_>,
    labels: PyReadonlyArray1<'_, i32>,
    clusters: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let labels = labels_of(&labels)?;
    let means = with_rows!(x, rows => {
        let table = (rows, Weights::default());
        run.call(py, |run| evaluate::dispersion::cluster_means(run, table, labels, clusters))
    })?;
    Ok(means.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(cluster_means, module)?)?;
    module.add_function(wrap_pyfunction!(dispersion, module)?)
}
