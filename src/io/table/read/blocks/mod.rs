//! Converts the plain rows of a text file a block at a time, on all cores.
//!
//! A plain row has one line, is good, and teaches its reader nothing: it is no header, has no new key, and settles no
//! notation. So its values depend only on its text and on the [`Plan`], and any thread can find them.
//!
//! The format's own reader still goes through the file in order, and reads every other row itself. It takes converted
//! rows only if the first begins exactly where it stands, and only if their plan is still its own. A line that a thread
//! mistook for a row, such as one within quotes, is therefore never used.

mod conversion;
#[cfg(test)]
mod tests;
mod threads;

pub use conversion::{Conversion, Layout};

use std::io;
use std::sync::Arc;

use super::ChunkLimits;
use super::gather::Gatherer;
use super::input::{Bytes, ReadCounter};
use crate::io::limits::files::{
    MAX_READING_THREADS, READING_THREAD_BYTES, ROOM_BESIDE_READING_THREADS, TEXT_BLOCK_BYTES,
};
use crate::limits::{cores, has_room};
use conversion::{ConvertedRows, Plan, Version};
use threads::{Block, ReadAhead};

/// A thread costs more to start than it saves on fewer blocks than this.
const BLOCKS_A_THREAD: u64 = 4;

/// How a file is divided among threads. The rows do not depend on it.
#[derive(Clone, Copy, Debug, Default)]
pub enum Parsing {
    #[default]
    Auto,
    #[cfg(test)]
    RowByRow,
    #[cfg(test)]
    Fixed { block_bytes: usize, threads: usize },
}

impl Parsing {
    #[inline(always)]
    pub fn uses_blocks(self) -> bool {
        match self {
            #[cfg(test)]
            Self::RowByRow => false,
            _ => true,
        }
    }

    pub fn block_bytes(self) -> usize {
        match self {
            #[cfg(test)]
            Self::Fixed { block_bytes, .. } => block_bytes,
            _ => TEXT_BLOCK_BYTES,
        }
    }

    /// The threads to start beside the caller's, for this much of a file.
    pub fn threads(self, bytes: u64) -> usize {
        #[cfg(test)]
        if let Self::Fixed { threads, .. } = self {
            return threads;
        }
        let useful = (bytes / TEXT_BLOCK_BYTES as u64 / BLOCKS_A_THREAD).min(MAX_READING_THREADS as u64) as usize;
        let wanted = if useful == 0 { 0 } else { useful.min(cores() - 1) };
        let fits = |threads: &usize| has_room(ROOM_BESIDE_READING_THREADS + threads * READING_THREAD_BYTES);
        let threads = (1..=wanted).rev().find(fits).unwrap_or(0);
        if threads < wanted {
            tracing::warn!(threads = threads + 1, "memory is short, so fewer threads read the file");
        }
        threads
    }
}

/// The rest of a file, and the converted rows of the block that was handed out last.
pub struct Blocks {
    ahead: ReadAhead,
    counter: ReadCounter,
    parsing: Parsing,
    plan: Option<Arc<Plan>>,
    rows: ConvertedRows,
    /// Where in the input the text of those rows begins.
    origin: u64,
    /// A block is converted again only once, so that a plan that keeps changing costs little.
    may_convert_again: bool,
}

impl Blocks {
    pub fn new(bytes: Bytes, counter: ReadCounter, parsing: Parsing) -> Self {
        counter.set_used(counter.bytes_ahead());
        let ahead = ReadAhead::new(bytes, counter.clone(), parsing.block_bytes());
        Self { ahead, counter, parsing, plan: None, rows: ConvertedRows::default(), origin: 0, may_convert_again: true }
    }

    /// The block that begins at `offset`, with room before its text. At the end it has no text.
    pub fn next(&mut self, offset: u64) -> io::Result<Block> {
        let mut block = self.ahead.next()?;
        self.counter.set_used(block.bytes_read);
        std::mem::swap(&mut self.rows, &mut block.rows);
        self.origin = offset + block.first_line as u64;
        self.may_convert_again = true;
        Ok(block)
    }

    /// Each block has to be given back, so that its memory can take a later one.
    pub fn give_back(&self, block: Block) {
        self.ahead.give_back(block);
    }

    /// Drops the converted rows if their plan is not the reader's any more. `rest` is the text from `offset` on.
    #[inline]
    pub fn keep_up(
        &mut self,
        layout_version: u64,
        layout: impl Fn() -> Box<dyn Layout>,
        gatherer: &Gatherer,
        rest: &[u8],
        offset: u64,
    ) {
        let version = Version::new(layout_version, &gatherer.notation);
        if self.rows.version == Some(version) {
            return;
        }
        self.rows.clear();
        if !std::mem::take(&mut self.may_convert_again) {
            return;
        }
        let is_first = self.plan.is_none();
        let plan = self.plan.take().filter(|plan| plan.version == version).unwrap_or_else(|| {
            let fields = gatherer.fields.clone();
            Arc::new(Plan { version, layout: layout(), fields, notation: gatherer.notation.clone() })
        });
        self.ahead.set_plan(plan.clone());
        if is_first {
            self.ahead.start(self.parsing.threads(self.counter.bytes_left()));
        }
        let block_bytes = self.parsing.block_bytes();
        self.rows = plan.convert(&rest[..rest.len().min(block_bytes)], block_bytes, std::mem::take(&mut self.rows));
        self.origin = offset;
        self.plan = Some(plan);
    }

    /// Gives the gatherer the converted rows that begin at `offset`. Returns their number, and the length of their text.
    #[inline]
    pub fn take(&self, offset: u64, gatherer: &mut Gatherer, limits: ChunkLimits) -> (usize, usize) {
        let Some(start) = offset.checked_sub(self.origin) else { return (0, 0) };
        let (rows, length) = self.rows.give(start, gatherer, limits);
        #[cfg(test)]
        tests::count(rows, self.may_convert_again);
        (rows, length)
    }
}
