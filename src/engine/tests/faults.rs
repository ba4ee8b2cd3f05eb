//! Each fault becomes a typed error that says what was lost, or is made good.

use super::{injecting, sums};
use crate::backend::gpu::device::injection::Fault;
use crate::limits::{MAX_RECOVERIES, RECOVERY_JOURNAL_BYTES};
use crate::operator::{Fir, Map, Reduce};
use crate::{Backend, ErrorKind, GpuKind, Graph, Memory, Mode, Options, Pipeline, Recovery, Shape};

/// Whichever mapped memory passes the self-test on this device.
const MAPPED: Option<Memory> = None;
const COPIED: Option<Memory> = Some(Memory::Copy);

/// Each with a mode and memory in which the engine meets it.
const FAULTS: [(Fault, Mode, Option<Memory>, ErrorKind); 8] = [
    (Fault::Loss, Mode::Persistent, MAPPED, ErrorKind::Device),
    (Fault::Loss, Mode::PerBatch, MAPPED, ErrorKind::Device),
    (Fault::Loss, Mode::PerBatch, COPIED, ErrorKind::Device),
    (Fault::PanicInPoll, Mode::Persistent, MAPPED, ErrorKind::Device),
    (Fault::PanicInPoll, Mode::PerBatch, COPIED, ErrorKind::Device),
    (Fault::NeverStarts, Mode::PerBatch, MAPPED, ErrorKind::Stalled),
    (Fault::NeverEnds, Mode::Persistent, MAPPED, ErrorKind::Stalled),
    (Fault::Canary(5), Mode::Persistent, MAPPED, ErrorKind::Operator),
];

#[test]
#[ignore = "needs an adapter"]
fn each_fault_is_a_typed_error_after_every_batch_that_came_back() {
    for (fault, mode, memory, kind) in FAULTS {
        let (options, injection) = injecting(fault);
        // The canary is planted when the kernel is compiled.
        injection.arm(matches!(fault, Fault::Canary(_)).into());
        let mut engine = options.mode(mode).memory(memory).open(&sums()).unwrap();
        let mut delivered = 0;
        let error = loop {
            match engine.process(&[1]) {
                Ok(result) => assert_eq!(result, [delivered + 1]),
                Err(error) => break error,
            }
            delivered += 1;
            assert!(delivered < 10_000_000, "{fault:?} never struck");
            if delivered == 3 && injection.fired() == 0 {
                injection.arm(1);
            }
        };
        assert_eq!((error.kind(), injection.fired()), (kind, 1), "{fault:?}: {error}");
        assert!(delivered >= 3 && error.first_lost_batch() == Some(delivered.into()), "{fault:?}: {error}");
        assert_eq!(engine.process(&[1]).unwrap_err().first_lost_batch(), error.first_lost_batch());
        assert_eq!(engine.control().set_mode(Mode::PerBatch).unwrap_err().kind(), kind);
    }
}

#[test]
#[ignore = "needs an adapter"]
fn any_allocation_may_fail_while_opening() {
    // A passed self-test is remembered, which keeps its allocations out of the count.
    let resident = Options::new().backend(Backend::Gpu).mode(Mode::Persistent);
    let mapped = resident.open(&sums()).unwrap().control().info().memory;
    for memory in [mapped, Memory::Copy] {
        let fails = |&number: &u32| {
            let (options, injection) = injecting(Fault::Allocation(number));
            injection.arm(1);
            let outcome = options.memory(memory).open(&sums()).map(drop).map_err(|error| error.kind());
            assert_eq!(outcome, if injection.fired() == 1 { Err(ErrorKind::Device) } else { Ok(()) });
            outcome.is_err()
        };
        assert!((0..).take_while(fails).count() >= 4);
    }
}

#[test]
#[ignore = "needs an adapter"]
fn each_fault_is_made_good_on_a_new_device_or_the_cpu() {
    for (index, (fault, mode, memory, kind)) in FAULTS.into_iter().enumerate() {
        let (recovery, backend) = [(Recovery::Reopen, Backend::Gpu), (Recovery::Cpu, Backend::Cpu)][index % 2];
        let (options, injection) = injecting(fault);
        injection.arm(matches!(fault, Fault::Canary(_)).into());
        let mut engine = options.mode(mode).memory(memory).on_fault(recovery).open(&sums()).unwrap();
        let mut sent = 0;
        let mut output = Vec::new();
        while engine.control().recoveries().is_empty() {
            engine
                .feed(&[1; 3], |results| {
                    output.extend_from_slice(results);
                    Ok(())
                })
                .unwrap();
            sent += 3;
            assert!(sent < 100_000_000, "{fault:?} never struck");
            if output.len() > 10 && injection.fired() == 0 {
                injection.arm(1);
                while injection.fired() == 0 {
                    engine.process_into(&[], &mut output).unwrap();
                }
            }
        }
        engine.process_into(&[1; 100], &mut output).unwrap();
        assert!(output.iter().copied().eq(1..=sent + 100), "{fault:?}");
        let recoveries = engine.control().recoveries();
        assert_eq!(
            (recoveries.len(), recoveries[0].backend, recoveries[0].cause.kind()),
            (1, backend, kind),
            "{fault:?}"
        );
        assert!(injection.fired() == 1 && recoveries[0].replayed > 10 && engine.control().mode() == mode);
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_device_that_is_lost_in_a_stagewise_launch_is_made_good() {
    for recovery in [Recovery::Reopen, Recovery::Cpu] {
        let (options, injection) = injecting(Fault::Loss);
        let options = options.like(GpuKind::H100).threads(16).slot_bytes(64).mode(Mode::PerBatch);
        let mut engine = options.on_fault(recovery).open(&sums()).unwrap();
        let mut output = engine.process(&[1; 3000]).unwrap();
        injection.arm(1);
        engine.process_into(&[1; 3000], &mut output).unwrap();
        assert!(output.into_iter().eq(1..=6000), "{recovery:?}");
        assert_eq!((injection.fired(), engine.control().recoveries().len()), (1, 1));
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_graph_is_made_good_with_the_state_of_each_branch() {
    let mut builder = Graph::builder();
    let input = builder.source("input", Shape::of::<u32>());
    let sums = builder.stage(input, Reduce::sum(2));
    let singles = builder.stage(input, Reduce::sum(1));
    let peaks = builder.stage(singles, Reduce::max(2));
    let both = builder.zip([sums, peaks]);
    builder.output("both", both);
    builder.output("singles", singles);
    let graph = builder.build().unwrap();
    for (recovery, mode) in [(Recovery::Reopen, Mode::PerBatch), (Recovery::Cpu, Mode::Persistent)] {
        let (options, injection) = injecting(Fault::Loss);
        let mut engine = options.mode(mode).on_fault(recovery).open_graph(&graph).unwrap();
        assert_eq!(engine.process(&[bytemuck::bytes_of(&1u32)]).unwrap().get::<u32>("singles").unwrap(), [1]);
        injection.arm(1);
        let mut next = 2u32;
        while engine.control().recoveries().is_empty() {
            let outputs = engine.process(&[bytemuck::cast_slice(&[next, next + 1])]).unwrap();
            assert_eq!(outputs.get::<u32>("both").unwrap(), [2 * next - 1, next]);
            assert_eq!(outputs.get::<u32>("singles").unwrap(), [next, next + 1]);
            next += 2;
            assert!(next < 20_000_000, "the fault never struck");
        }
        assert_eq!(injection.fired(), 1);
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_long_stream_replays_only_from_the_last_saved_state() {
    let (options, injection) = injecting(Fault::Loss);
    // Each slot's header holds these, so that few records fill the journal.
    let mut heavy = vec![0f32; 1 << 14];
    heavy[0] = 1.0;
    let pass = Map::new::<u32>("fn map(x: u32) -> u32 { return x * u32(bitcast<f32>(param(0u))); }").params(&heavy);
    let stages = Pipeline::<u32, u32>::builder().live_stage("pass", pass.twin_with_params(|x: u32, _| x));
    let pipeline = stages.stage(crate::operator::Scan::new()).build().unwrap();
    let mut engine = options.mode(Mode::PerBatch).on_fault(Recovery::Cpu).open(&pipeline).unwrap();
    let slots = (RECOVERY_JOURNAL_BYTES / size_of_val(&*heavy) + 40) as u32;
    (0..slots).for_each(|_| engine.feed(&[1], |_| Ok(())).unwrap());
    engine.drain(|_| Ok(())).unwrap();
    injection.arm(1);
    assert_eq!(engine.process(&[1]).unwrap(), [slots + 1]);
    assert!(injection.fired() == 1 && (1..100).contains(&engine.control().recoveries()[0].replayed));
}

#[test]
#[ignore = "needs an adapter"]
fn independent_slots_need_no_journal() {
    let (options, injection) = injecting(Fault::Loss);
    let delay = Pipeline::<f32, f32>::builder().stage(Fir::new([0.0, 1.0])).build().unwrap();
    let mut engine = options.mode(Mode::PerBatch).lanes(3).on_fault(Recovery::Reopen).open(&delay).unwrap();
    assert_eq!(engine.process(&[1.0, 2.0]).unwrap(), [0.0, 1.0]);
    injection.arm(1);
    assert_eq!(engine.process(&[3.0]).unwrap(), [2.0]);
    assert_eq!((injection.fired(), engine.control().recoveries()[0].replayed), (1, 1));
}

#[test]
#[ignore = "needs an adapter"]
fn recovery_gives_up_on_a_fault_that_keeps_coming_back() {
    let (options, injection) = injecting(Fault::Canary(1));
    injection.arm(u32::MAX);
    let mut engine = options.on_fault(Recovery::Reopen).open(&sums()).unwrap();
    // A new device's cursors start again, so the replayed first slot comes before the doomed one each time.
    assert_eq!(engine.process(&[1]).unwrap(), [1]);
    let error = engine.process(&[1]).unwrap_err();
    assert!(error.to_string().contains("recovery was tried") && error.first_lost_batch() == Some(1), "{error}");
    assert_eq!(injection.fired(), 1 + MAX_RECOVERIES);
}

#[test]
#[ignore = "needs an adapter"]
fn a_lost_device_ends_every_stream_of_a_shared_kernel() {
    let (options, injection) = injecting(Fault::Loss);
    let (mut first, mut second) = options.mode(Mode::PerBatch).open_together((&sums(), &sums())).unwrap();
    injection.arm(1);
    for engine in [&mut first, &mut second] {
        assert_eq!(engine.process(&[1]).unwrap_err().kind(), ErrorKind::Device);
    }
    assert_eq!(injection.fired(), 1);
}

#[test]
fn moving_to_the_cpu_needs_code_for_it_from_the_start() {
    let too_large = "fn map(x: u32) -> u32 { var list: array<u32, 20000000>; list[x] = x; return list[1]; }";
    let pipeline = Pipeline::<u32, u32>::builder().stage(Map::new::<u32>(too_large)).build();
    let error = Options::new().on_fault(Recovery::Cpu).open(&pipeline.unwrap()).unwrap_err().to_string();
    assert!(error.contains("Rust twin") && error.contains("reopen the device"), "{error}");
}

#[test]
#[cfg(feature = "jit")]
#[ignore = "needs an adapter"]
fn wgsl_with_no_twin_moves_to_the_cpu_with_its_state() {
    use crate::operator::{Operator, Plan};

    struct Sums;

    impl Operator for Sums {
        fn name(&self) -> &str {
            "sums"
        }

        fn plan(&self, _: &crate::Shape) -> crate::Result<Plan> {
            let wgsl = "fn process(slot: Slot) -> u32 {
                for (var i = 0u; i < slot.records && slot.thread == 0u; i++) {
                    set_state(0u, state(0u) + input(i32(i)));
                    output(i, state(0u));
                }
                return slot.records;
            }";
            Ok(Plan::workgroup(wgsl, |load| load.records as u64 + 1).state(&[0u32]))
        }
    }

    let halve = Map::new::<u32>("fn map(x: u32) -> u32 { return x / 2u; }");
    let pipeline = Pipeline::<u32, u32>::builder().stage(halve).stage(Sums).build().unwrap();
    let (options, injection) = injecting(Fault::Loss);
    let mut engine = options.mode(Mode::PerBatch).on_fault(Recovery::Cpu).open(&pipeline).unwrap();
    let mut output = engine.process(&[2; 100]).unwrap();
    injection.arm(1);
    engine.process_into(&[2; 100], &mut output).unwrap();
    assert!(output.into_iter().eq(1..=200));
    assert_eq!((injection.fired(), engine.control().recoveries()[0].backend), (1, Backend::Cpu));
}
