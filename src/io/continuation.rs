//! An existing output that `--append` has looked at, and will write on.

use std::fmt::Display;
use std::fs::File;
use std::path::Path;

use super::{Remote, failed};
use crate::error::{ensure, error};
use crate::{Error, Result};

pub struct Continuation {
    /// The file's size when it was looked at.
    pub found_bytes: u64,
    /// How much of its contents stays. If none does, it is begun afresh.
    pub kept_bytes: u64,
    /// What has to be done to its end, as the user is told afterwards.
    pub repairs: Vec<String>,
}

impl Continuation {
    /// For a file that has no more than the start of its header.
    pub fn afresh(found_bytes: u64) -> Self {
        Self { found_bytes, kept_bytes: 0, repairs: vec!["it had no whole header, and was begun again".into()] }
    }

    /// Cutting a file that has grown meanwhile would destroy what another process wrote.
    pub fn check_is_unchanged(&self, path: &Path) -> Result<()> {
        if path.metadata().is_ok_and(|about| about.len() == self.found_bytes) {
            return Ok(());
        }
        Err(refusal(path, "it changed while this run was starting. Stop the other program that writes it"))
    }

    pub fn note(&self, path: &Path) -> Option<String> {
        (!self.repairs.is_empty()).then(|| format!("{} was mended: {}", path.display(), self.repairs.join("; ")))
    }
}

pub fn refusal(path: &Path, why: impl Display) -> Error {
    error!(Io, "cannot append to {}: {why}", path.display())
}

/// Refuses a file that is sound, but holds something else than the run writes.
pub fn mismatch(path: &Path, what: impl Display) -> Error {
    refusal(path, format_args!("{what}. Name another file, or leave out --append to replace it"))
}

/// Whether the output is, or will be, a regular file with a name. A pipe or an address has nothing to continue.
pub fn is_named_file(path: Option<&Path>) -> Result<bool> {
    let Some(path) = path else {
        let about = same_file::Handle::stdout().and_then(|out| out.as_file().metadata());
        ensure!(
            !about.is_ok_and(|about| about.is_file() && about.len() > 0),
            Options,
            "--append cannot look into the file that standard output goes to: name it with -o, in place of >>"
        );
        return Ok(false);
    };
    Ok(!Remote::is_named(path) && (path.is_file() || !path.exists()))
}

/// The file and its size, unless it is missing or empty.
pub fn existing(path: &Path) -> Result<Option<(File, u64)>> {
    match File::open(path).and_then(|file| Ok((file.metadata()?.len(), file))) {
        Ok((bytes, file)) => Ok((bytes > 0).then_some((file, bytes))),
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(failed("read", path.display(), cause)),
    }
}
