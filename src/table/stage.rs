//! The stages of a query, as their user gives them.

use std::time::Duration;

use super::Batch;
use crate::limits::DEFAULT_MAX_GROUPS;

#[derive(Clone)]
pub(super) enum QueryStage {
    Filter(String),
    Map(Vec<String>),
    Lookup(Lookup),
    Window(Window),
}

impl QueryStage {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Filter(_) => "filter",
            Self::Map(_) => "map",
            Self::Lookup(_) => "lookup",
            Self::Window(_) => "window",
        }
    }
}

pub(super) fn strings(texts: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    texts.into_iter().map(Into::into).collect()
}

/// Joins each row to the row of a static table that has the same key, and adds that row's other columns.
#[derive(Clone, Debug)]
#[must_use]
pub struct Lookup {
    pub(super) table: Batch,
    pub(super) on: Vec<String>,
    pub(super) keeps_unmatched: bool,
}

impl Lookup {
    /// An inner join on the columns that both sides call `on`. No two rows of the table may share a key.
    pub fn new(table: Batch, on: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { table, on: strings(on), keeps_unmatched: false }
    }

    /// Keeps the rows that match nothing, with nulls in the table's columns.
    pub fn left(self) -> Self {
        Self { keeps_unmatched: true, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Extent {
    Time(Duration),
    Rows(u64),
}

/// Aggregates the rows of each key in each window.
///
/// The result has `window_start`, `window_end`, the `by` columns and the `select` columns, in the order of
/// `window_end` and then of key.
#[derive(Clone, Debug)]
#[must_use]
pub struct Window {
    pub(super) size: Option<Extent>,
    pub(super) slide: Option<Extent>,
    pub(super) offset: Duration,
    pub(super) by: Vec<String>,
    pub(super) select: Vec<String>,
    pub(super) max_groups: usize,
}

impl Window {
    /// One window over the whole input. Its start and end are null.
    pub fn whole() -> Self {
        Self {
            size: None,
            slide: None,
            offset: Duration::ZERO,
            by: Vec::new(),
            select: Vec::new(),
            max_groups: DEFAULT_MAX_GROUPS,
        }
    }

    /// Windows of this much event time, starting at multiples of the slide from the Unix epoch.
    pub fn time(size: Duration) -> Self {
        Self { size: Some(Extent::Time(size)), ..Self::whole() }
    }

    /// Windows of this many rows, of all keys together. Start and end count the rows that reach this stage, from 0.
    pub fn rows(size: u64) -> Self {
        Self { size: Some(Extent::Rows(size)), ..Self::whole() }
    }

    /// The time from one window's start to the next; by default the size.
    pub fn slide(self, slide: Duration) -> Self {
        Self { slide: Some(Extent::Time(slide)), ..self }
    }

    /// The rows from one window's start to the next; by default the size.
    pub fn slide_rows(self, slide: u64) -> Self {
        Self { slide: Some(Extent::Rows(slide)), ..self }
    }

    /// Makes windows of time start this long after the multiples of the slide: 22 hours for days that begin at
    /// midnight in UTC+2, or 4 days for weeks that begin on Monday.
    pub fn offset(self, offset: Duration) -> Self {
        Self { offset, ..self }
    }

    /// The key: columns, or `expression AS name`.
    pub fn by(self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { by: strings(keys), ..self }
    }

    /// SQL expressions over aggregates and the key, such as `avg(value) AS mean`.
    pub fn select(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { select: strings(columns), ..self }
    }

    /// The most pairs of key and pane that may be open at once, by default 2²⁴. One more is an error.
    pub fn max_groups(self, groups: usize) -> Self {
        Self { max_groups: groups, ..self }
    }
}
