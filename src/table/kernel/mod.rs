//! The first segment of a query as an operator: what the host sends, what the kernel computes, and what comes back.
//!
//! Only the columns that the kernel reads cross the bus. It answers with row numbers and the values that it computed,
//! and the host takes all other columns from the batch. Text travels as codes: those of literals and lookup tables are
//! fixed, and any other text has a code for one slot, so nothing accumulates.
//!
//! A fold that needs the values has no summary here. Its operand is one more key, so that a partial tells the host a
//! value and how many rows have it.

mod dictionary;
mod numbering;
pub mod packing;
mod partial;
pub mod twin;
mod wgsl;

pub use dictionary::Dictionary;
pub use partial::picked_row;
pub use wgsl::Expressions;

use std::sync::Arc;

use hashbrown::HashSet;

use super::Type;
use super::distinct::Distinct;
use super::program::{Constant, Data, Id, Index, Node, Op, Program, VALID, Vector};
use super::segment::Segment;
use super::window::{Axis, Fold, Grouping};
use crate::operator::{Call, Operator, Plan};
use crate::{Pipeline, Result, Shape};
use packing::Packing;

/// A column that the host computes and sends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SentColumn {
    Value(Id),
    /// Where each text comes among those of its slot, sorted.
    Order(Id),
}

/// The widest floats that the device has.
#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    Doubles,
    /// Sums are kept as pairs of `f32`, and maths functions are the device's own.
    Singles,
}

/// How the first segment of a query is divided between the host and the device.
pub struct KernelPlan {
    pub sent: Vec<SentColumn>,
    /// For each output of the kernel, the node of the query's segment that it stands for.
    pub returned: Vec<Id>,
    /// The texts with fixed codes.
    pub constants: Dictionary,
    pub leaves_text_to_host: bool,
    pub device: Arc<DeviceProgram>,
}

/// The segment without any text, and the form of its records.
pub struct DeviceProgram {
    pub segment: Segment,
    pub input: Packing,
    /// The layout of a result row's columns, or of a partial's keys.
    pub output: Packing,
    /// Where the summary of each fold that has one starts. Those of one kind lie side by side.
    pub summaries: Vec<(Fold, usize)>,
    pub record_words: usize,
}

impl KernelPlan {
    pub fn new(source: &Segment) -> Self {
        let program = &source.program;
        let Answer { returned, columns: keys, folds, compared } = Answer::of(source);
        let is_ordered = |place: usize| compared.binary_search(&place).is_ok() && program.ty(returned[place]).is_text();

        let mut roots: Vec<Id> = source.tests.iter().map(|test| test.node()).collect();
        roots.extend((0..returned.len()).filter(|&place| !is_ordered(place)).map(|place| returned[place]));
        let mut lowering = Lowering {
            source: program,
            program: Program::default(),
            sent: Distinct::default(),
            constants: Dictionary::default(),
        };
        let lowered = lowering.lower(&roots);
        let mut tests = source.tests.clone();
        tests.iter_mut().for_each(|test| *test.node_mut() = lowered[test.node()]);
        let outputs: Vec<Id> = (returned.iter().enumerate())
            .map(
                |(place, &id)| {
                    if is_ordered(place) { lowering.send(SentColumn::Order(id), Type::U32) } else { lowered[id] }
                },
            )
            .collect();

        let Lowering { program: coded, sent, constants, .. } = lowering;
        let inputs = coded.nodes.iter().filter(|node| matches!(node.op, Op::Input(_))).zip(sent.iter());
        let inputs = inputs.map(|(node, &(SentColumn::Value(id) | SentColumn::Order(id)))| {
            (node.ty, !program.nodes[id].args.is_empty())
        });
        let input = Packing::new(0, 0, &inputs.collect::<Vec<_>>());
        let has_panes = source.grouping.as_ref().is_some_and(|grouping| grouping.grid.axis != Axis::Whole);
        let columns: Vec<_> = outputs[..keys].iter().map(|&id| (coded.ty(id), false)).collect();
        let output = Packing::new(1, 2 * usize::from(has_panes), &columns);
        let mut record_words = output.words;
        let mut summaries: Vec<(Fold, usize)> = folds.iter().map(|&fold| (fold, 0)).collect();
        let mut by_fold: Vec<_> = summaries.iter_mut().collect();
        by_fold.sort_by_key(|(fold, _)| fold.tag());
        for (fold, at) in by_fold {
            *at = record_words;
            record_words += fold.words();
        }

        let needed = program.needed(&source.roots(), |_| false);
        let leaves_text_to_host = (0..needed.len()).any(|id| needed[id] && program.reads_text(id));
        let segment = Segment { program: coded, tests, outputs, grouping: source.grouping.clone() };
        let device = Arc::new(DeviceProgram { segment, input, output, summaries, record_words });
        Self { sent: sent.to_vec(), returned, constants, leaves_text_to_host, device }
    }

    /// The pipeline that takes packed rows. `rows_before` is the number of rows that have reached the window already.
    pub fn pipeline(&self, precision: Precision, rows_before: u64) -> Result<Pipeline<u8, u8>> {
        let stage = PackedOperator { device: self.device.clone(), precision, rows_before };
        Pipeline::untyped(Shape::of::<u32>().with_channels(self.device.input.words)).stage(stage).build()
    }
}

/// What the kernel computes for its records.
struct Answer {
    returned: Vec<Id>,
    /// So many of those are a row's columns, or a partial's keys. The operands of `folds` follow, and then any time.
    columns: usize,
    folds: Vec<Fold>,
    /// The places of the folds' first operands, which are the ones that a fold may compare.
    compared: Vec<usize>,
}

impl Answer {
    fn of(source: &Segment) -> Self {
        let Some(Grouping { keys, aggregation, .. }) = &source.grouping else {
            let returned = computed(&source.program, &source.outputs);
            return Self { columns: returned.len(), returned, folds: Vec::new(), compared: Vec::new() };
        };
        let (keys, operands) = source.outputs.split_at(keys.len());
        let each = || {
            aggregation.folds.iter().enumerate().map(|(place, &fold)| (fold, aggregation.operands_of(place, operands)))
        };
        let mut returned = keys.to_vec();
        returned.extend(each().filter(|(fold, _)| fold.needs_values()).flat_map(|(_, own)| own));
        let mut answer = Self { columns: returned.len(), returned, folds: Vec::new(), compared: Vec::new() };
        for (fold, own) in each().filter(|(fold, _)| !fold.needs_values()) {
            answer.folds.push(fold);
            answer.compared.push(answer.returned.len());
            answer.returned.extend(own);
        }
        answer.returned.extend(&operands[aggregation.operands()..]);
        answer
    }
}

impl DeviceProgram {
    /// Each fold that has a summary, with where that starts, and its operands.
    pub fn folds(&self) -> impl Iterator<Item = (Fold, usize, &[Id])> {
        let mut operands = &self.segment.outputs[self.output.places.len()..];
        self.summaries.iter().map(move |&(fold, at)| {
            let (own, rest) = operands.split_at(fold.operands());
            operands = rest;
            (fold, at, own)
        })
    }

    /// Whether each slot goes on from the count of rows that the one before it left.
    pub fn counts_rows(&self) -> bool {
        self.segment.grouping.as_ref().is_some_and(|grouping| grouping.grid.axis == Axis::Rows)
    }

    /// Whether some expression is of type `f64`.
    pub fn needs_doubles(&self) -> bool {
        self.segment.program.nodes.iter().any(|node| node.ty == Type::F64)
    }
}

/// The nodes behind these outputs that the host cannot just take from a batch, a table or a text.
fn computed(program: &Program, outputs: &[Id]) -> Vec<Id> {
    let is_hosts = |id: Id| {
        matches!(program.nodes[id].op, Op::Input(_) | Op::Constant(_) | Op::Fetch(..)) || program.reads_text(id)
    };
    let needed = program.needed(outputs, |id| !is_hosts(id));
    (0..needed.len()).filter(|&id| needed[id] && !is_hosts(id)).collect()
}

struct Lowering<'a> {
    source: &'a Program,
    program: Program,
    sent: Distinct<SentColumn>,
    constants: Dictionary,
}

impl Lowering<'_> {
    fn send(&mut self, column: SentColumn, ty: Type) -> Id {
        let place = self.sent.place_of(column);
        self.program.insert(Node { op: Op::Input(place), args: Vec::new(), ty }, VALID)
    }

    /// The new node of each old one that the roots need.
    fn lower(&mut self, roots: &[Id]) -> Vec<Id> {
        let source = self.source;
        let is_sent = |id: Id| matches!(source.nodes[id].op, Op::Input(_)) || source.reads_text(id);
        let needed = source.needed(roots, is_sent);
        let mut lowered = vec![0; source.nodes.len()];
        for (id, Node { op, args, ty }) in source.nodes.iter().enumerate().filter(|(id, _)| needed[*id]) {
            let ty = if ty.is_text() { Type::U32 } else { *ty };
            let op = match op {
                _ if is_sent(id) => {
                    lowered[id] = self.send(SentColumn::Value(id), ty);
                    continue;
                }
                Op::Constant(Constant::Text(text)) => Op::Constant(Constant::Int(self.constants.code(text).into())),
                op => op.clone(),
            };
            let args = args.iter().map(|&arg| lowered[arg]).collect();
            lowered[id] = self.program.insert(Node { op, args, ty }, source.faults[id]);
        }
        let ops: HashSet<Op> = self.program.nodes.iter().map(|node| node.op.clone()).collect();
        for (number, table) in source.tables.iter().enumerate() {
            let keys = table.keys.iter().map(|key| self.coded(key)).collect();
            let columns = table.columns.iter().enumerate().map(|(place, column)| {
                let is_fetched = ops.contains(&Op::Fetch(number, place));
                if is_fetched { self.coded(column) } else { Data::Int(Vec::new()).into() }
            });
            let index = Index::new(keys, columns.collect()).expect("distinct texts have distinct codes");
            self.program.tables.push(Arc::new(index));
        }
        lowered
    }

    fn coded(&mut self, vector: &Vector) -> Vector {
        let Data::Text(texts) = &vector.data else { return vector.clone() };
        let codes = texts.iter().map(|text| self.constants.code(text).into());
        Vector { data: Data::Int(codes.collect()), states: vector.states.clone() }
    }
}

struct PackedOperator {
    device: Arc<DeviceProgram>,
    precision: Precision,
    rows_before: u64,
}

impl Operator for PackedOperator {
    fn name(&self) -> &str {
        "table"
    }

    fn plan(&self, input: &Shape) -> Result<Plan> {
        let device = self.device.clone();
        Ok(wgsl::plan(&device, self.precision)
            .output(input.with_channels(device.record_words))
            .yields_at_most(|rows| rows + 1)
            .state(device.counts_rows().then_some(self.rows_before).as_slice())
            .twin(move |call: Call<u32, u32>| twin::run(&device, call.input, call.state, call.output)))
    }
}
