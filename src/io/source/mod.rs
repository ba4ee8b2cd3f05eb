//! Reads a signal in constant memory, from one input or from several files in turn.

mod file;

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::declared::Declared;
use super::feed::Origin;
use super::file_list::{FileList, FileNotes, ListedFile};
use super::format::{Format, describe};
use super::{interrupt, sigmf};
use crate::error::ensure;
use crate::operator::vector::InstructionSet;
use crate::{Result, Shape};
use file::SourceFile;

pub struct Source {
    current: SourceFile,
    list: Option<List>,
}

/// The recordings of a folder or a glob, of which only the current one is open.
struct List {
    recordings: Vec<Recording>,
    index: usize,
    files: Vec<ListedFile>,
    /// The format of the first recording, and the speakers that all of them name, or 0.
    first_format: Format,
    channel_mask: u32,
    /// The format that was named.
    format: Option<Format>,
    declared: Declared,
    notes: FileNotes,
}

struct Recording {
    path: PathBuf,
    records: u64,
    /// Where its file of samples lies, if all the files are put end to end.
    bytes: Range<u64>,
}

fn can_be_read(path: &Path) -> bool {
    Format::choose(None, Some(path), "").is_ok_and(|format| format != Some(Format::Png))
}

/// Leaves one name for each SigMF recording: that of its metadata, or that of its samples if they are to be read raw.
fn join_pairs(paths: &mut Vec<PathBuf>, format: Option<Format>, declared: &Declared) -> Result<()> {
    let mut dropped = HashSet::new();
    for path in paths.iter().filter(|path| sigmf::is_metadata(path)) {
        if format.is_none_or(|format| format == Format::Sigmf) {
            dropped.extend(Some(sigmf::open(Some(path), declared)?.data).filter(|data| !sigmf::is_metadata(data)));
        } else if paths.binary_search(&sigmf::output_files(Some(path))?[0]).is_ok() {
            dropped.insert(path.clone());
        }
    }
    paths.retain(|path| !dropped.contains(path));
    Ok(())
}

fn check_shape(file: &SourceFile, path: &Path, expected: &Shape, first: &Path) -> Result<()> {
    ensure!(
        file.shape == *expected,
        Io,
        "{} holds {}, but {} holds {}, so they are not one stream: convert one, or run them apart",
        path.display(),
        describe(&file.shape),
        first.display(),
        describe(expected)
    );
    Ok(())
}

impl Source {
    /// Opens the input, and reads its header if it has one. Of several files, every header is checked.
    pub fn open(origin: Origin, format: Option<Format>, declared: &Declared) -> Result<Self> {
        let is_stem = |path: &Path| format == Some(Format::Sigmf) && sigmf::has_metadata(path);
        let list = if origin.path().is_some_and(is_stem) { None } else { FileList::of(origin, can_be_read)? };
        match list {
            Some(list) => Self::of_list(list, format, declared),
            None => Ok(Self { current: SourceFile::open(origin, format, declared)?, list: None }),
        }
    }

    fn of_list(
        FileList { mut paths, notes: remarks, .. }: FileList,
        format: Option<Format>,
        declared: &Declared,
    ) -> Result<Self> {
        join_pairs(&mut paths, format, declared)?;
        let open = |path: &Path| SourceFile::open(Origin::Path(Some(path)), format, declared);
        let current = open(&paths[0])?;
        let mut notes = FileNotes::default();
        notes.add(remarks);
        let mut list = List {
            recordings: Vec::new(),
            index: 0,
            files: Vec::new(),
            first_format: current.format,
            channel_mask: current.channel_mask,
            format,
            declared: *declared,
            notes,
        };
        let mut bytes = 0..0;
        for path in &paths {
            interrupt::check()?;
            let file = open(path)?;
            ensure!(
                file.file_bytes.is_some(),
                Io,
                "the samples of {} are not in a regular file: save them",
                path.display()
            );
            check_shape(&file, path, &current.shape, &paths[0])?;
            if file.channel_mask != list.channel_mask {
                list.channel_mask = 0;
            }
            for part in &file.files {
                let part = ListedFile::new(part.clone())?;
                bytes = bytes.end..bytes.end + part.bytes;
                list.files.push(part);
            }
            list.recordings.push(Recording {
                path: path.clone(),
                records: file.count_records()?,
                bytes: bytes.clone(),
            });
        }
        Ok(Self { current, list: Some(list) })
    }

    pub fn shape(&self) -> &Shape {
        &self.current.shape
    }

    /// That of the first file.
    pub fn format(&self) -> Format {
        self.list.as_ref().map_or(self.current.format, |list| list.first_format)
    }

    /// The speakers that a WAV file's channels are for, or 0.
    pub fn channel_mask(&self) -> u32 {
        self.list.as_ref().map_or(self.current.channel_mask, |list| list.channel_mask)
    }

    /// The size of its regular files. Reading anything else may block for as long as its writer likes.
    pub fn file_bytes(&self) -> Option<u64> {
        let last = self.list.as_ref().and_then(|list| list.recordings.last());
        last.map_or(self.current.file_bytes, |last| Some(last.bytes.end))
    }

    /// The files that it consists of. Unless it is a list, the last has the samples.
    pub fn files(&self) -> Vec<&Path> {
        match self.list() {
            Some(list) => list.iter().map(|file| &*file.path).collect(),
            None => self.current.files.iter().map(PathBuf::as_path).collect(),
        }
    }

    /// Every file, if a folder or a glob was given. [`Source::bytes_used`] then counts through all of them.
    pub fn list(&self) -> Option<&[ListedFile]> {
        self.list.as_ref().map(|list| &list.files[..])
    }

    /// Opens the recording that comes this many after the current one, and returns whether there is one.
    fn move_on(&mut self, steps: usize) -> Result<bool> {
        let Some(list) = &mut self.list else { return Ok(false) };
        let Some(Recording { path, .. }) = list.recordings.get(list.index + steps) else { return Ok(false) };
        let next = SourceFile::open(Origin::Path(Some(path)), list.format, &list.declared)?;
        check_shape(&next, path, &self.current.shape, &list.recordings[0].path)?;
        list.index += steps;
        list.notes.add(self.current.notes());
        self.current.give_way_to(next);
        Ok(true)
    }

    /// Refuses to write over a file that the input consists of, though the user did not name it.
    pub fn check_is_not(&self, output: &Path) -> Result<()> {
        // Comparing opens both, and opening a pipe waits for its other end.
        let is_output = |part: &Path| part.is_file() && same_file::is_same_file(part, output).unwrap_or(false);
        ensure!(
            !(output.is_file() && self.files().into_iter().any(is_output)),
            Options,
            "{} is part of the input, which writing would destroy: name another file",
            output.display()
        );
        Ok(())
    }

    /// The next records, as the stream's bytes; none at the end. A file gives `most` records at a time, up to its own
    /// end, and a pipe gives as many as have arrived.
    pub fn read(&mut self, most: usize) -> Result<&[u8]> {
        while self.current.read(most)?.is_empty() && self.move_on(1)? {}
        Ok(self.last_read())
    }

    /// Whether this many records lie ahead in a regular file, and need no more than decoding.
    pub fn can_read_in_place(&self, records: usize) -> bool {
        self.current.can_read_in_place(records)
    }

    /// Fills `room` with the next records. If it cannot, it returns false, and leaves what it found to [`Source::read`],
    /// which also meets the end or the error again.
    pub fn read_in_place(&mut self, set: Option<InstructionSet>, room: &mut [u8]) -> bool {
        self.current.read_in_place(set, room)
    }

    /// What the last [`Source::read`] returned, if it succeeded.
    pub fn last_read(&self) -> &[u8] {
        self.current.last_read()
    }

    /// Turns an offset in the current file into one in all the files.
    fn overall(&self, offset: u64) -> u64 {
        let Some(list) = &self.list else { return offset };
        let Range { start, end } = list.recordings[list.index].bytes;
        start.saturating_add(offset).min(end)
    }

    /// The offset up to which the records so far depend on the input.
    pub fn bytes_used(&self) -> u64 {
        self.overall(self.current.bytes_used())
    }

    /// Waits for this long at most, and returns whether a read would still have to wait.
    pub fn is_silent(&mut self, wait: std::time::Duration) -> bool {
        self.current.is_silent(wait)
    }

    /// Passes over the first records of an input that has just been opened.
    pub fn skip(&mut self, mut records: u64) -> Result<()> {
        let mut passed = 0;
        if let Some((_, all_but_last)) = self.list.as_ref().and_then(|list| list.recordings.split_last()) {
            // It stays at the end of a file, where an error may be waiting.
            while let Some(recording) = all_but_last.get(passed).filter(|recording| recording.records < records) {
                records -= recording.records;
                passed += 1;
            }
        }
        if passed > 0 {
            self.move_on(passed)?;
        }
        self.current.skip(records)
    }

    /// How much of the regular files has been read, from 0 to 1.
    pub fn share_read(&self) -> Option<f64> {
        self.file_bytes().map(|bytes| self.overall(self.current.offset_after(0)) as f64 / bytes.max(1) as f64)
    }

    /// What was left out, presumed, or found to differ from a header, so far.
    pub fn notes(&self) -> Vec<String> {
        self.list.as_ref().map_or_else(|| self.current.notes(), |list| list.notes.and(self.current.notes()))
    }
}
