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
mod partials;
mod pending;
mod reference;
mod senders;
mod short_texts;
mod slots;
mod snapshot;
mod tables;
mod time;

pub use event::{BadRow, Counts, Event};
pub(crate) use reference::ReferenceStream;
pub(crate) use senders::{Arrivals, SenderClocks, SenderId};
pub use snapshot::Snapshot;

use std::collections::VecDeque;
use std::sync::Arc;

use super::compile::Plan;
use super::declaration::Declaration;
use super::kernel::Precision;
use super::step::END;
use super::{Batch, Column, Query};
use crate::error::{ensure, error};
use crate::{Control, Error, Options, Result};
use event::Sink;
use executor::QueryExecutor;
use feeder::{Clock, Feeder};
use host::Host;
use slots::UnderWay;

impl Query {
    /// Opens an engine for each reading of a source, compiles its kernel and starts a stream.
    pub fn open(&self, options: &Options) -> Result<Stream> {
        let feeders = self.plan.sources.iter().map(Feeder::new).collect();
        Stream::start(self, options, feeders, Host::new(&self.plan, options)?)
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
    scans: Vec<Scan>,
    /// One for each source.
    feeders: Vec<Feeder>,
    /// The slots of all kernels, which are taken back in the order in which they were sent.
    pending: VecDeque<UnderWay>,
    host: Host,
    notes: Vec<String>,
    /// Why the stream takes no more rows.
    ended: Option<Error>,
}

/// The engine of one kernel.
struct Scan {
    executor: Box<dyn QueryExecutor>,
    /// How many of its slots are under way.
    busy: usize,
}

impl Stream {
    fn start(query: &Query, options: &Options, feeders: Vec<Feeder>, mut host: Host) -> Result<Self> {
        let mut stream = Self {
            query: query.clone(),
            scans: Self::open_scans(&query.plan, options, &mut host)?,
            feeders,
            pending: VecDeque::new(),
            host,
            notes: query.plan.notes.clone(),
            ended: None,
        };
        stream.notes.extend(stream.host.steps().flat_map(|step| step.notes()).cloned());
        stream.note_precision();
        Ok(stream)
    }

    fn open_scans(plan: &Arc<Plan>, options: &Options, host: &mut Host) -> Result<Vec<Scan>> {
        let scans = plan.scans.iter().map(|compiled| {
            let rows_before = host.windows_at(compiled.target).map_or(0, |windows| windows.rows as u64);
            Ok(Scan { executor: executor::open(compiled, options, rows_before)?, busy: 0 })
        });
        scans.collect()
    }

    fn note_precision(&mut self) {
        let note = "this device has no f64, so the kernel sums floats with 48 bits, up to 3e38";
        let has_singles = self.scans.iter().any(|scan| scan.executor.precision() == Precision::Singles);
        if has_singles && !self.notes.iter().any(|told| told == note) {
            self.notes.push(note.into());
        }
    }

    /// The engine's mode and counters. Its records in are the rows fed, and its records out are what the first stages
    /// hand to the host: kept rows or partial results, and reports of bad or unmatched rows.
    ///
    /// A statement that joins or unites has several engines. This is the first, and the others take its mode at each batch.
    pub fn control(&self) -> &Control {
        self.scans[0].executor.control()
    }

    /// That of every engine, with [`Stream::control`] first.
    pub(crate) fn controls(&self) -> impl Iterator<Item = &Control> {
        let scans = self.scans.iter().map(|scan| scan.executor.control());
        scans.chain(self.host.steps().filter_map(|step| step.control()))
    }

    /// Whether a `LIMIT` has been met, so that no further row can give a result. The last step gives the results.
    pub(crate) fn is_done(&self) -> bool {
        self.host.steps().last().is_some_and(|step| step.is_done())
    }

    /// Lets a caller stop while many windows close. The sink cannot do that if a later filter drops all their results.
    pub(crate) fn watch_closing(&mut self, check: host::CancelCheck) {
        self.host.cancel_check = Some(check);
    }

    /// What to tell whoever runs the program, besides the notes in [`Control::info`]. It begins with [`Query::notes`], and
    /// feeding adds one when a single row moves event time far ahead.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The counters so far, of all sources together.
    pub fn counts(&self) -> Counts {
        self.host.counts
    }

    /// The rows that one source has been fed, also before a snapshot. Panics if there is no such source.
    pub fn rows_fed(&self, source: usize) -> u64 {
        self.feeders[source].rows
    }

    /// Sends a batch of any length without waiting for its results, and gives `sink` any that are ready.
    pub fn feed(&mut self, batch: &Batch, sink: impl FnMut(Event) -> Result<()>) -> Result<()> {
        self.feed_source(0, batch, sink)
    }

    /// Like [`Stream::feed`], for the source with this number. The results do not depend on how the sources take turns,
    /// but rows wait in memory for the [slowest](Stream::slowest_source).
    pub fn feed_source(
        &mut self,
        source: usize,
        batch: &Batch,
        mut sink: impl FnMut(Event) -> Result<()>,
    ) -> Result<()> {
        self.check_batch(source, batch)?;
        self.unless_ended(|stream| stream.send(source, batch, &mut Clock::Rows, &mut sink))
    }

    /// Drains, and says that a source has no more rows, so that nothing waits for it.
    pub fn end_source(&mut self, source: usize, mut sink: impl FnMut(Event) -> Result<()>) -> Result<()> {
        self.check_source(source)?;
        self.drain(&mut sink)?;
        self.set_ended(source, &mut sink)
    }

    /// None of the source's slots may be under way.
    pub(crate) fn set_ended(&mut self, source: usize, sink: Sink) -> Result<()> {
        self.feeders[source].has_ended = true;
        self.unless_ended(|stream| stream.host.advance_source(source, END, sink))
    }

    fn check_source(&self, source: usize) -> Result<()> {
        let count = self.feeders.len();
        ensure!(source < count, Batch, "there is no source {source}: the query has {count}, numbered from 0");
        Ok(())
    }

    pub(crate) fn check_batch(&self, source: usize, batch: &Batch) -> Result<()> {
        self.check_source(source)?;
        let feeder = &self.feeders[source];
        let name = &feeder.source.name;
        if batch.schema() != &feeder.source.input {
            return Err(if self.feeders.len() == 1 {
                error!(Batch, "the batch's schema is not the query's: build it with `query.input()`")
            } else {
                error!(Batch, "the batch's schema is not that of `{name}`: build it with the one in `query.sources()`")
            });
        }
        self.ended.clone().map_or(Ok(()), Err)?;
        ensure!(!feeder.has_ended, Closed, "the source `{name}` has ended: feed it before `end_source`");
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
        for source in 0..self.feeders.len() {
            self.end_source(source, &mut sink)?;
        }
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
            Event::Late(_) | Event::LateFrom { .. } => Ok(()),
            Event::Bad(bad) => Err(bad.into()),
        };
        batches.into_iter().try_for_each(|batch| self.feed(&batch, &mut sink))?;
        self.finish(&mut sink)?;
        Batch::new(&schema, columns)
    }

    fn unless_ended<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.ended.clone().map_or_else(|| work(self), Err).inspect_err(|error| self.ended = Some(error.clone()))
    }
}

impl std::fmt::Debug for Stream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Stream").field("control", self.control()).field("counts", &self.counts()).finish()
    }
}
