//! `ringmill run`: a signal or a table through a pipeline file.

mod brokers;
mod checkpoint;
mod cut_short;
mod driver;
mod guard;
mod input;
mod job;
mod lockstep;
mod lookups;
mod observe;
mod output;
mod recoveries;
mod report;
mod signal;
mod signal_outputs;
mod table;
mod table_outputs;
mod table_time;
mod totals;

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::args::{AnyFormat, EngineArgs, SourceArgs, file};
use super::named::Named;
use super::progress::Progress;
use crate::error::ensure;
use crate::io::interrupt;
use crate::io::pipeline_file::Parsed;
use crate::{Memory, Options, Recovery, Result};
use input::Input;
use signal::SignalJob;
use signal_outputs::Destination;
use table::TableJob;

/// What messages and checkpoints call a run's files.
const INPUT: &str = "the input";
const OUTPUT: &str = "the output";
const METADATA: &str = "the output's metadata";
const LATE: &str = "--late";
const BAD_ROWS: &str = "--bad-rows";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// The signal or table to write, or an address, like tcp://HOST:9000 or nats://HOST:4222/SUBJECT. With NAME=, it gets that stage's records and not the last one's [default: standard output]
    #[arg(id = "output", short, long, value_name = "[NAME=]FILE")]
    outputs: Vec<PathBuf>,
    /// The one that has no name, and the others, once the pipeline has been read.
    #[arg(skip)]
    output: Option<PathBuf>,
    #[arg(skip)]
    named_outputs: Vec<(String, PathBuf)>,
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

    fn progress(&self) -> Progress {
        let uses_standard_output = Destination::all(self).iter().any(Destination::is_standard_output);
        Progress::new(self.verbose == 0 && !(uses_standard_output && std::io::stdout().is_terminal()))
    }

    /// Also finds out which source each `-i` is for, and which stage each `-o`.
    fn read_pipeline(&mut self) -> Result<(Parsed, Vec<PathBuf>)> {
        let (parsed, named_files) = self.source.read_pipeline()?;
        let Named { bare, named } = Named::sort("-o", &self.outputs, &parsed.output_names(), "named stage")?;
        self.output = bare;
        self.named_outputs = named;
        Ok((parsed, named_files))
    }
}

/// An output that was asked for, with `None` for standard output.
fn named<'a>(option: &'a str, path: &'a Option<PathBuf>) -> Option<(&'a str, Option<&'a Path>)> {
    path.is_some().then(|| (option, file(path)))
}

pub fn main(mut args: Args) -> Result<()> {
    ensure!(
        args.switch_every.is_none() || args.engine.memory.0 != Some(Memory::Copy),
        Options,
        "--switch-every needs persistent mode, which `copy` memory rules out: choose other memory"
    );
    let (parsed, named_files) = args.read_pipeline()?;
    let args = &args;
    ensure!(
        !args.escape_formulas || matches!(parsed, Parsed::Table(_)),
        Options,
        "--escape-formulas is for tables, and this pipeline is for a signal: leave it out"
    );
    let mut inputs = vec![Some(&*args.source.pipeline)];
    inputs.extend(args.source.address().is_none().then(|| args.source.path()));
    inputs.extend(args.source.later_inputs.iter().map(file));
    inputs.extend(named_files.iter().map(|path| Some(&**path)));
    let mut results = Vec::new();
    match parsed {
        Parsed::Signal(_) => {
            for destination in Destination::all(args) {
                results.extend(destination.files(args)?);
            }
        }
        Parsed::Table(_) => results.push((OUTPUT.into(), file(&args.output).map(Path::to_owned))),
    }
    let mut outputs: Vec<_> = results.iter().map(|(role, path)| (&**role, path.as_deref())).collect();
    outputs.extend([named(LATE, &args.late), named(BAD_ROWS, &args.bad_rows)].into_iter().flatten());
    checkpoint::check(args, &inputs, &outputs)?;
    let own_files = checkpoint::files(args);
    outputs.extend(named("--stats", &args.stats));
    outputs.extend(own_files.iter().map(|path| ("--checkpoint", Some(&**path))));
    guard::check(&inputs, &outputs)?;
    if args.verbose > 0 {
        observe::show_events(args.verbose);
    }
    interrupt::catch()?;
    args.metrics.as_deref().map_or(Ok(()), observe::serve_metrics)?;
    let input = Input::new(args)?;
    match parsed {
        Parsed::Signal(pipeline_file) => {
            let mut written: Vec<_> = results.iter().filter_map(|(_, path)| path.as_deref()).collect();
            written.extend(file(&args.stats));
            driver::run(args, &input, SignalJob::new(args, &input, pipeline_file, &written)?, &named_files)
        }
        Parsed::Table(query_file) => driver::run(args, &input, TableJob::new(args, &input, *query_file)?, &named_files),
    }
}
