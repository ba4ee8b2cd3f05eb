//! Collects the pairs of rows with equal keys, and gives those that pass the residual a few thousand at a time.

use foldhash::fast::RandomState;

use super::store::Store;
use super::{Join, LEFT, RIGHT};
use crate::engine::stored::{Decoder, Encoder};
use crate::limits::RESULT_ROWS;
use crate::table::Type;
use crate::table::program::Selection;
use crate::table::step::rows::NO_ROW;
use crate::table::step::{Clock, Outlet};
use crate::{Error, Result};

pub struct Matcher {
    pub stores: [Store; 2],
    /// If present, each result begins with the later of its two times, after these have been added to them.
    pub moment_offsets: Option<[Clock; 2]>,
    join: Join,
    /// A row of each side. `NO_ROW` on the right marks the point from which the left row can have no more pairs.
    pairs: [Vec<u32>; 2],
}

impl Matcher {
    pub fn new(join: &Join, inputs: &[Vec<Type>], first_key: usize) -> Self {
        let state = RandomState::default();
        let store = |side: usize| Store::new(&inputs[side], first_key..first_key + join.keys, state.clone());
        Self { stores: [LEFT, RIGHT].map(store), moment_offsets: None, join: join.clone(), pairs: Default::default() }
    }

    pub fn alive(&self) -> usize {
        self.stores.iter().map(Store::alive).sum()
    }

    /// Pairs a row with those of the other side that have its key, up to the first whose time is after `latest`.
    #[inline]
    pub fn probe(&mut self, side: usize, row: usize, latest: Option<Clock>) {
        let [left, right] = &mut self.stores;
        let (own, other) = if side == LEFT { (left, right) } else { (right, left) };
        let mut found = other.find(own, row);
        while found != NO_ROW && latest.is_none_or(|latest| latest >= other.columns[0].ints()[found as usize].into()) {
            self.pairs[side].push(row as u32);
            self.pairs[1 - side].push(found);
            found = other.after(found);
        }
    }

    /// Ends the life of a side's oldest row.
    #[inline]
    pub fn expire(&mut self, side: usize) {
        if side == LEFT && self.join.keeps_unmatched {
            self.pairs[LEFT].push(self.stores[LEFT].expired as u32);
            self.pairs[RIGHT].push(NO_ROW);
        }
        self.stores[side].expired += 1;
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.pairs[LEFT].len() >= RESULT_ROWS
    }

    /// Gives what has been collected. If the residual fails on a pair, the results before it still come out.
    pub fn flush(&mut self, out: &mut dyn Outlet) -> Result<()> {
        if self.pairs[LEFT].is_empty() {
            return Ok(());
        }
        let fault = if self.join.keeps_unmatched { self.keep_matches_and_unmatched() } else { self.keep_matches() };
        let sides = self.stores.each_ref().map(|store| &store.columns[..]);
        let rows = self.pairs.each_ref().map(Vec::as_slice);
        if let Some(offsets) = self.moment_offsets {
            let moved = |side: usize, row: u32| Clock::from(sides[side][0].ints()[row as usize]) + offsets[side];
            let moments = rows[LEFT].iter().zip(rows[RIGHT]).map(|(&a, &b)| moved(LEFT, a).max(moved(RIGHT, b)));
            let moments: Vec<i64> =
                moments.map(|moment| moment.clamp(i64::MIN.into(), i64::MAX.into()) as i64).collect();
            self.join.give_with(Some(&moments), sides, rows, out)?;
        } else {
            self.join.give(sides, rows, out)?;
        }
        self.pairs.iter_mut().for_each(Vec::clear);
        fault.map_or(Ok(()), Err)
    }

    fn passing(&self, pairs: &[Vec<u32>; 2]) -> (Selection, Option<(usize, Error)>) {
        self.join.passing(self.stores.each_ref().map(|store| &store.columns[..]), pairs.each_ref().map(Vec::as_slice))
    }

    fn keep(&mut self, kept: &Selection) {
        if kept.len() < self.pairs[LEFT].len() {
            self.pairs.iter_mut().for_each(|rows| *rows = kept.pick(rows, u32::from));
        }
    }

    fn keep_matches(&mut self) -> Option<Error> {
        let (passing, fault) = self.passing(&self.pairs);
        self.keep(&passing);
        fault.map(|(_, error)| error)
    }

    fn keep_matches_and_unmatched(&mut self) -> Option<Error> {
        let whole = Selection::passing(self.pairs[RIGHT].iter().map(|&row| row != NO_ROW));
        let (passing, fault) = self.passing(&self.pairs.each_ref().map(|rows| whole.pick(rows, u32::from)));
        let mut is_kept = vec![false; fault.as_ref().map_or(self.pairs[LEFT].len(), |(place, _)| whole.row(*place))];
        let matched = &mut self.stores[LEFT].matched;
        for place in passing.iter().map(|place| whole.row(place)) {
            is_kept[place] = true;
            matched[self.pairs[LEFT][place] as usize] = true;
        }
        for ((is_kept, &left), &right) in is_kept.iter_mut().zip(&self.pairs[LEFT]).zip(&self.pairs[RIGHT]) {
            *is_kept |= right == NO_ROW && !matched[left as usize];
        }
        self.keep(&Selection::passing(is_kept.into_iter()));
        fault.map(|(_, error)| error)
    }

    /// Gives what has been collected, and frees the rows that have expired.
    pub fn settle(&mut self, out: &mut dyn Outlet) -> Result<()> {
        self.flush(out)?;
        self.stores.iter_mut().try_for_each(Store::compact)
    }

    pub fn save(&self, encoder: &mut Encoder) {
        self.stores.iter().for_each(|store| store.save(encoder));
    }

    pub fn load(&mut self, decoder: &mut Decoder) -> Result<()> {
        self.stores.iter_mut().try_for_each(|store| store.load(decoder))
    }
}
