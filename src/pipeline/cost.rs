//! How many loop iterations a slot can take in the kernel that `shader` generates.

use super::window::Window;
use super::{Chain, Stage};
use crate::Element;
use crate::limits::{ASSUMED_LOOP_TRIPS, MAX_SLOT_RECORDS, MIN_SHARED_REPEATS, TRANSFER_ROUND_STEPS};
use crate::operator::plan::StageKind;
use crate::operator::{Load, Shortcuts, prefix_cost};

/// The lease loop's share, and the canary.
const PER_SLOT: u64 = 16;
/// Samples that one thread of a filter tests between two scans; one bit each in a word.
const FILTER_RUN: u64 = 32;

/// The fewest samples that are a whole number of 16-byte vectors in each of these types.
pub fn samples_per_step(elements: &[&Element]) -> usize {
    elements.iter().map(|element| 16 >> element.bytes().trailing_zeros().min(4)).max().unwrap_or(1)
}

pub struct CostModel<'a> {
    pub chain: &'a Chain,
    pub windows: &'a [Window],
    pub threads: usize,
    pub shortcuts: Shortcuts,
    pub tile_points: usize,
    pub sequential: bool,
    /// No estimate of a user's loops counts for more than this: it is a guess, not grounds to refuse.
    pub estimate_cap: u64,
}

impl CostModel<'_> {
    fn per_sample(&self, stage: &Stage) -> u64 {
        stage
            .plan
            .cost_per_sample
            .map_or(stage.wgsl.estimated_cost.min(self.estimate_cap), |declared| declared.saturating_add(1))
    }

    /// Each stage's cost for a slot of `records`, then that of moving the slot in and out.
    pub fn by_stage(&self, records: usize) -> Vec<u64> {
        let Chain { input, stages } = self.chain;
        let output = self.chain.slot_output();
        let load =
            |records| Load { records, threads: self.threads, shortcuts: self.shortcuts, tile_points: self.tile_points };
        let strides = |items| load(0).strides(items);
        let most_steps = if self.chain.is_resumable() { TRANSFER_ROUND_STEPS as u64 + 1 } else { u64::MAX };
        let transfer = |units| strides(units).min(most_steps);
        let step = samples_per_step(&[input.element(), output.element()]);
        let samples_in = (if self.sequential { 0 } else { self.windows[0].lead } + records) * input.channels();
        let steps_in = transfer(samples_in.div_ceil(samples_per_step(&[input.element()])));
        // How often a thread calls a map: it is fused into the loop that writes its input.
        let mut map_calls = transfer(samples_in.div_ceil(step)) * step as u64;
        let mut costs = Vec::new();
        let mut is_first = true;
        let arrived = self.chain.bounds(records);
        for (index, (stage, window)) in stages.iter().zip(self.windows).enumerate() {
            let work = load(window.redo + stage.records(index, &arrived).min(MAX_SLOT_RECORDS + 1));
            let own = match &stage.plan.kind {
                StageKind::Map => map_calls.saturating_mul(self.per_sample(stage)),
                StageKind::Filter => {
                    let tiles = strides(work.records.div_ceil(FILTER_RUN as usize));
                    let tested = (FILTER_RUN * tiles).min(2 * strides(work.records) + 2);
                    map_calls = tested + tiles;
                    map_calls
                        .saturating_mul(self.per_sample(stage).saturating_add(2))
                        .saturating_add(tiles * (2 + prefix_cost(work)))
                }
                StageKind::Record => {
                    map_calls = strides(work.records) * (stage.output.channels() as u64 + 1);
                    let loading = stage.input.channels() as u64 + 2;
                    strides(work.records)
                        .saturating_mul(self.per_sample(stage).saturating_add(loading))
                        .saturating_add(map_calls)
                }
                StageKind::Workgroup { cost } if stage.plan.is_costed_by_record => {
                    let sums = if stage.has_sums() { work.sum_cost() } else { 0 };
                    map_calls = cost(work).saturating_mul(self.per_sample(stage).saturating_add(sums + 1));
                    // This allows for a loop that runs once for each slot, whatever its length.
                    map_calls.saturating_add(ASSUMED_LOOP_TRIPS.min(self.estimate_cap))
                }
                StageKind::Workgroup { cost } => {
                    // The stage may write an output in any iteration, and each output calls the maps that follow.
                    map_calls = cost(work).saturating_add(1);
                    map_calls
                }
                StageKind::Gather(gather) => {
                    map_calls = gather.cost(work);
                    map_calls
                }
            };
            // Carried history is copied in and out, four words a step. A lead that no record fills is cleared.
            let lead_words = window.lead * stage.input.record_words();
            let upkeep = match (stage.is_map(), self.sequential) {
                (true, _) => 0,
                (false, true) => 2 * strides(lead_words.div_ceil(4)) + 1,
                (false, false) => strides(if is_first { 0 } else { lead_words }) + 2,
            };
            is_first &= stage.is_map();
            costs.push(own.saturating_add(upkeep));
        }
        let records = arrived[stages.len()];
        let steps_out =
            transfer(records.saturating_mul(output.channels()).div_ceil(samples_per_step(&[output.element()])));
        let live_vectors = self.chain.live_words().div_ceil(4);
        let header = if !self.shortcuts.unsealed_slots {
            // Over a bus, positions and live parameters are copied together, four vectors a step.
            strides((1 + stages.len() + live_vectors).div_ceil(4))
        } else if live_vectors > 0 {
            strides(live_vectors)
        } else {
            0
        };
        let passes = stages.iter().filter(|stage| !stage.is_map()).count();
        // Stages that repeat may share their code in a loop, whose turns count too.
        let turns = if passes >= MIN_SHARED_REPEATS { 2 * passes as u64 } else { 0 };
        costs.push(PER_SLOT + header + turns + if passes == 0 { steps_in } else { steps_in + steps_out });
        costs
    }

    pub fn total(&self, records: usize) -> u64 {
        self.by_stage(records).into_iter().fold(0, u64::saturating_add)
    }
}

impl Chain {
    /// What this pipeline adds to a slot of another in the same kernel: a software driver steps through
    /// each of its loops once.
    pub fn passing_cost(&self) -> u64 {
        // A map's call is written out for each sample of a step, and the engine puts a few loops around the others.
        let of = |stage: &Stage| if stage.is_map() { 16 * stage.wgsl.loops } else { 8 + 2 * stage.wgsl.loops };
        self.stages.iter().map(of).fold(4, u64::saturating_add)
    }
}
