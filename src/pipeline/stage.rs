//! One planned and checked stage, and the chain of them.

use super::wgsl::{self, Checked};
use crate::error::ensure;
use crate::limits::{MAX_GROUP, MAX_MAPPED_RECORD_WORDS, MAX_SLOT_RECORDS};
use crate::operator::plan::StageKind;
use crate::operator::{Operator, Plan, Rate};
use crate::{Error, Result, Shape};

pub struct Stage {
    pub name: String,
    /// Its index among the stages that the user wrote. One that the engine added has that of the stage which it serves.
    pub number: usize,
    pub plan: Plan,
    pub input: Shape,
    pub output: Shape,
    pub wgsl: Checked,
    /// The name by which its parameters can be changed while a stream runs.
    pub live_as: Option<String>,
    /// Its WGSL as a twin, once the CPU has needed that.
    #[cfg(feature = "jit")]
    pub(super) compiled: std::sync::OnceLock<Result<crate::operator::Twin>>,
}

impl Stage {
    pub fn new(number: usize, operator: &dyn Operator, input: &Shape) -> Result<Self> {
        let plan = operator.plan(input)?;
        let Rate { up, down, offset } = plan.rate().unwrap_or(Rate::ONE_FOR_ONE);
        ensure!((1..=MAX_GROUP).contains(&down), Pipeline, "`decimate` must be from 1 to {MAX_GROUP}, not {down}");
        ensure!(
            up > 0 && up.saturating_mul(offset.max(1)) <= MAX_GROUP,
            Pipeline,
            "a rate's `up` must be at least 1, and times its offset at most {MAX_GROUP}, not {up} × {offset}"
        );
        ensure!(
            plan.history <= MAX_SLOT_RECORDS,
            Pipeline,
            "history is at most {MAX_SLOT_RECORDS} records, not {}",
            plan.history
        );
        let resampled = || input.with_rate(input.rate().map(|hz| hz * up as f64 / down as f64));
        let output = plan.output.clone().unwrap_or_else(resampled);
        output.check()?;
        check_per_sample_plan(&plan, input, &output)?;
        let divides = |bytes: usize, shape: &Shape| bytes > 0 && shape.record_bytes().is_multiple_of(bytes);
        ensure!(
            plan.twin
                .as_ref()
                .is_none_or(|twin| divides(twin.input_bytes, input) && divides(twin.output_bytes, &output)),
            Pipeline,
            "the Rust twin's types do not fit records of {} and {}: give it the stream's types",
            input.element(),
            output.element()
        );
        ensure!(
            plan.merge.as_ref().is_none_or(|merge| divides(merge.partial_bytes, &output)),
            Pipeline,
            "the merge's `Partial` does not fit records of {}: give it the plan's output type",
            output.element()
        );
        let wgsl = wgsl::check(&plan, input, output.element())?;
        Ok(Self {
            name: operator.name().into(),
            number,
            plan,
            input: input.clone(),
            output,
            wgsl,
            live_as: None,
            #[cfg(feature = "jit")]
            compiled: Default::default(),
        })
    }

    /// Makes an error name this stage.
    pub fn blame(&self, error: Error) -> Error {
        error.in_stage(self.number, &self.name)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.plan.kind, StageKind::Map)
    }

    /// Whether the CPU runs a user's Rust for it, which may never end, and may keep things outside its state.
    pub fn has_users_twin(&self) -> bool {
        self.plan.twin.is_some() && !self.plan.is_built_in
    }

    /// Whether the stage may leave a slot unfinished.
    pub fn is_resumable(&self) -> bool {
        self.wgsl.uses.unfinished
    }

    /// Whether the stage adds up values across its threads.
    pub fn has_sums(&self) -> bool {
        self.wgsl.uses.sums
    }

    /// Whether the stage has to know where in the stream a slot lies.
    pub fn is_positioned(&self) -> bool {
        self.plan.rate().is_some_and(|rate| rate.down > 1 || rate.offset > 0) || self.wgsl.uses.position
    }

    /// Whether each slot has to wait for the state that the one before it leaves.
    pub fn is_serial(&self) -> bool {
        !self.plan.state.is_empty() && self.plan.summaries.is_none()
    }

    /// The dispatches that it takes in a stagewise launch.
    pub fn rounds(&self) -> usize {
        self.plan.summaries.as_ref().map_or(1, |summaries| summaries.parts + 1)
    }

    fn awaits_end(&self) -> bool {
        self.plan.merge.is_some() || self.wgsl.uses.stream_end
    }
}

fn check_per_sample_plan(plan: &Plan, input: &Shape, output: &Shape) -> Result<()> {
    let keeps_shape = match plan.kind {
        StageKind::Workgroup { .. } | StageKind::Gather(_) => return Ok(()),
        StageKind::Map => plan.rate() == Some(Rate::ONE_FOR_ONE) && output.channels() == input.channels(),
        StageKind::Record => {
            let words = input.record_words().max(output.record_words());
            ensure!(
                words <= MAX_MAPPED_RECORD_WORDS,
                Pipeline,
                "one thread holds a whole record, so that has at most {MAX_MAPPED_RECORD_WORDS} numbers, not {words}: \
                 write a workgroup operator"
            );
            plan.rate() == Some(Rate::ONE_FOR_ONE)
        }
        StageKind::Filter => {
            ensure!(
                input.channels() == 1,
                Pipeline,
                "filtering {} channels apart would leave them with different lengths: filter a stream of one channel",
                input.channels()
            );
            plan.rate().is_none() && (output.element(), output.channels()) == (input.element(), 1)
        }
    };
    ensure!(
        keeps_shape && plan.history == 0 && plan.state.is_empty() && plan.scratch.is_none() && plan.atomics.is_none(),
        Pipeline,
        "a map or filter sees one sample at a time: use `Plan::workgroup` for history, state, scratch or another shape"
    );
    Ok(())
}

/// A pipeline without its Rust types, or a graph with its stages put in a row.
pub struct Chain {
    pub input: Shape,
    pub stages: Vec<Stage>,
}

impl Chain {
    /// Adds a stage that was planned for what the last one writes, or that gathers.
    pub(super) fn push(&mut self, stage: Stage, live_as: &Option<String>) -> Result<()> {
        let number = stage.number;
        let name = stage.name.clone();
        let stage = self.make_live(stage, live_as).map_err(|error| error.in_stage(number, &name))?;
        self.stages.push(stage);
        Ok(())
    }

    /// What the kernel writes into a slot.
    pub fn slot_output(&self) -> &Shape {
        self.stages.last().map_or(&self.input, |stage| &stage.output)
    }

    /// What the consumer gets.
    pub fn output(&self) -> &Shape {
        self.stages.last().and_then(|stage| stage.plan.merge.as_ref()).map_or(self.slot_output(), |merge| &merge.output)
    }

    pub fn start_merger(&self) -> Option<Box<dyn crate::operator::Merger>> {
        self.stages.last()?.plan.merge.as_ref().map(|merge| (merge.start)())
    }

    /// Whether some stage has records to give up when the stream ends.
    pub fn awaits_end(&self) -> bool {
        self.stages.iter().any(Stage::awaits_end)
    }

    pub fn is_resumable(&self) -> bool {
        self.stages.iter().any(Stage::is_resumable)
    }

    /// Whether some stage could serve several slots of one lane at once. The host cannot know how many dispatches a
    /// stage that leaves slots unfinished would need.
    pub fn can_run_stagewise(&self) -> bool {
        !self.is_resumable() && !self.stages.iter().all(Stage::is_map) && !self.stages.iter().all(Stage::is_serial)
    }

    /// Whether each slot needs something that only the slot before it can leave. Past a stage whose
    /// count depends on the data, the host knows neither positions nor history. Past a live stage, history
    /// cannot be worked out again, because the parameters may have changed.
    pub fn is_sequential(&self) -> bool {
        let after_variable = self.downstream_of(|stage| stage.plan.rate().is_none());
        let after_live = self.downstream_of(|stage| stage.live_as.is_some());
        self.stages.iter().any(|stage| !stage.plan.state.is_empty())
            || after_live.iter().any(|stage| stage.plan.history > 0)
            || after_variable.iter().any(|stage| stage.plan.history > 0 || stage.is_positioned())
    }
}
