//! Converts a run of an array's rows at once.
//!
//! The definition of each conversion is that of a single cell, which goes by way of the value's text. The loops here
//! give up on a run if they cannot be sure of the same value for each of its rows.

use std::borrow::Cow;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayAccessor, GenericByteArray};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, TimeUnit};

use super::read::{ArrayReader, Datum, NANOS_PER_SECOND, SECONDS_PER_DAY};
use crate::table::{Column, Texts, Type, Value, Values};

/// A greater power of ten does not fit 64 bits.
const MAX_SCALE: i8 = 18;

/// What a stored integer counts.
#[derive(Clone, Copy)]
enum Meaning {
    /// Itself, divided by this power of ten.
    Number(u32),
    /// Steps of so many nanoseconds since 1970.
    Time(i64),
}

impl ArrayReader {
    /// Appends these rows and returns true, or leaves the column as it was if they have to be taken cell by cell.
    /// `unit` is the power of ten that turns a number into nanoseconds, for a column of timestamps that may have numbers.
    pub fn append(&self, rows: Range<usize>, unit: Option<u32>, column: &mut Column) -> bool {
        let before = column.len();
        let nulls = self.nulls.as_ref().map(|nulls| nulls.slice(rows.start, rows.len()));
        if nulls.as_ref().is_some_and(|nulls| nulls.null_count() == rows.len()) {
            column.push_nulls(rows.len());
            return true;
        }
        if !self.append_values(rows, unit, column) {
            column.truncate(before);
            return false;
        }
        if let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) {
            let last = (0..nulls.len()).rfind(|&row| nulls.is_null(row)).expect("one is null");
            column.nulls.resize(before, false);
            column.nulls.extend(nulls.iter().take(last + 1).map(|is_valid| !is_valid));
        }
        true
    }

    fn append_values(&self, rows: Range<usize>, unit: Option<u32>, column: &mut Column) -> bool {
        let is_own_type = self.own == column.ty();
        match (self.values.data_type(), &mut column.values) {
            (_, Values::String(list) | Values::Bytes(list)) => is_own_type && self.append_texts(rows, list),
            (DataType::Boolean, Values::Bool(list)) => {
                let truths = self.values.as_boolean();
                list.extend(rows.map(|row| self.place(row).is_some_and(|place| truths.value(place))));
                true
            }
            // Times that only their getter understands.
            (DataType::FixedSizeBinary(_), Values::Timestamp(list)) if self.own == Type::Timestamp => {
                fill(list, rows, |row| match self.get(row) {
                    Datum::Time(time) => time.try_into().ok(),
                    Datum::Plain(Value::Null) => Some(0),
                    _ => None,
                })
            }
            (DataType::Int32, Values::I32(list)) => copy(list, &self.numbers::<Int32Type>(rows)),
            (DataType::UInt32, Values::U32(list)) => copy(list, &self.numbers::<UInt32Type>(rows)),
            (DataType::Float16, values) => {
                let singles: Vec<f32> = self.numbers::<Float16Type>(rows).iter().map(|&half| half.into()).collect();
                from_singles(&singles, unit, values)
            }
            (DataType::Float32, values) => from_singles(&self.numbers::<Float32Type>(rows), unit, values),
            (DataType::Float64, values) => from_doubles(&self.numbers::<Float64Type>(rows), unit, values),
            (stored, values) => meaning(stored).is_some_and(|meaning| {
                self.integers(rows).is_some_and(|integers| from_integers(&integers, meaning, unit, values))
            }),
        }
    }

    /// With zero for each null.
    fn numbers<T: ArrowPrimitiveType>(&self, rows: Range<usize>) -> Cow<'_, [T::Native]> {
        let values = self.values.as_primitive::<T>().values();
        if self.keys.is_none() && self.nulls.is_none() {
            return Cow::Borrowed(&values[rows]);
        }
        rows.map(|row| self.place(row).map_or_else(Default::default, |place| values[place])).collect()
    }

    /// The integers that are stored, whatever they mean, if each fits.
    fn integers(&self, rows: Range<usize>) -> Option<Cow<'_, [i64]>> {
        fn resized<T: Copy + TryInto<i64>>(numbers: &[T]) -> Option<Cow<'static, [i64]>> {
            let mut integers = Vec::new();
            fill(&mut integers, numbers.iter(), |&number| number.try_into().ok()).then_some(integers.into())
        }
        match self.values.data_type() {
            DataType::Int8 => resized(&self.numbers::<Int8Type>(rows)),
            DataType::Int16 => resized(&self.numbers::<Int16Type>(rows)),
            DataType::Int32 => resized(&self.numbers::<Int32Type>(rows)),
            DataType::Int64 => Some(self.numbers::<Int64Type>(rows)),
            DataType::UInt8 => resized(&self.numbers::<UInt8Type>(rows)),
            DataType::UInt16 => resized(&self.numbers::<UInt16Type>(rows)),
            DataType::UInt32 => resized(&self.numbers::<UInt32Type>(rows)),
            DataType::UInt64 => resized(&self.numbers::<UInt64Type>(rows)),
            DataType::Decimal32(..) => resized(&self.numbers::<Decimal32Type>(rows)),
            DataType::Decimal64(..) => Some(self.numbers::<Decimal64Type>(rows)),
            DataType::Decimal128(..) => resized(&self.numbers::<Decimal128Type>(rows)),
            DataType::Date32 => resized(&self.numbers::<Date32Type>(rows)),
            DataType::Date64 => Some(self.numbers::<Date64Type>(rows)),
            DataType::Timestamp(TimeUnit::Second, _) => Some(self.numbers::<TimestampSecondType>(rows)),
            DataType::Timestamp(TimeUnit::Millisecond, _) => Some(self.numbers::<TimestampMillisecondType>(rows)),
            DataType::Timestamp(TimeUnit::Microsecond, _) => Some(self.numbers::<TimestampMicrosecondType>(rows)),
            DataType::Timestamp(TimeUnit::Nanosecond, _) => Some(self.numbers::<TimestampNanosecondType>(rows)),
            _ => None,
        }
    }

    fn append_texts(&self, rows: Range<usize>, list: &mut Texts) -> bool {
        match self.values.data_type() {
            DataType::Utf8 => self.append_joined(self.values.as_string::<i32>(), rows, list),
            DataType::LargeUtf8 => self.append_joined(self.values.as_string::<i64>(), rows, list),
            DataType::Binary => self.append_joined(self.values.as_binary::<i32>(), rows, list),
            DataType::LargeBinary => self.append_joined(self.values.as_binary::<i64>(), rows, list),
            DataType::Utf8View => self.append_each(self.values.as_string_view(), rows, list),
            DataType::BinaryView => self.append_each(self.values.as_binary_view(), rows, list),
            DataType::FixedSizeBinary(_) => self.append_each(self.values.as_fixed_size_binary(), rows, list),
            _ => return false,
        }
        true
    }

    /// For texts that lie end to end.
    fn append_joined<T: ByteArrayType>(&self, texts: &GenericByteArray<T>, rows: Range<usize>, list: &mut Texts) {
        let join = |places: Range<usize>, list: &mut Texts| {
            let offsets = &texts.value_offsets()[places.start..=places.end];
            list.extend_joined(
                texts.value_data(),
                offsets[0].as_usize(),
                offsets[1..].iter().map(|end| end.as_usize()),
            );
        };
        if self.keys.is_none() && self.nulls.is_none() {
            join(rows, list);
        } else if self.keeps_codes(&rows) {
            let mut dictionary = Texts::default();
            join(0..texts.len(), &mut dictionary);
            self.append_codes(dictionary, rows, list);
        } else {
            self.append_each(texts, rows, list);
        }
    }

    fn append_each(&self, texts: impl ArrayAccessor<Item: AsRef<[u8]>>, rows: Range<usize>, list: &mut Texts) {
        if self.keeps_codes(&rows) {
            return self.append_codes((0..texts.len()).map(|place| texts.value(place)).collect(), rows, list);
        }
        for row in rows {
            match self.place(row) {
                Some(place) => list.push(texts.value(place).as_ref()),
                None => list.push(b""),
            }
        }
    }

    /// A dictionary is copied whole, which pays only if it is no longer than the run.
    fn keeps_codes(&self, rows: &Range<usize>) -> bool {
        self.keys.is_some() && self.values.len() <= rows.len()
    }

    fn append_codes(&self, mut dictionary: Texts, rows: Range<usize>, list: &mut Texts) {
        let of_null = dictionary.len();
        dictionary.push(b"");
        match &self.keys {
            Some(keys) if self.nulls.is_none() => list.extend_coded(&dictionary, keys[rows].iter().copied()),
            _ => list.extend_coded(&dictionary, rows.map(|row| self.place(row).unwrap_or(of_null) as u32)),
        }
    }
}

fn meaning(stored: &DataType) -> Option<Meaning> {
    Some(match *stored {
        DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale) => {
            Meaning::Number((0..=MAX_SCALE).contains(&scale).then_some(scale as u32)?)
        }
        DataType::Date32 => Meaning::Time(SECONDS_PER_DAY * NANOS_PER_SECOND),
        DataType::Timestamp(TimeUnit::Second, _) => Meaning::Time(NANOS_PER_SECOND),
        DataType::Timestamp(TimeUnit::Millisecond, _) | DataType::Date64 => Meaning::Time(1_000_000),
        DataType::Timestamp(TimeUnit::Microsecond, _) => Meaning::Time(1000),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => Meaning::Time(1),
        _ => Meaning::Number(stored.is_integer().then_some(0)?),
    })
}

/// Appends something for each value, so that the loop has no branch, and says whether all could be converted.
#[inline(always)]
fn fill<T, U: Default>(list: &mut Vec<U>, values: impl Iterator<Item = T>, convert: impl Fn(T) -> Option<U>) -> bool {
    let mut are_all_converted = true;
    list.extend(values.map(|value| {
        let converted = convert(value);
        are_all_converted &= converted.is_some();
        converted.unwrap_or_default()
    }));
    are_all_converted
}

fn copy<T: Copy>(list: &mut Vec<T>, values: &[T]) -> bool {
    list.extend_from_slice(values);
    true
}

fn multiply(list: &mut Vec<i64>, integers: &[i64], factor: i64) -> bool {
    if factor == 1 { copy(list, integers) } else { fill(list, integers.iter(), |integer| integer.checked_mul(factor)) }
}

fn from_integers(integers: &[i64], meaning: Meaning, unit: Option<u32>, values: &mut Values) -> bool {
    let each = integers.iter().copied();
    let scale = match (meaning, &mut *values) {
        (Meaning::Time(step), Values::Timestamp(list)) => return multiply(list, integers, step),
        (Meaning::Time(_), _) => return false,
        (Meaning::Number(scale), _) => scale,
    };
    let divisor = 10i64.pow(scale);
    // Both numbers are exact, so the division is the only rounding.
    let quotient =
        |digits: i64| (digits.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS).then(|| digits as f64 / divisor as f64);
    match (values, scale) {
        (Values::Timestamp(list), _) => {
            let power = unit.and_then(|unit| unit.checked_sub(scale));
            power.is_some_and(|power| multiply(list, integers, 10i64.pow(power)))
        }
        (Values::Bool(list), 0) => fill(list, each, |integer| matches!(integer, 0 | 1).then_some(integer == 1)),
        (Values::I32(list), 0) => fill(list, each, |integer| integer.try_into().ok()),
        (Values::U32(list), 0) => fill(list, each, |integer| integer.try_into().ok()),
        (Values::I64(list), 0) => copy(list, integers),
        (Values::F32(list), 0) => fill(list, each, |integer| Some(integer as f32)),
        (Values::F64(list), 0) => fill(list, each, |integer| Some(integer as f64)),
        (Values::F32(list), _) => fill(list, each, |digits| narrowed(quotient(digits)?)),
        (Values::F64(list), _) => fill(list, each, quotient),
        (values, 1..) => {
            let mut wholes = Vec::new();
            fill(&mut wholes, each, |digits| (digits % divisor == 0).then_some(digits / divisor))
                && from_whole_numbers(&wholes, unit, values)
        }
        _ => false,
    }
}

/// For numbers that would be written with a point, which no boolean has.
fn from_whole_numbers(wholes: &[i64], unit: Option<u32>, values: &mut Values) -> bool {
    !matches!(values, Values::Bool(_)) && from_integers(wholes, Meaning::Number(0), unit, values)
}

fn from_singles(singles: &[f32], unit: Option<u32>, values: &mut Values) -> bool {
    match values {
        Values::F32(list) => copy(list, singles),
        Values::F64(list) => fill(list, singles.iter(), |&single| Some(single.into())),
        _ => from_floats(singles.iter().map(|&single| single.into()), f32::MANTISSA_DIGITS, unit, values),
    }
}

fn from_doubles(doubles: &[f64], unit: Option<u32>, values: &mut Values) -> bool {
    match values {
        Values::F32(list) => fill(list, doubles.iter().copied(), narrowed),
        Values::F64(list) => copy(list, doubles),
        _ => from_floats(doubles.iter().copied(), f64::MANTISSA_DIGITS, unit, values),
    }
}

/// A float that needs more than its own `bits` is written with other digits than its exact value has.
fn from_floats(floats: impl Iterator<Item = f64>, bits: u32, unit: Option<u32>, values: &mut Values) -> bool {
    let mut wholes = Vec::new();
    let whole =
        |float: f64| Some(float as i64).filter(|&whole| whole as f64 == float && whole.unsigned_abs() < 1 << bits);
    fill(&mut wholes, floats, whole) && from_whole_numbers(&wholes, unit, values)
}

/// The `f32` nearest to any number that rounds to this one. Half-way between two, it depends on the number.
#[inline]
fn narrowed(double: f64) -> Option<f32> {
    const LOST: u64 = 1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS);
    let is_half_way = double.to_bits() % LOST == LOST / 2;
    let is_normal = (f32::MIN_POSITIVE.into()..=f32::MAX.into()).contains(&double.abs());
    (double == 0.0 || !double.is_finite() || (is_normal && !is_half_way)).then_some(double as f32)
}
