//! What every format gives: one row after another, as cells.

use std::time::Instant;

use super::ReadOptions;
use super::cell::Cell;
use crate::error::error;
use crate::io::interrupt;
use crate::io::limits::files::MAX_ROW_BYTES;
use crate::table::Type;
use crate::{Error, Result};

pub enum Step {
    Row,
    /// A row that has no cells to give, and the end of a sentence about it.
    Broken(String),
    /// Nothing arrived for a while.
    Waited,
    /// The next step could outlast any deadline.
    WouldBlock,
    End,
}

/// How a column that no field declared lies in the file.
#[derive(Clone, Copy, PartialEq)]
pub enum Nesting {
    Flat,
    /// Within an object. Only its exact name finds it.
    Path,
    /// An object with too many keys to give each a column.
    Crowded,
    /// Other columns have all its values.
    Covered,
}

/// What a query needs of each field.
pub struct Needs {
    pub values: Vec<bool>,
    /// Whether a bad value in any other field still makes a bad row.
    pub checks_all: bool,
}

pub trait Records {
    /// Where no fields were declared, those that the file has, with their types if it carries any.
    fn columns(&self) -> Vec<(String, Option<Type>)>;

    /// Before the first row, adds the members of structs to those columns, and says whether there were any to add.
    fn add_members(&mut self) -> bool {
        false
    }

    /// Before the first row, lets a format that stores columns apart give nulls for those that are not needed.
    fn keep_only(&mut self, _needs: &Needs) {}

    /// The number of those columns, in a format where it grows as rows are read.
    fn width(&self) -> Option<usize> {
        None
    }

    fn nesting(&self, _column: usize) -> Nesting {
        Nesting::Flat
    }

    /// Moves to the next row. A pipe is not waited for beyond the deadline.
    fn advance(&mut self, deadline: Option<Instant>) -> Result<Step>;

    fn cell(&self, field: usize) -> Cell<'_>;

    /// Asked of a row whose cells do not fit their types. If it is a header, the rows after it are read under it.
    fn take_as_header(&mut self) -> bool {
        false
    }

    /// The row's line, or its number, from 1.
    fn place(&self) -> u64;

    /// About how many bytes the row takes.
    fn size(&self) -> usize;

    /// The row as it is written, in a text format.
    fn text(&self) -> Option<String> {
        None
    }

    /// Whether `1.234` has a decimal point if nothing in the file says.
    fn presumes_point(&self) -> bool {
        true
    }

    /// Adds the keys that were guessed, and that could not be found again from the names of the fields.
    fn declare(&self, _: &mut ReadOptions) {}

    /// Where the bytes read do not tell it.
    fn share_read(&self) -> Option<f64> {
        None
    }

    /// What was skipped or assumed so far.
    fn notes(&self) -> Vec<String>;

    /// Whether live input can be read again from a bookmark.
    fn is_replayed(&self) -> bool {
        false
    }

    /// All that the rows so far have changed, for a file.
    fn bookmark(&mut self) -> Result<Vec<u64>> {
        Ok(vec![self.place()])
    }

    /// Goes on from a bookmark, in the same file just opened. By default it passes over the rows before the
    /// bookmark without converting their cells, which suits formats that cannot be entered in the middle.
    fn go_to(&mut self, bookmark: &[u64]) -> Result<()> {
        let &[place] = bookmark else { return Err(bad_bookmark()) };
        while self.place() < place {
            interrupt::check()?;
            if matches!(self.advance(None)?, Step::End) {
                return Err(bad_bookmark());
            }
        }
        Ok(())
    }
}

pub fn too_long(file: &str, line: u64) -> Error {
    error!(Io, "{file}, line {line}: the line is over {} MiB long: check the file's format", MAX_ROW_BYTES >> 20)
}

pub fn bad_bookmark() -> Error {
    error!(Snapshot, "its place in the input is not one that the input has")
}
