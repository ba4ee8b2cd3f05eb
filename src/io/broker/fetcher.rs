//! The thread that reads from a broker, a bounded number of blocks ahead of the run.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Instant;

use super::link::Link;
use super::{Block, Broker, Consumer, Fault, Place};
use crate::io::limits::brokers::{BACKLOG_EVERY, BLOCKS};

/// Blocks come each with the time of the place after it, and the run makes room for another as it begins each.
/// They are not used again, since in time every one would have the size of the largest.
pub struct Channels {
    pub full: Receiver<io::Result<(Block, u64)>>,
    pub room: Sender<()>,
}

/// What the thread and the run tell each other.
pub struct Counts {
    /// The messages in the blocks that the run has begun, and those together with all that are known to follow.
    pub begun: AtomicU64,
    known: AtomicU64,
    pub expired: AtomicU64,
    pub is_down: AtomicBool,
    pub reconnections: AtomicU64,
    /// The sum over all subscriptions, and this one's part of it.
    backlog: metrics::Gauge,
    published: AtomicU64,
}

impl Counts {
    pub fn new() -> Self {
        Self {
            begun: 0.into(),
            known: 0.into(),
            expired: 0.into(),
            is_down: false.into(),
            reconnections: 0.into(),
            backlog: metrics::gauge!("ringmill_broker_backlog"),
            published: 0.into(),
        }
    }

    pub fn backlog(&self) -> u64 {
        self.known.load(SeqCst).saturating_sub(self.begun.load(SeqCst))
    }

    pub fn publish(&self) {
        let backlog = self.backlog();
        self.backlog.increment(backlog as f64 - self.published.swap(backlog, SeqCst) as f64);
    }
}

pub struct Fetcher {
    broker: Arc<dyn Broker>,
    place: Place,
    counts: Arc<Counts>,
    received: u64,
    /// When the backlog was last learned, or `None` if that was before this connection.
    counted_at: Option<Instant>,
    warn: fn(&str),
}

impl Fetcher {
    pub fn start(
        broker: Arc<dyn Broker>,
        mut consumer: Box<dyn Consumer>,
        place: Place,
        counts: Arc<Counts>,
        warn: fn(&str),
    ) -> io::Result<Channels> {
        let mut fetcher = Self { broker, place, counts, received: 0, counted_at: None, warn };
        fetcher.count(consumer.backlog()?);
        let link = Link::new(fetcher.broker.name(), consumer, warn);
        let (filled, full) = channel();
        let (room, places) = channel();
        (0..BLOCKS).for_each(|_| _ = room.send(()));
        let fetch = move || {
            if let Err(cause) = fetcher.run(link, &places, &filled) {
                let _ = filled.send(Err(cause));
            }
        };
        std::thread::Builder::new().name("ringmill-consumer".into()).spawn(fetch)?;
        Ok(Channels { full, room })
    }

    /// Returns when the run has ended.
    fn run(
        mut self,
        mut link: Link<Box<dyn Consumer>>,
        places: &Receiver<()>,
        filled: &Sender<io::Result<(Block, u64)>>,
    ) -> io::Result<()> {
        let mut spare = None;
        loop {
            let mut block = match spare.take().map_or_else(|| places.recv_timeout(BACKLOG_EVERY), Ok) {
                Ok(()) => Some(Block::default()),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
            let connect = |this: &mut Self| this.broker.consumer(&mut this.place, false);
            let done =
                link.attempt(&mut self, connect, |consumer, this| this.fetch(&mut **consumer, block.as_mut()))?;
            if done.is_none() {
                self.counted_at = None;
            }
            if self.counts.is_down.swap(done.is_none(), SeqCst) && done.is_some() {
                self.counts.reconnections.fetch_add(1, Relaxed);
            }
            match block {
                Some(block) if done.is_some() && !block.ends.is_empty() => {
                    _ = filled.send(Ok((block, self.place.time)))
                }
                unused => spare = unused.map(drop),
            }
        }
    }

    /// With no block to fill, it only keeps the backlog up to date.
    fn fetch(&mut self, consumer: &mut dyn Consumer, block: Option<&mut Block>) -> Result<(), Fault> {
        // Messages that were counted may have been deleted since.
        let is_doubtful = block.is_none() || self.counts.backlog() > 0;
        if self.counted_at.is_none_or(|at| is_doubtful && at.elapsed() >= BACKLOG_EVERY) {
            self.count(consumer.backlog()?);
        }
        let Some(block) = block else { return Ok(()) };
        consumer.receive(block, &mut self.place)?;
        if !block.ends.is_empty() {
            self.received += block.ends.len() as u64;
            self.count(block.backlog);
            metrics::counter!("ringmill_broker_received_total").increment(block.ends.len() as u64);
        }
        if block.expired > 0 {
            self.count_expired(block.expired);
        }
        Ok(())
    }

    fn count(&mut self, backlog: u64) {
        self.counts.known.store(self.received + backlog, SeqCst);
        self.counts.publish();
        self.counted_at = Some(Instant::now());
    }

    fn count_expired(&self, messages: u64) {
        metrics::counter!("ringmill_broker_lost_total", "cause" => "expired").increment(messages);
        if self.counts.expired.fetch_add(messages, Relaxed) == 0 {
            (self.warn)(&format!(
                "up to {messages} messages of {} were deleted before they were read (raise the stream's limits on age \
                 and size)",
                self.broker.name()
            ));
        }
    }
}
