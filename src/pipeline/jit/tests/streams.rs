//! Workgroup stages in engines.

use super::*;
use crate::operator::Filter;

/// It uses all that a workgroup stage can, and gives the same for any `THREADS`.
const EVERYTHING: &str = "
    var<workgroup> odd_count: atomic<u32>;
    var<private> calls = 0u;

    fn process(slot: Slot) -> u32 {
        calls++;
        if slot.round == 0u {
            if slot.thread == 0u { atomic_store(0u, 0u); }
            storageBarrier();
            for (var i = slot.thread; i < slot.records; i += THREADS) {
                set_scratch(i, input(i32(i)) + 3u * input(i32(i) - 2));
                atomic_add(0u, input_word(i32(i)));
            }
            return UNFINISHED;
        }
        if slot.thread == 0u { atomicStore(&odd_count, 0u); }
        workgroupBarrier();
        var before = state(0u);
        for (var start = 0u; start < slot.records; start += THREADS) {
            let i = start + slot.thread;
            let is_real = i < slot.records;
            let own = select(0u, scratch(i), is_real);
            atomicAdd(&odd_count, own & 1u);
            let sums = prefix_sum(slot.thread, own);
            let threads = u32(team_sum(slot.thread, vec4f(1.0), THREADS).x);
            post(slot.thread, vec4u(own));
            workgroupBarrier();
            if is_real { output(i, before + sums.x + peek(slot.thread).y + stream_position().x + i + calls * threads / THREADS); }
            workgroupBarrier();
            before += sums.y;
        }
        storageBarrier();
        workgroupBarrier();
        if slot.thread == 0u {
            set_state(0u, before);
            set_state(1u, state(1u) + atomic_load(0u) + 1000u * atomicLoad(&odd_count));
            if slot.ends_stream { output(0u, state(1u)); }
        }
        return slot.records + u32(slot.ends_stream);
    }";

fn everything() -> Pipeline<u8, u32> {
    let plan = workgroup(EVERYTHING).history(2).state(&[5u32, 0]).scratch(|records| records).atomics(|_| 1);
    alone(Planned(plan.yields_at_most(|records| records + 1).output(Shape::of::<u32>())))
}

fn input() -> Vec<u8> {
    (0..1000u32).map(|i| (i * i % 251) as u8).collect()
}

fn expected() -> Vec<u32> {
    let x: Vec<u32> = [0, 0].into_iter().chain(input()).map(u32::from).collect();
    let mut sum = 5;
    let mut last = 0;
    let mut results = Vec::new();
    for (position, window) in (0..).zip(x.windows(3)) {
        let own = window[2] + 3 * window[0];
        sum += own;
        last += window[2] + 1000 * (own & 1);
        results.push(sum + position + 1);
    }
    results.push(last);
    results
}

/// Runs the stream in parts, and passes a snapshot from each back end to the next.
fn through(backends: [Backend; 3]) -> Vec<u32> {
    let pipeline = everything();
    let options = backends.map(|backend| Options::new().backend(backend).slot_bytes(128));
    let mut engine = options[0].open(&pipeline).unwrap();
    let mut results = engine.process(&input()[..333]).unwrap();
    for (options, part) in options[1..].iter().zip([333..334, 334..1000]) {
        engine = options.restore(&pipeline, &engine.snapshot().unwrap()).unwrap();
        engine.process_into(&input()[part], &mut results).unwrap();
    }
    results.extend(engine.finish().unwrap());
    results
}

#[test]
fn a_workgroup_stage_has_all_that_it_has_on_a_gpu() {
    assert_eq!(everything().evaluate(&input()).unwrap(), expected());
    assert_eq!(through([Backend::Cpu; 3]), expected());
}

#[test]
#[ignore = "needs an adapter"]
fn snapshots_pass_between_the_back_ends() {
    assert_eq!(through([Backend::Cpu, Backend::Gpu, Backend::Cpu]), expected());
}

#[test]
fn threads_share_slots_that_have_only_history() {
    let wgsl = "
        var<workgroup> last_two: array<u32, 2>;
        fn process(slot: Slot) -> u32 {
            var written = 0u;
            for (var i = slot.due; i < slot.records; i += 3u) {
                last_two[i & 1u] = input(i32(i));
                last_two[~i & 1u] = input(i32(i) - 1);
                output(written, last_two[0] + last_two[1] + stream_position().x + i);
                written++;
            }
            return written;
        }";
    let pipeline = alone::<u32, u32>(Planned(workgroup(wgsl).history(1).decimate(3)));
    let input: Vec<u32> = (0..50_000).collect();
    let expected: Vec<u32> = input.iter().step_by(3).map(|i| 2 * i + i.saturating_sub(1)).collect();
    for lanes in [1, 3] {
        let options = Options::new().backend(Backend::Cpu).lanes(lanes).workgroups(3).slot_bytes(400);
        assert_eq!(options.open(&pipeline).unwrap().process(&input).unwrap(), expected);
    }
}

#[test]
fn live_parameters_reach_compiled_code() {
    let above = |least: u32| Filter::new("fn keep(x: u32) -> bool { return x > param(0); }").params(&[least]);
    let pipeline = Pipeline::<u32, u32>::builder().live_stage("gate", above(1)).build().unwrap();
    let mut engine = Options::new().backend(Backend::Cpu).open(&pipeline).unwrap();
    assert_eq!(engine.process(&[1, 2, 3]).unwrap(), [2, 3]);
    engine.control().retune("gate", &above(2)).unwrap();
    assert_eq!(engine.process(&[1, 2, 3]).unwrap(), [3]);
}

#[test]
fn a_stages_own_names_are_not_the_interfaces() {
    let wgsl = "fn param(i: u32) -> u32 { return i + 1u; }
        fn map(input: u32) -> u32 { let output = param(input); let state = output; return state; }";
    assert_eq!(mapped::<u32, u32>(wgsl, 1, &[4]), [5]);
}
