//! `nats://` in and out, against a real broker.

mod kills;
mod logins;
mod server;
mod sources;

use bytemuck::cast_slice;
use serde_json::{Value, json};

use super::Workdir;
use super::live::{Live, eventually};
use server::Server;

const RUN: &str = "run --backend cpu p.toml --stats s.json";
const ROWS: &str = "[input]\nfields = { n = 'i32', word = 'string' }";
const SUMS: &str = "[[stage]]\nop = 'scan'";

fn with(pipeline: &str) -> Workdir {
    let workdir = Workdir::new();
    workdir.write("p.toml", pipeline);
    workdir
}

fn row(n: usize) -> String {
    format!("{{\"n\":{n},\"word\":\"w\"}}\n")
}

#[test]
#[ignore = "needs nats-server"]
fn each_message_holds_whole_rows_and_a_bad_one_spoils_no_other() {
    let server = Server::start();
    let messages = [
        "0,early",
        "word,n\r\na,1\r\n\"b\nb\",2",
        "\"open,3",
        "closed\",4",
        "",
        "\u{feff}{\"n\":5,\"word\":\"é\"}\n{\"n\":6}",
        "{\"n\":",
        "n,word\n7,c\n",
    ];
    server.publish("in", messages);
    let workdir = with(ROWS);
    let run = format!("{RUN} -i {} --once", server.url("in"));
    workdir.succeeds(&format!("{run} -o {} --output-format csv --bad-rows bad.jsonl", server.url("out")));
    let rows = ["1,a", "2,\"b\nb\"", "4,\"closed\"\"\"", "5,é", "6,", "7,c"];
    assert_eq!(server.texts("out"), rows.map(|row| format!("n,word\n{row}\n")));
    let place = |line| serde_json::from_str::<Value>(line).unwrap()["line"].clone();
    assert_eq!(workdir.text("bad.jsonl").lines().map(place).collect::<Vec<_>>(), [1, 3, 7]);
    let network = &workdir.json("s.json")["network"];
    assert_eq!([&network["received"], &network["next"], &network["backlog"]], [8, 9, 0]);
    workdir.fails(&run, 1, &["line 1", "0,early", "--bad-rows"]);
    assert_eq!(workdir.succeeds(&format!("{run} --skip-backlog")), "n,word\n");
    let again = workdir.succeeds(&format!("{RUN} -i {} --once", server.url("out")));
    assert_eq!(again, format!("n,word\n{}\n", rows.join("\n")));
}

#[test]
#[ignore = "needs nats-server"]
fn messages_keep_to_the_largest_that_the_broker_and_the_stream_allow() {
    let server = Server::with("max_payload: 4096", async_nats::ConnectOptions::new);
    server.add_stream("small", json!({"max_msg_size": 200}));
    let samples: Vec<u32> = (0..30_000).collect();
    let workdir = with("[input]\nchannels = 3");
    workdir.write("in.u32", cast_slice(&samples));
    for (subject, largest) in [("out", 4096), ("small", 200)] {
        workdir.succeeds(&format!("{RUN} -i in.u32 -o {}", server.url(subject)));
        let messages = server.read(subject);
        assert!(messages.iter().all(|message| message.len() <= largest && message.len() % 12 == 0));
        assert!(messages.concat() == cast_slice::<u32, u8>(&samples));
    }
    server.publish("out", [&[1; 13][..], &[0; 12]]);
    let run = format!("{RUN} -i {} --input-format u32 --once --batch 77 -o out.u32", server.url("out"));
    workdir.fails(&run, 0, &["not whole records: 1"]);
    assert!(workdir.read::<u32>("out.u32") == [samples, vec![0; 3]].concat());

    let workdir = with(ROWS);
    workdir
        .write("in.jsonl", (0..20).map(row).collect::<String>())
        .write("long.csv", format!("n,word\n1,{:x<200}", ""));
    workdir.succeeds(&format!("{RUN} -i in.jsonl -o {} --message-records 15", server.url("in")));
    assert_eq!(server.texts("in"), [(0..15).map(row).collect::<String>(), (15..20).map(row).collect()]);
    workdir.fails(&format!("{RUN} -i long.csv -o {}", server.url("small")), 1, &["does not fit", "max_msg_size"]);
}

#[test]
#[ignore = "needs nats-server"]
fn mistakes_are_refused_with_their_remedies() {
    let mut server = Server::start();
    server.add_stream("queue", json!({"retention": "workqueue"}));
    let [input, output, none, queue, any] = ["in", "out", "none", "queue", "*"].map(|subject| server.url(subject));
    let table = with(ROWS);
    let signal = with(SUMS);
    for (workdir, options, status, remedy) in [
        (&table, format!("-i {none}"), 1, "nats stream add"),
        (&table, format!("-o {none}"), 1, "nats stream add"),
        (&table, format!("-i {queue}"), 1, "`limits`"),
        (&table, format!("-i {any}"), 1, "narrower"),
        (&table, format!("-o {any}"), 1, "wildcard"),
        (&table, format!("-i {any} -o {output}"), 2, "its own results"),
        (&table, format!("-i {}", server.url("")), 2, "no sound subject"),
        (&table, format!("-i {input} --input-format parquet"), 2, "stand alone"),
        (&table, format!("-i {input} -o {output} --output-format arrows"), 2, "stand alone"),
        (&table, format!("-i {input} --message-records 2"), 2, "leave it out"),
        (&table, "--skip-backlog".into(), 2, "leave it out"),
        (&signal, format!("-i {input} -o out.u32"), 2, "raw samples"),
        (&signal, format!("-i {input} --input-format f32 -o {output} --output-format npy"), 2, "raw samples"),
    ] {
        workdir.fails(&format!("{RUN} {options}"), status, &[remedy]);
    }
    server.kill();
    table.fails(&format!("{RUN} -i {input}"), 1, &["cannot read", "broker is running"]);
}

#[test]
#[ignore = "needs nats-server"]
fn a_checkpoint_knows_its_stream_and_tells_what_has_expired() {
    let server = Server::start();
    let workdir = with(ROWS);
    let run = format!("{RUN} -i {} -o {} --checkpoint saved --skip-backlog", server.url("in"), server.url("out"));
    server.publish("in", [row(0)]);
    // It is killed before any timed checkpoint, and still knows where it began.
    Live::start(&workdir, &format!("{run} --checkpoint-every 1h")).says("from message 2");
    server.publish("in", (1..6).map(row));
    server.ask("STREAM.PURGE.IN", json!({"seq": 4}));
    let mut live = Live::start(&workdir, &run);
    server.gets("out", 3);
    live.signal("TERM");
    live.ends(0, &["deleted before they were read: up to 2"]);
    assert_eq!(server.texts("out"), [3, 4, 5].map(row));

    server.add_stream("other", json!({}));
    workdir.fails(&run.replace("/in", "/other"), 1, &["has been reading in in the stream IN"]);
    workdir.fails(&run.replace(&server.url("out"), "out.csv"), 1, &["went to a broker"]);
    server.ask("STREAM.DELETE.IN", Value::Null);
    server.add_stream("in", json!({}));
    server.publish("in", (0..9).map(row));
    workdir.fails(&run, 1, &["made anew", "afresh"]);
}

#[test]
#[ignore = "needs nats-server"]
fn results_outlast_an_outage_in_the_checkpoint_and_are_not_repeated_after_the_duplicate_window() {
    let mut server = Server::start();
    server.add_stream("brief", json!({"duplicate_window": 100_000_000}));
    let workdir = with(ROWS);
    let run = format!("{RUN} -o {} --checkpoint saved --metrics :0", server.url("brief"));
    let mut live = Live::start(&workdir, &run);
    live.send(row(0));
    server.gets("brief", 1);
    live.counts(&format!("ringmill_broker_published_total{{address=\"{}\"}}", server.url("brief")), 1);
    server.kill();
    live.send([1, 2].map(row).concat());
    live.says("is out of service");
    live.counts("ringmill_run_records_out_total", 3);
    live.signal("TERM");
    live.ends(1, &["yet to store 2 messages"]);
    let with_unsent = workdir.read::<u8>("saved/checkpoint");

    server.revive();
    let resume = |n| {
        let mut live = Live::start(&workdir, &run);
        live.send(row(n));
        drop(live.child.stdin.take());
        live.ends(0, &["resuming"]);
    };
    resume(3);
    assert_eq!(server.texts("brief"), [0, 1, 2, 3].map(row));

    // As if that run had died before its next checkpoint, for longer than the broker remembers ids.
    std::thread::sleep(std::time::Duration::from_millis(300));
    workdir.write("saved/checkpoint", with_unsent);
    resume(3);
    assert_eq!(server.texts("brief"), [0, 1, 2, 3].map(row));
}

#[test]
#[ignore = "needs nats-server"]
fn the_last_window_is_published_when_the_stream_falls_silent() {
    let server = Server::start();
    let input = "[input]\nfields = { ts = 'timestamp[ms]' }\ntime = 'ts'\nidle = '10ms'";
    let workdir = with(&format!("{input}\n[[stage]]\nop = 'window'\nsize = '100ms'\nselect = ['count(*) AS n']"));
    // However long a backlog takes, it is no silence.
    server.publish("in", ["{\"ts\":1700000000099}"; 2000]);
    let options = format!("-i {} -o {} --checkpoint saved --batch 7", server.url("in"), server.url("out"));
    let mut live = Live::start(&workdir, &format!("{RUN} {options}"));
    server.gets("out", 1);
    live.signal("TERM");
    live.ends(0, &["2000 records in", "1 out"]);
    assert!(server.texts("out")[0].ends_with("\"n\":2000}\n"));
}

#[test]
#[ignore = "needs nats-server"]
fn the_backlog_shows_while_the_output_holds_the_run_up() {
    let server = Server::start();
    let workdir = with("");
    let block = vec![7; 300_000];
    server.publish("in", vec![&block; 60]);
    let mut live = Live::start(&workdir, &format!("{RUN} -i {} --input-format u8 --metrics :0", server.url("in")));
    let backlog = || {
        let page = live.scrape("/metrics");
        page.lines().find_map(|line| line.strip_prefix("ringmill_broker_backlog ")?.parse::<f64>().ok())
    };
    // Nobody reads the output, so the run takes a few messages at most.
    eventually("the backlog", || backlog().filter(|&messages| messages > 0.0));
    server.publish("in", ["x"; 100]);
    eventually("a longer backlog", || backlog().filter(|&messages| messages > 100.0));
    let output = live.collect();
    live.counts("ringmill_broker_received_total", 160);
    live.counts("ringmill_broker_backlog", 0);
    live.signal("INT");
    live.ends(0, &["(messages: 160)"]);
    assert_eq!(output.join().unwrap().len(), 60 * block.len() + 100);
}
