//! Writes what goes in front of a slot's records, so that any lane can process it alone.

use std::sync::Arc;

use super::Layout;
use super::layout::POSITION_BYTES;
use crate::operator::Rate;

pub struct Framer {
    layout: Arc<Layout>,
    /// Where new records start in an input area.
    records_at: usize,
    record_bytes: usize,
    position: u64,
    /// Where the slot's new records lie in each stage's input.
    positions: Vec<u64>,
    /// The stream's last records. Kept here because the ring may be slow to read.
    tail: Vec<u8>,
    /// The live stages' parameters.
    pub live: Vec<u32>,
}

impl Framer {
    pub fn new(layout: &Arc<Layout>) -> Self {
        let record_bytes = layout.chain.input.record_bytes();
        let tail = vec![0; layout.host_lead() * record_bytes];
        Self {
            layout: layout.clone(),
            records_at: layout.input_bytes(0),
            record_bytes,
            position: 0,
            positions: vec![0; layout.windows.len()],
            tail,
            live: layout.chain.live_params(),
        }
    }

    /// Whether `frame` reads the records that it frames.
    pub fn keeps_tail(&self) -> bool {
        !self.tail.is_empty()
    }

    /// The stream's last records, as far as independent slots depend on them.
    pub fn tail(&self) -> &[u8] {
        let bytes = (self.tail.len() as u64).min(self.position.saturating_mul(self.record_bytes as u64));
        &self.tail[self.tail.len() - bytes as usize..]
    }

    /// Makes the stream start here.
    pub fn skip_to(&mut self, position: u64) {
        self.position = position;
    }

    #[inline]
    pub fn records_at(&self) -> usize {
        self.records_at
    }

    /// Fills the part of an input area before `records_at`, for a slot with these records.
    #[inline]
    pub fn frame(&mut self, front: &mut [u8], records: &[u8]) {
        if !self.live.is_empty() {
            front[self.layout.live_at()..][..4 * self.live.len()].copy_from_slice(bytemuck::cast_slice(&self.live));
        }
        if self.layout.has_positions {
            self.write_positions(front);
            front[self.layout.header_bytes()..].copy_from_slice(&self.tail);
            let fresh = records.len().min(self.tail.len());
            let kept = self.tail.len() - fresh;
            self.tail.copy_within(fresh.., 0);
            self.tail[kept..].copy_from_slice(&records[records.len() - fresh..]);
            self.position += (records.len() / self.record_bytes) as u64;
        }
    }

    fn write_positions(&mut self, front: &mut [u8]) {
        self.positions[0] = self.position;
        let entries = front[POSITION_BYTES..].chunks_exact_mut(POSITION_BYTES);
        let stages = self.layout.chain.stages.iter().zip(&self.layout.windows);
        for (index, ((stage, window), entry)) in stages.zip(entries).enumerate() {
            let position = self.positions[stage.paced_by(index)];
            let rate = stage.plan.rate().unwrap_or(Rate::ONE_FOR_ONE);
            let redo = position.min(window.redo as u64);
            let start = position - redo;
            let (outputs, due) = rate.after(start);
            entry.copy_from_slice(bytemuck::cast_slice(&[start as u32, (start >> 32) as u32, due as u32, redo as u32]));
            self.positions[index + 1] = outputs + rate.yielded(due, redo as usize) as u64;
        }
    }
}
