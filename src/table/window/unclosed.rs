//! Which windows hold rows and have not closed.

use super::{Axis, OpenSessions, Windows};
use crate::table::Value;

/// Those of one stage.
pub struct OpenWindows {
    /// Counted from 0.
    pub stage: usize,
    pub count: u64,
    /// The `window_start` and `window_end` of the first, and of the last.
    pub first: [Value<'static>; 2],
    pub last: [Value<'static>; 2],
}

impl Windows {
    pub fn open_groups(&self) -> usize {
        self.sessions.as_ref().map_or(self.groups.len(), OpenSessions::len)
    }

    fn open_sessions(&self, sessions: &OpenSessions) -> Option<OpenWindows> {
        let gap = self.grouping.grid.size;
        let spans = || sessions.iter().map(|(_, session)| (session.span.last, session.span.first));
        let bounds = |(last, first): (i64, i64)| [first, last.saturating_add(gap)].map(Value::Timestamp);
        Some(OpenWindows {
            stage: self.grouping.stage.unwrap_or(0),
            count: sessions.len() as u64,
            first: bounds(spans().min()?),
            last: bounds(spans().max()?),
        })
    }

    pub fn open_windows(&self) -> Option<OpenWindows> {
        if let Some(sessions) = &self.sessions {
            return self.open_sessions(sessions);
        }
        let grid = self.grouping.grid;
        let queued = self.active.iter().flat_map(|&key| self.groups.queue(key)).flatten();
        let under_way = queued.map(|group| self.groups.get(group).1.last).max().map(|last| (self.next, last));
        let waiting = self.open.keys().map(|&pane| (grid.first_window(pane), pane.last));
        // Both ends of these spans of windows only grow, and neighbours may overlap.
        let mut spans = under_way.into_iter().chain(waiting).peekable();
        let first = spans.peek()?.0;
        let mut uncounted = first;
        let mut count = 0;
        for (from, to) in spans {
            let end = uncounted.max(i128::from(to) + 1);
            count += (end - uncounted.max(from)).max(0);
            uncounted = end;
        }
        let bounds = |window| match (grid.axis, grid.bounds(window)) {
            (Axis::Time, Some(bounds)) => bounds.map(Value::Timestamp),
            (Axis::Rows, Some(bounds)) => bounds.map(Value::I64),
            _ => [Value::Null; 2],
        };
        Some(OpenWindows {
            stage: self.grouping.stage.unwrap_or(0),
            count: count.try_into().unwrap_or(u64::MAX),
            first: bounds(first),
            last: bounds(uncounted - 1),
        })
    }
}
