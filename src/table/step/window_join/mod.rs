//! Joins the rows of two sides that lie in the same window, once the clock has closed it.
//!
//! The host deals each window's rows into partitions by a hash of their key. A kernel then tests every left row against
//! the right rows of its partition, for equal keys and for the rest of the condition. With no key a window is one
//! partition, and this is the nested-loop join that SABER runs on a GPU. On the CPU back end partitions are so small that
//! they are the buckets of a hash join.
//!
//! Results are in the order of their windows, then of the left rows' arrival, and then of the right rows'.

mod device;
mod kernel;
mod matches;
mod partitions;
#[cfg(test)]
pub mod samples;
#[cfg(test)]
mod tests;

use super::join::Join;
use super::{Backlog, Clock, Context, Lag, Outlet, Room, Step, StepPlan, rows};
use crate::engine::stored::{Decoder, Encoder};
use crate::table::Type;
use crate::table::program::Vector;
use crate::table::segment::Segment;
use crate::{Backend, Control, Result};
use device::DeviceProber;
use kernel::JoinKernel;
use matches::{Matches, Untested};
use partitions::Partitions;

/// On the CPU back end. Half of the buckets stay empty, so that few of a row's candidates have another key.
const BUCKETS_PER_ROW: usize = 2;
/// Rows and buckets are numbered with 32 bits.
const MAX_HELD_ROWS: usize = u32::MAX as usize / BUCKETS_PER_ROW;

/// The first column of each side names a row's window.
#[derive(Clone)]
pub struct WindowJoin {
    join: Join,
    /// That of the two first columns, after the join.
    pub lag: Lag,
}

impl WindowJoin {
    /// `lags` are those of the two first columns.
    pub fn new(join: Join, lags: [Lag; 2]) -> Self {
        Self { join, lag: Lag::exactly(lags[0].most.max(lags[1].most)) }
    }

    /// The residual, unless it looks inside a text, which the kernel knows only by its code.
    fn kernel_residual(&self) -> Option<&Segment> {
        self.join.residual.as_ref().filter(|residual| {
            let needed = residual.program.needed(&residual.roots(), |_| false);
            !(0..needed.len()).any(|id| needed[id] && residual.program.reads_text(id))
        })
    }

    /// `None` if it would have nothing to test.
    fn kernel(&self, left_types: &[Type]) -> Option<JoinKernel> {
        let left_operands = self.join.operands[0];
        let condition = kernel::condition(&left_types[1..=self.join.keys], left_operands, self.kernel_residual());
        (!condition.tests.is_empty()).then(|| JoinKernel::new(&condition, left_operands))
    }
}

impl StepPlan for WindowJoin {
    fn describe(&self) -> String {
        let places = match (self.join.keys > 0, self.join.residual.is_some(), self.kernel_residual().is_some()) {
            (true, true, true) => "a kernel probes the keys and tests the rest of the condition",
            (true, true, false) => "a kernel probes the keys, and the host tests the rest, which looks inside text",
            (true, false, _) => "a kernel probes the keys",
            (false, true, true) => "a kernel probes each pair of rows",
            (false, true, false) => "the host tests each pair of rows, because the condition looks inside text",
            (false, false, _) => "the host pairs all rows, because there is nothing to test",
        };
        format!("{}, by window: {places}", self.join.text)
    }

    fn awaited_side(&self) -> usize {
        1
    }

    fn start(&self, context: &Context) -> Result<Box<dyn Step>> {
        let kernel = self.kernel(&context.inputs[0]).filter(|_| context.options.backend != Some(Backend::Cpu));
        let mut notes = Vec::new();
        let device =
            kernel.map(|kernel| DeviceProber::open(kernel, context.options, &mut notes)).transpose()?.flatten();
        let untested =
            Untested { keys: device.is_none(), residual: device.is_none() || self.kernel_residual().is_none() };
        let remedy = "use shorter windows or less lateness";
        Ok(Box::new(Joining {
            plan: self.clone(),
            types: context.inputs.to_vec(),
            waiting: [0, 1].map(|side| Backlog::new(&context.inputs[side], 0)),
            room: Room::new("the join", remedy, context.max_groups.min(MAX_HELD_ROWS)),
            device,
            untested,
            notes,
        }))
    }
}

struct Joining {
    plan: WindowJoin,
    types: Vec<Vec<Type>>,
    waiting: [Backlog; 2],
    room: Room,
    /// Absent on the CPU back end.
    device: Option<DeviceProber>,
    untested: Untested,
    notes: Vec<String>,
}

impl Joining {
    fn hold(&mut self, side: usize, columns: Vec<Vector>) -> Result<()> {
        let count = columns[0].len();
        let bytes = rows::bytes(&columns);
        self.waiting[side].push(columns);
        self.room.count(self.held(), count, bytes)
    }
}

impl Step for Joining {
    fn push(&mut self, side: usize, rows: Vec<Vector>, _: &mut dyn Outlet) -> Result<()> {
        self.hold(side, rows)
    }

    fn advance(&mut self, clocks: &[Clock], out: &mut dyn Outlet) -> Result<()> {
        let WindowJoin { join, lag } = &self.plan;
        let below = lag.complete_below(clocks[0].min(clocks[1]));
        let [left, right] = self.waiting.each_mut().map(|waiting| waiting.release(below));
        let Some(left) = left else { return Ok(()) };
        let right = right.unwrap_or_else(|| rows::empty(&self.types[1]));
        let sides = [&left[..], &right[..]];
        let mut matches = Matches::new(join, sides, lag.most, self.untested, out);
        match &mut self.device {
            Some(device) => device.probe(sides, join.keys, &mut matches)?,
            None => probe_in_place(sides, join.keys, &mut matches)?,
        }
        matches.finish()
    }

    fn next_due(&self) -> Option<Clock> {
        self.waiting.iter().filter_map(Backlog::earliest).min().map(|window| self.plan.lag.due(window))
    }

    fn held(&self) -> usize {
        self.waiting.iter().map(Backlog::len).sum()
    }

    fn require_room_to_save(&self) -> Result<()> {
        self.room.require_room_to_save(self.held())
    }

    fn save(&self, encoder: &mut Encoder) {
        self.waiting.iter().for_each(|waiting| waiting.save(encoder));
    }

    fn load(&mut self, decoder: &mut Decoder) -> Result<()> {
        (0..2).try_for_each(|side| {
            let columns = rows::load_rows(decoder, &self.types[side])?;
            self.hold(side, columns)
        })
    }

    fn notes(&self) -> &[String] {
        &self.notes
    }

    fn control(&self) -> Option<&Control> {
        self.device.as_ref().map(DeviceProber::control)
    }
}

/// Adds each left row with the rows of its bucket.
fn probe_in_place(sides: [&[Vector]; 2], keys: usize, matches: &mut Matches) -> Result<()> {
    let keys = sides.map(|side| side[1..=keys].iter().collect::<Vec<_>>());
    let windows = sides.map(|side| side[0].ints());
    let buckets = Partitions::new(windows, [&keys[0], &keys[1]], |rows| BUCKETS_PER_ROW * rows);
    (0..windows[0].len()).try_for_each(|left| matches.add_all(left, &buckets.right.rows[buckets.candidates(left)]))
}
