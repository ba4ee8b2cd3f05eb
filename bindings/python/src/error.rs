//! The library's errors as `ringmill.Error`, and its notes as warnings.

use pyo3::exceptions::{PyException, PyRuntimeWarning};
use pyo3::prelude::*;
use ringmill::ErrorKind;

pyo3::create_exception!(
    ringmill,
    Error,
    PyException,
    "A failure, with a message that names the cause and the remedy.\n\n`kind` says what kind of thing went wrong, such as \"pipeline\", \"batch\" or \"closed\"."
);

/// Lets `?` take errors from both sides.
pub enum Failure {
    Library(ringmill::Error),
    Python(PyErr),
}

pub type Result<T> = std::result::Result<T, Failure>;

pub fn failure(kind: ErrorKind, message: impl Into<String>) -> Failure {
    Failure::Library(ringmill::Error::new(kind, message))
}

impl From<ringmill::Error> for Failure {
    fn from(error: ringmill::Error) -> Self {
        Self::Library(error)
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Python(error) => error,
            Failure::Library(error) => Python::attach(|py| {
                let raised = Error::new_err(error.to_string());
                raised.value(py).setattr("kind", format!("{:?}", error.kind()).to_lowercase()).err().unwrap_or(raised)
            }),
        }
    }
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let class = module.py().get_type::<Error>();
    // For those that the Python half raises.
    class.setattr("kind", "options")?;
    module.add("Error", class)
}

/// `level` is that of `warnings.warn`, counted from the Python code that called this module.
pub fn warn(py: Python<'_>, notes: &[String], level: usize) -> PyResult<()> {
    for note in notes {
        py.import("warnings")?.call_method1("warn", (note, py.get_type::<PyRuntimeWarning>(), level))?;
    }
    Ok(())
}
