//! Divides a device's workgroup memory. The kernel and the stages take what they declare, and the rest can be the tile
//! that all spectra and filters share. How a filter runs depends on that tile.

use super::{Chain, Layout, Sizing, Stage};
use crate::limits::KERNEL_WORKGROUP_BYTES;
use crate::operator::{Convolution, Load};

/// Each thread's entry for `post` and `peek`.
const POSTED_BYTES: usize = 16;
const POINT_BYTES: usize = 8;

impl Chain {
    fn may_use_tile(&self) -> bool {
        let mut plans = self.stages.iter().map(|stage| &stage.plan);
        plans.any(|plan| plan.frames.is_some() || plan.convolution.is_some() || plan.tile.is_some())
    }

    fn declared_bytes(&self, threads: usize) -> usize {
        self.stages.iter().map(|stage| stage.wgsl.workgroup_bytes(threads)).sum()
    }

    /// The most points that its spectra and filters may keep in workgroup memory: a power of two, or zero.
    pub(super) fn tile_points(&self, threads: usize, workgroup_bytes: usize) -> usize {
        if !self.may_use_tile() {
            return 0;
        }
        let taken = KERNEL_WORKGROUP_BYTES + POSTED_BYTES * threads + self.declared_bytes(threads);
        let room = workgroup_bytes.saturating_sub(taken) / POINT_BYTES;
        room.checked_ilog2().map_or(0, |bits| 1 << bits)
    }

    /// Whether one of its filters takes long slots through the FFT.
    pub(super) fn filters_by_fft(&self, sizing: Sizing) -> bool {
        let Sizing { threads, shortcuts, workgroup_bytes, .. } = sizing;
        let load = Load { records: 0, threads, shortcuts, tile_points: self.tile_points(threads, workgroup_bytes) };
        self.stages.iter().any(|stage| stage.fft_filter(load).is_some())
    }
}

impl Stage {
    /// Its filter, if that takes long slots through the FFT. The spectra of live taps would have to travel with each slot.
    fn fft_filter(&self, load: Load) -> Option<Convolution> {
        self.plan.convolution.filter(|filter| self.live_as.is_none() && filter.is_by_fft(load))
    }
}

impl Layout {
    fn empty_load(&self) -> Load {
        Load { records: 0, threads: self.threads, shortcuts: self.shortcuts, tile_points: self.tile_points }
    }

    /// The points of the tile that its stages use, if any does.
    pub fn tile_use(&self) -> Option<usize> {
        let plans = || self.chain.stages.iter().map(|stage| &stage.plan);
        let by_spectra = plans().filter_map(|plan| plan.frames?.tile_use(self.threads, self.tile_points));
        let by_filters = plans().filter_map(|plan| plan.convolution?.tile(self.empty_load()));
        by_spectra.chain(by_filters).chain(plans().filter_map(|plan| plan.tile?.points(self.empty_load()))).max()
    }

    /// A stage's WGSL as the kernel has it. A filter gets the forms that its tile allows.
    pub fn device_source(&self, stage: &Stage) -> String {
        let mut source = stage.wgsl.source.clone();
        if let Some(filter) = stage.plan.convolution.filter(|filter| filter.tile(self.empty_load()).is_some()) {
            source = filter.with_tiles(&source);
        }
        if let Some(filter) = stage.fft_filter(self.empty_load()) {
            source = filter.with_fft(&source);
        }
        source
    }

    /// The length of [`Layout::device_params`], which take long to compute.
    pub fn device_param_words(&self, stage: &Stage) -> usize {
        let load = self.empty_load();
        stage.plan.params.len() + stage.fft_filter(load).map_or(0, |filter| filter.table_words(load))
    }

    /// A stage's parameters as the kernel has them. The spectra of a filter's taps may follow those.
    pub fn device_params(&self, stage: &Stage) -> Vec<u32> {
        let mut params = stage.plan.params.clone();
        if let Some(filter) = stage.fft_filter(self.empty_load()) {
            params.extend(filter.tables(self.empty_load(), &stage.plan.params));
        }
        params
    }
}

impl Sizing {
    /// What is left for `own`, which is one of the pipelines of a kernel. They all get the same tile.
    pub fn shared_by(self, all: &[&Chain], own: &Chain) -> Self {
        if !own.may_use_tile() {
            return self;
        }
        let by_all: usize = all.iter().map(|chain| chain.declared_bytes(self.threads)).sum();
        let by_others = by_all - own.declared_bytes(self.threads);
        Self { workgroup_bytes: self.workgroup_bytes.saturating_sub(by_others), ..self }
    }
}
