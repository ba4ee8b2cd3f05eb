//! The keeper thread: renews leases, parks when the stream is quiet, hands the queue over in a switch,
//! and makes the per-batch launches that would keep the producer waiting.
//!
//! On some drivers `submit` blocks while an earlier dispatch runs, which is why this is a thread.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use super::launcher::Launcher;
use crate::backend::worker::Worker;
use crate::backend::{Driver, Launch, Status, lock};
use crate::error::error;
use crate::gpu::Gpu;
use crate::limits::DEFAULT_STALL_TIMEOUT;
use crate::ring::{Bell, Ring};
use crate::{Error, ErrorKind, Mode, Result};

/// What others want of the keeper. A lease runs only while the rings' epoch is the one that it was given.
#[derive(Clone, Copy)]
struct Orders {
    mode: Mode,
    closing: bool,
    epoch: u32,
}

struct Keeper {
    gpu: Arc<Gpu>,
    ring: Arc<Ring>,
    status: Arc<Status>,
    launcher: Mutex<Launcher>,
    orders: Mutex<Orders>,
    switched: Condvar,
    bell: Bell,
    /// Per-batch mode: slots below this are to be launched, and whether the keeper has to see to it.
    launch_up_to: AtomicU64,
    summoned: AtomicBool,
    park_after: Duration,
}

struct GpuDriver {
    keeper: Arc<Keeper>,
    needs_fetching: bool,
    /// Why persistent mode is not to be had, if it is not.
    refusal: Option<Error>,
    _thread: Worker,
}

pub fn start(
    gpu: Arc<Gpu>,
    launcher: Launcher,
    ring: Arc<Ring>,
    status: Arc<Status>,
    refusal: Option<Error>,
    park_after: Duration,
) -> Result<Box<dyn Driver>> {
    let needs_fetching = launcher.needs_fetching();
    let keeper = Arc::new(Keeper {
        orders: Mutex::new(Orders { mode: status.mode(), closing: false, epoch: 0 }),
        launcher: Mutex::new(launcher),
        switched: Condvar::new(),
        bell: Bell::default(),
        launch_up_to: AtomicU64::new(0),
        summoned: AtomicBool::new(false),
        gpu,
        ring,
        status,
        park_after,
    });
    let own = keeper.clone();
    let thread = Worker::spawn("ringmill-keeper", &keeper.status, ErrorKind::Device, move || {
        // wgpu waits without limit, or aborts, when it drops a device that is stuck or lost.
        own.run().inspect_err(|_| std::mem::forget(own.clone()))
    })?;
    Ok(Box::new(GpuDriver { keeper, needs_fetching, refusal, _thread: thread }))
}

impl Keeper {
    fn orders(&self) -> Orders {
        *lock(&self.orders)
    }

    /// Changes the orders and ends every lease that has been started or queued.
    fn end_leases(&self, change: impl FnOnce(&mut Orders)) {
        let mut orders = lock(&self.orders);
        change(&mut orders);
        orders.epoch = orders.epoch.wrapping_add(1);
        self.ring.set_epoch(orders.epoch);
    }

    fn has_new_orders(&self) -> bool {
        let orders = self.orders();
        orders.closing || orders.mode != self.status.mode()
    }

    fn has_work(&self) -> bool {
        self.status.check().is_ok()
            && match self.status.mode() {
                Mode::Persistent => !self.ring.is_done_up_to(self.ring.published()),
                Mode::PerBatch => self.summoned.load(Relaxed),
            }
    }

    fn summon(&self) {
        self.summoned.store(true, Release);
        self.bell.ring();
    }

    fn run(&self) -> Result<()> {
        loop {
            if self.orders().closing {
                return self.gpu.finish(None);
            }
            if self.has_new_orders() || self.has_work() {
                let mut launcher = lock(&self.launcher);
                self.switch(&mut launcher);
                match self.status.mode() {
                    Mode::Persistent => self.reside(&mut launcher)?,
                    Mode::PerBatch => self.launch_backlog(&mut launcher)?,
                }
            }
            self.bell.sleep_unless(Duration::from_secs(60), || self.has_new_orders() || self.has_work());
        }
    }

    /// Takes up the mode that the orders name. No lease is running: `reside` waits for its last one.
    fn switch(&self, launcher: &mut Launcher) {
        let orders = lock(&self.orders);
        if orders.mode == self.status.mode() {
            return;
        }
        if orders.mode == Mode::PerBatch {
            launcher.take_over();
        }
        self.status.switch_to(orders.mode);
        // A producer that still saw persistent mode asked for no launch, but its slot is seen here.
        fence(SeqCst);
        self.launch_up_to.fetch_max(self.ring.published(), Release);
        drop(orders);
        self.switched.notify_all();
    }

    /// Keeps a kernel resident, with the next lease always queued, until the stream is quiet or orders change.
    fn reside(&self, launcher: &mut Launcher) -> Result<()> {
        let (mut running, mut seen, mut last_activity) = (None, self.ring.published(), Instant::now());
        self.status.set_resident(true);
        loop {
            let orders = self.orders();
            if orders.closing || orders.mode != Mode::Persistent || self.status.check().is_err() {
                break;
            }
            if let Some(earlier) = running.replace(launcher.renew(orders.epoch)?)
                && !self.gpu.wait(Some(&earlier), 3 * self.gpu.tuning.lease)?
            {
                // Budgets are calibrated on polls, and this pipeline's iterations are slower.
                self.end_leases(|_| ());
                self.gpu.finish(Some(&earlier))?;
            }
            let published = self.ring.published();
            if published != seen || !self.ring.is_done_up_to(published) {
                (seen, last_activity) = (published, Instant::now());
            } else if last_activity.elapsed() >= self.park_after {
                break;
            }
        }
        self.end_leases(|_| ());
        self.status.set_resident(false);
        self.gpu.finish(None)
    }

    fn launch_backlog(&self, launcher: &mut Launcher) -> Result<()> {
        loop {
            self.summoned.swap(false, Acquire);
            launcher.launch(self.launch_up_to.load(Acquire))?;
            if self.has_new_orders() {
                // The orders may be taken back before they are carried out, and the backlog is then still ours.
                self.summoned.store(true, Relaxed);
                return Ok(());
            }
            if self.status.check().is_err() || !launcher.follow_up()? {
                return Ok(());
            }
        }
    }

    /// Launches on the caller's thread, which spares a hand-off. False if the keeper is still needed.
    fn launch_here(&self, end: u64) -> Result<bool> {
        match self.launcher.try_lock() {
            Ok(mut launcher) if self.status.mode() == Mode::PerBatch && launcher.is_idle() => {
                launcher.launch(end).map(|()| !launcher.may_fall_short())
            }
            _ => Ok(false),
        }
    }

    /// Work done on a caller's thread reports its failure the way the keeper's does.
    fn or_fail(&self, outcome: Result<bool>) -> bool {
        outcome.map_err(|error| self.status.fail(error)).unwrap_or(true)
    }
}

impl Driver for GpuDriver {
    fn published(&self, sequence: u64, launch: Launch) {
        let keeper = &*self.keeper;
        if keeper.status.mode() == Mode::Persistent {
            keeper.bell.ring_after_fence();
        } else if launch != Launch::NotYet {
            keeper.launch_up_to.fetch_max(sequence + 1, Release);
            if launch == Launch::Elsewhere || !keeper.or_fail(keeper.launch_here(sequence + 1)) {
                keeper.summon();
            }
        }
    }

    fn awaited(&self, may_block: bool) {
        if !self.needs_fetching {
        } else if !may_block {
            self.keeper.summon();
        } else if let Ok(mut launcher) = self.keeper.launcher.try_lock() {
            self.keeper.or_fail(launcher.collect().map(|()| true));
        }
    }

    fn request_mode(&self, mode: Mode) -> Result<()> {
        let keeper = &*self.keeper;
        if let Some(refusal) = self.refusal.as_ref().filter(|_| mode == Mode::Persistent) {
            return Err(refusal.clone());
        }
        if keeper.orders().mode != mode {
            keeper.end_leases(|orders| orders.mode = mode);
            keeper.bell.ring();
        }
        Ok(())
    }

    fn await_switch(&self) -> Result<()> {
        let keeper = &*self.keeper;
        // The keeper does not signal its own failure, so the wait looks for one between naps.
        let nap = Duration::from_millis(50);
        for _ in 0..DEFAULT_STALL_TIMEOUT.div_duration_f64(nap) as u32 {
            keeper.status.check()?;
            let unsettled = |orders: &mut Orders| orders.mode != keeper.status.mode();
            if keeper
                .switched
                .wait_timeout_while(lock(&keeper.orders), nap, unsettled)
                .is_ok_and(|(_, wait)| !wait.timed_out())
            {
                return Ok(());
            }
        }
        let stalled = error!(
            Stalled,
            "the running dispatch did not end for a switch of mode: look for a loop in the WGSL that never ends"
        );
        Err(keeper.status.fail(stalled))
    }
}

impl Drop for GpuDriver {
    fn drop(&mut self) {
        self.keeper.end_leases(|orders| orders.closing = true);
        self.keeper.bell.ring();
    }
}
