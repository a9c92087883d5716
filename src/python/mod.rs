//! Bindings: convert, release the GIL, call, convert back. No logic and no state.

mod arrays;
mod centres;
mod dispersion;
mod dissimilarity;
mod kmeans;
mod maps;
mod medoids;
mod mixture;
mod network;
mod parts;
mod pca;
mod prototypes;
mod run;
mod scaling;
mod scores;
mod supervised;
mod tree;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    arrays::register(module)?;
    centres::register(module)?;
    dispersion::register(module)?;
    dissimilarity::register(module)?;
    kmeans::register(module)?;
    maps::register(module)?;
    network::register(module)?;
    medoids::register(module)?;
    mixture::register(module)?;
    parts::register(module)?;
    pca::register(module)?;
    prototypes::register(module)?;
    run::register(module)?;
    scaling::register(module)?;
    scores::register(module)?;
    supervised::register(module)?;
    tree::register(module)?;
    // The module is private, and the stub need not repeat its names in a list.
    module.delattr("__all__")
}
