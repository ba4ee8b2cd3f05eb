//! The CPU back end: the same rings and lanes, served by threads that run the Rust twins.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::errand::Errand;
use super::worker::{Worker, ended_by};
use super::{Assignment, Driver, Info, Launch, Request, Started, Status, lock};
use crate::error::ensure;
use crate::limits::spare_cores;
use crate::pipeline::{Carried, Executor, Layout, Sizing};
use crate::ring::{Backoff, Bell, Descriptor, Ring, Server};
use crate::{Backend, ErrorKind, Memory, Mode, Result};

/// Each thread spins while the stream is live, so more than this have to be asked for.
const DEFAULT_LANES: usize = 4;

/// About what it takes to wake a sleeping thread.
const WAKE_UP: Duration = Duration::from_micros(20);

type Lane = (Server, Executor);

struct Shared {
    status: Arc<Status>,
    lanes: usize,
    header_bytes: usize,
    /// Each thread's lanes, which it keeps locked while it is awake.
    shares: Vec<Mutex<Vec<Lane>>>,
    bells: Vec<Bell>,
    /// Whether a producer that may block serves the lanes itself when it finds them idle.
    is_lent: AtomicBool,
    closing: AtomicBool,
    park_after: Duration,
    errand: Errand,
}

struct CpuDriver {
    shared: Arc<Shared>,
    workers: Vec<Worker>,
}

pub fn start(assignment: &Assignment, request: &Request) -> Result<Started> {
    let memory = request.memory.unwrap_or(Memory::Host);
    ensure!(
        memory == Memory::Host,
        Options,
        "the CPU back end has only `host` memory, not `{memory}`: choose that, or the GPU back end"
    );
    ensure!(
        request.threads.is_none(),
        Options,
        "the CPU back end has no workgroups to size: leave `threads` out, or choose the GPU back end"
    );
    let lanes = request.lanes.unwrap_or(spare_cores().min(DEFAULT_LANES));
    // The cost model is the kernel's, and a wide workgroup keeps it from shortening slots for nothing.
    let sizing = Sizing {
        lanes,
        groups: request.workgroups.unwrap_or_else(spare_cores),
        threads: 64,
        slot_bytes: request.slot_bytes,
        cost_limit: None,
    };
    let layout = assignment.layout.clone().map_or_else(|| Layout::new(&assignment.chain, sizing).map(Arc::new), Ok)?;
    let groups = sizing.groups.min(layout.lanes);
    let geometry = request.geometries(std::slice::from_ref(&layout))?[0];
    let (ends, servers) = Ring::on_heap(geometry)?;

    let mut shares: Vec<Vec<_>> = (0..groups).map(|_| Vec::new()).collect();
    for (lane, server) in servers.into_iter().enumerate() {
        let mut executor = Executor::new(&layout)?;
        if let Some(carried) = assignment.carried.as_ref().filter(|_| layout.sequential) {
            executor.resume(carried);
        }
        shares[lane % groups].push((server, executor));
    }
    let status = Status::new(&request.activity(request.mode.unwrap_or(Mode::Persistent)));
    let bells = shares.iter().map(|_| Bell::default()).collect();
    let shared = Shared {
        status: status.clone(),
        lanes: layout.lanes,
        header_bytes: layout.header_bytes(),
        shares: shares.into_iter().map(Mutex::new).collect(),
        bells,
        is_lent: false.into(),
        closing: false.into(),
        park_after: request.park_after,
        errand: Errand::new(request.stall_timeout),
    };
    let mut driver = CpuDriver { shared: Arc::new(shared), workers: Vec::new() };
    for group in 0..groups {
        let shared = driver.shared.clone();
        driver.workers.push(Worker::spawn("ringmill-lane", vec![status.clone()], ErrorKind::Operator, move || {
            shared.serve(group);
            Ok(())
        })?);
    }
    let info = Info { threads: 1, workgroups: groups, ..Info::new(Backend::Cpu, memory, &layout, &geometry) };
    Ok(Started { driver: Box::new(driver), status, layout, ends, info, launch_cost: WAKE_UP })
}

impl Shared {
    fn serve(&self, group: usize) {
        while !self.closing.load(Relaxed) {
            self.serve_while_busy(&mut lock(&self.shares[group]));
            let has_work = || {
                self.closing.load(Relaxed)
                    || self.errand.is_waiting()
                    || lock(&self.shares[group]).iter().any(|(server, _)| server.has_work())
            };
            self.bells[group].sleep_unless(Duration::from_secs(60), has_work);
        }
    }

    fn serve_while_busy(&self, lanes: &mut [Lane]) {
        let mut idle: Option<Backoff> = None;
        while !self.closing.load(Relaxed) {
            let served = self.serve_once(lanes);
            if let Some((reply, (_, executor))) = self.errand.take().zip(lanes.first()) {
                reply(executor.carried());
            }
            let polls = self.status.mode() == Mode::Persistent && !self.is_lent.load(Relaxed);
            if served {
                idle = Some(Backoff::default());
            } else if !polls || !idle.as_mut().is_some_and(|idle| self.keep_polling(idle)) {
                return;
            }
        }
    }

    /// Serves a slot of each lane that has one, and says whether any had.
    #[inline]
    fn serve_once(&self, lanes: &mut [Lane]) -> bool {
        let mut served = false;
        for (server, executor) in lanes {
            server.prefetch(self.header_bytes);
            if server.has_work() {
                let hinted = server.hinted();
                served |= server.serve(|_, input, output| {
                    let (header, records) = input.split_at(self.header_bytes);
                    executor.run(hinted.unwrap_or_else(|| Descriptor::of_input(header)), header, records, output)
                });
            }
        }
        served
    }

    /// False if the lanes' own thread is at work on them.
    fn serve_here(&self, group: usize) -> bool {
        let Ok(mut lanes) = self.shares[group].try_lock() else { return false };
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| while self.serve_once(&mut lanes) {})) {
            // The slot must not be tried again on state that it may have half changed.
            lanes.clear();
            self.status.fail(ended_by(&*panic, ErrorKind::Operator));
        }
        true
    }

    fn keep_polling(&self, idle: &mut Backoff) -> bool {
        idle.spin() || {
            std::thread::yield_now();
            idle.waited() < self.park_after
        }
    }
}

impl Driver for CpuDriver {
    fn published(&self, sequence: u64, launch: Launch) {
        let Shared { lanes, bells, is_lent, .. } = &*self.shared;
        let group = if bells.len() == 1 { 0 } else { (sequence % *lanes as u64) as usize % bells.len() };
        if launch != Launch::Here || !is_lent.load(Relaxed) || !self.shared.serve_here(group) {
            bells[group].ring_after_fence();
        }
    }

    #[cfg(feature = "crossbeam")]
    fn borrow_producer(&self) -> bool {
        self.shared.is_lent.store(true, Relaxed);
        true
    }

    fn request_mode(&self, mode: Mode) -> Result<()> {
        self.shared.status.activity.switch_to(mode);
        Ok(())
    }

    fn carried(&self) -> Result<Vec<Carried>> {
        self.shared.errand.ask(&self.shared.status, || self.shared.bells[0].ring())
    }
}

impl Drop for CpuDriver {
    fn drop(&mut self) {
        self.shared.closing.store(true, SeqCst);
        self.shared.bells.iter().for_each(Bell::ring);
    }
}
