//! A Parquet file for many threads, with a look at what each page claims before its decoder allocates for it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::guard::check_claim;

/// What a decoder holds for each entry of a dictionary.
pub const ENTRY_BYTES: u64 = 16;

/// The decoder asks for a reader at the header of each page, and for bytes at its body.
#[derive(Clone)]
pub struct CheckedFile {
    file: Arc<File>,
    bytes: u64,
    /// Column chunks in which only a dictionary and its codes are allowed.
    coded: Vec<Range<u64>>,
}

impl CheckedFile {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { bytes: file.metadata()?.len(), file: file.into(), coded: Vec::new() })
    }

    /// Refuses a page of plain values in these chunks. For one, the decoder would copy out the text of every code.
    pub fn with_only_codes_in(&self, coded: Vec<Range<u64>>) -> Self {
        Self { coded, ..self.clone() }
    }

    fn read_from(&self, offset: u64) -> FileFrom {
        FileFrom { file: self.file.clone(), offset }
    }
}

/// Keeps its own place, since all handles of a file share one.
pub struct FileFrom {
    file: Arc<File>,
    offset: u64,
}

impl Read for FileFrom {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let bytes = std::os::unix::fs::FileExt::read_at(&*self.file, room, self.offset)?;
        #[cfg(windows)]
        let bytes = std::os::windows::fs::FileExt::seek_read(&*self.file, room, self.offset)?;
        self.offset += bytes as u64;
        Ok(bytes)
    }
}

#[derive(PartialEq)]
enum Content {
    Dictionary,
    Codes,
    Other,
}

struct Claim {
    stored: u64,
    unpacked: u64,
    content: Content,
}

/// From the first fields of a page's header, which is compact Thrift.
fn claim(mut header: &[u8]) -> Option<Claim> {
    const NEXT_I32: u8 = 0x15;
    const DATA_PAGE: u64 = 0;
    const DICTIONARY_PAGE: u64 = 2;
    const DATA_PAGE_V2: u64 = 3;
    const PLAIN_DICTIONARY: u64 = 2;
    const RLE_DICTIONARY: u64 = 8;
    let number = |header: &mut &[u8]| {
        let rest = header.strip_prefix(&[NEXT_I32])?;
        let (digits, rest) = rest.split_at(rest.iter().position(|byte| byte & 0x80 == 0)? + 1);
        *header = rest;
        Some(u64::from(digits.iter().rev().fold(0, |zigzag: u32, byte| zigzag << 7 | u32::from(byte & 0x7f)) / 2))
    };
    let kind = number(&mut header)?;
    let unpacked = number(&mut header)?;
    let stored = number(&mut header)?;
    let _checksum = number(&mut header);
    // The header of this kind of page begins with counts. That of a data page goes on with its encoding.
    let mut inner = header.get(1..).unwrap_or_default();
    let numbers: [_; 4] = std::array::from_fn(|_| number(&mut inner));
    let (content, entries) = match (kind, numbers) {
        (DICTIONARY_PAGE, [entries, ..]) => (Content::Dictionary, entries.unwrap_or(0)),
        (DATA_PAGE, [_, Some(PLAIN_DICTIONARY | RLE_DICTIONARY), ..])
        | (DATA_PAGE_V2, [_, _, _, Some(PLAIN_DICTIONARY | RLE_DICTIONARY)]) => (Content::Codes, 0),
        _ => (Content::Other, 0),
    };
    Some(Claim { stored, unpacked: unpacked.max(entries * ENTRY_BYTES), content })
}

impl Length for CheckedFile {
    fn len(&self) -> u64 {
        self.bytes
    }
}

impl ChunkReader for CheckedFile {
    type T = BufReader<FileFrom>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let mut reader = BufReader::new(self.read_from(start));
        let claim = claim(reader.fill_buf()?);
        if let Some(Claim { stored, unpacked, .. }) = claim {
            check_claim("a page", stored.min(self.bytes), unpacked).map_err(ParquetError::General)?;
        }
        if let Some(chunk) = self.coded.iter().find(|chunk| chunk.contains(&start)) {
            let expected = if start == chunk.start { Content::Dictionary } else { Content::Codes };
            if claim.is_none_or(|claim| claim.content != expected) {
                return Err(ParquetError::General("a page has no codes".into()));
            }
        }
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<bytes::Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.bytes {
            return Err(ParquetError::EOF(format!("a part of {length} bytes at {start} lies beyond the file's end")));
        }
        let mut bytes = vec![0; length];
        self.read_from(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
