//! What a run needs from each kind of stream. The run itself is in `driver.rs`.

use std::path::Path;
use std::time::Duration;

use super::checkpoint::Position;
use super::output::{Output, is_file};
use super::report::Run;
use super::totals::Totals;
use crate::io::ListedFile;
use crate::{Control, Error, Result};

/// The files that the input consists of, for a checkpoint to recognise.
pub struct InputFiles<'a> {
    pub streamed: StreamedFiles<'a>,
    /// Files that count in full, such as metadata.
    pub whole: Vec<&'a Path>,
}

/// The files of which a checkpoint depends only on what has been read, with the name of their format.
pub enum StreamedFiles<'a> {
    None,
    One(&'a Path, String),
    /// Those of a folder or a glob.
    List(&'a [ListedFile], String),
}

/// A pipeline together with its open input and its outputs.
///
/// The driver opens or restores an engine, calls `begin`, and then alternates `read` and `feed`. When the input
/// ends it calls `drain`, and then `finish`, `finish_early` or `snapshot`.
pub trait Job {
    /// What runs the pipeline.
    type Engine;
    /// What `read` hands to `feed`.
    type Batch;

    /// Ends the sentence that says which results an interrupted run has written.
    const INTERRUPTION_PROVISO: &str = "";
    /// Whether, on live input, the files that the pipeline names may change under a run.
    const REREADS_FILES: bool = false;

    fn open(&mut self) -> Result<Self::Engine>;

    /// Opens an engine with the state in a checkpoint, and moves the input to where the checkpoint was taken.
    fn restore(&mut self, position: &Position) -> Result<Self::Engine>;

    /// That of each kernel. The others follow the mode of the first.
    fn controls(engine: &Self::Engine) -> Vec<&Control>;

    /// What this process has counted so far.
    fn totals(&self, engine: &Self::Engine) -> Totals;

    /// Points an error at the part of the pipeline file that it is about.
    fn locate(&self, error: Error) -> Error;

    fn input_files(&self) -> InputFiles<'_>;

    /// Whether a read may wait for as long as a pipe's writer or a sender likes.
    fn is_live(&self) -> bool;

    /// How much of a regular file has been read, from 0 to 1.
    fn share_read(&self) -> Option<f64>;

    /// How much of the input the batches so far depend on.
    fn bytes_read(&self) -> u64;

    /// Each output with the words that name it, always in the same order.
    fn outputs(&mut self) -> impl Iterator<Item = (&str, &mut dyn Output)>;

    /// The outputs that a checkpoint can cut back.
    fn regular_files(&mut self) -> impl Iterator<Item = (&str, &mut dyn Output)> {
        self.outputs().filter(|(_, output)| is_file(output.path()))
    }

    /// Whether the program that was reading the results has gone.
    fn is_abandoned(&self) -> bool;

    /// What to tell the user before the first batch.
    fn opening_notes(&self, engine: &Self::Engine) -> Vec<String>;

    /// What to tell the user after the last batch. `was_empty` means that the run succeeded without any record.
    fn closing_notes(&self, engine: &Self::Engine, was_empty: bool) -> Vec<String>;

    fn begin(&mut self, engine: &mut Self::Engine) -> Result<()>;

    /// The next batch, or `None` at the end of the input.
    fn read(&mut self) -> Result<Option<Self::Batch>>;

    /// Waits for this long at most, and returns whether `read` would still have to wait. A job whose `read` gives empty
    /// batches in silence does not need it.
    fn is_silent(&mut self, _wait: Duration) -> bool {
        false
    }

    /// Whether the next batch is in memory already, so that `read` will not touch the input.
    fn has_read_ahead(&self) -> bool {
        false
    }

    /// Sends a batch, and writes whatever results come back meanwhile. It calls [`Run::count_batch`] first, unless
    /// there is nothing to send.
    fn feed(&mut self, engine: &mut Self::Engine, batch: Self::Batch, run: &mut Run) -> Result<()>;

    /// Waits for the results of all that was sent, and writes them.
    fn drain(&mut self, engine: &mut Self::Engine) -> Result<()>;

    /// Whether the job is holding something back that a `drain` and a `release` would let go of.
    fn needs_draining(&self) -> bool {
        false
    }

    /// Writes what had to wait until every earlier result was in.
    fn release(&mut self) -> Result<()> {
        Ok(())
    }

    /// Drains the engine and returns where the job stands, or `None` if no run could resume from here.
    fn snapshot(&mut self, engine: &mut Self::Engine) -> Result<Option<Position>>;

    /// Writes what the stages were holding back, once the whole input has been sent.
    fn finish(&mut self, engine: &mut Self::Engine) -> Result<()>;

    /// The same after damaged or interrupted input, for as much as would not mislead.
    fn finish_early(&mut self, engine: &mut Self::Engine) -> Result<()>;

    /// Gives the run what only the job knows of its end.
    fn report(&mut self, _: &Self::Engine, _: &mut Run) {}
}
