//! `--checkpoint`: however a run is broken off, it ends with the output of one that was not.

mod jobs;
mod lists;
mod refusals;
mod sources;

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use fastrand::Rng;
use ringmill::{Backend, Mode};
use serde_json::Value;

use super::live::{Live, eventually};
use crate::setups::seeds;
use jobs::{JOBS, Job};

const COUNTERS: [&str; 6] = ["records_in", "records_out", "batches", "late", "bad_rows", "unmatched"];
const CHECKPOINT: &str = "saved/checkpoint";

/// All that a run leaves.
#[derive(PartialEq)]
struct Outcome {
    outputs: Vec<Vec<u8>>,
    counters: [Value; COUNTERS.len()],
    /// What the reader says that it skipped.
    notes: Vec<Value>,
}

impl Job {
    fn on(&self, backend: Backend) -> String {
        format!("{} --backend {backend} --checkpoint saved", self.arguments)
    }

    fn outcome(&self) -> Outcome {
        let stats = self.workdir.json("s.json");
        let notes = stats["notes"].as_array().unwrap().iter().filter(|note| note.as_str().unwrap().contains("skipped"));
        Outcome {
            outputs: self.outputs.iter().map(|name| self.workdir.read(name)).collect(),
            counters: COUNTERS.map(|key| stats[key].clone()),
            notes: notes.cloned().collect(),
        }
    }

    fn unbroken(&self, backend: Backend) -> Outcome {
        self.workdir.succeeds(&format!("{} --backend {backend}", self.arguments));
        let outcome = self.outcome();
        self.clear();
        outcome
    }

    fn clear(&self) {
        let _ = std::fs::remove_dir_all(self.workdir.path("saved"));
        self.outputs.iter().for_each(|name| drop(std::fs::remove_file(self.workdir.path(name))));
    }

    /// Starts a run, and returns once it has saved a new checkpoint and written this much, or has ended.
    fn run_until(&self, arguments: &str, bytes: usize) -> Live {
        let checkpoint = || std::fs::read(self.workdir.path(CHECKPOINT)).ok();
        let before = checkpoint();
        let mut live = Live::start(&self.workdir, arguments);
        let has_written =
            || self.workdir.path(self.outputs[0]).metadata().is_ok_and(|about| about.len() >= bytes as u64);
        let has_ended = |live: &mut Live| live.child.try_wait().unwrap().is_some();
        eventually("a checkpoint", || (checkpoint() != before && has_written() || has_ended(&mut live)).then_some(()));
        live
    }

    /// Runs to the end, and returns whether that began in the middle of the input.
    #[track_caller]
    fn finish(&self, arguments: &str, expected: &Outcome) -> bool {
        self.workdir.succeeds(arguments);
        let outcome = self.outcome();
        let stats = self.workdir.json("s.json");
        assert!(outcome.outputs == expected.outputs, "the outputs differ: {arguments}\n{stats}");
        assert_eq!(outcome.counters, expected.counters, "{arguments}");
        let resumed_after = stats["checkpoints"]["resumed_after"].as_u64().unwrap_or(0);
        let was_midway = (1..stats["records_in"].as_u64().unwrap()).contains(&resumed_after);
        assert!(!was_midway || outcome.notes == expected.notes, "{stats}");
        was_midway
    }

    /// Breaks a run off with this signal, after a checkpoint and before its end.
    fn break_off(&self, arguments: &str, signal: &str) -> Live {
        let attempt = |_| {
            self.clear();
            let mut live = self.run_until(&format!("{arguments} --checkpoint-every 0"), 1);
            live.child.try_wait().unwrap().is_none().then(|| live.signal(signal))?;
            (!live.wait().success()).then_some(live)
        };
        (0..20).find_map(attempt).expect("every run ended before its signal")
    }
}

/// Kills a run up to three times, and returns whether the last fell after a checkpoint and before the end.
fn kill_and_resume(job: &Job, backend: Backend, expected: &Outcome, rng: &mut Rng, longest_gap: u64) -> bool {
    job.clear();
    let arguments = |rng: &mut Rng| {
        let backend = if job.is_exact && rng.bool() { Backend::Cpu } else { backend };
        format!("{} --mode {}", job.on(backend), Mode::ALL[rng.usize(..2)])
    };
    let mut moments: Vec<_> = (0..rng.usize(1..4)).map(|_| rng.usize(..expected.outputs[0].len() * 9 / 10)).collect();
    moments.sort_unstable();
    let mut was_killed = false;
    for bytes in moments {
        let arguments = format!("{} --checkpoint-every {}us", arguments(rng), rng.u64(..=longest_gap));
        let mut live = job.run_until(&arguments, bytes);
        std::thread::sleep(Duration::from_micros(rng.u64(..2000)));
        live.child.kill().unwrap();
        let status = live.wait();
        was_killed = status.signal() == Some(9);
        assert!(was_killed || status.success(), "{arguments}\n{}", live.errors());
    }
    job.finish(&arguments(rng), expected) && was_killed
}

fn runs_killed_at_random_moments_end_as_unbroken_ones(backend: Backend) {
    let mut jobs = JOBS.map(|_| None);
    for seed in seeds(if backend == Backend::Cpu { JOBS.len() as u64 } else { 3 }) {
        println!("seed {seed}");
        let index = seed as usize % JOBS.len();
        let mut rng = Rng::with_seed(seed);
        let (job, expected) = jobs[index].get_or_insert_with(|| {
            let job = JOBS[index]();
            let expected = job.unbroken(backend);
            (job, expected)
        });
        // A run that outpaced its kill was checked too, but does not count. More checkpoints slow the next.
        let counted = (0..20).position(|miss| kill_and_resume(job, backend, expected, &mut rng, 5000 >> miss));
        println!("kills that came too late: {}", counted.expect("no kill fell in mid-run"));
    }
}

on_every_backend!(runs_killed_at_random_moments_end_as_unbroken_ones);

#[test]
fn arrays_and_recordings_resume_after_any_signal() {
    for (outputs, signal) in
        [(&["out.npy"][..], "INT"), (&["out.npy"], "KILL"), (&["o.sigmf-data", "o.sigmf-meta"], "KILL")]
    {
        let job = jobs::array(outputs);
        let expected = job.unbroken(Backend::Cpu);
        let arguments = job.on(Backend::Cpu);
        job.break_off(&arguments, signal);
        job.finish(&arguments, &expected);
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_users_own_stages_resume_in_the_other_mode() {
    let job = jobs::peaks();
    let expected = job.unbroken(Backend::Gpu);
    job.break_off(&format!("{} --mode persistent", job.on(Backend::Gpu)), "INT");
    job.finish(&format!("{} --mode per-batch", job.on(Backend::Gpu)), &expected);
}

#[test]
fn an_interrupted_run_resumes_and_a_finished_one_is_left_alone() {
    for job in [JOBS[0](), JOBS[1](), JOBS[2]()] {
        let expected = job.unbroken(Backend::Cpu);
        let arguments = job.on(Backend::Cpu);
        job.break_off(&arguments, "INT").ends(1, &["Run it again"]);
        let so_far = job.outcome();
        let records = job.workdir.json("s.json")["records_in"].clone();
        match job.outputs[0] {
            "out.wav" => {
                assert!(
                    hound::WavReader::open(job.workdir.path("out.wav")).unwrap().samples::<f32>().all(|x| x.is_ok())
                )
            }
            _ => assert!(expected.outputs[0].starts_with(&so_far.outputs[0])),
        }
        job.finish(&arguments, &expected);
        assert_eq!(job.workdir.json("s.json")["checkpoints"]["resumed_after"], records);

        let modified = || job.workdir.path(job.outputs[0]).metadata().unwrap().modified().unwrap();
        let before = modified();
        job.workdir.write("s.json", "").fails(&arguments, 0, &["has finished", "removing saved"]);
        assert!(job.outcome().counters == expected.counters && modified() == before);
    }
}

#[test]
fn a_run_that_a_bad_row_stopped_resumes_with_a_file_for_them() {
    let job = jobs::windows();
    let expected = job.unbroken(Backend::Cpu);
    let arguments = job.on(Backend::Cpu);
    job.workdir.fails(&(arguments.replace(" --bad-rows bad.csv", "") + " --checkpoint-every 0"), 1, &["line 403"]);
    job.workdir.write("p.toml", format!("# A comment.\n{}\nmax_groups = 1000", job.workdir.text("p.toml")));
    assert!(job.finish(&arguments, &expected));
    assert!(expected.counters.iter().all(|count| count.as_u64() > Some(0)) && expected.notes.len() == 1);
    assert!(job.workdir.text("bad.csv").contains("02/13/2026"));
}

#[test]
fn checkpoints_of_the_first_format_still_resume() {
    let stored: [(Job, &[u8]); 3] = [
        (jobs::sums(), include_bytes!("../../../fixtures/checkpoint-format-1/sums")),
        (jobs::delays(), include_bytes!("../../../fixtures/checkpoint-format-1/delays")),
        (jobs::windows(), include_bytes!("../../../fixtures/checkpoint-format-1/windows")),
    ];
    for (job, checkpoint) in stored {
        let expected = job.unbroken(Backend::Cpu);
        std::fs::create_dir(job.workdir.path("saved")).unwrap();
        job.workdir.write(CHECKPOINT, checkpoint);
        for (name, output) in job.outputs.iter().zip(&expected.outputs) {
            job.workdir.write(name, [output, &b"torn"[..]].concat());
        }
        assert!(job.finish(&job.on(Backend::Cpu), &expected));
    }
}

#[test]
fn a_wav_file_that_was_begun_with_no_room_for_rf64_is_continued_as_it_is() {
    let job = jobs::recording();
    let mut expected = job.unbroken(Backend::Cpu);
    let wav = &mut expected.outputs[0];
    assert!(wav.drain(12..48).as_slice().starts_with(b"JUNK"));
    let riff_bytes = wav.len() as u32 - 8;
    wav[4..8].copy_from_slice(&riff_bytes.to_le_bytes());

    std::fs::create_dir(job.workdir.path("saved")).unwrap();
    job.workdir.write(CHECKPOINT, include_bytes!("../../../fixtures/checkpoint-format-1/recording"));
    job.workdir.write("out.wav", &wav[..wav.len() - 1001]);
    assert!(job.finish(&job.on(Backend::Cpu), &expected));
    job.workdir.fails(&job.on(Backend::Cpu), 0, &["has finished"]);
}

/// The back end that a run takes by itself need not be the one that wrote its checkpoint.
#[test]
#[ignore = "needs an adapter"]
fn a_checkpoint_from_an_adapter_resumes_with_no_options() {
    for job in JOBS.iter().map(|job| job()).filter(|job| job.is_exact) {
        let expected = job.unbroken(Backend::Cpu);
        job.break_off(&job.on(Backend::Gpu), "INT");
        assert_eq!(job.workdir.json("s.json")["backend"], "gpu");
        job.finish(&format!("{} --checkpoint saved", job.arguments), &expected);
        assert!(job.workdir.json("s.json")["checkpoints"]["resumed_after"].as_u64() > Some(0));
    }
}
