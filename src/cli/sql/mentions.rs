//! What a statement says of its inputs, as far as that can be seen without their schemas.

use std::collections::HashSet;
use std::ops::ControlFlow;

use sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, Query, TableFactor, Visit, Visitor};

use crate::Result;

const WINDOW_FUNCTIONS: [&str; 3] = ["tumble", "hop", "session"];

#[derive(Default)]
pub struct Mentions {
    /// Those that no `WITH` defines, each once.
    pub tables: Vec<String>,
    /// The table and the time column of each window.
    windows: Vec<(String, String)>,
    /// Of columns, in lower case.
    names: HashSet<String>,
    /// For each query that the visit is within, the names that its `WITH` defines, and how many of those are in force.
    defined: Vec<(Vec<String>, usize)>,
}

impl Mentions {
    pub fn of(statement: &str) -> Result<Self> {
        crate::table::Query::inspect(statement, |query| {
            let mut mentions = Self::default();
            let _ = query.visit(&mut mentions);
            mentions
        })
    }

    /// The time columns of the windows over this table, and then of those over queries, which may be reading it.
    pub fn times_of<'a>(&'a self, table: &'a str) -> impl Iterator<Item = &'a str> {
        let own = self.windows.iter().filter(move |(name, _)| name.eq_ignore_ascii_case(table));
        let derived = self.windows.iter().filter(|(name, _)| name.is_empty());
        own.chain(derived).map(|(_, column)| column.as_str())
    }

    pub fn has_name(&self, column: &str) -> bool {
        self.names.contains(&column.to_lowercase())
    }

    /// Returns whether it is an input's.
    fn add_table(&mut self, name: &str) -> bool {
        let is_same = |other: &String| other.eq_ignore_ascii_case(name);
        let is_defined = self.defined.iter().any(|(names, in_force)| names.iter().take(*in_force).any(is_same));
        if !is_defined && !self.tables.iter().any(is_same) {
            self.tables.push(name.into());
        }
        !is_defined
    }
}

/// A name in an argument. It may be a path into a nested value.
fn dotted(argument: Option<&FunctionArg>) -> Option<Vec<&str>> {
    match argument? {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => parts(expr),
        _ => None,
    }
}

fn parts(expr: &Expr) -> Option<Vec<&str>> {
    match expr {
        Expr::Identifier(name) => Some(vec![&name.value]),
        Expr::CompoundIdentifier(names) => Some(names.iter().map(|name| name.value.as_str()).collect()),
        _ => None,
    }
}

/// The columns that a dotted name may be, since its first part may be a table.
fn readings(parts: &[&str]) -> impl Iterator<Item = String> {
    (0..parts.len().min(2)).map(|skipped| parts[skipped..].join("."))
}

impl Visitor for Mentions {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let names = query.with.iter().flat_map(|with| &with.cte_tables).map(|table| table.alias.name.value.clone());
        self.defined.push((names.collect(), 0));
        ControlFlow::Continue(())
    }

    /// A query's definitions are visited first, and each is in force only after its own end.
    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.defined.pop();
        self.defined.last_mut().into_iter().for_each(|(_, in_force)| *in_force += 1);
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        let TableFactor::Table { name, args, .. } = factor else { return ControlFlow::Continue(()) };
        let name: Vec<_> = name.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str())).collect();
        let name = name.join(".");
        match args {
            None => _ = self.add_table(&name),
            Some(call) if WINDOW_FUNCTIONS.contains(&&*name.to_lowercase()) => {
                let table = dotted(call.args.first()).map(|parts| parts.join("."));
                let table = table.filter(|table| self.add_table(table)).unwrap_or_default();
                let time = dotted(call.args.get(1)).unwrap_or_default();
                self.windows.extend(readings(&time).map(|column| (table.clone(), column)));
            }
            Some(_) => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        self.names.extend(readings(&parts(expr).unwrap_or_default()).map(|name| name.to_lowercase()));
        ControlFlow::Continue(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_a_with_defines_is_an_input_only_before_that() {
        let mentions = Mentions::of(
            "WITH a AS (FROM a), b AS (FROM TUMBLE(a, meta.at, INTERVAL 1 HOUR))
             SELECT extract(hour FROM x.Seen) FROM b, (FROM HOP(C, ts, INTERVAL 1 HOUR, INTERVAL 2 HOUR)) x JOIN c ON true",
        )
        .unwrap();
        assert_eq!(mentions.tables, ["a", "C"]);
        assert_eq!(mentions.times_of("c").collect::<Vec<_>>(), ["ts", "meta.at", "at"]);
        assert!(mentions.has_name("SEEN") && !mentions.has_name("hour"));
    }
}
