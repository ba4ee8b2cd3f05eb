//! One pipeline's part of a kernel: its place in the rings and the arena, and its passes.

use std::fmt::Write;
use std::sync::Arc;

use super::constants::constants;
use super::repeats::{self, Repeat};
use super::stage::{self, Form};
use super::{Arena, transfer};
use crate::pipeline::{Carried, Layout};
use crate::ring::Geometry;
use crate::{Result, Shape};

/// A pipeline that has been given its part of a kernel's memory. Several can share one kernel.
pub struct PlacedPipeline {
    pub layout: Arc<Layout>,
    pub geometry: Geometry,
    pub arena: Arena,
}

impl PlacedPipeline {
    /// Its part of the arena starts at word `at`. With nothing `carried`, the stream starts afresh.
    pub fn new(layout: &Arc<Layout>, geometry: Geometry, at: usize, carried: Option<&[Carried]>) -> Result<Self> {
        let mut arena = Arena::new(layout, at)?;
        arena.fill(layout, geometry.first_cursor);
        if layout.sequential {
            arena.resume(layout, carried.unwrap_or(&layout.chain.starting_at(0)));
        }
        Ok(Self { layout: layout.clone(), geometry, arena })
    }

    /// An expression for the `Site` of `lane`, if that is one of this pipeline's.
    pub(super) fn site(&self, index: usize) -> String {
        let Self { geometry, arena, .. } = self;
        let own = format!("(lane - {}u)", geometry.before.lanes);
        let areas = |before: usize, stride: usize| {
            format!("{}u + {own} * {}u, {}u", before / 16, geometry.slots * stride / 16, stride / 16)
        };
        format!(
            "Site({index}u, {}, {}, {}u + {own} * {}u)",
            areas(geometry.before.input_bytes, geometry.input_stride),
            areas(geometry.before.output_bytes, geometry.output_stride),
            arena.lanes_at,
            arena.lane_words
        )
    }

    /// Whether a slot holds its samples just as the first stage reads them and the last one writes them.
    pub(super) fn can_work_in_place(&self) -> bool {
        let layout = &self.layout;
        let chain = &self.layout.chain;
        let is_unpacked = |shape: &Shape| shape.element().bytes() == 4 * shape.element().words();
        chain.stages.first().is_some_and(|first| !first.is_map())
            && chain.stages.iter().all(|stage| stage.gather().is_none())
            && layout.host_lead() == layout.windows[0].lead
            && is_unpacked(&chain.input)
            && is_unpacked(chain.slot_output())
    }

    pub(super) fn repeats(&self, form: Form) -> Vec<Repeat> {
        let stages = &self.layout.chain.stages;
        let code: Vec<_> = (0..stages.len()).map(|index| stage::code(&self.layout, index, form)).collect();
        repeats::find(&code, |index| !stages[index].is_map())
    }

    pub(super) fn stages_wgsl(&self, repeats: &[Repeat], form: Form) -> String {
        let sharers = repeats.iter().flat_map(|repeat| repeat.stages.clone().map(|index| repeat.sharers(index)));
        sharers.map(|sharers| stage::wgsl(&self.layout, &self.arena, &sharers, form)).collect()
    }

    /// Its stages, and a `process_slot` that takes a slot through them.
    pub(super) fn wgsl(&self, in_place: bool, sealed: bool) -> String {
        let Self { layout, arena, .. } = self;
        let stages = &layout.chain.stages;
        let first_workgroup_stage = stages.iter().position(|stage| !stage.is_map());
        let form = if in_place { Form::InPlace } else { Form::Buffered };
        let repeats = self.repeats(form);

        let mut wgsl = transfer::header(layout, arena);
        let mut passes = Passes::default();
        if layout.live_words > 0 && !layout.has_bus() {
            let places = [
                ("LIVE_VECTORS", layout.live_words.div_ceil(4)),
                ("LIVE_IN_SLOT", layout.live_at() / 16),
                ("LIVE_IN_LANE", arena.live_at),
            ];
            wgsl += &(constants(&places, &[]) + include_str!("../../../../shaders/kernel/live.wgsl"));
            passes.add("load_live_params(job, progress.records)");
        }
        if !in_place {
            passes.add("transfer_in(job, progress)");
        }
        repeats.iter().for_each(|repeat| passes.add_stages(layout, repeat));
        if !in_place && first_workgroup_stage.is_some() {
            passes.add("transfer_out(job, progress)");
        }

        let flags = [("RESUMABLE", layout.chain.is_resumable()), ("HAS_POSITIONS", layout.has_positions)];
        wgsl += &constants(&[("PASSES", passes.count)], &flags);
        wgsl += include_str!("../../../../shaders/kernel/progress.wgsl");
        wgsl += &self.stages_wgsl(&repeats, form);
        if !in_place {
            wgsl += &transfer::wgsl(layout, arena, first_workgroup_stage, sealed);
        }
        wgsl += "fn process_slot(job: Job) -> u32 {\n    var progress = resume(job);\n";
        if in_place {
            wgsl += "    slot_at = 4u * vec2u(job.input_at, job.output_at);\n";
        }
        wgsl + &passes.statements + "    return suspend_or_finish(job, progress);\n}\n"
    }
}

/// The body of `process_slot`.
#[derive(Default)]
struct Passes {
    statements: String,
    count: usize,
}

impl Passes {
    fn add(&mut self, call: &str) {
        self.add_at(&format!("{}u", self.count), call);
    }

    fn add_at(&mut self, index: &str, call: &str) {
        let _ = writeln!(
            self.statements,
            "    if progress.pass_index == {index} {{ progress = advance(progress, {call}); }}"
        );
        self.count += 1;
    }

    fn add_stages(&mut self, layout: &Layout, Repeat { stages, turns }: &Repeat) {
        let workgroup_stages = stages.clone().filter(|&index| !layout.chain.stages[index].is_map());
        let calls: Vec<_> =
            workgroup_stages.map(|index| format!("{}run(job, progress)", stage::engine_prefix(index))).collect();
        if *turns == 1 {
            return calls.iter().for_each(|call| self.add(call));
        }
        let _ = writeln!(self.statements, "    for (var turn = 0u; turn < {turns}u; turn++) {{");
        for index in stages.clone() {
            let _ = writeln!(self.statements, "    {}take_turn(turn);", stage::engine_prefix(index));
        }
        for call in &calls {
            self.add_at(&format!("{}u + turn * {}u", self.count, calls.len()), call);
        }
        self.statements += "    }\n";
        self.count += (turns - 1) * calls.len();
    }
}
