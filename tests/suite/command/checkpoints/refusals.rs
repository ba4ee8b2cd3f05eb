//! What `--checkpoint` refuses, always before anything is changed.

use ringmill::Backend;

use super::super::live::Live;
use super::{CHECKPOINT, Job, jobs};

impl Job {
    /// With one file changed, the run is refused by name and leaves the outputs alone.
    #[track_caller]
    fn refuses(&self, file: &str, change: impl FnOnce(&mut Vec<u8>), phrase: &str) {
        let original = self.workdir.read::<u8>(file);
        let outputs = || self.workdir.read::<u8>(self.outputs[0]);
        let mut changed = original.clone();
        change(&mut changed);
        self.workdir.write(file, changed);
        let before = outputs();
        self.workdir.fails(
            &self.on(Backend::Cpu),
            1,
            &["cannot resume from saved/checkpoint", phrase, "Removing saved"],
        );
        assert!(outputs() == before);
        self.workdir.write(file, original);
    }
}

#[allow(clippy::ptr_arg)]
fn flip_last(bytes: &mut Vec<u8>) {
    let at = bytes.len() - 2;
    bytes[at] ^= 1;
}

#[test]
fn a_checkpoint_that_is_damaged_or_of_another_run_is_refused() {
    let cases =
        [(jobs::windows(), "in.csv", "names.csv", "csv", "tsv"), (jobs::delays(), "in.f32", "taps.txt", "f32", "wav")];
    for (job, input, named, format, other) in cases {
        if other == "wav" {
            job.workdir.write("p.toml", format!("[input]\nrate = 8000\n{}", job.workdir.text("p.toml")));
        }
        let expected = job.unbroken(Backend::Cpu);
        let arguments = job.on(Backend::Cpu);
        job.break_off(&arguments, "INT");
        job.refuses(CHECKPOINT, |bytes| bytes[100] ^= 1, "damaged");
        job.refuses(CHECKPOINT, |bytes| bytes.truncate(100), "cut short");
        job.refuses(CHECKPOINT, Vec::clear, "not a checkpoint");
        let stage = if other == "wav" { "op = 'scan'" } else { "op = 'filter'\nwhere = 'true'" };
        job.refuses("p.toml", |text| text.extend(format!("\n[[stage]]\n{stage}").bytes()), "another pipeline");
        job.refuses(named, flip_last, named);
        job.refuses(input, flip_last, "another input");
        job.refuses(input, |bytes| bytes.extend(b"\n\n\n\n"), "another input");
        job.refuses(job.outputs[0], |bytes| bytes[0] ^= 1, "not as its run left it");
        job.refuses(job.outputs[0], |bytes| _ = bytes.pop(), "not as its run left it");
        job.workdir.fails(&arguments.replace("-o out", "-o elsewhere"), 1, &["elsewhere", "not as its run left it"]);
        job.workdir.fails(&format!("{arguments} --output-format {other}"), 1, &[&format!("the output was {format}")]);
        job.finish(&arguments, &expected);
        job.refuses(job.outputs[0], |bytes| bytes.push(0), "not as its run left it");
    }
}

#[test]
fn late_rows_that_were_not_kept_cannot_be_asked_for_afterwards() {
    let job = jobs::windows();
    let arguments = job.on(Backend::Cpu);
    let without = arguments.replace(" --late late.jsonl --bad-rows bad.csv", " --checkpoint-every 0");
    job.workdir.fails(&without, 1, &["late rows"]);
    job.workdir.fails(&arguments, 1, &["had no --late"]);
}

#[test]
fn a_run_resumes_only_with_all_the_outputs_that_it_began_with() {
    let job = jobs::windows();
    let expected = job.unbroken(Backend::Cpu);
    let arguments = job.on(Backend::Cpu);
    job.break_off(&arguments, "INT");
    let before = job.workdir.read::<u8>(CHECKPOINT);
    job.workdir.fails(&arguments.replace(" --late late.jsonl", ""), 1, &["its run had --late", "give it again"]);
    job.workdir.fails(&arguments.replace(" --bad-rows bad.csv", ""), 1, &["its run had --bad-rows"]);
    job.workdir.fails(&format!("{arguments} --escape-formulas"), 1, &["was csv", "is csv with --escape-formulas"]);
    assert!(job.workdir.read::<u8>(CHECKPOINT) == before);
    assert!(job.finish(&arguments, &expected));
}

#[test]
fn what_cannot_be_resumed_is_refused_up_front() {
    let table = jobs::windows().workdir;
    let signal = jobs::delays().workdir;
    signal.write("p.toml", "[[stage]]\nop = 'spectrum'\nsize = 16");
    for (workdir, options, remedy) in [
        (&table, "-i in.csv -o tcp://:1", "regular file"),
        (&table, "-i in.csv", "regular file"),
        (&table, "-i in.csv -o /dev/null", "regular file"),
        (&table, "-i in.csv -o out.csv --late -", "--late"),
        (&table, "-i in.csv -o out.parquet", "csv, tsv, jsonl or arrows"),
        (&table, "-i in.csv -o out.arrow", "csv, tsv, jsonl or arrows"),
        (&table, "-i in.csv -o out.csv --bad-rows bad.csv.gz", "without gzip"),
        (&signal, "-i in.f32 -o out.png", "raw samples"),
    ] {
        workdir.fails(&format!("run --backend cpu p.toml --checkpoint saved {options}"), 2, &[remedy]);
        assert!(!workdir.path("saved").exists() && !workdir.path("out.csv").exists());
    }
    table.fails("run p.toml -i in.csv -o out.csv --checkpoint names.csv", 2, &["not a folder"]);
    table.fails("run p.toml -i in.csv -o checkpoint --checkpoint .", 2, &["same place"]);
    table.fails("run p.toml -i in.csv -o out.csv --checkpoint-every 1s", 2, &["--checkpoint"]);
}

#[test]
fn two_runs_cannot_share_a_folder() {
    let job = jobs::sums();
    std::fs::create_dir(job.workdir.path("saved")).unwrap();
    let lock = std::fs::File::create(job.workdir.path("saved/lock")).unwrap();
    lock.lock().unwrap();
    Live::start(&job.workdir, &job.on(Backend::Cpu)).ends(1, &["another run is using saved"]);
    assert!(!job.workdir.path("out.u32").exists());
}
