//! Particular windows: what follows them, when they close, and their limits.

use std::time::Duration;

use ringmill::table::{Batch, Column, Event, Lookup, Query, QueryBuilder, Schema, Type, Window};
use ringmill::{Backend, Error, ErrorKind, Mode};

use super::{Cell, SECOND, lines, options, rows_of};

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn events(times: impl IntoIterator<Item = i64>, key: impl Fn(i64) -> i64, value: impl Fn(i64) -> f32) -> Batch {
    let times: Vec<i64> = times.into_iter().collect();
    let columns = [
        Column::timestamps(times.iter().map(|time| time * SECOND).collect()),
        times.iter().map(|&time| key(time)).collect::<Vec<_>>().into(),
        times.iter().map(|&time| value(time)).collect::<Vec<_>>().into(),
    ];
    Batch::new(&Schema::new([("ts", Type::Timestamp), ("key", Type::I64), ("value", Type::F32)]), columns).unwrap()
}

fn over(rows: &Batch) -> QueryBuilder {
    Query::builder(rows.schema()).time("ts")
}

fn results(backend: Backend, query: QueryBuilder, rows: Batch) -> ringmill::Result<Vec<String>> {
    query.build()?.open(&options(backend))?.collect([rows]).map(|results| lines(&results))
}

fn stages_follow_a_window(backend: Backend) {
    let rows = events(0..40, |time| time % 3, |time| time as f32);
    let names = Batch::new(
        &Schema::new([("key", Type::I32), ("name", Type::String)]),
        [vec![0, 1].into(), vec!["a", "b"].into()],
    );
    let query = over(&rows)
        .window(Window::time(seconds(10)).by(["key"]).select([
            "key",
            "sum(value) / count(*) AS mean",
            "count(*) FILTER (WHERE value > 4) AS n",
        ]))
        .lookup(Lookup::new(names.unwrap(), ["key"]))
        .filter("mean > 4.2")
        .window(Window::time(seconds(20)).by(["upper(name) AS name"]).select(["sum(n) AS n", "max(mean) AS most"]))
        .window(Window::rows(3).select(["min(name)", "sum(n)", "avg(most)"]));
    assert_eq!(results(backend, query, rows).unwrap(), ["0,3,A,16,21.333333333333332", "3,6,B,6,34.0"]);
}

#[test]
fn a_second_window_can_count_the_keys_of_one_that_slides() {
    let rows = events(0..6, |time| time / 2, |_| 0.0);
    let query = over(&rows)
        .window(Window::time(seconds(4)).slide(seconds(2)).by(["key"]).select(["count(*)"]))
        .window(Window::time(seconds(2)).by(["window_end AS ends"]).select(["count(key) AS keys"]))
        .map(["epoch(ends)", "keys"]);
    assert_eq!(results(Backend::Cpu, query, rows).unwrap(), ["2.0,1", "4.0,2", "6.0,2", "8.0,1"]);
}

#[test]
fn results_with_long_texts_come_a_few_at_a_time() {
    let texts: Vec<String> = (0..100).map(|number| format!("{number:03}{}", "x".repeat(50_000))).collect();
    let columns = [texts.iter().map(String::as_str).collect::<Vec<_>>().into(), Vec::from_iter(0..100).into()];
    let rows = Batch::new(&Schema::new([("text", Type::String), ("n", Type::I32)]), columns).unwrap();
    for (key, select, column) in [("text", "count(*)", 2), ("n", "max(text)", 3)] {
        let query = Query::builder(rows.schema()).window(Window::whole().by([key]).select([select])).build().unwrap();
        let mut stream = query.open(&options(Backend::Cpu)).unwrap();
        stream.feed(&rows, |_| Ok(())).unwrap();
        let mut given = Vec::new();
        let sink = |event| {
            let Event::Rows(results) = event else { panic!("{event:?}") };
            assert!(results.len() <= 21, "{} rows", results.len());
            given.extend(results.columns()[column].iter().map(|value| value.to_string()));
            Ok(())
        };
        stream.finish(sink).unwrap();
        assert!(given == texts);
    }
}

fn a_window_closes_as_soon_as_its_bound_is_reached(backend: Backend) {
    let at = |time| events([time], |_| 0, |_| 1.0);
    let query = over(&at(0)).lateness(seconds(2)).filter("ts < '1970-01-01 00:00:11'");
    let query = query.window(Window::time(seconds(10)).select(["count(*)"])).build().unwrap();
    let mut stream = query.open(&options(backend)).unwrap();
    let closed_by = [0, 11, 9, 12].map(|time| {
        let mut closed = Vec::new();
        let mut sink = |event| {
            closed.extend(if let Event::Rows(rows) = event { lines(&rows) } else { panic!("{event:?}") });
            Ok(())
        };
        stream.feed(&at(time), &mut sink).and_then(|()| stream.drain(&mut sink)).unwrap();
        closed.concat()
    });
    assert_eq!(closed_by, ["", "", "", "1970-01-01T00:00:00Z,1970-01-01T00:00:10Z,2"]);
}

fn float_sums_do_not_drift(backend: Backend) {
    let rows = events(0..30_000, |_| 0, |time| if time < 100 { 1e12 } else { 0.1 });
    let query = over(&rows).window(Window::time(seconds(1000)).slide(seconds(1)).select(["sum(value) AS total"]));
    let query = query.filter("window_start >= '1970-01-01 00:01:40' AND window_end <= '1970-01-01 08:20:00'");
    let query = query.window(Window::whole().select(["count(*)", "min(total)", "max(total)"]));
    let exact = 1000.0 * f64::from(0.1f32);
    assert_eq!(results(backend, query, rows).unwrap(), [format!("null,null,28901,{exact},{exact}")]);
}

fn state_is_freed_and_its_limit_is_an_error(backend: Backend) {
    let rows = events(0..100_000, |time| time, |_| 1.0);
    let counted = |window: Window| {
        over(&rows).window(window.by(["key"]).max_groups(10_000)).window(Window::whole().select(["count(*)"]))
    };
    assert_eq!(
        results(backend, counted(Window::time(seconds(20)).slide(seconds(10))), rows.clone()).unwrap(),
        ["null,null,200000"]
    );
    let error = results(backend, counted(Window::whole()), rows).unwrap_err();
    assert!(error.to_string().contains("over 10000 pairs of key and pane are open: raise `max_groups`"), "{error}");
}

fn a_million_keys_stay_apart(backend: Backend) {
    let rows = events(0..1_200_000, |time| (time % 1_000_000) << 32, |_| 1.0);
    let query = over(&rows).window(Window::whole().by(["key"]).select(["count(*) AS n"]));
    let query = query.window(Window::whole().by(["n"]).select(["count(*)"]));
    assert_eq!(results(backend, query, rows).unwrap(), ["null,null,1,800000", "null,null,2,200000"]);
}

fn a_sum_beyond_64_bits_is_an_error_after_the_earlier_results(backend: Backend) {
    let rows = events(0..8, |time| [i64::MAX, i64::MAX, -i64::MAX, -1, 1, i64::MAX, 0, 0][time as usize], |_| 0.0);
    let query = over(&rows).window(Window::rows(4).select(["sum(key)"])).build().unwrap();
    let mut stream = query.open(&options(backend)).unwrap();
    let mut seen = Vec::new();
    let mut sink = |event| {
        seen.extend(if let Event::Rows(rows) = event { lines(&rows) } else { panic!("{event:?}") });
        Ok(())
    };
    let error = stream.feed(&rows, &mut sink).and_then(|()| stream.finish(&mut sink)).unwrap_err();
    assert!(error.to_string().contains("a sum overflows i64"), "{error}");
    assert_eq!(seen, [format!("0,4,{}", i64::MAX - 1)]);
}

fn disorder_without_lateness_names_the_key_and_ends_the_stream(backend: Backend) {
    let rows = events([5, 5, 4], |_| 1, |_| 2.0);
    let mut stream = over(&rows).build().unwrap().open(&options(backend)).unwrap();
    let error = stream.collect([rows.clone()]).unwrap_err().to_string();
    assert!(
        error.starts_with("row 3 (1970-01-01T00:00:04Z, 1, 2.0): the row is out of order")
            && error.contains("`lateness`")
    );
    assert_eq!(stream.feed(&rows, |_| Ok(())).unwrap_err().to_string(), error);
}

fn late_rows_pass_where_there_is_no_window(backend: Backend) {
    let rows = events([5, 1, 6], |time| time, |_| 0.0);
    let mut stream = over(&rows).lateness(seconds(1)).map(["key"]).build().unwrap().open(&options(backend)).unwrap();
    assert_eq!(lines(&stream.collect([rows.clone()]).unwrap()), ["5", "1", "6"]);
    assert_eq!(stream.counts().late, 1);
    assert_eq!(stream.collect([rows]).map_err(|error: Error| error.kind()), Err(ErrorKind::Closed));
}

fn windows_that_close_on_a_second_thread_keep_their_order_and_heed_the_sink(backend: Backend) {
    const KEYS: i64 = 300;
    const PANES: i64 = 1000;
    // The last row brings every key into the open windows, which then all close together.
    let rows = events((0..KEYS).chain([KEYS + 1]), |time| time % KEYS, |_| 0.0);
    let window = Window::time(seconds(1000)).slide(seconds(1)).by(["key"]).select(["count(*)"]);
    let query = over(&rows).window(window).build().unwrap();
    let results = query.open(&options(backend)).unwrap().collect([rows.clone()]).unwrap();
    let expected = (1..=KEYS + 1 + PANES).flat_map(|end| {
        let count = move |key| {
            [key]
                .into_iter()
                .chain((key == 1).then_some(KEYS + 1))
                .filter(|time| (end - PANES..end).contains(time))
                .count()
        };
        (0..KEYS).map(move |key| (end, key, count(key))).filter(|(.., count)| *count > 0)
    });
    let line = |(end, key, count): (i64, i64, usize)| [end * SECOND, key, count as i64].map(Cell::Int).to_vec();
    assert!(rows_of(&results).map(|row| row[1..].to_vec()).eq(expected.map(line)));

    let mut stream = query.open(&options(backend)).unwrap();
    stream.feed(&rows, |_| Ok(())).and_then(|()| stream.drain(|_| Ok(()))).unwrap();
    let error = stream.finish(|_| Err(Error::new(ErrorKind::Closed, "the disk is full"))).unwrap_err();
    assert!(error.to_string().contains("the disk is full"), "{error}");
}

on_every_backend!(
    windows_that_close_on_a_second_thread_keep_their_order_and_heed_the_sink,
    stages_follow_a_window,
    a_window_closes_as_soon_as_its_bound_is_reached,
    float_sums_do_not_drift,
    state_is_freed_and_its_limit_is_an_error,
    a_million_keys_stay_apart,
    a_sum_beyond_64_bits_is_an_error_after_the_earlier_results,
    disorder_without_lateness_names_the_key_and_ends_the_stream,
    late_rows_pass_where_there_is_no_window,
);

#[test]
#[ignore = "needs an adapter"]
fn both_modes_sum_floats_to_the_same_bits() {
    let rows = events(0..20_000, |time| time % 7, |time| (time as f32).sin() * 1.3f32.powi(time as i32 % 200));
    let query = over(&rows)
        .window(Window::time(seconds(9000)).by(["key"]).select(["sum(value)", "stddev(value)"]))
        .build()
        .unwrap();
    let [resident, launched] = [Mode::Persistent, Mode::PerBatch]
        .map(|mode| query.open(&options(Backend::Gpu).mode(mode)).unwrap().collect([rows.clone()]).unwrap());
    assert_eq!((resident.len(), &resident), (21, &launched));
}
