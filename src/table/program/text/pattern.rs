//! Regular expressions, compiled once.

use std::hash::{Hash, Hasher};

use regex::{CaptureLocations, Regex, RegexBuilder};

use super::{append, re2};
use crate::limits::MAX_PATTERN_BYTES;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PatternOptions {
    pub ignores_case: bool,
    /// The pattern is plain text.
    pub is_literal: bool,
    pub dot_takes_line_ends: bool,
    /// The pattern has to match all of a text.
    pub is_whole: bool,
    /// Every match is replaced, and not only the first.
    pub is_global: bool,
    /// A text that has no match is extracted as it is.
    pub keeps_unmatched: bool,
}

#[derive(Debug)]
pub struct Pattern {
    regex: Regex,
    options: PatternOptions,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.regex.as_str() == other.regex.as_str() && self.options == other.options
    }
}

impl Eq for Pattern {}

impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.regex.as_str().hash(state);
    }
}

fn compile(pattern: &str, options: PatternOptions) -> Result<Regex, String> {
    let mut builder = RegexBuilder::new(pattern);
    builder.case_insensitive(options.ignores_case).dot_matches_new_line(options.dot_takes_line_ends);
    builder.size_limit(MAX_PATTERN_BYTES).build().map_err(|cause| match cause {
        // The lines above the last show the translated pattern, which the user did not write.
        regex::Error::Syntax(report) => {
            let reason = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("this is no regular expression ({reason}): write it as for RE2, with `\\` before a plain sign")
        }
        _ => format!("this pattern takes over {} MiB once compiled: repeat less in it", MAX_PATTERN_BYTES >> 20),
    })
}

impl Pattern {
    /// From RE2's syntax, which is DuckDB's. It fails with a message.
    pub fn new(written: &str, options: PatternOptions) -> Result<Self, String> {
        let pattern = if options.is_literal { regex::escape(written) } else { re2::translate(written) };
        // First by itself, because brackets around `a)(b` would make it sound.
        let mut regex = compile(&pattern, options)?;
        if options.is_whole {
            regex = compile(&format!(r"\A(?:{pattern})\z"), options)?;
        }
        Ok(Self { regex, options })
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// Whether each `\` in a replacement comes before another, or before the number of a group.
    pub fn accepts(&self, replacement: &str) -> bool {
        pieces(replacement).all(|piece| match piece {
            Piece::Text(_) => true,
            Piece::Group(group) => group < self.regex.captures_len(),
            Piece::Stray => false,
        })
    }

    pub fn matcher(&self) -> Matcher<'_> {
        Matcher { pattern: self, groups: self.regex.capture_locations() }
    }
}

/// A part of a replacement.
enum Piece<'a> {
    Text(&'a str),
    Group(usize),
    Stray,
}

fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let (piece, length) = match *rest.as_bytes() {
            [] => return None,
            [b'\\', b'\\', ..] => (Piece::Text("\\"), 2),
            [b'\\', digit @ b'0'..=b'9', ..] => (Piece::Group(usize::from(digit - b'0')), 2),
            [b'\\', ..] => (Piece::Stray, 1),
            _ => {
                let length = rest.find('\\').unwrap_or(rest.len());
                (Piece::Text(&rest[..length]), length)
            }
        };
        rest = &rest[length..];
        Some(piece)
    })
}

/// A pattern, with room for the groups of one match.
pub struct Matcher<'a> {
    pattern: &'a Pattern,
    groups: CaptureLocations,
}

impl Matcher<'_> {
    /// A group that took no part in the match is empty.
    fn group<'t>(&self, text: &'t str, group: usize) -> &'t str {
        self.groups.get(group).map_or("", |(start, end)| &text[start..end])
    }

    pub fn extract<'t>(&mut self, text: &'t str, group: usize) -> &'t str {
        let Pattern { regex, options } = self.pattern;
        let found = if group == 0 {
            regex.find(text).map(|found| found.as_str())
        } else if group < regex.captures_len() {
            regex.captures_read(&mut self.groups, text).map(|_| self.group(text, group))
        } else {
            None
        };
        found.unwrap_or(if options.keeps_unmatched { text } else { "" })
    }

    /// Writes the text with its matches replaced, unless the replacement is unsound or the result too long.
    pub fn rewrite(&mut self, text: &str, replacement: &str, result: &mut String) -> Option<()> {
        let Pattern { regex, options } = self.pattern;
        if !self.pattern.accepts(replacement) {
            return None;
        }
        let has_groups = pieces(replacement).any(|piece| matches!(piece, Piece::Group(_)));
        let mut done = 0;
        for found in regex.find_iter(text).take(if options.is_global { usize::MAX } else { 1 }) {
            append(result, &text[done..found.start()])?;
            if has_groups {
                regex.captures_read_at(&mut self.groups, text, found.start());
            }
            for piece in pieces(replacement) {
                match piece {
                    Piece::Text(plain) => append(result, plain)?,
                    Piece::Group(group) => append(result, self.group(text, group))?,
                    Piece::Stray => return None,
                }
            }
            done = found.end();
        }
        append(result, &text[done..])
    }
}
