//! Going on with other rows in the lookup tables.

use super::{Snapshot, Stream};
use crate::error::ensure;
use crate::table::Query;
use crate::table::compile::PlannedStep;
use crate::table::declaration::Declaration;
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
        let plan = &query.plan;
        // A lookup by a constant is worked out when the query is built, and equal aggregates are then kept once.
        let mut steps = plan.steps.iter().zip(&self.query.plan.steps);
        ensure!(
            steps.all(|(new, old)| aggregates(new) == aggregates(old)),
            Pipeline,
            "with its rows, the windows would keep other aggregates than the open ones have: start the run again"
        );
        self.scans = Self::open_scans(plan, options, &mut self.host)?;
        self.query = query.clone();
        self.host.plan = plan.clone();
        self.note_precision();
        Ok(())
    }
}

fn aggregates(step: &PlannedStep) -> impl PartialEq {
    step.plan.grouping().map(|grouping| grouping.aggregation.layout())
}
