//! Brokers as sources and sinks.
//!
//! A kind of broker is one file that implements [`Broker`], [`Consumer`] and [`Producer`], and a line in [`KINDS`].
//! Their methods block, and give up at the first fault. All else is shared: threads, buffers, reconnecting, cutting
//! results into messages, and what a checkpoint keeps.

mod fetcher;
mod link;
mod nats;
mod outbox;
mod packing;
mod subscription;

pub use outbox::{Outbox, Unsent};
pub use packing::Packing;
pub use subscription::{Arrival, Start, Subscription};

use std::sync::Arc;

use bytes::Bytes;

use crate::Result;

type Parse = fn(address: &str) -> Result<Arc<dyn Broker>>;

/// Each scheme of an address, and what reads such an address.
const KINDS: [(&str, Parse); 2] = [("nats://", nats::parse), ("tls://", nats::parse)];

/// One subject or topic of a broker.
pub trait Broker: Send + Sync {
    /// Its address, without any secret.
    fn name(&self) -> &str;

    /// Whether it would be given what is published to the other, which has this name.
    fn hears(&self, other: &str) -> bool;

    /// Connects, to read from this place on. A place with no stream is filled in.
    fn consumer(&self, place: &mut Place, skips_backlog: bool) -> Result<Box<dyn Consumer>, Fault>;

    fn producer(&self) -> Result<Box<dyn Producer>, Fault>;
}

/// One connection that reads.
pub trait Consumer: Send {
    /// Waits briefly, and then fills an empty block with the messages that have arrived. If it succeeds, it moves the
    /// place past them.
    fn receive(&mut self, block: &mut Block, place: &mut Place) -> Result<(), Fault>;

    /// Asks how many messages there are beyond those received.
    fn backlog(&mut self) -> Result<u64, Fault>;
}

/// One connection that writes.
pub trait Producer: Send {
    /// The most bytes in a message's payload.
    fn largest_message(&self) -> usize;

    /// Returns once the broker has stored each message, in order and only once: any of them may have been published
    /// before. With no messages, it keeps the connection alive.
    fn publish(&mut self, messages: &[Message]) -> Result<(), Fault>;
}

/// Why a connection is of no more use, in words that may follow "cannot read ADDRESS: ".
#[derive(Clone, Debug)]
pub enum Fault {
    /// Another connection may do better.
    Passing(String),
    Lasting(String),
}

impl From<Fault> for std::io::Error {
    fn from((Fault::Passing(text) | Fault::Lasting(text)): Fault) -> Self {
        Self::other(text)
    }
}

/// Where a reader stands in a stream.
#[derive(Clone, Default)]
pub struct Place {
    /// Says which messages are read, wherever the broker is.
    pub stream: String,
    /// A time at which that stream existed, in the broker's nanoseconds, to tell it from a later one of its name.
    pub time: u64,
    /// The sequence number of the first message that has not been read to its end.
    pub next: u64,
    /// How many of its bytes are left, or 0 for all of them.
    pub left: u64,
}

/// Messages that arrived together.
#[derive(Default)]
pub struct Block {
    bytes: Vec<u8>,
    /// Each message's sequence number, and where in the bytes it ends.
    ends: Vec<(u64, usize)>,
    /// How many messages there were beyond the last.
    backlog: u64,
    /// At most this many messages before the last were deleted before they could be read.
    expired: u64,
}

impl Block {
    fn push(&mut self, sequence: u64, payload: &[u8]) {
        self.bytes.extend_from_slice(payload);
        self.ends.push((sequence, self.bytes.len()));
    }

    fn is_full(&self) -> bool {
        self.bytes.len() + size_of_val(&self.ends[..]) >= crate::io::limits::brokers::BLOCK_BYTES
    }
}

/// Results to publish. The two numbers together are its id.
#[derive(Clone)]
pub struct Message {
    /// Drawn at random for each output, and kept in its checkpoints.
    pub series: u64,
    pub number: u64,
    pub payload: Bytes,
}

fn kind_of(address: &str) -> Option<Parse> {
    let has_scheme = |scheme: &str| address.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
    KINDS.iter().find(|(scheme, _)| has_scheme(scheme)).map(|&(_, parse)| parse)
}

pub fn is_address(text: &str) -> bool {
    kind_of(text).is_some()
}

/// Reads an address that [`is_address`] has accepted, without connecting.
pub fn parse(address: &str) -> Result<Arc<dyn Broker>> {
    kind_of(address).expect("the address is a broker's")(address)
}

/// The text without the user, password or token of any broker's address in it.
pub fn hide_secrets(text: &str) -> String {
    let hide = |word: &str| {
        let lower = word.to_ascii_lowercase();
        let start = KINDS.iter().filter_map(|(scheme, _)| Some(lower.find(scheme)? + scheme.len())).min();
        match start.zip(word.rfind('@')) {
            Some((start, end)) if start <= end => format!("{}***{}", &word[..start], &word[end..]),
            _ => word.into(),
        }
    };
    text.split_inclusive(char::is_whitespace).map(hide).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn secrets_are_hidden_only_in_brokers_addresses() {
        let hidden = super::hide_secrets("'-i=NATS://me:p@s/s@host/a' tls://token@b\nme@host http://a@b nats://c/d");
        assert_eq!(hidden, "'-i=NATS://***@host/a' tls://***@b\nme@host http://a@b nats://c/d");
    }
}
