//! `ringmill run` as a process: signals, closed pipes, full disks, and what it shows of itself.

use std::io::Read;
use std::time::Duration;

use bytemuck::cast_slice;
use ringmill::Backend;

use super::live::{Live, eventually};
use super::{Workdir, expect};

const RUN: &str = "run --backend cpu";
const RECORDS_IN: &str = "ringmill_run_records_in_total";

fn workdir() -> Workdir {
    let workdir = Workdir::new();
    let table = "[input]\nfields = { ts = 'timestamp[s]', n = 'i32' }\ntime = 'ts'\nlateness = '0s'\n";
    workdir
        .write("groups.toml", "[input]\nrate = 8000\n[[stage]]\nop = 'reduce'\nsize = 2")
        .write("scan.toml", "[[stage]]\nop = 'scan'")
        .write("rows.toml", table)
        .write("windows.toml", format!("{table}[[stage]]\nop = 'window'\nsize = '10s'\nselect = ['sum(n) AS n']"))
        .write("copy.toml", "");
    workdir
}

#[test]
fn the_first_signal_leaves_valid_files_though_the_input_is_silent() {
    for signal in ["INT", "TERM"] {
        let workdir = workdir();
        let mut live = Live::start(&workdir, &format!("{RUN} groups.toml --input-format i16 -o out.wav --metrics :0"));
        live.says("metrics at");
        // The signal follows at once, and the last record is incomplete.
        live.send(&cast_slice(&[1i16, 2, 3, 4, 5, 6])[..11]);
        live.signal(signal);
        live.ends(1, &["interrupted", "first 5 records"]);
        let wav = hound::WavReader::open(workdir.path("out.wav")).unwrap();
        assert_eq!(wav.into_samples::<i16>().map(Result::unwrap).collect::<Vec<_>>(), [3, 7, 5]);

        let mut live = Live::start(&workdir, &format!("{RUN} rows.toml -o out.parquet --stats s.json --metrics :0"));
        live.says("metrics at");
        live.send("ts,n\n1,5\n2,6\n3,7");
        live.signal(signal);
        live.ends(1, &["interrupted"]);
        let rows = workdir.succeeds(&format!("{RUN} copy.toml -i out.parquet"));
        assert_eq!(rows, "ts,n\n1970-01-01T00:00:01Z,5\n1970-01-01T00:00:02Z,6\n");
        assert_eq!(
            (&workdir.json("s.json")["records_out"], &workdir.json("s.json")["interrupted"]),
            (&2.into(), &true.into())
        );
    }
}

#[test]
fn a_signal_ends_every_wait_for_input_and_spares_an_old_output() {
    let workdir = workdir();
    assert!(std::process::Command::new("mkfifo").arg(workdir.path("fifo")).status().unwrap().success());
    let waits = [
        "groups.toml -o out.wav",
        "groups.toml -o out.wav --input-format f32",
        "groups.toml -o out.wav --input-format f32 -i fifo",
        "rows.toml -o out.csv",
        "rows.toml -o out.csv --input-format arrows",
        "rows.toml -o out.csv --input-format parquet",
        "rows.toml -o out.csv -i tcp://:0",
    ];
    workdir.write("out.wav", "old").write("out.csv", "old");
    for mut live in waits.map(|wait| Live::start(&workdir, &format!("{RUN} {wait} --metrics :0"))) {
        live.says("metrics at");
        live.signal("TERM");
        live.ends(1, &["interrupted"]);
    }
    assert_eq!([workdir.text("out.wav"), workdir.text("out.csv")], ["old", "old"]);
}

#[test]
fn a_signal_ends_an_endless_input_and_a_second_does_not_wait_for_a_stuck_output() {
    let workdir = workdir();
    let endless = format!("{RUN} scan.toml -i /dev/zero --input-format u32");
    let mut live = Live::start(&workdir, &format!("{endless} -o /dev/null --output-format u32 --metrics :0"));
    eventually("records", || live.scrape("/").contains(RECORDS_IN).then_some(()));
    live.signal("INT");
    live.ends(1, &["interrupted"]);

    let mut live = Live::start(&workdir, &endless);
    let mut output = live.output();
    output.read_exact(&mut [0]).unwrap();
    live.signal("TERM");
    std::thread::sleep(Duration::from_millis(400));
    assert!(live.child.try_wait().unwrap().is_none(), "results are waiting to be read");
    live.signal("INT");
    live.ends(130, &[]);
}

#[test]
fn a_closed_pipe_ends_an_endless_run_quietly() {
    let workdir = workdir();
    let mut live = Live::start(&workdir, &format!("{RUN} scan.toml -i /dev/zero --input-format u32"));
    live.output().read_exact(&mut [0]).unwrap();
    live.ends(0, &[]);
    assert_eq!(live.errors(), "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error_whichever_output_is_on_it() {
    let workdir = workdir();
    workdir.write("in.i16", cast_slice(&[1i16, 2])).write("in.csv", "ts,n\n11,1\n1,2\nx,3\n");
    let table = "windows.toml -i in.csv --bad-rows";
    for outputs in [
        "groups.toml -i in.i16 -o /dev/full --output-format wav".into(),
        "groups.toml -i in.i16 --stats /dev/full".into(),
        format!("{table} /dev/full"),
        format!("{table} bad.csv --late /dev/full"),
        format!("{table} bad.csv -o /dev/full"),
        format!("{table} bad.csv -o /dev/full --output-format parquet"),
    ] {
        workdir.fails(&format!("{RUN} {outputs}"), 1, &["cannot write /dev/full", "No space"]);
    }
    for arguments in ["groups.toml -i in.i16".into(), format!("{table} bad.csv")] {
        let full = std::fs::File::create("/dev/full").unwrap();
        let output = workdir.command(&format!("{RUN} {arguments}")).stdout(full).output().unwrap();
        expect(output, 1, &["cannot write standard output"]);
    }
}

#[test]
fn an_output_that_is_the_input_is_refused_under_any_name() {
    let workdir = workdir();
    workdir.write("in.csv", "ts,n\n1,1\n").write("in.u32", "four");
    std::fs::hard_link(workdir.path("in.csv"), workdir.path("hard.csv")).unwrap();
    std::os::unix::fs::symlink("in.u32", workdir.path("soft.u32")).unwrap();
    for arguments in ["rows.toml -i in.csv --late hard.csv", "scan.toml -i in.u32 -o soft.u32"] {
        workdir.fails(&format!("{RUN} {arguments}"), 2, &["also an input"]);
    }
    let input = std::fs::File::open(workdir.path("in.csv")).unwrap();
    expect(
        workdir.command(&format!("{RUN} rows.toml -o in.csv")).stdin(input).output().unwrap(),
        2,
        &["also an input"],
    );
    assert_eq!([workdir.text("in.csv"), workdir.text("in.u32")], ["ts,n\n1,1\n", "four"]);
}

#[test]
fn an_old_output_outlives_a_run_that_fails_before_its_first_result() {
    let workdir = workdir();
    workdir.write("out.csv", "old").write("in.csv", "ts,n\n1,1\n2,2\nx,3\n");
    workdir.fails(&format!("{RUN} windows.toml -i in.csv -o out.csv --batch 1"), 1, &["line 4"]);
    workdir
        .write("out.f32", "old")
        .write("in.f32", [0; 9])
        .write("frames.toml", "[[stage]]\nop = 'spectrum'\nsize = 16");
    workdir.fails(&format!("{RUN} frames.toml -i in.f32 -o out.f32"), 1, &["mid-record"]);
    assert_eq!([workdir.text("out.csv"), workdir.text("out.f32")], ["old", "old"]);

    workdir.write("in.csv", "ts,n\n").succeeds(&format!("{RUN} windows.toml -i in.csv -o out.csv"));
    workdir.write("in.f32", [0; 8]).succeeds(&format!("{RUN} frames.toml -i in.f32 -o out.f32"));
    assert_eq!([workdir.text("out.csv"), workdir.text("out.f32")], ["window_start,window_end,n\n", ""]);
}

/// A software driver's kernel stops with the process. What this shows is that a stop in mid-lease harms nothing,
/// and that nothing spins afterwards.
#[cfg(target_os = "linux")]
fn a_stopped_run_is_idle_and_carries_on(backend: Backend) {
    let workdir = workdir();
    let arguments = format!("run scan.toml --backend {backend} --mode persistent --input-format u32 --batch 500");
    let mut live = Live::start(&workdir, &arguments);
    // The clock ticks spent in user and in system mode.
    let ticks = |live: &Live| live.status()[11..13].iter().map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>();
    let ticks_in = |live: &Live, millis| {
        let before = ticks(live);
        std::thread::sleep(Duration::from_millis(millis));
        ticks(live) - before
    };
    let mut output = live.output();
    let mut sums = vec![0u32; 30_000];
    for round in sums.chunks_mut(10_000) {
        live.send(cast_slice(&vec![1u32; round.len()]));
        let (first, rest) = round.split_at_mut(1);
        output.read_exact(bytemuck::cast_slice_mut(first)).unwrap();
        live.stop();
        assert!(ticks_in(&live, 150) <= 2);
        live.signal("CONT");
        output.read_exact(bytemuck::cast_slice_mut(rest)).unwrap();
    }
    eventually("the kernel to leave", || (ticks_in(&live, 200) == 0).then_some(()));
    drop(live.child.stdin.take());
    live.ends(0, &["30000 records in"]);
    assert!(sums.into_iter().eq(1..=30_000));
}

#[cfg(target_os = "linux")]
on_every_backend!(a_stopped_run_is_idle_and_carries_on);

#[test]
fn users_text_cannot_steer_the_terminal() {
    let workdir = workdir();
    let evil = "\x1b]0;x\x07\u{9b}2J\r\u{202e}";
    let in_toml = "\\u001b]0;x\\u0007\\u009b2J\\r\\u202e";
    workdir
        .write(&format!("{evil}.csv"), format!("ts,n\n1,\"{evil}\"\n"))
        .write("names.csv", format!("ts,\"{evil}\"\n"))
        .write("raw.toml", format!("[[stage]]\nop = '{}'", evil.replace('\r', "")))
        .write(
            "sql.toml",
            format!("[input]\nfields = {{ \"{in_toml}\" = 'i32' }}\n[[stage]]\nop = 'filter'\nwhere = 'x'"),
        );
    for arguments in [
        format!("rows.toml -i {evil}.csv"),
        format!("rows.toml -i {evil}.csv --bad-rows bad{evil}.csv --verbose"),
        format!("rows.toml --mode {evil}"),
        format!("rows.toml --{evil}"),
        format!("rows.toml -i udp://{evil}"),
        "rows.toml -i names.csv".into(),
        "raw.toml".into(),
        "sql.toml".into(),
    ] {
        // The argument parser then writes as it does to a terminal.
        let output = workdir.command(&format!("{RUN} {arguments}")).env("CLICOLOR_FORCE", "1").output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        let steers = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
        assert!(errors.contains("2J") && !errors.contains(steers), "{arguments:?}: {errors:?}");
    }
}

#[test]
fn metrics_follow_the_run() {
    let workdir = workdir();
    std::fs::rename(workdir.path("windows.toml"), workdir.path("a\"b\x1b.toml")).unwrap();
    let mut live = Live::start(&workdir, &format!("{RUN} a\"b\x1b.toml --bad-rows bad.csv --metrics 0"));
    assert!(live.says("metrics at ").starts_with("http://127.0.0.1:"));
    // A client that says nothing holds up no other.
    let _silent = std::net::TcpStream::connect(live.says("http://").replace("/metrics", "")).unwrap();
    live.send("ts,n\n1,1\n11,2\n2,3\nx,4\n");
    for (series, value) in [("records_in", 4), ("records_out", 1), ("late", 1), ("bad_rows", 1)] {
        live.counts(&format!("ringmill_run_{series}_total"), value);
    }
    // The row that cannot be parsed never reaches the engine.
    live.counts("ringmill_records_in_total{stream=\"a\\\"b\u{fffd}\"}", 3);
    assert!(live.scrape("/metrics?x=1").starts_with("HTTP/1.1 200") && live.scrape("/x").starts_with("HTTP/1.1 404"));

    let taken = live.says("http://").replace("/metrics", "");
    workdir.fails(&format!("{RUN} rows.toml --metrics {taken}"), 1, &["cannot listen", &taken]);
}

#[test]
fn verbose_shows_the_engines_events() {
    let workdir = workdir();
    let run = format!("{RUN} scan.toml -i in.u32 -o out.u32 --batch 1 --switch-every 1");
    workdir.write("in.u32", [0; 8]).fails(
        &format!("{run} --verbose --checkpoint saved"),
        0,
        &["opened", "switched", "checkpoint"],
    );
    assert_eq!(String::from_utf8(workdir.command(&run).output().unwrap().stderr).unwrap().lines().count(), 1);
}

#[test]
#[ignore = "needs an adapter"]
fn a_run_that_is_ready_for_a_fault_gives_the_same_results() {
    let workdir = workdir();
    workdir.write("in.csv", "ts,n\n1,1\n2,2\n");
    assert!(
        workdir.succeeds("run --backend gpu windows.toml -i in.csv --on-fault cpu --stats s.json").ends_with("Z,3\n")
    );
    assert_eq!(workdir.json("s.json")["backend"], "gpu");
    assert_eq!(workdir.json("s.json")["recoveries"], serde_json::json!([]));
    workdir
        .write("in.u32", [0; 4])
        .write("p.toml", "[[stage]]\nop = 'wgsl'\nkind = 'filter'\ncode = 'fn keep(x: u32) -> bool { return true; }'");
    workdir.succeeds("run --backend gpu p.toml -i in.u32 -o out.u32 --on-fault cpu");
    assert_eq!(workdir.read::<u32>("out.u32"), [0]);
}
