//! A query on the calling thread, with no ring or device: what the harness checks against and compares with.

use super::collector::Collector;
use super::event::Sink;
use super::feeder::{Clock, Feeder};
use super::host::Host;
use super::packer::Packer;
use crate::limits::DEFAULT_SLOT_BYTES;
use crate::table::kernel::twin;
use crate::table::step::END;
use crate::table::{Batch, Query};
use crate::{Backend, Options, Result};

pub struct ReferenceStream {
    query: Query,
    feeders: Vec<Feeder>,
    /// Each kernel's packer and state.
    scans: Vec<(Packer, [u32; 2])>,
    host: Host,
    records: Vec<u32>,
}

impl ReferenceStream {
    pub fn new(query: &Query) -> Self {
        let plan = &query.plan;
        Self {
            query: query.clone(),
            feeders: plan.sources.iter().map(Feeder::new).collect(),
            scans: plan.scans.iter().map(|compiled| (Packer::new(compiled), [0; 2])).collect(),
            host: Host::new(plan, &Options::new().backend(Backend::Cpu)).expect("no step needs an engine on the CPU"),
            records: Vec::new(),
        }
    }

    pub fn feed_source(&mut self, source: usize, batch: &Batch, sink: Sink) -> Result<()> {
        let plan = &self.query.plan;
        let words = plan.scans_of(source).map(|(_, scan)| scan.kernel.device.input.words).fold(1, usize::max);
        let slot_rows = (DEFAULT_SLOT_BYTES / 4).div_ceil(words);
        for start in (0..batch.len()).step_by(slot_rows) {
            let mut slot =
                self.feeders[source].admit(batch, start..batch.len().min(start + slot_rows), &mut Clock::Rows);
            for (place, (scan, compiled)) in plan.scans_of(source).enumerate() {
                let (packer, state) = &mut self.scans[scan];
                let device = &compiled.kernel.device;
                self.records.resize(self.records.len().max((slot_rows + 1) * device.record_words), 0);
                let records = twin::run(device, packer.pack(&mut slot), state, &mut self.records);
                let source = &plan.sources[source];
                let mut collector =
                    Collector { compiled, source, host: &mut self.host, doubles: true, is_first: place == 0 };
                collector.collect(&slot, &self.records[..records * device.record_words], sink)?;
            }
        }
        Ok(())
    }

    pub fn end_source(&mut self, source: usize, sink: Sink) -> Result<()> {
        self.host.advance_source(source, END, sink)
    }
}
