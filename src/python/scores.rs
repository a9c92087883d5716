//! Scores of a clustering.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arrays::{Floats, labels_of, with_rows};
use super::dissimilarity::PyDissimilarity;
use super::run::PyRun;
use crate::evaluate::{separation, silhouette};

/// The silhouette of each row.
#[pyfunction]
fn silhouettes<'py>(
    py: Python<'py>,
    run: &PyRun,
    dissimilarity: PyDissimilarity<'_>,
    labels: PyReadonlyArray1<'_, i32>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (dissimilarity, labels) = (&*dissimilarity.open()?, labels_of(&labels)?);
    Ok(run.call(py, |run| silhouette::samples(run, dissimilarity, labels))?.into_pyarray(py))
}

#[pyfunction]
fn calinski_harabasz(
    py: Python<'_>,
    run: &PyRun,
    x: Floats<'_>,
    labels: PyReadonlyArray1<'_, i32>,
) -> PyResult<f64> {
    let labels = labels_of(&labels)?;
    with_rows!(x, rows => run.call(py, |run| separation::calinski_harabasz(run, rows, labels)))
}

#[pyfunction]
fn davies_bouldin(
    py: Python<'_>,
    run: &PyRun,
    x: Floats<'_>,
    labels: PyReadonlyArray1<'_, i32>,
) -> PyResult<f64> {
    let labels = labels_of(&labels)?;
    with_rows!(x, rows => run.call(py, |run| separation::davies_bouldin(run, rows, labels)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(calinski_harabasz, module)?)?;
    module.add_function(wrap_pyfunction!(davies_bouldin, module)?)?;
    module.add_function(wrap_pyfunction!(silhouettes, module)?)
}
