//! Event time in a run of a table. On live input, the senders and the wall clock take part in it.

use std::time::{Duration, Instant};

use crate::Result;
use crate::error::error;
use crate::io::interrupt::is_interrupted;
use crate::io::table::{Chunk, Reader};
use crate::table::{Arrivals, Batch, Event, Query, SenderClocks, SenderId, Stream};

/// A pipe or a broker is one sender.
const SOLE_SENDER: SenderId = 0;

pub struct LiveTime {
    /// `None` where the order of the rows is all that moves time, as in a file.
    clocks: Option<SenderClocks>,
    idle: Option<Duration>,
    is_live: bool,
    has_senders: bool,
    /// The input's name, until its sole sender has joined.
    unjoined: Option<String>,
    /// The clocks in a checkpoint.
    saved: Option<[u64; 2]>,
    /// When the last read began, if nothing was on its way to the reader then.
    waiting_since: Option<Instant>,
}

impl LiveTime {
    pub fn new(query: &Query, reader: &Reader, idle: Option<Duration>) -> Self {
        let is_live = reader.is_live();
        let has_senders = reader.has_senders();
        let can_idle = is_live && idle.is_some() && query.has_windows_of_time(0);
        let has_clocks = can_idle || (has_senders && query.has_event_time(0));
        Self {
            clocks: has_clocks.then(|| SenderClocks::new(idle, has_senders, Instant::now())),
            idle,
            is_live,
            has_senders,
            unjoined: Some(reader.name().into()),
            saved: None,
            waiting_since: None,
        }
    }

    /// Adds to a reader's bookmark.
    pub fn save(&self, bookmark: &mut Vec<u64>) {
        if self.is_live {
            bookmark.extend(self.clocks.as_ref().map_or([i64::MIN as u64, 0], SenderClocks::to_numbers));
        }
    }

    /// Takes back what `save` added, and returns the reader's part.
    pub fn restore<'a>(&mut self, bookmark: &'a [u64]) -> Result<&'a [u64]> {
        if !self.is_live {
            return Ok(bookmark);
        }
        let (rest, saved) = bookmark.split_last_chunk().ok_or_else(|| error!(Snapshot, "it has no clock"))?;
        self.saved = Some(*saved);
        Ok(rest)
    }

    /// Silence counts from now, and not from before a kernel was compiled.
    pub fn begin(&mut self, stream: &Stream) {
        let Some(clocks) = &mut self.clocks else { return };
        *clocks = SenderClocks::new(self.idle, self.has_senders, Instant::now());
        if let Some(saved) = self.saved {
            clocks.resume(saved, stream.event_time().unwrap_or(i64::MIN));
        }
    }

    /// A broker that has a backlog, or is out of reach, is not caught up, and so it is not silent.
    pub fn begin_read(&mut self, is_caught_up: bool) {
        self.waiting_since = is_caught_up.then(Instant::now);
    }

    /// To be called for each chunk, as soon as it has been read.
    pub fn arrivals(&mut self, reader: &mut Reader, chunk: &Chunk) -> Arrivals {
        reader.take_arrivals().unwrap_or_else(|| Arrivals {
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
            return if rows.is_empty() { Ok(()) } else { stream.feed(rows, sink) };
        };
        let now = Instant::now();
        clocks.join(arrivals.joined, now);
        if !rows.is_empty() {
            stream.feed_from(0, rows, &arrivals.runs, clocks, now, &mut sink)?;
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
        follow(clocks, stream, sink)
    }

    /// Closes the windows that waited only for senders that might yet have connected.
    pub fn stop(&mut self, stream: &mut Stream, sink: impl FnMut(Event) -> Result<()>) -> Result<()> {
        let Some(clocks) = &mut self.clocks else { return Ok(()) };
        clocks.await_no_more();
        follow(clocks, stream, sink)
    }

    pub fn publish(&self) {
        if let Some(clocks) = &self.clocks {
            metrics::gauge!("ringmill_run_active_senders").set(clocks.active() as f64);
        }
    }
}

fn follow(clocks: &SenderClocks, stream: &mut Stream, sink: impl FnMut(Event) -> Result<()>) -> Result<()> {
    let time = clocks.time();
    if time > stream.event_time().unwrap_or(i64::MIN) { stream.advance_to(time, sink) } else { Ok(()) }
}
