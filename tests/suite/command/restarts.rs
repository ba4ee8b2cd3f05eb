//! `--checkpoint` on pipes and listeners, whose input cannot be read again.

use std::io::Write;
use std::net::TcpStream;

use bytemuck::cast_slice;

use super::live::{Live, eventually};
use super::{Workdir, expect};

const RUN: &str = "run --backend cpu p.toml --checkpoint saved --metrics :0";
const WINDOWS: &str = "[input]\nfields = { ts = 'timestamp[s]', n = 'i32' }\ntime = 'ts'\n\
                       [[stage]]\nop = 'window'\nsize = '10s'\nselect = ['sum(n) AS total']";
const GROUPS: &str = "[[stage]]\nop = 'scan'\n[[stage]]\nop = 'reduce'\nsize = 3";

/// Gives each part to a process of its own, with the records that there are by then. SIGTERM stops each but the last,
/// whose input ends.
fn run_in_parts(pipeline: &str, options: &str, is_listener: bool, parts: &[(&[u8], usize)]) -> Vec<u8> {
    let workdir = Workdir::new();
    workdir.write("p.toml", pipeline);
    let mut printed = Vec::new();
    for (index, &(part, records)) in parts.iter().enumerate() {
        let is_last = index + 1 == parts.len();
        let listening = if is_last { " -i tcp://:0 --once" } else { " -i tcp://:0" };
        let mut live = Live::start(&workdir, &format!("{RUN} {options}{}", if is_listener { listening } else { "" }));
        let output = live.collect();
        if is_listener {
            TcpStream::connect(live.says("listening on tcp://")).unwrap().write_all(part).unwrap();
        } else {
            live.send(part);
        }
        if is_last {
            drop(live.child.stdin.take());
        } else {
            live.counts("ringmill_run_records_in_total", records);
            live.signal("TERM");
        }
        live.ends(if is_listener || is_last { 0 } else { 1 }, &[&format!("{records} records")]);
        printed.extend(output.join().unwrap());
    }
    std::fs::read(workdir.path("out")).unwrap_or(printed)
}

#[test]
fn open_windows_go_on_after_sigterm() {
    let parts: [(&[u8], _); 3] = [(b"ts,n\n1,1\n11,2\n", 2), (b"n,ts\n4,12\n", 3), (b"ts,n\n13,8\n21,16\n", 5)];
    for (output, is_listener, headers) in [("out", false, 1), ("out", true, 1), ("-", true, 3)] {
        let text = String::from_utf8(run_in_parts(WINDOWS, &format!("-o {output}"), is_listener, &parts)).unwrap();
        let totals: Vec<u32> = text.lines().filter_map(|line| line.rsplit(',').next()?.parse().ok()).collect();
        assert_eq!((totals, text.matches("total").count()), (vec![1, 14, 16], headers), "{text}");
    }
}

#[test]
fn a_signal_goes_on_after_sigterm() {
    let parts = [(cast_slice(&[1u32, 2, 3, 4]), 4), (cast_slice(&[5u32, 6, 7]), 7)];
    for is_listener in [false, true] {
        let sums = run_in_parts(GROUPS, "--input-format u32 -o out --output-format u32", is_listener, &parts);
        assert_eq!(sums, cast_slice::<u32, u8>(&[1 + 3 + 6, 10 + 15 + 21, 28]));
    }
}

#[test]
fn what_came_before_a_silence_outlasts_a_kill() {
    let table: [&[u8]; 2] = [b"ts,n\n1,1\n2,2\n", b"ts,n\n3,4\n"];
    let signal = [cast_slice(&[1u32, 2]), cast_slice(&[4u32])];
    for (pipeline, format, [before, after], ending) in
        [(WINDOWS, "csv", table, &b",7\n"[..]), (GROUPS, "u32", signal, &[11, 0, 0, 0])]
    {
        let workdir = Workdir::new();
        let run = format!("{RUN} --input-format {format} -o out.{format} --checkpoint-every 200ms -v");
        let mut live = Live::start(workdir.write("p.toml", pipeline), &run);
        live.send(before);
        eventually("a checkpoint", || live.errors().contains("saved a checkpoint records=2").then_some(()));
        drop(live);
        let mut live = Live::start(&workdir, &run);
        live.send(after);
        drop(live.child.stdin.take());
        live.ends(0, &["after 2 records", "taken as new"]);
        assert!(workdir.read::<u8>(&format!("out.{format}")).ends_with(ending));
    }
}

#[test]
fn a_file_on_standard_input_is_refused_since_it_would_be_read_twice() {
    let workdir = Workdir::new();
    workdir.write("p.toml", WINDOWS).write("in.csv", "ts,n\n1,1\n");
    let file = std::fs::File::open(workdir.path("in.csv")).unwrap();
    expect(workdir.command(&format!("{RUN} -o out.csv")).stdin(file).output().unwrap(), 2, &["-i FILE"]);
}
