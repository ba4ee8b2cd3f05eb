//! A stream's clock, where something other than the order of its rows moves it, and the windows that it leaves open.

use std::ops::Range;
use std::time::Instant;

use super::feeder::Clock;
use super::host::Progress;
use super::senders::{SenderClocks, SenderId};
use super::{Event, Sink, Stream};
use crate::Result;
use crate::error::ensure;
use crate::table::Batch;
use crate::table::window::OpenWindows;

impl Stream {
    /// The stream's clock, in nanoseconds from the Unix epoch: the greatest time of the rows fed, or a later one that
    /// [`Stream::advance_to`] was given. It is `None` before either.
    pub fn event_time(&self) -> Option<i64> {
        Some(self.feeder.greatest).filter(|&time| time != i64::MIN)
    }

    /// Drains, and moves the clock as a row with this time would, so that a quiet stream gives its last windows. Later
    /// rows are judged by the new time. The clock never goes back, so an earlier time does no more than drain.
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
            self.query.compiled.time.is_some(),
            Pipeline,
            "the query has no event time to move: name a timestamp field as its `time`"
        );
        self.drain(&mut sink)?;
        self.feeder.greatest = self.feeder.greatest.max(time);
        self.unless_ended(|stream| stream.set_clock(stream.feeder.greatest, &mut sink))
    }

    /// Like [`Stream::feed`], for rows that have come from these senders by `now`.
    pub(crate) fn feed_from(
        &mut self,
        batch: &Batch,
        runs: &[(SenderId, Range<usize>)],
        clocks: &mut SenderClocks,
        now: Instant,
        sink: Sink,
    ) -> Result<()> {
        self.check_schema(batch)?;
        self.unless_ended(|stream| stream.send(batch, &mut Clock::Senders { clocks, runs, now }, sink))
    }

    /// Closes what has ended by this time. No batch with an earlier one may be under way, or follow.
    pub(crate) fn set_clock(&mut self, time: i64, sink: Sink) -> Result<()> {
        let collector = &mut self.collector;
        let rows = collector.host.windows.first().map_or(0, |windows| windows.rows);
        collector.host.advance(
            Some(Progress { time: self.query.compiled.bound(time), rows }),
            &mut collector.counts,
            sink,
        )
    }

    /// The pairs of key and pane that all stages hold.
    pub(crate) fn open_groups(&self) -> usize {
        self.collector.host.windows.iter().map(|windows| windows.open_groups()).sum()
    }

    /// For each stage that has any. The stream must have been drained.
    pub(crate) fn open_windows(&self) -> Vec<OpenWindows> {
        self.collector.host.windows.iter().filter_map(|windows| windows.open_windows()).collect()
    }
}
