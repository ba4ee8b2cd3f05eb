//! Functions with `OVER`.

use sqlparser::ast::{Expr, Select, Spanned};

use super::Planner;
use crate::Result;
use crate::table::relation::Relation;

impl Planner<'_> {
    /// Adds each of these calls to what the scope has computed.
    pub(super) fn over(&mut self, _relation: Relation, calls: &[Expr], _select: &Select) -> Result<Relation> {
        Err(self.text.error_in(calls[0].span(), "use GROUP BY"))
    }
}
