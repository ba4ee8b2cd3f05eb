//! Queries on the CPU back end, beside DuckDB and Polars with as many threads. tables.py makes the rows and has the
//! peers' forms of each query. Every form is tried, and each peer then races with its fastest.

use std::cell::RefCell;
use std::fs::File;
use std::path::Path;
use std::time::Duration;

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use ringmill::table::{Batch, Event, Lookup, Query, QueryBuilder, Schema, Type, Window};
use ringmill::{Backend, Options};
use serde_json::json;

use crate::python::Python;
use crate::rig::{Contender, Row, Target, Wanted, race, ringmill, time};

const YAHOO_TEXT: &str = "Yahoo benchmark from memory, as text, against DuckDB and Polars";
const YAHOO_CODES: &str = "Yahoo benchmark from memory, as codes, against DuckDB and Polars";
const SG2: &str = "SG2 from memory, against DuckDB and Polars";
const SLIDING: &str = "Keyed sliding windows over a 1 GB CSV, whole command, against DuckDB";
const READING_CSV: &str = "Reading CSV: a filter and keyed windows over 4 million rows, whole command, against DuckDB";
const READING_JSONL: &str =
    "Reading JSON Lines: a filter and keyed windows over 4 million rows, whole command, against DuckDB";
const READING_PARQUET: &str =
    "Reading Parquet: a filter and keyed windows over 4 million rows, whole command, against DuckDB";

const READING_ROWS: u64 = 4_000_000;
const ROWS: u64 = 10_000_000;
const BATCH_ROWS: usize = 64 << 10;
const CSV_BYTES: u64 = 1_000_000_000;

const SLIDING_PIPELINE: &str = r#"
[input]
fields = { ts = "timestamp", sensor = "string", value = "f32" }
time = "ts"

[[stage]]
op = "filter"
where = "value > 0"

[[stage]]
op = "window"
size = "1h"
slide = "5m"
by = ["sensor"]
select = ["count(*) AS readings", "avg(value) AS mean", "max(value) AS peak"]
"#;

const READING_PIPELINE: &str = r#"
[input]
fields = { ts = "timestamp[s]", sensor = "string", value = "f64" }
time = "ts"

[[stage]]
op = "filter"
where = "value > 0"

[[stage]]
op = "window"
size = "1h"
by = ["sensor"]
select = ["count(*) AS readings", "avg(value) AS mean", "max(value) AS peak"]
"#;

pub fn rows(wanted: &Wanted) -> Vec<Row> {
    let all: [(_, fn() -> Row); 7] = [
        (YAHOO_TEXT, || yahoo(YAHOO_TEXT, "yahoo-text", "event_type = 'view'")),
        (YAHOO_CODES, || yahoo(YAHOO_CODES, "yahoo-codes", "event_type = 0")),
        (SG2, sg2),
        (SLIDING, sliding),
        (READING_CSV, || reading(READING_CSV, "csv", 1.5)),
        (READING_JSONL, || reading(READING_JSONL, "jsonl", 1.2)),
        (READING_PARQUET, || reading(READING_PARQUET, "parquet", 1.2)),
    ];
    all.into_iter().filter(|(name, _)| wanted.any(&[name])).map(|(_, row)| row()).collect()
}

fn yahoo(name: &'static str, input: &str, is_view: &str) -> Row {
    let peers = Peers::prepare(input, ROWS);
    let campaigns = peers.table("campaigns").remove(0);
    let window = Window::time(Duration::from_secs(10)).by(["campaign"]).select(["count(*) AS views"]);
    from_memory(name, &peers, 9, |query| {
        query.filter(is_view).lookup(Lookup::new(campaigns.clone(), ["ad"])).window(window.clone())
    })
}

fn sg2() -> Row {
    let window = Window::time(Duration::from_secs(3600)).slide(Duration::from_secs(1));
    let window = window.by(["plug", "household", "house"]).select(["avg(value) AS load"]);
    from_memory(SG2, &Peers::prepare("sg2", ROWS), 7, |query| query.window(window.clone()))
}

/// As for the peers, the time includes planning the query, and all results are kept.
fn from_memory(name: &'static str, peers: &Peers, rounds: usize, stages: impl Fn(QueryBuilder) -> QueryBuilder) -> Row {
    let events = peers.table("events");
    let results = RefCell::new(Vec::new());
    let mut ours = || {
        let mut results = results.borrow_mut();
        results.clear();
        let mut keep = |event| {
            let Event::Rows(rows) = event else { panic!("every row is sound and in order, and yet: {event:?}") };
            results.push(rows);
            Ok(())
        };
        time(|| {
            let query = stages(Query::builder(events[0].schema()).time("ts")).build().unwrap();
            let mut stream = query.open(&on_cpu()).unwrap();
            events.iter().for_each(|batch| stream.feed(batch, &mut keep).unwrap());
            stream.finish(&mut keep).unwrap();
        })
    };
    ours();
    let path = peers.folder.path().join("ours.arrow");
    let schema = results.borrow()[0].schema().to_arrow();
    let mut writer = arrow_ipc::writer::FileWriter::try_new_buffered(File::create(&path).unwrap(), &schema).unwrap();
    results.borrow().iter().for_each(|rows| writer.write(&rows.to_arrow().unwrap()).unwrap());
    writer.finish().unwrap();
    peers.race(name, 1.0, rounds, &mut ours, &path)
}

fn sliding() -> Row {
    whole_command(SLIDING, 1.0, &Peers::prepare("sliding", CSV_BYTES), 3, SLIDING_PIPELINE, "readings.csv")
}

fn reading(name: &'static str, extension: &str, target: f64) -> Row {
    let input = format!("readings.{extension}");
    whole_command(name, target, &Peers::prepare(&input, READING_ROWS), 9, READING_PIPELINE, &input)
}

/// DuckDB's time leaves out starting Python and loading the library; the command's leaves out nothing.
fn whole_command(name: &'static str, target: f64, peers: &Peers, rounds: usize, pipeline: &str, input: &str) -> Row {
    let folder = peers.folder.path();
    std::fs::write(folder.join("pipeline.toml"), pipeline).unwrap();
    let mut command = ringmill();
    command.current_dir(folder).args("run pipeline.toml --backend cpu -o ours.csv -i".split(' ')).arg(input);
    let mut ours = || {
        drop(std::fs::remove_file(folder.join("ours.csv")));
        time(|| {
            let output = command.output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        })
    };
    ours();
    peers.race(name, target, rounds, &mut ours, &folder.join("ours.csv"))
}

fn on_cpu() -> Options {
    Options::new().backend(Backend::Cpu)
}

struct Peers {
    python: RefCell<Python>,
    folder: tempfile::TempDir,
    threads: usize,
    /// Each peer's name, and the names of its forms.
    forms: Vec<(String, Vec<String>)>,
}

impl Peers {
    fn prepare(query: &str, size: u64) -> Self {
        let stream = Query::builder(&Schema::new([("x", Type::I32)])).build().unwrap().open(&on_cpu()).unwrap();
        // The thread that feeds a stream is as busy as its lanes' threads.
        let threads = stream.control().info().workgroups + 1;
        let mut python = Python::start("tables.py", threads);
        let folder = tempfile::tempdir().unwrap();
        let forms =
            python.call("prepare", json!({"query": query, "size": size, "folder": folder.path(), "threads": threads}));
        Self { python: python.into(), folder, threads, forms: serde_json::from_value(forms).unwrap() }
    }

    fn table(&self, name: &str) -> Vec<Batch> {
        let file = File::open(self.folder.path().join(name).with_extension("parquet")).unwrap();
        let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().with_batch_size(BATCH_ROWS);
        let schema = Schema::from_arrow(reader.schema()).unwrap();
        reader.build().unwrap().map(|records| Batch::from_arrow(&schema, &records.unwrap()).unwrap()).collect()
    }

    fn run(&self, form: &str) -> Duration {
        self.python.borrow_mut().time("run", json!({"form": form}))
    }

    fn fastest<'a>(&self, forms: &'a [String]) -> &'a str {
        // The first runs pay for the memory that later ones use again, and short ones can afford to be repeated.
        if let [only] = forms {
            return only;
        }
        let tries = if self.run(&forms[0]) < Duration::from_millis(500) { 5 } else { 1 };
        // In turns, so that a slow spell of the machine cannot count against one form alone.
        let turns = forms.iter().cycle().take(tries * forms.len());
        turns.min_by_key(|form| self.run(form)).unwrap()
    }

    /// `results` is a file with what `ours` gives, and `target` the least ratio of the best peer's time to its time.
    fn race(
        &self,
        name: &'static str,
        target: f64,
        rounds: usize,
        ours: &mut dyn FnMut() -> Duration,
        results: &Path,
    ) -> Row {
        let mut runs = Vec::new();
        let our_name = format!("Ringmill on {} threads", self.threads);
        for (peer, forms) in &self.forms {
            let form = self.fastest(forms);
            runs.push((format!("{peer} ({form})"), form, move || self.run(form)));
        }
        let mut contenders: Vec<Contender> = vec![(&our_name, ours)];
        contenders.extend(runs.iter_mut().map(|(name, _, run)| -> Contender { (name, run) }));
        let times = race(rounds, &mut contenders);
        for (_, form, _) in &runs {
            let rows = self.python.borrow_mut().call("rows_in_agreement", json!({"form": form, "ours": results}));
            assert!(rows.as_u64() > Some(0), "there are no results to compare");
        }
        Row::new(name, Target::AtLeast(target), &times[0], &times[1..])
    }
}
