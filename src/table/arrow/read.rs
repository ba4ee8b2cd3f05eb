//! The values of Arrow's arrays.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{AnyDictionaryArray, Array, ArrayRef};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::{DataType, TimeUnit};

use crate::table::{Column, Type, Value};

pub const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub const SECONDS_PER_DAY: i64 = 86_400;

/// A value as Arrow has it.
#[derive(Clone, Copy)]
pub enum Datum<'a> {
    Plain(Value<'a>),
    /// An integer divided by a power of ten.
    Decimal(i128, i8),
    /// Nanoseconds since 1970, which may be more than a timestamp holds.
    Time(i128),
}

pub type Getter = for<'a> fn(&'a dyn Array, usize) -> Datum<'a>;

/// The type that a column is read as unless another is declared, and how to get one of its values.
pub fn getter(stored: &DataType) -> Option<(Type, Getter)> {
    macro_rules! primitive {
        ($ty:ident, $arrow:ty, $value:ident => $cell:expr) => {
            (Type::$ty, |array, row| {
                let $value = array.as_primitive::<$arrow>().value(row);
                $cell
            })
        };
        ($ty:ident, $arrow:ty) => {
            primitive!($ty, $arrow, value => Datum::Plain(Value::$ty(value.into())))
        };
    }
    macro_rules! time {
        ($arrow:ty, $nanoseconds:expr) => {
            primitive!(Timestamp, $arrow, count => Datum::Time(i128::from(count) * i128::from($nanoseconds)))
        };
    }
    fn decimal<T: DecimalType<Native: Into<i128>>>(precision: u8, scale: i8) -> (Type, Getter) {
        (if scale == 0 && precision <= 18 { Type::I64 } else { Type::F64 }, |array, row| {
            Datum::Decimal(array.as_primitive::<T>().value(row).into(), array.as_primitive::<T>().scale())
        })
    }
    let text = Type::String;
    let bytes = Type::Bytes;
    Some(match *stored {
        DataType::Null => (text, |_, _| Datum::Plain(Value::Null)),
        DataType::Boolean => (Type::Bool, |array, row| Datum::Plain(Value::Bool(array.as_boolean().value(row)))),
        DataType::Int8 => primitive!(I32, Int8Type),
        DataType::Int16 => primitive!(I32, Int16Type),
        DataType::Int32 => primitive!(I32, Int32Type),
        DataType::Int64 => primitive!(I64, Int64Type),
        DataType::UInt8 => primitive!(I32, UInt8Type),
        DataType::UInt16 => primitive!(I32, UInt16Type),
        DataType::UInt32 => primitive!(U32, UInt32Type),
        DataType::UInt64 => primitive!(I64, UInt64Type, value => {
            value.try_into().map_or(Datum::Decimal(value.into(), 0), |value| Datum::Plain(Value::I64(value)))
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
        DataType::Utf8 => (text, |array, row| Datum::Plain(Value::String(array.as_string::<i32>().value(row)))),
        DataType::LargeUtf8 => (text, |array, row| Datum::Plain(Value::String(array.as_string::<i64>().value(row)))),
        DataType::Utf8View => (text, |array, row| Datum::Plain(Value::String(array.as_string_view().value(row)))),
        DataType::Binary => (bytes, |array, row| Datum::Plain(Value::Bytes(array.as_binary::<i32>().value(row)))),
        DataType::LargeBinary => (bytes, |array, row| Datum::Plain(Value::Bytes(array.as_binary::<i64>().value(row)))),
        DataType::BinaryView => (bytes, |array, row| Datum::Plain(Value::Bytes(array.as_binary_view().value(row)))),
        DataType::FixedSizeBinary(_) => {
            (bytes, |array, row| Datum::Plain(Value::Bytes(array.as_fixed_size_binary().value(row))))
        }
        DataType::Dictionary(_, ref values) if !matches!(**values, DataType::Dictionary(..)) => getter(values)?,
        _ => return None,
    })
}

/// An array, ready to be read by row or a run at a time.
pub struct ArrayReader {
    pub(super) values: ArrayRef,
    /// For a dictionary, each row's place in `values`. That of a null may be any number.
    pub(super) keys: Option<ScalarBuffer<u32>>,
    /// Present only if some row is null.
    pub(super) nulls: Option<NullBuffer>,
    /// The type that goes with `get`.
    pub own: Type,
    get: Getter,
}

fn keys_of(dictionary: &dyn AnyDictionaryArray) -> ScalarBuffer<u32> {
    match dictionary.keys().as_primitive_opt::<Int32Type>() {
        Some(keys) => keys.values().inner().clone().into(),
        None => dictionary.normalized_keys().into_iter().map(|key| key as u32).collect(),
    }
}

impl ArrayReader {
    /// `parent_nulls` are the rows in which some struct around the array is null.
    pub fn new(array: &ArrayRef, parent_nulls: Option<&NullBuffer>, own: Type, get: Getter) -> Self {
        let dictionary = array.as_any_dictionary_opt().filter(|dictionary| !dictionary.values().is_empty());
        let nulls = NullBuffer::union(parent_nulls, array.logical_nulls().as_ref());
        Self {
            values: dictionary.map_or(array, |dictionary| dictionary.values()).clone(),
            keys: dictionary.map(keys_of),
            nulls: nulls.filter(|nulls| nulls.null_count() > 0),
            own,
            get,
        }
    }

    /// A row's place in `values`, unless it is null.
    #[inline]
    pub(super) fn place(&self, row: usize) -> Option<usize> {
        let is_valid = self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        is_valid.then(|| self.keys.as_ref().map_or(row, |keys| keys[row] as usize))
    }

    #[inline]
    pub fn get(&self, row: usize) -> Datum<'_> {
        self.place(row).map_or(Datum::Plain(Value::Null), |place| (self.get)(self.values.as_ref(), place))
    }

    /// What a row takes once it is copied: the mean, or the most where rows can share one text.
    pub fn row_bytes(&self, rows: usize) -> usize {
        let length = |place| match (self.get)(self.values.as_ref(), place) {
            Datum::Plain(Value::String(text)) => text.len(),
            Datum::Plain(Value::Bytes(bytes)) => bytes.len(),
            _ => 0,
        };
        let longest = match (&self.keys, self.values.as_string_view_opt(), self.values.as_binary_view_opt()) {
            (Some(_), ..) if self.values.len() <= rows => (0..self.values.len()).map(length).max(),
            (Some(_), ..) => (0..rows).filter_map(|row| self.place(row)).map(length).max(),
            (_, Some(texts), _) => texts.lengths().max().map(|length| length as usize),
            (_, _, Some(texts)) => texts.lengths().max().map(|length| length as usize),
            _ => self.values.to_data().get_slice_memory_size().ok().map(|bytes| bytes / rows.max(1)),
        };
        longest.unwrap_or(0)
    }

    /// The first `rows` as a column, or the first of them that the type cannot hold.
    pub fn to_column(&self, ty: Type, rows: usize) -> Result<Column, usize> {
        let mut column = Column::new(ty);
        if self.append(0..rows, None, &mut column) {
            return Ok(column);
        }
        let mut push = |row| match (self.get(row), ty) {
            (Datum::Plain(value), _) => column.push_widened(value),
            (Datum::Time(time), _) => time.try_into().is_ok_and(|time| column.push_widened(Value::Timestamp(time))),
            (Datum::Decimal(digits, 0), Type::I64) => {
                digits.try_into().is_ok_and(|whole| column.push_widened(Value::I64(whole)))
            }
            // Dividing would round twice.
            (Datum::Decimal(digits, scale), _) => {
                format!("{digits}e{}", -i16::from(scale)).parse().is_ok_and(|x| column.push_widened(Value::F64(x)))
            }
        };
        (0..rows).find(|&row| !push(row)).map_or(Ok(column), Err)
    }
}
