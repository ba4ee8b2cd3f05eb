//! Sessions, against a definition that sorts each key's rows and cuts them at the gaps.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use ringmill::table::{Query, Schema, Snapshot, Source, Type};
use ringmill::{Backend, Options};

use super::naive::Cell;
use super::{Outcome, Row, SECOND, assert_rows, batch, seeds, setup};
use crate::setups::options;

on_every_backend!(random_sessions_come_out_as_they_end);

const AGGREGATES: &str = "count(*) AS n, sum(x) AS total, max(x) AS most, count(DISTINCT x) AS different";

fn schema() -> Schema {
    Schema::new([("ts", Type::Timestamp), ("who", Type::String), ("x", Type::I64)])
}

fn query(statement: &str, lateness: i64, max_groups: usize) -> Query {
    let source = Source::new("input", &schema()).time("ts").lateness(Duration::from_secs(lateness as u64));
    Query::sql(statement).source(source).max_groups(max_groups).build().unwrap()
}

fn by_who(gap: i64) -> String {
    format!(
        "SELECT window_start, window_end, who, {AGGREGATES} FROM SESSION(input, ts, INTERVAL {gap} SECOND) \
         GROUP BY who, window_start, window_end"
    )
}

fn row(second: i64, who: &str, x: i64) -> Row {
    vec![Cell::Int(second * SECOND), Cell::Text(who.into()), Cell::Int(x)]
}

fn int(cell: &Cell) -> i64 {
    let Cell::Int(value) = cell else { panic!("{cell:?} is no integer") };
    *value
}

fn naive_sessions(rows: &[Row], gap: i64, lateness: i64) -> Vec<Row> {
    let mut greatest = i64::MIN / 2;
    // Null keys sort last.
    let mut by_key: BTreeMap<Result<String, ()>, Vec<(i64, i64)>> = BTreeMap::new();
    for row in rows {
        let time = int(&row[0]);
        greatest = greatest.max(time);
        if time >= greatest - lateness * SECOND {
            let key = if let Cell::Text(who) = &row[1] { Ok(who.clone()) } else { Err(()) };
            by_key.entry(key).or_default().push((time, int(&row[2])));
        }
    }
    let mut sessions = Vec::new();
    for (key, mut rows) in by_key {
        rows.sort();
        for run in rows.chunk_by(|a, b| b.0 - a.0 < gap * SECOND) {
            let values = || run.iter().map(|row| row.1);
            let bounds = [run[0].0, run[run.len() - 1].0 + gap * SECOND].map(Cell::Int);
            let different = values().collect::<BTreeSet<_>>().len() as i64;
            let aggregates = [run.len() as i64, values().sum(), values().max().unwrap(), different].map(Cell::Int);
            sessions.push([&bounds[..], &[key.clone().map_or(Cell::Null, Cell::Text)], &aggregates].concat());
        }
    }
    sessions.sort_by_key(|session| int(&session[1]));
    sessions
}

fn random_sessions_come_out_as_they_end(backend: Backend) {
    for seed in seeds(backend, 5, 40) {
        let mut rng = Rng::with_seed(seed);
        let gap = rng.i64(1..8);
        let lateness = rng.choice([0, 3, 40, 10_000]).unwrap();
        let keys = rng.choice([1, 3, 20]).unwrap();
        let disorder = lateness.min(300) + 2;
        let random_row = |number: i64| {
            let mut row = row(number * gap / keys / 2 - 100 - rng.i64(0..disorder), "", rng.i64(-3..4));
            // Long keys that differ only at their ends, too.
            let who = rng.i64(0..keys);
            row[1] =
                if who == 2 { Cell::Null } else { Cell::Text(format!("{}{who}", "w".repeat(who as usize % 2 * 20))) };
            row
        };
        let rows: Vec<Row> = (0..600).map(random_row).collect();
        let expected = naive_sessions(&rows, gap, lateness);
        let query = query(&by_who(gap), lateness, 10_000);

        // One of the two streams is on the CPU back end.
        let mut setups = [setup(backend, seed), options(Backend::Cpu)];
        rng.shuffle(&mut setups);
        let mut stream = query.open(&setups[0]).unwrap();
        let mut outcome = Outcome::default();
        let mut fed = 0;
        let snapshot_at = rng.usize(200..400);
        while fed < rows.len() {
            let limit = if fed < snapshot_at { snapshot_at } else { rows.len() };
            let end = limit.min(fed + (1 << rng.u32(..8)));
            stream.feed(&batch(query.input(), &rows[fed..end]), outcome.sink()).unwrap();
            stream.drain(outcome.sink()).unwrap();
            fed = end;
            let bound = rows[..fed].iter().map(|row| int(&row[0])).max().unwrap() - lateness * SECOND;
            assert_eq!(outcome.rows.len(), expected.partition_point(|row| int(&row[1]) <= bound), "seed {seed}");
            if fed == snapshot_at {
                let bytes = stream.snapshot(outcome.sink()).unwrap().to_bytes();
                stream = query.restore(&setups[1], &Snapshot::from_bytes(&bytes).unwrap()).unwrap();
            }
        }
        stream.finish(outcome.sink()).unwrap();
        assert_rows(&outcome.rows, &expected, 0.0, &format!("seed {seed}"));
    }
}

fn on_cpu() -> Options {
    options(Backend::Cpu)
}

/// Feeds the rows one by one, and gives the results that came before any error.
fn results(query: &Query, rows: &[Row]) -> (Vec<Row>, ringmill::Result<()>) {
    let mut stream = query.open(&on_cpu()).unwrap();
    let mut outcome = Outcome::default();
    let fed = rows.chunks(1).try_for_each(|row| stream.feed(&batch(query.input(), row), outcome.sink()));
    let ended = fed.and_then(|()| stream.finish(outcome.sink()));
    (outcome.rows, ended)
}

#[test]
fn a_row_bridges_two_sessions_and_a_whole_gap_parts_them() {
    let rows = [row(0, "a", 1), row(18, "a", 2), row(28, "a", 4), row(9, "a", 2)];
    let (sessions, ended) = results(&query(&by_who(10), 60, 3), &rows);
    ended.unwrap();
    let summary = |row: &Row| [int(&row[0]) / SECOND, int(&row[1]) / SECOND, int(&row[4])];
    assert_eq!(sessions.iter().map(summary).collect::<Vec<_>>(), [[0, 28, 5], [28, 38, 4]]);
}

#[test]
fn only_open_sessions_count_against_max_groups() {
    let rows: Vec<Row> = (0..100).map(|number| row(10 * number, &number.to_string(), 1)).collect();
    let (sessions, ended) = results(&query(&by_who(5), 0, 2), &rows);
    assert_eq!((sessions.len(), ended.is_ok()), (100, true));
    let error = results(&query(&by_who(5), 60, 2), &rows).1.unwrap_err().to_string();
    assert!(error.contains("over 2 sessions are open: raise `max_groups`"), "{error}");
}

#[test]
fn a_session_that_cannot_be_given_ends_the_stream_after_those_before_it() {
    let query = query(&by_who(10), 0, 10);
    let overflowing = [row(0, "a", 1), row(0, "b", i64::MAX), row(0, "b", 1), row(0, "c", 1)];
    let too_late = [row(0, "a", 1), row(i64::MAX / SECOND, "b", 1)];
    for (rows, cause) in [(&overflowing[..], "a sum overflows"), (&too_late, "beyond the year 2261")] {
        let (sessions, ended) = results(&query, rows);
        let error = ended.unwrap_err().to_string();
        assert!(sessions.len() == 1 && error.contains(cause), "{sessions:?}, {error}");
    }
}

#[test]
fn sessions_can_follow_a_window() {
    let statement = format!(
        "WITH seconds AS (SELECT window_start AS ts, who, sum(x) AS x FROM TUMBLE(input, ts, INTERVAL 1 SECOND) \
         GROUP BY who, window_start, window_end) {}",
        by_who(3).replace("input", "seconds")
    );
    let mut rng = Rng::with_seed(1);
    let rows: Vec<Row> = (0..200).map(|second| row(second, ["a", "b", "c"][rng.usize(..3)], rng.i64(0..3))).collect();
    let (sessions, ended) = results(&query(&statement, 0, 100), &rows);
    ended.unwrap();
    assert_rows(&sessions, &naive_sessions(&rows, 3, 0), 0.0, "");
}
