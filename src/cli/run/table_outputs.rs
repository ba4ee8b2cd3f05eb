//! Where a table's rows go: results, late rows and bad rows.

use std::collections::VecDeque;
use std::path::PathBuf;

use super::table_source::TableSource;
use super::{Args, BAD_ROWS, LATE, OUTPUT, file};
use crate::Result;
use crate::cli::args::AnyFormat;
use crate::error::{ensure, error};
use crate::io::table::{Bad, Chunk, Format, LateRows, Locator, Reader, Writer, cell_text, row_text};
use crate::table::{BadRow, Batch, Column, Event, Query, Schema, Type, Value};

/// The stream is drained when this many places are remembered, so that they can be forgotten.
const MAX_PLACES: usize = 1 << 18;

/// What has become of the rows of one source, from the start of the input.
#[derive(Clone, Copy, Default)]
pub struct SourceCounts {
    /// With those that never reached the engine.
    pub rows: u64,
    pub late: u64,
    pub bad: u64,
}

pub struct TableOutputs {
    /// All bad rows, and those among them that never reached the engine.
    pub bad_rows: u64,
    pub unread_rows: u64,
    pub counts: Vec<SourceCounts>,
    results: Writer,
    late: Option<Writer>,
    bad: Option<Writer>,
    bad_schema: Schema,
    /// Present if there are several sources.
    late_rows: Option<LateRows>,
    /// The source whose rows are under way. The stream is drained before another takes its turn, so that late and bad
    /// rows come in one order, however long the kernels take.
    pub source: Option<usize>,
    source_name: String,
    locator: Locator,
    names_files: bool,
    /// A row's place is its line or its number in the input. This has the index and the place of each row fed whose
    /// place does not follow from that of the row before it.
    places: Vec<(u64, u64)>,
    /// Rows that the reader refused. They wait here so that all bad rows are written in the order of their lines,
    /// since the stream may yet refuse earlier ones.
    waiting: VecDeque<Bad>,
}

impl TableOutputs {
    pub fn new(args: &Args, query: &Query, sources: &[TableSource]) -> Result<Self> {
        let are_several = sources.len() > 1;
        if are_several {
            [(LATE, &args.late), (BAD_ROWS, &args.bad_rows)]
                .into_iter()
                .try_for_each(|(option, path)| check_unnamed(option, path, sources))?;
        }
        let locator = sources[0].locator();
        let names_files = are_several || locator.is_list;
        let format = sources[0].reader.as_ref().filter(|_| !are_several).map_or(Format::Csv, Reader::format);
        let mut bad_fields = Vec::new();
        bad_fields.extend(are_several.then_some(("source", Type::String)));
        bad_fields.extend(names_files.then_some(("file", Type::String)));
        bad_fields.push((format.place_word(), Type::I64));
        bad_fields.extend(["column", "value", "reason", "text"].map(|name| (name, Type::String)));
        let bad_schema = Schema::new(bad_fields);
        let late_rows = are_several.then(|| LateRows::new(query));
        let aside = |path: &Option<PathBuf>, schema: &Schema| {
            path.as_ref().map(|_| Writer::new(file(path), None, schema, args.escape_formulas)).transpose()
        };
        let mut outputs = Self {
            results: Writer::new(
                args.destinations[0].path.as_deref(),
                AnyFormat::table(args.output_format)?,
                query.output(),
                args.escape_formulas,
            )?,
            late: aside(&args.late, late_rows.as_ref().map_or(query.input(), |late| &late.schema))?,
            bad: aside(&args.bad_rows, &bad_schema)?,
            bad_schema,
            late_rows,
            source: None,
            source_name: String::new(),
            locator,
            names_files,
            bad_rows: 0,
            unread_rows: 0,
            counts: vec![SourceCounts::default(); sources.len()],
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

    /// The stream must have been drained.
    pub fn turn_to(&mut self, index: usize, source: &TableSource) -> Result<()> {
        self.release()?;
        self.source = Some(index);
        self.source_name = source.name().into();
        self.locator = source.locator();
        Ok(())
    }

    fn own_counts(&mut self) -> &mut SourceCounts {
        &mut self.counts[self.source.unwrap_or(0)]
    }

    /// Remembers where the chunk's rows came from, and returns those to feed. The stream has had `rows_fed` of the
    /// source's rows.
    pub fn expect(&mut self, chunk: Chunk, rows_fed: u64) -> Batch {
        self.places.extend(chunk.places.iter().map(|&(row, place)| (rows_fed + row as u64, place)));
        self.own_counts().rows += (chunk.rows.len() + chunk.bad.len()) as u64;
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
            Event::Late(rows) => self.late.as_mut().map_or(Ok(()), |late| late.write(&rows)),
            Event::LateFrom { source, rows } => {
                self.counts[source].late += rows.len() as u64;
                let Some((writer, late_rows)) = self.late.as_mut().zip(self.late_rows.as_ref()) else { return Ok(()) };
                writer.write(&late_rows.widen(source, &rows)?)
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
            let about = self.locator.describe(first);
            self.bad_rows += 1;
            self.own_counts().bad += 1;
            return Err(error!(Io, "{about}. The rows before it were processed; --bad-rows FILE sets such rows aside"));
        };
        let mut columns: Vec<_> = self.bad_schema.fields().iter().map(|field| Column::new(field.ty)).collect();
        for Bad { place, column, value, reason, row } in self.waiting.drain(..count) {
            let texts = [column.as_deref(), value.as_deref(), Some(&reason), Some(&row)];
            let (file, line) = self.locator.locate(place);
            let source = self.late_rows.is_some().then_some(Value::String(&self.source_name));
            let file = self.names_files.then_some(Value::String(file));
            let place = source.into_iter().chain(file).chain([Value::I64(line as i64)]);
            let values = place.chain(texts.map(|text| text.map_or(Value::Null, Value::String)));
            columns.iter_mut().zip(values).try_for_each(|(column, value)| column.push(value))?;
        }
        self.bad_rows += count as u64;
        self.counts[self.source.unwrap_or(0)].bad += count as u64;
        writer.write(&Batch::new(&self.bad_schema, columns)?)
    }
}

/// `-i` and `-o` take `NAME=`, so a user may expect these options to, and would get a file with an odd name.
fn check_unnamed(option: &str, path: &Option<PathBuf>, sources: &[TableSource]) -> Result<()> {
    let name = path.as_ref().and_then(|path| Some(path.to_str()?.split_once('=')?.0));
    ensure!(
        sources.iter().all(|source| Some(source.name()) != name),
        Options,
        "{option} takes one file for all sources, in which the column `source` tells them apart: leave out {}=",
        name.unwrap_or_default()
    );
    Ok(())
}
