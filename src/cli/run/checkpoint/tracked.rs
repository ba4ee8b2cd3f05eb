//! A file that a checkpoint depends on, with a checksum that grows as the run goes through it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::folder::sync_folder;
use super::saved::Fingerprint;
use crate::Result;
use crate::cli::folder_of;
use crate::cli::limits::{DIGEST_AHEAD_BYTES, DIGEST_READ_BYTES};
use crate::io::{Appendable, failed, interrupt};

pub struct Tracked {
    pub path: PathBuf,
    pub fingerprint: Fingerprint,
    /// An output's header may be rewritten, so the checksum begins after it.
    start: u64,
    /// Where it begins in an output that an earlier run has begun.
    begun_start: u64,
    /// Held once it is open, so that the file is the run's own even if it is renamed.
    file: Option<File>,
}

impl Tracked {
    pub fn input(role: &str, path: &Path, format: String) -> Result<Self> {
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (size, file) = opened.map_err(|cause| failed("read", path.display(), cause))?;
        let fingerprint = Fingerprint { role: role.into(), format, size, ..Fingerprint::default() };
        Ok(Self { path: path.into(), fingerprint, start: 0, begun_start: 0, file: Some(file) })
    }

    /// For an input that counts in full. It is not held open, since there may be thousands.
    pub fn whole(role: &str, path: &Path) -> Result<Self> {
        let mut whole = Self::input(role, path, String::new())?;
        for offset in (0..whole.fingerprint.size).step_by(DIGEST_AHEAD_BYTES as usize) {
            interrupt::check()?;
            whole.read_up_to(offset)?;
        }
        Ok(Self { file: None, ..whole })
    }

    pub fn output(role: &str, output: Appendable) -> Self {
        let fingerprint = Fingerprint { role: role.into(), format: output.format, ..Fingerprint::default() };
        Self {
            path: output.path,
            fingerprint,
            start: output.header_bytes,
            begun_start: output.begun_header_bytes,
            file: None,
        }
    }

    fn file(&mut self) -> io::Result<&File> {
        let open = || File::options().read(true).write(true).open(&self.path);
        let file = self.file.take().map_or_else(open, Ok)?;
        Ok(self.file.insert(file))
    }

    /// Extends the checksum up to this offset, or to the file's end.
    fn cover(&mut self, end: u64) -> io::Result<()> {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.fingerprint.checksum);
        let mut at = self.fingerprint.covered.max(self.start);
        let mut file = self.file()?;
        file.seek(SeekFrom::Start(at))?;
        let mut bytes = BufReader::with_capacity(DIGEST_READ_BYTES, file.take(end.saturating_sub(at)));
        while let piece @ [_, ..] = bytes.fill_buf()? {
            let length = piece.len();
            hasher.update(piece);
            bytes.consume(length);
            at += length as u64;
        }
        self.fingerprint.covered = at;
        self.fingerprint.checksum = hasher.finalize();
        Ok(())
    }

    /// For an input that has been read up to this offset.
    pub fn read_up_to(&mut self, offset: u64) -> Result<()> {
        let end = offset.saturating_add(DIGEST_AHEAD_BYTES).min(self.fingerprint.size);
        if self.fingerprint.covered >= end {
            return Ok(());
        }
        self.cover(end).map_err(|cause| failed("read", self.path.display(), cause))
    }

    /// Syncs an output that the run has opened to disk, together with its entry in its folder.
    pub fn sync(&mut self) -> Result<()> {
        let mut sync = || {
            if self.file.is_none() {
                sync_folder(folder_of(&self.path))?;
            }
            self.file()?.sync_data()?;
            self.cover(u64::MAX).map(|()| self.fingerprint.size = self.fingerprint.covered)
        };
        sync().map_err(|cause| failed("write", self.path.display(), cause))
    }

    /// Drops the checksum, so that the file can be compared with an earlier state of it.
    pub fn forget(&mut self) {
        self.fingerprint.covered = 0;
        self.fingerprint.checksum = 0;
    }

    /// Whether the file begins as it did. From then on its checksum goes on from there.
    pub fn begins_as(&mut self, saved: &Fingerprint) -> Result<bool> {
        if saved.size > 0 {
            self.start = self.begun_start;
        }
        while self.fingerprint.covered < saved.covered {
            interrupt::check()?;
            let step = self.fingerprint.covered.saturating_add(DIGEST_AHEAD_BYTES).min(saved.covered);
            match self.cover(step).and_then(|()| self.file()?.metadata()) {
                Ok(about) if about.len() >= saved.covered => {}
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                    return Err(failed("read", self.path.display(), cause));
                }
                _ => return Ok(false),
            }
        }
        Ok(self.fingerprint.checksum == saved.checksum)
    }
}
