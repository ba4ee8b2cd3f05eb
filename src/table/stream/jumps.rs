//! Notices a single row that moves event time so far ahead that its time is likely to be wrong.

use std::ops::Range;

use super::pending::PendingSlot;
use crate::limits::{FAR_JUMP_NANOS, MAX_JUMP_NOTES, NEAR_JUMP_NANOS};
use crate::table::Value;
use crate::table::compile::SourcePlan;

#[derive(Clone, Copy)]
struct Jump {
    /// Among all rows fed, from 0.
    row: u64,
    /// The greatest time before that row, or `i64::MIN` for the first.
    from: i64,
    to: i64,
}

pub struct TimeJumps {
    lateness: u64,
    /// That of the last row, if the next is to show whether it matters.
    pending: Option<Jump>,
    told: usize,
    /// The notes that nobody has taken yet.
    pub notes: Vec<String>,
}

impl TimeJumps {
    pub fn new(lateness: u64) -> Self {
        Self { lateness, pending: None, told: 0, notes: Vec::new() }
    }

    fn exceeds(&self, from: i64, to: i64, margin: u64) -> bool {
        to > from && to.abs_diff(from) > self.lateness.saturating_add(margin)
    }

    /// The next row is another sender's, so it shows nothing about the last.
    pub fn forget_last_row(&mut self) {
        self.pending = None;
    }

    /// These rows of the slot took the greatest time from `before` to `after`.
    pub fn watch(&mut self, slot: &PendingSlot, rows: Range<usize>, source: &SourcePlan, before: i64, after: i64) {
        let last_two = rows.start.max(rows.end.saturating_sub(2))..rows.end;
        // Most slots need no second pass: a near jump is told only for a late row, here or first in the next slot.
        let ends_level = || match slot.times(source, last_two.clone()).collect::<Vec<_>>()[..] {
            [(_, earlier), (_, last)] => !self.exceeds(earlier, last, NEAR_JUMP_NANOS),
            _ => false,
        };
        let may_jump = self.exceeds(before, after, FAR_JUMP_NANOS)
            || (self.exceeds(before, after, NEAR_JUMP_NANOS) && !(slot.late.is_empty() && ends_level()));
        if self.pending.is_none() && !may_jump {
            return;
        }
        let mut greatest = before;
        for (row, time) in slot.times(source, rows) {
            if let Some(jump) = self.pending.take()
                && self.exceeds(time, jump.to, NEAR_JUMP_NANOS)
                && !self.exceeds(time, jump.from, 0)
            {
                self.tell(jump);
            }
            let jump = Jump { row: slot.rows_before + row as u64, from: greatest, to: time };
            if greatest != i64::MIN && self.exceeds(greatest, time, FAR_JUMP_NANOS) {
                self.tell(jump);
            } else if self.exceeds(greatest, time, NEAR_JUMP_NANOS) {
                self.pending = Some(jump);
            }
            greatest = greatest.max(time);
        }
    }

    fn tell(&mut self, jump: Jump) {
        if self.told == MAX_JUMP_NOTES {
            return;
        }
        self.told += 1;
        let from = if jump.from == i64::MIN { String::new() } else { format!(" from {}", Value::Timestamp(jump.from)) };
        self.notes.push(format!(
            "row {} alone moved event time{from} to {}, so rows before {} now join no window. If its time is wrong, \
             keep such rows out with the input's `valid`, an SQL test that may compare the time with now()",
            jump.row + 1,
            Value::Timestamp(jump.to),
            Value::Timestamp(jump.to.saturating_sub_unsigned(self.lateness))
        ));
    }
}
