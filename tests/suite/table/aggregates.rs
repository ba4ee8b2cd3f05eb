//! Aggregates that pick a row or need the values, held against gathering each window's rows anew.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use ringmill::table::{Query, Schema, Snapshot, Type, Window};
use ringmill::{Backend, Options};

use super::random_windows::{NAMES, TYPES, rows};
use super::{Cell, Outcome, Row, assert_rows, batch, lines, run, seeds, setup};
use crate::setups::{options, random_cut};

const TS: usize = 0;
const WORD: usize = 1;
const SMALL: usize = 2;
const LEVEL: usize = 3;
const BIG: usize = 4;
const X: usize = 5;

/// A call, and its plain definition.
type Definition = (&'static str, fn(&[&Row]) -> Cell);

const DEFINITIONS: [Definition; 30] = [
    ("count(DISTINCT word)", |rows| Cell::Int(distinct(rows, WORD).len() as i64)),
    ("first(word)", |rows| rows.first().map_or(Cell::Null, |row| row[WORD].clone())),
    ("median(x)", |rows| Cell::cast(&between(&sorted(rows, X), 0.5), Type::F32)),
    ("arg_min(x, small)", |rows| least_by(&having(&having(rows, X), SMALL), X, SMALL, false)),
    ("sum(DISTINCT small)", |rows| total(&distinct(rows, SMALL), |sum, _| Cell::Int(sum as i64))),
    ("last(level)", |rows| rows.last().map_or(Cell::Null, |row| row[LEVEL].clone())),
    ("count(DISTINCT level)", |rows| Cell::Int(distinct(rows, LEVEL).len() as i64)),
    ("max_by(word, level)", |rows| least_by(&having(&having(rows, WORD), LEVEL), WORD, LEVEL, true)),
    ("quantile_cont(big, 0.3)", |rows| between(&sorted(rows, BIG), 0.3)),
    ("any_value(big)", |rows| having(rows, BIG).first().map_or(Cell::Null, |row| row[BIG].clone())),
    ("avg(DISTINCT x)", |rows| total(&distinct(rows, X), |sum, count| Cell::Float(sum / count))),
    ("arg_max(big, word)", |rows| least_by(&having(&having(rows, BIG), WORD), BIG, WORD, true)),
    ("quantile_disc(level, 0.75)", |rows| reaching(&sorted(rows, LEVEL), 75)),
    ("bool_and(small >= 0)", |rows| sorted(rows, SMALL).first().map_or(Cell::Null, |x| Cell::truth(x.number() >= 0.0))),
    ("median(word)", |rows| reaching(&sorted(rows, WORD), 50)),
    ("arg_min_null(word, small)", |rows| least_by(&having(rows, SMALL), WORD, SMALL, false)),
    ("quantile_disc(DISTINCT x, 0.28)", |rows| reaching(&distinct(rows, X), 28)),
    ("bool_or(small = -1)", |rows| sorted(rows, SMALL).first().map_or(Cell::Null, |x| Cell::truth(x.number() < 0.0))),
    ("first(big ORDER BY level)", |rows| least_by(rows, BIG, LEVEL, false)),
    ("last(big ORDER BY small)", |rows| least_by(rows, BIG, SMALL, true)),
    ("first(x ORDER BY word DESC NULLS FIRST)", |rows| least_by(rows, X, WORD, true)),
    ("any_value(word ORDER BY x)", |rows| least_by(&having(rows, WORD), WORD, X, false)),
    ("var_pop(DISTINCT x)", |rows| {
        let values = distinct(rows, X);
        let squares = |mean: f64| values.iter().map(|value| (value.number() - mean).powi(2)).sum::<f64>();
        total(&values, |sum, count| Cell::Float(squares(sum / count) / count))
    }),
    ("approx_count_distinct(level)", |rows| Cell::Int(distinct(rows, LEVEL).len() as i64)),
    ("approx_quantile(least(small, 200), 0.6) FILTER (WHERE small IS NOT NULL)", |rows| {
        let value = reaching(&sorted(rows, SMALL), 60);
        if let Cell::Int(value) = value { Cell::Int(value.min(200)) } else { value }
    }),
    ("percentile_disc(0.1) WITHIN GROUP (ORDER BY big DESC)", |rows| {
        reaching(&sorted(rows, BIG).into_iter().rev().collect::<Vec<_>>(), 10)
    }),
    ("quantile(ts, 1)", |rows| reaching(&sorted(rows, TS), 100)),
    ("count(*)", |rows| Cell::Int(rows.len() as i64)),
    ("max(word)", |rows| reaching(&sorted(rows, WORD), 100)),
    ("sum(x)", |rows| total(&sorted(rows, X), |sum, _| Cell::Float(sum))),
];

fn having<'a>(rows: &[&'a Row], column: usize) -> Vec<&'a Row> {
    rows.iter().copied().filter(|row| row[column] != Cell::Null).collect()
}

fn sorted(rows: &[&Row], column: usize) -> Vec<Cell> {
    let mut values: Vec<Cell> = having(rows, column).iter().map(|row| row[column].clone()).collect();
    values.sort_by(Cell::order);
    values
}

fn distinct(rows: &[&Row], column: usize) -> Vec<Cell> {
    let mut values = sorted(rows, column);
    values.dedup_by(|a, b| a.order(b).is_eq());
    values
}

fn total(values: &[Cell], result: impl Fn(f64, f64) -> Cell) -> Cell {
    if values.is_empty() { Cell::Null } else { result(values.iter().map(Cell::number).sum(), values.len() as f64) }
}

/// A column of the earliest row that has the least key. Null is the greatest.
fn least_by(rows: &[&Row], column: usize, key: usize, is_reversed: bool) -> Cell {
    let least = rows.iter().min_by(|a, b| if is_reversed { b[key].order(&a[key]) } else { a[key].order(&b[key]) });
    least.map_or(Cell::Null, |row| row[column].clone())
}

fn reaching(values: &[Cell], percent: usize) -> Cell {
    let place = (0..values.len()).find(|place| 100 * (place + 1) >= percent * values.len());
    place.map_or(Cell::Null, |place| values[place].clone())
}

fn between(values: &[Cell], fraction: f64) -> Cell {
    let Some(last) = values.len().checked_sub(1) else { return Cell::Null };
    let place = last as f64 * fraction;
    let [below, above] = [place.floor(), place.ceil()].map(|place| values[place as usize].number());
    Cell::Float(below + (above - below) * place.fract())
}

/// The rows that have a time. Some come after later ones, but none by more than 40.
fn timed_rows(count: usize, rng: &mut Rng) -> Vec<Row> {
    rows(rng).into_iter().filter(|row| row[TS] != Cell::Null).take(count).collect()
}

fn query(window: Window) -> ringmill::Result<Query> {
    let rows = Query::builder(&Schema::new(NAMES.into_iter().zip(TYPES)));
    rows.time("ts").lateness(Duration::from_nanos(40)).window(window).build()
}

/// Runs a third of the rows on the CPU, the next with these options, and the rest on the CPU again.
fn run_across_snapshots(query: &Query, middle: &Options, rows: &[Row], rng: &mut Rng) -> Vec<Row> {
    let cpu = options(Backend::Cpu);
    let mut stream = query.open(&cpu).unwrap();
    let mut outcome = Outcome::default();
    for (third, next) in rows.chunks(rows.len().div_ceil(3)).zip([middle, &cpu, &cpu]) {
        for rows in random_cut(third, 1, rng) {
            stream.feed(&batch(query.input(), rows), outcome.sink()).unwrap();
        }
        let bytes = stream.snapshot(outcome.sink()).unwrap().to_bytes();
        stream = query.restore(next, &Snapshot::from_bytes(&bytes).unwrap()).unwrap();
    }
    stream.finish(outcome.sink()).unwrap();
    outcome.rows
}

fn agree_with_their_definitions(backend: Backend) {
    for seed in seeds(backend, 5, 20) {
        let mut rng = Rng::with_seed(seed);
        let rows = timed_rows(3000, &mut rng);
        let slide = rng.choice([50, 400]).unwrap();
        let size = [slide, 3 * slide + 5, 4 * slide, slide / 2][seed as usize / 5 % 4];
        let size = if seed == 1 || seed == 2 { 3 * slide + 5 } else { size };
        let nanoseconds = |count: i64| Duration::from_nanos(count as u64);
        let (window, is_of_time) = match seed % 5 {
            0 => (Window::whole(), false),
            1 => (Window::rows(size as u64).slide_rows(slide as u64), false),
            _ => (Window::time(nanoseconds(size)).slide(nanoseconds(slide)), true),
        };
        let key = rng.choice([None, Some(SMALL), Some(LEVEL)]).unwrap();
        // A kernel of all the calls would be slow to compile, so five seeds share them.
        let chosen = DEFINITIONS
            .iter()
            .enumerate()
            .filter(|(place, _)| backend == Backend::Cpu || place / 6 == seed as usize % 5);
        let calls: Vec<_> = chosen.map(|(_, call)| (call, !call.0.contains("FILTER") && rng.u8(..3) == 0)).collect();
        let select = calls.iter().map(|(call, is_filtered)| {
            format!("{} {}", call.0, if *is_filtered { "FILTER (WHERE big % 3 = 0)" } else { "" })
        });
        let select: Vec<String> = select.collect();
        let query = query(window.by(key.map(|key| NAMES[key])).select(&select)).unwrap();

        let mut windows = BTreeMap::<i64, Vec<&Row>>::new();
        for (number, row) in rows.iter().enumerate() {
            let Cell::Int(time) = row[TS] else { unreachable!() };
            let (at, least) = if is_of_time { (time, i64::MIN) } else { (number as i64, 0) };
            let starts = (0..5).map(|back| (at.div_euclid(slide) - back) * slide);
            let starts = starts.filter(|&start| start >= least && at < start + size).collect();
            for start in if seed % 5 == 0 { vec![0] } else { starts } {
                windows.entry(start).or_default().push(row);
            }
        }
        let mut expected = Vec::new();
        let order = |a: &&Row, b: &&Row| key.map_or(std::cmp::Ordering::Equal, |key| a[key].order(&b[key]));
        for (start, mut rows) in windows {
            rows.sort_by(order);
            for group in rows.chunk_by(|a, b| order(a, b).is_eq()) {
                let passes = |row: &&Row| matches!(row[BIG], Cell::Int(big) if big % 3 == 0);
                let filtered: Vec<&Row> = group.iter().copied().filter(passes).collect();
                let bounds = [start, start + size].map(|at| if seed % 5 == 0 { Cell::Null } else { Cell::Int(at) });
                let values =
                    calls.iter().map(|&(call, is_filtered)| call.1(if is_filtered { &filtered } else { group }));
                expected.push(bounds.into_iter().chain(key.map(|key| group[0][key].clone())).chain(values).collect());
            }
        }

        let options = setup(backend, seed).stall_timeout(Duration::from_secs(120));
        let options = if seed % 3 == 1 { options.hide_f64() } else { options };
        let context = format!("seed {seed}: size {size}, slide {slide}, key {key:?}, {select:#?}\n{options:?}");
        let got = if seed % 2 == 0 {
            run(&query, &options, &rows, &mut rng).rows
        } else {
            run_across_snapshots(&query, &options, &rows, &mut rng)
        };
        assert_rows(&got, &expected, 1e-9, &context);
    }
}

/// The kernel merges the rows of a tile in many threads, and must still know which came first.
fn ties_go_to_the_earliest_row_of_a_long_batch(backend: Backend) {
    let schema = Schema::new([("key", Type::I32), ("n", Type::I32)]);
    let rows: Vec<Row> = (0..9000).map(|n| vec![Cell::Int(n % if n < 4500 { 2 } else { 40 }), Cell::Int(n)]).collect();
    let select = ["first(n)", "last(n)", "arg_min(n, key)", "arg_max(n, n // 3000)"];
    let query = Query::builder(&schema).window(Window::whole().by(["key"]).select(select)).filter("key < 3");
    let results = query.build().unwrap().open(&options(backend)).unwrap().collect([batch(&schema, &rows)]).unwrap();
    let results: Vec<String> = lines(&results).iter().map(|line| line.splitn(3, ',').last().unwrap().into()).collect();
    assert_eq!(results, ["0,0,8960,0,6000", "1,1,8961,1,6001", "2,4522,8962,4522,6002"]);
}

fn estimates_are_close_and_the_same_however_the_rows_come(backend: Backend) {
    let schema = Schema::new([("n", Type::I64), ("x", Type::F64)]);
    let mut rng = Rng::with_seed(1);
    let row = |_| vec![Cell::Int(rng.i64(-1 << 20..1 << 40)), Cell::Float((60.0 * rng.f64()).exp() - 1e6)];
    let rows: Vec<Row> = (0..6000).map(row).collect();
    let window = |select: [&str; 4]| Query::builder(&schema).window(Window::rows(3000).slide_rows(500).select(select));
    let exact = window(["count(DISTINCT x)", "quantile(n, 0.99)", "quantile(x, 0.1)", "quantile(x, 0.5)"]);
    let exact = run(&exact.build().unwrap(), &options(Backend::Cpu), &rows, &mut rng).rows;
    let select =
        ["approx_count_distinct(x)", "approx_quantile(n, 0.99)", "approx_quantile(x, 0.1)", "approx_quantile(x, 0.5)"];
    let query = window(select).build().unwrap();
    let estimates = run(&query, &options(Backend::Cpu), &rows, &mut rng).rows;
    assert!(estimates.len() == 12 && estimates != exact);
    for (estimates, exact) in estimates.iter().zip(&exact) {
        for (column, allowed) in (2..).zip([0.05, 0.004, 0.004, 0.004]) {
            let error = estimates[column].number() / exact[column].number() - 1.0;
            assert!(error.abs() <= allowed, "{estimates:?} for {exact:?}");
        }
    }
    let options = options(backend).stall_timeout(Duration::from_secs(120));
    assert_eq!(run_across_snapshots(&query, &options, &rows, &mut rng), estimates);
}

on_every_backend!(
    agree_with_their_definitions,
    ties_go_to_the_earliest_row_of_a_long_batch,
    estimates_are_close_and_the_same_however_the_rows_come
);

/// What a call gives for these values of `x`, and its type.
fn result(call: &str, ty: Type, values: &[Cell]) -> (String, Type) {
    let schema = Schema::new([("x", ty)]);
    let query = Query::builder(&schema).window(Window::whole().select([format!("{call} AS y")])).map(["y"]);
    let query = query.build().unwrap();
    let rows = batch(&schema, &values.iter().map(|value| vec![value.clone()]).collect::<Vec<_>>());
    let results = query.open(&options(Backend::Cpu)).unwrap().collect([rows]).unwrap();
    (lines(&results).concat(), query.output().fields()[0].ty)
}

#[test]
fn edge_cases_give_the_right_values_and_types() {
    let hundred: Vec<Cell> = (1..=100).map(Cell::Int).collect();
    let floats = |values: &[f64]| values.iter().copied().map(Cell::Float).collect::<Vec<_>>();
    let ints = |values: &[i64]| values.iter().copied().map(Cell::Int).collect::<Vec<_>>();
    let cases = [
        ("quantile_disc(x, 0.07)", Type::I32, hundred.clone(), "7", Type::I32),
        ("quantile_disc(x, 0)", Type::I32, hundred.clone(), "1", Type::I32),
        ("quantile_cont(x, 0.29)", Type::I32, hundred.clone(), "29.709999999999997", Type::F64),
        ("quantile_cont(x, -0.25)", Type::U32, ints(&[1, 2, 3, 4]), "3.25", Type::F64),
        ("median(DISTINCT x)", Type::I64, ints(&[1, 1, 1, 2]), "1.5", Type::F64),
        ("median(x)", Type::F32, floats(&[2.5, f64::NAN, -0.0, 1.0]), "1.75", Type::F32),
        ("isinf(median(x))", Type::F64, floats(&[1.0, f64::INFINITY, f64::INFINITY]), "true", Type::Bool),
        ("epoch_ns(median(x))", Type::Timestamp, ints(&[1, 4]), "3", Type::I64),
        ("epoch_ns(median(x))", Type::Timestamp, ints(&[-9 << 59, 9 << 59]), "0", Type::I64),
        ("median(x)", Type::Bool, ints(&[1, 0, 1]), "true", Type::Bool),
        ("median(x) IS NULL", Type::I32, vec![Cell::Null], "true", Type::Bool),
        ("approx_quantile(x, 0.5) IS NULL", Type::I32, vec![Cell::Null], "true", Type::Bool),
        ("approx_quantile(x, 0.5)", Type::I32, ints(&[100_001]), "100001", Type::I32),
        ("approx_quantile(x, 1)", Type::I64, ints(&[0, i64::MAX]), "9223372036854775807", Type::I64),
        ("approx_quantile(x, 0)", Type::I64, ints(&[0, i64::MIN + 1]), "-9223372036854775807", Type::I64),
        ("isinf(approx_quantile(x, 1))", Type::F64, floats(&[1.0, f64::MAX]), "false", Type::Bool),
        ("isnan(approx_quantile(x, 1))", Type::F32, floats(&[1.0, f64::NAN]), "true", Type::Bool),
        ("approx_quantile(DISTINCT x, 0.5)", Type::F32, floats(&[1.0, 1.0, 1001.0, 2e3]), "1001.0", Type::F64),
        ("approx_count_distinct(x)", Type::F64, floats(&[0.0, -0.0, f64::NAN, -f64::NAN]), "2", Type::I64),
        ("approx_count_distinct(x)", Type::String, vec![Cell::Null], "0", Type::I64),
        ("count_if(DISTINCT x > 1)", Type::I32, hundred.clone(), "1", Type::I64),
        ("median(100 // x) FILTER (WHERE x <> 0)", Type::I32, ints(&[0, 4]), "25.0", Type::F64),
        ("arg_min(100 // x, x) FILTER (WHERE x <> 0)", Type::I32, ints(&[0, 4]), "25", Type::I32),
        ("first('a') || last(x::VARCHAR)", Type::I32, hundred, "a100", Type::String),
        ("count_if(x = 1 OR x = 2) + sum(if(x = 3, 10, 0))", Type::I32, ints(&[1, 2, 3]), "12", Type::I64),
        ("bool_and(NULL) IS NULL", Type::I32, ints(&[1]), "true", Type::Bool),
    ];
    for (call, ty, values, expected, expected_type) in cases {
        assert_eq!(result(call, ty, &values), (expected.into(), expected_type), "{call}");
    }
}

#[test]
fn a_later_window_has_them_too() {
    let schema = Schema::new([("n", Type::I32)]);
    let rows: Vec<Row> = [5, 1, 5, 7, 1, 3].map(|n| vec![Cell::Int(n)]).into();
    let select = ["first(n)", "last(n::VARCHAR)", "arg_min(window_start, n)", "count(DISTINCT n)", "median(n)"];
    let query = Query::builder(&schema).window(Window::rows(1).select(["max(n) AS n"]));
    let query = query.window(Window::rows(5).slide_rows(3).select(select)).build().unwrap();
    let results = query.open(&options(Backend::Cpu)).unwrap().collect([batch(&schema, &rows)]).unwrap();
    assert_eq!(lines(&results), ["0,5,5,1,1,3,5.0", "3,8,7,3,4,3,3.0"]);
}

#[test]
fn only_the_exact_ones_grow_with_their_input() {
    let saved_bytes = |call: &str, rows: i64| {
        let schema = Schema::new([("n", Type::I64)]);
        let query = Query::builder(&schema).window(Window::whole().select([call])).build().unwrap();
        let mut stream = query.open(&options(Backend::Cpu)).unwrap();
        let values: Vec<Row> = (0..rows).map(|n| vec![Cell::Int(1_000_000 + n * 1_000_000 / rows)]).collect();
        stream.feed(&batch(&schema, &values), |_| Ok(())).unwrap();
        stream.snapshot(|_| Ok(())).unwrap().to_bytes().len()
    };
    for call in ["approx_count_distinct(n)", "approx_quantile(n, 0.5)"] {
        assert_eq!(saved_bytes(call, 2000), saved_bytes(call, 20_000), "{call}");
    }
    assert_eq!(saved_bytes("median(n)", 3000) - saved_bytes("median(n)", 2000), 1000 * 24);
}

#[test]
fn a_call_that_makes_no_sense_is_refused_with_advice() {
    let cases = [
        ("quantile_cont(x)", "a value and a fraction"),
        ("quantile_cont(x, 99)", "a constant from 0 to 1"),
        ("quantile_cont(x, level)", "a constant from 0 to 1"),
        ("quantile_disc(x, NULL)", "a constant from 0 to 1"),
        ("quantile_cont(word, 0.5)", "takes numbers or timestamps, not string"),
        ("approx_quantile(ts, 0.5)", "`quantile_disc` takes any type"),
        ("percentile_cont(0.5)", "WITHIN GROUP (ORDER BY x)"),
        ("median(x) WITHIN GROUP (ORDER BY x)", "takes no WITHIN GROUP"),
        ("bool_or(small)", "takes true or false, not i32"),
        ("arg_min(x)", "the value to compare rows by"),
        ("arg_min(x, ts ORDER BY big)", "leave out ORDER BY"),
        ("first(x ORDER BY ts, big)", "one key in its ORDER BY"),
        ("first(x) IGNORE NULLS", "FILTER (WHERE x IS NOT NULL)"),
        ("count(DISTINCT word, small)", "one column or expression"),
        ("median(max(x))", "not inside another aggregate"),
    ];
    for (call, advice) in cases {
        let error = query(Window::whole().select([call])).unwrap_err().to_string();
        assert!(error.contains(advice), "{call}: {error}");
    }
}
