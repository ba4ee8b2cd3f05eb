//! A pipeline's Rust definition, run on the calling thread.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Carriers, Chain, Executor, Job, Layout, Sizing};
use crate::error::ensure;
use crate::limits::DEFAULT_SLOT_BYTES;
use crate::operator::Merger;
use crate::ring::Descriptor;
use crate::{Record, Result, Shape};

/// Runs a stream through a pipeline's twins, or its compiled WGSL, with no ring, thread or device: the reference for
/// testing an operator, and the baseline that a GPU has to beat.
pub struct Evaluator<In, Out> {
    layout: Arc<Layout>,
    executor: Executor,
    merger: Option<Box<dyn Merger>>,
    /// Aligned room for a slot's output, and for input that is not aligned.
    output: Vec<u128>,
    realigned: Vec<u128>,
    types: PhantomData<fn(In) -> Out>,
}

impl<In: Record, Out: Record> Evaluator<In, Out> {
    pub(super) fn new(chain: &Arc<Chain>) -> Result<Self> {
        let sizing = Sizing::for_cpu(chain, 1, 1, DEFAULT_SLOT_BYTES);
        let layout = Arc::new(Layout::new(chain, sizing)?);
        Ok(Self {
            executor: Executor::new(&layout, &Arc::new(Carriers::new(&layout, None)?))?,
            merger: chain.start_merger(),
            output: vec![0; layout.output_stride() / 16],
            realigned: vec![0; layout.input_stride() / 16],
            layout,
            types: PhantomData,
        })
    }

    /// Appends a batch's results to `output`.
    pub fn process(&mut self, batch: &[In], output: &mut Vec<Out>) -> Result<()> {
        let mut rest: &[u8] = cast_slice(batch);
        let input = &self.layout.chain.input;
        let mut left = input.whole_records(rest.len())?;
        let record_bytes = input.record_bytes();
        loop {
            let (records, slot);
            records = left.min(self.layout.slot_records());
            (slot, rest) = rest.split_at(records * record_bytes);
            left -= records;
            self.run(Descriptor::new(records, left == 0, false), slot, output)?;
            if left == 0 {
                return Ok(());
            }
        }
    }

    /// Ends the stream, and appends whatever the stages were holding back.
    pub fn finish(mut self, output: &mut Vec<Out>) -> Result<()> {
        if self.layout.chain.awaits_end() { self.run(Descriptor::new(0, true, true), &[], output) } else { Ok(()) }
    }

    fn run(&mut self, slot: Descriptor, input: &[u8], output: &mut Vec<Out>) -> Result<()> {
        let chain = &self.layout.chain;
        let input = if input.as_ptr().addr().is_multiple_of(chain.input.element().align().max(4)) {
            input
        } else {
            let aligned = &mut cast_slice_mut(&mut self.realigned)[..input.len()];
            aligned.copy_from_slice(input);
            aligned
        };
        let job = Job { sequence: None, slot, header: &[], input, output: cast_slice_mut(&mut self.output) };
        let Ok(result) = self.executor.run(job) else { unreachable!("a slot that comes alone waits for no other") };
        if let Some(fault) = result.fault() {
            return Err(chain.explain(fault));
        }
        let mut bytes = &cast_slice(&self.output)[..result.records() * chain.slot_output().record_bytes()];
        if let Some(merger) = &mut self.merger {
            merger.merge(bytes, slot.ends_stream());
            bytes = merger.output();
        }
        output.extend_from_slice(cast_slice(bytes));
        Ok(())
    }
}

impl Shape {
    /// The records in a batch of this many bytes, unless it ends in the middle of one.
    #[inline]
    pub(crate) fn whole_records(&self, bytes: usize) -> Result<usize> {
        let record_bytes = self.record_bytes();
        ensure!(
            bytes.is_multiple_of(record_bytes),
            Batch,
            "a batch of {bytes} bytes ends in mid-record: a record is {} × {}, {record_bytes} bytes. Push whole records",
            self.channels(),
            self.element()
        );
        Ok(bytes / record_bytes)
    }
}
