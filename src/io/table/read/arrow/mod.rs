//! Arrow IPC and Parquet, which both arrive as Arrow's record batches.

mod footer;
mod guard;
mod ipc;
mod live;
mod pages;

use std::time::Instant;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema};

use super::cell::Cell;
use super::input::Input;
use super::records::{Records, Step};
use super::{ReadOptions, names};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::table::Format;
use crate::io::table::format::{ARROW_FILE_MAGIC, OLD_FEATHER_MAGIC};
use crate::table::Type;
use crate::table::arrow::{ArrayReader, Datum, Getter, getter};
use guard::{Decoded, RESAVE, decoded};
use ipc::Messages;
use live::LiveBatches;
use pages::Parquet;

struct SelectedColumn {
    name: String,
    ty: Type,
    /// Its place in a batch.
    place: usize,
    get: Getter,
}

enum BatchSource {
    Stored(Box<dyn Iterator<Item = Decoded<RecordBatch>>>),
    Live(LiveBatches),
}

pub struct Batches {
    name: String,
    format: Format,
    batches: BatchSource,
    fields: Vec<SelectedColumn>,
    stored: Vec<ArrayReader>,
    /// The rows of the current batch, and how many of them have been given.
    rows: usize,
    given: usize,
    row_bytes: usize,
    place: u64,
    total_rows: Option<u64>,
    notes: Vec<String>,
}

/// The declared fields, or else every column that can be read.
fn choose(schema: &Schema, reading: &ReadOptions, file: &str, notes: &mut Vec<String>) -> Result<Vec<SelectedColumn>> {
    let names: Vec<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
    let places = match &reading.fields {
        Some(fields) => names::places(fields, &names, file)?,
        None => (0..names.len()).collect(),
    };
    let mut chosen = Vec::new();
    for place in places {
        let name = names[place].clone();
        let stored = schema.field(place).data_type();
        let about = format!("column `{name}` of {file} is {stored}");
        match (getter(stored), reading.fields.is_some()) {
            (None, true) => return Err(error!(Io, "{about}, which no field can hold: take it out of `fields`")),
            (None, false) => notes.push(format!("{about}, which no field can hold, so it is left out")),
            (Some((ty, get)), is_declared) => {
                if !is_declared
                    && ty == Type::F64
                    && matches!(stored, DataType::Decimal64(16.., _) | DataType::Decimal128(16.., _))
                {
                    notes.push(format!("{about}, and is read as f64: declare it a string to keep over 15 digits"));
                }
                chosen.push(SelectedColumn { name, ty, place, get });
            }
        }
    }
    Ok(chosen)
}

impl Batches {
    /// The rows of one batch, whose places count on from `rows_before`.
    pub fn in_memory(name: &str, records: RecordBatch, reading: &ReadOptions, rows_before: u64) -> Result<Self> {
        let mut notes = Vec::new();
        Ok(Self {
            name: name.into(),
            format: Format::Arrow,
            fields: choose(records.schema_ref(), reading, name, &mut notes)?,
            batches: BatchSource::Stored(Box::new(std::iter::once(Ok(records)))),
            stored: Vec::new(),
            rows: 0,
            given: 0,
            row_bytes: 0,
            place: rows_before,
            total_rows: None,
            notes,
        })
    }

    pub fn open(input: Input, format: Format, reading: &ReadOptions) -> Result<Self> {
        ensure!(
            !input.head.starts_with(OLD_FEATHER_MAGIC),
            Io,
            "{} is in version 1 of Feather, from before Arrow 0.17: {RESAVE}",
            input.name
        );
        let name = input.name.clone();
        let mut notes = Vec::new();
        let mut total_rows = None;
        let (batches, fields) = if format == Format::Parquet {
            let file = input.into_file()?;
            let parquet = decoded(&name, format, || Parquet::open(file))?;
            let mut fields = choose(parquet.schema(), reading, &name, &mut notes)?;
            for field in fields.iter_mut().filter(|field| parquet.int96_columns.contains(&field.place)) {
                field.ty = Type::Timestamp;
                field.get = footer::int96_time;
            }
            let mut read: Vec<_> = fields.iter().map(|field| field.place).collect();
            read.sort_unstable();
            read.dedup();
            fields.iter_mut().for_each(|field| field.place = read.partition_point(|&place| place < field.place));
            let rows = parquet.rows();
            if parquet.stated_rows != rows {
                let stated = parquet.stated_rows;
                notes.push(format!(
                    "the footer of {name} counts {stated} rows, but its row groups have {rows}, which are read"
                ));
            }
            total_rows = rows.try_into().ok();
            (BatchSource::Stored(Box::new(decoded(&name, format, || parquet.batches(read))?)), fields)
        } else {
            let has_footer = input.head.starts_with(ARROW_FILE_MAGIC);
            let is_live = !has_footer && input.counter.is_none();
            let mut messages = if has_footer {
                let file = input.into_file()?;
                decoded(&name, format, || Messages::of_file(file))?
            } else {
                decoded(&name, format, || Messages::of_stream(input.bytes))?
            };
            let fields = choose(&messages.schema, reading, &name, &mut notes)?;
            if is_live {
                (BatchSource::Live(LiveBatches::start(messages, &name, format)?), fields)
            } else {
                (BatchSource::Stored(Box::new(std::iter::from_fn(move || messages.next_batch().transpose()))), fields)
            }
        };
        let stored = Vec::new();
        Ok(Self { name, format, batches, fields, stored, rows: 0, given: 0, row_bytes: 0, place: 0, total_rows, notes })
    }
}

impl Records for Batches {
    fn columns(&self) -> Vec<(String, Option<Type>)> {
        self.fields.iter().map(|field| (field.name.clone(), Some(field.ty))).collect()
    }

    #[inline]
    fn advance(&mut self, deadline: Option<Instant>) -> Result<Step> {
        while self.given == self.rows {
            let next = match &mut self.batches {
                BatchSource::Stored(batches) => decoded(&self.name, self.format, || batches.next().transpose())?,
                // A writer's batch is whole, so its rows need not wait for more.
                BatchSource::Live(_) if deadline.is_some() => return Ok(Step::WouldBlock),
                BatchSource::Live(batches) => match batches.wait() {
                    Some(next) => next?,
                    None => return Ok(Step::Waited),
                },
            };
            let Some(batch) = next else { return Ok(Step::End) };
            self.stored =
                self.fields.iter().map(|field| ArrayReader::new(batch.column(field.place), field.get)).collect();
            self.row_bytes = self.stored.iter().map(|stored| stored.row_bytes(batch.num_rows())).sum();
            self.rows = batch.num_rows();
            self.given = 0;
        }
        self.given += 1;
        self.place += 1;
        Ok(Step::Row)
    }

    #[inline]
    fn cell(&self, field: usize) -> Cell<'_> {
        match self.stored[field].get(self.given - 1) {
            Datum::Plain(value) => Cell::Typed(value),
            Datum::Decimal(digits, scale) => Cell::Decimal(digits, scale),
            Datum::Time(nanoseconds) => Cell::Time(nanoseconds),
        }
    }

    fn place(&self) -> u64 {
        self.place
    }

    fn size(&self) -> usize {
        self.row_bytes
    }

    fn share_read(&self) -> Option<f64> {
        self.total_rows.map(|total| self.place as f64 / total.max(1) as f64)
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }
}
