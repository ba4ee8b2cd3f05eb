//! A running query.

#[cfg(feature = "timely")]
mod clocked;
mod collector;
mod event;
mod executor;
mod feeder;
mod host;
mod jumps;
mod loader;
mod packer;
mod pending;
mod reference;
mod senders;
mod snapshot;
mod tables;
mod time;

pub use event::{BadRow, Counts, Event};
pub(crate) use reference::ReferenceStream;
pub(crate) use senders::{Arrivals, SenderClocks, SenderId};
pub use snapshot::Snapshot;

use std::collections::VecDeque;

use super::declaration::Declaration;
use super::kernel::Precision;
use super::{Batch, Column, Query, Values};
use crate::error::{ensure, error};
use crate::limits::{MAX_TEXT_BYTES_UNDER_WAY, SLOT_TEXT_BYTES};
use crate::{Control, Error, Options, Result};
use collector::Collector;
use event::Sink;
use executor::QueryExecutor;
use feeder::{Clock, Feeder};
use pending::PendingSlot;

impl Query {
    /// Opens an engine, compiles the kernel for it and starts a stream.
    pub fn open(&self, options: &Options) -> Result<Stream> {
        Stream::start(self, options, Feeder::new(self), Collector::new(self))
    }

    /// Like [`Query::open`], but goes on from a snapshot, which any mode or back end may have taken.
    /// That of another query or lookup table is an error. Only [`Window::max_groups`](super::Window::max_groups) may differ.
    pub fn restore(&self, options: &Options, snapshot: &Snapshot) -> Result<Stream> {
        Stream::restore(self, options, snapshot, Declaration::clone)
    }
}

/// One stream of rows through one [`Query`]. Events go to a sink, in order; an error from it ends the stream.
pub struct Stream {
    query: Query,
    executor: Box<dyn QueryExecutor>,
    feeder: Feeder,
    /// One for each slot under way.
    pending: VecDeque<PendingSlot>,
    collector: Collector,
    notes: Vec<String>,
    /// Why the stream takes no more rows.
    ended: Option<Error>,
}

impl Stream {
    fn start(query: &Query, options: &Options, feeder: Feeder, collector: Collector) -> Result<Self> {
        let mut stream = Self {
            query: query.clone(),
            executor: executor::open(&query.compiled, options, collector.rows_in_first_window())?,
            feeder,
            pending: VecDeque::new(),
            collector,
            notes: Vec::new(),
            ended: None,
        };
        stream.note_precision();
        Ok(stream)
    }

    fn note_precision(&mut self) {
        let doubles = self.executor.precision() == Precision::Doubles;
        if std::mem::replace(&mut self.collector.doubles, doubles) && !doubles {
            self.notes.push("this device has no f64, so the kernel sums floats with 48 bits, up to 3e38".into());
        }
    }

    /// The engine's mode and counters. Its records in are the rows fed, and its records out are what the first stages
    /// hand to the host: kept rows or partial results, and reports of bad or unmatched rows.
    pub fn control(&self) -> &Control {
        self.executor.control()
    }

    /// Lets a caller stop while many windows close. The sink cannot do that if a later filter drops all their results.
    pub(crate) fn watch_closing(&mut self, check: host::CancelCheck) {
        self.collector.host.cancel_check = Some(check);
    }

    /// What to tell whoever runs the program, besides the notes in [`Control::info`]. Feeding adds one when a
    /// single row moves event time far ahead.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The counters so far.
    pub fn counts(&self) -> Counts {
        self.collector.counts
    }

    /// Sends a batch of any length without waiting for its results, and gives `sink` any that are ready.
    pub fn feed(&mut self, batch: &Batch, mut sink: impl FnMut(Event) -> Result<()>) -> Result<()> {
        self.check_schema(batch)?;
        self.unless_ended(|stream| stream.send(batch, &mut Clock::Rows, &mut sink))
    }

    pub(crate) fn check_schema(&self, batch: &Batch) -> Result<()> {
        ensure!(
            batch.schema() == self.query.input(),
            Batch,
            "the batch's schema is not the query's: build it with `query.input()`"
        );
        Ok(())
    }

    /// Waits for everything that the rows fed so far give, short of the windows that are still open.
    pub fn drain(&mut self, mut sink: impl FnMut(Event) -> Result<()>) -> Result<()> {
        self.unless_ended(|stream| {
            while stream.receive(true, &mut sink)? {}
            Ok(())
        })
    }

    /// Ends the stream, and closes every window.
    pub fn finish(&mut self, mut sink: impl FnMut(Event) -> Result<()>) -> Result<()> {
        self.drain(&mut sink)?;
        self.unless_ended(|stream| stream.collector.finish(&mut sink))?;
        self.ended = Some(error!(Closed, "the stream was finished: open another"));
        Ok(())
    }

    /// Feeds these batches, finishes, and returns all results as one batch. A bad row is an error.
    pub fn collect(&mut self, batches: impl IntoIterator<Item = Batch>) -> Result<Batch> {
        let schema = self.query.output().clone();
        let mut columns: Vec<_> = schema.fields().iter().map(|field| Column::new(field.ty)).collect();
        let mut sink = |event| match event {
            Event::Rows(rows) => (columns.iter_mut().zip(rows.columns()))
                .try_for_each(|(all, more)| more.iter().try_for_each(|value| all.push(value))),
            Event::Late(_) => Ok(()),
            Event::Bad(bad) => Err(bad.into()),
        };
        batches.into_iter().try_for_each(|batch| self.feed(&batch, &mut sink))?;
        self.finish(&mut sink)?;
        Batch::new(&schema, columns)
    }

    fn unless_ended<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.ended.clone().map_or_else(|| work(self), Err).inspect_err(|error| self.ended = Some(error.clone()))
    }

    fn send(&mut self, batch: &Batch, clock: &mut Clock, sink: Sink) -> Result<()> {
        self.collector.counts.batches += 1;
        let mut sent = 0;
        while sent < batch.len() {
            sent = self.send_slot(batch, sent, clock)?;
            while self.receive(self.is_full() || self.holds_much_text(0), sink)? {}
        }
        Ok(())
    }

    /// Each slot under way keeps its batch alive.
    fn holds_much_text(&self, more_bytes: usize) -> bool {
        self.pending.iter().map(|slot| slot.text_bytes).sum::<usize>() + more_bytes > MAX_TEXT_BYTES_UNDER_WAY
    }

    fn is_full(&self) -> bool {
        self.pending.len() == self.executor.slots()
    }

    /// Fills a free slot with the rows from `start` on, and returns where they end.
    fn send_slot(&mut self, batch: &Batch, start: usize, clock: &mut Clock) -> Result<usize> {
        let text_each = mean_text_bytes(batch);
        let slot_rows = self.control().info().slot_records;
        let end = batch.len().min(start + slot_rows.min(SLOT_TEXT_BYTES.div_ceil(text_each.max(1))));
        let mut slot = self.feeder.admit(batch, start..end, clock);
        slot.text_bytes = (end - start) * text_each;
        slot.is_urgent = self.holds_much_text(slot.text_bytes);
        self.notes.append(&mut self.feeder.notes);
        // A clocked stream shares its thread with other work, so it must not launch the kernel there.
        let may_block = !matches!(clock, Clock::At(_));
        self.executor.submit(&mut slot, may_block)?;
        self.collector.counts.rows_in += (end - start) as u64;
        self.pending.push_back(slot);
        Ok(end)
    }

    /// Takes the oldest slot under way, if it is ready or to be waited for, and says whether it did.
    pub(crate) fn receive(&mut self, wait: bool, sink: Sink) -> Result<bool> {
        let Some(oldest) = self.pending.front_mut() else { return Ok(false) };
        let mut collect = |slot: &PendingSlot, records: &[u32]| self.collector.collect(slot, records, sink);
        let was_ready = self.executor.receive(oldest, wait, &mut collect)?;
        if was_ready {
            self.pending.pop_front();
        }
        Ok(was_ready)
    }
}

fn mean_text_bytes(batch: &Batch) -> usize {
    let bytes = batch.columns().iter().map(|column| match &column.values {
        Values::String(texts) | Values::Bytes(texts) => texts.total_bytes(),
        _ => 0,
    });
    bytes.sum::<usize>() / batch.len().max(1)
}

impl std::fmt::Debug for Stream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Stream").field("control", self.control()).field("counts", &self.counts()).finish()
    }
}
