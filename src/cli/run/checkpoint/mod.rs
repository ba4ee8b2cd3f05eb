//! Checkpoints. The outputs are synced to disk first, and the record of their lengths after them. So a run that
//! resumes can always cut the outputs back to those lengths and go on. What a broker is given cannot be cut back, so
//! it is saved first, and published after that.

mod folder;
mod list;
mod outboxes;
mod saved;
mod tracked;

pub use list::TrackedList;
pub use saved::Position;
pub use tracked::Tracked;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::input::Inputs;
use super::output::is_file;
use super::totals::Totals;
use super::{Args, BAD_ROWS, LATE};
use crate::cli::limits::WORK_PER_SAVE;
use crate::cli::sources::GivenInput;
use crate::cli::warn;
use crate::error::{ensure, error};
use crate::io::Remote;
use crate::io::broker::{Place, Subscription};
use crate::io::limits::brokers::OUTBOX_BYTES;
use crate::{Error, ErrorKind, Result};
use folder::Folder;
use outboxes::Outboxes;
use saved::{Fingerprint, Saved};

/// Refuses what cannot be read twice or cut back, before anything waits for it. Those that are `streamed` may be
/// live, unlike the `fixed` files. Among the outputs, `None` is standard output.
pub fn check(args: &Args, fixed: &[&Path], streamed: &[GivenInput], outputs: &[(&str, Option<&Path>)]) -> Result<()> {
    let Some(folder) = &args.checkpoint else { return Ok(()) };
    let is_device = |path: &Path| path.exists() && !path.is_file() && !path.is_dir();
    ensure!(
        !fixed.iter().copied().any(is_device),
        Options,
        "--checkpoint needs the pipeline, the files that it names and any further sources to be regular files: save them"
    );
    let is_redirected =
        || same_file::Handle::stdin().and_then(|input| input.as_file().metadata()).is_ok_and(|about| about.is_file());
    ensure!(
        !streamed.iter().any(GivenInput::is_standard_input) || !is_redirected(),
        Options,
        "after a restart, --checkpoint takes all of standard input as new, and that is a file: give -i FILE"
    );
    // Live input is not given again byte for byte, so its results need not be either.
    let is_live = streamed.iter().any(|input| input.path().is_none_or(is_device));
    for &(role, path) in outputs {
        ensure!(
            is_live || is_file(path) || path.is_some_and(Remote::is_broker),
            Options,
            "--checkpoint has to cut {role} back after a crash: send it to a regular file, or to a broker"
        );
    }
    let name = folder.display();
    ensure!(folder.is_dir() || !folder.exists(), Options, "{name} is not a folder: give --checkpoint a folder");
    Ok(())
}

/// The files in the folder that a run may write over, if it is there yet.
pub fn files(args: &Args) -> Vec<PathBuf> {
    let folders = args.checkpoint.iter().filter(|folder| folder.is_dir());
    folders.flat_map(|folder| folder::FILES.map(|name| folder.join(name))).collect()
}

/// The input that holds the records.
pub enum Streamed {
    Live,
    /// The files of several sources, which are among those that count in full.
    Whole,
    File(Tracked),
    List(TrackedList),
}

pub struct Checkpoints {
    folder: Folder,
    every: Duration,
    saved_at: Instant,
    /// How long the last one took to write.
    cost: Duration,
    /// Whether the run is being stopped, to go on later.
    pub is_stopping: bool,
    pipeline: u32,
    /// The last is the one that is streamed, unless that is live or a list.
    inputs: Vec<Tracked>,
    list: Option<TrackedList>,
    is_live: bool,
    subscriptions: Vec<Subscription>,
    /// Where an earlier run left off in the stream of each.
    pub places: Vec<Place>,
    /// The regular files.
    outputs: Vec<Tracked>,
    /// For each of those, its length at the checkpoint, unless the checkpoint's run did not have it.
    lengths: Vec<Option<u64>>,
    pub outboxes: Outboxes,
    /// Where an earlier run left off.
    pub resumed: Option<Position>,
    pub saves: u64,
}

impl Checkpoints {
    /// Takes the folder, and checks any checkpoint in it against the files. `read_whole` are those that the
    /// pipeline, or the input, names.
    pub fn open(
        args: &Args,
        folder: &Path,
        read_whole: &[&Path],
        inputs: &Inputs,
        streamed: Streamed,
        outputs: Vec<Tracked>,
        brokers: Vec<(String, Remote)>,
    ) -> Result<Self> {
        let whole = |path: &&Path| Tracked::whole("a file that the run reads", path);
        let is_live = matches!(streamed, Streamed::Live);
        let (file, list) = match streamed {
            Streamed::Live | Streamed::Whole => (None, None),
            Streamed::File(file) => (Some(file), None),
            Streamed::List(list) => (None, Some(list)),
        };
        let mut checkpoints = Self {
            is_live,
            inputs: read_whole.iter().map(whole).chain(file.map(Ok)).collect::<Result<_>>()?,
            subscriptions: inputs.subscriptions().cloned().collect(),
            places: Vec::new(),
            list,
            pipeline: args.program.checksum()?,
            folder: Folder::open(folder)?,
            every: args.checkpoint_every,
            saved_at: Instant::now(),
            cost: Duration::ZERO,
            is_stopping: false,
            outputs,
            outboxes: Outboxes::new(brokers),
            lengths: Vec::new(),
            resumed: None,
            saves: 0,
        };
        if let Some(bytes) = checkpoints.folder.read()? {
            let accepted = Saved::from_bytes(&bytes).and_then(|saved| checkpoints.accept(saved, &args.program.name()));
            checkpoints.resumed = Some(accepted.map_err(|error| checkpoints.refusal(error))?);
        }
        Ok(checkpoints)
    }

    /// Names the checkpoint in an error that is about it.
    pub fn refusal(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::Snapshot {
            return error;
        }
        let checkpoint = self.folder.checkpoint();
        let folder = self.folder.path.display();
        error!(
            Snapshot,
            "cannot resume from {}: {error}. Removing {folder} starts the run afresh",
            checkpoint.display()
        )
    }

    fn accept(&mut self, saved: Saved, pipeline: &str) -> Result<Position> {
        let listed = saved.inputs.get(self.inputs.len()..);
        ensure!(
            saved.pipeline == self.pipeline
                && listed.map(|listed| !listed.is_empty()) == Some(self.list.is_some())
                && saved.places.len() == self.subscriptions.len(),
            Snapshot,
            "it belongs to another pipeline than {pipeline}, or to another kind of input"
        );
        for (input, fingerprint) in self.inputs.iter_mut().zip(&saved.inputs) {
            check_format(input, fingerprint)?;
            ensure!(
                input.fingerprint.size == fingerprint.size && input.begins_as(fingerprint)?,
                Snapshot,
                "it belongs to another input: {} ({}) is not the same as it was",
                input.path.display(),
                fingerprint.role
            );
        }
        let Some(list) = &mut self.list else { return self.accept_outputs(saved) };
        list.accept(listed.unwrap_or_default())?;
        let has_grown = saved.position.is_finished && list.has_unread_files();
        ensure!(
            !has_grown || saved.outboxes.is_empty(),
            Snapshot,
            "files have been added since its run finished, and a broker cannot take back the results of that end"
        );
        let position = self.accept_outputs(saved)?;
        if has_grown { self.take_up_again(&position.state) } else { Ok(position) }
    }

    /// Goes back to where a finished run stood at the end of its input, since files have been added to that.
    fn take_up_again(&mut self, checkpoint: &[u8]) -> Result<Position> {
        self.outputs.iter_mut().for_each(Tracked::forget);
        let position = self.accept_outputs(Saved::from_bytes(checkpoint)?)?;
        self.folder.write(checkpoint).map(|()| position)
    }

    fn accept_outputs(&mut self, saved: Saved) -> Result<Position> {
        let Position { is_finished, totals, .. } = saved.position;
        self.lengths.clear();
        for Fingerprint { role, .. } in &saved.outputs {
            let is_named = self.outputs.iter().any(|output| output.fingerprint.role == *role);
            ensure!(is_named, Snapshot, "its run had {role}, which would lose rows: give it again, with the same file");
        }
        for output in &mut self.outputs {
            let role = output.fingerprint.role.clone();
            let name = output.path.display().to_string();
            let Some(fingerprint) = saved.outputs.iter().find(|fingerprint| fingerprint.role == role) else {
                let has_missed_nothing =
                    self.is_live || [(LATE, totals.late), (BAD_ROWS, totals.bad_rows)].contains(&(&role, 0));
                ensure!(
                    has_missed_nothing && !is_finished,
                    Snapshot,
                    "its run had no {} as a file: leave that out",
                    role.trim_start_matches("the ")
                );
                self.lengths.push(None);
                continue;
            };
            check_format(output, fingerprint)?;
            let has_size = !is_finished || output.path.metadata().is_ok_and(|about| about.len() == fingerprint.size);
            ensure!(has_size && output.begins_as(fingerprint)?, Snapshot, "{name} ({role}) is not as its run left it");
            output.fingerprint.size = fingerprint.size;
            self.lengths.push(Some(fingerprint.size));
        }
        self.outboxes.accept(saved.outboxes)?;
        self.places = saved.places;
        Ok(saved.position)
    }

    /// Whether the checkpoint is that of a run that reached its end.
    pub fn is_finished(&self) -> bool {
        self.resumed.as_ref().is_some_and(|position| position.is_finished)
    }

    /// The position to go on from, if there is one.
    pub fn unfinished(&self) -> Option<(&Self, &Position)> {
        self.resumed.as_ref().filter(|position| !position.is_finished).map(|position| (self, position))
    }

    /// Whether the checkpoint has messages that a broker may lack.
    pub fn has_undelivered(&self) -> bool {
        self.outboxes.saved_messages > 0
    }

    /// To be called when the outputs have been closed.
    pub fn finish(&mut self, totals: Totals) -> Result<()> {
        if self.is_stopping {
            return Ok(());
        }
        let state = if self.list.is_some() { self.folder.read()?.unwrap_or_default() } else { Vec::new() };
        self.save(
            Position { is_finished: true, totals, state, ..Position::default() },
            u64::MAX,
            &vec![true; self.outputs.len()],
        )
    }

    /// The length of each regular file among the outputs at the checkpoint; 0 if it had not been begun, and
    /// `None` if its run did not have it.
    pub fn lengths(&self) -> impl Iterator<Item = Option<u64>> {
        self.lengths.iter().copied()
    }

    /// Time spent on saving does not count, so the run gets on however large its state is.
    pub fn is_due(&self) -> bool {
        let elapsed = self.saved_at.elapsed();
        let held = self.outboxes.held_bytes();
        elapsed >= self.every || held >= OUTBOX_BYTES || (held > 0 && elapsed >= self.cost * WORK_PER_SAVE)
    }

    /// All results up to `position` must have been flushed. `are_open` says which of those files have been begun.
    pub fn save(&mut self, position: Position, bytes_read: u64, are_open: &[bool]) -> Result<()> {
        let start = Instant::now();
        self.outputs
            .iter_mut()
            .zip(are_open)
            .filter(|(_, is_open)| **is_open)
            .try_for_each(|(output, _)| output.sync())?;
        self.list.iter_mut().try_for_each(|list| list.read_up_to(bytes_read))?;
        let offsets =
            (!self.is_live && self.list.is_none()).then_some(bytes_read).into_iter().chain(std::iter::repeat(u64::MAX));
        self.inputs.iter_mut().rev().zip(offsets).try_for_each(|(input, offset)| input.read_up_to(offset))?;
        let fingerprints = |files: &[Tracked]| files.iter().map(|file| file.fingerprint.clone()).collect();
        let mut inputs: Vec<_> = fingerprints(&self.inputs);
        inputs.extend(self.list.iter().flat_map(TrackedList::fingerprints));
        let places: Vec<_> =
            self.subscriptions.iter().map(|subscription| subscription.cursor().place.clone()).collect();
        let mut saved = Saved {
            pipeline: self.pipeline,
            inputs,
            outputs: fingerprints(&self.outputs),
            position,
            // A run that had finished does not subscribe.
            places: if places.iter().all(|place| place.next > 0) { places } else { self.places.clone() },
            outboxes: self.outboxes.unsent(),
        };
        self.write(&saved)?;
        self.cost = start.elapsed();
        self.saves += 1;
        self.outboxes.release()?;
        self.saved_at = Instant::now();
        if self.is_stopping || saved.position.is_finished {
            self.deliver(&mut saved)?;
        }
        Ok(())
    }

    fn write(&self, saved: &Saved) -> Result<()> {
        let bytes = saved.to_bytes();
        self.folder.write(&bytes)?;
        tracing::debug!(records = saved.position.totals.records_in, bytes = bytes.len(), "saved a checkpoint");
        Ok(())
    }

    /// Waits for the brokers to store the messages in a run's last checkpoint, and then takes them out of it.
    fn deliver(&mut self, saved: &mut Saved) -> Result<()> {
        self.outboxes.settle()?;
        if self.outboxes.have_changed() {
            saved.outboxes = self.outboxes.unsent();
            self.write(saved)?;
        }
        let left = self.outboxes.unsent_messages();
        let kept =
            format!("the broker has yet to store {left} messages, which the next run will publish from the checkpoint");
        ensure!(left == 0 || self.is_stopping, Closed, "interrupted: {kept}");
        if left > 0 {
            warn(&kept);
        }
        Ok(())
    }
}

fn check_format(file: &Tracked, saved: &Fingerprint) -> Result<()> {
    let Fingerprint { role, format, .. } = saved;
    let now = &file.fingerprint.format;
    ensure!(format == now, Snapshot, "in its run {role} was {format}, and {} is {now}", file.path.display());
    Ok(())
}
