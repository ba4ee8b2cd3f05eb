//! A query as a subject, whole: coding and packing, the kernels, merging, the steps, and reading every result.

use std::collections::VecDeque;
use std::time::Duration;

use super::digest::Digest;
use super::feed::Feed;
use super::nexmark::{self, Table};
use super::{Input, Standard};
use crate::table::{Batch, ReferenceStream, Stream};
use crate::tools::harness::subject::{Contender, Counters, Subject};
use crate::{Control, Options, Result, Stats};

/// Nexmark's sellers and bidders are drawn from the last thousand people, who take this many events to arrive.
const LAP_EVENTS: u64 = 50_000;

enum Runner {
    Engine(Box<Stream>),
    Thread(Box<ReferenceStream>),
}

/// A query that is being fed.
struct Running {
    runner: Runner,
    scans: usize,
    feed: Feed,
    digest: Digest,
}

impl Running {
    fn start(contender: Contender, options: &Options, standard: &Standard, feed: Feed) -> Result<Self> {
        let runner = match contender {
            Contender::CpuLoop => Runner::Thread(ReferenceStream::new(&standard.query).into()),
            _ => Runner::Engine(standard.query.open(&contender.options(options))?.into()),
        };
        let mut running = Self { runner, scans: standard.query.scans(), feed, digest: Digest::new(&standard.query) };
        if let Input::Nexmark(tables) = standard.input
            && let Some(side) = tables.iter().position(|&table| table == Table::Side)
        {
            running.send(side, &nexmark::side_table()?)?;
            running.end(side)?;
        }
        Ok(running)
    }

    fn send(&mut self, source: usize, batch: &Batch) -> Result<()> {
        match &mut self.runner {
            Runner::Engine(stream) => stream.feed_source(source, batch, |event| self.digest.add(event)),
            Runner::Thread(definition) => definition.feed_source(source, batch, &mut |event| self.digest.add(event)),
        }
    }

    fn end(&mut self, source: usize) -> Result<()> {
        match &mut self.runner {
            Runner::Engine(stream) => stream.end_source(source, |event| self.digest.add(event)),
            Runner::Thread(definition) => definition.end_source(source, &mut |event| self.digest.add(event)),
        }
    }

    fn send_next(&mut self) -> Result<()> {
        let batches = self.feed.next()?;
        let mut with_rows = batches.iter().enumerate().filter(|(_, batch)| !batch.is_empty());
        with_rows.try_for_each(|(source, batch)| self.send(source, batch))
    }

    /// Brings out results that are still held, so that even the shortest run has some to check.
    fn close(&mut self, input: Input) -> Result<()> {
        match input {
            // The end of the input would close thousands of windows.
            Input::Seeded(_, generator) => self.send(0, &self.feed.closing_row(generator)?)?,
            Input::Nexmark(tables) => {
                let mut open = tables.iter().enumerate().filter(|&(_, &table)| table != Table::Side);
                open.try_for_each(|(source, _)| self.end(source))?;
            }
        }
        match &mut self.runner {
            Runner::Engine(stream) => stream.drain(|event| self.digest.add(event)),
            Runner::Thread(_) => Ok(()),
        }
    }

    /// A counter, summed over the engines that read the sources. Those of steps come after them.
    fn total(&self, counter: impl Fn(Stats) -> u64) -> u64 {
        let Runner::Engine(stream) = &self.runner else { return 0 };
        stream.controls().take(self.scans).map(|control| counter(control.stats())).sum()
    }
}

pub struct OnQuery {
    contender: Contender,
    standard: Standard,
    rows: usize,
    lap_events: u64,
    running: Running,
    /// For each batch under way, how many the engines had been given in all once it was sent.
    under_way: VecDeque<u64>,
}

impl OnQuery {
    pub fn open(contender: Contender, options: &Options, standard: &Standard, rows: usize) -> Result<Self> {
        Self::with_lap(contender, options, standard, rows, LAP_EVENTS)
    }

    fn with_lap(
        contender: Contender,
        options: &Options,
        standard: &Standard,
        rows: usize,
        lap_events: u64,
    ) -> Result<Self> {
        let running = Running::start(contender, options, standard, Feed::new(standard.input, rows, lap_events)?)?;
        Ok(Self { contender, standard: standard.clone(), rows, lap_events, running, under_way: VecDeque::new() })
    }
}

impl Subject for OnQuery {
    fn engine(&self) -> Option<(Contender, &Control)> {
        if let Runner::Engine(stream) = &self.running.runner { Some((self.contender, stream.control())) } else { None }
    }

    fn window(&self) -> usize {
        self.info().map_or(1, |info| (info.lanes * info.slots / self.rows.div_ceil(info.slot_records)).max(1))
    }

    fn send(&mut self, _: &[u8]) -> Result<()> {
        self.running.send_next()?;
        self.under_way.push_back(self.running.total(|stats| stats.batches));
        Ok(())
    }

    fn receive(&mut self, _: &mut Vec<u8>, wait: bool, _: Option<&mut Duration>) -> Result<bool> {
        let running = &mut self.running;
        while self.under_way.front().is_some_and(|&given| running.total(|stats| stats.batches_out) < given)
            && let Runner::Engine(stream) = &mut running.runner
        {
            if !stream.receive(wait, &mut |event| running.digest.add(event))? {
                return Ok(false);
            }
        }
        self.under_way.pop_front();
        Ok(true)
    }

    fn counters(&self) -> Counters {
        let Runner::Engine(stream) = &self.running.runner else { return Counters::default() };
        let launches = stream.controls().map(|control| control.stats().launches).sum();
        Counters { launches, resident: stream.control().stats().resident }
    }

    fn audit(&mut self) -> Result<Option<bool>> {
        self.running.close(self.standard.input)?;
        let feed = Feed::new(self.standard.input, self.rows, self.lap_events)?;
        let mut expected = Running::start(Contender::CpuLoop, &Options::new(), &self.standard, feed)?;
        (0..self.running.feed.sent).try_for_each(|_| expected.send_next())?;
        expected.close(self.standard.input)?;
        Ok(Some(self.running.digest.agrees_with(&expected.digest)))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{STAGED, STATEMENTS};
    use super::*;
    use crate::Backend;
    use crate::tools::harness::subject::ROTATION;

    fn audit(standard: &Standard, backend: Backend, loses_rows: bool) -> bool {
        let options = Options::new().backend(backend);
        let mut subject = OnQuery::with_lap(Contender::PerBatch, &options, standard, 200, 0).unwrap();
        if loses_rows {
            (0..=ROTATION).for_each(|_| drop(subject.running.feed.next().unwrap()));
        }
        // Rows repeat, so with more than one batch the lost ones might add no new key.
        for _ in 0..if loses_rows { 1 } else { 2 * ROTATION } {
            subject.send(&[]).unwrap();
            assert!(subject.receive(&mut Vec::new(), true, None).unwrap());
        }
        subject.audit().unwrap().unwrap()
    }

    #[test]
    fn the_audit_passes_for_every_query_and_notices_a_wrong_result() {
        for name in STAGED.iter().map(|&(name, _)| name).chain(STATEMENTS.iter().map(|each| each.name)) {
            let standard = &Standard::named(name).unwrap()[0];
            assert!(audit(standard, Backend::Cpu, false), "{name}");
            assert!(!audit(standard, Backend::Cpu, true), "{name}");
        }
    }

    #[test]
    #[ignore = "needs an adapter"]
    fn a_query_with_several_kernels_passes_on_the_device() {
        assert!(audit(&Standard::named("q8").unwrap()[0], Backend::Gpu, false));
    }
}
