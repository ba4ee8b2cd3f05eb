//! Whole statements over a few rows, whose answers can be checked by eye.

use std::time::Duration;

use ringmill::table::{Batch, Event, Query, Schema, Snapshot, Source, Type, Window};
use ringmill::{Backend, ErrorKind, Options};

use super::naive::Cell;
use super::{Outcome, Row, SECOND, batch, lines};
use crate::setups::options;

pub fn schema() -> Schema {
    Schema::new([("ts", Type::Timestamp), ("k", Type::String), ("x", Type::I32)])
}

pub fn source(name: &str) -> Source {
    Source::new(name, &schema()).time("ts").lateness(Duration::from_secs(5))
}

fn row(second: i64, key: &str, x: i64) -> Row {
    vec![Cell::Int(second * SECOND), Cell::Text(key.into()), Cell::Int(x)]
}

fn rows() -> Vec<Row> {
    [(1, "a", 1), (4, "b", 2), (3, "a", 3), (11, "a", 4), (14, "b", 5), (25, "b", 6)]
        .map(|(t, k, x)| row(t, k, x))
        .into()
}

fn query(statement: &str) -> Query {
    Query::sql(statement).source(source("t")).build().unwrap_or_else(|error| panic!("{statement}: {error}"))
}

/// The results are the same from one batch, and a row at a time with a snapshot between any two.
fn answers_on(backend: Backend, statement: &str) -> String {
    let query = query(statement);
    let options = options(backend);
    let whole = lines(&query.open(&options).unwrap().collect([batch(&schema(), &rows())]).unwrap());
    let mut apart = Vec::new();
    let mut sink = |event| {
        let Event::Rows(rows) = event else { panic!("{event:?}") };
        apart.extend(lines(&rows));
        Ok(())
    };
    let mut stream = query.open(&options).unwrap();
    for row in rows() {
        stream.feed(&batch(&schema(), &[row]), &mut sink).unwrap();
        let saved = Snapshot::from_bytes(&stream.snapshot(&mut sink).unwrap().to_bytes()).unwrap();
        stream = query.restore(&Options::new().backend(Backend::Cpu), &saved).unwrap();
    }
    stream.finish(&mut sink).unwrap();
    assert_eq!(apart, whole, "{statement}");
    whole.join(" ")
}

const ANSWERS: [(&str, &str); 22] = [
    ("SELECT x + 1 AS y, y * 2 FROM t WHERE y > 5 AND t.k = 'b';", "6,12 7,14"),
    ("SELECT * EXCLUDE (ts) REPLACE (-x AS x) FROM t u WHERE u.x < 3", "a,-1 b,-2"),
    ("SELECT count(*), max(k) FROM t", "6,b"),
    ("SELECT count(*), sum(x), min(k) FROM t WHERE x > 9", "0,null,null"),
    ("SELECT k, count(*) FROM t WHERE x > 9 GROUP BY k", ""),
    ("SELECT upper(K) AS big, sum(x) AS x FROM t GROUP BY upper(k) HAVING x > 8", "B,13"),
    ("SELECT x % 2 AS odd, 1 + count(*) FROM t GROUP BY ALL", "0,4 1,4"),
    ("SELECT DISTINCT k, x > 2 FROM t", "a,false a,true b,false b,true"),
    (
        "SELECT epoch_ms(window_end), k, sum(x) FROM TUMBLE(t, ts, INTERVAL 10 SECOND) GROUP BY window_end, 2",
        "10000,a,4 10000,b,2 20000,a,4 20000,b,5 30000,b,6",
    ),
    (
        "SELECT second(window_start), sum(x) FROM TUMBLE(t, ts, INTERVAL 10 SECOND, INTERVAL 2 SECOND) GROUP BY window_start",
        "52,1 2,9 12,5 22,6",
    ),
    (
        "SELECT x, second(window_start), second(window_end) FROM TUMBLE(t, ts, INTERVAL 10 SECOND) WHERE x > 4",
        "5,10,20 6,20,30",
    ),
    (
        "SELECT second(window_end), sum(x) FROM HOP(t, ts, INTERVAL 10 SECOND, INTERVAL 20 SECOND) GROUP BY 1, window_end",
        "10,6 20,15 30,15 40,6",
    ),
    (
        "SELECT second(window_end), sum(x) FROM HOP(t, ts, INTERVAL 10 SECOND, INTERVAL 20 SECOND) \
         WHERE ts >= window_end - INTERVAL 8 SECOND GROUP BY window_end",
        "10,5 20,5 30,6",
    ),
    (
        "SELECT x, second(window_end) FROM HOP(t, ts, INTERVAL 10 SECOND, INTERVAL 15 SECOND) WHERE x > 4",
        "5,15 5,25 6,35",
    ),
    ("SELECT x FROM HOP(t, ts, INTERVAL 10 SECOND, INTERVAL 4 SECOND)", "1 3 4"),
    ("SELECT k, count(*) FROM HOP(t, ts, INTERVAL 10 SECOND, INTERVAL 30 SECOND) GROUP BY k", "a,9 b,9"),
    (
        "WITH sums(start, n) AS (SELECT window_start, sum(x) FROM TUMBLE(t, ts, INTERVAL 10 SECOND) GROUP BY window_start, k) \
         SELECT second(start), max(n) FROM sums GROUP BY start",
        "0,4 10,5 20,6",
    ),
    (
        "SELECT count(*) FROM TUMBLE((SELECT window_start AS at FROM TUMBLE(t, ts, INTERVAL 2 SECOND) GROUP BY window_start), \
         at, INTERVAL 20 SECOND) GROUP BY window_start",
        "5 1",
    ),
    ("WITH t AS (SELECT x FROM t WHERE x > 4) SELECT sum(x) FROM (SELECT * FROM t) AS u", "11"),
    ("SELECT x FROM t WHERE k = 'b' UNION ALL SELECT x * 0.5 FROM t WHERE x < 4", "0.5 1.5 2.0 1.0 5.0 6.0"),
    ("SELECT k, sum(x) FROM t GROUP BY k UNION ALL SELECT NULL, x FROM t WHERE x = 1", "a,8 b,13 null,1"),
    (
        "SELECT count(*) FROM TUMBLE((SELECT ts FROM t UNION ALL SELECT ts - INTERVAL 4 SECOND FROM t), ts, INTERVAL 10 SECOND) \
         GROUP BY window_end",
        "2 5 3 2",
    ),
];

#[test]
fn statements_give_their_answers() {
    for (statement, expected) in ANSWERS {
        assert_eq!(answers_on(Backend::Cpu, statement), expected, "{statement}");
    }
}

#[test]
#[ignore = "needs an adapter"]
fn statements_give_their_answers_on_the_gpu() {
    for (statement, expected) in ANSWERS {
        assert_eq!(answers_on(Backend::Gpu, statement), expected, "{statement}");
    }
}

/// How many results have come once the clock stands at each of these seconds.
fn results_by(statement: &str, seconds: [i64; 2]) -> [u64; 2] {
    let mut stream = query(statement).open(&options(Backend::Cpu)).unwrap();
    stream.feed(&batch(&schema(), &rows()[..3]), |_| Ok(())).unwrap();
    seconds.map(|second| {
        stream.advance_to(second * SECOND, |_| Ok(())).unwrap();
        stream.counts().rows_out
    })
}

#[test]
fn a_group_closes_as_soon_as_the_clock_has_passed_any_key_that_moves_with_it() {
    for statement in [
        "SELECT count(*) FROM t GROUP BY date_trunc('minute', ts)",
        "SELECT count(*) FROM t GROUP BY date_trunc('minute', ts) + INTERVAL 1 HOUR",
        "SELECT count(*) FROM (SELECT * FROM TUMBLE(t, ts, INTERVAL 1 MINUTE)) GROUP BY window_start, window_end",
        "SELECT max(n) FROM (SELECT window_start AS w, count(*) AS n FROM TUMBLE(t, ts, INTERVAL 1 MINUTE) GROUP BY w, k) GROUP BY w",
        "SELECT DISTINCT window_end FROM TUMBLE(t, ts, INTERVAL 1 MINUTE)",
    ] {
        assert_eq!(results_by(statement, [64, 65]), [0, 1], "{statement}");
    }
    assert_eq!(results_by("SELECT count(*) FROM t GROUP BY minute(ts)", [65, 100_000]), [0, 0]);
}

#[test]
fn stages_and_a_statement_give_the_same_rows_from_the_same_records() {
    let window =
        Window::time(Duration::from_secs(20)).slide(Duration::from_secs(10)).by(["k"]).select(["avg(x) AS mean"]);
    let stages = Query::builder(&schema()).time("ts").lateness(Duration::from_secs(5)).filter("x > 1").window(window);
    let statement = "SELECT window_start, window_end, k, avg(x) AS mean \
                     FROM HOP(t, ts, INTERVAL 10 SECOND, INTERVAL 20 SECOND) WHERE x > 1 GROUP BY ALL";
    let [by_stages, by_statement] = [stages.build().unwrap(), query(statement)].map(|query| {
        let mut stream = query.open(&options(Backend::Cpu)).unwrap();
        let results = stream.collect([batch(&schema(), &rows())]).unwrap();
        (results, stream.control().stats().records_out)
    });
    assert_eq!(by_stages, by_statement);
    assert_eq!(by_stages.1, 5);
}

#[test]
fn a_row_that_two_kernels_read_is_reported_once() {
    let query = query("SELECT 6 // x FROM t UNION ALL SELECT 12 // x FROM t");
    let mut stream = query.open(&options(Backend::Cpu)).unwrap();
    let mut outcome = Outcome::default();
    stream.feed(&batch(&schema(), &[row(10, "a", 1), row(11, "a", 0), row(1, "a", 2)]), outcome.sink()).unwrap();
    stream.finish(outcome.sink()).unwrap();
    assert_eq!(outcome.rows, [[Cell::Int(6)], [Cell::Int(12)]]);
    assert_eq!(outcome.bad, [(1, 0)]);
    assert_eq!(outcome.late, [row(1, "a", 2)]);
    assert_eq!([stream.counts().rows_in, stream.counts().bad, stream.counts().late], [3, 1, 1]);
}

#[test]
fn each_source_has_its_own_clock_rows_and_end() {
    let query = Query::sql("SELECT x FROM a UNION ALL SELECT x FROM b")
        .source(source("a"))
        .source(source("b"))
        .build()
        .unwrap();
    let options = options(Backend::Cpu);
    let mut stream = query.open(&options).unwrap();
    let mut events = Vec::new();
    let mut sink = |event| {
        events.push(match event {
            Event::Rows(rows) => lines(&rows).join(" "),
            Event::LateFrom { source, rows, .. } => format!("{} late in {source}", rows.len()),
            other => panic!("{other:?}"),
        });
        Ok(())
    };
    let of = |rows: &[Row]| -> Batch { batch(&schema(), rows) };
    stream.feed_source(0, &of(&[row(100, "", 1), row(200, "", 2)]), &mut sink).unwrap();
    assert_eq!(stream.slowest_source(), Some(1));
    stream.feed_source(1, &of(&[row(50, "", 3), row(150, "", 4), row(9, "", 5)]), &mut sink).unwrap();
    assert_eq!(stream.event_time(), Some(150 * SECOND));
    stream.end_source(1, &mut sink).unwrap();

    let mut stream = query.restore(&options, &stream.snapshot(&mut sink).unwrap()).unwrap();
    assert_eq!([stream.rows_fed(0), stream.rows_fed(1)], [2, 3]);
    assert_eq!(stream.slowest_source(), Some(0));
    assert_eq!(stream.feed_source(1, &of(&[]), &mut sink).unwrap_err().kind(), ErrorKind::Closed);
    assert_eq!(stream.feed_source(2, &of(&[]), &mut sink).unwrap_err().kind(), ErrorKind::Batch);
    stream.finish(&mut sink).unwrap();
    assert_eq!(stream.slowest_source(), None);
    assert_eq!(events, ["1 late in 1", "3 1", "4", "2"]);
}

#[test]
fn a_snapshot_is_of_one_statement_however_that_is_laid_out() {
    let options = options(Backend::Cpu);
    let saved = query("SELECT sum(x) FROM t").open(&options).unwrap().snapshot(|_| Ok(())).unwrap();
    query("SELECT sum( x ) -- all of them\n  FROM t;").restore(&options, &saved).unwrap();
    let error = query("SELECT sum(-x) FROM t").restore(&options, &saved).unwrap_err();
    assert!(error.kind() == ErrorKind::Snapshot && error.to_string().contains("its statement was"), "{error}");
}
