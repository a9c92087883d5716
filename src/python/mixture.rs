//! Gaussian mixtures.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{Floats, labels_array, matrix, owned, rows_of, weights_of, with_rows};
use super::parts::PyParts;
use super::run::PyRun;
use crate::fit::Table;
use crate::partition::kmeans::Start;
use crate::partition::mixture::{self, Density, Fit, Options, Shape, Split};

/// [`Options`], as the Python package spells them.
#[derive(FromPyObject)]
struct PyOptions<'py> {
    n_components: usize,
    covariance_type: String,
    reg_covar: Option<Vec<f64>>,
    max_iter: usize,
    tol: Option<f64>,
    n_init: usize,
    init_params: String,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    means: Option<PyReadonlyArray2<'py, f64>>,
    covariances: Option<PyReadonlyArray2<'py, f64>>,
}

impl From<PyOptions<'_>> for Options {
    fn from(options: PyOptions<'_>) -> Self {
        Self {
            components: options.n_components,
            shape: match &*options.covariance_type {
                "tied" => Shape::Tied,
                "diag" => Shape::Diagonal,
                "spherical" => Shape::Spherical,
                _ => Shape::Full,
            },
            floor: options.reg_covar,
            max_iter: options.max_iter,
            tolerance: options.tol,
            starts: options.n_init,
            split: match (&options.means, &*options.init_params) {
                (Some(means), _) => Split::Nearest(Start::Given(owned(means))),
                (_, "k-means++") => Split::Nearest(Start::PlusPlus),
                (_, "random_from_data") => Split::Nearest(Start::Random),
                (_, "random") => Split::Random,
                _ => Split::KMeans,
            },
            weights: options.weights.map(|weights| weights.as_array().to_owned()),
            covariances: options.covariances.as_ref().map(owned),
        }
    }
}

/// Fit a mixture.
#[pyfunction]
fn fit_mixture<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    options: PyOptions<'py>,
    parts: Option<PyParts>,
) -> PyResult<Bound<'py, PyDict>> {
    let options = options.into();
    let Fit { gaussians, labels, history, outcome } = with_rows!(x, rows => {
        let held = (rows, weights_of(&weights, rows.len())?);
        run.call_with(py, parts, |run, parts| mixture::fit(run, Table { held, parts }, &options))?
    });
    let fields = PyDict::new(py);
    fields.set_item("weights", gaussians.weights.into_pyarray(py))?;
    fields.set_item("means", gaussians.means.into_pyarray(py))?;
    fields.set_item("covariances", gaussians.covariances.into_pyarray(py))?;
    fields.set_item("factors", gaussians.factors.into_pyarray(py))?;
    fields.set_item("labels", labels_array(py, labels))?;
    fields.set_item("history", history)?;
    fields.set_item("converged", outcome.converged)?;
    Ok(fields)
}

/// The `"labels"`, `"probabilities"` or `"log_densities"` of rows under a mixture.
#[pyfunction]
fn ask_mixture<'py>(
    run: &PyRun,
    x: Floats<'py>,
    weights: PyReadonlyArray1<'py, f64>,
    means: PyReadonlyArray2<'py, f64>,
    factors: PyReadonlyArray2<'py, f64>,
    question: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let py = weights.py();
    with_rows!(x, rows => {
        let density = Density::new(weights.as_slice()?, rows_of(&means)?, rows_of(&factors)?)?;
        Ok(match question {
            "labels" => labels_array(py, run.call(py, |run| density.labels(run, rows))?).into_any(),
            "probabilities" => matrix(py, run.call(py, |run| density.probabilities(run, rows))?, rows.len()),
            _ => run.call(py, |run| density.log_densities(run, rows))?.into_pyarray(py).into_any(),
        })
    })
}

/// The inverses of square matrices, a row for each, unless one is not positive definite.
#[pyfunction]
fn invert_positive<'py>(
    run: &PyRun,
    matrices: PyReadonlyArray2<'py, f64>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (py, rows) = (matrices.py(), rows_of(&matrices)?);
    let inverses = run.call(py, |run| crate::numeric::cholesky::invert_each(run, rows))?;
    Ok(inverses.map(|cells| matrix(py, cells, rows.len())))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(invert_positive, module)?)?;
    module.add_function(wrap_pyfunction!(fit_mixture, module)?)?;
    module.add_function(wrap_pyfunction!(ask_mixture, module)?)
}
