//! Pipeline files for tables, whose rows come from a program as Arrow's record batches.

use std::path::Path;
use std::time::Instant;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::query_events::{Events, TableResults, rows_of};
use crate::error::{ensure, error};
use crate::io::pipeline_file::{Parsed, QueryFile};
use crate::io::table::Converter;
use crate::table::{Counts, Snapshot, Stream};
use crate::{Control, Options, Result};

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

    /// The names of its sources.
    pub fn sources(&self) -> Vec<String> {
        self.0.sources.iter().map(|source| source.name.clone()).collect()
    }

    /// Starts a stream of batches with a schema for each source, which is needed unless the source declares `fields`.
    /// Unless it `sets_bad_rows_aside`, the first bad row is an error.
    pub fn open(
        mut self,
        stored: Vec<Option<SchemaRef>>,
        options: &Options,
        snapshot: Option<&[u8]>,
        sets_bad_rows_aside: bool,
    ) -> Result<TableStream> {
        let declared = &self.0.sources;
        let mut converters = Vec::new();
        for (source, stored) in declared.iter().zip(stored) {
            let rows = rows_of(&source.name, declared.len());
            let is_known = declared.len() == 1 || stored.is_some() || source.reading.fields.is_some();
            ensure!(is_known, Options, "{rows} declares no `fields`: give it a schema");
            converters.push(Converter::new(&rows, stored, &source.reading)?);
        }
        let query = self.0.build(&converters.iter().map(|converter| converter.schema().clone()).collect::<Vec<_>>())?;
        let stream = match snapshot {
            Some(bytes) => query.restore(options, &Snapshot::from_bytes(bytes)?),
            None => query.open(options),
        };
        let stream = stream.map_err(|error| self.0.locate(error))?;
        let mut notes = self.0.notes.clone();
        notes.extend(converters.iter().flat_map(|converter| converter.notes.clone()));
        if self.0.sources.iter().any(|source| source.idle.is_some()) {
            notes.push("`idle` is for the command's live input: here only rows move event time".into());
        }
        let source = |(index, converter)| TableSource { converter, rows_given: stream.rows_fed(index) };
        let sources = converters.into_iter().enumerate().map(source).collect();
        Ok(TableStream { notes, events: Events::new(&query, sets_bad_rows_aside), sources, stream })
    }
}

struct TableSource {
    converter: Converter,
    rows_given: u64,
}

/// One stream of record batches through a query. After an error from any call, it is not to be fed again.
pub struct TableStream {
    stream: Stream,
    sources: Vec<TableSource>,
    events: Events,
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

    /// Refuses batches that lack one of a source's fields. The stream is unharmed.
    pub fn check(&mut self, source: usize, stored: SchemaRef) -> Result<()> {
        self.sources[source].converter.convert(&RecordBatch::new_empty(stored), 0, |_, _| Ok(()))
    }

    /// Of these sources, the one to feed next so that the fewest rows are held.
    pub fn slowest(&self, among: &[usize]) -> Option<usize> {
        let slowest = self.stream.slowest_source().filter(|slowest| among.contains(slowest));
        slowest.or(among.iter().copied().min_by_key(|&source| self.stream.source_time(source)))
    }

    /// Sends rows of a source, without waiting for their results.
    pub fn feed(&mut self, source: usize, records: &RecordBatch) -> Result<()> {
        let Self { sources, stream, events, .. } = self;
        let TableSource { converter, rows_given } = &mut sources[source];
        converter.convert(records, *rows_given, |rows, bad| {
            bad.into_iter().try_for_each(|bad| events.take_unread(source, bad))?;
            stream.feed_source(source, rows, |event| events.take(event))
        })?;
        *rows_given += records.num_rows() as u64;
        Ok(())
    }

    /// Ends a source, so that results no longer wait for it.
    pub fn end(&mut self, source: usize) -> Result<()> {
        self.stream.end_source(source, |event| self.events.take(event))
    }

    /// Waits for all that the rows so far give. If it `ends` the stream, every window closes.
    pub fn results(&mut self, ends: bool) -> Result<TableResults> {
        let events = &mut self.events;
        if ends {
            self.stream.finish(|event| events.take(event))?;
        } else {
            self.stream.drain(|event| events.take(event))?;
        }
        Ok(events.results())
    }

    /// The stream's state, in the form to store.
    pub fn snapshot(&mut self) -> Result<Vec<u8>> {
        Ok(self.stream.snapshot(|event| self.events.take(event))?.to_bytes())
    }
}
