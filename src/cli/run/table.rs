//! A table through a pipeline file.

use std::num::NonZeroUsize;
use std::time::Instant;

use super::checkpoint::Position;
use super::cut_short::CutShort;
use super::input::{Input, Inputs};
use super::job::{InputFiles, Job, StreamedFiles};
use super::lookups::Lookups;
use super::output::Output;
use super::report::Run;
use super::table_outputs::TableOutputs;
use super::table_time::LiveTime;
use super::totals::Totals;
use super::{Args, observe};
use crate::cli::args::AnyFormat;
use crate::error::ensure;
use crate::io::interrupt::is_interrupted;
use crate::io::limits::files::DEFAULT_BATCH_ROWS;
use crate::io::limits::live_input::SILENT_WORK;
use crate::io::pipeline_file::QueryFile;
use crate::io::table::{Chunk, ChunkLimits, FieldSpec, Format, Reader};
use crate::table::{Query, Snapshot, Stream};
use crate::{Control, Error, Result};

pub struct TableJob<'a> {
    args: &'a Args,
    input: &'a Input<'a>,
    file: QueryFile,
    query: Query,
    reader: Reader,
    outputs: TableOutputs,
    is_listener: bool,
    batch_rows: usize,
    /// A listener's stream is opened before its input, so that senders do not wait while a kernel is compiled.
    opened_early: Option<Stream>,
    time: LiveTime,
    /// Present if the input is live.
    lookups: Option<Lookups>,
    cut_short: CutShort,
}

impl<'a> TableJob<'a> {
    pub fn new(args: &'a Args, inputs: &'a Inputs<'a>, mut file: QueryFile) -> Result<Self> {
        let input = &inputs[0];
        let input_format = AnyFormat::table(args.source.input_format)?;
        // If the fields are declared, mistakes in the pipeline show before a pipe is waited for.
        let schema = file.reading.fields.as_deref().map(FieldSpec::schema);
        let declared = schema.map(|schema| file.build(&schema)).transpose()?;
        let is_listener = input.is_listener();
        // The windows in a checkpoint must be able to close even if no sender comes back.
        let awaits_header = !is_listener || args.checkpoint.is_none() || !input_format.is_none_or(Format::is_text);
        let opened_early = match &declared {
            Some(query) if is_listener && args.checkpoint.is_none() => {
                Some(args.start(|options| query.open(options)).map_err(|error| file.locate(error))?)
            }
            _ => None,
        };
        let reader = input.open(awaits_header, |origin| {
            let mut reader = Reader::of(origin, input_format, &file.reading)?;
            if awaits_header {
                reader.await_first_line()?;
            }
            Ok(reader)
        })?;
        let query = declared.map_or_else(|| file.build(reader.schema()), Ok)?;
        let outputs = TableOutputs::new(args, &query, &reader)?;
        let time = LiveTime::new(&query, &reader, file.idle);
        let lookups = file.take_lookups().filter(|_| reader.is_live());
        Ok(Self {
            args,
            input,
            file,
            query,
            reader,
            outputs,
            is_listener,
            batch_rows: DEFAULT_BATCH_ROWS,
            opened_early,
            time,
            lookups: lookups.map(|(declared, files)| Lookups::new(declared, files)),
            cut_short: CutShort::default(),
        })
    }

    /// Takes up the lookup tables whose files have changed.
    fn reload_lookups(&mut self, stream: &mut Stream, run: &mut Run) -> Result<()> {
        let Some(lookups) = self.lookups.as_mut() else { return Ok(()) };
        for change in lookups.changes() {
            stream.drain(|event| self.outputs.take(event))?;
            if let Some(query) = lookups.take_up(change, stream, run)? {
                self.query = query;
            }
        }
        Ok(())
    }

    fn publish(&self, stream: &Stream) {
        if self.args.metrics.is_some() {
            observe::publish_windows(stream);
            self.time.publish();
        }
    }

    /// Whether the open windows will never get the rest of their rows.
    fn is_stopped_live(&self) -> bool {
        self.reader.is_live() && is_interrupted()
    }
}

impl Job for TableJob<'_> {
    type Engine = Stream;
    type Batch = Chunk;

    const INTERRUPTION_PROVISO: &'static str = ", without the windows still open";
    const REREADS_FILES: bool = true;

    fn open(&mut self) -> Result<Stream> {
        self.opened_early.take().map_or_else(|| self.args.start(|options| self.query.open(options)), Ok)
    }

    fn restore(&mut self, position: &Position) -> Result<Stream> {
        let snapshot = Snapshot::from_bytes(&position.state)?;
        let restore = if self.reader.is_live() { Query::restore_with_any_tables } else { Query::restore };
        let stream = self.args.start(|options| restore(&self.query, options, &snapshot))?;
        self.reader.go_to(self.time.restore(&position.bookmark)?)?;
        self.outputs.rows_fed = stream.counts().rows_in;
        Ok(stream)
    }

    fn controls(stream: &Stream) -> Vec<&Control> {
        vec![stream.control()]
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
            ..Totals::of([stream.control()])
        }
    }

    fn locate(&self, error: Error) -> Error {
        self.file.locate(error)
    }

    fn input_files(&self) -> InputFiles<'_> {
        let format = self.reader.format().name();
        let streamed = match (self.reader.list(), self.input.given.path()) {
            (Some(list), _) => StreamedFiles::List(list, format),
            (None, Some(path)) if !self.is_live() => StreamedFiles::One(path, format),
            (None, _) => StreamedFiles::None,
        };
        InputFiles { streamed, whole: Vec::new() }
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
        self.time.begin(stream);
        // For a listener, Ctrl-C is the end of the input, at which all windows are to close.
        if !self.is_listener {
            stream.watch_closing(stop_if_interrupted);
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Chunk>> {
        self.time.begin_read(self.input.is_caught_up());
        self.reader.read(ChunkLimits {
            rows: self.batch_rows,
            linger: self.args.linger,
            stops_at_bad_row: self.args.bad_rows.is_none(),
        })
    }

    fn feed(&mut self, stream: &mut Stream, chunk: Chunk, run: &mut Run) -> Result<()> {
        let arrivals = self.time.arrivals(&mut self.reader, &chunk);
        let rows = self.outputs.expect(chunk);
        if !rows.is_empty() {
            run.count_batch()?;
        }
        let fed = self.time.feed(stream, &rows, arrivals, |event| self.outputs.take(event));
        run.warn(stream.notes());
        fed?;
        self.publish(stream);
        self.reload_lookups(stream, run)
    }

    fn drain(&mut self, stream: &mut Stream) -> Result<()> {
        stream.drain(|event| self.outputs.take(event))?;
        self.publish(stream);
        Ok(())
    }

    fn needs_draining(&self) -> bool {
        self.outputs.needs_draining()
    }

    fn release(&mut self) -> Result<()> {
        self.outputs.release()
    }

    fn snapshot(&mut self, stream: &mut Stream) -> Result<Option<Position>> {
        let Some(mut bookmark) = self.reader.bookmark()? else { return Ok(None) };
        self.time.save(&mut bookmark);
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
        let mut windows = Vec::new();
        if self.is_stopped_live() {
            self.time.stop(stream, |event| self.outputs.take(event))?;
            windows = stream.open_windows();
        }
        stream.finish(|event| self.outputs.take(event))?;
        self.cut_short = CutShort { windows, are_written: true };
        Ok(())
    }

    /// Windows that are still open give no results, because those would pass for complete ones.
    fn finish_early(&mut self, stream: &mut Stream) -> Result<()> {
        if self.is_stopped_live() {
            self.cut_short = CutShort { windows: stream.open_windows(), are_written: false };
        }
        Ok(())
    }

    fn report(&mut self, _: &Stream, run: &mut Run) {
        run.cut_short = std::mem::take(&mut self.cut_short);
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
