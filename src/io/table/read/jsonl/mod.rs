//! JSON Lines: an object on each line.

mod discovery;
mod object;
mod paths;
mod plain;

use std::path::{Path, PathBuf};
use std::time::Instant;

use encoding_rs::Encoding;

use super::buffer::Buffer;
use super::cell::{Cell, NOT_UTF8};
use super::gather::{Gather, Gatherer};
use super::input::Input;
use super::records::{Nesting, Records, Step, bad_bookmark, too_long};
use super::{ChunkLimits, ReadOptions};
use crate::Result;
use crate::error::ensure;
use crate::io::Origin;
use crate::io::limits::files::{LOOKAHEAD_ROWS, MAX_ROW_BYTES};
use crate::table::Type;
use object::{HAS_EXACT, LEFT_SIMILAR, MET, Object, TOOK_SIMILAR};
use plain::PlainObjects;

pub struct Jsonl {
    pub buffer: Buffer,
    object: Object,
    line: u64,
    has_rows: bool,
    /// A regular file and its encoding, until it has been searched for exact keys.
    unsearched: Option<(PathBuf, Option<&'static Encoding>)>,
    /// The first line in which half of a surrogate pair was replaced, or 0.
    mended_line: u64,
}

impl Jsonl {
    /// `file` is what the buffer reads, if that can be read twice.
    pub fn open(buffer: Buffer, reading: &ReadOptions, file: Option<&Path>) -> Self {
        let names = reading.fields.as_ref().map(|fields| fields.iter().map(|field| field.name.clone()).collect());
        let unsearched = file.map(|path| (path.to_owned(), reading.encoding));
        Self { buffer, object: Object::new(names), line: 0, has_rows: false, unsearched, mended_line: 0 }
    }

    /// A key that only resembles a field's name stands for it where the input has no exact one.
    #[inline(never)]
    fn settle_similar_keys(&mut self) {
        let is_open = |field: usize| self.object.seen[field] & HAS_EXACT == 0;
        if self.unsearched.is_some()
            && self.object.similar_fields().any(is_open)
            && let Some((path, encoding)) = self.unsearched.take()
        {
            let mut ahead = Object::new(Some(self.object.names.clone()));
            ahead.seen.clone_from(&self.object.seen);
            // What stops this second reader will stop the first as well, which reports it.
            let _ = find_exact_keys(&mut ahead, &path, encoding);
            self.object.seen = ahead.seen;
        }
        self.object.drop_similar();
    }

    fn key_note(&self, field: usize) -> Option<String> {
        let file = &self.buffer.name;
        let name = &self.object.names[field];
        let seen = self.object.seen[field];
        let similar = || self.object.similar_key(field).map_or("a similar key".into(), |key| format!("`{key}`"));
        if seen & MET == 0 {
            Some(format!("no row of {file} had the key `{name}`, so it was always null: check `fields`"))
        } else if seen & HAS_EXACT != 0 && seen & TOOK_SIMILAR != 0 {
            let similar = similar();
            Some(format!(
                "early rows of {file} took `{name}` from {similar}, before one had that very key. If the two differ, \
                 declare both in `fields`"
            ))
        } else if seen & LEFT_SIMILAR != 0 {
            let similar = similar();
            Some(format!("{file} has the key `{name}`, so it was null in the rows that had only {similar}"))
        } else {
            None
        }
    }
}

/// Texts of which a line has one if it has the exact key or path for this name.
fn spellings(name: &str) -> Vec<String> {
    // Writers differ in which other characters they escape.
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || " _-.".contains(c)) {
        return vec![String::new()];
    }
    match name.rsplit_once('.') {
        Some((_, last)) => vec![format!("\"{last}\""), format!(".{last}\"")],
        None => vec![format!("\"{name}\"")],
    }
}

/// Lets the object see those parts of a file that may hold an exact key which it has not seen.
fn find_exact_keys(object: &mut Object, path: &Path, encoding: Option<&'static Encoding>) -> Result<()> {
    let mut buffer = Buffer::new(Input::open(Origin::Path(Some(path)))?.into_text(encoding)?);
    let keys: Vec<_> = object.names.iter().map(|name| spellings(name)).collect();
    let mut lines = 0;
    while !buffer.has_ended && lines < LOOKAHEAD_ROWS && buffer.rest().len() <= MAX_ROW_BYTES {
        buffer.refill_line(None)?;
        let rest = buffer.rest();
        let whole = if buffer.has_ended { rest.len() } else { memchr::memrchr2(b'\n', b'\r', rest).unwrap_or(0) };
        let text = &rest[..whole];
        let mut unseen = keys.iter().zip(&object.seen).filter(|(_, seen)| *seen & HAS_EXACT == 0).peekable();
        if unseen.peek().is_none() {
            break;
        }
        if unseen.flat_map(|(spellings, _)| spellings).any(|key| memchr::memmem::find(text, key.as_bytes()).is_some()) {
            String::from_utf8_lossy(text).split(['\n', '\r']).for_each(|line| _ = read(object, line));
        }
        lines += memchr::memchr_iter(b'\n', text).count() as u64;
        buffer.take(whole);
    }
    Ok(())
}

/// Fails with the end of a sentence about the line.
fn read(object: &mut Object, line: &str) -> Result<(), String> {
    // Each of the files that `cat` has joined may begin with a byte order mark.
    let read = object.read(line).or_else(|cause| {
        object.read(&quote_non_finite(line.trim_start_matches('\u{feff}'))).map_err(|_| cause.to_string())
    });
    read.map_err(|cause| {
        if cause.contains("hex escape") {
            return "has a key with half of a surrogate pair, as when text is cut within an emoji: correct it".into();
        }
        format!("is not a sound JSON object ({}): correct it", cause.replace(" at line 1 column ", " at character "))
    })
}

/// Puts quotes round the NaN and Infinity that Python writes, which JSON does not have.
fn quote_non_finite(line: &str) -> String {
    let mut quoted = String::new();
    let mut rest = line;
    let mut is_in_string = false;
    while let Some(first) = rest.chars().next() {
        let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !is_in_string && rest.starts_with(word));
        let length = word.map_or(rest.ceil_char_boundary(if first == '\\' { 2 } else { 1 }), str::len);
        let quote = if word.is_some() { "\"" } else { "" };
        quoted.extend([quote, &rest[..length], quote]);
        rest = &rest[length..];
        is_in_string ^= first == '"';
    }
    quoted
}

impl Gather for Jsonl {
    #[inline]
    fn take_run(&mut self, gatherer: &mut Gatherer, limits: ChunkLimits) -> usize {
        if !self.buffer.is_in_blocks() || !self.has_rows {
            return 0;
        }
        let is_searched = self.unsearched.is_none();
        let layout = || Box::new(PlainObjects::of(&self.object, is_searched)) as _;
        let version = self.object.version() + u64::from(is_searched);
        let rows = self.buffer.take_plain_rows(version, layout, gatherer, limits);
        self.line += rows as u64;
        rows
    }
}

impl Records for Jsonl {
    fn columns(&self) -> Vec<(String, Option<Type>)> {
        self.object.names.iter().map(|name| (name.clone(), None)).collect()
    }

    fn width(&self) -> Option<usize> {
        Some(self.object.names.len())
    }

    fn nesting(&self, column: usize) -> Nesting {
        self.object.discovery.as_ref().map_or(Nesting::Flat, |discovery| discovery.nesting(column))
    }

    fn advance(&mut self, deadline: Option<Instant>) -> Result<Step> {
        loop {
            if self.buffer.rest().is_empty() && self.buffer.has_ended {
                return Ok(Step::End);
            }
            let Some(length) = self.buffer.line_length() else {
                if self.buffer.rest().len() > MAX_ROW_BYTES {
                    return Err(too_long(&self.buffer.name, self.line + 1));
                }
                if !self.buffer.refill_line(deadline)? {
                    return Ok(Step::Waited);
                }
                continue;
            };
            self.buffer.take_line(length);
            self.line += 1;
            let Ok(line) = str::from_utf8(self.buffer.taken().trim_ascii_end()) else {
                return Ok(Step::Broken(NOT_UTF8.into()));
            };
            if line.is_empty() {
                continue;
            }
            let is_first = !std::mem::replace(&mut self.has_rows, true);
            // One sender's mistake makes bad rows, and does not end the run.
            ensure!(
                !is_first || !(line.starts_with('[') || line == "{") || self.buffer.is_for_sender(),
                Io,
                "{} is one JSON document, not an object on each line: pipe it in through `jq -c '.[]'`",
                self.buffer.name
            );
            if let Err(flaw) = read(&mut self.object, line) {
                return Ok(Step::Broken(flaw));
            }
            if self.object.has_similar {
                self.settle_similar_keys();
            }
            if self.object.was_mended && self.mended_line == 0 {
                self.mended_line = self.line;
            }
            return Ok(Step::Row);
        }
    }

    #[inline]
    fn cell(&self, field: usize) -> Cell<'_> {
        self.object.cell(field)
    }

    fn place(&self) -> u64 {
        self.line
    }

    fn size(&self) -> usize {
        self.object.size()
    }

    fn text(&self) -> Option<String> {
        Some(String::from_utf8_lossy(self.buffer.taken().trim_ascii_end()).into())
    }

    fn bookmark(&mut self) -> Result<Vec<u64>> {
        let mut bookmark = vec![self.buffer.offset()?, self.line, self.has_rows.into()];
        bookmark.extend(self.object.seen.iter().map(|&seen| u64::from(seen)));
        bookmark.push(self.mended_line);
        Ok(bookmark)
    }

    fn go_to(&mut self, bookmark: &[u64]) -> Result<()> {
        let &[offset, line, has_rows, ref rest @ ..] = bookmark else { return Err(bad_bookmark()) };
        self.line = line;
        self.has_rows = has_rows != 0;
        self.object.seen.iter_mut().zip(rest).for_each(|(own, &saved)| *own = saved as u8);
        // Earlier checkpoints lack it.
        self.mended_line = rest.get(self.object.seen.len()).copied().unwrap_or(0);
        self.buffer.skip_to(offset)
    }

    fn notes(&self) -> Vec<String> {
        let fields = (0..self.object.names.len()).filter(|_| self.has_rows);
        let mut notes: Vec<_> = fields.filter_map(|field| self.key_note(field)).collect();
        if self.mended_line > 0 {
            notes.push(format!(
                "{} has halves of surrogate pairs, as when text is cut within an emoji, first in line {}: each was \
                 read as U+FFFD",
                self.buffer.name, self.mended_line
            ));
        }
        notes
    }
}
