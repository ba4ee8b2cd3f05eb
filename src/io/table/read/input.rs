//! A file or standard input as plain bytes: unzipped, and for text, in UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::Result;
use crate::error::error;
use crate::io::feed::ByteSource;
use crate::io::net::Framing;
use crate::io::table::Format;
pub use crate::io::table::format::UTF8_MARK;
use crate::io::table::format::{GZIP_MAGIC, MAGICS, may_become_old_arrows};
use crate::io::{Origin, failed};

const MARKS: [&[u8]; 3] = [UTF8_MARK, b"\xff\xfe", b"\xfe\xff"];
const UNREADABLE: [(&[u8], &str); 5] = [
    (b"PK\x03\x04", "a ZIP archive or a workbook: unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "a workbook: save the sheet as CSV"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd: pipe it in through `zstd -dc`"),
    (b"\xfd7zXZ", "compressed with xz: pipe it in through `xz -dc`"),
    (b"BZh91AY", "compressed with bzip2: pipe it in through `bzip2 -dc`"),
];

pub type Bytes = Box<dyn Read + Send>;

/// How much of a regular file has been read.
#[derive(Clone)]
pub struct ReadCounter {
    done: Arc<AtomicU64>,
    /// Where threads read ahead, how much of that has been handed on.
    used: Arc<AtomicU64>,
    total: u64,
}

impl ReadCounter {
    pub fn bytes(&self) -> u64 {
        self.bytes_ahead().min(self.used.load(Relaxed))
    }

    /// With what has been read ahead.
    pub fn bytes_ahead(&self) -> u64 {
        self.done.load(Relaxed)
    }

    pub fn bytes_left(&self) -> u64 {
        self.total.saturating_sub(self.bytes_ahead())
    }

    /// What lies beyond this does not count as read yet, so that a checkpoint does not depend on it.
    pub fn set_used(&self, bytes: u64) {
        self.used.store(bytes, Relaxed);
    }

    pub fn share(&self) -> f64 {
        self.bytes() as f64 / self.total.max(1) as f64
    }
}

struct CountedFile(File, ReadCounter);

impl Read for CountedFile {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        self.0.read(room).inspect(|&bytes| _ = self.1.done.fetch_add(bytes as u64, Relaxed))
    }
}

pub struct Input {
    pub name: String,
    /// Enough of the first bytes to tell the format.
    pub head: Vec<u8>,
    /// Only a regular file has one. Reading anything else may block for as long as its writer likes.
    pub counter: Option<ReadCounter>,
    /// All the bytes, `head` included.
    pub bytes: Bytes,
    /// The file, if it holds just those bytes.
    file: Option<File>,
}

impl Input {
    /// From a listener, this is the one connection that carries a binary format.
    pub fn open(origin: Origin) -> Result<Self> {
        let name = origin.name();
        let (bytes, counter, mut file): (Bytes, _, _) = match origin.open(Framing::Whole)? {
            ByteSource::Live(feed) => (Box::new(feed), None, None),
            ByteSource::Broker(..) => unreachable!("a broker refuses a format with a header"),
            ByteSource::File(file, total) => {
                let counter = ReadCounter { done: Arc::default(), used: Arc::new(u64::MAX.into()), total };
                let copy = file.try_clone();
                let copy = copy.map_err(|cause| failed("open", &name, cause))?;
                (Box::new(CountedFile(copy, counter.clone())), Some(counter), Some(file))
            }
        };
        let (mut head, mut bytes) = peek(bytes).map_err(|cause| failed("read", &name, cause))?;
        if head.starts_with(GZIP_MAGIC) {
            let unzipped = Box::new(Unzipped(flate2::read::MultiGzDecoder::new(bytes)));
            ((head, bytes), file) = (peek(unzipped).map_err(|cause| failed("read", &name, cause))?, None);
        }
        match UNREADABLE.iter().find(|(magic, _)| head.starts_with(magic)) {
            Some((_, what)) => Err(error!(Io, "{name} is {what}")),
            None => Ok(Self { name, head, counter, bytes, file }),
        }
    }

    /// Drops any byte order mark, which overrules `declared`, and decodes what is not UTF-8 already.
    pub fn into_text(mut self, declared: Option<&'static Encoding>) -> Result<Self> {
        let (encoding, mark) = Encoding::for_bom(&self.head).unwrap_or(match self.head[..] {
            [1..=255, 0, ..] => (UTF_16LE, 0),
            [0, 1..=255, ..] => (UTF_16BE, 0),
            _ => (declared.unwrap_or(UTF_8), 0),
        });
        self.bytes.read_exact(&mut [0; 3][..mark]).map_err(|cause| failed("read", &self.name, cause))?;
        if encoding != UTF_8 {
            let decoder = encoding.new_decoder_without_bom_handling();
            self.bytes = Box::new(Decoded { bytes: BufReader::new(self.bytes), decoder, ending: None });
        }
        Ok(self)
    }

    /// For formats whose index is at the end. What cannot seek is first copied to a temporary file.
    pub fn into_file(mut self) -> Result<File> {
        let mut copy = || {
            let mut file = tempfile::tempfile()?;
            io::copy(&mut self.bytes, &mut file).map(|_| file)
        };
        let file = self.file.map_or_else(&mut copy, Ok).and_then(|mut file| file.rewind().map(|()| file));
        file.map_err(|cause| failed("make a temporary copy of", &self.name, cause))
    }
}

pub fn read_some(bytes: &mut Bytes, room: &mut [u8]) -> io::Result<usize> {
    loop {
        match bytes.read(room) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

/// The encoding that has this name in a browser.
pub fn encoding_named(label: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| "the name of an encoding, such as \"windows-1252\", \"shift_jis\" or \"utf-8\"".into())
}

/// Whether a byte that looks like a line's end is one, in input that begins like this.
pub fn has_lines(head: &[u8]) -> bool {
    let has_zero = head.iter().take(2).any(|&byte| byte == 0);
    let is_utf16 = has_zero || Encoding::for_bom(head).is_some_and(|(encoding, _)| encoding != UTF_8);
    let is_packed = head.starts_with(GZIP_MAGIC) || UNREADABLE.iter().any(|(magic, _)| head.starts_with(magic));
    !is_utf16 && !is_packed && Format::of_content(head).is_none()
}

/// Reads no further than it must, since a pipe's next byte may be long in coming.
fn peek(mut bytes: Bytes) -> io::Result<(Vec<u8>, Bytes)> {
    let magics = || MAGICS.iter().map(|known| known.0).chain(UNREADABLE.iter().map(|known| known.0)).chain(MARKS);
    let mut head = Vec::new();
    while head.len() < 2
        || may_become_old_arrows(&head)
        || magics().any(|magic| magic.len() > head.len() && magic.starts_with(&head))
    {
        if bytes.by_ref().take(1).read_to_end(&mut head)? == 0 {
            break;
        }
    }
    Ok((head.clone(), Box::new(Cursor::new(head).chain(bytes))))
}

struct Unzipped(flate2::read::MultiGzDecoder<Bytes>);

impl Read for Unzipped {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        self.0.read(room).map_err(|cause| match cause.kind() {
            io::ErrorKind::Interrupted => cause,
            _ => io::Error::other(format!("its gzip data is damaged or cut short ({cause})")),
        })
    }
}

/// Fails at a malformed sequence, where the usual adapters would put U+FFFD.
struct Decoded {
    bytes: BufReader<Bytes>,
    decoder: Decoder,
    ending: Option<DecoderResult>,
}

impl Read for Decoded {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        while self.ending.is_none() {
            let bytes = self.bytes.fill_buf()?;
            let is_last = bytes.is_empty();
            let (result, taken, given) = self.decoder.decode_to_utf8_without_replacement(bytes, room, is_last);
            self.bytes.consume(taken);
            self.ending = (is_last || matches!(result, DecoderResult::Malformed(..))).then_some(result);
            if given > 0 {
                return Ok(given);
            }
        }
        match self.ending {
            Some(DecoderResult::Malformed(..)) => Err(io::Error::other(format!(
                "it is not valid {} to its end: check `encoding`, or whether it was cut short",
                self.decoder.encoding().name()
            ))),
            _ => Ok(0),
        }
    }
}
