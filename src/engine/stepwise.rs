//! Sending and receiving in steps that each end soon, for a caller that has to look up in between, as Python's does.

use std::time::Duration;

use super::control::Shared;
use super::wait::Wait;
use super::{Consumer, Control, Producer, Received, Snapshot};
use crate::backend::Launch;
use crate::error::error;
use crate::{Error, Result};

/// Whether the caller's thread can be lent to a slot. A user's stage might keep it for any time.
#[inline]
fn ends_soon(shared: &Shared) -> bool {
    shared.layout.chain.is_built_in()
}

impl Producer<u8> {
    /// Whether [`Self::send_some`] can be called.
    #[inline]
    pub(crate) fn has_room(&mut self) -> Result<bool> {
        let (slot_writer, shared) = self.parts();
        shared.status.check().map(|()| slot_writer.has_room())
    }

    /// Sends the start of a batch of whole records, and returns the rest unless that was all.
    /// `is_awaited` says that this thread has nothing to do but wait for the result.
    #[inline]
    pub(crate) fn send_some<'a>(&mut self, batch: &'a [u8], is_awaited: bool) -> Option<&'a [u8]> {
        let (slot_writer, shared) = self.parts();
        slot_writer.send(shared, batch, if is_awaited && ends_soon(shared) { Launch::Awaited } else { Launch::Here })
    }

    /// [`Engine::snapshot`](super::Engine::snapshot) for an engine that is split.
    pub(crate) fn snapshot_beside(&mut self, consumer: &Consumer<u8>) -> Result<Snapshot> {
        self.snapshot_with(consumer.saved_merger()?)
    }
}

impl Consumer<u8> {
    /// Appends the results of the next slot, or of several, and says whether they end a batch. With any time to wait,
    /// this thread may serve slots meanwhile. Do not mix it with the calls that pull.
    #[inline]
    pub(crate) fn append_some(&mut self, output: &mut Vec<u8>, timeout: Duration) -> Result<Received<bool>> {
        let Self { slot_reader, control, .. } = self;
        let shared = &*control.shared;
        if let Some(ends_batch) = slot_reader.append_several(shared, output) {
            return Ok(Received::Ready(ends_batch));
        }
        let mut wait = Wait::Never;
        if !timeout.is_zero() {
            if ends_soon(shared) {
                slot_reader.help(shared);
            }
            wait = Wait::at_most(timeout);
        }
        let received = slot_reader.next(shared, wait)?;
        if let Received::Ready(_) = received {
            let results = slot_reader.results();
            output.try_reserve(results.len()).map_err(|_| {
                let held = output.len() >> 20;
                shared
                    .status
                    .fail(error!(Unsupported, "there is no memory for over {held} MiB of results: send less at a time"))
            })?;
            output.extend_from_slice(results);
            slot_reader.release();
        }
        Ok(received)
    }
}

impl Control {
    /// Room for the results of a batch of this many bytes, as far as the slots tell.
    pub(crate) fn result_bytes_at_most(&self, batch_bytes: usize) -> usize {
        let layout = &self.shared.layout;
        let records = batch_bytes / layout.chain.input.record_bytes();
        let in_slot = layout.slot_records();
        (records / in_slot)
            .saturating_mul(layout.output_bytes(in_slot))
            .saturating_add(layout.output_bytes(records % in_slot))
    }

    /// Ends the stream with this error, unless it has failed already.
    pub(crate) fn fail(&self, error: Error) {
        drop(self.shared.status.fail(error));
    }
}
