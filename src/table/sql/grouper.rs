//! Plans a step that groups rows, for a `window` stage or a `GROUP BY`.

use std::sync::Arc;

use super::Aggregates;
use crate::Result;
use crate::table::Type;
use crate::table::program::{Id, Op, Program};
use crate::table::relation::{Delay, Origin, Relation};
use crate::table::scope::Scope;
use crate::table::step::Lag;
use crate::table::step::windows::{Span, WindowsPlan};
use crate::table::window::{Axis, Grouping};

/// Aggregates are bound to `after`, by way of `aggregates`, between [`Grouper::new`] and [`Grouper::finish`].
pub struct Grouper {
    /// Its program and scope are with `aggregates`.
    before: Relation,
    span: Span,
    lag: Option<Lag>,
    /// The nodes that the rows are grouped by.
    grouped_by: Vec<Id>,
    /// Those of the start, the end and the keys.
    lags: Vec<Option<Lag>>,
    pub aggregates: Aggregates,
    pub after: Program,
    /// The nodes of `after` that are the window's start and end.
    pub bounds: [Id; 2],
    /// And those that are the keys.
    pub keys: Vec<Id>,
}

impl Grouper {
    pub fn new(mut before: Relation, span: Span, keys: &[Id]) -> Self {
        let grid = span.grid();
        let lag = span.time().and_then(|time| before.lag(time));
        // A result's moment is the last at which a row could have joined it.
        let end = lag.map(|lag| Lag::exactly(lag.most - 1));
        let start = end.map(|end| Lag::exactly(end.most + i128::from(grid.size)));
        let mut lags = vec![start.filter(|_| !matches!(span, Span::Session { .. })), end];
        let delay = match (span, start) {
            (Span::Instant(time), Some(lag)) => Delay::Until(time, lag),
            _ => Delay::Unknown,
        };
        lags.extend(keys.iter().map(|&key| before.lag_after(key, delay)));

        let mut after = Program::default();
        let bound = if grid.axis == Axis::Rows { Type::I64 } else { Type::Timestamp };
        let bounds = [0, 1].map(|column| after.add(Op::Input(column), &[], bound));
        let grouped_by: Vec<Id> = keys.iter().map(|&id| before.program.as_key(id)).collect();
        let result = |(column, (&id, &key)): (usize, (&Id, &Id))| {
            let input = after.add(Op::Input(bounds.len() + column), &[], before.ty(key));
            if key == id { input } else { after.add(Op::Unrank, &[input], before.ty(id)) }
        };
        let keys = keys.iter().zip(&grouped_by).enumerate().map(result).collect();
        let aggregates =
            Aggregates::new(std::mem::take(&mut before.program), std::mem::take(&mut before.scope), lags.len());
        Self { before, span, lag, grouped_by, lags, aggregates, after, bounds, keys }
    }

    /// `scope` names nodes of `after`. `stage` is absent from a statement.
    pub fn finish(self, scope: Scope, stage: Option<usize>, max_groups: usize) -> Result<Relation> {
        let Self { mut before, span, lag, grouped_by, lags, aggregates, mut after, bounds, .. } = self;
        let (program, mut operands, mut aggregation) = aggregates.finish();
        let is_session = matches!(span, Span::Session { .. });
        if let Span::Session { time, .. } = span {
            operands.extend([time; 2]);
            aggregation = aggregation.with_span();
        }
        before.program = program;
        before.check_faults()?;
        let always_gives_row = stage.is_none() && grouped_by.is_empty() && span.time().is_none();
        let keys = grouped_by.iter().map(|&key| before.ty(key).is_text()).collect();
        let mut outputs = grouped_by;
        outputs.extend(operands.into_iter().chain(span.time()));
        let results = lags.len() + aggregation.readings.len();
        let grouping = Grouping { stage, grid: span.grid(), is_session, keys, aggregation, max_groups };

        let operands = outputs.len();
        let sides = vec![before.into_branch(outputs, operands)];
        let plan = Arc::new(WindowsPlan { grouping, span, lag, always_gives_row });
        let time = lag.map(|_| {
            let args = [bounds[1], after.int(1, Type::Timestamp)];
            after.add(Op::Subtract, &args, Type::Timestamp)
        });
        let origin = Origin::Step { plan, results, sides };
        Ok(Relation { origin, program: after, tests: Vec::new(), scope, time, input_lags: lags })
    }
}
