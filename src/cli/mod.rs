//! The `ringmill` command. Data goes to standard output, and everything else to standard error.

mod args;
mod bench;
mod check;
mod demo;
mod doctor;
mod init;
mod limits;
mod named;
mod probe;
mod progress;
mod run;
mod sources;
mod sql;
mod starting;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

use crate::error::{ensure, error};
use crate::{Backend, ErrorKind, Info, Profile, Result};

/// GPU stream processing through mapped rings, by a persistent kernel or a launch per batch.
#[derive(Parser)]
#[command(name = "ringmill", version)]
enum Command {
    /// Watch a live stream switch between the modes, checked and compared
    Demo(demo::Args),
    /// Run a pipeline file over a signal or a table
    Run(Box<run::FileArgs>),
    /// Run a SELECT over tables, with no pipeline file
    Sql(Box<sql::SqlArgs>),
    /// Write a first pipeline for a table, with the fields and the lateness that it has
    Init(init::Args),
    /// Check a pipeline file, and explain its stages and where they run
    Check(check::Args),
    /// Measure which mode wins on this machine, by how much and why
    Bench(Box<bench::Args>),
    /// Measure the memory paths, the caches and C-AMAT, and tune the engine to them
    Probe(probe::Args),
    /// List adapters, test their memory, and say what to do about any problem
    Doctor(doctor::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    status_of(&std::env::args_os().collect::<Vec<_>>()).into()
}

/// Runs the command that these words name, the program's name first, and gives the exit status. It is all that the
/// process is to do: it takes over signals and panics, and may exit.
pub fn status_of(words: &[OsString]) -> u8 {
    guard_panics();
    let command = match Command::try_parse_from(words) {
        Ok(command) => command,
        // The parser quotes what it was given, among its own colours.
        Err(mistake)
            if mistake.use_stderr() && words.iter().any(|word| printable(word.display()) != word.to_string_lossy()) =>
        {
            tell(mistake.to_string().trim_end());
            return 2;
        }
        Err(mistake) if is_stray_file(&mistake) => {
            tell(mistake.to_string().trim_end());
            tell("\nTo read several files as one stream, name their folder, or put the glob in quotes: 'data/*.csv'");
            return 2;
        }
        Err(other) => other.exit(),
    };
    let outcome = match command {
        Command::Demo(args) => demo::main(&args),
        Command::Bench(args) => bench::main(&args, &words[1..]),
        Command::Run(args) => run::main(*args),
        Command::Sql(args) => sql::main(*args),
        Command::Probe(args) => probe::main(&args),
        Command::Init(args) => init::main(&args),
        Command::Check(args) => check::main(args),
        Command::Doctor(args) => doctor::main(&args),
    };
    let Err(error) = outcome else { return 0 };
    tell(format_args!("error: {error}"));
    if matches!(error.kind(), ErrorKind::Pipeline | ErrorKind::Options) { 2 } else { 1 }
}

/// Whether the unexpected argument is a file, as when a shell has expanded a glob.
fn is_stray_file(mistake: &clap::Error) -> bool {
    let argument = mistake.get(clap::error::ContextKind::InvalidArg);
    mistake.kind() == clap::error::ErrorKind::UnknownArgument
        && argument.is_some_and(|argument| Path::new(&argument.to_string()).is_file())
}

/// Whether a character would steer a terminal: a control, or one that reorders the text after it.
fn steers(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Names of files and columns, cells and pipelines are users' text, and must stay text. Addresses may hold secrets.
fn printable(text: impl std::fmt::Display) -> String {
    crate::io::broker::hide_secrets(&text.to_string()).replace(steers, "\u{fffd}")
}

/// A decoder that panics on a damaged file may quote it.
fn guard_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(
        move |panic| if panic.to_string().contains(steers) { tell(panic) } else { report(panic) },
    ));
}

fn warn(text: &str) {
    tell(format_args!("warning: {text}"));
}

/// A line on standard error. Nothing is left to do if that fails.
fn tell(text: impl std::fmt::Display) {
    // In one write, so that whoever waits for a line never sees half of it.
    let _ = std::io::stderr().write_all((printable(text) + "\n").as_bytes());
}

/// A line of a report on standard output, whose reader may have gone.
fn show(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{}", printable(text));
}

/// What an engine runs on, in words that cannot be mistaken.
fn describe(info: &Info) -> String {
    let plan = info.like.map_or(String::new(), |kind| format!(" with the plan for `{kind}`"));
    match info.backend {
        Backend::Cpu => "the cpu back end".into(),
        _ if info.software => format!("the gpu back end{plan}, on {}: a software adapter, not a GPU", info.adapter),
        _ => format!("the gpu back end{plan}, on {}", info.adapter),
    }
}

/// What to tell whoever runs an engine: each fallback that it took, and the profile that it goes by.
fn notes(info: &Info) -> Vec<String> {
    let used =
        |profile: &Profile| format!("tuned by the profile {}; --no-profile ignores it", profile.path().display());
    info.notes.iter().cloned().chain(info.profile.as_ref().map(used)).collect()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

/// Refuses a report's path before the work that would fill it is done.
fn check_report_path(path: &Path) -> Result<()> {
    let folder = folder_of(path);
    ensure!(
        folder.is_dir(),
        Options,
        "cannot write {}: there is no folder {}. Create it first",
        path.display(),
        folder.display()
    );
    ensure!(!path.is_dir(), Options, "cannot write {}: it is a folder. Name a file in it", path.display());
    Ok(())
}

fn check_report_paths<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let paths: Vec<_> = paths.collect();
    for (index, path) in paths.iter().enumerate() {
        check_report_path(path)?;
        ensure!(
            !paths[..index].contains(path),
            Options,
            "two reports would go to {}: name a file for each",
            path.display()
        );
    }
    Ok(())
}

/// Writes a file, or standard output for `-`.
fn write_report(path: &Path, contents: &[u8]) -> Result<()> {
    let written =
        if path.as_os_str() == "-" { std::io::stdout().write_all(contents) } else { std::fs::write(path, contents) };
    match written {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(crate::io::failed("write", path.display(), cause))
        }
        _ => Ok(()),
    }
}

fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value)
        .map_err(|cause| error!(Io, "cannot write {}: {cause}", path.display()).caused_by(cause))?;
    write_report(path, (json + "\n").as_bytes())
}
