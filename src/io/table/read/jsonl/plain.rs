//! The lines of JSON that are sound objects and have only known keys, read without a copy.
//!
//! Only the simplest values are recognised here, and serde_json finds the end of the others. Whatever is in doubt gives
//! `None`, which leaves the line to the reader that can say what is wrong with it.

use hashbrown::HashMap;
use serde_json::value::RawValue;

use super::object::{FLAT, FieldValue, HAS_EXACT, LEFT_SIMILAR, Object, Rank, TOOK_SIMILAR, has_escapes};
use super::paths::Paths;
use crate::io::table::read::blocks::{Conversion, Layout};
use crate::io::table::read::cell::Cell;
use crate::io::table::read::digits;
use crate::table::Value;

/// In place of a value's JSON, these say that the line has none, and that it is a string whose escapes were undone.
const ABSENT: &str = "";
const UNESCAPED: &str = "\\";

/// The outermost object. Those within it are numbered on from there, in the order of [`Paths::parents`].
const OUTERMOST: usize = 0;

/// What a key is for.
#[derive(Clone, Copy)]
enum Role {
    Unused,
    Value(usize),
    /// It resembles the name of this field, and is of no interest as long as the line has the exact key too.
    Beside(usize),
}

pub struct PlainObjects {
    /// Each outermost key that a plain line may have.
    keys: HashMap<Box<str>, Role>,
    paths: Paths,
    /// For each field, whether its exact key or path has been seen.
    has_exact: Vec<bool>,
}

impl PlainObjects {
    /// What a line may have without teaching the object anything. `is_searched` says that no exact key will be looked for.
    pub fn of(object: &Object, is_searched: bool) -> Self {
        let has_exact: Vec<bool> = object.seen.iter().map(|seen| seen & HAS_EXACT != 0).collect();
        let role = |(field, rank): (usize, Rank)| match rank {
            FLAT => has_exact[field].then_some(Role::Value(field)),
            _ if object.seen[field] & LEFT_SIMILAR != 0 => Some(Role::Unused),
            _ if has_exact[field] => Some(Role::Beside(field)),
            _ => (is_searched && object.seen[field] & TOOK_SIMILAR != 0).then_some(Role::Value(field)),
        };
        let keys = object.keys.iter();
        let keys = keys.filter_map(|(key, meaning)| Some((key.clone(), meaning.map_or(Some(Role::Unused), role)?)));
        Self { keys: keys.collect(), paths: object.paths.clone(), has_exact }
    }
}

impl Layout for PlainObjects {
    fn convert(&self, text: &[u8], conversion: &mut Conversion) {
        let valid = str::from_utf8(text).or_else(|cause| str::from_utf8(&text[..cause.valid_up_to()]));
        let text = valid.expect("it is valid that far");
        let mut scanner = Scanner {
            layout: self,
            leads: vec![Vec::new(); 1 + self.paths.parents.len()],
            values: vec![ABSENT; conversion.fields()],
            unescaped: vec![String::new(); conversion.fields()],
            needed: Vec::new(),
            size: 0,
            path: String::new(),
        };
        while let Some(start) = conversion.next_line() {
            let Some(length) = memchr::memchr2(b'\n', b'\r', &text.as_bytes()[start..]) else { return };
            match scanner.read(&text[start..start + length]) {
                Some(()) => conversion.add_row(length, scanner.size, |field| scanner.cell(field)),
                None => conversion.skip_line(),
            }
        }
    }
}

/// All from the end of one value, or the start of its object, to the colon before the next value.
#[derive(Clone, Copy)]
struct Lead<'a> {
    text: &'a [u8],
    role: Role,
    /// The number of the value, if it is an object that holds a field.
    object: Option<usize>,
}

struct Scanner<'a> {
    layout: &'a PlainObjects,
    /// For each object, those of the lines before. Most lines repeat them, so one comparison reads a key and its
    /// punctuation.
    leads: Vec<Vec<Lead<'a>>>,
    /// The JSON of each field.
    values: Vec<&'a str>,
    unescaped: Vec<String>,
    /// The fields without which this line is not plain.
    needed: Vec<usize>,
    /// The length of the values' texts.
    size: usize,
    path: String,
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

    /// Sets the values.
    #[inline(always)]
    fn read(&mut self, line: &'a str) -> Option<()> {
        self.values.fill(ABSENT);
        self.needed.clear();
        self.size = 0;
        let end = self.read_members(line, 0, OUTERMOST)?;
        let is_whole = after_blanks(line.as_bytes(), end) == line.len();
        (is_whole && self.needed.iter().all(|&field| self.values[field] != ABSENT)).then_some(())
    }

    /// Reads an object that has members, and returns its end.
    #[inline(always)]
    fn read_members(&mut self, line: &'a str, mut at: usize, object: usize) -> Option<usize> {
        let bytes = line.as_bytes();
        let mut index = 0;
        loop {
            let lead = match self.leads[object].get(index) {
                Some(&lead) if is_at(lead.text, &bytes[at..]) => lead,
                _ => self.learn_lead(line, at, object, index)?,
            };
            let start = after_blanks(bytes, at + lead.text.len());
            let simple_end = simple_value_end(bytes, start);
            at = simple_end.or_else(|| self.read_other(line, start, lead.object))?;
            match lead.role {
                Role::Value(field) => self.set(field, line.get(start..at)?, simple_end.is_some())?,
                Role::Beside(field) => self.needed.push(field),
                Role::Unused => {}
            }
            let next = after_blanks(bytes, at);
            if *bytes.get(next)? == b'}' {
                return Some(next + 1);
            }
            index += 1;
        }
    }

    /// Reads a value that is not simple, and returns its end.
    #[inline(never)]
    fn read_other(&mut self, line: &'a str, start: usize, object: Option<usize>) -> Option<usize> {
        let bytes = line.as_bytes();
        let has_members =
            || bytes.get(start) == Some(&b'{') && bytes.get(after_blanks(bytes, start + 1)) != Some(&b'}');
        if let Some(object) = object.filter(|_| has_members()) {
            return self.read_members(line, start, object);
        }
        let mut json = serde_json::Deserializer::from_str(line.get(start..)?);
        let value: &RawValue = serde::Deserialize::deserialize(&mut json).ok()?;
        Some(start + value.get().len())
    }

    #[inline(always)]
    fn set(&mut self, field: usize, mut json: &'a str, is_simple: bool) -> Option<()> {
        if !is_simple && has_escapes(json) {
            self.unescaped[field] = serde_json::from_str(json).ok()?;
            self.size += self.unescaped[field].len();
            json = UNESCAPED;
        } else {
            FieldValue::of(json, |text| self.size += text.len());
        }
        (std::mem::replace(&mut self.values[field], json) == ABSENT).then_some(())
    }

    #[inline(never)]
    fn learn_lead(&mut self, line: &'a str, at: usize, object: usize, index: usize) -> Option<Lead<'a>> {
        let bytes = line.as_bytes();
        let after = |at: usize, mark: u8| {
            let at = after_blanks(bytes, at);
            (*bytes.get(at)? == mark).then_some(at + 1)
        };
        let key_start = after(after(at, if index == 0 { b'{' } else { b',' })?, b'"')?;
        let key_end = closing_quote(bytes, key_start)?;
        let key = &line[key_start..key_end];
        let PlainObjects { keys, paths, has_exact } = self.layout;
        let (role, path) = if object == OUTERMOST {
            (*keys.get(key)?, paths.get(key))
        } else {
            self.path.clear();
            self.path.extend([&paths.parents[object - 1], ".", key]);
            let path = paths.get(&self.path);
            path.field
                .is_none_or(|field| has_exact[field])
                .then_some((path.field.map_or(Role::Unused, Role::Value), path))?
        };
        let text = &bytes[at..after(key_end + 1, b':')?];
        let lead = Lead { text, role, object: path.parent.map(|parent| parent + 1) };
        match self.leads[object].get_mut(index) {
            Some(known) => *known = lead,
            None => self.leads[object].push(lead),
        }
        Some(lead)
    }
}

/// Whether `bytes` begin with a lead. Most are so short that two loads of each are quicker than a call of `memcmp`.
#[inline(always)]
fn is_at(lead: &[u8], bytes: &[u8]) -> bool {
    fn have_same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    bytes.get(..lead.len()).is_some_and(|start| match lead.len() {
        4..8 => have_same_ends::<4>(lead, start),
        8..=16 => have_same_ends::<8>(lead, start),
        _ => lead == start,
    })
}

#[inline(always)]
fn after_blanks(bytes: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\t') = bytes.get(at) {
        at += 1;
    }
    at
}

/// The end of a word, of a string with no escapes, or of a number with no exponent.
#[inline(always)]
fn simple_value_end(bytes: &[u8], start: usize) -> Option<usize> {
    let after_digits = |at: usize| {
        let count = digits::leading(&bytes[at..]);
        (count > 0).then_some(at + count)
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
