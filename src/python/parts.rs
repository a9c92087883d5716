//! Both ends of a pass over a table in parts: asking for it, and answering it for one part.

use std::sync::OnceLock;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::arrays::{Floats, weights_of, with_rows};
use super::run::PyRun;
use crate::embed::pca::Products;
use crate::fit::passes::{Parts, Pass, RowPass, Spread, pack, unpack};
use crate::fit::summary::Summary;
use crate::fit::{Metric, Points};
use crate::partition::fuzzy::Attract;
use crate::partition::kmeans::{Assign, Farthest};
use crate::partition::map::Judge;
use crate::partition::mixture::{Count, Expect};
use crate::partition::prototypes::{Mixed, Vote};
use crate::scaling::{Deviate, Digits, Extent};
use crate::{Error, Result};

/// A Python function that takes the name and bytes of a pass, and returns those of its statistics.
pub struct PyParts {
    ask: Py<PyAny>,
    raised: OnceLock<PyErr>,
}

impl FromPyObject<'_, '_> for PyParts {
    type Error = PyErr;

    fn extract(ask: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self { ask: ask.to_owned().unbind(), raised: OnceLock::new() })
    }
}

impl Parts for PyParts {
    fn ask(&self, name: &str, request: &[u8]) -> Result<Vec<u8>> {
        Python::attach(|py| self.ask.call1(py, (name, request))?.extract(py)).map_err(|error| {
            self.raised.get_or_init(|| error);
            Error::Cancelled
        })
    }
}

impl PyRun {
    /// [`Self::call`] for work that may ask `parts`, whose exception then is the one raised.
    pub fn call_with<R: Send>(
        &self,
        py: Python<'_>,
        parts: Option<PyParts>,
        work: impl FnOnce(&crate::run::Run, Option<&dyn Parts>) -> Result<R> + Send,
    ) -> PyResult<R> {
        let result = self.call(py, |run| work(run, parts.as_ref().map(|it| it as &dyn Parts)));
        parts.and_then(|parts| parts.raised.into_inner()).map_or(result, Err)
    }
}

/// Evaluates `$body` with the type `$pass` standing for the [`RowPass`] that has this `$name`.
macro_rules! with_pass {
    ($name:expr, $pass:ident => $body:expr) => {
        with_pass!($name, $pass => $body;
            Assign Attract Count Deviate Digits Expect Extent Farthest Judge Products Spread)
    };
    ($name:expr, $pass:ident => $body:expr; $($known:ident)+) => {
        match $name {
            $(name if name == $known::NAME => {
                type $pass = $known;
                $body
            })+
            name => Err(Error::Invalid(format!("there is no pass {name:?}"))),
        }
    };
}

/// The statistics of one part. With `codes`, both they and `x` have a row for each column.
#[pyfunction]
fn answer_pass<'py>(
    run: &PyRun,
    name: &str,
    request: &Bound<'py, pyo3::types::PyBytes>,
    x: Floats<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    codes: Option<PyReadonlyArray2<'py, u32>>,
) -> PyResult<Vec<u8>> {
    let (py, request) = (request.py(), request.as_bytes());
    if let (Some(codes), Floats::Double(numbers)) = (&codes, &x) {
        let columns = (codes.as_array(), numbers.as_array());
        let table = Mixed::new(columns, weights_of(&weights, columns.0.ncols())?, 1.0)?;
        return run.call(py, |run| pack(&unpack::<Vote>(request)?.over(run, table)?));
    }
    with_rows!(x, rows => {
        let table = (rows, weights_of(&weights, rows.len())?);
        run.call(py, |run| with_pass!(name, P => pack(&unpack::<P>(request)?.over(run, table)?)))
    })
}

/// The statistics of some parts and of later ones, together.
#[pyfunction]
fn merge_answers(name: &str, request: &[u8], earlier: &[u8], later: &[u8]) -> PyResult<Vec<u8>> {
    fn merged<P: Pass>(request: &[u8], earlier: &[u8], later: &[u8]) -> Result<Vec<u8>> {
        let mut stats = unpack(earlier)?;
        unpack::<P>(request)?.merge(&mut stats, unpack(later)?);
        pack(&stats)
    }
    Ok(match name {
        Vote::NAME => merged::<Vote>(request, earlier, later),
        _ => with_pass!(name, P => merged::<P>(request, earlier, later)),
    }?)
}

/// About `size` weighted rows that stand in for one part.
#[pyfunction]
fn summarise<'py>(
    py: Python<'py>,
    run: &PyRun,
    x: Floats<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    size: usize,
    metric: Metric,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyArray1<f64>>)> {
    with_rows!(x, rows => {
        let weights = weights_of(&weights, rows.len())?;
        let (rows, weights) = run.call(py, |run| {
            let points = Points::new(run, rows, weights)?.under(metric);
            Ok(Summary::draw(run, run.stream(), &points, (size / 16).clamp(1, 64), size)?.into_parts())
        })?;
        Ok((rows.into_pyarray(py).into_any(), weights.into_pyarray(py)))
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(answer_pass, module)?)?;
    module.add_function(wrap_pyfunction!(merge_answers, module)?)?;
    module.add_function(wrap_pyfunction!(summarise, module)?)
}
