//! Refuses outputs that would destroy an input or each other, or that cannot be written.

use std::fs::File;
use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::Result;
use crate::cli::sources::GivenInput;
use crate::cli::{check_report_path, folder_of};
use crate::error::ensure;
use crate::io::{Listing, Remote, failed, url};

/// Links that lead nowhere are followed this far.
const MAX_LINKS: usize = 40;

#[derive(PartialEq)]
enum Identity {
    Existing(Handle),
    /// Where a file will be, with all links resolved.
    New(PathBuf),
}

/// `None` for a device or a pipe, where nothing is lost by sharing. Opening one could block, too.
fn identity(path: Option<&Path>, standard: fn() -> std::io::Result<Handle>) -> Option<Identity> {
    let Some(path) = path else {
        let is_regular = |handle: &Handle| handle.as_file().metadata().is_ok_and(|about| about.is_file());
        return standard().ok().filter(is_regular).map(Identity::Existing);
    };
    if path.exists() {
        return path.is_file().then(|| Handle::from_path(path).ok().map(Identity::Existing))?;
    }
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let path = std::iter::successors(std::path::absolute(path).ok(), follow).take(MAX_LINKS).last()?;
    Some(Identity::New(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
}

/// `files` are read besides the inputs. Each output comes with the words that name it, and `None` is standard output.
pub fn check(files: &[&Path], inputs: &[GivenInput], outputs: &[(&str, Option<&Path>)]) -> Result<()> {
    let local = inputs.iter().filter(|input| input.address().is_none()).map(GivenInput::path);
    let paths = files.iter().copied().map(Some).chain(local);
    let read: Vec<_> = paths.filter_map(|path| identity(path, Handle::stdin)).collect();
    for (index, &(option, path)) in outputs.iter().enumerate() {
        if let Some(address) = path.filter(|path| Remote::is_named(path) && option != "--stats") {
            Remote::check(address)?;
            continue;
        }
        path.map_or(Ok(()), |path| url::refuse(path, "write a file, or pipe standard output on"))?;
        path.map_or(Ok(()), check_report_path)?;
        let written = identity(path, Handle::stdout);
        ensure!(
            written.as_ref().is_none_or(|written| !read.contains(written)),
            Options,
            "{} is also an input, which writing would destroy: name another file",
            path.unwrap_or("standard output".as_ref()).display()
        );
        for &(earlier, other) in &outputs[..index] {
            let is_same =
                if written.is_some() { written == identity(other, Handle::stdout) } else { path.or(other).is_none() };
            ensure!(!is_same, Options, "{option} and {earlier} go to the same place: name another file");
        }
        path.map_or(Ok(()), check_writable)?;
    }
    inputs.iter().filter_map(|input| input.listing.as_ref()).try_for_each(|listing| check_apart(listing, outputs))
}

/// Also refuses an output that is not there yet, because the next run would read it.
fn check_apart(Listing { pattern, matches, .. }: &Listing, outputs: &[(&str, Option<&Path>)]) -> Result<()> {
    for &(option, path) in outputs {
        let is_among = match identity(path, Handle::stdout) {
            None => false,
            Some(Identity::New(target)) => path.into_iter().chain([&*target]).any(|path| pattern.would_match(path)),
            written => matches.iter().any(|input| identity(Some(input), Handle::stdin) == written),
        };
        ensure!(
            !is_among,
            Options,
            "{} ({option}) would be among the files of {}, which are the input: write it elsewhere, or give a glob that \
             leaves it out",
            path.unwrap_or("standard output".as_ref()).display(),
            pattern.name
        );
    }
    Ok(())
}

/// An output is created at its first result, which may be hours away. Nothing is changed here.
fn check_writable(path: &Path) -> Result<()> {
    let tried = match path.symlink_metadata() {
        Ok(_) if path.is_file() => File::options().write(true).open(path),
        Ok(_) => return Ok(()),
        Err(_) => tempfile::tempfile_in(folder_of(path)),
    };
    tried.map(drop).map_err(|cause| failed("create", path.display(), cause))
}
