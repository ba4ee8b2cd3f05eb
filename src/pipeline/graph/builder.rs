//! Collects a graph's nodes, and checks them.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::lengths::{Length, Lengths};
use super::lowering::{Planned, Work, lower};
use super::pace::Pace;
use super::steps::Steps;
use super::{Graph, Port, Wiring};
use crate::error::{ensure, error};
use crate::limits::{MAX_PORTS, MAX_STAGES};
use crate::operator::Operator;
use crate::pipeline::{Pipeline, Stage};
use crate::{Result, Shape};

/// A source or a stage of a [`Graph`]. A stage can read only nodes that exist, so a graph has no cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub(super) builder: u64,
    pub(super) index: usize,
}

/// Collects the sources, stages and outputs of a [`Graph`].
#[must_use]
pub struct GraphBuilder {
    id: u64,
    nodes: Vec<Declared>,
    outputs: Vec<(String, Node)>,
}

enum Declared {
    Source { name: String, shape: Shape },
    Stage { from: Node, operator: Box<dyn Operator>, live_as: Option<String> },
    Zip { from: Vec<Node> },
}

impl GraphBuilder {
    pub(super) fn new() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), nodes: Vec::new(), outputs: Vec::new() }
    }

    fn add(&mut self, node: Declared) -> Node {
        self.nodes.push(node);
        Node { builder: self.id, index: self.nodes.len() - 1 }
    }

    /// Adds an input. Sources advance together, in the proportion of their rates, or record for record if they have none.
    pub fn source(&mut self, name: impl Into<String>, shape: Shape) -> Node {
        self.add(Declared::Source { name: name.into(), shape })
    }

    /// Adds a stage that reads `from`. Any number of stages can read one node.
    pub fn stage(&mut self, from: Node, operator: impl Operator + 'static) -> Node {
        self.add(Declared::Stage { from, operator: Box::new(operator), live_as: None })
    }

    /// Adds a stage whose parameters [`Control::retune`](crate::Control::retune) can change, under this name.
    pub fn live_stage(&mut self, from: Node, name: impl Into<String>, operator: impl Operator + 'static) -> Node {
        self.add(Declared::Stage { from, operator: Box::new(operator), live_as: Some(name.into()) })
    }

    /// Adds a stage that puts the channels of these nodes side by side, record for record. Their sample types and
    /// their rates must agree.
    pub fn zip(&mut self, from: impl IntoIterator<Item = Node>) -> Node {
        self.add(Declared::Zip { from: from.into_iter().collect() })
    }

    /// Makes a node's records a result of the graph.
    pub fn output(&mut self, name: impl Into<String>, node: Node) {
        self.outputs.push((name.into(), node));
    }

    /// Checks every stage, and leaves out those on which no output depends. Needs no device.
    ///
    /// [`Error::stage`](crate::Error::stage) counts stages and zips in the order in which they were added.
    pub fn build(self) -> Result<Graph> {
        let sources = self.sources()?;
        let count = self.nodes.len() - sources.len();
        ensure!(
            count <= MAX_STAGES,
            Pipeline,
            "a pipeline has at most {MAX_STAGES} stages, not {count}: split it over two engines"
        );
        let steps = Steps::new(&sources)?;
        let mut planned = Vec::<Planned>::new();
        let mut lengths = Vec::new();
        let mut sources_so_far = 0;
        for node in &self.nodes {
            let number = planned.len() - sources_so_far;
            let (own, length) = match node {
                Declared::Source { shape, .. } => {
                    let source = sources_so_far;
                    sources_so_far += 1;
                    let pace = Pace::of_source(steps.records[source]);
                    (Planned { work: Work::Source(source), number, shape: shape.clone(), pace }, Length::Source(source))
                }
                Declared::Stage { from, operator, live_as } => self
                    .plan_stage(&planned, number, *from, &**operator, live_as)
                    .map_err(|error| error.in_stage(number, operator.name()))?,
                Declared::Zip { from } => {
                    self.plan_zip(&planned, number, from).map_err(|error| error.in_stage(number, "zip"))?
                }
            };
            planned.push(own);
            lengths.push(length);
        }

        let outputs = self.outputs(&planned, sources.len())?;
        let shapes = planned.iter().map(|node| node.shape.clone()).collect();
        let (chain, stages) = lower(planned, &steps, &outputs)?;
        let wiring = Wiring { builder: self.id, sources, outputs, shapes, stages, steps, lengths: Lengths(lengths) };
        Ok(Graph { fused: Pipeline { chain: Arc::new(chain), types: PhantomData }, wiring: Arc::new(wiring) })
    }

    fn index_of(&self, node: Node) -> Result<usize> {
        ensure!(node.builder == self.id, Pipeline, "it reads a node of another graph: use one that this builder gave");
        Ok(node.index)
    }

    /// The index of a node that a stage reads.
    fn input(&self, planned: &[Planned], node: Node) -> Result<usize> {
        let index = self.index_of(node)?;
        ensure!(
            !planned[index].merges(),
            Pipeline,
            "nothing can follow a stage that merges on the host: feed a second engine"
        );
        Ok(index)
    }

    fn sources(&self) -> Result<Vec<Port>> {
        let mut sources = Vec::new();
        for (node, declared) in self.nodes.iter().enumerate() {
            if let Declared::Source { name, shape } = declared {
                shape.check()?;
                sources.push(Port { name: name.clone(), shape: shape.clone(), node });
            }
        }
        check_ports(&sources, "source").map(|()| sources)
    }

    fn outputs(&self, planned: &[Planned], sources: usize) -> Result<Vec<Port>> {
        let mut outputs = Vec::new();
        for (name, node) in &self.outputs {
            let node = self.index_of(*node).map_err(|_| {
                error!(Pipeline, "the output {name:?} is a node of another graph: use one that this builder gave")
            })?;
            if let Work::Stage { stage, .. } = &planned[node].work
                && planned[node].merges()
                && (self.outputs.len() > 1 || sources > 1)
            {
                let why =
                    "it merges on the host, so its graph can have only one source and one output: use a second engine";
                return Err(stage.blame(error!(Pipeline, "{why}")));
            }
            outputs.push(Port { name: name.clone(), shape: planned[node].shape.clone(), node });
        }
        check_ports(&outputs, "output").map(|()| outputs)
    }

    fn plan_stage(
        &self,
        planned: &[Planned],
        number: usize,
        from: Node,
        operator: &dyn Operator,
        live_as: &Option<String>,
    ) -> Result<(Planned, Length)> {
        let from = self.input(planned, from)?;
        let stage = Stage::new(number, operator, &planned[from].shape)?;
        let rate = stage.plan.rate();
        let pace = planned[from].pace.after(&stage.plan, planned.len());
        let shape = stage.plan.merge.as_ref().map_or(&stage.output, |merge| &merge.output).clone();
        let work = Work::Stage { from, stage: Box::new(stage), live_as: live_as.clone() };
        Ok((Planned { work, number, shape, pace }, Length::Stage { from, rate }))
    }

    fn plan_zip(&self, planned: &[Planned], number: usize, from: &[Node]) -> Result<(Planned, Length)> {
        ensure!(
            (2..=MAX_PORTS).contains(&from.len()),
            Pipeline,
            "it joins 2 to {MAX_PORTS} streams, not {}: give it that many",
            from.len()
        );
        let from = from.iter().map(|&node| self.input(planned, node)).collect::<Result<Vec<_>>>()?;
        let inputs: Vec<_> = from.iter().map(|&index| &planned[index]).collect();
        for (place, other) in inputs.iter().enumerate() {
            check_joinable(inputs[0], other, place + 1)?;
        }
        let paces: Vec<_> = inputs.iter().map(|input| &input.pace).collect();
        let (pace, queues) = Pace::zipped(&paces, planned.len());
        let channels = inputs.iter().map(|input| input.shape.channels()).sum();
        let rate = inputs.iter().find_map(|input| input.shape.rate());
        let shape = inputs[0].shape.with_channels(channels).with_rate(rate);
        shape.check()?;
        Ok((Planned { work: Work::Zip { from: from.clone(), queues }, number, shape, pace }, Length::Zip(from)))
    }
}

fn check_ports(ports: &[Port], kind: &str) -> Result<()> {
    ensure!(!ports.is_empty(), Pipeline, "the graph has no {kind}: add one with `{kind}`");
    ensure!(
        ports.len() <= MAX_PORTS,
        Pipeline,
        "a graph has at most {MAX_PORTS} {kind}s, not {}: join some as channels",
        ports.len()
    );
    for (index, Port { name, .. }) in ports.iter().enumerate() {
        let is_taken = ports[..index].iter().any(|earlier| earlier.name == *name);
        ensure!(!is_taken, Pipeline, "two {kind}s are named {name:?}: give each a name of its own");
    }
    Ok(())
}

/// `place` is that of `other` among the zip's inputs, counted from 1.
fn check_joinable(first: &Planned, other: &Planned, place: usize) -> Result<()> {
    ensure!(
        first.shape.element() == other.shape.element(),
        Pipeline,
        "its input 1 is {} and its input {place} is {}: `convert` one of them",
        first.shape.element(),
        other.shape.element()
    );
    let ratio = first.pace.ratio_to(&other.pace).ok_or_else(|| {
        error!(
            Pipeline,
            "its inputs 1 and {place} cannot be kept in step, because a stage before one of them yields a number of \
             records that depends on the data: join them before that stage, or branch after it"
        )
    })?;
    if first.pace.has_rate_of(&other.pace) {
        return Ok(());
    }
    let rates = match (first.shape.rate(), other.shape.rate()) {
        (Some(own), Some(others)) if own != others => format!("runs at {own} Hz and its input {place} at {others} Hz"),
        _ => format!("has {ratio} records for each one of its input {place}"),
    };
    Err(error!(Pipeline, "its input 1 {rates}: `resample` or decimate one of them, so that the rates agree"))
}
