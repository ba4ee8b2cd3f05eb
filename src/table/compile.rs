//! A query as it runs: kernels that read its sources, and the steps above them. Stages and statements both become this.

use std::sync::Arc;
use std::time::Duration;

use super::declaration::Declaration;
use super::kernel::KernelPlan;
use super::program::Program;
use super::relation::{Branch, Origin, Relation};
use super::scope::Scope;
use super::segment::Segment;
use super::step::{Clock, START, StepPlan};
use super::validity::Validity;
use super::window::Axis;
use super::{Schema, Source, Type};
use crate::Result;
use crate::error::{ensure, error};

pub struct Plan {
    pub sources: Vec<Arc<SourcePlan>>,
    pub scans: Vec<Arc<Compiled>>,
    /// Each comes after those that it reads.
    pub steps: Vec<PlannedStep>,
    pub output: Schema,
    pub max_groups: usize,
    pub explanation: Vec<String>,
    pub notes: Vec<String>,
    pub declaration: Declaration,
}

// Nothing changes a plan, but its steps are trait objects, which would keep a `Query` out of `catch_unwind`.
impl std::panic::RefUnwindSafe for Plan {}

pub struct SourcePlan {
    pub name: String,
    pub input: Schema,
    /// The event time's column.
    pub time: Option<usize>,
    pub lateness: Option<Duration>,
    pub valid: Option<Validity>,
    /// A query that keeps no state passes them on.
    pub drops_late_rows: bool,
    /// Whether any result waits for this source's clock.
    pub closes_by_time: bool,
}

/// One reading of a source: the segment that runs as a kernel.
pub struct Compiled {
    pub source: usize,
    pub drops_late_rows: bool,
    pub segment: Segment,
    pub kernel: KernelPlan,
    pub target: Target,
}

pub struct PlannedStep {
    pub plan: Arc<dyn StepPlan>,
    /// The types of each side's columns.
    pub inputs: Vec<Vec<Type>>,
    /// What its rows go through.
    pub segment: Segment,
    pub target: Target,
    /// The longest of the sources below it.
    #[cfg_attr(not(feature = "timely"), allow(dead_code, reason = "only a dataflow asks"))]
    pub lateness: u64,
}

/// Where the rows of a segment go.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Step { step: usize, side: usize },
    Results,
}

impl SourcePlan {
    pub fn new(Source { name, schema: input, time, lateness, valid }: &Source) -> Result<Self> {
        ensure!(!input.fields().is_empty(), Pipeline, "the input has no fields: name at least one");
        ensure!(time.is_some() || lateness.is_none(), Pipeline, "`lateness` needs `time`: name the event-time field");
        let scope = Scope::of_inputs(input, &mut Program::default());
        scope.check_names()?;
        let time = time.as_deref().map(|name| {
            let column = input.position(name).ok_or_else(|| error!(Pipeline, "`time`: {}", scope.lacks(name)))?;
            let ty = input.fields()[column].ty;
            ensure!(ty == Type::Timestamp, Pipeline, "`time` names `{name}`, which is {ty}: read it as a timestamp");
            Ok(column)
        });
        Ok(Self {
            name: name.clone(),
            input: input.clone(),
            time: time.transpose()?,
            lateness: *lateness,
            valid: valid.as_deref().map(|test| Validity::new(test, input)).transpose()?,
            drops_late_rows: false,
            closes_by_time: false,
        })
    }

    /// The time before which rows are late, once one of this time has been seen.
    #[inline]
    pub fn bound(&self, greatest: i64) -> i64 {
        greatest.saturating_sub_unsigned(self.lateness_nanos())
    }

    pub fn clock(&self, greatest: i64) -> Clock {
        if self.time.is_some() { self.bound(greatest).into() } else { START }
    }

    #[inline]
    pub fn lateness_nanos(&self) -> u64 {
        self.lateness.map_or(0, |lateness| u64::try_from(lateness.as_nanos()).unwrap_or(u64::MAX))
    }
}

/// A tree, laid out in the order in which rows flow.
#[derive(Default)]
struct Layout {
    /// Each with its source.
    scans: Vec<(usize, Segment, Target)>,
    steps: Vec<PlannedStep>,
}

/// A segment of a [`Layout`].
#[derive(Clone, Copy)]
enum Placed {
    Scan(usize),
    Step(usize),
}

impl Layout {
    /// Returns where the branch's last segment is, and the longest lateness below it.
    fn add(&mut self, Branch { origin, segment, .. }: Branch, sources: &[SourcePlan]) -> (Placed, u64) {
        let (plan, sides) = match origin {
            Origin::Source(source) => {
                self.scans.push((source, segment, Target::Results));
                return (Placed::Scan(self.scans.len() - 1), sources[source].lateness_nanos());
            }
            Origin::Step { plan, sides, .. } => (plan, sides),
        };
        let types = |side: &Branch| side.segment.outputs.iter().map(|&id| side.segment.program.ty(id)).collect();
        let inputs = sides.iter().map(types).collect();
        let below: Vec<_> = sides.into_iter().map(|side| self.add(side, sources)).collect();
        let step = self.steps.len();
        for (side, &(placed, _)) in below.iter().enumerate() {
            let target = Target::Step { step, side };
            match placed {
                Placed::Scan(scan) => {
                    let (_, segment, own) = &mut self.scans[scan];
                    segment.grouping = plan.grouping().cloned();
                    *own = target;
                }
                Placed::Step(earlier) => self.steps[earlier].target = target,
            }
        }
        let lateness = below.iter().map(|(_, lateness)| *lateness).max().unwrap_or(0);
        self.steps.push(PlannedStep { plan, inputs, segment, target: Target::Results, lateness });
        (Placed::Step(step), lateness)
    }
}

impl Plan {
    pub fn new(mut sources: Vec<SourcePlan>, relation: Relation, declaration: Declaration, max_groups: usize) -> Self {
        let output = relation.scope.schema(&relation.program);
        let mut layout = Layout::default();
        layout.add(relation.into_tree(), &sources);
        let Layout { scans, steps } = layout;
        let drops_late_rows = steps.iter().any(|step| !step.plan.takes_late_rows());
        // Nothing after a window of rows, or one over the whole input, goes by time.
        let waits_for_clock =
            |segment: &Segment| segment.grouping.as_ref().is_none_or(|own| own.grid.axis == Axis::Time);
        for (number, source) in sources.iter_mut().enumerate() {
            source.drops_late_rows = drops_late_rows;
            source.closes_by_time = drops_late_rows
                && source.time.is_some()
                && scans.iter().any(|(own, segment, _)| *own == number && waits_for_clock(segment));
        }
        let compiled = |(source, segment, target)| {
            Arc::new(Compiled { source, drops_late_rows, kernel: KernelPlan::new(&segment), segment, target })
        };
        let mut notes: Vec<String> = steps.iter().filter_map(|step| step.plan.note()).collect();
        notes.dedup();
        Self {
            sources: sources.into_iter().map(Arc::new).collect(),
            scans: scans.into_iter().map(compiled).collect(),
            steps,
            output,
            max_groups,
            explanation: Vec::new(),
            notes,
            declaration,
        }
    }

    /// Takes these lines as what the query tells of itself.
    pub fn explain(&mut self, lines: Vec<String>) {
        self.explanation = lines;
        if self.scans.iter().any(|scan| scan.kernel.leaves_text_to_host) {
            let line = "Text is coded as numbers for the kernel, so what looks inside it runs on the host.";
            self.explanation.push(line.into());
        }
    }

    /// Sorts the sources that have no time, so that those come first whose end the others wait for.
    pub fn awaited_first(&self, source: usize) -> i128 {
        let rank = |scan: &Compiled| {
            let mut target = scan.target;
            let mut rank = 0;
            while let Target::Step { step, side } = target {
                let step = &self.steps[step];
                rank += if side == step.plan.awaited_side() { 0 } else { 1 + side as i128 };
                target = step.target;
            }
            rank
        };
        self.scans_of(source).map(|(_, scan)| rank(scan)).min().unwrap_or(i128::MAX)
    }

    /// The scans that read a source, each with its number.
    pub fn scans_of(&self, source: usize) -> impl Iterator<Item = (usize, &Arc<Compiled>)> {
        self.scans.iter().enumerate().filter(move |(_, scan)| scan.source == source)
    }
}
