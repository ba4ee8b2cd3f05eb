//! A query while it is being planned: a tree of steps, and the segment that is still open above them.

mod lag;
mod most;
mod prune;

use std::sync::Arc;

use super::distinct::Distinct;
use super::program::{Id, Op, Program};
use super::scope::Scope;
use super::segment::{RowTest, Segment};
use super::step::{Lag, StepPlan};
use super::{Schema, Type};
use crate::Result;
use crate::error::ensure;
use crate::limits::MAX_SQL_FAULTS;

/// Where the rows of a segment come from.
#[derive(Clone)]
pub enum Origin {
    /// The segment is then a kernel.
    Source(usize),
    Step {
        plan: Arc<dyn StepPlan>,
        results: usize,
        sides: Vec<Branch>,
    },
}

/// A segment that has been ended, and all below it.
#[derive(Clone)]
pub struct Branch {
    pub origin: Origin,
    pub segment: Segment,
    /// The first this many outputs are read by the step above. It only carries the others.
    pub operands: usize,
}

/// Rows, as far as they have been described.
#[derive(Clone)]
pub struct Relation {
    pub origin: Origin,
    pub program: Program,
    pub tests: Vec<RowTest>,
    pub scope: Scope,
    /// A node that has a lag, by which rows can be put in order. It lasts even if no column shows it.
    pub time: Option<Id>,
    /// For each input of the program.
    pub input_lags: Vec<Option<Lag>>,
}

/// One input of a step.
pub struct Side {
    pub relation: Relation,
    /// What the step reads. It also carries all that the relation's scope can name, as far as later segments use it.
    pub operands: Vec<Id>,
    pub delay: Delay,
}

/// How long a step keeps the rows of one side, which decides the lags of what it carries.
#[derive(Clone, Copy)]
pub enum Delay {
    /// They go on as they come.
    None,
    /// After the step, this node has this lag. A step that gives a row once `lag.due(value)` is reached says
    /// `Lag::exactly(lag.most)`.
    Until(Id, Lag),
    /// For any time, or nulls may take their place.
    Unknown,
}

/// What follows a step.
pub struct Stepped {
    /// Its scope is the first side's.
    pub relation: Relation,
    /// The node of each of the step's results.
    pub results: Vec<Id>,
    /// The scopes of the other sides.
    pub other_scopes: Vec<Scope>,
}

impl Relation {
    pub fn of_source(source: usize, schema: &Schema, time: Option<usize>) -> Self {
        let mut program = Program::default();
        let scope = Scope::of_inputs(schema, &mut program);
        let input_lags = (0..schema.fields().len()).map(|column| (Some(column) == time).then_some(Lag::exactly(0)));
        Self {
            origin: Origin::Source(source),
            time: time.map(|column| scope.columns()[column].1),
            input_lags: input_lags.collect(),
            tests: Vec::new(),
            program,
            scope,
        }
    }

    /// Drops the rows for which this node is not true.
    pub fn keep(&mut self, condition: Id) {
        self.narrow_step(condition);
        self.tests.push(RowTest::Keep(condition));
    }

    pub fn ty(&self, id: Id) -> Type {
        self.program.ty(id)
    }

    /// Whether the segments before the last step compute any of these nodes of theirs.
    pub fn step_reads(&self, nodes: [Id; 2]) -> bool {
        let Origin::Step { sides, .. } = &self.origin else { return false };
        let needed = sides.iter().map(|side| side.segment.program.needed(&side.segment.roots(), |_| false));
        needed.into_iter().any(|needed| nodes.iter().any(|&id| needed[id]))
    }

    pub fn check_faults(&self) -> Result<()> {
        ensure!(
            self.program.reasons.len() <= MAX_SQL_FAULTS,
            Pipeline,
            "the stages so far have over {MAX_SQL_FAULTS} expressions that can fail: split the query in two"
        );
        Ok(())
    }

    /// Ends the segment.
    pub fn into_branch(self, outputs: Vec<Id>, operands: usize) -> Branch {
        let segment = Segment { program: self.program, tests: self.tests, outputs, grouping: None };
        Branch { origin: self.origin, segment, operands }
    }

    /// The whole tree, which gives the columns of the scope and computes nothing that they do not need.
    pub fn into_tree(self) -> Branch {
        let outputs: Vec<Id> = self.scope.columns().iter().map(|(_, id)| *id).collect();
        let operands = outputs.len();
        let mut tree = self.into_branch(outputs, operands);
        tree.prune();
        tree
    }

    /// Ends the segment of each side, and opens one after the step. `results` has the type and lag of each column that
    /// the step makes.
    pub fn through(plan: Arc<dyn StepPlan>, sides: Vec<Side>, results: &[(Type, Option<Lag>)]) -> Stepped {
        let mut program = Program::default();
        let mut input_lags = Vec::new();
        let mut input = |ty: Type, lag: Option<Lag>| {
            input_lags.push(lag);
            program.add(Op::Input(input_lags.len() - 1), &[], ty)
        };
        let result_ids: Vec<Id> = results.iter().map(|&(ty, lag)| input(ty, lag)).collect();
        let mut times = Vec::new();
        let mut scopes = Vec::new();
        let mut branches = Vec::new();
        for Side { relation, operands, delay } in sides {
            let mut carried = Distinct::default();
            relation.scope.ids().into_iter().chain(relation.time).for_each(|id| _ = carried.place_of(id));
            let inputs: Vec<Id> =
                carried.iter().map(|&id| input(relation.ty(id), relation.lag_after(id, delay))).collect();
            let after = |id: Id| carried.position(&id).map(|place| inputs[place]);
            times.extend(relation.time.and_then(after));
            scopes.push(relation.scope.moved(&after));
            branches.push(relation.into_branch([&operands[..], &carried].concat(), operands.len()));
        }
        let origin = Origin::Step { plan, results: results.len(), sides: branches };
        let scope = scopes.remove(0);
        let mut relation = Self { origin, program, tests: Vec::new(), scope, time: None, input_lags };
        relation.time = times.into_iter().chain(result_ids.iter().copied()).find(|&id| relation.lag(id).is_some());
        Stepped { relation, results: result_ids, other_scopes: scopes }
    }
}
