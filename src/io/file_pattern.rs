//! A folder or a glob that is given where a file's name belongs, and the files that it matches.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::failed;
use super::limits::files::MAX_INPUT_FILES;
use crate::Result;
use crate::error::{ensure, error};

/// As in a shell, a wildcard matches neither a separator nor the dot that hides a file.
const AS_IN_A_SHELL: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };
const ANY_FOLDERS: &str = "**";

pub struct FilePattern {
    /// As it was given.
    pub name: String,
    pub is_folder: bool,
    /// The folder that the pattern begins with, whose own name is taken literally. It may be empty.
    base: PathBuf,
    /// A pattern for each name below that.
    parts: Vec<Pattern>,
}

/// A folder or a glob with all that it matched, so that it is walked only once.
pub struct Listing {
    pub path: PathBuf,
    pub pattern: FilePattern,
    /// Whether they are files or not, in the order of their names.
    pub matches: Vec<PathBuf>,
}

impl Listing {
    /// `None` for the name of one file.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        let Some(pattern) = FilePattern::of(path)? else { return Ok(None) };
        Ok(Some(Self { path: path.into(), matches: pattern.matches()?, pattern }))
    }
}

fn or_current(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { ".".as_ref() } else { folder }
}

/// An entry of a folder, with the name that is matched.
fn entries(folder: &Path) -> Result<Vec<(PathBuf, String)>> {
    let named = |name: &OsStr| (folder.join(name), name.to_string_lossy().into_owned());
    let read =
        || or_current(folder).read_dir()?.map(|entry| Ok(named(&entry?.file_name()))).collect::<std::io::Result<_>>();
    read().map_err(|cause| failed("list", or_current(folder).display(), cause))
}

impl FilePattern {
    /// `None` for the name of one file, which it always is if that file exists.
    fn of(path: &Path) -> Result<Option<Self>> {
        let is_folder = path.is_dir();
        let base = path.ancestors().find(|folder| or_current(folder).is_dir()).unwrap_or(path);
        let rest = path.strip_prefix(base).unwrap_or(path);
        let has_wildcard = rest.to_string_lossy().contains(['*', '?', '[']);
        if !is_folder && (!has_wildcard || path.symlink_metadata().is_ok()) {
            return Ok(None);
        }
        let mut parts: Vec<_> = rest.iter().map(OsStr::to_string_lossy).collect();
        parts.dedup_by(|part, before| part == before && part == ANY_FOLDERS);
        if parts.last().is_none_or(|part| part == ANY_FOLDERS) {
            parts.push("*".into());
        }
        let name = path.display().to_string();
        let parts = parts.iter().map(|part| Pattern::new(part)).collect::<Result<_, _>>().map_err(|cause| {
            error!(Options, "{name} is not a file, and not a sound glob either ({}): correct it", cause.msg)
        })?;
        Ok(Some(Self { name, is_folder, base: base.into(), parts }))
    }

    fn matches(&self) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        self.walk(&self.base, &self.parts, &mut found)?;
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    /// The crate's own walk passes over names that are not Unicode, and follows links in circles.
    fn walk(&self, folder: &Path, parts: &[Pattern], found: &mut Vec<PathBuf>) -> Result<()> {
        let [part, rest @ ..] = parts else { return Ok(()) };
        let is_recursive = part.as_str() == ANY_FOLDERS;
        if is_recursive {
            self.walk(folder, rest, found)?;
        }
        for (path, _) in entries(folder)?.into_iter().filter(|(_, name)| part.matches_with(name, AS_IN_A_SHELL)) {
            if rest.is_empty() {
                found.push(path);
            } else if path.is_dir() && !(is_recursive && path.is_symlink()) {
                self.walk(&path, if is_recursive { parts } else { rest }, found)?;
            }
        }
        ensure!(
            found.len() <= MAX_INPUT_FILES,
            Options,
            "{} has over {MAX_INPUT_FILES} files, the most that one input can: run them in parts",
            self.name
        );
        Ok(())
    }

    /// Whether a file at this path would match, though it may not be there yet.
    pub fn would_match(&self, path: &Path) -> bool {
        let below_base = || {
            let folder = or_current(path.parent()?).canonicalize().ok()?;
            let base = or_current(&self.base).canonicalize().ok()?;
            Some(folder.strip_prefix(base).ok()?.join(path.file_name()?))
        };
        let whole = Pattern::new(&self.parts.iter().map(Pattern::as_str).collect::<Vec<_>>().join("/"));
        below_base()
            .zip(whole.ok())
            .is_some_and(|(path, whole)| whole.matches_with(&path.to_string_lossy(), AS_IN_A_SHELL))
    }
}
