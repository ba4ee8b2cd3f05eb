//! However the run and the broker are killed, a subscriber sees the results of an unbroken run, each once.

use std::time::Duration;

use fastrand::Rng;

use super::super::live::Live;
use super::{RUN, Server, with};

const WINDOWS: &str = "
[input]
fields = { ts = 'timestamp[s]', key = 'i32', value = 'i32' }
time = 'ts'
lateness = '3s'
[[stage]]
op = 'filter'
where = 'value % 5 != 0'
[[stage]]
op = 'window'
size = '20s'
slide = '5s'
by = ['key']
select = ['count(*) AS n', 'sum(value) AS total']";
const FILTERED_SUMS: &str = "[[stage]]\nop = 'scan'\n[[stage]]\nop = 'reduce'\nsize = 7";

/// `scripts/soak` asks for more.
fn kills(usual: usize) -> usize {
    std::env::var("RINGMILL_SOAK_KILLS").map_or(usual, |kills| kills.parse().unwrap())
}

/// Ten rows to a second, some of them late.
fn rows(numbers: std::ops::Range<usize>, rng: &mut Rng) -> String {
    let row = |n| format!("{},{},{}\n", 1_700_000_000 + n / 10 - rng.usize(..5), rng.u8(..6), rng.u16(..));
    numbers.map(row).collect()
}

/// Publishes a share of the messages before each kill, which then falls somewhere in the work on them.
fn survives(pipeline: &str, format: &str, output_format: &str, messages: &[Vec<u8>], kills: usize, rng: &mut Rng) {
    let workdir = with(pipeline);
    let formats = format!("--input-format {format} --output-format {output_format}");
    workdir.write("all", messages.concat()).succeeds(&format!("{RUN} -i all -o unbroken {formats}"));
    let unbroken = workdir.json("s.json");

    let mut server = Server::start();
    let run = format!("{RUN} -i {} -o {} {formats} --checkpoint saved", server.url("in"), server.url("out"));
    let mut running = None;
    for (index, share) in messages.chunks(messages.len().div_ceil(kills)).enumerate() {
        let options = format!("--batch {} --checkpoint-every {}ms", rng.usize(20..400), rng.u8(..50));
        let live = running.get_or_insert_with(|| Live::start(&workdir, &format!("{run} {options}")));
        live.says("reading");
        let before = server.count("out");
        server.publish("in", share);
        if rng.bool() {
            server.gets("out", before + 1);
        }
        std::thread::sleep(Duration::from_micros(rng.u64(..5000)));
        assert!(live.child.try_wait().unwrap().is_none(), "{}", live.errors());
        // The run, the broker, and then both.
        if index % 3 > 0 {
            server.kill();
        }
        if index % 3 != 1 {
            running = None;
        }
        if index % 3 > 0 {
            server.revive();
        }
    }
    drop(running);
    workdir.succeeds(&format!("{run} --once"));
    let stats = workdir.json("s.json");
    assert!(stats["checkpoints"]["resumed_after"].as_u64() > Some(0), "{stats}");
    assert!(server.read("out").concat() == workdir.read::<u8>("unbroken"), "the results differ: {stats}");
    for key in ["records_in", "records_out", "late"] {
        assert_eq!(stats[key], unbroken[key], "{key}");
    }
}

#[test]
#[ignore = "needs nats-server"]
fn windows_come_out_once_however_the_run_and_the_broker_are_killed() {
    let kills = kills(9);
    let mut rng = Rng::with_seed(1);
    // Only the first message has the header, and batches end within messages.
    let mut messages = vec![b"ts,key,value\n".to_vec()];
    let mut next = 0;
    for _ in 1..200 * kills {
        let end = next + rng.usize(1..20);
        messages.push(rows(next..end, &mut rng).into());
        next = end;
    }
    survives(WINDOWS, "csv", "jsonl", &messages, kills, &mut rng);
}

#[test]
#[ignore = "needs nats-server"]
fn samples_come_out_once_however_the_run_and_the_broker_are_killed() {
    let kills = kills(6);
    let mut rng = Rng::with_seed(2);
    let message = |_| (0..4 * rng.usize(..500)).map(|_| rng.u8(..)).collect();
    let messages: Vec<_> = (0..200 * kills).map(message).collect();
    survives(FILTERED_SUMS, "u32", "u32", &messages, kills, &mut rng);
}

#[test]
#[ignore = "needs nats-server"]
#[cfg(target_os = "linux")]
fn memory_stays_flat_while_the_broker_is_killed() {
    const ROWS: usize = 10_000;
    // More than the buffers that so many rows can fill, and in the long form less than 20 bytes for each row.
    const MOST_GROWTH_KIB: usize = 16 << 10;
    let kills = kills(2);
    let mut rng = Rng::with_seed(3);
    let mut server = Server::start();
    let workdir = with(&WINDOWS.replace("time =", "columns = ['ts', 'key', 'value']\ntime ="));
    let run = format!("{RUN} -i {} -o {} --checkpoint saved --metrics :0", server.url("in"), server.url("out"));
    let live = Live::start(&workdir, &run);
    live.says("reading");
    let mut sizes = Vec::new();
    for round in 0..=kills {
        if round > 0 {
            server.kill();
            server.revive();
        }
        server.publish("in", rows(round * ROWS..(round + 1) * ROWS, &mut rng).lines());
        live.counts("ringmill_run_records_in_total", (round + 1) * ROWS);
        let status = std::fs::read_to_string(format!("/proc/{}/status", live.child.id())).unwrap();
        let size = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"));
        sizes.push(size.unwrap().trim().parse::<usize>().unwrap());
    }
    let settled = sizes[kills.div_ceil(10)];
    println!("KiB resident after {} and {kills} kills: {settled}, {}", kills.div_ceil(10), sizes[kills]);
    assert!(sizes[kills] < settled + MOST_GROWTH_KIB, "{sizes:?}");
}
