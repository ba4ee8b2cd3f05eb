//! What a run does with any file that it writes, whether of samples or of rows.

use std::path::Path;

use crate::Result;
use crate::io::table::Writer;
use crate::io::{Appendable, Remote, Sink};

/// Whether a path is, or will be, a regular file. `None` is a standard stream.
pub fn is_file(path: Option<&Path>) -> bool {
    path.is_some_and(|path| !Remote::is_named(path) && (path.is_file() || !path.exists()))
}

pub trait Output {
    /// `None` for standard output.
    fn path(&self) -> Option<&Path>;

    /// Set if the path is an address.
    fn remote(&self) -> Option<&Remote>;

    /// Creates the file even if it gets no result, so that none is left over from an earlier run.
    fn open(&mut self) -> Result<()>;

    fn is_open(&self) -> bool;

    /// Checks that an existing file can be continued, which `open` then does. Nothing is changed yet.
    fn append(&mut self) -> Result<()>;

    /// What `open` had to do to the end of an existing file.
    fn mended(&self) -> Option<String>;

    /// Describes the file for a checkpoint, or fails if its format cannot be appended to.
    fn appendable(&self) -> Result<Appendable>;

    /// Cuts the file back to this length, to go on from there.
    fn resume(&mut self, length: u64) -> Result<()>;

    fn flush(&mut self) -> Result<()>;

    /// Leaves a valid file with everything written so far.
    fn close(&mut self) -> Result<()>;

    /// What the user should know about what has been written so far.
    fn note(&self) -> Option<String> {
        None
    }
}

impl Output for Sink {
    fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    fn remote(&self) -> Option<&Remote> {
        self.remote.as_ref()
    }

    fn open(&mut self) -> Result<()> {
        Sink::open(self)
    }

    fn is_open(&self) -> bool {
        Sink::is_open(self)
    }

    fn append(&mut self) -> Result<()> {
        Sink::append(self)
    }

    fn mended(&self) -> Option<String> {
        Sink::mended(self)
    }

    fn appendable(&self) -> Result<Appendable> {
        Sink::appendable(self)
    }

    fn resume(&mut self, length: u64) -> Result<()> {
        Sink::resume(self, length)
    }

    fn flush(&mut self) -> Result<()> {
        Sink::flush(self)
    }

    fn close(&mut self) -> Result<()> {
        Sink::close(self)
    }
}

impl Output for Writer {
    fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    fn remote(&self) -> Option<&Remote> {
        self.remote.as_ref()
    }

    fn open(&mut self) -> Result<()> {
        Writer::open(self)
    }

    fn is_open(&self) -> bool {
        Writer::is_open(self)
    }

    fn append(&mut self) -> Result<()> {
        Writer::append(self)
    }

    fn mended(&self) -> Option<String> {
        Writer::mended(self)
    }

    fn appendable(&self) -> Result<Appendable> {
        Writer::appendable(self)
    }

    fn resume(&mut self, length: u64) -> Result<()> {
        Writer::resume(self, length)
    }

    fn flush(&mut self) -> Result<()> {
        Writer::flush(self)
    }

    fn close(&mut self) -> Result<()> {
        Writer::close(self)
    }

    fn note(&self) -> Option<String> {
        Writer::note(self)
    }
}
