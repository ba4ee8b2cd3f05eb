//! Window functions, and the sort that they share with a query's `ORDER BY`.
//!
//! There are three steps, which give the same values:
//!
//! | Step | Gives a row | Holds |
//! |---|---|---|
//! | [`Running`] | once the clock has passed it | what the frames of later rows need |
//! | [`Partitions`] | once its partition is whole | every row of the open partitions |
//! | [`Top`] | likewise | the first few rows of each open partition |

mod bounds;
mod keys;
mod partitions;
mod running;
mod spec;
mod top;
mod trail;
mod trails;
mod whole;

pub use spec::{Call, Extent, Framed, Pick, Ranking, Spec, Unit};

use std::sync::Arc;

use super::{Context, Lag, Room, Step, StepPlan};
use crate::Result;
use partitions::Partitions;
use running::Running;
use top::{Cut, Top};

/// When rows come out.
#[derive(Clone, Copy)]
pub enum Timing {
    /// Each in its turn, because every call looks back.
    Running {
        /// Of the order's first key. With no order, rows go by arrival.
        order: Option<Lag>,
        /// Of the partition's first key, as the rows leave.
        partition: Option<Lag>,
    },
    /// A partition at a time, by the lag of its first key, or else all at the end.
    Partitions(Option<Lag>),
}

#[derive(Clone)]
pub struct Over {
    spec: Spec,
    timing: Timing,
    /// The clause as the user wrote it.
    clause: String,
    cut: Option<Cut>,
}

impl Over {
    pub fn new(spec: Spec, timing: Timing, clause: String) -> Self {
        Self { spec, timing, clause, cut: None }
    }

    /// The same, if only the first rows of each partition are wanted.
    pub fn first_rows(self, rows: u64) -> Self {
        Self { cut: Some(Cut::new(rows, false)), ..self }
    }

    fn is_sort(&self) -> bool {
        self.spec.calls.is_empty()
    }

    fn remedy(&self) -> &'static str {
        match self.timing {
            Timing::Running { .. } => "use fewer keys, shorter frames or less lateness",
            Timing::Partitions(Some(_)) => "use shorter windows or less lateness",
            Timing::Partitions(None) if self.is_sort() && self.cut.is_some() => "use a smaller LIMIT and OFFSET",
            Timing::Partitions(None) if self.is_sort() => "add a LIMIT, or begin the order with the event time",
            Timing::Partitions(None) => "add a window of time, such as date_trunc('hour', …), to PARTITION BY",
        }
    }
}

impl StepPlan for Over {
    fn describe(&self) -> String {
        let when = match self.timing {
            Timing::Running { order: None, .. } => "as rows arrive",
            Timing::Running { .. } => "as the clock passes each row",
            Timing::Partitions(Some(_)) if self.is_sort() => "as the clock passes each row",
            Timing::Partitions(Some(_)) => "as the clock passes each partition",
            Timing::Partitions(None) => "at the end of the input",
        };
        let kept = self.cut.map_or(String::new(), |cut| {
            let of_each = if self.spec.partition.is_empty() { "" } else { " of each partition" };
            format!(", holding the top {}{of_each}", cut.rows)
        });
        format!("{}, on the host, {when}{kept}", self.clause)
    }

    fn note(&self) -> Option<String> {
        let has_keys = !self.spec.partition.is_empty();
        let held = match (self.timing, self.cut) {
            (Timing::Running { partition: None, .. }, _) if has_keys && running::reach(&self.spec).is_none() => {
                return Some(format!(
                    "`{}` remembers each of its keys for as long as the input lasts, up to `max_groups`: if new keys keep \
                     coming, add a window of time to PARTITION BY",
                    self.clause
                ));
            }
            (Timing::Partitions(None), None) => "every row",
            (Timing::Partitions(None), Some(_)) if has_keys => "the top rows of each key",
            _ => return None,
        };
        Some(format!(
            "`{}` holds {held} until the input ends, up to `max_groups`, and gives nothing before: to get rows sooner, {}",
            self.clause,
            if self.is_sort() { "begin the order with the event time, ascending" } else { self.remedy() }
        ))
    }

    fn takes_late_rows(&self) -> bool {
        self.is_sort() && matches!(self.timing, Timing::Partitions(None))
    }

    fn at_most(&self, result: usize, most: i64) -> Option<Arc<dyn StepPlan>> {
        let Spec { calls, .. } = &self.spec;
        let call = calls.iter().flat_map(|call| std::iter::repeat_n(call, call.types().len())).nth(result)?;
        let keeps_ties = match call {
            Call::Ranking(Ranking::RowNumber) if calls.iter().all(Call::ignores_later_rows) => false,
            Call::Ranking(Ranking::RowNumber | Ranking::Rank) if calls.iter().all(Call::looks_back) => true,
            _ => return None,
        };
        let cut = Cut::new(most.max(0) as u64, keeps_ties);
        let is_better = matches!(self.timing, Timing::Partitions(_)) && self.cut.is_none_or(|own| cut < own);
        is_better.then(|| Arc::new(Self { cut: Some(cut), ..self.clone() }) as _)
    }

    fn start(&self, context: &Context) -> Result<Box<dyn Step>> {
        let spec = self.spec.clone();
        let types = &context.inputs[0];
        let room = Room::new(if self.is_sort() { "ORDER BY" } else { "OVER" }, self.remedy(), context.max_groups);
        Ok(match (self.timing, self.cut) {
            (Timing::Running { order, partition }, _) => Box::new(Running::new(spec, types, order, partition, room)),
            (Timing::Partitions(lag), None) => Box::new(Partitions::new(spec, types, lag, room)),
            (Timing::Partitions(lag), Some(cut)) => Box::new(Top::new(spec, types, lag, cut, room)),
        })
    }
}
