//! A signal through a pipeline file.

use std::num::NonZeroUsize;
use std::ops::Range;

use super::checkpoint::Position;
use super::input::Input;
use super::job::{InputFiles, Job};
use super::output::Output;
use super::report::Run;
use super::totals::Totals;
use super::{Args, OUTPUT};
use crate::cli::args::{AnyFormat, file};
use crate::error::ensure;
use crate::io::pipeline_file::PipelineFile;
use crate::io::{Format, Sink, Source};
use crate::operator::vector;
use crate::{Backend, Control, Engine, Error, Pipeline, Result, Snapshot};

/// Read at a time, unless one batch is larger.
const READ_BYTES: usize = 256 << 10;
/// Shorter batches would take too many calls to the system if each were read by itself.
const LEAST_IN_PLACE_BYTES: usize = 32 << 10;
/// A batch is held in memory whole.
const MAX_BATCH_BYTES: usize = 1 << 30;

pub struct SignalJob<'a> {
    args: &'a Args,
    pipeline_file: PipelineFile,
    pipeline: Pipeline<u8, u8>,
    source: Source,
    sink: Sink,
    /// These three depend on the engine, so `begin` sets them.
    reads_in_place: bool,
    batch_bytes: usize,
    records_per_read: usize,
    /// The part of the source's last read that has not been handed out yet.
    unfed: Range<usize>,
}

pub enum SignalBatch {
    /// This part of the source's last read.
    Read(Range<usize>),
    /// This many records, which will be read from the file straight into the ring.
    InFile(usize),
}

/// Finishing an engine consumes it, and its counters are read after that.
pub struct SignalEngine {
    running: Option<Engine<u8, u8>>,
    control: Control,
}

impl SignalEngine {
    fn new(engine: Engine<u8, u8>) -> Self {
        Self { control: engine.control().clone(), running: Some(engine) }
    }

    fn running(&mut self) -> &mut Engine<u8, u8> {
        self.running.as_mut().expect("nothing is sent after the end")
    }
}

impl<'a> SignalJob<'a> {
    pub fn new(args: &'a Args, input: &Input, pipeline_file: PipelineFile) -> Result<Self> {
        ensure!(
            args.late.is_none() && args.bad_rows.is_none(),
            Options,
            "--late and --bad-rows are for tables, and this pipeline is for a signal: leave them out"
        );
        let output_format = AnyFormat::signal(args.output_format)?;
        let input_format = AnyFormat::signal(args.source.input_format)?;
        let has_header = input_format.and_then(Format::headerless).is_none();
        let source = input.open(has_header, |origin| Source::open(origin, input_format, &pipeline_file.input))?;
        [&args.output, &args.stats].into_iter().filter_map(file).try_for_each(|path| source.check_is_not(path))?;
        let pair = Sink::pair_of_files(file(&args.output), output_format)?;
        pair.iter().flatten().try_for_each(|path| source.check_is_not(path))?;
        let pipeline = pipeline_file.build(source.shape.clone())?;
        let sink = Sink::new(file(&args.output), output_format, &pipeline, &source)?;
        Ok(Self {
            args,
            pipeline_file,
            pipeline,
            source,
            sink,
            reads_in_place: false,
            batch_bytes: 0,
            records_per_read: 0,
            unfed: 0..0,
        })
    }
}

impl Job for SignalJob<'_> {
    type Engine = SignalEngine;
    type Batch = SignalBatch;

    fn open(&mut self) -> Result<SignalEngine> {
        self.args.start(|options| options.open(&self.pipeline)).map(SignalEngine::new)
    }

    fn restore(&mut self, position: &Position) -> Result<SignalEngine> {
        let snapshot = Snapshot::from_bytes(&position.state)?;
        let engine = self.args.start(|options| options.restore(&self.pipeline, &snapshot))?;
        self.source.skip(position.totals.records_in)?;
        Ok(SignalEngine::new(engine))
    }

    fn control(engine: &SignalEngine) -> &Control {
        &engine.control
    }

    fn totals(&self, engine: &SignalEngine) -> Totals {
        Totals::of(&engine.control)
    }

    fn locate(&self, error: Error) -> Error {
        self.pipeline_file.locate(error)
    }

    fn input_files(&self) -> InputFiles<'_> {
        let (samples, others) = self.source.files.split_last().expect("--checkpoint was checked to have an input file");
        InputFiles { streamed: samples, format: self.source.format.name(), others }
    }

    fn is_live(&self) -> bool {
        self.source.file_bytes.is_none()
    }

    fn share_read(&self) -> Option<f64> {
        self.source.share_read()
    }

    fn bytes_read(&self) -> u64 {
        self.source.bytes_used()
    }

    fn outputs(&mut self) -> impl Iterator<Item = (&'static str, &mut dyn Output)> {
        std::iter::once((OUTPUT, &mut self.sink as &mut dyn Output))
    }

    fn is_abandoned(&self) -> bool {
        self.sink.is_abandoned
    }

    fn opening_notes(&self, _: &SignalEngine) -> Vec<String> {
        let mut notes = self.pipeline_file.notes(&self.pipeline);
        if let Some(rate) = self.sink.rounded_rate() {
            notes.push(format!("WAV rates are whole numbers, so the output says {rate} Hz"));
        }
        if self.pipeline.chain.stages.is_empty() {
            notes.push(format!("{} has no stages, so the input is only copied", self.args.source.pipeline.display()));
        }
        notes
    }

    fn closing_notes(&self, _: &SignalEngine, _: bool) -> Vec<String> {
        self.source.notes()
    }

    fn begin(&mut self, engine: &mut SignalEngine) -> Result<()> {
        let info = engine.control.info();
        let record_bytes = self.source.shape.record_bytes();
        let asked =
            self.args.batch.map_or(info.slot_records * info.lanes.max(info.launch_workgroups), NonZeroUsize::get);
        let batch = self.source.file_bytes.map_or(asked, |bytes| asked.min(bytes.max(1) as usize));
        ensure!(
            batch <= MAX_BATCH_BYTES / record_bytes,
            Options,
            "a batch of {asked} records is over {} MiB: lower --batch",
            MAX_BATCH_BYTES >> 20
        );
        self.batch_bytes = batch * record_bytes;
        self.records_per_read = batch * (READ_BYTES / self.batch_bytes).max(1);
        // The system cannot read into every kind of device memory.
        self.reads_in_place = info.backend == Backend::Cpu && self.batch_bytes >= LEAST_IN_PLACE_BYTES;
        Ok(())
    }

    fn read(&mut self) -> Result<Option<SignalBatch>> {
        let records = self.batch_bytes / self.source.shape.record_bytes();
        if self.reads_in_place && self.unfed.is_empty() && self.source.can_read_in_place(records) {
            return Ok(Some(SignalBatch::InFile(records)));
        }
        if self.unfed.is_empty() {
            self.unfed = 0..self.source.read(self.records_per_read)?.len();
        }
        let batch = self.unfed.start..self.unfed.end.min(self.unfed.start + self.batch_bytes);
        self.unfed.start = batch.end;
        Ok((!batch.is_empty()).then_some(SignalBatch::Read(batch)))
    }

    fn has_read_ahead(&self) -> bool {
        !self.unfed.is_empty()
    }

    fn feed(&mut self, engine: &mut SignalEngine, batch: SignalBatch, run: &mut Run) -> Result<()> {
        run.count_batch()?;
        let sink = |results: &[u8]| self.sink.write(results);
        match batch {
            SignalBatch::Read(part) => engine.running().feed(&self.source.last_read()[part], sink),
            SignalBatch::InFile(records) => {
                let set = vector::chosen()?;
                engine.running().feed_in_place(records, |room| self.source.read_in_place(set, room), sink)
            }
        }
    }

    fn drain(&mut self, engine: &mut SignalEngine) -> Result<()> {
        engine.running().drain(|results| self.sink.write(results))
    }

    fn snapshot(&mut self, engine: &mut SignalEngine) -> Result<Option<Position>> {
        self.drain(engine)?;
        let state = engine.running().snapshot()?.to_bytes();
        Ok(Some(Position { totals: self.totals(engine), state, ..Position::default() }))
    }

    fn finish(&mut self, engine: &mut SignalEngine) -> Result<()> {
        let running = engine.running.take().expect("a stream ends once");
        self.sink.write(&running.finish()?)
    }

    /// Damaged or interrupted input still gets the results of all its whole records.
    fn finish_early(&mut self, engine: &mut SignalEngine) -> Result<()> {
        self.finish(engine)
    }
}
