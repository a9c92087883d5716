//! Principal components.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{Floats, weights_of, with_rows};
use super::parts::PyParts;
use super::run::PyRun;
use crate::embed::pca::{self, Keep, Solver};
use crate::fit::Table;

/// The first `count` components, or without a count, enough for `share` of the variance.
#[pyfunction]
fn fit_pca<'py>(
    run: &Bound<'py, PyRun>,
    x: Floats<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    count: Option<usize>,
    share: f64,
    iterate: Option<bool>,
    parts: Option<PyParts>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, run) = (run.py(), run.get());
    let keep = count.map_or(Keep::Share(share), Keep::Count);
    let (found, solver) = with_rows!(x, rows => {
        let held = (rows, weights_of(&weights, rows.len())?);
        let solver = match parts {
            Some(_) => Solver::Covariance,
            None => Solver::choose(rows.len(), rows.width(), keep, iterate),
        };
        (run.call_with(py, parts, |run, parts| pca::fit(run, Table { held, parts }, keep, solver))?, solver)
    });
    let result = PyDict::new(py);
    result.set_item("mean", found.mean.into_pyarray(py))?;
    result.set_item("axes", found.axes.into_pyarray(py))?;
    result.set_item("squares", found.squares.into_pyarray(py))?;
    result.set_item("total", found.column_squares.sum())?;
    result.set_item("weight", found.weight)?;
    result.set_item("solver", format!("{solver:?}").to_lowercase())?;
    Ok(result)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_pca, module)?)
}
