//! Generates the kernel's stage. Only numbers that this module formats get into it: never a name or a text.

mod expression;
mod record;
mod summaries;
mod syntax;
#[cfg(test)]
mod tests;

pub use expression::Expressions;

use super::packing::{TAG_SHIFT, UNMATCHED};
use super::{DeviceProgram, Precision};
use crate::limits::MAX_THREADS;
use crate::operator::{Load, Plan, TEAM_WGSL, prefix_cost};
use crate::pipeline::wgsl::ENABLE_F64;
use crate::table::window::Axis;

/// Rows that the workgroup groups at a time, in 8 KiB of its memory.
const TILE: usize = 2048;
/// The scratch holds a tile's records, then one for each thread.
const STRIDE: usize = TILE + MAX_THREADS;
/// A tile with no more groups than this is not sorted. few_groups.wgsl has a register for each.
const FEW_GROUPS: usize = 16;
/// Sorting this few rows takes no longer than looking for their groups.
const ALWAYS_SORTED_ROWS: usize = 128;

macro_rules! shader {
    ($name:literal) => {
        include_str!(concat!("../../../../shaders/table/", $name, ".wgsl"))
    };
}

fn source(device: &DeviceProgram, expressions: &Expressions, doubles: bool) -> String {
    let grid = device.segment.grouping.as_ref().map(|grouping| grouping.grid);
    let mut wgsl = if doubles { format!("{ENABLE_F64}\n") } else { String::new() };
    wgsl += &format!(
        "const TILE = {TILE}u;\nconst STRIDE = {STRIDE}u;\nconst TAG_SHIFT = {TAG_SHIFT}u;\nconst UNMATCHED = {UNMATCHED}u;\n"
    );
    wgsl.extend([TEAM_WGSL, shader!("values"), shader!("math"), shader!("tile")]);
    wgsl += if doubles { shader!("real_double") } else { shader!("real_single") };
    wgsl += match grid {
        Some(_) => concat!(shader!("folds"), shader!("group"), shader!("few_groups")),
        None => shader!("rows"),
    };
    if let Some(grid) = grid {
        let counts = grid.axis == Axis::Rows;
        let slide = grid.slide;
        let cut = grid.size % grid.slide;
        wgsl += &format!("const COUNTS_ROWS = {counts};\nconst SLIDE = {slide}li;\nconst CUT = {cut}li;\n");
        wgsl += &format!("const OFFSET = {}li;\n", grid.offset);
        wgsl += &format!("const FEW_GROUPS = {FEW_GROUPS}u;\nconst ALWAYS_SORTED_ROWS = {ALWAYS_SORTED_ROWS}u;\n");
        wgsl += &format!("const SPARE_AT = {}u;\n", device.record_words * STRIDE);
    }
    wgsl + &record::wgsl(device, expressions)
}

/// The cost of bringing each group's rows together, by whichever way is the dearer.
fn ordering_cost(load: Load, rows: usize) -> u64 {
    let levels = u64::from(rows.next_power_of_two().ilog2());
    let sort = levels * (levels + 1) / 2 * (load.strides(rows.next_power_of_two() / 2) + 1) + 2 * levels + 1;
    let few = FEW_GROUPS as u64;
    let forget = load.strides(FEW_GROUPS + 1);
    // A software driver steps once through each loop of the way that is not taken.
    let passing = 8;
    if rows <= ALWAYS_SORTED_ROWS {
        return forget + sort + passing;
    }
    let find = load.strides(rows) + few * (few + 3) + 1;
    let place = few / 8 * (2 * load.strides(rows) + prefix_cost(load) + 1) + 1;
    forget + find + sort.max(place) + passing
}

pub fn plan(device: &DeviceProgram, precision: Precision) -> Plan {
    let expressions = Expressions::new(device);
    let is_grouped = device.segment.grouping.is_some();
    let wgsl = source(device, &expressions, precision == Precision::Doubles);

    let per_row = expressions.loops;
    // Grouping keeps one more word for each row.
    let words = device.record_words + usize::from(is_grouped);
    let rounds = summaries::rounds(device) as u64;
    let cost = move |load: Load| {
        let rows = load.records.min(TILE);
        let strides = load.strides(rows);
        let scan = prefix_cost(load);
        let reduce = (rounds + 1) * (strides + scan + 1);
        let tile = strides * (per_row + 3) + scan + 1 + if is_grouped { ordering_cost(load, rows) + reduce } else { 0 };
        load.records.div_ceil(TILE) as u64 * tile + 1
    };
    Plan::workgroup(&wgsl, cost).params(&expressions.params).scratch(move |_| words * STRIDE)
}
