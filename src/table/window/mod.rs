//! The host's half of a window: merges summaries by key and pane, and closes windows in order.

mod aggregation;
mod closing;
mod frame;
mod grid;
mod grouping;
mod groups;
pub mod key;
mod memory;
mod saved;
mod sessions;
mod shards;
mod summary;
mod unclosed;

pub use aggregation::{Aggregation, Reader, Reading, Summaries};
pub use frame::Frame;
pub use grid::{Axis, Grid, Pane};
pub use grouping::Grouping;
pub use summary::{
    Counting, Finalizer, Fold, PickedRow, Scalar, ScalarRef, Sketch, SketchKind, SortedValues, Summary, two_sum,
};
pub use unclosed::OpenWindows;

use std::collections::BTreeMap;

use super::Type;
use super::program::Vector;
use crate::Result;
use crate::error::error;
use groups::{Groups, KEYS_AT_ONCE, NONE};
use sessions::OpenSessions;

pub struct Windows {
    grouping: Grouping,
    groups: Groups,
    /// If these are sessions, they take the place of the groups.
    sessions: Option<OpenSessions>,
    /// The groups of each pane that no closed window holds yet.
    open: BTreeMap<Pane, Vec<u32>>,
    /// The keys with rows in window `next`, in order, as far as its panes have been queued.
    active: Vec<u32>,
    next: i128,
    /// No queued group goes before this window has closed.
    next_to_go: i64,
    /// Whether window `next` has the same panes as the one before it, as far as they have been queued.
    is_steady: bool,
    /// The aggregates of such windows.
    steady: Option<Vec<Vector>>,
    /// The columns of the active keys, from when they have outlasted a window until they change.
    active_columns: Option<Vec<Vector>>,
    has_new_keys: bool,
    /// Rows added so far, by which windows of rows go.
    pub rows: i64,
    /// What new groups have taken since memory was last checked.
    unchecked: usize,
    /// The most bytes that one group's key and texts have had.
    widest: usize,
    /// The most that one group's summaries have taken on the heap.
    largest: usize,
    /// Whether some result is a text.
    keeps_text: bool,
    /// Whether some summary can grow as rows are added, other than by being such a text.
    grows: bool,
    /// How many threads may add rows at once.
    most_threads: usize,
    encoded: key::Encoded,
}

impl Windows {
    pub fn new(grouping: &Grouping) -> Self {
        let aggregation = &grouping.aggregation;
        Self {
            grouping: grouping.clone(),
            groups: Groups::new(aggregation, grouping.grid.size > grouping.grid.slide),
            sessions: OpenSessions::of(grouping),
            open: BTreeMap::new(),
            active: Vec::new(),
            next: 0,
            next_to_go: i64::MIN,
            is_steady: false,
            steady: None,
            active_columns: None,
            has_new_keys: true,
            rows: 0,
            unchecked: 0,
            widest: 0,
            largest: 0,
            keeps_text: aggregation.types().any(Type::is_text),
            grows: aggregation.folds.iter().any(|fold| fold.picks_row() || fold.needs_values()),
            most_threads: *shards::MERGE_THREADS,
            encoded: Default::default(),
        }
    }

    pub fn axis(&self) -> Axis {
        self.grouping.grid.axis
    }

    /// Where the first window that has rows ends, if these are windows of time.
    pub fn next_end_in_time(&self) -> Option<i128> {
        if let Some(sessions) = &self.sessions {
            return sessions.next_end();
        }
        let grid = Some(self.grouping.grid).filter(|grid| grid.axis == Axis::Time)?;
        let next = if self.active.is_empty() { grid.first_window(*self.open.first_key_value()?.0) } else { self.next };
        Some(grid.start(next) + i128::from(grid.size))
    }

    fn error(&self, message: String) -> crate::Error {
        let error = error!(Operator, "{message}");
        match self.grouping.stage {
            Some(stage) => error.in_stage(stage, "window"),
            None => error,
        }
    }

    /// For each row that has a pane, finds the group whose key is that row of `keys`. `add_to` is then given the row,
    /// and each fold in turn with its place and the group's summary.
    #[inline]
    pub fn add(
        &mut self,
        keys: &[&Vector],
        panes: impl ExactSizeIterator<Item = Pane>,
        add_to: impl Fn(usize, usize, Fold, &mut Summary) + Sync,
    ) -> Result<()> {
        let rows = panes.len();
        if self.sessions.is_some() {
            return self.add_to_sessions(keys, rows, add_to);
        }
        let threads = self.threads_for(rows);
        if threads > 1 {
            return self.add_in_shards(threads, keys, &panes.collect::<Vec<_>>(), add_to);
        }
        self.find_groups(keys, panes, |windows, row, group, key_bytes| {
            let before = windows.grows.then(|| windows.groups.heap_bytes(group));
            windows.groups.add(group, |place, fold, own| add_to(row, place, fold, own));
            if let Some(before) = before {
                windows.count_growth(before, windows.groups.heap_bytes(group))?;
            }
            if windows.keeps_text {
                windows.count_text(key_bytes + windows.groups.text_bytes(group))?;
            }
            Ok(())
        })
    }

    /// Finds or makes the group of each row that lies in a window. `visit` gets the row, the group and its key's length.
    #[inline]
    fn find_groups(
        &mut self,
        keys: &[&Vector],
        mut panes: impl ExactSizeIterator<Item = Pane>,
        mut visit: impl FnMut(&mut Self, usize, u32, usize) -> Result<()>,
    ) -> Result<()> {
        let grid = self.grouping.grid;
        let rows = panes.len();
        let mut encoded = std::mem::take(&mut self.encoded);
        for first in (0..rows).step_by(KEYS_AT_ONCE) {
            encoded.fill(keys, first..rows.min(first + KEYS_AT_ONCE));
            let ids = self.groups.find_keys(encoded.iter());
            for (((key, &id), pane), row) in encoded.iter().zip(&ids).zip(&mut panes).zip(first..) {
                if grid.size < grid.slide && pane.is_second {
                    continue;
                }
                let id = if id == NONE { self.groups.find_or_add_key(key) } else { id };
                let (group, is_new) = self.groups.find_or_add(id, pane);
                if is_new {
                    self.open.entry(pane).or_default().push(group);
                    self.count_group(key.len())?;
                }
                visit(self, row, group, key.len())?;
            }
        }
        self.encoded = encoded;
        Ok(())
    }

    /// Adds the first rows of a segment's outputs.
    pub fn add_rows(&mut self, outputs: &[&Vector], rows: usize) -> Result<()> {
        let grid = self.grouping.grid;
        let aggregation = self.grouping.aggregation.clone();
        let first = self.rows;
        let (keys, values) = outputs.split_at(self.grouping.keys.len());
        let positions = (0..rows).map(|row| match grid.axis {
            Axis::Time => values[aggregation.operands()].ints()[row],
            Axis::Rows => first + row as i64,
            Axis::Whole => 0,
        });
        self.rows += rows as i64;
        self.add(keys, grid.panes(positions), |row, place, fold, own| {
            own.add_row(fold, aggregation.operands_of(place, values), row, first as u64 + row as u64);
        })
    }
}
