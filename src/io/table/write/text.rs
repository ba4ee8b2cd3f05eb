//! Rows as CSV, TSV or JSON Lines.

use super::formulas::{ESCAPE, Formulas, may_be_formula};
use crate::io::table::{EPOCH, Format, NANOS_PER_SECOND, SECONDS_PER_DAY};
use crate::table::{Batch, Column, Schema, Value, Values};

pub struct TextEncoder {
    /// `None` for JSON.
    separator: Option<u8>,
    /// What comes before each cell of a row.
    leads: Vec<Vec<u8>>,
    pub formulas: Formulas,
    /// That of the file that is continued, or else a line feed.
    pub line_end: &'static [u8],
}

impl TextEncoder {
    /// Appends the header, if the format has one.
    pub fn new(format: Format, schema: &Schema, mut formulas: Formulas, text: &mut Vec<u8>) -> Self {
        let separator = (format != Format::Jsonl).then_some(if format == Format::Tsv { b'\t' } else { b',' });
        let mut leads = Vec::new();
        for (index, field) in schema.fields().iter().enumerate() {
            let mut lead = Vec::from_iter(separator.filter(|_| index > 0));
            if separator.is_some() {
                text.extend(&lead);
                guarded_string(field.name.as_bytes(), separator, &mut formulas, text);
            } else {
                lead.push(if index == 0 { b'{' } else { b',' });
                string(field.name.as_bytes(), None, &mut lead);
                lead.push(b':');
            }
            leads.push(lead);
        }
        text.extend(separator.map(|_| b'\n'));
        Self { separator, leads, formulas, line_end: b"\n" }
    }

    pub fn row(&mut self, batch: &Batch, row: usize, text: &mut Vec<u8>) {
        let start = text.len();
        for (lead, column) in self.leads.iter().zip(batch.columns()) {
            match lead[..] {
                [] => {}
                [separator] => text.push(separator),
                _ => text.extend_from_slice(lead),
            }
            cell(column, row, self.separator, &mut self.formulas, text);
        }
        match self.separator {
            None => text.push(b'}'),
            // Readers skip an empty line.
            Some(_) if text.len() == start => text.extend_from_slice(b"\"\""),
            Some(_) => {}
        }
        match self.line_end {
            &[byte] => text.push(byte),
            bytes => text.extend_from_slice(bytes),
        }
    }
}

#[inline(always)]
fn cell(column: &Column, row: usize, separator: Option<u8>, formulas: &mut Formulas, text: &mut Vec<u8>) {
    if let (Values::String(list), false) = (&column.values, column.is_null(row)) {
        return guarded_string(list.get(row), separator, formulas, text);
    }
    let value = column.get(row);
    if separator.is_some() {
        return bare(value, text);
    }
    let needs_quotes = match value {
        Value::Null => return text.extend_from_slice(b"null"),
        Value::F32(number) => !number.is_finite(),
        Value::F64(number) => !number.is_finite(),
        _ => matches!(value, Value::Timestamp(_) | Value::Bytes(_)),
    };
    text.extend(needs_quotes.then_some(b'"'));
    bare(value, text);
    text.extend(needs_quotes.then_some(b'"'));
}

#[inline(always)]
fn guarded_string(cell: &[u8], separator: Option<u8>, formulas: &mut Formulas, text: &mut Vec<u8>) {
    if may_be_formula(cell) && formulas.escapes(cell) {
        return string(&[&[ESCAPE], cell].concat(), separator, text);
    }
    string(cell, separator, text);
}

/// Appends UTF-8 in quotes wherever a reader could take it for anything else.
#[inline(always)]
fn string(string: &[u8], separator: Option<u8>, text: &mut Vec<u8>) {
    let Some(separator) = separator else {
        return serde_json::to_writer(text, &String::from_utf8_lossy(string)).expect("a vector takes any text");
    };
    let is_special = |&byte: &u8| byte == separator || matches!(byte, b'"' | b'\n' | b'\r');
    if !matches!(string, [] | [b' ' | b'\t', ..] | [.., b' ' | b'\t']) && !string.iter().any(is_special) {
        return text.extend_from_slice(string);
    }
    text.push(b'"');
    string.iter().for_each(|&byte| text.extend(std::iter::repeat_n(byte, if byte == b'"' { 2 } else { 1 })));
    text.push(b'"');
}

/// Appends a value with no quotes. Floats get the fewest digits that read back the same.
#[inline(always)]
fn bare(value: Value, text: &mut Vec<u8>) {
    let mut append = |part: &str| text.extend_from_slice(part.as_bytes());
    match value {
        Value::Null => {}
        Value::Bool(truth) => append(if truth { "true" } else { "false" }),
        Value::I32(number) => append(itoa::Buffer::new().format(number)),
        Value::U32(number) => append(itoa::Buffer::new().format(number)),
        Value::I64(number) => append(itoa::Buffer::new().format(number)),
        Value::F32(number) => append(zmij::Buffer::new().format(number)),
        Value::F64(number) => append(zmij::Buffer::new().format(number)),
        Value::String(string) => append(string),
        Value::Timestamp(nanoseconds) => timestamp(nanoseconds, text),
        Value::Bytes(bytes) => {
            text.extend(
                bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| b"0123456789abcdef"[digit as usize]),
            );
        }
    }
}

/// RFC 3339 in UTC, with no fraction, or one of six or nine digits.
fn timestamp(nanoseconds: i64, text: &mut Vec<u8>) {
    let seconds = nanoseconds.div_euclid(NANOS_PER_SECOND);
    let fraction = nanoseconds.rem_euclid(NANOS_PER_SECOND);
    let clock = seconds.rem_euclid(SECONDS_PER_DAY);
    let date = EPOCH.saturating_add(jiff::SignedDuration::from_secs(seconds - clock));
    let mut written = *b"0000-00-00T00:00:00.000000000";
    let mut put = |end: usize, digits: usize, mut number: u32| {
        for digit in written[end - digits..end].iter_mut().rev() {
            (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
        }
    };
    put(4, 4, date.year() as u32);
    put(7, 2, date.month() as u32);
    put(10, 2, date.day() as u32);
    put(13, 2, clock as u32 / 3600);
    put(16, 2, clock as u32 / 60 % 60);
    put(19, 2, clock as u32 % 60);
    if fraction == 0 {
        text.extend_from_slice(&written[..19]);
    } else {
        put(29, 9, fraction as u32);
        text.extend_from_slice(&written[..if fraction % 1000 == 0 { 26 } else { 29 }]);
    }
    text.push(b'Z');
}

/// A value as a cell of CSV has it, without quotes.
pub fn cell_text(value: Value) -> String {
    let mut text = Vec::new();
    bare(value, &mut text);
    String::from_utf8_lossy(&text).into()
}

/// Cells as a row of CSV, without its line end.
pub fn row_text(cells: impl IntoIterator<Item = String>) -> String {
    let quoted = |cell: String| {
        let mut text = Vec::new();
        if !cell.is_empty() {
            string(cell.as_bytes(), Some(b','), &mut text);
        }
        String::from_utf8_lossy(&text).into_owned()
    };
    cells.into_iter().map(quoted).collect::<Vec<_>>().join(",")
}
