//! The shapes of a signal's sources, as far as `check` can know them.

use crate::cli::args::AnyFormat;
use crate::cli::sources::SourceArgs;
use crate::cli::tell;
use crate::io::Source;
use crate::io::pipeline_file::PipelineFile;
use crate::{Element, Error, Graph, Result, Shape};

/// In the order in which they are tried.
const GUESSES: [Element; 6] = [Element::F32, Element::Complex, Element::U8, Element::I16, Element::I32, Element::U32];

/// A graph with the file's default outputs, and the shape of each stage's output.
type Built = (Graph, Vec<Shape>);

/// With no input to say, a source's samples are of the first type that the stages take.
pub fn build(args: &SourceArgs, file: &PipelineFile, notes: &mut Vec<String>) -> Result<Built> {
    let known = known_shapes(args, file)?;
    let unknown: Vec<_> = (0..known.len()).filter(|&source| known[source].is_none()).collect();
    let or_first_guess = |(source, shape): (usize, Option<Shape>)| {
        shape.unwrap_or_else(|| file.sources()[source].1.shape(GUESSES[0].clone()))
    };
    let built = search(file, known.into_iter().enumerate().map(or_first_guess).collect(), &unknown);
    if unknown.is_empty() {
        return built;
    }
    let has_one_source = file.sources().len() == 1;
    let option = if has_one_source { "-i FILE" } else { "-i NAME=FILE" };
    let built = built
        .inspect_err(|_| tell(format_args!("note: {option} gives the samples' type and rate, which were not known")))?;
    for (_, (name, shape)) in built.0.sources().enumerate().filter(|(source, _)| unknown.contains(source)) {
        let source = if has_one_source { "the input".into() } else { format!("the source {name:?}") };
        notes.push(format!("{source} is taken to be {}; {option} or --input-format gives its type", shape.element()));
    }
    Ok(built)
}

fn known_shapes(args: &SourceArgs, file: &PipelineFile) -> Result<Vec<Option<Shape>>> {
    let format = AnyFormat::signal(args.input_format)?;
    let mut shapes = Vec::new();
    for (input, (_, declared)) in args.inputs.iter().zip(file.sources()) {
        shapes.push(if input.has_header_at_hand() {
            Some(Source::open(input.origin(), format, declared)?.shape().clone())
        } else {
            format.and_then(|format| format.headerless()).map(|(element, _)| declared.shape(element))
        });
    }
    Ok(shapes)
}

/// Changes the unknown sources' types for as long as that gets the first error further down the file. Sources that are
/// zipped have to change together, so that is tried first. An error about no stage comes before them all.
fn search(file: &PipelineFile, mut shapes: Vec<Shape>, unknown: &[usize]) -> Result<Built> {
    let outputs = file.default_outputs();
    let mut built = file.graph_and_shapes(&shapes, &outputs);
    let singly = unknown.chunks(1).filter(|_| unknown.len() > 1);
    let groups: Vec<_> = [unknown].into_iter().chain(singly).filter(|group| !group.is_empty()).collect();
    while let Some(reached) = built.as_ref().err().map(Error::stage) {
        let changes = groups.iter().flat_map(|group| GUESSES.iter().map(move |element| (group, element)));
        let mut attempts = changes.map(|(group, element)| {
            let mut changed = shapes.clone();
            group.iter().for_each(|&source| changed[source] = file.sources()[source].1.shape(element.clone()));
            (file.graph_and_shapes(&changed, &outputs), changed)
        });
        let gets_further = |built: &Result<Built>| built.as_ref().err().is_none_or(|error| error.stage() > reached);
        let Some(better) = attempts.find(|(built, _)| gets_further(built)) else { break };
        (built, shapes) = better;
    }
    built
}
