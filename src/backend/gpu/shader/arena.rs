//! Where everything lies in the kernel's device-local buffer, in words.
//!
//! Each pipeline has `[each stage's parameters]`, then for each lane
//! `[cursor][progress][seals][each stage's state, history and position][the slot's positions and live parameters][each stage's input and scratch][output]`.
//! A stagewise layout goes on with the same for each block, and then the table through which blocks learn of each other.

use std::ops::Range;

use crate::Result;
use crate::error::ensure;
use crate::limits::MAX_ARENA_BYTES;
use crate::pipeline::{Carried, Layout, Stage};

pub const CURSOR_AT: usize = 0;
pub const PROGRESS_AT: usize = 1;
const PROGRESS_WORDS: usize = 3;
/// The hashes so far of a slot that takes several rounds, two words each, and how often its input was read again.
pub const INPUT_TALLY_AT: usize = PROGRESS_AT + PROGRESS_WORDS;
pub const RESULT_TALLY_AT: usize = INPUT_TALLY_AT + 2;
pub const REREADS_AT: usize = RESULT_TALLY_AT + 2;
/// The rows of the blocks' table that come before their summaries.
pub const SUMMARY_ROW: usize = 5;
/// After a stage's position comes the number of records in its input, for later stages that tap it.
pub const ARRIVED_WORD: usize = 3;
const POSITION_WORDS: usize = ARRIVED_WORD + 1;
/// Keeps the lanes' buffers on cache lines of their own.
const ALIGN_WORDS: usize = 32;

/// Never empty, so that a clamped index stays within it.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub at: usize,
    pub words: usize,
}

impl Span {
    pub fn last(self) -> usize {
        self.words - 1
    }
}

/// Offsets count from the start of the lane. Only `params` counts from the start of the arena, unless the stage is live.
#[derive(Clone, Default)]
pub struct StageSpans {
    pub params: Span,
    pub state: Span,
    pub history: Span,
    pub position: Span,
    pub input: Span,
    pub scratch: Span,
    /// In the buffer of atomic words.
    pub atomics: Span,
}

pub struct Arena {
    /// One for each stage, and one whose `input` is the pipeline's output.
    pub stages: Vec<StageSpans>,

    pub lanes_at: usize,
    pub lane_words: usize,
    /// Where the live parameters lie in a lane, after all that is carried from slot to slot.
    pub live_at: usize,
    /// Atomic words have a buffer of their own: where the first lane's lie in it, and how many each has.
    pub atomics_at: usize,
    pub lane_atomics: usize,
    pub table_at: usize,
    /// Where the next pipeline can start.
    pub end: usize,
    /// The words that do not start as zero, with their offsets.
    pub initial: Vec<(usize, Vec<u32>)>,
}

fn take(next: &mut usize, words: usize) -> Span {
    let span = Span { at: *next, words: words.max(1) };
    *next = next.saturating_add(span.words.min(MAX_ARENA_BYTES));
    span
}

fn take_aligned(next: &mut usize, words: usize) -> Span {
    *next = next.next_multiple_of(ALIGN_WORDS);
    take(next, words)
}

fn table_words(layout: &Layout) -> usize {
    let summary_words = |stage: &Stage| Some(stage.plan.summaries.as_ref()?.extra_words + stage.plan.state.len());
    let rows = SUMMARY_ROW + layout.chain.stages.iter().filter_map(summary_words).max().unwrap_or(0);
    if layout.is_stagewise() { rows * (layout.launch_slots + 1) } else { 0 }
}

impl Arena {
    /// It only has its places, until [`Arena::fill`] gives it contents.
    pub fn new(layout: &Layout, start: usize) -> Result<Self> {
        let chain = &layout.chain;
        let mut stages = vec![StageSpans::default(); chain.stages.len() + 1];
        let mut shared = start;
        let mut in_lane = REREADS_AT + 1;
        for (stage, spans) in chain.stages.iter().zip(&mut stages) {
            spans.params = take(&mut shared, layout.device_param_words(stage));
            spans.state = take(&mut in_lane, stage.plan.state.len());
            spans.history = take(&mut in_lane, layout.carried_words(stage));
            spans.position = take(&mut in_lane, POSITION_WORDS);
        }
        // A slot's positions and live parameters are copied as one block.
        let slot_positions = layout.live_at() / 4 - 4;
        let live_at = take(&mut in_lane, slot_positions + layout.live_words.next_multiple_of(4)).at + slot_positions;
        for (index, spans) in stages[..chain.stages.len()].iter_mut().enumerate() {
            if let Some(words) = chain.live_span(index) {
                spans.params.at = live_at + words.start;
            }
        }
        let mut lane_atomics = 0;
        for ((stage, spans), window) in
            chain.stages.iter().zip(&mut stages).zip(&layout.windows).filter(|((stage, _), _)| !stage.is_map())
        {
            spans.input = take_aligned(&mut in_lane, Layout::buffer_words(*window, &stage.input));
            let scratch = stage.plan.scratch.as_ref().map_or(0, |words| words(window.redo + window.capacity));
            spans.scratch = take_aligned(&mut in_lane, scratch);
            if let Some(words) = &stage.plan.atomics {
                spans.atomics = take(&mut lane_atomics, words(window.redo + window.capacity));
            }
        }
        if !chain.stages.iter().all(|stage| stage.is_map()) {
            let last = chain.stages.len();
            stages[last].input =
                take_aligned(&mut in_lane, Layout::buffer_words(layout.windows[last], chain.slot_output()));
        }
        let lanes_at = shared.next_multiple_of(ALIGN_WORDS);
        let lane_words = in_lane.next_multiple_of(ALIGN_WORDS);
        let table_at = lanes_at + layout.regions() * lane_words;
        let end = table_at + table_words(layout);
        let lane_atomics = lane_atomics.next_multiple_of(ALIGN_WORDS);
        let words = end + layout.regions() * lane_atomics;
        ensure!(
            words <= MAX_ARENA_BYTES / 4,
            Unsupported,
            "state and scratch need {} MiB of device memory, and the limit is {} MiB: use fewer lanes or smaller slots",
            words >> 18,
            MAX_ARENA_BYTES >> 20
        );
        Ok(Self {
            stages,
            lanes_at,
            lane_words,
            live_at,
            atomics_at: ALIGN_WORDS,
            lane_atomics,
            table_at,
            end,
            initial: Vec::new(),
        })
    }

    /// Gives it each lane's cursor, and the parameters that never change.
    pub fn fill(&mut self, layout: &Layout, first_cursor: u32) {
        for lane in 0..layout.lanes {
            self.initial.push((self.lanes_at + lane * self.lane_words + CURSOR_AT, vec![first_cursor]));
        }
        for (stage, spans) in layout.chain.stages.iter().zip(&self.stages).filter(|(stage, _)| stage.live_as.is_none())
        {
            let params = layout.device_params(stage);
            assert_eq!(params.len().max(1), spans.params.words);
            self.initial.push((spans.params.at, params));
        }
    }

    /// With its atomic words, if it is alone in its kernel.
    pub fn words(&self, layout: &Layout) -> usize {
        self.end + layout.regions() * self.lane_atomics
    }

    /// Makes a sequential pipeline start from here.
    pub fn resume(&mut self, layout: &Layout, carried: &[Carried]) {
        for ((stage, spans), carried) in layout.chain.stages.iter().zip(&self.stages).zip(carried) {
            // stage.wgsl stores when the next output is due as a difference from when the first one was.
            let due_after = |records| stage.plan.rate().map_or(0, |rate| rate.after(records).1 as u32);
            let position = carried.position;
            let place = vec![position as u32, (position >> 32) as u32, due_after(position).wrapping_sub(due_after(0))];
            let parts = [
                (spans.state, carried.state.clone()),
                (spans.history, carried.history.clone()),
                (spans.position, place),
            ];
            self.initial.extend(parts.map(|(span, words)| (self.lanes_at + span.at, words)));
        }
    }

    /// The words from which [`Arena::carried`] reads.
    pub fn carried_words(&self) -> Range<usize> {
        self.lanes_at..self.lanes_at + self.live_at
    }

    pub fn carried(&self, layout: &Layout, words: &[u32]) -> Vec<Carried> {
        let carried = layout.chain.stages.iter().zip(&self.stages).map(|(stage, spans)| Carried {
            state: words[spans.state.at..][..stage.plan.state.len()].into(),
            history: words[spans.history.at..][..layout.carried_words(stage)].into(),
            position: u64::from(words[spans.position.at + 1]) << 32 | u64::from(words[spans.position.at]),
        });
        carried.collect()
    }
}
