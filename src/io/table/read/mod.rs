//! Reads a table of any format, a chunk of rows at a time.

mod arrow;
mod blocks;
mod bookmark;
mod buffer;
mod cell;
mod cell_error;
mod csv;
mod dialect;
mod digits;
mod files;
mod gather;
mod header;
mod input;
mod jsonl;
mod memory;
mod messages;
mod names;
mod number;
mod open;
mod packet;
mod pcap;
mod records;
mod senders;
mod split;
mod survey;
mod time;

pub use cell::{FieldSpec, Notation, Unit};
pub use dialect::{Quoting, separator_named};
pub use files::Locator;
pub use input::encoding_named;
pub use memory::Converter;
pub use number::DecimalMark;
pub use survey::{Finding, Survey};
pub use time::DateOrder;

use std::path::Path;
use std::time::Duration;

use super::Format;
use crate::error::{ensure, error};
use crate::io::limits::files::KEPT_BLOCK_BYTES;
use crate::io::{ListedFile, Origin};
use crate::limits::{MAX_LOOKUP_ROWS, has_room};
use crate::table::{Batch, Schema, Value};
use crate::{Error, Result};
use files::Files;
use gather::{Gatherer, Reopen, Stop};
use open::{Opened, no_types};
use senders::Senders;

/// What a pipeline file says of a table that it reads.
#[derive(Clone, Default)]
pub struct ReadOptions {
    pub fields: Option<Vec<FieldSpec>>,
    /// Whether, with no `fields`, the members of structs are fields too, under dotted names.
    pub has_members: bool,
    /// The columns of a CSV file that has no header.
    pub columns: Option<Vec<String>>,
    pub separator: Option<u8>,
    pub quoting: Quoting,
    pub encoding: Option<&'static encoding_rs::Encoding>,
    pub notation: Notation,
    pub parsing: blocks::Parsing,
}

impl FieldSpec {
    pub fn schema(fields: &[Self]) -> Schema {
        Schema::new(fields.iter().map(|field| (field.name.clone(), field.ty)))
    }
}

/// The limits at which a chunk is complete.
#[derive(Clone, Copy)]
pub struct ChunkLimits {
    pub rows: usize,
    /// How long the first row may wait for others to come down a pipe.
    pub linger: Duration,
    pub stops_at_bad_row: bool,
}

/// A row that gave no values.
#[derive(Clone, Debug)]
pub struct Bad {
    /// Its line, or its number. Among several files, it takes a [`Locator`] to read it.
    pub place: u64,
    pub column: Option<String>,
    pub value: Option<String>,
    pub reason: String,
    pub row: String,
}

impl Bad {
    /// Where the row is, what it holds and what is wrong with it.
    pub fn describe(&self, file: &str, format: Format) -> String {
        const SHOWN: usize = 120;
        let text = self.value.as_ref().unwrap_or(&self.row);
        let (shown, cut) = text.split_at(text.floor_char_boundary(SHOWN));
        format!(
            "{file}, {} {}{}, has `{}{}`: {}",
            format.place_word(),
            self.place,
            self.column.as_ref().map_or(String::new(), |column| format!(", column `{column}`")),
            shown.replace('\n', "\\n"),
            if cut.is_empty() { "" } else { "…" },
            self.reason
        )
    }
}

/// Rows that follow each other in a file. From a silent pipe it may hold none.
pub struct Chunk {
    pub rows: Batch,
    /// The index and the place of each row that is not one place after the row before it.
    pub places: Vec<(usize, u64)>,
    pub bad: Vec<Bad>,
}

enum RowSource {
    /// One stream of bytes, which may be a pipe.
    File(Opened),
    /// The files of a folder or a glob.
    Files(Box<Files>),
    /// Text from a listener.
    Senders(Box<Senders>),
}

impl RowSource {
    fn gather(&mut self, gatherer: &mut Gatherer, limits: ChunkLimits) -> Result<Stop> {
        match self {
            Self::File(file) => file.records.gather(gatherer, limits),
            Self::Files(files) => files.gather(gatherer, limits),
            Self::Senders(senders) => senders.gather(gatherer, limits),
        }
    }
}

pub struct Reader {
    source: RowSource,
    gatherer: Gatherer,
    has_declared_fields: bool,
    /// How the file ended, once the rows before that have been handed out.
    ending: Option<Result<()>>,
    /// `None` until there have been rows to judge by.
    unit_doubts: Option<Vec<String>>,
}

impl Reader {
    /// Opens one file, or standard input, and reads its header.
    pub fn open(path: Option<&Path>, format: Option<Format>, reading: &ReadOptions) -> Result<Self> {
        Self::of_one(Origin::Path(path), format, reading)
    }

    /// A path may also be a folder or a glob. From the network, a table is text unless another format is named.
    pub fn of(origin: Origin, format: Option<Format>, reading: &ReadOptions) -> Result<Self> {
        if let Origin::Listener(listener) = origin
            && format.is_none_or(Format::is_text)
        {
            let fields = reading.fields.clone().ok_or_else(|| no_types(&listener.name))?;
            let senders = Senders::open(listener, format, reading)?;
            return Ok(Self::new(RowSource::Senders(Box::new(senders)), fields, reading, None));
        }
        let Some(list) = files::list(origin)? else {
            return Self::of_one(origin, format, reading);
        };
        let (files, gatherer) = Files::open(list, format, reading)?;
        Ok(Self::gathering(RowSource::Files(Box::new(files)), gatherer, reading))
    }

    fn of_one(origin: Origin, format: Option<Format>, reading: &ReadOptions) -> Result<Self> {
        let file = Opened::of(origin, format, reading)?;
        let fields = file.fields(reading)?;
        let reopen =
            origin.path().filter(|_| file.counter.is_some()).map(|path| Opened::reopener(path, format, reading));
        Ok(Self::new(RowSource::File(file), fields, reading, reopen))
    }

    fn new(source: RowSource, fields: Vec<FieldSpec>, reading: &ReadOptions, reopen: Option<Reopen>) -> Self {
        Self::gathering(source, Gatherer::new(fields, reading.notation.clone(), reopen), reading)
    }

    fn gathering(source: RowSource, gatherer: Gatherer, reading: &ReadOptions) -> Self {
        // Once glibc has freed a block of some size, it keeps smaller ones for the next batch. Until then it gives them
        // back to the system, and each batch pays a fault for each of its pages.
        has_room(KEPT_BLOCK_BYTES);
        Self { source, gatherer, has_declared_fields: reading.fields.is_some(), ending: None, unit_doubts: None }
    }

    /// Before the first read, does what [`ReadOptions::has_members`] would have, and says whether the schema has grown.
    pub fn add_members(&mut self) -> Result<bool> {
        let file = match &mut self.source {
            RowSource::File(file) => file,
            RowSource::Files(files) => &mut files.current,
            RowSource::Senders(_) => return Ok(false),
        };
        if self.has_declared_fields || !file.records.add_members() {
            return Ok(false);
        }
        let fields = file.fields(&ReadOptions::default())?;
        if let RowSource::Files(files) = &mut self.source {
            files.set_fields(fields.clone())?;
        }
        self.gatherer.set_fields(fields);
        Ok(true)
    }

    /// Before the first read, says which fields are needed. Arrow and Parquet then give nulls for the others, unless
    /// they were declared and may hold a bad value.
    pub fn keep_only(&mut self, needed: &[bool]) {
        let needs = records::Needs { values: needed.into(), checks_all: self.has_declared_fields };
        match &mut self.source {
            RowSource::File(file) => file.records.keep_only(&needs),
            RowSource::Files(files) => {
                files.current.records.keep_only(&needs);
                files.needs = Some(needs);
            }
            RowSource::Senders(_) => {}
        }
    }

    /// The file that is being read.
    fn file(&self) -> Option<&Opened> {
        match &self.source {
            RowSource::File(file) => Some(file),
            RowSource::Files(files) => Some(&files.current),
            RowSource::Senders(_) => None,
        }
    }

    fn files(&self) -> Option<&Files> {
        if let RowSource::Files(files) = &self.source { Some(files) } else { None }
    }

    /// Every file, if a folder or a glob was given. [`Reader::bytes_read`] then counts through all of them.
    pub fn list(&self) -> Option<&[ListedFile]> {
        self.files().map(|files| &files.files[..])
    }

    pub fn locator(&self) -> Locator {
        self.files().map_or_else(|| Locator::of_one(self.name(), self.format()), |files| files.locator.clone())
    }

    pub fn schema(&self) -> &Schema {
        &self.gatherer.schema
    }

    pub fn name(&self) -> &str {
        match &self.source {
            RowSource::File(file) => &file.name,
            RowSource::Files(files) => &files.name,
            RowSource::Senders(senders) => &senders.name,
        }
    }

    pub fn format(&self) -> Format {
        match &self.source {
            RowSource::File(file) => file.format,
            RowSource::Files(files) => files.first_format(),
            RowSource::Senders(senders) => senders.format(),
        }
    }

    /// Whether a read may wait for as long as the writer of a pipe likes.
    pub fn is_live(&self) -> bool {
        self.file().is_none_or(|file| file.counter.is_none())
    }

    /// How much of the regular files has been read, from 0 to 1.
    pub fn share_read(&self) -> Option<f64> {
        self.files().map(Files::share_read).or_else(|| self.file()?.share_read())
    }

    /// What was skipped or looks doubtful so far.
    pub fn notes(&self) -> Vec<String> {
        let notes = match &self.source {
            RowSource::File(file) => file.records.notes(),
            RowSource::Files(files) => files.notes(),
            RowSource::Senders(senders) => senders.notes(),
        };
        let shortage = self.gatherer.lacked_memory.then(|| {
            format!("memory was short, so {} was read in smaller batches: give the process more", self.name())
        });
        notes.into_iter().chain(self.unit_doubts.iter().flatten().cloned()).chain(shortage).collect()
    }

    /// Makes a read of silent live input return after this long, or with `None` after the usual time.
    pub fn wait_at_most(&mut self, patience: Option<Duration>) {
        self.gatherer.patience = patience;
    }

    /// The next rows, or `None` at the end. An error comes only after all the rows before it.
    pub fn read(&mut self, limits: ChunkLimits) -> Result<Option<Chunk>> {
        if let Some(ending) = &self.ending {
            return ending.clone().map(|()| None);
        }
        self.ending = match self.source.gather(&mut self.gatherer, limits) {
            Ok(Stop::Paused) => None,
            Ok(Stop::End) => Some(Ok(())),
            Ok(Stop::Ambiguous(bad)) => Some(Err(self.refuse(&bad))),
            Err(error) => Some(Err(error)),
        };
        let mut chunk = self.gatherer.take()?;
        if let Some(files) = self.files() {
            files.place(&mut chunk);
        }
        if self.unit_doubts.is_none() && !chunk.rows.is_empty() {
            self.unit_doubts = Some(self.doubt_units(&chunk.rows));
        }
        Ok(Some(chunk))
    }

    /// The whole table, which may have no bad row.
    pub fn read_all(&mut self) -> Result<Batch> {
        let limits = ChunkLimits { rows: usize::MAX, linger: Duration::ZERO, stops_at_bad_row: true };
        loop {
            match (self.source.gather(&mut self.gatherer, limits)?, self.gatherer.first_bad()) {
                (_, Some(bad)) => return Err(self.refuse(bad)),
                (Stop::Ambiguous(bad), _) => return Err(self.refuse(&bad)),
                (Stop::End, _) => return Ok(self.gatherer.take()?.rows),
                (Stop::Paused, _) => {
                    self.gatherer.bytes = 0;
                    ensure!(
                        self.gatherer.rows <= MAX_LOOKUP_ROWS,
                        Io,
                        "{} has over {MAX_LOOKUP_ROWS} rows, the most that a lookup table can: filter it",
                        self.name()
                    );
                }
            }
        }
    }

    /// For a row that is still in the gatherer, and so has its line in the file that is being read.
    fn refuse(&self, bad: &Bad) -> Error {
        let (name, format) = self.file().map_or((self.name(), self.format()), |file| (&file.name, file.format));
        error!(Io, "{}", bad.describe(name, format))
    }

    /// Seconds that are read as milliseconds make sound times, but all in January 1970.
    fn doubt_units(&self, rows: &Batch) -> Vec<String> {
        let doubt = |(field, value): (&FieldSpec, Value)| {
            let (declared, Value::Timestamp(time)) = (field.unit?, value) else { return None };
            let likely =
                Unit::likely_for(time as f64 / 10f64.powi(declared as i32)).filter(|&unit| unit != declared)?;
            let name = &field.name;
            let declared = declared.type_name();
            let likely = likely.type_name();
            Some(format!("as {declared}, `{name}` begins at {}: it may be {likely}", super::cell_text(value)))
        };
        self.gatherer.fields.iter().zip(rows.row(0)).filter_map(doubt).collect()
    }
}
