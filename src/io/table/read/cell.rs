//! From a cell, as its format has it, to a value of the type that was asked for.

use std::str::FromStr;

use super::cell_error::{Ambiguity, CellError};
use super::number::{self, DecimalMark, NOT_A_NUMBER, Plain};
use super::time::{self, DateOrder, OUT_OF_RANGE};
use crate::io::table::cell_text;
use crate::table::{Column, Type, Value, Values};

/// What a numeric timestamp counts. The value is the power of ten that makes it nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Seconds = 9,
    Milliseconds = 6,
    Microseconds = 3,
    Nanoseconds = 0,
}

impl Unit {
    pub const ALL: [Self; 4] = [Self::Seconds, Self::Milliseconds, Self::Microseconds, Self::Nanoseconds];

    /// The type that pipeline files write for a timestamp in this unit.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Seconds => "timestamp[s]",
            Self::Milliseconds => "timestamp[ms]",
            Self::Microseconds => "timestamp[us]",
            Self::Nanoseconds => "timestamp[ns]",
        }
    }

    /// The unit in which this count is a time from 1990 to 2100.
    pub fn likely_for(count: f64) -> Option<Self> {
        Self::ALL.into_iter().find(|&unit| (6.3e17..4.2e18).contains(&(count * 10f64.powi(unit as i32))))
    }
}

/// A column to find by its name, and the type to read it as.
#[derive(Clone, Debug)]
pub struct FieldSpec {
    pub name: String,
    pub ty: Type,
    pub unit: Option<Unit>,
}

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    /// Text that may mean anything, as in CSV. Empty is null.
    Written(&'a [u8]),
    /// A number with a decimal point, whatever the rest of the file uses.
    Number(&'a [u8]),
    Typed(Value<'a>),
    /// An integer divided by a power of ten.
    Decimal(i128, i8),
    /// Nanoseconds since 1970, which may be more than a timestamp holds.
    Time(i128),
}

impl Cell<'_> {
    pub const NULL: Self = Self::Typed(Value::Null);

    pub fn text(self) -> String {
        match self {
            Self::Written(text) | Self::Number(text) => String::from_utf8_lossy(text).into(),
            Self::Typed(value) => cell_text(value),
            Self::Decimal(digits, scale @ ..=0) => digits.to_string() + &"0".repeat(scale.unsigned_abs().into()),
            Self::Decimal(digits, scale) => {
                let mut text = format!("{digits:00$}", scale as usize + 1 + usize::from(digits < 0));
                text.insert(text.len() - scale as usize, '.');
                text
            }
            Self::Time(nanoseconds) => time::text(nanoseconds).unwrap_or_else(|| format!("{nanoseconds} ns")),
        }
    }
}

pub const NOT_UTF8: &str = "is not UTF-8: name the file's encoding, as in `encoding = \"windows-1252\"`";

/// How one file spells its values. What is not declared is learned from the first cell that shows it.
#[derive(Clone, Debug, Default)]
pub struct Notation {
    pub decimal: Option<DecimalMark>,
    pub dates: Option<DateOrder>,
    pub date_format: Option<String>,
    /// Further texts that mean null, in any column.
    pub nulls: Vec<String>,
    /// The last number that needed respelling.
    spelled: String,
}

pub fn means_null(text: &str) -> bool {
    text.is_empty() || text.eq_ignore_ascii_case("na") || text.eq_ignore_ascii_case("null")
}

impl Notation {
    pub fn answers(&self, ambiguity: Ambiguity) -> bool {
        if ambiguity == Ambiguity::DateOrder { self.dates.is_some() } else { self.decimal.is_some() }
    }

    /// Appends the cell's value, or leaves the column as it was.
    #[inline(always)]
    pub fn push(&mut self, cell: Cell, field: &FieldSpec, column: &mut Column) -> Result<(), CellError> {
        if !self.nulls.is_empty() && self.is_listed(cell) {
            column.push_null();
            return Ok(());
        }
        let is_done = match cell {
            Cell::Written(text) => self.push_plain(text, self.decimal, field, column).is_some(),
            Cell::Number(text) => self.push_plain(text, Some(DecimalMark::Point), field, column).is_some(),
            Cell::Typed(Value::String(text)) if field.ty == Type::Timestamp && field.unit.is_none() => {
                self.push_plain(text.as_bytes(), None, field, column).is_some()
            }
            Cell::Typed(value) => column.push_widened(value),
            Cell::Time(time) => i64::try_from(time).is_ok_and(|time| column.push_widened(Value::Timestamp(time))),
            _ => false,
        };
        if is_done { Ok(()) } else { self.push_any(cell, field, column) }
    }

    #[inline(never)]
    fn is_listed(&self, cell: Cell) -> bool {
        match cell {
            Cell::Written(text) | Cell::Number(text) => self.nulls.iter().any(|null| null.as_bytes() == text),
            _ => self.nulls.contains(&cell.text()),
        }
    }

    #[inline(always)]
    fn push_plain(&self, text: &[u8], mark: Option<DecimalMark>, field: &FieldSpec, column: &mut Column) -> Option<()> {
        match &mut column.values {
            Values::I32(list) => list.push(Plain::parse(text, mark)?.scaled(0)?.try_into().ok()?),
            Values::U32(list) => list.push(Plain::parse(text, mark)?.scaled(0)?.try_into().ok()?),
            Values::I64(list) => list.push(Plain::parse(text, mark)?.scaled(0)?),
            Values::F32(list) => {
                list.push(Plain::parse(text, mark).and_then(Plain::f32).or_else(|| long_float(text, mark))?)
            }
            Values::F64(list) => {
                list.push(Plain::parse(text, mark).and_then(Plain::f64).or_else(|| long_float(text, mark))?)
            }
            Values::String(list) if !text.is_empty() && (text.is_ascii() || str::from_utf8(text).is_ok()) => {
                list.push(text);
            }
            Values::Timestamp(list) => list.push(match field.unit {
                Some(unit) => Plain::parse(text, mark)?.scaled(unit as usize)?,
                None if self.date_format.is_none() => time::iso(text)?,
                None => return None,
            }),
            _ => return None,
        }
        Some(())
    }

    #[inline(never)]
    fn push_any(&mut self, cell: Cell, field: &FieldSpec, column: &mut Column) -> Result<(), CellError> {
        let written;
        let (text, has_point) = match (cell, field.ty) {
            (Cell::Written(b""), _) => ("", false),
            (Cell::Written(text) | Cell::Typed(Value::Bytes(text)), _) => {
                (str::from_utf8(text).map_err(|_| CellError::Bad(NOT_UTF8))?, false)
            }
            (Cell::Typed(Value::String(text)), _) => (text, false),
            (Cell::Time(_), Type::Timestamp) => return Err(OUT_OF_RANGE),
            _ => {
                written = cell.text();
                (&*written, true)
            }
        };
        if text.is_empty() || (field.ty != Type::String && means_null(text.trim())) {
            column.push_null();
            return Ok(());
        }
        match &mut column.values {
            Values::String(list) => list.push(text.as_bytes()),
            Values::Bytes(list) => list.push(&from_hex(text).ok_or(CellError::Bad("is not bytes in hexadecimal"))?),
            Values::Bool(list) => list.push(truth(text.trim())?),
            Values::I32(list) => list.push(self.integer(text, has_point, "does not fit i32: declare the field i64")?),
            Values::U32(list) => list.push(self.integer(text, has_point, "does not fit u32: declare the field i64")?),
            Values::I64(list) => {
                list.push(self.integer(text, has_point, "does not fit i64: declare the field f64 or string")?);
            }
            Values::F32(list) => {
                list.push(self.float(text, has_point, "is too large for f32: declare the field f64")?)
            }
            Values::F64(list) => list.push(self.float(text, has_point, "is too large for f64")?),
            Values::Timestamp(list) => list.push(self.timestamp(text.trim(), has_point, field.unit)?),
        }
        Ok(())
    }

    /// A finite number, as Rust spells it.
    pub fn respell(&mut self, text: &str, has_point: bool) -> Result<&str, CellError> {
        let mark = if has_point { &mut Some(DecimalMark::Point) } else { &mut self.decimal };
        number::respell(text.trim(), mark, &mut self.spelled).map(|()| &*self.spelled)
    }

    fn integer<T: TryFrom<i128>>(&mut self, text: &str, has_point: bool, large: &'static str) -> Result<T, CellError> {
        match number::whole_part(self.respell(text, has_point)?, 0) {
            (whole, true) => whole.try_into().map_err(|_| CellError::Bad(large)),
            (_, false) => Err(CellError::Bad("is not a whole number: declare the field f64")),
        }
    }

    fn float<T: Float>(&mut self, text: &str, has_point: bool, large: &'static str) -> Result<T, CellError> {
        match self.respell(text, has_point) {
            Ok(spelled) => finite(spelled).ok_or(CellError::Bad(large)),
            Err(NOT_A_NUMBER) => not_finite(text.trim()).ok_or(NOT_A_NUMBER),
            Err(fault) => Err(fault),
        }
    }

    pub fn timestamp(&mut self, text: &str, has_point: bool, unit: Option<Unit>) -> Result<i64, CellError> {
        let dated = match &self.date_format {
            Some(format) if unit.is_none() => return time::formatted(text.as_bytes(), format),
            _ => time::spelled(text.as_bytes(), &mut self.dates),
        };
        let Err(CellError::Bad(_)) = dated else { return dated };
        match (self.respell(text, has_point), unit) {
            (Err(NOT_A_NUMBER), _) => dated,
            (Err(fault), Some(_)) => Err(fault),
            (Ok(count), Some(unit)) => number::whole_part(count, unit as usize).0.try_into().map_err(|_| {
                CellError::Bad("is outside the years 1678 to 2261: check the field's unit, as in timestamp[ms]")
            }),
            (_, None) => Err(CellError::Bad(
                "is a number, not a date: if it counts from 1970, declare its unit, as in timestamp[s] or timestamp[ms]; \
                 otherwise give a `date_format`, or save the dates as text",
            )),
        }
    }
}

pub trait Float: FromStr + Into<f64> + Copy {}
impl Float for f32 {}
impl Float for f64 {}

fn finite<T: Float>(text: &str) -> Option<T> {
    text.parse().ok().filter(|&value: &T| value.into().is_finite())
}

/// NaN or an infinity, in words.
pub fn not_finite<T: Float>(text: &str) -> Option<T> {
    text.parse().ok().filter(|_| !text.bytes().any(|byte| byte.is_ascii_digit()))
}

fn long_float<T: Float>(text: &[u8], mark: Option<DecimalMark>) -> Option<T> {
    finite(str::from_utf8(text).ok().filter(|_| mark == Some(DecimalMark::Point))?)
}

fn truth(text: &str) -> Result<bool, CellError> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let is_true = is_among(["true", "t", "yes", "y", "1"]);
    let is_false = is_among(["false", "f", "no", "n", "0"]);
    if is_true || is_false {
        Ok(is_true)
    } else {
        Err(CellError::Bad("is neither true nor false: correct it, or list it in `nulls`"))
    }
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let (pairs, []) = text.as_bytes().as_chunks::<2>() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((digit(high)? * 16 + digit(low)?) as u8)).collect()
}
