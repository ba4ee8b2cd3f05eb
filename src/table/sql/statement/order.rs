//! `ORDER BY`, `LIMIT` and `OFFSET`.

use sqlparser::ast::{OrderByExpr, Query, Spanned};

use super::Planner;
use crate::Result;
use crate::table::program::Id;
use crate::table::relation::Relation;

impl Planner<'_> {
    /// The relation's scope has the query's columns.
    pub(super) fn ordered(
        &mut self,
        _relation: Relation,
        _keys: &[(Id, &OrderByExpr)],
        query: &Query,
    ) -> Result<Relation> {
        Err(self.text.error_in(query.span(), "results come in the order of their windows"))
    }
}
