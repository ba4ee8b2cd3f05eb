//! Several sources, some of which are pipes or listeners.

use std::fs::File;
use std::io::Write;

use super::super::live::{Live, eventually};
use super::super::network::connect;
use super::{Workdir, counting};

const RUN: &str = "run p.toml --backend cpu -o out.csv --stats s.json --metrics :0";
const RECORDS: &str = "ringmill_run_records_in_total";

fn make_pipes(workdir: &Workdir) {
    assert!(
        std::process::Command::new("mkfifo")
            .args(["a", "b"].map(|name| workdir.path(name)))
            .status()
            .unwrap()
            .success()
    );
}

fn open(workdir: &Workdir, pipe: &str) -> File {
    File::options().write(true).open(workdir.path(pipe)).unwrap()
}

#[track_caller]
fn await_results(workdir: &Workdir, expected: &str) {
    let results = || std::fs::read_to_string(workdir.path("out.csv")).unwrap_or_default();
    eventually(expected, || {
        (results().lines().count() > expected.lines().count() && results().ends_with('\n')).then_some(())
    });
    assert_eq!(results(), format!("start,total\n{expected}"));
}

#[test]
fn a_silent_pipe_holds_windows_open_but_does_not_hold_up_the_other() {
    let workdir = counting("", "");
    make_pipes(&workdir);
    let mut live = Live::start(&workdir, &format!("{RUN} -i a=a -i b=b"));
    live.says("metrics at");
    // The first source has neither a writer nor a header yet.
    let mut b = open(&workdir, "b");
    b.write_all(b"ts,n\n1,1\n11,2\n31,4\n").unwrap();
    live.counts(RECORDS, 3);
    assert!(!workdir.path("out.csv").exists());
    let mut a = open(&workdir, "a");
    a.write_all(b"n,ts\n8,2\n16,12\n").unwrap();
    await_results(&workdir, "0,9\n");
    drop(a);
    await_results(&workdir, "0,9\n10,18\n");
    drop(b);
    live.ends(0, &["5 records in"]);
    await_results(&workdir, "0,9\n10,18\n30,4\n");
}

#[test]
fn an_idle_source_follows_the_others_and_then_the_wall_clock() {
    let workdir = counting("idle = '10ms'", "");
    let mut live = Live::start(&workdir, &format!("{RUN} -i a=- -i b=tcp://:0 --once"));
    let address = live.says("listening on tcp://").replace(" for b", "");
    let mut b = connect(&address, "ts,n\n1,1\n11,2\n");
    await_results(&workdir, "0,1\n");
    live.send("ts,n\n2,64\n");
    live.counts("ringmill_run_late_total", 1);
    b.write_all(b"19.999,4\n").unwrap();
    drop(b);
    await_results(&workdir, "0,1\n10,6\n");
    live.signal("TERM");
    live.ends(0, &["4 records in (connections for b: 1"]);
}

#[test]
fn a_file_keeps_pace_with_a_listener_across_a_restart() {
    let workdir = counting("", "idle = '1h'");
    workdir.write("a.csv", "ts,n\n1,1\n11,2\n21,4\n31,8\n41,16\n");
    let start = |rows: &str| {
        let live =
            Live::start(&workdir, &format!("{RUN} -i a=a.csv -i b=tcp://:0 --once --batch 1 --checkpoint saved"));
        let sender = connect(&live.says("listening on tcp://").replace(" for b", ""), rows);
        (live, sender)
    };
    let (mut live, _sender) = start("ts,n\n2,100\n12,200\n");
    await_results(&workdir, "0,101\n");
    live.counts(RECORDS, 5);
    live.signal("TERM");
    live.ends(0, &[]);
    assert_eq!(workdir.json("s.json")["sources"][0]["records_in"], 3);

    let (mut live, sender) = start("ts,n\n13,400\n");
    drop(sender);
    live.ends(0, &["8 records in"]);
    await_results(&workdir, "0,101\n10,602\n20,4\n30,8\n40,16\n");
}

#[test]
fn a_signal_takes_what_every_pipe_has_brought_and_closes_no_window() {
    let workdir = counting("", "");
    make_pipes(&workdir);
    let mut live = Live::start(&workdir, &format!("{RUN} -i a=a -i b=b"));
    live.says("metrics at");
    let mut pipes = ["a", "b"].map(|pipe| open(&workdir, pipe));
    pipes.iter_mut().for_each(|pipe| pipe.write_all(b"ts,n\n1,1\n11,2\n").unwrap());
    live.counts(RECORDS, 4);
    live.signal("INT");
    live.ends(1, &["interrupted", "first 4 records"]);
    await_results(&workdir, "0,2\n");
}
