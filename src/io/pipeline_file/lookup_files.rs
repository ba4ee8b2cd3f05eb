//! The files of a query's lookup tables, which a live run reads again when they change.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::Result;
use crate::error::ensure;
use crate::io::table::{Format, ReadOptions, Reader};
use crate::table::Batch;

/// What the file system says of a regular file, by which a change shows.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
    /// Its inode and when that changed, which show even a copy that keeps the old time.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        let about = path.metadata().ok().filter(|about| about.is_file())?;
        Some(Self {
            bytes: about.len(),
            modified: about.modified().ok(),
            #[cfg(unix)]
            inode: (about.ino(), about.ctime(), about.ctime_nsec()),
        })
    }
}

/// The rows of one version of the file.
pub struct LookupTable {
    pub rows: Batch,
    /// What was skipped in it.
    pub notes: Vec<String>,
    /// Whether it is CSV or TSV whose last line has no line end.
    has_open_end: bool,
}

pub struct LookupFile {
    pub path: PathBuf,
    /// The version that the query has.
    pub table: LookupTable,
    reading: ReadOptions,
    /// The file as it was when it was last read, and at the last look.
    read: Option<Stamp>,
    seen: Option<Stamp>,
}

impl LookupFile {
    pub fn open(path: PathBuf, reading: ReadOptions) -> Result<Self> {
        let stamp = Stamp::of(&path);
        Ok(Self { table: read_table(&path, &reading)?, path, reading, read: stamp, seen: stamp })
    }

    /// Reads the file if it has changed, and has then stayed as it is since the last look. Each version is read once.
    pub fn look(&mut self) -> Option<Result<LookupTable>> {
        let stamp = Stamp::of(&self.path);
        let is_settled = std::mem::replace(&mut self.seen, stamp) == stamp;
        if !is_settled || stamp == self.read {
            return None;
        }
        let table = self.read_again(stamp);
        if Stamp::of(&self.path) != stamp {
            return None;
        }
        self.read = stamp;
        Some(table)
    }

    fn read_again(&self, stamp: Option<Stamp>) -> Result<LookupTable> {
        // Opening a named pipe would wait for its writer.
        ensure!(stamp.is_some(), Io, "it is gone, or is no longer a regular file: put it back");
        ensure!(stamp.is_some_and(|stamp| stamp.bytes > 0), Io, "it is empty, so it may be half written");
        let table = read_table(&self.path, &self.reading)?;
        ensure!(
            !table.has_open_end || self.table.has_open_end,
            Io,
            "its last line has no line end, so it may be half written: end that line"
        );
        let columns = |table: &LookupTable| {
            let fields = table.rows.schema().fields().iter();
            fields.map(|field| format!("{} {}", field.name, field.ty)).collect::<Vec<_>>().join(", ")
        };
        ensure!(
            table.rows.schema() == self.table.rows.schema(),
            Io,
            "its columns were ({}), and are now ({}): put those back, or name the ones to read in `fields`",
            columns(&self.table),
            columns(&table)
        );
        Ok(table)
    }
}

fn read_table(path: &Path, reading: &ReadOptions) -> Result<LookupTable> {
    let mut reader = Reader::open(Some(path), None, reading)?;
    let rows = reader.read_all()?;
    let is_delimited = matches!(reader.format(), Format::Csv | Format::Tsv) && !reader.is_live();
    let has_open_end = is_delimited && lacks_line_end(path).unwrap_or(false);
    Ok(LookupTable { rows, notes: reader.notes(), has_open_end })
}

fn lacks_line_end(path: &Path) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let mut first = [0; 2];
    let mut last = [0; 2];
    file.read_exact(&mut first)?;
    file.seek(SeekFrom::End(-2))?;
    file.read_exact(&mut last)?;
    // gzip shows a cut by itself, and a line end of UTF-16 may end in 0.
    Ok(first != *b"\x1f\x8b" && !matches!(last, [_, b'\n' | b'\r'] | [b'\n' | b'\r', 0]))
}
