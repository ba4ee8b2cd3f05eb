//! Each kind of state that a statement can have, on two workers against one plain stream.

use std::sync::mpsc;
use std::time::Duration;

use ringmill::dataflow::{Rows, query_sources};
use ringmill::table::{Batch, Column, Event, Query, Schema, Source, Type};
use ringmill::{Backend, ErrorKind};
use timely::dataflow::operators::{Input, Inspect, Probe};

use crate::setups::options;
use crate::table::lines;

const SECOND: i64 = 1_000_000_000;
const STEPS: i64 = 40;

const STATEMENTS: [&str; 10] = [
    "SELECT k, median(x), count(DISTINCT x), arg_max(x, ts) FROM HOP(a, ts, INTERVAL 2 SECOND, INTERVAL 6 SECOND) \
     GROUP BY window_start, k",
    "SELECT k, window_end, sum(x) FROM SESSION(a, ts, INTERVAL 2 SECOND) GROUP BY k, window_end",
    "SELECT k, lag(x) OVER w, sum(x) OVER w FROM a WINDOW w AS (PARTITION BY k ORDER BY ts)",
    "SELECT * FROM TUMBLE(a, ts, INTERVAL 9 SECOND) QUALIFY row_number() OVER (PARTITION BY window_end, k ORDER BY x, ts) <= 2",
    "SELECT * FROM a UNION ALL SELECT * FROM b",
    "SELECT * FROM a LEFT JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL 2 SECOND AND a.ts + INTERVAL 1 SECOND",
    "SELECT * FROM TUMBLE(a, ts, INTERVAL 5 SECOND) JOIN TUMBLE(b, ts, INTERVAL 5 SECOND) USING (window_start, k)",
    "SELECT * FROM a ASOF JOIN b MATCH_CONDITION (a.ts >= b.ts) ON a.k = b.k",
    "SELECT * FROM a JOIN b USING (k, x)",
    "SELECT ts, names.x FROM a JOIN names USING (k)",
];

fn schema() -> Schema {
    Schema::new([("ts", Type::Timestamp), ("k", Type::I32), ("x", Type::I32)])
}

fn query(statement: &str) -> Query {
    let timed = |name| Source::new(name, &schema()).time("ts").lateness(Duration::from_secs(1));
    let names = Source::new("names", &Schema::new([("at", Type::Timestamp), ("k", Type::I32), ("x", Type::I32)]));
    Query::sql(statement).source(timed("a")).source(timed("b")).source(names).build().unwrap()
}

/// One row for each of some keys. The third source has rows at the first step only.
fn rows(query: &Query, source: usize, step: i64) -> Batch {
    let mut rng = fastrand::Rng::with_seed(3 * step as u64 + source as u64);
    let keys: Vec<i32> = (0..4).filter(|_| if source == 2 { step == 0 } else { rng.bool() }).collect();
    let values: Vec<i32> = keys.iter().map(|_| rng.i32(0..5)).collect();
    let columns = [Column::timestamps(vec![step * SECOND; keys.len()]), keys.into(), values.into()];
    Batch::new(query.sources().nth(source).unwrap().1, columns).unwrap()
}

fn lines_of(event: Event) -> Vec<String> {
    let Event::Rows(rows) = event else { panic!("{event:?}") };
    lines(&rows)
}

fn plain(query: &Query) -> Vec<String> {
    let mut results = Vec::new();
    let mut sink = |event| {
        results.extend(lines_of(event));
        Ok(())
    };
    let mut stream = query.open(&options(Backend::Cpu)).unwrap();
    for (step, source) in (0..STEPS).flat_map(|step| (0..3).map(move |source| (step, source))) {
        stream.feed_source(source, &rows(query, source, step), &mut sink).unwrap();
    }
    stream.finish(&mut sink).unwrap();
    results
}

/// Each result, and whether it had to wait for the end of the input.
fn on_two_workers(query: Query) -> Vec<(String, bool)> {
    let (sender, results) = mpsc::channel();
    let workers = timely::execute(timely::Config::process(2), move |worker| {
        let sender = sender.clone();
        let (mut inputs, probe) = worker.dataflow::<i64, _, _>(|scope| {
            let (inputs, sources): (Vec<_>, Vec<_>) = (0..3).map(|_| scope.new_input::<Vec<Batch>>()).unzip();
            let by_key = sources
                .into_iter()
                .zip(query.sources())
                .map(|(rows, (_, schema))| rows.exchange_by(schema, ["k"]).unwrap());
            let events = query_sources(by_key, query.open(&options(Backend::Cpu)).unwrap()).unwrap();
            let events = events.inspect_core(move |seen| {
                let Ok((stamp, events)) = seen else { return };
                let results = events.iter().flat_map(|event| lines_of(event.clone().unwrap()));
                results.for_each(|line| sender.send((line, *stamp.expect_singleton() == i64::MAX)).unwrap());
            });
            (inputs, events.probe().0)
        });
        for step in 0..STEPS {
            for (source, input) in inputs.iter_mut().enumerate() {
                input.advance_to(step * SECOND);
                if worker.index() == 0 {
                    input.send(rows(&query, source, step));
                }
            }
            inputs.truncate(2);
            worker.step_while(|| probe.less_than(&(step * SECOND)));
        }
    });
    assert!(workers.unwrap().join().iter().all(Result::is_ok));
    results.into_iter().collect()
}

#[test]
fn two_workers_give_the_rows_of_one_stream_as_the_frontier_passes() {
    for statement in STATEMENTS {
        let query = query(statement);
        let mut expected = plain(&query);
        let (mut results, at_the_end): (Vec<_>, Vec<_>) = on_two_workers(query).into_iter().unzip();
        expected.sort();
        results.sort();
        assert!(expected.len() > 20, "{statement}");
        assert_eq!(results, expected, "{statement}");
        assert!(!at_the_end.contains(&true), "{statement}");
    }
}

#[test]
fn each_source_needs_a_stream() {
    timely::execute_directly(|worker| {
        worker.dataflow::<i64, _, _>(|scope| {
            let stream = query(STATEMENTS[4]).open(&options(Backend::Cpu)).unwrap();
            let refusal = query_sources([scope.new_input::<Vec<Batch>>().1], stream).err().unwrap();
            assert_eq!(refusal.kind(), ErrorKind::Pipeline);
        });
    });
}
