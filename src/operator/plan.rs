//! Everything that an operator tells the engine about itself.

use std::sync::Arc;

use bytemuck::Pod;

use super::gather::Gather;
use super::merge::MergeStep;
use super::summaries::Summaries;
use super::vector::{self, InstructionSet};
use super::{Call, Convolution, Frames, Load, Merge, Rate, Tile, Twin};
use crate::{Result, Shape};

type Bound<Of, To> = Arc<dyn Fn(Of) -> To + Send + Sync>;

/// Which function the WGSL has, and so how the kernel calls it.
#[derive(Clone)]
pub(crate) enum StageKind {
    Map,
    Filter,
    Record,
    Workgroup {
        cost: Bound<Load, u64>,
    },
    /// It has no WGSL of its own.
    Gather(Arc<Gather>),
}

#[derive(Clone)]
pub(crate) enum Yield {
    Fixed(Rate),
    AtMost(Bound<usize, usize>),
}

/// How a stage that scales its state differs from one that does not.
#[derive(Clone)]
pub(crate) struct Rescaling {
    /// By which snapshots with unscaled state know the stage.
    pub settings: u32,
    /// The unscaled parameters, unless f32 cannot hold them.
    pub params: Option<Vec<u32>>,
    /// The state is this many equal parts, all of f32, and each is to be multiplied by 2 to its exponent.
    pub exponents: Vec<i32>,
}

impl Rescaling {
    pub fn apply(&self, state: &mut [u32]) {
        let part_words = state.len() / self.exponents.len();
        for (part, &exponent) in bytemuck::cast_slice_mut::<_, f32>(state).chunks_mut(part_words).zip(&self.exponents) {
            part.iter_mut().for_each(|value| *value = (f64::from(*value) * 2f64.powi(exponent)) as f32);
        }
    }
}

/// An operator's WGSL, twin and bounds for one input shape.
///
/// Every bound is a function of a slot's length that must not fall as the length grows.
/// `docs/operators.md` lists what the WGSL can call.
#[derive(Clone)]
#[must_use]
pub struct Plan {
    pub(crate) kind: StageKind,
    pub(crate) wgsl: Arc<str>,
    pub(crate) output: Option<Shape>,
    pub(crate) yields: Yield,
    /// Present if it yields a record for each group of its input: as the group is completed, or as the stream ends.
    pub(crate) groups: Option<Rate>,
    pub(crate) history: usize,
    pub(crate) params: Vec<u32>,
    pub(crate) is_tunable: bool,
    /// A checksum of what the user chose.
    pub(crate) settings: Option<u32>,
    pub(crate) state: Vec<u32>,
    /// Present if slots with this state can be served side by side.
    pub(crate) summaries: Option<Summaries>,
    pub(crate) scratch: Option<Bound<usize, usize>>,
    pub(crate) atomics: Option<Bound<usize, usize>>,
    pub(crate) cost_per_sample: Option<u64>,
    /// Whether a workgroup's cost only counts the records that one thread handles. Each then costs as a map's sample does.
    pub(crate) is_costed_by_record: bool,
    pub(crate) twin: Option<Twin>,
    /// Whether the twin is Ringmill's own, which always ends and keeps nothing outside its state.
    pub(crate) is_built_in: bool,
    pub(crate) rescaling: Option<Rescaling>,
    pub(crate) merge: Option<MergeStep>,
    /// Present for a spectrum, whose tile the kernel provides and whose output can be drawn.
    pub(crate) frames: Option<Frames>,
    /// Present for a FIR filter or a resampler, which may use that tile too.
    pub(crate) convolution: Option<Convolution>,
    /// Present for any other stage that uses the tile.
    pub(crate) tile: Option<Tile>,
}

impl Plan {
    fn new(kind: StageKind, wgsl: &str, yields: Yield) -> Self {
        Self {
            kind,
            wgsl: wgsl.into(),
            output: None,
            yields,
            groups: None,
            history: 0,
            params: Vec::new(),
            is_tunable: false,
            settings: None,
            state: Vec::new(),
            summaries: None,
            scratch: None,
            atomics: None,
            cost_per_sample: None,
            is_costed_by_record: false,
            twin: None,
            is_built_in: false,
            rescaling: None,
            merge: None,
            frames: None,
            convolution: None,
            tile: None,
        }
    }

    pub(super) fn of_kind(kind: StageKind) -> Self {
        Self::new(kind, "", Yield::Fixed(Rate::ONE_FOR_ONE))
    }

    /// WGSL with `fn map(x: In) -> Out`, applied to every sample. It is fused into its neighbours.
    pub fn map(wgsl: &str) -> Self {
        Self::new(StageKind::Map, wgsl, Yield::Fixed(Rate::ONE_FOR_ONE))
    }

    /// WGSL with `fn keep(x: In) -> bool`. The samples kept stay in order.
    pub fn filter(wgsl: &str) -> Self {
        Self::new(StageKind::Filter, wgsl, Yield::AtMost(Arc::new(|records| records)))
    }

    /// WGSL with `fn map(x: array<In, C>) -> array<Out, N>`, applied to all `C` channels of every record. `N` is the
    /// number of channels in the [output](Plan::output).
    pub fn record(wgsl: &str) -> Self {
        Self::new(StageKind::Record, wgsl, Yield::Fixed(Rate::ONE_FOR_ONE))
    }

    /// WGSL with `fn process(slot: Slot) -> u32`, which every invocation of a workgroup calls
    /// together. It returns the number of records that it wrote, or `UNFINISHED` to be called again.
    ///
    /// `cost` bounds the loop iterations of one invocation in one call, counting one extra for each
    /// loop that it passes, taken or not. The engine sizes slots and leases by it.
    pub fn workgroup(wgsl: &str, cost: impl Fn(Load) -> u64 + Send + Sync + 'static) -> Self {
        Self::new(StageKind::Workgroup { cost: Arc::new(cost) }, wgsl, Yield::Fixed(Rate::ONE_FOR_ONE))
    }

    /// The output's shape, where it is not the input's.
    pub fn output(self, shape: Shape) -> Self {
        Self { output: Some(shape), ..self }
    }

    /// Yields one record for each input whose position in the stream is a multiple of `factor`.
    /// The slot's `phase` is its first record's position modulo `factor`.
    pub fn decimate(self, factor: usize) -> Self {
        self.fixed_rate(1, factor, 0)
    }

    /// Yields `up` records for each `down`, the first of them at the record whose position is `offset`.
    /// If a record lasts `up` ticks, outputs are `down` ticks apart, and the slot's `due` is how many
    /// lie between its start and the next.
    pub fn fixed_rate(self, up: usize, down: usize, offset: usize) -> Self {
        Self { yields: Yield::Fixed(Rate { up, down, offset }), ..self }
    }

    /// Yields a number of records that only the operator knows, up to `bound(records)`.
    pub fn yields_at_most(self, bound: impl Fn(usize) -> usize + Send + Sync + 'static) -> Self {
        Self { yields: Yield::AtMost(Arc::new(bound)), ..self }
    }

    /// Yields a record for each `size` units, of which a record has `units`, and one for any rest as the stream ends.
    pub(crate) fn yields_groups(self, units: usize, size: usize) -> Self {
        let groups = Some(Rate { up: units, down: size, offset: 0 });
        Self { groups, ..self }.yields_at_most(move |records| records * units / size + 2)
    }

    /// Lets the operator read this many records before each slot; before the stream they are zero.
    /// Unlike state, history leaves the pipeline free to run on several lanes.
    pub fn history(self, records: usize) -> Self {
        Self { history: records, ..self }
    }

    /// Read-only values, which the WGSL gets a word at a time from `param(i)`.
    pub fn params<T: Pod>(self, values: &[T]) -> Self {
        Self { params: bytemuck::pod_collect_to_vec(values), ..self }
    }

    /// Lets the operator be a [live stage](crate::PipelineBuilder::live_stage). Its twin must then read
    /// [`Call::params`] and no copy of its own, and its bounds must hold whatever their values.
    pub fn tunable(self) -> Self {
        Self { is_tunable: true, ..self }
    }

    /// The numbers that the user chose. A [`Snapshot`](crate::Snapshot) then knows the stage by these and not
    /// by its WGSL and parameters, so that it outlives a change to those.
    pub fn settings<T: Copy + Into<f64>>(self, values: &[T]) -> Self {
        let mut checksum = crc32fast::Hasher::new();
        values.iter().for_each(|&value| checksum.update(&value.into().to_le_bytes()));
        Self { settings: Some(checksum.finalize()), ..self }
    }

    /// The first value of words that are carried from slot to slot, across mode switches too.
    /// A pipeline with state runs on one lane, and the stage gets its slots one after another.
    pub fn state<T: Pod>(self, initial: &[T]) -> Self {
        Self { state: bytemuck::pod_collect_to_vec(initial), ..self }
    }

    pub(crate) fn summaries(self, summaries: Summaries) -> Self {
        Self { summaries: Some(summaries), ..self }
    }

    /// `words(records)` of device memory for the WGSL. It lasts until the slot is finished.
    pub fn scratch(self, words: impl Fn(usize) -> usize + Send + Sync + 'static) -> Self {
        Self { scratch: Some(Arc::new(words)), ..self }
    }

    /// `words(records)` of scratch that invocations can change at the same time, with `atomic_min` and the like.
    pub fn atomics(self, words: impl Fn(usize) -> usize + Send + Sync + 'static) -> Self {
        Self { atomics: Some(Arc::new(words)), ..self }
    }

    /// The most loop iterations that a map or filter spends on a sample, or [`Plan::record`] on a record. Without
    /// this, the engine estimates it from the WGSL.
    pub fn cost_per_sample(self, iterations: u64) -> Self {
        Self { cost_per_sample: Some(iterations), ..self }
    }

    /// The operator in Rust. It handles a whole slot, and returns the number of records that it wrote.
    pub fn twin<In: Pod, Out: Pod>(self, twin: impl Fn(Call<'_, In, Out>) -> usize + Send + Sync + 'static) -> Self {
        Self { twin: Some(Twin::new(twin)), is_built_in: false, ..self }
    }

    /// The twin in vector code. It takes over all but the shortest slots, unless no instruction set is chosen.
    pub(crate) fn vector_twin<In: Pod, Out: Pod>(
        self,
        twin: impl Fn(InstructionSet, Call<'_, In, Out>) -> usize + Send + Sync + 'static,
    ) -> Result<Self> {
        let twin = match (vector::chosen()?, self.twin) {
            (Some(set), Some(plain)) => Some(Twin::by_length(plain, Twin::new(move |call| twin(set, call)))),
            (_, plain) => plain,
        };
        Ok(Self { twin, is_built_in: true, ..self })
    }

    /// Makes the operator's output partial results, which a [`Merge`] on the host turns into records.
    /// Each stream gets a new one from `start`. Such a stage ends its pipeline.
    pub fn merge<M: Merge>(self, start: impl Fn() -> M + Send + Sync + 'static) -> Self {
        Self { merge: Some(MergeStep::new(start)), ..self }
    }

    /// The most records that come of this many.
    pub(crate) fn output_bound(&self, records: usize) -> usize {
        match &self.yields {
            Yield::Fixed(rate) => rate.yielded(0, records),
            Yield::AtMost(bound) => bound(records),
        }
    }

    /// Where the outputs fall, unless that depends on the data.
    pub(crate) fn rate(&self) -> Option<Rate> {
        match self.yields {
            Yield::Fixed(rate) => Some(rate),
            Yield::AtMost(_) => None,
        }
    }
}
