//! A stream's clock, where something other than the order of its rows moves it, and the windows that it leaves open.

use std::ops::Range;
use std::time::Instant;

use super::feeder::{Clock, Feeder};
use super::senders::{SenderClocks, SenderId};
use super::{Event, Sink, Stream};
use crate::Result;
use crate::error::ensure;
use crate::table::Batch;
use crate::table::step::START;
use crate::table::window::OpenWindows;

impl Stream {
    /// The stream's clock, in nanoseconds from the Unix epoch: the greatest time of the rows fed, or a later one that
    /// [`Stream::advance_to`] was given. It is `None` before either. With several sources, it is the least of those that
    /// have a time and have not ended.
    pub fn event_time(&self) -> Option<i64> {
        let running = self.feeders.iter().filter(|feeder| feeder.source.time.is_some() && !feeder.has_ended);
        let greatest = || self.feeders.iter().map(|feeder| feeder.greatest).max();
        running.map(|feeder| feeder.greatest).min().or_else(greatest).filter(|&time| time != i64::MIN)
    }

    pub(crate) fn source_time(&self, source: usize) -> Option<i64> {
        Some(self.feeders[source].greatest).filter(|&time| time != i64::MIN)
    }

    /// The source that results are waiting for: of those that have not ended, one with no time, or else the one whose
    /// clock is least. Feeding this one next keeps the fewest rows waiting. It is `None` once all have ended.
    pub fn slowest_source(&self) -> Option<usize> {
        let running = self.feeders.iter().enumerate().filter(|(_, feeder)| !feeder.has_ended);
        // A join holds its left side until a right side with no time has ended, and a union does the reverse.
        let wait = |source| self.query.plan.awaited_first(source);
        let key = |&(source, feeder): &(usize, &Feeder)| match feeder.source.time {
            None => (START - 1, wait(source)),
            Some(_) => (feeder.clock(), feeder.greatest.into()),
        };
        running.min_by_key(key).map(|(source, _)| source)
    }

    /// Drains, and moves the clock as a row with this time would, so that a quiet stream gives its last windows. Later
    /// rows are judged by the new time. The clock never goes back, so an earlier time does no more than drain. With
    /// several sources, it moves the clock of each that has a time.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use ringmill::Options;
    /// use ringmill::table::{Batch, Column, Query, Schema, Type, Window};
    ///
    /// let schema = Schema::new([("ts", Type::Timestamp)]);
    /// let window = Window::time(Duration::from_secs(1)).select(["count(*)"]);
    /// let mut stream = Query::builder(&schema).time("ts").window(window).build()?.open(&Options::new())?;
    /// stream.feed(&Batch::new(&schema, [Column::timestamps(vec![5])])?, |_| Ok(()))?;
    /// stream.advance_to(1_000_000_000, |_| Ok(()))?;
    /// assert_eq!(stream.counts().rows_out, 1);
    /// # Ok::<(), ringmill::Error>(())
    /// ```
    pub fn advance_to(&mut self, time: i64, mut sink: impl FnMut(Event) -> Result<()>) -> Result<()> {
        ensure!(
            self.feeders.iter().any(|feeder| feeder.source.time.is_some()),
            Pipeline,
            "the query has no event time to move: name a timestamp field as its `time`"
        );
        (0..self.feeders.len()).try_for_each(|source| self.advance_source_to(source, time, &mut sink))
    }

    pub(crate) fn advance_source_to(&mut self, source: usize, time: i64, sink: Sink) -> Result<()> {
        self.drain(&mut *sink)?;
        let feeder = &mut self.feeders[source];
        if feeder.source.time.is_some() {
            feeder.greatest = feeder.greatest.max(time);
        }
        let clock = feeder.clock();
        self.unless_ended(|stream| stream.host.advance_source(source, clock, sink))
    }

    /// Like [`Stream::feed`], for rows that have come from these senders by `now`.
    pub(crate) fn feed_from(
        &mut self,
        source: usize,
        batch: &Batch,
        runs: &[(SenderId, Range<usize>)],
        clocks: &mut SenderClocks,
        now: Instant,
        sink: Sink,
    ) -> Result<()> {
        self.check_batch(source, batch)?;
        self.unless_ended(|stream| stream.send(source, batch, &mut Clock::Senders { clocks, runs, now }, sink))
    }

    /// The groups and rows that all steps hold.
    pub(crate) fn open_groups(&self) -> usize {
        self.host.steps().map(|step| step.held()).sum()
    }

    /// For each stage that has any. The stream must have been drained.
    pub(crate) fn open_windows(&mut self) -> Vec<OpenWindows> {
        self.host.all_windows().filter_map(|windows| windows.open_windows()).collect()
    }
}
