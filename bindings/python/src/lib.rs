//! The native half of Ringmill's Python package. The other half, in `python/ringmill`, writes pipeline files for it.

mod arrays;
mod base_engine;
mod engine;
mod error;
mod exclusive;
mod fork;
mod options;
mod query_engine;
mod signal_file;
mod table;
mod waiting;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use pyo3::prelude::*;

use error::Result;

/// Reads a pipeline file's text.
#[pyfunction]
fn read_text(py: Python<'_>, path: PathBuf) -> Result<String> {
    Ok(py.detach(|| ringmill::embed::read_text(&path))?)
}

/// Runs the `ringmill` command, and gives its exit status.
#[pyfunction]
fn command(py: Python<'_>, words: Vec<OsString>) -> u8 {
    let status = py.detach(|| ringmill::cli::status_of(&words));
    // Only a program in Rust does this by itself. The reader may have gone.
    let _ = std::io::stdout().flush();
    status
}

#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    error::add_to(module)?;
    module.add_class::<base_engine::BaseEngine>()?;
    module.add_class::<engine::Engine>()?;
    module.add_class::<query_engine::QueryEngine>()?;
    module.add_class::<signal_file::SignalFile>()?;
    module.add_class::<table::Rows>()?;
    module.add_class::<table::Table>()?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(read_text, module)?)?;
    module.add_function(wrap_pyfunction!(fork::after_fork, module)?)?;
    module.add_function(wrap_pyfunction!(query_engine::check_query, module)?)?;
    module.add_function(wrap_pyfunction!(query_engine::open_query, module)?)
}
