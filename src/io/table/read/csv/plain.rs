//! The rows of CSV that need not be examined.

use fearless_simd::{Level, Simd, dispatch};

use super::headers::NameFilter;
use crate::io::table::read::blocks::{Conversion, Layout};
use crate::io::table::read::cell::Cell;
use crate::io::table::read::dialect::Dialect;
use crate::io::table::read::split::{Cells, Split};

/// The length of the row that was just split, if it has one line and the usual width, and cannot be a header.
#[inline(always)]
pub fn clean_length(split: &Split, cells: &Cells, row: &[u8], width: usize, filter: &NameFilter) -> Option<usize> {
    let &Split::Row(length, 0) = split else { return None };
    (cells.len() == width && !filter.passes(cells.get(row, 0))).then_some(length)
}

pub struct PlainRows {
    pub dialect: Dialect,
    pub width: usize,
    /// The column of each field.
    pub places: Vec<usize>,
    pub filter: NameFilter,
}

impl Layout for PlainRows {
    fn convert(&self, text: &[u8], conversion: &mut Conversion) {
        dispatch!(Level::new(), simd => self.convert_with(simd, text, conversion));
    }
}

impl PlainRows {
    #[inline(always)]
    fn convert_with<S: Simd>(&self, simd: S, text: &[u8], conversion: &mut Conversion) {
        let mut cells = Cells::new(self.dialect);
        while let Some(start) = conversion.next_line() {
            let rest = &text[start..];
            let split = match cells.split_unquoted(simd, rest) {
                Some(length) => Split::Row(length, 0),
                None => cells.split(rest, false),
            };
            match clean_length(&split, &cells, rest, self.width, &self.filter) {
                Some(length) => {
                    conversion.add_row(length, length, |field| Cell::Written(cells.get(rest, self.places[field])));
                }
                None => conversion.skip_line(),
            }
        }
    }
}
