//! `query` in a pipeline file, over files.

use ringmill::Backend;
use serde_json::json;

use super::{COUNTS, Workdir, counting, source};

const RUN: &str = "run p.toml --backend cpu";

fn each_source_has_its_own_format_lateness_and_lines(backend: Backend) {
    let workdir = Workdir::new();
    let b = source("b", "").replace("'0s'", "'20s'").replace("n = 'i32'", "n = 'i32', tag = 'string'");
    workdir
        .write("p.toml", [COUNTS, &source("a", "valid = 'n < 100'"), &b].concat())
        .write("a.csv", "ts,n\n1,1\n12,2\n3,4\nx,8\n13,100\n25,16\n")
        .write("b.jsonl", "{\"ts\":21,\"n\":32}\n{\"ts\":5,\"n\":64}\n{\"ts\":0,\"n\":128,\"tag\":\"old\"}\n[\n");
    let run = format!("run p.toml --backend {backend} -i b=b.jsonl -i a=a.csv --stats s.json");
    for options in ["--batch 1 --switch-every 2", "--batch 100"] {
        let results = workdir.succeeds(&format!("{run} {options} --late late.csv --bad-rows bad.csv"));
        assert_eq!(results, "start,total\n0,65\n10,2\n20,48\n");
        let sorted = |name, cells| {
            let start = |line: &str| line.split(',').take(cells).collect::<Vec<_>>().join(",");
            let mut lines: Vec<_> = workdir.text(name).lines().map(start).collect();
            lines[1..].sort();
            lines
        };
        assert_eq!(
            sorted("late.csv", 4),
            ["source,ts,n,tag", "a,1970-01-01T00:00:03Z,4,", "b,1970-01-01T00:00:00Z,128,old"]
        );
        assert_eq!(sorted("bad.csv", 3), ["source,file,line", "a,a.csv,5", "a,a.csv,6", "b,b.jsonl,4"]);
        let stats = workdir.json("s.json");
        assert_eq!([&stats["records_in"], &stats["records_out"], &stats["late"], &stats["bad_rows"]], [10, 3, 2, 3]);
        assert_eq!(
            stats["sources"][0],
            json!({"name": "a", "records_in": 6, "late": 1, "bad_rows": 2, "network": null})
        );
        assert_eq!(stats["switches"].as_u64() > Some(0), options.contains("switch"));
    }
    workdir.fails(&run, 1, &["a.csv, line 5", "--bad-rows"]);
}

on_every_backend!(each_source_has_its_own_format_lateness_and_lines);

/// Either file by itself has a hundred times as many windows as may be open.
#[test]
fn the_slowest_source_is_read_so_that_few_groups_are_open() {
    let workdir = counting("", "");
    let rows = |step| (0..50_000).step_by(step).map(|second| format!("{second},1\n")).collect::<String>();
    workdir.write("p.toml", format!("max_groups = 50\n{}", workdir.text("p.toml")));
    workdir.write("a.csv", format!("ts,n\n{}", rows(5))).write("b.csv", format!("ts,n\n{}", rows(10)));
    let run = format!("{RUN} -i a=a.csv -i b=b.csv");
    let results = workdir.succeeds(&format!("{run} --batch 10"));
    assert_eq!(results.lines().filter(|line| line.ends_with(",3")).count(), 5000);
    workdir.fails(&run, 1, &["max_groups"]);
}

#[test]
fn stages_take_one_named_source() {
    let workdir = Workdir::new();
    let stage = "[[stage]]\nop = 'map'\nselect = ['n']";
    workdir.write("p.toml", source("a", stage)).write("a.csv", "ts,n\n1,7\n");
    for input in ["a.csv", "a=a.csv"] {
        assert_eq!(workdir.succeeds(&format!("{RUN} -i {input}")), "n\n7\n");
    }
}

#[test]
fn a_mistake_in_the_file_is_shown_at_its_word_with_its_cause() {
    let a = source("a", "");
    let select = "query = 'SELECT n FROM a'\n";
    let mistakes = [
        (format!("query = \"\"\"\nSELECT \\\"n\\\",\n  nn FROM a\"\"\"\n{a}"), ["p.toml:3:3", "`nn`"]),
        (format!("{a}{select}"), ["p.toml:7:9", "top of the file"]),
        (format!("[input.fields]\nn = 'i32'\n{select}"), ["p.toml:3:9", "top of the file"]),
        (format!("{select}{a}max_groups = 5"), ["p.toml:8:14", "top of the file"]),
        (format!("{select}{a}[[stage]]\nop = 'filter'\nwhere = 'n > 0'"), ["p.toml:8:1", "either a `query` or"]),
        (format!("max_groups = 5\n{a}"), ["p.toml:1:14", "`window` stage"]),
        (format!("{a}{}", source("b", "")), ["p.toml:7:1", "query = "]),
        (format!("{select}{a}{}", source("A", "")), ["p.toml:9:8", "a name of its own"]),
        (format!("{COUNTS}{a}{}", source("b", "valid = 'm > 0'")), ["p.toml:18:10", "`m`"]),
        (format!("{COUNTS}{a}{}", source("b", "").replace("time = 'ts'", "time = 'n'")), ["p.toml:16:8", "timestamp"]),
    ];
    let workdir = Workdir::new();
    for (text, phrases) in mistakes {
        workdir.write("p.toml", text).fails("check p.toml --backend cpu", 2, &phrases);
    }
    // A field may have that name.
    workdir.write("p.toml", "[input.fields]\nquery = 'string'").succeeds("check p.toml --backend cpu");
}

#[test]
fn inputs_that_do_not_fit_the_sources_are_refused() {
    let workdir = counting("", "");
    workdir.write("a.csv", "ts,n\n").write("b.csv", "ts,n\n");
    workdir.fails(RUN, 2, &["cannot both be standard input"]);
    workdir.fails(&format!("{RUN} -i a.csv -i b=b.csv"), 2, &["NAME=", "a, b"]);
    workdir.fails(&format!("{RUN} -i a=a.csv -i b=b.wav"), 2, &["a format for signals"]);
    workdir.fails(&format!("{RUN} -i a=a.csv -i b=b.csv --late b.csv"), 2, &["also an input"]);
    workdir.fails(&format!("{RUN} -i a=a.csv -i b=b.csv --late a=late.csv"), 2, &["one file for all sources"]);
}

#[test]
fn check_explains_and_draws_every_source() {
    let workdir = counting("", "");
    let shown = workdir.succeeds("check p.toml --backend cpu");
    for line in ["input \"a\": ts timestamp, n i32", "input \"b\": ts timestamp, n i32", "output: start i64, total i64"]
    {
        assert!(shown.contains(line), "{shown}");
    }
    let picture = workdir.succeeds("check p.toml --backend cpu --dot");
    let edges: Vec<_> = picture.lines().filter_map(|line| line.trim().split_once(" -> ")).collect();
    let joins = edges.iter().filter(|(_, to)| edges.iter().filter(|(_, other)| other == to).count() == 2);
    assert_eq!((joins.count(), edges.len() + 1), (2, picture.matches("[label=").count()), "{picture}");
}

#[test]
fn the_example_of_a_join_runs_and_sql_finds_the_same_without_its_file() {
    let text = include_str!("../../../../examples/trade-costs.toml");
    let workdir = Workdir::new();
    workdir
        .write("p.toml", text)
        .write("trades.csv", "ts,symbol,price\n1700000001000,A,101\n1700000003000,A,196\n1700000003000,B,1\n")
        .write("quotes.csv", "ts,symbol,bid,ask\n1700000002000,A,199,201\n1700000000500,A,99,101\n");
    let inputs = "-i trades=trades.csv -i quotes=quotes.csv";
    let results = workdir.succeeds(&format!("{RUN} {inputs}"));
    let costs: Vec<f64> =
        results.lines().skip(1).map(|line| line.rsplit(',').next().unwrap().parse().unwrap()).collect();
    assert_eq!(costs, [100.0, -200.0]);
    let mut sql = workdir.command(&format!("sql --backend cpu {inputs}"));
    let output = sql.arg(text.split("\"\"\"").nth(1).unwrap()).output().unwrap();
    let found = super::super::expect(output, 0, &["quotes is read by --time ts, with --lateness unbounded"]);
    assert_eq!(found.replace(".0", ""), results.replace(".0", ""));
}

#[test]
fn the_example_of_price_bars_runs() {
    let workdir = Workdir::new();
    workdir
        .write("p.toml", include_str!("../../../../examples/price-bars.toml"))
        .write("in.csv", "ts,symbol,price,size\n2000,A,4.5,1\n1000,A,2.5,3\n3000,A,9,0\n3000,A,1.5,4\n");
    let results = workdir.succeeds(&format!("{RUN} -i in.csv"));
    assert_eq!(results.lines().nth(1), Some("1970-01-01T00:00:00Z,A,2.5,1.5,4.5,1.5,8,2.25"));
}
