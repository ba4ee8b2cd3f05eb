//! Plans a `SELECT`, with all the queries inside it.

mod group;
mod join;
mod order;
mod over;
mod select;
mod select_list;
mod table;
mod union;
mod unsupported;
mod windowing;

use sqlparser::ast::{Cte, Expr, OrderByExpr, OrderByKind, Query, SetExpr, Spanned};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Location;

use super::{Binder, Text};
use crate::Result;
use crate::table::program::Id;
use crate::table::relation::Relation;

pub fn parse(statement: &str) -> Result<Box<Query>> {
    Text::statement(statement).parse(Parser::parse_query)
}

/// `sources` are the tables that it can name. Also gives its words, by which a snapshot knows it.
pub fn plan(statement: &str, sources: &[(String, Relation)], max_groups: usize) -> Result<(Relation, String)> {
    let text = Text::statement(statement);
    let query = parse(statement)?;
    let mut planner = Planner { text: text.clone(), sources, max_groups, with: Vec::new(), scans: 0, depth: 0 };
    Ok((planner.query(&query)?, text.words()?))
}

struct Planner<'a> {
    text: Text,
    sources: &'a [(String, Relation)],
    max_groups: usize,
    /// The named queries that are in reach, innermost last.
    with: Vec<&'a Cte>,
    /// How often a source has been read.
    scans: usize,
    /// How many queries are being planned, one within another.
    depth: usize,
}

/// The rows of a query before `ORDER BY`, and the node of each of that clause's keys.
struct Unordered {
    relation: Relation,
    keys: Vec<Id>,
}

impl<'a> Planner<'a> {
    fn binder<'r>(&self, relation: &'r mut Relation) -> Binder<'r> {
        Binder::within(&self.text, &mut relation.program, &relation.scope)
    }

    /// Its scope has the query's columns, and nothing else.
    fn query(&mut self, query: &'a Query) -> Result<Relation> {
        self.refuse_in_query(query)?;
        let outer = self.with.len();
        self.with.extend(query.with.iter().flat_map(|with| &with.cte_tables));
        self.depth += 1;
        let relation = self.ordered_query(query);
        self.depth -= 1;
        self.with.truncate(outer);
        relation
    }

    fn ordered_query(&mut self, query: &'a Query) -> Result<Relation> {
        let order_by = match query.order_by.as_ref().map(|order_by| &order_by.kind) {
            None => &[][..],
            Some(OrderByKind::Expressions(keys)) => keys,
            Some(OrderByKind::All(_)) => {
                let from = query.body.span().end;
                return Err(self.text.error_at_word("ALL", from, "there is no ORDER BY ALL: name the columns"));
            }
        };
        let Unordered { relation, keys } = match &*query.body {
            SetExpr::Select(select) => self.select(select, order_by)?,
            body => {
                let relation = self.body(body)?;
                self.keyed_by_columns(relation, order_by)?
            }
        };
        relation.check_faults()?;
        if order_by.is_empty() && query.limit_clause.is_none() && query.fetch.is_none() {
            return Ok(relation);
        }
        self.ordered(relation, &keys.into_iter().zip(order_by).collect::<Vec<_>>(), query)
    }

    fn body(&mut self, body: &'a SetExpr) -> Result<Relation> {
        match body {
            SetExpr::Select(select) => Ok(self.select(select, &[])?.relation),
            SetExpr::Query(query) => self.query(query),
            SetExpr::SetOperation { .. } => self.union(body),
            SetExpr::Values(_) => {
                let message = "a query reads only its sources: put these rows in a file, and make that a source";
                Err(self.text.error_at_word("VALUES", Location::empty(), message))
            }
            _ => Err(self.text.error_in(body.span(), "a query only reads: write a SELECT")),
        }
    }

    /// Where `ORDER BY` can name nothing but the query's own columns.
    fn keyed_by_columns(&self, mut relation: Relation, order_by: &[OrderByExpr]) -> Result<Unordered> {
        let columns = relation.scope.columns().to_vec();
        let keys =
            order_by.iter().map(|key| self.order_key(&mut relation, &columns, &key.expr)).collect::<Result<_>>()?;
        Ok(Unordered { relation, keys })
    }

    /// The name or number of one of the query's `columns` comes before anything in the relation's scope.
    fn order_key(&self, relation: &mut Relation, columns: &[(String, Id)], key: &Expr) -> Result<Id> {
        if let Some(place) = self.ordinal(key, columns.len())? {
            return Ok(columns[place].1);
        }
        let is_named = |(name, _): &&(String, Id)| matches!(key, Expr::Identifier(written) if written.value.to_lowercase() == name.to_lowercase());
        columns.iter().find(is_named).map_or_else(|| self.binder(relation).value(key), |(_, id)| Ok(*id))
    }

    /// The place in the select list that a number stands for.
    fn ordinal(&self, key: &Expr, columns: usize) -> Result<Option<usize>> {
        let Expr::Value(value) = key else { return Ok(None) };
        match value.to_string().parse::<usize>() {
            Err(_) => Ok(None),
            Ok(number) if (1..=columns).contains(&number) => Ok(Some(number - 1)),
            Ok(number) => {
                Err(self.text.error_in(value.span, format!("there is no column {number}: count from 1 to {columns}")))
            }
        }
    }
}
