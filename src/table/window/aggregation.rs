//! What is kept of each group and what is read from it, apart from how rows come to be grouped.

use std::sync::Arc;

use super::summary::{Finalizer, Fold, SortedValues, Summary, heap_bytes};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::error::error;
use crate::table::Type;
use crate::table::program::{Constant, Vector};

pub(super) const SUM_OVERFLOWS: &str = "a sum overflows i64: sum it as a DOUBLE, with a CAST";

/// Appends one result, or returns `None` if it is a sum that 64 bits cannot hold.
pub type ReadValues = Arc<dyn Fn(&dyn SortedValues, &mut Vector) -> Option<()> + Send + Sync>;

#[derive(Clone)]
pub enum Reader {
    Summary(Finalizer),
    /// For [`Fold::Values`].
    Values(ReadValues),
}

/// One column of results.
#[derive(Clone)]
pub struct Reading {
    pub reader: Reader,
    /// The place of the fold that it reads.
    pub fold: usize,
    pub ty: Type,
}

/// It takes the operands of each fold in turn.
#[derive(Clone)]
pub struct Aggregation {
    pub folds: Vec<Fold>,
    pub readings: Vec<Reading>,
    /// The place of each fold's first operand, and then the number of operands.
    starts: Vec<usize>,
    /// The places of the folds that keep lists of values.
    pub(super) lists: Vec<usize>,
}

/// A summary for each fold.
#[derive(Clone)]
pub struct Summaries(pub(super) Box<[Summary]>);

impl Summaries {
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.0) + heap_bytes(&self.0)
    }
}

impl Aggregation {
    pub fn new(folds: Vec<Fold>, readings: Vec<Reading>) -> Self {
        let mut starts = vec![0];
        folds.iter().for_each(|fold| starts.push(starts[starts.len() - 1] + fold.operands()));
        let lists = (0..folds.len()).filter(|&place| folds[place] == Fold::Values).collect();
        Self { folds, readings, starts, lists }
    }

    pub fn operands(&self) -> usize {
        self.starts[self.folds.len()]
    }

    /// The part of a list of all operands that one fold takes.
    #[inline]
    pub fn operands_of<'a, T>(&self, fold: usize, operands: &'a [T]) -> &'a [T] {
        &operands[self.starts[fold]..self.starts[fold + 1]]
    }

    /// Is equal for two plans of one query if each can go on with the other's summaries.
    pub fn layout(&self) -> impl PartialEq + use<> {
        let readings = self.readings.iter().map(|Reading { reader, fold, ty }| match reader {
            Reader::Summary(finalizer) => (*fold, Some(*finalizer), *ty),
            Reader::Values(_) => (*fold, None, *ty),
        });
        (self.folds.clone(), readings.collect::<Vec<_>>())
    }

    /// Those of the results.
    pub fn types(&self) -> impl Iterator<Item = Type> {
        self.readings.iter().map(|reading| reading.ty)
    }

    pub fn no_results(&self) -> Vec<Vector> {
        self.types().map(|ty| Vector::repeated(&Constant::Null, ty, 0)).collect()
    }

    pub fn empty(&self) -> Summaries {
        Summaries(vec![Summary::Empty; self.folds.len()].into())
    }

    /// `arrival` is the row's number in its input.
    #[inline]
    pub fn add(&self, into: &mut Summaries, operands: &[&Vector], row: usize, arrival: u64) {
        for (place, (own, &fold)) in into.0.iter_mut().zip(&self.folds).enumerate() {
            own.add_row(fold, self.operands_of(place, operands), row, arrival);
        }
    }

    pub fn merge(&self, into: &mut Summaries, mut from: Summaries) {
        for ((own, other), &fold) in into.0.iter_mut().zip(&mut from.0).zip(&self.folds) {
            // Copying the shorter list keeps a long run of merges from being quadratic.
            if fold == Fold::Values && other.heap_bytes() > own.heap_bytes() {
                std::mem::swap(own, other);
            }
            own.merge(other, fold);
        }
    }

    /// Appends a value to each of the results, or to none if one of them fails.
    pub fn read(&self, from: &mut Summaries, results: &mut [Vector]) -> Result<()> {
        self.lists.iter().for_each(|&place| from.0[place].sort());
        self.read_each(results, |reading, column| match &reading.reader {
            Reader::Summary(finalizer) => from.0[reading.fold].read(*finalizer, column),
            Reader::Values(read) => read(from.0[reading.fold].values(), column),
        })
    }

    pub(super) fn read_each(
        &self,
        results: &mut [Vector],
        read: impl Fn(&Reading, &mut Vector) -> Option<()>,
    ) -> Result<()> {
        let mut each = self.readings.iter().zip(&mut *results);
        let Some(failed) = each.position(|(reading, column)| read(reading, column).is_none()) else { return Ok(()) };
        results[..failed].iter_mut().for_each(|column| column.truncate(column.len() - 1));
        Err(error!(Operator, "{SUM_OVERFLOWS}"))
    }

    pub fn save(&self, summaries: &Summaries, encoder: &mut Encoder) {
        summaries.0.iter().for_each(|summary| summary.save(encoder));
    }

    pub fn load(&self, decoder: &mut Decoder) -> Result<Summaries> {
        self.folds.iter().map(|&fold| Summary::load(fold, decoder)).collect::<Result<_>>().map(Summaries)
    }
}
