//! The summaries that lie on the heap: a picked row, a group's values, and a sketch.

use std::any::Any;

use super::{Fold, PickedRow, Scalar, ScalarRef, Sketch, Summary, ValueList};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::table::program::Vector;

static NO_VALUES: ValueList = ValueList::EMPTY;

/// They share one variant of [`Summary`], which keeps the others quick to copy and to drop.
pub enum Large {
    Row(PickedRow),
    Values(ValueList),
    Sketch(Box<dyn Sketch>),
}

impl Clone for Large {
    fn clone(&self) -> Self {
        match self {
            Self::Row(row) => Self::Row(row.clone()),
            Self::Values(list) => Self::Values(list.clone()),
            Self::Sketch(sketch) => Self::Sketch(sketch.copy()),
        }
    }
}

/// What these summaries take beyond their own size.
#[inline]
pub fn heap_bytes(summaries: &[Summary]) -> usize {
    summaries.iter().map(Summary::heap_bytes).sum()
}

impl Summary {
    /// For a fold that picks a row.
    #[inline]
    pub fn offer(&mut self, fold: Fold, row: PickedRow<&[u8]>) {
        match self {
            Self::Large(large) => large.offer(fold, row),
            _ => *self = Self::Large(Box::new(Large::Row(row.owned()))),
        }
    }

    /// For a fold that needs the values.
    #[inline]
    pub fn add_value(&mut self, fold: Fold, value: ScalarRef, rows: u64) {
        if matches!(self, Self::Empty) {
            let new = if let Fold::Sketch(kind) = fold {
                Large::Sketch((kind.new)())
            } else {
                Large::Values(ValueList::EMPTY)
            };
            *self = Self::Large(Box::new(new));
        }
        match self.large_mut() {
            Some(Large::Values(list)) => list.add(value, rows),
            Some(Large::Sketch(sketch)) => sketch.add(value, rows),
            _ => unreachable!("a fold has one kind of summary"),
        }
    }

    #[inline]
    fn large_mut(&mut self) -> Option<&mut Large> {
        if let Self::Large(large) = self { Some(large) } else { None }
    }

    /// Makes a list of values ready to be read.
    pub fn sort(&mut self) {
        if let Some(Large::Values(list)) = self.large_mut() {
            list.sort();
        }
    }

    pub fn values(&self) -> &ValueList {
        if let Self::Large(large) = self
            && let Large::Values(list) = &**large
        {
            return list;
        }
        &NO_VALUES
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Large(large) => size_of::<Large>() + large.heap_bytes(),
            _ => 0,
        }
    }

    /// At least the length of a text that is read from it.
    #[inline]
    pub fn text_bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Large(large) => large.text_bytes(),
            _ => 0,
        }
    }
}

impl Large {
    #[inline]
    fn offer(&mut self, fold: Fold, row: PickedRow<&[u8]>) {
        if let Self::Row(held) = self
            && row.beats(held, fold)
        {
            *held = row.owned();
        }
    }

    pub(super) fn merge(&mut self, other: &Self, fold: Fold) {
        match (self, other) {
            (own, Self::Row(row)) => own.offer(fold, row.borrowed()),
            (Self::Values(own), Self::Values(other)) => own.merge(other),
            (Self::Sketch(own), Self::Sketch(other)) => own.merge(&**other as &dyn Any),
            _ => unreachable!("a fold has one kind of summary"),
        }
    }

    pub(super) fn read(&self, results: &mut Vector) {
        match self {
            Self::Row(row) => Scalar::push(row.value.as_ref(), results),
            Self::Sketch(sketch) => sketch.read(results),
            Self::Values(_) => unreachable!("values have readers of their own"),
        }
    }

    fn heap_bytes(&self) -> usize {
        match self {
            Self::Row(row) => row.text_bytes(),
            Self::Values(list) => list.bytes(),
            Self::Sketch(sketch) => sketch.bytes(),
        }
    }

    fn text_bytes(&self) -> usize {
        match self {
            Self::Row(row) => row.text_bytes(),
            Self::Values(list) => list.longest_text(),
            Self::Sketch(_) => 0,
        }
    }

    pub(super) fn save(&self, encoder: &mut Encoder) {
        match self {
            Self::Row(row) => row.save(encoder),
            Self::Values(list) => list.save(encoder),
            Self::Sketch(sketch) => sketch.save(encoder),
        }
    }

    pub(super) fn load(fold: Fold, decoder: &mut Decoder) -> Result<Self> {
        match fold {
            Fold::Values => ValueList::load(decoder).map(Self::Values),
            Fold::Sketch(kind) => {
                let mut sketch = (kind.new)();
                sketch.load(decoder)?;
                Ok(Self::Sketch(sketch))
            }
            _ => PickedRow::load(decoder).map(Self::Row),
        }
    }
}
