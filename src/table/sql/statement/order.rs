//! `ORDER BY`, `LIMIT` and `OFFSET`.

use std::sync::Arc;

use sqlparser::ast::{Expr, LimitClause, OrderByExpr, OrderBySort, Query, Spanned, Value};

use super::Planner;
use crate::Result;
use crate::table::distinct::Distinct;
use crate::table::program::{Constant, Id};
use crate::table::relation::{Delay, Relation, Side};
use crate::table::step::Lag;
use crate::table::step::limit::Limit;
use crate::table::step::over::{Over, Spec, Timing};
use crate::table::step::sort::SortKey;

/// One key of an order.
#[derive(Clone, Copy, PartialEq)]
pub struct OrderKey {
    pub id: Id,
    descending: bool,
    nulls_first: bool,
}

impl OrderKey {
    /// Present if rows come in this order as the clock moves.
    pub fn lag(self, relation: &Relation) -> Option<Lag> {
        relation.lag(self.id).filter(|_| !self.descending)
    }

    /// Makes it one of a step's operands.
    pub fn among(self, operands: &mut Distinct<Id>, relation: &mut Relation) -> SortKey {
        let column = operands.place_of(relation.program.as_key(self.id));
        SortKey { column, descending: self.descending, nulls_first: self.nulls_first }
    }
}

/// For a step that keeps each row until the clock has passed this node, or else to the end.
pub fn until(passed: Option<(Id, Lag)>) -> Delay {
    passed.map_or(Delay::Unknown, |(id, lag)| Delay::Until(id, Lag::exactly(lag.most)))
}

pub fn listed(parts: impl IntoIterator<Item = impl ToString>) -> String {
    parts.into_iter().map(|part| part.to_string()).collect::<Vec<_>>().join(", ")
}

impl Planner<'_> {
    /// The relation's scope has the query's columns.
    pub(super) fn ordered(
        &self,
        mut relation: Relation,
        keys: &[(Id, &OrderByExpr)],
        query: &Query,
    ) -> Result<Relation> {
        let limit = self.limit(&mut relation, query)?;
        if !keys.is_empty() {
            relation = self.sorted(relation, keys, limit)?;
        }
        if limit.count.is_none() && limit.offset == 0 {
            return Ok(relation);
        }
        let side = Side { relation, operands: Vec::new(), delay: Delay::None };
        Ok(Relation::through(Arc::new(limit), vec![side], &[]).relation)
    }

    /// A sort is a window with no functions. A first key that moves with the clock serves as its partition.
    fn sorted(&self, mut relation: Relation, written: &[(Id, &OrderByExpr)], limit: Limit) -> Result<Relation> {
        let keys = written.iter().map(|&(id, key)| self.directed(id, key)).collect::<Result<Vec<_>>>()?;
        let lag = keys[0].lag(&relation);
        let mut operands = Distinct::default();
        let mut order: Vec<SortKey> = keys.iter().map(|key| key.among(&mut operands, &mut relation)).collect();
        let partition = lag.map(|_| order.remove(0).column).into_iter().collect();
        let spec = Spec { partition, order, calls: Vec::new(), operands: operands.len() };
        let clause = format!("ORDER BY {}", listed(written.iter().map(|(_, key)| key)));
        let mut plan = Over::new(spec, Timing::Partitions(lag), clause);
        // Rows that tie in the event time itself are few, and are sorted more cheaply than they are chosen from.
        if let Some(end) = limit.end().filter(|_| lag.is_none_or(|lag| lag.least < lag.most)) {
            plan = plan.first_rows(end);
        }
        let side = Side { relation, operands: operands.to_vec(), delay: until(lag.map(|lag| (keys[0].id, lag))) };
        Ok(Relation::through(Arc::new(plan), vec![side], &[]).relation)
    }

    pub(super) fn directed(&self, id: Id, OrderByExpr { expr, options, with_fill }: &OrderByExpr) -> Result<OrderKey> {
        let odd = match options.sort {
            Some(OrderBySort::Using(_)) => Some("USING"),
            _ => with_fill.as_ref().map(|_| "WITH"),
        };
        if let Some(word) = odd {
            let message = "a key of ORDER BY takes only ASC or DESC, and NULLS FIRST or NULLS LAST";
            return Err(self.text.error_at_word(word, expr.span().end, message));
        }
        let descending = options.sort == Some(OrderBySort::Desc);
        Ok(OrderKey { id, descending, nulls_first: options.nulls_first == Some(true) })
    }

    fn limit(&self, relation: &mut Relation, query: &Query) -> Result<Limit> {
        let refuse = |word, message: &str| Err(self.text.error_at_word(word, query.body.span().end, message));
        let (count, offset) = match &query.limit_clause {
            None => (None, None),
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
                if let Some(key) = limit_by.first() {
                    let message =
                        "to limit the rows of each key, write QUALIFY row_number() OVER (PARTITION BY …) <= n";
                    return Err(self.text.error_in(key.span(), message));
                }
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            Some(LimitClause::OffsetCommaLimit { .. }) => return refuse("LIMIT", "write LIMIT count OFFSET skipped"),
        };
        let mut number = |expr: Option<&Expr>, what| match expr {
            Some(Expr::Value(value)) if value.value == Value::Null => Ok(None),
            _ => expr.map(|expr| self.count(relation, expr, 0, what).map(|count| count as u64)).transpose(),
        };
        let count = match &query.fetch {
            None => number(count, "LIMIT")?,
            Some(_) if count.is_some() => return refuse("FETCH", "write either LIMIT or FETCH"),
            Some(fetch) if fetch.with_ties => return refuse("TIES", "write QUALIFY rank() OVER (ORDER BY …) <= n"),
            Some(fetch) if fetch.percent => {
                return refuse("PERCENT", "write QUALIFY cume_dist() OVER (ORDER BY …) <= share");
            }
            Some(fetch) => number(fetch.quantity.as_ref(), "FETCH")?.or(Some(1)),
        };
        Ok(Limit { count, offset: number(offset, "OFFSET")?.unwrap_or(0) })
    }

    /// A constant integer of at least `least`.
    pub(super) fn count(&self, relation: &mut Relation, expr: &Expr, least: i64, what: &str) -> Result<i64> {
        let id = self.binder(relation).value(expr)?;
        match relation.program.constant_at(id) {
            Some(&Constant::Int(count)) if relation.ty(id).is_integer() && count >= least => Ok(count),
            _ => {
                let bound = if least < 0 { String::new() } else { format!(" of {least} or more") };
                Err(self
                    .text
                    .error_in(expr.span(), format!("{what} takes a constant here: write a whole number{bound}")))
            }
        }
    }
}
