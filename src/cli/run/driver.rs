//! A run of any kind of stream: the loop over batches, checkpoints, stopping, and closing the outputs.
//!
//! One thread reads, feeds and writes, which leaves the other cores to a software kernel.

use std::path::PathBuf;

use super::checkpoint::Checkpoints;
use super::input::{Input, Inputs};
use super::job::{Job, StreamedFiles};
use super::report::Run;
use super::{Args, setup};
use crate::Result;
use crate::io::Remote;
use crate::io::interrupt::is_interrupted;
use crate::io::limits::live_input::INTERRUPT_POLL;

/// `named_files` are the files that the pipeline file names.
pub fn run<J: Job>(args: &Args, inputs: &Inputs, mut job: J, named_files: &[PathBuf]) -> Result<()> {
    let (engine, checkpoints) = setup::open(args, inputs, &mut job, named_files)?;
    let mut run = Run::begin(args, inputs, &J::controls(&engine), checkpoints, job.totals(&engine))?;
    if run.was_finished() {
        let totals = run.overall(job.totals(&engine));
        let undelivered = run.checkpoints.as_mut().filter(|checkpoints| checkpoints.has_undelivered());
        let outcome = undelivered.map_or(Ok(()), |checkpoints| checkpoints.finish(totals));
        return run.end(outcome, job.totals(&engine), false);
    }
    Driver { run, engine, job, saved_records: None }.run_to_end()
}

struct Driver<'a, J: Job> {
    run: Run<'a>,
    engine: J::Engine,
    job: J,
    /// The records in and out at this process's last checkpoint.
    saved_records: Option<(u64, u64)>,
}

impl<J: Job> Driver<'_, J> {
    fn run_to_end(mut self) -> Result<()> {
        self.run.note(self.job.opening_notes(&self.engine));
        let is_resumed = self.run.checkpoints.as_ref().is_some_and(|checkpoints| checkpoints.resumed.is_some());
        if is_resumed && self.job.is_live() && !self.run.inputs.have_listener() {
            self.run.note(["all that the pipe brings is taken as new input".into()]);
        }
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
        if self.run.args.append {
            self.continue_outputs()?;
        }
        // Without it, a run that is killed at once would not know where in the stream, or in its outputs, it had begun.
        if self.run.args.checkpoint.is_some() && (self.run.inputs.iter().any(Input::is_broker) || self.run.args.append)
        {
            self.save_checkpoint()?;
        }
        self.run.inputs.iter().for_each(Input::announce);
        let reading = loop {
            // What has arrived from a pipe is nowhere else, so all of that is fed even after Ctrl-C.
            if !self.job.is_live() && is_interrupted() {
                break Ok(());
            }
            if self.run.args.checkpoint.is_some() && self.job.is_silent(INTERRUPT_POLL) {
                self.save_checkpoint_if_due()?;
                continue;
            }
            match self.job.read() {
                Ok(Some(batch)) if !self.job.is_abandoned() => self.step(batch)?,
                ending => break ending.map(drop),
            }
        };
        self.job.drain(&mut self.engine)?;
        if self.run.inputs.are_cut_short() {
            return self.stop_at_interrupt();
        }
        // Live input goes on after a restart, so Ctrl-C or a failure is not its end.
        if let Some(checkpoints) = self.run.checkpoints.as_mut().filter(|_| self.job.is_live()) {
            if self.job.is_abandoned() {
                // The last batch that was read has not been fed, so the last checkpoint stands.
                checkpoints.is_stopping = true;
                return reading;
            } else if is_interrupted() || reading.is_err() {
                if reading.is_ok() && self.run.has_begun() {
                    self.open_outputs()?;
                }
                return reading.and(self.save_last_checkpoint());
            }
        }
        if reading.is_err() && self.run.has_begun() {
            self.job.finish_early(&mut self.engine)?;
        }
        reading?;
        // If files are added later, the run goes on from here, before the last windows were closed.
        if self.run.args.checkpoint.is_some() && matches!(self.job.input_files().streamed, StreamedFiles::List(..)) {
            self.save_checkpoint()?;
        }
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
        // The place in live input is known only for all that has been read.
        if is_caught_up || !self.job.is_live() {
            self.save_checkpoint_if_due()?;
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
            self.save_last_checkpoint()?;
        } else if self.run.has_begun() {
            self.job.finish_early(&mut self.engine)?;
        }
        if self.run.has_begun() {
            self.open_outputs()?;
        }
        Err(self.run.interruption(self.job.totals(&self.engine), J::INTERRUPTION_PROVISO))
    }

    fn records(&self) -> (u64, u64) {
        let totals = self.job.totals(&self.engine);
        (totals.records_in, totals.records_out)
    }

    /// In a long silence, nothing is saved twice.
    fn save_checkpoint_if_due(&mut self) -> Result<()> {
        let has_news = |checkpoints: &Checkpoints| {
            self.saved_records != Some(self.records()) || checkpoints.outboxes.have_changed()
        };
        if self.run.is_checkpoint_due() && self.run.checkpoints.as_ref().is_some_and(has_news) {
            self.save_checkpoint()?;
        }
        Ok(())
    }

    fn save_last_checkpoint(&mut self) -> Result<()> {
        self.run.checkpoints.iter_mut().for_each(|checkpoints| checkpoints.is_stopping = true);
        self.save_checkpoint()
    }

    fn save_checkpoint(&mut self) -> Result<()> {
        let Some(position) = self.job.snapshot(&mut self.engine)? else { return Ok(()) };
        self.flush_outputs()?;
        self.saved_records = Some(self.records());
        let are_open: Vec<_> = self.job.regular_files().map(|(_, output)| output.is_open()).collect();
        self.run.save(position, self.job.bytes_read(), &are_open)
    }

    /// Mends existing files at once, so that the user hears of it before the first result.
    fn continue_outputs(&mut self) -> Result<()> {
        for (_, output) in self.job.regular_files() {
            output.open().and_then(|()| output.flush())?;
            self.run.note(output.mended());
        }
        Ok(())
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
            // A checkpoint sees to its own messages.
            let remote = output.remote().filter(|remote| !remote.has_outbox() || self.run.checkpoints.is_none());
            outcome = outcome.and(remote.map_or(Ok(()), Remote::close));
        }
        outcome
    }

    fn tell_output_notes(&mut self) {
        self.run.note(self.job.outputs().filter_map(|(_, output)| output.note()));
    }
}
