//! Operations that look inside text, which only the host can do.

mod cast;
mod pattern;
mod re2;
mod time_format;

pub use cast::{format, parse};
pub use pattern::{Pattern, PatternOptions};
pub use time_format::TimeFormat;

use std::borrow::Cow;
use std::sync::Arc;

use super::{Data, Vector};
use crate::limits::MAX_REPLACED_BYTES;
use crate::table::{Texts, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TextOp {
    Lower,
    Upper,
    /// Takes off the characters of a second argument, or else spaces.
    Trim {
        start: bool,
        end: bool,
    },
    /// In characters, or in bytes for `Bytes`.
    Length,
    Concat,
    /// From a position that counts from 1, or back from the end, for a number of characters.
    Substring,
    /// So many characters, or all but so many if the number is negative.
    Left,
    Right,
    Like,
    StartsWith,
    EndsWith,
    Contains,
    /// In characters from 1, or 0.
    Position,
    SplitPart,
    Replace,
    Matches(Arc<Pattern>),
    /// This group of the first match.
    Extract(Arc<Pattern>, usize),
    Rewrite(Arc<Pattern>),
    FormatTime(TimeFormat),
}

fn string(bytes: &[u8]) -> Cow<'_, str> {
    // This test is quicker than the one that mends.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// A part of each text. `part` is also given the row.
fn parts(texts: &Texts, mut part: impl FnMut(&str, usize) -> &str) -> Data {
    let mut parts = Texts::default();
    for (row, text) in texts.iter().enumerate() {
        parts.push(part(&string(text), row).as_bytes());
    }
    Data::Text(parts)
}

/// What `write` makes of each text. The rows for which it gives `None` are added to `failed`.
fn rewritten(
    texts: &Texts,
    failed: &mut Vec<usize>,
    mut write: impl FnMut(&str, usize, &mut String) -> Option<()>,
) -> Data {
    let mut results = Texts::default();
    let mut result = String::new();
    for (row, text) in texts.iter().enumerate() {
        result.clear();
        if write(&string(text), row, &mut result).is_none() {
            result.clear();
            failed.push(row);
        }
        results.push(result.as_bytes());
    }
    Data::Text(results)
}

/// Replacing multiplies a text's length, so that a few calls within each other could take all memory.
fn append(result: &mut String, more: &str) -> Option<()> {
    (result.len() + more.len() <= MAX_REPLACED_BYTES).then(|| result.push_str(more))
}

impl TextOp {
    /// The results, and the rows for which it fails.
    pub fn apply(&self, args: &[&Vector], first_type: Type) -> (Data, Vec<usize>) {
        let first = || args[0].texts();
        let texts = || first().iter();
        let text = |arg: usize, row: usize| string(args[arg].texts().get(row));
        let int = |arg: usize, row: usize| args[arg].ints()[row];
        let pairs = || texts().zip(args[1].texts().iter());
        let test = |holds: fn(&[u8], &[u8]) -> bool| Data::Int(pairs().map(|(a, b)| holds(a, b).into()).collect());
        let mut failed = Vec::new();
        let data = match self {
            Self::Lower => Data::Text(texts().map(|text| string(text).to_lowercase()).collect()),
            Self::Upper => Data::Text(texts().map(|text| string(text).to_uppercase()).collect()),
            &Self::Trim { start, end } => parts(first(), |whole, row| {
                let listed = (args.len() > 1).then(|| text(1, row));
                let goes = |c: char| listed.as_ref().map_or(is_space(c), |listed| listed.contains(c));
                let rest = if start { whole.trim_start_matches(goes) } else { whole };
                if end { rest.trim_end_matches(goes) } else { rest }
            }),
            Self::Length if first_type == Type::Bytes => Data::Int(texts().map(|text| text.len() as i64).collect()),
            Self::Length => Data::Int(texts().map(|text| string(text).chars().count() as i64).collect()),
            Self::Concat => Data::Text(pairs().map(|(a, b)| [a, b].concat()).collect()),
            Self::Substring => parts(first(), |whole, row| substring(whole, int(1, row), int(2, row))),
            Self::Left => parts(first(), |whole, row| &whole[..boundary(whole, int(1, row))]),
            Self::Right => parts(first(), |whole, row| match int(1, row) {
                0 => "",
                count => &whole[boundary(whole, count.saturating_neg())..],
            }),
            Self::Like => test(is_like),
            Self::StartsWith => test(<[u8]>::starts_with),
            Self::EndsWith => test(<[u8]>::ends_with),
            Self::Contains => test(|text, part| part.is_empty() || text.windows(part.len()).any(|span| span == part)),
            Self::Position => Data::Int(pairs().map(|(whole, part)| position(&string(whole), &string(part))).collect()),
            Self::SplitPart => parts(first(), |whole, row| split_part(whole, &text(1, row), int(2, row))),
            Self::Replace => rewritten(first(), &mut failed, |whole, row, result| {
                replace(whole, &text(1, row), &text(2, row), result)
            }),
            Self::Matches(pattern) => Data::Int(texts().map(|text| pattern.is_in(&string(text)).into()).collect()),
            Self::Extract(pattern, group) => {
                let mut matcher = pattern.matcher();
                parts(first(), |whole, _| matcher.extract(whole, *group))
            }
            Self::Rewrite(pattern) => {
                let mut matcher = pattern.matcher();
                rewritten(first(), &mut failed, |whole, row, result| matcher.rewrite(whole, &text(1, row), result))
            }
            Self::FormatTime(format) => Data::Text(format.apply(args[0].ints())),
        };
        (data, failed)
    }

    /// The end of a sentence about a row for which it fails, if it can.
    pub fn failure(&self) -> Option<String> {
        let too_long = format!("makes a text of over {} MiB", MAX_REPLACED_BYTES >> 20);
        match self {
            Self::Replace => Some(format!("{too_long}: replace less")),
            Self::Rewrite(_) => Some(format!(
                "{too_long}, or its replacement has a `\\` that is not before a group's number or another"
            )),
            _ => None,
        }
    }
}

/// Unicode's space separators, among which are no tabs and no line ends.
fn is_space(c: char) -> bool {
    c.is_whitespace() && !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}')
}

/// The offset after so many characters, or before the last so many if the number is negative.
fn boundary(text: &str, characters: i64) -> usize {
    let mut starts = text.char_indices().map(|(at, _)| at);
    let skipped = |count: i64| usize::try_from(count).unwrap_or(usize::MAX);
    if characters < 0 {
        starts.nth_back(skipped(-(characters + 1))).unwrap_or(0)
    } else {
        starts.nth(skipped(characters)).unwrap_or(text.len())
    }
}

fn substring(text: &str, from: i64, count: i64) -> &str {
    let start = if from < 0 { text.chars().count() as i64 + from } else { from - 1 };
    let end = start.saturating_add(count);
    let [start, end] = [start.min(end), start.max(end)].map(|bound| boundary(text, bound.max(0)));
    &text[start..end]
}

fn position(text: &str, part: &str) -> i64 {
    text.find(part).map_or(0, |at| text[..at].chars().count() as i64 + 1)
}

/// Parts count from 1, or back from the last. With no separator, each character is one.
fn split_part<'a>(text: &'a str, separator: &str, number: i64) -> &'a str {
    fn pick<'a>(mut parts: impl Iterator<Item = &'a str> + Clone, number: i64) -> Option<&'a str> {
        let index = if number < 0 { parts.clone().count() as i64 + number } else { number - 1 };
        parts.nth(index.try_into().ok()?)
    }
    let part = match *separator.as_bytes() {
        [] => pick(text.split_inclusive(|_| true), number),
        [byte] => pick(text.split(char::from(byte)), number),
        _ => pick(text.split(separator), number),
    };
    part.unwrap_or_default()
}

fn replace(text: &str, old: &str, new: &str, result: &mut String) -> Option<()> {
    let mut done = 0;
    if !old.is_empty() {
        for (at, _) in text.match_indices(old) {
            append(result, &text[done..at])?;
            append(result, new)?;
            done = at + old.len();
        }
    }
    append(result, &text[done..])
}

/// On a mismatch only the last `%` need take more text, so this never backtracks further.
fn is_like(text: &[u8], pattern: &[u8]) -> bool {
    let after_character = |at: usize| at + 1 + text[at + 1..].iter().take_while(|&&byte| byte & 0xc0 == 0x80).count();
    let mut at = 0;
    let mut wanted = 0;
    let mut retry = None;
    while at < text.len() {
        (at, wanted) = match (pattern.get(wanted), &mut retry) {
            (Some(b'%'), _) => *retry.insert((at, wanted + 1)),
            (Some(b'_'), _) => (after_character(at), wanted + 1),
            (Some(&byte), _) if byte == text[at] => (at + 1, wanted + 1),
            (_, Some((start, rest))) => {
                *start = after_character(*start);
                (*start, *rest)
            }
            (_, None) => return false,
        };
    }
    pattern[wanted..].iter().all(|&byte| byte == b'%')
}
