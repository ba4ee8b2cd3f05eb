//! The end of an existing table of text, which a crash may have cut or an editor saved again.

use super::Ending;
use super::contents::Contents;
use crate::Result;
use crate::io::limits::files::MAX_ROW_BYTES;
use crate::io::table::Format;
use crate::io::table::format::UTF8_MARK;

/// What differs among the formats. Rows come without their line ends, and an error says what the file has instead.
pub trait TextFormat {
    /// The separator of a format in which line ends may lie within quotes.
    fn separator(&self) -> Option<u8>;

    /// Checks the first row, which may be a header.
    fn check_first(&self, row: &[u8]) -> Result<(), String>;

    /// Whether the first row of a new file could begin so.
    fn could_begin(&self, start: &[u8]) -> bool;

    /// Whether a last row, whose quotes are closed, shows no sign of having been cut.
    fn is_whole(&self, row: &[u8]) -> bool;
}

/// The start of some text, for a message.
pub fn shown(text: &[u8]) -> String {
    const SHOWN: usize = 200;
    let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
    format!("`{}{}`", start.replace('\n', "\\n").replace('\r', "\\r"), if text.len() > SHOWN { "…" } else { "" })
}

/// Whether a line end lies within quotes can only be told by reading from the start.
struct Rows<'a, 'b> {
    contents: &'a mut Contents<'b>,
    separator: Option<u8>,
    terminator: u8,
    row: Vec<u8>,
    is_in_quotes: bool,
    /// The row's first line, and the lines taken so far.
    line: u64,
    lines: u64,
}

impl Rows<'_, '_> {
    /// Takes the next row with its line end, and returns false if the file ends before that.
    fn advance(&mut self) -> Result<bool> {
        self.row.clear();
        self.line = self.lines + 1;
        // A quote opens at the start of a cell, or straight after one that has closed.
        let mut closed_at = 0;
        loop {
            let start = self.row.len();
            let has_end =
                self.contents.take_line(self.terminator, (MAX_ROW_BYTES + 1 - start) as u64, &mut self.row)?;
            self.lines += 1;
            if self.row.len() > MAX_ROW_BYTES {
                let (line, most) = (self.line, MAX_ROW_BYTES >> 20);
                return Err(self.contents.mismatch(format_args!("its row at line {line} is over {most} MiB long")));
            }
            let Some(separator) = self.separator else { return Ok(has_end) };
            for at in memchr::memchr_iter(b'"', &self.row[start..]).map(|at| start + at) {
                if self.is_in_quotes {
                    self.is_in_quotes = false;
                    closed_at = at + 1;
                } else {
                    self.is_in_quotes = at == closed_at || self.row[at - 1] == separator;
                }
            }
            if !has_end || !self.is_in_quotes {
                return Ok(has_end);
            }
        }
    }

    /// Returns false if the text only breaks off within a character.
    fn check_utf8(&self, text: &[u8]) -> Result<bool> {
        match str::from_utf8(text).map_err(|cause| cause.error_len()) {
            Err(Some(_)) => {
                Err(self.contents.refusal(format_args!("line {} is not UTF-8. Save it as UTF-8", self.line)))
            }
            outcome => Ok(outcome.is_ok()),
        }
    }
}

fn without_line_end(row: &[u8]) -> &[u8] {
    let row = row.strip_suffix(b"\n").unwrap_or(row);
    row.strip_suffix(b"\r").unwrap_or(row)
}

/// Passes over a byte order mark, and returns the byte that ends a line.
fn begin(contents: &mut Contents) -> Result<u8> {
    let start = contents.start()?;
    let has_mark = start.starts_with(UTF8_MARK);
    let is_utf16 =
        matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, ..]);
    let has_only_returns = !start.contains(&b'\n') && start.trim_ascii_end().contains(&b'\r');
    if let Some(format) = Format::of_content(start) {
        return Err(contents.mismatch(format_args!("it is {}, and the run writes text", format.name())));
    }
    if is_utf16 {
        return Err(contents.refusal("it is in UTF-16. Save it as UTF-8"));
    }
    if has_mark {
        contents.take_exactly(UTF8_MARK.len() as u64, &mut std::io::sink())?;
    }
    Ok(if has_only_returns { b'\r' } else { b'\n' })
}

pub fn ending(contents: &mut Contents, format: &impl TextFormat) -> Result<Ending> {
    let terminator = begin(contents)?;
    let separator = format.separator();
    let mut rows = Rows { contents, separator, terminator, row: Vec::new(), is_in_quotes: false, line: 0, lines: 0 };
    // It is that of the first row, and `None` until there has been one.
    let mut line_end: Option<&'static [u8]> = None;
    while rows.advance()? {
        rows.check_utf8(&rows.row)?;
        if line_end.is_none() && !rows.row.trim_ascii().is_empty() {
            format.check_first(without_line_end(&rows.row)).map_err(|what| rows.contents.mismatch(what))?;
            line_end = [&b"\r\n"[..], b"\r", b"\n"].into_iter().find(|end| rows.row.ends_with(end));
        }
    }
    let ending = judge_last(&rows, format, line_end)?;
    Ok(Ending { line_end: line_end.unwrap_or(b"\n"), ..ending })
}

/// Judges what follows the last line end.
fn judge_last(rows: &Rows, format: &impl TextFormat, line_end: Option<&'static [u8]>) -> Result<Ending> {
    let Rows { contents, line, .. } = rows;
    let start = contents.offset - rows.row.len() as u64;
    // After a power cut, a file may end in zeros where its last writes belong.
    let text = &rows.row[..rows.row.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    let is_surely_cut = text.len() < rows.row.len() || contents.is_cut();
    let row = without_line_end(text);
    let is_sound = rows.check_utf8(row)? && !rows.is_in_quotes;
    let is_first = line_end.is_none();
    let is_whole = is_sound && if is_first { format.check_first(row).is_ok() } else { format.is_whole(row) };
    let kept_bytes = if is_first { 0 } else { start };
    if text.trim_ascii().is_empty() {
        let zeros = rows.row.len() - text.len();
        return Ok(Ending::at(kept_bytes, (zeros > 0).then(|| format!("{zeros} zero bytes at its end were removed"))));
    }
    if is_whole && !is_surely_cut {
        let missing = if text.ends_with(b"\r") { b"\n" } else { line_end.unwrap_or(b"\n") };
        let repair = format!("line {line} had no line end, and was kept as a whole row: {}", shown(row));
        return Ok(Ending { missing, ..Ending::at(contents.offset, Some(repair)) });
    }
    if is_first && !is_whole && !format.could_begin(row) {
        return Err(
            contents.mismatch(format.check_first(row).err().unwrap_or_else(|| format!("it begins {}", shown(row))))
        );
    }
    // A quote that was typed by mistake would otherwise cost all the rows after it.
    let later_lines = text.split_inclusive(|&byte| byte == rows.terminator).skip(1);
    if later_lines.filter(|line| line.ends_with(&[rows.terminator])).any(|line| format.is_whole(without_line_end(line)))
    {
        return Err(contents.refusal(format_args!(
            "line {line} opens a quote that is never closed, and what looks like rows follows. Close the quote, or \
             remove the lines from there on"
        )));
    }
    Ok(Ending::at(kept_bytes, Some(format!("line {line} was cut short, and was removed: {}", shown(text)))))
}
