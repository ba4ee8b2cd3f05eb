//! Runs a query's steps, and the segments after them, on the host.

use std::sync::Arc;
use std::time::Instant;

use hashbrown::HashSet;

use super::event::{Counts, Event, Sink};
use crate::engine::stored::Decoder;
use crate::error::error;
use crate::table::Batch;
use crate::table::compile::{Plan, Target};
use crate::table::program::{Selection, Vector};
use crate::table::segment::SegmentOutput;
use crate::table::step::{Clock, Context, END, Outlet, START, Step};
use crate::table::window::Windows;
use crate::{Options, Result};

/// Is called between the results of windows that close together. It is given the time at which the first of them was
/// ready, and the number of rows that the stream has given so far. An error from it ends the stream.
pub type CancelCheck = fn(Instant, u64) -> Result<()>;

pub struct Host {
    pub plan: Arc<Plan>,
    pub counts: Counts,
    pub cancel_check: Option<CancelCheck>,
    /// The bad rows of the present slot that an earlier kernel has reported.
    pub reported: HashSet<usize>,
    steps: Vec<Running>,
}

struct Running {
    step: Box<dyn Step>,
    /// One for each side.
    clocks: Vec<Clock>,
}

impl Running {
    fn clock(&self) -> Clock {
        self.step.clock(&self.clocks)
    }
}

impl Host {
    pub fn new(plan: &Arc<Plan>, options: &Options) -> Result<Self> {
        let steps = plan.steps.iter().map(|planned| {
            let context = Context { inputs: &planned.inputs, options, max_groups: plan.max_groups };
            Ok(Running { step: planned.plan.start(&context)?, clocks: vec![START; planned.inputs.len()] })
        });
        let steps = steps.collect::<Result<_>>()?;
        Ok(Self { plan: plan.clone(), counts: Counts::default(), cancel_check: None, reported: HashSet::new(), steps })
    }

    pub fn steps(&self) -> impl Iterator<Item = &dyn Step> {
        self.steps.iter().map(|running| &*running.step)
    }

    pub fn all_windows(&mut self) -> impl Iterator<Item = &mut Windows> {
        self.steps.iter_mut().filter_map(|running| running.step.windows())
    }

    pub fn windows_at(&mut self, target: Target) -> Option<&mut Windows> {
        let Target::Step { step, .. } = target else { return None };
        self.steps[step].step.windows()
    }

    /// Fills steps that are new, and gives them back the clocks that they had.
    pub fn load(&mut self, decoder: &mut Decoder, clock_of: impl Fn(usize) -> Clock) -> Result<()> {
        self.steps.iter_mut().try_for_each(|running| running.step.load(decoder))?;
        for scan in &self.plan.scans {
            let mut target = scan.target;
            let mut clock = clock_of(scan.source);
            while let Target::Step { step, side } = target {
                self.steps[step].clocks[side] = clock;
                clock = self.steps[step].clock();
                target = self.plan.steps[step].target;
            }
        }
        Ok(())
    }

    pub fn push(&mut self, target: Target, rows: Vec<Vector>, sink: Sink) -> Result<()> {
        self.flow(sink, |flow| flow.push(target, rows))
    }

    /// Moves the clock of one side of a step, and those of the steps after it.
    pub fn advance(&mut self, target: Target, clock: Clock, sink: Sink) -> Result<()> {
        self.flow(sink, |flow| flow.advance(target, clock))
    }

    /// None of the source's slots may be under way.
    pub fn advance_source(&mut self, source: usize, clock: Clock, sink: Sink) -> Result<()> {
        let plan = self.plan.clone();
        plan.scans_of(source).try_for_each(|(_, scan)| self.advance(scan.target, clock, sink))
    }

    fn flow(&mut self, sink: Sink, work: impl FnOnce(&mut Flow) -> Result<()>) -> Result<()> {
        let mut delivery = Delivery { counts: &mut self.counts, sink, cancel_check: self.cancel_check, began: None };
        work(&mut Flow { plan: &self.plan, first: 0, steps: &mut self.steps, delivery: &mut delivery })
    }
}

/// Where results end up.
struct Delivery<'a> {
    counts: &'a mut Counts,
    sink: Sink<'a>,
    cancel_check: Option<CancelCheck>,
    began: Option<Instant>,
}

/// The steps from `first` on. Rows only ever flow to later steps.
struct Flow<'a, 'b> {
    plan: &'a Plan,
    first: usize,
    steps: &'a mut [Running],
    delivery: &'a mut Delivery<'b>,
}

/// All that comes after the step before `first`.
struct After<'a, 'b>(Flow<'a, 'b>);

impl<'b> Flow<'_, 'b> {
    fn at(&mut self, step: usize) -> (&mut Running, After<'_, 'b>) {
        let (running, steps) = self.steps[step - self.first..].split_first_mut().expect("a target is a later step");
        (running, After(Flow { plan: self.plan, first: step + 1, steps, delivery: self.delivery }))
    }

    fn push(&mut self, target: Target, rows: Vec<Vector>) -> Result<()> {
        if let Target::Step { step, side } = target {
            let (running, mut after) = self.at(step);
            return running.step.push(side, rows, &mut after);
        }
        let output = &self.plan.output;
        let all = Selection::First(rows[0].len());
        let columns = rows.iter().zip(output.fields()).map(|(vector, field)| vector.to_column(field.ty, &all));
        self.delivery.counts.rows_out += all.len() as u64;
        (self.delivery.sink)(Event::Rows(Batch::new(output, columns)?))
    }

    fn advance(&mut self, target: Target, clock: Clock) -> Result<()> {
        let Target::Step { step, side } = target else { return Ok(()) };
        let (running, mut after) = self.at(step);
        // What the end has closed must not be closed again.
        if running.clocks[side] == END {
            return Ok(());
        }
        running.clocks[side] = running.clocks[side].max(clock);
        running.step.advance(&running.clocks, &mut after)?;
        after.advance(running.clock())
    }
}

impl Outlet for After<'_, '_> {
    fn give(&mut self, rows: Vec<Vector>) -> Result<()> {
        let Self(flow) = self;
        let count = rows[0].len();
        if count == 0 {
            return Ok(());
        }
        if let Some(cancel_check) = flow.delivery.cancel_check {
            cancel_check(*flow.delivery.began.get_or_insert_with(Instant::now), flow.delivery.counts.rows_out)?;
        }
        let planned = &flow.plan.steps[flow.first - 1];
        let segment = &planned.segment;
        let mut rows: Vec<_> = rows.into_iter().map(Some).collect();
        let SegmentOutput { evaluation, kept, faults, unmatched } =
            segment.evaluate(Selection::First(count), |column, kept| {
                let vector = rows[column].take().expect("each input is one node");
                if kept.len() == count { vector } else { vector.take(kept) }
            });
        flow.delivery.counts.unmatched += unmatched as u64;

        let fault = faults.into_iter().min();
        let sound = fault.map_or(kept.len(), |(row, _)| kept.before(row));
        if sound > 0 {
            let mut outputs = evaluation.into_vectors(&segment.outputs);
            outputs.iter_mut().for_each(|vector| vector.truncate(sound));
            flow.push(planned.target, outputs)?;
        }
        fault.map_or(Ok(()), |(_, fault)| {
            let whose =
                if planned.plan.grouping().is_some() { "a window's result" } else { "a row that was put together" };
            Err(error!(Operator, "on {whose}, {}", segment.program.reason(fault)))
        })
    }

    fn advance(&mut self, clock: Clock) -> Result<()> {
        let Self(flow) = self;
        flow.advance(flow.plan.steps[flow.first - 1].target, clock)
    }
}
