//! Ringmill for Python.
