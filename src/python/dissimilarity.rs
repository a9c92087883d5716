//! Dissimilarities: the one argument that stands for them, and whole matrices.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{self, Floats, with_rows};
use super::run::PyRun;
use crate::dissimilarity::precomputed::{self, Layout, Precomputed};
use crate::dissimilarity::{
    Dissimilarity, Gower, Metric, Subset, matrix, measure, neighbours as search, prepare,
};
use crate::numeric::AnyRows;
use crate::run::Run;

/// Python's `covey.dissimilarity.Dissimilarity`, whose cells the intake has checked.
///
/// A binding takes one as an argument, and hands `&*argument.open()?` to its method.
#[derive(FromPyObject)]
pub struct PyDissimilarity<'py> {
    formula: String,
    rows: Floats<'py>,
    targets: Option<Floats<'py>>,
    power: f64,
    columns: Vec<(f64, bool, bool, bool)>,
    members: Option<PyReadonlyArray1<'py, u32>>,
}

impl PyDissimilarity<'_> {
    /// The dissimilarities, borrowed from the arrays.
    pub fn open(&self) -> PyResult<Box<dyn Dissimilarity + '_>> {
        let whole = self.open_whole()?;
        let Some(members) = &self.members else { return Ok(whole) };
        Ok(Box::new(Subset { whole, members: members.as_slice()? }))
    }

    fn open_whole(&self) -> PyResult<Box<dyn Dissimilarity + '_>> {
        let metric = match self.formula.as_str() {
            "euclidean" => Metric::Euclidean,
            "sqeuclidean" => Metric::SquaredEuclidean,
            "manhattan" => Metric::Manhattan,
            "chebyshev" => Metric::Chebyshev,
            "minkowski" => Metric::Minkowski(self.power),
            "cosine" => Metric::Cosine,
            "haversine" => Metric::Haversine,
            "hamming" => Metric::Hamming,
            "jaccard" => Metric::Jaccard,
            "gower" => Metric::Gower(Gower::new(&self.columns)?),
            stored => {
                let layout = layout_named(stored)?;
                return with_rows!(self.rows, rows => Ok(Box::new(Precomputed::new(rows, layout)?)));
            }
        };
        let targets = self.targets.as_ref().map(any_rows).transpose()?;
        Ok(measure(metric, any_rows(&self.rows)?, targets)?)
    }
}

fn any_rows<'a>(floats: &'a Floats<'_>) -> PyResult<AnyRows<'a>> {
    with_rows!(*floats, rows => Ok(rows.into()))
}

fn layout_named(name: &str) -> PyResult<Layout> {
    match name {
        "full" => Ok(Layout::Full),
        "upper" => Ok(Layout::Upper),
        "condensed" => Ok(Layout::Condensed),
        _ => Err(PyValueError::new_err(format!("there is no formula {name:?}"))),
    }
}

/// Rows in the form that `metric` measures.
#[pyfunction]
fn prepare_rows<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'_>,
    metric: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let rows = any_rows(&x)?;
    let cells = run.call(py, |run| match metric {
        "haversine" => prepare::sphere_points(run, rows),
        "jaccard" => prepare::flag_words(run, rows),
        _ => prepare::unit_rows(run, rows, metric == "correlation"),
    })?;
    Ok(arrays::matrix(py, cells, rows.len()))
}

/// Refuse a square matrix that is no dissimilarity, and say whether it is exactly symmetric.
#[pyfunction]
fn check_square(py: Python<'_>, run: &PyRun, x: Floats<'_>) -> PyResult<bool> {
    Ok(with_rows!(x, rows => run.call(py, |run| precomputed::check_square(run, rows)))?
        == Layout::Full)
}

/// Refuse a matrix with an entry that is NaN, infinite or negative.
#[pyfunction]
fn check_cells(py: Python<'_>, run: &PyRun, x: Floats<'_>, layout: &str) -> PyResult<()> {
    with_rows!(x, rows => {
        let stored = Precomputed::new(rows, layout_named(layout)?)?;
        run.call(py, |run| precomputed::check_cells(run, &stored))
    })
}

/// The cells of the `condensed`, `square` or `full` matrix, flat, as `float32` if `single`.
#[pyfunction]
fn dissimilarity_cells<'py>(
    py: Python<'py>,
    run: &PyRun,
    dissimilarity: PyDissimilarity<'_>,
    shape: &str,
    single: bool,
    way_out: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let source = &*dissimilarity.open()?;
    macro_rules! cells {
        ($type:ty) => {{
            let build = |run: &Run| match shape {
                "condensed" => matrix::condensed::<$type>(run, source, way_out),
                "square" => matrix::square(run, source, matrix::Scale::NONE, way_out),
                _ => matrix::full(run, source, way_out),
            };
            run.call(py, build)?.into_pyarray(py).into_any()
        }};
    }
    Ok(if single { cells!(f32) } else { cells!(f64) })
}

type Lists<'py> = (Bound<'py, PyArray1<u32>>, Bound<'py, PyArray1<f64>>);

/// The `k` nearest targets of each row and their dissimilarities, flat.
#[pyfunction]
fn neighbours<'py>(
    py: Python<'py>,
    run: &PyRun,
    dissimilarity: PyDissimilarity<'_>,
    k: usize,
    others_only: bool,
) -> PyResult<Lists<'py>> {
    let dissimilarity = &*dissimilarity.open()?;
    let found = run.call(py, |run| search::nearest(run, dissimilarity, k, others_only))?;
    Ok((found.indices.into_pyarray(py), found.distances.into_pyarray(py)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(neighbours, module)?)?;
    module.add_function(wrap_pyfunction!(check_cells, module)?)?;
    module.add_function(wrap_pyfunction!(check_square, module)?)?;
    module.add_function(wrap_pyfunction!(dissimilarity_cells, module)?)?;
    module.add_function(wrap_pyfunction!(prepare_rows, module)?)
}
