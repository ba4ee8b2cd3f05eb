//! Casts to and from text.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::string;
use crate::table::column::instant;
use crate::table::program::Data;
use crate::table::program::number::rounded;
use crate::table::{Texts, Type};

fn parse_time(text: &str) -> Option<i64> {
    let civil = || text.parse().or_else(|_| text.parse::<Date>().map(DateTime::from)).ok();
    let time: jiff::Timestamp = text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(civil()?).ok())?;
    time.as_nanosecond().try_into().ok()
}

fn parse_integer(text: &str, ty: Type) -> Option<i64> {
    match ty {
        Type::Timestamp => parse_time(text),
        Type::Bool => ["false", "true", "f", "t", "0", "1", "no", "yes"]
            .iter()
            .position(|word| word.eq_ignore_ascii_case(text))
            .map(|place| place as i64 % 2),
        // A fraction is rounded, but only where an `f64` still holds every digit.
        _ => text.parse().ok().or_else(|| text.parse().ok().filter(|x: &f64| x.abs() < 1e15).map(|x| x.round() as i64)),
    }
}

/// Text as another type, with the rows that it cannot be.
pub fn parse(texts: &Texts, ty: Type) -> (Data, Vec<usize>) {
    let mut failed = Vec::new();
    let rows = texts.iter().enumerate();
    let data = if ty.is_text() {
        failed.extend(rows.filter(|(_, text)| ty == Type::String && str::from_utf8(text).is_err()).map(|(row, _)| row));
        Data::Text(texts.clone())
    } else if ty.is_float() {
        let parsed = rows.map(|(row, text)| string(text).trim().parse().map_err(|_| failed.push(row)).unwrap_or(0.0));
        Data::Float(parsed.map(|value| rounded(value, ty)).collect())
    } else {
        let (least, most) = ty.range();
        let fitting = |text| parse_integer(string(text).trim(), ty).filter(|value| (least..=most).contains(value));
        Data::Int(rows.map(|(row, text)| fitting(text).ok_or_else(|| failed.push(row)).unwrap_or(0)).collect())
    };
    (data, failed)
}

/// Numbers and times as text.
pub fn format(data: &Data, ty: Type) -> Texts {
    let time = |&nanoseconds: &i64| TimeZone::UTC.to_datetime(instant(nanoseconds)).to_string().replace('T', " ");
    match (data, ty) {
        (Data::Text(texts), _) => texts.clone(),
        (Data::Int(values), Type::Bool) => values.iter().map(|&value| (value != 0).to_string()).collect(),
        (Data::Int(values), Type::Timestamp) => values.iter().map(time).collect(),
        (Data::Int(values), _) => values.iter().map(i64::to_string).collect(),
        (Data::Float(values), Type::F32) => values.iter().map(|&x| format!("{:?}", x as f32).to_lowercase()).collect(),
        (Data::Float(values), _) => values.iter().map(|x| format!("{x:?}").to_lowercase()).collect(),
    }
}
