//! Stages that branch and join, with several sources and outputs. A graph runs as one chain, in one kernel.

mod builder;
mod interleaver;
mod lengths;
mod lowering;
mod outputs;
mod pace;
mod splitter;
mod steps;

pub use builder::{GraphBuilder, Node};
pub use interleaver::Interleaver;
pub use outputs::Outputs;
pub use splitter::Splitter;

use std::fmt;
use std::sync::Arc;

use super::{Pipeline, Stage};
use crate::{Result, Shape};
use lengths::Lengths;
use steps::Steps;

/// Stages that branch and join, fused into one kernel. What passes between them never leaves the device.
///
/// This one gives each sample beside the running sum, and every second sample by itself:
///
/// ```
/// use ringmill::operator::{Fir, Scan};
/// use ringmill::{Graph, Options, Shape};
///
/// let mut builder = Graph::builder();
/// let input = builder.source("input", Shape::of::<f32>());
/// let sums = builder.stage(input, Scan::new());
/// let pairs = builder.zip([input, sums]);
/// let half = builder.stage(input, Fir::new([1.0]).decimate(2));
/// builder.output("pairs", pairs);
/// builder.output("half", half);
/// let graph = builder.build()?;
///
/// let mut engine = Options::new().open_graph(&graph)?;
/// let outputs = engine.process(&[bytemuck::cast_slice(&[1f32, 2.0, 3.0])])?;
/// assert_eq!(outputs.get::<f32>("pairs")?, [1.0, 1.0, 2.0, 3.0, 3.0, 6.0]);
/// assert_eq!(outputs.get::<f32>("half")?, [1.0, 3.0]);
/// # Ok::<(), ringmill::Error>(())
/// ```
///
/// Like a [`Pipeline`], it holds no stream state and no device.
#[derive(Clone)]
pub struct Graph {
    /// What an engine runs. It takes [`Interleaver`]'s batches, and its results are for a [`Splitter`].
    pub(crate) fused: Pipeline<u8, u8>,
    wiring: Arc<Wiring>,
}

/// A source or an output.
struct Port {
    name: String,
    shape: Shape,
    node: usize,
}

/// What the host needs to know of a graph.
struct Wiring {
    builder: u64,
    sources: Vec<Port>,
    outputs: Vec<Port>,
    /// Those of all nodes.
    shapes: Vec<Shape>,
    /// For each node, the stage of the fused chain that the user wrote for it.
    stages: Vec<Option<usize>>,
    steps: Steps,
    lengths: Lengths,
}

impl Graph {
    /// Starts a graph with no source.
    pub fn builder() -> GraphBuilder {
        GraphBuilder::new()
    }

    /// The name and shape of each source, in the order in which they were added.
    pub fn sources(&self) -> impl ExactSizeIterator<Item = (&str, &Shape)> {
        self.wiring.sources.iter().map(|port| (&*port.name, &port.shape))
    }

    /// The same for the outputs.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = (&str, &Shape)> {
        self.wiring.outputs.iter().map(|port| (&*port.name, &port.shape))
    }

    /// The shape of what a source or a stage gives.
    ///
    /// # Panics
    /// If the node is of another graph.
    pub fn shape(&self, node: Node) -> &Shape {
        assert!(node.builder == self.wiring.builder, "the node is of another graph");
        &self.wiring.shapes[node.index]
    }

    /// The graph as a pipeline, if it has one source and one output. All that serves a pipeline then serves it.
    pub fn pipeline(&self) -> Option<&Pipeline<u8, u8>> {
        (self.wiring.sources.len() == 1 && self.wiring.outputs.len() == 1).then_some(&self.fused)
    }

    /// Runs the whole stream of each source, given as bytes, on this thread and with no engine.
    pub fn evaluate(&self, streams: &[&[u8]]) -> Result<Outputs> {
        let mut interleaver = self.interleaver();
        let mut splitter = self.splitter(&interleaver);
        let mut evaluator = self.fused.evaluator()?;
        let mut results = Vec::new();
        evaluator.process(interleaver.interleave(streams)?, &mut results)?;
        evaluator.process(interleaver.finish()?, &mut results)?;
        evaluator.finish(&mut results)?;
        let mut outputs = self.no_outputs();
        splitter.split(&results, |output, bytes| outputs.append(output, bytes))?;
        Ok(outputs.leaving(&interleaver))
    }

    /// For each source, its records in a *step*: the shortest time in which every source has a whole number of them.
    /// A [`Snapshot`](crate::Snapshot) of a graph counts its records in steps.
    pub fn step_records(&self) -> &[usize] {
        &self.wiring.steps.records
    }

    /// The stage that gives an output, unless a source does.
    #[allow(dead_code, reason = "only the command draws spectra")]
    pub(crate) fn last_stage(&self, output: usize) -> Option<&Stage> {
        self.planned(self.wiring.outputs[output].node)
    }

    /// The stage of the node that was added with this index, unless it is a source or was left out.
    #[allow(dead_code, reason = "only the command explains graphs")]
    pub(crate) fn planned(&self, node: usize) -> Option<&Stage> {
        self.wiring.stages[node].map(|index| &self.fused.chain.stages[index])
    }

    pub(crate) fn interleaver(&self) -> Interleaver {
        Interleaver::new(self.wiring.clone())
    }

    /// For the results of what the interleaver gives from now on.
    pub(crate) fn splitter(&self, interleaver: &Interleaver) -> Splitter {
        Splitter::new(self.wiring.clone(), interleaver)
    }

    pub(crate) fn no_outputs(&self) -> Outputs {
        Outputs::new(self.wiring.clone())
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = |ports: &[Port]| ports.iter().map(|port| port.name.clone()).collect::<Vec<_>>();
        f.debug_struct("Graph")
            .field("sources", &names(&self.wiring.sources))
            .field("outputs", &names(&self.wiring.outputs))
            .field("fused", &self.fused)
            .finish()
    }
}
