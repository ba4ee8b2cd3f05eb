//! How an engine is to run.

use std::sync::Arc;
use std::time::Duration;

use super::tuned::ProfileUse;
use crate::backend::Request;
use crate::backend::gpu::strategy::Standard;
use crate::error::ensure;
use crate::limits::*;
use crate::{Backend, GpuKind, Memory, Mode, Preference, Recovery, Result};

/// Choices for an [`Engine`](crate::Engine). Whatever is left out, or given as `None`, is chosen automatically; whatever
/// is named and cannot be honoured is an error.
///
/// ```
/// use ringmill::{Backend, Mode, Options, Pipeline, operator::Scan};
///
/// let pipeline = Pipeline::<u32, u32>::builder().stage(Scan::new()).build()?;
/// let mut engine = Options::new().backend(Backend::Cpu).mode(Mode::PerBatch).open(&pipeline)?;
/// assert_eq!(engine.process(&[1, 2, 3])?, [1, 3, 6]);
/// # Ok::<(), ringmill::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) backend: Option<Backend>,
    pub(super) adapter: Option<String>,
    /// Whether the automatic back end is the best adapter, even a software one.
    pub(crate) shows_kernel: bool,
    pub(super) preference: Preference,
    pub(super) recovery: Recovery,
    pub(super) profile_use: ProfileUse,
    pub(crate) request: Request,
}

impl Default for Options {
    fn default() -> Self {
        let request = Request {
            mode: None,
            memory: None,
            like: None,
            lanes: None,
            workgroups: None,
            threads: None,
            slots: None,
            slot_bytes: DEFAULT_SLOT_BYTES,
            park_after: DEFAULT_PARK_AFTER,
            stall_timeout: DEFAULT_STALL_TIMEOUT,
            first_cursor: 0,
            hides_f64: false,
            omits_seals: false,
            uses_subgroups: true,
            strategy: Arc::new(Standard),
            activity: None,
            #[cfg(test)]
            injection: None,
        };
        Self {
            backend: None,
            adapter: None,
            shows_kernel: false,
            recovery: Recovery::Fail,
            preference: Preference::Latency,
            profile_use: ProfileUse::default(),
            request,
        }
    }
}

impl Options {
    /// Everything automatic.
    pub fn new() -> Self {
        Self::default()
    }

    /// By default the best real GPU that can run the pipeline, and else the CPU. A software adapter is taken only for
    /// [`threads`](Self::threads) or [`memory`](Self::memory) that the CPU lacks, or, without the feature `jit`, for a
    /// stage with no twin.
    /// [`Backend::Gpu`] takes the best adapter, even a software one, and no other.
    /// [`Info::backend_reason`](crate::Info::backend_reason) explains the choice.
    pub fn backend(mut self, backend: impl Into<Option<Backend>>) -> Self {
        self.backend = backend.into();
        self
    }

    /// The best adapter whose name contains this text, in any case, and no other.
    pub fn adapter(mut self, name: impl Into<String>) -> Self {
        self.adapter = Some(name.into());
        self
    }

    /// The mode to run in until [`Control::set_mode`](crate::Control::set_mode) is called. By default the
    /// engine begins persistent, if the self-test allows it, and changes mode as the stream does.
    pub fn mode(mut self, mode: impl Into<Option<Mode>>) -> Self {
        self.request.mode = mode.into();
        self
    }

    /// What the engine aims for when it chooses the mode. By default the lowest latency.
    pub fn prefer(mut self, preference: Preference) -> Self {
        self.preference = preference;
        self
    }

    /// Where the rings live. By default the fastest placement that passes the self-test.
    pub fn memory(mut self, memory: impl Into<Option<Memory>>) -> Self {
        self.request.memory = memory.into();
        self
    }

    /// Plans as for this kind of GPU, and runs that plan on the adapter at hand, even a software one: its workgroups,
    /// threads, limits and seals. This tests what such a GPU would run, and says nothing of its speed. Where the adapter
    /// has a lower limit, the plan takes that, and [`Info::notes`](crate::Info::notes) says so. No profile is used.
    pub fn like(mut self, kind: impl Into<Option<GpuKind>>) -> Self {
        self.request.like = kind.into();
        self
    }

    /// At most this many lanes. A pipeline that carries state has one.
    pub fn lanes(mut self, lanes: impl Into<Option<usize>>) -> Self {
        self.request.lanes = lanes.into();
        self
    }

    /// Invocations in a workgroup; a power of two. By default 256, or 8 on a software adapter.
    pub fn threads(mut self, threads: impl Into<Option<usize>>) -> Self {
        self.request.threads = threads.into();
        self
    }

    /// Whether an operator's `team_sum` and `prefix_sum` use subgroup operations where the device has them.
    /// By default they do; otherwise they go through workgroup memory.
    pub fn subgroups(mut self, wanted: bool) -> Self {
        self.request.uses_subgroups = wanted;
        self
    }

    /// Slots in each lane: a power of two from 2 to 128. By default 16, or fewer for records of megabytes.
    pub fn slots(mut self, slots: usize) -> Self {
        self.request.slots = Some(slots);
        self
    }

    /// The input that a slot holds at most, by default 64 KiB. A costly pipeline gets smaller slots,
    /// and a slot always holds one record. It may grow to a spectrum's frame, so that lanes can share the work.
    /// For a query on the CPU back end the default is 1 MiB.
    pub fn slot_bytes(mut self, bytes: usize) -> Self {
        self.request.slot_bytes = bytes;
        self.profile_use.names_slot_bytes = true;
        self
    }

    /// How long a resident kernel waits for the next batch before it leaves the device. By default 20 ms.
    pub fn park_after(mut self, quiet: Duration) -> Self {
        self.request.park_after = quiet;
        self
    }

    /// How long one slot may take before the stream fails as stalled. By default 20 s.
    pub fn stall_timeout(mut self, timeout: Duration) -> Self {
        self.request.stall_timeout = timeout;
        self
    }

    /// What to do if the device is lost, stalls or fails its canary. By default the stream ends in an error.
    ///
    /// Any other choice costs a thread, and a copy of each slot, all the time. The stream then goes on with nothing
    /// lost or repeated, and [`Control::recoveries`](crate::Control::recoveries) says what happened.
    pub fn on_fault(mut self, recovery: Recovery) -> Self {
        self.recovery = recovery;
        self
    }

    /// Whether the profile that `ringmill probe` saved for the adapter, if any, chooses the memory, lanes, threads
    /// and slot size that are not named here. By default it does.
    pub fn use_profile(mut self, wanted: bool) -> Self {
        self.profile_use.ignores_profile = !wanted;
        self
    }

    /// At most this many workgroups, so that tests can have several on a machine with few cores.
    #[doc(hidden)]
    pub fn workgroups(mut self, workgroups: usize) -> Self {
        self.request.workgroups = Some(workgroups.max(1));
        self
    }

    /// Where the cursors start, so that tests can reach their wrap at 2³² quickly.
    #[doc(hidden)]
    pub fn first_cursor(mut self, cursor: u32) -> Self {
        self.request.first_cursor = cursor;
        self
    }

    /// Treats the adapter as one without `f64`, so that tests can be such a device.
    #[doc(hidden)]
    pub fn hide_f64(mut self) -> Self {
        self.request.hides_f64 = true;
        self
    }

    /// Leaves seals out, so that a benchmark can show what they cost. Results from a real GPU may then be wrong.
    #[doc(hidden)]
    pub fn omit_seals(mut self) -> Self {
        self.request.omits_seals = true;
        self
    }

    #[cfg(feature = "table")]
    pub(crate) fn named_slot_bytes(&self) -> Option<usize> {
        self.profile_use.names_slot_bytes.then_some(self.request.slot_bytes)
    }

    /// Whether only the shape of the rings and the stall timeout are named.
    #[cfg(feature = "wgpu")]
    pub(crate) fn suit_a_borrowed_device(&self) -> bool {
        let Request { mode, memory, .. } = self.request;
        (self.adapter.is_none() && self.backend != Some(Backend::Cpu) && self.recovery == Recovery::Fail)
            && mode != Some(Mode::Persistent)
            && self.request.like.is_none()
            && memory.is_none_or(|memory| memory == Memory::Copy)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Request { mode, memory, lanes, threads, slots, slot_bytes, .. } = self.request;
        let lanes = lanes.unwrap_or(1);
        let threads = threads.unwrap_or(1);
        let slots = slots.unwrap_or(DEFAULT_SLOTS);
        ensure!((1..=MAX_LANES).contains(&lanes), Options, "lanes must be from 1 to {MAX_LANES}, not {lanes}");
        ensure!(
            threads.is_power_of_two() && threads <= MAX_THREADS,
            Options,
            "threads must be a power of two up to {MAX_THREADS}, not {threads}"
        );
        ensure!(
            slots.is_power_of_two() && (2..=MAX_SLOTS).contains(&slots),
            Options,
            "slots must be a power of two from 2 to {MAX_SLOTS}, not {slots}"
        );
        ensure!(
            (1..=MAX_RING_BYTES).contains(&slot_bytes),
            Options,
            "slot bytes must be from 1 to {MAX_RING_BYTES}, not {slot_bytes}"
        );
        ensure!(!self.request.stall_timeout.is_zero(), Options, "the stall timeout must be above zero");
        ensure!(
            (mode, memory) != (Some(Mode::Persistent), Some(Memory::Copy)),
            Options,
            "a resident kernel cannot see `copy` memory: choose per-batch mode, or other memory"
        );
        ensure!(
            self.backend != Some(Backend::Cpu) || self.adapter.is_none(),
            Options,
            "the CPU back end uses no adapter: leave the adapter out, or choose the GPU back end"
        );
        ensure!(
            self.backend != Some(Backend::Cpu) || self.request.like.is_none(),
            Options,
            "the CPU back end cannot run a GPU's plan: leave `like` out, or choose the GPU back end"
        );
        Ok(())
    }
}
