//! Finds a file's format, and opens the reader for it.

use std::path::Path;

use super::ReadOptions;
use super::arrow::Batches;
use super::buffer::Buffer;
use super::cell::FieldSpec;
use super::csv::Csv;
use super::gather::{Gather, Reopen};
use super::input::{Input, ReadCounter};
use super::jsonl::Jsonl;
use super::messages::Messages;
use super::pcap::Capture;
use crate::error::{ensure, error};
use crate::io::Origin;
use crate::io::table::Format;
use crate::table::Type;
use crate::{Error, Result};

/// The format of text that begins like this, where nothing else tells.
pub fn text_format(start: &[u8]) -> Format {
    if start.trim_ascii_start().starts_with(b"{") { Format::Jsonl } else { Format::Csv }
}

pub fn no_types(name: &str) -> Error {
    error!(Pipeline, "{name} is text, which carries no types: declare `fields`, which `ringmill init FILE` can find")
}

/// A file whose format is known, and whose header has been read.
pub struct Opened {
    pub name: String,
    pub format: Format,
    pub counter: Option<ReadCounter>,
    pub records: Box<dyn Gather>,
}

impl Opened {
    pub fn new(path: Option<&Path>, named: Option<Format>, reading: &ReadOptions) -> Result<Self> {
        Self::of(Origin::Path(path), named, reading)
    }

    /// With no format named, a binary format is known by its first bytes, and a text format by the extension
    /// or else by its first character.
    pub fn of(origin: Origin, named: Option<Format>, reading: &ReadOptions) -> Result<Self> {
        if let Origin::Broker(subscription) = origin {
            let records = Box::new(Messages::new(subscription, named, reading)?);
            return Ok(Self { name: origin.name(), format: named.unwrap_or(Format::Jsonl), counter: None, records });
        }
        let input = Input::open(origin)?;
        let path = origin.path();
        let name = input.name.clone();
        let counter = input.counter.clone();
        let format = named.or(Format::of_content(&input.head)).or(path.and_then(Format::of_path));
        let (format, records): (_, Box<dyn Gather>) = match format {
            Some(format @ (Format::Arrow | Format::Arrows | Format::Parquet)) => {
                (format, Box::new(Batches::open(input, format, reading)?))
            }
            Some(format @ (Format::Pcap | Format::Pcapng)) => {
                (format, Box::new(Capture::open(Buffer::new(input), reading)?))
            }
            Some(Format::Csv | Format::Tsv | Format::Jsonl) | None => {
                let mut buffer = Buffer::new(input.into_text(reading.encoding)?);
                buffer.parsing = reading.parsing;
                while format.is_none() && !buffer.has_ended && buffer.rest().is_empty() {
                    buffer.refill(None)?;
                }
                match format.unwrap_or(text_format(buffer.rest())) {
                    Format::Jsonl => {
                        let file = path.filter(|_| counter.is_some());
                        (Format::Jsonl, Box::new(Jsonl::open(buffer, reading, file)))
                    }
                    format => (format, Box::new(Csv::open(buffer, format, reading)?)),
                }
            }
        };
        Ok(Self { name, format, counter, records })
    }

    pub fn reopener(path: &Path, named: Option<Format>, reading: &ReadOptions) -> Reopen {
        let path = path.to_owned();
        let reading = reading.clone();
        Box::new(move || Ok(Self::new(Some(&path), named, &reading)?.records))
    }

    /// The declared fields, or else the columns whose types the file carries.
    pub fn fields(&self, reading: &ReadOptions) -> Result<Vec<FieldSpec>> {
        let carried = |(name, ty): (String, Option<Type>)| Some(FieldSpec { name, ty: ty?, unit: None });
        let fields = match &reading.fields {
            Some(fields) => fields.clone(),
            None if self.format.is_text() => return Err(no_types(&self.name)),
            None => self.records.columns().into_iter().filter_map(carried).collect(),
        };
        ensure!(!fields.is_empty(), Io, "{} has no column that a field can hold", self.name);
        Ok(fields)
    }

    /// How much of a regular file has been read, from 0 to 1.
    pub fn share_read(&self) -> Option<f64> {
        self.records.share_read().or(self.counter.as_ref().map(ReadCounter::share))
    }
}
