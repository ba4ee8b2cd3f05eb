//! Output to a broker. Results become numbered messages, which a thread publishes until the broker has stored them.
//!
//! With checkpoints, a message is held until a checkpoint has it, and each checkpoint has all those that the broker
//! may lack. So what was published is never computed again, and a run that resumes sends the same bytes under the same
//! ids, however its batches, its clock or its rounding differ.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use super::link::Link;
use super::packing::{Packer, Packing};
use super::{Broker, Message, Producer};
use crate::io::interrupt::Patience;
use crate::io::limits::brokers::{MESSAGE_OVERHEAD_BYTES, OUTBOX_BYTES, PUBLISH_BYTES};
use crate::io::limits::live_input::INTERRUPT_POLL;

/// What a checkpoint keeps of an outbox.
#[derive(Clone)]
pub struct Unsent {
    pub series: u64,
    /// The number of the first payload.
    pub first: u64,
    pub payloads: Vec<bytes::Bytes>,
}

impl Unsent {
    /// For a run that has published nothing.
    pub fn none() -> Self {
        Self { series: fastrand::u64(..), first: 1, payloads: Vec::new() }
    }
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Message>,
    bytes: usize,
}

fn cost(message: &Message) -> usize {
    message.payload.len() + MESSAGE_OVERHEAD_BYTES
}

impl Queue {
    fn push(&mut self, message: Message) {
        self.bytes += cost(&message);
        self.messages.push_back(message);
    }
}

#[derive(Default)]
struct Released {
    queue: Queue,
    failure: Option<String>,
}

#[derive(Default)]
struct Shared {
    released: Mutex<Released>,
    changed: Condvar,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Released> {
        self.released.lock().expect("nothing panics with the lock")
    }

    fn wait<'a>(&self, released: MutexGuard<'a, Released>) -> MutexGuard<'a, Released> {
        self.changed.wait_timeout(released, INTERRUPT_POLL).expect("nothing panics with the lock").0
    }
}

pub struct Outbox {
    packer: Packer,
    series: u64,
    next: u64,
    /// Whether messages wait for a checkpoint.
    holds: bool,
    held: Queue,
    shared: Arc<Shared>,
}

impl Outbox {
    /// Connects. `saved` is given if the run has checkpoints, and is published first.
    pub fn open(
        broker: Arc<dyn Broker>,
        packing: Packing,
        most_records: Option<usize>,
        saved: Option<Unsent>,
        warn: fn(&str),
    ) -> io::Result<Self> {
        let producer = broker.producer()?;
        let packer = Packer::new(packing, most_records, producer.largest_message());
        let holds = saved.is_some();
        let Unsent { series, first, payloads } = saved.unwrap_or_else(Unsent::none);
        let next = first + payloads.len() as u64;
        let shared = Arc::<Shared>::default();
        for (number, payload) in (first..).zip(payloads) {
            shared.lock().queue.push(Message { series, number, payload });
        }
        let link = Link::new(broker.name(), producer, warn);
        let own = shared.clone();
        let publish = move || {
            let outcome = publish(&*broker, link, &own);
            own.lock().failure = outcome.err().map(|cause| cause.to_string());
            own.changed.notify_all();
        };
        std::thread::Builder::new().name("ringmill-producer".into()).spawn(publish)?;
        Ok(Self { packer, series, next, holds, held: Queue::default(), shared })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.packer.pack(bytes, |payload| {
            self.held.push(Message { series: self.series, number: self.next, payload });
            self.next += 1;
        })?;
        if self.holds { Ok(()) } else { self.release() }
    }

    /// What the messages take that wait for a checkpoint.
    pub fn held_bytes(&self) -> usize {
        self.held.bytes
    }

    /// How many messages the broker may lack.
    pub fn unsent_messages(&self) -> usize {
        self.shared.lock().queue.messages.len() + self.held.messages.len()
    }

    pub fn unsent(&self) -> Unsent {
        let released = self.shared.lock();
        let messages = released.queue.messages.iter().chain(&self.held.messages);
        let payloads: Vec<_> = messages.map(|message| message.payload.clone()).collect();
        Unsent { series: self.series, first: self.next - payloads.len() as u64, payloads }
    }

    /// Lets the held messages go, and waits while too many are under way.
    pub fn release(&mut self) -> io::Result<()> {
        let mut released = self.shared.lock();
        std::mem::take(&mut self.held).messages.into_iter().for_each(|message| released.queue.push(message));
        drop(released);
        self.shared.changed.notify_all();
        // After Ctrl-C little more can come, and the last checkpoint will keep it.
        if self.holds && crate::io::interrupt::is_interrupted() { Ok(()) } else { self.wait_for(OUTBOX_BYTES) }
    }

    /// Waits until the broker has stored all that was released.
    pub fn settle(&self) -> io::Result<()> {
        self.wait_for(0)
    }

    /// If Ctrl-C ends the wait, that is an error only where no checkpoint has the messages.
    fn wait_for(&self, most_bytes: usize) -> io::Result<()> {
        let mut patience = Patience::default();
        let mut released = self.shared.lock();
        loop {
            if let Some(failure) = &released.failure {
                return Err(io::Error::other(failure.clone()));
            }
            let bytes = released.queue.bytes;
            if bytes <= most_bytes || (self.holds && patience.has_run_out()) {
                return Ok(());
            }
            if patience.has_run_out() {
                let messages = released.queue.messages.len();
                let lost = format!("interrupted before it had stored the last {messages} messages");
                released.failure = Some(lost + ", which --checkpoint would have kept");
                continue;
            }
            released = self.shared.wait(released);
            if released.queue.bytes < bytes {
                patience = Patience::default();
            }
        }
    }
}

/// Returns when the outbox has gone.
fn publish(broker: &dyn Broker, mut link: Link<Box<dyn Producer>>, shared: &Arc<Shared>) -> io::Result<()> {
    let published = metrics::counter!("ringmill_broker_published_total", "address" => broker.name().to_owned());
    while Arc::strong_count(shared) > 1 {
        let mut released = shared.lock();
        if released.queue.messages.is_empty() {
            released = shared.wait(released);
        }
        let mut messages = Vec::new();
        let mut bytes = 0;
        while let Some(message) = released.queue.messages.get(messages.len()).filter(|_| bytes < PUBLISH_BYTES) {
            bytes += cost(message);
            messages.push(message.clone());
        }
        drop(released);
        if link.attempt(&mut (), |()| broker.producer(), |producer, ()| producer.publish(&messages))?.is_some() {
            let mut released = shared.lock();
            released.queue.messages.drain(..messages.len());
            released.queue.bytes -= bytes;
            shared.changed.notify_all();
            published.increment(messages.len() as u64);
        }
    }
    Ok(())
}
