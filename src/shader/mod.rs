//! Fuses a pipeline's stages and the lease loop into one WGSL module.
//!
//! A slot makes a few *passes*: in from the ring, through each workgroup stage, and out to the ring.
//! Maps are not passes; they are applied to each sample as the pass before them writes it. Between
//! stages a sample is an array of words, so no stage needs another's types.

mod arena;
mod stage;
mod transfer;

pub use arena::Arena;

use std::fmt::Write;

use crate::pipeline::Layout;
use crate::pipeline::wgsl::{ENABLE_F64, names};
use crate::ring::geometry::{LEASE_AT, LINE, RESULTS_AT};
use crate::ring::{Descriptor, Fault, Geometry};

/// The constant with each of these names and values.
fn constants(numbers: &[(&str, usize)], flags: &[(&str, bool)]) -> String {
    let numbers = numbers.iter().map(|(name, value)| format!("const {name} = {value}u;\n"));
    numbers.chain(flags.iter().map(|(name, value)| format!("const {name} = {value};\n"))).collect()
}

fn fault_code(fault: Fault) -> usize {
    (Descriptor::from(fault).0 >> Descriptor::TOP_SHIFT) as usize
}

/// Which kernel to build, and how it is launched.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variant {
    Standard,
    /// Launched by replaying recorded commands, which cannot change, so its orders are in a buffer.
    Replayed,
    /// No pipeline at all: the least that a resident kernel can do.
    Floor,
}

/// The whole kernel. `mapped` says whether the host works on the rings while it runs.
pub fn assemble(layout: &Layout, geometry: &Geometry, arena: &Arena, mapped: bool, variant: Variant) -> String {
    let stages = &layout.chain.stages;
    let workgroup_stages: Vec<usize> = (0..stages.len()).filter(|&index| !stages[index].is_map()).collect();
    let mut passes = vec!["transfer_in(job, progress.records)".to_string()];
    passes.extend(workgroup_stages.iter().map(|&index| format!("{}run(job, progress)", stage::engine_prefix(index))));
    if !workgroup_stages.is_empty() {
        passes.push("transfer_out(job, progress.records)".into());
    }

    let tiles = stages.iter().filter_map(|stage| stage.plan.frames?.tile_points(layout.threads));
    let mut wgsl = String::from(if stages.iter().any(|stage| stage.wgsl.uses_f64) { ENABLE_F64 } else { "" });
    wgsl += &constants(
        &[
            ("THREADS", layout.threads),
            ("LANES", layout.lanes),
            ("GROUPS", layout.groups),
            ("TURNS", layout.turns()),
            ("SLOTS", geometry.slots),
            ("DOORBELL_STRIDE", LINE / 16),
            ("INPUT_STRIDE", geometry.input_stride / 16),
            ("OUTPUT_STRIDE", geometry.output_stride / 16),
            ("REPORT_STRIDE", geometry.report_at(1) / 4),
            ("LEASE_AT", LEASE_AT / 4),
            ("RESULTS_AT", RESULTS_AT / 4),
            ("COUNT_MASK", Descriptor::COUNT_MASK as usize),
            ("ENDS_BATCH", Descriptor::ENDS_BATCH as usize),
            ("ENDS_STREAM", Descriptor::ENDS_STREAM as usize),
            ("TOP_SHIFT", Descriptor::TOP_SHIFT as usize),
            ("FAULT_LOOP_LIMIT", fault_code(Fault::LoopLimit)),
            ("COSTS_AT", 0),
            ("LANES_AT", arena.lanes_at),
            ("LANE_WORDS", arena.lane_words),
            ("CURSOR_AT", arena::CURSOR_AT),
            ("PROGRESS_AT", arena::PROGRESS_AT),
            ("PASSES", passes.len()),
            ("TILE_POINTS", tiles.max().unwrap_or(1)),
        ],
        &[("RESUMABLE", layout.chain.is_resumable()), ("HAS_POSITIONS", layout.has_positions)],
    );
    wgsl += match mapped {
        true => include_str!("../../shaders/kernel/rings_mapped.wgsl"),
        false => include_str!("../../shaders/kernel/rings_copied.wgsl"),
    };
    wgsl += include_str!("../../shaders/kernel/orders.wgsl");
    wgsl += match variant {
        Variant::Replayed => "@group(0) @binding(6) var<storage> lease: Lease;\n",
        Variant::Standard | Variant::Floor => "var<immediate> lease: Lease;\n",
    };
    if variant == Variant::Floor {
        return wgsl + include_str!("../../shaders/kernel/floor.wgsl");
    }
    wgsl += include_str!("../../shaders/kernel/lease.wgsl");
    wgsl += include_str!("../../shaders/kernel/progress.wgsl");
    wgsl.extend((0..stages.len()).map(|index| stage::wgsl(layout, arena, index)));
    wgsl += &transfer::wgsl(layout, arena, workgroup_stages.first().copied());

    wgsl += "fn process_slot(job: Job) -> u32 {\n    var progress = resume(job);\n";
    for (index, pass) in passes.iter().enumerate() {
        let _ = writeln!(wgsl, "    if progress.pass_index == {index}u {{ progress = advance(progress, {pass}); }}");
    }
    names::inline_aliases(&(wgsl + "    return suspend_or_finish(job, progress);\n}\n"))
}
