//! The conditions of a `FROM` clause, in one program whose inputs are the columns of all its tables.
//!
//! They are bound before any join is planned, so that each can be placed by the tables that it reads, and then copied to
//! the segment that tests it.

use std::sync::Arc;

use crate::table::Type;
use crate::table::program::{Constant, FIRST_FAULT, Id, Node, Op, Program, State, VALID};
use crate::table::segment::RowTest;

/// A bit for each table.
pub type Tables = u64;

#[derive(Default)]
pub struct Conditions {
    pub program: Program,
    /// For each input.
    owners: Vec<Tables>,
    /// For each node, the tables that it reads, and whether any part of it can fail.
    traits: Vec<(Tables, bool)>,
}

impl Conditions {
    /// A new column of a table.
    pub fn input(&mut self, table: Tables, ty: Type) -> Id {
        self.owners.push(table);
        self.add(Op::Input(self.owners.len() - 1), &[], ty)
    }

    pub fn add(&mut self, op: Op, args: &[Id], ty: Type) -> Id {
        let id = self.program.add(op, args, ty);
        self.survey();
        id
    }

    /// To be called after a binder has added to the program.
    pub fn survey(&mut self) {
        for (id, node) in self.program.nodes.iter().enumerate().skip(self.traits.len()) {
            let mut tables = if let Op::Input(column) = node.op { self.owners[column] } else { 0 };
            let mut can_fail = self.program.faults[id] != VALID;
            for &arg in &node.args {
                tables |= self.traits[arg].0;
                can_fail |= self.traits[arg].1;
            }
            self.traits.push((tables, can_fail));
        }
    }

    pub fn tables(&self, id: Id) -> Tables {
        self.traits[id].0
    }

    pub fn can_fail(&self, id: Id) -> bool {
        self.traits[id].1
    }

    pub fn node(&self, id: Id) -> (&Op, &[Id]) {
        let Node { op, args, .. } = &self.program.nodes[id];
        (op, args)
    }

    /// The side that a node reads, if it reads one and no other.
    pub fn side(&self, id: Id, sides: [Tables; 2]) -> Option<usize> {
        let tables = self.tables(id);
        sides.iter().position(|side| tables != 0 && tables & !side == 0)
    }

    /// Two nodes as one of the left side and one of the right, if that is what they are.
    pub fn opposed(&self, a: Id, b: Id, sides: [Tables; 2]) -> Option<[Id; 2]> {
        match (self.side(a, sides)?, self.side(b, sides)?) {
            (0, 1) => Some([a, b]),
            (1, 0) => Some([b, a]),
            _ => None,
        }
    }

    pub fn is_not_null(&mut self, id: Id) -> Id {
        let is_null = self.add(Op::IsNull, &[id], Type::Bool);
        self.add(Op::Not, &[is_null], Type::Bool)
    }

    /// The node, with some value of its type in place of a null.
    pub fn never_null(&mut self, id: Id) -> Id {
        let ty = self.program.ty(id);
        let value = match ty {
            _ if ty.is_text() => Constant::Text(Vec::new()),
            _ if ty.is_float() => Constant::Float(0),
            _ => Constant::Int(0),
        };
        let args = [self.add(Op::IsNull, &[id], Type::Bool), self.program.constant(value, ty), id];
        self.add(Op::If, &args, ty)
    }

    /// The parts of a condition that must all be true, in order. One that reads a single table stays whole.
    pub fn conjuncts(&mut self, condition: Id) -> Vec<Id> {
        let mut parts = Vec::new();
        let mut pending = vec![(condition, false)];
        while let Some((id, is_negated)) = pending.pop() {
            let is_shared = self.tables(id).count_ones() > 1;
            match (self.node(id), is_negated) {
                ((Op::Not, &[inner]), _) if is_shared => pending.push((inner, !is_negated)),
                ((Op::And, &[a, b]), false) | ((Op::Or, &[a, b]), true) if is_shared => {
                    pending.extend([(b, is_negated), (a, is_negated)]);
                }
                (_, true) => parts.push(self.add(Op::Not, &[id], Type::Bool)),
                (_, false) => match self.not_distinct(id).filter(|_| is_shared) {
                    // As two equalities, it can be a key.
                    Some(pair) => {
                        let nulls = pair.map(|id| self.add(Op::IsNull, &[id], Type::Bool));
                        let values = pair.map(|id| self.never_null(id));
                        parts.extend([nulls, values].map(|args| self.add(Op::Equal, &args, Type::Bool)));
                    }
                    None => parts.push(id),
                },
            }
        }
        parts
    }

    /// The operands of `IS NOT DISTINCT FROM`, which is bound as `coalesce(a = b, a IS NULL AND b IS NULL)`.
    fn not_distinct(&self, id: Id) -> Option<[Id; 2]> {
        let (Op::If, &[test, both_null, equal]) = self.node(id) else { return None };
        let (Op::Equal, &[a, b]) = self.node(equal) else { return None };
        let (Op::And, &[a_null, b_null]) = self.node(both_null) else { return None };
        let tests = |test: Id, id: Id| match self.node(test) {
            (Op::IsNull, &[tested]) => tested == id || matches!(self.node(id), (Op::Cast, &[inner]) if inner == tested),
            _ => false,
        };
        (tests(test, equal) && tests(a_null, a) && tests(b_null, b)).then_some([a, b])
    }

    /// Copies conditions that must all hold. Those that can fail come last and as one, so that each guards the others.
    pub fn copy_tests(&self, tests: &[Id], into: &mut Program, given: impl Fn(Id) -> Option<Id>) -> Vec<RowTest> {
        let (failing, safe): (Vec<Id>, Vec<Id>) = tests.iter().partition(|&&test| self.can_fail(test));
        let [failing, safe] =
            [failing, safe].map(|tests| Vec::from_iter(tests.iter().map(|&test| self.copy(test, into, &given))));
        let last = failing.into_iter().reduce(|a, b| into.add(Op::And, &[a, b], Type::Bool));
        safe.into_iter().chain(last).map(RowTest::Keep).collect()
    }

    /// Copies a node to another program, in which `given` finds the inputs, and any other nodes that it has already.
    pub fn copy(&self, root: Id, into: &mut Program, given: impl Fn(Id) -> Option<Id>) -> Id {
        let needed = self.program.needed(&[root], |id| given(id).is_some());
        let mut copies = vec![0; root + 1];
        for id in (0..=root).filter(|&id| needed[id]) {
            copies[id] = given(id).unwrap_or_else(|| {
                let mut node = self.program.nodes[id].clone();
                node.args.iter_mut().for_each(|arg| *arg = copies[*arg]);
                if let Op::Find(table) | Op::Fetch(table, _) = &mut node.op {
                    let index = &self.program.tables[*table];
                    *table = into.tables.iter().position(|own| Arc::ptr_eq(own, index)).unwrap_or_else(|| {
                        into.tables.push(index.clone());
                        into.tables.len() - 1
                    });
                }
                let fault = match self.program.faults[id] {
                    VALID => VALID,
                    fault => {
                        FIRST_FAULT.saturating_add(into.reasons.place_of(self.program.reason(fault).into()) as State)
                    }
                };
                into.insert(node, fault)
            });
        }
        copies[root]
    }
}
