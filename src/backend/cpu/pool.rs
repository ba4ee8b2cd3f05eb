//! The threads that share a stream's slots.
//!
//! The first polls the ring, as a resident kernel does. Each of the others sleeps until the thread before it finds more
//! work waiting than it can do, so short batches stay on one core and long ones spread over all.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::backend::worker::ended_by;
use crate::backend::{Launch, Request, Status};
use crate::limits::cores;
use crate::pipeline::{Abandoned, Carried, Carriers, Executor, Job, Layout, Stage};
use crate::ring::{Backoff, Bell, Claim, Descriptor, SharedServer};
use crate::{ErrorKind, Mode};

/// A built-in stage is through with a shorter slot before another core could have fetched it.
const LEAST_SHARED_BYTES: usize = 4 << 10;
/// How long a thread other than the first looks for more work. It is several times what waking it costs.
const LINGER: Duration = Duration::from_micros(200);

pub struct Pool {
    pub status: Arc<Status>,
    layout: Arc<Layout>,
    header_bytes: usize,
    server: SharedServer,
    carriers: Arc<Carriers>,
    /// One for each thread.
    bells: Vec<Bell>,
    least_shared_records: usize,
    /// The threads that share shorter slots. A user's stage may be slow on any.
    threads_for_short_slots: usize,
    /// Whether a caller that waits for results serves slots meanwhile. It could not report a user's twin as stuck.
    takes_help: bool,
    /// Whether such a caller also serves a lone slot, which spares two trips between cores. A named mode rules that out.
    serves_awaited: bool,
    /// Whether a slot may keep its thread for long, because a stage is the user's.
    may_be_slow: bool,
    /// Whether a producer that may block serves a slot itself when it finds the ring idle.
    is_lent: AtomicBool,
    /// For either of them, once it is needed.
    callers_executor: Mutex<Option<Executor>>,
    closing: AtomicBool,
    park_after: Duration,
}

impl Pool {
    pub fn new(
        layout: &Arc<Layout>,
        server: SharedServer,
        carriers: Arc<Carriers>,
        status: &Arc<Status>,
        threads: usize,
        request: &Request,
    ) -> Self {
        let is_built_in = layout.chain.is_built_in();
        let always_ends = !layout.chain.stages.iter().any(Stage::has_users_twin);
        let names_threads = request.lanes.is_some() || request.workgroups.is_some();
        Self {
            status: status.clone(),
            layout: layout.clone(),
            header_bytes: layout.header_bytes(),
            server,
            carriers,
            bells: (0..threads).map(|_| Bell::default()).collect(),
            least_shared_records: LEAST_SHARED_BYTES.div_ceil(layout.chain.input.record_bytes()),
            threads_for_short_slots: if is_built_in { 1 } else { layout.lanes.min(threads) },
            takes_help: always_ends && !names_threads && threads + 1 >= cores(),
            serves_awaited: always_ends && !names_threads && request.mode.is_none(),
            may_be_slow: !is_built_in,
            is_lent: false.into(),
            callers_executor: Mutex::new(None),
            closing: false.into(),
            park_after: request.park_after,
        }
    }

    /// The whole life of a thread.
    pub fn work(&self, index: usize, mut executor: Executor) {
        self.catch_panic(|| {
            while !self.closing.load(Relaxed) {
                self.serve_while_busy(index, &mut executor);
                let is_wanted = |slot| index < self.threads_for(slot);
                let has_work = || self.closing.load(Relaxed) || self.server.waiting().is_some_and(is_wanted);
                self.bells[index].sleep_unless(Duration::from_secs(60), has_work);
            }
        });
    }

    /// The slot that panicked is never done, so those behind it must stop waiting.
    fn catch_panic(&self, work: impl FnOnce()) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
            self.status.fail(ended_by(&*panic, ErrorKind::Operator));
            self.carriers.abandon();
        }
    }

    fn serve_while_busy(&self, index: usize, executor: &mut Executor) {
        let park_after = if index == 0 { self.park_after } else { self.park_after.min(LINGER) };
        let mut idle: Option<Backoff> = None;
        while !self.closing.load(Relaxed) {
            if let Some(claim) = self.server.claim(self.header_bytes) {
                let was_wanted = self.serve(claim, executor, index);
                if !was_wanted {
                    return;
                }
                idle = Some(Backoff::default());
                continue;
            }
            let polls = self.status.mode() == Mode::Persistent && !self.is_lent.load(Relaxed);
            if !polls || !idle.as_mut().is_some_and(|idle| keep_polling(idle, park_after)) {
                return;
            }
        }
    }

    /// Says whether slots like this one are worth sharing with the thread of this index.
    #[inline]
    fn serve(&self, mut claim: Claim, executor: &mut Executor, index: usize) -> bool {
        let sequence = Some(claim.sequence());
        let (slot, input, output) = claim.open();
        let wanted = self.threads_for(slot);
        if index + 1 < wanted && (!slot.ends_batch() || self.server.has_work()) {
            self.wake_one(index + 1..wanted);
        }
        let (header, input) = input.split_at(self.header_bytes);
        let result = executor.run(Job { sequence, slot, header, input, output });
        // An abandoned slot has no reader left to tell.
        let _ = result.and_then(|result| self.finish(claim, result));
        index < wanted
    }

    /// How many threads share slots like this one.
    #[inline]
    fn threads_for(&self, slot: Descriptor) -> usize {
        let is_long = slot.records() >= self.least_shared_records || !slot.ends_batch();
        if is_long { self.bells.len() } else { self.threads_for_short_slots }
    }

    fn wake_one(&self, threads: std::ops::Range<usize>) {
        if let Some(bell) = self.bells[threads].iter().find(|bell| bell.has_sleeper()) {
            bell.ring();
        }
    }

    #[inline]
    fn finish(&self, mut claim: Claim, result: Descriptor) -> Result<(), Abandoned> {
        let mut backoff = Backoff::default();
        while let Err(early) = claim.finish(result) {
            claim = early;
            self.carriers.check()?;
            backoff.pause();
        }
        Ok(())
    }

    /// Serves a slot on the caller's thread, and says whether it did.
    fn serve_here(&self) -> bool {
        let Ok(mut executor) = self.callers_executor.try_lock() else { return false };
        if executor.is_none() {
            // With no memory for one, the threads do all the work.
            *executor = Executor::new(&self.layout, &self.carriers).ok();
        }
        let Some(executor) = executor.as_mut() else { return false };
        let Some(claim) = self.server.claim(self.header_bytes) else { return false };
        self.catch_panic(|| _ = self.serve(claim, executor, 0));
        true
    }

    #[inline]
    pub fn published(&self, sequence: u64, launch: Launch) {
        let is_offered = match launch {
            Launch::Awaited => self.serves_awaited || self.is_lent.load(Relaxed),
            Launch::Here => self.is_lent.load(Relaxed),
            Launch::NotYet | Launch::Elsewhere => false,
        };
        let may_serve = is_offered && self.server.is_done_up_to(sequence);
        if !may_serve || !self.serve_here() {
            self.bells[0].ring_after_fence();
        }
        // A thread in the middle of a slow stage cannot see that more work has come.
        if self.may_be_slow && self.bells.len() > 1 && !self.server.is_done_up_to(sequence) {
            self.wake_one(1..self.threads_for(self.server.descriptor(sequence)));
        }
    }

    pub fn help(&self) -> bool {
        self.takes_help && self.serve_here()
    }

    #[cfg(feature = "crossbeam")]
    pub fn borrow_producer(&self) {
        self.is_lent.store(true, Relaxed);
    }

    pub fn carried(&self) -> Vec<Carried> {
        self.carriers.carried(&self.layout)
    }

    pub fn close(&self) {
        self.closing.store(true, SeqCst);
        self.carriers.abandon();
        self.bells.iter().for_each(Bell::ring);
    }
}

fn keep_polling(idle: &mut Backoff, park_after: Duration) -> bool {
    idle.spin() || {
        std::thread::yield_now();
        idle.waited() < park_after
    }
}
