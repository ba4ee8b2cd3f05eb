//! Where record batches come from.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::ahead::DecodeAhead;
use super::arrays::{Arrays, NextArrays, projected};
use super::choice::Chosen;
use super::guard::{RESAVE, decoded};
use super::ipc::Messages;
use super::layout::Parquet;
use super::live::LiveBatches;
use super::parts::Plan;
use crate::Result;
use crate::error::ensure;
use crate::io::table::Format;
use crate::io::table::format::{ARROW_FILE_MAGIC, OLD_FEATHER_MAGIC};
use crate::io::table::read::blocks::Parsing;
use crate::io::table::read::input::Input;

/// An input of which only the schema has been read.
pub enum Source {
    Memory(RecordBatch),
    Ipc { messages: Messages, is_live: bool },
    Parquet(Parquet),
}

/// An input that is being decoded.
pub enum Started {
    Stored(NextArrays),
    Live(LiveBatches),
}

impl Source {
    pub fn open(input: Input, format: Format) -> Result<Self> {
        let name = input.name.clone();
        ensure!(
            !input.head.starts_with(OLD_FEATHER_MAGIC),
            Io,
            "{name} is in version 1 of Feather, from before Arrow 0.17: {RESAVE}"
        );
        if format == Format::Parquet {
            let file = input.into_file()?;
            return decoded(&name, format, || Parquet::open(file)).map(Self::Parquet);
        }
        let has_footer = input.head.starts_with(ARROW_FILE_MAGIC);
        let is_live = !has_footer && input.counter.is_none();
        let messages = if has_footer {
            let file = input.into_file()?;
            decoded(&name, format, || Messages::of_file(file))?
        } else {
            decoded(&name, format, || Messages::of_stream(input.bytes))?
        };
        Ok(Self::Ipc { messages, is_live })
    }

    pub fn schema(&self) -> &SchemaRef {
        match self {
            Self::Memory(records) => records.schema_ref(),
            Self::Ipc { messages, .. } => &messages.schema,
            Self::Parquet(parquet) => parquet.schema(),
        }
    }

    /// Decodes only these fields, which must be distinct and in the order of their paths. There is at least one.
    pub fn start(self, fields: Vec<Chosen>, name: &str, format: Format, parsing: Parsing) -> Result<Started> {
        match self {
            Self::Memory(records) => {
                let mut arrays = Some(Arrays::of(&records, &fields));
                Ok(Started::Stored(Box::new(move || Ok(arrays.take()))))
            }
            Self::Parquet(parquet) => {
                let mut ahead =
                    DecodeAhead::start(decoded(name, format, || Plan::new(name, parquet, &fields, parsing))?);
                Ok(Started::Stored(Box::new(move || ahead.next_arrays())))
            }
            Self::Ipc { mut messages, is_live } => {
                let mut columns: Vec<_> = fields.iter().map(|field| field.path[0]).collect();
                columns.dedup();
                messages.projection = (columns.len() < messages.schema.fields().len()).then_some(columns);
                let fields = projected(&fields, 1);
                let own_name = name.to_owned();
                let next = Box::new(move || {
                    decoded(&own_name, format, || {
                        Ok(messages.next_batch()?.map(|records| Arrays::of(&records, &fields)))
                    })
                });
                Ok(if is_live { Started::Live(LiveBatches::start(next, name)?) } else { Started::Stored(next) })
            }
        }
    }
}
