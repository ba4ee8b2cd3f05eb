//! Makes the one stream that a graph's kernel reads out of those of its sources.
//!
//! A source that has ended goes on as zeros while another still serves some output. The [`Splitter`](super::Splitter)
//! cuts each output where its own sources ended. It cannot where the count depends on the data, so there all stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Wiring;
use super::lengths::Known;
use crate::Result;
use crate::error::ensure;
use crate::limits::MAX_WAITING_BYTES;
use crate::operator::gather::copy_rows;

pub struct Interleaver {
    wiring: Arc<Wiring>,
    sources: Vec<Source>,
    /// The steps that were given out, since the start of the stream.
    pub(super) steps: u64,
    /// No step from here on would serve an output.
    last_step: u64,
    /// The most records that each output may have.
    pub(super) limits: Arc<[AtomicU64]>,
    batch: Vec<u8>,
}

#[derive(Clone, Default)]
struct Source {
    /// The records that it has brought, since the start of the stream.
    records: u64,
    /// Those that wait for the other sources.
    waiting: Vec<u8>,
    has_ended: bool,
}

impl Interleaver {
    pub(super) fn new(wiring: Arc<Wiring>) -> Self {
        Self {
            sources: vec![Source::default(); wiring.sources.len()],
            steps: 0,
            last_step: u64::MAX,
            limits: wiring.outputs.iter().map(|_| u64::MAX.into()).collect(),
            batch: Vec::new(),
            wiring,
        }
    }

    /// Makes the stream start after this many steps.
    pub fn resumed_at(mut self, steps: u64) -> Self {
        self.steps = steps;
        for (source, &records) in self.sources.iter_mut().zip(&self.wiring.steps.records) {
            source.records = steps.saturating_mul(records as u64);
        }
        self
    }

    /// The batch for as many steps as all sources now have. After an error nothing has been taken.
    pub fn interleave<'a>(&'a mut self, batches: &[&'a [u8]]) -> Result<&'a [u8]> {
        self.check(batches)?;
        if let [only] = batches {
            return Ok(only);
        }
        let steps = self.steps_after(batches);
        for (index, batch) in batches.iter().enumerate() {
            let waiting = (self.sources[index].waiting.len() + batch.len()).saturating_sub(steps * self.width(index));
            ensure!(
                waiting <= MAX_WAITING_BYTES,
                Batch,
                "{:?} would be over {} MiB ahead of another source: give each source the same span of time, or end \
                 those that have no more",
                self.wiring.sources[index].name,
                MAX_WAITING_BYTES >> 20
            );
        }
        self.batch.clear();
        self.batch.resize(steps * self.wiring.steps.shape.record_bytes(), 0);
        self.steps += steps as u64;
        for (index, batch) in batches.iter().enumerate() {
            self.place(index, batch, steps);
        }
        Ok(&self.batch)
    }

    fn check(&self, batches: &[&[u8]]) -> Result<()> {
        let ports = &self.wiring.sources;
        ensure!(
            batches.len() == ports.len(),
            Batch,
            "the graph has {} sources, and {} batches were given: give one for each, which may be empty",
            ports.len(),
            batches.len()
        );
        for ((port, source), batch) in ports.iter().zip(&self.sources).zip(batches) {
            port.shape.whole_records(batch.len())?;
            ensure!(batch.is_empty() || !source.has_ended, Batch, "{:?} has ended: give it empty batches", port.name);
        }
        Ok(())
    }

    /// The bytes that a source has in a step.
    fn width(&self, source: usize) -> usize {
        self.wiring.steps.records[source] * self.wiring.sources[source].shape.record_bytes()
    }

    fn steps_after(&self, batches: &[&[u8]]) -> usize {
        let open = self.sources.iter().zip(batches).enumerate().filter(|(_, (source, _))| !source.has_ended);
        let ready = open.map(|(index, (source, batch))| (source.waiting.len() + batch.len()) / self.width(index));
        ready
            .min()
            .unwrap_or(usize::MAX)
            .min(self.last_step.saturating_sub(self.steps).try_into().unwrap_or(usize::MAX))
    }

    /// Writes a source's part of the next steps, and keeps the rest if it can still be used.
    fn place(&mut self, index: usize, batch: &[u8], steps: usize) {
        let width = self.width(index);
        let stride = self.wiring.steps.shape.record_bytes();
        let target = self.batch.get_mut(4 * self.wiring.steps.words[index]..).unwrap_or_default();
        let source = &mut self.sources[index];
        source.records += (batch.len() / self.wiring.sources[index].shape.record_bytes()) as u64;
        if source.waiting.is_empty() && batch.len() >= steps * width {
            copy_rows(target, stride, batch, width, width, steps);
            source.waiting.extend_from_slice(&batch[steps * width..]);
        } else {
            source.waiting.extend_from_slice(batch);
            source.waiting.resize(source.waiting.len().max(steps * width), 0);
            copy_rows(target, stride, &source.waiting, width, width, steps);
            source.waiting.drain(..steps * width);
        }
        if self.steps >= self.last_step {
            source.waiting.clear();
        }
    }

    /// No more records will come from this source.
    pub fn end(&mut self, source: usize) {
        self.sources[source].has_ended = true;
        if self.sources.len() == 1 {
            return;
        }
        let Wiring { outputs, steps, lengths, .. } = &*self.wiring;
        let ends: Vec<_> = self.sources.iter().map(|source| source.has_ended.then_some(source.records)).collect();
        let in_steps = |rounded: fn(u64, u64) -> u64| {
            let sources = ends.iter().zip(&steps.records);
            let ends: Vec<_> =
                sources.map(|(end, &own)| end.map_or(u64::MAX, |end| rounded(end, own as u64))).collect();
            lengths.least(&ends)
        };
        let begun_steps = in_steps(u64::div_ceil);
        let whole_steps = in_steps(|records, per_step| records / per_step);
        let known = lengths.given(&ends);
        self.last_step = outputs.iter().map(|output| begun_steps[output.node]).max().unwrap_or(0);
        for (output, limit) in outputs.iter().zip(&*self.limits) {
            match known[output.node] {
                Known::Records(records) => limit.store(records, Ordering::Release),
                Known::DependsOnData => self.last_step = self.last_step.min(whole_steps[output.node]),
                Known::Unbounded => {}
            }
        }
    }

    /// Ends every source, and gives the last batch.
    pub fn finish(&mut self) -> Result<&[u8]> {
        (0..self.sources.len()).for_each(|source| self.end(source));
        self.interleave(&vec![&[][..]; self.sources.len()])
    }

    /// The records of each source that no step has taken, because another source had ended or has yet to catch up.
    pub fn unused(&self) -> impl Iterator<Item = u64> {
        let sources = self.sources.iter().zip(&self.wiring.steps.records);
        sources.map(|(source, &own)| source.records.saturating_sub(self.steps.saturating_mul(own as u64)))
    }

    pub fn is_past_the_end(&self) -> bool {
        self.steps >= self.last_step && self.unused().any(|records| records > 0)
    }

    /// Fails unless the number of steps says all that there is to say of the sources.
    pub fn check_is_level(&self) -> Result<()> {
        for ((port, source), unused) in self.wiring.sources.iter().zip(&self.sources).zip(self.unused()) {
            let name = &port.name;
            ensure!(!source.has_ended, Batch, "{name:?} has ended: take a snapshot before any source ends");
            ensure!(
                unused == 0,
                Batch,
                "{unused} records of {name:?} are waiting for the other sources: before a snapshot, give the sources \
                 records in the proportion {:?}",
                self.wiring.steps.records
            );
        }
        Ok(())
    }
}
