//! Takes the results of a graph's kernel apart, into its outputs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::lengths::Known;
use super::{Interleaver, Wiring};
use crate::Result;
use crate::error::error;
use crate::operator::gather::{PACKET_RECORD_BYTES, counts_bytes};

pub struct Splitter {
    wiring: Arc<Wiring>,
    /// The records that each output has had since the start of the stream, where it can get a limit.
    given: Vec<u64>,
    limits: Arc<[AtomicU64]>,
}

impl Splitter {
    pub(super) fn new(wiring: Arc<Wiring>, interleaver: &Interleaver) -> Self {
        let so_far = |&records: &usize| Some(interleaver.steps.saturating_mul(records as u64));
        let known = wiring.lengths.given(&wiring.steps.records.iter().map(so_far).collect::<Vec<_>>());
        let given = |node: usize| if let Known::Records(records) = known[node] { records } else { 0 };
        let given = wiring.outputs.iter().map(|output| given(output.node)).collect();
        Self { wiring, given, limits: interleaver.limits.clone() }
    }

    /// Takes the results of any number of whole slots. `sink` gets an output's index and some of its records.
    pub fn split(&mut self, mut results: &[u8], mut sink: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<()> {
        let outputs = self.wiring.outputs.len();
        if outputs == 1 {
            return self.pass_on(0, results, &mut sink);
        }
        let cut_short = || error!(Operator, "the outputs of a slot do not fill it as their counts say");
        while !results.is_empty() {
            let counts = results.split_off(..counts_bytes(outputs)).ok_or_else(cut_short)?;
            for (output, count) in counts.as_chunks().0[..outputs].iter().enumerate() {
                let bytes = u32::from_le_bytes(*count) as usize * self.wiring.outputs[output].shape.record_bytes();
                let part = results.split_off(..bytes.next_multiple_of(PACKET_RECORD_BYTES)).ok_or_else(cut_short)?;
                self.pass_on(output, &part[..bytes], &mut sink)?;
            }
        }
        Ok(())
    }

    fn pass_on(
        &mut self,
        output: usize,
        bytes: &[u8],
        sink: &mut impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let record_bytes = self.wiring.outputs[output].shape.record_bytes();
        let room = self.limits[output].load(Ordering::Acquire).saturating_sub(self.given[output]);
        let records = ((bytes.len() / record_bytes) as u64).min(room);
        self.given[output] += records;
        if records == 0 { Ok(()) } else { sink(output, &bytes[..records as usize * record_bytes]) }
    }
}
