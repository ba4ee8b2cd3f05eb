//! `GROUP BY`, and the `window` stage.

use std::time::Duration;

use super::{Clock, Context, END, Lag, Outlet, Step, StepPlan};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::error::{ensure, error};
use crate::limits::MAX_WINDOWS_PER_ROW;
use crate::table::Type;
use crate::table::program::{Constant, Id, Vector};
use crate::table::stage::Extent;
use crate::table::window::{Axis, Grid, Grouping, Windows};

/// Which rows of one key go together.
#[derive(Clone, Copy)]
pub enum Span {
    /// Windows of rows, or the whole input.
    Untimed(Grid),
    /// Windows over the values of this node.
    Time { grid: Grid, time: Id },
    /// Rows with the same value of this node, which has a lag.
    Instant(Id),
    /// Runs of rows whose times are less than a gap apart. The grid tumbles by that gap.
    Session { grid: Grid, time: Id },
}

impl Span {
    pub const WHOLE: Self = Self::Untimed(Grid { axis: Axis::Whole, size: 1, slide: 1, offset: 0 });

    pub fn grid(self) -> Grid {
        match self {
            Self::Untimed(grid) | Self::Time { grid, .. } | Self::Session { grid, .. } => grid,
            Self::Instant(_) => Grid { axis: Axis::Time, size: 1, slide: 1, offset: 0 },
        }
    }

    pub fn time(self) -> Option<Id> {
        match self {
            Self::Untimed(_) => None,
            Self::Time { time, .. } | Self::Instant(time) | Self::Session { time, .. } => Some(time),
        }
    }

    pub fn check_max_groups(groups: usize) -> Result<()> {
        let most = u32::MAX as usize - 1;
        ensure!((1..=most).contains(&groups), Pipeline, "`max_groups` must be from 1 to {most}");
        Ok(())
    }
}

pub(in crate::table) fn grid(size: Option<Extent>, slide: Option<Extent>, offset: Duration) -> Result<Grid> {
    let (axis, size, slide) = match (size, slide.or(size)) {
        (None, None) => (Axis::Whole, 1, 1),
        (Some(Extent::Time(size)), Some(Extent::Time(slide))) => (Axis::Time, size.as_nanos(), slide.as_nanos()),
        (Some(Extent::Rows(size)), Some(Extent::Rows(slide))) => (Axis::Rows, size.into(), slide.into()),
        (None, _) => return Err(error!(Pipeline, "`slide` needs a `size`")),
        _ => return Err(error!(Pipeline, "`size` and `slide` must both be durations, or both numbers of rows")),
    };
    let positive = |length: u128, key: &str| {
        (i64::try_from(length).ok().filter(|&length| length > 0))
            .ok_or_else(|| error!(Pipeline, "`{key}` must be above zero, and under 292 years or 2⁶³ rows"))
    };
    let size = positive(size, "size")?;
    let slide = positive(slide, "slide")?;
    // Windows of rows start at the first, so there are never more of them than rows.
    ensure!(
        axis != Axis::Time || size / slide <= MAX_WINDOWS_PER_ROW,
        Pipeline,
        "each row would be in {} windows, and the limit is {MAX_WINDOWS_PER_ROW}: use a longer `slide`",
        size / slide
    );
    ensure!(
        axis == Axis::Time || offset.is_zero(),
        Pipeline,
        "`offset` is for windows of time: give `size` as a duration, or leave `offset` out"
    );
    let offset = (offset.as_nanos() % slide as u128) as i64;
    Ok(Grid { axis, size, slide, offset })
}

pub struct WindowsPlan {
    pub grouping: Grouping,
    pub span: Span,
    /// That of the time. Without one, windows of time close at the end of the input.
    pub lag: Option<Lag>,
    /// SQL's aggregates with no `GROUP BY` give a row even if there was none.
    pub always_gives_row: bool,
}

impl StepPlan for WindowsPlan {
    fn describe(&self) -> String {
        let what = match self.span {
            Span::Time { .. } => "windows",
            Span::Session { .. } => "sessions",
            Span::Untimed(_) | Span::Instant(_) => "groups",
        };
        let when = if self.lag.is_some() { "as the clock passes" } else { "at the end of the input" };
        format!("{what}, which the host gathers and gives {when}")
    }

    fn note(&self) -> Option<String> {
        (self.span.time().is_some() && self.lag.is_none()).then(|| {
            "windows over a column that is not event time stay open until the input ends, under `max_groups`. To have \
             them close as time passes, name that column as the source's `time`"
                .into()
        })
    }

    fn grouping(&self) -> Option<&Grouping> {
        Some(&self.grouping)
    }

    fn start(&self, context: &Context) -> Result<Box<dyn Step>> {
        let owed_row = self.always_gives_row.then(|| context.inputs[0].clone());
        Ok(Box::new(WindowsStep { windows: Windows::new(&self.grouping), lag: self.lag, owed_row }))
    }
}

struct WindowsStep {
    windows: Windows,
    lag: Option<Lag>,
    /// The input's types, for as long as a row has to come even if none went in.
    owed_row: Option<Vec<Type>>,
}

impl WindowsStep {
    fn close(&mut self, bound: Option<i64>, out: &mut dyn Outlet) -> Result<()> {
        let lag = self.lag;
        self.windows.close(bound, &mut |results| {
            // Results come in the order of their ends, so later steps need not hold all of them at once.
            let last_end = results[1].ints().last().copied();
            out.give(results)?;
            lag.zip(last_end).map_or(Ok(()), |(lag, end)| out.advance(Clock::from(end) - 1 + lag.most))
        })
    }
}

impl Step for WindowsStep {
    fn push(&mut self, _: usize, rows: Vec<Vector>, out: &mut dyn Outlet) -> Result<()> {
        self.windows.add_rows(&rows.iter().collect::<Vec<_>>(), rows[0].len())?;
        if self.windows.axis() == Axis::Rows { self.close(Some(self.windows.rows), out) } else { Ok(()) }
    }

    fn advance(&mut self, clocks: &[Clock], out: &mut dyn Outlet) -> Result<()> {
        let clock = clocks[0];
        if clock == END {
            if let Some(types) = self.owed_row.take().filter(|_| self.windows.open_groups() == 0) {
                self.push(0, types.iter().map(|&ty| Vector::repeated(&Constant::Null, ty, 1)).collect(), out)?;
            }
            return self.close(None, out);
        }
        match (self.windows.axis(), self.lag) {
            (Axis::Rows, _) => self.close(Some(self.windows.rows), out),
            (_, Some(lag)) => {
                self.close(Some(lag.complete_below(clock).clamp(i64::MIN.into(), i64::MAX.into()) as i64), out)
            }
            (_, None) => Ok(()),
        }
    }

    fn next_due(&self) -> Option<Clock> {
        Some(self.windows.next_end_in_time()? + self.lag?.most)
    }

    fn held(&self) -> usize {
        self.windows.open_groups()
    }

    fn require_room_to_save(&self) -> Result<()> {
        self.windows.require_room_to_save()
    }

    fn save(&self, encoder: &mut Encoder) {
        self.windows.save(encoder);
    }

    fn load(&mut self, decoder: &mut Decoder) -> Result<()> {
        self.windows.load(decoder)
    }

    fn windows(&mut self) -> Option<&mut Windows> {
        Some(&mut self.windows)
    }
}
