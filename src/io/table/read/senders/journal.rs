//! What the senders have done since the last chunk, and up to which moment all that they sent has been read.

use std::ops::Range;
use std::time::Instant;

use crate::io::limits::live_input::{LISTENER_DELAY, MAX_BYTES_AHEAD, PIECE_OVERHEAD_BYTES};
use crate::table::{Arrivals, SenderId};

pub struct Journal {
    arrivals: Arrivals,
    next_id: SenderId,
    /// The next moment to catch up with, and what has been read since.
    mark: Instant,
    bytes_since_mark: usize,
}

impl Journal {
    pub fn new(now: Instant) -> Self {
        Self { arrivals: Arrivals::default(), next_id: 0, mark: now, bytes_since_mark: 0 }
    }

    pub fn take(&mut self) -> Arrivals {
        std::mem::take(&mut self.arrivals)
    }

    pub fn join(&mut self, name: String) -> SenderId {
        self.next_id += 1;
        self.arrivals.joined.push((self.next_id, name));
        self.next_id
    }

    pub fn add_rows(&mut self, sender: SenderId, rows: Range<usize>) {
        match self.arrivals.runs.last_mut() {
            _ if rows.is_empty() => {}
            Some((last, run)) if *last == sender => run.end = rows.end,
            _ => self.arrivals.runs.push((sender, rows)),
        }
    }

    pub fn leave(&mut self, sender: SenderId) {
        self.arrivals.left.push(sender);
    }

    /// Health checks may connect for weeks before the first chunk, and must leave nothing behind.
    pub fn leave_without_rows(&mut self, sender: SenderId) {
        match self.arrivals.joined.iter().rposition(|(id, _)| *id == sender) {
            Some(place) => drop(self.arrivals.joined.remove(place)),
            None => self.leave(sender),
        }
    }

    /// Counts a piece. A listener that is never without one has still caught up once it has read all that was ahead.
    pub fn read(&mut self, bytes: usize, now: impl FnOnce() -> Instant) {
        self.bytes_since_mark += bytes + PIECE_OVERHEAD_BYTES;
        if self.bytes_since_mark > MAX_BYTES_AHEAD {
            self.catch_up(now());
        }
    }

    pub fn find_nothing_waiting(&mut self, now: Instant) {
        if now.saturating_duration_since(self.mark) >= LISTENER_DELAY {
            self.catch_up(now);
        }
    }

    pub fn has_caught_up(&self) -> bool {
        self.arrivals.caught_up_to.is_some()
    }

    fn catch_up(&mut self, now: Instant) {
        self.arrivals.caught_up_to = Some(std::mem::replace(&mut self.mark, now));
        self.bytes_since_mark = 0;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_stall_counts_only_once_what_came_during_it_has_been_read() {
        let start = Instant::now();
        let later = start + Duration::from_secs(60);
        let mut journal = Journal::new(start);
        journal.find_nothing_waiting(later);
        assert_eq!(journal.take().caught_up_to, Some(start));
        journal.find_nothing_waiting(later + LISTENER_DELAY / 2);
        journal.read(MAX_BYTES_AHEAD / 2, || later + LISTENER_DELAY);
        assert_eq!(journal.take().caught_up_to, None);
        journal.read(MAX_BYTES_AHEAD / 2, || later + LISTENER_DELAY);
        assert_eq!(journal.take().caught_up_to, Some(later));
    }

    #[test]
    fn a_connection_that_sends_nothing_leaves_no_trace() {
        let mut journal = Journal::new(Instant::now());
        let told = journal.join("told".into());
        journal.take();
        let untold = journal.join("untold".into());
        journal.leave_without_rows(untold);
        journal.leave_without_rows(told);
        let arrivals = journal.take();
        assert_eq!((arrivals.joined.len(), arrivals.left), (0, vec![told]));
    }
}
