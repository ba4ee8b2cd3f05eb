//! What the bindings for Python and C need beyond the public API. It changes with them, and is not for other programs.

mod signal;

pub use signal::{SignalFile, Source, element, operator};
