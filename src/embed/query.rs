//! Pipeline files for tables, whose rows come from a program as Arrow's record batches.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};

use crate::error::error;
use crate::io::pipeline_file::{Parsed, QueryFile};
use crate::io::table::{Bad, Converter, Format, cell_text, row_text};
use crate::table::{BadRow, Counts, Event, Query, Snapshot, Stream};
use crate::{Control, Options, Result};

/// What messages call the rows.
const INPUT: &str = "the input";

/// A pipeline file for tables that has been read, with the lookup tables that it names.
pub struct TableFile(Box<QueryFile>);

impl TableFile {
    /// Reads TOML that errors call `origin`. The files that it names are looked for in `folder`.
    pub fn parse(text: &str, origin: &str, folder: &Path) -> Result<Self> {
        match Parsed::from_text(text, origin, folder, true)? {
            Parsed::Table(file) => Ok(Self(file)),
            Parsed::Signal(_) => Err(error!(Options, "{origin} is for a signal: give the stages of a query")),
        }
    }

    /// Starts a stream of batches with this schema, which is needed unless the file declares `fields`.
    /// Unless it `sets_bad_rows_aside`, the first bad row is an error.
    pub fn open(
        mut self,
        stored: Option<SchemaRef>,
        options: &Options,
        snapshot: Option<&[u8]>,
        sets_bad_rows_aside: bool,
    ) -> Result<TableStream> {
        let converter = Converter::new(INPUT, stored, &self.0.reading)?;
        let query = self.0.build(converter.schema())?;
        let stream = match snapshot {
            Some(bytes) => query.restore(options, &Snapshot::from_bytes(bytes)?),
            None => query.open(options),
        };
        let stream = stream.map_err(|error| self.0.locate(error))?;
        let rows_given = stream.counts().rows_in;
        let idle = self.0.idle.map(|_| "`idle` is for the command's live input: here only rows move event time".into());
        Ok(TableStream {
            notes: [&self.0.notes[..], &converter.notes, idle.as_slice()].concat(),
            events: Events { sets_bad_rows_aside, ..Events::default() },
            rows_given,
            converter,
            query,
            stream,
        })
    }
}

/// Record batches with their schema, which is known even if there are none.
#[derive(Clone)]
pub struct Records {
    /// That of every batch.
    pub schema: SchemaRef,
    /// The rows, in order.
    pub batches: Vec<RecordBatch>,
}

impl Records {
    /// Writes an Arrow stream, for a `lookup` stage to name.
    pub fn save(&self, path: &Path) -> Result<()> {
        let write = || -> Result<(), ArrowError> {
            let mut writer =
                arrow_ipc::writer::StreamWriter::try_new_buffered(std::fs::File::create(path)?, &self.schema)?;
            self.batches.iter().try_for_each(|batch| writer.write(batch))?;
            writer.finish()
        };
        write().map_err(|cause| error!(Io, "cannot write {}: {cause}", path.display()).caused_by(cause))
    }
}

/// What a stream has given since it was last asked.
pub struct TableResults {
    /// The results.
    pub rows: Records,
    /// The input rows that came too late.
    pub late: Records,
    /// The bad rows, with the columns of `--bad-rows`.
    pub bad: Records,
}

#[derive(Default)]
struct Events {
    sets_bad_rows_aside: bool,
    rows: Vec<RecordBatch>,
    late: Vec<RecordBatch>,
    bad: Vec<Bad>,
    /// Rows that could not be converted never reach the stream, which therefore numbers the others differently.
    /// This has the number of rows that had been fed before each recent one, and the count of the earlier ones.
    unread: Vec<u64>,
    unread_before: u64,
}

impl Events {
    fn take(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Rows(rows) => self.rows.push(rows.to_arrow()?),
            Event::Late(rows) | Event::LateFrom { rows, .. } => self.late.push(rows.to_arrow()?),
            Event::Bad(row) => self.set_aside(self.placed(&row), row.out_of_order)?,
        }
        Ok(())
    }

    fn unread_rows(&self) -> u64 {
        self.unread_before + self.unread.len() as u64
    }

    fn take_unread(&mut self, bad: Bad) -> Result<()> {
        self.unread.push(bad.place - 1 - self.unread_rows());
        self.set_aside(bad, false)
    }

    fn placed(&self, row: &BadRow) -> Bad {
        let unread = self.unread_before + self.unread.partition_point(|&fed| fed <= row.row) as u64;
        let cell = row.column.as_ref().and_then(|name| row.values.column(name));
        Bad {
            place: row.row + unread + 1,
            column: row.column.clone(),
            value: cell.map(|column| cell_text(column.get(0))),
            reason: row.reason.clone(),
            row: row_text(row.values.row(0).into_iter().map(cell_text)),
        }
    }

    fn set_aside(&mut self, bad: Bad, is_out_of_order: bool) -> Result<()> {
        if self.sets_bad_rows_aside && !is_out_of_order {
            self.bad.push(bad);
            return Ok(());
        }
        let remedy = if is_out_of_order { "" } else { ". The option `bad_rows` sets such rows aside" };
        Err(error!(Operator, "{}{remedy}", bad.describe(INPUT, Format::Arrow)))
    }

    fn take_bad(&mut self) -> Records {
        let mut bad = std::mem::take(&mut self.bad);
        bad.sort_by_key(|bad| bad.place);
        let texts =
            |cell: fn(&Bad) -> Option<&str>| Arc::new(bad.iter().map(cell).collect::<StringArray>()) as ArrayRef;
        let columns = vec![
            Arc::new(bad.iter().map(|bad| bad.place as i64).collect::<Int64Array>()) as ArrayRef,
            texts(|bad| bad.column.as_deref()),
            texts(|bad| bad.value.as_deref()),
            texts(|bad| Some(&bad.reason)),
            texts(|bad| Some(&bad.row)),
        ];
        let names = ["column", "value", "reason", "text"].map(|name| Field::new(name, DataType::Utf8, true));
        let schema = Arc::new(Schema::new([&[Field::new("row", DataType::Int64, true)], &names[..]].concat()));
        let batch = RecordBatch::try_new(schema.clone(), columns).expect("the columns are those of the schema");
        Records { schema, batches: vec![batch] }
    }
}

/// One stream of record batches through a query. After an error from any call, it is not to be fed again.
pub struct TableStream {
    query: Query,
    stream: Stream,
    converter: Converter,
    events: Events,
    rows_given: u64,
    notes: Vec<String>,
}

impl TableStream {
    /// The engine's mode and counters.
    pub fn control(&self) -> &Control {
        self.stream.control()
    }

    /// The counters of rows, with those that could not be converted.
    pub fn counts(&self) -> Counts {
        let counts = self.stream.counts();
        let unread = self.events.unread_rows();
        Counts { rows_in: counts.rows_in + unread, bad: counts.bad + unread, ..counts }
    }

    /// What to tell the user. Later calls give more at the end.
    pub fn notes(&self) -> Vec<String> {
        [&self.control().info().notes[..], &self.notes, self.stream.notes()].concat()
    }

    /// Calls `check` now and then while windows close. An error from it ends the stream.
    pub fn watch_closing(&mut self, check: fn(Instant, u64) -> Result<()>) {
        self.stream.watch_closing(check);
    }

    /// Refuses batches that lack one of the fields. The stream is unharmed.
    pub fn check(&mut self, stored: SchemaRef) -> Result<()> {
        self.converter.convert(&RecordBatch::new_empty(stored), 0, |_, _| Ok(()))
    }

    /// Sends rows, without waiting for their results.
    pub fn feed(&mut self, records: &RecordBatch) -> Result<()> {
        let Self { converter, stream, events, rows_given, .. } = self;
        converter.convert(records, *rows_given, |rows, bad| {
            bad.into_iter().try_for_each(|bad| events.take_unread(bad))?;
            stream.feed(rows, |event| events.take(event))
        })?;
        *rows_given += records.num_rows() as u64;
        Ok(())
    }

    /// Waits for all that the rows so far give. If it `ends` the stream, every window closes.
    pub fn results(&mut self, ends: bool) -> Result<TableResults> {
        let events = &mut self.events;
        if ends {
            self.stream.finish(|event| events.take(event))?;
        } else {
            self.stream.drain(|event| events.take(event))?;
        }
        events.unread_before = events.unread_rows();
        events.unread.clear();
        Ok(TableResults {
            rows: Records { schema: self.query.output().to_arrow(), batches: std::mem::take(&mut events.rows) },
            late: Records { schema: self.query.input().to_arrow(), batches: std::mem::take(&mut events.late) },
            bad: events.take_bad(),
        })
    }

    /// The stream's state, in the form to store.
    pub fn snapshot(&mut self) -> Result<Vec<u8>> {
        Ok(self.stream.snapshot(|event| self.events.take(event))?.to_bytes())
    }
}
