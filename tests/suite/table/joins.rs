//! Joins of streams, held against nested loops.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use ringmill::table::{Batch, Event, Query, Schema, Snapshot, Source, SqlBuilder, Stream, Type};
use ringmill::{Backend, Result};

use super::naive::Cell;
use super::{SECOND, batch, lines};
use crate::setups::options;

const LATENESS: i64 = 3;
/// The last has no time.
const SOURCES: [&str; 4] = ["a", "b", "c", "d"];

#[derive(Clone)]
struct Row {
    /// In seconds.
    ts: i64,
    id: i64,
    k: Option<i64>,
    s: Option<&'static str>,
    x: f64,
}

type Input = BTreeMap<&'static str, Vec<Row>>;
type Test = fn(&Row, &Row) -> bool;

/// The key has another type in each source.
fn schema(source: &str) -> Schema {
    let key = match source {
        "a" => Type::I32,
        "b" => Type::I64,
        _ => Type::U32,
    };
    Schema::new([("ts", Type::Timestamp), ("id", Type::I64), ("k", key), ("s", Type::String), ("x", Type::F64)])
}

fn batch_of(source: &str, rows: &[Row]) -> Batch {
    let cells = |row: &Row| {
        let key = row.k.map_or(Cell::Null, Cell::Int);
        let text = row.s.map_or(Cell::Null, |text| Cell::Text(text.into()));
        vec![Cell::Int(row.ts * SECOND), Cell::Int(row.id), key, text, Cell::Float(row.x)]
    };
    batch(&schema(source), &rows.iter().map(cells).collect::<Vec<_>>())
}

/// Rows with equal times, gaps and nulls, which are out of order but never late.
fn input(rows: i64, rng: &mut Rng) -> Input {
    let mut source = || {
        let mut now = -40;
        let row = |id| {
            now += if rng.u8(..40) == 0 { 30 } else { rng.i64(0..3) };
            let k = (rng.u8(..8) > 0).then(|| rng.i64(0..4));
            let s = [None, Some(""), Some("north"), Some("a text of more than sixteen bytes")][rng.usize(..4)];
            Row { ts: now - rng.i64(0..=LATENESS), id, k, s, x: rng.i64(0..8) as f64 / 2.0 }
        };
        (0..rows).map(row).collect()
    };
    SOURCES.into_iter().map(|name| (name, source())).collect()
}

/// Declares the sources that the statement names.
fn builder(sql: &str) -> SqlBuilder {
    let is_named = |name: &&str| sql.split([' ', '(', ')', ',']).any(|word| word == *name);
    SOURCES.into_iter().filter(is_named).fold(Query::sql(sql), |builder, name| {
        let source = Source::new(name, &schema(name));
        builder.source(if name == "d" {
            source
        } else {
            source.time("ts").lateness(Duration::from_secs(LATENESS as u64))
        })
    })
}

fn query(sql: &str) -> Query {
    builder(sql).build().unwrap_or_else(|error| panic!("{sql}: {error}"))
}

fn sink(results: &mut Vec<String>) -> impl FnMut(Event) -> Result<()> {
    |event| {
        let Event::Rows(rows) = event else { panic!("no row is late or bad: {event:?}") };
        results.extend(lines(&rows));
        Ok(())
    }
}

fn names(query: &Query) -> Vec<&str> {
    query.sources().map(|(name, _)| name).collect()
}

/// Feeds each source whole.
fn at_once(query: &Query, input: &Input) -> Vec<String> {
    let mut results = Vec::new();
    let mut stream = query.open(&options(Backend::Cpu)).unwrap();
    for (source, name) in names(query).into_iter().enumerate() {
        stream.feed_source(source, &batch_of(name, &input[name]), sink(&mut results)).unwrap();
    }
    stream.finish(sink(&mut results)).unwrap();
    results
}

/// Feeds short batches of the sources in any order, and goes on from a snapshot at some point.
fn in_pieces(query: &Query, backend: Backend, input: &Input, rng: &mut Rng) -> Vec<String> {
    let mut results = Vec::new();
    let mut stream = query.open(&options(backend)).unwrap();
    let mut left: Vec<_> = names(query).into_iter().map(|name| (name, &input[name][..])).enumerate().collect();
    let most = [4, 12, 30][rng.usize(..3)];
    let mut until_snapshot = Some(rng.usize(..left.iter().map(|(_, (_, rows))| rows.len()).sum::<usize>()));
    while !left.is_empty() {
        let place = rng.usize(..left.len());
        let (source, (name, rows)) = &mut left[place];
        let piece = rows.split_off(..rng.usize(1..=most).min(rows.len())).unwrap();
        stream.feed_source(*source, &batch_of(name, piece), sink(&mut results)).unwrap();
        stream.drain(sink(&mut results)).unwrap();
        if rows.is_empty() {
            stream.end_source(*source, sink(&mut results)).unwrap();
            left.remove(place);
        }
        if until_snapshot.is_some_and(|rows| rows < piece.len()) {
            let bytes = stream.snapshot(sink(&mut results)).unwrap().to_bytes();
            stream = query.restore(&options(Backend::Cpu), &Snapshot::from_bytes(&bytes).unwrap()).unwrap();
        }
        until_snapshot = until_snapshot.and_then(|rows| rows.checked_sub(piece.len()));
    }
    stream.finish(sink(&mut results)).unwrap();
    results
}

/// Feeds the slowest source until all have given their rows, and leaves those that have a time open.
fn in_step(query: &Query, input: &Input, results: &mut Vec<String>) -> Result<Stream> {
    let mut stream = query.open(&options(Backend::Cpu))?;
    let names = names(query);
    while let Some(source) = stream.slowest_source() {
        let name = names[source];
        match input[name][stream.rows_fed(source) as usize..].chunks(20).next() {
            Some(piece) => stream.feed_source(source, &batch_of(name, piece), sink(results))?,
            None if name == "d" => stream.end_source(source, sink(results))?,
            None => break,
        }
        stream.drain(sink(results))?;
    }
    Ok(stream)
}

#[track_caller]
fn check_on(backend: Backend, sql: &str, input: &Input, mut expected: Vec<String>, rng: &mut Rng) {
    assert!(!expected.is_empty(), "{sql} tests nothing");
    let query = query(sql);
    let mut results = at_once(&query, input);
    assert_eq!(in_pieces(&query, backend, input, rng), results, "the order of {sql}");
    results.sort();
    expected.sort();
    assert_eq!(results, expected, "{sql}");
}

#[track_caller]
fn check(sql: &str, input: &Input, expected: Vec<String>, rng: &mut Rng) {
    check_on(Backend::Cpu, sql, input, expected, rng);
}

fn nested_loops<'a>(
    left: &'a [Row],
    right: &'a [Row],
    kind: &str,
    test: impl Fn(&Row, &Row) -> bool,
) -> Vec<[Option<&'a Row>; 2]> {
    let mut pairs = Vec::new();
    for l in left {
        pairs.extend(right.iter().filter(|r| test(l, r)).map(|r| [Some(l), Some(r)]));
        if kind == "LEFT" && !right.iter().any(|r| test(l, r)) {
            pairs.push([Some(l), None]);
        }
    }
    let unmatched = right.iter().filter(|r| kind == "RIGHT" && !left.iter().any(|l| test(l, r)));
    pairs.extend(unmatched.map(|r| [None, Some(r)]));
    pairs
}

fn shown(value: Option<impl ToString>) -> String {
    value.map_or("null".into(), |value| value.to_string())
}

const COLUMNS: &str = "l.id AS l_id, r.id AS r_id, l.s AS l_s, r.k AS r_k";

fn columns_of([l, r]: [Option<&Row>; 2]) -> String {
    let ids = [l, r].map(|row| shown(row.map(|row| row.id))).join(",");
    format!("{ids},{},{}", shown(l.and_then(|l| l.s)), shown(r.and_then(|r| r.k)))
}

fn same_key(l: &Row, r: &Row) -> bool {
    l.k.is_some() && l.k == r.k
}

fn minute(row: &Row) -> i64 {
    row.ts.div_euclid(60)
}

const NEAR: &str = "l.k = r.k AND r.ts BETWEEN l.ts - INTERVAL 4 SECOND AND l.ts + INTERVAL 9 SECOND";

fn is_near(l: &Row, r: &Row) -> bool {
    same_key(l, r) && (-4..=9).contains(&(r.ts - l.ts))
}

/// The first `BOUNDED` let a join free all its rows.
const CONDITIONS: [(&str, Test); 14] = [
    (NEAR, is_near),
    ("r.k = l.k AND r.ts > l.ts - INTERVAL 6 SECOND AND l.ts >= r.ts", |l, r| {
        same_key(l, r) && (-5..=0).contains(&(r.ts - l.ts))
    }),
    ("l.s = r.s AND r.ts - INTERVAL 5 SECOND >= l.ts AND r.ts - l.ts < INTERVAL 20 SECOND", |l, r| {
        l.s.is_some() && l.s == r.s && (5..20).contains(&(r.ts - l.ts))
    }),
    ("l.k = r.k AND l.s = r.s AND l.ts - r.ts BETWEEN INTERVAL 2 SECOND AND INTERVAL 30 SECOND", |l, r| {
        same_key(l, r) && l.s.is_some() && l.s == r.s && (2..=30).contains(&(l.ts - r.ts))
    }),
    ("l.x < r.x AND l.s LIKE 'n%' AND r.id % 3 <> 0 AND r.ts BETWEEN l.ts AND l.ts + INTERVAL 5 SECOND", |l, r| {
        l.x < r.x && l.s == Some("north") && r.id % 3 != 0 && (0..=5).contains(&(r.ts - l.ts))
    }),
    ("l.k = r.x AND date_trunc('minute', l.ts) = date_trunc('minute', r.ts) AND l.ts < r.ts", |l, r| {
        l.k.is_some_and(|k| k as f64 == r.x) && minute(l) == minute(r) && l.ts < r.ts
    }),
    ("l.ts = r.ts + INTERVAL 1 SECOND", |l, r| l.ts == r.ts + 1),
    ("l.k = r.k AND l.ts >= date_trunc('minute', r.ts) AND l.ts <= r.ts", |l, r| {
        same_key(l, r) && l.ts >= 60 * minute(r) && l.ts <= r.ts
    }),
    ("l.k IS NOT DISTINCT FROM r.k AND NOT (r.ts < l.ts OR r.ts > l.ts + INTERVAL 3 SECOND)", |l, r| {
        l.k == r.k && (0..=3).contains(&(r.ts - l.ts))
    }),
    ("l.k = r.k AND l.x = r.x", |l, r| same_key(l, r) && l.x == r.x),
    ("l.id = r.id + 3 AND r.ts >= l.ts - INTERVAL 10 SECOND", |l, r| l.id == r.id + 3 && r.ts >= l.ts - 10),
    ("l.k = r.k AND l.x = r.x AND r.ts < l.ts", |l, r| same_key(l, r) && l.x == r.x && r.ts < l.ts),
    ("l.x = r.x AND (r.k = 0 OR l.id // r.k > 30)", |l, r| l.x == r.x && r.k.is_some_and(|k| k == 0 || l.id / k > 30)),
    ("l.id + r.id IN (1, 4, 9, 16, 25, 36, 49, 64, 81, 100)", |l, r| (1..=10).any(|n| n * n == l.id + r.id)),
];
const BOUNDED: usize = 9;

#[test]
fn every_kind_of_join_gives_the_pairs_of_nested_loops() {
    let mut rng = Rng::with_seed(1);
    let input = input(90, &mut rng);
    let others = [["a", "a"], ["a", "d"], ["d", "b"], ["d", "d"]];
    for (number, (on, test)) in CONDITIONS.into_iter().enumerate() {
        for (turn, kind) in ["INNER", "LEFT", "RIGHT"].into_iter().enumerate() {
            for [left, right] in [["a", "b"], others[(number + turn) % others.len()]] {
                let sql = format!("SELECT {COLUMNS} FROM {left} l {kind} JOIN {right} r ON {on}");
                let pairs = nested_loops(&input[left], &input[right], kind, test);
                check(&sql, &input, pairs.into_iter().map(columns_of).collect(), &mut rng);
            }
        }
    }
}

#[test]
#[ignore = "needs an adapter"]
fn kernels_on_a_device_give_a_join_the_same_rows() {
    let mut rng = Rng::with_seed(2);
    let input = input(90, &mut rng);
    let (on, test) = CONDITIONS[4];
    let pairs = nested_loops(&input["a"], &input["b"], "INNER", test);
    let sql = format!("SELECT {COLUMNS} FROM a l JOIN b r ON {on}");
    check_on(Backend::Gpu, &sql, &input, pairs.into_iter().map(columns_of).collect(), &mut rng);
}

/// A group that was given too early, by a lag that is too small, comes out twice.
#[test]
fn groups_after_a_join_wait_for_all_their_pairs() {
    let mut rng = Rng::with_seed(3);
    let input = input(90, &mut rng);
    for (number, (on, test)) in CONDITIONS.into_iter().enumerate() {
        for (side, name) in ["l", "r"].into_iter().enumerate() {
            let kind = ["INNER", "LEFT"][(number + side) % 2];
            let sql =
                format!("SELECT epoch_ms({name}.ts), count(*) FROM a l {kind} JOIN b r ON {on} GROUP BY {name}.ts");
            let mut counts = BTreeMap::new();
            for pair in nested_loops(&input["a"], &input["b"], kind, test) {
                *counts.entry(pair[side].map(|row| row.ts * 1000)).or_insert(0) += 1;
            }
            let expected = counts.into_iter().map(|(time, count)| format!("{},{count}", shown(time)));
            check(&sql, &input, expected.collect(), &mut rng);
        }
    }
}

#[test]
fn where_is_tested_after_a_left_join_and_ties_the_tables_of_a_list() {
    let mut rng = Rng::with_seed(4);
    let input = input(90, &mut rng);
    let pairs = nested_loops(&input["a"], &input["b"], "LEFT", is_near);
    let kept = pairs.into_iter().filter(|[l, r]| l.unwrap().x > 1.0 && r.is_none_or(|r| r.x < 1.0));
    let sql = format!("SELECT {COLUMNS} FROM a l LEFT JOIN b r ON {NEAR} WHERE l.x > 1 AND coalesce(r.x, 0) < 1");
    check(&sql, &input, kept.map(columns_of).collect(), &mut rng);

    let mut triples = Vec::new();
    let mut unbounded = Vec::new();
    for l in &input["a"] {
        for r in &input["b"] {
            for t in &input["c"] {
                let line = || format!("{},{},{}", l.id, r.id, t.id);
                triples.extend((is_near(l, r) && same_key(t, r) && (0..=5).contains(&(t.ts - r.ts))).then(line));
                unbounded.extend((l.id == r.id && same_key(t, r) && t.x == l.x).then(line));
            }
        }
    }
    let select = "SELECT l.id AS l_id, r.id AS r_id, t.id AS t_id FROM";
    let third = "t.k = r.k AND t.ts BETWEEN r.ts AND r.ts + INTERVAL 5 SECOND";
    for from in [
        format!("a l JOIN b r ON {NEAR} JOIN c t ON {third}"),
        format!("a l JOIN (b r JOIN c t ON {third}) ON {NEAR}"),
        format!("a l, c t, b r WHERE {NEAR} AND {third}"),
    ] {
        let sql = format!("{select} {from}");
        assert!(query(&sql).notes().is_empty(), "{sql} frees its rows");
        check(&sql, &input, triples.clone(), &mut rng);
    }
    let sql = format!("{select} a l JOIN b r USING (id) JOIN c t ON t.k = r.k AND t.x = l.x");
    let mut early = Vec::new();
    in_step(&query(&sql), &input, &mut early).unwrap();
    assert!(early.len() > unbounded.len() / 4, "a chain of unbounded joins gives rows before the end");
    check(&sql, &input, unbounded, &mut rng);
}

#[test]
fn rows_are_joined_with_aggregates() {
    let mut rng = Rng::with_seed(5);
    let input = input(120, &mut rng);
    let rows = &input["a"];
    let window = |row: &Row| row.ts.div_euclid(10);
    let is_top = |row: &&Row| rows.iter().all(|other| window(other) != window(row) || other.x <= row.x);
    let expected: Vec<String> = rows.iter().filter(is_top).map(|row| row.id.to_string()).collect();
    let tops = "(SELECT window_start, window_end, max(x) AS top FROM TUMBLE(a, ts, INTERVAL 10 SECOND) \
                GROUP BY window_start, window_end) w";
    for from in [
        format!("a l JOIN {tops} ON l.x = top AND l.ts >= window_start AND l.ts < window_end"),
        format!("TUMBLE(a, ts, INTERVAL 10 SECOND) l JOIN {tops} USING (window_start, window_end) WHERE x >= top"),
    ] {
        let sql = format!("SELECT id FROM {from}");
        assert!(query(&sql).notes().is_empty(), "{sql} frees its rows");
        check(&sql, &input, expected.clone(), &mut rng);
    }

    // The right side's clock moves although its rows come only at the end, and the groups above must not follow it.
    let sql = "SELECT count(*) FROM a l JOIN (SELECT k, max(x) AS top FROM a GROUP BY k) USING (k) WHERE x < top \
               GROUP BY date_trunc('minute', ts)";
    let mut counts = BTreeMap::new();
    for row in rows.iter().filter(|row| rows.iter().any(|other| same_key(row, other) && row.x < other.x)) {
        *counts.entry(minute(row)).or_insert(0) += 1;
    }
    check(sql, &input, counts.values().map(i32::to_string).collect(), &mut rng);
}

#[test]
fn as_of_takes_the_latest_row_at_or_before() {
    let mut rng = Rng::with_seed(6);
    let input = input(120, &mut rng);
    type Rank = fn(&Row) -> Option<i64>;
    let by_time: Rank = |row| Some(row.ts);
    let cases: [(&str, &str, Test, Rank); 7] = [
        ("b", "(l.ts >= r.ts) ON l.k = r.k", |l, r| same_key(l, r) && l.ts >= r.ts, by_time),
        (
            "a",
            "(l.ts > r.ts) USING (k, s)",
            |l, r| same_key(l, r) && l.s.is_some() && l.s == r.s && l.ts > r.ts,
            by_time,
        ),
        ("b", "(r.ts + INTERVAL 7 SECOND <= l.ts)", |l, r| r.ts + 7 <= l.ts, by_time),
        ("b", "(l.ts + INTERVAL 9 SECOND > r.ts) ON l.x = r.x", |l, r| l.ts + 9 > r.ts && l.x == r.x, by_time),
        ("b", "(l.ts >= r.ts) ON l.x > 1 AND r.x > 3", |l, r| l.ts >= r.ts && l.x > 1.0 && r.x > 3.0, by_time),
        ("d", "(l.ts >= r.ts) ON l.k = r.k", |l, r| same_key(l, r) && l.ts >= r.ts, by_time),
        ("b", "(l.k >= r.k) ON l.x = r.x", |l, r| r.k.is_some() && l.k >= r.k && l.x == r.x, |row| row.k),
    ];
    for (right, condition, test, rank) in cases {
        let latest = |l| [Some(l), input[right].iter().filter(|r| test(l, r)).max_by_key(|r| rank(r))];
        let pairs: Vec<_> = input["a"].iter().map(latest).collect();
        let sql = format!("SELECT {COLUMNS} FROM a l ASOF LEFT JOIN {right} r MATCH_CONDITION {condition}");
        check(&sql, &input, pairs.iter().copied().map(columns_of).collect(), &mut rng);
        // WHERE tests the row that was chosen, and does not choose another.
        let kept = pairs.into_iter().filter(|[_, r]| r.is_some_and(|r| r.id % 3 > 0));
        let sql = format!("{} WHERE r.id % 3 > 0", sql.replace(" LEFT", ""));
        check(&sql, &input, kept.map(columns_of).collect(), &mut rng);
    }
}

#[test]
fn bounded_joins_hold_few_rows_however_long_the_input() {
    let mut rng = Rng::with_seed(7);
    let mut input = input(1500, &mut rng);
    input.get_mut("d").unwrap().truncate(8);
    let as_of = "a l ASOF JOIN b r MATCH_CONDITION (l.ts >= r.ts) ON l.k = r.k";
    let bounded = CONDITIONS[..BOUNDED].iter().map(|(on, _)| format!("a l LEFT JOIN b r ON {on}"));
    for from in bounded.chain([as_of.into(), "a l JOIN d r USING (k)".into()]) {
        // The groups are within `max_groups` only if the join leaves the left side its lag.
        let sql = format!("SELECT count(*), sum(r.id) FROM {from} GROUP BY l.ts");
        let query = builder(&sql).max_groups(300).build().unwrap();
        let mut results = Vec::new();
        let mut stream = in_step(&query, &input, &mut results).unwrap_or_else(|error| panic!("{sql}: {error}"));
        assert!(results.len() > 400, "{sql} gives rows as it goes");
        let bytes = stream.snapshot(sink(&mut results)).unwrap().to_bytes().len();
        assert!(bytes < 20_000, "{sql} saves {bytes} bytes");
        stream.finish(sink(&mut results)).unwrap();
    }
}

/// Long enough for dead rows to be freed many times, which gives the others new numbers.
#[test]
fn long_inputs_give_the_same_pairs() {
    let mut rng = Rng::with_seed(8);
    let input = input(1000, &mut rng);
    let (on, test) = CONDITIONS[3];
    let pairs = nested_loops(&input["a"], &input["b"], "RIGHT", test);
    let sql = format!("SELECT {COLUMNS} FROM a l RIGHT JOIN b r ON {on}");
    check(&sql, &input, pairs.into_iter().map(columns_of).collect(), &mut rng);
    let latest = |l| [Some(l), input["b"].iter().filter(|r| same_key(l, r) && r.ts <= l.ts).max_by_key(|r| r.ts)];
    let sql = format!("SELECT {COLUMNS} FROM a l ASOF LEFT JOIN b r MATCH_CONDITION (l.ts >= r.ts) USING (k)");
    check(&sql, &input, input["a"].iter().map(latest).map(columns_of).collect(), &mut rng);
}

#[test]
fn an_unbounded_join_says_what_it_holds_and_stops_at_max_groups() {
    let input = input(400, &mut Rng::with_seed(9));
    for (on, held) in [("", "both sides"), ("AND r.ts >= l.ts", "its left side"), ("AND r.ts < l.ts", "its right side")]
    {
        let query =
            builder(&format!("SELECT l.id FROM a l JOIN b r ON l.id = r.id {on}")).max_groups(200).build().unwrap();
        let [note] = query.notes() else { panic!("{:?}", query.notes()) };
        assert!(note.contains(held) && note.contains("max_groups") && note.contains("BETWEEN"), "{note}");
        let error = in_step(&query, &input, &mut Vec::new()).expect_err("it holds too much").to_string();
        assert!(error.contains("over 200 rows") && error.contains("BETWEEN"), "{error}");
    }
}

#[test]
fn one_key_gives_its_pairs_in_bounded_pieces() {
    let row = |id| Row { ts: 0, id, k: Some(1), s: Some("north"), x: 0.0 };
    let rows: Vec<Row> = (0..150).map(row).collect();
    let query = query(&format!("SELECT {COLUMNS} FROM a l JOIN a r ON {NEAR}"));
    let mut lengths = Vec::new();
    let mut sink = |event: Event| {
        let Event::Rows(rows) = event else { panic!("{event:?}") };
        lengths.push(rows.len());
        Ok(())
    };
    let mut stream = query.open(&options(Backend::Cpu)).unwrap();
    stream.feed(&batch_of("a", &rows), &mut sink).unwrap();
    stream.finish(&mut sink).unwrap();
    assert_eq!(lengths.iter().sum::<usize>(), 150 * 150);
    assert!(lengths.iter().all(|&length| length <= 4096), "{lengths:?}");
}

#[test]
fn a_failure_on_a_pair_ends_the_run_after_the_pairs_before_it() {
    let rows: Vec<Row> = (0..20).map(|id| Row { ts: id, id, k: Some(1), s: None, x: 0.0 }).collect();
    let query = query("SELECT l.id FROM a l LEFT JOIN a r ON l.id = r.id AND l.id // (r.id - 5) < 100");
    let mut results = Vec::new();
    let error = in_step(&query, &Input::from([("a", rows)]), &mut results).expect_err("it divides by zero");
    assert!(error.to_string().contains("divides by zero"), "{error}");
    assert_eq!(results, ["0", "1", "2", "3", "4"]);
}

#[test]
fn conditions_that_move_into_a_kernel_count_against_its_limit() {
    let sums: Vec<String> = (1..=995).map(|number| format!("id + {number}")).collect();
    let tests: Vec<String> = (1..=10).map(|number| format!("b.id - {number} > 0 AND l.n - {number} > 0")).collect();
    let left = format!("(SELECT k, id AS n, {} FROM a) l", sums.join(", "));
    query(&format!("SELECT 1 FROM {left} JOIN b USING (k)"));
    let sql = format!("SELECT 1 FROM {left} JOIN b USING (k) WHERE {}", tests.join(" AND "));
    let error = builder(&sql).build().expect_err("it has too many").to_string();
    assert!(error.contains("over 1000 expressions that can fail"), "{error}");
}

#[test]
fn joins_that_cannot_run_say_what_to_write() {
    for (from, remedy) in [
        ("a FULL JOIN b USING (k)", "LEFT JOIN"),
        ("a ANTI JOIN b USING (k)", "IS NULL"),
        ("a SEMI JOIN b USING (k)", "GROUP BY"),
        ("a NATURAL JOIN b", "USING"),
        ("a RIGHT JOIN b USING (k)", "write ON"),
        ("a JOIN b", "CROSS JOIN"),
        ("a JOIN a USING (k)", "AS"),
        ("a JOIN b USING (kk)", "did you mean `k`"),
        ("a JOIN b ON a.k = b.k JOIN c USING (k)", "write ON"),
        ("a JOIN b ON a.ts = b.x", "CAST"),
        ("a ASOF JOIN b ON a.k = b.k AND a.ts >= b.ts", "MATCH_CONDITION (a.ts >= b.ts) ON"),
        ("a ASOF JOIN b MATCH_CONDITION (a.ts <= b.ts)", ">="),
        ("a ASOF JOIN b MATCH_CONDITION (a.ts = b.ts)", ">="),
        ("a ASOF JOIN b MATCH_CONDITION (a.s >= b.s)", "times or numbers"),
        ("a ASOF JOIN b MATCH_CONDITION (a.ts >= b.ts) ON a.x < b.x", "WHERE"),
        ("a ASOF RIGHT JOIN b MATCH_CONDITION (a.ts >= b.ts)", "ASOF LEFT JOIN"),
    ] {
        let error = builder(&format!("SELECT 1 FROM {from}")).build().expect_err(from).to_string();
        assert!(error.contains(remedy), "{from}: {error}");
    }
}
