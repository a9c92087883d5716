//! k-modes and k-prototypes, and the coding of categories.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{labels_array, owned, weights_of};
use super::parts::PyParts;
use super::run::PyRun;
use crate::fit::summary::SampleSize;
use crate::numeric::{Weights, codes};
use crate::partition::prototypes::{self, Mixed, Options, Prototypes};

/// Codes and numbers: a row for each column of a table, or for each centre.
type Pair<'py> = (PyReadonlyArray2<'py, u32>, PyReadonlyArray2<'py, f64>);

fn prototypes_of((modes, means): &Pair<'_>) -> Prototypes {
    Prototypes { modes: owned(modes), means: owned(means) }
}

/// [`Options`], as the Python package spells them.
#[derive(FromPyObject)]
struct PyOptions<'py> {
    n_clusters: usize,
    centres: Option<Pair<'py>>,
    gamma: Option<f64>,
    n_init: usize,
    max_iter: usize,
    sample_size: Option<usize>,
}

/// A row of codes for each column of `keys`, and the row in which each code first appears.
#[pyfunction]
#[expect(clippy::type_complexity, reason = "a pair of arrays")]
fn factorize<'py>(
    py: Python<'py>,
    run: &PyRun,
    keys: PyReadonlyArray2<'py, u64>,
) -> PyResult<(Bound<'py, PyArray2<u32>>, Vec<Vec<usize>>)> {
    let keys = keys.as_array();
    let (codes, firsts) = run.call(py, |run| codes::factorize(run, keys))?;
    Ok((codes.into_pyarray(py), firsts))
}

/// Fit k-prototypes, of which k-modes is the case without numbers.
#[pyfunction]
fn fit_prototypes<'py>(
    py: Python<'py>,
    run: &PyRun,
    columns: Pair<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    options: PyOptions<'py>,
    parts: Option<PyParts>,
) -> PyResult<Bound<'py, PyDict>> {
    let columns = (columns.0.as_array(), columns.1.as_array());
    let mut table = Mixed::new(columns, weights_of(&weights, columns.0.ncols())?, 1.0)?;
    let gamma = options.gamma;
    let options = Options {
        clusters: options.n_clusters,
        start: options.centres.as_ref().map(prototypes_of),
        starts: options.n_init,
        max_iter: options.max_iter,
        sample_size: options.sample_size.map_or(SampleSize::Auto, SampleSize::Rows),
    };
    let fit = run.call_with(py, parts, |run, parts| {
        table.gamma = gamma.unwrap_or_else(|| table.balanced_gamma());
        prototypes::fit(run, &table, parts, &options)
    })?;
    let fields = PyDict::new(py);
    fields.set_item("modes", fit.centres.modes.into_pyarray(py))?;
    fields.set_item("centres", fit.centres.means.into_pyarray(py))?;
    fields.set_item("gamma", table.gamma)?;
    fields.set_item("labels", labels_array(py, fit.labels))?;
    fields.set_item("inertia", fit.inertia)?;
    fields.set_item("iterations", fit.outcome.iterations)?;
    fields.set_item("converged", fit.outcome.converged)?;
    fields.set_item("searched_rows", fit.searched_rows)?;
    Ok(fields)
}

/// The nearest prototype of each row, and its cost there.
#[pyfunction]
#[expect(clippy::type_complexity, reason = "a pair of arrays")]
fn nearest_prototypes<'py>(
    py: Python<'py>,
    run: &PyRun,
    columns: Pair<'py>,
    centres: Pair<'py>,
    gamma: f64,
) -> PyResult<(Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<f64>>)> {
    let table =
        Mixed::new((columns.0.as_array(), columns.1.as_array()), Weights::default(), gamma)?;
    let centres = prototypes_of(&centres);
    let (labels, costs) = run.call(py, |run| table.nearest(run, &centres))?;
    Ok((labels_array(py, labels), costs.into_pyarray(py)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(factorize, module)?)?;
    module.add_function(wrap_pyfunction!(fit_prototypes, module)?)?;
    module.add_function(wrap_pyfunction!(nearest_prototypes, module)?)
}
