//! A clock for each sender of a live stream, and the time up to which they let windows close.
//!
//! Nothing here reads the wall clock: every call that depends on it is told what it shows.

use std::ops::Range;
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use crate::limits::{DEFAULT_IDLE, MAX_BEHIND_NOTES, SENDERS_START_WITHIN};

/// No two senders of a stream ever have the same one.
pub type SenderId = u64;

/// What the senders have done while a batch was gathered.
#[derive(Default)]
pub struct Arrivals {
    /// The new senders, each with what messages call it.
    pub joined: Vec<(SenderId, String)>,
    /// Whose rows the batch has, from its first to its last.
    pub runs: Vec<(SenderId, Range<usize>)>,
    pub left: Vec<SenderId>,
    /// All that had been sent by this moment is in this batch or an earlier one. Silence is measured only up to here,
    /// so that a sender does not count as silent while its rows wait to be read.
    pub caught_up_to: Option<Instant>,
}

struct SenderClock {
    /// Taken by the note that says that the sender is behind.
    name: Option<String>,
    /// The greatest time of its rows, if it has sent any.
    greatest: Option<i64>,
    /// Where it holds the stream until then.
    joined_at: i64,
    /// When it joined, or sent its last row.
    heard_at: Instant,
}

pub struct SenderClocks {
    idle: Option<Duration>,
    senders: HashMap<SenderId, SenderClock>,
    /// The greatest time that any sender has reached, or `i64::MIN`.
    reached: i64,
    began_at: Instant,
    first_row_at: Option<Instant>,
    last_row_at: Instant,
    caught_up_to: Instant,
    /// How long the first row waits for further senders to turn up.
    start_within: Duration,
    /// The number of senders before a restart, until as many are back.
    awaited: usize,
    named: usize,
}

impl SenderClocks {
    /// `may_be_many` says whether senders can come and go.
    pub fn new(idle: Option<Duration>, may_be_many: bool, now: Instant) -> Self {
        let start_within = SENDERS_START_WITHIN.min(idle.unwrap_or(DEFAULT_IDLE));
        Self {
            idle,
            senders: HashMap::new(),
            reached: i64::MIN,
            began_at: now,
            first_row_at: None,
            last_row_at: now,
            caught_up_to: now,
            start_within: if may_be_many { start_within } else { Duration::ZERO },
            awaited: 0,
            named: 0,
        }
    }

    /// What outlasts a restart. Senders come back under other addresses, so only their number is of use.
    pub fn to_numbers(&self) -> [u64; 2] {
        let senders = self.active().max(if self.awaits_return() { self.awaited } else { 0 });
        [self.reached as u64, senders as u64]
    }

    /// Goes on after a restart, for a stream whose clock is at `clock`. The time without a process is no silence.
    pub fn resume(&mut self, [reached, senders]: [u64; 2], clock: i64) {
        self.reached = clock.max(reached as i64);
        self.awaited = senders as usize;
    }

    /// A sender with no row yet holds the stream where the senders with rows have it now. If it held it where other
    /// such senders do, then a series of them could hold it for ever.
    pub fn join(&mut self, joined: Vec<(SenderId, String)>, now: Instant) {
        if joined.is_empty() {
            return;
        }
        let joined_at = self.time_by(|sender| sender.greatest);
        for (id, name) in joined {
            self.senders.insert(id, SenderClock { name: Some(name), greatest: None, joined_at, heard_at: now });
        }
        if self.senders.len() >= self.awaited {
            self.awaited = 0;
        }
    }

    pub fn leave(&mut self, id: SenderId) {
        self.senders.remove(&id);
    }

    /// The greatest time of this sender's rows, or `i64::MIN`.
    pub fn greatest(&self, id: SenderId) -> i64 {
        self.senders.get(&id).and_then(|sender| sender.greatest).unwrap_or(i64::MIN)
    }

    /// The sender has sent rows that are not bad, after which this is its greatest time.
    pub fn hear(&mut self, id: SenderId, greatest: i64, now: Instant) {
        if let Some(sender) = self.senders.get_mut(&id) {
            sender.greatest = Some(greatest);
            sender.heard_at = now;
        }
        self.reached = self.reached.max(greatest);
        self.first_row_at.get_or_insert(now);
        self.last_row_at = now;
    }

    /// See [`Arrivals::caught_up_to`].
    pub fn catch_up(&mut self, moment: Instant) {
        self.caught_up_to = self.caught_up_to.max(moment);
    }

    /// The input was out of reach until now, which may have held up its senders too. So their silence begins anew,
    /// and the wall clock then goes on from where it had taken event time.
    pub fn excuse_silence(&mut self, now: Instant) {
        self.reached = self.reached.max(self.time());
        self.senders.values_mut().for_each(|sender| sender.heard_at = now);
        self.last_row_at = now;
    }

    /// No further sender can turn up.
    pub fn await_no_more(&mut self) {
        self.start_within = Duration::ZERO;
    }

    /// The name for a note about this sender, unless it has had one or there have been enough.
    pub fn name_for_note(&mut self, id: SenderId) -> Option<String> {
        let name = self.senders.get_mut(&id)?.name.take().filter(|_| self.named < MAX_BEHIND_NOTES)?;
        self.named += 1;
        Some(name)
    }

    /// How many senders hold windows open.
    pub fn active(&self) -> usize {
        self.senders.values().filter(|sender| !self.is_silent_since(sender.heard_at)).count()
    }

    /// The greatest time that any sender has reached.
    pub fn reached(&self) -> Option<i64> {
        Some(self.reached).filter(|&time| time != i64::MIN)
    }

    /// How long all senders have been silent beyond `idle`, if they have.
    pub fn idle_for(&self) -> Option<Duration> {
        self.time_since(self.last_row_at).checked_sub(self.idle?)
    }

    /// How far event time may go, or `i64::MIN`. It can be less than it was, whereas the stream's clock never goes back.
    pub fn time(&self) -> i64 {
        self.time_by(|sender| Some(sender.greatest.unwrap_or(sender.joined_at)))
    }

    fn time_by(&self, hold: impl Fn(&SenderClock) -> Option<i64>) -> i64 {
        let is_starting = self.first_row_at.is_some_and(|first| self.time_since(first) < self.start_within);
        if is_starting || self.awaits_return() || self.reached == i64::MIN {
            return i64::MIN;
        }
        let active = self.senders.values().filter(|sender| !self.is_silent_since(sender.heard_at));
        active.filter_map(hold).min().unwrap_or_else(|| {
            let passed = self.idle_for().unwrap_or_default();
            self.reached.saturating_add(passed.as_nanos().try_into().unwrap_or(i64::MAX))
        })
    }

    fn awaits_return(&self) -> bool {
        self.awaited > 0 && !self.is_silent_since(self.began_at)
    }

    fn is_silent_since(&self, moment: Instant) -> bool {
        self.time_since(moment) >= self.idle.unwrap_or(DEFAULT_IDLE)
    }

    fn time_since(&self, moment: Instant) -> Duration {
        self.caught_up_to.saturating_duration_since(moment)
    }
}

#[cfg(test)]
mod tests;
