//! Checks that an existing file holds the table that a run writes, and finds the end of its last whole row.

mod arrows;
mod contents;
mod csv;
mod jsonl;
#[cfg(test)]
mod tests;
mod text;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use crate::Result;
use crate::io::appendable::reopen;
use crate::io::continuation::{Continuation, existing};
use crate::io::failed;
use crate::io::table::Format;
use crate::table::Schema;
use contents::Contents;

/// How the contents of a file end.
struct Ending {
    kept_bytes: u64,
    /// What its last row lacks.
    missing: &'static [u8],
    /// What its rows end in, if it is text.
    line_end: &'static [u8],
    repair: Option<String>,
}

impl Ending {
    fn at(kept_bytes: u64, repair: Option<String>) -> Self {
        Self { kept_bytes, missing: b"", line_end: b"\n", repair }
    }
}

pub struct ExistingTable {
    pub continuation: Continuation,
    pub missing: &'static [u8],
    pub line_end: &'static [u8],
    is_gzip: bool,
    /// Whether it is compressed, and has to lose its end or has lost it.
    needs_repacking: bool,
}

impl ExistingTable {
    /// `None` if there is nothing to continue. `header` is what a new file would begin with. Nothing is changed.
    pub fn inspect(path: &Path, format: Format, schema: &Schema, header: &[u8]) -> Result<Option<Self>> {
        let Some((file, found_bytes)) = existing(path)? else { return Ok(None) };
        let mut contents = Contents::new(path, file)?;
        let ending = match format {
            Format::Csv => text::ending(&mut contents, &csv::Csv::new(b',', schema, header))?,
            Format::Tsv => text::ending(&mut contents, &csv::Csv::new(b'\t', schema, header))?,
            Format::Jsonl => text::ending(&mut contents, &jsonl::Jsonl(schema))?,
            _ => arrows::ending(&mut contents, schema, header)?,
        };
        let Ending { kept_bytes, missing, line_end, repair } = ending;
        let unclosed = contents.is_cut().then(|| "its gzip data was never closed, and was packed again".into());
        let repairs = unclosed.into_iter().chain(repair).collect();
        Ok(Some(Self {
            continuation: Continuation { found_bytes, kept_bytes, repairs },
            missing,
            line_end,
            is_gzip: contents.is_gzip,
            needs_repacking: contents.is_gzip && (contents.is_cut() || kept_bytes < contents.offset),
        }))
    }

    /// Cuts the file back, and opens it at its end. In a compressed one, a new gzip member can begin there.
    pub fn reopen(&self, path: &Path) -> Result<File> {
        let Continuation { found_bytes, kept_bytes, .. } = self.continuation;
        if self.needs_repacking {
            return repack(path, kept_bytes).map_err(|cause| failed("mend", path.display(), cause));
        }
        reopen(path, &[], if self.is_gzip { found_bytes } else { kept_bytes })
    }
}

/// Compressed data cannot be cut in place. The old file stays until its replacement is on the disk.
fn repack(path: &Path, kept_bytes: u64) -> std::io::Result<File> {
    let path = path.canonicalize()?;
    let old = File::open(&path)?;
    let new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.as_file().set_permissions(old.metadata()?.permissions())?;
    let mut kept = std::io::Read::take(flate2::read::MultiGzDecoder::new(old), kept_bytes);
    let mut packer = flate2::write::GzEncoder::new(new, Default::default());
    std::io::copy(&mut kept, &mut packer)?;
    let mut new = packer.finish()?;
    new.flush()?;
    new.as_file().sync_all()?;
    Ok(new.persist(path)?)
}
