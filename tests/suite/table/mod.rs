//! Queries over rows, held against naive definitions that share no code with the engine.

mod aggregates;
#[cfg(feature = "arrow")]
mod arrow;
mod clock;
mod counters;
mod errors;
mod expressions;
mod few_groups;
mod growth;
mod joins;
mod lookups;
mod naive;
mod over;
mod over_reference;
mod random_expressions;
mod random_windows;
mod sessions;
mod snapshots;
mod statement_errors;
mod statements;
mod stored_statement;
mod sums;
mod text_functions;
mod validity;
mod width;
mod window_joins;
mod windows;

use fastrand::Rng;
use ringmill::table::{Batch, Column, Counts, Event, Query, Schema, Type, Value};
use ringmill::{Backend, Mode, Options};

use crate::setups::{matrix, options, random_cut};
use naive::Cell;

const SECOND: i64 = 1_000_000_000;

type Row = Vec<Cell>;

fn batch(schema: &Schema, rows: &[Row]) -> Batch {
    let columns = schema.fields().iter().enumerate().map(|(place, field)| {
        let mut column = Column::new(field.ty);
        for row in rows {
            let value = match (&row[place], field.ty) {
                (Cell::Int(x), Type::Bool) => Value::Bool(*x != 0),
                (Cell::Int(x), Type::I32) => Value::I32(*x as i32),
                (Cell::Int(x), Type::U32) => Value::U32(*x as u32),
                (Cell::Int(x), Type::I64) => Value::I64(*x),
                (Cell::Int(x), _) => Value::Timestamp(*x),
                (Cell::Float(x), Type::F32) => Value::F32(*x as f32),
                (Cell::Float(x), _) => Value::F64(*x),
                (Cell::Text(text), _) => Value::String(text),
                _ => Value::Null,
            };
            column.push(value).unwrap();
        }
        column
    });
    Batch::new(schema, columns).unwrap()
}

fn rows_of(batch: &Batch) -> impl Iterator<Item = Row> {
    let cell = |value| match value {
        Value::Null => Cell::Null,
        Value::Bool(x) => Cell::Int(x.into()),
        Value::I32(x) => Cell::Int(x.into()),
        Value::U32(x) => Cell::Int(x.into()),
        Value::I64(x) | Value::Timestamp(x) => Cell::Int(x),
        Value::F32(x) => Cell::Float(x.into()),
        Value::F64(x) => Cell::Float(x),
        other => Cell::Text(other.to_string()),
    };
    (0..batch.len()).map(move |row| batch.row(row).into_iter().map(cell).collect())
}

/// A row as its values, apart by commas.
pub fn lines(batch: &Batch) -> Vec<String> {
    (0..batch.len()).map(|row| batch.row(row).iter().map(Value::to_string).collect::<Vec<_>>().join(",")).collect()
}

#[derive(Debug, Default)]
struct Outcome {
    rows: Vec<Row>,
    late: Vec<Row>,
    /// Each bad row's number, and how many results came before it.
    bad: Vec<(u64, usize)>,
    counts: Counts,
}

impl Outcome {
    fn sink(&mut self) -> impl FnMut(Event) -> ringmill::Result<()> {
        |event| {
            match event {
                Event::Rows(rows) => self.rows.extend(rows_of(&rows)),
                Event::Late(rows) | Event::LateFrom { rows, .. } => self.late.extend(rows_of(&rows)),
                Event::Bad(bad) => self.bad.push((bad.row, self.rows.len())),
                _ => unreachable!(),
            }
            Ok(())
        }
    }
}

/// Runs rows through a query, cut at random, and flips the mode now and then where that is possible.
fn run(query: &Query, options: &Options, rows: &[Row], rng: &mut Rng) -> Outcome {
    let mut stream = query.open(options).unwrap();
    let mut outcome = Outcome::default();
    for rows in random_cut(rows, 1, rng) {
        stream.feed(&batch(query.input(), rows), outcome.sink()).unwrap();
        if rng.u8(..8) == 0 && stream.control().info().can_persist {
            stream.control().set_mode([Mode::PerBatch, Mode::Persistent][rng.usize(..2)]).unwrap();
        }
    }
    stream.finish(outcome.sink()).unwrap();
    Outcome { counts: stream.counts(), ..outcome }
}

/// Each seed takes the next of the conformance matrix's setups, or the defaults.
fn setup(backend: Backend, seed: u64) -> Options {
    let setups: Vec<_> = [options(backend)].into_iter().chain(matrix(backend)).collect();
    setups[seed as usize % setups.len()].clone()
}

fn seeds(backend: Backend, on_gpu: u64, on_cpu: u64) -> std::ops::Range<u64> {
    crate::setups::seeds(if backend == Backend::Gpu { on_gpu } else { on_cpu })
}

#[track_caller]
fn assert_rows(got: &[Row], expected: &[Row], tolerance: f64, context: &str) {
    for (number, (got, expected)) in got.iter().zip(expected).enumerate() {
        let differs = |(a, b): (&Cell, &Cell)| !a.is_near(b, tolerance);
        let column = got.iter().zip(expected).position(differs);
        assert!(
            column.is_none() && got.len() == expected.len(),
            "row {number}, column {column:?}:\n     got {got:?}\nexpected {expected:?}\n{context}"
        );
    }
    assert_eq!(got.len(), expected.len(), "rows\n{context}");
}
