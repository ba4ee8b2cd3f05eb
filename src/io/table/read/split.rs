//! Cuts a row of CSV into cells, in place.
//!
//! CSV libraries read on past a stray quote, so that rows vanish into one cell. Here that is a bad row.

use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use super::dialect::{Dialect, Quoting};
use crate::limits::MAX_COLUMNS;

/// Where a cell's text is: in the row, or among the texts whose escapes were undone.
#[derive(Clone, Copy)]
struct Span {
    start: usize,
    end: usize,
    is_copied: bool,
}

impl Span {
    #[inline(always)]
    fn trim(&mut self, row: &[u8]) {
        let is_blank = |byte: &&u8| matches!(byte, b' ' | b'\t');
        self.start += row[self.start..self.end].iter().take_while(is_blank).count();
        self.end -= row[self.start..self.end].iter().rev().take_while(is_blank).count();
    }
}

pub enum Split {
    /// A row of this length, without its line end, and how many line ends its cells hold.
    Row(usize, u64),
    /// Only more bytes can tell.
    Incomplete,
    Broken(&'static str),
}

pub const UNCLOSED: &str = "has a quote that is never closed: close it, or put the cell in quotes and double it. \
                            If no cell is in quotes, set `quote` to \"\"";

const TEXT_AFTER_QUOTE: &str =
    "has text after a closing quote: double each quote within a cell, or set `escape` to the character before it";

pub const TOO_WIDE: &str = "has over 65,536 cells, the most that a table can: check the separator and the line ends";
const _: () = assert!(MAX_COLUMNS == 65_536);

/// The cells of the last row that was split.
pub struct Cells {
    dialect: Dialect,
    /// The quote, or a number that no byte equals, so that one test serves with and without.
    quote: u16,
    spans: Vec<Span>,
    copies: Vec<u8>,
}

impl Cells {
    pub fn new(dialect: Dialect) -> Self {
        let quote = dialect.quoting.quote.map_or(u16::MAX, u16::from);
        Self { dialect, quote, spans: Vec::new(), copies: Vec::new() }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.spans.clear();
        self.copies.clear();
    }

    /// Empties the cells that hold one of these texts.
    pub fn empty(&mut self, row: &[u8], texts: &[&[u8]]) {
        for index in 0..self.len() {
            if texts.contains(&self.get(row, index)) {
                self.spans[index].end = self.spans[index].start;
            }
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// `row` begins with the bytes that were split.
    #[inline(always)]
    pub fn get<'a>(&'a self, row: &'a [u8], index: usize) -> &'a [u8] {
        let Span { start, end, is_copied } = self.spans[index];
        &(if is_copied { &self.copies } else { row })[start..end]
    }

    pub fn texts(&self, row: &[u8]) -> Vec<String> {
        (0..self.len()).map(|index| String::from_utf8_lossy(self.get(row, index)).into()).collect()
    }

    /// The number of cells up to the last that holds anything.
    #[inline]
    pub fn filled(&self) -> usize {
        self.spans.iter().rposition(|span| span.start < span.end).map_or(0, |last| last + 1)
    }

    /// Splits the first row of `bytes`. White space around a cell is dropped, and within quotes it is kept.
    #[inline(always)]
    pub fn split(&mut self, bytes: &[u8], is_all: bool) -> Split {
        self.clear();
        let separator = self.dialect.separator;
        let quote = self.quote;
        let is_blank = |byte: u8| byte == b' ' || (byte == b'\t' && separator != b'\t');
        let mut at = 0;
        let mut line_ends = 0;
        loop {
            while bytes.get(at).is_some_and(|&byte| is_blank(byte)) {
                at += 1;
            }
            let mut after_quotes = None;
            if bytes.get(at).is_some_and(|&byte| u16::from(byte) == quote) {
                let Some((close, is_plain)) = self.closing_quote(bytes, at + 1) else {
                    return if is_all { Split::Broken(UNCLOSED) } else { Split::Incomplete };
                };
                let blanks = bytes[close + 1..].iter().take_while(|&&byte| is_blank(byte) && byte != separator);
                let after = close + 1 + blanks.count();
                if bytes.get(after).is_none_or(|&byte| byte == separator || byte == b'\n' || byte == b'\r') {
                    if is_plain {
                        self.spans.push(Span { start: at + 1, end: close, is_copied: false });
                    } else {
                        line_ends += self.push_copy(&bytes[at + 1..close]);
                    }
                    after_quotes = Some(after);
                // Many writers of TSV never quote, so there a cell may just begin with a quotation.
                } else if separator != b'\t' {
                    return Split::Broken(TEXT_AFTER_QUOTE);
                }
            }
            at = after_quotes.unwrap_or_else(|| {
                let after = cell_end(bytes, at, separator);
                let mut end = after;
                while end > at && is_blank(bytes[end - 1]) {
                    end -= 1;
                }
                self.spans.push(Span { start: at, end, is_copied: false });
                after
            });
            match bytes.get(at) {
                Some(&byte) if byte == separator && self.spans.len() < MAX_COLUMNS => at += 1,
                Some(&byte) if byte == separator => return Split::Broken(TOO_WIDE),
                None if !is_all => return Split::Incomplete,
                _ => return Split::Row(at, line_ends),
            }
        }
    }

    /// The same with one look at many cells, if the row has no quote and is not among the last bytes. Returns its length.
    #[inline(always)]
    pub fn split_unquoted<S: Simd>(&mut self, simd: S, bytes: &[u8]) -> Option<usize> {
        self.clear();
        let separator = self.dialect.separator;
        // Spaces that separate cells also pad them.
        if separator == b' ' {
            return None;
        }
        let mut start = 0;
        let mut has_blanks = false;
        for (index, chunk) in bytes.as_chunks::<32>().0.iter().enumerate() {
            let chunk = u8x32::from_slice(simd, chunk);
            let line_ends = (chunk.simd_eq(b'\n') | chunk.simd_eq(b'\r')).to_bitmask();
            let in_row = line_ends ^ line_ends.wrapping_sub(1);
            if chunk.simd_eq(self.quote as u8).to_bitmask() & in_row != 0 {
                return None;
            }
            let separators = chunk.simd_eq(separator).to_bitmask();
            has_blanks |= (chunk.simd_eq(b' ') | chunk.simd_eq(b'\t')).to_bitmask() & !separators & in_row != 0;
            let mut ends = (separators | line_ends) & in_row;
            while ends != 0 {
                let end = 32 * index + ends.trailing_zeros() as usize;
                self.spans.push(Span { start, end, is_copied: false });
                start = end + 1;
                ends &= ends - 1;
            }
            if line_ends != 0 {
                if has_blanks {
                    self.spans.iter_mut().for_each(|span| span.trim(bytes));
                }
                return (self.len() <= MAX_COLUMNS).then_some(start - 1);
            }
        }
        None
    }

    /// The end of a quoted text that begins at `start`, and whether it is free of escapes and line ends.
    #[inline(always)]
    fn closing_quote(&self, bytes: &[u8], start: usize) -> Option<(usize, bool)> {
        let quote = self.quote as u8;
        let escape = self.dialect.quoting.escape;
        let first = start + memchr::memchr3(quote, b'\n', b'\r', &bytes[start..])?;
        let has_escape = escape.is_some_and(|escape| bytes[start..first].contains(&escape));
        if bytes[first] == quote && bytes.get(first + 1) != Some(&quote) && !has_escape {
            return Some((first, true));
        }
        Some((unescaped_quote(bytes, if has_escape { start } else { first }, quote, escape)?, false))
    }

    /// Adds a cell with its escapes undone, and returns how many line ends it holds.
    fn push_copy(&mut self, text: &[u8]) -> u64 {
        let quote = self.quote as u8;
        let Quoting { escape, .. } = self.dialect.quoting;
        let start = self.copies.len();
        let mut line_ends = 0;
        let mut rest = text;
        let is_special = |byte: u8| byte == quote || Some(byte) == escape;
        while let [byte, after @ ..] = rest {
            line_ends += u64::from(*byte == b'\n' || (*byte == b'\r' && !after.starts_with(b"\n")));
            // Before any other character an escape stays, as in `C:\temp`.
            let is_escape = is_special(*byte) && after.first().is_some_and(|&next| is_special(next));
            self.copies.push(if is_escape { after[0] } else { *byte });
            rest = &after[usize::from(is_escape)..];
        }
        self.spans.push(Span { start, end: self.copies.len(), is_copied: true });
        line_ends
    }
}

fn unescaped_quote(bytes: &[u8], mut at: usize, quote: u8, escape: Option<u8>) -> Option<usize> {
    loop {
        at += match escape {
            None => memchr::memchr(quote, &bytes[at..])?,
            Some(escape) => memchr::memchr2(quote, escape, bytes.get(at..)?)?,
        };
        if bytes[at] == quote && bytes.get(at + 1) != Some(&quote) {
            return Some(at);
        }
        at += 2;
    }
}

/// The first separator or line end from `at` on. Cells are too short for `memchr` to pay, so this tests eight
/// bytes at a time in a register.
#[inline(always)]
fn cell_end(bytes: &[u8], mut at: usize, separator: u8) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    while let Some(&word) = bytes[at..].first_chunk() {
        // The lowest bit that is set lies in the first byte that equals `byte`.
        let equal = |byte: u8| {
            let differences = u64::from_le_bytes(word) ^ (ONES * u64::from(byte));
            differences.wrapping_sub(ONES) & !differences & (ONES << 7)
        };
        match equal(separator) | equal(b'\n') | equal(b'\r') {
            0 => at += 8,
            found => return at + found.trailing_zeros() as usize / 8,
        }
    }
    at + bytes[at..].iter().take_while(|byte| ![separator, b'\n', b'\r'].contains(byte)).count()
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn a_row_with_no_quote_is_split_alike_both_ways() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut compared = 0;
        for _ in 0..20_000 {
            let separator = random.choice(*b",;\t ").unwrap();
            let quoting = Quoting { quote: random.bool().then_some(b'"'), escape: None };
            let mut cells = Cells::new(Dialect { separator, quoting });
            let mut byte = |_| match random.u8(..60) {
                0 => random.choice(*b"\n\r\"\xff").unwrap(),
                _ => random.choice(*b"ab12,;\t ").unwrap(),
            };
            let bytes: Vec<u8> = (0..150).map(&mut byte).collect();
            let quick = dispatch!(Level::new(), simd => cells.split_unquoted(simd, &bytes));
            let Some(length) = quick else { continue };
            let texts = cells.texts(&bytes);
            assert!(matches!(cells.split(&bytes, false), Split::Row(own, 0) if own == length), "{bytes:?}");
            assert_eq!(texts, cells.texts(&bytes));
            compared += 1;
        }
        assert!(compared > 4000, "{compared}");
    }
}
