//! Event time in one source of a table. On live input, the senders and the wall clock take part in it.

use std::time::{Duration, Instant};

use crate::Result;
use crate::error::error;
use crate::io::interrupt::is_interrupted;
use crate::io::table::{Chunk, Reader};
use crate::table::{Arrivals, Batch, Event, Query, SenderClocks, SenderId, Stream};

/// A pipe or a broker is one sender.
const SOLE_SENDER: SenderId = 0;

#[derive(Clone, Copy, PartialEq)]
pub enum Liveness {
    File,
    OneSender,
    Senders,
}

pub struct LiveTime {
    pub has_event_time: bool,
    /// `None` where the order of the rows is all that moves time, as in a file.
    clocks: Option<SenderClocks>,
    idle: Option<Duration>,
    liveness: Liveness,
    /// Its index among the query's sources, and whether there are others, which then move its clock while it is idle.
    source: usize,
    has_others: bool,
    /// The input's name, until its sole sender has joined.
    unjoined: Option<String>,
    /// The clocks in a checkpoint.
    saved: Option<[u64; 2]>,
    /// When the last read began, if nothing was on its way to the reader then.
    waiting_since: Option<Instant>,
}

impl LiveTime {
    pub fn new(idle: Option<Duration>, liveness: Liveness, name: String) -> Self {
        Self {
            has_event_time: false,
            clocks: None,
            idle,
            liveness,
            source: 0,
            has_others: false,
            unjoined: Some(name),
            saved: None,
            waiting_since: None,
        }
    }

    /// Adds to a reader's bookmark.
    pub fn save(&self, bookmark: &mut Vec<u64>) {
        if self.liveness != Liveness::File {
            bookmark.extend(self.clocks.as_ref().map_or([i64::MIN as u64, 0], SenderClocks::to_numbers));
        }
    }

    /// Takes back what `save` added, and returns the reader's part.
    pub fn restore<'a>(&mut self, bookmark: &'a [u64]) -> Result<&'a [u64]> {
        if self.liveness == Liveness::File {
            return Ok(bookmark);
        }
        let (rest, saved) = bookmark.split_last_chunk().ok_or_else(|| error!(Snapshot, "it has no clock"))?;
        self.saved = Some(*saved);
        Ok(rest)
    }

    /// Silence counts from now, and not from before a kernel was compiled.
    pub fn begin(&mut self, query: &Query, stream: &Stream, source: usize) {
        self.source = source;
        self.has_others = query.sources().len() > 1;
        self.has_event_time = query.has_event_time(source);
        let has_senders = self.liveness == Liveness::Senders;
        let can_idle = self.liveness != Liveness::File && self.idle.is_some() && query.has_windows_of_time(source);
        if !(can_idle || (has_senders && self.has_event_time)) {
            return;
        }
        let clocks = self.clocks.insert(SenderClocks::new(self.idle, has_senders, Instant::now()));
        if let Some(saved) = self.saved {
            clocks.resume(saved, stream.source_time(source).unwrap_or(i64::MIN));
        }
    }

    /// How long all its senders have been silent beyond `idle`, if they have.
    pub fn idle_for(&self) -> Option<Duration> {
        self.clocks.as_ref()?.idle_for()
    }

    /// The greatest time of its rows, given its clock in the stream.
    pub fn reached(&self, clock: Option<i64>) -> Option<i64> {
        self.clocks.as_ref().map_or(clock, SenderClocks::reached)
    }

    pub fn active_senders(&self) -> Option<usize> {
        self.clocks.as_ref().map(SenderClocks::active)
    }

    /// A broker that has a backlog, or is out of reach, is not caught up, and so it is not silent.
    pub fn begin_read(&mut self, is_caught_up: bool) {
        self.waiting_since = is_caught_up.then(Instant::now);
    }

    /// To be called for each chunk, as soon as it has been read.
    pub fn arrivals(&mut self, reader: Option<&mut Reader>, chunk: &Chunk) -> Arrivals {
        reader.and_then(Reader::take_arrivals).unwrap_or_else(|| Arrivals {
            joined: self.unjoined.take().map(|name| (SOLE_SENDER, name)).into_iter().collect(),
            runs: vec![(SOLE_SENDER, 0..chunk.rows.len())],
            left: Vec::new(),
            caught_up_to: self.waiting_since.filter(|_| chunk.rows.is_empty() && chunk.bad.is_empty()),
        })
    }

    /// Feeds the rows, if there are any, and closes the windows that no sender holds open any longer.
    pub fn feed(
        &mut self,
        stream: &mut Stream,
        rows: &Batch,
        arrivals: Arrivals,
        mut sink: impl FnMut(Event) -> Result<()>,
    ) -> Result<()> {
        let Some(clocks) = &mut self.clocks else {
            return if rows.is_empty() { Ok(()) } else { stream.feed_source(self.source, rows, sink) };
        };
        let now = Instant::now();
        clocks.join(arrivals.joined, now);
        if !rows.is_empty() {
            stream.feed_from(self.source, rows, &arrivals.runs, clocks, now, &mut sink)?;
        } else if self.waiting_since.is_none() {
            clocks.excuse_silence(now);
        }
        // A run that stops closes its connections itself, and their senders may have more for the open windows.
        if is_interrupted() {
            return Ok(());
        }
        arrivals.left.into_iter().for_each(|sender| clocks.leave(sender));
        if let Some(moment) = arrivals.caught_up_to {
            clocks.catch_up(moment);
        }
        self.follow(stream, sink)
    }

    /// Closes the windows that waited only for senders that might yet have connected.
    pub fn stop(&mut self, stream: &mut Stream, sink: impl FnMut(Event) -> Result<()>) -> Result<()> {
        let Some(clocks) = &mut self.clocks else { return Ok(()) };
        clocks.await_no_more();
        self.follow(stream, sink)
    }

    fn follow(&self, stream: &mut Stream, mut sink: impl FnMut(Event) -> Result<()>) -> Result<()> {
        let is_led = self.has_others && self.idle_for().is_some();
        let time = self.clocks.as_ref().filter(|_| !is_led).map_or(i64::MIN, SenderClocks::time);
        if time > stream.source_time(self.source).unwrap_or(i64::MIN) {
            stream.advance_source_to(self.source, time, &mut sink)?;
        }
        Ok(())
    }
}
