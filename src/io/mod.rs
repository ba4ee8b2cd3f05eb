//! Files: signals and tables in and out, and pipelines.

mod appendable;
pub mod broker;
mod coding;
mod continuation;
mod declared;
pub mod duration;
mod envelope;
mod existing_signal;
mod feed;
mod file_list;
mod file_pattern;
mod format;
#[cfg(test)]
mod fuzz;
pub mod interrupt;
mod likeness;
pub mod limits;
pub mod net;
mod npy;
mod numbers;
mod piece;
pub mod pipeline_file;
mod remote;
mod samples;
mod sigmf;
mod sink;
mod source;
pub mod spectrogram;
pub mod table;
pub mod url;
mod wav;

pub use appendable::Appendable;
pub use feed::{Origin, Pipe};
pub use file_list::ListedFile;
pub use file_pattern::Listing;
pub use format::Format;
pub use remote::Remote;
pub use sink::Sink;
pub use source::Source;

use std::path::Path;

use crate::error::error;
use crate::{Error, Result};

pub fn failed(action: &str, name: impl std::fmt::Display, cause: std::io::Error) -> Error {
    error!(Io, "cannot {action} {name}: {cause}").caused_by(cause)
}

/// Reads text as editors save it: UTF-8 or UTF-16, with or without a byte order mark, with any line ends.
pub fn read_text(path: &Path) -> Result<String> {
    read_text_within(path, crate::io::limits::files::MAX_TEXT_BYTES)
}

fn read_text_within(path: &Path, most_bytes: u64) -> Result<String> {
    use std::io::Read;

    let name = path.display();
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(most_bytes + 1).read_to_end(&mut bytes));
    read.map_err(|cause| error!(Pipeline, "cannot read {name}: {cause}").caused_by(cause))?;
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).ok()
    };
    let text = match bytes[..] {
        _ if bytes.len() as u64 > most_bytes => None,
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(&bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, _, ..] => utf16(&bytes, u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok(),
    };
    let text =
        text.ok_or_else(|| error!(Pipeline, "{name} is not text of under {} MiB: save it as UTF-8", most_bytes >> 20))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}
