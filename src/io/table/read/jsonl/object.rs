//! One line of JSON, as the values of the fields.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use hashbrown::HashMap;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::io::limits::files::MAX_JSON_KEYS;
use crate::io::table::read::cell::Cell;
use crate::io::table::read::names;
use crate::table::Value;

/// What has been seen of a field, as bits that a checkpoint keeps. This one is that some key stood for it.
pub const MET: u8 = 1;
/// The input has a key of that very name.
pub const HAS_EXACT: u8 = 2;
/// A row took its value from a key that only resembles the name.
pub const TOOK_SIMILAR: u8 = 4;
/// A row had only such a key, which was not read because the input has the exact one.
pub const LEFT_SIMILAR: u8 = 8;

#[derive(Clone, PartialEq)]
pub enum FieldValue<Text> {
    Absent,
    Null,
    Bool(bool),
    Number(Text),
    /// A string's text, or the JSON of a list or an object.
    Text(Text),
}

impl<Text> FieldValue<Text> {
    /// From sound JSON, other than a string with escapes.
    #[inline(always)]
    pub fn of<'a>(json: &'a str, keep: impl FnOnce(&'a str) -> Text) -> Self {
        match json.as_bytes()[0] {
            b'n' => Self::Null,
            b't' | b'f' => Self::Bool(json == "true"),
            b'"' => Self::Text(keep(&json[1..json.len() - 1])),
            b'[' | b'{' => Self::Text(keep(json)),
            _ => Self::Number(keep(json)),
        }
    }

    #[inline(always)]
    pub fn cell<'a>(&self, text: impl FnOnce(&Text) -> &'a str) -> Cell<'a> {
        match self {
            Self::Absent | Self::Null => Cell::NULL,
            Self::Bool(value) => Cell::Typed(Value::Bool(*value)),
            Self::Number(number) => Cell::Number(text(number).as_bytes()),
            Self::Text(string) => Cell::Typed(Value::String(text(string))),
        }
    }
}

pub fn has_escapes(json: &str) -> bool {
    json.starts_with('"') && json.contains('\\')
}

/// The values of one line, by field.
pub struct Object {
    pub names: Vec<String>,
    index: names::Index,
    /// Whether every key becomes a field, because none were declared.
    takes_all: bool,
    /// The field that each key met so far stands for, and whether it is that field's very name.
    keys: HashMap<Box<str>, Option<(usize, bool)>>,
    slots: Vec<(FieldValue<Range<usize>>, bool)>,
    pub seen: Vec<u8>,
    texts: String,
    /// Whether this line has a key that only resembles a field's name.
    pub has_similar: bool,
    /// Whether half of a surrogate pair in this line was replaced.
    pub was_mended: bool,
}

impl Object {
    /// With no names, every key becomes a field.
    pub fn new(names: Option<Vec<String>>) -> Self {
        let takes_all = names.is_none();
        let names = names.unwrap_or_default();
        Self {
            takes_all,
            keys: HashMap::new(),
            slots: vec![(FieldValue::Absent, false); names.len()],
            seen: vec![0; names.len()],
            texts: String::new(),
            index: names::Index::of(&names),
            names,
            has_similar: false,
            was_mended: false,
        }
    }

    #[inline]
    pub fn cell(&self, field: usize) -> Cell<'_> {
        self.slots[field].0.cell(|range| &self.texts[range.clone()])
    }

    pub fn size(&self) -> usize {
        self.texts.len()
    }

    /// The fields for which this line has only a similar key.
    pub fn similar_fields(&self) -> impl Iterator<Item = usize> {
        (0..self.slots.len()).filter(|&field| !matches!(self.slots[field], (FieldValue::Absent, _) | (_, true)))
    }

    /// Drops the values of similar keys, where the input has the exact one.
    pub fn drop_similar(&mut self) {
        for ((slot, is_exact), seen) in self.slots.iter_mut().zip(&mut self.seen) {
            if *is_exact || *slot == FieldValue::Absent {
                continue;
            }
            if *seen & HAS_EXACT == 0 {
                *seen |= TOOK_SIMILAR;
            } else {
                *seen |= LEFT_SIMILAR;
                *slot = FieldValue::Absent;
            }
        }
    }

    /// A key that resembles this field's name.
    pub fn similar_key(&self, field: usize) -> Option<&str> {
        self.keys.iter().filter(|(_, meaning)| **meaning == Some((field, false))).map(|(key, _)| &**key).min()
    }

    /// The keys that can teach nothing more, each with its field if it has one. A similar key is among them only if
    /// the file has been searched for the exact one in vain.
    pub fn settled_keys(&self, is_searched: bool) -> HashMap<Box<str>, Option<usize>> {
        let is_settled = |(field, is_exact): (usize, bool)| {
            let seen = self.seen[field];
            if is_exact {
                seen & HAS_EXACT != 0
            } else {
                is_searched && seen & (HAS_EXACT | TOOK_SIMILAR) == TOOK_SIMILAR
            }
        };
        let settled = self.keys.iter().filter(|(_, meaning)| meaning.is_none_or(is_settled));
        settled.map(|(key, meaning)| (key.clone(), meaning.map(|(field, _)| field))).collect()
    }

    /// A number that grows with all that is learned about the keys.
    pub fn version(&self) -> u64 {
        self.keys.len() as u64 + self.seen.iter().map(|&seen| u64::from(seen)).sum::<u64>()
    }

    pub fn read(&mut self, line: &str) -> serde_json::Result<()> {
        self.has_similar = false;
        self.was_mended = false;
        self.slots.fill((FieldValue::Absent, false));
        self.texts.clear();
        let mut json = serde_json::Deserializer::from_str(line);
        json.deserialize_map(&mut *self).and_then(|()| json.end())
    }

    fn field(&mut self, key: &str) -> Option<(usize, bool)> {
        if let Some(&known) = self.keys.get(key) {
            return known;
        }
        if self.takes_all && self.names.len() < MAX_JSON_KEYS {
            self.index.insert(key, self.names.len());
            self.names.push(key.into());
            self.slots.push((FieldValue::Absent, false));
            self.seen.push(MET);
        }
        let field = self.index.matches(key).first().map(|&field| (field, self.names[field] == key));
        if self.keys.len() < MAX_JSON_KEYS {
            self.keys.insert(key.into(), field);
        }
        field
    }

    fn slot(&mut self, json: &str) -> serde_json::Result<FieldValue<Range<usize>>> {
        let mut keep = |text: &str| {
            self.texts.push_str(text);
            self.texts.len() - text.len()..self.texts.len()
        };
        if !has_escapes(json) {
            return Ok(FieldValue::of(json, keep));
        }
        let text = serde_json::from_str::<String>(json).or_else(|_| {
            self.was_mended = true;
            serde_json::Deserializer::from_str(json).deserialize_bytes(LossyString)
        })?;
        Ok(FieldValue::Text(keep(&text)))
    }
}

/// Reads a string that was cut within a surrogate pair. As bytes, serde_json gives such a half in WTF-8.
struct LossyString;

impl Visitor<'_> for LossyString {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        // Each of a half's three bytes is invalid by itself.
        let mut text = String::new();
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            if chunk.invalid() == [0xed] {
                text.push(char::REPLACEMENT_CHARACTER);
            }
        }
        Ok(text)
    }
}

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Visitor<'de> for &mut Object {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<Map: MapAccess<'de>>(self, mut map: Map) -> Result<(), Map::Error> {
        use serde::de::Error;

        while let Some((Key(key), json)) = map.next_entry::<Key, &RawValue>()? {
            let Some((field, is_exact)) = self.field(&key) else { continue };
            let (held, held_is_exact) = &self.slots[field];
            if *held != FieldValue::Absent
                && *held_is_exact == is_exact
                && (is_exact || self.seen[field] & HAS_EXACT == 0)
            {
                return Err(Error::custom(format!("two keys stand for `{}`", self.names[field])));
            }
            if !held_is_exact {
                self.slots[field] = (self.slot(json.get()).map_err(Error::custom)?, is_exact);
                if is_exact {
                    self.seen[field] |= MET | HAS_EXACT;
                } else {
                    self.seen[field] |= MET;
                    self.has_similar = true;
                }
            }
        }
        Ok(())
    }
}
