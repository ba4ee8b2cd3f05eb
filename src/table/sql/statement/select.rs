//! One `SELECT`, clause by clause.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, Distinct, Expr, Function, GroupByExpr, OrderByExpr, Select, SelectItem, Visit, visit_expressions,
};

use super::select_list::{Item, Meaning};
use super::{Planner, Unordered};
use crate::Result;
use crate::table::Type;
use crate::table::program::{Id, Op};
use crate::table::relation::Relation;
use crate::table::scope::Scope;
use crate::table::sql::aggregate::is_aggregate;
use crate::table::sql::expression::{SUBQUERY_ADVICE, is_subquery};

/// A `SELECT`, with the `ORDER BY` that goes with it.
#[derive(Clone, Copy)]
pub struct Clauses<'a> {
    pub select: &'a Select,
    pub order_by: &'a [OrderByExpr],
}

impl Clauses<'_> {
    /// Each distinct expression that passes the test, at any depth, in the clauses that come after `GROUP BY`.
    pub fn find(self, test: impl Fn(&Expr) -> bool) -> Vec<Expr> {
        let Select { projection, having, qualify, named_window, .. } = self.select;
        let mut found = Vec::new();
        find_in(projection, &test, &mut found);
        find_in(having, &test, &mut found);
        find_in(qualify, &test, &mut found);
        find_in(named_window, &test, &mut found);
        self.order_by.iter().for_each(|key| find_in(key, &test, &mut found));
        found
    }
}

pub fn find_in(part: &impl Visit, test: &impl Fn(&Expr) -> bool, found: &mut Vec<Expr>) {
    let _ = visit_expressions(part, |expr| {
        if test(expr) && !found.contains(expr) {
            found.push(expr.clone());
        }
        ControlFlow::<()>::Continue(())
    });
}

pub fn is_aggregate_call(expr: &Expr) -> bool {
    matches!(expr, Expr::Function(Function { name, over: None, .. }) if is_aggregate(&name.to_string().to_lowercase()))
}

pub fn is_over_call(expr: &Expr) -> bool {
    matches!(expr, Expr::Function(Function { over: Some(_), .. }))
}

/// The parts of a condition that `AND` joins.
pub fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    let mut parts = Vec::new();
    let mut rest = vec![condition];
    while let Some(expr) = rest.pop() {
        match expr {
            Expr::Nested(inner) => rest.push(inner),
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => rest.extend([&**right, left]),
            part => parts.push(part),
        }
    }
    parts
}

impl<'a> Planner<'a> {
    pub(super) fn select(&mut self, select: &'a Select, order_by: &'a [OrderByExpr]) -> Result<Unordered> {
        self.refuse_in_select(select)?;
        let clauses = Clauses { select, order_by };
        if let Some(subquery) = clauses.find(is_subquery).first() {
            return Err(self.text.narrowed(self.text.error(SUBQUERY_ADVICE), subquery));
        }
        let has_keys = !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
        let (mut relation, items) =
            if has_keys || select.having.is_some() || !clauses.find(is_aggregate_call).is_empty() {
                self.grouped(clauses)?
            } else {
                self.filtered(select)?
            };
        self.keep(&mut relation, &Vec::from_iter(&select.having))?;
        let calls = clauses.find(is_over_call);
        if !calls.is_empty() {
            relation = self.over(relation, &calls, select)?;
        } else if let Some(qualify) = &select.qualify {
            let message = "QUALIFY filters on a function with OVER, and this SELECT has none: write WHERE or HAVING";
            return Err(self.text.narrowed(self.text.error(message), qualify));
        }
        self.keep(&mut relation, &Vec::from_iter(&select.qualify))?;

        let column = |item: &Item| Ok((item.name.clone(), self.node_of(&mut relation, &item.meaning)?));
        let columns = items.iter().map(column).collect::<Result<Vec<_>>>()?;
        if select.distinct == Some(Distinct::Distinct) {
            relation.scope = Scope::of(columns);
            return self.keyed_by_columns(self.distinct(relation)?, order_by);
        }
        let keys =
            order_by.iter().map(|key| self.order_key(&mut relation, &columns, &key.expr)).collect::<Result<_>>()?;
        relation.scope = Scope::of(columns);
        Ok(Unordered { relation, keys })
    }

    /// `FROM` and `WHERE`, and the select list with each `*` spelt out.
    pub(super) fn filtered(&mut self, select: &'a Select) -> Result<(Relation, Vec<Item<'a>>)> {
        let mut conditions = select.selection.iter().flat_map(conjuncts).collect();
        let relation = self.joined(&select.from, &mut conditions)?;
        self.filtered_further(relation, select, &conditions)
    }

    pub(super) fn filtered_further(
        &self,
        mut relation: Relation,
        select: &'a Select,
        conditions: &[&Expr],
    ) -> Result<(Relation, Vec<Item<'a>>)> {
        let alias = |item: &SelectItem| match item {
            SelectItem::ExprWithAlias { expr, alias } => Some((alias.value.clone(), expr.clone())),
            _ => None,
        };
        relation.scope.aliases = select.projection.iter().filter_map(alias).collect();
        self.keep(&mut relation, conditions)?;
        let items = self.items(select, &relation.scope)?;
        Ok((relation, items))
    }

    /// Keeps the rows for which all of these are true. They are one test, so each guards the others against failing.
    pub(super) fn keep(&self, relation: &mut Relation, conditions: &[&Expr]) -> Result<()> {
        let mut binder = self.binder(relation);
        let tests = conditions.iter().map(|condition| binder.test(condition)).collect::<Result<Vec<_>>>()?;
        if let Some(all) = tests.into_iter().reduce(|a, b| relation.program.add(Op::And, &[a, b], Type::Bool)) {
            relation.keep(all);
        }
        Ok(())
    }

    pub(super) fn node_of(&self, relation: &mut Relation, meaning: &Meaning) -> Result<Id> {
        match *meaning {
            Meaning::Expr(expr) => self.binder(relation).value(expr),
            Meaning::Column { table, place } => Ok(relation.scope.of_table(table).columns()[place].1),
        }
    }
}
