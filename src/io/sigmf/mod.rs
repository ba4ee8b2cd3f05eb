//! SigMF recordings: samples in one file, described by JSON in another.

mod read;
mod write;

pub use read::open;
pub use write::{Description, output_files};

use std::path::{Path, PathBuf};

const METADATA: &str = "sigmf-meta";
const DATA: &str = "sigmf-data";

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

pub fn is_metadata(path: &Path) -> bool {
    has_extension(path, METADATA)
}

/// Whether there is a recording that the path names, perhaps by its stem.
pub fn has_metadata(path: &Path) -> bool {
    part(path, METADATA).is_file()
}

/// One file of the recording that either file, or their common stem, names.
fn part(path: &Path, wanted: &str) -> PathBuf {
    let is_upper_case = path.extension().is_some_and(|extension| extension.as_encoded_bytes().starts_with(b"S"));
    match (has_extension(path, wanted), has_extension(path, METADATA) || has_extension(path, DATA)) {
        (true, _) => path.to_owned(),
        (false, true) if is_upper_case => path.with_extension(wanted.to_uppercase()),
        (false, true) => path.with_extension(wanted),
        (false, false) => path.with_added_extension(wanted),
    }
}
