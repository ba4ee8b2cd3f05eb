//! A run of any kind of stream: resuming, the loop over batches, checkpoints, stopping, and closing the outputs.
//!
//! One thread reads, feeds and writes, which leaves the other cores to a software kernel.

use std::path::{Path, PathBuf};

use super::checkpoint::{Checkpoints, Streamed, Tracked, TrackedList};
use super::input::Input;
use super::job::Job;
use super::output::{Output, is_file};
use super::report::Run;
use super::{Args, INPUT};
use crate::Result;
use crate::cli::warn;
use crate::error::ensure;
use crate::io::Remote;
use crate::io::interrupt::is_interrupted;
use crate::io::limits::live_input::INTERRUPT_POLL;

/// `named_files` are the files that the pipeline file names.
pub fn run<J: Job>(args: &Args, input: &Input, mut job: J, named_files: &[PathBuf]) -> Result<()> {
    let remotes = job.outputs().filter_map(|(role, output)| Some((role.to_string(), output.remote()?.clone())));
    let remotes: Vec<_> = remotes.collect();
    remotes.iter().try_for_each(|(_, remote)| input.check_is_not(remote))?;
    ensure!(
        args.brokers.message_records.is_none() || remotes.iter().any(|(_, remote)| remote.has_outbox()),
        Options,
        "--message-records needs -o nats://…: leave it out"
    );
    if args.append {
        job.outputs().try_for_each(|(_, output)| output.append())?;
    }
    let open = |folder: &PathBuf| open_checkpoints(args, folder, named_files, input, &remotes, &mut job);
    let mut checkpoints = args.checkpoint.as_ref().map(open).transpose()?;
    connect(args, input, &remotes, checkpoints.as_mut())?;
    let engine = open_engine(&mut job, checkpoints.as_ref()).map_err(|error| job.locate(error))?;
    let mut run = Run::begin(args, input, J::control(&engine), checkpoints, job.totals(&engine))?;
    if run.was_finished() {
        let totals = run.overall(job.totals(&engine));
        let undelivered = run.checkpoints.as_mut().filter(|checkpoints| checkpoints.has_undelivered());
        let outcome = undelivered.map_or(Ok(()), |checkpoints| checkpoints.finish(totals));
        return run.end(outcome, job.totals(&engine), false);
    }
    Driver { run, engine, job, saved_records: None }.run_to_end()
}

/// The outputs that a checkpoint can cut back.
fn regular_files(job: &mut impl Job) -> impl Iterator<Item = (&str, &mut dyn Output)> {
    job.outputs().filter(|(_, output)| is_file(output.path()))
}

fn open_checkpoints<J: Job>(
    args: &Args,
    folder: &Path,
    named_files: &[PathBuf],
    input: &Input,
    remotes: &[(String, Remote)],
    job: &mut J,
) -> Result<Checkpoints> {
    let outputs = regular_files(job).map(|(role, output)| Ok(Tracked::output(role, output.appendable()?)));
    let outputs = outputs.collect::<Result<_>>()?;
    let brokers = remotes.iter().filter(|(_, remote)| remote.has_outbox()).cloned().collect();
    if job.is_live() {
        let fixed_files = if J::REREADS_FILES { &[] } else { named_files };
        return Checkpoints::open(args, folder, fixed_files, input, Streamed::Live, outputs, brokers);
    }
    let files = job.input_files();
    if let Some(list) = files.list {
        let streamed = Streamed::List(TrackedList::new(list, files.format));
        return Checkpoints::open(args, folder, named_files, input, streamed, outputs, brokers);
    }
    let streamed = Streamed::File(Tracked::input(INPUT, files.streamed, files.format)?);
    Checkpoints::open(args, folder, &[named_files, files.others].concat(), input, streamed, outputs, brokers)
}

/// Connects to any broker or receiver, to go on from any checkpoint.
fn connect(
    args: &Args,
    input: &Input,
    remotes: &[(String, Remote)],
    mut checkpoints: Option<&mut Checkpoints>,
) -> Result<()> {
    if !checkpoints.as_ref().is_some_and(|checkpoints| checkpoints.resumed.as_ref().is_some_and(|at| at.is_finished)) {
        input.subscribe(checkpoints.as_ref().and_then(|checkpoints| checkpoints.place.clone()))?;
    }
    for (role, remote) in remotes {
        let saved = checkpoints.as_mut().map(|checkpoints| checkpoints.outboxes.take_resumed(role));
        remote.connect(args.brokers.message_records.map(usize::from), saved, warn)?;
    }
    Ok(())
}

/// Opens the engine, and takes it and the files to where any checkpoint has them. The outputs are changed last, so
/// that a checkpoint that is refused leaves them as they were.
fn open_engine<J: Job>(job: &mut J, checkpoints: Option<&Checkpoints>) -> Result<J::Engine> {
    let Some((checkpoints, position)) = checkpoints.and_then(Checkpoints::unfinished) else { return job.open() };
    let engine = job.restore(position).map_err(|error| checkpoints.refusal(error))?;
    for ((_, output), length) in regular_files(job).zip(checkpoints.lengths()) {
        length.map_or(Ok(()), |length| output.resume(length))?;
    }
    Ok(engine)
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
        if is_resumed && self.job.is_live() && !self.run.input.is_listener() {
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
        if self.run.args.checkpoint.is_some() && (self.run.input.is_broker() || self.run.args.append) {
            self.save_checkpoint()?;
        }
        self.run.input.announce();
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
        if self.run.input.is_cut_short() {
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
        if self.run.args.checkpoint.is_some() && !self.job.is_live() && self.job.input_files().list.is_some() {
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
        let are_open: Vec<_> = regular_files(&mut self.job).map(|(_, output)| output.is_open()).collect();
        self.run.save(position, self.job.bytes_read(), &are_open)
    }

    /// Mends existing files at once, so that the user hears of it before the first result.
    fn continue_outputs(&mut self) -> Result<()> {
        for (_, output) in regular_files(&mut self.job) {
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
