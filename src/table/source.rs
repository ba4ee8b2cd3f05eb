//! An input of a query, as its user gives it.

use std::time::Duration;

use super::Schema;

/// A stream of rows that a [statement](super::Query::sql) can name in `FROM`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Source {
    pub(super) name: String,
    pub(super) schema: Schema,
    pub(super) time: Option<String>,
    pub(super) lateness: Option<Duration>,
    pub(super) valid: Option<String>,
}

impl Source {
    /// Rows of this schema, with no event time.
    pub fn new(name: impl Into<String>, schema: &Schema) -> Self {
        Self { name: name.into(), schema: schema.clone(), time: None, lateness: None, valid: None }
    }

    /// As [`QueryBuilder::time`](super::QueryBuilder::time). Each source has a clock of its own.
    pub fn time(self, field: impl Into<String>) -> Self {
        Self { time: Some(field.into()), ..self }
    }

    /// As [`QueryBuilder::lateness`](super::QueryBuilder::lateness).
    pub fn lateness(self, lateness: Duration) -> Self {
        Self { lateness: Some(lateness), ..self }
    }

    /// As [`QueryBuilder::valid`](super::QueryBuilder::valid).
    pub fn valid(self, test: impl Into<String>) -> Self {
        Self { valid: Some(test.into()), ..self }
    }
}
