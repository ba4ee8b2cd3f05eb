//! A stream whose time is set from outside, and not by its rows. Nothing here waits.

use super::feeder::Clock;
use super::{Sink, Stream};
use crate::Result;
use crate::table::Batch;

impl Stream {
    pub(crate) fn batches_under_way(&self) -> usize {
        self.pending.iter().filter(|slot| slot.ends_batch()).count()
    }

    /// Sends what there is room for, from row `sent` on, and says whether that was the rest.
    pub(crate) fn try_send_at(&mut self, time: i64, batch: &Batch, sent: &mut usize) -> Result<bool> {
        self.unless_ended(|stream| {
            while !stream.is_full() {
                *sent = stream.send_slot(batch, *sent, &mut Clock::At(time))?;
                if *sent == batch.len() {
                    stream.collector.counts.batches += 1;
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

    /// The earliest time at which a window closes, if any does before the end.
    pub(crate) fn next_closing(&self) -> Option<i64> {
        let end = self.collector.host.windows.iter().filter_map(|windows| windows.next_end_in_time()).min()?;
        (end + i128::from(self.query.compiled.lateness_nanos())).try_into().ok()
    }
}
