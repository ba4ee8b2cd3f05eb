//! One table in `FROM`: a source, a query, or the windows of either.

use sqlparser::ast::{Ident, Spanned, TableAlias, TableFactor};

use super::Planner;
use crate::Result;
use crate::limits::MAX_SCANS;
use crate::table::relation::Relation;
use crate::table::scope::{Scope, nearest};

const TABLES: &str = "FROM takes a source, a name from WITH, a subquery, or TUMBLE, HOP or SESSION of one, as in \
                      TUMBLE(input, ts, INTERVAL 1 MINUTE)";

impl<'a> Planner<'a> {
    /// Its columns can be named alone, or after the table's name.
    pub(super) fn table(&mut self, factor: &'a TableFactor) -> Result<Relation> {
        if let Some(call) = self.window_call(factor)? {
            return self.windowed_rows(call);
        }
        match factor {
            TableFactor::Table { name, alias, args: None, sample: None, version: None, .. }
                if let [part] = &name.0[..]
                    && let Some(name) = part.as_ident() =>
            {
                let relation = self.named_table(name)?;
                self.aliased(relation, alias.as_ref(), &name.value)
            }
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                let relation = self.query(subquery)?;
                self.aliased(relation, alias.as_ref(), "")
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                self.joined(std::slice::from_ref(table_with_joins), &mut Vec::new())
            }
            _ => Err(self.text.error_in(factor.span(), TABLES)),
        }
    }

    /// A query in `WITH` is planned anew wherever it is named, so that its filters run in that reading's kernel.
    pub(super) fn named_table(&mut self, name: &Ident) -> Result<Relation> {
        let is_it = |own: &str| own.to_lowercase() == name.value.to_lowercase();
        if let Some(place) = self.with.iter().rposition(|named| is_it(&named.alias.name.value)) {
            let out_of_reach = self.with.split_off(place);
            let named = out_of_reach[0];
            let relation = self.query(&named.query);
            self.with.extend(out_of_reach);
            return self.aliased(relation?, Some(&named.alias), "");
        }
        let Some((_, source)) = self.sources.iter().find(|(own, _)| is_it(own)) else {
            let named = self.with.iter().map(|named| named.alias.name.value.as_str());
            let known: Vec<&str> = self.sources.iter().map(|(own, _)| own.as_str()).chain(named).collect();
            let advice = match nearest(&name.value, &known) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the tables here are {}", known.join(", ")),
            };
            return Err(self.text.error_in(name.span, format!("there is no table `{}`: {advice}", name.value)));
        };
        self.scans += 1;
        if self.scans > MAX_SCANS {
            let message = format!("a query reads its sources at most {MAX_SCANS} times in all: split it in two");
            return Err(self.text.error_in(name.span, message));
        }
        Ok(source.clone())
    }

    pub(super) fn aliased(&self, mut relation: Relation, alias: Option<&TableAlias>, name: &str) -> Result<Relation> {
        let mut columns = relation.scope.columns().to_vec();
        let new_names = alias.map_or(&[][..], |alias| &alias.columns);
        if let Some(extra) = new_names.get(columns.len()) {
            let message = format!("the table has only {} columns: give no more names than that", columns.len());
            return Err(self.text.error_in(extra.name.span, message));
        }
        columns.iter_mut().zip(new_names).for_each(|((own, _), new)| own.clone_from(&new.name.value));
        relation.scope = Scope::of(columns).named(alias.map_or(name, |alias| &alias.name.value));
        Ok(relation)
    }
}
