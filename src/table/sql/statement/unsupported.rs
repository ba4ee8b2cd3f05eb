//! Clauses that the parser knows from other dialects, and what to write in their place.

use sqlparser::ast::{Distinct, GroupByExpr, Query, Select, Spanned};
use sqlparser::tokenizer::Location;

use super::Planner;
use crate::Result;
use crate::limits::MAX_SQL_NESTING;

/// Whether the clause is there, its first word, and the remedy.
type Clause = (bool, &'static str, &'static str);

impl Planner<'_> {
    fn refuse(&self, clauses: &[Clause], from: Location) -> Result<()> {
        clauses.iter().find(|(is_there, ..)| *is_there).map_or(Ok(()), |(_, word, remedy)| {
            Err(self.text.error_at_word(word, from, format!("Ringmill has no {word} here: {remedy}")))
        })
    }

    pub(super) fn refuse_in_query(&self, query: &Query) -> Result<()> {
        if self.depth == MAX_SQL_NESTING {
            let message = format!("queries read one another over {MAX_SQL_NESTING} deep: merge some of them");
            return Err(self.text.error_in(query.span(), message));
        }
        let clauses = [
            (
                query.with.as_ref().is_some_and(|with| with.recursive),
                "RECURSIVE",
                "a query cannot read its own results",
            ),
            (!query.locks.is_empty() || query.for_clause.is_some(), "FOR", "leave the clause out"),
            (query.settings.is_some(), "SETTINGS", "leave the clause out"),
            (query.format_clause.is_some(), "FORMAT", "the output's name or --output-format chooses that"),
            (!query.pipe_operators.is_empty(), "|>", "write each part as a query in WITH"),
        ];
        if clauses.iter().all(|(is_there, ..)| !is_there) { Ok(()) } else { self.refuse(&clauses, query.span().start) }
    }

    pub(super) fn refuse_in_select(&self, select: &Select) -> Result<()> {
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
        let first_row = "write QUALIFY row_number() OVER (PARTITION BY … ORDER BY …) = 1";
        let clauses = [
            (matches!(select.distinct, Some(Distinct::On(_))), "ON", first_row),
            (select.top.is_some(), "TOP", "end the query with LIMIT"),
            (select.exclude.is_some(), "EXCLUDE", "put it straight after the `*`"),
            (select.into.is_some(), "INTO", "name the output with -o"),
            (!select.lateral_views.is_empty(), "LATERAL", "name each nested value by its path"),
            (select.prewhere.is_some(), "PREWHERE", "write WHERE"),
            (!select.connect_by.is_empty(), "CONNECT", "a query cannot read its own results"),
            (!modifiers.is_empty(), "WITH", "write a GROUP BY for each set of keys, and join them with UNION ALL"),
            (!select.cluster_by.is_empty(), "CLUSTER", "write ORDER BY"),
            (!select.distribute_by.is_empty(), "DISTRIBUTE", "leave the clause out"),
            (!select.sort_by.is_empty(), "SORT", "write ORDER BY"),
            (select.value_table_mode.is_some(), "AS", "list the columns"),
        ];
        let keyword = select.select_token.0.span;
        self.refuse(&clauses, keyword.start)?;
        if select.from.is_empty() {
            let source = &self.sources[0].0;
            return Err(self.text.error_in(keyword, format!("this SELECT reads nothing: add FROM {source}")));
        }
        Ok(())
    }
}
