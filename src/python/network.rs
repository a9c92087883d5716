//! Small dense networks.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::arrays::rows_of;
use super::run::PyRun;
use crate::embed::network::{self, Layer, Network};
use crate::fit::Stop;

type Shapes = Vec<(usize, usize, bool)>;

fn layers(shapes: Shapes) -> Vec<Layer> {
    shapes
        .into_iter()
        .map(|(inputs, outputs, squashed)| Layer { inputs, outputs, squashed })
        .collect()
}

/// Better parameters, their loss, the steps taken, and whether those converged.
#[pyfunction]
fn train_network<'py>(
    py: Python<'py>,
    run: &PyRun,
    shapes: Shapes,
    parameters: PyReadonlyArray1<'_, f64>,
    inputs: PyReadonlyArray2<'_, f64>,
    targets: PyReadonlyArray2<'_, f64>,
    stop: (usize, f64),
) -> PyResult<(Bound<'py, PyArray1<f64>>, f64, usize, bool)> {
    let (layers, examples) = (layers(shapes), (rows_of(&inputs)?, rows_of(&targets)?));
    let mut parameters = parameters.as_slice()?.to_vec().into();
    let stop = Stop { max_iter: stop.0, tolerance: stop.1 };
    let (loss, outcome) =
        run.call(py, |run| network::train(run, &layers, &mut parameters, examples, stop))?;
    Ok((parameters.into_pyarray(py), loss, outcome.iterations, outcome.converged))
}

/// The network's outputs for each row.
#[pyfunction]
fn apply_network<'py>(
    py: Python<'py>,
    run: &PyRun,
    shapes: Shapes,
    parameters: PyReadonlyArray1<'_, f64>,
    inputs: PyReadonlyArray2<'_, f64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (layers, inputs) = (layers(shapes), rows_of(&inputs)?);
    let network = Network::new(&layers, parameters.as_slice()?)?;
    Ok(run.call(py, |run| network.apply(run, inputs))?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(apply_network, module)?)?;
    module.add_function(wrap_pyfunction!(train_network, module)?)
}
