//! Moving a quiet stream's clock.

use std::time::Duration;

use ringmill::table::{Batch, Column, Query, Schema, Snapshot, Type, Window};
use ringmill::{Backend, ErrorKind, Options};

use super::{Cell, Outcome, SECOND};

#[test]
fn a_clock_that_was_moved_closes_windows_and_makes_rows_late_even_after_a_restore() {
    let schema = Schema::new([("ts", Type::Timestamp)]);
    let at =
        |seconds: [i64; 2]| Batch::new(&schema, [Column::timestamps(seconds.map(|s| s * SECOND).to_vec())]).unwrap();
    let window = Window::time(Duration::from_secs(10)).select(["count(*)"]);
    let query = Query::builder(&schema).time("ts").lateness(Duration::from_secs(1)).window(window).build().unwrap();
    let options = Options::new().backend(Backend::Cpu);
    let mut outcome = Outcome::default();
    let mut stream = query.open(&options).unwrap();
    assert_eq!(stream.event_time(), None);
    stream.feed(&at([1, 2]), outcome.sink()).unwrap();
    for (time, results) in [(11 * SECOND - 1, 0), (11 * SECOND, 1), (0, 1)] {
        stream.advance_to(time, outcome.sink()).unwrap();
        assert_eq!(outcome.rows.len(), results);
    }

    let snapshot = Snapshot::from_bytes(&stream.snapshot(outcome.sink()).unwrap().to_bytes()).unwrap();
    let mut stream = query.restore(&options, &snapshot).unwrap();
    assert_eq!(stream.event_time(), Some(11 * SECOND));
    stream.feed(&at([9, 10]), outcome.sink()).unwrap();
    stream.finish(outcome.sink()).unwrap();
    let counts: Vec<_> = outcome.rows.iter().map(|row| row[2].clone()).collect();
    assert!(matches!(counts[..], [Cell::Int(2), Cell::Int(1)]) && outcome.late.len() == 1, "{outcome:?}");

    let mut timeless = Query::builder(&schema).build().unwrap().open(&options).unwrap();
    assert_eq!(timeless.advance_to(0, |_| Ok(())).unwrap_err().kind(), ErrorKind::Pipeline);
}
