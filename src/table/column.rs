//! The values of one field.

use super::{Texts, Type};
use crate::Result;
use crate::error::ensure;

/// One cell of a table.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is the `Type` of its name")]
pub enum Value<'a> {
    Null,
    Bool(bool),
    I32(i32),
    U32(u32),
    I64(i64),
    F32(f32),
    F64(f64),
    String(&'a str),
    Timestamp(i64),
    Bytes(&'a [u8]),
}

pub fn instant(nanoseconds: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_nanosecond(nanoseconds.into()).expect("64 bits span far less than its range")
}

impl Value<'_> {
    /// Appends bytes that are the same on every machine and in every release, for checksums.
    pub(crate) fn append_bytes(self, bytes: &mut Vec<u8>) {
        let real = |value: f64| if value.is_nan() { u64::MAX } else { value.to_bits() };
        let (number, text) = match self {
            Self::Null => return bytes.push(0),
            Self::Bool(value) => (value.into(), &[][..]),
            Self::I32(value) => (value as u64, &[][..]),
            Self::U32(value) => (value.into(), &[][..]),
            Self::I64(value) | Self::Timestamp(value) => (value as u64, &[][..]),
            Self::F32(value) => (real(value.into()), &[][..]),
            Self::F64(value) => (real(value), &[][..]),
            Self::String(text) => (text.len() as u64, text.as_bytes()),
            Self::Bytes(text) => (text.len() as u64, text),
        };
        bytes.push(1);
        bytes.extend(number.to_le_bytes());
        bytes.extend_from_slice(text);
    }
}

impl std::fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::I32(value) => value.fmt(f),
            Self::U32(value) => value.fmt(f),
            Self::I64(value) => value.fmt(f),
            Self::F32(value) => write!(f, "{value:?}"),
            Self::F64(value) => write!(f, "{value:?}"),
            Self::String(text) => text.fmt(f),
            Self::Timestamp(nanoseconds) => instant(nanoseconds).fmt(f),
            Self::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
        }
    }
}

/// A null has a place here too, holding zero or no text. `String` holds only UTF-8.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "timely", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Values {
    Bool(Vec<bool>),
    I32(Vec<i32>),
    U32(Vec<u32>),
    I64(Vec<i64>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    String(Texts),
    Timestamp(Vec<i64>),
    Bytes(Texts),
}

/// Evaluates `$body` with `$list` bound to whichever list `$values` holds.
macro_rules! with_list {
    ($values:expr, $list:ident => $body:expr) => {
        match $values {
            Values::Bool($list) => $body,
            Values::I32($list) => $body,
            Values::U32($list) => $body,
            Values::I64($list) | Values::Timestamp($list) => $body,
            Values::F32($list) => $body,
            Values::F64($list) => $body,
            Values::String($list) | Values::Bytes($list) => $body,
        }
    };
}

/// The values of one field, all of one [`Type`].
///
/// Make one from a `Vec` of numbers or of `&str`, or start an empty one and [`push`](Column::push).
#[derive(Clone, Debug)]
pub struct Column {
    pub(crate) values: Values,
    /// Reaches only as far as the last null, so it is empty in a column with none.
    pub(crate) nulls: Vec<bool>,
}

impl Column {
    /// An empty column.
    pub fn new(ty: Type) -> Self {
        Self::of(match ty {
            Type::Bool => Values::Bool(Vec::new()),
            Type::I32 => Values::I32(Vec::new()),
            Type::U32 => Values::U32(Vec::new()),
            Type::I64 => Values::I64(Vec::new()),
            Type::F32 => Values::F32(Vec::new()),
            Type::F64 => Values::F64(Vec::new()),
            Type::String => Values::String(Texts::default()),
            Type::Timestamp => Values::Timestamp(Vec::new()),
            Type::Bytes => Values::Bytes(Texts::default()),
        })
    }

    pub(crate) fn of(values: Values) -> Self {
        Self { values, nulls: Vec::new() }
    }

    /// Times, in nanoseconds since 1970 began in UTC.
    pub fn timestamps(nanoseconds: Vec<i64>) -> Self {
        Self::of(Values::Timestamp(nanoseconds))
    }

    /// The type of its values.
    pub fn ty(&self) -> Type {
        match self.values {
            Values::Bool(_) => Type::Bool,
            Values::I32(_) => Type::I32,
            Values::U32(_) => Type::U32,
            Values::I64(_) => Type::I64,
            Values::F32(_) => Type::F32,
            Values::F64(_) => Type::F64,
            Values::String(_) => Type::String,
            Values::Timestamp(_) => Type::Timestamp,
            Values::Bytes(_) => Type::Bytes,
        }
    }

    /// The number of values, nulls included.
    #[inline]
    pub fn len(&self) -> usize {
        with_list!(&self.values, list => list.len())
    }

    /// Whether it has no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn is_null(&self, row: usize) -> bool {
        self.nulls.get(row) == Some(&true)
    }

    /// The value in a row. Panics if the column has no such row.
    #[inline]
    pub fn get(&self, row: usize) -> Value<'_> {
        match &self.values {
            _ if self.is_null(row) => Value::Null,
            Values::Bool(list) => Value::Bool(list[row]),
            Values::I32(list) => Value::I32(list[row]),
            Values::U32(list) => Value::U32(list[row]),
            Values::I64(list) => Value::I64(list[row]),
            Values::F32(list) => Value::F32(list[row]),
            Values::F64(list) => Value::F64(list[row]),
            Values::String(list) => Value::String(str::from_utf8(list.get(row)).expect("text columns hold UTF-8")),
            Values::Timestamp(list) => Value::Timestamp(list[row]),
            Values::Bytes(list) => Value::Bytes(list.get(row)),
        }
    }

    /// Every value, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value<'_>> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// Appends a null, or a value of the column's type.
    #[inline]
    pub fn push(&mut self, value: Value<'_>) -> Result<()> {
        ensure!(self.push_same(value), Batch, "a column of {} cannot hold {value:?}: convert the value", self.ty());
        Ok(())
    }

    #[inline(always)]
    fn push_same(&mut self, value: Value<'_>) -> bool {
        match (&mut self.values, value) {
            (_, Value::Null) => self.push_null(),
            (Values::Bool(list), Value::Bool(value)) => list.push(value),
            (Values::I32(list), Value::I32(value)) => list.push(value),
            (Values::U32(list), Value::U32(value)) => list.push(value),
            (Values::I64(list), Value::I64(value)) => list.push(value),
            (Values::F32(list), Value::F32(value)) => list.push(value),
            (Values::F64(list), Value::F64(value)) => list.push(value),
            (Values::String(list), Value::String(value)) => list.push(value.as_bytes()),
            (Values::Timestamp(list), Value::Timestamp(value)) => list.push(value),
            (Values::Bytes(list), Value::Bytes(value)) => list.push(value),
            _ => return false,
        }
        true
    }

    /// Appends a value if the column's type holds all of its type, and says whether it did.
    #[cfg(feature = "arrow")]
    #[inline(always)]
    pub(crate) fn push_widened(&mut self, value: Value<'_>) -> bool {
        match (&mut self.values, value) {
            (Values::I64(list), Value::I32(value)) => list.push(value.into()),
            (Values::I64(list), Value::U32(value)) => list.push(value.into()),
            (Values::F64(list), Value::F32(value)) => list.push(value.into()),
            _ => return self.push_same(value),
        }
        true
    }

    pub(crate) fn push_null(&mut self) {
        self.nulls.resize(self.len(), false);
        self.nulls.push(true);
        with_list!(&mut self.values, list => list.push(Default::default()));
    }

    #[cfg(feature = "arrow")]
    pub(crate) fn push_nulls(&mut self, count: usize) {
        let len = self.len();
        self.nulls.resize(len, false);
        self.nulls.resize(len + count, true);
        with_list!(&mut self.values, list => list.resize(len + count, Default::default()));
    }

    /// Makes room for this many more values, unless they are texts, whose room depends on their form.
    pub(crate) fn reserve(&mut self, rows: usize) {
        match &mut self.values {
            Values::Bool(list) => list.reserve(rows),
            Values::I32(list) => list.reserve(rows),
            Values::U32(list) => list.reserve(rows),
            Values::I64(list) | Values::Timestamp(list) => list.reserve(rows),
            Values::F32(list) => list.reserve(rows),
            Values::F64(list) => list.reserve(rows),
            Values::String(_) | Values::Bytes(_) => {}
        }
    }

    /// Appends some rows of a column of the same type.
    pub(crate) fn extend_from(&mut self, other: &Self, rows: std::ops::Range<usize>) {
        let nulls = other.nulls.get(rows.start..rows.end.min(other.nulls.len())).unwrap_or_default();
        if let Some(last) = nulls.iter().rposition(|&is_null| is_null) {
            self.nulls.resize(self.len(), false);
            self.nulls.extend_from_slice(&nulls[..=last]);
        }
        match (&mut self.values, &other.values) {
            (Values::Bool(list), Values::Bool(more)) => list.extend_from_slice(&more[rows]),
            (Values::I32(list), Values::I32(more)) => list.extend_from_slice(&more[rows]),
            (Values::U32(list), Values::U32(more)) => list.extend_from_slice(&more[rows]),
            (Values::F32(list), Values::F32(more)) => list.extend_from_slice(&more[rows]),
            (Values::F64(list), Values::F64(more)) => list.extend_from_slice(&more[rows]),
            (Values::I64(list), Values::I64(more)) | (Values::Timestamp(list), Values::Timestamp(more)) => {
                list.extend_from_slice(&more[rows]);
            }
            (Values::String(list), Values::String(more)) | (Values::Bytes(list), Values::Bytes(more)) => {
                list.extend_from(more, rows);
            }
            _ => unreachable!("the columns have one type"),
        }
    }

    pub(crate) fn take(&self, rows: &[usize]) -> Self {
        fn pick<T: Copy>(list: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().map(|&row| list[row]).collect()
        }
        let texts = |texts: &Texts| rows.iter().map(|&row| texts.get(row)).collect();
        let values = match &self.values {
            Values::Bool(list) => Values::Bool(pick(list, rows)),
            Values::I32(list) => Values::I32(pick(list, rows)),
            Values::U32(list) => Values::U32(pick(list, rows)),
            Values::I64(list) => Values::I64(pick(list, rows)),
            Values::F32(list) => Values::F32(pick(list, rows)),
            Values::F64(list) => Values::F64(pick(list, rows)),
            Values::String(list) => Values::String(texts(list)),
            Values::Timestamp(list) => Values::Timestamp(pick(list, rows)),
            Values::Bytes(list) => Values::Bytes(texts(list)),
        };
        let last_null = if self.nulls.is_empty() { None } else { rows.iter().rposition(|&row| self.is_null(row)) };
        Self {
            values,
            nulls: rows[..last_null.map_or(0, |last| last + 1)].iter().map(|&row| self.is_null(row)).collect(),
        }
    }

    /// Drops all but the first `len` values.
    pub fn truncate(&mut self, len: usize) {
        self.nulls.truncate(len);
        with_list!(&mut self.values, list => list.truncate(len));
    }
}

impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        self.ty() == other.ty() && self.iter().eq(other.iter())
    }
}

macro_rules! columns_from {
    ($($number:ty => $variant:ident),+) => {$(
        impl From<Vec<$number>> for Column {
            fn from(values: Vec<$number>) -> Self {
                Self::of(Values::$variant(values))
            }
        }
    )+};
}

columns_from!(bool => Bool, i32 => I32, u32 => U32, i64 => I64, f32 => F32, f64 => F64);

impl From<Vec<&str>> for Column {
    fn from(texts: Vec<&str>) -> Self {
        Self::of(Values::String(texts.into_iter().collect()))
    }
}

impl From<Vec<String>> for Column {
    fn from(texts: Vec<String>) -> Self {
        Self::of(Values::String(texts.into_iter().collect()))
    }
}
