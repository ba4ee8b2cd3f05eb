//! What an operator's Rust twin is given for one slot.

use std::sync::Arc;

use bytemuck::Pod;

/// One slot, as a twin sees it. Channels are interleaved.
#[derive(Debug)]
#[non_exhaustive]
pub struct Call<'a, In, Out> {
    /// The plan's history, then the slot's records.
    pub input: &'a [In],
    /// Room for as many records as the plan allows.
    pub output: &'a mut [Out],
    /// Records in the slot, history aside.
    pub records: usize,
    /// The plan's parameters.
    pub params: &'a [u32],
    /// The plan's state, as the previous slot left it.
    pub state: &'a mut [u32],
    /// The first record's position in the stream. Kept only if the WGSL calls `stream_position()`.
    pub position: u64,
    /// That position modulo the plan's decimation factor.
    pub phase: usize,
    /// The ticks from the first record to the next output; see [`Plan::fixed_rate`](super::Plan::fixed_rate).
    pub due: usize,
    /// Whether the slot is its batch's last.
    pub ends_batch: bool,
    /// Whether this is the empty slot that follows the stream. Sent only if the WGSL reads the mark.
    pub ends_stream: bool,
}

/// Where a slot lies in its stream.
#[derive(Clone, Copy)]
pub(crate) struct Marks {
    pub position: u64,
    pub phase: usize,
    pub due: usize,
    pub ends_batch: bool,
    pub ends_stream: bool,
}

pub(crate) struct RawCall<'a> {
    pub input: &'a [u8],
    pub output: &'a mut [u8],
    pub records: usize,
    pub params: &'a [u32],
    pub state: &'a mut [u32],
    pub marks: Marks,
    /// For a stage that gathers, the records of each of its taps.
    pub taps: &'a dyn Fn(usize) -> &'a [u8],
}

/// A twin with its types erased.
#[derive(Clone)]
pub(crate) struct Twin {
    pub run: Arc<dyn Fn(RawCall<'_>) -> usize + Send + Sync>,
    pub input_bytes: usize,
    pub output_bytes: usize,
}

impl Twin {
    pub fn new<In: Pod, Out: Pod>(twin: impl Fn(Call<'_, In, Out>) -> usize + Send + Sync + 'static) -> Self {
        let run = move |RawCall { input, output, records, params, state, marks, .. }: RawCall<'_>| {
            let Marks { position, phase, due, ends_batch, ends_stream } = marks;
            let input = bytemuck::cast_slice(input);
            let output = bytemuck::cast_slice_mut(output);
            twin(Call { input, output, records, params, state, position, phase, due, ends_batch, ends_stream })
        };
        Self { run: Arc::new(run), input_bytes: size_of::<In>(), output_bytes: size_of::<Out>() }
    }

    /// Runs `plain` on a slot that would be over before vector code had begun.
    pub fn by_length(plain: Self, vector: Self) -> Self {
        const MOST_PLAIN_BYTES: usize = 192;
        let run = move |call: RawCall<'_>| {
            let is_short = call.input.len() + call.output.len() <= MOST_PLAIN_BYTES;
            if is_short { (plain.run)(call) } else { (vector.run)(call) }
        };
        Self { run: Arc::new(run), ..plain }
    }
}

impl<In: Copy, Out> Call<'_, In, Out> {
    /// The whole of a map's twin.
    #[inline(always)]
    pub(crate) fn map(self, function: impl Fn(In) -> Out) -> usize {
        map_into(self.output, self.input, function);
        self.records
    }
}

#[inline(always)]
pub(crate) fn map_into<In: Copy, Out>(output: &mut [Out], input: &[In], function: impl Fn(In) -> Out) {
    for (output, &input) in output.iter_mut().zip(input) {
        *output = function(input);
    }
}
