//! Maps of dissimilarities, and their scores.

use ndarray::{Array1, Array2};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{labels_of, matrix, rows_of};
use super::dissimilarity::PyDissimilarity;
use super::run::PyRun;
use crate::dissimilarity::{Dissimilarity, Metric, Subset, measure, neighbours};
use crate::embed::classical::{Measured, Projection};
use crate::embed::isomap;
use crate::embed::proximity::{self, Keeping};
use crate::evaluate::fidelity;
use crate::fit::Stop;
use crate::{Error, Result};

type Map<'py> = Bound<'py, PyArray2<f64>>;
type Picks<'py> = PyReadonlyArray1<'py, i32>;
/// A [`Projection`]'s mean squares and factors.
type Rule<'py> = (PyReadonlyArray1<'py, f64>, PyReadonlyArray2<'py, f64>);

fn rows_among<'a>(picks: &'a Picks<'_>, source: &dyn Dissimilarity) -> PyResult<&'a [u32]> {
    let rows = labels_of(picks)?;
    let known = !rows.is_empty() && rows.iter().all(|&row| (row as usize) < source.target_len());
    Ok(known
        .then_some(rows)
        .ok_or(Error::Invalid("the chosen rows are not in the table".into()))?)
}

fn projection_of((mean_squares, factors): &Rule<'_>) -> Result<Projection> {
    let factors = factors.as_array().to_owned();
    crate::require!(!factors.is_empty(), "the model has no dimensions");
    let eigenvalues = Array1::zeros(factors.ncols());
    Ok(Projection { mean_squares: mean_squares.as_array().to_vec(), factors, eigenvalues })
}

fn scaled(py: Python<'_>, projection: Projection, map: Array2<f64>) -> PyResult<Bound<'_, PyDict>> {
    let result = PyDict::new(py);
    result.set_item("map", map.into_pyarray(py))?;
    result.set_item("mean_squares", PyArray1::from_vec(py, projection.mean_squares))?;
    result.set_item("factors", projection.factors.into_pyarray(py))?;
    result.set_item("eigenvalues", projection.eigenvalues.into_pyarray(py))?;
    Ok(result)
}

/// Classical scaling by `landmarks`.
#[pyfunction]
fn fit_classical<'py>(
    py: Python<'py>,
    run: &PyRun,
    dissimilarity: PyDissimilarity<'_>,
    landmarks: Picks<'_>,
    dimensions: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let source = &*dissimilarity.open()?;
    let landmarks = rows_among(&landmarks, source)?;
    let (projection, map) = run.call(py, |run| {
        let projection = Projection::of_landmarks(run, source, landmarks, dimensions)?;
        let map = projection.place(run, &Measured::new(run, source, landmarks.into()))?;
        Ok((projection, map))
    })?;
    scaled(py, projection, map)
}

/// The coordinates of rows whose targets are the landmarks.
#[pyfunction]
fn place_classical<'py>(
    py: Python<'py>,
    run: &PyRun,
    dissimilarity: PyDissimilarity<'_>,
    rule: Rule<'_>,
) -> PyResult<Map<'py>> {
    let (source, projection) = (&*dissimilarity.open()?, projection_of(&rule)?);
    let all = (0..source.target_len()).into();
    Ok(run
        .call(py, |run| projection.place(run, &Measured::new(run, source, all)))?
        .into_pyarray(py))
}

/// What `fit_classical` gives for the paths through neighbours, their lengths, and the sizes of
/// the graph's parts.
#[pyfunction]
fn fit_isomap<'py>(
    py: Python<'py>,
    run: &PyRun,
    dissimilarity: PyDissimilarity<'_>,
    neighbours: usize,
    landmarks: Option<Picks<'_>>,
    dimensions: usize,
) -> PyResult<(Bound<'py, PyDict>, Bound<'py, PyAny>, Vec<usize>)> {
    let source = &*dissimilarity.open()?;
    let landmarks = landmarks.as_ref().map(|picks| rows_among(picks, source)).transpose()?;
    let (found, parts) =
        run.call(py, |run| isomap::fit(run, source, neighbours, landmarks, dimensions))?;
    Ok((scaled(py, found.projection, found.map)?, matrix(py, found.geodesics, source.len()), parts))
}

/// The coordinates of rows whose targets are the fitted rows.
#[pyfunction]
fn place_isomap<'py>(
    py: Python<'py>,
    run: &PyRun,
    dissimilarity: PyDissimilarity<'_>,
    neighbours: usize,
    geodesics: PyReadonlyArray2<'_, f64>,
    rule: Rule<'_>,
) -> PyResult<Map<'py>> {
    let (source, projection) = (&*dissimilarity.open()?, projection_of(&rule)?);
    let geodesics = rows_of(&geodesics)?;
    let map =
        run.call(py, |run| isomap::place(run, (source, neighbours), geodesics, &projection))?;
    Ok(map.into_pyarray(py))
}

fn keeping((sammon, cutoff): (bool, f64)) -> Keeping {
    match (sammon, cutoff.is_finite()) {
        (true, _) => Keeping::Sammon,
        (false, true) => Keeping::Within(cutoff),
        (false, false) => Keeping::All,
    }
}

/// The map of `landmarks`, the cutoff, the gradient steps taken, and whether they converged.
/// `rule` says whether the stress is Sammon's and gives the cutoff; without it, one is chosen.
#[pyfunction]
fn arrange_landmarks<'py>(
    py: Python<'py>,
    run: &PyRun,
    dissimilarity: PyDissimilarity<'_>,
    landmarks: Picks<'_>,
    rule: Option<(bool, f64)>,
    dimensions: usize,
    stop: (usize, f64),
) -> PyResult<(Map<'py>, f64, usize, bool)> {
    let source = &*dissimilarity.open()?;
    let table = (source, rows_among(&landmarks, source)?);
    let stop = Stop { max_iter: stop.0, tolerance: stop.1 };
    let found =
        run.call(py, |run| proximity::arrange(run, table, rule.map(keeping), dimensions, stop))?;
    let cutoff = if let Keeping::Within(cutoff) = found.keeping { cutoff } else { f64::INFINITY };
    Ok((found.map.into_pyarray(py), cutoff, found.outcome.iterations, found.outcome.converged))
}

/// The coordinates of rows, given the `map` of those targets that are `landmarks`.
#[pyfunction]
fn place_near_landmarks<'py>(
    py: Python<'py>,
    run: &PyRun,
    dissimilarity: PyDissimilarity<'_>,
    landmarks: Picks<'_>,
    map: PyReadonlyArray2<'_, f64>,
    rule: (bool, f64),
) -> PyResult<Map<'py>> {
    let (source, map) = (&*dissimilarity.open()?, rows_of(&map)?);
    let table = (source, rows_among(&landmarks, source)?.into());
    Ok(run.call(py, |run| proximity::place(run, table, map, keeping(rule)))?.into_pyarray(py))
}

/// Each kind of stress, and the residual variance, among `rows`, whose coordinates are `map`.
#[pyfunction]
fn map_agreement<'py>(
    py: Python<'py>,
    run: &PyRun,
    dissimilarity: PyDissimilarity<'_>,
    rows: Picks<'_>,
    map: PyReadonlyArray2<'_, f64>,
    cutoff: f64,
) -> PyResult<Bound<'py, PyDict>> {
    let whole = &*dissimilarity.open()?;
    let source = Subset { whole, members: rows_among(&rows, whole)? };
    let map = &*measure(Metric::Euclidean, rows_of(&map)?.into(), None)?;
    let found = run.call(py, |run| fidelity::agreement(run, &source, map, cutoff))?;
    let result = PyDict::new(py);
    result.set_item("normalized", found.stress)?;
    result.set_item("sammon", found.sammon)?;
    result.set_item("raw", found.raw)?;
    result.set_item("residual_variance", found.residual_variance)?;
    Ok(result)
}

/// By how many places the `count` neighbours on the map of each of `rows` rank too low, in all.
#[pyfunction]
fn map_intrusion(
    py: Python<'_>,
    run: &PyRun,
    dissimilarity: PyDissimilarity<'_>,
    rows: Picks<'_>,
    map: PyReadonlyArray2<'_, f64>,
    count: usize,
) -> PyResult<f64> {
    let source = &*dissimilarity.open()?;
    let rows = rows_among(&rows, source)?;
    let map = &*measure(Metric::Euclidean, rows_of(&map)?.into(), None)?;
    run.call(py, |run| {
        let found = neighbours::nearest(run, map, count, true)?;
        fidelity::intrusion(run, source, (&found.indices, count), rows)
    })
}

/// The dissimilarities among `rows`, condensed.
#[pyfunction]
fn dissimilarities_among<'py>(
    py: Python<'py>,
    run: &PyRun,
    dissimilarity: PyDissimilarity<'_>,
    rows: Picks<'_>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let whole = &*dissimilarity.open()?;
    let source = Subset { whole, members: rows_among(&rows, whole)? };
    let cells = run
        .call(py, |run| crate::dissimilarity::matrix::condensed(run, &source, "use fewer rows"))?;
    Ok(cells.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(arrange_landmarks, module)?)?;
    module.add_function(wrap_pyfunction!(dissimilarities_among, module)?)?;
    module.add_function(wrap_pyfunction!(fit_classical, module)?)?;
    module.add_function(wrap_pyfunction!(fit_isomap, module)?)?;
    module.add_function(wrap_pyfunction!(map_agreement, module)?)?;
    module.add_function(wrap_pyfunction!(map_intrusion, module)?)?;
    module.add_function(wrap_pyfunction!(place_classical, module)?)?;
    module.add_function(wrap_pyfunction!(place_isomap, module)?)?;
    module.add_function(wrap_pyfunction!(place_near_landmarks, module)?)
}
