//! A query's windows, and the stages after each, which run on the host.

use std::sync::Arc;
use std::time::Instant;

use super::event::{Counts, Event, Sink};
use crate::Result;
use crate::error::error;
use crate::table::compile::Compiled;
use crate::table::program::{Selection, Vector};
use crate::table::segment::{Segment, SegmentOutput};
use crate::table::window::{Axis, Windows};
use crate::table::{Batch, Query, Schema};

/// How far the stream has come.
#[derive(Clone, Copy)]
pub struct Progress {
    /// No row that is still to come is before this time.
    pub time: i64,
    /// The rows that have reached the window in question.
    pub rows: i64,
}

/// Is called between the results of windows that close together. It is given the time at which the first of them was
/// ready, and the number of rows that the stream has given so far. An error from it ends the stream.
pub type CancelCheck = fn(Instant, u64) -> Result<()>;

pub struct HostStages {
    pub cancel_check: Option<CancelCheck>,
    pub compiled: Arc<Compiled>,
    /// The kernel feeds the first.
    pub windows: Vec<Windows>,
}

/// Where results go from some window on.
struct Downstream<'a> {
    output: &'a Schema,
    counts: &'a mut Counts,
    sink: Sink<'a>,
    cancel_check: Option<CancelCheck>,
    began: Option<Instant>,
}

impl HostStages {
    pub fn new(query: &Query) -> Self {
        let windows = query.compiled.segments.iter().flat_map(|segment| &segment.grouping).map(Windows::new);
        Self { cancel_check: None, compiled: query.compiled.clone(), windows: windows.collect() }
    }

    /// Closes the windows that have ended, or all of them, and sends their results through the later stages.
    pub fn advance(&mut self, progress: Option<Progress>, counts: &mut Counts, sink: Sink) -> Result<()> {
        let mut downstream =
            Downstream { output: &self.compiled.output, counts, sink, cancel_check: self.cancel_check, began: None };
        downstream.close(&mut self.windows, &self.compiled.segments[1..], progress)
    }
}

impl Downstream<'_> {
    /// `segments` are those that follow each of the windows.
    fn close(&mut self, windows: &mut [Windows], segments: &[Segment], progress: Option<Progress>) -> Result<()> {
        let Some((window, later)) = windows.split_first_mut() else { return Ok(()) };
        let bound = progress.map(|progress| match window.axis() {
            Axis::Time => progress.time,
            Axis::Rows => progress.rows,
            Axis::Whole => i64::MIN,
        });
        let so_far = |later: &[Windows], time| Progress { time, rows: later.first().map_or(0, |next| next.rows) };
        window.close(bound, &mut |results| {
            if let Some(cancel_check) = self.cancel_check {
                cancel_check(*self.began.get_or_insert_with(Instant::now), self.counts.rows_out)?;
            }
            // Results come in the order of their ends, so later windows need not hold all of them at once.
            let time = results[1].ints().last().map_or(i64::MIN, |end| end.saturating_sub(1));
            self.run(&segments[0], later.first_mut(), results)?;
            self.close(later, &segments[1..], Some(so_far(later, time)))
        })?;
        self.close(later, &segments[1..], progress.map(|progress| so_far(later, progress.time)))
    }

    fn run(&mut self, segment: &Segment, window: Option<&mut Windows>, results: Vec<Vector>) -> Result<()> {
        let rows = results[0].len();
        let mut results: Vec<_> = results.into_iter().map(Some).collect();
        let SegmentOutput { evaluation, kept, faults, unmatched } =
            segment.evaluate(Selection::First(rows), |column, kept| {
                let vector = results[column].take().expect("each input is one node");
                if kept.len() == rows { vector } else { vector.take(kept) }
            });
        self.counts.unmatched += unmatched as u64;

        let fault = faults.into_iter().min();
        let kept = Selection::First(fault.map_or(kept.len(), |(row, _)| kept.before(row)));
        let outputs: Vec<&Vector> = segment.outputs.iter().map(|&id| evaluation.get(id)).collect();
        if let Some(window) = window {
            window.add_rows(&outputs, kept.len())?;
        } else if kept.len() > 0 {
            let columns =
                outputs.iter().zip(self.output.fields()).map(|(vector, field)| vector.to_column(field.ty, &kept));
            self.counts.rows_out += kept.len() as u64;
            (self.sink)(Event::Rows(Batch::new(self.output, columns)?))?;
        }
        fault.map_or(Ok(()), |(_, fault)| {
            Err(error!(Operator, "on a window's result, {}", segment.program.reason(fault)))
        })
    }
}
