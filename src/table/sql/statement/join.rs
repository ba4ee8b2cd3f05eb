//! `FROM`, with its joins.

use sqlparser::ast::{Expr, Spanned, TableWithJoins};

use super::Planner;
use crate::Result;
use crate::table::relation::Relation;

impl<'a> Planner<'a> {
    /// Takes out of `conditions`, which are those of `WHERE`, the ones that it has seen to.
    pub(super) fn joined(&mut self, from: &'a [TableWithJoins], _conditions: &mut Vec<&'a Expr>) -> Result<Relation> {
        match from {
            [TableWithJoins { relation, joins }] if joins.is_empty() => self.table(relation),
            _ => Err(self.text.error_in(from[0].span(), "read one table")),
        }
    }
}
