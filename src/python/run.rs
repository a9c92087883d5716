//! A [`Run`] for Python: signals, the progress bar, and errors as exceptions.

use std::num::NonZero;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::numeric::simd;
use crate::run::{Run, Settings};
use crate::{Error, Result};

/// Work shorter than this shows no progress bar.
const PATIENCE: Duration = Duration::from_secs(2);

pyo3::create_exception!(covey._core, UnusableValue, PyValueError, "Holds a row and a column.");

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(message) => PyValueError::new_err(message),
            Error::UnusableValue { row, column } => UnusableValue::new_err((row, column)),
            Error::OutOfMemory(message) => PyMemoryError::new_err(message),
            Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        }
    }
}

/// The settings of one call.
#[pyclass(name = "Run", module = "covey._core", frozen)]
pub struct PyRun {
    settings: Settings,
    on_progress: Arc<Py<PyAny>>,
}

#[pymethods]
impl PyRun {
    #[new]
    #[pyo3(signature = (*, threads, memory_limit, simd, seed, on_progress))]
    fn new(
        threads: Option<NonZero<usize>>,
        memory_limit: Option<u64>,
        simd: Option<&str>,
        seed: u64,
        on_progress: Py<PyAny>,
    ) -> PyResult<Self> {
        let find = |wanted| {
            let found = simd::levels().into_iter().find(|&(name, _)| name == wanted);
            let refusal = || format!("COVEY_SIMD is {wanted:?}; this CPU has {:?}", simd_levels());
            found.map(|(_, level)| level).ok_or_else(|| PyValueError::new_err(refusal()))
        };
        let settings = Settings { threads, memory_limit, seed, simd: simd.map(find).transpose()? };
        Ok(Self { settings, on_progress: Arc::new(on_progress) })
    }

    #[getter]
    fn threads(&self) -> usize {
        Run::new(self.settings).threads()
    }

    #[getter]
    fn memory_limit(&self) -> u64 {
        Run::new(self.settings).memory_limit()
    }

    /// Raise `MemoryError` if `size` bytes are over the limit.
    fn reserve(&self, size: f64, purpose: &str, way_out: &str) -> PyResult<()> {
        Ok(Run::new(self.settings).reserve(size, purpose, way_out)?)
    }
}

impl PyRun {
    /// Does `work` without the GIL, taking it back now and then for signals and progress.
    pub fn call<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Run) -> Result<R> + Send,
    ) -> PyResult<R> {
        let raised = Arc::new(OnceLock::new());
        let (slot, on_progress) = (Arc::clone(&raised), Arc::clone(&self.on_progress));
        let observer = move |spent, done| {
            let poll = |py: Python<'_>| {
                py.check_signals()?;
                if spent >= PATIENCE { on_progress.call1(py, (done,)).map(drop) } else { Ok(()) }
            };
            // `None` means that the interpreter is shutting down, and nobody awaits the result.
            Python::try_attach(poll).is_some_and(|polled| polled.map_err(|e| slot.set(e)).is_ok())
        };
        let run = Run::new(self.settings).observed_by(Box::new(observer));
        let result = py.detach(|| work(&run));
        self.on_progress.call1(py, (py.None(),))?;
        match raised.get() {
            Some(error) => Err(error.clone_ref(py)),
            None => Ok(result?),
        }
    }
}

/// The instruction sets that this CPU has, best first.
#[pyfunction]
fn simd_levels() -> Vec<&'static str> {
    simd::levels().into_iter().map(|(name, _)| name).collect()
}

/// Hand memory that has been freed back to the system.
#[pyfunction]
fn release_memory(py: Python<'_>) {
    py.detach(crate::run::release_memory);
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyRun>()?;
    module.add("UnusableValue", module.py().get_type::<UnusableValue>())?;
    module.add_function(wrap_pyfunction!(release_memory, module)?)?;
    module.add_function(wrap_pyfunction!(simd_levels, module)?)
}
