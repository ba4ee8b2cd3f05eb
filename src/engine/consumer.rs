//! The half of an engine that results come out of.

use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::control::Control;
use super::received::Received;
use super::slot_reader::SlotReader;
use super::wait::Wait;
use crate::error::{ensure, error};
use crate::{Record, Result};

/// Receives one result of `Out` for each batch, in the order in which they were pushed.
pub struct Consumer<Out> {
    pub(super) slot_reader: SlotReader,
    /// The start of a batch whose end had not arrived when a pull gave up.
    partial: Vec<Out>,
    /// That start, once `read` has lent it out.
    lent: Vec<Out>,
    pub(super) control: Control,
}

impl<Out: Record> Consumer<Out> {
    pub(super) fn new(slot_reader: SlotReader, control: Control) -> Self {
        Self { slot_reader, partial: Vec::new(), lent: Vec::new(), control }
    }

    /// The engine's counters and mode.
    pub fn control(&self) -> &Control {
        &self.control
    }

    /// [`Consumer::read`] for the thread that also produces, which has nothing else to do while it waits.
    #[inline]
    pub(crate) fn read_helping(&mut self) -> Result<Option<Chunk<'_, Out>>> {
        self.slot_reader.help(&self.control.shared);
        self.read()
    }

    /// Appends many slots' results at once, if that is worth several threads, and says whether it did.
    #[inline]
    pub(super) fn append_several(&mut self, output: &mut Vec<Out>) -> bool {
        self.partial.is_empty() && self.slot_reader.append_several(&self.control.shared, output).is_some()
    }

    pub(crate) fn is_owed_results(&self) -> bool {
        self.slot_reader.is_owed_results(&self.control.shared)
    }

    /// This half's part of a snapshot.
    pub(super) fn saved_merger(&self) -> Result<Vec<u8>> {
        ensure!(!self.is_owed_results(), Batch, "results are still under way: `drain` them before a snapshot");
        let unsaved = || error!(Unsupported, "the last stage's `Merge` cannot be saved: give it `save` and `restore`");
        self.slot_reader.merger.as_ref().map_or(Ok(Vec::new()), |merger| merger.save().ok_or_else(unsaved))
    }

    /// Waits for the next batch's result; `None` at the end of the stream.
    pub fn pull(&mut self) -> Result<Option<Vec<Out>>> {
        Ok(self.pull_within(Wait::Indefinitely)?.ready())
    }

    /// The next batch's result, if all of it is ready.
    pub fn try_pull(&mut self) -> Result<Received<Vec<Out>>> {
        self.pull_within(Wait::Never)
    }

    /// Like [`Consumer::try_pull`], but waits up to `timeout`.
    pub fn pull_timeout(&mut self, timeout: Duration) -> Result<Received<Vec<Out>>> {
        self.pull_within(Wait::at_most(timeout))
    }

    /// Like [`Consumer::pull`], but appends to `output`, so nothing need be allocated. False at the end.
    pub fn pull_into(&mut self, output: &mut Vec<Out>) -> Result<bool> {
        let earlier = output.len();
        output.append(&mut self.partial);
        let received = Self::assemble(&mut self.slot_reader, &self.control, output, Wait::Indefinitely);
        Ok(received.inspect_err(|_| output.truncate(earlier))? != Received::End)
    }

    fn pull_within(&mut self, wait: Wait) -> Result<Received<Vec<Out>>> {
        let received = Self::assemble(&mut self.slot_reader, &self.control, &mut self.partial, wait)?;
        Ok(received.map(|()| std::mem::take(&mut self.partial)))
    }

    #[inline]
    fn assemble(
        slot_reader: &mut SlotReader,
        control: &Control,
        output: &mut Vec<Out>,
        wait: Wait,
    ) -> Result<Received<()>> {
        loop {
            match slot_reader.append_several(&control.shared, output) {
                Some(true) => return Ok(Received::Ready(())),
                Some(false) => continue,
                None => {}
            }
            let received = slot_reader.next(&control.shared, wait)?;
            if let Received::Ready(_) = received {
                output.extend_from_slice(bytemuck::cast_slice(slot_reader.results()));
                slot_reader.release();
            }
            if received != Received::Ready(false) {
                return Ok(received.map(drop));
            }
        }
    }

    /// Waits for the next slot, and lends its results where they lie; `None` at the end of the stream.
    #[inline]
    pub fn read(&mut self) -> Result<Option<Chunk<'_, Out>>> {
        Ok(self.read_within(Wait::Indefinitely)?.ready())
    }

    /// Like [`Consumer::read`], but does not wait.
    #[inline]
    pub fn try_read(&mut self) -> Result<Received<Chunk<'_, Out>>> {
        self.read_within(Wait::Never)
    }

    /// Like [`Consumer::read`], but waits only up to `timeout`.
    pub fn read_timeout(&mut self, timeout: Duration) -> Result<Received<Chunk<'_, Out>>> {
        self.read_within(Wait::at_most(timeout))
    }

    #[inline]
    fn read_within(&mut self, wait: Wait) -> Result<Received<Chunk<'_, Out>>> {
        if !self.partial.is_empty() {
            self.lent = std::mem::take(&mut self.partial);
            return Ok(Received::Ready(Chunk {
                slot_reader: &mut self.slot_reader,
                assembled: Some(&self.lent),
                ends_batch: false,
            }));
        }
        let received = self.slot_reader.next(&self.control.shared, wait)?;
        Ok(received.map(|ends_batch| Chunk { slot_reader: &mut self.slot_reader, assembled: None, ends_batch }))
    }
}

impl<Out> Drop for Consumer<Out> {
    fn drop(&mut self) {
        self.control.shared.consumer_gone.store(true, Relaxed);
    }
}

/// One slot's results, read in place as a slice. Dropping it gives the slot back to the producer.
pub struct Chunk<'a, Out> {
    slot_reader: &'a mut SlotReader,
    assembled: Option<&'a [Out]>,
    ends_batch: bool,
}

impl<Out> Chunk<'_, Out> {
    /// Whether this is the last chunk of its batch's result.
    pub fn ends_batch(&self) -> bool {
        self.ends_batch
    }
}

impl<Out: Record> Deref for Chunk<'_, Out> {
    type Target = [Out];

    #[inline]
    fn deref(&self) -> &[Out] {
        self.assembled.unwrap_or_else(|| bytemuck::cast_slice(self.slot_reader.results()))
    }
}

impl<Out> Drop for Chunk<'_, Out> {
    #[inline]
    fn drop(&mut self) {
        self.slot_reader.release();
    }
}
