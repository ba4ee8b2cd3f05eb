//! Turns pairs of rows that may match into a join's results.

use crate::Result;
use crate::limits::RESULT_ROWS;
use crate::table::bytes::are_same;
use crate::table::program::{Data, Selection, Vector};
use crate::table::step::join::Join;
use crate::table::step::rows::NO_ROW;
use crate::table::step::{Clock, Outlet};

/// What the host has still to test of each pair.
#[derive(Clone, Copy)]
pub struct Untested {
    pub keys: bool,
    pub residual: bool,
}

/// Takes pairs in the order of their left rows, and then of their right ones.
pub struct Matches<'a> {
    join: &'a Join,
    sides: [&'a [Vector]; 2],
    /// How far a result's window is behind its moment.
    lag: Clock,
    out: &'a mut dyn Outlet,
    pub untested: Untested,
    /// The left and the right row of each pair that waits.
    pairs: [Vec<u32>; 2],
    /// The left rows before this one have been given, with a match or without.
    settled: u32,
}

impl<'a> Matches<'a> {
    pub fn new(
        join: &'a Join,
        sides: [&'a [Vector]; 2],
        lag: Clock,
        untested: Untested,
        out: &'a mut dyn Outlet,
    ) -> Self {
        Self { join, sides, lag, out, untested, pairs: Default::default(), settled: 0 }
    }

    #[inline]
    pub fn add(&mut self, left: usize, right: u32) -> Result<()> {
        self.pairs[0].push(left as u32);
        self.pairs[1].push(right);
        if self.pairs[0].len() < RESULT_ROWS { Ok(()) } else { self.give(left as u32) }
    }

    /// Adds a pair for each of these right rows.
    #[inline]
    pub fn add_all(&mut self, left: usize, mut rights: &[u32]) -> Result<()> {
        if let &[right] = rights {
            return self.add(left, right);
        }
        while !rights.is_empty() {
            let (some, rest) = rights.split_at(rights.len().min(RESULT_ROWS - self.pairs[1].len()));
            self.pairs[1].extend_from_slice(some);
            self.pairs[0].resize(self.pairs[1].len(), left as u32);
            if self.pairs[0].len() == RESULT_ROWS {
                self.give(left as u32)?;
            }
            rights = rest;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.give(self.sides[0][0].len() as u32)
    }

    /// Gives the pairs that wait. The left rows before `unfinished` will get no more.
    #[inline(never)]
    fn give(&mut self, mut unfinished: u32) -> Result<()> {
        if self.untested.keys {
            (1..=self.join.keys).for_each(|key| self.keep_equal(key));
        }
        let mut failure = None;
        if self.untested.residual {
            let (passing, fault) = self.join.passing(self.sides, [&self.pairs[0], &self.pairs[1]]);
            if let Some((pair, error)) = fault {
                unfinished = self.pairs[0][pair];
                failure = Some(error);
            }
            self.keep(&passing);
        }
        if self.join.keeps_unmatched {
            self.insert_unmatched(unfinished);
        }
        self.join.give(self.sides, [&self.pairs[0], &self.pairs[1]], self.out)?;
        self.pairs.iter_mut().for_each(Vec::clear);
        // Results come in the order of their windows, so later steps need not hold all of them at once.
        if let Some(&window) = self.sides[0][0].ints().get(unfinished as usize) {
            self.out.advance(Clock::from(window) + self.lag)?;
        }
        failure.map_or(Ok(()), Err)
    }

    /// Rows with a null in their key are in no pair.
    fn keep_equal(&mut self, key: usize) {
        let [left, right] = self.sides.map(|side| &side[key]);
        let pairs = self.pairs[0].iter().zip(&self.pairs[1]).map(|(&left, &right)| (left as usize, right as usize));
        let equal = if let Data::Text(texts) = &left.data {
            Selection::passing(pairs.map(|(a, b)| are_same(texts.get(a), right.texts().get(b))))
        } else {
            let [left, right] = [left, right].map(Vector::ints);
            Selection::passing(pairs.map(|(a, b)| left[a] == right[b]))
        };
        self.keep(&equal);
    }

    fn keep(&mut self, pairs: &Selection) {
        if pairs.len() < self.pairs[0].len() {
            self.pairs.iter_mut().for_each(|rows| *rows = pairs.pick(rows, u32::from));
        }
    }

    fn insert_unmatched(&mut self, unfinished: u32) {
        let [matched_lefts, matched_rights] = std::mem::take(&mut self.pairs);
        let [lefts, rights] = &mut self.pairs;
        for (left, right) in matched_lefts.into_iter().zip(matched_rights) {
            lefts.extend(self.settled..left);
            rights.resize(lefts.len(), NO_ROW);
            lefts.push(left);
            rights.push(right);
            self.settled = left + 1;
        }
        lefts.extend(self.settled..unfinished);
        rights.resize(lefts.len(), NO_ROW);
        self.settled = self.settled.max(unfinished);
    }
}
