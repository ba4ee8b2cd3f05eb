//! `LIMIT` and `OFFSET`: some of the rows, by their numbers.

use super::{Clock, Context, Outlet, Step, StepPlan, rows};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::table::program::Vector;

#[derive(Clone, Copy)]
pub struct Limit {
    pub offset: u64,
    pub count: Option<u64>,
}

impl Limit {
    /// How many rows it looks at, if not all.
    pub fn end(self) -> Option<u64> {
        self.count.map(|count| self.offset.saturating_add(count))
    }
}

impl StepPlan for Limit {
    fn describe(&self) -> String {
        match (self.count, self.offset) {
            (Some(count), 0) => format!("limit to {count} rows, on the host"),
            (Some(count), offset) => format!("limit to {count} rows after the first {offset}, on the host"),
            (None, offset) => format!("skip {offset} rows, on the host"),
        }
    }

    fn takes_late_rows(&self) -> bool {
        true
    }

    fn may_end_early(&self) -> bool {
        self.end().is_some()
    }

    fn start(&self, _: &Context) -> Result<Box<dyn Step>> {
        Ok(Box::new(Counter { limit: *self, seen: 0 }))
    }
}

struct Counter {
    limit: Limit,
    seen: u64,
}

impl Step for Counter {
    fn push(&mut self, _: usize, columns: Vec<Vector>, out: &mut dyn Outlet) -> Result<()> {
        let count = columns[0].len();
        let place = |number: u64| number.saturating_sub(self.seen).min(count as u64) as u32;
        let kept = place(self.limit.offset)..place(self.limit.end().unwrap_or(u64::MAX));
        self.seen = self.seen.saturating_add(count as u64);
        match kept.len() {
            0 => Ok(()),
            all if all == count => rows::give_in_pieces(columns, out),
            _ => rows::give_in_pieces(rows::gather_all(&columns, &kept.collect::<Vec<_>>()), out),
        }
    }

    fn advance(&mut self, _: &[Clock], _: &mut dyn Outlet) -> Result<()> {
        Ok(())
    }

    fn next_due(&self) -> Option<Clock> {
        None
    }

    fn held(&self) -> usize {
        0
    }

    fn is_done(&self) -> bool {
        self.limit.end().is_some_and(|end| self.seen >= end)
    }

    fn save(&self, encoder: &mut Encoder) {
        encoder.number(self.seen);
    }

    fn load(&mut self, decoder: &mut Decoder) -> Result<()> {
        self.seen = decoder.number()?;
        Ok(())
    }
}
