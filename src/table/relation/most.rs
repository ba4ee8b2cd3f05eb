//! Finds the filters that bound a step's result from above, as `rank <= 3` does, so that the step can hold less.

use super::{Origin, Relation};
use crate::table::Type;
use crate::table::program::{Constant, Id, Node, Op, Program};

/// Stands for no bound at all.
const ANY: i64 = i64::MAX;

impl Relation {
    /// To be called with a condition that every row after the step has to meet.
    pub(super) fn narrow_step(&mut self, condition: Id) {
        let Origin::Step { plan, results, .. } = &mut self.origin else { return };
        for (id, node) in self.program.nodes.iter().enumerate().take(condition) {
            if let Node { op: Op::Input(result), ty: Type::I64, .. } = *node
                && result < *results
                && let Some(most) = most(&self.program, id, condition)
                && let Some(narrower) = plan.at_most(result, most)
            {
                *plan = narrower;
            }
        }
    }
}

/// The greatest that a value can be where the condition is true.
fn most(program: &Program, value: Id, condition: Id) -> Option<i64> {
    let constant = |id: Id| if let Some(&Constant::Int(number)) = program.constant_at(id) { number } else { ANY };
    // For each node, the bound where it is true, and where it is false.
    let mut bounds: Vec<[i64; 2]> = Vec::with_capacity(condition + 1);
    for Node { op, args, ty } in &program.nodes[..=condition] {
        bounds.push(match (op, &args[..]) {
            (Op::Constant(Constant::Int(0)), _) if *ty == Type::Bool => [i64::MIN, ANY],
            (Op::Equal, &[a, b] | &[b, a]) if a == value => [constant(b), ANY],
            (Op::Less, &[a, b]) if a == value && constant(b) < ANY => [constant(b).saturating_sub(1), ANY],
            (Op::Less, &[a, b]) if b == value => [ANY, constant(a)],
            (Op::Not, &[a]) => [bounds[a][1], bounds[a][0]],
            (Op::And, &[a, b]) => [bounds[a][0].min(bounds[b][0]), bounds[a][1].max(bounds[b][1])],
            (Op::Or, &[a, b]) => [bounds[a][0].max(bounds[b][0]), bounds[a][1].min(bounds[b][1])],
            _ => [ANY; 2],
        });
    }
    Some(bounds[condition][0]).filter(|&most| most < ANY)
}
