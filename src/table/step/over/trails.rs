//! One call's trails, for all the open partitions.

use super::spec::Unit;
use super::trail::{Row, Trailing};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::table::program::Vector;
use crate::table::step::sort;

/// A run of rows in their order, which ends with the last of a group of peers.
pub struct Piece<'a> {
    pub columns: &'a [Vector],
    /// The piece's first row in `columns`. The lists below count from there.
    pub start: usize,
    /// Whether each row's order differs from that of the row before, whatever their partitions.
    pub changes: &'a [bool],
    pub ids: Vec<u32>,
    pub numbers: Vec<i64>,
    pub ranks: Vec<i64>,
    pub groups: Vec<i64>,
    /// The order's first key, if there is one.
    pub times: &'a [i64],
}

pub trait Trails: Send {
    /// The call's results. Every partition's number is below `ids`.
    fn compute(&mut self, piece: &Piece, ids: usize) -> Result<Vec<Vector>>;
    fn clear(&mut self, id: u32);
    /// The rows that all of them keep, and about the memory that they take.
    fn size(&self) -> [usize; 2];
    fn save(&self, id: u32, encoder: &mut Encoder);
    /// Reads the trail of the next partition.
    fn load(&mut self, decoder: &mut Decoder) -> Result<()>;
}

pub fn of<T: Trailing + 'static>(call: T) -> Box<dyn Trails> {
    Box::new(All { call, trails: Vec::new(), size: [0; 2] })
}

struct All<T: Trailing> {
    call: T,
    trails: Vec<T::Trail>,
    size: [usize; 2],
}

impl<T: Trailing> All<T> {
    fn add(&mut self, trail: T::Trail) {
        self.resize([0; 2], T::size(&trail));
        self.trails.push(trail);
    }

    #[inline(always)]
    fn resize(&mut self, before: [usize; 2], after: [usize; 2]) {
        self.size = std::array::from_fn(|at| self.size[at] + after[at] - before[at]);
    }

    #[inline(always)]
    fn change<R>(&mut self, id: u32, change: impl FnOnce(&mut T, &mut T::Trail) -> R) -> R {
        let trail = &mut self.trails[id as usize];
        let before = T::size(trail);
        let outcome = change(&mut self.call, trail);
        let after = T::size(trail);
        self.resize(before, after);
        outcome
    }
}

impl<T: Trailing> Trails for All<T> {
    fn compute(&mut self, piece: &Piece, ids: usize) -> Result<Vec<Vector>> {
        while self.trails.len() < ids {
            self.add(self.call.empty());
        }
        let unit = self.call.behind().unit;
        let positions = match unit {
            Unit::Rows => &piece.numbers,
            Unit::Groups => &piece.groups,
            Unit::Range => piece.times,
        };
        let operands: Vec<&Vector> = self.call.operands().into_iter().map(|column| &piece.columns[column]).collect();
        let row_at = |at: usize| Row {
            operands: &operands,
            row: piece.start + at,
            number: piece.numbers[at],
            position: positions[at],
        };
        let mut results = self.call.no_results();
        results.iter_mut().for_each(|result| result.reserve(piece.ids.len()));
        for ties in sort::runs(piece.changes) {
            let waits_for_peers = unit != Unit::Rows && ties.len() > 1;
            if waits_for_peers {
                ties.clone().for_each(|at| self.change(piece.ids[at], |call, trail| call.push(trail, row_at(at))));
            }
            for at in ties {
                self.change(piece.ids[at], |call, trail| {
                    if !waits_for_peers {
                        call.push(trail, row_at(at));
                    }
                    call.read(trail, row_at(at), &mut results)
                })?;
            }
        }
        Ok(results)
    }

    fn clear(&mut self, id: u32) {
        self.change(id, |call, trail| *trail = call.empty());
    }

    fn size(&self) -> [usize; 2] {
        [self.size[0], self.size[1] + self.trails.len() * size_of::<T::Trail>()]
    }

    fn save(&self, id: u32, encoder: &mut Encoder) {
        self.call.save(&self.trails[id as usize], encoder);
    }

    fn load(&mut self, decoder: &mut Decoder) -> Result<()> {
        let trail = self.call.load(decoder)?;
        self.add(trail);
        Ok(())
    }
}
