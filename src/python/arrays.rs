//! NumPy arrays in and out, and the one place that dispatches on their type.

use ndarray::Array2;
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;

use super::run::PyRun;
use crate::numeric::{Real, Rows, Weights, layout, ordering};

/// A matrix of either float type.
pub enum Floats<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

impl<'py> FromPyObject<'_, 'py> for Floats<'py> {
    type Error = PyErr;

    // Not derived: that would build an exception for the first type on the way to the second.
    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match array.cast::<numpy::PyArray2<f32>>() {
            Ok(single) => Ok(Self::Single(single.try_readonly()?)),
            Err(_) => Ok(Self::Double(array.extract()?)),
        }
    }
}

/// Evaluates `$body` with `$rows` bound to the [`Rows`] of a [`Floats`], of whichever type.
macro_rules! with_rows {
    ($floats:expr, $rows:ident => $body:expr) => {
        match &$floats {
            $crate::python::arrays::Floats::Single(array) => {
                let $rows = $crate::python::arrays::rows_of(array)?;
                $body
            }
            $crate::python::arrays::Floats::Double(array) => {
                let $rows = $crate::python::arrays::rows_of(array)?;
                $body
            }
        }
    };
}
pub(super) use with_rows;

pub fn rows_of<'a, T: Element + Copy>(array: &'a PyReadonlyArray2<'_, T>) -> PyResult<Rows<'a, T>> {
    Ok(Rows::from_view(array.as_array())?)
}

/// A C-ordered copy.
pub fn owned<T: Element + Clone>(array: &PyReadonlyArray2<'_, T>) -> Array2<T> {
    array.as_array().as_standard_layout().into_owned()
}

pub fn weights_of<'a>(
    weights: &'a Option<PyReadonlyArray1<'_, f64>>,
    rows: usize,
) -> PyResult<Weights<'a>> {
    Ok(Weights::new(weights.as_ref().map(|array| array.as_slice()).transpose()?, rows)?)
}

/// Python's `int32` labels. A negative one becomes a number too large for any cluster.
pub fn labels_of<'a>(labels: &'a PyReadonlyArray1<'_, i32>) -> PyResult<&'a [u32]> {
    Ok(bytemuck::cast_slice(labels.as_slice()?))
}

/// Hands labels to NumPy as `int32`, uncopied.
pub fn labels_array(py: Python<'_>, labels: Vec<u32>) -> Bound<'_, PyArray1<i32>> {
    bytemuck::cast_vec::<u32, i32>(labels).into_pyarray(py)
}

/// Hands row-major cells to NumPy, uncopied.
pub fn matrix<T: Element>(py: Python<'_>, cells: Vec<T>, rows: usize) -> Bound<'_, PyAny> {
    let shape = (rows, cells.len().checked_div(rows).unwrap_or(0));
    Array2::from_shape_vec(shape, cells).expect("whole rows").into_pyarray(py).into_any()
}

/// Fill the C-ordered `out` from `columns` of the same type.
#[pyfunction]
fn interleave(run: &PyRun, out: &Bound<'_, PyAny>, columns: &Bound<'_, PyAny>) -> PyResult<()> {
    fn fill<T: Element + Real>(
        run: &PyRun,
        mut out: PyReadwriteArray2<'_, T>,
        columns: Vec<PyReadonlyArray1<'_, T>>,
    ) -> PyResult<()> {
        let columns: Vec<&[T]> = columns.iter().map(|c| c.as_slice()).collect::<Result<_, _>>()?;
        let (py, out) = (out.py(), out.as_slice_mut()?);
        run.call(py, |run| layout::interleave(run, &columns, out))
    }
    match out.extract() {
        Ok(out) => fill::<f32>(run, out, columns.extract()?),
        Err(_) => fill::<f64>(run, out.extract()?, columns.extract()?),
    }
}

/// The numbers of the rows, sorted by their places along `direction`.
#[pyfunction]
fn order_along<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    direction: Vec<f64>,
) -> PyResult<Bound<'py, PyArray1<isize>>> {
    let order = with_rows!(x, rows => run.call(py, |run| ordering::along(run, rows, &direction)))?;
    Ok(bytemuck::cast_vec(order).into_pyarray(py))
}

/// `x[picks]`, on all threads.
#[pyfunction]
fn gather<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    picks: PyReadonlyArray1<'py, isize>,
) -> PyResult<Bound<'py, PyAny>> {
    let picks: &[usize] = bytemuck::cast_slice(picks.as_slice()?);
    with_rows!(x, rows => {
        Ok(matrix(py, run.call(py, |run| ordering::gather(run, rows, picks))?, picks.len()))
    })
}

/// Raise `UnusableValue` at the first cell that is NaN, infinite or too large to square.
#[pyfunction]
fn require_usable(py: Python<'_>, run: &PyRun, x: Floats<'_>) -> PyResult<()> {
    with_rows!(x, rows => run.call(py, |run| rows.require_usable(run)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(require_usable, module)?)?;
    module.add_function(wrap_pyfunction!(order_along, module)?)?;
    module.add_function(wrap_pyfunction!(gather, module)?)?;
    module.add_function(wrap_pyfunction!(interleave, module)?)
}
