//! A query on the calling thread, with no ring or device: what the harness checks against and compares with.

use super::collector::Collector;
use super::event::Sink;
use super::feeder::{Clock, Feeder};
use super::packer::Packer;
use crate::Result;
use crate::limits::DEFAULT_SLOT_BYTES;
use crate::table::kernel::twin;
use crate::table::{Batch, Query};

pub struct ReferenceStream {
    query: Query,
    feeder: Feeder,
    packer: Packer,
    collector: Collector,
    state: [u32; 2],
    records: Vec<u32>,
}

impl ReferenceStream {
    pub fn new(query: &Query) -> Self {
        let feeder = Feeder::new(query);
        let packer = Packer::new(&query.compiled);
        let collector = Collector::new(query);
        Self { query: query.clone(), feeder, packer, collector, state: [0; 2], records: Vec::new() }
    }

    pub fn feed(&mut self, batch: &Batch, sink: Sink) -> Result<()> {
        let device = &self.query.compiled.kernel.device;
        let slot_rows = (DEFAULT_SLOT_BYTES / 4).div_ceil(device.input.words);
        self.records.resize((slot_rows + 1) * device.record_words, 0);
        for start in (0..batch.len()).step_by(slot_rows) {
            let mut slot = self.feeder.admit(batch, start..batch.len().min(start + slot_rows), &mut Clock::Rows);
            let records = twin::run(device, self.packer.pack(&mut slot), &mut self.state, &mut self.records);
            self.collector.collect(&slot, &self.records[..records * device.record_words], sink)?;
        }
        Ok(())
    }
}
