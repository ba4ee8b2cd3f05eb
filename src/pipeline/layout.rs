//! Fits a pipeline to a device: how many lanes, how long a slot, and what lies where in one.
//!
//! An input area is `[descriptor and seal][a position for each stage][live parameters][lead records][new records]`.
//!
//! Slots are independent if the host puts enough earlier records (the *lead*) in front of each. A
//! stage then processes its last `redo` old records again, to rebuild the lead of the next stage.
//! Otherwise the pipeline is *sequential*: one lane, with history and positions carried as state.

use std::sync::Arc;

use super::cost::CostModel;
use super::window::{Window, windows};
use super::{Chain, Stage};
use crate::error::{Error, ensure, error};
use crate::limits::{
    LONG_SLOTS_BYTES, MAX_GROUP, MAX_SLOT_GROWTH, MAX_SLOT_RECORDS, SLOT_COST_TARGET, WIDE_LONG_SLOTS_BYTES,
};
use crate::operator::Shortcuts;
use crate::ring::geometry::{Contents, Geometry, LINE};
use crate::{Result, Shape};

/// A stage's entry in a slot's header: position (two words), when an output is due, records redone.
pub const POSITION_BYTES: usize = 16;
/// The kernel moves up to this many samples at a time, so buffers end with that much slack.
const SLACK_SAMPLES: usize = 16;

/// What the device and the user ask of a layout.
#[derive(Clone, Copy, Debug)]
pub struct Sizing {
    pub lanes: usize,
    /// Workgroups, or threads of the CPU back end, that can run at once.
    pub groups: usize,
    pub threads: usize,
    /// The device's workgroup memory, less what the stages of other pipelines in the kernel declare.
    pub workgroup_bytes: usize,
    pub slot_bytes: usize,
    /// Whether the ring will be made shallower if slots grow, so that more lanes can have such slots.
    pub has_wide_ring: bool,
    /// The loop iterations that one dispatch may spend on slots, if the driver limits them.
    pub cost_limit: Option<u64>,
    /// Those that suit a workgroup of `threads`.
    pub shortcuts: Shortcuts,
}

pub struct Layout {
    pub chain: Arc<Chain>,
    pub lanes: usize,
    pub groups: usize,
    pub threads: usize,
    /// The costs hold only for a kernel that takes just these.
    pub shortcuts: Shortcuts,
    /// The most points that the FFT's tile may hold.
    pub tile_points: usize,
    pub sequential: bool,
    /// The slots of a sequential layout that one stagewise launch can serve; 1 if it has no such launches.
    pub launch_slots: usize,
    /// Whether slot headers hold positions.
    pub has_positions: bool,
    /// The words of all live stages' parameters.
    pub live_words: usize,
    /// One for each stage, and one for the output.
    pub windows: Vec<Window>,
    /// A slot's cost bound, by the power of two that its length rounds up to.
    pub costs: Vec<u32>,
    /// Each stage's share of a full slot's cost.
    pub stage_costs: Vec<u64>,
}

impl Layout {
    pub fn new(chain: &Arc<Chain>, sizing: Sizing) -> Result<Self> {
        let mut lanes = if chain.is_sequential() { 1 } else { sizing.lanes };
        loop {
            match Self::with_lanes(chain, sizing, lanes) {
                // A lease serves each lane once, so fewer lanes leave each more of the loop limit.
                Err(_) if lanes > 1 => lanes /= 2,
                fitted => return fitted,
            }
        }
    }

    fn with_lanes(chain: &Arc<Chain>, sizing: Sizing, lanes: usize) -> Result<Self> {
        let groups = sizing.groups.min(lanes);
        let record_bytes = chain.input.record_bytes();
        let mut wanted = (sizing.slot_bytes / record_bytes).clamp(1, MAX_SLOT_RECORDS);
        let looks_back = chain.stages.iter().any(|stage| stage.plan.history > 0 || stage.is_positioned());
        let sequential = lanes == 1;
        let mut windows = windows(chain, sequential);
        let lead = windows[0].lead;
        if !sequential && lead > wanted.max(SLACK_SAMPLES) {
            // A slot may grow to hold a spectrum's frame, because a frame is enough work to fill a slot. So is the
            // history of a filter that runs by FFT. It does not grow for any other history.
            let has_frames = chain.stages.iter().any(|stage| stage.plan.rate().is_some_and(|rate| rate.offset > 0));
            let most_bytes = if sizing.has_wide_ring { WIDE_LONG_SLOTS_BYTES } else { LONG_SLOTS_BYTES };
            ensure!(
                (has_frames || chain.filters_by_fft(sizing)) && lead * record_bytes * lanes <= most_bytes,
                Unsupported,
                "the history is longer than a slot"
            );
            wanted = lead;
        }
        let countable = |records| ticks_fit(chain, &windows, records);
        ensure!(sequential || countable(1), Unsupported, "the history is too long to process again");

        let limit = sizing.cost_limit.map(|limit| limit / lanes.div_ceil(groups) as u64);
        let tile_points = chain.tile_points(sizing.threads, sizing.workgroup_bytes);
        let mut model = CostModel {
            chain,
            windows: &windows,
            threads: sizing.threads,
            shortcuts: sizing.shortcuts,
            tile_points,
            sequential,
            estimate_cap: u64::MAX,
        };
        while limit.is_some_and(|limit| model.total(1) > limit) && model.estimate_cap > 0 && lanes == 1 {
            model.estimate_cap /= 2;
        }
        let output_records = |records| {
            let bounds = chain.bounds(records);
            bounds.last().copied().filter(|_| bounds.iter().all(|&bound| bound <= MAX_SLOT_RECORDS))
        };
        if output_records(1).is_none() {
            return Err(error!(Pipeline, "one record can yield over {MAX_SLOT_RECORDS}: group them as channels"));
        }
        if let Some(limit) = limit.filter(|&limit| model.total(1) > limit) {
            return Err(too_costly(&model, limit));
        }
        let output_bytes =
            |records| output_records(records).map_or(usize::MAX, |count| count * chain.slot_output().record_bytes());
        let most_bytes =
            (sizing.slot_bytes.max(LINE) * MAX_SLOT_GROWTH).max(2 * wanted * record_bytes).max(output_bytes(1));
        let fits = |records| {
            output_bytes(records) <= most_bytes
                && countable(records)
                && model.total(records) <= limit.unwrap_or(SLOT_COST_TARGET)
        };
        let slot_records = largest(wanted, fits);
        let costs = (0..=MAX_SLOT_RECORDS.ilog2() + 1)
            .map(|bits| model.total(slot_records.min(1 << bits)).min(u64::from(u32::MAX / 4)) as u32)
            .collect();
        let stage_costs = model.by_stage(slot_records);

        for (window, &capacity) in windows.iter_mut().zip(&*chain.bounds(slot_records)) {
            window.capacity = capacity;
        }
        let has_positions = looks_back && !sequential;
        Ok(Self {
            chain: chain.clone(),
            lanes,
            groups,
            threads: sizing.threads,
            shortcuts: sizing.shortcuts,
            tile_points,
            sequential,
            launch_slots: 1,
            has_positions,
            live_words: chain.live_words(),
            windows,
            costs,
            stage_costs,
        })
    }

    pub fn slot_records(&self) -> usize {
        self.windows[0].capacity
    }

    /// Whether its kernel is written for reads of the ring that take a round trip each, and so makes many at once.
    pub fn has_bus(&self) -> bool {
        !self.shortcuts.unsealed_slots
    }

    pub fn is_stagewise(&self) -> bool {
        self.launch_slots > 1
    }

    /// The copies of a lane's memory: one for each lane, and one for each block of a stagewise launch.
    pub fn regions(&self) -> usize {
        self.lanes + if self.is_stagewise() { self.launch_slots + 1 } else { 0 }
    }

    pub fn cost(&self, records: usize) -> u32 {
        self.costs[records.next_power_of_two().ilog2() as usize]
    }

    /// The old records that the host puts in front of each slot.
    pub fn host_lead(&self) -> usize {
        if self.sequential { 0 } else { self.windows[0].lead }
    }

    /// The words of a stage's history that the kernel carries from slot to slot.
    pub fn carried_words(&self, stage: &Stage) -> usize {
        if self.sequential { stage.plan.history * stage.input.record_words() } else { 0 }
    }

    /// Where the live parameters start in an input area.
    pub fn live_at(&self) -> usize {
        POSITION_BYTES * (1 + if self.has_positions { self.chain.stages.len() } else { 0 })
    }

    /// Where the lead starts in an input area.
    pub fn header_bytes(&self) -> usize {
        (self.live_at() + 4 * self.live_words).next_multiple_of(LINE)
    }

    /// How much of an input area a slot of `records` fills.
    pub fn input_bytes(&self, records: usize) -> usize {
        self.header_bytes() + (self.host_lead() + records) * self.chain.input.record_bytes()
    }

    /// The most that a slot of `records` puts in its output area.
    pub fn output_bytes(&self, records: usize) -> usize {
        self.chain.output_bound(records) * self.chain.slot_output().record_bytes()
    }

    pub fn input_stride(&self) -> usize {
        padded(self.input_bytes(self.slot_records()), &self.chain.input)
    }

    pub fn output_stride(&self) -> usize {
        padded(self.output_bytes(self.slot_records()), self.chain.slot_output())
    }

    pub fn geometry(&self, slots: usize, first_cursor: u32) -> Geometry {
        let contents = Contents {
            header_end: (self.live_at() + 4 * self.live_words).next_multiple_of(16),
            lead_at: self.header_bytes(),
            records_at: self.input_bytes(0),
            input_record_bytes: self.chain.input.record_bytes(),
            output_record_bytes: self.chain.slot_output().record_bytes(),
        };
        Geometry {
            contents,
            ..Geometry::new(self.lanes, slots, [self.input_stride(), self.output_stride()], first_cursor)
        }
    }

    /// The words of a device buffer that holds a window of this shape.
    pub fn buffer_words(window: Window, shape: &Shape) -> usize {
        (window.lead + window.capacity) * shape.record_words() + SLACK_SAMPLES * shape.element().words()
    }
}

fn padded(bytes: usize, shape: &Shape) -> usize {
    (bytes + SLACK_SAMPLES * shape.element().bytes()).next_multiple_of(LINE)
}

/// Whether the kernel can count each stage's records, old and new, and their ticks.
fn ticks_fit(chain: &Chain, windows: &[Window], records: usize) -> bool {
    let arrived = chain.bounds(records);
    chain.stages.iter().zip(windows).enumerate().all(|(index, (stage, window))| {
        let records = stage.records(index, &arrived).min(MAX_SLOT_RECORDS);
        let ticks = (window.redo + records).saturating_mul(stage.plan.rate().map_or(1, |rate| rate.up));
        window.redo <= MAX_SLOT_RECORDS && ticks <= MAX_GROUP
    })
}

/// The largest count up to `most` that fits, and 1 if none does.
fn largest(most: usize, fits: impl Fn(usize) -> bool) -> usize {
    let mut low = 1;
    let mut high = most;
    while low < high {
        let middle = (low + high).div_ceil(2);
        if fits(middle) { low = middle } else { high = middle - 1 }
    }
    low
}

fn too_costly(model: &CostModel, limit: u64) -> Error {
    let error = error!(
        Unsupported,
        "one record can take {} loop iterations, and this driver silently ends loops after about {limit} in a dispatch: \
         use a real GPU, a newer Mesa (26 has no such limit) or the CPU back end, or make the stage cheaper",
        model.total(1)
    );
    match model.chain.stages.iter().zip(model.by_stage(1)).max_by_key(|(_, cost)| *cost) {
        Some((stage, _)) => stage.blame(error),
        None => error,
    }
}
