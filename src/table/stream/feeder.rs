//! The host's work before the kernel: testing `valid` and judging lateness.

use std::iter::Peekable;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::jumps::TimeJumps;
use super::pending::{PendingSlot, Refusal};
use super::senders::{SenderClocks, SenderId};
use crate::table::compile::SourcePlan;
use crate::table::{Batch, Value, Values, step};

/// What rows are judged by, and what closes windows.
pub enum Clock<'a> {
    /// The rows before them.
    Rows,
    /// A time from outside, which they do not move.
    #[cfg_attr(not(feature = "timely"), allow(dead_code, reason = "only a dataflow has such a time"))]
    At(i64),
    /// The earlier rows of their own sender, and the stream's clock, which goes by the slowest sender.
    Senders { clocks: &'a mut SenderClocks, runs: &'a [(SenderId, Range<usize>)], now: Instant },
}

/// The rows of a slot that failed `valid` and have not been judged yet.
type Invalid = Peekable<std::vec::IntoIter<(usize, Refusal)>>;

/// What judging some rows needs to know, and finds out.
struct Judgement {
    /// The greatest time of the earlier rows from the same place.
    greatest: i64,
    follows_rows: bool,
    /// Windows have closed up to here, so a row before it is late even if it is in order.
    closed: i64,
    is_behind: bool,
}

impl Judgement {
    fn after(greatest: i64) -> Self {
        Self { greatest, follows_rows: true, closed: i64::MIN, is_behind: false }
    }
}

pub struct Feeder {
    pub source: Arc<SourcePlan>,
    pub rows: u64,
    /// The source's clock, before lateness is taken from it.
    pub greatest: i64,
    pub has_ended: bool,
    /// The notes that nobody has taken yet.
    pub notes: Vec<String>,
    jumps: TimeJumps,
    last_sender: Option<SenderId>,
}

impl Feeder {
    pub fn new(source: &Arc<SourcePlan>) -> Self {
        Self {
            source: source.clone(),
            rows: 0,
            greatest: i64::MIN,
            has_ended: false,
            notes: Vec::new(),
            jumps: TimeJumps::new(source.lateness_nanos()),
            last_sender: None,
        }
    }

    /// How far later steps know this source to have come, once its slots are back.
    pub fn clock(&self) -> step::Clock {
        if self.has_ended { step::END } else { self.source.clock(self.greatest) }
    }

    pub fn admit(&mut self, batch: &Batch, rows: Range<usize>, clock: &mut Clock) -> PendingSlot {
        let rows_before = self.rows;
        let all = 0..rows.len();
        self.rows += rows.len() as u64;
        let failures = self.source.valid.iter().flat_map(|valid| valid.failures(batch, rows.clone()));
        let invalid: Vec<_> = failures.map(|(row, state)| (row, Refusal::Invalid(state))).collect();
        let invalid = &mut invalid.into_iter().peekable();
        let mut slot = PendingSlot {
            batch: batch.clone(),
            rows: rows.clone(),
            rows_before,
            text_bytes: 0,
            is_urgent: false,
            greatest: None,
            late: Vec::new(),
            refused: Vec::new(),
            texts: Default::default(),
        };
        let before = self.greatest;
        match clock {
            Clock::At(time) => {
                let mut judgement = Judgement { follows_rows: false, ..Judgement::after(before.max(*time)) };
                self.judge(&mut slot, all, invalid, &mut judgement);
                return slot;
            }
            Clock::Rows => {
                let mut judgement = Judgement::after(before);
                self.judge(&mut slot, all.clone(), invalid, &mut judgement);
                self.greatest = judgement.greatest;
                self.watch_jumps(&slot, all, before, self.greatest);
            }
            Clock::Senders { clocks, runs, now } => {
                let first = runs.partition_point(|(_, run)| run.end <= rows.start);
                for (sender, run) in runs[first..].iter().take_while(|(_, run)| run.start < rows.end) {
                    let span = run.start.saturating_sub(rows.start)..run.end.min(rows.end) - rows.start;
                    self.admit_from(*sender, &mut slot, span, invalid, clocks, *now);
                }
                self.greatest = before.max(clocks.time());
            }
        }
        slot.greatest = Some([before, self.greatest]);
        slot
    }

    fn admit_from(
        &mut self,
        sender: SenderId,
        slot: &mut PendingSlot,
        span: Range<usize>,
        invalid: &mut Invalid,
        clocks: &mut SenderClocks,
        now: Instant,
    ) {
        let clock = if self.source.closes_by_time { self.greatest } else { i64::MIN };
        let own = clocks.greatest(sender);
        let refused_before = slot.refused.len();
        let mut judgement = Judgement { closed: self.source.bound(clock), ..Judgement::after(own) };
        self.judge(slot, span.clone(), invalid, &mut judgement);
        if slot.refused.len() - refused_before < span.len() {
            clocks.hear(sender, judgement.greatest, now);
        }
        if self.last_sender.replace(sender) != Some(sender) {
            self.jumps.forget_last_row();
        }
        self.watch_jumps(slot, span, own.max(clock), judgement.greatest.max(clock));
        if judgement.is_behind
            && let Some(name) = clocks.name_for_note(sender)
        {
            self.notes.push(format!(
                "rows from {name} are behind the clock, so they are late and join no window until they reach {}. To \
                 wait longer for such rows, raise `lateness` or `idle`",
                Value::Timestamp(judgement.closed)
            ));
        }
    }

    fn watch_jumps(&mut self, slot: &PendingSlot, span: Range<usize>, before: i64, after: i64) {
        // With no window, late rows are passed on.
        if self.source.drops_late_rows {
            self.jumps.watch(slot, span, &self.source, before, after);
            self.notes.append(&mut self.jumps.notes);
        }
    }

    /// Sorts out the late and the refused among these rows of the slot. Those that are refused move no time.
    fn judge(&self, slot: &mut PendingSlot, span: Range<usize>, invalid: &mut Invalid, judgement: &mut Judgement) {
        let Some(column) = self.source.time.map(|column| &slot.batch.columns()[column]) else {
            slot.refused.extend(std::iter::from_fn(|| invalid.next_if(|refused| refused.0 < span.end)));
            return;
        };
        let Values::Timestamp(times) = &column.values else { unreachable!("the schema was checked") };
        let times = &times[slot.rows.clone()][span.clone()];
        let Judgement { mut greatest, follows_rows, closed, .. } = *judgement;
        let mut bound = self.source.bound(greatest);
        if let [first, .., last] = *times
            && invalid.peek().is_none_or(|refused| refused.0 >= span.end)
            && first >= bound.max(closed)
            && column.nulls.len() <= slot.rows.start + span.start
            && times.is_sorted()
        {
            judgement.greatest = if follows_rows { greatest.max(last) } else { greatest };
            return;
        }
        for (row, &time) in span.zip(times) {
            let refusal = invalid.next_if(|refused| refused.0 == row);
            if column.is_null(slot.rows.start + row) {
                slot.refused.push((row, Refusal::NoTime));
            } else if let Some(refusal) = refusal {
                slot.refused.push(refusal);
            } else if time < bound && self.source.lateness.is_some() {
                slot.late.push(row);
            } else if time < bound {
                slot.refused.push((row, Refusal::OutOfOrder(greatest)));
            } else {
                if time < closed {
                    slot.late.push(row);
                    judgement.is_behind = true;
                }
                if time > greatest && follows_rows {
                    greatest = time;
                    bound = self.source.bound(time);
                }
            }
        }
        judgement.greatest = greatest;
    }
}
