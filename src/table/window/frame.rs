//! The aggregates of a queue of rows, which are cheap to read after every change.
//!
//! As for the panes in groups.rs, the queue is two stacks of totals, and lists of values go into a tree.

use super::aggregation::{Aggregation, Reader, Summaries};
use super::summary::{Large, Summary, ValueTree, heap_bytes, merge_totals};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::table::program::Vector;

pub struct Frame {
    /// Whether entries ever leave. If not, they are not kept.
    slides: bool,
    /// The oldest entry is on top. Each holds the total of itself and those below it.
    older: Stack,
    /// The newest is on top.
    newer: Stack,
    /// Of the newer entries.
    total: Summaries,
    /// One for each fold that keeps a list.
    trees: Vec<ValueTree>,
    /// What the summaries of both stacks take on the heap.
    heap_bytes: usize,
}

/// Entries side by side, each with a summary for each fold.
#[derive(Default)]
struct Stack {
    summaries: Vec<Summary>,
    len: usize,
}

impl Stack {
    /// Where the top entry starts, or 0.
    fn top(&self, width: usize) -> usize {
        self.len.saturating_sub(1) * width
    }

    fn drop_top(&mut self, width: usize) {
        self.summaries.truncate(self.top(width));
        self.len -= 1;
    }
}

impl Frame {
    pub fn new(aggregation: &Aggregation, slides: bool) -> Self {
        let trees = aggregation.lists.iter().map(|_| ValueTree::default()).collect();
        let total = aggregation.empty();
        Self { slides, older: Stack::default(), newer: Stack::default(), total, trees, heap_bytes: 0 }
    }

    /// The entries that are kept.
    pub fn len(&self) -> usize {
        self.older.len + self.newer.len
    }

    pub fn bytes(&self) -> usize {
        let trees: usize = self.trees.iter().map(|tree| size_of::<ValueTree>() + tree.bytes()).sum();
        let summaries = self.older.summaries.capacity() + self.newer.summaries.capacity();
        summaries * size_of::<Summary>() + self.heap_bytes + self.total.bytes() + trees
    }

    /// Adds an entry for one row. `arrival` orders it for `first`, `last` and ties.
    pub fn add(&mut self, aggregation: &Aggregation, operands: &[&Vector], row: usize, arrival: u64) {
        self.newer.summaries.extend(aggregation.folds.iter().enumerate().map(|(place, &fold)| {
            let mut summary = Summary::Empty;
            summary.add_row(fold, aggregation.operands_of(place, operands), row, arrival);
            summary
        }));
        self.take_in_newest(aggregation);
    }

    pub fn push(&mut self, aggregation: &Aggregation, entry: Summaries) {
        self.newer.summaries.extend(entry.0);
        self.take_in_newest(aggregation);
    }

    fn take_in_newest(&mut self, aggregation: &Aggregation) {
        let width = aggregation.folds.len();
        self.newer.len += 1;
        let top = self.newer.top(width);
        let entry = &mut self.newer.summaries[top..];
        for (tree, &place) in self.trees.iter_mut().zip(&aggregation.lists) {
            entry[place].sort();
            tree.add(entry[place].values());
        }
        merge_totals(&mut self.total.0, entry, &aggregation.folds);
        if self.slides {
            self.heap_bytes += heap_bytes(entry);
        } else {
            self.newer.drop_top(width);
        }
    }

    /// Drops the oldest entry, if there is one.
    pub fn pop(&mut self, aggregation: &Aggregation) {
        if self.len() == 0 {
            return;
        }
        let width = aggregation.folds.len();
        if self.older.len == 0 {
            self.turn(width);
            for entry in 1..self.older.len {
                let (below, above) = self.older.summaries.split_at_mut(entry * width);
                merge_totals(&mut above[..width], &below[(entry - 1) * width..], &aggregation.folds);
            }
            self.heap_bytes = heap_bytes(&self.older.summaries);
        }
        let entry = &self.older.summaries[self.older.top(width)..];
        for (tree, &place) in self.trees.iter_mut().zip(&aggregation.lists) {
            tree.subtract(entry[place].values());
        }
        self.heap_bytes -= heap_bytes(entry);
        self.older.drop_top(width);
    }

    /// Makes the newer entries the older ones, of which there are none. The caller sees to their totals.
    fn turn(&mut self, width: usize) {
        std::mem::swap(&mut self.older, &mut self.newer);
        self.older.summaries.reverse();
        self.older.summaries.chunks_mut(width.max(1)).for_each(<[Summary]>::reverse);
        self.total.0.fill(Summary::Empty);
    }

    /// Appends a value to each of the results, or to none if one of them fails.
    pub fn read(&self, aggregation: &Aggregation, results: &mut [Vector]) -> Result<()> {
        let oldest = &self.older.summaries[self.older.top(aggregation.folds.len())..];
        aggregation.read_each(results, |reading, column| {
            let newer = &self.total.0[reading.fold];
            match (&reading.reader, oldest.get(reading.fold)) {
                (Reader::Summary(finalizer), None) => newer.read(*finalizer, column),
                (Reader::Summary(finalizer), Some(older)) => {
                    let mut total = older.clone();
                    total.merge(newer, aggregation.folds[reading.fold]);
                    total.read(*finalizer, column)
                }
                (Reader::Values(read), _) => {
                    read(&self.trees[aggregation.lists.partition_point(|&place| place < reading.fold)], column)
                }
            }
        })
    }

    pub fn save(&self, aggregation: &Aggregation, encoder: &mut Encoder) {
        if !self.slides {
            let mut total = self.total.clone();
            for (tree, &place) in self.trees.iter().zip(&aggregation.lists) {
                total.0[place] = Summary::Large(Box::new(Large::Values(tree.to_list())));
            }
            return aggregation.save(&total, encoder);
        }
        encoder.number(self.older.len as u64);
        let oldest_first = self.older.summaries.rchunks(aggregation.folds.len().max(1)).flatten();
        oldest_first.for_each(|summary| summary.save(encoder));
        encoder.number(self.newer.len as u64);
        self.newer.summaries.iter().for_each(|summary| summary.save(encoder));
    }

    pub fn load(aggregation: &Aggregation, slides: bool, decoder: &mut Decoder) -> Result<Self> {
        let mut frame = Self::new(aggregation, slides);
        if !slides {
            frame.push(aggregation, aggregation.load(decoder)?);
            return Ok(frame);
        }
        for is_older in [true, false] {
            for _ in 0..decoder.number()? {
                frame.push(aggregation, aggregation.load(decoder)?);
            }
            if is_older {
                frame.turn(aggregation.folds.len());
            }
        }
        Ok(frame)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::stored::Format;
    use crate::table::program::{Data, NULL, Op, Program, Selection};
    use crate::table::scope::Scope;
    use crate::table::sql::{Aggregates, Binder};
    use crate::table::{Schema, Type};

    const FORMAT: Format = Format { name: "frame", tag: *b"test", version: 1 };

    /// Every operand of these is the one column.
    fn aggregation() -> Aggregation {
        let mut before = Program::default();
        let scope = Scope::of_inputs(&Schema::new([("x", Type::I64)]), &mut before);
        let mut aggregates = Aggregates::new(before, scope, 0);
        let select = "max(x) + sum(x) + count(DISTINCT x) + sum(DISTINCT x) + median(x) + approx_count_distinct(x)";
        let mut after = Program::default();
        Binder::new(select, &mut after, &Scope::default()).aggregating(&mut aggregates).columns().unwrap();
        let (before, operands, aggregation) = aggregates.finish();
        assert!(operands.iter().all(|&id| before.nodes[id].op == Op::Input(0)));
        aggregation
    }

    fn shown(aggregation: &Aggregation, read: impl FnOnce(&mut [Vector]) -> Result<()>) -> Vec<String> {
        let mut results = aggregation.no_results();
        read(&mut results).unwrap();
        let columns = results.iter().zip(aggregation.types());
        columns.map(|(vector, ty)| vector.to_column(ty, &Selection::First(1)).get(0).to_string()).collect()
    }

    #[test]
    fn a_frame_gives_what_its_rows_give_when_merged() {
        let aggregation = aggregation();
        let mut rng = fastrand::Rng::with_seed(1);
        let mut values = Vector::from(Data::Int((0..200).map(|_| rng.i64(-40..40)).collect()));
        (0..200).step_by(7).for_each(|row| values.set_state(row, NULL));
        let operands = vec![&values; aggregation.operands()];
        let of_row = |row: usize| {
            let mut summaries = aggregation.empty();
            aggregation.add(&mut summaries, &operands, row, row as u64);
            summaries
        };
        for slides in [true, false] {
            let mut frame = Frame::new(&aggregation, slides);
            let mut first = 0;
            for row in 0..values.len() {
                frame.add(&aggregation, &operands, row, row as u64);
                while slides && first <= row && rng.u8(..5) < 2 {
                    frame.pop(&aggregation);
                    first += 1;
                }
                if row % 13 == 0 {
                    let mut encoder = Encoder::new(FORMAT);
                    frame.save(&aggregation, &mut encoder);
                    let bytes = encoder.seal();
                    frame = Frame::load(&aggregation, slides, &mut Decoder::open(FORMAT, &bytes).unwrap()).unwrap();
                }
                let mut all = aggregation.empty();
                (first..=row).for_each(|row| aggregation.merge(&mut all, of_row(row)));
                let expected = shown(&aggregation, |results| aggregation.read(&mut all, results));
                assert_eq!(shown(&aggregation, |results| frame.read(&aggregation, results)), expected, "row {row}");
                assert_eq!(frame.len(), if slides { row + 1 - first } else { 0 });
            }
            assert!(frame.bytes() > 0);
        }
    }
}
