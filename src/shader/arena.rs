//! Where everything lies in the kernel's device-local buffer, in words.
//!
//! `[costs][each stage's parameters]`, then for each lane
//! `[cursor][progress][each stage's state, history and position][each stage's input and scratch][output]`.

use crate::Result;
use crate::error::ensure;
use crate::limits::MAX_ARENA_BYTES;
use crate::pipeline::Layout;

pub const CURSOR_AT: usize = 0;
pub const PROGRESS_AT: usize = 1;
const PROGRESS_WORDS: usize = 3;
const POSITION_WORDS: usize = 3;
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

/// `params` counts from the arena's start, the others from their lane's.
#[derive(Clone, Default)]
pub struct StageSpans {
    pub params: Span,
    pub state: Span,
    pub history: Span,
    pub position: Span,
    pub input: Span,
    pub scratch: Span,
}

pub struct Arena {
    /// One for each stage, and one whose `input` is the pipeline's output.
    pub stages: Vec<StageSpans>,
    pub lanes_at: usize,
    pub lane_words: usize,
    pub words: usize,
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

impl Arena {
    pub fn new(layout: &Layout, first_cursor: u32) -> Result<Self> {
        let chain = &layout.chain;
        let mut stages = vec![StageSpans::default(); chain.stages.len() + 1];
        let (mut shared, mut in_lane) = (layout.costs.len(), PROGRESS_AT + PROGRESS_WORDS);
        for (stage, spans) in chain.stages.iter().zip(&mut stages) {
            spans.params = take(&mut shared, stage.plan.params.len());
            spans.state = take(&mut in_lane, stage.plan.state.len());
            spans.history = take(&mut in_lane, layout.carried_words(stage));
            spans.position = take(&mut in_lane, POSITION_WORDS);
        }
        for ((stage, spans), window) in
            chain.stages.iter().zip(&mut stages).zip(&layout.windows).filter(|((stage, _), _)| !stage.is_map())
        {
            spans.input = take_aligned(&mut in_lane, Layout::buffer_words(*window, &stage.input));
            let scratch = stage.plan.scratch.as_ref().map_or(0, |words| words(window.redo + window.capacity));
            spans.scratch = take_aligned(&mut in_lane, scratch);
        }
        if !chain.stages.iter().all(|stage| stage.is_map()) {
            let last = chain.stages.len();
            stages[last].input =
                take_aligned(&mut in_lane, Layout::buffer_words(layout.windows[last], chain.slot_output()));
        }
        let (lanes_at, lane_words) = (shared.next_multiple_of(ALIGN_WORDS), in_lane.next_multiple_of(ALIGN_WORDS));
        let words = lanes_at + layout.lanes * lane_words;
        ensure!(
            words <= MAX_ARENA_BYTES / 4,
            Unsupported,
            "state and scratch need {} MiB of device memory, and the limit is {} MiB: use fewer lanes or smaller slots",
            words >> 18,
            MAX_ARENA_BYTES >> 20
        );

        let mut initial = vec![(0, layout.costs.clone())];
        initial.extend((0..layout.lanes).map(|lane| (lanes_at + lane * lane_words + CURSOR_AT, vec![first_cursor])));
        for (stage, spans) in chain.stages.iter().zip(&stages) {
            // A pipeline with state has one lane.
            initial.extend([
                (spans.params.at, stage.plan.params.clone()),
                (lanes_at + spans.state.at, stage.plan.state.clone()),
            ]);
        }
        initial.retain(|(_, words)| !words.is_empty());
        Ok(Self { stages, lanes_at, lane_words, words, initial })
    }
}
