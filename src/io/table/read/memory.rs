//! Reads a record batch that a program holds, by the rules for an Arrow file.

use arrow_array::RecordBatch;

use super::arrow::Batches;
use super::cell::FieldSpec;
use super::gather::{Gatherer, Stop};
use super::records::Records;
use super::{Bad, ChunkLimits, ReadOptions};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::table::Format;
use crate::table::{Batch, Schema};

/// Gives the columns of record batches the types that a pipeline file declares.
pub struct Converter {
    name: String,
    reading: ReadOptions,
    schema: Schema,
    /// The columns that are left out, or lose digits.
    pub notes: Vec<String>,
}

impl Converter {
    /// The fields are the declared ones, or else every column that can be read. `stored` may then not be missing.
    pub fn new(name: &str, stored: Option<arrow_schema::SchemaRef>, reading: &ReadOptions) -> Result<Self> {
        let empty = stored.map(|stored| Batches::in_memory(name, RecordBatch::new_empty(stored), reading, 0));
        let empty = empty.transpose()?;
        let carried = |(name, ty): (String, Option<_>)| Some(FieldSpec { name, ty: ty?, unit: None });
        let fields: Vec<_> = match (&reading.fields, &empty) {
            (Some(fields), _) => fields.clone(),
            (None, Some(empty)) => empty.columns().into_iter().filter_map(carried).collect(),
            (None, None) => return Err(error!(Options, "the query declares no `fields`: give it a schema")),
        };
        ensure!(!fields.is_empty(), Batch, "{name} has no column that a field can hold");
        Ok(Self {
            name: name.into(),
            schema: FieldSpec::schema(&fields),
            reading: ReadOptions { fields: Some(fields), ..reading.clone() },
            notes: empty.map_or(Vec::new(), |empty| empty.notes()),
        })
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Gives `sink` the good rows and the bad ones, in parts. A row's place counts on from `rows_before`.
    pub fn convert(
        &mut self,
        records: &RecordBatch,
        rows_before: u64,
        mut sink: impl FnMut(&Batch, Vec<Bad>) -> Result<()>,
    ) -> Result<()> {
        // Columns that have their fields' types are copied whole, which is far quicker.
        if self.reading.notation.nulls.is_empty()
            && let Ok(rows) = Batch::from_arrow(self.schema(), records)
        {
            return sink(&rows, Vec::new());
        }
        let mut batches = Batches::in_memory(&self.name, records.clone(), &self.reading, rows_before)?;
        let limits = ChunkLimits { rows: usize::MAX, linger: std::time::Duration::ZERO, stops_at_bad_row: false };
        let mut gatherer =
            Gatherer::new(self.reading.fields.clone().unwrap_or_default(), self.reading.notation.clone(), None);
        loop {
            let stop = gatherer.gather(&mut batches, limits)?;
            let chunk = gatherer.take()?;
            // How this batch writes its numbers and dates holds for the later ones.
            self.reading.notation = gatherer.notation.clone();
            sink(&chunk.rows, chunk.bad)?;
            match stop {
                Stop::Paused => {}
                Stop::End => return Ok(()),
                Stop::Ambiguous(bad) => return Err(error!(Batch, "{}", bad.describe(&self.name, Format::Arrow))),
            }
        }
    }
}
