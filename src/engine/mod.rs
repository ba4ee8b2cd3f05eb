//! A running stream: a pipeline on a back end, with a producer and a consumer.

mod auto;
mod consumer;
mod control;
mod counters;
mod graph;
mod neighbours;
mod open;
mod options;
mod producer;
mod received;
mod selection;
mod slot_reader;
mod slot_writer;
mod snapshot;
#[allow(dead_code, reason = "only the bindings go in steps")]
mod stepwise;
mod stopwatch;
pub mod stored;
#[cfg(test)]
mod tests;
mod together;
mod tuned;
mod wait;

pub use auto::Decision;
pub use consumer::{Chunk, Consumer};
pub use control::{Control, Stats};
pub use graph::GraphEngine;
pub use options::Options;
pub use producer::{Producer, Pushed, Reservation};
pub use received::Received;
pub use snapshot::Snapshot;
pub use together::Pipelines;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use crate::backend::{Launch, Started};
use crate::error::error;
use crate::limits::{MAX_COPIERS, cores};
use crate::ring::{Copiers, Descriptor, Ends};
use crate::{Backend, Pipeline, Record, Result};
use control::Shared;
use slot_reader::SlotReader;
use slot_writer::{ParkedWriter, SlotWriter};

/// One stream through one [`Pipeline`].
///
/// Use it from one thread, where no call can deadlock on a full ring, or [`split`](Engine::split) it.
pub struct Engine<In, Out> {
    producer: Producer<In>,
    pub(crate) consumer: Consumer<Out>,
}

impl<In: Record, Out: Record> Engine<In, Out> {
    /// Starts a stream with every choice automatic. [`Options`] makes the choices yours.
    pub fn open(pipeline: &Pipeline<In, Out>) -> Result<Self> {
        Options::new().open(pipeline)
    }

    fn new(
        started: Started,
        stall_timeout: Duration,
        auto_mode: Option<auto::AutoMode>,
        resumes: Option<&Snapshot>,
    ) -> Self {
        let Started { driver, status, layout, ends: Ends { ring, writer, reader }, info, .. } = started;
        tracing::info!(backend = %info.backend, adapter = %info.adapter, because = %info.backend_reason, mode = %status.mode(), memory = %info.memory, info.lanes, "opened");
        info.notes.iter().for_each(|note| tracing::info!("{note}"));
        let slot_writer = SlotWriter::new(writer, &layout, &info, ring.input_is_write_combined());
        // Only a GPU leaves the host's other cores free.
        let has_free_cores = info.backend == Backend::Gpu && (!info.software || info.like.is_some());
        let shared = Arc::new(Shared {
            copiers: Copiers::new(if has_free_cores { cores().min(MAX_COPIERS) } else { 1 }),
            live: layout.chain.live_params().into(),
            retunes: Default::default(),
            resumed_at: resumes.map_or((0, 0), |snapshot| (snapshot.records(), snapshot.batches())),
            driver,
            status,
            ring,
            layout,
            info,
            stall_timeout,
            auto_mode,
            consumer_bell: Default::default(),
            consumer_gone: Default::default(),
            producer_gone: Default::default(),
            producer_panicked: Default::default(),
            pushed: Default::default(),
            pulled: Default::default(),
            dropped: Default::default(),
            stopwatch: Default::default(),
        });
        let parked_writer = ParkedWriter::default();
        let slot_reader = SlotReader::new(reader, parked_writer.clone(), &shared);
        let control = Control { shared };
        Self {
            producer: Producer::new(slot_writer, parked_writer, control.clone()),
            consumer: Consumer::new(slot_reader, control),
        }
    }

    /// The engine's counters and mode. Clone it to steer from another thread.
    pub fn control(&self) -> &Control {
        self.producer.control()
    }

    /// The two halves, each of which can go to a thread of its own.
    pub fn split(self) -> (Producer<In>, Consumer<Out>) {
        (self.producer, self.consumer)
    }

    /// Undoes [`Engine::split`], for bindings that offer both ways through one handle.
    #[doc(hidden)]
    pub fn join(producer: Producer<In>, consumer: Consumer<Out>) -> Self {
        assert!(Arc::ptr_eq(&producer.control().shared, &consumer.control().shared), "the halves of two engines");
        Self { producer, consumer }
    }

    /// Sends a batch of any length and returns its result, after any that [`Engine::feed`] left under way.
    pub fn process(&mut self, batch: &[In]) -> Result<Vec<Out>> {
        let mut output = Vec::new();
        self.process_into(batch, &mut output).map(|()| output)
    }

    /// Like [`Engine::process`], but appends to `output`, so nothing need be allocated.
    pub fn process_into(&mut self, batch: &[In], output: &mut Vec<Out>) -> Result<()> {
        self.control().shared.layout.chain.input.whole_records(size_of_val(batch))?;
        let mut rest = Some(bytemuck::cast_slice(batch));
        while let Some(bytes) = rest {
            if !self.producer.parts().0.has_room() {
                self.consumer.append_several(output);
            }
            self.make_room(&mut |results| {
                output.extend_from_slice(results);
                Ok(())
            })?;
            let (slot_writer, shared) = self.producer.parts();
            rest = slot_writer.send(shared, bytes, Launch::Awaited);
        }
        while self.consumer.is_owed_results() {
            if !self.consumer.append_several(output) {
                let Some(chunk) = self.consumer.read_helping()? else { break };
                output.extend_from_slice(&chunk);
            }
        }
        Ok(())
    }

    /// Sends a batch of any length without waiting for its result, so that batches overlap.
    /// Whenever the ring is full, the oldest results go to `sink`, in order.
    ///
    /// If `sink` fails or panics, the batch may be cut short, so the stream ends. If the stream fails, `sink` first gets all that came back.
    pub fn feed(&mut self, batch: &[In], mut sink: impl FnMut(&[Out]) -> Result<()>) -> Result<()> {
        self.control().shared.layout.chain.input.whole_records(size_of_val(batch))?;
        let mut rest = Some(bytemuck::cast_slice(batch));
        while let Some(bytes) = rest {
            self.make_room(&mut sink)?;
            let (slot_writer, shared) = self.producer.parts();
            rest = slot_writer.send(shared, bytes, Launch::Here);
        }
        Ok(())
    }

    /// Like [`Engine::feed`], but `fill` writes the batch's records into each slot, which saves a copy.
    /// If it returns false, that slot is not sent and the batch stays open.
    #[allow(dead_code, reason = "only the command reads files")]
    pub(crate) fn feed_in_place(
        &mut self,
        mut records: usize,
        mut fill: impl FnMut(&mut [u8]) -> bool,
        mut sink: impl FnMut(&[Out]) -> Result<()>,
    ) -> Result<()> {
        while records > 0 {
            self.make_room(&mut sink)?;
            let (slot_writer, shared) = self.producer.parts();
            let in_slot = records.min(shared.layout.slot_records());
            if !fill(slot_writer.room(in_slot)) {
                break;
            }
            records -= in_slot;
            slot_writer.commit(shared, Descriptor::new(in_slot, records == 0, false), Launch::Here);
        }
        Ok(())
    }

    /// Frees a slot, if need be by giving the oldest results to `sink`.
    #[inline]
    fn make_room(&mut self, sink: &mut impl FnMut(&[Out]) -> Result<()>) -> Result<()> {
        let (slot_writer, shared) = self.producer.parts();
        let mut hand_over = |results: &[Out]| {
            let outcome = catch_unwind(AssertUnwindSafe(|| sink(results))).unwrap_or_else(|panic| {
                shared.status.fail(error!(Closed, "the sink panicked, so a batch was cut short"));
                resume_unwind(panic)
            });
            outcome.map_err(|error| shared.status.fail(error))
        };
        if shared.status.has_failed() {
            // The consumer's error says where the stream broke off.
            while let Some(chunk) = self.consumer.read()? {
                hand_over(&chunk)?;
            }
        } else if !slot_writer.has_room()
            && let Some(chunk) = self.consumer.read_helping()?
        {
            hand_over(&chunk)?;
        }
        Ok(())
    }

    /// Waits for the results of everything sent so far, and gives them to `sink` in order.
    pub fn drain(&mut self, mut sink: impl FnMut(&[Out]) -> Result<()>) -> Result<()> {
        while self.consumer.is_owed_results()
            && let Some(chunk) = self.consumer.read_helping()?
        {
            sink(&chunk)?;
        }
        Ok(())
    }

    /// The stream's state after everything sent so far, whose results must have been taken: [`Engine::drain`] does that.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        self.producer.snapshot_with(self.consumer.saved_merger()?)
    }

    /// Ends the stream, and returns the results still under way and whatever the stages were holding back.
    pub fn finish(self) -> Result<Vec<Out>> {
        let (producer, mut consumer) = self.split();
        producer.finish();
        let mut output = Vec::new();
        while consumer.pull_into(&mut output)? {}
        Ok(output)
    }
}

macro_rules! debug_as_control {
    ($($name:ident<$($param:ident),+>),+) => {$(
        impl<$($param: Record),+> std::fmt::Debug for $name<$($param),+> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_tuple(stringify!($name)).field(self.control()).finish()
            }
        }
    )+};
}

debug_as_control!(Engine<In, Out>, Producer<In>, Consumer<Out>);
