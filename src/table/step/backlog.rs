//! Rows that wait for the clock.

use std::collections::BTreeMap;

use super::{Clock, rows};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::table::Type;
use crate::table::program::Vector;

/// Holds rows, and releases them in the order of one column of times, and then of arrival.
pub struct Backlog {
    types: Vec<Type>,
    time: usize,
    /// Each push is sorted and kept apart, under its earliest time that is left and its number.
    runs: BTreeMap<(i64, u64), Run>,
    pushes: u64,
    len: usize,
}

struct Run {
    columns: Vec<Vector>,
    released: usize,
}

impl Backlog {
    /// The column `time` has no nulls.
    pub fn new(types: &[Type], time: usize) -> Self {
        Self { types: types.into(), time, runs: BTreeMap::new(), pushes: 0, len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn earliest(&self) -> Option<i64> {
        self.runs.first_key_value().map(|(&(time, _), _)| time)
    }

    pub fn push(&mut self, columns: Vec<Vector>) {
        let columns = rows::sorted_by(columns, self.time);
        let Some(&earliest) = columns[self.time].ints().first() else { return };
        self.len += columns[0].len();
        self.pushes += 1;
        self.runs.insert((earliest, self.pushes), Run { columns, released: 0 });
    }

    /// All the rows whose time is below this, if there are any.
    pub fn release(&mut self, below: Clock) -> Option<Vec<Vector>> {
        let mut due = Vec::new();
        while let Some(entry) = self.runs.first_entry().filter(|entry| Clock::from(entry.key().0) < below) {
            due.push((entry.key().1, entry.remove()));
        }
        due.sort_unstable_by_key(|(number, _)| *number);
        let mut released: Option<Vec<Vector>> = None;
        for (number, run) in due {
            let times = run.columns[self.time].ints();
            let end = times.partition_point(|&time| Clock::from(time) < below);
            let next = times.get(end).copied();
            self.len -= end - run.released;
            if released.is_none() && run.released == 0 && next.is_none() {
                released = Some(run.columns);
                continue;
            }
            rows::append(released.get_or_insert_with(|| rows::empty(&self.types)), &run.columns, run.released..end);
            if let Some(next) = next {
                let rest = self.rest_of(run.columns, end);
                self.runs.insert((next, number), rest);
            }
        }
        released.map(|columns| rows::sorted_by(columns, self.time))
    }

    /// A few rows that lie far ahead must not keep all those that came with them in memory.
    fn rest_of(&self, columns: Vec<Vector>, released: usize) -> Run {
        let len = columns[0].len();
        if 2 * released < len {
            return Run { columns, released };
        }
        let mut rest = rows::empty(&self.types);
        rows::append(&mut rest, &columns, released..len);
        Run { columns: rest, released: 0 }
    }

    pub fn save(&self, encoder: &mut Encoder) {
        let mut runs: Vec<_> = self.runs.iter().collect();
        runs.sort_unstable_by_key(|((_, number), _)| *number);
        let mut all = rows::empty(&self.types);
        for (_, run) in runs {
            rows::append(&mut all, &run.columns, run.released..run.columns[0].len());
        }
        rows::save_rows(encoder, &all);
    }

    pub fn load(&mut self, decoder: &mut Decoder) -> Result<()> {
        self.push(rows::load_rows(decoder, &self.types)?);
        Ok(())
    }
}
