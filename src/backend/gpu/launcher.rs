//! The queue, and the two ways to put the kernel on it. Whoever holds the launcher may submit.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::readback::Readback;
use crate::Result;
use crate::backend::Status;
use crate::gpu::{Gpu, Kernel, Lease};
use crate::limits::SLOT_COST_TARGET;
use crate::pipeline::Layout;
use crate::ring::Ring;

/// Submissions whose results the host still has to fetch: one running and one queued behind it.
pub const MAX_FLIGHTS: usize = 2;
/// Leases cut short by a loop limit are submitted several at a time. More would slow a switch down.
const MAX_LEASES_AT_ONCE: u32 = 4;

/// How results of a per-batch launch reach the consumer.
pub enum Completion {
    /// It polls `done`, just as in persistent mode.
    Polled,
    /// Mapped memory that failed the self-test: only the end of a launch makes results visible.
    Fenced,
    /// They are copied back.
    Copied(Readback),
}

pub struct Launcher {
    gpu: Arc<Gpu>,
    kernel: Kernel,
    layout: Arc<Layout>,
    ring: Arc<Ring>,
    status: Arc<Status>,
    completion: Completion,
    /// The loop iterations that one lease may spend, and how many such leases fill a lease's time.
    budget: u32,
    leases_at_once: u32,
    /// Slots below this have been given to a launch.
    launched: u64,
    /// Unless polled: each submission under way, and the end of its slots.
    flights: VecDeque<(wgpu::SubmissionIndex, u64)>,
    leases: Vec<Lease>,
    spent_by_group: Vec<u32>,
}

impl Launcher {
    pub fn new(
        gpu: Arc<Gpu>,
        kernel: Kernel,
        layout: Arc<Layout>,
        ring: Arc<Ring>,
        status: Arc<Status>,
        completion: Completion,
        per_poll: Option<Duration>,
    ) -> Self {
        let calibrated = |per_poll| gpu.tuning.lease.div_duration_f64(per_poll) * f64::from(gpu.tuning.poll_cost);
        let wanted = per_poll
            .map_or(SLOT_COST_TARGET as u32, |per_poll| calibrated(per_poll) as u32)
            .clamp(1, Lease::MAX_BUDGET);
        let budget = wanted.min(gpu.usable_iterations().unwrap_or(u32::MAX));
        Self {
            budget,
            leases_at_once: (wanted / budget).min(MAX_LEASES_AT_ONCE),
            launched: 0,
            flights: VecDeque::with_capacity(MAX_FLIGHTS),
            leases: Vec::new(),
            spent_by_group: vec![0; layout.groups],
            gpu,
            kernel,
            layout,
            ring,
            status,
            completion,
        }
    }

    /// Queues a lease's time of resident kernel.
    pub fn renew(&mut self, epoch: u32) -> Result<wgpu::SubmissionIndex> {
        let leases = [Lease::resident(epoch, self.budget, self.gpu.tuning.poll_cost); MAX_LEASES_AT_ONCE as usize];
        self.status.launches.fetch_add(self.leases_at_once.into(), Relaxed);
        self.gpu.submit(|encoder| self.kernel.record(encoder, &leases[..self.leases_at_once as usize]))
    }

    /// Carries on per batch from wherever the last lease got to.
    pub fn take_over(&mut self) {
        self.launched = self.ring.done();
    }

    /// Whether a launch would be alone on the queue, so that submitting it cannot block.
    pub fn is_idle(&self) -> bool {
        self.flights.is_empty() && self.ring.is_done_up_to(self.launched)
    }

    /// Whether results need more from the host than a consumer's polling of the ring.
    pub fn needs_fetching(&self) -> bool {
        !matches!(self.completion, Completion::Polled)
    }

    /// Whether a launch can end with some of its slots unfinished.
    pub fn may_fall_short(&self) -> bool {
        self.layout.chain.is_resumable()
    }

    /// Submits a launch for each batch below `end` that has none yet.
    pub fn launch(&mut self, end: u64) -> Result<()> {
        if end <= self.launched {
            return Ok(());
        }
        while self.flights.len() >= MAX_FLIGHTS {
            self.land_oldest()?;
        }
        self.plan_leases(end);
        self.submit(end)
    }

    /// Cuts at the end of each batch, and wherever a workgroup's share would exceed the budget.
    fn plan_leases(&mut self, end: u64) {
        let (geometry, layout) = (&self.ring.geometry, &self.layout);
        // The host has done the budgeting, unless only the kernel can know how much work there is.
        let budget = if self.may_fall_short() { self.budget } else { Lease::MAX_BUDGET };
        self.leases.clear();
        self.spent_by_group.fill(0);
        for sequence in self.launched..end {
            let slot = self.ring.descriptor(sequence);
            let (group, cost) =
                (geometry.place(sequence).lane % layout.groups, layout.cost(slot.records()) + layout.turns() as u32);
            if self.spent_by_group[group] > 0 && self.spent_by_group[group] + cost > self.budget {
                self.leases.push(Lease::up_to(geometry.place(sequence), budget));
                self.spent_by_group.fill(0);
            }
            self.spent_by_group[group] += cost;
            if slot.ends_batch() || sequence + 1 == end {
                self.leases.push(Lease::up_to(geometry.place(sequence + 1), budget));
                self.spent_by_group.fill(0);
            }
        }
    }

    fn submit(&mut self, end: u64) -> Result<()> {
        let fresh = self.launched..end;
        // An earlier launch may leave slots for this one to finish.
        let first_result = if self.may_fall_short() { self.ring.done() } else { self.launched };
        self.status.launches.fetch_add(self.leases.len() as u64, Relaxed);
        if let Some(replayer) = &mut self.kernel.replayer {
            self.launched = end;
            return self.leases.iter().try_for_each(|lease| replayer.launch(lease));
        }
        let submission = self.gpu.submit(|encoder| {
            self.kernel.record(encoder, &self.leases);
            match &mut self.completion {
                Completion::Polled => {}
                Completion::Fenced => {
                    let for_host = wgpu::BufferTransition {
                        buffer: &self.kernel.rings.outbound,
                        state: wgpu::BufferUses::MAP_READ,
                    };
                    encoder.transition_resources([for_host].into_iter(), std::iter::empty());
                }
                Completion::Copied(readback) => {
                    readback.upload(&self.gpu, &self.kernel.rings, &self.ring, fresh);
                    readback.download(encoder, &self.kernel.rings, &self.ring, first_result..end);
                }
            }
        })?;
        self.launched = end;
        if self.needs_fetching() {
            self.flights.push_back((submission, end));
        }
        Ok(())
    }

    fn deliver_oldest(&mut self) -> Result<()> {
        let Some((_, end)) = self.flights.pop_front() else { return Ok(()) };
        self.ring.settle(end);
        if let Completion::Copied(readback) = &mut self.completion { readback.deliver() } else { Ok(()) }
    }

    fn land_oldest(&mut self) -> Result<()> {
        self.gpu.finish(self.flights.front().map(|(submission, _)| submission))?;
        self.deliver_oldest()
    }

    /// Hands over the results of submissions that have ended, without waiting for any.
    pub fn collect(&mut self) -> Result<()> {
        while let Some((submission, _)) = self.flights.front()
            && self.gpu.wait(Some(submission), Duration::ZERO)?
        {
            self.deliver_oldest()?;
        }
        Ok(())
    }

    /// Takes one step towards finishing all launched slots, and says whether any step was left.
    pub fn follow_up(&mut self) -> Result<bool> {
        if !self.flights.is_empty() {
            return self.land_oldest().map(|()| true);
        }
        if !self.may_fall_short() {
            return Ok(false);
        }
        self.kernel.replayer.as_mut().map_or_else(|| self.gpu.finish(None), |replayer| replayer.finish())?;
        if self.is_idle() {
            return Ok(false);
        }
        self.leases.clear();
        self.leases.push(Lease::up_to(self.ring.geometry.place(self.launched), self.budget));
        self.submit(self.launched).map(|()| true)
    }
}
