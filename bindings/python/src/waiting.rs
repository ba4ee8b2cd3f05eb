//! Waits without the GIL, which Ctrl-C interrupts.

use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::error::Result;

/// How long Ctrl-C may go unnoticed. Looking for it takes the GIL, which a busy thread gives up only after 5 ms.
pub const SLICE: Duration = Duration::from_millis(50);
/// A pause in a wait for another thread of the program.
pub const NAP: Duration = Duration::from_micros(100);

/// Calls `step` without the GIL until it returns true. It must take no more than about a slice.
/// An exception from a signal's handler ends the wait, and so does an error from `check`.
pub fn until(
    py: Python<'_>,
    check: impl Fn() -> Result<()>,
    mut step: impl FnMut() -> Result<bool> + Send,
) -> Result<()> {
    while !for_a_slice(py, &mut step)? {
        py.check_signals()?;
        check()?;
    }
    Ok(())
}

/// The same for one slice of time. It says whether `step` has returned true.
pub fn for_a_slice(py: Python<'_>, mut step: impl FnMut() -> Result<bool> + Send) -> Result<bool> {
    py.detach(|| {
        let began = Instant::now();
        while !step()? {
            if began.elapsed() >= SLICE {
                return Ok(false);
            }
        }
        Ok(true)
    })
}
