//! Event time on live input: `idle`, a clock for each sender, and the windows that a stop cuts short.

use std::io::Write;
use std::ops::Range;

use serde_json::json;

use super::Workdir;
use super::live::{Live, eventually};
use super::network::{connect, listen, sender};

const RECORDS: &str = "ringmill_run_records_in_total";
const CLOCK: &str = "ringmill_run_clock_seconds";
const SENDERS: &str = "ringmill_run_active_senders";
const WATCHED: &str = "-o out.csv --metrics :0";
/// Longer than any test, so that nobody becomes idle however slow the machine is.
const PATIENT: &str = "lateness = '1s'\nidle = '1h'";

fn workdir(input: &str, window: &str) -> Workdir {
    let workdir = Workdir::new();
    let fields = "fields = { ts = 'timestamp[s]' }\ntime = 'ts'";
    workdir.write(
        "p.toml",
        format!("[input]\n{fields}\n{input}\n[[stage]]\nop = 'window'\n{window}\nselect = ['count(*) AS n']"),
    );
    workdir
}

/// A row for each of these seconds.
fn rows(seconds: Range<i64>) -> String {
    seconds.map(|second| format!("{{\"ts\": {second}}}\n")).collect()
}

/// The count of each window that has been written.
fn counts(workdir: &Workdir) -> Vec<u64> {
    let text = std::fs::read_to_string(workdir.path("out.csv")).unwrap_or_default();
    let lines = text.split_inclusive('\n').skip(1).filter_map(|line| line.strip_suffix('\n'));
    lines.map(|line| line.rsplit(',').next().unwrap().parse().unwrap()).collect()
}

#[track_caller]
fn await_counts(workdir: &Workdir, expected: &[u64]) {
    eventually(&format!("the windows {expected:?}"), || (counts(workdir).len() >= expected.len()).then_some(()));
    assert_eq!(counts(workdir), expected);
}

fn stop(mut live: Live, phrases: &[&str]) {
    live.signal("TERM");
    live.ends(0, phrases);
}

#[test]
#[cfg(target_os = "linux")]
fn two_senders_ten_seconds_apart_lose_no_row_and_their_last_windows_come_out_in_silence() {
    let workdir = workdir("lateness = '1s'\nidle = '2s'", "size = '5s'");
    let (live, address) = listen(&workdir, "tcp", WATCHED);
    // The run stands still meanwhile, so that no delay of this test can pass for a sender's silence.
    live.stop();
    let _open = [connect(&address, rows(110..130)), connect(&address, rows(100..120))];
    live.signal("CONT");
    await_counts(&workdir, &[5, 5, 10, 10, 5, 5]);
    live.counts("ringmill_run_open_groups", 0);
    stop(live, &["40 records in"]);
    let stats = workdir.json("s.json");
    assert_eq!((&stats["late"], &stats["cut_short"]), (&json!(0), &json!([])));
}

#[test]
fn windows_wait_for_a_connection_that_has_not_spoken_and_not_for_one_that_has_closed() {
    let workdir = workdir(PATIENT, "size = '5s'");
    let (live, address) = listen(&workdir, "tcp", WATCHED);
    let mut behind = connect(&address, "");
    let _ahead = connect(&address, rows(110..130));
    drop(connect(&address, ""));
    live.counts(RECORDS, 20);
    live.counts("ringmill_network_received_total", 3);
    live.counts(SENDERS, 2);
    live.counts("ringmill_run_open_groups", 4);
    behind.write_all(rows(100..120).as_bytes()).unwrap();
    live.counts(CLOCK, 119);
    await_counts(&workdir, &[5, 5, 10]);
    drop(behind);
    await_counts(&workdir, &[5, 5, 10, 10, 5]);

    let page = live.scrape("/metrics");
    let lag = page.split_once("\nringmill_run_clock_lag_seconds ").unwrap().1.lines().next().unwrap();
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    assert!((now - 129.0 - lag.parse::<f64>().unwrap()).abs() < 3600.0, "{page}");
    stop(live, &["the window [1970-01-01T00:02:05Z, 1970-01-01T00:02:10Z) was cut short and written"]);
    assert_eq!((counts(&workdir).len(), &workdir.json("s.json")["late"]), (6, &json!(0)));
}

#[test]
fn a_sender_that_joins_behind_is_named_and_holds_windows_from_then_on() {
    // Without `lateness`, its rows must not pass for ones that are out of order, which would end the run.
    let workdir = workdir("idle = '1h'", "size = '5s'");
    let (live, address) = listen(&workdir, "udp", &format!("{WATCHED} --late late.csv"));
    let [ahead, behind] = [sender(&address), sender(&address)];
    ahead.send(rows(100..111).as_bytes()).unwrap();
    await_counts(&workdir, &[5, 5]);
    behind.send(rows(107..109).as_bytes()).unwrap();
    let warning = live.says(&format!("warning: rows from {} are behind the clock", behind.local_addr().unwrap()));
    assert!(warning.contains("until they reach 1970-01-01T00:01:50Z"), "{warning}");
    ahead.send(rows(111..130).as_bytes()).unwrap();
    live.counts(RECORDS, 32);
    behind.send(rows(109..116).as_bytes()).unwrap();
    await_counts(&workdir, &[5, 5, 10]);
    stop(live, &["late rows, which joined no window: 3", "3 windows, from [1970-01-01T00:01:55Z, "]);
    assert_eq!(workdir.text("late.csv").lines().count(), 4);
}

#[test]
fn after_a_restart_windows_wait_for_the_senders_to_come_back_one_by_one() {
    let workdir = workdir(PATIENT, "size = '5s'");
    let options = format!("{WATCHED} --checkpoint state");
    let (live, address) = listen(&workdir, "tcp", &options);
    let open = [connect(&address, rows(100..112)), connect(&address, rows(110..122))];
    await_counts(&workdir, &[5, 5]);
    live.counts(RECORDS, 24);
    stop(live, &[]);
    drop(open);
    assert_eq!((counts(&workdir), &workdir.json("s.json")["cut_short"]), (vec![5, 5], &json!([])));

    let (live, address) = listen(&workdir, "tcp", &options);
    let _ahead = connect(&address, rows(122..132));
    live.counts(RECORDS, 34);
    live.counts(CLOCK, 111);
    let _behind = connect(&address, rows(112..122));
    await_counts(&workdir, &[5, 5, 10, 10]);
    stop(live, &["44 records in"]);
    assert_eq!(workdir.json("s.json")["late"], 0);
}

#[test]
fn kept_windows_come_out_even_if_no_sender_comes_back() {
    // On a very slow machine the first run closes the window, which must then not come out again.
    let workdir = workdir("idle = '100ms'", "size = '1s'");
    let options = format!("{WATCHED} --checkpoint state");
    let (live, address) = listen(&workdir, "tcp", &options);
    connect(&address, rows(100..101));
    live.counts(RECORDS, 1);
    stop(live, &[]);
    let (live, _) = listen(&workdir, "tcp", &options);
    await_counts(&workdir, &[1]);
    stop(live, &["1 records in"]);
}

#[test]
fn the_last_window_of_a_silent_pipe_comes_out_in_every_format() {
    let workdir = workdir("idle = '100ms'", "size = '100ms'");
    workdir.write("copy.toml", "[input]\nfields = { ts = 'timestamp[s]' }").write("in.csv", "ts\n100\n");
    workdir.succeeds("run --backend cpu copy.toml -i in.csv -o in.arrows");
    let mut arrows = workdir.read::<u8>("in.arrows");
    // The stream's end mark.
    arrows.truncate(arrows.len() - 8);
    for bytes in [workdir.read("in.csv"), rows(100..101).into_bytes(), arrows] {
        let mut live = Live::start(workdir.write("out.csv", ""), "run --backend cpu p.toml -o out.csv");
        live.send(&bytes);
        await_counts(&workdir, &[1]);
        if bytes.starts_with(b"ts") {
            live.send("100\n");
            live.says("rows from standard input are behind the clock");
        }
        drop(live.child.stdin.take());
        live.ends(0, &["1 out"]);
    }
}

#[test]
fn idle_changes_nothing_in_a_file_and_its_mistakes_are_named() {
    let run = "run --backend cpu p.toml -i in.jsonl -o out.csv --batch 1";
    let workdir = workdir("idle = '1ns'", "size = '5s'");
    workdir.write("in.jsonl", rows(100..107)).succeeds(run);
    assert_eq!(counts(&workdir), [5, 2]);
    for idle in ["5", "'0s'", "'-1s'", "'soon'"] {
        workdir.write("p.toml", format!("[input]\ntime = 'ts'\nidle = {idle}"));
        workdir.fails(run, 2, &["`idle`", "a duration above zero"]);
    }
    workdir.write("p.toml", "[input]\nidle = '1s'").fails(run, 2, &["`idle` needs `time`"]);
}

#[test]
fn a_stopped_pipe_says_which_windows_it_left_out() {
    let time = |clock: &str| json!(format!("1970-01-01T00:{clock}Z"));
    let cases = [
        ("size = '10s'\nslide = '5s'", 3, [time("01:40"), time("01:50")], [time("01:50"), time("02:00")]),
        ("size = 5", 1, [json!(10), json!(15)], [json!(10), json!(15)]),
        ("", 1, [json!(null), json!(null)], [json!(null), json!(null)]),
    ];
    for (window, windows, first, last) in cases {
        let workdir = workdir("lateness = '2s'", window);
        let mut live = Live::start(&workdir, &format!("run --backend cpu p.toml --stats s.json {WATCHED}"));
        live.send(rows(100..112));
        live.counts(RECORDS, 12);
        live.signal("TERM");
        live.ends(1, &["in stage 1, ", "cut short and left out", "--checkpoint"]);
        let [first, last] = [first, last].map(|[start, end]| json!({ "window_start": start, "window_end": end }));
        let expected = json!([{ "stage": 1, "windows": windows, "first": first, "last": last, "written": false }]);
        assert_eq!(workdir.json("s.json")["cut_short"], expected);
    }
}
