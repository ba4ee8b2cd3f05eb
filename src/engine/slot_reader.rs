//! The consumer's side of the ring, in bytes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

use bytemuck::Pod;

use super::control::Shared;
use super::received::Received;
use super::slot_writer::ParkedWriter;
use super::wait::Wait;
use crate::backend::{StallWatch, lock};
use crate::error::{error, panic_text};
use crate::operator::Merger;
use crate::ring::{Backoff, Descriptor, Reader};
use crate::{Error, Result};

/// An idle consumer sleeps until the producer rings, but looks this often for a failure.
const IDLE_NAP: Duration = Duration::from_millis(250);

pub struct SlotReader {
    reader: Reader,
    parked_writer: ParkedWriter,
    pub merger: Option<Box<dyn Merger>>,
    watch: StallWatch,
    slot_record_bytes: usize,
    /// The length of the results in the slot in hand.
    bytes: usize,
    mid_batch: bool,
    /// Slots that follow a faulty one must never be delivered, even if they are done.
    failure: Option<Error>,
}

impl SlotReader {
    pub fn new(reader: Reader, parked_writer: ParkedWriter, shared: &Shared) -> Self {
        let chain = &shared.layout.chain;
        let merger = chain.start_merger();
        let slot_record_bytes = chain.slot_output().record_bytes();
        Self {
            reader,
            parked_writer,
            merger,
            watch: StallWatch::default(),
            slot_record_bytes,
            bytes: 0,
            mid_batch: false,
            failure: None,
        }
    }

    #[inline]
    pub fn is_owed_results(&self, shared: &Shared) -> bool {
        shared.ring.published() > self.reader.taken()
    }

    /// Serves waiting slots on this thread until the next result is ready. A lone slot is left to the back end, so that
    /// a short round trip touches none of its cache lines.
    #[inline]
    pub fn help(&self, shared: &Shared) {
        let taken = self.reader.taken();
        if shared.ring.published() > taken + 1 {
            while !shared.ring.is_done(taken) && shared.driver.help() {}
        }
    }

    /// The results of the slot in hand.
    #[inline]
    pub fn results(&self) -> &[u8] {
        self.merger.as_ref().map_or_else(|| &self.reader.area()[..self.bytes], |merger| merger.output())
    }

    #[inline]
    pub fn release(&mut self) {
        self.reader.release();
    }

    /// In the middle of a batch, appends the results of many slots on several threads, if enough are done. It then says
    /// whether the batch has ended.
    #[inline]
    pub fn append_several<T: Pod>(&mut self, shared: &Shared, output: &mut Vec<T>) -> Option<bool> {
        if !self.mid_batch || !shared.copiers.are_several() || self.merger.is_some() || self.failure.is_some() {
            return None;
        }
        let results = self.reader.take_several(&shared.copiers, output);
        let ends_batch = results.last()?.ends_batch();
        self.count(shared, results.iter().map(|result| result.records()).sum(), ends_batch);
        self.mid_batch = !ends_batch;
        Some(ends_batch)
    }

    #[inline]
    fn count(&self, shared: &Shared, records: usize, ends_batch: bool) {
        if let Some(auto_mode) = &shared.auto_mode {
            auto_mode.received(&*shared.driver, self.reader.taken() - 1);
        }
        shared.pulled.add(records, ends_batch);
        shared.stopwatch.received(shared.pulled.batches());
    }

    /// Takes the next slot in hand, and says whether it ends its batch.
    #[inline]
    pub fn next(&mut self, shared: &Shared, wait: Wait) -> Result<Received<bool>> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        self.await_slot(shared, wait)
            .map_err(|error| self.failure.insert(error.losing_from(shared.pulled.batches())).clone())
    }

    #[inline]
    fn await_slot(&mut self, shared: &Shared, wait: Wait) -> Result<Received<bool>> {
        let mut backoff = Backoff::default();
        let mut was_owed = true;
        let mut has_seen_failure = false;
        loop {
            if let Some(result) = self.reader.take() {
                if self.accept(shared, result)? {
                    return Ok(Received::Ready(result.ends_batch()));
                }
                continue;
            }
            if wait != Wait::Never && backoff.spin() {
                continue;
            }
            // What was finished just before a failure is still delivered.
            if let Err(failure) = shared.status.check() {
                if has_seen_failure {
                    return Err(failure);
                }
                has_seen_failure = true;
                continue;
            }
            // Read first: a producer that is gone has published all that it ever will.
            let producer_gone = shared.producer_gone.load(Acquire);
            let owed = self.is_owed_results(shared);
            if owed {
                shared.driver.awaited(wait == Wait::Indefinitely);
                shared.check_progress(&mut self.watch, self.reader.taken())?;
            } else if producer_gone {
                if self.send_last_slot(shared, wait)? {
                    continue;
                }
                return Ok(Received::End);
            }
            if wait.left().is_zero() {
                return Ok(Received::Pending);
            }
            if owed && !was_owed {
                backoff = Backoff::default();
            } else if !owed && backoff.should_sleep() {
                let has_news = || self.is_owed_results(shared) || shared.producer_gone.load(Relaxed);
                shared.consumer_bell.sleep_unless(wait.left().min(IDLE_NAP), has_news);
            } else if !(owed && shared.driver.nap()) {
                backoff.pause();
            }
            was_owed = owed;
        }
    }

    /// Whether the slot is one to deliver: the stream's last is not, if it has nothing to say.
    #[inline]
    fn accept(&mut self, shared: &Shared, result: Descriptor) -> Result<bool> {
        if let Some(fault) = result.fault() {
            return Err(shared.status.fail(shared.layout.chain.explain(fault)));
        }
        self.bytes = result.records() * self.slot_record_bytes;
        let mut records = result.records();
        if let Some(merger) = &mut self.merger {
            let merge = AssertUnwindSafe(|| merger.merge(&self.reader.area()[..self.bytes], result.ends_stream()));
            let panicked =
                |panic: Box<_>| shared.status.fail(error!(Operator, "a `Merge` panicked: {}", panic_text(&*panic)));
            catch_unwind(merge).map_err(panicked)?;
            records = merger.output().len() / shared.layout.chain.output().record_bytes();
        }
        let deliver = !result.ends_stream() || records > 0 || self.mid_batch;
        self.count(shared, records, deliver && result.ends_batch());
        self.mid_batch = !result.ends_batch();
        Ok(deliver)
    }

    /// The ring is empty by now, so there is room. Says whether a last slot was needed.
    fn send_last_slot(&mut self, shared: &Shared, wait: Wait) -> Result<bool> {
        if shared.producer_panicked.load(Relaxed) {
            return Err(error!(
                Closed,
                "the producer's thread panicked, so the stream is incomplete; all that it pushed has been delivered"
            ));
        }
        let slot_writer = lock(&self.parked_writer).take();
        let Some(mut slot_writer) =
            slot_writer.filter(|slot_writer| slot_writer.mid_batch || shared.layout.chain.awaits_end())
        else {
            return Ok(false);
        };
        slot_writer.commit(shared, Descriptor::new(0, true, true), wait.launch());
        Ok(true)
    }
}
