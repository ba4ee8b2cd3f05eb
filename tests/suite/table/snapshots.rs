//! Streams that are saved and restored, held against unbroken ones.

use std::time::Duration;

use fastrand::Rng;
use ringmill::table::{Batch, Column, Lookup, Query, QueryBuilder, Schema, Snapshot, Type, Window};
use ringmill::{Backend, ErrorKind, Mode, Options};

use super::random_windows::{NAMES, TYPES, rows};
use super::{Outcome, SECOND, assert_rows, batch, lines, seeds, setup};
use crate::setups::{options, random_cut};

fn sizes(factors: [i32; 2]) -> Lookup {
    let schema = Schema::new([("small", Type::I32), ("factor", Type::I32)]);
    Lookup::new(Batch::new(&schema, [vec![0, 1].into(), factors.to_vec().into()]).unwrap(), ["small"])
}

fn random_query(seed: u64, rng: &mut Rng) -> Query {
    let slide = rng.choice([7, 50, 400]).unwrap();
    let nanoseconds = Duration::from_nanos;
    let size = rng.choice([slide, 9 * slide, 3 * slide + 5, slide / 2 + 1]).unwrap();
    let of_time = Window::time(nanoseconds(size)).slide(nanoseconds(slide));
    let of_rows = Window::rows(size).slide_rows(slide);
    let keys = ["word", "level", "factor"].into_iter().filter(|_| rng.bool());
    let select = ["count(*) AS n", "sum(big)", "avg(x * 0.1) AS mean", "stddev(x)", "min(word)", "max(level)"];
    let first = [&of_rows, &of_time, &of_time, &Window::whole()][seed as usize % 4].clone().by(keys).select(select);
    let mut query = Query::builder(&Schema::new(NAMES.into_iter().zip(TYPES))).time("ts");
    if let Some(lateness) = rng.choice([None, Some(10), Some(100)]).unwrap() {
        query = query.lateness(nanoseconds(lateness));
    }
    let query = query.filter("1000 // (big % 97) IS DISTINCT FROM 10").lookup(sizes([2, 3]).left());
    let second = if seed % 4 == 1 { Window::time(nanoseconds(3 * size)).slide(nanoseconds(size)) } else { of_rows };
    match seed % 5 {
        4 => query,
        1 | 2 => query.window(first).window(second.select(["sum(n)", "sum(mean)"])),
        _ => query.window(first),
    }
    .build()
    .unwrap()
}

/// Before each batch for which `moves` gives options, the stream goes through bytes to a new engine.
fn run(query: &Query, first: &Options, batches: &[Batch], mut moves: impl FnMut(usize) -> Option<Options>) -> Outcome {
    let mut stream = query.open(first).unwrap();
    let mut outcome = Outcome::default();
    for (number, batch) in batches.iter().enumerate() {
        if let Some(options) = moves(number) {
            let snapshot = Snapshot::from_bytes(&stream.snapshot(outcome.sink()).unwrap().to_bytes()).unwrap();
            assert_eq!(snapshot.counts(), stream.counts());
            stream = query.restore(&options, &snapshot).unwrap();
        }
        stream.feed(batch, outcome.sink()).unwrap();
    }
    stream.finish(outcome.sink()).unwrap();
    Outcome { counts: stream.counts(), ..outcome }
}

fn restored_streams_give_what_unbroken_ones_do(backend: Backend) {
    let cpu = options(Backend::Cpu).mode(Mode::PerBatch).slots(2);
    for seed in seeds(backend, 1, 6) {
        let mut rng = Rng::with_seed(seed);
        let query = random_query(seed, &mut rng);
        let rows = rows(&mut rng);
        let batches = rows[..1500].chunks(500).flat_map(|rows| random_cut(rows, 1, &mut rng));
        let batches: Vec<_> = batches.map(|rows| batch(query.input(), rows)).collect();
        let unbroken = run(&query, &cpu, &batches, |_| None);

        // With the same slots, not a bit differs. Other slots round their sums differently.
        let cuts = [(); 3].map(|()| rng.usize(1..batches.len()));
        let first = *cuts.iter().min().unwrap();
        let last = *cuts.iter().max().unwrap();
        let in_place = |number| cuts.contains(&number).then(|| cpu.clone());
        let elsewhere = |number| match number {
            // A software driver compiles the kernel in its first dispatch, which is slow on a busy machine.
            _ if number == first => Some(setup(backend, seed + 1).stall_timeout(Duration::from_secs(120))),
            _ => (number == last).then(|| cpu.clone()),
        };
        let outcomes = [(run(&query, &cpu, &batches, in_place), 0.0), (run(&query, &cpu, &batches, elsewhere), 1e-8)];
        for (outcome, tolerance) in outcomes {
            let context = format!("seed {seed}: {query:?}");
            assert!(!unbroken.rows.is_empty() && !unbroken.bad.is_empty(), "{context}");
            assert_rows(&outcome.rows, &unbroken.rows, tolerance, &context);
            assert_rows(&outcome.late, &unbroken.late, 0.0, &context);
            assert_eq!((&outcome.bad, outcome.counts), (&unbroken.bad, unbroken.counts), "{context}");
        }
    }
}

on_every_backend!(restored_streams_give_what_unbroken_ones_do);

const FIXTURE: &[u8] = include_bytes!("../../fixtures/query-snapshot-format-1.bin");

fn schema() -> Schema {
    Schema::new([("ts", Type::Timestamp), ("word", Type::String), ("small", Type::I32)])
}

fn window() -> Window {
    let select = ["count(*)", "sum(y)", "sum(y / 4)", "var_pop(y)", "min(y)", "max(word)"];
    Window::time(Duration::from_secs(30)).slide(Duration::from_secs(10)).by(["word", "small"]).select(select)
}

fn before_the_window(lateness: u64, table: Lookup) -> QueryBuilder {
    let query = Query::builder(&schema()).time("ts").lateness(Duration::from_secs(lateness));
    query.filter("word <> 'z'").lookup(table).map(["*", "factor * second(ts) AS y"])
}

fn at(seconds: &[i64]) -> Batch {
    let times = Column::timestamps(seconds.iter().map(|time| time * SECOND).collect());
    let rows = seconds.len();
    Batch::new(&schema(), [times, vec!["a"; rows].into(), vec![0; rows].into()]).unwrap()
}

#[test]
fn a_snapshot_of_format_1_goes_on() {
    // It was taken after rows at 1, 11, 21 and 36 s, when the windows up to [0, 30) had closed.
    let query = before_the_window(5, sizes([2, 3])).window(window().max_groups(10)).build().unwrap();
    let mut stream = query.restore(&options(Backend::Cpu), &Snapshot::from_bytes(FIXTURE).unwrap()).unwrap();
    assert_eq!(stream.snapshot(|_| Ok(())).unwrap().to_bytes(), FIXTURE, "the same state is saved as the same bytes");
    let results = lines(&stream.collect([at(&[30, 31])]).unwrap());
    let values: Vec<_> = results.iter().map(|line| &line[14..]).collect();
    let expected = [
        "00:10Z,1970-01-01T00:00:40Z,a,0,4,198,49.5,368.75,22,a",
        "00:20Z,1970-01-01T00:00:50Z,a,0,3,176,44.0,155.55555555555554,42,a",
        "00:30Z,1970-01-01T00:01:00Z,a,0,2,134,33.5,25.0,62,a",
    ];
    assert_eq!(values, expected);
    assert_eq!((stream.counts().rows_in, stream.counts().rows_out, stream.counts().late), (6, 6, 1));
}

#[test]
fn another_query_another_table_and_damage_are_refused_by_name() {
    let snapshot = Snapshot::from_bytes(FIXTURE).unwrap();
    let usual = || before_the_window(5, sizes([2, 3]));
    let others = [
        (before_the_window(6, sizes([2, 3])).window(window()), "its `lateness` was 5s, and is now 6s"),
        (before_the_window(5, sizes([2, 4])).window(window()), "its lookup table of stage 2 was 2 rows"),
        (before_the_window(5, sizes([2, 3]).left()).window(window()), "its stage 2 was lookup inner"),
        (usual().window(window().slide(Duration::from_secs(5))), "is now window of 30s every 5s"),
        (usual().window(window().by(["word"])), "its stage 4 was"),
        (usual(), "and is now absent"),
        (usual().window(window()).filter("true"), "its stage 5 was absent"),
        (Query::builder(&Schema::new([("ts", Type::I64)])), "its input was (`ts` timestamp,"),
    ];
    for (query, named) in others {
        let error = query.build().unwrap().restore(&options(Backend::Cpu), &snapshot).unwrap_err();
        assert!(error.kind() == ErrorKind::Snapshot && error.to_string().contains(named), "{error:?}");
    }
    for at in 0..FIXTURE.len() {
        let mut flipped = FIXTURE.to_vec();
        flipped[at] ^= 1 << (at % 8);
        for damaged in [&flipped[..], &FIXTURE[..at]] {
            assert_eq!(Snapshot::from_bytes(damaged).unwrap_err().kind(), ErrorKind::Snapshot);
        }
    }
}
