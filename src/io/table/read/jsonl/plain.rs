//! The lines of JSON that are sound objects and have only known keys, read without a copy.
//!
//! Only the simplest values are recognised here, and serde_json finds the end of the others. Whatever is in doubt gives
//! `None`, which leaves the line to the reader that can say what is wrong with it.

use hashbrown::HashMap;
use serde_json::value::RawValue;

use super::object::{FieldValue, has_escapes};
use crate::io::table::read::blocks::{Conversion, Layout};
use crate::io::table::read::cell::Cell;
use crate::table::Value;

/// In place of a value's JSON, these say that the line has none, and that it is a string whose escapes were undone.
const ABSENT: &str = "";
const UNESCAPED: &str = "\\";

pub struct PlainObjects {
    /// Each key that a plain line may have, and its field if it has one.
    pub keys: HashMap<Box<str>, Option<usize>>,
}

impl Layout for PlainObjects {
    fn convert(&self, text: &[u8], conversion: &mut Conversion) {
        let valid = str::from_utf8(text).or_else(|cause| str::from_utf8(&text[..cause.valid_up_to()]));
        let text = valid.expect("it is valid that far");
        let values = vec![ABSENT; conversion.fields()];
        let unescaped = vec![String::new(); conversion.fields()];
        let mut scanner = Scanner { keys: &self.keys, leads: Vec::new(), values, unescaped };
        while let Some(start) = conversion.next_line() {
            let Some(length) = memchr::memchr2(b'\n', b'\r', &text.as_bytes()[start..]) else { return };
            match scanner.read(&text[start..start + length]) {
                Some(size) => conversion.add_row(length, size, |field| scanner.cell(field)),
                None => conversion.skip_line(),
            }
        }
    }
}

/// All from the end of one value, or the start of the line, to the colon before the next value.
#[derive(Clone, Copy)]
struct Lead<'a> {
    text: &'a [u8],
    field: Option<usize>,
}

struct Scanner<'a> {
    keys: &'a HashMap<Box<str>, Option<usize>>,
    /// Those of the lines before. Most lines repeat them, so one comparison reads a key and its punctuation.
    leads: Vec<Lead<'a>>,
    /// The JSON of each field.
    values: Vec<&'a str>,
    unescaped: Vec<String>,
}

impl<'a> Scanner<'a> {
    #[inline(always)]
    fn cell(&self, field: usize) -> Cell<'_> {
        match self.values[field] {
            ABSENT => Cell::NULL,
            UNESCAPED => Cell::Typed(Value::String(&self.unescaped[field])),
            json => FieldValue::of(json, |text| text).cell(|text| *text),
        }
    }

    /// Sets the values, and returns the length of their texts.
    #[inline(always)]
    fn read(&mut self, line: &'a str) -> Option<usize> {
        let bytes = line.as_bytes();
        self.values.fill(ABSENT);
        let mut size = 0;
        let mut at = 0;
        let mut index = 0;
        loop {
            let lead = match self.leads.get(index) {
                Some(&lead) if bytes[at..].starts_with(lead.text) => lead,
                _ => self.learn_lead(line, at, index)?,
            };
            let start = after_blanks(bytes, at + lead.text.len());
            let simple_end = simple_value_end(bytes, start);
            at = simple_end.or_else(|| value_end(line, start))?;
            if let Some(field) = lead.field {
                let mut json = line.get(start..at)?;
                if simple_end.is_none() && has_escapes(json) {
                    self.unescaped[field] = serde_json::from_str(json).ok()?;
                    size += self.unescaped[field].len();
                    json = UNESCAPED;
                } else {
                    FieldValue::of(json, |text| size += text.len());
                }
                if std::mem::replace(&mut self.values[field], json) != ABSENT {
                    return None;
                }
            }
            let next = after_blanks(bytes, at);
            if *bytes.get(next)? == b'}' {
                return (after_blanks(bytes, next + 1) == bytes.len()).then_some(size);
            }
            index += 1;
        }
    }

    #[inline(never)]
    fn learn_lead(&mut self, line: &'a str, at: usize, index: usize) -> Option<Lead<'a>> {
        let bytes = line.as_bytes();
        let after = |at: usize, mark: u8| {
            let at = after_blanks(bytes, at);
            (*bytes.get(at)? == mark).then_some(at + 1)
        };
        let key_start = after(after(at, if index == 0 { b'{' } else { b',' })?, b'"')?;
        let key_end = closing_quote(bytes, key_start)?;
        let field = *self.keys.get(&line[key_start..key_end])?;
        let lead = Lead { text: &bytes[at..after(key_end + 1, b':')?], field };
        match self.leads.get_mut(index) {
            Some(known) => *known = lead,
            None => self.leads.push(lead),
        }
        Some(lead)
    }
}

#[inline(always)]
fn after_blanks(bytes: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\t') = bytes.get(at) {
        at += 1;
    }
    at
}

#[inline(never)]
fn value_end(line: &str, start: usize) -> Option<usize> {
    let mut json = serde_json::Deserializer::from_str(line.get(start..)?);
    let value: &RawValue = serde::Deserialize::deserialize(&mut json).ok()?;
    Some(start + value.get().len())
}

/// The end of a word, of a string with no escapes, or of a number with no exponent.
#[inline(always)]
fn simple_value_end(bytes: &[u8], start: usize) -> Option<usize> {
    let after_digits = |at: usize| {
        let digits = bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (digits > 0).then_some(at + digits)
    };
    match bytes[start..] {
        [b'"', ..] => Some(closing_quote(bytes, start + 1)? + 1),
        [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => Some(start + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => Some(start + 5),
        _ => {
            let first_digit = start + usize::from(*bytes.get(start)? == b'-');
            let mut end = if *bytes.get(first_digit)? == b'0' { first_digit + 1 } else { after_digits(first_digit)? };
            if *bytes.get(end)? == b'.' {
                end = after_digits(end + 1)?;
            }
            (!matches!(bytes.get(end)?, b'e' | b'E')).then_some(end)
        }
    }
}

/// The first quote from `at` on, unless a backslash or a control character comes before it. This tests eight bytes at
/// a time in a register.
#[inline(always)]
fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    const ONES: u64 = u64::MAX / 0xff;
    // The lowest bit that is set lies in the first byte that is under `limit`.
    let under = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    while let Some(&word) = bytes[at..].first_chunk() {
        let word = u64::from_le_bytes(word);
        let equal = |byte: u8| under(word ^ (ONES * u64::from(byte)), 1);
        let found = equal(b'"') | equal(b'\\') | under(word, b' ');
        if found != 0 {
            at += found.trailing_zeros() as usize / 8;
            return (bytes[at] == b'"').then_some(at);
        }
        at += 8;
    }
    at += bytes[at..].iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
    (bytes[at] == b'"').then_some(at)
}
