//! Typed expressions as a graph of a few primitive operations, which the host evaluates and the kernel is
//! generated from.
//!
//! Every value has a *state*: valid, null, or the number of a fault such as an overflow. A fault spreads as a
//! null does, and matters only if it reaches a result, so `CASE`, `AND` and `OR` can guard against one
//! although every node is computed for every row.

mod evaluate;
mod index;
mod number;
mod range_test;
mod selection;
mod text;
mod vector;

pub use evaluate::Evaluation;
pub use index::Index;
pub use number::{Math, unrank};
pub use range_test::RangeTest;
pub use selection::Selection;
pub use text::{Pattern, PatternOptions, TextOp, TimeFormat};
pub use vector::{Data, Vector};

use std::sync::Arc;

use hashbrown::HashMap;

use super::distinct::Distinct;
use super::{Texts, Type};

pub type Id = usize;
pub type State = u16;
pub const VALID: State = 0;
pub const NULL: State = 1;
pub const FIRST_FAULT: State = 2;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Null,
    Int(i64),
    /// The bits of an `f64`.
    Float(u64),
    Text(Vec<u8>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Input(usize),
    Constant(Constant),
    Add,
    Subtract,
    Multiply,
    /// Integers round towards zero.
    Divide,
    Remainder,
    /// By a positive integer, rounding down.
    FloorDivide,
    BitAnd,
    BitOr,
    BitXor,
    Equal,
    Less,
    Not,
    And,
    Or,
    IsNull,
    /// A null condition counts as false.
    If,
    Cast,
    /// Turns a fault into a null.
    Try,
    /// An integer that sorts as its float does in SQL: zeros are equal, and NaN is above all numbers.
    Rank,
    Unrank,
    Math(Math),
    Text(TextOp),
    /// The row of this table whose key is the arguments, or null.
    Find(usize),
    /// This table's column, in the row that was found.
    Fetch(usize, usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub args: Vec<Id>,
    pub ty: Type,
}

/// A node's arguments come before it.
#[derive(Clone, Default)]
pub struct Program {
    pub nodes: Vec<Node>,
    /// The state that each node takes when it fails; `VALID` if it cannot.
    pub faults: Vec<State>,
    pub tables: Vec<Arc<Index>>,
    /// What each fault means, from `FIRST_FAULT` on.
    pub reasons: Distinct<String>,
    /// The user's text that new nodes come from.
    pub source: String,
    known: HashMap<Node, Id>,
}

impl Type {
    pub(crate) fn is_integer(self) -> bool {
        matches!(self, Self::I32 | Self::U32 | Self::I64)
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::String | Self::Bytes)
    }

    /// The least and greatest value of a type that is held as an integer.
    pub(crate) fn range(self) -> (i64, i64) {
        match self {
            Self::Bool => (0, 1),
            Self::I32 => (i32::MIN.into(), i32::MAX.into()),
            Self::U32 => (0, u32::MAX.into()),
            _ => (i64::MIN, i64::MAX),
        }
    }
}

impl Program {
    pub fn ty(&self, id: Id) -> Type {
        self.nodes[id].ty
    }

    pub fn constant_at(&self, id: Id) -> Option<&Constant> {
        if let Op::Constant(constant) = &self.nodes[id].op { Some(constant) } else { None }
    }

    pub fn constant(&mut self, constant: Constant, ty: Type) -> Id {
        self.add(Op::Constant(constant), &[], ty)
    }

    pub fn int(&mut self, value: i64, ty: Type) -> Id {
        self.constant(Constant::Int(value), ty)
    }

    pub fn float(&mut self, value: f64, ty: Type) -> Id {
        self.constant(Constant::Float(number::rounded(value, ty).to_bits()), ty)
    }

    /// The node for this operation: an earlier one if there is one, and a constant if its arguments are.
    pub fn add(&mut self, op: Op, args: &[Id], ty: Type) -> Id {
        let node = Node { op, args: args.to_vec(), ty };
        if let Some(constant) = self.folded(&node) {
            return self.constant(constant, ty);
        }
        let fault = self.how_it_fails(&node).map_or(VALID, |how| {
            let place = self.reasons.place_of(format!("`{}` {how}", self.source));
            FIRST_FAULT.saturating_add(place as State)
        });
        self.insert(node, fault)
    }

    pub fn insert(&mut self, node: Node, fault: State) -> Id {
        *self.known.entry(node.clone()).or_insert_with(|| {
            self.nodes.push(node);
            self.faults.push(fault);
            self.nodes.len() - 1
        })
    }

    /// Keys are compared as integers or as text.
    pub fn as_key(&mut self, id: Id) -> Id {
        if self.ty(id).is_float() { self.add(Op::Rank, &[id], Type::I64) } else { id }
    }

    /// A node that is null unless this one equals one of these constants.
    pub fn find_among(&mut self, id: Id, constants: &[Id]) -> Id {
        let mut keys: Vec<Id> = constants.iter().map(|&constant| self.as_key(constant)).collect();
        keys.sort_unstable();
        keys.dedup();
        let mut ints = Vec::new();
        let mut texts = Texts::default();
        for key in keys {
            match self.constant_at(key) {
                Some(Constant::Int(value)) => ints.push(*value),
                Some(Constant::Text(text)) => texts.push(text),
                _ => unreachable!("a key is an integer or text"),
            }
        }
        let data = if self.ty(id).is_text() { Data::Text(texts) } else { Data::Int(ints) };
        self.tables.push(Index::new(vec![data.into()], Vec::new()).expect("equal constants are one node").into());
        let key = self.as_key(id);
        self.add(Op::Find(self.tables.len() - 1), &[key], Type::I64)
    }

    fn how_it_fails(&self, Node { op, args, ty }: &Node) -> Option<String> {
        match op {
            _ if ty.is_float() && *op != Op::Cast => None,
            Op::Add | Op::Subtract | Op::Multiply if *ty == Type::Timestamp => {
                Some("gives a time outside the years 1678 to 2261".into())
            }
            Op::Add | Op::Subtract | Op::Multiply => Some(format!("overflows {ty}: CAST an operand to a wider type")),
            Op::Divide | Op::Remainder => Some("divides by zero or overflows: divide by NULLIF(x, 0)".into()),
            Op::Cast => {
                let from = self.ty(args[0]);
                let fits = match ty {
                    Type::String | Type::Bytes => from != Type::Bytes,
                    _ if from.is_text() => false,
                    Type::Bool | Type::F64 => true,
                    Type::F32 => from != Type::F64,
                    _ => !from.is_float() && ty.range().0 <= from.range().0 && from.range().1 <= ty.range().1,
                };
                (!fits).then(|| format!("cannot cast this {from} to {ty}: TRY_CAST gives null instead"))
            }
            Op::Text(op) => op.failure(),
            _ => None,
        }
    }

    pub fn reason(&self, fault: State) -> &str {
        &self.reasons[usize::from(fault - FIRST_FAULT)]
    }

    /// Marks the nodes that `wanted` need, without looking behind those that are `given`.
    pub fn needed(&self, wanted: &[Id], given: impl Fn(Id) -> bool) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        wanted.iter().for_each(|&id| needed[id] = true);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if needed[id] && !given(id) {
                node.args.iter().for_each(|&arg| needed[arg] = true);
            }
        }
        needed
    }

    /// Marks those of the first inputs that `wanted` need.
    pub fn inputs_behind(&self, wanted: &[Id], inputs: usize) -> Vec<bool> {
        let mut is_read = vec![false; inputs];
        for (node, _) in self.nodes.iter().zip(self.needed(wanted, |_| false)).filter(|(_, needed)| *needed) {
            if let Op::Input(column) = node.op
                && column < inputs
            {
                is_read[column] = true;
            }
        }
        is_read
    }

    /// Whether a node looks inside text. The kernel has only codes, which it can test for equality.
    pub fn reads_text(&self, id: Id) -> bool {
        let Node { op, args, ty } = &self.nodes[id];
        match op {
            Op::Text(_) => true,
            Op::Less | Op::Cast => ty.is_text() || self.ty(args[0]).is_text(),
            _ => false,
        }
    }
}
