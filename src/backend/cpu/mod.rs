//! The CPU back end: the same rings and lanes, served by threads that run the Rust twins, or compiled WGSL.

mod pool;

use std::sync::Arc;
use std::time::Duration;

use super::worker::Worker;
use super::{Assignment, Driver, Info, Launch, Request, Started, Status};
use crate::error::ensure;
use crate::limits::{
    CPU_DEFAULT_LANES, CPU_DEFAULT_THREADS, CPU_RING_BYTES, DEFAULT_SLOT_BYTES, DEFAULT_SLOTS, MAX_SLOTS, spare_cores,
};
use crate::pipeline::{Carried, Carriers, Executor, Layout, Sizing};
use crate::ring::{Ring, SharedServer};
use crate::{Backend, ErrorKind, Memory, Mode, Result};
use pool::Pool;

/// About what it takes to wake a sleeping thread.
const WAKE_UP: Duration = Duration::from_micros(20);

struct CpuDriver {
    pool: Arc<Pool>,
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
    let lanes = request.lanes.unwrap_or(spare_cores().min(CPU_DEFAULT_LANES));
    let groups = request.workgroups.unwrap_or_else(spare_cores);
    let sizing = Sizing::for_cpu(&assignment.chain, lanes, groups, request.slot_bytes);
    let layout = assignment.layout.clone().map_or_else(|| Layout::new(&assignment.chain, sizing).map(Arc::new), Ok)?;
    let threads = threads(&layout, request);
    let slots = request.slots.or_else(|| slots(&layout, request, threads).filter(|_| assignment.layout.is_none()));
    let geometry = Request { slots, ..request.clone() }.geometries(std::slice::from_ref(&layout))?[0];
    let (ends, servers) = Ring::on_heap(geometry)?;

    let carriers = Arc::new(Carriers::new(&layout, assignment.carried.as_deref())?);
    let executors: Vec<_> = (0..threads).map(|_| Executor::new(&layout, &carriers)).collect::<Result<_>>()?;
    let status = Status::new(&request.activity(request.mode.unwrap_or(Mode::Persistent)));
    let pool = Arc::new(Pool::new(&layout, SharedServer::new(servers), carriers, &status, threads, request));
    let mut driver = CpuDriver { pool, workers: Vec::new() };
    for (index, executor) in executors.into_iter().enumerate() {
        let pool = driver.pool.clone();
        driver.workers.push(Worker::spawn("ringmill-lane", vec![status.clone()], ErrorKind::Operator, move || {
            pool.work(index, executor);
            Ok(())
        })?);
    }
    let info = Info { threads: 1, workgroups: threads, ..Info::new(Backend::Cpu, memory, &layout, &geometry) };
    Ok(Started { driver: Box::new(driver), status, layout, ends, info, launch_cost: WAKE_UP })
}

/// Whoever names the lanes gets no more threads than that.
fn threads(layout: &Layout, request: &Request) -> usize {
    let stages = &layout.chain.stages;
    let is_all_in_order = layout.sequential && stages.iter().all(|stage| stage.runs_in_order());
    let useful = if is_all_in_order { stages.len().max(1) } else { usize::MAX };
    match (request.lanes, request.workgroups) {
        (Some(_), workgroups) => workgroups.unwrap_or_else(spare_cores).min(layout.lanes),
        (None, workgroups) => workgroups.unwrap_or(spare_cores().min(CPU_DEFAULT_THREADS)).min(useful),
    }
}

/// A lane's depth, where the usual one would starve the threads or, with slots that have grown, waste memory.
fn slots(layout: &Layout, request: &Request, threads: usize) -> Option<usize> {
    let wanted = (4 * threads).div_ceil(layout.lanes).next_power_of_two().clamp(DEFAULT_SLOTS, MAX_SLOTS);
    let fitting = CPU_RING_BYTES / (layout.lanes * layout.input_stride().max(layout.output_stride()));
    let is_left_to_us =
        request.slot_bytes == DEFAULT_SLOT_BYTES && layout.slot_records() > 1 && layout.chain.is_built_in();
    is_left_to_us.then(|| wanted.min(1 << fitting.max(4).ilog2()))
}

impl Driver for CpuDriver {
    fn published(&self, sequence: u64, launch: Launch) {
        self.pool.published(sequence, launch);
    }

    fn help(&self) -> bool {
        self.pool.help()
    }

    #[cfg(feature = "crossbeam")]
    fn borrow_producer(&self) -> bool {
        self.pool.borrow_producer();
        true
    }

    fn request_mode(&self, mode: Mode) -> Result<()> {
        self.pool.status.activity.switch_to(mode);
        Ok(())
    }

    fn carried(&self) -> Result<Vec<Carried>> {
        Ok(self.pool.carried())
    }
}

impl Drop for CpuDriver {
    fn drop(&mut self) {
        self.pool.close();
    }
}
