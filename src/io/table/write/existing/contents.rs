//! The bytes of an existing table, unzipped as far as they go.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crate::io::continuation::{mismatch, refusal};
use crate::io::table::format::{GZIP_MAGIC, names_gzip};
use crate::io::{failed, interrupt};
use crate::{Error, Result};

const READ_BYTES: usize = 256 << 10;

/// Takes compressed data that breaks off for an end, since a run that is killed leaves it so.
struct UpToCut {
    bytes: Box<dyn Read>,
    is_cut: bool,
}

impl Read for UpToCut {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        if self.is_cut {
            return Ok(0);
        }
        let read = self.bytes.read(room);
        self.is_cut = read.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::UnexpectedEof);
        if self.is_cut { Ok(0) } else { read }
    }
}

pub struct Contents<'a> {
    path: &'a Path,
    bytes: BufReader<UpToCut>,
    pub is_gzip: bool,
    /// How many bytes have been taken.
    pub offset: u64,
}

impl<'a> Contents<'a> {
    pub fn new(path: &'a Path, file: File) -> Result<Self> {
        let mut file = BufReader::new(file);
        let start = file.fill_buf().map_err(|cause| failed("read", path.display(), cause))?;
        let is_gzip = start.iter().zip(GZIP_MAGIC).all(|(byte, magic)| byte == magic);
        if is_gzip != names_gzip(path) {
            let what = if is_gzip { "it is compressed, but not named .gz" } else { "it is named .gz, but is not gzip" };
            return Err(mismatch(path, what));
        }
        let bytes: Box<dyn Read> =
            if is_gzip { Box::new(flate2::bufread::MultiGzDecoder::new(file)) } else { Box::new(file) };
        Ok(Self {
            path,
            bytes: BufReader::with_capacity(READ_BYTES, UpToCut { bytes, is_cut: false }),
            is_gzip,
            offset: 0,
        })
    }

    /// Whether compressed data has broken off, which is known once all of it has been taken.
    pub fn is_cut(&self) -> bool {
        self.bytes.get_ref().is_cut
    }

    /// The first bytes, which stay to be taken.
    pub fn start(&mut self) -> Result<&[u8]> {
        self.bytes.fill_buf().map_err(|cause| failed("read", self.path.display(), cause))
    }

    /// Takes at most this many bytes by means of `read`, and returns how many it took.
    fn take(
        &mut self,
        most: u64,
        read: impl FnOnce(&mut io::Take<&mut BufReader<UpToCut>>) -> io::Result<u64>,
    ) -> Result<u64> {
        interrupt::check()?;
        let taken = read(&mut self.bytes.by_ref().take(most)).map_err(|cause| match cause.kind() {
            io::ErrorKind::InvalidInput => {
                self.refusal(format_args!("its gzip data is damaged ({cause}). Name another file"))
            }
            _ => failed("read", self.path.display(), cause),
        })?;
        self.offset += taken;
        Ok(taken)
    }

    /// Adds bytes to `line`, up to and with the terminator, and returns whether that came.
    pub fn take_line(&mut self, terminator: u8, most: u64, line: &mut Vec<u8>) -> Result<bool> {
        let taken = self.take(most, |bytes| bytes.read_until(terminator, line).map(|count| count as u64))?;
        Ok(taken > 0 && line.last() == Some(&terminator))
    }

    /// Adds this many bytes to `output`, and returns whether there were so many.
    pub fn take_exactly(&mut self, count: u64, output: &mut impl io::Write) -> Result<bool> {
        Ok(self.take(count, |bytes| io::copy(bytes, output))? == count)
    }

    pub fn mismatch(&self, what: impl Display) -> Error {
        mismatch(self.path, what)
    }

    pub fn refusal(&self, why: impl Display) -> Error {
        refusal(self.path, why)
    }
}
