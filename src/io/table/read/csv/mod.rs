//! CSV and TSV. A clean row takes one test, and all others are examined.

mod headers;
mod plain;
mod quotes;

use std::rc::Rc;
use std::time::Instant;

use super::buffer::Buffer;
use super::cell::{Cell, FieldSpec};
use super::gather::{Gather, Gatherer};
use super::header::{self, Expected, Header, Line, Preamble, Search, Style};
use super::input::UTF8_MARK;
use super::records::{Records, Step, bad_bookmark, too_long};
use super::split::{Cells, Split, UNCLOSED};
use super::{ChunkLimits, ReadOptions, names};
use crate::io::table::Format;
use crate::table::Type;
use crate::{Error, Result};
use headers::NameFilter;
use plain::{PlainRows, clean_length};

const REPEATS: &str = "repeats of the header";

pub struct Csv {
    pub buffer: Buffer,
    cells: Cells,
    expected: Rc<Expected>,
    /// The header that the rows are under, and how often it has been replaced.
    pub header: Header,
    new_headers: u64,
    /// The column of each field.
    places: Vec<usize>,
    /// Why no row under this header can be read.
    refusal: Option<String>,
    filter: NameFilter,
    /// The cells of a row that need not be examined, or 0 while every row must be.
    clean_width: usize,
    /// Cells in the first row, which may end with more empty ones than the header does.
    first_width: Option<usize>,
    /// The current row's first line, and the lines taken so far.
    line: u64,
    pub lines: u64,
    row_length: usize,
    /// The lines before a row of live input whose quote is open, and since when that is so.
    open_quote: Option<(u64, Instant)>,
    preamble: Preamble,
    counts: Counts,
}

/// What the notes tell.
#[derive(Default)]
struct Counts {
    empty_rows: u64,
    repeated_headers: u64,
    changed_headers: u64,
    comments: u64,
    /// The first line with a cell in quotes that holds what looks like rows, or 0.
    swallowing_line: u64,
}

impl Csv {
    pub fn open(mut buffer: Buffer, format: Format, reading: &ReadOptions) -> Result<Self> {
        let mut expected = Expected::new(format, reading);
        let (header, preamble) = if reading.fields.is_none() && reading.columns.is_none() {
            header::guess(&expected, &mut buffer)?
        } else {
            Search::run(&expected, &mut buffer)?
        };
        let places = if reading.fields.is_some() {
            names::places(&expected.fields, &header.names, &buffer.name)?
        } else {
            let as_text = |name: &String| FieldSpec { name: name.clone(), ty: Type::String, unit: None };
            expected.fields = header.names[..header.needed].iter().map(as_text).collect();
            (0..header.needed).collect()
        };
        Ok(Self::new(buffer, Rc::new(expected), header, preamble, Ok(places)))
    }

    /// For a buffer that begins with the rows. If the header lacks a field, they are bad rows.
    pub fn under(buffer: Buffer, expected: Rc<Expected>, header: Header, preamble: Preamble) -> Self {
        let places = names::places(&expected.fields, &header.names, &buffer.name);
        Self::new(buffer, expected, header, preamble, places)
    }

    /// For input whose header is missing. Its lines are bad rows until one comes.
    pub fn without_header(buffer: Buffer, expected: Rc<Expected>, cause: Error) -> Self {
        let header = Header::unwritten(Vec::new(), expected.dialects[0]);
        Self::new(buffer, expected, header, Preamble::default(), Err(cause))
    }

    fn new(
        buffer: Buffer,
        expected: Rc<Expected>,
        header: Header,
        preamble: Preamble,
        places: Result<Vec<usize>>,
    ) -> Self {
        let mut csv = Self {
            buffer,
            cells: Cells::new(header.dialect),
            expected,
            filter: NameFilter::of(&header.names),
            header,
            new_headers: 0,
            places: Vec::new(),
            refusal: None,
            clean_width: 0,
            first_width: None,
            line: 0,
            lines: preamble.lines,
            row_length: 0,
            open_quote: None,
            preamble,
            counts: Counts::default(),
        };
        csv.set_places(places);
        csv
    }

    #[inline(always)]
    fn take(&mut self, length: usize, line_ends: u64) {
        self.buffer.take_line(length);
        self.line = self.lines + 1;
        self.lines = self.line + line_ends;
        self.row_length = length;
    }

    #[inline(always)]
    fn row(&self) -> &[u8] {
        &self.buffer.taken()[..self.row_length]
    }

    /// Deals with whatever is not a clean row. `None` means that the next row is to be tried.
    #[inline(never)]
    fn examine(&mut self, split: Split, deadline: Option<Instant>) -> Result<Option<Step>> {
        // Each of the files that `cat` has joined may begin with one.
        if self.buffer.rest().starts_with(UTF8_MARK) {
            self.buffer.take(UTF8_MARK.len());
            return Ok(None);
        }
        if self.header.style != Style::Plain && self.take_log_directive() {
            return Ok(None);
        }
        let is_too_long = self.buffer.rest().len() > self.buffer.longest_row();
        let flaw = match split {
            Split::Row(length, line_ends) => return Ok(self.examine_row(length, line_ends)),
            Split::Broken(flaw) => flaw,
            Split::Incomplete if is_too_long => UNCLOSED,
            Split::Incomplete => return self.wait_for_row(deadline),
        };
        if self.buffer.line_length().is_some() {
            return Ok(self.give_up_line(flaw));
        }
        if is_too_long {
            return Err(too_long(&self.buffer.name, self.lines + 1));
        }
        self.wait_for_row(deadline)
    }

    fn examine_row(&mut self, length: usize, line_ends: u64) -> Option<Step> {
        if line_ends > 0 && self.doubt_quotes(length) {
            return self.give_up_line(UNCLOSED);
        }
        if self.header.style == Style::W3c && self.take_up_tabs(length) {
            return None;
        }
        self.take(length, line_ends);
        let is_one_column = self.header.needed == 1;
        // A row of one null is written as a pair of quotes.
        if self.cells.filled() == 0 && !(is_one_column && self.cells.len() == 1 && !self.row().trim_ascii().is_empty())
        {
            self.counts.empty_rows += u64::from(self.cells.len() > 1 || is_one_column);
            return None;
        }
        let flaw = self.flaw();
        if self.take_header(flaw.is_some()) {
            return None;
        }
        self.first_width.get_or_insert(self.cells.len());
        if let Some(flaw) = flaw {
            return Some(Step::Broken(flaw));
        }
        match self.header.style {
            Style::Plain => self.clean_width = self.header.names.len(),
            log => self.cells.empty(self.buffer.taken(), log.nulls()),
        }
        Some(Step::Row)
    }

    /// The notes for input in which each message may have the header.
    pub fn notes_but_repeats(&self) -> Vec<String> {
        self.notes().into_iter().filter(|note| !note.starts_with(REPEATS)).collect()
    }

    fn is_usual_width(&self, width: usize) -> bool {
        let is_like_first = self.first_width == Some(width) && width > self.header.needed;
        width == self.header.names.len() || width == self.header.needed || is_like_first
    }

    /// What is wrong with the row that was split last, other than its values.
    fn flaw(&self) -> Option<String> {
        if self.refusal.is_some() {
            return self.refusal.clone();
        }
        let width = self.cells.len();
        let Header { names, needed, .. } = &self.header;
        let sets_width = self.first_width.is_none() && width > *needed;
        if (sets_width || self.is_usual_width(width)) && self.cells.filled() <= names.len() {
            return None;
        }
        let remedy = if width > names.len() {
            "put cells that hold the separator in quotes, or set `quote` to the ones that they have"
        } else {
            "complete it"
        };
        Some(format!("has another number of cells than the header, {width} for {needed}: {remedy}"))
    }
}

impl Gather for Csv {
    #[inline(always)]
    fn take_run(&mut self, gatherer: &mut Gatherer, limits: ChunkLimits) -> usize {
        if !self.buffer.is_in_blocks() || self.clean_width == 0 {
            return 0;
        }
        let layout = || {
            let places = self.places.clone();
            let filter = self.filter.clone();
            Box::new(PlainRows { dialect: self.header.dialect, width: self.clean_width, places, filter }) as _
        };
        let rows = self.buffer.take_plain_rows(self.new_headers, layout, gatherer, limits);
        if rows > 0 {
            self.lines += rows as u64;
            self.line = self.lines;
        }
        rows
    }
}

impl Records for Csv {
    fn columns(&self) -> Vec<(String, Option<Type>)> {
        self.expected.fields.iter().map(|field| (field.name.clone(), None)).collect()
    }

    #[inline(always)]
    fn advance(&mut self, deadline: Option<Instant>) -> Result<Step> {
        loop {
            let rest = self.buffer.rest();
            if rest.is_empty() && self.buffer.has_ended {
                return Ok(Step::End);
            }
            let split = self.cells.split(rest, self.buffer.has_ended);
            if let Some(length) = clean_length(&split, &self.cells, rest, self.clean_width, &self.filter) {
                self.take(length, 0);
                return Ok(Step::Row);
            }
            if let Some(step) = self.examine(split, deadline)? {
                return Ok(step);
            }
        }
    }

    #[inline(always)]
    fn cell(&self, field: usize) -> Cell<'_> {
        Cell::Written(self.cells.get(self.buffer.taken(), self.places[field]))
    }

    fn take_as_header(&mut self) -> bool {
        self.take_header(true)
    }

    #[inline(always)]
    fn place(&self) -> u64 {
        self.line
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.row_length
    }

    fn text(&self) -> Option<String> {
        Some(String::from_utf8_lossy(self.row()).into())
    }

    fn presumes_point(&self) -> bool {
        self.header.dialect.separator != b';'
    }

    fn declare(&self, reading: &mut ReadOptions) {
        let Header { names, dialect, text, style, .. } = &self.header;
        if text.is_none() {
            reading.columns = Some(names.clone());
        }
        // One name shows no separator.
        if names.len() == 1 && *style == Style::Plain && *dialect != self.expected.dialects[0] {
            reading.separator = Some(dialect.separator);
        }
    }

    /// Earlier checkpoints have only the first five numbers.
    fn bookmark(&mut self) -> Result<Vec<u64>> {
        let first_width = self.first_width.unwrap_or(0) as u64;
        let Counts { empty_rows, repeated_headers, changed_headers, comments, swallowing_line } = self.counts;
        let mut bookmark = vec![self.buffer.offset()?, self.lines, first_width, empty_rows, repeated_headers];
        bookmark.extend([changed_headers, comments, swallowing_line]);
        if self.new_headers > 0 {
            bookmark.push(self.header.dialect.separator.into());
            bookmark.extend(self.header.text.iter().flatten().map(|&byte| u64::from(byte)));
        }
        Ok(bookmark)
    }

    fn go_to(&mut self, bookmark: &[u64]) -> Result<()> {
        let &[offset, lines, first_width, empty_rows, repeated_headers, ref rest @ ..] = bookmark else {
            return Err(bad_bookmark());
        };
        let (&[changed_headers, comments, swallowing_line], header) =
            rest.split_first_chunk().unwrap_or((&[0; 3], &[]));
        if let [separator, text @ ..] = &header.iter().map(|&byte| byte as u8).collect::<Vec<_>>()[..] {
            let mut dialect = self.expected.dialects[0];
            dialect.separator = *separator;
            self.follow(Line::first(text, true, dialect).ok_or_else(bad_bookmark)?);
        }
        self.lines = lines;
        self.first_width = (first_width > 0).then_some(first_width as usize);
        self.counts = Counts { empty_rows, repeated_headers, changed_headers, comments, swallowing_line };
        self.buffer.skip_to(offset)
    }

    fn notes(&self) -> Vec<String> {
        let file = &self.buffer.name;
        let counted = [
            (self.counts.empty_rows, "rows with only empty cells", "skipped"),
            (self.counts.repeated_headers, REPEATS, "skipped"),
            (self.counts.changed_headers, "further headers with other columns or another order", "followed"),
            (self.counts.comments, "further lines that begin with `#`", "skipped"),
        ];
        let mut notes = Vec::from_iter(self.preamble.note(file));
        for (count, what, done) in counted.into_iter().filter(|(count, ..)| *count > 0) {
            notes.push(format!("{what} in {file} were {done}: {count}"));
        }
        notes.extend(self.swallowing_note());
        notes
    }
}
