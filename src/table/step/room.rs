//! Keeps a step's state within `max_groups` and the process's memory, since a failed allocation aborts the process.

use crate::Result;
use crate::error::ensure;
use crate::limits::{GROUP_BYTES_UNCHECKED, GROUP_HEADROOM_BYTES, SNAPSHOT_COPIES, has_room};

pub struct Room {
    /// Such as "the join".
    holder: &'static str,
    /// How to hold less, such as "bound the two times against each other".
    remedy: &'static str,
    max_groups: usize,
    /// What new rows have taken since memory was last checked.
    unchecked: usize,
    /// Of all rows so far, which gives the size of one.
    rows: usize,
    bytes: usize,
}

impl Room {
    pub fn new(holder: &'static str, remedy: &'static str, max_groups: usize) -> Self {
        Self { holder, remedy, max_groups, unchecked: 0, rows: 0, bytes: 0 }
    }

    /// To be called when `rows` more rows, of this many bytes together, have brought the step to `held`.
    pub fn count(&mut self, held: usize, rows: usize, bytes: usize) -> Result<()> {
        let Self { holder, remedy, max_groups, .. } = *self;
        ensure!(held <= max_groups, Operator, "{holder} holds over {max_groups} rows: raise `max_groups`, or {remedy}");
        self.rows = self.rows.saturating_add(rows);
        self.bytes = self.bytes.saturating_add(bytes);
        self.unchecked += bytes;
        if self.unchecked <= GROUP_BYTES_UNCHECKED {
            return Ok(());
        }
        self.unchecked = 0;
        self.require(held, self.bytes_of(held) + GROUP_HEADROOM_BYTES, "more")
    }

    pub fn require_room_to_save(&self, held: usize) -> Result<()> {
        let bytes = self.bytes_of(held);
        if bytes <= GROUP_BYTES_UNCHECKED {
            return Ok(());
        }
        self.require(held, SNAPSHOT_COPIES * bytes, "a snapshot of them")
    }

    fn bytes_of(&self, held: usize) -> usize {
        held * self.bytes.div_ceil(self.rows.max(1))
    }

    fn require(&self, held: usize, bytes: usize, purpose: &str) -> Result<()> {
        let Self { holder, remedy, .. } = self;
        ensure!(
            has_room(bytes),
            Operator,
            "{holder} holds {held} rows, and there is no memory for {purpose}: give the process more, or {remedy}"
        );
        Ok(())
    }
}
