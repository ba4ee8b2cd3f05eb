//! A stream whose time is set from outside, and not by its rows. Nothing here waits for a kernel that reads a source.

use super::feeder::Clock;
use super::{Sink, Stream};
use crate::Result;
use crate::table::{Batch, Query};

impl Stream {
    pub(crate) fn batches_under_way(&self) -> usize {
        self.pending.iter().filter(|slot| slot.ends_batch()).count()
    }

    /// Sends what there is room for, from row `sent` on, and says whether that was the rest.
    pub(crate) fn try_send_at(&mut self, source: usize, time: i64, batch: &Batch, sent: &mut usize) -> Result<bool> {
        self.unless_ended(|stream| {
            stream.share_mode()?;
            while !stream.is_full() {
                *sent = stream.send_slot(source, batch, *sent, &mut Clock::At(time))?;
                if *sent == batch.len() {
                    stream.host.counts.batches += 1;
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    /// Takes what is ready of the oldest batch, and says whether that was the rest.
    pub(crate) fn try_receive_batch(&mut self, sink: Sink) -> Result<bool> {
        while let Some(ends_batch) = self.pending.front().map(|slot| slot.ends_batch())
            && self.receive(false, sink)?
        {
            if ends_batch {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn query(&self) -> &Query {
        &self.query
    }

    pub(crate) fn reads_source(&self, source: usize) -> bool {
        self.query.plan.scans_of(source).next().is_some()
    }

    /// The earliest time after this one at which a step may have rows to give, if there is one before the end.
    pub(crate) fn next_closing(&self, after: i64) -> Option<i64> {
        let steps = self.host.steps().zip(&self.query.plan.steps);
        let closings = steps.filter_map(|(step, planned)| Some(step.next_due()? + i128::from(planned.lateness)));
        closings.filter(|&closing| closing > after.into()).min()?.try_into().ok()
    }

    /// Closes what has ended by this time, in every source. No batch with an earlier one may be under way, or follow.
    pub(crate) fn set_clock(&mut self, time: i64, sink: Sink) -> Result<()> {
        let mut sources = self.query.plan.sources.iter().enumerate();
        sources.try_for_each(|(number, source)| self.host.advance_source(number, source.clock(time), sink))
    }
}
