//! The distinct values of a group, each with its number of rows.

use std::borrow::Cow;

use super::{Fold, Scalar, ScalarRef, Summary};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::table::Type;
use crate::table::program::unrank;

/// Among more numbers than this, looking for one costs more than sorting it in later.
const MOST_SEARCHED: usize = 1024;
/// So many more entries than have been sorted may wait for the next sort.
const SPARE_ENTRIES: usize = 16;

/// A value, and how many rows have it.
pub type Entry = (Scalar, u64);

/// Whether a value counts once for each of its rows, or once in all.
#[derive(Clone, Copy, PartialEq)]
pub enum Counting {
    Rows,
    Distinct,
}

/// A window's values in ascending order, without the nulls.
pub trait SortedValues {
    fn count(&self, counting: Counting) -> u64;

    /// The value that has this many before it.
    fn nth(&self, before: u64, counting: Counting) -> Option<&Scalar>;

    /// Of the distinct values, which are numbers of this type.
    fn moments(&self, ty: Type) -> Moments;
}

#[derive(Clone, Default)]
pub struct Moments {
    pub sum: Summary,
    pub spread: Summary,
}

impl Moments {
    pub(super) fn of(entries: &[Entry], ty: Type) -> Self {
        let mut moments = Self::default();
        for held in entries.iter().filter_map(|entry| entry.0.int()) {
            let (sum, mean) = if ty.is_float() {
                let value = unrank(held, ty);
                (Summary::RealSum { count: 1, sum: value, lost: 0.0 }, value)
            } else {
                (Summary::WholeSum { count: 1, sum: held.into() }, held as f64)
            };
            moments.merge(&Self { sum, spread: Summary::Spread { count: 1, mean, squares: 0.0 } });
        }
        moments
    }

    pub(super) fn merge(&mut self, other: &Self) {
        // Sums of either kind merge alike.
        self.sum.merge(&other.sum, Fold::RealSum);
        self.spread.merge(&other.spread, Fold::Spread);
    }
}

pub(super) fn nth_entry(entries: &[Entry], mut before: u64, counting: Counting) -> Option<&Scalar> {
    if counting == Counting::Distinct {
        return entries.get(before as usize).map(|entry| &entry.0);
    }
    for (value, rows) in entries {
        if before < *rows {
            return Some(value);
        }
        before -= rows;
    }
    None
}

/// New values are appended, and sorted in whenever the list has doubled. It can be read once it is sorted.
#[derive(Clone, Default)]
pub struct ValueList {
    entries: Vec<Entry>,
    /// So many entries at the front are in order, and distinct.
    sorted: usize,
    text_bytes: usize,
    longest_text: usize,
}

impl ValueList {
    pub const EMPTY: Self = Self { entries: Vec::new(), sorted: 0, text_bytes: 0, longest_text: 0 };

    #[inline]
    pub fn add(&mut self, value: ScalarRef, rows: u64) {
        // Finding a text spares a copy of it.
        if self.sorted <= MOST_SEARCHED || matches!(value, Scalar::Text(_)) {
            let found = self.entries[..self.sorted].binary_search_by(|entry| entry.0.borrowed().cmp(&value));
            if let Ok(place) = found {
                self.entries[place].1 += rows;
                return;
            }
        }
        self.push(value.owned(), rows);
        if self.entries.len() >= 2 * self.sorted + SPARE_ENTRIES {
            self.sort();
        }
    }

    #[inline]
    fn push(&mut self, value: Scalar, rows: u64) {
        self.text_bytes += value.text_bytes();
        self.longest_text = self.longest_text.max(value.text_bytes());
        self.entries.push((value, rows));
    }

    pub fn merge(&mut self, other: &Self) {
        other.entries.iter().for_each(|(value, rows)| self.add(value.borrowed(), *rows));
    }

    pub fn sort(&mut self) {
        let Self { entries, sorted, text_bytes, .. } = self;
        if *sorted == entries.len() {
            return;
        }
        entries[*sorted..].sort_unstable_by(|a, b| a.0.cmp(&b.0));
        // This finds the two runs, and merges them.
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|later, kept| {
            let is_same = later.0 == kept.0;
            if is_same {
                kept.1 += later.1;
                *text_bytes -= later.0.text_bytes();
            }
            is_same
        });
        *sorted = entries.len();
    }

    pub(super) fn entries(&self) -> &[Entry] {
        debug_assert_eq!(self.sorted, self.entries.len(), "a list is sorted before it is read");
        &self.entries
    }

    pub fn bytes(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>() + self.text_bytes
    }

    pub fn longest_text(&self) -> usize {
        self.longest_text
    }

    pub(super) fn save(&self, encoder: &mut Encoder) {
        let mut list = Cow::Borrowed(self);
        if self.sorted < self.entries.len() {
            list.to_mut().sort();
        }
        encoder.number(list.entries.len() as u64);
        for (value, rows) in &list.entries {
            Scalar::save(Some(value), encoder);
            encoder.number(*rows);
        }
    }

    pub(super) fn load(decoder: &mut Decoder) -> Result<Self> {
        let mut list = Self::EMPTY;
        for _ in 0..decoder.number()? {
            let value = Scalar::load(decoder)?.filter(|value| list.entries.last().is_none_or(|last| last.0 < *value));
            let value = value.ok_or_else(|| decoder.damaged("a group's values are out of order"))?;
            let rows = decoder.number()?;
            if !(1..=i64::MAX as u64).contains(&rows) {
                return Err(decoder.damaged("a value in it has no rows"));
            }
            list.push(value, rows);
        }
        list.sorted = list.entries.len();
        Ok(list)
    }
}

impl SortedValues for ValueList {
    fn count(&self, counting: Counting) -> u64 {
        match counting {
            Counting::Rows => self.entries().iter().map(|entry| entry.1).sum(),
            Counting::Distinct => self.entries().len() as u64,
        }
    }

    fn nth(&self, before: u64, counting: Counting) -> Option<&Scalar> {
        nth_entry(self.entries(), before, counting)
    }

    fn moments(&self, ty: Type) -> Moments {
        Moments::of(self.entries(), ty)
    }
}
