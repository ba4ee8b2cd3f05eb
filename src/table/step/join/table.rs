//! A join in which one side, the table, has no time. The other side's rows wait until the table has ended, and from
//! then on are joined as they come.

use super::matcher::Matcher;
use super::{Join, LEFT, RIGHT};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::table::program::Vector;
use crate::table::step::{Clock, Context, END, Outlet, Room, START, Step, StepPlan, rows};

const REMEDY: &str = "give both sides a `time`, and bound each time by the other";

/// The keys are the first columns of each side.
pub struct TableJoin {
    pub join: Join,
    /// The side that is held.
    pub table: usize,
}

impl TableJoin {
    fn table_side(&self) -> &'static str {
        if self.table == LEFT { "left" } else { "right" }
    }
}

impl StepPlan for TableJoin {
    fn describe(&self) -> String {
        let side = self.table_side();
        format!("{}, on the host: reads its {side} side to the end, and looks the other rows up in it", self.join.text)
    }

    fn note(&self) -> Option<String> {
        Some(format!(
            "{} holds all the rows of its {} side, which has no time, up to `max_groups`, and gives nothing until that \
             side has ended: if it is a stream, {REMEDY}",
            self.join.text,
            self.table_side()
        ))
    }

    fn takes_late_rows(&self) -> bool {
        true
    }

    fn awaited_side(&self) -> usize {
        self.table
    }

    fn start(&self, context: &Context) -> Result<Box<dyn Step>> {
        Ok(Box::new(Running {
            matcher: Matcher::new(&self.join, context.inputs, 0),
            table: self.table,
            is_whole: false,
            room: Room::new("a join", REMEDY, context.max_groups),
        }))
    }
}

struct Running {
    matcher: Matcher,
    table: usize,
    /// Whether the table has ended.
    is_whole: bool,
    room: Room,
}

impl Running {
    fn join_waiting_rows(&mut self, out: &mut dyn Outlet) -> Result<()> {
        let stream = 1 - self.table;
        for row in 0..self.matcher.stores[stream].len() {
            self.matcher.probe(stream, row, None);
            self.matcher.expire(stream);
            if self.matcher.is_full() {
                self.matcher.flush(out)?;
            }
        }
        self.matcher.settle(out)
    }
}

impl Step for Running {
    fn push(&mut self, side: usize, rows: Vec<Vector>, out: &mut dyn Outlet) -> Result<()> {
        if self.is_whole {
            self.matcher.stores[side].append(rows)?;
            return self.join_waiting_rows(out);
        }
        let count = rows[0].len();
        self.room.count(self.held() + count, count, rows::bytes(&rows))?;
        let store = &mut self.matcher.stores[side];
        store.append(rows)?;
        if side == self.table {
            (store.len() - count..store.len()).for_each(|row| store.chain(row));
        }
        Ok(())
    }

    fn advance(&mut self, clocks: &[Clock], out: &mut dyn Outlet) -> Result<()> {
        if clocks[self.table] == END && !self.is_whole {
            self.is_whole = true;
            self.join_waiting_rows(out)?;
        }
        if clocks[LEFT] == END && clocks[RIGHT] == END {
            (0..self.matcher.stores[self.table].alive()).for_each(|_| self.matcher.expire(self.table));
            self.matcher.settle(out)?;
        }
        Ok(())
    }

    fn clock(&self, clocks: &[Clock]) -> Clock {
        if clocks[self.table] == END { clocks[1 - self.table] } else { START }
    }

    fn next_due(&self) -> Option<Clock> {
        None
    }

    fn held(&self) -> usize {
        self.matcher.alive()
    }

    fn require_room_to_save(&self) -> Result<()> {
        self.room.require_room_to_save(self.held())
    }

    fn save(&self, encoder: &mut Encoder) {
        encoder.number(self.is_whole.into());
        self.matcher.save(encoder);
    }

    fn load(&mut self, decoder: &mut Decoder) -> Result<()> {
        self.is_whole = decoder.number()? != 0;
        self.matcher.load(decoder)
    }
}
