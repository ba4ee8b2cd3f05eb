//! A user's WGSL, compiled for the CPU back end, against the same text on the software driver.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use ringmill::operator::Map;
use ringmill::{Backend, Engine, Mode, Options, Pipeline};

use crate::rig::{Row, Target, Wanted, on_adapter, race, ringmill, time};

const SPEED: &str = "A WGSL map of heavy arithmetic, all cores";
const STARTUP: &str = "A WGSL map of heavy arithmetic, start to first result";
const WGSL: &str = include_str!("volatility.wgsl");
const PIPELINE: &str = "[[stage]]\nop = 'wgsl'\nkind = 'map'\noutput = 'f32'\nfile = 'volatility.wgsl'\n";
const SAMPLES: usize = 1 << 22;

pub fn rows(wanted: &Wanted) -> Vec<Row> {
    if !wanted.any(&[SPEED, STARTUP]) {
        return Vec::new();
    }
    let pipeline = Pipeline::<f32, f32>::builder().stage(Map::new::<f32>(WGSL)).build().unwrap();
    if !on_adapter(Options::new(), &pipeline).control().info().software {
        println!("The rows of compiled WGSL were not run: their peer is a software driver, and the adapter is a GPU.");
        return Vec::new();
    }
    let speed = wanted.any(&[SPEED]).then(|| speed(&pipeline));
    speed.into_iter().chain(wanted.any(&[STARTUP]).then(startup)).collect()
}

fn options(count: usize) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..count).map(|_| rng.f32()).collect()
}

/// Each result must be the volatility that its option was priced with.
fn check(input: &[f32], output: &[f32]) {
    let is_found = |(x, found): (&f32, &f32)| (0.15 + 0.6 * x - found).abs() < 1e-3;
    assert!(output.len() == input.len() && input.iter().zip(output).all(is_found), "a volatility is wrong");
}

fn speed(pipeline: &Pipeline<f32, f32>) -> Row {
    let input = &options(SAMPLES);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let turns_of = |mut engine: Engine<f32, f32>| {
        let mut output = Vec::new();
        move || {
            output.clear();
            let took = time(|| engine.process_into(input, &mut output).unwrap());
            check(input, &output);
            took
        }
    };
    let on_all_cores = Options::new().mode(Mode::PerBatch).lanes(cores).workgroups(cores);
    let times = race(
        11,
        &mut [
            ("the CPU back end", &mut turns_of(Options::new().backend(Backend::Cpu).open(pipeline).unwrap())),
            ("the software driver", &mut turns_of(on_adapter(Options::new(), pipeline))),
            ("the same with a workgroup for each core", &mut turns_of(on_adapter(on_all_cores, pipeline))),
        ],
    );
    Row::new(SPEED, Target::AtLeast(0.5), &times[0], &times[1..])
}

fn first_result(command: &mut Command, input: &[f32]) -> Duration {
    let mut output = vec![0f32; input.len()];
    let start = Instant::now();
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let read = child.stdout.as_mut().unwrap().read_exact(bytemuck::cast_slice_mut(&mut output));
    let took = start.elapsed();
    assert!(child.wait().unwrap().success() && read.is_ok(), "{command:?} failed");
    check(input, &output);
    took
}

/// The driver may keep its compiled shader from one run to the next. The CPU back end compiles every time.
fn startup() -> Row {
    let input = options(16);
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("p.toml", PIPELINE.as_bytes()),
        ("volatility.wgsl", WGSL.as_bytes()),
        ("in.f32", bytemuck::cast_slice(&input)),
    ];
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let [mut ours, mut theirs] = ["cpu", "gpu"].map(|backend| {
        let mut command = ringmill();
        command.args(["run", "p.toml", "-i", "in.f32", "--backend", backend]).current_dir(folder.path());
        command
    });
    let times = race(
        15,
        &mut [
            ("the CPU back end", &mut || first_result(&mut ours, &input)),
            ("the software driver", &mut || first_result(&mut theirs, &input)),
        ],
    );
    Row::new(STARTUP, Target::AtMost(0.5), &times[0], &times[1..])
}
