//! The Python package on the CPU back end, against SciPy and NumPy. All are called and timed in one interpreter.

use std::cell::RefCell;
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::python::Python;
use crate::rig::{Contender, Row, Target, Wanted, race};

const SHORT: &str = "63-tap FIR from Python, 256 samples a call";
const LONG: &str = "63-tap FIR from Python, 2^20 samples";
/// The first is the peer for short calls.
const PEERS: [&str; 6] = [
    "scipy.signal.lfilter with zi",
    "numpy.convolve",
    "scipy.signal.oaconvolve",
    "scipy.signal.fftconvolve",
    "scipy.signal.upfirdn",
    "scipy.ndimage.convolve1d",
];

pub fn rows(wanted: &Wanted) -> Vec<Row> {
    if wanted.any(&[SHORT, LONG]) && !has_package() {
        wanted.cannot_run("The rows from Python", "the package is not on PYTHONPATH, where scripts/compare puts it");
        return Vec::new();
    }
    let short = wanted.any(&[SHORT]).then(|| row(SHORT, 4.0, 256, 2000, &PEERS[..1]));
    let long = wanted.any(&[LONG]).then(|| row(LONG, 5.0, 1 << 20, 1, &PEERS));
    short.into_iter().chain(long).collect()
}

fn has_package() -> bool {
    let mut python = Command::new(std::env::var_os("RINGMILL_PYTHON").unwrap_or("python3".into()));
    python.args(["-c", "import ringmill"]).output().is_ok_and(|output| output.status.success())
}

fn row(name: &str, least: f64, samples: usize, calls: usize, peers: &[&str]) -> Row {
    let python = &RefCell::new(Python::start("from_python.py", 1));
    python.borrow_mut().call("load", json!({"taps": 63, "samples": samples, "calls": calls}));
    let names = [&["Ringmill"], peers].concat();
    let mut turns: Vec<_> = names.iter().map(|by| move || python.borrow_mut().time("run", json!({"by": by}))).collect();
    let turns = turns.iter_mut().map(|turn| turn as &mut dyn FnMut() -> Duration);
    let times = race(31, &mut names.iter().copied().zip(turns).collect::<Vec<Contender>>());
    let difference = python.borrow_mut().call("largest_difference", json!({}));
    assert!(difference.as_f64().is_some_and(|difference| difference < 1e-5), "the outputs differ by {difference}");
    Row::new(name, Target::AtLeast(least), &times[0], &times[1..])
}
