//! Runs a stage's compiled code on a slot.

#![allow(unsafe_code)]

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::{cast_slice, cast_slice_mut};

use super::code::Code;
use super::context::{Context, Words};
use super::item_bytes;
use super::translate::Memory;
use crate::limits::jit::{RESUMED_SLOT_ALLOWANCES, SLOT_STEPS, STEPS_A_ROUND};
use crate::operator::plan::StageKind;
use crate::operator::{Load, Plan, RawCall, Shortcuts, Twin};
use crate::pipeline::Stage;
use crate::ring::Fault;

/// What a resumable stage returns to be called again.
const UNFINISHED: u32 = u32::MAX;

pub struct Program {
    code: Code,
    memory: Memory,
    /// The items that the code takes at a time.
    group: usize,
    longest_round: u64,
    plan: Plan,
    item_bytes: [usize; 2],
    /// The words of an input sample.
    sample_words: usize,
    history_samples: usize,
    is_resumable: bool,
    /// One for each thread that has been in the stage at the same time as the others.
    idle: Mutex<Vec<Workspace>>,
}

#[derive(Default)]
struct Workspace {
    /// `u128` for its alignment.
    memory: Vec<u128>,
    scratch: Vec<u32>,
    atomics: Vec<u32>,
    /// The input and output of a last group that is not full.
    padded: [Vec<u8>; 2],
    /// A filter's answers.
    kept: Vec<u8>,
}

/// The stage has taken all the steps that it is allowed.
struct Endless;

/// A slot's memory, borrowed for one call of the code.
struct Buffers<'a> {
    input: &'a [u8],
    output: &'a mut [u8],
    params: &'a [u32],
    state: &'a mut [u32],
    slot: [u32; 7],
    position: u64,
}

impl<'a> Buffers<'a> {
    fn of_items(input: &'a [u8], output: &'a mut [u8], params: &'a [u32]) -> Self {
        Self { input, output, params, state: &mut [], slot: [0; 7], position: 0 }
    }
}

impl Program {
    pub fn new(stage: &Stage, code: Code, memory: Memory, group: usize, longest_round: u64) -> Self {
        Self {
            code,
            memory,
            group,
            longest_round,
            plan: Plan { params: Vec::new(), state: Vec::new(), ..stage.plan.clone() },
            item_bytes: item_bytes(stage),
            sample_words: stage.input.element().words(),
            history_samples: stage.plan.history * stage.input.channels(),
            is_resumable: stage.is_resumable(),
            idle: Mutex::default(),
        }
    }

    pub fn into_twin(self) -> Twin {
        let [input_bytes, output_bytes] = self.item_bytes;
        Twin { run: Arc::new(move |call| self.run(call)), input_bytes, output_bytes }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Workspace>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn new_workspace(&self) -> Workspace {
        let mut memory = vec![0u128; self.memory.bytes.div_ceil(16)];
        for (bytes, &at) in &self.memory.constants {
            cast_slice_mut(&mut memory)[at..at + bytes.len()].copy_from_slice(bytes);
        }
        Workspace { memory, ..Workspace::default() }
    }

    fn run(&self, call: RawCall) -> usize {
        let used_before = self.idle().pop();
        let mut workspace = used_before.unwrap_or_else(|| self.new_workspace());
        let records = call.records;
        let written = match self.plan.kind {
            StageKind::Map | StageKind::Record => {
                self.each_item(call.input, call.output, call.params, &mut workspace).map(|()| records)
            }
            StageKind::Filter => self.filter(call, &mut workspace),
            _ => self.whole_slot(call, &mut workspace),
        };
        self.idle().push(workspace);
        written.unwrap_or(Fault::ENDLESS_COUNT)
    }

    /// The steps for one call, if the stage has declared that it takes so many iterations.
    fn allowance(&self, declared: u64) -> i64 {
        let steps = declared.saturating_mul(self.longest_round).saturating_add(SLOT_STEPS);
        steps.try_into().unwrap_or(i64::MAX)
    }

    fn each_item(
        &self,
        input: &[u8],
        output: &mut [u8],
        params: &[u32],
        workspace: &mut Workspace,
    ) -> Result<(), Endless> {
        let [in_bytes, out_bytes] = self.item_bytes;
        let items = input.len() / in_bytes;
        let mut steps = self.allowance(self.plan.cost_per_sample.unwrap_or(0).saturating_mul(items as u64));
        let grouped = items - items % self.group;
        let (input, last_inputs) = input.split_at(grouped * in_bytes);
        let (output, last_outputs) = output[..items * out_bytes].split_at_mut(grouped * out_bytes);
        self.enter(Buffers::of_items(input, output, params), workspace, &mut steps)?;
        if last_inputs.is_empty() {
            return Ok(());
        }
        // The group is filled with copies of real items, since the stage may never return from anything else.
        let [mut input, mut output] = std::mem::take(&mut workspace.padded);
        input.resize(self.group * in_bytes, 0);
        input.chunks_mut(last_inputs.len()).for_each(|copy| copy.copy_from_slice(&last_inputs[..copy.len()]));
        output.resize(self.group * out_bytes, 0);
        self.enter(Buffers::of_items(&input, &mut output, params), workspace, &mut steps)?;
        last_outputs.copy_from_slice(&output[..last_outputs.len()]);
        workspace.padded = [input, output];
        Ok(())
    }

    fn filter(&self, call: RawCall, workspace: &mut Workspace) -> Result<usize, Endless> {
        let mut kept = std::mem::take(&mut workspace.kept);
        kept.resize(call.records, 0);
        self.each_item(call.input, &mut kept, call.params, workspace)?;
        let count = match self.item_bytes[0] {
            1 => compact(call.input, &kept, call.output, 1),
            2 => compact(call.input, &kept, call.output, 2),
            4 => compact(call.input, &kept, call.output, 4),
            8 => compact(call.input, &kept, call.output, 8),
            bytes => compact(call.input, &kept, call.output, bytes),
        };
        workspace.kept = kept;
        Ok(count)
    }

    fn whole_slot(&self, call: RawCall, workspace: &mut Workspace) -> Result<usize, Endless> {
        let RawCall { input, output, records, params, state, marks, .. } = call;
        for (words, wanted) in
            [(&mut workspace.scratch, &self.plan.scratch), (&mut workspace.atomics, &self.plan.atomics)]
        {
            words.resize(wanted.as_ref().map_or(0, |wanted| wanted(records)).max(words.len()), 0);
        }
        let load = Load { records, threads: 1, shortcuts: Shortcuts::NONE, tile_points: 0 };
        let declared = if let StageKind::Workgroup { cost } = &self.plan.kind { cost(load) } else { 0 };
        let allowance = self.allowance(declared.saturating_mul(self.plan.cost_per_sample.unwrap_or(1)));
        let mut left = allowance.saturating_mul(RESUMED_SLOT_ALLOWANCES);
        let mut round = 0u32;
        while left > 0 {
            let [records, phase, due] = [records, marks.phase, marks.due].map(|number| number as u32);
            let slot = [0, records, phase, due, round, marks.ends_batch.into(), marks.ends_stream.into()];
            let mut steps = allowance;
            let buffers = Buffers { input, output, params, state, slot, position: marks.position };
            let written = self.enter(buffers, workspace, &mut steps)?;
            if !self.is_resumable || written != UNFINISHED {
                return Ok(written as usize);
            }
            left = (left - (allowance - steps)).saturating_sub(STEPS_A_ROUND);
            round = round.wrapping_add(1);
        }
        Err(Endless)
    }

    fn enter(&self, buffers: Buffers, workspace: &mut Workspace, steps: &mut i64) -> Result<u32, Endless> {
        // What a clamped index reaches where there is nothing: a sample of zeros, and a word for each kind.
        static NO_SAMPLE: [u32; crate::limits::MAX_SAMPLE_BYTES / 4] = [0; _];
        let mut spare = [[0u32]; 3];
        let [no_state, no_scratch, no_atomics] = &mut spare;
        let last = |count: usize| u32::try_from(count.saturating_sub(1)).unwrap_or(u32::MAX);
        let words = |words: &mut [u32], spare: &mut [u32; 1]| {
            let first = if words.is_empty() { spare.as_mut_ptr() } else { words.as_mut_ptr() };
            Words { first, last: last(words.len()) }
        };
        let [inputs, outputs] = [buffers.input.len() / self.item_bytes[0], buffers.output.len() / self.item_bytes[1]];
        let params = if buffers.params.is_empty() { &NO_SAMPLE[..1] } else { buffers.params };
        let mut context = Context {
            memory: workspace.memory.as_mut_ptr().cast(),
            input: if inputs == 0 { cast_slice(&NO_SAMPLE).as_ptr() } else { buffers.input.as_ptr() },
            output: buffers.output.as_mut_ptr(),
            outputs: outputs.try_into().unwrap_or(u32::MAX),
            history: self.history_samples as u32,
            last_input: last(inputs),
            last_input_word: last(inputs * self.sample_words),
            params: Words { first: params.as_ptr().cast_mut(), last: last(params.len()) },
            state: words(buffers.state, no_state),
            scratch: words(&mut workspace.scratch, no_scratch),
            atomics: words(&mut workspace.atomics, no_atomics),
            slot: buffers.slot,
            position: [buffers.position as u32, (buffers.position >> 32) as u32],
            steps: *steps,
        };
        // SAFETY: every pointer is valid for the length that goes with it, and the code clamps each index to that
        // length. It writes neither the input nor the parameters. `memory` is as large as the translator asked for.
        // Code that goes through items gets whole groups of them, and as many inputs as outputs.
        let written = unsafe { (self.code.entry)(&raw mut context) };
        *steps = context.steps;
        if context.steps < 0 { Err(Endless) } else { Ok(written) }
    }
}

/// Copies the samples that are kept, with no branch to mispredict.
#[inline(always)]
fn compact(input: &[u8], kept: &[u8], output: &mut [u8], bytes: usize) -> usize {
    let mut count = 0;
    for (sample, &is_kept) in input.chunks_exact(bytes).zip(kept) {
        output[count * bytes..][..bytes].copy_from_slice(sample);
        count += usize::from(is_kept);
    }
    count
}
