//! What serves the rings. The engine sees either back end as a [`Driver`].

pub mod cpu;
pub mod gpu;
mod worker;

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::error::ensure;
use crate::limits::MAX_RING_BYTES;
use crate::pipeline::Layout;
use crate::ring::{Ends, Geometry};
use crate::shader::Variant;
use crate::{Backend, Error, Memory, Mode, Profile, Result};

/// What the user asked for; `None` leaves the choice to the back end.
#[derive(Clone, Debug)]
pub struct Request {
    pub mode: Option<Mode>,
    pub memory: Option<Memory>,
    pub lanes: Option<usize>,
    pub workgroups: Option<usize>,
    pub threads: Option<usize>,
    pub slots: usize,
    pub slot_bytes: usize,
    pub park_after: Duration,
    pub first_cursor: u32,
    pub hides_f64: bool,
    pub variant: Variant,
}

impl Request {
    fn geometry(&self, layout: &Layout) -> Result<Geometry> {
        let geometry = layout.geometry(self.slots, self.first_cursor);
        let bytes = geometry.inbound_bytes() + geometry.outbound_bytes();
        ensure!(
            bytes <= MAX_RING_BYTES,
            Options,
            "the rings would take {} MiB, and the limit is {} MiB: use fewer lanes, or fewer or smaller slots",
            bytes >> 20,
            MAX_RING_BYTES >> 20
        );
        Ok(geometry)
    }
}

/// What an engine runs on, and what it chose there.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Info {
    /// What serves the rings.
    pub backend: Backend,
    /// The adapter's name; "CPU" on the CPU back end.
    pub adapter: String,
    /// The driver and its version.
    pub driver: String,
    /// Whether the adapter is a driver that runs shaders on the CPU. Its speed says nothing of a GPU's.
    pub software: bool,
    /// Where the rings live.
    pub memory: Memory,
    /// Rings that slots are dealt to.
    pub lanes: usize,
    /// Workgroups, or CPU threads, that serve the lanes.
    pub workgroups: usize,
    /// Invocations in a workgroup; 1 on the CPU back end.
    pub threads: usize,
    /// Slots in each lane.
    pub slots: usize,
    /// Records that a slot holds.
    pub slot_records: usize,
    /// Whether the engine can run in, and switch to, persistent mode.
    pub can_persist: bool,
    /// Each fallback that an automatic choice took, and why. Show these to whoever runs the program.
    pub notes: Vec<String>,
    /// The saved device profile that chose whatever the options did not name, if there was one.
    pub profile: Option<Profile>,
}

impl Info {
    fn new(backend: Backend, memory: Memory, layout: &Layout, geometry: &Geometry) -> Self {
        Self {
            backend,
            adapter: "CPU".into(),
            driver: String::new(),
            software: false,
            memory,
            lanes: layout.lanes,
            workgroups: layout.groups,
            threads: layout.threads,
            slots: geometry.slots,
            slot_records: layout.slot_records(),
            can_persist: true,
            notes: Vec::new(),
            profile: None,
        }
    }
}

/// What a back end's threads and the engine's handles both need to know.
#[derive(Default)]
pub struct Status {
    failure: OnceLock<Error>,
    persistent: AtomicBool,
    pub launches: AtomicU64,
    pub switches: AtomicU64,
    /// The time that a kernel has been resident, and when its present stay began.
    residence: Mutex<(Duration, Option<Instant>)>,
}

/// No lock here guards anything that a panic could leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Status {
    fn new(mode: Mode) -> Arc<Self> {
        Arc::new(Self { persistent: AtomicBool::new(mode == Mode::Persistent), ..Self::default() })
    }

    #[inline]
    pub fn mode(&self) -> Mode {
        if self.persistent.load(Acquire) { Mode::Persistent } else { Mode::PerBatch }
    }

    fn switch_to(&self, mode: Mode) {
        let persistent = mode == Mode::Persistent;
        if self.persistent.swap(persistent, Release) != persistent {
            self.switches.fetch_add(1, Release);
        }
    }

    fn set_resident(&self, resident: bool) {
        let total = self.resident_time();
        *lock(&self.residence) = (total, resident.then(Instant::now));
    }

    pub fn resident_time(&self) -> Duration {
        let (earlier, since) = *lock(&self.residence);
        earlier + since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Ends the stream, and returns the failure that did so first.
    pub fn fail(&self, error: Error) -> Error {
        self.failure.get_or_init(|| error).clone()
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |error| Err(error.clone()))
    }
}

/// What the producer wants done about a slot that it has published, in per-batch mode.
#[derive(Clone, Copy, PartialEq)]
pub enum Launch {
    /// More of the batch follows at once.
    NotYet,
    /// Launch, on another thread: this one must not wait for the queue.
    Elsewhere,
    /// Launch, on this thread if the device is idle.
    Here,
}

/// Dropping a driver stops its threads.
pub trait Driver: Send + Sync {
    /// The producer has published this slot and then made a `SeqCst` fence.
    fn published(&self, sequence: u64, launch: Launch);

    /// Someone is waiting for results, and may lend their thread to fetching them if `may_block`.
    fn awaited(&self, _may_block: bool) {}

    /// Starts a switch, without waiting for it.
    fn request_mode(&self, mode: Mode) -> Result<()>;

    /// Returns once batches pushed from now on will run in the mode last requested.
    fn await_switch(&self) -> Result<()> {
        Ok(())
    }
}

/// A back end that is ready for its first batch.
pub struct Started {
    pub driver: Box<dyn Driver>,
    pub status: Arc<Status>,
    pub layout: Arc<Layout>,
    pub ends: Ends,
    pub info: Info,
    /// About what per-batch mode adds to a round trip.
    pub launch_cost: Duration,
}
