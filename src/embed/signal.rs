//! Pipeline files for signals, whose samples come from a program and not from a file.

use std::path::Path;

use crate::error::{ensure, error};
use crate::io::pipeline_file::{self, PipelineFile};
use crate::operator::Operator;
use crate::{Element, Error, Graph, Pipeline, Result, Shape};

/// The type of each sample, with its name in NumPy.
const ELEMENTS: [(Element, &str); 6] = [
    (Element::U8, "uint8"),
    (Element::I16, "int16"),
    (Element::I32, "int32"),
    (Element::U32, "uint32"),
    (Element::F32, "float32"),
    (Element::Complex, "complex64"),
];

/// A pipeline file that has been read, with the files that it names. It can be built any number of times.
#[derive(Clone)]
pub struct SignalFile(PipelineFile);

/// What a file says of one of its sources.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Source<'a> {
    /// It is `input` in a file with no `[[source]]`.
    pub name: &'a str,
    /// Records a second.
    pub rate: Option<f64>,
    /// Samples in a record.
    pub channels: Option<usize>,
    /// Whether the samples must be complex.
    pub is_iq: bool,
}

impl SignalFile {
    /// Reads a file. Those that it names are looked for beside it.
    pub fn read(path: &Path) -> Result<Self> {
        PipelineFile::read(path).map(Self)
    }

    /// Reads TOML that errors call `origin`. The files that it names are looked for in `folder`.
    pub fn parse(text: &str, origin: &str, folder: &Path) -> Result<Self> {
        PipelineFile::from_text(text, origin, folder).map(Self)
    }

    /// There is at least one.
    pub fn sources(&self) -> Vec<Source<'_>> {
        let sources = self.0.sources().iter();
        let described = sources.map(|(name, declared)| Source {
            name,
            rate: declared.rate,
            channels: declared.channels,
            is_iq: declared.is_iq,
        });
        described.collect()
    }

    /// The shape of the source with this index. The caller and the file may both speak, but must agree.
    pub fn shape(&self, source: usize, element: Element, channels: Option<usize>, rate: Option<f64>) -> Result<Shape> {
        let sources = self.sources();
        let declared = sources.get(source).ok_or_else(|| {
            error!(Options, "there is no source {source}: the pipeline has {}, counted from 0", sources.len())
        })?;
        let name = declared.name;
        ensure!(
            !declared.is_iq || element == Element::Complex,
            Options,
            "the source {name:?} has `iq = true`, and its samples are {element}: give complex ones, or leave that out"
        );
        let channels = agreed(name, "channels", declared.channels, channels)?;
        let rate = agreed(name, "rate", declared.rate, rate)?;
        let shape = Shape::new(element).with_channels(channels.unwrap_or(1)).with_rate(rate);
        shape.check()?;
        Ok(shape)
    }

    /// The names of the stages that have one.
    pub fn stage_names(&self) -> Vec<&str> {
        self.0.stage_names()
    }

    /// The stages that nothing reads, in order. `None` is a last stage with no name.
    pub fn default_outputs(&self) -> Vec<Option<&str>> {
        self.0.default_outputs()
    }

    /// The same file, in which [`Control::retune`](crate::Control::retune) can change the stages with these names.
    pub fn with_live(&self, names: &[&str]) -> Result<Self> {
        let mut file = self.0.clone();
        names.iter().try_for_each(|name| file.make_live(name))?;
        Ok(Self(file))
    }

    /// From the only source to the last stage.
    pub fn pipeline(&self, input: Shape) -> Result<Pipeline<u8, u8>> {
        self.0.build(input)
    }

    /// Takes a shape for each source. An output is a stage's name, or `None` for the last stage. If no output is
    /// given, they are the [default ones](Self::default_outputs).
    pub fn graph(&self, shapes: &[Shape], outputs: &[Option<&str>]) -> Result<Graph> {
        let defaults = self.default_outputs();
        self.0.graph(shapes, if outputs.is_empty() { &defaults } else { outputs })
    }

    /// What is allowed in a graph that was built from this file, but probably not meant.
    pub fn notes(&self, graph: &Graph) -> Vec<String> {
        self.0.notes(&graph.fused)
    }

    /// Makes an error from opening or running an engine point at the line of the stage that it is about.
    pub fn locate(&self, error: Error) -> Error {
        self.0.locate(error)
    }
}

fn agreed<T: PartialEq + std::fmt::Display>(
    source: &str,
    key: &str,
    declared: Option<T>,
    given: Option<T>,
) -> Result<Option<T>> {
    match (declared, given) {
        (Some(declared), Some(given)) if declared != given => Err(error!(
            Options,
            "the source {source:?} has `{key} = {declared}`, and it was given {given}: correct one, or leave one out"
        )),
        (declared, given) => Ok(declared.or(given)),
    }
}

/// The type of sample that has this name, in pipeline files or in NumPy.
pub fn element(name: &str) -> Result<Element> {
    let found = ELEMENTS.into_iter().find(|(element, numpy)| *numpy == name || element.to_string() == name);
    found.map(|(element, _)| element).ok_or_else(|| {
        let known = ELEMENTS.map(|(element, numpy)| format!("{element} ({numpy})")).join(", ");
        error!(Options, "samples cannot be of the type {name:?}: convert them to one of {known}")
    })
}

/// The operator of one stage's keys, for [`Control::retune`](crate::Control::retune). A `[[stage]]` line may lead them.
pub fn operator(text: &str, origin: &str, folder: &Path) -> Result<Box<dyn Operator + Send + Sync>> {
    pipeline_file::operator(text, origin, folder)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Backend, Options};

    const SMOOTH: &str = "[input]\nrate = 8000\n[[stage]]\nname = 'smooth'\nop = 'fir'\ntaps = [1, 0]\n";

    fn parse(text: &str) -> Result<SignalFile> {
        SignalFile::parse(text, "<text>", Path::new(""))
    }

    fn message<T>(result: Result<T>) -> String {
        result.err().expect("an error").to_string()
    }

    #[test]
    fn a_file_is_built_for_any_shape_on_any_thread() {
        let file = parse(&format!("\u{feff}{}", SMOOTH.replace('\n', "\r\n"))).unwrap();
        assert_eq!(file.sources(), [Source { name: "input", rate: Some(8000.0), channels: None, is_iq: false }]);
        std::thread::scope(|scope| {
            for (name, channels) in [("float32", 2), ("cf32", 3)] {
                let file = &file;
                scope.spawn(move || {
                    let shape = file.shape(0, element(name).unwrap(), Some(channels), None).unwrap();
                    assert_eq!(shape.rate(), Some(8000.0));
                    assert_eq!(file.pipeline(shape.clone()).unwrap().output(), &shape);
                });
            }
        });
    }

    #[test]
    fn the_outputs_are_those_chosen_or_else_the_stages_that_nothing_reads() {
        let stages = "stage = [{ name = 'once', op = 'scan' }, { name = 'twice', op = 'scan' }, \
                      { from = 'once', op = 'convert', to = 'i32', scale = -1 }]";
        let file = parse(stages).unwrap();
        let results = |outputs: &[Option<&str>]| {
            let graph = file.graph(&[Shape::of::<i32>()], outputs).unwrap();
            let results = graph.evaluate(&[bytemuck::cast_slice(&[1, 2])]).unwrap();
            let described = graph.outputs().map(|(name, _)| format!("{name} {:?}", results.get::<i32>(name).unwrap()));
            described.collect::<Vec<_>>()
        };
        assert_eq!(results(&[]), ["twice [1, 4]", "output [-1, -3]"]);
        assert_eq!(results(&[None, Some("once"), Some("input")]), ["output [-1, -3]", "once [1, 3]", "input [1, 2]"]);
        assert!(message(file.graph(&[Shape::of::<i32>()], &[Some("twise")])).contains("the nearest is `twice`"));
        assert!(message(file.graph(&[], &[])).contains("each of its sources (input), and was given 0"));
    }

    #[test]
    fn a_live_stage_takes_the_parameters_of_another_table() {
        let by_call = parse(SMOOTH).unwrap().with_live(&["smooth"]).unwrap();
        let by_key = parse(&format!("{SMOOTH}live = true")).unwrap();
        for (file, header, tap) in [(by_call, "", 2.0f32), (by_key, "[[stage]]\nname = 'smooth'\n", 3.0)] {
            let pipeline = file.pipeline(Shape::of::<f32>()).unwrap();
            let mut engine = Options::new().backend(Backend::Cpu).open(&pipeline).unwrap();
            let taps = operator(&format!("{header}op = 'fir'\ntaps = [{tap}, 0]"), "<text>", Path::new("")).unwrap();
            engine.control().retune("smooth", &*taps).unwrap();
            assert_eq!(engine.process(&1.0f32.to_ne_bytes()).unwrap(), tap.to_ne_bytes());
        }
    }

    #[test]
    fn errors_name_the_cause_and_the_line() {
        let file = parse(SMOOTH).unwrap();
        let wrong_type = file.pipeline(Shape::of::<u8>()).unwrap_err();
        let bad_wgsl = "[[stage]]\nop = 'wgsl'\nkind = 'filter'\ncode = '''\n\nfn keep(x: f32) -> bool { y }'''";
        let bad_wgsl = parse(bad_wgsl).unwrap();
        let cases = [
            (wrong_type.to_string(), "<text>:5:6"),
            (message(bad_wgsl.pipeline(Shape::of::<f32>()).map_err(|error| bad_wgsl.locate(error))), "<text>:6:"),
            (message(file.shape(0, Element::F32, None, Some(44_100.0))), "`rate = 8000`, and it was given 44100"),
            (message(file.shape(1, Element::F32, None, None)), "there is no source 1"),
            (message(file.with_live(&["smoth"])), "the nearest is `smooth`"),
            (message(element("float64")), "f32 (float32)"),
            (message(parse("[[stage]]\nop = 'filter'\nwhere = 'x > 0'")), "is for tables"),
            (message(operator("op = 'zip'\nfrom = ['a', 'b']", "<text>", Path::new(""))), "no parameters"),
            (message(operator("op = 'shift'\nhertz = 1", "<text>", Path::new(""))), "<text>:2:1"),
        ];
        for (message, part) in cases {
            assert!(message.contains(part), "{part}: {message}");
        }
    }
}
