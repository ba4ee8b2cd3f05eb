//! Threads that take turns at reading a file, and each convert the block that they have read.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use super::conversion::{ConvertedRows, Plan, line_length};
use crate::io::table::read::input::{Bytes, ReadCounter, read_some};

/// With these, no thread runs out of work while the caller feeds a batch.
const SPARE_BLOCKS: usize = 4;
const SPARE_BLOCKS_A_THREAD: usize = 2;
/// A block has this share of its size free at its start, for the part of a line that the block before it ends with.
const MARGIN_DIVISOR: usize = 8;

#[derive(Default)]
pub struct Block {
    pub bytes: Vec<u8>,
    pub text: Range<usize>,
    /// How far into the text the first line begins that is known to be whole. The rows are counted from there.
    pub first_line: usize,
    pub rows: ConvertedRows,
    /// How much of the file had been read with it.
    pub bytes_read: u64,
}

struct Source {
    bytes: Bytes,
    counter: ReadCounter,
    blocks_read: u64,
}

#[derive(Default)]
struct Queue {
    plan: Option<Arc<Plan>>,
    /// Reading a block takes one of these, which bounds the memory.
    spare: Vec<Block>,
    /// By their numbers. A panic is passed on as well, so that nobody waits for its block.
    done: BTreeMap<u64, thread::Result<io::Result<Block>>>,
    is_closed: bool,
}

struct Shared {
    block_bytes: usize,
    source: Mutex<Source>,
    queue: Mutex<Queue>,
    has_spare: Condvar,
    has_done: Condvar,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    /// Does a block, or waits for `news` if there is no room for one.
    fn work_or_wait<'a>(&'a self, mut queue: MutexGuard<'a, Queue>, news: &Condvar) -> MutexGuard<'a, Queue> {
        let Some(spare) = queue.spare.pop() else { return news.wait(queue).unwrap_or_else(PoisonError::into_inner) };
        let plan = queue.plan.clone().expect("a plan is set before the first block");
        drop(queue);
        let mut source = lock(&self.source);
        let number = source.blocks_read;
        source.blocks_read += 1;
        let block = catch_unwind(AssertUnwindSafe(|| self.read_block(source, spare, &plan)));
        let mut queue = lock(&self.queue);
        queue.done.insert(number, block);
        self.has_done.notify_one();
        queue
    }

    fn read_block(&self, mut source: MutexGuard<Source>, spare: Block, plan: &Plan) -> io::Result<Block> {
        let Block { mut bytes, rows, .. } = spare;
        let margin = self.block_bytes / MARGIN_DIVISOR;
        bytes.resize(margin + self.block_bytes, 0);
        // It may have held a long line.
        bytes.shrink_to_fit();
        let text = margin..margin + read_some(&mut source.bytes, &mut bytes[margin..])?;
        let bytes_read = source.counter.bytes_ahead();
        drop(source);
        let first_line = line_length(&bytes[text.clone()]);
        let rows = plan.convert(&bytes[text.start + first_line..text.end], self.block_bytes, rows);
        Ok(Block { bytes, text, first_line, rows, bytes_read })
    }
}

/// Hands out the blocks in order. Its threads end when it is dropped.
pub struct ReadAhead {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
    blocks_given: u64,
}

impl ReadAhead {
    pub fn new(bytes: Bytes, counter: ReadCounter, block_bytes: usize) -> Self {
        let shared = Shared {
            block_bytes,
            source: Mutex::new(Source { bytes, counter, blocks_read: 0 }),
            queue: Mutex::default(),
            has_spare: Condvar::new(),
            has_done: Condvar::new(),
        };
        Self { shared: Arc::new(shared), threads: Vec::new(), blocks_given: 0 }
    }

    /// For the blocks that have not been begun.
    pub fn set_plan(&self, plan: Arc<Plan>) {
        lock(&self.shared.queue).plan = Some(plan);
    }

    /// With no threads, the caller does each block when it asks for it.
    pub fn start(&mut self, threads: usize) {
        lock(&self.shared.queue).spare.resize_with(SPARE_BLOCKS + SPARE_BLOCKS_A_THREAD * threads, Block::default);
        for _ in 0..threads {
            let shared = self.shared.clone();
            let work = move || {
                let mut queue = lock(&shared.queue);
                while !queue.is_closed {
                    queue = shared.work_or_wait(queue, &shared.has_spare);
                }
            };
            match thread::Builder::new().name("ringmill-read".into()).spawn(work) {
                Ok(thread) => self.threads.push(thread),
                Err(cause) => return tracing::warn!(%cause, "fewer threads read the file"),
            }
        }
    }

    /// While the next block is not done, the caller works on a later one.
    pub fn next(&mut self) -> io::Result<Block> {
        let mut queue = lock(&self.shared.queue);
        loop {
            if let Some(block) = queue.done.remove(&self.blocks_given) {
                self.blocks_given += 1;
                drop(queue);
                return block.unwrap_or_else(|panic| resume_unwind(panic));
            }
            queue = self.shared.work_or_wait(queue, &self.shared.has_done);
        }
    }

    pub fn give_back(&self, spare: Block) {
        lock(&self.shared.queue).spare.push(spare);
        self.shared.has_spare.notify_one();
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        lock(&self.shared.queue).is_closed = true;
        self.shared.has_spare.notify_all();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}
