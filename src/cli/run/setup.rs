//! What a run does before its first batch: it opens its checkpoints, its connections and its engine.

use std::path::{Path, PathBuf};

use super::checkpoint::{Checkpoints, Streamed, Tracked, TrackedList};
use super::input::Inputs;
use super::job::{InputFiles, Job, StreamedFiles};
use super::{Args, INPUT};
use crate::Result;
use crate::cli::warn;
use crate::error::ensure;
use crate::io::Remote;

/// An output that is an address, with the words that name it.
type NamedRemote = (String, Remote);

/// `named_files` are the files that the pipeline file names.
pub fn open<J: Job>(
    args: &Args,
    inputs: &Inputs,
    job: &mut J,
    named_files: &[PathBuf],
) -> Result<(J::Engine, Option<Checkpoints>)> {
    let remotes = job.outputs().filter_map(|(role, output)| Some((role.to_string(), output.remote()?.clone())));
    let remotes: Vec<_> = remotes.collect();
    remotes.iter().try_for_each(|(_, remote)| inputs.check_are_not(remote))?;
    ensure!(
        args.brokers.message_records.is_none() || remotes.iter().any(|(_, remote)| remote.has_outbox()),
        Options,
        "--message-records needs -o nats://…: leave it out"
    );
    if args.append {
        job.outputs().try_for_each(|(_, output)| output.append())?;
    }
    let open = |folder: &PathBuf| open_checkpoints(args, folder, named_files, inputs, &remotes, job);
    let mut checkpoints = args.checkpoint.as_ref().map(open).transpose()?;
    connect(args, inputs, &remotes, checkpoints.as_mut())?;
    let engine = open_engine(job, checkpoints.as_ref()).map_err(|error| job.locate(error))?;
    Ok((engine, checkpoints))
}

fn open_checkpoints<J: Job>(
    args: &Args,
    folder: &Path,
    named_files: &[PathBuf],
    inputs: &Inputs,
    remotes: &[NamedRemote],
    job: &mut J,
) -> Result<Checkpoints> {
    let outputs = job.regular_files().map(|(role, output)| Ok(Tracked::output(role, output.appendable()?)));
    let outputs = outputs.collect::<Result<_>>()?;
    let brokers = remotes.iter().filter(|(_, remote)| remote.has_outbox()).cloned().collect();
    let fixed_files = if J::REREADS_FILES && job.is_live() { &[] } else { named_files };
    let InputFiles { streamed, whole } = job.input_files();
    let whole: Vec<_> = fixed_files.iter().map(PathBuf::as_path).chain(whole).collect();
    let streamed = match streamed {
        StreamedFiles::None if job.is_live() => Streamed::Live,
        StreamedFiles::None => Streamed::Whole,
        StreamedFiles::One(path, format) => Streamed::File(Tracked::input(INPUT, path, format)?),
        StreamedFiles::List(files, format) => Streamed::List(TrackedList::new(files, format)),
    };
    Checkpoints::open(args, folder, &whole, inputs, streamed, outputs, brokers)
}

/// Connects to any broker or receiver, to go on from any checkpoint.
fn connect(
    args: &Args,
    inputs: &Inputs,
    remotes: &[NamedRemote],
    mut checkpoints: Option<&mut Checkpoints>,
) -> Result<()> {
    if !checkpoints.as_deref().is_some_and(Checkpoints::is_finished) {
        let places = checkpoints.as_ref().map_or(&[][..], |checkpoints| &checkpoints.places);
        inputs.subscribe(places, args.brokers.skip_backlog)?;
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
    for ((_, output), length) in job.regular_files().zip(checkpoints.lengths()) {
        length.map_or(Ok(()), |length| output.resume(length))?;
    }
    Ok(engine)
}
