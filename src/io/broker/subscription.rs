//! Input from a broker. A thread receives blocks of messages, and the run goes through them and knows its place.

use std::cell::{RefCell, RefMut};
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use super::fetcher::{Channels, Counts, Fetcher};
use super::{Block, Broker, Place};
use crate::Result;
use crate::io::failed;
use crate::io::interrupt::is_interrupted;
use crate::io::limits::live_input::INTERRUPT_POLL;

/// Where a subscription begins.
pub enum Start {
    First,
    /// After the messages that are there now.
    New,
    At(Place),
}

pub enum Arrival {
    /// If an earlier run read a part of it, this many of its bytes are left.
    Message {
        left: Option<usize>,
    },
    Silence,
    End,
}

/// A handle that the run and its reader share.
#[derive(Clone)]
pub struct Subscription {
    pub broker: Arc<dyn Broker>,
    cursor: Rc<RefCell<Cursor>>,
}

pub struct Cursor {
    /// Whether the input ends when there is no backlog.
    once: bool,
    warn: fn(&str),
    counts: Arc<Counts>,
    /// `None` before the start.
    channels: Option<Channels>,
    /// Why reading has stopped.
    failure: Option<String>,
    block: Block,
    /// The index in the block of the next message.
    index: usize,
    /// The current message's sequence number, or 0, and its bytes in the block.
    pub sequence: u64,
    current: Range<usize>,
    pub place: Place,
    pub received: u64,
    pub bytes: u64,
    /// Messages of a signal that were not whole records.
    pub incomplete: u64,
}

impl Subscription {
    /// Nothing is read before [`Subscription::start`].
    pub fn new(broker: Arc<dyn Broker>, once: bool, warn: fn(&str)) -> Self {
        let cursor = Cursor {
            once,
            warn,
            counts: Arc::new(Counts::new()),
            channels: None,
            failure: None,
            block: Block::default(),
            index: 0,
            sequence: 0,
            current: 0..0,
            place: Place::default(),
            received: 0,
            bytes: 0,
            incomplete: 0,
        };
        Self { broker, cursor: Rc::new(cursor.into()) }
    }

    pub fn cursor(&self) -> RefMut<'_, Cursor> {
        self.cursor.borrow_mut()
    }

    /// For a reader that changes itself while it looks at a message.
    pub fn shared(&self) -> Rc<RefCell<Cursor>> {
        self.cursor.clone()
    }

    /// A fault of this first connection is an error, since it is most likely a mistake.
    pub fn start(&self, start: Start) -> Result<()> {
        self.cursor().start(self.broker.clone(), start).map_err(|cause| failed("read", self.broker.name(), cause))
    }
}

impl Cursor {
    fn start(&mut self, broker: Arc<dyn Broker>, start: Start) -> io::Result<()> {
        let skips_backlog = matches!(start, Start::New);
        if let Start::At(place) = start {
            self.place = place;
        }
        let consumer = broker.consumer(&mut self.place, skips_backlog)?;
        self.channels = Some(Fetcher::start(broker, consumer, self.place.clone(), self.counts.clone(), self.warn)?);
        Ok(())
    }

    /// Moves to the next message. It waits for this long, or while there is a backlog for as long as a run may be
    /// kept waiting, so that a backlog is read in whole batches.
    #[inline]
    pub fn advance(&mut self, wait: impl FnOnce() -> Duration) -> io::Result<Arrival> {
        if self.index == self.block.ends.len()
            && let Some(lack) = self.next_block(wait())?
        {
            return Ok(lack);
        }
        let start = self.index.checked_sub(1).map_or(0, |last| self.block.ends[last].1);
        let (sequence, end) = self.block.ends[self.index];
        let left = (self.place.left > 0 && self.place.next == sequence).then_some(self.place.left as usize);
        self.index += 1;
        self.sequence = sequence;
        self.current = start..end;
        self.keep(0);
        Ok(Arrival::Message { left })
    }

    /// Returns the reason if there is none.
    fn next_block(&mut self, wait: Duration) -> io::Result<Option<Arrival>> {
        let has_backlog = self.counts.backlog() > 0;
        // The broker keeps what has not been read.
        if is_interrupted() || (self.once && !has_backlog) {
            return Ok(Some(Arrival::End));
        }
        let channels = self.channels.as_ref().expect("a subscription is started before it is read");
        let (block, time) = match channels.full.recv_timeout(if has_backlog { INTERRUPT_POLL } else { wait }) {
            Ok(arrived) => arrived.inspect_err(|cause| self.failure = Some(cause.to_string()))?,
            Err(RecvTimeoutError::Timeout) => return Ok(Some(Arrival::Silence)),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(io::Error::other(self.failure.as_deref().unwrap_or("reading has stopped")));
            }
        };
        self.received += block.ends.len() as u64;
        self.bytes += block.bytes.len() as u64;
        self.counts.begun.store(self.received, SeqCst);
        self.counts.publish();
        self.place.time = time;
        self.index = 0;
        self.block = block;
        let _ = channels.room.send(());
        Ok(None)
    }

    #[inline]
    pub fn message(&self) -> &[u8] {
        &self.block.bytes[self.current.clone()]
    }

    /// Records that this many bytes of the current message are still to be read.
    #[inline]
    pub fn keep(&mut self, left: usize) {
        if self.sequence > 0 {
            self.place.next = self.sequence + u64::from(left == 0);
            self.place.left = left as u64;
        }
    }

    /// Waits for this long for a message of a signal, unless one is under way. Returns whether a read would now wait.
    pub fn is_silent(&mut self, record_bytes: usize, wait: Duration) -> io::Result<bool> {
        while self.current.is_empty() {
            match self.advance(|| wait)? {
                Arrival::Message { left } => self.begin_records(record_bytes, left),
                lack => return Ok(matches!(lack, Arrival::Silence)),
            }
        }
        Ok(false)
    }

    fn begin_records(&mut self, record_bytes: usize, left: Option<usize>) {
        let length = self.current.len();
        self.current.start = self.current.end - left.unwrap_or(length).min(length);
        if !self.current.len().is_multiple_of(record_bytes) {
            self.current = 0..0;
            self.incomplete += 1;
            metrics::counter!("ringmill_broker_lost_total", "cause" => "incomplete").increment(1);
            if self.incomplete == 1 {
                (self.warn)(&format!(
                    "losing messages that are not whole records of {record_bytes} bytes, first number {}, which has \
                     {length} (check the format and the channels)",
                    self.sequence
                ));
            }
        }
        self.keep(self.current.len());
    }

    /// Reads a signal as [`io::Read`] does. It waits for the first record only, and then gives all that have arrived.
    pub fn read(&mut self, record_bytes: usize, room: &mut [u8]) -> io::Result<usize> {
        while self.is_silent(record_bytes, INTERRUPT_POLL)? {}
        let mut filled = 0;
        while !self.current.is_empty() && filled < room.len() {
            let length = io::Read::read(&mut self.message(), &mut room[filled..])?;
            filled += length;
            self.current.start += length;
            self.keep(self.current.len());
            // An error ends the input, and the next read meets that.
            if filled < room.len() && self.is_silent(record_bytes, Duration::ZERO).is_err() {
                break;
            }
        }
        Ok(filled)
    }

    pub fn backlog(&self) -> u64 {
        self.counts.backlog() + (self.block.ends.len() - self.index) as u64
    }

    /// Whether the broker is known to have nothing more.
    pub fn is_caught_up(&self) -> bool {
        !self.counts.is_down.load(SeqCst) && self.backlog() == 0
    }

    pub fn expired(&self) -> u64 {
        self.counts.expired.load(Relaxed)
    }

    pub fn reconnections(&self) -> u64 {
        self.counts.reconnections.load(Relaxed)
    }
}
