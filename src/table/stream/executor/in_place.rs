//! The executor for the CPU back end, whose threads read a batch where it lies.
//!
//! Each slot is a task: some rows of a batch, and a buffer for their records. The back end's ring is the queue that
//! hands the tasks' numbers to its threads, so modes, parking and the stall timeout work as for any pipeline.
//! A caller that would otherwise wait runs the newest tasks itself. The records are the same whoever runs a task.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use crossbeam_utils::CachePadded;

use super::{QueryExecutor, ReadRecords, fill_slot, slots_of};
use crate::backend::lock;
use crate::limits::{
    CPU_SLOTS_A_THREAD, CPU_TABLE_SLOT_BYTES, DEFAULT_SLOT_BYTES, MAX_SLOT_GROWTH, MAX_SLOT_RECORDS,
    SLOTS_IN_MAX_GROUPS,
};
use crate::operator::{Call, Operator, Plan};
use crate::table::Batch;
use crate::table::compile::Compiled;
use crate::table::kernel::{Dictionary, Precision, twin};
use crate::table::program::Selection;
use crate::table::stream::loader::{Loader, SlotTexts};
use crate::table::stream::pending::PendingSlot;
use crate::{Consumer, Control, Engine, Pipeline, Producer, Result, Shape};

pub struct InPlaceExecutor {
    producer: Producer<u8>,
    consumer: Consumer<u8>,
    tasks: Tasks,
    /// The slots that have been submitted and not yet received, counted from the stream's first.
    under_way: Range<u64>,
}

/// The tasks that the caller and the back end's threads share. Cheap to clone.
#[derive(Clone)]
pub struct Tasks {
    compiled: Arc<Compiled>,
    /// One for each slot of the ring, used in turn. Their number is known only once the engine is open.
    all: Arc<OnceLock<Vec<CachePadded<Task>>>>,
}

#[derive(Default)]
struct Task {
    /// Whoever holds the lock runs the task.
    work: Mutex<Work>,
    /// Whether a thread of the back end is through with the task. It is only a hint that the slot is about to come back.
    was_dequeued: AtomicBool,
}

#[derive(Default)]
struct Work {
    /// Present until some thread begins on it.
    input: Option<TaskInput>,
    dictionary: Dictionary,
    texts: SlotTexts,
    output: Vec<u32>,
    /// How many records at the start of `output` are this task's.
    records: usize,
}

struct TaskInput {
    batch: Batch,
    rows: Range<usize>,
    admitted: Selection,
    refused: Vec<usize>,
}

/// The most rows in a slot. Slots are shorter where a row gives many values. All the groups of a slot are open at once,
/// so where `max_groups` is low, slots stay as short as those of a device.
pub fn slot_rows(compiled: &Compiled, named_bytes: Option<usize>) -> usize {
    let device = &compiled.kernel.device;
    let words = device.input.words.max(device.record_words.max(device.segment.program.nodes.len()) / MAX_SLOT_GROWTH);
    let rows_in = |bytes: usize| (bytes / (4 * words)).clamp(1, MAX_SLOT_RECORDS - 1);
    let most_groups = compiled.segment.grouping.as_ref().map_or(usize::MAX, |grouping| grouping.max_groups);
    let usual = (most_groups / SLOTS_IN_MAX_GROUPS).clamp(rows_in(DEFAULT_SLOT_BYTES), rows_in(CPU_TABLE_SLOT_BYTES));
    named_bytes.map_or(usual, rows_in)
}

impl InPlaceExecutor {
    /// The engine must run the pipeline of these tasks.
    pub fn new(engine: Engine<u8, u8>, tasks: Tasks) -> Self {
        let (producer, consumer) = engine.split();
        tasks.all.get_or_init(|| (0..slots_of(&producer)).map(|_| CachePadded::default()).collect());
        Self { producer, consumer, tasks, under_way: 0..0 }
    }

    /// Runs the newest tasks that nobody has begun, until the back end is through with the oldest.
    fn help(&self) {
        // Each task of a window of rows needs the count that the one before it left.
        if self.tasks.compiled.kernel.device.counts_rows() {
            return;
        }
        let oldest = self.tasks.get(self.tasks.number_of(self.under_way.start));
        for slot in self.under_way.clone().rev().take_while(|_| !oldest.was_dequeued.load(Relaxed)) {
            self.tasks.run(self.tasks.number_of(slot), &mut []);
        }
    }
}

impl QueryExecutor for InPlaceExecutor {
    fn control(&self) -> &Control {
        self.producer.control()
    }

    fn slots(&self) -> usize {
        // Each slot under way keeps its rows in memory, and more than the threads can use only push those out of the cache.
        let threads = self.control().info().lanes + 1;
        self.tasks.all().len().min(CPU_SLOTS_A_THREAD * threads)
    }

    fn precision(&self) -> Precision {
        Precision::Doubles
    }

    fn submit(&mut self, slot: &mut PendingSlot, may_block: bool) -> Result<()> {
        let number = self.tasks.number_of(self.under_way.end);
        let task = self.tasks.get(number);
        let input = TaskInput::new(slot, &self.tasks.compiled);
        lock(&task.work).input = Some(input);
        task.was_dequeued.store(false, Relaxed);
        fill_slot(&mut self.producer, &[number], may_block)?.commit_reference(slot.rows.len(), slot.ends_batch());
        self.under_way.end += 1;
        Ok(())
    }

    fn receive(&mut self, oldest: &mut PendingSlot, wait: bool, read: ReadRecords) -> Result<bool> {
        if wait {
            self.help();
        }
        let chunk = if wait { self.consumer.read()? } else { self.consumer.try_read()?.ready() };
        if chunk.is_none() {
            return Ok(false);
        }
        let mut work = lock(&self.tasks.get(self.tasks.number_of(self.under_way.start)).work);
        assert!(work.input.is_none(), "a slot comes back only after its task was run");
        self.under_way.start += 1;
        self.producer.control().count_results_in_place(work.records);
        oldest.texts = std::mem::take(&mut work.texts);
        read(oldest, &work.output[..work.records * self.tasks.compiled.kernel.device.record_words])?;
        Ok(true)
    }
}

impl TaskInput {
    fn new(slot: &PendingSlot, compiled: &Compiled) -> Self {
        let rows = slot.rows.clone();
        let refused: Vec<usize> = slot.refused.iter().map(|refused| refused.0).collect();
        let mut admitted = Selection::First(rows.len());
        let mut left_out = slot.skipped(compiled).iter().chain(&refused).peekable();
        if left_out.peek().is_some() {
            let mut are_admitted = vec![true; rows.len()];
            left_out.for_each(|&row| are_admitted[row] = false);
            admitted = Selection::passing(are_admitted.into_iter());
        }
        Self { batch: slot.batch.clone(), rows, admitted, refused }
    }
}

impl Tasks {
    pub fn new(compiled: &Arc<Compiled>) -> Self {
        Self { compiled: compiled.clone(), all: Arc::default() }
    }

    /// The pipeline that takes the numbers of tasks, and runs them.
    pub fn pipeline(&self, rows_before: u64) -> Result<Pipeline<u8, u8>> {
        Pipeline::untyped(Shape::of::<u32>()).stage(TaskOperator { tasks: self.clone(), rows_before }).build()
    }

    fn all(&self) -> &[CachePadded<Task>] {
        self.all.get().expect("the executor makes the tasks before it submits one")
    }

    fn number_of(&self, slot: u64) -> u32 {
        (slot % self.all().len() as u64) as u32
    }

    fn get(&self, number: u32) -> &Task {
        &self.all()[number as usize]
    }

    /// Runs this task, unless another thread has begun it.
    fn run(&self, number: u32, state: &mut [u32]) {
        let Ok(mut work) = self.get(number).work.try_lock() else { return };
        let Work { input, dictionary, texts, output, records } = &mut *work;
        let Some(TaskInput { batch, rows, admitted, refused }) = input.take() else { return };
        let kernel = &self.compiled.kernel;
        let mut loader = Loader::new(&self.compiled, &batch, rows.start, dictionary);
        let load = |column: usize, rows: &Selection| loader.load(kernel.sent[column], rows);
        *records = twin::run_on(&kernel.device, admitted, refused.into_iter(), load, state, output);
        *texts = loader.finish();
    }
}

/// A stage that runs each task whose number it is given. The records stay with the task, so it yields none.
struct TaskOperator {
    tasks: Tasks,
    rows_before: u64,
}

impl Operator for TaskOperator {
    fn name(&self) -> &str {
        "table"
    }

    fn plan(&self, _: &Shape) -> Result<Plan> {
        let tasks = self.tasks.clone();
        let rows_before = tasks.compiled.kernel.device.counts_rows().then_some(self.rows_before);
        // Every plan needs some WGSL, though no device ever runs this one.
        let plan = Plan::workgroup(include_str!("../../../../shaders/table/absent.wgsl"), |_| 1);
        Ok(plan.yields_at_most(|numbers| numbers).state(rows_before.as_slice()).twin(move |call: Call<u32, u32>| {
            for &number in call.input {
                tasks.run(number, call.state);
                tasks.get(number).was_dequeued.store(true, Relaxed);
            }
            0
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::{Query, Schema, Type};

    #[test]
    fn a_row_that_gives_many_values_gets_shorter_slots() {
        let rows = |columns: usize| {
            let sums = (0..columns).map(|addend| format!("x + {addend} AS sum{addend}"));
            let query = Query::builder(&Schema::new([("x", Type::I32)])).map(sums).build().unwrap();
            slot_rows(&query.plan.scans[0], None)
        };
        assert_eq!(rows(1), CPU_TABLE_SLOT_BYTES / 8);
        assert!(rows(400) * 400 * 4 <= MAX_SLOT_GROWTH * CPU_TABLE_SLOT_BYTES, "{}", rows(400));
    }
}
