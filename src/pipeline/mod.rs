//! A checked chain or graph of operators.

mod carried;
mod carriers;
mod cost;
mod cpu_sizing;
mod evaluate;
mod executor;
mod flow;
mod framer;
mod graph;
#[cfg(feature = "jit")]
mod jit;
mod layout;
mod live;
mod stage;
pub(crate) mod wgsl;
mod window;
mod workgroup_memory;

pub(crate) use carried::Carried;
pub(crate) use carriers::{Abandoned, Carriers};
pub(crate) use cost::samples_per_step;
pub use evaluate::Evaluator;
pub(crate) use executor::{Executor, Job};
pub(crate) use framer::Framer;
pub use graph::{Graph, GraphBuilder, Node, Outputs};
pub(crate) use graph::{Interleaver, Splitter};
pub(crate) use layout::{Layout, Sizing};
pub(crate) use stage::{Chain, Stage};

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::error::{ensure, error};
use crate::limits::MAX_STAGES;
use crate::operator::Operator;
use crate::{Element, Record, Result, Shape};

/// Operators that turn a stream of `In` into a stream of `Out`, fused into one kernel.
///
/// A pipeline holds no stream state and no device: it is cheap to clone, and can open many engines.
pub struct Pipeline<In, Out> {
    pub(crate) chain: Arc<Chain>,
    types: PhantomData<fn(In) -> Out>,
}

/// Collects the stages of a [`Pipeline`].
#[must_use]
pub struct PipelineBuilder<In, Out> {
    input: Shape,
    /// Whether `Out` is only a view of the output's bytes.
    untyped: bool,
    /// Each with its name, if it is live.
    operators: Vec<(Box<dyn Operator>, Option<String>)>,
    types: PhantomData<fn(In) -> Out>,
}

impl<In: Record, Out: Record> Pipeline<In, Out> {
    /// Starts a pipeline over one channel of `In`.
    pub fn builder() -> PipelineBuilder<In, Out> {
        PipelineBuilder { input: Shape::of::<In>(), untyped: false, operators: Vec::new(), types: PhantomData }
    }

    /// The shape of what goes in.
    pub fn input(&self) -> &Shape {
        &self.chain.input
    }

    /// The shape of what comes out.
    pub fn output(&self) -> &Shape {
        self.chain.output()
    }

    /// Runs a whole stream through the twins on this thread, with no engine.
    pub fn evaluate(&self, stream: &[In]) -> Result<Vec<Out>> {
        let mut evaluator = self.evaluator()?;
        let mut output = Vec::new();
        evaluator.process(stream, &mut output)?;
        evaluator.finish(&mut output)?;
        Ok(output)
    }

    /// Like [`Pipeline::evaluate`], for a stream that comes a batch at a time.
    pub fn evaluator(&self) -> Result<Evaluator<In, Out>> {
        Evaluator::new(&self.chain)
    }
}

impl Pipeline<u8, u8> {
    /// Starts a pipeline whose types are known only at run time. Its batches are whole records, as bytes.
    pub fn untyped(input: Shape) -> PipelineBuilder<u8, u8> {
        PipelineBuilder { input, untyped: true, ..Self::builder() }
    }
}

impl<In: Record, Out: Record> PipelineBuilder<In, Out> {
    /// Batches interleave this many channels.
    pub fn channels(self, channels: usize) -> Self {
        Self { input: self.input.with_channels(channels), ..self }
    }

    /// The input has this many records a second.
    pub fn rate(self, hz: f64) -> Self {
        Self { input: self.input.with_rate(hz), ..self }
    }

    /// Adds a stage after the others.
    pub fn stage(mut self, operator: impl Operator + 'static) -> Self {
        self.operators.push((Box::new(operator), None));
        self
    }

    /// Adds a stage whose parameters [`Control::retune`](crate::Control::retune) can change, under this name,
    /// while a stream runs. They travel with every slot. A later stage with history keeps the pipeline to one lane.
    pub fn live_stage(mut self, name: impl Into<String>, operator: impl Operator + 'static) -> Self {
        self.operators.push((Box::new(operator), Some(name.into())));
        self
    }

    /// Checks every stage's settings, WGSL and types. Needs no device.
    pub fn build(self) -> Result<Pipeline<In, Out>> {
        let count = self.operators.len();
        ensure!(
            count <= MAX_STAGES,
            Pipeline,
            "a pipeline has at most {MAX_STAGES} stages, not {count}: split it over two engines"
        );
        self.input.check()?;
        let mut chain = Chain { input: self.input, stages: Vec::new() };
        for (index, (operator, live_as)) in self.operators.iter().enumerate() {
            let stage = if chain.stages.last().is_some_and(|previous| previous.plan.merge.is_some()) {
                Err(error!(Pipeline, "nothing can follow a stage that merges on the host: feed a second engine"))
            } else {
                Stage::new(index, operator, chain.slot_output())
            };
            chain.push(stage.map_err(|error| error.in_stage(index, operator.name()))?, live_as)?;
        }
        let produced = chain.output().element();
        let wanted = Out::element();
        ensure!(
            *produced == wanted || (self.untyped && wanted == Element::U8),
            Pipeline,
            "the pipeline produces {produced}, but its output type is {wanted}: change the type, or end with a `Convert`"
        );
        Ok(Pipeline { chain: Arc::new(chain), types: PhantomData })
    }
}

impl<In, Out> Clone for Pipeline<In, Out> {
    fn clone(&self) -> Self {
        Self { chain: self.chain.clone(), types: PhantomData }
    }
}

impl<In, Out> fmt::Debug for Pipeline<In, Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.chain.input.element())?;
        self.chain.stages.iter().try_for_each(|stage| write!(f, " → {}", stage.name))?;
        write!(f, " → {}", self.chain.output().element())
    }
}
