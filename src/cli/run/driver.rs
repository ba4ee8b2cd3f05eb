//! A run of any kind of stream: resuming, the loop over batches, checkpoints, stopping, and closing the outputs.
//!
//! One thread reads, feeds and writes, which leaves the other cores to a software kernel.

use std::path::{Path, PathBuf};

use super::checkpoint::{Checkpoints, Tracked};
use super::input::Input;
use super::job::Job;
use super::report::Run;
use super::{Args, INPUT};
use crate::Result;
use crate::io::interrupt::is_interrupted;

/// `named_files` are the files that the pipeline file names.
pub fn run<J: Job>(args: &Args, input: &Input, mut job: J, named_files: &[PathBuf]) -> Result<()> {
    let checkpoints = args.checkpoint.as_ref().map(|folder| open_checkpoints(args, folder, named_files, &mut job));
    let checkpoints = checkpoints.transpose()?;
    let engine = open_engine(&mut job, checkpoints.as_ref()).map_err(|error| job.locate(error))?;
    let run = Run::begin(args, input, J::control(&engine), checkpoints, job.totals(&engine))?;
    if run.was_finished() {
        return run.end(Ok(()), job.totals(&engine), false);
    }
    Driver { run, engine, job }.run_to_end()
}

fn open_checkpoints(args: &Args, folder: &Path, named_files: &[PathBuf], job: &mut impl Job) -> Result<Checkpoints> {
    let outputs = job.outputs().map(|(role, output)| Ok(Tracked::output(role, output.appendable()?)));
    let outputs = outputs.collect::<Result<_>>()?;
    let files = job.input_files();
    let input = Tracked::input(INPUT, files.streamed, files.format)?;
    Checkpoints::open(args, folder, &[named_files, files.others].concat(), input, outputs)
}

/// Opens the engine, and takes it and the files to where any checkpoint has them. The outputs are changed last, so
/// that a checkpoint that is refused leaves them as they were.
fn open_engine<J: Job>(job: &mut J, checkpoints: Option<&Checkpoints>) -> Result<J::Engine> {
    let Some((checkpoints, position)) = checkpoints.and_then(Checkpoints::unfinished) else { return job.open() };
    let engine = job.restore(position).map_err(|error| checkpoints.refusal(error))?;
    job.outputs().zip(checkpoints.lengths()).try_for_each(|((_, output), length)| output.resume(length))?;
    Ok(engine)
}

struct Driver<'a, J: Job> {
    run: Run<'a>,
    engine: J::Engine,
    job: J,
}

impl<J: Job> Driver<'_, J> {
    fn run_to_end(mut self) -> Result<()> {
        self.run.note(self.job.opening_notes(&self.engine));
        self.run.input.announce();
        let streamed = self.stream().map_err(|error| self.job.locate(error));
        let outcome = streamed.and(self.close_outputs());
        self.tell_output_notes();
        let totals = self.job.totals(&self.engine);
        let was_empty = outcome.is_ok() && self.run.overall(totals).records_in == 0;
        self.run.note(self.job.closing_notes(&self.engine, was_empty));
        self.job.report(&self.engine, &mut self.run);
        self.run.end(outcome, totals, self.job.is_abandoned())
    }

    /// A failure of the engine or of an output ends the stream at once. After a failure of the input, the batches
    /// before it still give their results.
    fn stream(&mut self) -> Result<()> {
        self.job.begin(&mut self.engine)?;
        let reading = loop {
            // What has arrived from a pipe is nowhere else, so all of that is fed even after Ctrl-C.
            if !self.job.is_live() && is_interrupted() {
                break Ok(());
            }
            match self.job.read() {
                Ok(Some(batch)) if !self.job.is_abandoned() => self.step(batch)?,
                ending => break ending.map(drop),
            }
        };
        self.job.drain(&mut self.engine)?;
        if self.run.input.is_cut_short() {
            return self.stop_at_interrupt();
        }
        if reading.is_err() && self.run.has_begun() {
            self.job.finish_early(&mut self.engine)?;
        }
        reading?;
        self.job.finish(&mut self.engine)?;
        self.open_outputs()
    }

    fn step(&mut self, batch: J::Batch) -> Result<()> {
        self.job.feed(&mut self.engine, batch, &mut self.run)?;
        let is_caught_up = !self.job.has_read_ahead();
        // The next read may wait for long, and results must not wait with it.
        let may_wait = is_caught_up && self.job.is_live();
        if may_wait || self.job.needs_draining() {
            self.job.drain(&mut self.engine)?;
            self.job.release()?;
        }
        if may_wait {
            self.flush_outputs()?;
        }
        if self.run.is_checkpoint_due() {
            self.save_checkpoint()?;
        }
        // Batches can be tiny, so progress is shown once for each read of the input.
        if is_caught_up {
            self.tell_output_notes();
            self.run.show(self.job.share_read(), self.job.totals(&self.engine));
        }
        Ok(())
    }

    /// Always fails, at best with the error that says how far the run came.
    fn stop_at_interrupt(&mut self) -> Result<()> {
        if self.run.args.checkpoint.is_some() {
            self.save_checkpoint()?;
        } else if self.run.has_begun() {
            self.job.finish_early(&mut self.engine)?;
        }
        if self.run.has_begun() {
            self.open_outputs()?;
        }
        Err(self.run.interruption(self.job.totals(&self.engine), J::INTERRUPTION_PROVISO))
    }

    fn save_checkpoint(&mut self) -> Result<()> {
        let Some(position) = self.job.snapshot(&mut self.engine)? else { return Ok(()) };
        self.flush_outputs()?;
        let are_open: Vec<_> = self.job.outputs().map(|(_, output)| output.is_open()).collect();
        self.run.save(position, self.job.bytes_read(), &are_open)
    }

    fn open_outputs(&mut self) -> Result<()> {
        self.job.outputs().try_for_each(|(_, output)| output.open())
    }

    fn flush_outputs(&mut self) -> Result<()> {
        self.job.outputs().try_for_each(|(_, output)| output.flush())
    }

    /// Closes every output even if one fails, and returns the first failure.
    fn close_outputs(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        for (_, output) in self.job.outputs() {
            outcome = outcome.and(output.close());
        }
        outcome
    }

    fn tell_output_notes(&mut self) {
        self.run.note(self.job.outputs().filter_map(|(_, output)| output.note()));
    }
}
