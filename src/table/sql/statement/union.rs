//! `UNION ALL`.

use std::sync::Arc;

use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier, Spanned};

use super::Planner;
use crate::Result;
use crate::table::Type;
use crate::table::program::{Constant, Id, Op, Program};
use crate::table::relation::{Delay, Relation, Side};
use crate::table::scope::Scope;
use crate::table::sql::{Binder, Kind, Term};
use crate::table::step::Lag;
use crate::table::step::union::UnionPlan;

/// A side's column, of which a plain `NULL` takes any type.
fn term(relation: &Relation, column: usize) -> Term {
    let id = relation.scope.columns()[column].1;
    let is_null = relation.program.constant_at(id) == Some(&Constant::Null) && relation.ty(id) == Kind::Null.held_as();
    Term { id, kind: if is_null { Kind::Null } else { Kind::Plain(relation.ty(id)) } }
}

impl<'a> Planner<'a> {
    pub(super) fn union(&mut self, body: &'a SetExpr) -> Result<Relation> {
        let parts = self.union_parts(body)?;
        let mut sides = parts.iter().map(|part| self.body(part)).collect::<Result<Vec<_>>>()?;
        let names: Vec<String> = sides[0].scope.columns().iter().map(|(name, _)| name.clone()).collect();
        if let Some((side, part)) = sides.iter().zip(&parts).find(|(side, _)| side.scope.columns().len() != names.len())
        {
            let message = format!(
                "this side of UNION ALL has {} columns, and the first has {}: give each the same columns",
                side.scope.columns().len(),
                names.len()
            );
            return Err(self.text.error_in(part.span(), message));
        }
        let lags: Option<Vec<Lag>> = sides.iter().map(|side| side.lag(side.time?)).collect();
        let delay = |side: &Relation, place: usize| match (side.time, &lags) {
            (Some(time), Some(lags)) => Delay::Until(time, Lag::exactly(lags[place].most)),
            _ => Delay::Unknown,
        };
        let mut operands: Vec<Vec<Id>> = Vec::new();
        for (place, side) in sides.iter_mut().enumerate() {
            let time = side.time.filter(|_| lags.is_some());
            operands.push(vec![time.unwrap_or_else(|| side.program.int(place as i64, Type::Timestamp))]);
        }
        let mut results = vec![(Type::Timestamp, lags.as_ref().map(|_| Lag::exactly(0)))];
        for (column, name) in names.iter().enumerate() {
            let ty = self.common_type(&sides, column, &parts)?;
            let mut own_lags = Vec::new();
            for (place, side) in sides.iter_mut().enumerate() {
                let term = term(side, column);
                side.program.source.clone_from(name);
                let id = self.binder(side).convert(term, Kind::Plain(ty));
                let id = id.map_err(|error| self.text.narrowed(error, parts[place]))?.id;
                operands[place].push(id);
                own_lags.push(side.lag_after(id, delay(side, place)));
            }
            let widest = |a: Lag, b: Lag| Lag { least: a.least.min(b.least), most: a.most.max(b.most) };
            results.push((ty, own_lags.into_iter().reduce(|a, b| Some(widest(a?, b?))).flatten()));
        }
        let side = |(relation, operands): (Relation, Vec<Id>)| Side {
            relation: Relation { scope: Scope::default(), time: None, ..relation },
            operands,
            delay: Delay::Unknown,
        };
        let sides = sides.into_iter().zip(operands).map(side).collect();
        let stepped = Relation::through(Arc::new(UnionPlan { lags }), sides, &results);
        Ok(Relation {
            scope: Scope::of(names.into_iter().zip(stepped.results[1..].iter().copied())),
            ..stepped.relation
        })
    }

    /// The queries that are joined, in order.
    fn union_parts(&self, mut body: &'a SetExpr) -> Result<Vec<&'a SetExpr>> {
        let mut parts = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = body {
            let remedy = match (op, set_quantifier) {
                (SetOperator::Union, SetQuantifier::All) => None,
                (SetOperator::Union, SetQuantifier::None | SetQuantifier::Distinct) => {
                    Some("write UNION ALL, and SELECT DISTINCT from that if repeats are to go")
                }
                (SetOperator::Union, _) => Some("write UNION ALL, with the columns of each side in the same order"),
                (SetOperator::Intersect, _) => Some("JOIN the two, and SELECT DISTINCT"),
                _ => Some("LEFT JOIN the two, and keep the rows in which the right side IS NULL"),
            };
            if let Some(remedy) = remedy {
                let message = format!("queries are combined only by UNION ALL: {remedy}");
                return Err(self.text.error_at_word(&op.to_string(), left.span().end, message));
            }
            parts.push(&**right);
            body = left;
        }
        parts.push(body);
        parts.reverse();
        Ok(parts)
    }

    fn common_type(&self, sides: &[Relation], column: usize, parts: &[&SetExpr]) -> Result<Type> {
        let mut program = Program::default();
        let mut terms = Vec::new();
        let mut kind = Kind::Null;
        for (place, (side, part)) in sides.iter().zip(parts).enumerate() {
            let own = term(side, column).kind;
            terms.push(Term { id: program.add(Op::Input(place), &[], own.held_as()), kind: own });
            let unified = Binder::within(&self.text, &mut program, &Scope::default()).unify(&terms);
            let mismatch = |_| {
                let message = format!("column {} of UNION ALL is {own} here, and {kind} before: CAST one", column + 1);
                self.text.error_in(part.span(), message)
            };
            kind = unified.map_err(mismatch)?.0;
        }
        Ok(kind.held_as())
    }
}
