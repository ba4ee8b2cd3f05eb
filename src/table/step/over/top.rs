//! Holds only the first few rows of each partition, until it is whole.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use super::keys::Keys;
use super::partitions::WORKING_BYTES;
use super::spec::Spec;
use super::whole;
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::limits::RESULT_ROWS;
use crate::table::Type;
use crate::table::program::Vector;
use crate::table::step::rows::{self, NO_ROW};
use crate::table::step::{Clock, END, Lag, Outlet, Room, Step, sort};

/// Which rows of a partition are wanted. A lesser cut keeps fewer.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Cut {
    pub rows: usize,
    /// Whether those that tie with the last are wanted too, as by `rank`.
    keeps_ties: bool,
}

impl Cut {
    /// What comes after the step drops rows, so it is harmless to keep one where none is wanted.
    pub fn new(rows: u64, keeps_ties: bool) -> Self {
        Self { rows: usize::try_from(rows).unwrap_or(usize::MAX).max(1), keeps_ties }
    }
}

/// The places of one partition's rows. The first `Cut::rows` are a heap with the last in order on top, and any others
/// tie with that one.
#[derive(Default)]
struct Leaders(Vec<u32>);

impl Leaders {
    /// Takes a row that belongs among them. `by_keys` gives the order of two rows.
    fn admit(&mut self, row: u32, cut: Cut, by_keys: impl Fn(u32, u32) -> Ordering) {
        let rows = &mut self.0;
        let is_later = |a: u32, b: u32| by_keys(a, b).then(a.cmp(&b)).is_gt();
        if rows.len() < cut.rows {
            let mut at = rows.len();
            rows.push(row);
            while at > 0 && is_later(row, rows[(at - 1) / 2]) {
                rows.swap(at, (at - 1) / 2);
                at = (at - 1) / 2;
            }
            return;
        }
        if cut.keeps_ties && by_keys(row, rows[0]).is_eq() {
            return rows.push(row);
        }
        let ousted = std::mem::replace(&mut rows[0], row);
        let mut at = 0;
        while 2 * at + 1 < cut.rows {
            let left = 2 * at + 1;
            let child = left + usize::from(left + 1 < cut.rows && is_later(rows[left + 1], rows[left]));
            if !is_later(rows[child], row) {
                break;
            }
            rows.swap(at, child);
            at = child;
        }
        if cut.keeps_ties && by_keys(ousted, rows[0]).is_eq() {
            rows.push(ousted);
        } else {
            rows.truncate(cut.rows);
        }
    }
}

pub struct Top {
    spec: Spec,
    types: Vec<Type>,
    lag: Option<Lag>,
    cut: Cut,
    keys: Keys,
    leaders: Vec<Leaders>,
    /// The open partitions, by the time in their first key, if that has a lag.
    closing: BinaryHeap<Reverse<(i64, u32)>>,
    /// The rows that are held and some that no longer are, in the order of arrival.
    store: Vec<Vector>,
    held: usize,
    room: Room,
}

impl Top {
    pub fn new(spec: Spec, types: &[Type], lag: Option<Lag>, cut: Cut, room: Room) -> Self {
        Self {
            spec,
            types: types.into(),
            lag,
            cut,
            keys: Keys::default(),
            leaders: Vec::new(),
            closing: BinaryHeap::new(),
            store: rows::empty(types),
            held: 0,
            room,
        }
    }

    fn offer(&mut self, columns: &[Vector]) -> Result<()> {
        let count = columns[0].len();
        for start in (0..count).step_by(RESULT_ROWS) {
            let stored = self.store[0].len();
            let bytes = self.bytes();
            let ids = self.keys.number(&self.spec.partition, columns, start..count.min(start + RESULT_ROWS));
            self.leaders.resize_with(self.keys.end(), Leaders::default);
            ids.into_iter().zip(start..).for_each(|(id, row)| self.offer_row(id, columns, row));
            self.room.count(self.held, self.store[0].len() - stored, self.bytes() - bytes)?;
            self.compact();
        }
        Ok(())
    }

    /// The store may grow to twice what is held.
    fn bytes(&self) -> usize {
        2 * rows::bytes(&self.store) + self.store[0].len() * WORKING_BYTES + self.keys.bytes()
    }

    #[inline]
    fn offer_row(&mut self, id: u32, columns: &[Vector], row: usize) {
        let Self { spec, cut, store, .. } = self;
        let leaders = &mut self.leaders[id as usize];
        let before = leaders.0.len();
        if before >= cut.rows {
            let order = sort::compare(&spec.order, columns, row, store, leaders.0[0] as usize);
            if order.is_gt() || (order.is_eq() && !cut.keeps_ties) {
                return;
            }
        }
        if before == 0 && self.lag.is_some() {
            self.closing.push(Reverse((columns[spec.partition[0]].ints()[row], id)));
        }
        let place = store[0].len() as u32;
        rows::append(store, columns, row..row + 1);
        leaders.admit(place, *cut, |a, b| sort::compare(&spec.order, store, a as usize, store, b as usize));
        self.held = self.held + leaders.0.len() - before;
    }

    /// The places of the rows that are held, ascending.
    fn places(&self) -> Vec<u32> {
        let mut places = vec![NO_ROW; self.store[0].len()];
        self.leaders.iter().flat_map(|leaders| &leaders.0).for_each(|&place| places[place as usize] = place);
        places.retain(|&place| place != NO_ROW);
        places
    }

    /// Drops the rows that are no longer held, once there are enough of them to pay for that.
    fn compact(&mut self) {
        let stored = self.store[0].len();
        if stored - self.held <= self.held.max(self.leaders.len()).max(RESULT_ROWS) {
            return;
        }
        let places = self.places();
        let mut moved = vec![NO_ROW; stored];
        places.iter().zip(0..).for_each(|(&old, new)| moved[old as usize] = new);
        self.leaders.iter_mut().flat_map(|leaders| &mut leaders.0).for_each(|place| *place = moved[*place as usize]);
        self.store.iter_mut().for_each(|column| *column = rows::gather(column, &places));
    }

    /// Takes out the partitions that this clock makes whole, and returns the places of their rows, ascending.
    fn close(&mut self, clock: Clock) -> Vec<u32> {
        if clock >= END {
            let places = self.places();
            self.keys = Keys::default();
            self.leaders.clear();
            self.closing.clear();
            return places;
        }
        let mut places = Vec::new();
        while let Some(&Reverse((time, id))) = self.closing.peek()
            && self.lag.is_some_and(|lag| lag.due(time) <= clock)
        {
            self.closing.pop();
            self.keys.remove(id);
            let leaders = &mut self.leaders[id as usize].0;
            places.append(leaders);
            // A long run of ties must not keep its memory.
            leaders.shrink_to(self.cut.rows.min(64));
        }
        places.sort_unstable();
        places
    }
}

impl Step for Top {
    fn push(&mut self, _: usize, columns: Vec<Vector>, _: &mut dyn Outlet) -> Result<()> {
        self.offer(&columns)
    }

    fn advance(&mut self, clocks: &[Clock], out: &mut dyn Outlet) -> Result<()> {
        let places = self.close(clocks[0]);
        if places.is_empty() {
            return Ok(());
        }
        let columns = rows::gather_all(&self.store, &places);
        self.held -= places.len();
        self.compact();
        whole::give(&self.spec, columns, out)
    }

    fn next_due(&self) -> Option<Clock> {
        Some(self.lag?.due(self.closing.peek()?.0.0))
    }

    fn held(&self) -> usize {
        self.held
    }

    fn require_room_to_save(&self) -> Result<()> {
        self.room.require_room_to_save(self.held)
    }

    fn save(&self, encoder: &mut Encoder) {
        rows::save_rows(encoder, &rows::gather_all(&self.store, &self.places()));
    }

    fn load(&mut self, decoder: &mut Decoder) -> Result<()> {
        let columns = rows::load_rows(decoder, &self.types)?;
        self.offer(&columns)
    }
}
