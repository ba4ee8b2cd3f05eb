//! Intervals and the calendar, as integer arithmetic on nanoseconds, so that the kernel can do them.

use sqlparser::ast::{Expr, Interval, Value};

use super::text::TEXT;
use super::{Binder, Kind, Term};
use crate::Result;
use crate::table::Type;
use crate::table::program::{Constant, Id, Math, Op, TextOp, TimeFormat};

const TIME: Kind = Kind::Plain(Type::Timestamp);
const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 86_400 * SECOND;
/// 1970 began on a Thursday.
const DAYS_SINCE_MONDAY: i64 = 3;
/// DuckDB counts buckets from Monday, 3 January 2000.
const BUCKET_ORIGIN: i64 = 10_959 * DAY;

/// The length of a unit that always has the same.
fn nanoseconds(unit: &str) -> Option<i64> {
    let unit = unit.to_lowercase();
    Some(match unit.strip_suffix('s').filter(|singular| singular.len() > 1).unwrap_or(&unit) {
        "nanosecond" | "ns" => 1,
        "microsecond" | "us" => 1_000,
        "millisecond" | "ms" => 1_000_000,
        "second" | "sec" | "s" => SECOND,
        "minute" | "min" | "m" => 60 * SECOND,
        "hour" | "h" => 3_600 * SECOND,
        "day" | "d" => DAY,
        "week" | "w" => 7 * DAY,
        _ => return None,
    })
}

/// Text such as `1 hour 30 minutes`.
fn parse_interval(mut text: &str) -> Option<i64> {
    let mut total: i64 = 0;
    loop {
        let (count, rest) = text.split_at(text.find(char::is_alphabetic)?);
        let (unit, rest) = rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
        let count = count.trim();
        let unit = nanoseconds(unit)?;
        let length = match count.parse::<i64>() {
            Ok(count) => count.checked_mul(unit)?,
            Err(_) => {
                Some(count.parse::<f64>().ok()? * unit as f64).filter(|length| length.abs() < 9e18)?.round() as i64
            }
        };
        (total, text) = (total.checked_add(length)?, rest.trim());
        if text.is_empty() {
            return Some(total);
        }
    }
}

impl Binder<'_> {
    fn by(&mut self, id: Id, op: Op, constant: i64) -> Id {
        let args = [self.cast(id, Type::I64), self.program.int(constant, Type::I64)];
        self.program.add(op, &args, Type::I64)
    }

    fn with(&mut self, a: Id, op: Op, b: Id) -> Id {
        self.program.add(op, &[a, b], Type::I64)
    }

    /// `(id × factor + offset) ÷ divisor`, rounded down.
    fn scaled(&mut self, id: Id, factor: i64, offset: i64, divisor: i64) -> Id {
        let steps = [(Op::Multiply, factor, 1), (Op::Add, offset, 0), (Op::FloorDivide, divisor, 1)];
        let needed = steps.into_iter().filter(|(_, constant, neutral)| constant != neutral);
        needed.fold(self.cast(id, Type::I64), |id, (op, constant, _)| self.by(id, op, constant))
    }

    /// The quotient, rounded down, and the rest.
    fn split(&mut self, id: Id, divisor: i64) -> (Id, Id) {
        let quotient = self.by(id, Op::FloorDivide, divisor);
        let whole = self.by(quotient, Op::Multiply, divisor);
        (quotient, self.with(id, Op::Subtract, whole))
    }

    /// Year, month and day. Years are counted from March, so that a leap day is the last of its cycle.
    fn civil(&mut self, days: Id) -> [Id; 3] {
        const DAYS_TO_1970: i64 = 719_468;
        let quarters = self.scaled(days, 4, 4 * DAYS_TO_1970 + 3, 1);
        let (century, rest) = self.split(quarters, 146_097);
        let quarters = self.by(rest, Op::BitOr, 3);
        let (year_of_century, rest) = self.split(quarters, 1_461);
        let day_of_year = self.by(rest, Op::FloorDivide, 4);
        let fifths = self.scaled(day_of_year, 5, 2, 1);
        let (since_march, rest) = self.split(fifths, 153);
        let since_january = self.by(since_march, Op::Add, 2);
        let (next_year, month) = self.split(since_january, 12);
        let hundreds = self.by(century, Op::Multiply, 100);
        let year = self.with(hundreds, Op::Add, year_of_century);
        [self.with(year, Op::Add, next_year), self.by(month, Op::Add, 1), self.scaled(rest, 1, 5, 5)]
    }

    pub(super) fn interval(&mut self, interval: &Interval) -> Result<Term> {
        let unit = interval.leading_field.as_ref().map_or(String::new(), ToString::to_string);
        let (count, text) = match &*interval.value {
            Expr::Value(value) => match &value.value {
                Value::Number(text, _) | Value::SingleQuotedString(text) => (None, format!("{text} {unit}")),
                _ => (None, String::new()),
            },
            count => (Some(self.bind(count)?), format!("1 {unit}")),
        };
        let Some(length) = parse_interval(&text).filter(|_| interval.last_field.is_none()) else {
            return Err(
                self.error("write an interval like INTERVAL 90 MINUTE, in units up to weeks: months differ in length")
            );
        };
        let length = self.constant(Constant::Int(length), Kind::Interval);
        count.map_or(Ok(length), |count| self.arithmetic(Op::Multiply, "*", count, length))
    }

    fn as_time(&mut self, term: Term, name: &str) -> Result<Id> {
        self.require(&[term], |kind| kind == TIME, name, "a timestamp")?;
        Ok(self.cast(term.id, Type::I64))
    }

    pub(super) fn time_part(&mut self, part: &str, term: Term) -> Result<Term> {
        self.part_if_any(&part.to_lowercase(), term)?.ok_or_else(|| {
            self.error(format!(
                "a time has no part `{part}`: choose from year, quarter, month, day, dow, hour, minute, second"
            ))
        })
    }

    fn part_if_any(&mut self, part: &str, term: Term) -> Result<Option<Term>> {
        if let Some(unit) = part.strip_prefix("epoch").filter(|unit| ["", "_ms", "_us", "_ns"].contains(unit)) {
            let time = if term.kind == Kind::Interval { term.id } else { self.as_time(term, part)? };
            if let Some(unit) = nanoseconds(unit.trim_start_matches('_')) {
                return Ok(Some(Term { id: self.by(time, Op::FloorDivide, unit), kind: Kind::Plain(Type::I64) }));
            }
            // Whole seconds first: nanoseconds have more digits than an f64.
            let (seconds, rest) = self.split(time, SECOND);
            let args = [self.cast(rest, Type::F64), self.double(SECOND as f64).id];
            let args = [self.cast(seconds, Type::F64), self.program.add(Op::Divide, &args, Type::F64)];
            return Ok(Some(self.node(Op::Add, &args, Type::F64)));
        }
        let date_part = ["year", "month", "day", "quarter"].iter().position(|name| *name == part);
        let (unit, offset, cycle) = match part {
            "second" => (SECOND, 0, 60),
            "minute" => (60 * SECOND, 0, 60),
            "hour" => (3_600 * SECOND, 0, 24),
            "dow" | "dayofweek" => (DAY, DAYS_SINCE_MONDAY + 1, 7),
            "isodow" => (DAY, DAYS_SINCE_MONDAY, 7),
            _ if date_part.is_some() => (DAY, 0, 1),
            _ => return Ok(None),
        };
        let time = self.as_time(term, part)?;
        let count = self.by(time, Op::FloorDivide, unit);
        let id = if let Some(place) = date_part {
            let [year, month, day] = self.civil(count);
            [year, month, day, self.scaled(month, 1, 2, 3)][place]
        } else {
            let count = self.scaled(count, 1, offset, 1);
            let rest = self.split(count, cycle).1;
            self.scaled(rest, 1, (part == "isodow").into(), 1)
        };
        Ok(Some(Term { id, kind: Kind::Plain(Type::I64) }))
    }

    pub(super) fn truncated(&mut self, unit: &str, term: Term) -> Result<Term> {
        let time = self.as_time(term, "date_trunc")?;
        let days = self.by(time, Op::FloorDivide, DAY);
        let (count, unit) = match nanoseconds(unit) {
            Some(length) if length <= DAY => (self.by(time, Op::FloorDivide, length), length),
            Some(_) => {
                let weeks = self.scaled(days, 1, DAYS_SINCE_MONDAY, 7);
                (self.scaled(weeks, 7, -DAYS_SINCE_MONDAY, 1), DAY)
            }
            None if unit.eq_ignore_ascii_case("month") => {
                let day = self.civil(days)[2];
                let next = self.by(days, Op::Add, 1);
                (self.with(next, Op::Subtract, day), DAY)
            }
            None => {
                return Err(
                    self.error(format!("`date_trunc` takes a unit from 'microsecond' to 'month', not '{unit}'"))
                );
            }
        };
        Ok(self.time_from(count, unit))
    }

    fn time_from(&mut self, count: Id, unit: i64) -> Term {
        let args = [self.cast(count, Type::Timestamp), self.program.int(unit, Type::Timestamp)];
        self.node(Op::Multiply, &args, Type::Timestamp)
    }

    /// The length of an interval that is the same for all rows. A text such as '5 minutes' will do.
    fn fixed_interval(&self, term: Term) -> Option<i64> {
        match self.program.constant_at(term.id)? {
            &Constant::Int(length) if term.kind == Kind::Interval => Some(length),
            Constant::Text(text) => parse_interval(str::from_utf8(text).ok()?),
            _ => None,
        }
    }

    /// Buckets may be moved by an interval, or made to begin at a time.
    fn bucket(&mut self, width: Term, time: Term, start: Option<Term>) -> Result<Term> {
        const NAME: &str = "time_bucket";
        let Some(width @ 1..) = self.fixed_interval(width) else {
            let message =
                "`time_bucket` takes a constant interval over zero first, as in time_bucket(INTERVAL 5 MINUTE, t)";
            return Err(self.error_at_word(NAME, message));
        };
        let origin =
            match start.map(|start| (self.fixed_interval(start), self.program.constant_at(start.id), start.kind)) {
                None => BUCKET_ORIGIN.into(),
                Some((Some(offset), ..)) => i128::from(BUCKET_ORIGIN) + i128::from(offset),
                Some((_, Some(&Constant::Int(origin)), TIME)) => origin.into(),
                Some(_) => {
                    let message = "`time_bucket` takes a constant INTERVAL or TIMESTAMP as its third argument";
                    return Err(self.error_at_word(NAME, message));
                }
            };
        let shift = origin.rem_euclid(width.into()) as i64;
        let time = self.as_time(time, NAME)?;
        let count = self.scaled(time, 1, -shift, width);
        let start = self.time_from(count, width);
        if shift == 0 {
            return Ok(start);
        }
        let args = [start.id, self.program.int(shift, Type::Timestamp)];
        Ok(self.node(Op::Add, &args, Type::Timestamp))
    }

    fn formatted(&mut self, time: Term, format: Term) -> Result<Term> {
        self.require(&[time], |kind| kind == TIME, "strftime", "a timestamp")?;
        let Some(written) = self.fixed_text(format, "strftime", "format")? else {
            return Ok(self.constant(Constant::Null, TEXT));
        };
        let format = TimeFormat::new(&written).map_err(|message| self.error_at_literal(&written, message))?;
        Ok(self.node(Op::Text(TextOp::FormatTime(format)), &[time.id], Type::String))
    }

    pub(super) fn time_function(&mut self, name: &str, terms: &[Term]) -> Result<Option<Term>> {
        match (name, terms) {
            ("date_trunc" | "date_part", &[unit, time]) => {
                let Some(Constant::Text(unit)) = self.program.constant_at(unit.id) else {
                    return Err(self.error(format!("`{name}` takes a quoted unit first, as in {name}('hour', t)")));
                };
                let unit = String::from_utf8_lossy(unit).into_owned();
                if name == "date_part" { self.time_part(&unit, time) } else { self.truncated(&unit, time) }.map(Some)
            }
            ("time_bucket", &[width, time]) => self.bucket(width, time, None).map(Some),
            ("time_bucket", &[width, time, start]) => self.bucket(width, time, Some(start)).map(Some),
            ("strftime", &[format, time]) if time.kind == TIME => self.formatted(time, format).map(Some),
            ("strftime", &[time, format]) => self.formatted(time, format).map(Some),
            ("to_timestamp" | "epoch_ms", &[count]) if count.kind.is(Type::is_integer) => {
                Ok(Some(self.time_from(count.id, if name == "epoch_ms" { SECOND / 1_000 } else { SECOND })))
            }
            ("to_timestamp", &[seconds]) => {
                self.require(terms, Kind::is_number, name, "a number")?;
                let args = [self.convert(seconds, Kind::Plain(Type::F64))?.id, self.double(1e6).id];
                let args = [self.program.add(Op::Multiply, &args, Type::F64), self.double(1.0).id];
                let microseconds = self.program.add(Op::Math(Math::Round), &args, Type::F64);
                Ok(Some(self.time_from(microseconds, 1_000)))
            }
            (_, &[time]) => self.part_if_any(name, time),
            _ => Ok(None),
        }
    }
}
