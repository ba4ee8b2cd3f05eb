//! What a stream reports: its events and its counters.

use crate::error::error;
use crate::table::{Batch, Value};
use crate::{Error, Result};

/// What a stream has to say. All results that come before a bad row come before its event.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// The next results.
    Rows(Batch),
    /// Input rows that came too late to join a window.
    Late(Batch),
    /// The same, from a query that has several sources.
    #[non_exhaustive]
    LateFrom {
        /// The source's number.
        source: usize,
        /// The rows, as they were fed.
        rows: Batch,
    },
    /// A row that was left out. Return an error from the sink to stop here.
    Bad(BadRow),
}

/// An input row that is not [valid](crate::table::QueryBuilder::valid), has no event time, is out of order where no lateness
/// was given, or for which SQL fails.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BadRow {
    /// The number of its source, which is 0 unless there are several.
    pub source: usize,
    /// Its place among all rows fed to that source, from 0.
    pub row: u64,
    /// The row itself.
    pub values: Batch,
    /// The column at fault, if one is.
    pub column: Option<String>,
    /// The cause and the remedy.
    pub reason: String,
    /// Whether its fault is to be out of order.
    pub out_of_order: bool,
}

impl From<BadRow> for Error {
    fn from(bad: BadRow) -> Self {
        let values: Vec<_> = bad.values.row(0).iter().map(Value::to_string).collect();
        error!(Operator, "row {} ({}): {}", bad.row + 1, values.join(", "), bad.reason)
    }
}

/// A stream's counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Rows fed.
    pub rows_in: u64,
    /// Rows of results.
    pub rows_out: u64,
    /// Batches fed.
    pub batches: u64,
    /// Late rows.
    pub late: u64,
    /// Bad rows.
    pub bad: u64,
    /// Rows that some lookup did not match.
    pub unmatched: u64,
}

pub type Sink<'a> = &'a mut dyn FnMut(Event) -> Result<()>;
