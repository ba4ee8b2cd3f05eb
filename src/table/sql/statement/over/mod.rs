//! Functions with `OVER`. Those that share their keys and their order make one step.

mod frame;
mod function;
mod window;

use std::sync::Arc;

use sqlparser::ast::{Expr, Select, Spanned};

use super::Planner;
use super::order::until;
use crate::Result;
use crate::limits::MAX_SQL_NESTING;
use crate::table::distinct::Distinct;
use crate::table::program::{Id, Program};
use crate::table::relation::{Delay, Relation, Side};
use crate::table::scope::Scope;
use crate::table::sql::{Aggregates, Binder};
use crate::table::step::Lag;
use crate::table::step::over::{Call, Extent, Framed, Over, Ranking, Spec, Timing};
use window::{Keys, Written};

/// One step, before it is put into the tree.
struct Prepared<'w> {
    spec: Spec,
    timing: Timing,
    delay: Delay,
    operands: Vec<Id>,
    /// What each of the spec's calls computes. Only aggregates share one.
    written: Vec<Vec<&'w Written<'w>>>,
}

impl Prepared<'_> {
    /// The steps that hold rows longest come last, since they take away the lags that others need. Of equals, one that
    /// a filter on a rank might cut short comes last.
    fn turn(&self) -> (u8, bool) {
        let wait = match self.timing {
            Timing::Running { order: None, .. } => 0,
            Timing::Running { .. } => 1,
            Timing::Partitions(Some(_)) => 2,
            Timing::Partitions(None) => 3,
        };
        (wait, self.spec.calls.iter().any(|call| matches!(call, Call::Ranking(Ranking::RowNumber | Ranking::Rank))))
    }
}

impl Planner<'_> {
    /// Adds each of these calls to what the scope has computed.
    pub(super) fn over(&self, mut relation: Relation, calls: &[Expr], select: &Select) -> Result<Relation> {
        let mut windows: Vec<(Keys, Vec<Written>)> = Vec::new();
        for call in calls {
            let written = self.written(call, select)?;
            let keys = self.keys(&mut relation, written.window)?;
            match windows.iter().position(|(own, _)| *own == keys) {
                Some(place) => windows[place].1.push(written),
                None if windows.len() == MAX_SQL_NESTING => {
                    let message =
                        format!("a SELECT has at most {MAX_SQL_NESTING} different windows: split the query in two");
                    return Err(self.text.error_in(call.span(), message));
                }
                None => windows.push((keys, vec![written])),
            }
        }
        let turn = |(_, calls): (Keys, Vec<_>)| Ok((self.prepared(&mut relation, &calls)?.turn(), calls));
        let mut steps = windows.into_iter().map(turn).collect::<Result<Vec<_>>>()?;
        steps.sort_by_key(|(turn, _)| *turn);
        steps.iter().try_fold(relation, |relation, (_, calls)| self.through_window(relation, calls))
    }

    fn through_window(&self, mut relation: Relation, calls: &[Written]) -> Result<Relation> {
        let Prepared { spec, timing, delay, operands, written } = self.prepared(&mut relation, calls)?;
        let program = relation.program.clone();
        let scope = relation.scope.clone();
        let types: Vec<_> = spec.calls.iter().flat_map(Call::types).map(|ty| (ty, None)).collect();
        let plan = Over::new(spec.clone(), timing, calls[0].window.clause());
        let stepped = Relation::through(Arc::new(plan), vec![Side { relation, operands, delay }], &types);

        let mut relation = stepped.relation;
        let mut first = 0;
        for (call, written) in spec.calls.iter().zip(written) {
            // What follows an aggregate's results could not be bound until there was a program after the step.
            let ids = if let Call::Aggregates(_) = call {
                let mut aggregates = Aggregates::new(program.clone(), scope.clone(), first);
                self.bind_framed(&written, &mut aggregates, &mut relation.program)?
            } else {
                vec![stepped.results[first]]
            };
            written.iter().zip(ids).for_each(|(written, id)| relation.scope.add_computed(written.expr.clone(), id));
            first += call.types().len();
        }
        Ok(relation)
    }

    fn prepared<'w>(&self, relation: &mut Relation, calls: &'w [Written<'w>]) -> Result<Prepared<'w>> {
        let keys = self.keys(relation, calls[0].window)?;
        let mut operands = Distinct::default();
        let partition = keys.partition.iter().map(|&id| operands.place_of(relation.program.as_key(id))).collect();
        let order = keys.order.iter().map(|key| key.among(&mut operands, relation)).collect();
        let mut spec = Spec { partition, order, calls: Vec::new(), operands: 0 };
        let mut written = Vec::new();
        let mut frames: Vec<(Extent, Vec<&Written>)> = Vec::new();
        for call in calls {
            let extent = self.extent(relation, call, &keys, &mut operands)?;
            if let Some(function) = self.window_function(relation, call, extent, &mut operands)? {
                spec.calls.push(function);
                written.push(vec![call]);
            } else if let Some((_, sharing)) = frames.iter_mut().find(|(own, _)| *own == extent) {
                sharing.push(call);
            } else {
                frames.push((extent, vec![call]));
            }
        }
        for (extent, sharing) in frames {
            let mut aggregates = Aggregates::new(std::mem::take(&mut relation.program), relation.scope.clone(), 0);
            self.bind_framed(&sharing, &mut aggregates, &mut Program::default())?;
            let (program, ids, aggregation) = aggregates.finish();
            relation.program = program;
            let operands = ids.into_iter().map(|id| operands.place_of(id)).collect();
            spec.calls.push(Call::Aggregates(Framed { aggregation, operands, extent }));
            written.push(sharing);
        }
        spec.operands = operands.len();
        let (timing, delay) = timing(relation, &keys, &spec.calls);
        Ok(Prepared { spec, timing, delay, operands: operands.to_vec(), written })
    }

    fn bind_framed(&self, calls: &[&Written], aggregates: &mut Aggregates, after: &mut Program) -> Result<Vec<Id>> {
        let bind = |call: &&Written| {
            after.source = call.expr.to_string();
            aggregates.program.source = after.source.clone();
            let term =
                Binder::within(&self.text, after, &Scope::default()).aggregating(aggregates).aggregate(call.function);
            term.map(|term| term.id).map_err(|error| self.text.narrowed(error, call.expr))
        };
        calls.iter().map(bind).collect()
    }
}

/// The soonest that rows can come out.
fn timing(relation: &Relation, keys: &Keys, calls: &[Call]) -> (Timing, Delay) {
    let running = |order: Option<Lag>, delay: Delay| {
        let partition = keys.partition.first().and_then(|&id| relation.lag_after(id, delay));
        (Timing::Running { order, partition }, delay)
    };
    // With no order, all the rows of a partition are peers.
    let needs_no_peers = |call: &Call| match call {
        Call::Ranking(ranking) => *ranking == Ranking::RowNumber,
        _ => call.ignores_later_rows(),
    };
    if keys.order.is_empty() && calls.iter().all(needs_no_peers) {
        return running(None, Delay::None);
    }
    if let Some(key) = keys.order.first()
        && let Some(lag) = key.lag(relation)
        && calls.iter().all(Call::looks_back)
    {
        return running(Some(lag), until(Some((key.id, lag))));
    }
    let passed = keys.partition.first().and_then(|&id| Some((id, relation.lag(id)?)));
    (Timing::Partitions(passed.map(|(_, lag)| lag)), until(passed))
}
