//! What the host does with rows once a kernel has given them: windows, joins, and all else that keeps state.
//!
//! ```text
//! source ─ kernel ─ windows ─ segment ─┐
//!                                      ├─ join ─ segment ─ results
//! source ─ kernel ─────────────────────┘
//! ```
//!
//! A step is given rows and a clock for each of its sides. The same rows must give the same results in the same order,
//! however they are cut into runs, whichever side is ahead, and however often the clocks are told. So a step breaks ties
//! by the order of arrival within one side, and by nothing else.

mod backlog;
pub mod hop;
pub mod join;
pub mod limit;
pub mod over;
mod room;
pub mod rows;
pub mod sort;
pub mod union;
pub mod window_join;
pub mod windows;

pub use backlog::Backlog;
pub use room::Room;

use std::sync::Arc;

use super::Type;
use super::program::Vector;
use super::window::{Grouping, Windows};
use crate::engine::stored::{Decoder, Encoder};
use crate::{Control, Options, Result};

/// Nanoseconds of event time. No row that is still to come has an earlier [moment](Lag).
pub type Clock = i128;
/// Before the first row, and throughout for a source that has no time.
pub const START: Clock = i64::MIN as Clock;
/// No more rows will come. It stays above every time when a lag is added or taken away.
pub const END: Clock = Clock::MAX / 2;

/// How far a column of times is behind its row's *moment*, which is never before the clock when the row comes.
/// Such a column is never null.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lag {
    pub least: Clock,
    pub most: Clock,
}

impl Lag {
    pub const fn exactly(lag: Clock) -> Self {
        Self { least: lag, most: lag }
    }

    /// Every row whose value is below this has come.
    pub fn complete_below(self, clock: Clock) -> Clock {
        clock - self.most
    }

    /// The first clock at which every row with this value has come.
    pub fn due(self, value: i64) -> Clock {
        Clock::from(value) + self.most + 1
    }
}

/// A step as the query has it, with no state.
pub trait StepPlan: Send + Sync {
    /// What it does and where, for `check`.
    fn describe(&self) -> String;

    /// A warning, if its state grows for as long as the input lasts.
    fn note(&self) -> Option<String> {
        None
    }

    /// Whether it is indifferent to time, so that late rows need not be kept from it.
    fn takes_late_rows(&self) -> bool {
        false
    }

    /// A plan that keeps less, given that a filter after it drops the rows in which this result is above `most`.
    fn at_most(&self, _result: usize, _most: i64) -> Option<Arc<dyn StepPlan>> {
        None
    }

    /// Whether it can be [done](Step::is_done) before its input ends.
    fn may_end_early(&self) -> bool {
        false
    }

    /// The side whose end lets the others flow, where they have no time.
    fn awaited_side(&self) -> usize {
        0
    }

    /// Present if a kernel below it is to group the rows.
    fn grouping(&self) -> Option<&Grouping> {
        None
    }

    fn start(&self, context: &Context) -> Result<Box<dyn Step>>;
}

pub struct Context<'a> {
    /// For each side, the types of the step's operands, and then of the columns that it only carries. There is at least
    /// one of either.
    pub inputs: &'a [Vec<Type>],
    pub options: &'a Options,
    pub max_groups: usize,
}

/// A step of one stream.
pub trait Step: Send {
    /// Takes one or more rows, none of which has a fault.
    fn push(&mut self, side: usize, rows: Vec<Vector>, out: &mut dyn Outlet) -> Result<()>;

    /// Gives all that these clocks make final. They never go back, but may stand.
    fn advance(&mut self, clocks: &[Clock], out: &mut dyn Outlet) -> Result<()>;

    /// What the step after it is then told.
    fn clock(&self, clocks: &[Clock]) -> Clock {
        clocks.iter().copied().fold(END, Clock::min)
    }

    /// The least clock, on all sides, at which it may have rows to give, if that is before the end.
    #[cfg_attr(not(feature = "timely"), allow(dead_code, reason = "only a dataflow asks"))]
    fn next_due(&self) -> Option<Clock>;

    /// The rows or groups that count against `max_groups`.
    fn held(&self) -> usize;

    /// Whether it will give no more rows, whatever it takes.
    fn is_done(&self) -> bool {
        false
    }

    /// Refuses a snapshot that there is no memory for.
    fn require_room_to_save(&self) -> Result<()> {
        Ok(())
    }

    fn save(&self, encoder: &mut Encoder);

    /// Fills a step that is new.
    fn load(&mut self, decoder: &mut Decoder) -> Result<()>;

    /// What to tell whoever runs the stream about how the step was opened.
    fn notes(&self) -> &[String] {
        &[]
    }

    /// Its engine, if it has one.
    fn control(&self) -> Option<&Control> {
        None
    }

    /// What a kernel's partial results are merged into.
    fn windows(&mut self) -> Option<&mut Windows> {
        None
    }
}

/// Where a step's rows go.
pub trait Outlet {
    /// Takes the step's results, and then the carried columns of each side. The rows may be none.
    fn give(&mut self, rows: Vec<Vector>) -> Result<()>;

    /// Tells later steps, in the middle of a long run of results, that the rest have no earlier moment than this.
    fn advance(&mut self, clock: Clock) -> Result<()>;
}
