//! A signal through a pipeline file.

use std::num::NonZeroUsize;

use super::report::{Run, Totals};
use super::{Args, file};
use crate::cli::args::AnyFormat;
use crate::error::ensure;
use crate::io::pipeline_file::PipelineFile;
use crate::io::{Sink, Source};
use crate::{Engine, Result};

/// Read at a time, unless one batch is larger.
const READ_BYTES: usize = 256 << 10;
/// A batch is held in memory whole.
const MAX_BATCH_BYTES: usize = 1 << 30;

pub fn main(args: &Args, mut pipeline_file: PipelineFile) -> Result<()> {
    ensure!(
        args.late.is_none() && args.bad_rows.is_none(),
        Options,
        "--late and --bad-rows are for tables, and this pipeline is for a signal: leave them out"
    );
    let output_format = AnyFormat::signal(args.output_format)?;
    let mut source =
        Source::open(args.source.path(), AnyFormat::signal(args.source.input_format)?, &pipeline_file.input)?;
    [&args.output, &args.stats].into_iter().filter_map(file).try_for_each(|path| source.check_is_not(path))?;
    let pipeline = pipeline_file.build(source.shape.clone())?;
    let mut sink = Sink::new(file(&args.output), output_format, &pipeline)?;
    let engine = args.engine.options().open(&pipeline).map_err(|error| pipeline_file.locate(error))?;

    let control = engine.control().clone();
    let mut run = Run::begin(args, &control)?;
    run.note(sink.rounded_rate().map(|rate| format!("WAV rates are whole numbers, so the output says {rate} Hz")));
    let is_copy = pipeline.chain.stages.is_empty();
    run.note(is_copy.then(|| format!("{} has no stages, so the input is only copied", args.source.pipeline.display())));

    let streamed = stream(&mut run, engine, &mut source, &mut sink).map_err(|error| pipeline_file.locate(error));
    let outcome = streamed.and(sink.close());
    let crate::Stats { records_in, records_out, batches, .. } = control.stats();
    run.end(outcome, &Totals { records_in, records_out, batches, ..Totals::default() }, sink.is_abandoned)
}

/// One thread reads, feeds and writes, which leaves the other cores to a software kernel.
fn stream(run: &mut Run, mut engine: Engine<u8, u8>, source: &mut Source, sink: &mut Sink) -> Result<()> {
    let control = engine.control().clone();
    let record_bytes = source.shape.record_bytes();
    let asked = run.args.batch.map_or(control.info().slot_records * control.info().lanes, NonZeroUsize::get);
    let batch = source.file_bytes.map_or(asked, |bytes| asked.min(bytes.max(1) as usize));
    ensure!(
        batch <= MAX_BATCH_BYTES / record_bytes,
        Options,
        "a batch of {asked} records is over {} MiB: lower --batch",
        MAX_BATCH_BYTES >> 20
    );
    let (may_block, per_read) = (source.file_bytes.is_none(), batch * (READ_BYTES / (batch * record_bytes)).max(1));

    let progress = run.args.progress();
    let ending = loop {
        let records = match source.read(per_read) {
            Ok(records) if !records.is_empty() && !sink.is_abandoned => records,
            ending => break ending.map(drop),
        };
        for records in records.chunks(batch * record_bytes) {
            run.count_batch()?;
            engine.feed(records, |results| sink.write(results))?;
        }
        // The next read may wait for long, and results must not wait with it.
        if may_block {
            engine.drain(|results| sink.write(results))?;
            sink.flush()?;
        }
        progress.show(source.share_read(), Some(control.stats().records_in));
    };
    // Damaged input still gets the results of all its whole records.
    if ending.is_ok() || run.batches > 0 {
        engine.drain(|results| sink.write(results))?;
        sink.write(&engine.finish()?)?;
    }
    ending
}
