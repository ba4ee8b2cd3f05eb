//! Operators that are costly or wrong give a right result or a clear error, never a wrong result or a hang.

use std::time::Duration;

use ringmill::operator::{Call, Map, Plan, Scan};
use ringmill::{Backend, ErrorKind, Mode, Options, Pipeline};

use crate::api::increment;
use crate::custom_operators::Planned;
use crate::setups::{cramped, matrix, open, options, run};
use crate::waiting::Gate;

on_every_backend!(a_wrong_count_ends_the_stream_after_the_good_batches, a_slot_that_never_finishes_is_a_stall);

/// Loops as often as its input says, so the engine cannot read a bound from the text.
const STIR: &str =
    "fn map(laps: u32) -> u32 { var x = 1u; for (var i = 0u; i < laps; i++) { x = x * x + i; } return x; }";

fn stir(laps: u32) -> u32 {
    (0..laps).fold(1, |x: u32, i| x.wrapping_mul(x).wrapping_add(i))
}

fn stirring(map: Map) -> Pipeline<u32, u32> {
    Pipeline::builder().stage(map).build().unwrap()
}

/// The driver shows its limit by refusing a stage that is declared to need more.
fn has_loop_limit() -> bool {
    match options(Backend::Gpu).open(&stirring(Map::new::<u32>(STIR).cost(1 << 20))) {
        Ok(_) => false,
        Err(error) => {
            assert_eq!((error.kind(), error.stage()), (ErrorKind::Unsupported, Some(0)));
            assert!(error.to_string().contains("a newer Mesa"), "{error}");
            true
        }
    }
}

#[test]
#[ignore = "needs an adapter"]
fn costly_maps_run_on_smaller_slots() {
    let written_bound =
        "fn map(y: u32) -> u32 { var x = 1u; for (var i = 0u; i < 3000u; i++) { x = x * x + i; } return x; }";
    for (map, laps) in [
        (Map::new::<u32>(STIR).cost(5000), 5000),
        (Map::new::<u32>(STIR), 1000),
        (Map::new::<u32>(written_bound), 3000),
    ] {
        for &mode in Mode::ALL {
            let engine = options(Backend::Gpu).mode(mode).lanes(3).open(&stirring(map.clone())).unwrap();
            assert_eq!(run(engine, &[&[laps; 3001]]).unwrap(), [stir(laps); 3001]);
        }
    }
}

#[test]
#[ignore = "needs an adapter"]
fn the_canary_catches_a_loop_cut_short_in_any_subgroup() {
    let limited = has_loop_limit();
    // Each thread maps four neighbouring samples, so these land on the first, a middle and the last subgroup.
    for sample in [0, 4 * 20, 4 * 63] {
        for &mode in Mode::ALL {
            let mut engine =
                options(Backend::Gpu).mode(mode).threads(64).open(&stirring(Map::new::<u32>(STIR).cost(4))).unwrap();
            assert_eq!(engine.process(&[3; 256]).unwrap(), [stir(3); 256]);
            let mut batch = [3; 256];
            batch[sample] = 200_000;
            match engine.process(&batch) {
                Ok(output) => assert!(!limited && output == batch.map(stir), "sample {sample}, {mode}"),
                Err(error) => {
                    assert!(
                        limited && error.kind() == ErrorKind::Operator && error.to_string().contains("`cost`"),
                        "{error}"
                    );
                    assert_eq!(engine.process(&[3]).unwrap_err().kind(), ErrorKind::Operator);
                }
            }
        }
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_stage_cannot_reach_beyond_its_own_memory() {
    let wgsl = "fn process(slot: Slot) -> u32 {
        for (var i = slot.thread; i < 4000u; i += THREADS) {
            set_state(i, 77u); set_state(0u - i, 77u); set_scratch(i, 77u); set_scratch(0u - i, 77u);
            if i >= slot.records { output(i, 77u); output(0u - i, 77u); } else { output(i, input(i32(i))); }
        }
        return slot.records;
    }";
    let vandal = Planned(Plan::workgroup(wgsl, |load| load.strides(4000)).state(&[0u32]));
    let pipeline = Pipeline::<u32, u32>::builder().stage(Scan::new()).stage(vandal).stage(Scan::new()).build().unwrap();
    assert_eq!(run(cramped(Backend::Gpu).open(&pipeline).unwrap(), &[&[1, 1], &[1, 1]]).unwrap(), [1, 3, 6, 10]);
}

fn a_wrong_count_ends_the_stream_after_the_good_batches(backend: Backend) {
    let wgsl = "fn process(slot: Slot) -> u32 { output(0u, input(0)); return input(0); }";
    let plan = Plan::workgroup(wgsl, |_| 0).twin(|call: Call<u32, u32>| {
        call.output[0] = call.input[0];
        call.input[0] as usize
    });
    let pipeline = Pipeline::<u32, u32>::builder().stage(Planned(plan)).build().unwrap();
    for options in matrix(backend) {
        let Some(engine) = open(&options.slot_bytes(4), &pipeline) else { continue };
        let (mut producer, mut consumer) = engine.split();
        // With one record a slot and three lanes, the bad slot lies on a lower lane than the one before it.
        for _ in 0..2 {
            producer.push(&[1]).unwrap();
            assert_eq!(consumer.pull().unwrap(), Some(vec![1]));
        }
        producer.push(&[1, 2]).unwrap();
        assert_eq!(*consumer.read().unwrap().unwrap(), [1]);
        for error in [consumer.pull().unwrap_err(), consumer.pull().unwrap_err(), producer.push(&[1]).unwrap_err()] {
            assert_eq!((error.kind(), error.stage()), (ErrorKind::Operator, Some(0)));
        }
    }
}

fn a_slot_that_never_finishes_is_a_stall(backend: Backend) {
    for &mode in Mode::ALL {
        let (gate, wait_at_gate) = Gate::closed();
        let wgsl = "fn process(slot: Slot) -> u32 { return UNFINISHED; }";
        let plan = Plan::workgroup(wgsl, |_| 0).twin(move |call: Call<u32, u32>| {
            wait_at_gate();
            call.records
        });
        let pipeline = Pipeline::<u32, u32>::builder().stage(Planned(plan)).build().unwrap();
        let mut engine = options(backend).mode(mode).stall_timeout(Duration::from_millis(100)).open(&pipeline).unwrap();
        assert_eq!(engine.process(&[1]).unwrap_err().kind(), ErrorKind::Stalled);
        if backend == Backend::Cpu {
            gate.open();
        }
    }
}

#[test]
fn a_panic_in_a_twin_is_an_error() {
    let map = Map::new::<u32>("fn map(x: u32) -> u32 { return x; }").twin(|_: u32| -> u32 { panic!("planted") });
    let error = options(Backend::Cpu).open(&stirring(map)).unwrap().process(&[1]).unwrap_err();
    assert!(error.kind() == ErrorKind::Operator && error.to_string().contains("planted"), "{error}");
}

#[test]
#[cfg(not(feature = "jit"))]
fn the_cpu_says_how_to_get_an_adapter_for_a_stage_with_no_twin() {
    let error = options(Backend::Cpu).open(&stirring(Map::new::<u32>(STIR))).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("mesa-vulkan-drivers"), "{error}");
}

#[test]
fn an_unknown_adapter_is_not_replaced_by_another() {
    assert_eq!(Options::new().adapter("no such card").open(&increment()).unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
#[ignore = "needs an adapter"]
fn a_workgroup_of_one_thread_works_or_is_refused_at_the_start() {
    let sums = Pipeline::<u32, u32>::builder().stage(Scan::new()).build().unwrap();
    match options(Backend::Gpu).threads(1).open(&sums) {
        Ok(mut engine) => assert_eq!(engine.process(&[1; 100]).unwrap(), (1..=100).collect::<Vec<_>>()),
        Err(error) => assert!(has_loop_limit() && error.to_string().contains("at least"), "{error}"),
    }
}

#[test]
#[ignore = "needs an adapter"]
fn too_much_workgroup_memory_is_refused_with_a_remedy() {
    let wgsl = "var<workgroup> large: array<u32, 100000>;
        fn process(slot: Slot) -> u32 { large[slot.thread] = 1u; output(0u, large[slot.records]); return slot.records; }";
    let pipeline = Pipeline::<u32, u32>::builder().stage(Planned(Plan::workgroup(wgsl, |_| 1))).build().unwrap();
    let error = options(Backend::Gpu).open(&pipeline).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("fewer threads"), "{error}");
}
