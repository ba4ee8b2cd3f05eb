//! Stages of whole records and whole slots that a user writes in a pipeline file.

use bytemuck::cast_slice;

use super::Workdir;
use super::npy::array;

const RUN: &str = "run --backend gpu p.toml";
const SETUPS: [&str; 5] = [
    "--backend gpu --mode persistent",
    "--backend gpu --mode per-batch --batch 333 --switch-every 4 --lanes 3",
    "--backend gpu --like h100",
    "--backend cpu",
    "--backend cpu --batch 333 --lanes 3",
];

/// A workdir with the manual's example as `p.toml` and an `in.npy`, and the array that they should give.
pub fn worked_example() -> (Workdir, Vec<u8>) {
    let manual = include_str!("../../../docs/operators.md").split_once("### A worked example").unwrap().1;
    let block = |language: &str| manual.split("```").find_map(|block| block.strip_prefix(language)).unwrap();
    // Eighths have exact powers.
    let mut rng = fastrand::Rng::with_seed(1);
    let samples: Vec<f32> = (0..2 * 20_000).map(|_| f32::from(rng.i8(-8..=8)) / 8.0).collect();
    let workdir = Workdir::new();
    workdir.write("p.toml", block("toml")).write("peaks.wgsl", block("wgsl"));
    workdir.write("in.npy", array("<f4", "False", "(20000, 2)", cast_slice(&samples)));

    let powers = samples.chunks(2).map(|pair| (pair[0] * pair[0] + pair[1] * pair[1]) / 2.0);
    let powers: Vec<f32> = [0.0].into_iter().chain(powers).collect();
    let is_peak = |three: &[f32]| three[1] >= 0.25 && three[1] > three[0].max(three[2]);
    let positions = (0..).zip(powers.windows(3)).filter(|(_, three)| is_peak(three)).map(|(at, _)| at);
    let peaks: Vec<[u32; 2]> = (0..).zip(positions).map(Into::into).collect();
    assert!(peaks.len() > 1000);
    (workdir, array("<u4", "False", &format!("({}, 2)", peaks.len()), cast_slice(&peaks)))
}

fn stage(kind: &str, keys: &str, code: &str) -> String {
    format!("[[stage]]\nop = 'wgsl'\nkind = '{kind}'\ncode = '''\n{code}'''\n{keys}\n")
}

#[test]
#[ignore = "needs an adapter"]
fn the_manuals_example_finds_every_peak() {
    let (workdir, expected) = worked_example();
    for setup in SETUPS {
        workdir.succeeds(&format!("run p.toml -i in.npy -o out.npy {setup}"));
        assert!(workdir.read::<u8>("out.npy") == expected, "{setup}");
    }
}

/// The record stage's names are the engine's too, and its private variable must not outlast a record.
#[test]
#[ignore = "needs an adapter"]
fn records_change_shape_and_a_decimating_stage_reads_its_history() {
    let record = "var<private> output = 1;
        fn input(x: u32) -> i32 { return i32(x); }
        fn map(x: array<u32, 3>) -> array<i32, 2> {
            output += input(x[0]) * bitcast<i32>(param(1));
            return array(output, input(x[1]) - input(x[2]));
        }";
    let every_third = "fn process(slot: Slot) -> u32 {
            let due = (max(slot.records, slot.due) - slot.due + 2u) / 3u;
            for (var m = slot.thread; m < due; m += THREADS) {
                let i = 2 * i32(slot.due + 3u * m);
                output(m, f32(input(i) + input(i - 3)) * bitcast<f32>(param(0)));
            }
            return due;
        }";
    let pipeline = [
        "[input]\nchannels = 3\nrate = 3000\n".into(),
        stage("record", "output = 'i16'\nchannels = 2\nparams = 'factors.npy'", record),
        stage(
            "workgroup",
            "output = 'f32'\nchannels = 1\nhistory = 2\ndecimate = 3\nparams = [0.5]\ncost = 1",
            every_third,
        ),
    ];
    let mut rng = fastrand::Rng::with_seed(2);
    let records: Vec<[u8; 3]> = (0..30_001).map(|_| [(); 3].map(|()| rng.u8(..))).collect();
    let workdir = Workdir::new();
    workdir.write("p.toml", pipeline.concat()).write("in.u8", records.as_flattened());
    workdir.write("factors.npy", array("<i8", "False", "(2,)", cast_slice(&[9i64, -5])));
    let difference = |at: usize| f32::from(records[at][1]) - f32::from(records[at][2]);
    let result = |at: usize| (1.0 - 5.0 * f32::from(records[at][0]) + at.checked_sub(2).map_or(0.0, difference)) / 2.0;
    let expected: Vec<f32> = (0..records.len()).step_by(3).map(result).collect();
    for setup in SETUPS {
        workdir.succeeds(&format!("run p.toml -i in.u8 -o out.wav {setup}"));
        let mut reader = hound::WavReader::open(workdir.path("out.wav")).unwrap();
        assert_eq!(reader.spec().sample_rate, 1000);
        assert!(reader.samples::<f32>().map(Result::unwrap).eq(expected.iter().copied()), "{setup}");
    }
}

/// One slot of the usual length would take more iterations than Mesa 22 allows.
#[test]
#[ignore = "needs an adapter"]
fn one_thread_may_walk_the_whole_slot_with_or_without_a_cost() {
    let walk = "fn process(slot: Slot) -> u32 {
            if slot.thread == 0u {
                var hash = state(0);
                for (var i = 0u; i < slot.records; i++) {
                    for (var round = 0u; round < ROUNDS; round++) { hash = hash * 31u + input(i32(i)); }
                }
                set_state(0, hash);
                output(0, hash);
            }
            return u32(slot.ends_stream);
        }";
    let values: Vec<u32> = (0..3000).collect();
    let workdir = Workdir::new();
    workdir.write("in.u32", cast_slice(&values));
    let rounds = values.iter().flat_map(|&value| [value; 100]);
    let expected = rounds.fold(0u32, |hash, value| hash.wrapping_mul(31).wrapping_add(value));
    for (rounds, cost) in [("100u", ""), ("param(0)", ""), ("param(0)", "cost = 102")] {
        let keys = format!("state = 1\nparams = [100]\nyields_at_most = 0.001\n{cost}");
        workdir.write("p.toml", stage("workgroup", &keys, &walk.replace("ROUNDS", rounds)));
        workdir.succeeds(&format!("{RUN} -i in.u32 -o out.u32"));
        assert_eq!(workdir.read::<u32>("out.u32"), [expected], "{rounds} {cost}");
    }
}

#[test]
fn on_the_cpu_a_wrong_count_and_an_endless_loop_point_at_their_stage() {
    let workdir = Workdir::new();
    workdir.write("in.u32", [1, 0, 0, 0]);
    for (body, cause) in [("return 2u;", "record count"), ("while input(0) == 1u {} return 1u;", "for ever")] {
        workdir.write("p.toml", stage("workgroup", "", &format!("fn process(slot: Slot) -> u32 {{ {body} }}")));
        workdir.fails("run --backend cpu p.toml -i in.u32 -o out.u32", 1, &["p.toml:2:6", cause]);
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_stage_that_yields_more_than_it_declared_is_an_error() {
    let workdir = Workdir::new();
    let code = "fn process(slot: Slot) -> u32 { return slot.records; }";
    workdir.write("p.toml", stage("workgroup", "yields_at_most = 0.5", code)).write("in.u32", vec![0; 1 << 20]);
    workdir.fails(&format!("{RUN} -i in.u32 -o out.u32"), 1, &["p.toml:2:6", "record count"]);
}

#[test]
fn mistakes_point_at_their_line() {
    let process = |body: &str| format!("fn process(slot: Slot) -> u32 {{\n{body}\nreturn slot.records; }}");
    let record = |types: &str, body: &str| format!("\nfn map{types} {{ {body} }}");
    let pair = "(x: array<In, C>) -> array<Out, 2>";
    let cases: [(String, &[&str]); 15] = [
        (stage("workgroup", "", &process("let x = y;")), &["p.toml:6:9"]),
        (stage("workgroup", "", &process("set_state(0, 1u);")), &["p.toml:6:1", "under `state`"]),
        (stage("workgroup", "", &process("_ = param(0);")), &["p.toml:6:5", "under `params`"]),
        (stage("workgroup", "", &process("atomic_add(0, 1u);")), &["p.toml:6:1", "var<workgroup>"]),
        (stage("workgroup", "decimate = 2\nyields_at_most = 1", ""), &["p.toml:7:18", "`decimate`"]),
        (stage("workgroup", "yields_at_most = 0", ""), &["p.toml:6:18", "above 0"]),
        (stage("workgroup", "history = -1", ""), &["p.toml:6:11", "whole number"]),
        (stage("workgroup", "state = [0, 4294967296]", ""), &["p.toml:6:13", "32 bits"]),
        (stage("record", "history = 1", ""), &["p.toml:6:11", "kind = \"workgroup\""]),
        (stage("map", "channels = 2", ""), &["p.toml:6:12", "kind = \"record\""]),
        (stage("record", "", &record(pair, "return array(x[0], x[0]);")), &["p.toml:6:4", "array<Out, 1>"]),
        (stage("record", "", &record("(x: f32) -> f32", "return x;")), &["p.toml:6:4", "array<In, 1>"]),
        (stage("record", "", &record("(x: array<u32, 1>) -> array<u32, 1>", "return x;")), &["p.toml:6:4", "is f32"]),
        (stage("record", "channels = 2", &record(pair, "workgroupBarrier(); return array(0, 0);")), &["p.toml:6:44"]),
        (stage("record", "channels = 9999", ""), &["p.toml:2:6", "at most 256"]),
    ];
    let workdir = Workdir::new();
    workdir.write("in.f32", [0; 4]);
    for (pipeline, phrases) in cases {
        workdir.write("p.toml", pipeline).fails("run --backend cpu p.toml -i in.f32 -o out.f32", 2, phrases);
    }
}
