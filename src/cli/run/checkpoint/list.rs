//! The files of a folder or a glob. A checkpoint depends only on those that have been begun, so more may follow.

use super::saved::Fingerprint;
use super::tracked::Tracked;
use crate::Result;
use crate::error::{ensure, error};
use crate::io::ListedFile;

/// The role of a fingerprint whose size counts those that follow it. Each of them has its file's name as its role.
const LIST: &str = "a list of files";

pub struct TrackedList {
    files: Vec<ListedFile>,
    format: String,
    /// The files that have been read to their ends, and the sum of their sizes.
    done: Vec<Fingerprint>,
    done_bytes: u64,
    /// Only this one is held open.
    current: Option<Tracked>,
}

impl TrackedList {
    pub fn new(files: &[ListedFile], format: String) -> Self {
        Self { files: files.into(), format, done: Vec::new(), done_bytes: 0, current: None }
    }

    fn begun(&self) -> usize {
        self.done.len() + usize::from(self.current.is_some())
    }

    pub fn has_unread_files(&self) -> bool {
        self.begun() < self.files.len()
    }

    /// The offset at which the next file begins, if all are put end to end.
    fn begun_bytes(&self) -> u64 {
        self.done_bytes + self.current.as_ref().map_or(0, |_| self.files[self.done.len()].bytes)
    }

    fn begin_next(&mut self) -> Result<&mut Tracked> {
        self.done_bytes = self.begun_bytes();
        if let Some(mut passed) = self.current.take() {
            passed.read_up_to(u64::MAX)?;
            self.done.push(passed.fingerprint);
        }
        let path = &self.files[self.done.len()].path;
        Ok(self.current.insert(Tracked::input(&path.to_string_lossy(), path, String::new())?))
    }

    /// For an input that has been read up to this offset, counted through all its files.
    pub fn read_up_to(&mut self, offset: u64) -> Result<()> {
        while self.has_unread_files() && offset > self.begun_bytes() {
            self.begin_next()?;
        }
        self.current.as_mut().map_or(Ok(()), |current| current.read_up_to(offset.saturating_sub(self.done_bytes)))
    }

    pub fn fingerprints(&self) -> impl Iterator<Item = Fingerprint> {
        let size = self.begun() as u64;
        let count = Fingerprint { role: LIST.into(), format: self.format.clone(), size, ..Fingerprint::default() };
        let current = self.current.iter().map(|current| &current.fingerprint);
        std::iter::once(count).chain(self.done.iter().chain(current).cloned())
    }

    /// Checks that the first files are those whose [fingerprints](Self::fingerprints) were saved.
    pub fn accept(&mut self, saved: &[Fingerprint]) -> Result<()> {
        let saved = saved.split_first().filter(|(count, files)| count.role == LIST && count.size == files.len() as u64);
        let (count, files) = saved.ok_or_else(|| error!(Snapshot, "its run's input was not a folder or a glob"))?;
        let format = &self.format;
        ensure!(count.format == *format, Snapshot, "in its run the input was {}, and it is {format}", count.format);
        for fingerprint in files {
            let name = &fingerprint.role;
            ensure!(self.has_unread_files(), Snapshot, "its run had read {name}, and the input now has fewer files");
            let file = self.begin_next()?;
            if file.fingerprint.size == fingerprint.size && file.begins_as(fingerprint)? {
                continue;
            }
            let now = &file.fingerprint.role;
            ensure!(now != name, Snapshot, "{name} has changed since its run read it");
            return Err(error!(
                Snapshot,
                "its run had read {name}, and now {now} comes in its place. Files that have been read must stay, and \
                 new ones must sort after them"
            ));
        }
        Ok(())
    }
}
