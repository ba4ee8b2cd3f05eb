//! A query as its user writes it, before it is checked.

use std::time::Duration;

use super::stage::{QueryStage, strings};
use super::{Batch, Lookup, Source, Window};
use crate::limits::DEFAULT_MAX_GROUPS;

/// Collects the stages of a [`Query`](super::Query).
#[derive(Clone)]
#[must_use]
pub struct QueryBuilder {
    pub(super) source: Source,
    pub(super) stages: Vec<QueryStage>,
}

impl QueryBuilder {
    /// The timestamp field that holds each row's event time. A row without one is a bad row.
    pub fn time(self, field: impl Into<String>) -> Self {
        Self { source: self.source.time(field), ..self }
    }

    /// A row is late, and joins no window, if its time is more than this before the greatest of all earlier rows.
    /// With [`Duration::MAX`] none is, and windows close at the end. Without this, a row out of order is a bad row.
    pub fn lateness(self, lateness: Duration) -> Self {
        Self { source: self.source.lateness(lateness), ..self }
    }

    /// An SQL test of each input row, judged before lateness. A row for which it is not true is a bad row, and its
    /// time makes no other row late. This test alone can call `now()`.
    pub fn valid(self, test: impl Into<String>) -> Self {
        Self { source: self.source.valid(test), ..self }
    }

    fn stage(mut self, stage: QueryStage) -> Self {
        self.stages.push(stage);
        self
    }

    /// Keeps the rows for which this SQL condition is true.
    pub fn filter(self, condition: impl Into<String>) -> Self {
        self.stage(QueryStage::Filter(condition.into()))
    }

    /// Replaces the columns with these: each a name, `*`, or SQL's `expression AS name`.
    pub fn map(self, select: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.stage(QueryStage::Map(strings(select)))
    }

    /// Joins a static table.
    pub fn lookup(self, lookup: Lookup) -> Self {
        self.stage(QueryStage::Lookup(lookup))
    }

    /// Gives the lookups these tables, in order, in place of their own.
    pub(crate) fn with_tables(mut self, tables: impl IntoIterator<Item = Batch>) -> Self {
        let lookups = self.stages.iter_mut().filter_map(|stage| match stage {
            QueryStage::Lookup(lookup) => Some(lookup),
            _ => None,
        });
        lookups.zip(tables).for_each(|(lookup, table)| lookup.table = table);
        self
    }

    /// Aggregates by key and window. To a later window, a result's time is its window's last instant.
    pub fn window(self, window: Window) -> Self {
        self.stage(QueryStage::Window(window))
    }
}

/// Collects the sources of a statement; see [`Query::sql`](super::Query::sql).
#[derive(Clone, Debug)]
#[must_use]
pub struct SqlBuilder {
    pub(super) statement: String,
    pub(super) sources: Vec<Source>,
    pub(super) max_groups: usize,
}

impl SqlBuilder {
    pub(super) fn new(statement: String) -> Self {
        Self { statement, sources: Vec::new(), max_groups: DEFAULT_MAX_GROUPS }
    }

    /// Adds a table that the statement can read. Sources are numbered from 0, in the order in which they are added.
    pub fn source(mut self, source: Source) -> Self {
        self.sources.push(source);
        self
    }

    /// The most groups or rows that any one window, join or `OVER` may hold at once, by default 2²⁴. One more is an error.
    pub fn max_groups(self, groups: usize) -> Self {
        Self { max_groups: groups, ..self }
    }
}
