//! Finds what a name stands for: a column, a table's column, a path into nested input, or an alias.

use sqlparser::ast::Ident;
use sqlparser::tokenizer::Span;

use super::{Binder, Kind, Scope, Term};
use crate::Result;
use crate::table::program::Id;

fn dotted(parts: &[Ident]) -> String {
    parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".")
}

impl Binder<'_> {
    pub(super) fn term_of(&self, id: Id) -> Term {
        Term { id, kind: Kind::Plain(self.program.ty(id)) }
    }

    pub(super) fn column(&mut self, parts: &[Ident]) -> Result<Term> {
        let span = Span::union_iter(parts.iter().map(|part| part.span));
        let name = dotted(parts);
        let own_name = dotted(&parts[1..]);
        let table = self.scope.table(&parts[0].value).filter(|_| parts.len() > 1);
        if let Some(id) = table.and_then(|table| table.find(&own_name)) {
            return Ok(self.term_of(id));
        }
        if self.scope.is_ambiguous(&name) {
            // The select list can say which is meant.
            if let Some(term) = self.alias(&name)? {
                return Ok(term);
            }
            let table = self.scope.table_names().next().unwrap_or("t");
            let message = format!("both sides of the join have a column `{name}`: say which, as in {table}.{name}");
            return Err(self.text.error_in(span, message));
        }
        if let Some(id) = self.scope.find(&name) {
            return Ok(self.term_of(id));
        }
        if let Some(term) = self.alias(&name)? {
            return Ok(term);
        }
        let message = match table {
            Some(table) => self.why_missing(table, &own_name, &name),
            None if parts[0].quote_style.is_some() && parts.len() == 1 && !self.scope.is_ungrouped(&name) => {
                format!("{}; text takes single quotes", self.why_missing(self.scope, &name, &name))
            }
            None => self.why_missing(self.scope, &name, &name),
        };
        Err(self.text.error_in(span, message))
    }

    fn why_missing(&self, scope: &Scope, name: &str, written: &str) -> String {
        let clause = match &self.aggregates {
            _ if scope.is_ungrouped(name) => "GROUP BY",
            Some(aggregates) if aggregates.scope.find(name).is_some() => "`by`",
            _ => return scope.lacks(name),
        };
        format!("`{written}` differs from row to row: add it to {clause}, or aggregate it, as in max({written})")
    }

    /// An alias does not stand for anything within its own expression.
    fn alias(&mut self, name: &str) -> Result<Option<Term>> {
        let Some((alias, expr)) = self.scope.alias(name) else { return Ok(None) };
        if let Some((_, term)) = self.aliases.iter().find(|(met, _)| met == alias) {
            return Ok(*term);
        }
        let place = self.aliases.len();
        self.aliases.push((alias, None));
        let term = self.bind(expr)?;
        self.aliases[place].1 = Some(term);
        Ok(Some(term))
    }
}
