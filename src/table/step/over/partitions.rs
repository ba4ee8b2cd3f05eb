//! Holds every row until its partition is whole.

use super::spec::Spec;
use super::whole;
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::table::Type;
use crate::table::program::Vector;
use crate::table::step::{Backlog, Clock, END, Lag, Outlet, Room, Step, rows};

/// While rows are sorted and their frames found, each takes about this much more.
pub const WORKING_BYTES: usize = 48;

enum Held {
    /// Until the clock passes the partition's first key.
    Timed(Backlog, Lag),
    ToEnd(Vec<Vector>),
}

pub struct Partitions {
    spec: Spec,
    types: Vec<Type>,
    held: Held,
    room: Room,
}

impl Partitions {
    pub fn new(spec: Spec, types: &[Type], lag: Option<Lag>, room: Room) -> Self {
        let held = match lag {
            Some(lag) => Held::Timed(Backlog::new(types, spec.partition[0]), lag),
            None => Held::ToEnd(rows::empty(types)),
        };
        Self { spec, types: types.into(), held, room }
    }

    fn hold(&mut self, columns: Vec<Vector>) -> Result<()> {
        let count = columns[0].len();
        self.room.count(self.held() + count, count, rows::bytes(&columns) + count * WORKING_BYTES)?;
        match &mut self.held {
            Held::Timed(backlog, _) => backlog.push(columns),
            Held::ToEnd(all) => rows::append(all, &columns, 0..count),
        }
        Ok(())
    }
}

impl Step for Partitions {
    fn push(&mut self, _: usize, columns: Vec<Vector>, _: &mut dyn Outlet) -> Result<()> {
        self.hold(columns)
    }

    fn advance(&mut self, clocks: &[Clock], out: &mut dyn Outlet) -> Result<()> {
        let released = match &mut self.held {
            Held::Timed(backlog, lag) => backlog.release(lag.complete_below(clocks[0])),
            Held::ToEnd(all) => (clocks[0] >= END).then(|| std::mem::replace(all, rows::empty(&self.types))),
        };
        released.map_or(Ok(()), |columns| whole::give(&self.spec, columns, out))
    }

    fn next_due(&self) -> Option<Clock> {
        if let Held::Timed(backlog, lag) = &self.held { backlog.earliest().map(|time| lag.due(time)) } else { None }
    }

    fn held(&self) -> usize {
        match &self.held {
            Held::Timed(backlog, _) => backlog.len(),
            Held::ToEnd(all) => all[0].len(),
        }
    }

    fn require_room_to_save(&self) -> Result<()> {
        self.room.require_room_to_save(self.held())
    }

    fn save(&self, encoder: &mut Encoder) {
        match &self.held {
            Held::Timed(backlog, _) => backlog.save(encoder),
            Held::ToEnd(all) => rows::save_rows(encoder, all),
        }
    }

    fn load(&mut self, decoder: &mut Decoder) -> Result<()> {
        let columns = rows::load_rows(decoder, &self.types)?;
        self.hold(columns)
    }
}
