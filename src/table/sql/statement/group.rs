//! `GROUP BY`, aggregates with none, and `SELECT DISTINCT`.

use std::mem::discriminant;

use sqlparser::ast::{Expr, GroupByExpr, Spanned, TableWithJoins};

use super::Planner;
use super::select::{Clauses, conjuncts, find_in, is_aggregate_call, is_over_call};
use super::select_list::{Item, Meaning};
use super::windowing::{WindowCall, Windowing};
use crate::Result;
use crate::table::Type;
use crate::table::distinct::Distinct;
use crate::table::program::{Id, Op};
use crate::table::relation::Relation;
use crate::table::scope::Scope;
use crate::table::sql::{Binder, Grouper};
use crate::table::step::windows::Span;

/// Stand for a window's start and end before its rows are grouped, when those are not known. Nothing may compute them.
const UNKNOWN_BOUNDS: [Op; 2] = [Op::Input(usize::MAX - 1), Op::Input(usize::MAX)];

/// The rows that are to be grouped.
struct Ungrouped<'a> {
    relation: Relation,
    items: Vec<Item<'a>>,
    keys: Vec<Id>,
    /// The expressions in later clauses that are keys.
    key_uses: Vec<(Expr, Id)>,
}

impl<'a> Planner<'a> {
    /// All up to `GROUP BY`. The scope then has the keys and the aggregates.
    pub(super) fn grouped(&mut self, clauses: Clauses<'a>) -> Result<(Relation, Vec<Item<'a>>)> {
        let select = clauses.select;
        let call = match &select.from[..] {
            [TableWithJoins { relation, joins }] if joins.is_empty() => self.window_call(relation)?,
            _ => None,
        };
        let filtered = match call {
            None => self.filtered(select)?,
            Some(call) => {
                if let Some(grouped) = self.grouped_in_panes(call.clone(), clauses)? {
                    return Ok(grouped);
                }
                if call.windowing == Windowing::Session {
                    let message = "sessions need window_start or window_end in GROUP BY, and those are not known any \
                                   earlier: test them in HAVING, and keep them out of WHERE, other keys and aggregates";
                    return Err(self.text.error_in(call.place, message));
                }
                let conditions: Vec<_> = select.selection.iter().flat_map(conjuncts).collect();
                self.filtered_further(self.windowed_rows(call)?, select, &conditions)?
            }
        };
        let Ungrouped { relation, items, keys, key_uses } = self.keyed(filtered, clauses)?;
        let (grouper, scope) = self.bind_aggregates(by_keys(relation, &keys), &key_uses, &items, clauses)?;
        Ok((grouper.finish(scope, None, self.max_groups)?, items))
    }

    /// Adds each row once, however many windows hold it. `None` if the rows are not grouped by their windows, or if
    /// the bounds are needed before that.
    fn grouped_in_panes(
        &self,
        mut call: WindowCall,
        clauses: Clauses<'a>,
    ) -> Result<Option<(Relation, Vec<Item<'a>>)>> {
        let WindowCall { grid, time, .. } = call;
        let span =
            if call.windowing == Windowing::Session { Span::Session { grid, time } } else { Span::Time { grid, time } };
        let bounds = UNKNOWN_BOUNDS.map(|op| call.relation.program.add(op, &[], Type::Timestamp));
        let conditions: Vec<_> = clauses.select.selection.iter().flat_map(conjuncts).collect();
        let filtered = self.filtered_further(self.with_bounds(call, bounds)?, clauses.select, &conditions)?;
        let Ungrouped { relation, items, keys, key_uses } = self.keyed(filtered, clauses)?;
        let others: Vec<Id> = keys.iter().copied().filter(|key| !bounds.contains(key)).collect();
        if others.len() == keys.len() {
            return Ok(None);
        }
        let grouper = Grouper::new(relation, span, &others);
        let results = bounds.into_iter().chain(others).zip(grouper.bounds.into_iter().chain(grouper.keys.clone()));
        let keyed = KeyedGrouper { results: results.collect(), grouper };
        let (grouper, scope) = self.bind_aggregates(keyed, &key_uses, &items, clauses)?;
        let relation = grouper.finish(scope, None, self.max_groups)?;
        Ok((!relation.step_reads(bounds)).then_some((relation, items)))
    }

    fn keyed(&self, (mut relation, items): (Relation, Vec<Item<'a>>), clauses: Clauses<'a>) -> Result<Ungrouped<'a>> {
        let meanings = self.key_meanings(&items, clauses)?;
        let mut keys = Distinct::default();
        for meaning in &meanings {
            keys.place_of(self.node_of(&mut relation, meaning)?);
        }
        // Only an expression of a key's own form can be that key, and a column is found by its name.
        let scope = &relation.scope;
        let written =
            meanings.iter().filter_map(|meaning| if let Meaning::Expr(expr) = meaning { Some(*expr) } else { None });
        let forms: Vec<_> = written.map(|expr| discriminant(unwrapped(expr, scope))).collect();
        let is_name = |expr: &Expr| matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_));
        let mut key_uses = Vec::new();
        for expr in clauses.find(|expr| !is_name(expr) && forms.contains(&discriminant(expr))) {
            let id = self.binder(&mut relation).value(&expr).ok().filter(|id| keys.contains(id));
            key_uses.extend(id.map(|id| (expr, id)));
        }
        Ok(Ungrouped { relation, items, keys: keys.to_vec(), key_uses })
    }

    fn key_meanings(&self, items: &[Item<'a>], clauses: Clauses<'a>) -> Result<Vec<Meaning<'a>>> {
        let GroupByExpr::Expressions(keys, _) = &clauses.select.group_by else {
            let is_key = |meaning: &Meaning| {
                let mut calls = Vec::new();
                if let Meaning::Expr(expr) = meaning {
                    find_in(*expr, &|expr| is_aggregate_call(expr) || is_over_call(expr), &mut calls);
                }
                calls.is_empty() && !matches!(meaning, Meaning::Expr(Expr::Value(_)))
            };
            return Ok(items.iter().map(|item| item.meaning).filter(is_key).collect());
        };
        let meaning = |key: &'a Expr| match key {
            Expr::Rollup(_) | Expr::Cube(_) | Expr::GroupingSets(_) => {
                let message = "there is one set of keys: write a GROUP BY for each, and join them with UNION ALL";
                Err(self.text.error_in(key.span(), message))
            }
            _ => Ok(self.ordinal(key, items.len())?.map_or(Meaning::Expr(key), |place| items[place].meaning)),
        };
        keys.iter().map(meaning).collect()
    }

    /// Returns the scope after the grouping too.
    fn bind_aggregates(
        &self,
        KeyedGrouper { mut grouper, results }: KeyedGrouper,
        key_uses: &[(Expr, Id)],
        items: &[Item],
        clauses: Clauses,
    ) -> Result<(Grouper, Scope)> {
        let after = |id: Id| results.iter().find(|(before, _)| *before == id).map(|(_, result)| *result);
        let mut scope = grouper.aggregates.scope.moved(&after);
        let is_starred = |item: &Item| matches!(item.meaning, Meaning::Column { table, .. } if scope.of_table(table).has_ungrouped());
        if items.iter().any(is_starred) {
            let message = "`*` has columns that differ from row to row: list the keys and the aggregates";
            return Err(self.text.error_at_word("*", clauses.select.select_token.0.span.start, message));
        }
        for (expr, id) in key_uses {
            scope.add_computed(expr.clone(), after(*id).expect("it was found among the keys"));
        }
        for call in clauses.find(is_aggregate_call) {
            let mut binder =
                Binder::within(&self.text, &mut grouper.after, &scope).aggregating(&mut grouper.aggregates);
            let id = binder.value(&call)?;
            scope.add_computed(call, id);
        }
        Ok((grouper, scope))
    }

    /// One row for each combination of the columns' values.
    pub(super) fn distinct(&self, relation: Relation) -> Result<Relation> {
        let mut keys = Distinct::default();
        relation.scope.columns().iter().for_each(|(_, id)| _ = keys.place_of(*id));
        let KeyedGrouper { grouper, results } = by_keys(relation, &keys);
        let scope = grouper.aggregates.scope.moved(&|id| Some(results.iter().find(|(before, _)| *before == id)?.1));
        grouper.finish(scope, None, self.max_groups)
    }
}

struct KeyedGrouper {
    grouper: Grouper,
    /// The node of each key, before the grouping and after it.
    results: Vec<(Id, Id)>,
}

/// If a key moves with the clock, each group closes once the clock has passed it.
fn by_keys(relation: Relation, keys: &[Id]) -> KeyedGrouper {
    let spread = |key: Id| relation.lag(key).map(|lag| (lag.most - lag.least, key));
    let time = keys.iter().filter_map(|&key| spread(key)).min_by_key(|(spread, _)| *spread).map(|(_, key)| key);
    let others: Vec<Id> = keys.iter().copied().filter(|&key| Some(key) != time).collect();
    let grouper = Grouper::new(relation, time.map_or(Span::WHOLE, Span::Instant), &others);
    let results =
        others.into_iter().zip(grouper.keys.clone()).chain(time.map(|time| (time, grouper.bounds[0]))).collect();
    KeyedGrouper { grouper, results }
}

/// Without its brackets, and with an alias spelt out.
fn unwrapped<'e>(mut expr: &'e Expr, scope: &'e Scope) -> &'e Expr {
    if let Expr::Identifier(name) = expr {
        expr = scope.alias(&name.value).map_or(expr, |(_, own)| own);
    }
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}
