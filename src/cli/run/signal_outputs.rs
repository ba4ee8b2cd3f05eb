//! Where a signal's results go: one place for each `-o`.

use std::path::{Path, PathBuf};

use super::output::Output;
use super::{Args, METADATA, OUTPUT};
use crate::cli::args::{AnyFormat, file};
use crate::io::{Sink, Source};
use crate::{Graph, Result};

/// What one `-o` asks for.
pub struct Destination<'a> {
    /// With none, it gets the last stage.
    pub stage: Option<&'a str>,
    /// What messages and checkpoints call it.
    role: String,
    /// `None` is standard output.
    path: Option<&'a Path>,
}

impl<'a> Destination<'a> {
    /// Where only named outputs are given, there is no other.
    pub fn all(args: &'a Args) -> Vec<Self> {
        let has_bare = args.output.is_some() || args.named_outputs.is_empty();
        let bare = has_bare.then(|| Self { stage: None, role: OUTPUT.into(), path: file(&args.output) });
        let named = args.named_outputs.iter().map(|(name, path)| Self {
            stage: Some(name),
            role: format!("{OUTPUT} {name:?}"),
            path: Some(&**path).filter(|path| path.as_os_str() != "-"),
        });
        bare.into_iter().chain(named).collect()
    }

    pub fn is_standard_output(&self) -> bool {
        self.path.is_none()
    }

    /// The one or two files that it consists of, each with its role.
    pub fn files(&self, args: &Args) -> Result<Vec<(String, Option<PathBuf>)>> {
        let role = self.role.clone();
        Ok(match Sink::pair_of_files(self.path, AnyFormat::signal(args.output_format)?)? {
            Some([samples, metadata]) => {
                vec![(role, Some(samples)), (self.role.replacen(OUTPUT, METADATA, 1), Some(metadata))]
            }
            None => vec![(role, self.path.map(Path::to_owned))],
        })
    }
}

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
        for (index, (destination, (_, shape))) in Destination::all(args).into_iter().zip(graph.outputs()).enumerate() {
            let last = graph.last_stage(index);
            let mut sink = Sink::new(destination.path, format, shape, last, &sources[0]);
            if destination.stage.is_some() {
                sink = sink.map_err(|error| error.followed_by(&format!("This is about {}", destination.role)));
            }
            outputs.push(SignalOutput { role: destination.role, sink: sink?, record_bytes: shape.record_bytes() });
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
