//! Fuses the stages of one or more pipelines, and the lease loop, into one WGSL module.
//!
//! A slot makes a few *passes*: in from the ring, through each workgroup stage, and out to the ring.
//! Maps are not passes; they are applied to each sample as the pass before them writes it. Between
//! stages a sample is an array of words, so no stage needs another's types.

mod arena;
mod constants;
mod gather;
mod look;
mod placed;
mod repeats;
mod stage;
pub mod stagewise;
#[cfg(test)]
mod tests;
mod transfer;

pub use arena::Arena;
pub use placed::PlacedPipeline;

use std::fmt::Write;

use crate::pipeline::wgsl::{ENABLE_F64, names};
use crate::ring::geometry::{LEASE_AT, LINE, RESULTS_AT, SEAL_BYTES};
use crate::ring::{Descriptor, Fault, Geometry, hash, seal};
use constants::{constants, fault_code};

/// The WGSL that declares `lease`, through which a dispatch is told what to do.
#[derive(Clone, Copy, PartialEq)]
pub struct LeaseBinding(pub &'static str);

impl LeaseBinding {
    pub const IMMEDIATE: Self = Self("var<immediate> lease: Lease;\n");
    /// For an application's device, which may lack immediates.
    pub const BUFFER: Self = Self("@group(0) @binding(6) var<storage, read_write> lease: Lease;\n");
}

/// What a kernel is built for.
#[derive(Clone, Copy)]
pub struct Target {
    /// The workgroups of a resident lease.
    pub groups: usize,
    /// How many threads can shuffle values among themselves.
    pub subgroup: usize,
    /// Whether the host works on the rings while the kernel runs.
    pub mapped: bool,
    /// Whether slots carry seals, in both directions.
    pub sealed: bool,
}

/// Whether the first and last stages work in the slot itself.
fn works_in_place(pipelines: &[PlacedPipeline], target: Target) -> bool {
    target.mapped
        && !target.sealed
        && matches!(pipelines, [only] if only.layout.shortcuts.in_place_slots && only.can_work_in_place())
}

/// The constants and bindings that a kernel begins with.
pub fn declarations(pipelines: &[PlacedPipeline], target: Target, lease: LeaseBinding) -> String {
    let Target { groups, mapped, sealed, .. } = target;
    let PlacedPipeline { layout, geometry, .. } = &pipelines[0];
    let shortcuts = layout.shortcuts;
    let stages = || pipelines.iter().flat_map(|pipeline| &pipeline.layout.chain.stages);
    let tiles = pipelines.iter().filter_map(|pipeline| pipeline.layout.tile_use());
    let mut wgsl = String::from(if stages().any(|stage| stage.wgsl.uses_f64) { ENABLE_F64 } else { "" });
    wgsl += &constants(
        &[
            ("THREADS", layout.threads),
            ("LANES", geometry.all.lanes),
            ("GROUPS", groups),
            ("TURNS", geometry.all.lanes.div_ceil(groups)),
            ("SLOTS", geometry.slots),
            ("DOORBELL_STRIDE", LINE / 16),
            ("REPORT_STRIDE", geometry.report_stride() / 4),
            ("LEASE_AT", LEASE_AT / 4),
            ("RESULTS_AT", RESULTS_AT / 4),
            ("COUNT_MASK", Descriptor::COUNT_MASK as usize),
            ("ENDS_BATCH", Descriptor::ENDS_BATCH as usize),
            ("ENDS_STREAM", Descriptor::ENDS_STREAM as usize),
            ("TOP_SHIFT", Descriptor::TOP_SHIFT as usize),
            ("FAULT_LOOP_LIMIT", fault_code(Fault::LoopLimit)),
            ("CURSOR_AT", arena::CURSOR_AT),
            ("PROGRESS_AT", arena::PROGRESS_AT),
            ("REREADS_AT", arena::REREADS_AT),
            ("RINGMILL_TILE_POINTS", tiles.max().unwrap_or(1)),
        ],
        &[
            ("SHARED", pipelines.len() > 1),
            ("SEALED", sealed),
            ("MAY_RESUME", stages().any(|stage| stage.is_resumable())),
            ("RINGMILL_REUSED_LOADS", shortcuts.reused_loads),
        ],
    );
    wgsl += if mapped {
        include_str!("../../../../shaders/kernel/rings_mapped.wgsl")
    } else {
        include_str!("../../../../shaders/kernel/rings_copied.wgsl")
    };
    wgsl += match (works_in_place(pipelines, target), shortcuts.wide_copies) {
        (true, _) => include_str!("../../../../shaders/kernel/vectors_in_place.wgsl"),
        (false, true) => include_str!("../../../../shaders/kernel/vectors_pairs.wgsl"),
        (false, false) => include_str!("../../../../shaders/kernel/vectors_words.wgsl"),
    };
    wgsl += include_str!("../../../../shaders/kernel/orders.wgsl");
    wgsl + lease.0
}

pub fn assemble(pipelines: &[PlacedPipeline], target: Target, lease: LeaseBinding) -> String {
    let stages = || pipelines.iter().flat_map(|pipeline| &pipeline.layout.chain.stages);
    let mut wgsl = declarations(pipelines, target, lease);
    wgsl += include_str!("../../../../shaders/kernel/job.wgsl");
    wgsl += include_str!("../../../../shaders/kernel/lease.wgsl");
    wgsl += &look::wgsl(&pipelines[0].layout, pipelines.iter().map(|own| &own.geometry), target.groups, target.sealed);
    wgsl += include_str!("../../../../shaders/kernel/stages.wgsl");
    wgsl += &seals(target.sealed, &pipelines[0].geometry);
    wgsl += &sums(stages().any(|stage| stage.has_sums()), target.subgroup.min(pipelines[0].layout.threads));
    wgsl += &(sites(pipelines) + &costs(pipelines));
    wgsl += &match pipelines {
        [only] => only.wgsl(works_in_place(pipelines, target), target.sealed),
        _ => side_by_side(pipelines, target.sealed),
    };
    names::inline_aliases(&wgsl)
}

fn seals(are_used: bool, geometry: &Geometry) -> String {
    if !are_used {
        return include_str!("../../../../shaders/kernel/seals_none.wgsl").into();
    }
    let numbers = [
        ("SEALS_AT", geometry.seals_in_report() / 4),
        ("SEAL_WORDS", SEAL_BYTES / 4),
        ("INPUT_TALLY_AT", arena::INPUT_TALLY_AT),
        ("RESULT_TALLY_AT", arena::RESULT_TALLY_AT),
        ("SEAL_PLACE_FACTOR", hash::PLACE_FACTOR as usize),
        ("SEAL_FIRST_FACTOR", hash::FIRST_FACTOR as usize),
        ("SEAL_SECOND_FACTOR", hash::SECOND_FACTOR as usize),
        ("SEAL_OF_INPUT", seal::Kind::Input as usize),
        ("SEAL_WAIVED", seal::Kind::Waived as usize),
        ("SEAL_OF_RESULT", seal::Kind::Result as usize),
    ];
    constants(&numbers, &[]) + include_str!("../../../../shaders/kernel/seals.wgsl")
}

fn sums(are_used: bool, subgroup: usize) -> String {
    if !are_used {
        return "fn check_subgroups(thread: u32) {}\n".into();
    }
    let shuffled = if subgroup > 1 { "subgroupShuffleXor(value, mask)" } else { "value" };
    constants(&[("SUBGROUP", subgroup), ("FAULT_SUBGROUPS", fault_code(Fault::Subgroups))], &[])
        + &format!("fn shuffle(value: vec4u, mask: u32) -> vec4u {{ return {shuffled}; }}\n")
        + include_str!("../../../../shaders/kernel/sums.wgsl")
}

fn sites(pipelines: &[PlacedPipeline]) -> String {
    let mut wgsl = format!("fn site_of(lane: u32) -> Site {{\n    var site = {};\n", pipelines[0].site(0));
    for (index, pipeline) in pipelines.iter().enumerate().skip(1) {
        let _ =
            writeln!(wgsl, "    if lane >= {}u {{ site = {}; }}", pipeline.geometry.before.lanes, pipeline.site(index));
    }
    wgsl + "    return site;\n}\n"
}

/// The function `cost_of`. Its cases are written out, because a table would put one more dependent read before each slot.
fn costs(pipelines: &[PlacedPipeline]) -> String {
    let mut wgsl = String::from("fn cost_of(pipeline: u32, records: u32) -> u32 {\n    var cost = 0u;\n");
    for (index, PlacedPipeline { layout, .. }) in pipelines.iter().enumerate() {
        let firsts = (0..layout.costs.len()).map(|bits| if bits == 0 { 0 } else { (1 << (bits - 1)) + 1 });
        for least in firsts.filter(|&least| least == 0 || layout.cost(least) != layout.cost(least - 1)) {
            let _ = writeln!(
                wgsl,
                "    cost = select(cost, {}u, pipeline == {index}u && records >= {least}u);",
                layout.cost(least)
            );
        }
    }
    wgsl + "    return cost;\n}\n"
}

/// Each pipeline's text under a prefix of its own, and a `process_slot` that chooses among theirs.
fn side_by_side(pipelines: &[PlacedPipeline], sealed: bool) -> String {
    let mut texts = String::new();
    let mut choice = String::from("fn process_slot(job: Job) -> u32 {\n    var records = 0u;\n");
    for (index, pipeline) in pipelines.iter().enumerate() {
        let text = pipeline.wgsl(false, sealed);
        let prefix = format!("pipeline{index}_");
        let own = names::declared(&text);
        // A local that already looks prefixed could otherwise capture a renamed name.
        texts += &names::rename(&text, |name| (own.contains(name) || name.starts_with(&prefix)).then_some(&*prefix));
        let _ = writeln!(choice, "    if job.pipeline == {index}u {{ records = {prefix}process_slot(job); }}");
    }
    texts + &choice + "    return records;\n}\n"
}
