//! A window on the input that a reader parses in place, and whose refills can time out.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use super::ChunkLimits;
use super::blocks::{Blocks, Layout, Parsing};
use super::gather::Gatherer;
use super::input::{Bytes, Input, ReadCounter, read_some};
use super::records::bad_bookmark;
use crate::io::limits::files::{MAX_ROW_BYTES, TEXT_BLOCK_BYTES};
use crate::io::limits::live_input::MAX_NETWORK_ROW_BYTES;
use crate::io::{failed, interrupt};
use crate::{Error, Result};

/// Reads that a pipe's thread may be ahead.
const READS_AHEAD: usize = 16;
/// Even a wait with no deadline returns this often, so that a run can notice Ctrl-C.
pub const LONGEST_WAIT: Duration = Duration::from_millis(100);

enum Backing {
    File(Bytes, ReadCounter),
    /// A file of text, once its rows are being gathered.
    Blocks(Box<Blocks>),
    /// A thread does the blocking reads.
    Pipe(Receiver<io::Result<Vec<u8>>>),
    /// What one sender to a listener has sent is pushed in, so a refill never waits and never finds anything.
    Sender,
    /// Every further refill fails in the same way.
    Failed(Error),
}

pub struct Buffer {
    pub name: String,
    /// Whether all that is left is in `rest`.
    pub has_ended: bool,
    /// Whether it is known that nothing more has arrived, so that a wait for it may time out.
    pub is_caught_up: bool,
    pub parsing: Parsing,
    backing: Backing,
    bytes: Vec<u8>,
    /// The input that came before `bytes`.
    passed: u64,
    /// Where in `bytes` the last piece taken, `rest` and the unused room begin.
    taken: usize,
    start: usize,
    end: usize,
    /// A line ended in CR at the end of what had arrived, so an LF may still belong to it.
    is_after_cr: bool,
}

impl Buffer {
    pub fn new(Input { name, counter, mut bytes, .. }: Input) -> Self {
        let backing = if let Some(counter) = counter {
            Backing::File(bytes, counter)
        } else {
            let (sender, receiver) = sync_channel(READS_AHEAD);
            std::thread::spawn(move || {
                let mut room = vec![0; TEXT_BLOCK_BYTES];
                loop {
                    let piece = read_some(&mut bytes, &mut room).map(|length| room[..length].to_vec());
                    let is_last = !piece.as_ref().is_ok_and(|piece| !piece.is_empty());
                    if sender.send(piece).is_err() || is_last {
                        break;
                    }
                }
            });
            Backing::Pipe(receiver)
        };
        Self::of(name, backing)
    }

    pub fn for_sender(name: String) -> Self {
        Self::of(name, Backing::Sender)
    }

    fn of(name: String, backing: Backing) -> Self {
        Self {
            name,
            has_ended: false,
            is_caught_up: false,
            parsing: Parsing::default(),
            backing,
            bytes: Vec::new(),
            passed: 0,
            taken: 0,
            start: 0,
            end: 0,
            is_after_cr: false,
        }
    }

    pub fn is_for_sender(&self) -> bool {
        matches!(self.backing, Backing::Sender)
    }

    pub fn longest_row(&self) -> usize {
        if self.is_for_sender() { MAX_NETWORK_ROW_BYTES } else { MAX_ROW_BYTES }
    }

    /// What has arrived and has not been taken.
    #[inline]
    pub fn rest(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    #[inline]
    pub fn take(&mut self, length: usize) {
        self.taken = self.start;
        self.start += length;
    }

    /// Takes `length` bytes and the line end that follows them, if one does.
    #[inline]
    pub fn take_line(&mut self, length: usize) {
        let ending = match self.rest()[length..] {
            [b'\r', b'\n', ..] => 2,
            [] => 0,
            [b'\r'] => {
                self.is_after_cr = true;
                1
            }
            _ => 1,
        };
        self.take(length + ending);
    }

    /// Whether [`Buffer::take_plain_rows`] can give any.
    #[inline(always)]
    pub fn is_in_blocks(&self) -> bool {
        matches!(self.backing, Backing::File(..) | Backing::Blocks(_)) && self.parsing.uses_blocks()
    }

    /// Takes the plain rows that come next, which have a line each, and returns how many. The `version` has to
    /// change whenever the `layout` does.
    pub fn take_plain_rows(
        &mut self,
        version: u64,
        layout: impl Fn() -> Box<dyn Layout>,
        gatherer: &mut Gatherer,
        limits: ChunkLimits,
    ) -> usize {
        if let Backing::File(bytes, counter) = &mut self.backing {
            let bytes = std::mem::replace(bytes, Box::new(io::empty()));
            self.backing = Backing::Blocks(Box::new(Blocks::new(bytes, counter.clone(), self.parsing)));
        }
        let Backing::Blocks(blocks) = &mut self.backing else { return 0 };
        let offset = self.passed + self.start as u64;
        blocks.keep_up(version, layout, gatherer, &self.bytes[self.start..self.end], offset);
        let (rows, length) = blocks.take(offset, gatherer, limits);
        self.start += length;
        rows
    }

    /// The last piece taken, until the next refill.
    #[inline]
    pub fn taken(&self) -> &[u8] {
        &self.bytes[self.taken..self.start]
    }

    /// The length of the next line, if all of it has arrived.
    pub fn line_length(&self) -> Option<usize> {
        memchr::memchr2(b'\n', b'\r', self.rest()).or(self.has_ended.then_some(self.rest().len()))
    }

    /// How much of a file has been taken, with all of the last line's end.
    pub fn offset(&mut self) -> Result<u64> {
        if self.is_after_cr {
            self.refill(None)?;
        }
        Ok(self.passed + self.start as u64)
    }

    pub fn skip_to(&mut self, offset: u64) -> Result<()> {
        loop {
            let left = offset.checked_sub(self.offset()?).ok_or_else(bad_bookmark)?;
            self.take(left.min(self.rest().len() as u64) as usize);
            if self.offset()? == offset {
                return Ok(());
            } else if self.has_ended {
                return Err(bad_bookmark());
            }
            interrupt::check()?;
            self.refill(None)?;
        }
    }

    /// Like `refill`, but goes on to a line's end, so that a long line is not parsed anew for each piece of it.
    pub fn refill_line(&mut self, deadline: Option<Instant>) -> Result<bool> {
        loop {
            let held = self.rest().len();
            if !self.refill(deadline)? {
                return Ok(false);
            }
            let ends_line = || memchr::memchr2(b'\n', b'\r', &self.rest()[held..]).is_some();
            if held < TEXT_BLOCK_BYTES || self.has_ended || self.rest().len() > MAX_ROW_BYTES || ends_line() {
                return Ok(true);
            }
        }
    }

    /// Adds what a sender has sent.
    pub fn push(&mut self, bytes: &[u8]) {
        self.drop_taken();
        self.bytes.truncate(self.end);
        self.bytes.extend_from_slice(bytes);
        self.add(bytes.len());
    }

    fn drop_taken(&mut self) {
        self.bytes.copy_within(self.start..self.end, 0);
        self.passed += self.start as u64;
        self.end -= self.start;
        self.taken = 0;
        self.start = 0;
    }

    fn add(&mut self, length: usize) {
        self.end += length;
        if std::mem::take(&mut self.is_after_cr) && self.rest().starts_with(b"\n") {
            self.take(1);
        }
    }

    /// Returns whether there is news, which is more bytes or the end.
    pub fn refill(&mut self, deadline: Option<Instant>) -> Result<bool> {
        if self.is_for_sender() {
            return Ok(false);
        }
        self.drop_taken();
        let added = if matches!(self.backing, Backing::Blocks(_)) {
            self.append_block()
        } else {
            let Some(added) = self.append_bytes(deadline)? else { return Ok(false) };
            added
        };
        let added = added.map_err(|cause| failed("read", &self.name, cause));
        let added = added.inspect_err(|error| self.backing = Backing::Failed(error.clone()))?;
        self.has_ended = added == 0;
        self.is_caught_up = false;
        self.add(added);
        Ok(true)
    }

    /// Puts the next block's text behind `end`, and returns its length.
    fn append_block(&mut self) -> io::Result<usize> {
        let Backing::Blocks(blocks) = &mut self.backing else { unreachable!("the caller has checked") };
        let mut block = blocks.next(self.passed + self.end as u64)?;
        let text = block.text.clone();
        // The rest is nearly always a part of one line, which is quicker to move than the block.
        if self.end <= text.start && self.passed + self.end as u64 >= text.start as u64 {
            self.start = text.start - self.end;
            block.bytes[self.start..text.start].copy_from_slice(&self.bytes[..self.end]);
            std::mem::swap(&mut self.bytes, &mut block.bytes);
            self.passed -= self.start as u64;
            self.taken = self.start;
            self.end = text.start;
        } else {
            self.bytes.truncate(self.end);
            self.bytes.extend_from_slice(&block.bytes[text.clone()]);
        }
        blocks.give_back(block);
        Ok(text.len())
    }

    /// Reads to behind `end`. `None` means that nothing came in time.
    fn append_bytes(&mut self, deadline: Option<Instant>) -> Result<Option<io::Result<usize>>> {
        self.bytes.resize(self.bytes.len().max(self.end + self.parsing.block_bytes()), 0);
        let room = &mut self.bytes[self.end..];
        Ok(Some(match &mut self.backing {
            Backing::File(bytes, _) => read_some(bytes, room),
            Backing::Sender | Backing::Blocks(_) => unreachable!("the caller has checked"),
            Backing::Failed(error) => return Err(error.clone()),
            Backing::Pipe(receiver) => {
                let left = deadline.map_or(LONGEST_WAIT, |deadline| deadline.saturating_duration_since(Instant::now()));
                match receiver.recv_timeout(left.min(LONGEST_WAIT)) {
                    Ok(piece) => piece.and_then(|piece| piece.as_slice().read(room)),
                    Err(RecvTimeoutError::Timeout) => {
                        self.is_caught_up = true;
                        return Ok(None);
                    }
                    Err(RecvTimeoutError::Disconnected) => Err(io::Error::other("reading has stopped")),
                }
            }
        }))
    }
}
