//! `ringmill run`: pipeline files, their mistakes, and pipes.

use std::io::{Read, Write};
use std::process::Stdio;
use std::time::Duration;

use bytemuck::cast_slice;

use super::{Workdir, expect};

const RUN: &str = "run --backend cpu p.toml -i in.f32 -o out.f32";

fn workdir(pipeline: &str) -> Workdir {
    let workdir = Workdir::new();
    workdir.write("p.toml", pipeline).write("in.f32", cast_slice(&[1f32, 0.0, 0.0]));
    workdir
}

#[test]
fn mistakes_in_a_pipeline_file_show_their_line_and_spare_the_output() {
    let cases: [(&str, &[&str]); 11] = [
        ("[[stage]]\nop = 'fir'\ntaps = [1]\ndecimat = 2", &["p.toml:4:1", "nearest is `decimate`"]),
        ("[[stages]]\nop = 'scan'", &["p.toml:1:3", "nearest is `stage`"]),
        ("[stage]\nop = 'scan'", &["[[stage]]"]),
        ("[[stage]]\nop = 'scan'\n[[stage]]\nop = 'fri'", &["p.toml:4:6", "`fir`"]),
        ("[[stage]]\nop = 'reduce'", &["`size`"]),
        ("[[stage]]\nop = 'reduce'\nsize = -1", &["p.toml:3:8", "whole number"]),
        ("[[stage]]\nop = 'scan'\n\n[[stage]]\nop = 'magnitude'", &["p.toml:5:6", "stage 2", "complex"]),
        ("[[stage]]\nop = 'fir'\ntaps = 'none.txt'", &["p.toml:3:8", "none.txt"]),
        ("[[stage]]\nop = 'iir'\nsos = [[1, 0, 0, 1, 0]]", &["p.toml:3:7", "six"]),
        (
            "[[stage]]\nop = 'wgsl'\nkind = 'filter'\ncode = '''\nfn keep(x: f32) -> bool {\n  return y;\n}'''",
            &["p.toml:6:10", "return y;"],
        ),
        (
            "[[stage]]\nop = 'wgsl'\nkind = 'filter'\ncode = \"//\\u00e9\\nfn keep(x: f32) -> bool { return y; }\"",
            &["p.toml:4:52"],
        ),
    ];
    for (pipeline, phrases) in cases {
        let workdir = workdir(pipeline);
        workdir.write("out.f32", "old").fails(RUN, 2, phrases);
        assert_eq!(workdir.text("out.f32"), "old");
    }
    let workdir = workdir("[[stage]]\nop = 'wgsl'\nkind = 'map'\noutput = 'f32'\nfile = 'f.wgsl'");
    workdir.write("f.wgsl", "fn map(x: f32) -> f32 {\r\n  return x +;\r\n}").fails(RUN, 2, &["f.wgsl:2:13"]);
}

#[test]
fn taps_are_read_as_people_save_them() {
    let workdir = workdir("\u{feff}[[stage]]\r\nop = 'fir'\r\ntaps = 't.txt'\r\n");
    let utf16: Vec<u16> = "\u{feff}0.5\t-2.5e-1\r\n".encode_utf16().collect();
    for taps in [
        &b"0.5 -0.25"[..],
        b"# low-pass\n0.5,\n-0.25,\n\n",
        b"[ .5; -.25 ]",
        b"\xef\xbb\xbf0.5,-0.25\r",
        cast_slice(&utf16),
    ] {
        workdir.write("t.txt", taps).succeeds(RUN);
        assert_eq!(workdir.read::<f32>("out.f32"), [0.5, -0.25, 0.0]);
    }
    workdir.write("t.txt", "1,2,3").succeeds(RUN);
    assert_eq!(workdir.read::<f32>("out.f32"), [1.0, 2.0, 3.0]);
    workdir.write("t.txt", "0,5\n-0,25\n").fails(RUN, 2, &["t.txt:1:1", "decimal comma"]);
    workdir.write("t.txt", "0.5\n#DIV/0!\n").fails(RUN, 2, &["t.txt:2:1"]);
    workdir.write("t.txt", "0.5,,0.25").fails(RUN, 2, &["t.txt:1:5", "missing"]);
    workdir.write("t.txt", "0.5\n0.2S\n").fails(RUN, 2, &["t.txt:2:1"]);
}

#[test]
fn wrong_usage_is_refused_before_anything_is_lost() {
    let workdir = workdir("");
    workdir.fails("run p.toml -i in.f32 -o ./in.f32", 2, &["also an input"]);
    workdir.fails("run p.toml -i in.f32 -o none/out.f32", 2, &["no folder"]);
    workdir.fails("run p.toml -i in.f32 -o out.mp3", 2, &["--output-format"]);
    workdir.fails("run p.toml -o out.f32", 2, &["--input-format"]);
    workdir.fails("run p.toml -i none.f32", 1, &["none.f32"]);
    workdir.fails(&format!("{RUN} --batch 0"), 2, &["--batch"]);
    workdir.fails(&format!("{RUN} --memory device"), 2, &["`host`"]);
    workdir.fails("run p.toml -i in.f32 -o out.f32 --mode persistent --memory copy", 2, &["per-batch"]);
    assert_eq!(workdir.read::<f32>("in.f32"), [1.0, 0.0, 0.0]);
    #[cfg(target_os = "linux")]
    workdir.fails("run --backend cpu p.toml -i in.f32 -o /dev/full --output-format f32", 1, &["cannot write"]);
}

#[test]
fn records_that_trickle_through_a_pipe_come_out_at_once() {
    let workdir = workdir("[[stage]]\nop = 'scan'");
    let mut command = workdir.command("run --backend cpu p.toml --input-format u32");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut output = child.stdout.take().unwrap();
    let (sums, received) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut word = [0; 4];
        while output.read_exact(&mut word).is_ok() && sums.send(u32::from_le_bytes(word)).is_ok() {}
    });
    // The second record arrives in two pieces.
    for (bytes, sum) in [(&[5, 0, 0, 0, 1][..], 5), (&[1, 0, 0], 262)] {
        input.write_all(bytes).unwrap();
        assert_eq!(received.recv_timeout(Duration::from_secs(20)), Ok(sum));
    }
    drop(input);
    expect(child.wait_with_output().unwrap(), 0, &["2 records in", "cpu back end"]);
}

#[test]
#[ignore = "needs an adapter"]
fn wgsl_from_a_file_runs_across_switches() {
    let workdir =
        workdir("[[stage]]\nop = 'wgsl'\nkind = 'filter'\ncode = 'fn keep(x: u32) -> bool { return x % 3 == 0; }'");
    workdir.write("in.u32", cast_slice(&(0..1000u32).collect::<Vec<_>>()));
    workdir.succeeds(
        "run --backend gpu --mode per-batch p.toml -i in.u32 -o out.u32 --batch 100 --switch-every 3 --stats s.json",
    );
    assert_eq!(workdir.read::<u32>("out.u32"), (0..1000).step_by(3).collect::<Vec<_>>());
    let stats = workdir.json("s.json");
    assert_eq!(
        ["records_in", "records_out", "batches", "switches"].map(|key| stats[key].as_u64().unwrap()),
        [1000, 334, 10, 3]
    );
    assert_eq!(["backend", "mode"].map(|key| stats[key].as_str().unwrap()), ["gpu", "per-batch"]);
    workdir.succeeds("run --backend cpu p.toml -i in.u32 -o cpu.u32");
    assert_eq!(workdir.read::<u32>("cpu.u32"), workdir.read::<u32>("out.u32"));
}
