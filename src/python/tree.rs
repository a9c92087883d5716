//! Trees: building them, and asking them questions.

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;

use super::arrays::labels_array;
use super::dissimilarity::PyDissimilarity;
use super::run::PyRun;
use crate::Result;
use crate::hierarchy::newick::newick;
use crate::hierarchy::tree::{Merge, Tree};
use crate::hierarchy::{self, cophenetic};
use crate::run::Run;

type Merges<'py> = PyReadonlyArray2<'py, f64>;

fn with_tree<R: Send>(
    run: &PyRun,
    merges: &Merges<'_>,
    work: impl FnOnce(&Run, Tree<'_>) -> Result<R> + Send,
) -> PyResult<R> {
    let (rows, _) = merges.as_slice()?.as_chunks();
    run.call(merges.py(), |run| work(run, Tree::new(rows)?))
}

fn merges_array(py: Python<'_>, merges: Vec<Merge>) -> PyResult<Bound<'_, PyArray2<f64>>> {
    let len = merges.len();
    merges.into_flattened().into_pyarray(py).reshape([len, 4])
}

/// The linkage matrix of an agglomerative `method`.
#[pyfunction]
fn linkage<'py>(
    py: Python<'py>,
    run: &PyRun,
    dissimilarity: PyDissimilarity<'_>,
    method: &str,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (source, method) = (&*dissimilarity.open()?, method.parse()?);
    merges_array(py, run.call(py, |run| hierarchy::linkage(run, source, method))?)
}

/// The linkage matrix of DIANA's splits.
#[pyfunction]
fn diana<'py>(
    py: Python<'py>,
    run: &PyRun,
    dissimilarity: PyDissimilarity<'_>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let source = &*dissimilarity.open()?;
    merges_array(py, run.call(py, |run| hierarchy::diana::diana(run, source))?)
}

/// The correlation of the dissimilarities with the heights at which their rows join.
#[pyfunction]
fn cophenetic_correlation(
    run: &PyRun,
    merges: Merges<'_>,
    dissimilarity: PyDissimilarity<'_>,
) -> PyResult<f64> {
    let source = &*dissimilarity.open()?;
    with_tree(run, &merges, |run, tree| cophenetic::correlation(run, tree, source))
}

/// Raise `ValueError` unless `merges` is a linkage matrix.
#[pyfunction]
fn check_tree(run: &PyRun, merges: Merges<'_>) -> PyResult<()> {
    with_tree(run, &merges, |_, _| Ok(()))
}

/// Each leaf's cluster, among `clusters`.
#[pyfunction]
fn cut_tree_into<'py>(
    run: &PyRun,
    merges: Merges<'py>,
    clusters: usize,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    Ok(labels_array(merges.py(), with_tree(run, &merges, |_, tree| tree.cut_into(clusters))?))
}

/// Each leaf's cluster, after the merges up to `height`.
#[pyfunction]
fn cut_tree_at<'py>(
    run: &PyRun,
    merges: Merges<'py>,
    height: f64,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    Ok(labels_array(merges.py(), with_tree(run, &merges, |_, tree| Ok(tree.cut_at(height)))?))
}

/// For each node, how many leaves stand to the left of it.
#[pyfunction]
fn tree_starts<'py>(run: &PyRun, merges: Merges<'py>) -> PyResult<Bound<'py, PyArray1<isize>>> {
    let starts = with_tree(run, &merges, |_, tree| Ok(tree.starts()))?;
    Ok(bytemuck::cast_vec::<usize, isize>(starts).into_pyarray(merges.py()))
}

/// The tree as Newick text.
#[pyfunction]
fn tree_newick(run: &PyRun, merges: Merges<'_>, names: Option<Vec<String>>) -> PyResult<String> {
    with_tree(run, &merges, |_, tree| newick(tree, names.as_deref()))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(linkage, module)?)?;
    module.add_function(wrap_pyfunction!(diana, module)?)?;
    module.add_function(wrap_pyfunction!(cophenetic_correlation, module)?)?;
    module.add_function(wrap_pyfunction!(check_tree, module)?)?;
    module.add_function(wrap_pyfunction!(cut_tree_into, module)?)?;
    module.add_function(wrap_pyfunction!(cut_tree_at, module)?)?;
    module.add_function(wrap_pyfunction!(tree_starts, module)?)?;
    module.add_function(wrap_pyfunction!(tree_newick, module)?)
}
