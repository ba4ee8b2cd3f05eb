//! Tables through a query.

use std::num::NonZeroUsize;
use std::time::Instant;

use serde_json::json;

use super::checkpoint::Position;
use super::cut_short::CutShort;
use super::input::Inputs;
use super::job::{InputFiles, Job};
use super::lookups::Lookups;
use super::output::Output;
use super::report::Run;
use super::table_outputs::{SourceCounts, TableOutputs};
use super::table_source::{TableSource, is_empty};
use super::table_sources::{TableSources, Turn};
use super::totals::Totals;
use super::{Args, observe};
use crate::cli::args::AnyFormat;
use crate::error::{ensure, error};
use crate::io::interrupt::is_interrupted;
use crate::io::limits::files::{DEFAULT_BATCH_ROWS, FEW_FIELDS};
use crate::io::limits::live_input::SILENT_WORK;
use crate::io::pipeline_file::QueryFile;
use crate::io::table::{Chunk, ChunkLimits, Format, Reader};
use crate::table::{Query, Snapshot, Stream};
use crate::{Control, Error, Result};

pub struct TableJob<'a> {
    args: &'a Args,
    file: QueryFile,
    query: Query,
    sources: TableSources<'a>,
    outputs: TableOutputs,
    is_listener: bool,
    batch_rows: usize,
    /// A listener's stream is opened before its input, so that senders do not wait while a kernel is compiled.
    opened_early: Option<Stream>,
    /// Present if the input is live.
    lookups: Option<Lookups>,
    cut_short: CutShort,
    /// Whether a `LIMIT` has ended the reading.
    is_done: bool,
}

impl<'a> TableJob<'a> {
    pub fn new(args: &'a Args, inputs: &'a Inputs<'a>, mut file: QueryFile) -> Result<Self> {
        let input_format = AnyFormat::table(args.source.input_format)?;
        // If the fields are declared, mistakes in the pipeline show before a pipe is waited for.
        let declared = file.declared_schemas().map(|schemas| file.build(&schemas)).transpose()?;
        let is_listener = inputs.have_listener();
        let opened_early = match &declared {
            Some(query) if is_listener && args.checkpoint.is_none() => {
                Some(args.start(|options| query.open(options)).map_err(|error| file.locate(error))?)
            }
            _ => None,
        };
        // The windows in a checkpoint must be able to close even if no sender comes back.
        let can_go_without = is_listener && args.checkpoint.is_some() && input_format.is_none_or(Format::is_text);
        let awaits_header = inputs.len() == 1 && !can_go_without;
        if inputs.len() > 1 {
            inputs.iter().try_for_each(|input| input.given.start_pipe().map(drop))?;
        }
        let open = |(input, declared)| TableSource::open(input, declared, input_format, awaits_header);
        let mut sources: Vec<_> = inputs.iter().zip(&file.sources).map(open).collect::<Result<_>>()?;
        let schemas: Vec<_> = sources.iter().map(|source| source.schema.clone()).collect();
        let query = declared.map_or_else(|| file.build_for(&schemas, sources[0].reader.as_mut()), Ok)?;
        for (index, source) in sources.iter_mut().enumerate().filter(|_| !args.shows_whole_rows()) {
            source.reader.iter_mut().for_each(|reader| reader.keep_only(&query.reads(index)));
        }
        let outputs = TableOutputs::new(args, &query, &sources)?;
        let sources = TableSources::new(sources, is_listener && args.checkpoint.is_none());
        let lookups = file.take_lookups().filter(|_| sources.is_any_live());
        Ok(Self {
            args,
            file,
            query,
            sources,
            outputs,
            is_listener,
            batch_rows: DEFAULT_BATCH_ROWS,
            opened_early,
            lookups: lookups.map(|(declared, files)| Lookups::new(declared, files)),
            cut_short: CutShort::default(),
            is_done: false,
        })
    }

    fn feed_chunk(&mut self, stream: &mut Stream, index: usize, chunk: Chunk, run: &mut Run) -> Result<()> {
        let source = &mut self.sources.all[index];
        if self.outputs.source != Some(index) && !is_empty(&chunk) {
            stream.drain(|event| self.outputs.take(event))?;
            self.outputs.turn_to(index, source)?;
        }
        let arrivals = source.time.arrivals(source.reader.as_mut(), &chunk);
        let rows = self.outputs.expect(chunk, stream.rows_fed(index));
        if !rows.is_empty() {
            run.count_batch()?;
        }
        source.time.feed(stream, &rows, arrivals, |event| self.outputs.take(event))
    }

    fn end_source(&mut self, stream: &mut Stream, index: usize) -> Result<()> {
        // A bad row that ends the run must do so before windows close for lack of further rows.
        self.drain(stream)?;
        self.release()?;
        self.sources.all[index].has_ended = true;
        stream.end_source(index, |event| self.outputs.take(event))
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
            let senders = self.sources.all.iter().filter_map(|source| source.time.active_senders());
            if let Some(senders) = senders.reduce(|all, more| all + more) {
                metrics::gauge!("ringmill_run_active_senders").set(senders as f64);
            }
        }
    }

    /// Files are read to their ends if their late or bad rows are wanted.
    fn ends_at_limit(&self) -> bool {
        self.query.may_end_early() && (self.is_live() || (self.args.late.is_none() && self.args.bad_rows.is_none()))
    }

    /// Whether the open windows will never get the rest of their rows.
    fn is_stopped_live(&self) -> bool {
        self.sources.is_any_live() && is_interrupted()
    }
}

impl Job for TableJob<'_> {
    type Engine = Stream;
    type Batch = Turn;

    const INTERRUPTION_PROVISO: &'static str = ", without the windows still open";
    const REREADS_FILES: bool = true;

    fn open(&mut self) -> Result<Stream> {
        self.opened_early.take().map_or_else(|| self.args.start(|options| self.query.open(options)), Ok)
    }

    fn restore(&mut self, position: &Position) -> Result<Stream> {
        let snapshot = Snapshot::from_bytes(&position.state)?;
        let restore = if self.sources.is_any_live() { Query::restore_with_any_tables } else { Query::restore };
        let stream = self.args.start(|options| restore(&self.query, options, &snapshot))?;
        let mut bookmark = &position.bookmark[..];
        if self.sources.are_several() {
            for counts in &mut self.outputs.counts {
                let Some(&[rows, late, bad]) = bookmark.split_off(..3) else {
                    return Err(error!(Snapshot, "it lacks the counters of a source"));
                };
                *counts = SourceCounts { rows, late, bad };
            }
        }
        self.sources.go_to(bookmark)?;
        Ok(stream)
    }

    fn controls(stream: &Stream) -> Vec<&Control> {
        stream.controls().collect()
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
            ..Totals::of(stream.controls())
        }
    }

    fn locate(&self, error: Error) -> Error {
        self.file.locate(error)
    }

    fn input_files(&self) -> InputFiles<'_> {
        self.sources.files()
    }

    fn is_live(&self) -> bool {
        self.sources.is_any_live()
    }

    fn share_read(&self) -> Option<f64> {
        let shares = self.sources.readers().filter_map(Reader::share_read);
        shares.reduce(f64::min).filter(|_| !self.is_live())
    }

    fn bytes_read(&self) -> u64 {
        self.sources.readers().next().filter(|_| !self.sources.are_several()).map_or(u64::MAX, Reader::bytes_read)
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
        let mut notes: Vec<_> = self.sources.readers().flat_map(Reader::notes).collect();
        notes.extend_from_slice(stream.notes());
        for (source, counts) in self.sources.all.iter().zip(&self.outputs.counts) {
            if was_empty || (source.has_ended && counts.rows == 0) {
                notes.push(format!("{} has no rows", source.input.origin().name()));
            }
        }
        notes
    }

    fn begin(&mut self, stream: &mut Stream) -> Result<()> {
        let info = stream.control().info();
        // Merging a short slot's groups would take longer than reading such rows does.
        let is_quickly_read = |source: &TableSource| {
            source.schema.fields().len() <= FEW_FIELDS
                && source.reader.as_ref().is_some_and(|reader| reader.format().has_columns() && !reader.is_live())
        };
        let least_slots = usize::from(self.sources.all.iter().all(is_quickly_read));
        let to_fill_device = info.slot_records * info.launch_workgroups.max(least_slots);
        self.batch_rows = self.args.batch.map_or(DEFAULT_BATCH_ROWS.max(to_fill_device), NonZeroUsize::get);
        for (index, source) in self.sources.all.iter_mut().enumerate() {
            source.time.begin(&self.query, stream, index);
        }
        self.sources.follow(stream);
        // For a listener, Ctrl-C is the end of the input, at which all windows are to close.
        if !self.is_listener {
            stream.watch_closing(stop_if_interrupted);
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Turn>> {
        if self.is_done {
            return Ok(None);
        }
        self.sources.read(ChunkLimits {
            rows: self.batch_rows,
            linger: self.args.linger,
            stops_at_bad_row: self.args.bad_rows.is_none(),
        })
    }

    fn feed(&mut self, stream: &mut Stream, Turn { source, chunk }: Turn, run: &mut Run) -> Result<()> {
        let fed = match chunk {
            Some(chunk) => self.feed_chunk(stream, source, chunk, run),
            None => self.end_source(stream, source),
        };
        run.warn(stream.notes());
        fed?;
        self.sources.advance_idle(stream, |event| self.outputs.take(event))?;
        self.sources.follow(stream);
        self.publish(stream);
        self.reload_lookups(stream, run)
    }

    fn drain(&mut self, stream: &mut Stream) -> Result<()> {
        stream.drain(|event| self.outputs.take(event))?;
        self.is_done = self.ends_at_limit() && stream.is_done();
        self.publish(stream);
        Ok(())
    }

    fn needs_draining(&self) -> bool {
        // Where the reading stops must not depend on how many batches were under way.
        self.outputs.needs_draining() || self.ends_at_limit()
    }

    fn release(&mut self) -> Result<()> {
        self.outputs.release()
    }

    fn snapshot(&mut self, stream: &mut Stream) -> Result<Option<Position>> {
        let Some(places) = self.sources.bookmark()? else { return Ok(None) };
        let state = stream.snapshot(|event| self.outputs.take(event))?.to_bytes();
        self.release()?;
        let counts = self.outputs.counts.iter().filter(|_| self.sources.are_several());
        let bookmark = counts.flat_map(|&SourceCounts { rows, late, bad }| [rows, late, bad]).chain(places).collect();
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
            for source in self.sources.all.iter_mut().filter(|source| !source.has_ended) {
                source.time.stop(stream, |event| self.outputs.take(event))?;
            }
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
        let entry = |(source, counts): (&TableSource, &SourceCounts)| {
            json!({
                "name": source.name(),
                "records_in": counts.rows,
                "late": counts.late,
                "bad_rows": counts.bad,
                "network": source.input.stats(),
            })
        };
        let entries = self.sources.all.iter().zip(&self.outputs.counts).map(entry);
        run.sources = self.sources.are_several().then(|| entries.collect());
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
