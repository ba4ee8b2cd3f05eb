//! Typed access to a TOML table, with errors that show the line.

use std::ops::Range;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::{Excerpt, error, look_alike};
use crate::io::likeness::likeness;
use crate::{Error, Result};

/// A text file and the name to show for it.
#[derive(Clone)]
pub struct Text {
    pub origin: String,
    pub text: Arc<str>,
}

impl Text {
    pub fn excerpt(&self, span: Range<usize>) -> Excerpt {
        Excerpt { origin: self.origin.clone(), text: self.text.clone(), span, label: String::new() }
    }

    /// The part of the string written at `string` that gave this span of its value.
    pub fn excerpt_in_string(&self, string: &Range<usize>, span: &Range<usize>) -> Excerpt {
        let locate = |offset| locate_in_string(&self.text, string.clone(), offset);
        self.excerpt(locate(span.start)..locate(span.end))
    }

    pub fn error(&self, span: Range<usize>, message: impl std::fmt::Display) -> Error {
        error!(Pipeline, "{message}").at(self.excerpt(span))
    }

    /// Text that was pasted from a page or a word processor looks right, so the parser's own words would mislead.
    pub fn syntax_error(&self, cause: &toml::de::Error) -> Error {
        let span = cause.span().unwrap_or(0..0);
        let line_start = self.text[..self.text.floor_char_boundary(span.start)].rfind('\n').map_or(0, |at| at + 1);
        let line = self.text[line_start..].lines().next().unwrap_or_default();
        let lookalike = line.char_indices().find_map(|(at, found)| Some((line_start + at, found, look_alike(found)?)));
        match lookalike.filter(|&(at, ..)| at <= span.end && !self.text[line_start..at].contains(['"', '\'', '#'])) {
            Some((at, found, plain)) => {
                let code = u32::from(found);
                self.error(
                    at..at + found.len_utf8(),
                    format!("this character is U+{code:04X}, which TOML does not take here: {plain}"),
                )
            }
            None => self.error(span, cause.message()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub file: &'a Text,
    pub key: &'a str,
    pub raw: &'a Spanned<DeValue<'a>>,
}

pub struct Table<'a> {
    pub file: &'a Text,
    pub span: Range<usize>,
    pub entries: &'a DeTable<'a>,
}

/// The end of a sentence about a word that is not one of `known`.
pub fn suggestion(word: &str, known: &[&str]) -> String {
    let likeness = |candidate: &str| likeness(&word.to_lowercase(), &candidate.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) => format!("the nearest is `{nearest}` (known: {})", known.join(", ")),
        None => "there are none here".into(),
    }
}

impl<'a> Table<'a> {
    pub fn allow_only(&self, known: &[&str]) -> Result<()> {
        let unknown =
            self.entries.keys().filter(|key| !known.contains(&&**key.get_ref())).min_by_key(|key| key.span().start);
        unknown.map_or(Ok(()), |key| {
            Err(self
                .file
                .error(key.span(), format!("unknown key `{}`: {}", key.get_ref(), suggestion(key.get_ref(), known))))
        })
    }

    pub fn get(&self, key: &'a str) -> Option<Value<'a>> {
        self.entries.get(key).map(|raw| Value { file: self.file, key, raw })
    }

    pub fn require(&self, key: &'a str) -> Result<Value<'a>> {
        self.get(key).ok_or_else(|| self.file.error(self.span.clone(), format!("this stage needs the key `{key}`")))
    }
}

impl<'a> Value<'a> {
    pub fn expected(&self, what: &str) -> Error {
        self.file.error(self.raw.span(), format!("`{}` must be {what}", self.key))
    }

    pub fn text(&self) -> Result<&'a str> {
        self.raw.get_ref().as_str().ok_or_else(|| self.expected("text in quotes"))
    }

    /// A list of texts, or a single one, each with where it was written.
    pub fn texts(&self) -> Result<Vec<(&'a str, Range<usize>)>> {
        let text =
            |item: &Self| Ok((item.text().map_err(|_| item.expected("a list of texts in quotes"))?, item.raw.span()));
        self.list().unwrap_or(vec![*self]).iter().map(text).collect()
    }

    pub fn strings(self) -> Result<Vec<String>> {
        Ok(self.texts()?.into_iter().map(|(text, _)| text.into()).collect())
    }

    /// The meaning of whichever of these words the value is.
    pub fn one_of<T: Clone>(&self, choices: &[(&str, T)]) -> Result<T> {
        let word = self.text()?;
        choices.iter().find(|(name, _)| *name == word).map(|(_, meaning)| meaning.clone()).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            self.file.error(self.raw.span(), format!("unknown `{}` {word:?}: {}", self.key, suggestion(word, &names)))
        })
    }

    pub fn number(&self) -> Result<f64> {
        let number = match self.raw.get_ref() {
            DeValue::Integer(integer) => {
                i64::from_str_radix(integer.as_str(), integer.radix()).ok().map(|value| value as f64)
            }
            DeValue::Float(float) => float.as_str().parse().ok(),
            _ => None,
        };
        number.filter(|number: &f64| number.is_finite()).ok_or_else(|| self.expected("a finite number, with no quotes"))
    }

    pub fn flag(&self) -> Result<bool> {
        self.raw.get_ref().as_bool().ok_or_else(|| self.expected("true or false, with no quotes"))
    }

    pub fn count(&self) -> Result<usize> {
        let number = self.number().ok().filter(|number| *number >= 1.0 && number.fract() == 0.0);
        number.map(|number| number as usize).ok_or_else(|| self.expected("a whole number, 1 or more, with no quotes"))
    }

    pub fn list(&self) -> Option<Vec<Value<'a>>> {
        Some(self.raw.get_ref().as_array()?.iter().map(|raw| Value { raw, ..*self }).collect())
    }

    pub fn table(&self) -> Option<Table<'a>> {
        Some(Table { file: self.file, span: self.raw.span(), entries: self.raw.get_ref().as_table()? })
    }
}

/// Where in the file the byte at `offset` of a string's value was written, given the string's span.
fn locate_in_string(file: &str, string: Range<usize>, offset: usize) -> usize {
    let written = &file[string.clone()];
    let is_long = written.starts_with("\"\"\"") || written.starts_with("'''");
    let mut at = if is_long { 3 + usize::from(written[3..].starts_with('\n')) } else { 1 };
    let mut decoded = 0;
    while let Some(rest) = written.get(at..).filter(|rest| !rest.is_empty()) {
        let hex = |digits: usize| {
            let code = rest.get(2..2 + digits).and_then(|digits| u32::from_str_radix(digits, 16).ok());
            (2 + digits, code.and_then(char::from_u32).map_or(1, char::len_utf8))
        };
        let (taken, given) = match rest.as_bytes() {
            [b'\\', escape, ..] if written.starts_with('"') => match escape {
                b'x' => hex(2),
                b'u' => hex(4),
                b'U' => hex(8),
                _ if escape.is_ascii_whitespace() => (rest.len() - rest[1..].trim_start().len(), 0),
                _ => (2, 1),
            },
            _ => (rest.ceil_char_boundary(1), rest.ceil_char_boundary(1)),
        };
        if decoded + given > offset {
            break;
        }
        at += taken;
        decoded += given;
    }
    string.start + at.min(written.len())
}
