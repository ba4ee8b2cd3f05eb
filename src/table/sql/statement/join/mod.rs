//! `FROM`, with its joins.
//!
//! The tables are planned first, each by itself, and the conditions are bound over all their columns. The joins are then
//! planned from the top down, and each condition goes as far down as it can.

mod bounds;
mod choice;
mod conditions;
mod part;
mod reader;
mod tree;

use sqlparser::ast::{Expr, TableWithJoins};

use super::Planner;
use crate::Result;
use crate::table::relation::Relation;
use part::Part;
use reader::Reader;
use tree::Tree;

impl<'a> Planner<'a> {
    /// Takes out of `filters`, which are the conditions of `WHERE`, the ones that it has seen to.
    pub(super) fn joined(&mut self, from: &'a [TableWithJoins], filters: &mut Vec<&'a Expr>) -> Result<Relation> {
        if let [TableWithJoins { relation, joins }] = from
            && joins.is_empty()
        {
            return self.table(relation);
        }
        let mut reader = Reader::new(self);
        let (items, scope) = reader.list(from)?;
        // One that cannot be bound here may name an alias of the select list. If not, the caller reports it.
        let mut tests = Vec::new();
        filters.retain(|filter| reader.conjuncts(filter, &scope).map(|parts| tests.extend(parts)).is_err());
        let conditions = reader.conditions;
        let Part { mut relation, columns, .. } = Tree::of_list(items, &conditions, &tests).planned(&conditions, tests);
        relation.scope = scope.moved(&|id| columns.get(&id).copied());
        Ok(relation)
    }
}
