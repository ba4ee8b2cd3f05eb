//! Going on with other rows in the lookup tables.

use super::{Snapshot, Stream, executor};
use crate::error::ensure;
use crate::table::Query;
use crate::table::declaration::Declaration;
use crate::table::segment::Segment;
use crate::{Options, Result};

impl Query {
    /// Like [`Query::restore`], but the lookup tables may have other rows than they had.
    pub(crate) fn restore_with_any_tables(&self, options: &Options, snapshot: &Snapshot) -> Result<Stream> {
        Stream::restore(self, options, snapshot, Declaration::without_table_rows)
    }
}

impl Stream {
    /// Goes on with a query that differs only in the rows of its lookup tables. The stream must have been drained.
    /// After an error it is as it was.
    ///
    /// A table is part of the kernel, so this opens another engine, and [`Stream::control`] is that one's from now on.
    pub(crate) fn take_tables_of(&mut self, query: &Query, options: &Options) -> Result<()> {
        assert!(self.pending.is_empty(), "slots under way belong to the old tables");
        let compiled = &query.compiled;
        // A lookup by a constant is worked out when the query is built, and equal aggregates are then kept once.
        let mut segments = compiled.segments.iter().zip(&self.query.compiled.segments);
        ensure!(
            segments.all(|(new, old)| aggregates(new) == aggregates(old)),
            Pipeline,
            "with its rows, the windows would keep other aggregates than the open ones have: start the run again"
        );
        self.executor = executor::open(compiled, options, self.collector.rows_in_first_window())?;
        self.query = query.clone();
        self.feeder.compiled = compiled.clone();
        self.collector.compiled = compiled.clone();
        self.collector.host.compiled = compiled.clone();
        self.note_precision();
        Ok(())
    }
}

fn aggregates(segment: &Segment) -> impl PartialEq {
    segment.grouping.as_ref().map(|grouping| (&grouping.folds, &grouping.finalizers))
}
