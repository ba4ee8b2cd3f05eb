//! One line of JSON, as the values of the fields.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use hashbrown::HashMap;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::discovery::Discovery;
use super::paths::Paths;
use crate::io::limits::files::MAX_JSON_KEYS;
use crate::io::table::read::cell::Cell;
use crate::io::table::read::names;
use crate::table::Value;

/// What has been seen of a field, as bits that a checkpoint keeps. This one is that some key stood for it.
pub const MET: u8 = 1;
/// The input has a key of that very name, or keys that lead along it.
pub const HAS_EXACT: u8 = 2;
/// A row took its value from a key that only resembles the name.
pub const TOOK_SIMILAR: u8 = 4;
/// A row had only such a key, which was not read because the input has the exact one.
pub const LEFT_SIMILAR: u8 = 8;

/// Of a line's keys for one field, the one of least rank counts. An exact one's rank is the number of objects around it.
pub type Rank = u8;
pub const FLAT: Rank = 0;
const SIMILAR: Rank = Rank::MAX;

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
    pub paths: Paths,
    /// Present if every key becomes a field, because none were declared.
    pub discovery: Option<Discovery>,
    /// The field that each outermost key met so far stands for.
    pub keys: HashMap<Box<str>, Option<(usize, Rank)>>,
    slots: Vec<(FieldValue<Range<usize>>, Rank)>,
    /// The keys that lead to the member that is being read, joined by dots.
    path: String,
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
        let discovery = names.is_none().then(Discovery::default);
        let names = names.unwrap_or_default();
        Self {
            paths: Paths::of(&names),
            discovery,
            path: String::new(),
            keys: HashMap::new(),
            slots: vec![(FieldValue::Absent, SIMILAR); names.len()],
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
        (0..self.slots.len())
            .filter(|&field| self.slots[field].0 != FieldValue::Absent && self.slots[field].1 == SIMILAR)
    }

    /// Drops the values of similar keys, where the input has the exact one.
    pub fn drop_similar(&mut self) {
        for ((slot, rank), seen) in self.slots.iter_mut().zip(&mut self.seen) {
            if *rank != SIMILAR || *slot == FieldValue::Absent {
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
        self.keys.iter().filter(|(_, meaning)| **meaning == Some((field, SIMILAR))).map(|(key, _)| &**key).min()
    }

    /// A number that grows with all that is learned about the keys.
    pub fn version(&self) -> u64 {
        self.keys.len() as u64 + self.seen.iter().map(|&seen| u64::from(seen)).sum::<u64>()
    }

    pub fn read(&mut self, line: &str) -> serde_json::Result<()> {
        self.has_similar = false;
        self.was_mended = false;
        self.slots.fill((FieldValue::Absent, SIMILAR));
        self.texts.clear();
        Members { object: self, depth: FLAT, parent: None }.read(line)
    }

    /// The field that an outermost key stands for.
    fn field(&mut self, key: &str) -> Option<(usize, Rank)> {
        if let Some(&known) = self.keys.get(key) {
            return known;
        }
        let rank = |field: usize| if self.names[field] == key { FLAT } else { SIMILAR };
        let field = self.index.matches(key).first().map(|&field| (field, rank(field)));
        if self.keys.len() < MAX_JSON_KEYS {
            self.keys.insert(key.into(), field);
        }
        field
    }

    /// The field for a key or a path, and whether other fields lie within its value.
    fn meaning(&mut self, path: &str, json: &str, depth: Rank, parent: Option<usize>) -> (Option<(usize, Rank)>, bool) {
        if let Some(discovery) = &mut self.discovery {
            let Some(field) = discovery.column(path, parent) else { return (None, false) };
            if field == self.names.len() {
                self.names.push(path.into());
                self.slots.push((FieldValue::Absent, SIMILAR));
                self.seen.push(MET);
            }
            return (Some((field, depth)), discovery.enters(field, path, json));
        }
        let field =
            if depth == FLAT { self.field(path) } else { self.paths.get(path).field.map(|field| (field, depth)) };
        (field, json.starts_with('{') && self.paths.get(path).parent.is_some())
    }

    /// Gives the field this value, unless it has one of a lesser rank.
    fn offer(&mut self, field: usize, rank: Rank, json: &str) -> serde_json::Result<()> {
        let (held, held_rank) = &self.slots[field];
        let will_be_dropped = rank == SIMILAR && self.seen[field] & HAS_EXACT != 0;
        if *held != FieldValue::Absent && *held_rank == rank && !will_be_dropped {
            return Err(Error::custom(format!("two keys stand for `{}`", self.names[field])));
        }
        if rank <= *held_rank {
            self.slots[field] = (if will_be_dropped { FieldValue::Null } else { self.slot(json)? }, rank);
            self.seen[field] |= if rank == SIMILAR { MET } else { MET | HAS_EXACT };
            self.has_similar |= rank == SIMILAR;
        }
        Ok(())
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

/// Reads the members of a line's object, or of the one within it that [`Object::path`] leads to.
struct Members<'a> {
    object: &'a mut Object,
    depth: Rank,
    /// The field that holds the whole object, if one does.
    parent: Option<usize>,
}

impl Members<'_> {
    fn read(self, json: &str) -> serde_json::Result<()> {
        let mut json = serde_json::Deserializer::from_str(json);
        json.deserialize_map(self).and_then(|()| json.end())
    }

    fn member(&mut self, key: &str, json: &str) -> serde_json::Result<()> {
        let Self { object, depth, parent } = self;
        if *depth == FLAT {
            object.path.clear();
        }
        let parent_length = object.path.len();
        let (field, is_entered) = if *depth == FLAT {
            object.meaning(key, json, FLAT, None)
        } else {
            let mut path = std::mem::take(&mut object.path);
            path.extend([".", key]);
            let meaning = object.meaning(&path, json, *depth, *parent);
            object.path = path;
            meaning
        };
        if let Some((field, rank)) = field {
            object.offer(field, rank, json)?;
        }
        if is_entered {
            if *depth == FLAT {
                object.path.push_str(key);
            }
            Members { object, depth: *depth + 1, parent: field.map(|(field, _)| field) }.read(json)?;
        }
        object.path.truncate(parent_length);
        Ok(())
    }
}

impl<'de> Visitor<'de> for Members<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<Map: MapAccess<'de>>(mut self, mut map: Map) -> Result<(), Map::Error> {
        while let Some((Key(key), json)) = map.next_entry::<Key, &RawValue>()? {
            self.member(&key, json.get()).map_err(without_place)?;
        }
        Ok(())
    }
}

/// A place within a nested value would be taken for one in the line.
fn without_place<E: Error>(cause: serde_json::Error) -> E {
    let message = cause.to_string();
    let place = format!(" at line {} column {}", cause.line(), cause.column());
    E::custom(message.strip_suffix(&place).unwrap_or(&message))
}
