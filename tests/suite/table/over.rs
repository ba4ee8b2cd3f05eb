//! `OVER`, `ORDER BY` and `LIMIT`.

use std::time::Duration;

use fastrand::Rng;
use ringmill::table::{Query, Schema, Snapshot, Source, Type};
use ringmill::{Backend, ErrorKind};

use super::naive::Cell;
use super::over_reference::{Call, Frame, ID, Key, NAMES, SLOT, SMALL, TEXT, TS, WORD, X, order};
use super::{Outcome, Row, SECOND, assert_rows, batch, seeds, setup};
use crate::setups::options;

const LATENESS: i64 = 5;
/// The input, with `slot`.
const SLOTTED: &str = "(SELECT *, date_trunc('minute', ts) AS slot FROM t)";

fn built(sql: &str, max_groups: usize) -> ringmill::Result<Query> {
    let types = [Type::Timestamp, Type::I64, Type::String, Type::I32, Type::F64, Type::String];
    let source = Source::new("t", &Schema::new(NAMES.into_iter().zip(types)));
    let source = source.time("ts").lateness(Duration::from_secs(LATENESS as u64));
    Query::sql(sql).source(source).max_groups(max_groups).build()
}

fn query(sql: &str) -> Query {
    built(sql, 1 << 20).unwrap_or_else(|error| panic!("{error}"))
}

/// Out of order but never late, with ties, nulls and gaps.
fn rows(count: usize, rng: &mut Rng) -> Vec<Row> {
    let mut now = -100;
    let row = |id: usize| {
        now += if rng.u8(..40) == 0 { 30 } else { rng.i64(0..2) };
        let time = now - rng.i64(0..=LATENESS);
        let word = rng.choice(["", "a", "a\0", "a key that is far too long to be kept in place"]).unwrap();
        let x = if rng.u8(..30) == 0 { f64::NAN } else { f64::from(rng.i8(-9..9)) / 2.0 };
        let text = Cell::Text(format!("one prefix {}", rng.u8(..12)));
        let cells = [Cell::Text(word.into()), Cell::Int(rng.i64(-4..9)), Cell::Float(x), text];
        let cells = cells.map(|cell| if rng.u8(..7) == 0 { Cell::Null } else { cell });
        let slot = Cell::Int(time.div_euclid(60) * 60 * SECOND);
        [Cell::Int(time * SECOND), Cell::Int(id as i64)].into_iter().chain(cells).chain([slot]).collect()
    };
    (0..count).map(row).collect()
}

/// In batches of up to `longest` rows, with the stream going through a snapshot before some of them.
fn run(query: &Query, backend: Backend, mut rows: &[Row], longest: usize, rng: &mut Rng) -> Vec<Row> {
    let options = setup(backend, rng.u64(..4));
    let mut stream = query.open(&options).unwrap();
    let mut outcome = Outcome::default();
    let mut snapshots = if backend == Backend::Cpu { 3 } else { 1 };
    while !rows.is_empty() {
        let some = rows.split_off(..rng.usize(1..=longest).min(rows.len())).unwrap();
        stream.feed(&batch(query.input(), some), outcome.sink()).unwrap();
        if rng.usize(..rows.len() / some.len() + 1) < snapshots {
            let snapshot = Snapshot::from_bytes(&stream.snapshot(outcome.sink()).unwrap().to_bytes()).unwrap();
            stream = query.restore(&options, &snapshot).unwrap();
            snapshots -= 1;
        }
    }
    stream.finish(outcome.sink()).unwrap();
    assert!(outcome.late.is_empty() && outcome.bad.is_empty());
    outcome.rows
}

/// The results, which must be the same in one batch as in many and across snapshots.
fn results(sql: &str, backend: Backend, rows: &[Row], rng: &mut Rng) -> Vec<Row> {
    let query = query(sql);
    let at_once = query.open(&options(Backend::Cpu)).unwrap().collect([batch(query.input(), rows)]).unwrap();
    let at_once: Vec<Row> = super::rows_of(&at_once).collect();
    let longest = rng.choice([2, 20, 150]).unwrap().max(rows.len() / 100);
    assert_rows(&run(&query, backend, rows, longest, rng), &at_once, 0.0, sql);
    at_once
}

fn by_id(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by(|a, b| a[0].order(&b[0]));
    rows
}

fn random_keys(rng: &mut Rng) -> Vec<Key> {
    let mut keys =
        Vec::from_iter(rng.choice([None, None, Some(TS), Some(TS), Some(SLOT)]).unwrap().map(Key::ascending));
    for _ in 0..rng.choice([0, 0, 1, 1, 2]).unwrap() {
        let column = rng.choice([TS, WORD, SMALL, X, TEXT]).unwrap();
        keys.push(Key { column, descending: rng.bool(), nulls_first: rng.bool() });
    }
    keys
}

fn random_partition(rng: &mut Rng) -> Vec<usize> {
    rng.choice([&[][..], &[WORD], &[WORD], &[X], &[SLOT], &[WORD, SLOT], &[SMALL, TEXT]]).unwrap().to_vec()
}

/// `unit` fixes that of a bounded frame, and leaves out the functions that have none.
fn random_call(
    partition: &[usize],
    order: &[Key],
    looks_back: bool,
    unit: Option<&'static str>,
    rng: &mut Rng,
) -> Call {
    const NAMES: [&str; 20] = [
        "count",
        "distinct",
        "sum",
        "avg",
        "median",
        "min",
        "max",
        "first",
        "last",
        "first_value",
        "last_value",
        "nth_value",
        "row_number",
        "rank",
        "dense_rank",
        "lag",
        "lead",
        "percent_rank",
        "cume_dist",
        "ntile",
    ];
    let name = NAMES[rng.usize(
        ..if unit.is_some() {
            12
        } else if looks_back {
            16
        } else {
            20
        },
    )];
    let column = match name {
        "sum" | "median" => SMALL,
        "avg" => rng.choice([SMALL, X]).unwrap(),
        _ => rng.choice([SMALL, X, TEXT]).unwrap(),
    };
    let mut offsets = [(); 2].map(|()| rng.choice([-40, -6, -2, -1, 0, 0, 0, 1, 5]).unwrap());
    offsets = offsets.map(|offset: i64| if looks_back { -offset.abs() } else { offset });
    offsets.sort_unstable();
    let is_bounded = unit.is_some();
    let unit = unit.unwrap_or_else(|| rng.choice(["ROWS", "RANGE", "GROUPS"]).unwrap());
    if unit == "RANGE" && !matches!(order, [Key { column: TS | SLOT | SMALL | X, .. }]) {
        offsets = [0; 2];
    }
    let start = (is_bounded || rng.u8(..3) > 0).then_some(offsets[0]);
    let end = (looks_back || rng.u8(..3) > 0).then_some(offsets[1]);
    let frame = (is_bounded || rng.u8(..5) > 0).then_some(Frame { unit, start, end });
    let (partition, order) = (partition.to_vec(), order.to_vec());
    Call { name, column, number: rng.usize(1..4), ignores_nulls: rng.bool(), partition, order, frame }
}

/// Each row's `id`, and then the value of each call.
fn expected(calls: &[Call], rows: &[Row]) -> Vec<Row> {
    let columns: Vec<Vec<Cell>> = calls.iter().map(|call| call.values(rows)).collect();
    let row = |(at, row): (usize, &Row)| {
        [&row[ID]].into_iter().chain(columns.iter().map(|column| &column[at])).cloned().collect()
    };
    rows.iter().enumerate().map(row).collect()
}

fn select(calls: &[Call]) -> String {
    let items: Vec<String> =
        calls.iter().enumerate().map(|(place, call)| format!("{} AS c{place}", call.sql())).collect();
    format!("SELECT id, {} FROM {SLOTTED}", items.join(", "))
}

fn random_functions(backend: Backend) {
    for seed in seeds(backend, 2, 150) {
        let rng = &mut Rng::with_seed(seed);
        let rows = rows(150, rng);
        let partition = random_partition(rng);
        let order = random_keys(rng);
        let unit = [None, None, None, Some("ROWS"), Some("RANGE")][seed as usize % 5];
        let calls: Vec<Call> = (0..5).map(|_| random_call(&partition, &order, seed % 3 > 0, unit, rng)).collect();
        let sql = select(&calls);
        let got = by_id(results(&sql, backend, &rows, rng));
        assert_rows(&got, &expected(&calls, &rows), 1e-12, &format!("seed {seed}: {sql}"));
    }
}

#[test]
fn random_functions_follow_their_definitions() {
    random_functions(Backend::Cpu);
}

#[test]
#[ignore = "needs an adapter"]
fn random_functions_follow_their_definitions_after_a_kernel() {
    random_functions(Backend::Gpu);
}

#[test]
fn several_windows_share_a_select() {
    for seed in seeds(Backend::Cpu, 0, 30) {
        let rng = &mut Rng::with_seed(seed);
        let rows = rows(150, rng);
        let call = |_| {
            // Each window takes its ties from the one before, so there are none.
            let order = [random_keys(rng), vec![Key::ascending(ID)]].concat();
            random_call(&random_partition(rng), &order, rng.bool(), None, rng)
        };
        let calls: Vec<Call> = (0..3).map(call).collect();
        let sql = select(&calls);
        let got = by_id(results(&sql, Backend::Cpu, &rows, rng));
        assert_rows(&got, &expected(&calls, &rows), 1e-12, &format!("seed {seed}: {sql}"));
    }
}

#[test]
fn a_filter_on_a_rank_keeps_the_same_rows_however_few_are_held() {
    type Filter = (&'static str, fn(i64) -> bool);
    let filters: [Filter; 7] = [
        ("c0 = 1", |rank| rank == 1),
        ("c0 <= 3 AND id >= 0", |rank| rank <= 3),
        ("12 > c0", |rank| rank < 12),
        ("c0 BETWEEN 2 AND 4", |rank| (2..=4).contains(&rank)),
        ("c0 IN (1, 5)", |rank| rank == 1 || rank == 5),
        ("c0 < 2 OR c0 > 6", |rank| !(2..=6).contains(&rank)),
        ("NOT (c0 > 1 AND c0 < 4)", |rank| !(2..4).contains(&rank)),
    ];
    let mut cut_short = 0;
    for seed in seeds(Backend::Cpu, 0, 70) {
        let rng = &mut Rng::with_seed(seed);
        let rows = rows(150, rng);
        let partition = random_partition(rng);
        let order = random_keys(rng);
        let other = random_call(&partition, &order, seed % 5 > 0, None, rng);
        let name = rng.choice(["row_number", "row_number", "rank", "rank", "dense_rank"]).unwrap();
        let calls = [Call { name, ..other.clone() }, other];
        let (filter, holds) = filters[seed as usize % filters.len()];
        let sql = select(&calls);
        let sql = if rng.bool() {
            format!("{sql} QUALIFY {filter}")
        } else {
            format!("SELECT * FROM ({sql}) WHERE {filter}")
        };
        let mut expected = expected(&calls, &rows);
        expected.retain(|row| holds(row[1].number() as i64));
        assert_rows(&by_id(results(&sql, Backend::Cpu, &rows, rng)), &expected, 1e-12, &format!("seed {seed}: {sql}"));
        cut_short += usize::from(plan(&query(&sql)).contains("holding the top"));
    }
    assert!(cut_short >= 10, "{cut_short}");
}

fn plan(query: &Query) -> String {
    query.explain().join("\n")
}

#[test]
fn order_by_and_limit_give_a_part_of_a_stable_sort() {
    for seed in seeds(Backend::Cpu, 0, 50) {
        let rng = &mut Rng::with_seed(seed);
        let mut rows = rows(200, rng);
        let keys = random_keys(rng);
        let count = rng.choice([None, None, Some(0), Some(1), Some(30), Some(500)]).unwrap();
        let offset = rng.choice([0, 0, 7, 190]).unwrap();
        let written: Vec<String> = keys.iter().map(Key::sql).collect();
        let order_by = if keys.is_empty() { String::new() } else { format!("ORDER BY {}", written.join(", ")) };
        let limit = count.map_or(String::new(), |count| format!("LIMIT {count}"));
        let sql = format!("SELECT id, text FROM {SLOTTED} {order_by} {limit} OFFSET {offset}");
        let got = results(&sql, Backend::Cpu, &rows, rng);
        rows.sort_by(|a, b| order(&keys, a, b));
        let kept = rows.iter().skip(offset).take(count.unwrap_or(usize::MAX));
        let expected: Vec<Row> = kept.map(|row| vec![row[ID].clone(), row[TEXT].clone()]).collect();
        assert_rows(&got, &expected, 0.0, &format!("seed {seed}: {sql}"));
    }
}

#[test]
fn more_rows_and_peers_than_one_batch_of_results_holds() {
    let rng = &mut Rng::with_seed(1);
    let mut rows = rows(10_000, rng);
    rows.iter_mut().zip(0..).for_each(|(row, id)| row[TS] = Cell::Int(id / 4500));
    let peers = |id: i64| ((id / 4500 + 1) * 4500).min(10_000);
    for order in ["ts", "id // 4500"] {
        let sql = format!("SELECT id, count(*) OVER w, lag(id, 1, -1) OVER w FROM t WINDOW w AS (ORDER BY {order})");
        let expected: Vec<Row> = (0..10_000).map(|id| [id, peers(id), id - 1].map(Cell::Int).into()).collect();
        assert_rows(&results(&sql, Backend::Cpu, &rows, rng), &expected, 0.0, &sql);
    }
    // Every row ousts another.
    let expected: Vec<Row> =
        (9_997..10_000).rev().map(|id| vec![Cell::Int(id), rows[id as usize][TEXT].clone()]).collect();
    let sql = "SELECT id, text FROM t ORDER BY id DESC LIMIT 3";
    assert_rows(&results(sql, Backend::Cpu, &rows, rng), &expected, 0.0, sql);
}

/// How many rows come out before the end, and whether there is a note, if 300 rows or keys are enough for 3,000 rows.
fn within_bounds(sql: &str) -> ringmill::Result<(usize, bool)> {
    let query = built(sql, 300)?;
    let mut stream = query.open(&options(Backend::Cpu))?;
    let mut outcome = Outcome::default();
    for rows in rows(3000, &mut Rng::with_seed(2)).chunks(50) {
        stream.feed(&batch(query.input(), rows), outcome.sink())?;
    }
    stream.drain(outcome.sink())?;
    let early = outcome.rows.len();
    stream.finish(outcome.sink())?;
    Ok((early, !query.notes().is_empty()))
}

#[test]
fn bounded_state_stays_flat_and_rows_come_out_as_the_clock_passes() {
    let cases = [
        ("sum(x) OVER (ORDER BY ts) FROM t", 2900, false),
        ("sum(x) OVER (PARTITION BY id // 3 ORDER BY ts RANGE INTERVAL 20 SECOND PRECEDING) FROM t", 2900, false),
        ("lag(x) OVER (PARTITION BY id, date_trunc('minute', ts) ORDER BY ts) FROM t", 2900, false),
        ("row_number() OVER (PARTITION BY id, date_trunc('minute', ts)) FROM t", 3000, false),
        (
            "lag(text, 3) OVER w, avg(x) OVER (w ROWS 9 PRECEDING) FROM t WINDOW w AS (PARTITION BY word ORDER BY ts)",
            2900,
            true,
        ),
        ("lead(x) OVER (PARTITION BY window_end ORDER BY x) FROM TUMBLE(t, ts, INTERVAL 1 MINUTE)", 2800, false),
        ("* FROM t QUALIFY row_number() OVER (PARTITION BY small ORDER BY ts) = 1", 14, true),
        ("* FROM t QUALIFY row_number() OVER (PARTITION BY small ORDER BY ts DESC) <= 3", 0, true),
        ("* FROM t QUALIFY row_number() OVER (PARTITION BY date_trunc('hour', ts) ORDER BY x) < 3", 2, false),
        ("* FROM (SELECT *, rank() OVER (ORDER BY id DESC) AS place FROM t) WHERE place <= 9", 0, false),
        ("* FROM t ORDER BY ts, x DESC", 2900, false),
        ("* FROM t ORDER BY x LIMIT 200 OFFSET 100", 0, false),
        ("ts, sum(step) FROM (SELECT ts, x - lag(x) OVER (ORDER BY ts) AS step FROM t) GROUP BY ts", 1000, false),
        (
            "word, rank() OVER (PARTITION BY window_start ORDER BY count(*)), sum(count(*)) OVER (ORDER BY window_start) \
             FROM TUMBLE(t, ts, INTERVAL 1 MINUTE) GROUP BY window_start, word ORDER BY window_start",
            200,
            false,
        ),
    ];
    for (sql, least, has_note) in cases {
        let (early, noted) = within_bounds(&format!("SELECT {sql}")).unwrap_or_else(|error| panic!("{sql}: {error}"));
        assert!(early >= least && noted == has_note, "{sql}: {early} rows, and a note: {noted}");
    }
}

#[test]
fn state_that_grows_has_a_note_and_ends_at_max_groups() {
    let cases = [
        "sum(x) OVER () FROM t",
        "lead(x) OVER (ORDER BY ts) FROM t",
        "row_number() OVER (PARTITION BY id ORDER BY ts) FROM t",
        "* FROM t QUALIFY row_number() OVER (PARTITION BY id ORDER BY x) = 1",
        "* FROM t ORDER BY ts DESC",
    ];
    for sql in cases.map(|sql| format!("SELECT {sql}")) {
        assert!(query(&sql).notes()[0].contains("`max_groups`"), "{sql}");
        let error = within_bounds(&sql).unwrap_err().to_string();
        assert!(error.contains("holds over 300 rows: raise `max_groups`"), "{sql}: {error}");
    }
}

#[test]
fn mistakes_point_at_their_word() {
    // The word is between the two marks.
    let cases = [
        ("«row_numbr»() OVER () FROM t", "did you mean `row_number`?"),
        ("«sqrt»(x) OVER () FROM t", "cannot have OVER"),
        ("«rank»() FROM t", "write rank() OVER ("),
        ("«rank»(x) OVER () FROM t", "write rank() OVER ("),
        ("«lag»(x) FILTER (WHERE x > 1) OVER () FROM t", "write lag(value"),
        ("lag(x, «small») OVER () FROM t", "write a whole number"),
        ("lag(x, 1, «ts») OVER () FROM t", "cannot become"),
        ("ntile(«0») OVER () FROM t", "of 1 or more"),
        ("sum(«rank»() OVER ()) OVER () FROM t", "in a subquery"),
        ("rank() OVER «w» FROM t", "WINDOW w AS"),
        ("rank() OVER («w» ORDER BY x) FROM t WINDOW w AS (ORDER BY ts)", "has an ORDER BY already"),
        ("rank() OVER w FROM t WINDOW w AS (), «W» AS ()", "rename one"),
        ("sum(x) OVER (ORDER BY ts RANGE «5» PRECEDING) FROM t", "INTERVAL 5 MINUTE"),
        ("sum(x) OVER (ORDER BY x RANGE «small» PRECEDING) FROM t", "constant number"),
        ("sum(x) OVER (ORDER BY ts, x «RANGE» 5 PRECEDING) FROM t", "one time or one number"),
        ("sum(x) OVER (ORDER BY ts ROWS «1.5» PRECEDING) FROM t", "whole number of 0 or more"),
        ("sum(x) OVER w FROM t WINDOW w AS («ROWS» 1 FOLLOWING)", "ends before it starts"),
        ("sum(x) OVER (ROWS 1 PRECEDING «EXCLUDE» CURRENT ROW) FROM t", "1 PRECEDING"),
        ("x FROM t LIMIT «x»", "whole number of 0 or more"),
        ("x FROM t ORDER BY x FETCH FIRST 3 ROWS WITH «TIES»", "QUALIFY rank()"),
    ];
    for (marked, remedy) in cases {
        let (before, rest) = marked.split_once('«').unwrap();
        let (word, after) = rest.split_once('»').unwrap();
        let error = built(&format!("SELECT {before}{word}{after}"), 9).expect_err(marked);
        let shown = error.to_string();
        let carets = format!("| {}{}", " ".repeat("SELECT ".len() + before.len()), "^".repeat(word.len()));
        let points = shown.lines().any(|line| line.trim_end().ends_with(&carets));
        assert!(error.kind() == ErrorKind::Pipeline && shown.contains(remedy) && points, "{marked}: {shown}");
    }
}
