//! A table through a pipeline file.

use std::num::NonZeroUsize;

use super::Args;
use super::outputs::Outputs;
use super::report::{Run, Totals};
use crate::Result;
use crate::cli::args::AnyFormat;
use crate::cli::{catch_interrupts, tell};
use crate::error::error;
use crate::harness::is_interrupted;
use crate::io::pipeline_file::QueryFile;
use crate::io::table::{Pace, Reader, Wanted};
use crate::limits::files::DEFAULT_BATCH_ROWS;
use crate::table::Stream;

pub fn main(args: &Args, mut file: QueryFile) -> Result<()> {
    let input_format = AnyFormat::table(args.source.input_format)?;
    // Mistakes in the pipeline show before a pipe is waited for, if the fields are declared.
    let declared = file.reading.fields.as_deref().map(Wanted::schema).map(|schema| file.build(&schema)).transpose()?;
    let mut reader = Reader::open(args.source.path(), input_format, &file.reading)?;
    let query = declared.map_or_else(|| file.build(reader.schema()), Ok)?;
    let mut outputs = Outputs::new(args, &query, &reader)?;
    let mut stream = query.open(&args.engine.options()).map_err(|error| file.locate(error))?;

    let mut run = Run::begin(args, stream.control())?;
    run.note(file.notes.iter().chain(stream.notes()).cloned());
    catch_interrupts();
    let streamed = pump(&mut run, &mut reader, &mut stream, &mut outputs).map_err(|error| file.locate(error));
    let outcome = streamed.and(outputs.close());
    run.note(reader.notes().into_iter().chain(stream.notes().iter().cloned()));

    let counts = stream.counts();
    let totals = Totals {
        records_in: counts.rows_in + outputs.unread_rows,
        records_out: counts.rows_out,
        batches: counts.batches,
        late: counts.late,
        bad_rows: outputs.bad_rows,
        unmatched: counts.unmatched,
    };
    run.note((totals.records_in == 0 && outcome.is_ok()).then(|| format!("{} has no rows", reader.name())));
    tell_losses(args, &totals);
    run.end(outcome, &totals, outputs.is_abandoned())
}

/// After an error, the rows before it have given their results, but windows that are still open give none:
/// they would pass for complete ones.
fn pump(run: &mut Run, reader: &mut Reader, stream: &mut Stream, outputs: &mut Outputs) -> Result<()> {
    let args = run.args;
    let rows = args.batch.map_or(DEFAULT_BATCH_ROWS, NonZeroUsize::get);
    let pace = Pace { rows, linger: args.linger, stops_at_bad_row: args.bad_rows.is_none() };
    let progress = args.progress();
    let ending = loop {
        let read = reader.read(pace);
        // Ctrl-C also ends whatever writes to the pipe, which must not pass for the end of the input.
        if is_interrupted() {
            break Err(error!(Closed, "interrupted: the results so far were written, without the windows still open"));
        }
        let chunk = match read {
            Ok(Some(chunk)) if !outputs.is_abandoned() => chunk,
            ending => break ending.map(drop),
        };
        let rows = outputs.expect(chunk)?;
        if !rows.is_empty() {
            run.count_batch()?;
            stream.feed(&rows, &mut |event| outputs.take(event))?;
        }
        // The next read of a pipe may wait for long, and results must not wait with it.
        if reader.is_live() || outputs.needs_draining() {
            stream.drain(&mut |event| outputs.take(event))?;
            outputs.drained(reader.is_live())?;
        }
        progress.show(reader.share_read(), Some(stream.counts().rows_in));
    };
    stream.drain(&mut |event| outputs.take(event))?;
    ending?;
    outputs.open()?;
    stream.finish(&mut |event| outputs.take(event))
}

/// Every row that gave no result for a reason other than a filter is accounted for.
fn tell_losses(args: &Args, totals: &Totals) {
    let written = |path: &std::path::Path| format!("written to {}", path.display());
    let late = args.late.as_deref().map_or("raise `lateness`, or keep them with --late FILE".into(), written);
    let losses = [
        (totals.late, Some(format!("late rows, which joined no window: {} ({late})", totals.late))),
        (
            totals.bad_rows,
            args.bad_rows.as_deref().map(|path| format!("bad rows: {} ({})", totals.bad_rows, written(path))),
        ),
        (totals.unmatched, Some(format!("rows with no match in a lookup table: {}", totals.unmatched))),
    ];
    let told = losses.into_iter().filter_map(|(count, text)| text.filter(|_| count > 0));
    told.for_each(|text| tell(format_args!("warning: {text}")));
}
