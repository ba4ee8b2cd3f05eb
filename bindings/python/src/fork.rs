//! What a child of `fork` inherits: engines and drivers without their threads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use pyo3::prelude::*;
use ringmill::{Backend, ErrorKind, Info};

use crate::error::{Result, failure};

const USE_SPAWN: &str = "start processes with multiprocessing's \"spawn\" or \"forkserver\" method";

/// How many forks lie between the first process and this one.
static GENERATION: AtomicU32 = AtomicU32::new(0);
static MAY_HAVE_DRIVER: AtomicBool = AtomicBool::new(false);
static HAS_USED_ADAPTER: AtomicBool = AtomicBool::new(false);
static HAS_INHERITED_DRIVER: AtomicBool = AtomicBool::new(false);

/// Is called in the child of every fork.
#[pyfunction]
pub fn after_fork() {
    GENERATION.fetch_add(1, Relaxed);
    HAS_INHERITED_DRIVER.store(MAY_HAVE_DRIVER.load(Relaxed), Relaxed);
}

/// The process in which something was made. Asking the system for its number would take as long as a short batch.
#[derive(Clone, Copy)]
pub struct Process(u32);

impl Process {
    #[inline]
    pub fn current() -> Self {
        Self(GENERATION.load(Relaxed))
    }

    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == Self::current().0
    }

    #[inline]
    pub fn check(self) -> Result<()> {
        if self.is_current() {
            return Ok(());
        }
        Err(failure(
            ErrorKind::Closed,
            "the engine was opened before a fork, and runs only in the parent: open one in this process",
        ))
    }
}

/// The back end to ask for in place of `wanted`. A driver that was loaded before a fork would hang after it.
pub fn usable_backend(
    wanted: Option<Backend>,
    needs_adapter: bool,
    notes: &mut Vec<String>,
) -> Result<Option<Backend>> {
    if wanted == Some(Backend::Cpu) {
        return Ok(wanted);
    }
    if !HAS_INHERITED_DRIVER.load(Relaxed) {
        MAY_HAVE_DRIVER.store(true, Relaxed);
        return Ok(wanted);
    }
    let cause = "the parent of this process may have loaded a GPU's driver before the fork";
    if wanted.is_some() || needs_adapter {
        return Err(failure(ErrorKind::Unsupported, format!("{cause}, so no adapter can be used here: {USE_SPAWN}")));
    }
    if HAS_USED_ADAPTER.load(Relaxed) {
        notes.push(format!("running on the CPU back end, because {cause}: {USE_SPAWN}"));
    }
    Ok(Some(Backend::Cpu))
}

pub fn opened(info: &Info) {
    HAS_USED_ADAPTER.fetch_or(info.backend == Backend::Gpu, Relaxed);
}
