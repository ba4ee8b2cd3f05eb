//! The files that are read as one stream.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::limits::files::MAX_FILE_NOTES;
use super::{Listing, Origin, failed};
use crate::Result;
use crate::error::ensure;

#[derive(Clone)]
pub struct ListedFile {
    pub path: PathBuf,
    /// Its size when it was listed.
    pub bytes: u64,
}

impl ListedFile {
    pub fn new(path: PathBuf) -> Result<Self> {
        let about = path.metadata().map_err(|cause| failed("open", path.display(), cause))?;
        Ok(Self { path, bytes: about.len() })
    }
}

/// The files of a folder or a glob, in the order of their names. There is at least one.
pub struct FileList {
    pub name: String,
    pub paths: Vec<PathBuf>,
    /// What was left out, or may surprise.
    pub notes: Vec<String>,
}

/// What there is to say of the files of a list. Thousands may each have the same to say.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct FileNotes {
    kept: Vec<String>,
    left_out: usize,
}

impl FileNotes {
    pub fn add(&mut self, notes: impl IntoIterator<Item = String>) {
        for note in notes {
            if self.kept.len() < MAX_FILE_NOTES {
                self.kept.push(note);
            } else {
                self.left_out += 1;
            }
        }
    }

    /// These, and those of the file that is being read.
    pub fn and(&self, latest: Vec<String>) -> Vec<String> {
        let mut all = self.clone();
        all.add(latest);
        let rest =
            (all.left_out > 0).then(|| format!("further notes on the input's files, not shown: {}", all.left_out));
        all.kept.into_iter().chain(rest).collect()
    }
}

/// The first few paths, and how many more there are.
fn some_of(paths: &[PathBuf]) -> String {
    const SHOWN: usize = 3;
    let shown: Vec<_> = paths.iter().take(SHOWN).map(|path| path.to_string_lossy()).collect();
    shown.join(", ") + &if paths.len() > SHOWN { format!(" and {} more", paths.len() - SHOWN) } else { String::new() }
}

/// Whether two names differ only in a number, and the first has the greater one, as `10.csv` and `2.csv` do.
fn are_numbered_backwards(first: &Path, second: &Path) -> bool {
    let names = [first, second].map(|path| path.as_os_str().as_encoded_bytes());
    let shared = names[0].iter().zip(names[1]).take_while(|(a, b)| a == b).count();
    let start = names[0][..shared].iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |at| at + 1);
    let [(first, first_rest), (second, second_rest)] = names.map(|name| {
        let digits = name[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        name[start..].split_at(digits)
    });
    first_rest == second_rest && first.len() > second.len() && !second.is_empty() && !first.starts_with(b"0")
}

impl FileList {
    /// `None` for anything but a folder or a glob. A folder gives only the files that `has_format` accepts, if it has any.
    pub fn of(origin: Origin, has_format: impl Fn(&Path) -> bool) -> Result<Option<Self>> {
        match origin {
            Origin::Listed(listing) => Self::among(listing, has_format).map(Some),
            Origin::Path(Some(path)) => Listing::of(path)?.map(|listing| Self::among(&listing, has_format)).transpose(),
            _ => Ok(None),
        }
    }

    fn among(Listing { path, pattern, matches }: &Listing, has_format: impl Fn(&Path) -> bool) -> Result<Self> {
        let mut list = Self { paths: matches.clone(), name: pattern.name.clone(), notes: Vec::new() };
        let mut reasons = Vec::new();
        // A link that leads nowhere stays, so that opening it reports the loss.
        reasons.extend(list.leave_out("what is not a regular file", |path| path.exists() && !path.is_file()));
        if pattern.is_folder && list.paths.iter().any(|path| has_format(path)) {
            reasons.extend(list.leave_out("files with other extensions", |path| !has_format(path)));
        } else if pattern.is_folder {
            ensure!(
                list.paths.windows(2).all(|pair| pair[0].extension() == pair[1].extension()),
                Options,
                "the extensions in {} do not show which files are the input ({}): choose them with a glob, as in '{}'",
                list.name,
                some_of(&list.paths),
                path.join("*").display()
            );
        }
        reasons.extend(list.leave_out("empty files", |path| path.metadata().is_ok_and(|about| about.len() == 0)));
        let repeats = list.repeating_links();
        reasons.extend(list.leave_out("links to its other files", |path| repeats.contains(path)));
        ensure!(
            !list.paths.is_empty(),
            Io,
            "{} has no file to read: check the name{}",
            list.name,
            reasons.iter().map(|reason| format!(". It was read without {reason}")).collect::<String>()
        );
        let name = &list.name;
        list.notes.extend(reasons.iter().map(|reason| format!("{name} was read without {reason}")));
        list.notes.extend(list.paths.windows(2).find(|pair| are_numbered_backwards(&pair[0], &pair[1])).map(|pair| {
            format!(
                "files are read in the order of their names, so {} comes before {}: pad the numbers with zeros to change that",
                pair[0].display(),
                pair[1].display()
            )
        }));
        Ok(list)
    }

    /// Returns the words for what was left out, if anything was.
    fn leave_out(&mut self, what: &str, is_left_out: impl Fn(&Path) -> bool) -> Option<String> {
        let left_out: Vec<_> = self.paths.extract_if(.., |path| is_left_out(path)).collect();
        (!left_out.is_empty()).then(|| format!("{what}: {}", some_of(&left_out)))
    }

    /// Links such as `latest.csv`, through which a file would be read twice.
    fn repeating_links(&self) -> HashSet<PathBuf> {
        let (links, files): (Vec<_>, Vec<_>) = self.paths.iter().partition(|path| path.is_symlink());
        if links.is_empty() {
            return HashSet::new();
        }
        let mut seen: HashSet<_> = files.iter().filter_map(|path| path.canonicalize().ok()).collect();
        links.into_iter().filter(|link| link.canonicalize().is_ok_and(|target| !seen.insert(target))).cloned().collect()
    }
}
