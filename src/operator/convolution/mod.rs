//! How a device computes `fir` and `resample`: which WGSL it gets, and what that costs.
//!
//! | Form | It takes | File |
//! |---|---|---|
//! | Fours | Every slot of a software driver, if the taps are real and the rate does not change | `fours` |
//! | FFT | Long slots of a long filter | `partitions` |
//! | Tiles | Other long slots | `rows`, or `spans` for most resamplers |
//! | Plain | The rest: one output for each thread, or for each team of threads | This one |

mod fours;
mod partitions;
mod rows;
mod spans;
#[cfg(test)]
mod tests;

use super::Load;
use super::cost::Cost;
use super::products::Products;
use super::tile::{LEAST_POINTS, MOST_POINTS, POINTS_A_THREAD, Tile, constants};
use crate::{Element, Shape};
pub(super) use partitions::INVERSE_WGSL;
use partitions::Partitions;
use rows::Rows;
use spans::Spans;

/// A member of a team has at least this many taps, or adding up the team's sums would take longer than making them.
const LEAST_MEMBER_TAPS: usize = 8;
const LARGEST_TEAM: usize = 64;

/// What a stage's WGSL has in place of the forms that need a tile. Most kernels on a machine without a GPU have no use
/// for those, and would take longer to check and to compile.
const NO_TILES: &str = "fn in_tiles(slot: Slot, outputs: u32) -> bool { return false; }\n";
const NO_FFT: &str = "fn by_fft(slot: Slot, outputs: u32) -> bool { return false; }\n";

/// The sizes of a filter that gives `up` records for each `down`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Convolution {
    pub(super) up: usize,
    pub(super) down: usize,
    /// Those that one output meets.
    pub(super) taps: usize,
    channels: usize,
    products: Products,
}

impl Convolution {
    pub(super) fn new(up: usize, down: usize, taps: usize, input: &Shape) -> Self {
        let products = Products { is_complex: *input.element() == Element::Complex, has_complex_weights: false };
        Self { up, down, taps, channels: input.channels(), products }
    }

    pub(super) fn with_complex_taps(self) -> Self {
        Self { products: Products { has_complex_weights: true, ..self.products }, ..self }
    }

    pub(super) fn scratch_words(self, records: usize) -> usize {
        Partitions::scratch_words(self, records)
    }

    /// The points of the kernel's tile that it uses, if any. Mirrors `TILE` in fir.wgsl.
    pub fn tile(self, load: Load) -> Option<usize> {
        let has_use = self.largest_team() > 1 || Rows::suit(self) || Spans::suit(self);
        Tile::USUAL.points(load).filter(|_| has_use && !load.shortcuts.reused_loads)
    }

    /// Whether the filter is long enough, and its tile large enough, for the FFT.
    pub fn is_by_fft(self, load: Load) -> bool {
        Partitions::new(self, load).is_some()
    }

    /// What follows the taps among the parameters, for the FFT.
    pub fn tables(self, load: Load, taps: &[u32]) -> Vec<u32> {
        Partitions::new(self, load).map_or_else(Vec::new, |partitions| partitions.tables(bytemuck::cast_slice(taps)))
    }

    pub fn table_words(self, load: Load) -> usize {
        Partitions::new(self, load).map_or(0, |partitions| partitions.table_words())
    }

    /// The taps of the longest phase.
    fn phase_taps(self) -> usize {
        // A factor of zero is refused once the plan is checked.
        self.taps.div_ceil(self.down.max(1))
    }

    /// The outputs that one point of the tile stands for.
    fn halves(self) -> usize {
        self.products.halves()
    }

    fn outputs(self, records: usize) -> usize {
        (records * self.up).div_ceil(self.down)
    }

    /// The points of each series for this many outputs.
    fn points(self, outputs: usize) -> usize {
        outputs.div_ceil(self.up).div_ceil(self.halves())
    }

    fn largest_team(self) -> usize {
        (self.taps / LEAST_MEMBER_TAPS).clamp(1, LARGEST_TEAM)
    }

    pub(super) fn wgsl(self) -> String {
        let mut wgsl = constants(&[
            ("UP", self.up),
            ("DOWN", self.down),
            ("TAPS", self.taps),
            ("PHASE_TAPS", self.phase_taps()),
            ("POINTS_A_THREAD", POINTS_A_THREAD),
            ("LEAST_POINTS", LEAST_POINTS),
            ("MOST_POINTS", MOST_POINTS),
            ("LARGEST_TEAM", self.largest_team()),
        ]);
        wgsl += include_str!("../../../shaders/operator/fir.wgsl");
        wgsl += &self.products.wgsl();
        wgsl + &fours::wgsl(self) + NO_TILES + NO_FFT
    }

    /// The stage's WGSL for a kernel in which it has a tile.
    pub fn with_tiles(self, wgsl: &str) -> String {
        if Rows::suit(self) {
            wgsl.replace(NO_TILES, &Rows::wgsl(self))
        } else if Spans::suit(self) {
            wgsl.replace(NO_TILES, include_str!("../../../shaders/operator/resample.wgsl"))
        } else {
            wgsl.into()
        }
    }

    /// The stage's WGSL for a kernel that has its [tables](Self::tables).
    pub fn with_fft(self, wgsl: &str) -> String {
        if Partitions::suit(self) { wgsl.replace(NO_FFT, &Partitions::wgsl(self)) } else { wgsl.into() }
    }

    /// The most loops that those two add. Each is reached by one call.
    pub fn added_loops(self) -> u64 {
        self.with_fft(&self.with_tiles(&[NO_TILES, NO_FFT].concat())).matches("for (").count() as u64
    }

    /// A map that follows is called for each output, so each call of `output` counts as an iteration.
    pub(super) fn cost(self, load: Load) -> u64 {
        if let Some(cost) = fours::cost(self, load) {
            return cost;
        }
        let outputs = self.outputs(load.records);
        let Some(tile) = self.tile(load) else { return self.plain_cost(load, outputs) };
        let (most_plain, tiled) = if Rows::suit(self) {
            let rows = Rows::new(self, load, tile);
            (rows.most_plain_outputs(), rows.cost(outputs))
        } else if let Some(spans) = Spans::new(self, load, tile) {
            (spans.most_plain_outputs(), spans.cost(outputs))
        } else {
            (usize::MAX, Cost::NONE)
        };
        // A slot with a NaN in it takes the direct form after all, so the FFT does not lower the bound.
        let by_fft = Partitions::new(self, load).map_or(0, |partitions| partitions.cost(outputs).taken);
        by_fft + tiled.only_if(outputs > most_plain).taken + self.teams_cost(load, tile, outputs.min(most_plain))
    }

    fn plain_cost(self, load: Load, outputs: usize) -> u64 {
        let last_taps = if self.taps.is_multiple_of(4) { 0 } else { self.taps % 4 + 1 };
        load.strides(outputs * self.channels) * (self.taps / 4 + last_taps + 2) as u64
    }

    /// The cost of the plain form where threads can form teams.
    fn teams_cost(self, load: Load, tile: usize, outputs: usize) -> u64 {
        let samples = outputs * self.channels;
        let team = (load.threads.min(tile) / samples.max(1)).clamp(1, self.largest_team());
        let products = Cost::NONE.repeated(self.taps.div_ceil(4 * team)) + Cost::NONE.repeated(3);
        let adding = Cost::NONE.repeated(self.largest_team()) + Cost::fixed(products.passed + 1);
        (products.shared(load, samples) + adding).taken
    }
}
