//! `HOP`, where its rows are not simply grouped: each row once for each window that holds it.

use super::{Clock, Context, Outlet, Step, StepPlan, rows};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::error::error;
use crate::limits::RESULT_ROWS;
use crate::table::program::{Data, Vector};
use crate::table::window::Grid;

/// Its operand is the time, and its result is the window's start.
#[derive(Clone, Copy)]
pub struct Hop(pub Grid);

impl StepPlan for Hop {
    fn describe(&self) -> String {
        "a copy of each row for each of its windows, on the host".into()
    }

    fn takes_late_rows(&self) -> bool {
        true
    }

    fn start(&self, _: &Context) -> Result<Box<dyn Step>> {
        Ok(Box::new(*self))
    }
}

impl Step for Hop {
    fn push(&mut self, _: usize, columns: Vec<Vector>, out: &mut dyn Outlet) -> Result<()> {
        let grid = self.0;
        let mut give = |starts: Vec<i64>, places: Vec<u32>| {
            out.give([Data::Int(starts).into()].into_iter().chain(rows::gather_all(&columns[1..], &places)).collect())
        };
        let mut starts = Vec::new();
        let mut places = Vec::new();
        for (row, pane) in grid.panes(columns[0].ints().iter().copied()).enumerate() {
            for window in grid.first_window(pane)..=pane.last.into() {
                let Some([start, _]) = grid.bounds(window) else {
                    give(starts, places)?;
                    return Err(error!(Operator, "a window reaches beyond the years 1678 to 2261: use a smaller size"));
                };
                starts.push(start);
                places.push(row as u32);
                if places.len() == RESULT_ROWS {
                    give(std::mem::take(&mut starts), std::mem::take(&mut places))?;
                }
            }
        }
        give(starts, places)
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

    fn save(&self, _: &mut Encoder) {}

    fn load(&mut self, _: &mut Decoder) -> Result<()> {
        Ok(())
    }
}
