//! Puts a graph's stages in a row, with stages that gather wherever one does not read the stage before it.
//!
//! A snapshot knows a graph by this row, so the same graph has to give the same row in every release.

use super::Port;
use super::pace::Pace;
use super::steps::Steps;
use crate::error::ensure;
use crate::limits::{MAX_FUSED_STAGES, MAX_QUEUE_BYTES};
use crate::operator::Operator;
use crate::operator::gather::{Gather, Join, PACKET_RECORD_BYTES, Tap};
use crate::pipeline::{Chain, Stage};
use crate::{Result, Shape};

/// A node that has been checked.
pub struct Planned {
    pub work: Work,
    /// Its index among the user's stages.
    pub number: usize,
    pub shape: Shape,
    pub pace: Pace,
}

pub enum Work {
    Source(usize),
    Stage {
        from: usize,
        stage: Box<Stage>,
        live_as: Option<String>,
    },
    /// It has queues unless its inputs are in step.
    Zip {
        from: Vec<usize>,
        queues: Option<Vec<usize>>,
    },
}

impl Planned {
    pub fn merges(&self) -> bool {
        matches!(&self.work, Work::Stage { stage, .. } if stage.plan.merge.is_some())
    }

    fn inputs(&self) -> &[usize] {
        match &self.work {
            Work::Source(_) => &[],
            Work::Stage { from, .. } => std::slice::from_ref(from),
            Work::Zip { from, .. } => from,
        }
    }
}

struct Row<'a> {
    chain: Chain,
    steps: &'a Steps,
    shapes: Vec<Shape>,
    /// For each node that is one of several sources, which.
    sources: Vec<Option<usize>>,
    /// The node whose records the last stage writes. It is `None` for the steps of several sources.
    newest: Option<usize>,
    /// For each node, the stage in whose input later ones find its records.
    kept: Vec<Option<usize>>,
    /// The user's stage that is being placed.
    number: usize,
}

/// Also gives each node's own stage in the chain.
pub fn lower(nodes: Vec<Planned>, steps: &Steps, outputs: &[Port]) -> Result<(Chain, Vec<Option<usize>>)> {
    let last_readers = last_readers(&nodes, outputs);
    let has_one_source = steps.records.len() == 1;
    let source_of = |node: &Planned| if let Work::Source(source) = node.work { Some(source) } else { None };
    let mut row = Row {
        chain: Chain { input: steps.shape.clone(), stages: Vec::new() },
        steps,
        shapes: nodes.iter().map(|node| node.shape.clone()).collect(),
        sources: nodes.iter().map(|node| source_of(node).filter(|_| !has_one_source)).collect(),
        newest: nodes.iter().position(|node| source_of(node).is_some()).filter(|_| has_one_source),
        kept: vec![None; nodes.len()],
        number: 0,
    };
    let mut stages = vec![None; nodes.len()];
    for (index, node) in nodes.into_iter().enumerate().filter(|(index, _)| last_readers[*index].is_some()) {
        match node.work {
            Work::Source(_) => continue,
            Work::Stage { from, stage, live_as } => {
                row.number = node.number;
                row.add_stage(from, last_readers[from] > Some(index), *stage, &live_as)?;
            }
            Work::Zip { from, queues } => {
                row.number = node.number;
                let join = if queues.is_some() { Join::Queued } else { Join::Zip };
                row.join(join, &from, &queues.unwrap_or_default(), node.shape)?;
            }
        }
        row.newest = Some(index);
        stages[index] = Some(row.chain.stages.len() - 1);
    }
    if let [only] = outputs {
        row.bring(only.node)?;
    } else {
        let nodes: Vec<_> = outputs.iter().map(|output| output.node).collect();
        row.join(Join::Pack, &nodes, &[], Shape::of::<u32>().with_channels(PACKET_RECORD_BYTES / 4))?;
    }
    let count = row.chain.stages.len();
    ensure!(
        count <= MAX_FUSED_STAGES,
        Pipeline,
        "with the stages that start its branches, the graph has {count}, and the limit is {MAX_FUSED_STAGES}: split it \
         over two engines"
    );
    Ok((row.chain, stages))
}

/// For each node, the last that reads it for the sake of an output. The outputs themselves come after all nodes.
fn last_readers(nodes: &[Planned], outputs: &[Port]) -> Vec<Option<usize>> {
    let mut readers = vec![None; nodes.len()];
    for output in outputs {
        readers[output.node] = Some(nodes.len());
    }
    for (index, node) in nodes.iter().enumerate().rev() {
        if readers[index].is_some() {
            node.inputs().iter().for_each(|&input| readers[input] = readers[input].max(Some(index)));
        }
    }
    readers
}

impl Row<'_> {
    fn add_stage(&mut self, from: usize, is_read_later: bool, stage: Stage, live_as: &Option<String>) -> Result<()> {
        self.bring(from)?;
        if is_read_later && self.kept[from].is_none() && self.sources[from].is_none() {
            // A map has no buffer, and a stage that goes over its input in rounds may write there.
            let overwrites = stage.plan.summaries.as_ref().is_some_and(|summaries| summaries.feeds_back);
            if stage.is_map() || overwrites {
                self.join(Join::Zip, &[from], &[], self.shapes[from].clone())?;
            } else {
                self.keep_newest();
            }
        }
        self.chain.push(stage, live_as)
    }

    /// The next stage will have the newest node's records as its input.
    fn keep_newest(&mut self) {
        if let Some(newest) = self.newest {
            self.kept[newest].get_or_insert(self.chain.stages.len());
        }
    }

    /// Makes the last stage write this node's records.
    fn bring(&mut self, node: usize) -> Result<()> {
        if self.newest == Some(node) {
            return Ok(());
        }
        let shape = self.shapes[node].clone();
        if let Some(source) = self.sources[node] {
            self.keep_newest();
            // The first stage is always such a one, so the steps stay in its input.
            let tap = Tap { stage: 0, shape: self.steps.shape.clone(), queue_records: 0 };
            let join = Join::Unpack { records: self.steps.records[source], word: self.steps.words[source] };
            self.add(Gather { join, taps: vec![tap], output: shape })?;
        } else {
            self.join(Join::Zip, &[node], &[], shape)?;
        }
        self.newest = Some(node);
        Ok(())
    }

    fn join(&mut self, join: Join, nodes: &[usize], queues: &[usize], output: Shape) -> Result<()> {
        for &node in nodes {
            if self.kept[node].is_none() && self.sources[node].is_some() {
                self.bring(node)?;
            }
        }
        self.keep_newest();
        let tap = |(place, &node): (usize, &usize)| Tap {
            stage: self.kept[node].expect("whatever is read later has been kept"),
            shape: self.shapes[node].clone(),
            queue_records: queues.get(place).copied().unwrap_or(0),
        };
        self.add(Gather { join, taps: nodes.iter().enumerate().map(tap).collect(), output })
    }

    fn add(&mut self, gather: Gather) -> Result<()> {
        let plan = || {
            ensure!(
                gather.queue_at(gather.taps.len()) <= MAX_QUEUE_BYTES / 4,
                Pipeline,
                "one of its inputs can be over {} MiB ahead of another: use shorter frames or groups before it",
                MAX_QUEUE_BYTES >> 20
            );
            Stage::new(self.number, &gather, self.chain.slot_output())
        };
        let stage = plan().map_err(|error| error.in_stage(self.number, gather.name()))?;
        self.chain.push(stage, &None)
    }
}
