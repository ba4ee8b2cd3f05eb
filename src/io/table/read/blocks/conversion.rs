//! Turns the plain rows of one block into columns.

use crate::io::limits::files::MAX_BLOCK_GROWTH;
use crate::io::table::read::cell::{Cell, FieldSpec, Notation};
use crate::io::table::read::gather::{Gatherer, counted_bytes, empty_columns};
use crate::io::table::read::{ChunkLimits, DateOrder, DecimalMark};
use crate::table::Column;

/// How a format finds the cells of a plain row.
pub trait Layout: Send + Sync {
    /// Adds or skips each line that the conversion names.
    fn convert(&self, text: &[u8], conversion: &mut Conversion);
}

/// All that can change in a plan while a file is read.
#[derive(Clone, Copy, PartialEq)]
pub struct Version {
    layout: u64,
    decimal: Option<DecimalMark>,
    dates: Option<DateOrder>,
}

impl Version {
    #[inline(always)]
    pub fn new(layout: u64, notation: &Notation) -> Self {
        Self { layout, decimal: notation.decimal, dates: notation.dates }
    }
}

/// What the reader had settled at some moment.
pub struct Plan {
    pub version: Version,
    pub layout: Box<dyn Layout>,
    pub fields: Vec<FieldSpec>,
    pub notation: Notation,
}

impl Plan {
    /// `text` is at most a block, and is taken to begin with a row. The memory of `rows` is used again.
    pub fn convert(&self, text: &[u8], block_bytes: usize, mut rows: ConvertedRows) -> ConvertedRows {
        rows.clear();
        rows.version = Some(self.version);
        if rows.columns.is_empty() {
            rows.columns = empty_columns(&self.fields);
        }
        let most_bytes = MAX_BLOCK_GROWTH * block_bytes;
        let notation = self.notation.clone();
        let mut conversion = Conversion { plan: self, notation, text, at: 0, bytes: 0, most_bytes, done: rows };
        self.layout.convert(text, &mut conversion);
        conversion.done
    }
}

struct Row {
    /// Where its line begins, and where the next does.
    start: u32,
    end: u32,
    /// What it and the rows before it count for in a chunk.
    bytes: u32,
}

#[derive(Default)]
pub struct ConvertedRows {
    pub version: Option<Version>,
    columns: Vec<Column>,
    rows: Vec<Row>,
    /// For each line that was skipped, the index of the next row.
    gaps: Vec<u32>,
}

impl ConvertedRows {
    pub fn clear(&mut self) {
        // This is called for every row while a block has no plan.
        if self.version.take().is_some() {
            self.columns.iter_mut().for_each(|column| column.truncate(0));
            self.rows.clear();
            self.gaps.clear();
        }
    }

    /// Gives the gatherer the row that begins at `start` and those right behind it, as far as they fit. Returns their
    /// number, and the length of their text.
    pub fn give(&self, start: u64, gatherer: &mut Gatherer, limits: ChunkLimits) -> (usize, usize) {
        let Ok(first) = self.rows.binary_search_by_key(&start, |row| row.start.into()) else { return (0, 0) };
        let gap = self.gaps.get(self.gaps.partition_point(|&gap| gap as usize <= first));
        let run = &self.rows[first..gap.map_or(self.rows.len(), |&gap| gap as usize)];
        let run = &run[..run.len().min(limits.rows - gatherer.rows)];
        let bytes_before = first.checked_sub(1).map_or(0, |before| self.rows[before].bytes);
        let bytes_with = |row: &Row| gatherer.bytes + (row.bytes - bytes_before) as usize;
        let run = &run[..run.partition_point(|row| bytes_with(row) < gatherer.byte_limit)];
        let Some(last) = run.last() else { return (0, 0) };
        gatherer.bytes = bytes_with(last);
        for (column, converted) in gatherer.columns.iter_mut().zip(&self.columns) {
            column.extend_from(converted, first..first + run.len());
        }
        (run.len(), (last.end - run[0].start) as usize)
    }
}

/// A block that is being converted.
pub struct Conversion<'a> {
    plan: &'a Plan,
    notation: Notation,
    text: &'a [u8],
    at: usize,
    bytes: usize,
    most_bytes: usize,
    done: ConvertedRows,
}

impl Conversion<'_> {
    pub fn fields(&self) -> usize {
        self.plan.fields.len()
    }

    /// Where the next line begins.
    #[inline(always)]
    pub fn next_line(&self) -> Option<usize> {
        (self.at < self.text.len() && self.bytes < self.most_bytes).then_some(self.at)
    }

    /// Leaves the line to the format's own reader.
    pub fn skip_line(&mut self) {
        self.at += line_length(&self.text[self.at..]);
        let next_row = self.done.rows.len() as u32;
        if self.done.gaps.last() != Some(&next_row) {
            self.done.gaps.push(next_row);
        }
    }

    /// Converts the line, which has this `length` without its end, unless it turns out not to be plain.
    #[inline(always)]
    pub fn add_row<'c>(&mut self, length: usize, size: usize, cell: impl Fn(usize) -> Cell<'c>) {
        let ending = match self.text[self.at + length..] {
            [b'\r', b'\n', ..] => 2,
            // The next block may have more of it.
            [] | [b'\r'] => return self.skip_line(),
            _ => 1,
        };
        let Plan { fields, version, .. } = self.plan;
        let mut is_good = true;
        for (index, (field, column)) in fields.iter().zip(&mut self.done.columns).enumerate() {
            if self.notation.push(cell(index), field, column).is_err() {
                is_good = false;
                break;
            }
        }
        if Version::new(version.layout, &self.notation) != *version {
            // The rows below need another plan. What this one left in the columns is never given.
            self.at = self.text.len();
        } else if is_good {
            let start = self.at as u32;
            self.at += length + ending;
            self.bytes += counted_bytes(size, fields);
            self.done.rows.push(Row { start, end: self.at as u32, bytes: self.bytes as u32 });
        } else {
            let rows = self.done.rows.len();
            self.done.columns.iter_mut().for_each(|column| column.truncate(rows));
            self.skip_line();
        }
    }
}

/// The length of the first line with its end, or of all the text if it has none.
pub fn line_length(text: &[u8]) -> usize {
    let with_end = |length: usize| length + 1 + usize::from(text[length..].starts_with(b"\r\n"));
    memchr::memchr2(b'\n', b'\r', text).map_or(text.len(), with_end)
}
