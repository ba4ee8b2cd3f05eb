//! The stages that the engine adds to a graph, so that it can run as a chain.
//!
//! Every other stage reads what the one before it wrote. These *tap* the inputs of earlier stages, or their own.

mod twin;

pub use twin::copy_rows;

use super::{Load, RawCall};
use crate::Shape;

/// The size of a packet's records. Each of its parts begins with a new one.
pub const PACKET_RECORD_BYTES: usize = 16;

#[derive(Clone)]
pub struct Tap {
    /// The stage whose input is read. It is not a map, which has no buffer.
    pub stage: usize,
    pub shape: Shape,
    /// How many of its records can wait for the other taps.
    pub queue_records: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Join {
    /// The channels of streams that are in step, side by side. With one tap, it is a copy.
    Zip,
    /// The same for streams of one rate, some of which run ahead of others.
    Queued,
    /// The number of records in each stream, and then the records of each.
    Pack,
    /// One source out of the graph's input: this many records from each step, starting at this word.
    Unpack { records: usize, word: usize },
}

#[derive(Clone)]
pub struct Gather {
    pub join: Join,
    pub taps: Vec<Tap>,
    pub output: Shape,
}

/// The bytes that begin a packet with this many parts.
pub fn counts_bytes(parts: usize) -> usize {
    (4 * parts).next_multiple_of(PACKET_RECORD_BYTES)
}

impl Gather {
    /// No shader of theirs has more loops.
    pub const LOOPS: u64 = 7;

    /// The records that it works on, given those that arrive at each stage.
    pub fn records(&self, arrived: impl Fn(usize) -> usize) -> usize {
        match self.join {
            Join::Zip | Join::Unpack { .. } => arrived(self.taps[0].stage),
            Join::Queued => self.taps.iter().map(|tap| arrived(tap.stage)).max().unwrap_or(0),
            Join::Pack => {
                let bytes = |tap: &Tap| arrived(tap.stage).saturating_mul(tap.shape.record_bytes());
                let parts = self.taps.iter().map(|tap| bytes(tap).div_ceil(PACKET_RECORD_BYTES));
                parts.fold(counts_bytes(self.taps.len()) / PACKET_RECORD_BYTES, usize::saturating_add)
            }
        }
    }

    /// Where a tap's queue starts in the state. Two words for each tap come first.
    pub fn queue_at(&self, index: usize) -> usize {
        let queues = self.taps[..index].iter().map(|tap| tap.queue_records.saturating_mul(tap.shape.record_words()));
        queues.fold(2 * self.taps.len(), usize::saturating_add)
    }

    pub fn cost(&self, load: Load) -> u64 {
        let per_tap = 2 + load.strides(1);
        let copying = |tap: &Tap| load.strides(load.records.saturating_mul(tap.shape.channels())) + per_tap;
        let queueing = |tap: &Tap| load.strides(load.records.min(tap.queue_records) * tap.shape.record_words());
        let own: u64 = match self.join {
            Join::Zip => self.taps.iter().map(copying).sum(),
            Join::Queued => self.taps.iter().map(|tap| copying(tap) + queueing(tap) + 2 * per_tap).sum(),
            Join::Pack => load.strides(4 * load.records) + 2 * per_tap * self.taps.len() as u64,
            Join::Unpack { records, .. } => load.strides(load.records.saturating_mul(records * self.output.channels())),
        };
        own + Self::LOOPS
    }

    pub(super) fn run(&self, call: RawCall<'_>) -> usize {
        twin::run(self, call)
    }
}
