//! A running graph: an engine, with the host's part of joining the sources and parting the outputs.

use super::{Control, Engine, Options, Snapshot};
use crate::error::ensure;
use crate::pipeline::{Interleaver, Splitter};
use crate::{Graph, Outputs, Result};

/// One stream for each source of a [`Graph`], through that graph.
///
/// A call takes one batch for each source, as bytes. They need not cover the same span of time: what one source is
/// ahead of the others waits for them on the host.
pub struct GraphEngine {
    graph: Graph,
    engine: Engine<u8, u8>,
    interleaver: Interleaver,
    splitter: Splitter,
}

impl Options {
    /// Opens a device, compiles the graph for it and starts its streams.
    pub fn open_graph(&self, graph: &Graph) -> Result<GraphEngine> {
        Ok(GraphEngine::new(graph, self.open(&graph.fused)?, 0))
    }

    /// Like [`Options::open_graph`], but the streams go on from where `snapshot` was taken.
    pub fn restore_graph(&self, graph: &Graph, snapshot: &Snapshot) -> Result<GraphEngine> {
        Ok(GraphEngine::new(graph, self.restore(&graph.fused, snapshot)?, snapshot.records()))
    }
}

impl GraphEngine {
    fn new(graph: &Graph, engine: Engine<u8, u8>, steps: u64) -> Self {
        let interleaver = graph.interleaver().resumed_at(steps);
        Self { graph: graph.clone(), engine, splitter: graph.splitter(&interleaver), interleaver }
    }

    /// The engine's counters, mode and live stages.
    pub fn control(&self) -> &Control {
        self.engine.control()
    }

    /// Sends the batches and returns their results, after any that [`GraphEngine::feed`] left under way.
    pub fn process(&mut self, batches: &[&[u8]]) -> Result<Outputs> {
        let mut outputs = self.graph.no_outputs();
        self.feed(batches, |output, bytes| outputs.append(output, bytes))?;
        self.drain(|output, bytes| outputs.append(output, bytes))?;
        Ok(outputs)
    }

    /// Like [`Engine::feed`]. `sink` gets the index of an output and some of its records.
    pub fn feed(&mut self, batches: &[&[u8]], mut sink: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<()> {
        let batch = self.interleaver.interleave(batches)?;
        self.engine.feed(batch, |results| self.splitter.split(results, &mut sink))
    }

    /// Like [`Engine::feed_in_place`], for a graph with one source.
    #[allow(dead_code, reason = "only the command reads files")]
    pub(crate) fn feed_in_place(
        &mut self,
        records: usize,
        fill: impl FnMut(&mut [u8]) -> bool,
        mut sink: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        self.engine.feed_in_place(records, fill, |results| self.splitter.split(results, &mut sink))
    }

    /// Whether a source has brought records that no output can use any more, because another has ended.
    #[allow(dead_code, reason = "only the command reads files")]
    pub(crate) fn is_past_the_end(&self) -> bool {
        self.interleaver.is_past_the_end()
    }

    /// For a caller that pushes and pulls on separate threads.
    #[allow(dead_code, reason = "only the bindings do that")]
    pub(crate) fn into_parts(self) -> (Engine<u8, u8>, Interleaver, Splitter) {
        (self.engine, self.interleaver, self.splitter)
    }

    /// Waits for the results of everything sent so far, and gives them to `sink`.
    pub fn drain(&mut self, mut sink: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<()> {
        self.engine.drain(|results| self.splitter.split(results, &mut sink))
    }

    /// Says that a source has no more records, so that the others need not wait for it. Sources count from 0.
    pub fn end_source(&mut self, source: usize) -> Result<()> {
        let count = self.graph.sources().len();
        ensure!(source < count, Batch, "the graph has {count} sources, so none has the index {source}: count from 0");
        self.interleaver.end(source);
        Ok(())
    }

    /// Like [`Engine::snapshot`]. No source may have ended, or be ahead of another.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        self.interleaver.check_is_level()?;
        self.engine.snapshot()
    }

    /// Ends every source, and returns the results still under way and whatever was being held back.
    pub fn finish(mut self) -> Result<Outputs> {
        let mut outputs = self.graph.no_outputs();
        let mut collect = |results: &[u8]| self.splitter.split(results, |output, bytes| outputs.append(output, bytes));
        let last = self.interleaver.finish()?;
        if !last.is_empty() {
            self.engine.feed(last, &mut collect)?;
        }
        collect(&self.engine.finish()?)?;
        Ok(outputs.leaving(&self.interleaver))
    }
}

impl std::fmt::Debug for GraphEngine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("GraphEngine").field(self.control()).finish()
    }
}
