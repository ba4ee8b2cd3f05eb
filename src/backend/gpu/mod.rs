//! The GPU back end: chooses memory and mode, builds the kernel, and hands it to the keeper.

#[cfg(feature = "wgpu")]
pub mod borrowed;
mod budget;
pub mod device;
mod driver;
mod keeper;
mod launcher;
mod memory;
mod meter;
mod readback;
pub mod shader;
mod stagewise;
pub mod strategy;
mod width;

use std::sync::Arc;
use std::time::Duration;

use super::{Assignment, Info, Request, Started, Status};
use crate::backend::gpu::device::adapter::Description;
use crate::backend::gpu::device::plan::Tuning;
use crate::backend::gpu::device::{Gpu, Kernel, RingBuffers};
use crate::backend::gpu::shader::{LeaseBinding, PlacedPipeline};
use crate::error::{ensure, error};
use crate::limits::{LEASE_TAKING_TURNS, MAX_LANES, SLOT_COST_TARGET};
use crate::pipeline::{Chain, Layout, Sizing};
use crate::ring::{Ring, Visibility};
use crate::{Backend, Memory, Mode, Result};
use launcher::{Completion, Launcher, Stream};
use memory::Choice;
use readback::Readback;

/// Empty launches are timed this often, so that at least one is undisturbed by other work on the machine.
const TIMED_LAUNCHES: usize = 5;

/// Starts one kernel that serves all these streams.
pub fn start(adapter: &wgpu::Adapter, assignments: &[Assignment], request: &Request) -> Result<Vec<Started>> {
    let description = describe(adapter, request);
    assignments.iter().try_for_each(|assignment| check_types(&description, &assignment.chain))?;
    let (mut gpu, lowered) = match request.like {
        Some(kind) => Gpu::open_like(adapter, kind)?,
        None => (Gpu::open(adapter)?, None),
    };
    gpu.dispatch_timeout = gpu.dispatch_timeout.max(request.stall_timeout);
    if !request.uses_subgroups {
        gpu.subgroup = 1;
    }
    #[cfg(test)]
    gpu.injected.plan(&request.injection);
    let sizing = sizing(&gpu, request, assignments.len())?;
    let (mut layouts, mut geometries) = width::fit(&gpu, request, sizing, |sizing| lay_out(assignments, sizing))?;
    let narrowing = stagewise::fit(&gpu, request, &mut layouts, &mut geometries)?;
    let allocate = |memory, passed| RingBuffers::mapped(&gpu, &geometries, memory, visibility(&gpu, request, passed));
    let Choice { memory, verdict, rings: mapped, reads_over_bus, mut notes } =
        memory::choose(&gpu, request.memory, &geometries[0], allocate)?;
    notes.extend(lowered);
    notes.extend(narrowing);
    let groups = sizing.groups.min(geometries[0].all.lanes);
    if request.like.is_some() && groups > gpu.tuning.concurrent_groups {
        gpu.tuning.lease = LEASE_TAKING_TURNS;
    }
    let gpu = Arc::new(gpu);
    let residence = verdict.map_err(|why| {
        error!(Unsupported, "persistent mode is not possible on {}: {why}. Use per-batch mode", gpu.info.name)
    });
    let mode = match (request.mode, &residence) {
        (Some(Mode::Persistent), Err(refusal)) => return Err(refusal.clone()),
        (Some(mode), _) => mode,
        (None, Ok(_)) => Mode::Persistent,
        (None, Err(_)) => Mode::PerBatch,
    };
    let fallback = residence.as_ref().err().filter(|_| request.mode.is_none() && request.memory != Some(Memory::Copy));
    notes.extend(fallback.map(|refusal| format!("running per batch, because {refusal}")));

    let (rings, ends): (_, Vec<_>) = if let Some((rings, ends)) = mapped {
        let completion = || if residence.is_ok() { Completion::Polled } else { Completion::Fenced };
        (rings, ends.into_iter().map(|ends| (ends, completion())).collect())
    } else {
        let on_heap = |(layout, &geometry)| {
            let (ends, servers) = Ring::on_heap(geometry)?;
            Ok((ends, Completion::Copied(Box::new(Readback::new(&gpu, layout, geometry, servers)?))))
        };
        (
            RingBuffers::copied(&gpu, &geometries[0])?,
            layouts.iter().zip(&geometries).map(on_heap).collect::<Result<_>>()?,
        )
    };
    let mut pipelines: Vec<PlacedPipeline> = Vec::new();
    for ((assignment, layout), &geometry) in assignments.iter().zip(&layouts).zip(&geometries) {
        let at = pipelines.last().map_or(0, |placed| placed.arena.end);
        pipelines.push(PlacedPipeline::new(layout, geometry, at, assignment.carried.as_deref())?);
    }
    let strategy = &*request.strategy;
    let wgsl = |pipelines: &[_], target| strategy.wgsl(pipelines, target);
    let mut kernel = Kernel::new(&gpu, pipelines, groups, rings, LeaseBinding::IMMEDIATE, wgsl)?;
    kernel.launch_groups = request.workgroups.unwrap_or(gpu.tuning.launch_groups).min(geometries[0].all.lanes);
    let own_queue = strategy.queue(&gpu, &mut kernel, residence.as_ref().err())?;
    let launch_cost = (0..TIMED_LAUNCHES)
        .try_fold(Duration::MAX, |fastest, _| kernel.time_empty_launch(&gpu).map(|time| time.min(fastest)))?;

    let activity = request.activity(mode);
    let mut streams = Vec::new();
    let mut handed = Vec::new();
    for ((ends, completion), layout) in ends.into_iter().zip(layouts) {
        let status = Status::new(&activity);
        streams.push(Stream::new(layout.clone(), ends.ring.clone(), status.clone(), completion));
        let info = Info {
            adapter: gpu.info.name.clone(),
            driver: gpu.driver(),
            software: gpu.is_software(),
            like: request.like,
            sealed: ends.ring.visibility == Visibility::Sealed,
            workgroups: groups,
            launch_workgroups: kernel.launch_groups.min(layout.lanes).max(layout.launch_slots),
            subgroup: gpu.subgroup.min(layout.threads),
            can_persist: residence.is_ok(),
            notes: notes.clone(),
            reads_over_bus,
            ..Info::new(Backend::Gpu, memory, &layout, &ends.ring.geometry)
        };
        handed.push((status, layout, ends, info));
    }
    let per_poll = residence.as_ref().ok().map(|evidence| evidence.per_poll);
    let launcher = Launcher::new(gpu.clone(), kernel, own_queue, streams, per_poll, strategy);
    let drivers = driver::start(gpu, launcher, residence.err(), request.park_after)?;
    let started = drivers.into_iter().zip(handed);
    Ok(started
        .map(|(driver, (status, layout, ends, info))| Started { driver, status, layout, ends, info, launch_cost })
        .collect())
}

/// How slots in mapped memory are known to have arrived, given whether that memory passed the self-test.
fn visibility(gpu: &Gpu, request: &Request, passed: bool) -> Visibility {
    if !passed {
        Visibility::Fenced
    } else if request.strategy.moves_slots() && !request.omits_seals {
        gpu.visibility()
    } else {
        Visibility::InOrder
    }
}

/// Pipelines that share a kernel share its workgroup memory and its loop limit, and each pays for passing the others' loops.
fn lay_out(assignments: &[Assignment], sizing: Sizing) -> Result<Vec<Arc<Layout>>> {
    let passing_all: u64 = assignments.iter().map(|assignment| assignment.chain.passing_cost()).sum();
    let chains: Vec<_> = assignments.iter().map(|assignment| &*assignment.chain).collect();
    let fit = |chain: &Arc<Chain>| {
        let sizing = sizing.shared_by(&chains, chain);
        let passing = passing_all - chain.passing_cost();
        let share = |limit: u64| (limit / assignments.len() as u64).saturating_sub(passing * sizing.lanes as u64);
        let mut layout = Layout::new(chain, Sizing { cost_limit: sizing.cost_limit.map(share), ..sizing })?;
        layout.costs.iter_mut().for_each(|cost| *cost += passing.min(SLOT_COST_TARGET) as u32);
        Ok(Arc::new(layout))
    };
    assignments.iter().map(|assignment| assignment.layout.clone().map_or_else(|| fit(&assignment.chain), Ok)).collect()
}

/// The adapter as this request sees it.
pub fn describe(adapter: &wgpu::Adapter, request: &Request) -> Description {
    Description::new(adapter.get_info(), visible(adapter.features(), request))
}

fn visible(features: wgpu::Features, request: &Request) -> wgpu::Features {
    if request.hides_f64 { features - wgpu::Features::SHADER_F64 } else { features }
}

pub fn check_types(adapter: &Description, chain: &Chain) -> Result<()> {
    let Description { name, has_f64, has_i64, .. } = adapter;
    for stage in &chain.stages {
        let lacking = [(stage.wgsl.uses_f64 && !has_f64, "f64"), (stage.wgsl.uses_i64 && !has_i64, "i64")];
        if let Some((_, ty)) = lacking.into_iter().find(|(is_lacking, _)| *is_lacking) {
            let error = error!(Unsupported, "it needs {ty}, which {name} lacks: use 32-bit types, or the CPU back end");
            return Err(stage.blame(error));
        }
    }
    Ok(())
}

fn sizing(gpu: &Gpu, request: &Request, streams: usize) -> Result<Sizing> {
    let capacity = gpu.capacity();
    let widest = capacity.threads as usize;
    let threads = request.threads.unwrap_or(gpu.tuning.threads);
    ensure!(
        threads <= widest,
        Unsupported,
        "a workgroup on {} has at most {widest} threads: ask for no more",
        gpu.info.name
    );
    // On Mesa 22, a workgroup that only partly fills a subgroup runs into the limit whatever its costs.
    let narrowest = gpu.loop_limit.map_or(1, |_| gpu.info.subgroup_max_size as usize);
    ensure!(
        threads >= narrowest,
        Unsupported,
        "under this driver's loop limit a workgroup needs at least {narrowest} threads: ask for no fewer"
    );
    // Where launches have more workgroups than can stay resident, a stream that may use them gets a lane for each.
    let Tuning { default_lanes, launch_groups, max_groups, .. } = gpu.tuning;
    let lanes = default_lanes + if request.mode != Some(Mode::Persistent) { launch_groups - max_groups } else { 0 };
    Ok(Sizing {
        lanes: request.lanes.unwrap_or(lanes.div_ceil(streams).min(MAX_LANES / streams).max(1)),
        groups: request.workgroups.unwrap_or(gpu.tuning.max_groups),
        threads,
        workgroup_bytes: capacity.workgroup_bytes as usize,
        slot_bytes: request.slot_bytes,
        has_wide_ring: false,
        cost_limit: gpu.usable_iterations().map(u64::from),
        shortcuts: gpu.shortcuts.for_workgroup(threads, gpu.subgroup),
    })
}

#[cfg(test)]
mod tests {
    use crate::backend::gpu::device::self_test::{Flaw, INJECTED_FLAW};
    use crate::operator::Scan;
    use crate::{Backend, ErrorKind, Memory, Mode, Options, Pipeline, Received};

    #[test]
    #[ignore = "needs an adapter"]
    fn memory_that_fails_the_self_test_runs_per_batch_behind_fences_and_says_so() {
        INJECTED_FLAW.set(Some(Flaw::StaleInput));
        let pipeline = Pipeline::<u32, u32>::builder().stage(Scan::new()).build().unwrap();
        let options = Options::new().backend(Backend::Gpu).slots(2).slot_bytes(64);
        let refusal = options.clone().mode(Mode::Persistent).open(&pipeline).unwrap_err();
        assert!(refusal.kind() == ErrorKind::Unsupported && refusal.to_string().contains("stale"), "{refusal}");

        let mut engine = options.open(&pipeline).unwrap();
        INJECTED_FLAW.set(None);
        let info = engine.control().info();
        assert!(!info.can_persist && info.memory != Memory::Copy && info.notes[0].contains("stale"), "{info:?}");
        assert_eq!(engine.control().mode(), Mode::PerBatch);
        assert_eq!(engine.process(&[1; 1000]).unwrap(), (1..=1000).collect::<Vec<_>>());

        let (mut producer, mut consumer) = engine.split();
        producer.push(&[1]).unwrap();
        assert_eq!(consumer.pull_timeout(std::time::Duration::from_secs(20)).unwrap(), Received::Ready(vec![1001]));
    }
}
