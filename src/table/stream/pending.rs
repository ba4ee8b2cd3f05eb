//! The rows of a slot that is under way, and what the host has found out about them.

use std::ops::Range;

use super::loader::SlotTexts;
use crate::table::compile::{Compiled, SourcePlan};
use crate::table::program::State;
use crate::table::{Batch, Values};

/// Why the host refused a row.
#[derive(Clone, Copy)]
pub enum Refusal {
    NoTime,
    /// It failed `valid`, whose result had this state.
    Invalid(State),
    /// Before this time, which an earlier row has.
    OutOfOrder(i64),
}

/// What the host keeps of a slot until it comes back. Rows count from the slot's first.
#[derive(Clone)]
pub struct PendingSlot {
    pub batch: Batch,
    pub rows: Range<usize>,
    pub rows_before: u64,
    /// About how much text the rows have.
    pub text_bytes: usize,
    /// Whether the stream will wait for results before it sends another slot, though there is room for one.
    pub is_urgent: bool,
    /// The stream's clock before the slot, and after it, unless a time from outside closes the windows.
    pub greatest: Option<[i64; 2]>,
    pub late: Vec<usize>,
    pub refused: Vec<(usize, Refusal)>,
    pub texts: SlotTexts,
}

impl PendingSlot {
    /// Those of these rows that the host did not refuse, each with its event time. None, if the query has no `time`.
    pub fn times(&self, source: &SourcePlan, rows: Range<usize>) -> impl Iterator<Item = (usize, i64)> {
        let times = match source.time.map(|column| &self.batch.columns()[column].values) {
            Some(Values::Timestamp(times)) => &times[self.rows.clone()][rows.clone()],
            _ => &[],
        };
        let skipped = self.refused.partition_point(|refused| refused.0 < rows.start);
        let mut refused = self.refused[skipped..].iter().peekable();
        rows.zip(times.iter().copied()).filter(move |(row, _)| refused.next_if(|next| next.0 == *row).is_none())
    }

    /// The rows that the kernel is to drop.
    pub fn skipped(&self, compiled: &Compiled) -> &[usize] {
        if compiled.drops_late_rows { &self.late } else { &[] }
    }

    pub fn ends_batch(&self) -> bool {
        self.rows.end == self.batch.len()
    }
}
