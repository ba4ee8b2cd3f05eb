//! `ringmill check`: what a pipeline file would do, and where, without running it.

use super::args::{AnyFormat, EngineArgs, SourceArgs};
use super::{describe, show, starting, tell, write_report};
use crate::error::error;
use crate::io::pipeline_file::{Parsed, PipelineFile, QueryFile};
use crate::io::table::{FieldSpec, Reader};
use crate::io::{Origin, Source};
use crate::pipeline::Stage;
use crate::table::Schema;
use crate::tools::launching::KernelText;
use crate::{Backend, Control, Element, Options, Pipeline, Result, Shape};

#[derive(clap::Args)]
#[command(mut_arg("input", |arg| arg.help("An input, whose header gives the types and is checked")))]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Print the generated WGSL, and the explanation on standard error
    #[arg(long)]
    wgsl: bool,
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
}

pub fn main(args: &Args) -> Result<()> {
    let Explanation { lines, notes, wgsl } = match args.source.read_pipeline()?.0 {
        Parsed::Signal(file) => signal(args, file)?,
        Parsed::Table(file) => table(args, *file)?,
    };
    notes.iter().for_each(|note| tell(format_args!("note: {note}")));
    if !args.wgsl {
        show(lines.join("\n"));
        return Ok(());
    }
    tell(lines.join("\n"));
    write_report("-".as_ref(), wgsl?.as_bytes())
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
    let source = &args.source;
    let mut notes = file.notes.clone();
    let schema = match (source.has_input(), &file.reading.fields) {
        (true, _) => {
            let reader = Reader::open(source.path(), AnyFormat::table(source.input_format)?, &file.reading)?;
            notes.extend(reader.notes());
            reader.schema().clone()
        }
        (false, Some(fields)) => FieldSpec::schema(fields),
        (false, None) => {
            return Err(error!(
                Options,
                "{} has no `fields`, so its types are the input's: give -i FILE",
                source.pipeline.display()
            ));
        }
    };
    let query = file.build(&schema)?;
    let kernel = KernelText::default();
    let options = args.options(&kernel);
    let stream = starting::watched(&options, || query.open(&options)).map_err(|error| file.locate(error))?;
    let columns = |schema: &Schema| {
        schema.fields().iter().map(|field| format!("{} {}", field.name, field.ty)).collect::<Vec<_>>().join(", ")
    };
    let mut lines = vec![format!("input: {}", columns(query.input()))];
    lines.extend(query.explain());
    lines.push(format!("output: {}", columns(query.output())));
    lines.extend(placement(stream.control()));
    notes.extend(super::notes(stream.control().info()).into_iter().chain(stream.notes().to_vec()));
    // The CPU back end has made none, and that of a large query takes long to check.
    let wgsl = if args.wgsl { kernel.of(stream.control()).map_or_else(|| query.wgsl(), Ok) } else { Ok(String::new()) };
    Ok(Explanation { lines, notes, wgsl })
}

fn signal(args: &Args, file: PipelineFile) -> Result<Explanation> {
    let mut notes = Vec::new();
    let (file, pipeline) = build_signal(&args.source, file, &mut notes)?;
    notes.extend(file.notes(&pipeline));
    let kernel = KernelText::default();
    let options = args.options(&kernel);
    let engine = starting::watched(&options, || options.open(&pipeline)).map_err(|error| file.locate(error))?;
    let control = engine.control();
    let chain = &pipeline.chain;
    let place = if control.info().backend == Backend::Cpu { "on the CPU" } else { "in the kernel" };
    let stage = |(index, stage): (usize, &Stage)| {
        let traits = [
            (stage.plan.history > 0).then(|| format!(", with a history of {}", stage.plan.history)),
            (!stage.plan.state.is_empty()).then(|| ", with state that needs a single lane".into()),
            stage.plan.merge.as_ref().map(|_| ", merged on the host".into()),
        ];
        let traits: String = traits.into_iter().flatten().collect();
        format!("{} {}, {place}{traits}: {}", index + 1, stage.name, shape(&stage.output))
    };
    let mut lines = vec![format!("input: {}", shape(pipeline.input()))];
    lines.extend(chain.stages.iter().enumerate().map(stage));
    lines.push(format!("output: {}", shape(pipeline.output())));
    lines.extend(placement(control));
    notes.extend(super::notes(control.info()));
    let no_kernel = || error!(Unsupported, "the cpu back end has no WGSL to print: a signal's is fitted to an adapter");
    Ok(Explanation { lines, notes, wgsl: kernel.of(control).ok_or_else(no_kernel) })
}

/// With no input to say, the samples are of the first type that the pipeline takes.
fn build_signal(
    source: &SourceArgs,
    file: PipelineFile,
    notes: &mut Vec<String>,
) -> Result<(PipelineFile, Pipeline<u8, u8>)> {
    let format = AnyFormat::signal(source.input_format)?;
    let known = if source.has_input() {
        Some(Source::open(Origin::Path(source.path()), format, &file.input)?.shape)
    } else {
        format.and_then(|format| format.headerless()).map(|(element, _)| file.input.shape(element))
    };
    if let Some(shape) = known {
        return file.build(shape).map(|pipeline| (file, pipeline));
    }
    let mut built = file.build(file.input.shape(Element::F32));
    for element in [Element::Complex, Element::U8, Element::I16, Element::I32, Element::U32] {
        if built.is_err() {
            built = file.build(file.input.shape(element)).or(built);
        }
    }
    let pipeline =
        built.inspect_err(|_| tell("note: -i FILE gives the samples' type and rate, which were not known"))?;
    notes.push(format!(
        "the input is taken to be {}; -i FILE or --input-format gives its type",
        pipeline.input().element()
    ));
    Ok((file, pipeline))
}

fn shape(shape: &Shape) -> String {
    let channels = if shape.channels() > 1 { format!(" × {}", shape.channels()) } else { String::new() };
    format!("{}{channels}{}", shape.element(), shape.rate().map_or(String::new(), |rate| format!(" at {rate} Hz")))
}
