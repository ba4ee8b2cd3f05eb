//! Arrow IPC and Parquet, which both arrive as Arrow's record batches.

use std::fmt::Display;
use std::io::BufReader;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{DataType, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::cell::Cell;
use super::input::Input;
use super::records::{Records, Step};
use super::{Reading, names};
use crate::Result;
use crate::error::{error, panic_text};
use crate::io::table::format::ARROW_FILE_MAGIC;
use crate::io::table::{Format, NANOS_PER_SECOND, SECONDS_PER_DAY};
use crate::table::{Type, Value};

/// Parquet is decoded this many rows at a time.
const DECODED_ROWS: usize = 8192;

type Getter = for<'a> fn(&'a dyn Array, usize) -> Cell<'a>;

/// The type that a column is read as unless another is declared, and how to get one of its cells.
fn getter(stored: &DataType) -> Option<(Type, Getter)> {
    macro_rules! primitive {
        ($ty:ident, $arrow:ty, $value:ident => $cell:expr) => {
            (Type::$ty, |array, row| {
                let $value = array.as_primitive::<$arrow>().value(row);
                $cell
            })
        };
        ($ty:ident, $arrow:ty) => {
            primitive!($ty, $arrow, value => Cell::Typed(Value::$ty(value.into())))
        };
    }
    macro_rules! time {
        ($arrow:ty, $nanoseconds:expr) => {
            primitive!(Timestamp, $arrow, count => Cell::Time(i128::from(count) * i128::from($nanoseconds)))
        };
    }
    fn decimal<T: DecimalType<Native: Into<i128>>>(precision: u8, scale: i8) -> (Type, Getter) {
        (if scale == 0 && precision <= 18 { Type::I64 } else { Type::F64 }, |array, row| {
            Cell::Decimal(array.as_primitive::<T>().value(row).into(), array.as_primitive::<T>().scale())
        })
    }
    let (text, bytes) = (Type::String, Type::Bytes);
    Some(match *stored {
        DataType::Null => (text, |_, _| Cell::NULL),
        DataType::Boolean => (Type::Bool, |array, row| Cell::Typed(Value::Bool(array.as_boolean().value(row)))),
        DataType::Int8 => primitive!(I32, Int8Type),
        DataType::Int16 => primitive!(I32, Int16Type),
        DataType::Int32 => primitive!(I32, Int32Type),
        DataType::Int64 => primitive!(I64, Int64Type),
        DataType::UInt8 => primitive!(I32, UInt8Type),
        DataType::UInt16 => primitive!(I32, UInt16Type),
        DataType::UInt32 => primitive!(U32, UInt32Type),
        DataType::UInt64 => primitive!(I64, UInt64Type, value => {
            value.try_into().map_or(Cell::Decimal(value.into(), 0), |value| Cell::Typed(Value::I64(value)))
        }),
        DataType::Float16 => primitive!(F32, Float16Type),
        DataType::Float32 => primitive!(F32, Float32Type),
        DataType::Float64 => primitive!(F64, Float64Type),
        DataType::Decimal32(precision, scale) => decimal::<Decimal32Type>(precision, scale),
        DataType::Decimal64(precision, scale) => decimal::<Decimal64Type>(precision, scale),
        DataType::Decimal128(precision, scale) => decimal::<Decimal128Type>(precision, scale),
        DataType::Timestamp(TimeUnit::Second, _) => time!(TimestampSecondType, NANOS_PER_SECOND),
        DataType::Timestamp(TimeUnit::Millisecond, _) => time!(TimestampMillisecondType, 1_000_000),
        DataType::Timestamp(TimeUnit::Microsecond, _) => time!(TimestampMicrosecondType, 1000),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => time!(TimestampNanosecondType, 1),
        DataType::Date32 => time!(Date32Type, SECONDS_PER_DAY * NANOS_PER_SECOND),
        DataType::Date64 => time!(Date64Type, 1_000_000),
        DataType::Utf8 => (text, |array, row| Cell::Typed(Value::String(array.as_string::<i32>().value(row)))),
        DataType::LargeUtf8 => (text, |array, row| Cell::Typed(Value::String(array.as_string::<i64>().value(row)))),
        DataType::Utf8View => (text, |array, row| Cell::Typed(Value::String(array.as_string_view().value(row)))),
        DataType::Binary => (bytes, |array, row| Cell::Typed(Value::Bytes(array.as_binary::<i32>().value(row)))),
        DataType::LargeBinary => (bytes, |array, row| Cell::Typed(Value::Bytes(array.as_binary::<i64>().value(row)))),
        DataType::BinaryView => (bytes, |array, row| Cell::Typed(Value::Bytes(array.as_binary_view().value(row)))),
        DataType::FixedSizeBinary(_) => {
            (bytes, |array, row| Cell::Typed(Value::Bytes(array.as_fixed_size_binary().value(row))))
        }
        DataType::Dictionary(_, ref values) if !matches!(**values, DataType::Dictionary(..)) => getter(values)?,
        _ => return None,
    })
}

/// One field's column in the current batch.
struct Stored {
    values: ArrayRef,
    /// For a dictionary, each row's place in `values`.
    keys: Option<Vec<usize>>,
    nulls: Option<arrow_buffer::NullBuffer>,
}

impl Stored {
    fn new(array: &ArrayRef) -> Self {
        let dictionary = array.as_any_dictionary_opt().filter(|dictionary| !dictionary.values().is_empty());
        Self {
            values: dictionary.map_or(array, |dictionary| dictionary.values()).clone(),
            keys: dictionary.map(|dictionary| dictionary.normalized_keys()),
            nulls: array.logical_nulls(),
        }
    }
}

struct Chosen {
    name: String,
    ty: Type,
    /// Its place in a batch.
    place: usize,
    get: Getter,
}

pub struct Batches {
    name: String,
    format: Format,
    batches: Box<dyn RecordBatchReader>,
    fields: Vec<Chosen>,
    stored: Vec<Stored>,
    /// The rows of the current batch, and how many of them have been given.
    rows: usize,
    given: usize,
    mean_row_bytes: usize,
    place: u64,
    total_rows: Option<u64>,
    is_live: bool,
    notes: Vec<String>,
}

/// Arrow's decoders panic on some damaged files.
fn decoded<T, E: Display>(name: &str, format: Format, decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(cause)) => cause.to_string(),
        Err(panic) => panic_text(&*panic).into(),
    };
    let remedy = match cause.contains("Disabled feature") {
        true => "Save it with Snappy, Zstandard, LZ4 or gzip compression",
        false => "Check its format, and whether it was cut short",
    };
    Err(error!(Io, "cannot read {name} as {}: {cause}. {remedy}", format.name()))
}

/// The declared fields, or else every column that can be read.
fn choose(schema: &Schema, reading: &Reading, file: &str, notes: &mut Vec<String>) -> Result<Vec<Chosen>> {
    let names: Vec<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
    let places = match &reading.fields {
        Some(fields) => names::places(fields, &names, file)?,
        None => (0..names.len()).collect(),
    };
    let mut chosen = Vec::new();
    for place in places {
        let (name, stored) = (names[place].clone(), schema.field(place).data_type());
        let about = format!("column `{name}` of {file} is {stored}");
        match (getter(stored), reading.fields.is_some()) {
            (None, true) => return Err(error!(Io, "{about}, which no field can hold: take it out of `fields`")),
            (None, false) => notes.push(format!("{about}, which no field can hold, so it is left out")),
            (Some((ty, get)), is_declared) => {
                if !is_declared
                    && ty == Type::F64
                    && matches!(stored, DataType::Decimal64(16.., _) | DataType::Decimal128(16.., _))
                {
                    notes.push(format!("{about}, and is read as f64: declare it a string to keep over 15 digits"));
                }
                chosen.push(Chosen { name, ty, place, get });
            }
        }
    }
    Ok(chosen)
}

impl Batches {
    pub fn open(input: Input, format: Format, reading: &Reading) -> Result<Self> {
        let (name, mut notes, mut total_rows, mut is_live) = (input.name.clone(), Vec::new(), None, false);
        let (batches, fields): (Box<dyn RecordBatchReader>, _) = if format == Format::Parquet {
            let file = input.into_file()?;
            let builder = decoded(&name, format, || ParquetRecordBatchReaderBuilder::try_new(file))?;
            let mut fields = choose(builder.schema(), reading, &name, &mut notes)?;
            let mut read: Vec<_> = fields.iter().map(|field| field.place).collect();
            read.sort_unstable();
            read.dedup();
            fields.iter_mut().for_each(|field| field.place = read.partition_point(|&place| place < field.place));
            total_rows = builder.metadata().file_metadata().num_rows().try_into().ok();
            let mask = ProjectionMask::roots(builder.parquet_schema(), read);
            let build = || builder.with_projection(mask).with_batch_size(DECODED_ROWS).build();
            (Box::new(decoded(&name, format, build)?), fields)
        } else {
            let batches: Box<dyn RecordBatchReader> = if input.head.starts_with(ARROW_FILE_MAGIC) {
                let file = input.into_file()?;
                Box::new(decoded(&name, format, || FileReader::try_new_buffered(file, None))?)
            } else {
                is_live = input.gauge.is_none();
                Box::new(decoded(&name, format, || StreamReader::try_new(BufReader::new(input.bytes), None))?)
            };
            let fields = choose(&batches.schema(), reading, &name, &mut notes)?;
            (batches, fields)
        };
        let stored = Vec::new();
        Ok(Self {
            name,
            format,
            batches,
            fields,
            stored,
            rows: 0,
            given: 0,
            mean_row_bytes: 0,
            place: 0,
            total_rows,
            is_live,
            notes,
        })
    }
}

impl Records for Batches {
    fn columns(&self) -> Vec<(String, Option<Type>)> {
        self.fields.iter().map(|field| (field.name.clone(), Some(field.ty))).collect()
    }

    #[inline]
    fn advance(&mut self, deadline: Option<Instant>) -> Result<Step> {
        while self.given == self.rows {
            // The next read cannot time out, so rows that are waiting go first.
            if self.is_live && deadline.is_some() {
                return Ok(Step::Lull);
            }
            let Some(batch) = decoded(&self.name, self.format, || self.batches.next().transpose())? else {
                return Ok(Step::End);
            };
            self.stored = self.fields.iter().map(|field| Stored::new(batch.column(field.place))).collect();
            let bytes = |stored: &Stored| stored.values.to_data().get_slice_memory_size().unwrap_or(0);
            self.mean_row_bytes = self.stored.iter().map(bytes).sum::<usize>() / batch.num_rows().max(1);
            (self.rows, self.given) = (batch.num_rows(), 0);
        }
        (self.given, self.place) = (self.given + 1, self.place + 1);
        Ok(Step::Row)
    }

    #[inline]
    fn cell(&self, field: usize) -> Cell<'_> {
        let (Stored { values, keys, nulls }, row) = (&self.stored[field], self.given - 1);
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Cell::NULL;
        }
        (self.fields[field].get)(values.as_ref(), keys.as_ref().map_or(row, |keys| keys[row]))
    }

    fn place(&self) -> u64 {
        self.place
    }

    fn size(&self) -> usize {
        self.mean_row_bytes
    }

    fn share_read(&self) -> Option<f64> {
        self.total_rows.map(|total| self.place as f64 / total.max(1) as f64)
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }
}
