//! What the twins ask of a layout.

use super::{Chain, Sizing};
use crate::limits::{CPU_SLOT_HISTORIES, DEFAULT_SLOT_BYTES, MAX_GROWN_CPU_SLOT_BYTES};
use crate::operator::{Shortcuts, Transform};

impl Sizing {
    pub fn for_cpu(chain: &Chain, lanes: usize, groups: usize, slot_bytes: usize) -> Self {
        // The cost model is the kernel's, and a wide workgroup keeps it from shortening slots for nothing.
        let sizing = Self {
            lanes,
            groups,
            threads: 64,
            workgroup_bytes: usize::MAX,
            slot_bytes,
            has_wide_ring: false,
            cost_limit: None,
            shortcuts: Shortcuts::NONE,
        };
        if !chain.is_built_in() {
            return sizing;
        }
        let grown = chain.records_to_repay_history().saturating_mul(chain.input.record_bytes());
        let is_default = slot_bytes == DEFAULT_SLOT_BYTES;
        Self {
            slot_bytes: if is_default { grown.clamp(slot_bytes, MAX_GROWN_CPU_SLOT_BYTES) } else { slot_bytes },
            // What costs the kernel most, a long filter, is cheap by FFT.
            cost_limit: Some(u64::MAX),
            ..sizing
        }
    }
}

impl Chain {
    /// Whether every twin is Ringmill's own.
    pub fn is_built_in(&self) -> bool {
        self.stages.iter().all(|stage| stage.plan.is_built_in)
    }

    /// The length of slot in which every stage's history is a small share of its input.
    fn records_to_repay_history(&self) -> usize {
        let mut wanted = vec![0; self.stages.len() + 1];
        for (index, stage) in self.stages.iter().enumerate().rev() {
            let for_later = stage.plan.rate().map_or(0, |rate| rate.records_for(wanted[index + 1]));
            // A spectrum looks back only to the start of a frame, and does no work twice for that.
            let is_spectrum = stage.plan.frames.is_some_and(|frames| frames.transform != Transform::Inverse);
            let histories = if is_spectrum { 1 } else { CPU_SLOT_HISTORIES };
            for read in stage.reads(index) {
                wanted[read] = wanted[read].max(for_later).max(histories * stage.plan.history);
            }
        }
        wanted[0]
    }
}
