//! Scaling and linear maps.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{Floats, matrix, rows_of, weights_of, with_rows};
use super::parts::PyParts;
use super::run::PyRun;
use crate::fit::Table;
use crate::numeric::products;
use crate::scaling::{self, Method};

type Pair<'py, A> = (Bound<'py, A>, Bound<'py, A>);

/// Each column's centre and spread.
#[pyfunction]
fn measure_columns<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    method: &str,
    parts: Option<PyParts>,
) -> PyResult<Pair<'py, PyArray1<f64>>> {
    let method = match method {
        "standard" => Method::Standard,
        "mean_absolute" => Method::MeanAbsolute,
        "robust" => Method::Robust,
        "range" => Method::Range,
        _ => return Err(PyValueError::new_err(format!("unknown method {method:?}"))),
    };
    let (centres, spreads) = with_rows!(x, rows => {
        let held = (rows, weights_of(&weights, rows.len())?);
        run.call_with(py, parts, |run, parts| scaling::measure(run, Table { held, parts }, method))?
    });
    Ok((centres.into_pyarray(py), spreads.into_pyarray(py)))
}

/// The matrix that decorrelates standardised rows, and the one that undoes it.
#[pyfunction]
fn whitening<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    means: Vec<f64>,
    deviations: Vec<f64>,
    parts: Option<PyParts>,
) -> PyResult<Pair<'py, PyArray2<f64>>> {
    let (forward, back) = with_rows!(x, rows => {
        let held = (rows, weights_of(&weights, rows.len())?);
        run.call_with(py, parts, |run, parts| scaling::whitening(run, Table { held, parts }, &means, &deviations))?
    });
    Ok((forward.into_pyarray(py), back.into_pyarray(py)))
}

/// `(x - centres) / spreads`, or with `undo`, `x * spreads + centres`.
#[pyfunction]
fn scale_columns<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    centres: Vec<f64>,
    spreads: Vec<f64>,
    undo: bool,
) -> PyResult<Bound<'py, PyAny>> {
    with_rows!(x, rows => {
        let cells = run.call(py, |run| scaling::apply(run, rows, (&centres, &spreads), undo))?;
        Ok(matrix(py, cells, rows.len()))
    })
}

/// `(x - before) @ factors + after`.
#[pyfunction]
fn project<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    before: Vec<f64>,
    factors: PyReadonlyArray2<'py, f64>,
    after: Vec<f64>,
) -> PyResult<Bound<'py, PyAny>> {
    let factors = rows_of(&factors)?;
    with_rows!(x, rows => {
        let cells = run.call(py, |run| products::project(run, rows, &before, factors, &after))?;
        Ok(matrix(py, cells, rows.len()))
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(measure_columns, module)?)?;
    module.add_function(wrap_pyfunction!(whitening, module)?)?;
    module.add_function(wrap_pyfunction!(scale_columns, module)?)?;
    module.add_function(wrap_pyfunction!(project, module)?)
}
