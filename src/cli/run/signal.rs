//! A signal through a pipeline file.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::Path;

use super::Args;
use super::checkpoint::Position;
use super::input::Inputs;
use super::job::{InputFiles, Job, StreamedFiles};
use super::lockstep::Lockstep;
use super::output::Output;
use super::report::Run;
use super::signal_outputs::SignalOutputs;
use super::totals::Totals;
use crate::cli::args::AnyFormat;
use crate::error::ensure;
use crate::io::pipeline_file::PipelineFile;
use crate::io::{Format, Source};
use crate::operator::vector;
use crate::{Backend, Control, Error, Graph, GraphEngine, Result, Snapshot};

/// Read at a time, unless one batch is larger.
const READ_BYTES: usize = 256 << 10;
/// Shorter batches would take too many calls to the system if each were read by itself.
const LEAST_IN_PLACE_BYTES: usize = 32 << 10;
/// A batch is held in memory whole.
const MAX_BATCH_BYTES: usize = 1 << 30;

pub struct SignalJob<'a> {
    args: &'a Args,
    pipeline_file: PipelineFile,
    graph: Graph,
    sources: Vec<Source>,
    lockstep: Lockstep,
    /// Whether one source has ended, and no more of the others could be used.
    is_past_the_end: bool,
    outputs: SignalOutputs,
    /// About records that were left over.
    notes: Vec<String>,
    /// These three depend on the engine, so `begin` sets them.
    reads_in_place: bool,
    batch_records: usize,
    records_per_read: usize,
    /// The part of the source's last read that has not been handed out yet.
    unfed: Range<usize>,
}

pub enum SignalBatch {
    /// This part of the source's last read.
    Read(Range<usize>),
    /// This many records, which will be read from the file straight into the ring.
    InFile(usize),
    /// What the last read gave of each of several sources.
    InStep,
}

/// Finishing an engine consumes it, and its counters are read after that.
pub struct SignalEngine {
    running: Option<GraphEngine>,
    control: Control,
}

impl SignalEngine {
    fn new(engine: GraphEngine) -> Self {
        Self { control: engine.control().clone(), running: Some(engine) }
    }

    fn running(&mut self) -> &mut GraphEngine {
        self.running.as_mut().expect("nothing is sent after the end")
    }
}

impl<'a> SignalJob<'a> {
    /// `written` are the files that the run will write.
    pub fn new(args: &'a Args, inputs: &Inputs, pipeline_file: PipelineFile, written: &[&Path]) -> Result<Self> {
        ensure!(
            args.late.is_none() && args.bad_rows.is_none(),
            Options,
            "--late and --bad-rows are for tables, and this pipeline is for a signal: leave them out"
        );
        let sources = open_sources(args, inputs, &pipeline_file)?;
        for source in &sources {
            written.iter().try_for_each(|path| source.check_is_not(path))?;
        }
        let shapes: Vec<_> = sources.iter().map(|source| source.shape().clone()).collect();
        let stages: Vec<_> = args.destinations.iter().map(|destination| destination.stage.as_deref()).collect();
        let graph = pipeline_file.graph(&shapes, &stages)?;
        Ok(Self {
            args,
            pipeline_file,
            outputs: SignalOutputs::new(args, &graph, &sources)?,
            graph,
            lockstep: Lockstep::new(sources.len()),
            sources,
            is_past_the_end: false,
            notes: Vec::new(),
            reads_in_place: false,
            batch_records: 0,
            records_per_read: 0,
            unfed: 0..0,
        })
    }

    fn only_source(&self) -> Option<&Source> {
        if let [only] = &self.sources[..] { Some(only) } else { None }
    }
}

fn open_sources(args: &Args, inputs: &Inputs, pipeline_file: &PipelineFile) -> Result<Vec<Source>> {
    let declared = pipeline_file.sources();
    let format = AnyFormat::signal(args.source.input_format)?;
    let has_header = format.and_then(Format::headerless).is_none();
    let mut sources = vec![inputs[0].open(has_header, |origin| Source::open(origin, format, &declared[0].1))?];
    for ((name, declared), input) in declared.iter().zip(inputs.iter()).skip(1) {
        let source = Source::open(input.origin(), format, declared);
        sources.push(source.map_err(|error| error.followed_by(&format!("This is about the source {name:?}")))?);
    }
    ensure!(
        args.checkpoint.is_none() || sources.len() == 1 || sources.iter().all(|source| source.file_bytes().is_some()),
        Options,
        "with several sources, --checkpoint needs inputs that can be read again: save them, and give -i NAME=FILE"
    );
    Ok(sources)
}

impl Job for SignalJob<'_> {
    type Engine = SignalEngine;
    type Batch = SignalBatch;

    fn open(&mut self) -> Result<SignalEngine> {
        self.args.start(|options| options.open_graph(&self.graph)).map(SignalEngine::new)
    }

    fn restore(&mut self, position: &Position) -> Result<SignalEngine> {
        let snapshot = Snapshot::from_bytes(&position.state)?;
        let engine = self.args.start(|options| options.restore_graph(&self.graph, &snapshot))?;
        for (source, &per_step) in self.sources.iter_mut().zip(self.graph.step_records()) {
            source.skip(position.totals.records_in.saturating_mul(per_step as u64))?;
        }
        Ok(SignalEngine::new(engine))
    }

    fn controls(engine: &SignalEngine) -> Vec<&Control> {
        vec![&engine.control]
    }

    fn totals(&self, engine: &SignalEngine) -> Totals {
        Totals { records_out: self.outputs.records, ..Totals::of([&engine.control]) }
    }

    fn locate(&self, error: Error) -> Error {
        self.pipeline_file.locate(error)
    }

    fn input_files(&self) -> InputFiles<'_> {
        let format = self.sources[0].format().name();
        let (streamed, whole) = match self.only_source().and_then(Source::list) {
            _ if self.is_live() => (StreamedFiles::None, Vec::new()),
            Some(list) => (StreamedFiles::List(list, format), Vec::new()),
            None => {
                let mut files: Vec<_> = self.sources.iter().flat_map(Source::files).collect();
                let samples = files.pop().expect("a source that is not live has a file");
                (StreamedFiles::One(samples, format), files)
            }
        };
        InputFiles { streamed, whole }
    }

    fn is_live(&self) -> bool {
        self.sources.iter().any(|source| source.file_bytes().is_none())
    }

    fn share_read(&self) -> Option<f64> {
        self.sources.iter().filter_map(Source::share_read).reduce(f64::min)
    }

    fn bytes_read(&self) -> u64 {
        self.only_source().map_or(u64::MAX, Source::bytes_used)
    }

    fn outputs(&mut self) -> impl Iterator<Item = (&str, &mut dyn Output)> {
        self.outputs.each()
    }

    fn is_abandoned(&self) -> bool {
        self.outputs.are_abandoned()
    }

    fn opening_notes(&self, _: &SignalEngine) -> Vec<String> {
        let mut notes = self.pipeline_file.notes(&self.graph.fused);
        notes.extend(self.outputs.notes());
        if self.graph.fused.chain.stages.is_empty() && self.args.destinations.iter().all(|to| to.stage.is_none()) {
            notes.push(format!("{} has no stages, so the input is only copied", self.args.program.name()));
        }
        notes
    }

    fn closing_notes(&self, _: &SignalEngine, _: bool) -> Vec<String> {
        self.sources.iter().flat_map(Source::notes).chain(self.notes.clone()).collect()
    }

    fn begin(&mut self, engine: &mut SignalEngine) -> Result<()> {
        let info = engine.control.info();
        let record_bytes = self.graph.fused.input().record_bytes();
        let asked =
            self.args.batch.map_or(info.slot_records * info.lanes.max(info.launch_workgroups), NonZeroUsize::get);
        let longest = self.sources.iter().map(|source| source.file_bytes().unwrap_or(u64::MAX)).fold(1, u64::max);
        self.batch_records = (asked as u64).min(longest) as usize;
        ensure!(
            self.batch_records <= MAX_BATCH_BYTES / record_bytes,
            Options,
            "a batch of {asked} records is over {} MiB: lower --batch",
            MAX_BATCH_BYTES >> 20
        );
        let batch_bytes = self.batch_records * record_bytes;
        self.records_per_read = self.batch_records * (READ_BYTES / batch_bytes).max(1);
        // The system cannot read into every kind of device memory.
        self.reads_in_place = info.backend == Backend::Cpu && batch_bytes >= LEAST_IN_PLACE_BYTES;
        Ok(())
    }

    fn read(&mut self) -> Result<Option<SignalBatch>> {
        let records = self.batch_records;
        let [source] = &mut self.sources[..] else {
            let has_more =
                !self.is_past_the_end && self.lockstep.read(&mut self.sources, self.graph.step_records(), records)?;
            return Ok(has_more.then_some(SignalBatch::InStep));
        };
        if self.reads_in_place && self.unfed.is_empty() && source.can_read_in_place(records) {
            return Ok(Some(SignalBatch::InFile(records)));
        }
        if self.unfed.is_empty() {
            self.unfed = 0..source.read(self.records_per_read)?.len();
        }
        let batch = self.unfed.start..self.unfed.end.min(self.unfed.start + records * source.shape().record_bytes());
        self.unfed.start = batch.end;
        Ok((!batch.is_empty()).then_some(SignalBatch::Read(batch)))
    }

    fn is_silent(&mut self, wait: std::time::Duration) -> bool {
        self.unfed.is_empty() && self.sources[0].is_silent(wait)
    }

    fn has_read_ahead(&self) -> bool {
        !self.unfed.is_empty()
    }

    fn feed(&mut self, engine: &mut SignalEngine, batch: SignalBatch, run: &mut Run) -> Result<()> {
        run.count_batch()?;
        let engine = engine.running();
        let sink = |output, results: &[u8]| self.outputs.write(output, results);
        match batch {
            SignalBatch::Read(part) => engine.feed(&[&self.sources[0].last_read()[part]], sink),
            SignalBatch::InFile(records) => {
                let set = vector::chosen()?;
                engine.feed_in_place(records, |room| self.sources[0].read_in_place(set, room), sink)
            }
            SignalBatch::InStep => {
                engine.feed(&self.lockstep.batches(), sink)?;
                self.lockstep.ended().try_for_each(|source| engine.end_source(source))?;
                self.is_past_the_end = engine.is_past_the_end();
                Ok(())
            }
        }
    }

    fn drain(&mut self, engine: &mut SignalEngine) -> Result<()> {
        engine.running().drain(|output, results| self.outputs.write(output, results))
    }

    fn snapshot(&mut self, engine: &mut SignalEngine) -> Result<Option<Position>> {
        self.drain(engine)?;
        if self.lockstep.ended().next().is_some() {
            return Ok(None);
        }
        let state = engine.running().snapshot()?.to_bytes();
        Ok(Some(Position { totals: self.totals(engine), state, ..Position::default() }))
    }

    fn finish(&mut self, engine: &mut SignalEngine) -> Result<()> {
        let rest = engine.running.take().expect("a stream ends once").finish()?;
        self.notes.extend(rest.unused().map(|(name, records)| {
            format!("at least {records} records at the end of the source {name:?} were not used, because another ended first")
        }));
        (0..self.graph.outputs().len()).try_for_each(|output| self.outputs.write(output, rest.bytes(output)))
    }

    /// Damaged or interrupted input still gets the results of all its whole records.
    fn finish_early(&mut self, engine: &mut SignalEngine) -> Result<()> {
        self.finish(engine)
    }
}
