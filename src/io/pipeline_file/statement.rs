//! The keys at the top of a file: `query` and `max_groups`.

use std::ops::Range;

use super::table::{Table, Value};
use crate::Result;

const TO_THE_TOP: &str = "TOML gives each key to the header above it, so move this one to the top of the file";

pub struct Statement {
    pub text: String,
    /// Where its string is, if it is in a file.
    pub span: Option<Range<usize>>,
    pub max_groups: Option<usize>,
}

impl Statement {
    /// `heads` are the file's `[input]` or its sources.
    pub fn parse(root: &Table, heads: &[&Table], stages: &[Table]) -> Result<Option<Self>> {
        let file = root.file;
        let mut tables = heads.iter().copied().chain(stages);
        let mut fields = heads.iter().filter_map(|head| head.get("fields")?.table()?.get("query"));
        // A field may be called `query`, but no type has a space in its name.
        let is_sql = |value: &Value| value.text().is_ok_and(|text| text.trim().contains(char::is_whitespace));
        if let Some(misplaced) = tables.find_map(|table| table.get("query")).or(fields.find(is_sql)) {
            return Err(file.error(start_of(misplaced), format!("`query` is under a table's header: {TO_THE_TOP}")));
        }
        let Some(query) = root.get("query") else {
            let remedy = "without a `query`, `max_groups` belongs to a `window` stage: move it there";
            return root.get("max_groups").map_or(Ok(None), |most| Err(file.error(most.raw.span(), remedy)));
        };
        if let Some(stage) = stages.first() {
            let message =
                "a file has either a `query` or [[stage]] tables: do this stage's work in the query, or remove that";
            return Err(file.error(stage.span.clone(), message));
        }
        if let Some(most) = heads.iter().find_map(|head| head.get("max_groups")) {
            return Err(file.error(most.raw.span(), format!("`max_groups` is under a table's header: {TO_THE_TOP}")));
        }
        let text =
            query.text().map_err(|_| query.expected("a SELECT in quotes, written query = \"\"\"SELECT …\"\"\""))?;
        let max_groups = root.get("max_groups").map(|most| most.count()).transpose()?;
        Ok(Some(Self { text: text.into(), span: Some(query.raw.span()), max_groups }))
    }
}

/// The first line of a value.
fn start_of(value: Value) -> Range<usize> {
    let span = value.raw.span();
    span.start..value.file.text[span.clone()].find('\n').map_or(span.end, |length| span.start + length)
}
