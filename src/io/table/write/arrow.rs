//! Rows as Arrow IPC or Parquet. Both are encoded into a vector, which the caller empties.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{ArrayRef, BinaryArray, BooleanArray, PrimitiveArray, RecordBatch, StringArray};
use arrow_buffer::NullBuffer;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{ArrowError, Field, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::io::table::Format;
use crate::limits::files::{DEFAULT_BATCH_ROWS, ROW_GROUP_BYTES};
use crate::table::{Batch, Column, Schema, Values};

enum Encoder {
    File(FileWriter<Vec<u8>>),
    Stream(StreamWriter<Vec<u8>>),
    Parquet(ArrowWriter<Vec<u8>>),
}

pub struct Columnar {
    schema: SchemaRef,
    encoder: Encoder,
}

fn array(column: &Column, rows: Range<usize>) -> Result<ArrayRef, ArrowError> {
    fn numbers<T: ArrowPrimitiveType>(list: &[T::Native], nulls: Option<NullBuffer>) -> PrimitiveArray<T> {
        PrimitiveArray::new(list.to_vec().into(), nulls)
    }
    let nulls = (column.nulls.len() > rows.start).then(|| rows.clone().map(|row| !column.is_null(row)).collect());
    Ok(match &column.values {
        Values::Bool(list) => Arc::new(BooleanArray::new(list[rows].into(), nulls)),
        Values::I32(list) => Arc::new(numbers::<Int32Type>(&list[rows], nulls)),
        Values::U32(list) => Arc::new(numbers::<UInt32Type>(&list[rows], nulls)),
        Values::I64(list) => Arc::new(numbers::<Int64Type>(&list[rows], nulls)),
        Values::F32(list) => Arc::new(numbers::<Float32Type>(&list[rows], nulls)),
        Values::F64(list) => Arc::new(numbers::<Float64Type>(&list[rows], nulls)),
        Values::Timestamp(list) => {
            Arc::new(numbers::<TimestampNanosecondType>(&list[rows], nulls).with_timezone("UTC"))
        }
        Values::String(list) | Values::Bytes(list) => {
            let bytes: BinaryArray = rows.map(|row| (!column.is_null(row)).then(|| list.get(row))).collect();
            match column.values {
                Values::String(_) => Arc::new(StringArray::try_from_binary(bytes)?),
                _ => Arc::new(bytes),
            }
        }
    })
}

impl Columnar {
    pub fn new(format: Format, schema: &Schema) -> Result<Self, ArrowError> {
        let field = |field: &crate::table::Field| {
            Ok(Field::new(&field.name, array(&Column::new(field.ty), 0..0)?.data_type().clone(), true))
        };
        let fields = schema.fields().iter().map(field).collect::<Result<Vec<_>, ArrowError>>()?;
        let schema = Arc::new(arrow_schema::Schema::new(fields));
        let encoder = match format {
            Format::Arrow => Encoder::File(FileWriter::try_new(Vec::new(), &schema)?),
            Format::Arrows => Encoder::Stream(StreamWriter::try_new(Vec::new(), &schema)?),
            _ => {
                let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
                Encoder::Parquet(ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties))?)
            }
        };
        Ok(Self { schema, encoder })
    }

    pub fn write(&mut self, batch: &Batch) -> Result<(), ArrowError> {
        for start in (0..batch.len()).step_by(DEFAULT_BATCH_ROWS) {
            let rows = start..batch.len().min(start + DEFAULT_BATCH_ROWS);
            let arrays = batch.columns().iter().map(|column| array(column, rows.clone())).collect::<Result<_, _>>()?;
            let batch = RecordBatch::try_new(self.schema.clone(), arrays)?;
            match &mut self.encoder {
                Encoder::File(writer) => writer.write(&batch)?,
                Encoder::Stream(writer) => writer.write(&batch)?,
                Encoder::Parquet(writer) => {
                    writer.write(&batch)?;
                    if writer.memory_size() > ROW_GROUP_BYTES {
                        writer.flush()?;
                    }
                }
            }
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<(), ArrowError> {
        match &mut self.encoder {
            Encoder::File(writer) => writer.finish(),
            Encoder::Stream(writer) => writer.finish(),
            Encoder::Parquet(writer) => Ok(writer.finish().map(drop)?),
        }
    }

    /// The bytes that are ready to go out.
    pub fn encoded(&mut self) -> &mut Vec<u8> {
        match &mut self.encoder {
            Encoder::File(writer) => writer.get_mut(),
            Encoder::Stream(writer) => writer.get_mut(),
            Encoder::Parquet(writer) => writer.inner_mut(),
        }
    }
}
