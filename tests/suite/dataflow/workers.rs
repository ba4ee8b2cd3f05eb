//! Several workers of one process, on one adapter. Every engine of the process counts, so these have to run alone.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use ringmill::dataflow::Process;
use ringmill::operator::Scan;
use ringmill::{Backend, Control, Engine, Mode, Options, Pipeline};
use timely::dataflow::operators::{Input, Inspect, Probe};

use crate::setups::options;

const WORKERS: usize = 2;
const LEAST_BATCHES: u32 = 20;
const TIMEOUT: Duration = Duration::from_secs(60);

fn sums() -> Pipeline<u32, u32> {
    Pipeline::builder().stage(Scan::new()).build().unwrap()
}

fn apart(options: &Options) -> Vec<Engine<u32, u32>> {
    (0..WORKERS).map(|_| options.open(&sums()).unwrap()).collect()
}

/// Gives each engine to a worker, and checks their results until all have been seen in this mode.
fn run_until(mode: Mode, engines: Vec<Engine<u32, u32>>) -> Vec<Control> {
    let controls = engines.iter().map(|engine| engine.control().clone()).collect();
    let engines = Mutex::new(engines);
    let satisfied = AtomicUsize::new(0);
    let deadline = Instant::now() + TIMEOUT;
    let workers = timely::execute(timely::Config::process(WORKERS), move |worker| {
        let engine = engines.lock().unwrap().pop().unwrap();
        let control = engine.control().clone();
        let (sender, results) = mpsc::channel();
        let (mut input, probe) = worker.dataflow::<u32, _, _>(|scope| {
            let (input, batches) = scope.new_input::<Vec<Vec<u32>>>();
            (input, batches.process(engine).inspect(move |sums| _ = sender.send(sums.clone())).probe().0)
        });
        let mut is_satisfied = false;
        let mut sent = 0;
        while satisfied.load(SeqCst) < WORKERS && Instant::now() < deadline {
            input.send(vec![1]);
            sent += 1;
            input.advance_to(sent);
            worker.step_while(|| probe.less_than(&sent));
            assert_eq!(results.try_recv().unwrap().unwrap(), [sent]);
            if !is_satisfied && sent >= LEAST_BATCHES && control.mode() == mode {
                is_satisfied = true;
                satisfied.fetch_add(1, SeqCst);
            }
        }
        is_satisfied
    });
    assert_eq!(workers.unwrap().join(), vec![Ok(true); WORKERS], "not every engine came to {mode} mode");
    controls
}

fn notes(control: &Control) -> String {
    control.info().notes.concat()
}

fn has_decided(control: &Control, mode: Mode, phrase: &str) -> bool {
    control.decisions().iter().any(|decision| decision.mode == mode && decision.reason.contains(phrase))
}

#[test]
#[ignore = "needs an adapter"]
fn workers_that_choose_their_mode_run_per_batch_and_say_so() {
    let controls = run_until(Mode::PerBatch, apart(&options(Backend::Gpu)));
    for control in &controls {
        assert!(has_decided(control, Mode::PerBatch, "another engine"), "{:?}", control.decisions());
    }
    assert!(!notes(&controls[0]).contains("another engine") && notes(&controls[1]).contains("run per batch"));
}

#[test]
#[ignore = "needs an adapter"]
fn workers_that_name_persistent_mode_keep_it_and_are_warned() {
    let controls = run_until(Mode::Persistent, apart(&options(Backend::Gpu).mode(Mode::Persistent)));
    assert!(controls.iter().all(|control| control.stats().switches == 0));
    assert!(notes(&controls[1]).contains("stays persistent"), "{controls:?}");
}

#[test]
#[ignore = "needs an adapter"]
fn workers_can_share_one_resident_kernel() {
    let engines = options(Backend::Gpu).open_together(&vec![sums(); WORKERS][..]).unwrap();
    for control in run_until(Mode::Persistent, engines) {
        assert!(control.stats().switches == 0 && !notes(&control).contains("another engine"), "{control:?}");
    }
}

#[test]
#[ignore = "needs an adapter"]
fn an_engine_becomes_resident_again_once_its_neighbour_is_idle() {
    let mut engine = options(Backend::Gpu).open(&sums()).unwrap();
    let mut neighbour = options(Backend::Gpu).mode(Mode::PerBatch).open(&sums()).unwrap();
    let deadline = Instant::now() + TIMEOUT;
    let mut step = |mode, phrase| {
        assert!(Instant::now() < deadline, "{:?}", engine.control().decisions());
        engine.process(&[1]).unwrap();
        has_decided(engine.control(), mode, phrase)
    };
    while !step(Mode::PerBatch, "another engine") {
        neighbour.process(&[1]).unwrap();
    }
    while !step(Mode::Persistent, "no other engine") {}
}
