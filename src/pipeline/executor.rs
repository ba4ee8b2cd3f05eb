//! Runs a slot through the Rust twins, as the kernel runs it through the WGSL.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use super::layout::POSITION_BYTES;
use super::{Carried, Chain, Layout};
use crate::error::{ensure, error};
use crate::limits::has_room;
use crate::operator::{Marks, Rate, RawCall, Twin};
use crate::ring::{Descriptor, Fault};
use crate::{Result, Shape};

const NEEDS_AN_ADAPTER: &str = "it needs an adapter, and the GPU back end. Without a GPU, Mesa's software driver will do \
    (Debian and Ubuntu: `apt install mesa-vulkan-drivers libvulkan1`)";

/// One lane's twins, buffers and state.
pub struct Executor {
    layout: Arc<Layout>,
    steps: Vec<Step>,
    /// The size of a record before and after the only stage, if that is a map with fixed parameters.
    lone_map: Option<[usize; 2]>,
}

/// It changes with each slot, so it has its cache lines to itself.
#[repr(align(128))]
struct Step {
    twin: Twin,
    /// The stage's input window; `u128` for its alignment. Empty if it reads the slot in place.
    window: Vec<u128>,
    state: Vec<u32>,
    position: u64,
    /// Where a live stage's parameters lie in a slot's header.
    live_bytes: Option<Range<usize>>,
}

impl Chain {
    /// `remedy` is what to do about a stage that has none.
    pub fn twins(&self, remedy: &str) -> Result<Vec<Twin>> {
        let twins = self.stages.iter().enumerate().map(|(index, stage)| {
            stage.plan.twin.clone().ok_or_else(|| {
                error!(Unsupported, "it is WGSL with no Rust twin, so the CPU cannot run it: {remedy}")
                    .in_stage(index, &stage.name)
            })
        });
        twins.collect()
    }
}

impl Executor {
    pub fn new(layout: &Arc<Layout>) -> Result<Self> {
        let stages =
            layout.chain.stages.iter().zip(&layout.windows).zip(layout.chain.twins(NEEDS_AN_ADAPTER)?).enumerate();
        let steps = stages.map(|(index, ((stage, window), twin))| {
            let in_place = index == 0 && window.lead == layout.host_lead();
            let bytes = if in_place { 0 } else { (window.lead + window.capacity).max(1) * stage.input.record_bytes() };
            ensure!(
                has_room(bytes),
                Unsupported,
                "stage {} would hold {} MiB, and there is no memory for that: use fewer channels or smaller slots",
                index + 1,
                bytes >> 20
            );
            let in_header = |words: Range<usize>| layout.live_at() + 4 * words.start..layout.live_at() + 4 * words.end;
            let live_bytes = layout.chain.live_span(index).map(in_header);
            Ok(Step {
                twin,
                window: vec![0; bytes.div_ceil(16)],
                state: stage.plan.state.clone(),
                position: 0,
                live_bytes,
            })
        });
        let lone_map = match &layout.chain.stages[..] {
            [only] if only.is_map() && only.live_as.is_none() => {
                Some([&only.input, &only.output].map(Shape::record_bytes))
            }
            _ => None,
        };
        Ok(Self { layout: layout.clone(), steps: steps.collect::<Result<_>>()?, lone_map })
    }

    /// What a sequential pipeline's next slot will start from.
    pub fn carried(&self) -> Vec<Carried> {
        let stages = self.layout.chain.stages.iter().zip(&self.steps);
        let carried = stages.map(|(stage, step)| {
            let history = &cast_slice(&step.window)[..stage.plan.history * stage.input.record_bytes()];
            let position = if stage.is_positioned() { step.position } else { 0 };
            Carried { state: step.state.clone(), history: Carried::widen(history, stage.input.element()), position }
        });
        carried.collect()
    }

    pub fn resume(&mut self, carried: &[Carried]) {
        for ((stage, step), carried) in self.layout.chain.stages.iter().zip(&mut self.steps).zip(carried) {
            let history = carried.packed_history(stage.input.element());
            cast_slice_mut(&mut step.window)[..history.len()].copy_from_slice(&history);
            (step.state, step.position) = (carried.state.clone(), carried.position);
        }
    }

    /// Processes a slot whose `header` holds its positions and whose `input` starts with its lead.
    #[inline]
    pub fn run(&mut self, slot: Descriptor, header: &[u8], input: &[u8], output: &mut [u8]) -> Descriptor {
        // For a short slot, working out windows and positions takes as long as a map does.
        let Some([in_bytes, out_bytes]) = self.lone_map else { return self.run_stages(slot, header, input, output) };
        let (records, ends_batch, ends_stream) = (slot.records(), slot.ends_batch(), slot.ends_stream());
        let Step { twin, state, position, .. } = &mut self.steps[0];
        let written = (twin.run)(RawCall {
            input: &input[..records * in_bytes],
            output: &mut output[..records * out_bytes],
            records,
            params: &self.layout.chain.stages[0].plan.params,
            state,
            marks: Marks { position: *position, phase: 0, due: 0, ends_batch, ends_stream },
        });
        *position += records as u64;
        if written == records { Descriptor::new(records, ends_batch, ends_stream) } else { Fault::BadCount(0).into() }
    }

    fn run_stages(&mut self, slot: Descriptor, header: &[u8], input: &[u8], output: &mut [u8]) -> Descriptor {
        let layout = &*self.layout;
        let mut records = slot.records();
        let record_bytes = layout.chain.input.record_bytes();
        let input = &input[..(layout.host_lead() + records) * record_bytes];
        match self.steps.first_mut() {
            None => output[..input.len()].copy_from_slice(input),
            Some(first) if first.window.is_empty() => {}
            Some(first) => cast_slice_mut(&mut first.window)[layout.windows[0].lead * record_bytes..][..input.len()]
                .copy_from_slice(input),
        }
        for (index, stage) in layout.chain.stages.iter().enumerate() {
            let (step, later) = self.steps[index..].split_first_mut().expect("a step for each stage");
            let (window, next) = (layout.windows[index], layout.windows[index + 1]);
            let (plan, in_bytes, out_bytes) = (&stage.plan, stage.input.record_bytes(), stage.output.record_bytes());
            let rate = plan.rate().unwrap_or(Rate::ONE_FOR_ONE);
            let (position, redo) = match layout.has_positions {
                true => {
                    let [low, high, _, redo]: [u32; 4] =
                        bytemuck::pod_read_unaligned(&header[POSITION_BYTES * (index + 1)..][..POSITION_BYTES]);
                    (u64::from(high) << 32 | u64::from(low), redo as usize)
                }
                false => (step.position, 0),
            };
            let (_, due) = rate.after(position);
            let (phase, yielded) = (rate.phase(due), |records| rate.yielded(due, records));

            let source = if step.window.is_empty() { input } else { cast_slice(&step.window) };
            let target = later.first_mut().map_or(&mut *output, |next| cast_slice_mut(&mut next.window));
            let (front, target) = target.split_at_mut((next.lead - yielded(redo)) * out_bytes);
            if !layout.sequential {
                front.fill(0);
            }
            let most = plan.rate().map_or_else(|| plan.output_bound(records), |_| yielded(redo + records));
            let written = (step.twin.run)(RawCall {
                input: &source[(window.lead - redo - plan.history) * in_bytes..(window.lead + records) * in_bytes],
                output: &mut target[..most * out_bytes],
                records: redo + records,
                // Without an engine there is no header, and nothing to change them.
                params: step.live_bytes.clone().and_then(|bytes| header.get(bytes)).map_or(&plan.params, cast_slice),
                state: &mut step.state,
                marks: Marks { position, phase, due, ends_batch: slot.ends_batch(), ends_stream: slot.ends_stream() },
            });
            if written > most || (plan.rate().is_some() && written < most) {
                return Fault::BadCount(index).into();
            }
            if layout.sequential && plan.history > 0 {
                cast_slice_mut::<_, u8>(&mut step.window)
                    .copy_within(records * in_bytes..(records + window.lead) * in_bytes, 0);
            }
            step.position += records as u64;
            records = written - yielded(redo);
        }
        Descriptor::new(records, slot.ends_batch(), slot.ends_stream())
    }
}

impl Chain {
    /// A slot's result, or a fault if it claims more bytes than the slot's length allows.
    pub fn bounded(&self, result: Descriptor, most_bytes: usize) -> Descriptor {
        let culprit = || self.stages.iter().rposition(|stage| stage.plan.rate().is_none()).unwrap_or(0);
        if result.records() * self.slot_output().record_bytes() > most_bytes {
            Fault::BadCount(culprit()).into()
        } else {
            result
        }
    }

    /// What a fault in a slot's result means to the user.
    pub fn explain(&self, fault: Fault) -> crate::Error {
        match fault {
            Fault::LoopLimit => error!(
                Operator,
                "the driver ended a loop early, because a stage looped more than its cost allows; no wrong result was delivered. \
                 Give the stage a `cost` of at least its loop iterations per sample, or use a driver with no loop limit"
            ),
            Fault::Subgroups => error!(
                Unsupported,
                "this device does not put consecutive threads in a subgroup, so its sums cannot be trusted: \
                 open the engine with `Options::subgroups(false)`, or use the CPU back end"
            ),
            Fault::BadCount(index) => error!(
                Operator,
                "it returned a record count that its plan rules out: return the number written, and declare \
                 `decimate` or `yields_at_most` if that is not the number read"
            )
            .in_stage(index, self.stages.get(index).map_or("unknown", |stage| &stage.name)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pipeline;
    use crate::operator::Fir;
    use crate::pipeline::{Framer, Sizing};

    #[test]
    fn slots_with_a_lead_are_independent_of_their_lane() {
        let stages = Pipeline::<f32, f32>::builder()
            .stage(Fir::new([1.0, 2.0, 3.0]).decimate(2))
            .stage(Fir::new([1.0, -1.0]).decimate(3));
        let pipeline = stages.build().unwrap();
        let sizing = Sizing { lanes: 2, groups: 2, threads: 1, slot_bytes: 256, cost_limit: None };
        let layout = Arc::new(Layout::new(&pipeline.chain, sizing).unwrap());
        assert!(!layout.sequential);

        let stream: Vec<f32> = (1..100u16).map(|i| f32::from(i * i % 17)).collect();
        let (mut framer, mut results) = (Framer::new(&layout), Vec::<f32>::new());
        for records in stream.chunks(5) {
            let (mut area, mut output) = (vec![0f32; layout.input_bytes(0) / 4], [0f32; 8]);
            framer.frame(cast_slice_mut(&mut area), cast_slice(records));
            area.extend(records);
            let (header, input) = cast_slice(&area).split_at(layout.header_bytes());
            let slot = Descriptor::new(records.len(), true, false);
            let result = Executor::new(&layout).unwrap().run(slot, header, input, cast_slice_mut(&mut output));
            results.extend(&output[..result.records()]);
        }
        assert_eq!(pipeline.evaluate(&stream).unwrap(), results);
    }
}
