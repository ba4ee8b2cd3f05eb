//! Cuts batches into slots, sends each to every kernel that reads its source, and takes them back.

use super::collector::Collector;
use super::feeder::Clock;
use super::pending::PendingSlot;
use super::{Sink, Stream};
use crate::Result;
use crate::limits::{MAX_TEXT_BYTES_UNDER_WAY, SLOT_TEXT_BYTES};
use crate::table::kernel::Precision;
use crate::table::{Batch, Values};

/// A slot in one kernel.
pub struct UnderWay {
    scan: usize,
    slot: PendingSlot,
    /// Of the kernels that have these rows.
    is_first: bool,
    is_last: bool,
}

impl UnderWay {
    #[cfg_attr(not(feature = "timely"), allow(dead_code, reason = "only a dataflow asks"))]
    pub fn ends_batch(&self) -> bool {
        self.is_last && self.slot.ends_batch()
    }
}

impl Stream {
    pub(super) fn send(&mut self, source: usize, batch: &Batch, clock: &mut Clock, sink: Sink) -> Result<()> {
        self.host.counts.batches += 1;
        self.share_mode()?;
        let mut sent = 0;
        while sent < batch.len() {
            sent = self.send_slot(source, batch, sent, clock)?;
            while self.receive(self.is_full() || self.holds_much_text(0), sink)? {}
        }
        Ok(())
    }

    /// The first engine's mode is the stream's.
    pub(super) fn share_mode(&self) -> Result<()> {
        let mode = self.control().mode();
        self.controls().skip(1).filter(|control| control.mode() != mode).try_for_each(|control| control.set_mode(mode))
    }

    /// Each slot under way keeps its batch alive.
    fn holds_much_text(&self, more_bytes: usize) -> bool {
        let once = self.pending.iter().filter(|own| own.is_last);
        once.map(|own| own.slot.text_bytes).sum::<usize>() + more_bytes > MAX_TEXT_BYTES_UNDER_WAY
    }

    pub(super) fn is_full(&self) -> bool {
        self.scans.iter().any(|scan| scan.busy == scan.executor.slots())
    }

    /// Fills a free slot of each of the source's kernels with the rows from `start` on, and returns where they end.
    pub(super) fn send_slot(&mut self, source: usize, batch: &Batch, start: usize, clock: &mut Clock) -> Result<usize> {
        let scans: Vec<usize> = self.query.plan.scans_of(source).map(|(scan, _)| scan).collect();
        let text_each = mean_text_bytes(batch);
        let slot_rows = scans.iter().map(|&scan| self.scans[scan].executor.control().info().slot_records);
        let end = batch.len().min(start + slot_rows.fold(SLOT_TEXT_BYTES.div_ceil(text_each.max(1)), usize::min));
        let feeder = &mut self.feeders[source];
        let mut slot = feeder.admit(batch, start..end, clock);
        let name = &feeder.source.name;
        let is_alone = self.query.plan.sources.len() == 1;
        self.notes
            .extend(feeder.notes.drain(..).map(|note| if is_alone { note } else { format!("in `{name}`, {note}") }));
        slot.text_bytes = (end - start) * text_each;
        // A kernel with fewer slots may have the stream wait for this one.
        slot.is_urgent = self.holds_much_text(slot.text_bytes) || self.has_uneven_rings();
        // A clocked stream shares its thread with other work, so it must not launch the kernel there.
        let may_block = !matches!(clock, Clock::At(_));
        for (place, mut slot) in std::iter::repeat_n(slot, scans.len()).enumerate() {
            let scan = scans[place];
            self.scans[scan].executor.submit(&mut slot, may_block)?;
            self.scans[scan].busy += 1;
            self.pending.push_back(UnderWay { scan, slot, is_first: place == 0, is_last: place + 1 == scans.len() });
        }
        self.host.counts.rows_in += (end - start) as u64;
        Ok(end)
    }

    fn has_uneven_rings(&self) -> bool {
        self.scans.iter().any(|scan| scan.executor.slots() != self.scans[0].executor.slots())
    }

    /// Takes the oldest slot under way, if it is ready or to be waited for, and says whether it did.
    pub(crate) fn receive(&mut self, wait: bool, sink: Sink) -> Result<bool> {
        let Some(oldest) = self.pending.front_mut() else { return Ok(false) };
        let scan = &mut self.scans[oldest.scan];
        let compiled = &self.query.plan.scans[oldest.scan];
        let mut collector = Collector {
            compiled,
            source: &self.query.plan.sources[compiled.source],
            host: &mut self.host,
            doubles: scan.executor.precision() == Precision::Doubles,
            is_first: oldest.is_first,
        };
        let mut collect = |slot: &PendingSlot, records: &[u32]| collector.collect(slot, records, sink);
        let was_ready = scan.executor.receive(&mut oldest.slot, wait, &mut collect)?;
        if was_ready {
            scan.busy -= 1;
            self.pending.pop_front();
        }
        Ok(was_ready)
    }
}

fn mean_text_bytes(batch: &Batch) -> usize {
    let bytes = batch.columns().iter().map(|column| match &column.values {
        Values::String(texts) | Values::Bytes(texts) => texts.total_bytes(),
        _ => 0,
    });
    bytes.sum::<usize>() / batch.len().max(1)
}
