//! A signal's stages, in words and as a picture.

use super::dot::{Drawing, Role};
use crate::io::pipeline_file::{PipelineFile, Stream};
use crate::pipeline::Stage;
use crate::{Graph, Result, Shape};

/// A file, and what was built from it with its default outputs.
pub struct BuiltFile<'a> {
    pub file: &'a PipelineFile,
    pub graph: &'a Graph,
    /// That of each stage's output.
    pub shapes: &'a [Shape],
}

impl BuiltFile<'_> {
    /// `place` says where the stages run.
    pub fn lines(&self, place: &str) -> Vec<String> {
        let source = |(name, own): (&str, &Shape)| format!("{}: {}", port("input", name), shape(own));
        let mut lines: Vec<_> = self.graph.sources().map(source).collect();
        for (index, written) in self.file.stages().iter().enumerate() {
            let name = written.name.as_ref().map_or(String::new(), |name| format!(" {name:?}"));
            let traits = self.planned(index).map_or("left out".into(), |stage| format!("{place}{}", traits(stage)));
            let output = shape(&self.shapes[index]);
            lines.push(format!("{} {}{name}{}, {traits}: {output}", index + 1, written.kind(), self.origin(index)));
        }
        lines.extend(self.graph.outputs().map(|(name, own)| format!("{}: {}", port("output", name), shape(own))));
        lines
    }

    pub fn drawing(&self) -> Result<Drawing> {
        let mut drawing = Drawing::default();
        let sources: Vec<_> =
            self.graph.sources().map(|(name, own)| (drawing.node(Role::End, name), shape(own))).collect();
        let mut stages = Vec::new();
        let find = |stream, stages: &[(usize, String)]| match stream {
            Stream::Source(index) => sources[index].clone(),
            Stream::Stage(index) => stages[index].clone(),
        };
        for (index, written) in self.file.stages().iter().enumerate() {
            let name = written.name.as_ref().map_or(String::new(), |name| format!("\n{name}"));
            let role = if self.planned(index).is_some() { Role::Stage } else { Role::LeftOut };
            let node = drawing.node(role, &format!("{} {}{name}", index + 1, written.kind()));
            for (place, &stream) in written.from.iter().enumerate() {
                let (from, shape) = find(stream, &stages);
                let label = if written.from.len() > 1 { format!("{}: {shape}", place + 1) } else { shape };
                drawing.edge(from, node, &label);
            }
            stages.push((node, shape(&self.shapes[index])));
        }
        for output in self.file.default_outputs() {
            let (from, shape) = find(self.file.find_output(output)?, &stages);
            let node = drawing.node(Role::End, "output");
            drawing.edge(from, node, &shape);
        }
        Ok(drawing)
    }

    /// What runs for the user's stage with this index, unless no output depends on it.
    fn planned(&self, index: usize) -> Option<&Stage> {
        self.graph.planned(self.graph.sources().len() + index)
    }

    /// Says nothing of a stage that reads the one above it, or the only source at the top of the file.
    fn origin(&self, index: usize) -> String {
        let stages = self.file.stages();
        let name = |stream: &Stream| match *stream {
            Stream::Source(source) => format!("{:?}", self.file.sources()[source].0),
            Stream::Stage(stage) => format!("{:?}", stages[stage].name.as_deref().unwrap_or_default()),
        };
        match stages[index].from[..] {
            [Stream::Stage(above)] if above + 1 == index => String::new(),
            [Stream::Source(_)] if index == 0 && self.file.sources().len() == 1 => String::new(),
            ref from => format!(", from {}", from.iter().map(name).collect::<Vec<_>>().join(" and ")),
        }
    }
}

/// A source or an output that has no name of its own is called by its kind.
pub fn port(kind: &str, name: &str) -> String {
    if name == kind { kind.into() } else { format!("{kind} {name:?}") }
}

fn traits(stage: &Stage) -> String {
    let traits = [
        (stage.plan.history > 0).then(|| format!(", with a history of {}", stage.plan.history)),
        (!stage.plan.state.is_empty()).then(|| ", with state that needs a single lane".into()),
        stage.plan.merge.as_ref().map(|_| ", merged on the host".into()),
        stage.live_as.as_ref().map(|_| ", live".into()),
    ];
    traits.into_iter().flatten().collect()
}

fn shape(shape: &Shape) -> String {
    let channels = if shape.channels() > 1 { format!(" × {}", shape.channels()) } else { String::new() };
    format!("{}{channels}{}", shape.element(), shape.rate().map_or(String::new(), |rate| format!(" at {rate} Hz")))
}
