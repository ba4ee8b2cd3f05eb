//! Keyed windows over several processes. Start one for each address, numbered from 0, or one with no addresses:
//!
//!     cargo run --release --features timely --example timely -- events.csv 0 127.0.0.1:2101 127.0.0.1:2102
//!
//! The file has a header, then lines of Unix seconds, a key, and a number or nothing. Each worker takes a share of the
//! lines, and prints the windows of a share of the keys.

use std::sync::mpsc;
use std::time::Duration;

use ringmill::Options;
use ringmill::dataflow::Rows;
use ringmill::table::{Batch, Column, Event, Query, Schema, Type, Value, Window};
use timely::dataflow::operators::{Input, Inspect, Probe};
use timely::worker::Worker;
use timely::{CommunicationConfig, Config};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const HOUR: Duration = Duration::from_secs(3600);

/// Three hours of each key, every hour.
pub fn query() -> Result<Query> {
    let schema = Schema::new([("ts", Type::Timestamp), ("key", Type::String), ("value", Type::I32)]);
    let window = Window::time(3 * HOUR).slide(HOUR).by(["key"]).select(["count(*)", "avg(value)", "max(value)"]);
    Ok(Query::builder(&schema).time("ts").lateness(20 * HOUR).window(window).build()?)
}

/// The rows, and the greatest of their times.
pub fn parse(schema: &Schema, lines: &[&str]) -> Result<(Batch, i64)> {
    let mut times = Vec::new();
    let mut keys = Vec::new();
    let mut values = Column::new(Type::I32);
    for line in lines {
        let [time, key, value] = line.split(',').collect::<Vec<_>>()[..] else {
            return Err(format!("`{line}` is not a time, a key and a value").into());
        };
        times.push(time.parse::<i64>()?.checked_mul(1_000_000_000).ok_or("a time is out of range")?);
        keys.push(key);
        values.push(if matches!(value, "" | "NA") { Value::Null } else { Value::I32(value.parse()?) })?;
    }
    let greatest = times.iter().copied().max().unwrap_or(i64::MIN);
    Ok((Batch::new(schema, [Column::timestamps(times), keys.into(), values])?, greatest))
}

/// One worker's windows.
fn work(worker: &mut Worker, text: &str, options: &Options) -> Result<Vec<Batch>> {
    let query = query()?;
    let (sender, events) = mpsc::channel();
    let stream = query.open(options)?;
    let (mut input, probe) = worker.dataflow(|scope| {
        let (input, rows) = scope.new_input::<Vec<Batch>>();
        let events = rows.exchange_by(query.input(), ["key"])?.query(stream);
        Result::Ok((input, events.inspect(move |event| _ = sender.send(event.clone())).probe().0))
    })?;

    let lines: Vec<_> = text.lines().skip(1).collect();
    for lines in lines.chunks(500).skip(worker.index()).step_by(worker.peers()) {
        let (rows, greatest) = parse(query.input(), lines)?;
        let before = *input.time();
        input.send(rows);
        input.advance_to(greatest.max(before));
        // Timely has no back-pressure, so a source waits for its earlier batches itself.
        worker.step_or_park_while(None, || probe.less_than(&before));
    }
    input.close();
    worker.step_or_park_while(None, || !probe.done());

    let windows = events.try_iter().map(|event| match event? {
        Event::Rows(windows) => Ok(windows),
        Event::Bad(bad) => Err(ringmill::Error::from(bad).into()),
        _ => Err("some rows are over 20 hours late".into()),
    });
    windows.collect()
}

/// This process's windows, as lines.
pub fn run(text: String, process: usize, addresses: Vec<String>, options: Options) -> Result<Vec<String>> {
    let mut config = Config::thread();
    if !addresses.is_empty() {
        config.communication =
            CommunicationConfig::Cluster { threads: 1, process, addresses, report: false, zerocopy: false };
    }
    let mut lines = Vec::new();
    for worker in timely::execute(config, move |worker| work(worker, &text, &options))?.join() {
        for windows in worker?? {
            let cells = |row| windows.row(row).iter().map(Value::to_string).collect::<Vec<_>>();
            lines.extend((0..windows.len()).map(|row| cells(row).join(",")));
        }
    }
    Ok(lines)
}

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let text = std::fs::read_to_string(args.next().ok_or("usage: timely FILE [PROCESS ADDRESS…]")?)?;
    let process = args.next().map_or(Ok(0), |number| number.parse())?;
    run(text, process, args.collect(), Options::new())?.iter().for_each(|line| println!("{line}"));
    Ok(())
}
