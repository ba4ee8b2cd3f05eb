//! The GPU back end: chooses memory and mode, builds the kernel, and hands it to the keeper.

mod keeper;
mod launcher;
mod readback;

use std::sync::Arc;
use std::time::Duration;

use super::{Info, Request, Started, Status};
use crate::error::{ensure, error};
use crate::gpu::self_test::{self, Verdict};
use crate::gpu::{Gpu, Kernel, RingBuffers};
use crate::pipeline::{Chain, Layout, Sizing};
use crate::ring::{Geometry, Ring};
use crate::shader::Variant;
use crate::{Backend, Memory, Mode, Result};
use launcher::{Completion, Launcher};
use readback::Readback;

/// Enough for one of them to escape whatever else the machine is doing.
const TIMED_LAUNCHES: usize = 5;

pub fn start(adapter: &wgpu::Adapter, chain: &Arc<Chain>, request: &Request) -> Result<Started> {
    check_types(adapter, chain, request)?;
    let gpu = Arc::new(Gpu::open(adapter)?);
    let layout = Arc::new(Layout::new(chain, sizing(&gpu, request)?)?);
    let geometry = request.geometry(&layout)?;
    let (memory, verdict) = choose_memory(&gpu, request.memory, &geometry)?;

    let mut info = Info {
        adapter: gpu.info.name.clone(),
        driver: gpu.driver(),
        software: gpu.is_software(),
        can_persist: verdict.is_ok(),
        ..Info::new(Backend::Gpu, memory, &layout, &geometry)
    };
    let residence = verdict.map_err(|why| {
        error!(Unsupported, "persistent mode is not possible on {}: {why}. Use per-batch mode", gpu.info.name)
    });
    if let (Variant::Replayed, Err(refusal)) = (request.variant, &residence) {
        return Err(error!(Unsupported, "replayed launches are polled as a resident kernel is, and {refusal}"));
    }
    let mode = match (request.mode, &residence) {
        (Some(Mode::Persistent), Err(refusal)) => return Err(refusal.clone()),
        (Some(mode), _) => mode,
        (None, Ok(_)) => Mode::Persistent,
        (None, Err(refusal)) => {
            info.notes.extend(
                (request.memory != Some(Memory::Copy)).then(|| format!("running per batch, because {refusal}")),
            );
            Mode::PerBatch
        }
    };

    let (rings, ends, completion) = if memory == Memory::Copy {
        let (ends, servers) = Ring::on_heap(geometry)?;
        (
            RingBuffers::copied(&gpu, &geometry)?,
            ends,
            Completion::Copied(Readback::new(&gpu, &layout, geometry, servers)?),
        )
    } else {
        let (rings, ends) = RingBuffers::mapped(&gpu, geometry, memory, residence.is_err())?;
        (rings, ends, if residence.is_ok() { Completion::Polled } else { Completion::Fenced })
    };
    let mut kernel = Kernel::new(&gpu, &layout, &geometry, rings, request.variant)?;
    let launch_cost = (0..TIMED_LAUNCHES).try_fold(Duration::MAX, |fastest, _| {
        kernel.time_empty_launch(&gpu, &geometry).map(|time| time.min(fastest))
    })?;
    let status = Status::new(mode);
    let per_poll = residence.as_ref().ok().map(|evidence| evidence.per_poll);
    let launcher =
        Launcher::new(gpu.clone(), kernel, layout.clone(), ends.ring.clone(), status.clone(), completion, per_poll);
    let driver = keeper::start(gpu, launcher, ends.ring.clone(), status.clone(), residence.err(), request.park_after)?;
    Ok(Started { driver, status, layout, ends, info, launch_cost })
}

pub fn has_f64(adapter: &wgpu::Adapter, request: &Request) -> bool {
    adapter.features().contains(wgpu::Features::SHADER_F64) && !request.hides_f64
}

fn check_types(adapter: &wgpu::Adapter, chain: &Chain, request: &Request) -> Result<()> {
    let has_i64 = adapter.features().contains(wgpu::Features::SHADER_INT64);
    for (index, stage) in chain.stages.iter().enumerate() {
        let lacking =
            [(stage.wgsl.uses_f64 && !has_f64(adapter, request), "f64"), (stage.wgsl.uses_i64 && !has_i64, "i64")];
        if let Some((_, ty)) = lacking.into_iter().find(|(is_lacking, _)| *is_lacking) {
            let name = adapter.get_info().name;
            let error = error!(Unsupported, "it needs {ty}, which {name} lacks: use 32-bit types, or the CPU back end");
            return Err(error.in_stage(index, &stage.name));
        }
    }
    Ok(())
}

fn sizing(gpu: &Gpu, request: &Request) -> Result<Sizing> {
    let limits = gpu.device.limits();
    let widest = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x) as usize;
    let threads = request.threads.unwrap_or(gpu.tuning.threads.min(1 << widest.ilog2()));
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
    Ok(Sizing {
        lanes: request.lanes.unwrap_or(gpu.tuning.default_lanes),
        groups: request.workgroups.unwrap_or(gpu.tuning.max_groups),
        threads,
        slot_bytes: request.slot_bytes,
        cost_limit: gpu.usable_iterations().map(u64::from),
    })
}

/// The placement that was named, or else the fastest that passes the self-test, with its verdict.
fn choose_memory(gpu: &Gpu, named: Option<Memory>, geometry: &Geometry) -> Result<(Memory, Verdict)> {
    match named {
        Some(Memory::Copy) => return Ok((Memory::Copy, Err("`copy` memory is not mapped".into()))),
        Some(memory) => {
            return Ok((
                memory,
                self_test::quick(gpu, memory)?.map_err(|why| format!("with `{memory}` memory, {why}")),
            ));
        }
        None => {}
    }
    let mut tested: Vec<(Memory, [usize; 2], Verdict)> = Vec::new();
    let mut obstacle = String::new();
    for memory in [Memory::Host, Memory::Mixed, Memory::Device] {
        match gpu.memory_for(memory, geometry) {
            Ok(types) if tested.iter().any(|(_, earlier, _)| *earlier == types) => {}
            Ok(types) => tested.push((memory, types, self_test::quick(gpu, memory)?)),
            Err(why) => obstacle = why,
        }
    }
    let best =
        tested.into_iter().min_by_key(|(.., verdict)| verdict.as_ref().map(|evidence| evidence.per_slot).map_err(drop));
    Ok(match best {
        Some((memory, _, verdict)) => {
            (memory, verdict.map_err(|why| format!("no memory passed the self-test (with `{memory}`, {why})")))
        }
        None => (Memory::Copy, Err(obstacle)),
    })
}

#[cfg(test)]
mod tests {
    use crate::gpu::self_test::{PLANTED, Plant};
    use crate::operator::Scan;
    use crate::{Backend, ErrorKind, Memory, Mode, Options, Pipeline, Received};

    #[test]
    #[ignore = "needs an adapter"]
    fn memory_that_fails_the_self_test_runs_per_batch_behind_fences_and_says_so() {
        PLANTED.set(Some(Plant::StaleInput));
        let pipeline = Pipeline::<u32, u32>::builder().stage(Scan::new()).build().unwrap();
        let options = Options::new().backend(Backend::Gpu).slots(2).slot_bytes(64);
        let refusal = options.clone().mode(Mode::Persistent).open(&pipeline).unwrap_err();
        assert!(refusal.kind() == ErrorKind::Unsupported && refusal.to_string().contains("stale"), "{refusal}");

        let mut engine = options.open(&pipeline).unwrap();
        PLANTED.set(None);
        let info = engine.control().info();
        assert!(!info.can_persist && info.memory != Memory::Copy && info.notes[0].contains("stale"), "{info:?}");
        assert_eq!(engine.control().mode(), Mode::PerBatch);
        assert_eq!(engine.process(&[1; 1000]).unwrap(), (1..=1000).collect::<Vec<_>>());

        let (mut producer, mut consumer) = engine.split();
        producer.push(&[1]).unwrap();
        assert_eq!(consumer.pull_timeout(std::time::Duration::from_secs(20)).unwrap(), Received::Ready(vec![1001]));
    }
}
