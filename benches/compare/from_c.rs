//! Batches of 64 bytes through the shared C library, against the same from Rust. round_trip.c is the other end.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use ringmill::operator::Convert;
use ringmill::{Backend, Consumer, Mode, Options, Pipeline, Producer};

use crate::rig::{Row, Target, Wanted, median, race, ringmill, time};

const ROWS: [(&str, Backend); 2] = [
    ("64 B round trip from C, persistent, against Rust", Backend::Gpu),
    ("64 B round trip from C, CPU back end, against Rust", Backend::Cpu),
];

const DOUBLE: &str = "[[stage]]\nop = 'convert'\nto = 'u32'\nscale = 2";

// These mirror round_trip.c.
const STRIDE: u32 = 32;
const BLOCKS: u32 = 300;

pub fn rows(wanted: &Wanted) -> Vec<Row> {
    let chosen: Vec<_> = ROWS.into_iter().filter(|(name, _)| wanted.any(&[name])).collect();
    if chosen.is_empty() {
        return Vec::new();
    }
    let folder = tempfile::tempdir().unwrap();
    match build(folder.path()) {
        Ok(program) => chosen.into_iter().map(|(name, backend)| row(name, backend, &program)).collect(),
        Err(obstacle) => {
            wanted.cannot_run("The rows from C", &obstacle);
            Vec::new()
        }
    }
}

/// Links the C program with the library that was built beside the command.
fn build(folder: &Path) -> Result<PathBuf, String> {
    let library = Path::new(ringmill().get_program()).with_file_name("libringmill_c.so");
    let by_soname = folder.join("libringmill.so.0");
    std::fs::copy(&library, &by_soname).map_err(|cause| format!("cannot read {}: {cause}", library.display()))?;
    let program = folder.join("round_trip");
    let mut compiler = Command::new("cc");
    compiler.args("-O2 -Wall -Wextra -Werror -I bindings/c/include benches/compare/round_trip.c".split(' '));
    compiler.arg(by_soname).arg("-Wl,-rpath,$ORIGIN").arg("-o").arg(&program);
    let status = compiler.status().map_err(|cause| format!("cannot run the C compiler, cc: {cause}"))?;
    assert!(status.success(), "round_trip.c does not compile");
    Ok(program)
}

fn row(name: &str, backend: Backend, program: &Path) -> Row {
    let mut command = Command::new(program);
    command.args([DOUBLE, &format!("backend={backend}"), "mode=persistent", "lanes=1"]);
    let mut peer = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut answers = BufReader::new(peer.stdout.take().unwrap()).lines();
    let mut c_turn = || {
        writeln!(peer.stdin.as_ref().unwrap()).unwrap();
        let answer = answers.next().expect("the C program failed: see above").unwrap();
        Duration::from_secs_f64(answer.parse().unwrap())
    };
    let pipeline = Pipeline::builder().stage(Convert::new::<u32>().scale(2.0)).build().unwrap();
    let mut engine = Options::new().backend(backend).mode(Mode::Persistent).lanes(1).open(&pipeline).unwrap().split();
    engine.0.control().set_mode(Mode::PerBatch).unwrap();
    let times = race(101, &mut [("C", &mut c_turn), ("Rust", &mut || rust_turn(&mut engine))]);
    assert!(peer.wait().unwrap().success());
    Row::new(name, Target::AtMost(1.1), &times[0], &times[1..])
}

/// The median round trip, each with a new payload that is checked.
fn rust_turn((producer, consumer): &mut (Producer<u32>, Consumer<u32>)) -> Duration {
    producer.control().set_mode(Mode::Persistent).unwrap();
    let mut round_trip = |number: u32| {
        let batch: [u32; 16] = std::array::from_fn(|i| number + i as u32);
        let expected = batch.map(|word| 2 * word);
        let mut slot = producer.reserve(batch.len()).unwrap();
        slot.values().copy_from_slice(&batch);
        slot.commit();
        assert!(*consumer.read().unwrap().unwrap() == expected);
    };
    let block = |block: u32| time(|| (block * STRIDE..(block + 1) * STRIDE).for_each(&mut round_trip)).as_secs_f64();
    let seconds = median((0..BLOCKS).map(block).collect()) / f64::from(STRIDE);
    producer.control().set_mode(Mode::PerBatch).unwrap();
    Duration::from_secs_f64(seconds)
}
