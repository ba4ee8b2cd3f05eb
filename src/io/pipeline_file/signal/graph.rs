//! From a file's stages to the library's graph.

use super::PipelineFile;
use crate::error::{ensure, error};
use crate::io::pipeline_file::table::suggestion;
use crate::io::pipeline_file::wiring::Stream;
use crate::{Graph, Pipeline, Result, Shape};

/// What a last stage with no name is called as an output.
const UNNAMED_OUTPUT: &str = "output";

impl PipelineFile {
    /// From the only source to the last stage.
    pub fn build(&self, input: Shape) -> Result<Pipeline<u8, u8>> {
        Ok(self.graph(&[input], &[None])?.fused)
    }

    /// Takes a shape for each source. An output is a stage or a source by its name, or `None` for the last stage.
    pub fn graph(&self, shapes: &[Shape], outputs: &[Option<&str>]) -> Result<Graph> {
        Ok(self.graph_and_shapes(shapes, outputs)?.0)
    }

    /// Also gives the shape of each stage's output.
    pub fn graph_and_shapes(&self, shapes: &[Shape], outputs: &[Option<&str>]) -> Result<(Graph, Vec<Shape>)> {
        let names: Vec<_> = self.sources.iter().map(|(name, _)| name.as_str()).collect();
        ensure!(
            shapes.len() == names.len(),
            Options,
            "{} needs an input for each of its sources ({}), and was given {}",
            self.file.origin,
            names.join(", "),
            shapes.len()
        );
        let mut builder = Graph::builder();
        let sources: Vec<_> =
            names.iter().zip(shapes).map(|(&name, shape)| builder.source(name, shape.clone())).collect();
        let mut stages = Vec::new();
        let node = |stream, stages: &[_]| match stream {
            Stream::Source(index) => sources[index],
            Stream::Stage(index) => stages[index],
        };
        for stage in &self.stages {
            let from: Vec<_> = stage.from.iter().map(|&stream| node(stream, &stages)).collect();
            stages.push(match (stage.operator.clone(), &stage.name) {
                (Some(operator), Some(name)) if stage.is_live => builder.live_stage(from[0], name, operator),
                (Some(operator), _) => builder.stage(from[0], operator),
                (None, _) => builder.zip(from),
            });
        }
        for &output in outputs {
            let name = output.map_or_else(|| self.name_for_last(outputs), String::from);
            builder.output(name, node(self.find_output(output)?, &stages));
        }
        let graph = builder.build().map_err(|error| self.locate(error))?;
        let shapes = stages.into_iter().map(|stage| graph.shape(stage).clone()).collect();
        Ok((graph, shapes))
    }

    pub fn find_output(&self, output: Option<&str>) -> Result<Stream> {
        let Some(name) = output else {
            return Ok(self.stages.len().checked_sub(1).map_or(Stream::Source(0), Stream::Stage));
        };
        if let Some(index) = self.sources.iter().position(|(own, _)| own == name) {
            return Ok(Stream::Source(index));
        }
        self.find_stage(name).map(Stream::Stage)
    }

    pub(super) fn find_stage(&self, name: &str) -> Result<usize> {
        self.stages.iter().position(|stage| stage.name.as_deref() == Some(name)).ok_or_else(|| {
            let names = self.stage_names();
            let remedy = if names.is_empty() { "give a stage that `name`".into() } else { suggestion(name, &names) };
            error!(Options, "no stage of {} is named {name:?}: {remedy}", self.file.origin)
        })
    }

    /// The last stage's name as an output, which must differ from those of the others.
    fn name_for_last(&self, outputs: &[Option<&str>]) -> String {
        let own = self.stages.last().and_then(|stage| stage.name.as_deref());
        let mut name = own.unwrap_or(UNNAMED_OUTPUT).to_owned();
        while outputs.contains(&Some(&name)) {
            name.push('_');
        }
        name
    }
}
