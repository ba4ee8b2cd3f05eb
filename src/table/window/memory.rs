//! Keeps open groups within `max_groups` and the process's memory, since a failed allocation aborts it.

use super::{OpenSessions, Windows};
use crate::Result;
use crate::limits::{
    GROUP_BYTES_UNCHECKED, GROUP_HEADROOM_BYTES, MAX_TEXT_HEADROOM_BYTES, SNAPSHOT_COPIES, TEXTS_UNDER_WAY, has_room,
};

const APPROXIMATE: &str =
    ". DISTINCT and exact quantiles keep every value, which `approx_count_distinct` and `approx_quantile` do not";

impl Windows {
    /// What messages call the groups, and how to have fewer.
    fn name_and_remedy(&self) -> (&str, &str) {
        if self.sessions.is_some() {
            return ("sessions", "use fewer or shorter keys, a shorter gap or less lateness");
        }
        ("pairs of key and pane", "use fewer or shorter keys, a longer slide or less lateness")
    }

    /// To be called for each new group.
    pub(super) fn count_group(&mut self, key_bytes: usize) -> Result<()> {
        let most = self.grouping.max_groups;
        if self.open_groups() > most {
            let (groups, fewer) = self.name_and_remedy();
            return Err(self.error(format!("over {most} {groups} are open: raise `max_groups`, or {fewer}")));
        }
        self.unchecked += self.groups.bytes_each();
        self.count_text(key_bytes)
    }

    /// To be called with the length of a group's key and texts, whenever they may have grown.
    pub(super) fn count_text(&mut self, bytes: usize) -> Result<()> {
        self.widest = self.widest.max(bytes);
        self.count_bytes(bytes)
    }

    /// To be called with what a group's summaries took on the heap before they were added to, and what they take now.
    #[inline]
    pub(super) fn count_growth(&mut self, before: usize, now: usize) -> Result<()> {
        if now <= before {
            return Ok(());
        }
        self.largest = self.largest.max(now);
        self.count_bytes(now - before)
    }

    /// Counts memory that has just been taken, or is about to be.
    pub(super) fn count_bytes(&mut self, bytes: usize) -> Result<()> {
        self.unchecked += bytes;
        if self.unchecked <= GROUP_BYTES_UNCHECKED {
            return Ok(());
        }
        self.unchecked = 0;
        let under_way = GROUP_HEADROOM_BYTES + self.widest.saturating_mul(TEXTS_UNDER_WAY).min(MAX_TEXT_HEADROOM_BYTES);
        // The tables may double next, and so may the longest list of values.
        let doubling = self.open_groups() * self.groups.bytes_each() + 2 * self.largest;
        self.require_room(doubling + under_way + bytes, "more")
    }

    pub fn require_room_to_save(&self) -> Result<()> {
        let bytes = self.sessions.as_ref().map_or_else(|| self.groups.saved_bytes(), OpenSessions::saved_bytes);
        if bytes <= GROUP_BYTES_UNCHECKED {
            Ok(())
        } else {
            self.require_room(SNAPSHOT_COPIES * bytes, "a snapshot of them")
        }
    }

    fn require_room(&self, bytes: usize, purpose: &str) -> Result<()> {
        if has_room(bytes) {
            return Ok(());
        }
        let or_less = if self.grouping.aggregation.lists.is_empty() { "" } else { APPROXIMATE };
        let (groups, fewer) = self.name_and_remedy();
        Err(self.error(format!(
            "{} {groups} are open, and there is no memory for {purpose}: give the process more, or {fewer}{or_less}",
            self.open_groups()
        )))
    }
}
