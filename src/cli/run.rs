//! `ringmill run`: a signal through a pipeline file.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::json;

use super::args::EngineArgs;
use super::{check_report_path, describe, tell, write_json};
use crate::error::ensure;
use crate::harness::results::Decided;
use crate::io::pipeline_file::PipelineFile;
use crate::io::{Format, Sink, Source};
use crate::{Control, Engine, Memory, Mode, Result};

/// Read at a time, unless one batch is larger.
const READ_BYTES: usize = 256 << 10;
/// A batch is held in memory whole.
const MAX_BATCH_BYTES: usize = 1 << 30;

#[derive(clap::Args)]
pub struct Args {
    /// The pipeline, in TOML
    pipeline: PathBuf,
    /// The signal to read [default: standard input]
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// The signal to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: by extension; WAV on standard input]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    input_format: Option<Format>,
    /// [default: by extension; raw samples on standard output]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    output_format: Option<Format>,
    /// Write counters to this file, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Records in a batch [default: a slot for each lane]. From a pipe, a batch is what has arrived, up to this
    #[arg(long, value_name = "N")]
    batch: Option<NonZeroUsize>,
    /// Flip the mode after every N batches
    #[arg(long, value_name = "N")]
    switch_every: Option<NonZeroUsize>,
    #[command(flatten)]
    engine: EngineArgs,
}

fn file(path: &Option<PathBuf>) -> Option<&Path> {
    path.as_deref().filter(|path| path.as_os_str() != "-")
}

impl Args {
    fn check(&self) -> Result<()> {
        let (input, output) = (file(&self.input), file(&self.output));
        let regular = |path: Option<&Path>| {
            path.filter(|path| path.is_file()).and_then(|path| same_file::Handle::from_path(path).ok())
        };
        let read = [
            if input.is_some() { regular(input) } else { same_file::Handle::stdin().ok() },
            regular(Some(&self.pipeline)),
        ];
        for path in [output, file(&self.stats)].into_iter().flatten() {
            check_report_path(path)?;
            let handle = regular(Some(path));
            ensure!(
                handle.is_none() || !read.contains(&handle),
                Options,
                "{} is also an input, which writing would destroy: name another file",
                path.display()
            );
        }
        ensure!(
            self.stats.is_none() || file(&self.stats) != output,
            Options,
            "--stats and the output go to the same place: name another file"
        );
        ensure!(
            self.switch_every.is_none() || self.engine.memory.0 != Some(Memory::Copy),
            Options,
            "--switch-every needs persistent mode, which `copy` memory rules out: choose other memory"
        );
        Ok(())
    }
}

pub fn main(args: &Args) -> Result<()> {
    args.check()?;
    let mut pipeline_file = PipelineFile::read(&args.pipeline)?;
    let mut source = Source::open(file(&args.input), args.input_format, &pipeline_file.input)?;
    [&args.output, &args.stats].into_iter().filter_map(file).try_for_each(|path| source.check_is_not(path))?;
    let pipeline = pipeline_file.build(source.shape.clone())?;
    let mut sink = Sink::new(file(&args.output), args.output_format, &pipeline)?;
    let engine = args.engine.options().open(&pipeline).map_err(|error| pipeline_file.locate(error))?;

    let control = engine.control().clone();
    let info = control.info();
    ensure!(
        args.switch_every.is_none() || info.can_persist,
        Unsupported,
        "--switch-every needs persistent mode, which this device cannot run: `ringmill doctor` says why"
    );
    let rounding = sink.rounded_rate().map(|rate| format!("WAV rates are whole numbers, so the output says {rate} Hz"));
    let no_stages = pipeline
        .chain
        .stages
        .is_empty()
        .then(|| format!("{} has no stages, so the input is only copied", args.pipeline.display()));
    super::notes(info).iter().chain(&rounding).chain(&no_stages).for_each(|note| tell(format_args!("note: {note}")));

    let (first_mode, start) = (control.mode(), Instant::now());
    let streamed = stream(args, engine, &mut source, &mut sink).map_err(|error| pipeline_file.locate(error));
    let (closed, seconds) = (sink.close(), start.elapsed().as_secs_f64());
    let reported = args.stats.as_ref().map_or(Ok(()), |path| write_json(path, &stats(&control, first_mode, seconds)));
    streamed.and(closed).and(reported)?;
    if !sink.is_abandoned {
        let stats = control.stats();
        tell(format_args!(
            "{} records in, {} out, in {seconds:.3} s on {} ({first_mode}, {} memory, {} launches, {} switches)",
            stats.records_in,
            stats.records_out,
            describe(info),
            info.memory,
            stats.launches,
            stats.switches
        ));
    }
    Ok(())
}

/// One thread reads, feeds and writes, which leaves the other cores to a software kernel.
fn stream(args: &Args, mut engine: Engine<u8, u8>, source: &mut Source, sink: &mut Sink) -> Result<()> {
    let control = engine.control().clone();
    let record_bytes = source.shape.record_bytes();
    let asked = args.batch.map_or(control.info().slot_records * control.info().lanes, NonZeroUsize::get);
    let batch = source.file_bytes.map_or(asked, |bytes| asked.min(bytes.max(1) as usize));
    ensure!(
        batch <= MAX_BATCH_BYTES / record_bytes,
        Options,
        "a batch of {asked} records is over {} MiB: lower --batch",
        MAX_BATCH_BYTES >> 20
    );
    let (may_block, per_read) = (source.file_bytes.is_none(), batch * (READ_BYTES / (batch * record_bytes)).max(1));

    let mut batches = 0;
    let ending = loop {
        let records = match source.read(per_read) {
            Ok(records) if !records.is_empty() && !sink.is_abandoned => records,
            ending => break ending.map(drop),
        };
        for records in records.chunks(batch * record_bytes) {
            if batches > 0 && args.switch_every.is_some_and(|every| batches % every == 0) {
                control.set_mode(if control.mode() == Mode::Persistent { Mode::PerBatch } else { Mode::Persistent })?;
            }
            engine.feed(records, |results| sink.write(results))?;
            batches += 1;
        }
        // The next read may wait for long, and results must not wait with it.
        if may_block {
            engine.drain(|results| sink.write(results))?;
            sink.flush()?;
        }
    };
    // Damaged input still gets the results of all its whole records.
    if ending.is_ok() || batches > 0 {
        engine.drain(|results| sink.write(results))?;
        sink.write(&engine.finish()?)?;
    }
    ending
}

fn stats(control: &Control, first_mode: Mode, seconds: f64) -> serde_json::Value {
    let (info, stats) = (control.info(), control.stats());
    json!({
        "backend": info.backend.name(),
        "adapter": info.adapter,
        "driver": info.driver,
        "software": info.software,
        "mode": first_mode.name(),
        "memory": info.memory.name(),
        "lanes": info.lanes,
        "records_in": stats.records_in,
        "records_out": stats.records_out,
        "batches": stats.batches,
        "launches": stats.launches,
        "switches": stats.switches,
        "late": 0,
        "seconds": seconds,
        "notes": info.notes,
        "profile": info.profile.as_ref().map(|profile| profile.path().to_string_lossy()),
        "decisions": control.decisions().iter().map(Decided::from).collect::<Vec<_>>(),
    })
}
