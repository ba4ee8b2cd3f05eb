//! One source of a query in a run: its reader, its clocks, and whether it has anything to give.

use std::time::{Duration, Instant};

use super::input::Input;
use super::table_time::{LiveTime, Liveness};
use crate::Result;
use crate::io::Origin;
use crate::io::limits::live_input::SOURCE_STALL;
use crate::io::net::Protocol;
use crate::io::pipeline_file::DeclaredSource;
use crate::io::table::{Chunk, ChunkLimits, FieldSpec, Format, Locator, ReadOptions, Reader};
use crate::table::{Batch, Column, Schema};

pub struct TableSource<'a> {
    pub input: &'a Input<'a>,
    format: Option<Format>,
    reading: ReadOptions,
    /// `None` for a pipe that has been silent so far, whose header the other sources do not wait for.
    pub reader: Option<Reader>,
    pub schema: Schema,
    pub time: LiveTime,
    /// Whether the stream has been told of its end.
    pub has_ended: bool,
    /// Whether it has given all that had arrived by Ctrl-C.
    pub has_stopped: bool,
    /// When it last gave rows, and whether the last read gave none.
    heard_at: Instant,
    was_silent: bool,
}

pub fn is_empty(chunk: &Chunk) -> bool {
    chunk.rows.is_empty() && chunk.bad.is_empty()
}

impl<'a> TableSource<'a> {
    /// Unless it `awaits_header`, this waits only for what has to give the fields.
    pub fn open(
        input: &'a Input<'a>,
        declared: &DeclaredSource,
        format: Option<Format>,
        awaits_header: bool,
    ) -> Result<Self> {
        let reading = declared.reading.clone();
        let deferred = reading.fields.as_deref().filter(|_| !awaits_header);
        let (reader, schema) = match (deferred, input.origin()) {
            (Some(fields), Origin::Pipe(_)) => (None, FieldSpec::schema(fields)),
            _ => {
                let reader = input.open(awaits_header || !format.is_none_or(Format::is_text), |origin| {
                    let mut reader = Reader::of(origin, format, &reading)?;
                    if awaits_header {
                        reader.await_first_line()?;
                    }
                    Ok(reader)
                })?;
                let schema = reader.schema().clone();
                (Some(reader), schema)
            }
        };
        let liveness = match &reader {
            Some(reader) if reader.has_senders() => Liveness::Senders,
            Some(reader) if !reader.is_live() => Liveness::File,
            _ => Liveness::OneSender,
        };
        Ok(Self {
            time: LiveTime::new(declared.idle, liveness, input.origin().name()),
            input,
            format,
            reading,
            reader,
            schema,
            has_ended: false,
            has_stopped: false,
            heard_at: Instant::now(),
            was_silent: false,
        })
    }

    pub fn name(&self) -> &str {
        &self.input.given.source
    }

    pub fn is_live(&self) -> bool {
        self.reader.as_ref().is_none_or(Reader::is_live)
    }

    pub fn locator(&self) -> Locator {
        let unopened = || Locator::of_one(&self.input.origin().name(), self.format.unwrap_or(Format::Csv));
        self.reader.as_ref().map_or_else(unopened, Reader::locator)
    }

    /// Whether it has had nothing for so long that its writer may be waiting for another source to be read.
    pub fn is_stalled(&self) -> bool {
        self.is_live() && self.was_silent && self.heard_at.elapsed() >= SOURCE_STALL
    }

    /// Whether a writer waits, or loses rows, while it is not read. A file and a broker keep theirs.
    pub fn holds_up_its_writer(&self) -> bool {
        self.is_live() && !self.input.is_broker()
    }

    pub fn loses_unread_rows(&self) -> bool {
        matches!(self.input.given.address(), Some((Protocol::Udp, _)))
    }

    /// The next rows, or `None` at the end. Live input may give none, after `patience` if that is set.
    pub fn read(&mut self, limits: ChunkLimits, patience: Option<Duration>) -> Result<Option<Chunk>> {
        self.time.begin_read(self.input.is_caught_up());
        if let (None, origin @ Origin::Pipe(pipe)) = (&self.reader, self.input.origin())
            && !pipe.is_silent(patience.unwrap_or(SOURCE_STALL))
        {
            self.reader = Some(Reader::of(origin, self.format, &self.reading)?);
        }
        let chunk = match &mut self.reader {
            Some(reader) => {
                reader.wait_at_most(patience);
                reader.read(limits)?
            }
            None => {
                let columns = self.schema.fields().iter().map(|field| Column::new(field.ty));
                Some(Chunk { rows: Batch::new(&self.schema, columns)?, places: Vec::new(), bad: Vec::new() })
            }
        };
        self.was_silent = chunk.as_ref().is_some_and(is_empty);
        if !self.was_silent {
            self.heard_at = Instant::now();
        }
        Ok(chunk)
    }

    /// `None` once an error is on its way.
    pub fn bookmark(&mut self) -> Result<Option<Vec<u64>>> {
        let mut bookmark = self.reader.as_mut().map_or(Ok(Some(Vec::new())), Reader::bookmark)?;
        bookmark.iter_mut().for_each(|bookmark| self.time.save(bookmark));
        Ok(bookmark)
    }

    pub fn go_to(&mut self, bookmark: &[u64]) -> Result<()> {
        let place = self.time.restore(bookmark)?;
        self.reader.as_mut().map_or(Ok(()), |reader| reader.go_to(place))
    }
}
