//! A table through a pipeline file.

use std::num::NonZeroUsize;
use std::time::Instant;

use super::Args;
use super::checkpoint::Position;
use super::input::Input;
use super::job::{InputFiles, Job};
use super::output::Output;
use super::report::Run;
use super::table_outputs::TableOutputs;
use super::totals::Totals;
use crate::cli::args::AnyFormat;
use crate::error::ensure;
use crate::io::interrupt::is_interrupted;
use crate::io::limits::files::DEFAULT_BATCH_ROWS;
use crate::io::limits::live_input::SILENT_WORK;
use crate::io::pipeline_file::QueryFile;
use crate::io::table::{Chunk, ChunkLimits, FieldSpec, Reader};
use crate::table::{Query, Snapshot, Stream};
use crate::{Control, Error, Result};

pub struct TableJob<'a> {
    args: &'a Args,
    file: QueryFile,
    query: Query,
    reader: Reader,
    outputs: TableOutputs,
    is_listener: bool,
    batch_rows: usize,
    /// A listener's stream is opened before its input, so that senders do not wait while a kernel is compiled.
    opened_early: Option<Stream>,
}

impl<'a> TableJob<'a> {
    pub fn new(args: &'a Args, input: &Input, mut file: QueryFile) -> Result<Self> {
        let input_format = AnyFormat::table(args.source.input_format)?;
        // If the fields are declared, mistakes in the pipeline show before a pipe is waited for.
        let schema = file.reading.fields.as_deref().map(FieldSpec::schema);
        let declared = schema.map(|schema| file.build(&schema)).transpose()?;
        let is_listener = input.is_listener();
        let opened_early = match &declared {
            Some(query) if is_listener => {
                Some(args.start(|options| query.open(options)).map_err(|error| file.locate(error))?)
            }
            _ => None,
        };
        let reader = input.open(true, |origin| Reader::of(origin, input_format, &file.reading))?;
        let query = declared.map_or_else(|| file.build(reader.schema()), Ok)?;
        let outputs = TableOutputs::new(args, &query, &reader)?;
        Ok(Self { args, file, query, reader, outputs, is_listener, batch_rows: DEFAULT_BATCH_ROWS, opened_early })
    }
}

impl Job for TableJob<'_> {
    type Engine = Stream;
    type Batch = Chunk;

    const INTERRUPTION_PROVISO: &'static str = ", without the windows still open";

    fn open(&mut self) -> Result<Stream> {
        self.opened_early.take().map_or_else(|| self.args.start(|options| self.query.open(options)), Ok)
    }

    fn restore(&mut self, position: &Position) -> Result<Stream> {
        let snapshot = Snapshot::from_bytes(&position.state)?;
        let stream = self.args.start(|options| self.query.restore(options, &snapshot))?;
        self.reader.go_to(&position.bookmark)?;
        self.outputs.rows_fed = stream.counts().rows_in;
        Ok(stream)
    }

    fn control(stream: &Stream) -> &Control {
        stream.control()
    }

    fn totals(&self, stream: &Stream) -> Totals {
        let counts = stream.counts();
        Totals {
            records_in: counts.rows_in + self.outputs.unread_rows,
            records_out: counts.rows_out,
            batches: counts.batches,
            late: counts.late,
            bad_rows: self.outputs.bad_rows,
            unmatched: counts.unmatched,
            ..Totals::of(stream.control())
        }
    }

    fn locate(&self, error: Error) -> Error {
        self.file.locate(error)
    }

    fn input_files(&self) -> InputFiles<'_> {
        let streamed = self.args.source.path().expect("--checkpoint was checked to have an input file");
        InputFiles { streamed, format: self.reader.format().name(), others: &[] }
    }

    fn is_live(&self) -> bool {
        self.reader.is_live()
    }

    fn share_read(&self) -> Option<f64> {
        self.reader.share_read()
    }

    fn bytes_read(&self) -> u64 {
        self.reader.bytes_read()
    }

    fn outputs(&mut self) -> impl Iterator<Item = (&str, &mut dyn Output)> {
        self.outputs.writers().map(|(role, writer)| (role, writer as &mut dyn Output))
    }

    fn is_abandoned(&self) -> bool {
        self.outputs.is_abandoned()
    }

    fn opening_notes(&self, stream: &Stream) -> Vec<String> {
        [&self.file.notes, stream.notes()].concat()
    }

    fn closing_notes(&self, stream: &Stream, was_empty: bool) -> Vec<String> {
        let mut notes = self.reader.notes();
        notes.extend_from_slice(stream.notes());
        if was_empty {
            notes.push(format!("{} has no rows", self.reader.name()));
        }
        notes
    }

    fn begin(&mut self, stream: &mut Stream) -> Result<()> {
        let info = stream.control().info();
        let to_fill_device = info.slot_records * info.launch_workgroups;
        self.batch_rows = self.args.batch.map_or(DEFAULT_BATCH_ROWS.max(to_fill_device), NonZeroUsize::get);
        // For a listener, Ctrl-C is the end of the input, at which all windows are to close.
        if !self.is_listener {
            stream.watch_closing(stop_if_interrupted);
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Chunk>> {
        self.reader.read(ChunkLimits {
            rows: self.batch_rows,
            linger: self.args.linger,
            stops_at_bad_row: self.args.bad_rows.is_none(),
        })
    }

    fn feed(&mut self, stream: &mut Stream, chunk: Chunk, run: &mut Run) -> Result<()> {
        let rows = self.outputs.expect(chunk);
        if rows.is_empty() {
            return Ok(());
        }
        run.count_batch()?;
        let fed = stream.feed(&rows, |event| self.outputs.take(event));
        run.warn(stream.notes());
        fed
    }

    fn drain(&mut self, stream: &mut Stream) -> Result<()> {
        stream.drain(|event| self.outputs.take(event))
    }

    fn needs_draining(&self) -> bool {
        self.outputs.needs_draining()
    }

    fn release(&mut self) -> Result<()> {
        self.outputs.release()
    }

    fn snapshot(&mut self, stream: &mut Stream) -> Result<Option<Position>> {
        let Some(bookmark) = self.reader.bookmark()? else { return Ok(None) };
        let state = stream.snapshot(|event| self.outputs.take(event))?.to_bytes();
        self.release()?;
        Ok(Some(Position { is_finished: false, totals: self.totals(stream), bookmark, state }))
    }

    fn finish(&mut self, stream: &mut Stream) -> Result<()> {
        // Closing the last windows can fail, and an earlier run's files must not then pass for this one's.
        self.outputs.open()?;
        if !is_interrupted() {
            stream.watch_closing(stop_if_interrupted);
        }
        stream.finish(|event| self.outputs.take(event))
    }

    /// Windows that are still open give no results, because those would pass for complete ones.
    fn finish_early(&mut self, _: &mut Stream) -> Result<()> {
        Ok(())
    }
}

/// One row can close millions of windows, so Ctrl-C has to be able to stop that. The stream cannot be resumed from the
/// middle of it, so a closing that has not taken long yet is left to end.
fn stop_if_interrupted(began: Instant, results: u64) -> Result<()> {
    ensure!(
        !is_interrupted() || began.elapsed() < SILENT_WORK,
        Closed,
        "interrupted while windows were closing: only the first {results} results were written"
    );
    Ok(())
}
