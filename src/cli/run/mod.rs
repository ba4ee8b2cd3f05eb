//! `ringmill run`: a signal or a table through a pipeline file.

mod brokers;
mod checkpoint;
mod cut_short;
mod destination;
mod driver;
mod engines;
mod guard;
mod input;
mod job;
mod lockstep;
mod lookups;
mod observe;
mod output;
mod program;
mod recoveries;
mod report;
mod setup;
mod signal;
mod signal_outputs;
mod table;
mod table_outputs;
mod table_source;
mod table_sources;
mod table_time;
mod totals;

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::args::{AnyFormat, EngineArgs, file};
use super::progress::Progress;
use super::sources::SourceArgs;
use crate::error::ensure;
use crate::io::interrupt;
use crate::io::pipeline_file::{Parsed, QueryFile};
use crate::{Memory, Options, Recovery, Result};
use destination::Destination;
use input::Inputs;
use program::Program;
use signal::SignalJob;
use table::TableJob;

/// What messages and checkpoints call a run's files.
const INPUT: &str = "the input";
const OUTPUT: &str = "the output";
const METADATA: &str = "the output's metadata";
const LATE: &str = "--late";
const BAD_ROWS: &str = "--bad-rows";

#[derive(clap::Args)]
pub struct FileArgs {
    /// The pipeline, in TOML
    pipeline: PathBuf,
    #[command(flatten)]
    run: Args,
}

impl FileArgs {
    /// Also gives the files that the pipeline names.
    fn read_pipeline(self) -> Result<(Args, Parsed, Vec<PathBuf>)> {
        let Self { pipeline, mut run } = self;
        let (parsed, named_files) = run.source.read_pipeline(&pipeline)?;
        run.program = Program::File(pipeline);
        run.destinations = Destination::all(&run.outputs, &parsed.output_names())?;
        Ok((run, parsed, named_files))
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[arg(skip)]
    program: Program,
    #[command(flatten)]
    pub source: SourceArgs,
    /// The signal or table to write, or an address, like tcp://HOST:9000 or nats://HOST:4222/SUBJECT. With NAME=, it gets that stage's records and not the last one's [default: standard output]
    #[arg(id = "output", short, long, value_name = "[NAME=]FILE")]
    outputs: Vec<PathBuf>,
    /// What those ask for, once the pipeline has been read.
    #[arg(skip)]
    destinations: Vec<Destination>,
    /// [default: by extension; on standard output, raw samples or CSV]
    #[arg(long, value_name = "FORMAT", ignore_case = true, value_parser = AnyFormat::parser(false))]
    output_format: Option<AnyFormat>,
    /// Continue existing outputs, --late and --bad-rows, in place of replacing them
    #[arg(long)]
    append: bool,
    /// Write counters to this file, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Write the rows that came too late for their windows to this table
    #[arg(long, value_name = "FILE")]
    late: Option<PathBuf>,
    /// Write bad rows to this table, each with its line and its reason, and go on
    #[arg(long, value_name = "FILE")]
    bad_rows: Option<PathBuf>,
    /// In CSV and TSV, put ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    escape_formulas: bool,
    /// Records in a batch [default: a slot for each lane or workgroup, or 16384 rows]. From a pipe, a batch is what has arrived, up to this
    #[arg(long, value_name = "N")]
    batch: Option<NonZeroUsize>,
    /// How long a row from a pipe may wait for its batch to fill
    #[arg(long, value_name = "TIME", default_value = "1ms", value_parser = crate::io::duration::parse)]
    linger: Duration,
    /// End when the first sender to tcp:// closes its connection, or when a broker's backlog has been read
    #[arg(long)]
    once: bool,
    /// Flip the mode after every N batches
    #[arg(long, value_name = "N")]
    switch_every: Option<NonZeroUsize>,
    /// Save checkpoints in this folder, and resume from the one that is there
    #[arg(long, value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// The time between two checkpoints
    #[arg(long, value_name = "TIME", default_value = "1s", requires = "checkpoint", value_parser = crate::io::duration::parse)]
    checkpoint_every: Duration,
    /// If the device fails: fail, reopen it, or move to the cpu
    #[arg(long, value_name = "POLICY", default_value = "fail")]
    on_fault: Recovery,
    /// Serve metrics for Prometheus on this address, like :9464
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
    /// Show the engine's events; twice, even the finest
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    brokers: brokers::BrokerArgs,
    #[cfg(test)]
    #[arg(skip)]
    injection: Option<std::sync::Arc<crate::backend::gpu::device::injection::Injection>>,
}

impl Args {
    fn options(&self) -> Options {
        let options = self.engine.options().on_fault(self.on_fault);
        #[cfg(test)]
        let options = {
            let mut injecting = options;
            injecting.request.injection = self.injection.clone();
            injecting
        };
        options
    }

    fn start<T>(&self, open: impl FnOnce(&Options) -> T) -> T {
        let options = self.options();
        super::starting::watched(&options, || open(&options))
    }

    /// Whether columns that the query does not read may be written all the same.
    pub fn shows_whole_rows(&self) -> bool {
        self.late.is_some() || self.bad_rows.is_some()
    }

    fn progress(&self) -> Progress {
        let uses_standard_output = self.destinations.iter().any(|destination| destination.path.is_none());
        Progress::new(self.verbose == 0 && !(uses_standard_output && std::io::stdout().is_terminal()))
    }
}

/// An output that was asked for, with `None` for standard output.
fn named<'a>(option: &'a str, path: &'a Option<PathBuf>) -> Option<(&'a str, Option<&'a Path>)> {
    path.is_some().then(|| (option, file(path)))
}

pub fn main(args: FileArgs) -> Result<()> {
    let (args, parsed, named_files) = args.read_pipeline()?;
    run(&args, parsed, &named_files)
}

/// Runs a statement whose sources have their inputs already.
pub fn statement(mut args: Args, text: String, file: QueryFile) -> Result<()> {
    args.program = Program::Statement(text);
    args.destinations = Destination::all(&args.outputs, &[])?;
    run(&args, Parsed::Table(Box::new(file)), &[])
}

fn run(args: &Args, parsed: Parsed, named_files: &[PathBuf]) -> Result<()> {
    let is_for_tables = matches!(parsed, Parsed::Table(_));
    ensure!(
        args.switch_every.is_none() || args.engine.memory.0 != Some(Memory::Copy),
        Options,
        "--switch-every needs persistent mode, which `copy` memory rules out: choose other memory"
    );
    ensure!(
        !args.escape_formulas || is_for_tables,
        Options,
        "--escape-formulas is for tables, and this pipeline is for a signal: leave it out"
    );
    args.source.check_complete()?;
    let mut results = Vec::new();
    for destination in &args.destinations {
        if is_for_tables {
            results.push((destination.role.clone(), destination.path.clone()));
        } else {
            results.extend(destination.signal_files(args.output_format)?);
        }
    }
    check_files(args, named_files, &results, is_for_tables)?;
    if args.verbose > 0 {
        observe::show_events(args.verbose);
    }
    interrupt::catch()?;
    args.metrics.as_deref().map_or(Ok(()), observe::serve_metrics)?;
    let inputs = Inputs::new(args)?;
    match parsed {
        Parsed::Signal(pipeline_file) => {
            let mut written: Vec<_> = results.iter().filter_map(|(_, path)| path.as_deref()).collect();
            written.extend(file(&args.stats));
            driver::run(args, &inputs, SignalJob::new(args, &inputs, pipeline_file, &written)?, named_files)
        }
        Parsed::Table(query_file) => {
            driver::run(args, &inputs, TableJob::new(args, &inputs, *query_file)?, named_files)
        }
    }
}

/// Refuses files that would harm each other, or that a checkpoint could not go back in. Each result has its role.
fn check_files(
    args: &Args,
    named_files: &[PathBuf],
    results: &[(String, Option<PathBuf>)],
    is_for_tables: bool,
) -> Result<()> {
    let inputs = &args.source.inputs;
    let mut fixed: Vec<_> = args.program.path().into_iter().chain(named_files.iter().map(PathBuf::as_path)).collect();
    let mut outputs: Vec<_> = results.iter().map(|(role, path)| (&**role, path.as_deref())).collect();
    outputs.extend([named(LATE, &args.late), named(BAD_ROWS, &args.bad_rows)].into_iter().flatten());
    // Only the first source of a signal can be live.
    let (streamed, further) = inputs.split_at(if is_for_tables { inputs.len() } else { 1 });
    fixed.extend(further.iter().filter_map(|input| input.path()));
    checkpoint::check(args, &fixed, streamed, &outputs)?;
    let own_files = checkpoint::files(args);
    outputs.extend(named("--stats", &args.stats));
    outputs.extend(own_files.iter().map(|path| ("--checkpoint", Some(&**path))));
    guard::check(&fixed, inputs, &outputs)
}
