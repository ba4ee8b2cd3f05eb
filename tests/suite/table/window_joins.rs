//! Window joins that fill whole slots, from a statement to its results.

use fastrand::Rng;
use ringmill::table::{Query, Schema, Source, Type};
use ringmill::{Backend, GpuKind, Mode, Options};

use super::naive::Cell;
use super::{Outcome, Row, SECOND, assert_rows, batch, run};
use crate::setups::options;

on_every_backend!(large_windows_are_joined_by_key, large_windows_are_joined_by_a_comparison);

/// Rows are numbered, and have a key and a load. Each window has `per_window` of them.
fn random_rows(count: i64, per_window: i64, keys: i64, rng: &mut Rng) -> Vec<[i64; 4]> {
    let mut row = |number| [number * SECOND / per_window, number, rng.i64(0..keys), rng.i64(0..1000)];
    (0..count).map(&mut row).collect()
}

/// Joins the even rows with the odd ones.
fn query(kind: &str, condition: &str) -> Query {
    let schema = Schema::new([("ts", Type::Timestamp), ("n", Type::I64), ("k", Type::I32), ("load", Type::I32)]);
    let side = |parity| format!("(SELECT * FROM TUMBLE(input, ts, INTERVAL 1 SECOND) WHERE n % 2 = {parity})");
    let statement = format!(
        "SELECT a.n AS a, b.n AS b FROM {} a {kind} JOIN {} b \
         ON a.window_start = b.window_start AND a.window_end = b.window_end AND {condition}",
        side(0),
        side(1)
    );
    let query = Query::sql(&statement).source(Source::new("input", &schema).time("ts")).build().unwrap();
    assert!(query.explain().iter().any(|line| line.contains("a kernel probes")), "{:#?}", query.explain());
    query
}

fn setups(backend: Backend) -> Vec<Options> {
    if backend == Backend::Cpu {
        return vec![options(backend)];
    }
    vec![options(backend).mode(Mode::Persistent), options(backend).like(GpuKind::H100).mode(Mode::PerBatch)]
}

fn cells(rows: &[[i64; 4]]) -> Vec<Row> {
    rows.iter().map(|row| row.map(Cell::Int).into()).collect()
}

fn large_windows_are_joined_by_key(backend: Backend) {
    let mut rng = Rng::with_seed(1);
    let rows = random_rows(24_000, 16_000, 8000, &mut rng);
    let mut by_key = std::collections::HashMap::<_, Vec<i64>>::new();
    for &[time, number, key, _] in rows.iter().skip(1).step_by(2) {
        by_key.entry((time / SECOND, key)).or_default().push(number);
    }
    let mut expected = Vec::new();
    for &[time, number, key, _] in rows.iter().step_by(2) {
        match by_key.get(&(time / SECOND, key)) {
            Some(matches) => expected.extend(matches.iter().map(|&other| vec![Cell::Int(number), Cell::Int(other)])),
            None => expected.push(vec![Cell::Int(number), Cell::Null]),
        }
    }
    let query = query("LEFT", "a.k = b.k");
    for options in setups(backend) {
        assert_rows(&run(&query, &options, &cells(&rows), &mut rng).rows, &expected, 0.0, &format!("{options:?}"));
    }
}

fn large_windows_are_joined_by_a_comparison(backend: Backend) {
    let rows = random_rows(2000, 1600, 1, &mut Rng::with_seed(2));
    let mut expected = Vec::new();
    for a in rows.iter().step_by(2) {
        let matches = rows.iter().skip(1).step_by(2).filter(|b| a[0] / SECOND == b[0] / SECOND && a[3] > b[3] + 900);
        expected.extend(matches.map(|b| vec![Cell::Int(a[1]), Cell::Int(b[1])]));
    }
    let query = query("INNER", "a.load > b.load + 900");
    for options in setups(backend) {
        let mut stream = query.open(&options).unwrap();
        let mut outcome = Outcome::default();
        stream.feed(&batch(query.input(), &cells(&rows)), outcome.sink()).unwrap();
        stream.drain(outcome.sink()).unwrap();
        let in_first_window = expected.partition_point(|pair| matches!(pair[0], Cell::Int(..1600)));
        assert_eq!(outcome.rows.len(), in_first_window);
        stream.finish(outcome.sink()).unwrap();
        assert_rows(&outcome.rows, &expected, 0.0, &format!("{options:?}"));
    }
}
