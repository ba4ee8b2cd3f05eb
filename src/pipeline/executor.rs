//! Runs a slot through the Rust twins, as the kernel runs it through the WGSL.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use super::carriers::{Abandoned, Cargo, Carriers, Turn, check_room};
use super::layout::POSITION_BYTES;
use super::{Chain, Layout};
use crate::error::error;
use crate::operator::{Marks, Rate, RawCall, Twin};
use crate::ring::{Descriptor, Fault};
use crate::{Result, Shape};

const NEEDS_AN_ADAPTER: &str = "use an adapter, and the GPU back end. Without a GPU, Mesa's software driver will do \
    (Debian and Ubuntu: `apt install mesa-vulkan-drivers libvulkan1`)";

/// A slot to process.
pub struct Job<'a> {
    /// Its place in the stream, if other threads may be at work on its neighbours.
    pub sequence: Option<u64>,
    pub slot: Descriptor,
    /// Its positions and live parameters.
    pub header: &'a [u8],
    /// Its lead, and then its records.
    pub input: &'a [u8],
    pub output: &'a mut [u8],
}

/// One thread's twins and buffers.
pub struct Executor {
    layout: Arc<Layout>,
    carriers: Arc<Carriers>,
    steps: Vec<Step>,
    /// The size of a record before and after the only stage, if that is a map with fixed parameters.
    lone_map: Option<[usize; 2]>,
}

struct Step {
    twin: Twin,
    /// The stage's input window; `u128` for its alignment. Empty if it reads the slot in place.
    window: Vec<u128>,
    /// Where a live stage's parameters lie in a slot's header.
    live_bytes: Option<Range<usize>>,
    /// The new records in its window.
    arrived: usize,
}

impl Chain {
    /// Each stage's Rust twin, or else its compiled WGSL. `remedy` is what to do about a stage that has neither.
    pub fn twins(&self, remedy: &str) -> Result<Vec<Twin>> {
        let twins = self.stages.iter().map(|stage| match &stage.plan.twin {
            Some(twin) => Ok(twin.clone()),
            None => stage.compiled_twin().map_err(|error| stage.blame(error.followed_by(&format!("Or {remedy}")))),
        });
        twins.collect()
    }
}

#[cfg(not(feature = "jit"))]
impl super::Stage {
    fn compiled_twin(&self) -> Result<Twin> {
        Err(error!(
            Unsupported,
            "it is WGSL with no Rust twin, so the CPU cannot run it: turn on Ringmill's feature `jit`, which compiles it"
        ))
    }
}

impl Executor {
    pub fn new(layout: &Arc<Layout>, carriers: &Arc<Carriers>) -> Result<Self> {
        let stages =
            layout.chain.stages.iter().zip(&layout.windows).zip(layout.chain.twins(NEEDS_AN_ADAPTER)?).enumerate();
        let steps = stages.map(|(index, ((stage, window), twin))| {
            let in_place = index == 0 && window.lead == layout.host_lead();
            let bytes = if in_place { 0 } else { (window.lead + window.capacity).max(1) * stage.input.record_bytes() };
            check_room(stage.number, bytes)?;
            if stage.plan.twin.is_none() {
                let words = [&stage.plan.scratch, &stage.plan.atomics].into_iter().flatten();
                let words = words.map(|words| words(window.redo + window.capacity)).fold(0, usize::saturating_add);
                check_room(stage.number, words.saturating_mul(4))?;
            }
            let in_header = |words: Range<usize>| layout.live_at() + 4 * words.start..layout.live_at() + 4 * words.end;
            let live_bytes = layout.chain.live_span(index).map(in_header);
            Ok(Step { twin, window: vec![0; bytes.div_ceil(16)], live_bytes, arrived: 0 })
        });
        let lone_map = match &layout.chain.stages[..] {
            [only] if only.is_map() && only.live_as.is_none() && !only.is_positioned() => {
                Some([&only.input, &only.output].map(Shape::record_bytes))
            }
            _ => None,
        };
        Ok(Self { layout: layout.clone(), carriers: carriers.clone(), steps: steps.collect::<Result<_>>()?, lone_map })
    }

    #[inline]
    pub fn run(&mut self, job: Job) -> Result<Descriptor, Abandoned> {
        // For a short slot, working out windows and positions takes as long as a map does.
        let Some([in_bytes, out_bytes]) = self.lone_map else { return self.run_stages(job) };
        let Job { slot, input, output, .. } = job;
        let records = slot.records();
        let written = (self.steps[0].twin.run)(RawCall {
            input: &input[..records * in_bytes],
            output: &mut output[..records * out_bytes],
            records,
            params: &self.layout.chain.stages[0].plan.params,
            state: &mut [],
            taps: &|_| &[],
            marks: Marks {
                position: 0,
                phase: 0,
                due: 0,
                ends_batch: slot.ends_batch(),
                ends_stream: slot.ends_stream(),
            },
        });
        Ok(if written == records { slot } else { Fault::of_count(0, written).into() })
    }

    fn run_stages(&mut self, Job { sequence, slot, header, input, output }: Job) -> Result<Descriptor, Abandoned> {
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
            self.steps[index].arrived = records;
            if let Some(gather) = stage.gather() {
                records = gather.records(|tapped| self.steps[tapped].arrived);
            }
            let (so_far, later) = self.steps.split_at_mut(index + 1);
            let plan = &stage.plan;
            let in_bytes = stage.input.record_bytes();
            let out_bytes = stage.output.record_bytes();

            let mut turn = self.carriers.turn(index, sequence)?;
            let (position, redo) = match &mut turn {
                Some(turn) => {
                    (exchange(&mut turn.cargo, cast_slice_mut(&mut so_far[index].window), records, in_bytes), 0)
                }
                None if layout.has_positions => framed_position(header, index),
                None => (0, 0),
            };
            if let Some(turn) = turn.take_if(|_| !stage.runs_in_order()) {
                turn.pass();
            }

            let rate = plan.rate().unwrap_or(Rate::ONE_FOR_ONE);
            let (_, due) = rate.after(position);
            let redone = rate.yielded(due, redo);
            let so_far = &*so_far;
            let step = &so_far[index];
            // The new records that a stage has been given, and so many old ones.
            let records_of = |stage: usize, old: usize| {
                let step = &so_far[stage];
                let source = if step.window.is_empty() { input } else { cast_slice(&step.window) };
                let lead = layout.windows[stage].lead;
                let bytes = layout.chain.stages[stage].input.record_bytes();
                &source[(lead - old) * bytes..(lead + step.arrived) * bytes]
            };
            let gather = stage.gather();
            let target = later.first_mut().map_or(&mut *output, |next| cast_slice_mut(&mut next.window));
            let (front, target) = target.split_at_mut((layout.windows[index + 1].lead - redone) * out_bytes);
            if !layout.sequential {
                front.fill(0);
            }
            let most = plan.rate().map_or_else(|| plan.output_bound(records), |_| rate.yielded(due, redo + records));
            let written = (step.twin.run)(RawCall {
                input: if gather.is_some() { &[] } else { records_of(index, redo + plan.history) },
                taps: &|tap| gather.map_or(&[], |gather| records_of(gather.taps[tap].stage, redo)),
                output: &mut target[..most * out_bytes],
                records: redo + records,
                // Without an engine there is no header, and nothing to change them.
                params: step.live_bytes.clone().and_then(|bytes| header.get(bytes)).map_or(&plan.params, cast_slice),
                state: turn.as_mut().map_or(&mut [], |turn| &mut turn.cargo.state),
                marks: Marks {
                    position,
                    phase: rate.phase(due),
                    due,
                    ends_batch: slot.ends_batch(),
                    ends_stream: slot.ends_stream(),
                },
            });
            turn.into_iter().for_each(Turn::pass);
            if written > most || (plan.rate().is_some() && written < most) {
                // Later slots must not wait for this one at the stages that it never reaches.
                for unreached in index + 1..layout.chain.stages.len() {
                    self.carriers.turn(unreached, sequence)?.into_iter().for_each(Turn::pass);
                }
                return Ok(Fault::of_count(index, written).into());
            }
            records = written - redone;
        }
        Ok(Descriptor::new(records, slot.ends_batch(), slot.ends_stream()))
    }
}

/// Puts the history in front of a window's records, leaves the next slot's, and returns the records' position.
#[inline]
fn exchange(cargo: &mut Cargo, window: &mut [u8], records: usize, record_bytes: usize) -> u64 {
    let bytes = cargo.history.len();
    if bytes > 0 {
        window[..bytes].copy_from_slice(&cargo.history);
        cargo.history.copy_from_slice(&window[records * record_bytes..][..bytes]);
    }
    let position = cargo.position;
    cargo.position += records as u64;
    position
}

/// Where a stage starts in an independent slot, and how many old records it processes again.
#[inline]
fn framed_position(header: &[u8], stage: usize) -> (u64, usize) {
    let [low, high, _, redo]: [u32; 4] =
        bytemuck::pod_read_unaligned(&header[POSITION_BYTES * (stage + 1)..][..POSITION_BYTES]);
    (u64::from(high) << 32 | u64::from(low), redo as usize)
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
            Fault::Endless(index) => {
                let error = error!(
                    Operator,
                    "it was stopped after a billion steps on one slot, so it seems to loop or to return `UNFINISHED` for \
                     ever: check what ends its loops, or give it a `cost` of at least its loop iterations"
                );
                match self.stages.get(index) {
                    Some(stage) => stage.blame(error),
                    None => error,
                }
            }
            Fault::BadCount(index) => {
                let error = error!(
                    Operator,
                    "it returned a record count that its plan rules out: return the number written, and declare \
                     `decimate` or `yields_at_most` if that is not the number read"
                );
                match self.stages.get(index) {
                    Some(stage) => stage.blame(error),
                    None => error.in_stage(index, "unknown"),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pipeline;
    use crate::operator::Fir;
    use crate::operator::Shortcuts;
    use crate::pipeline::{Framer, Sizing};

    #[test]
    fn slots_with_a_lead_are_independent_of_their_lane() {
        let stages = Pipeline::<f32, f32>::builder()
            .stage(Fir::new([1.0, 2.0, 3.0]).decimate(2))
            .stage(Fir::new([1.0, -1.0]).decimate(3));
        let pipeline = stages.build().unwrap();
        let sizing = Sizing {
            lanes: 2,
            groups: 2,
            threads: 1,
            workgroup_bytes: 0,
            slot_bytes: 256,
            has_wide_ring: false,
            cost_limit: None,
            shortcuts: Shortcuts::NONE,
        };
        let layout = Arc::new(Layout::new(&pipeline.chain, sizing).unwrap());
        assert!(!layout.sequential);

        let stream: Vec<f32> = (1..100u16).map(|i| f32::from(i * i % 17)).collect();
        let mut framer = Framer::new(&layout);
        let mut results = Vec::<f32>::new();
        for records in stream.chunks(5) {
            let mut area = vec![0f32; layout.input_bytes(0) / 4];
            let mut output = [0f32; 8];
            framer.frame(cast_slice_mut(&mut area), cast_slice(records));
            area.extend(records);
            let (header, input) = cast_slice(&area).split_at(layout.header_bytes());
            let slot = Descriptor::new(records.len(), true, false);
            let mut executor = Executor::new(&layout, &Arc::new(Carriers::new(&layout, None).unwrap())).unwrap();
            let job = Job { sequence: None, slot, header, input, output: cast_slice_mut(&mut output) };
            let result = executor.run(job).ok().unwrap();
            results.extend(&output[..result.records()]);
        }
        assert_eq!(pipeline.evaluate(&stream).unwrap(), results);
    }
}
