//! `ringmill check`: what a pipeline file would do, and where, without running it.

mod dot;
mod signal;
mod types;

use std::path::PathBuf;

use super::args::{AnyFormat, EngineArgs};
use super::sources::SourceArgs;
use super::{describe, show, starting, tell, write_report};
use crate::error::error;
use crate::io::pipeline_file::{DeclaredSource, Parsed, PipelineFile, QueryFile};
use crate::io::table::{FieldSpec, Reader};
use crate::table::Schema;
use crate::tools::launching::KernelText;
use crate::{Backend, Control, Options, Result};
use dot::{Drawing, Role};
use signal::port;

#[derive(clap::Args)]
#[command(mut_arg("input", |arg| arg.help("An input, whose header gives the types and is checked")))]
pub struct Args {
    /// The pipeline, in TOML
    pipeline: PathBuf,
    #[command(flatten)]
    source: SourceArgs,
    /// Print the generated WGSL, and the explanation on standard error
    #[arg(long)]
    wgsl: bool,
    /// Print a picture of the pipeline for Graphviz's `dot`, and the explanation on standard error
    #[arg(long, conflicts_with = "wgsl")]
    dot: bool,
    #[command(flatten)]
    engine: EngineArgs,
}

impl Args {
    /// A kernel is fitted to an adapter, so printing it takes one if there is any.
    fn options(&self, kernel: &KernelText) -> Options {
        let options = self.engine.options();
        if self.wgsl { options.showing_kernel().launched_by(kernel.clone()) } else { options }
    }
}

struct Explanation {
    lines: Vec<String>,
    notes: Vec<String>,
    wgsl: Result<String>,
    drawing: Drawing,
}

pub fn main(mut args: Args) -> Result<()> {
    let Explanation { lines, notes, wgsl, drawing } = match args.source.read_pipeline(&args.pipeline)?.0 {
        Parsed::Signal(file) => signal(&args, file)?,
        Parsed::Table(file) => table(&args, *file)?,
    };
    notes.iter().for_each(|note| tell(format_args!("note: {note}")));
    if !args.wgsl && !args.dot {
        show(lines.join("\n"));
        return Ok(());
    }
    tell(lines.join("\n"));
    let text = if args.dot { drawing.to_dot() } else { wgsl? };
    write_report("-".as_ref(), text.as_bytes())
}

fn placement(control: &Control) -> [String; 4] {
    let info = control.info();
    let servers = match info.backend {
        Backend::Cpu => format!("threads: {}", info.workgroups),
        _ if info.sealed => {
            format!("workgroups: {}, of {} invocations. Slots are sealed", info.workgroups, info.threads)
        }
        _ => format!("workgroups: {}, of {} invocations", info.workgroups, info.threads),
    };
    [
        String::new(),
        format!("Runs on {} ({}, {} memory).", describe(info), control.mode(), info.memory),
        format!("It was chosen because {}.", info.backend_reason),
        format!("Lanes: {}, each with {} slots of {} records; {servers}.", info.lanes, info.slots, info.slot_records),
    ]
}

fn table(args: &Args, mut file: QueryFile) -> Result<Explanation> {
    let mut notes = file.notes.clone();
    let format = AnyFormat::table(args.source.input_format)?;
    let mut schemas = Vec::new();
    let mut readers = Vec::new();
    for (input, source) in args.source.inputs.iter().zip(&file.sources) {
        if input.has_header_at_hand() {
            let reader = Reader::of(input.origin(), format, &source.reading)?;
            notes.extend(reader.notes());
            schemas.push(reader.schema().clone());
            readers.push(reader);
            continue;
        }
        let fields = source.reading.fields.as_deref().ok_or_else(|| match &file.sources[..] {
            [_] => error!(
                Options,
                "{} has no `fields`, so its types are the input's: give -i FILE",
                args.pipeline.display()
            ),
            _ => error!(
                Options,
                "the source {0:?} has no `fields`, so its types are its input's: give -i {0}=FILE", source.name
            ),
        })?;
        schemas.push(FieldSpec::schema(fields));
    }
    let query = file.build_for(&schemas, readers.first_mut())?;
    let kernel = KernelText::default();
    let options = args.options(&kernel);
    let stream = starting::watched(&options, || query.open(&options)).map_err(|error| file.locate(error))?;
    let columns = |schema: &Schema| {
        schema.fields().iter().map(|field| format!("{} {}", field.name, field.ty)).collect::<Vec<_>>().join(", ")
    };
    let input =
        |(source, (_, schema)): (&DeclaredSource, _)| format!("{}: {}", port("input", &source.name), columns(schema));
    let mut lines: Vec<_> = file.sources.iter().zip(query.sources()).map(input).collect();
    lines.extend(query.explain().into_iter().filter(|line| !line.starts_with("It gives")));
    lines.push(format!("output: {}", columns(query.output())));
    let drawing = draw_table(&lines, schemas.len(), &if file.is_statement() { query.wiring() } else { Vec::new() });
    lines.extend(placement(stream.control()));
    notes.extend(super::notes(stream.control().info()).into_iter().chain(stream.notes().to_vec()));
    if args.wgsl && query.scans() > 1 {
        notes.push(format!("the query has {} kernels, of which one is printed", query.scans()));
    }
    // The CPU back end has made none, and that of a large query takes long to check.
    let wgsl = if args.wgsl { kernel.of(stream.control()).map_or_else(|| query.wgsl(), Ok) } else { Ok(String::new()) };
    Ok(Explanation { lines, notes, wgsl, drawing })
}

/// The first lines are the inputs, and the last is the output. Between them, those of the query's parts begin with their
/// numbers. Each reads what `wiring` says, or else the one above it.
fn draw_table(lines: &[String], inputs: usize, wiring: &[Vec<usize>]) -> Drawing {
    let mut drawing = Drawing::default();
    for (index, line) in lines.iter().enumerate() {
        let is_end = index < inputs || index + 1 == lines.len();
        if !is_end && !line.starts_with(|first: char| first.is_ascii_digit()) {
            continue;
        }
        let node = drawing.node(if is_end { Role::End } else { Role::Stage }, &line.replacen(": ", "\n", 1));
        if let Some(part) = node.checked_sub(inputs) {
            wiring.get(part).unwrap_or(&vec![node - 1]).iter().for_each(|&read| drawing.edge(read, node, ""));
        }
    }
    drawing
}

fn signal(args: &Args, file: PipelineFile) -> Result<Explanation> {
    let mut notes = Vec::new();
    let (graph, shapes) = types::build(&args.source, &file, &mut notes)?;
    notes.extend(file.notes(&graph.fused));
    let kernel = KernelText::default();
    let options = args.options(&kernel);
    let engine = starting::watched(&options, || options.open(&graph.fused)).map_err(|error| file.locate(error))?;
    let control = engine.control();
    let built = signal::BuiltFile { file: &file, graph: &graph, shapes: &shapes };
    let mut lines = built.lines(if control.info().backend == Backend::Cpu { "on the CPU" } else { "in the kernel" });
    lines.extend(placement(control));
    notes.extend(super::notes(control.info()));
    let no_kernel = || error!(Unsupported, "the cpu back end has no WGSL to print: a signal's is fitted to an adapter");
    Ok(Explanation { lines, notes, wgsl: kernel.of(control).ok_or_else(no_kernel), drawing: built.drawing()? })
}
