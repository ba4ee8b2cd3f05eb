//! Headers among the rows, as `cat` leaves them and as logs repeat them.

use super::Csv;
use crate::Result;
use crate::io::table::read::header::{Header, Line, Style, Suspicion};
use crate::io::table::read::input::UTF8_MARK;
use crate::io::table::read::names;
use crate::io::table::read::number::Plain;
use crate::io::table::read::split::Cells;

/// For each first byte, a bit for each length that a name has. One look rules out nearly every cell of data.
#[derive(Clone)]
pub struct NameFilter(Box<[u64; 256]>);

impl NameFilter {
    /// Empty cells and byte order marks pass too, because their rows have to be examined as well.
    pub fn of(names: &[String]) -> Self {
        let mut lengths = Box::new([0; 256]);
        for name in names.iter().map(String::as_bytes).chain([&b""[..]]) {
            let first = name.first().unwrap_or(&0);
            for first in [first.to_ascii_lowercase(), first.to_ascii_uppercase()] {
                lengths[usize::from(first)] |= 1 << (name.len() % 64);
            }
        }
        lengths[usize::from(UTF8_MARK[0])] = u64::MAX;
        Self(lengths)
    }

    #[inline(always)]
    pub fn passes(&self, cell: &[u8]) -> bool {
        cell.first().is_none_or(|&first| self.0[usize::from(first)] >> (cell.len() % 64) & 1 == 1)
    }
}

impl Csv {
    pub fn has_every_field(&self) -> bool {
        self.refusal.is_none()
    }

    pub(super) fn set_places(&mut self, places: Result<Vec<usize>>) {
        self.refusal = places.as_ref().err().map(|cause| format!("is under no header that fits: {cause}"));
        self.places = places.unwrap_or_default();
        // A field may be in a last column that has no name.
        self.header.needed = self.places.iter().map(|place| place + 1).fold(self.header.needed, usize::max);
    }

    /// Puts the rows that come next under this header.
    pub(super) fn follow(&mut self, line: Line) {
        let header = Header::of(line);
        if header.names == self.header.names {
            self.counts.repeated_headers += 1;
        } else {
            self.counts.changed_headers += 1;
        }
        self.cells = Cells::new(header.dialect);
        self.filter = NameFilter::of(&header.names);
        self.header = header;
        self.new_headers += 1;
        self.clean_width = 0;
        self.first_width = None;
        self.set_places(names::places(&self.expected.fields, &self.header.names, "the last one"));
    }

    /// Follows the row that was taken last if it is a header, and returns whether it is.
    pub(super) fn take_header(&mut self, is_bad_row: bool) -> bool {
        if self.header.text.as_deref() == Some(self.row()) && (self.header.needed > 1 || is_bad_row) {
            self.counts.repeated_headers += 1;
            return true;
        }
        if self.expected.columns.is_some() || !self.could_be_header(is_bad_row) {
            return false;
        }
        let Some((line, found)) = self.expected.best_line(self.row(), true) else { return false };
        let suspicion = if !is_bad_row {
            Suspicion::None
        } else if self.line == 1 {
            Suspicion::BadFirstLine
        } else {
            Suspicion::BadRow
        };
        let is_header = self.header.gives_way_to(&line, found == self.expected.fields.len(), suspicion);
        if is_header {
            self.follow(line);
        }
        is_header
    }

    /// Spares most rows the cost of being read as a header.
    fn could_be_header(&self, is_bad_row: bool) -> bool {
        let cells = (0..self.cells.len()).map(|index| self.cells.get(self.buffer.taken(), index));
        let could_be_name = |cell: &&[u8]| !cell.is_empty() && self.filter.passes(cell);
        let is_number = |cell: &[u8]| Plain::parse(cell, None).is_some() && !self.filter.passes(cell);
        let has_two_names =
            || self.header.style == Style::Plain && cells.clone().filter(could_be_name).nth(1).is_some();
        (is_bad_row || has_two_names()) && !cells.clone().any(is_number)
    }

    /// Takes the next line of a log if it begins with `#`, and returns whether it did.
    pub(super) fn take_log_directive(&mut self) -> bool {
        if !self.buffer.rest().starts_with(b"#") {
            return false;
        }
        let Some(length) = self.buffer.line_length() else { return false };
        self.take(length, 0);
        match self.expected.best_line(self.row(), true) {
            Some((line, _)) if line.style != Style::Plain => self.follow(line),
            _ => self.counts.comments += 1,
        }
        true
    }

    /// CloudFront puts spaces between the names and tabs between the cells. Returns whether the next row shows that.
    pub(super) fn take_up_tabs(&mut self, length: usize) -> bool {
        let has_tabs = self.header.dialect.separator == b' '
            && !self.is_usual_width(self.cells.len())
            && self.is_usual_width(self.buffer.rest()[..length].split(|&byte| byte == b'\t').count());
        if has_tabs {
            self.header.dialect.separator = b'\t';
            self.cells = Cells::new(self.header.dialect);
        }
        has_tabs
    }
}
