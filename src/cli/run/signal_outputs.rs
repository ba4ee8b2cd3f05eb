//! Where a signal's results go: one place for each `-o`.

use super::Args;
use super::output::Output;
use crate::cli::args::AnyFormat;
use crate::io::{Sink, Source};
use crate::{Graph, Result};

/// In the order of the graph's outputs.
pub struct SignalOutputs {
    outputs: Vec<SignalOutput>,
    /// In all outputs together.
    pub records: u64,
}

struct SignalOutput {
    role: String,
    sink: Sink,
    record_bytes: usize,
}

impl SignalOutputs {
    pub fn new(args: &Args, graph: &Graph, sources: &[Source]) -> Result<Self> {
        let format = AnyFormat::signal(args.output_format)?;
        let mut outputs = Vec::new();
        for (index, (destination, (_, shape))) in args.destinations.iter().zip(graph.outputs()).enumerate() {
            let last = graph.last_stage(index);
            let mut sink = Sink::new(destination.path.as_deref(), format, shape, last, &sources[0]);
            if destination.stage.is_some() {
                sink = sink.map_err(|error| error.followed_by(&format!("This is about {}", destination.role)));
            }
            outputs.push(SignalOutput {
                role: destination.role.clone(),
                sink: sink?,
                record_bytes: shape.record_bytes(),
            });
        }
        Ok(Self { outputs, records: 0 })
    }

    pub fn write(&mut self, output: usize, results: &[u8]) -> Result<()> {
        let SignalOutput { sink, record_bytes, .. } = &mut self.outputs[output];
        self.records += (results.len() / *record_bytes) as u64;
        sink.write(results)
    }

    pub fn each(&mut self) -> impl Iterator<Item = (&str, &mut dyn Output)> {
        self.outputs.iter_mut().map(|SignalOutput { role, sink, .. }| (&**role, sink as &mut dyn Output))
    }

    /// A file is still written whole after the reader of a pipe beside it has gone.
    pub fn are_abandoned(&self) -> bool {
        self.outputs.iter().all(|output| output.sink.is_abandoned)
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.outputs.iter().filter_map(|SignalOutput { role, sink, .. }| {
            Some(format!("WAV rates are whole numbers, so {role} says {} Hz", sink.rounded_rate()?))
        })
    }
}
