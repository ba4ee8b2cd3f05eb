//! Where a table's rows go: results, late rows and bad rows.

use std::collections::VecDeque;
use std::path::PathBuf;

use super::{Args, BAD_ROWS, LATE, OUTPUT, file};
use crate::Result;
use crate::cli::args::AnyFormat;
use crate::error::{ensure, error};
use crate::io::table::{Bad, Chunk, Locator, Reader, Writer, cell_text, row_text};
use crate::table::{BadRow, Batch, Column, Event, Query, Schema, Type, Value};

/// The stream is drained when this many places are remembered, so that they can be forgotten.
const MAX_PLACES: usize = 1 << 18;

pub struct TableOutputs {
    /// All bad rows, and those among them that never reached the engine.
    pub bad_rows: u64,
    pub unread_rows: u64,
    /// Counted from the start of the input, as the stream numbers its rows.
    pub rows_fed: u64,
    results: Writer,
    late: Option<Writer>,
    bad: Option<Writer>,
    bad_schema: Schema,
    locator: Locator,
    /// A row's place is its line or its number in the input. This has the index and the place of each row fed whose
    /// place does not follow from that of the row before it.
    places: Vec<(u64, u64)>,
    /// Rows that the reader refused. They wait here so that all bad rows are written in the order of their lines,
    /// since the stream may yet refuse earlier ones.
    waiting: VecDeque<Bad>,
}

impl TableOutputs {
    pub fn new(args: &Args, query: &Query, reader: &Reader) -> Result<Self> {
        let texts = ["column", "value", "reason", "text"].map(|name| (name, Type::String));
        let locator = reader.locator();
        let file_name = locator.is_list.then_some(("file", Type::String));
        let bad_schema =
            Schema::new(file_name.into_iter().chain([(reader.format().place_word(), Type::I64)]).chain(texts));
        let aside = |path: &Option<PathBuf>, schema| {
            path.as_ref().map(|_| Writer::new(file(path), None, schema, args.escape_formulas)).transpose()
        };
        let mut outputs = Self {
            results: Writer::new(
                args.destinations[0].path.as_deref(),
                AnyFormat::table(args.output_format)?,
                query.output(),
                args.escape_formulas,
            )?,
            late: aside(&args.late, query.input())?,
            bad: aside(&args.bad_rows, &bad_schema)?,
            bad_schema: bad_schema.clone(),
            locator,
            bad_rows: 0,
            unread_rows: 0,
            rows_fed: 0,
            places: Vec::new(),
            waiting: VecDeque::new(),
        };
        ensure!(
            !args.escape_formulas || outputs.writers().any(|(_, writer)| writer.escapes_formulas()),
            Options,
            "--escape-formulas is for CSV and TSV, and no output is either: leave it out"
        );
        Ok(outputs)
    }

    /// Each file with the words that name it.
    pub fn writers(&mut self) -> impl Iterator<Item = (&'static str, &mut Writer)> {
        let writers = [(OUTPUT, Some(&mut self.results)), (LATE, self.late.as_mut()), (BAD_ROWS, self.bad.as_mut())];
        writers.into_iter().filter_map(|(role, writer)| Some((role, writer?)))
    }

    /// Creates every file, so that none is left over from an earlier run.
    pub fn open(&mut self) -> Result<()> {
        self.writers().try_for_each(|(_, writer)| writer.open())
    }

    pub fn is_abandoned(&self) -> bool {
        self.results.is_abandoned
    }

    /// Remembers where the chunk's rows came from, and returns those to feed.
    pub fn expect(&mut self, chunk: Chunk) -> Batch {
        self.places.extend(chunk.places.iter().map(|&(row, place)| (self.rows_fed + row as u64, place)));
        self.rows_fed += chunk.rows.len() as u64;
        self.unread_rows += chunk.bad.len() as u64;
        self.waiting.extend(chunk.bad);
        chunk.rows
    }

    pub fn needs_draining(&self) -> bool {
        !self.waiting.is_empty() || self.places.len() > MAX_PLACES
    }

    /// Writes the waiting bad rows, and forgets where rows came from. The stream must have been drained.
    pub fn release(&mut self) -> Result<()> {
        self.places.clear();
        self.set_aside(self.waiting.len())
    }

    pub fn take(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Rows(rows) => self.open().and_then(|()| self.results.write(&rows)),
            Event::Late(rows) | Event::LateFrom { rows, .. } => {
                self.late.as_mut().map_or(Ok(()), |late| late.write(&rows))
            }
            Event::Bad(row) => {
                let bad = self.placed(&row);
                let earlier = self.waiting.partition_point(|waiting| waiting.place < bad.place);
                if row.out_of_order {
                    self.set_aside(earlier)?;
                    return Err(error!(Io, "{}", self.locator.describe(&bad)));
                }
                self.waiting.insert(earlier, bad);
                self.set_aside(earlier + 1)
            }
        }
    }

    fn placed(&self, row: &BadRow) -> Bad {
        let known = self.places[..self.places.partition_point(|&(first, _)| first <= row.row)].last();
        let cell = row.column.as_ref().and_then(|name| row.values.column(name));
        Bad {
            place: known.map_or(0, |&(first, place)| place + (row.row - first)),
            column: row.column.clone(),
            value: cell.map(|column| cell_text(column.get(0))),
            reason: row.reason.clone(),
            row: row_text(row.values.row(0).into_iter().map(cell_text)),
        }
    }

    /// Writes this many of the waiting rows. With nowhere to write them, the first is the run's error.
    fn set_aside(&mut self, count: usize) -> Result<()> {
        let Some(first) = self.waiting.front().filter(|_| count > 0) else { return Ok(()) };
        let Some(writer) = &mut self.bad else {
            self.bad_rows += 1;
            let about = self.locator.describe(first);
            return Err(error!(Io, "{about}. The rows before it were processed; --bad-rows FILE sets such rows aside"));
        };
        let mut columns: Vec<_> = self.bad_schema.fields().iter().map(|field| Column::new(field.ty)).collect();
        for Bad { place, column, value, reason, row } in self.waiting.drain(..count) {
            let texts = [column.as_deref(), value.as_deref(), Some(&reason), Some(&row)];
            let (file, line) = self.locator.locate(place);
            let place =
                self.locator.is_list.then_some(Value::String(file)).into_iter().chain([Value::I64(line as i64)]);
            let values = place.chain(texts.map(|text| text.map_or(Value::Null, Value::String)));
            columns.iter_mut().zip(values).try_for_each(|(column, value)| column.push(value))?;
        }
        self.bad_rows += count as u64;
        writer.write(&Batch::new(&self.bad_schema, columns)?)
    }
}
