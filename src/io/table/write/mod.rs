//! Writes a table in any format, a batch at a time.

mod arrow;
mod existing;
mod formulas;
mod text;

pub use text::{cell_text, row_text};

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;

use super::Format;
use super::format::names_gzip;
use crate::error::{ensure, error};
use crate::io::appendable::{Appendable, reopen};
use crate::io::broker::Packing;
use crate::io::continuation::is_named_file;
use crate::io::{Remote, failed};
use crate::table::{Batch, Schema};
use crate::{Error, Result};
use arrow::Columnar;
use existing::ExistingTable;
use formulas::Formulas;
use text::TextEncoder;

const BUFFER_BYTES: usize = 256 << 10;

enum Encoder {
    Text(TextEncoder, Vec<u8>),
    Columnar(Box<Columnar>),
}

enum Output {
    Plain(Box<dyn Write>),
    Gzip(GzEncoder<File>),
}

/// The file is not created until [`Writer::open`] or the first rows, so a run that fails early leaves an old one alone.
pub struct Writer {
    pub path: Option<PathBuf>,
    /// Set if the path is an address.
    pub remote: Option<Remote>,
    format: Format,
    schema: Schema,
    encoder: Encoder,
    /// The file that is to be continued.
    existing: Option<ExistingTable>,
    output: Option<Output>,
    /// Whether the reader of a pipe has gone.
    pub is_abandoned: bool,
}

fn name(path: Option<&Path>) -> std::path::Display<'_> {
    path.unwrap_or("standard output".as_ref()).display()
}

/// Whether the output is, or will be, a regular file.
fn is_file(path: Option<&Path>) -> bool {
    match path {
        Some(path) => path.is_file() || !path.exists(),
        None => same_file::Handle::stdout().and_then(|out| out.as_file().metadata()).is_ok_and(|about| about.is_file()),
    }
}

fn unencodable(path: Option<&Path>, cause: arrow_schema::ArrowError) -> Error {
    error!(Io, "cannot write {}: {cause}", name(path)).caused_by(cause)
}

impl Writer {
    /// With no format, the extension names one; standard output and a name with no extension get CSV, and a
    /// broker gets JSON Lines.
    pub fn new(path: Option<&Path>, format: Option<Format>, schema: &Schema, escapes_formulas: bool) -> Result<Self> {
        let usual = if path.is_some_and(Remote::is_broker) { Format::Jsonl } else { Format::Csv };
        let has_extension = |path: &&Path| path.extension().is_some() && !Remote::is_named(path);
        let by_name = path.filter(has_extension).map_or(Some(usual), Format::of_path);
        let packing = match format.or(by_name) {
            Some(Format::Jsonl) => Some(Packing::Lines),
            format => format.filter(|format| format.is_text()).map(|_| Packing::Delimited),
        };
        let remote = Remote::of(path, packing)?;
        let path = remote.as_ref().map(|remote| remote.name.as_ref()).or(path);
        let format = format.or(by_name).filter(|format| !matches!(format, Format::Pcap | Format::Pcapng));
        let format = format.ok_or_else(|| {
            error!(
                Options,
                "cannot write a table to {}: its extension, or --output-format for the results, must be one of \
                 csv tsv jsonl arrow arrows parquet",
                name(path)
            )
        })?;
        ensure!(
            format.is_text() || path.is_some() || !io::stdout().is_terminal(),
            Options,
            "{} is binary and standard output is a terminal: give -o FILE, or a pipe",
            format.name()
        );
        let encoder = if format.is_text() {
            let formulas = match format {
                Format::Jsonl => Formulas::Ignored,
                _ if escapes_formulas => Formulas::Escaped,
                _ if is_file(path) => Formulas::Watched,
                _ => Formulas::Ignored,
            };
            let mut header = Vec::new();
            Encoder::Text(TextEncoder::new(format, schema, formulas, &mut header), header)
        } else {
            Encoder::Columnar(Box::new(Columnar::new(format, schema).map_err(|cause| unencodable(path, cause))?))
        };
        Ok(Self {
            path: path.map(Path::to_owned),
            remote,
            format,
            schema: schema.clone(),
            encoder,
            existing: None,
            output: None,
            is_abandoned: false,
        })
    }

    /// Checks that an existing file can be continued, which [`Writer::open`] then does. Nothing is changed here.
    pub fn append(&mut self) -> Result<()> {
        let (true, Some(path)) = (is_named_file(self.path.as_deref())?, &self.path) else { return Ok(()) };
        ensure!(
            !self.has_index(),
            Options,
            "--append cannot continue {}, because {} ends in an index: write csv, tsv, jsonl or arrows, or give each \
             run a file of its own",
            path.display(),
            self.format.name()
        );
        self.existing = ExistingTable::inspect(path, self.format, &self.schema, self.encoder.encoded())?;
        if let (Encoder::Text(text, _), Some(existing)) = (&mut self.encoder, &self.existing) {
            text.line_end = existing.line_end;
        }
        Ok(())
    }

    /// What opening had to do to the end of an existing file.
    pub fn mended(&self) -> Option<String> {
        self.existing.as_ref()?.continuation.note(self.path.as_ref()?)
    }

    fn has_index(&self) -> bool {
        matches!(self.format, Format::Arrow | Format::Parquet)
    }

    /// Opens an existing file at its end, unless none of it is to stay.
    fn reopen_existing(&mut self) -> Result<()> {
        let Some((existing, path)) = self.existing.as_ref().zip(self.path.as_ref()) else { return Ok(()) };
        existing.continuation.check_is_unchanged(path)?;
        if existing.continuation.kept_bytes > 0 {
            self.output = Some(Output::to_file(path, existing.reopen(path)?));
            // This takes the place of the header, which the file has.
            *self.encoder.encoded() = existing.missing.into();
        }
        Ok(())
    }

    pub fn open(&mut self) -> Result<()> {
        if !self.is_open() {
            self.reopen_existing()?;
        }
        let create = |path: &Path| File::create(path).map_err(|cause| failed("create", path.display(), cause));
        self.output = Some(match &self.path {
            _ if self.output.is_some() => return Ok(()),
            _ if let Some(remote) = &self.remote => Output::Plain(Box::new(remote.clone())),
            None => Output::Plain(Box::new(io::stdout())),
            Some(path) => Output::to_file(path, create(path)?),
        });
        Ok(())
    }

    pub fn is_open(&self) -> bool {
        self.output.is_some()
    }

    pub fn escapes_formulas(&self) -> bool {
        matches!(&self.encoder, Encoder::Text(text, _) if text.formulas == Formulas::Escaped)
    }

    pub fn note(&self) -> Option<String> {
        let Encoder::Text(text, _) = &self.encoder else { return None };
        text.formulas.note(name(self.path.as_deref())).filter(|_| self.is_open())
    }

    pub fn appendable(&self) -> Result<Appendable> {
        let path = self.path.clone().filter(|path| !self.has_index() && !names_gzip(path)).ok_or_else(|| {
            error!(
                Options,
                "--checkpoint needs outputs that can be appended to, and {} cannot: write csv, tsv, jsonl or arrows, \
                 without gzip, and convert that afterwards",
                name(self.path.as_deref())
            )
        })?;
        let mut format = self.format.name() + if self.escapes_formulas() { " with --escape-formulas" } else { "" };
        if matches!(&self.encoder, Encoder::Text(text, _) if text.line_end != b"\n") {
            format += " with the line ends that --append found";
        }
        Ok(Appendable { path, format, header_bytes: 0, begun_header_bytes: 0 })
    }

    /// Cuts the file back to this length, to go on from there.
    pub fn resume(&mut self, length: u64) -> Result<()> {
        self.existing = None;
        if let Some(path) = self.path.as_ref().filter(|_| length > 0) {
            self.output = Some(Output::Plain(Box::new(reopen(path, &[], length)?)));
            // The file has its header.
            self.encoder.encoded().clear();
        }
        Ok(())
    }

    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        self.open()?;
        let mut rows = 0..batch.len();
        while !rows.is_empty() {
            match &mut self.encoder {
                Encoder::Text(format, text) => {
                    while let Some(row) = (text.len() < BUFFER_BYTES).then(|| rows.next()).flatten() {
                        format.row(batch, row, text);
                    }
                }
                Encoder::Columnar(columnar) => {
                    columnar.write(batch).map_err(|cause| unencodable(self.path.as_deref(), cause))?;
                    rows.start = rows.end;
                }
            }
            self.send(BUFFER_BYTES, |_| Ok(()))?;
        }
        Ok(())
    }

    /// Hands on what has been encoded, if that is `least` bytes or more.
    fn send(&mut self, least: usize, then: fn(&mut Output) -> io::Result<()>) -> Result<()> {
        let encoded = self.encoder.encoded();
        let Some(output) = self.output.as_mut().filter(|_| encoded.len() >= least) else { return Ok(()) };
        let sent = output.bytes().write_all(encoded).and_then(|()| then(output));
        encoded.clear();
        match sent {
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => self.is_abandoned = true,
            Err(cause) => return Err(failed("write", name(self.path.as_deref()), cause)),
            Ok(()) => {}
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.send(1, |output| output.bytes().flush())
    }

    /// Leaves a valid file with everything written so far, if one was opened.
    pub fn close(&mut self) -> Result<()> {
        if let Encoder::Columnar(columnar) = &mut self.encoder {
            columnar.finish().map_err(|cause| unencodable(self.path.as_deref(), cause))?;
        }
        self.send(0, |output| match output {
            Output::Plain(bytes) => bytes.flush(),
            Output::Gzip(encoder) => encoder.try_finish(),
        })
    }
}

impl Encoder {
    fn encoded(&mut self) -> &mut Vec<u8> {
        match self {
            Self::Text(_, text) => text,
            Self::Columnar(columnar) => columnar.encoded(),
        }
    }
}

impl Output {
    fn to_file(path: &Path, file: File) -> Self {
        if names_gzip(path) {
            Self::Gzip(GzEncoder::new(file, Default::default()))
        } else {
            Self::Plain(Box::new(file))
        }
    }

    fn bytes(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(bytes) => bytes,
            Self::Gzip(encoder) => encoder,
        }
    }
}
