//! What a file for tables says of each of its sources.

use std::ops::Range;
use std::time::Duration;

use super::table::Table;
use super::table_stages::length;
use super::{reading, sources};
use crate::Result;
use crate::io::duration;
use crate::io::table::ReadOptions;
use crate::table::{Query, QueryBuilder, Schema, Source};

/// Besides those that say how to read it.
pub const KEYS: [&str; 4] = ["time", "lateness", "valid", "idle"];

#[derive(Clone, Default)]
pub struct DeclaredSource {
    pub name: String,
    pub reading: ReadOptions,
    pub time: Option<String>,
    pub lateness: Option<Duration>,
    pub idle: Option<Duration>,
    /// With where its string is.
    pub(super) valid: Option<(String, Range<usize>)>,
    /// What an error about the source as a whole points at.
    pub(super) span: Option<Range<usize>>,
}

pub fn parse<'a>(input: Option<&'a Table<'a>>, tables: &'a [Table<'a>]) -> Result<Vec<DeclaredSource>> {
    let mut all: Vec<DeclaredSource> = Vec::new();
    for (name, table) in sources::named(input, tables, &[&reading::KEYS[..], &KEYS].concat())? {
        let mut source = DeclaredSource::new(name);
        if let Some(table) = table {
            if all.iter().any(|earlier| earlier.name.to_lowercase() == name.to_lowercase()) {
                let message = format!("SQL would take {name:?} for an earlier source: give each a name of its own");
                return Err(table.file.error(table.require("name")?.raw.span(), message));
            }
            source.read_keys(table)?;
        }
        all.push(source);
    }
    Ok(all)
}

impl DeclaredSource {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    fn read_keys(&mut self, table: &Table) -> Result<()> {
        self.reading = reading::parse(table)?;
        self.time = table.get("time").map(|time| time.text()).transpose()?.map(String::from);
        if let Some(value) = table.get("lateness") {
            self.lateness = Some(match value.text() {
                Ok("unbounded") => Duration::MAX,
                _ => length(value, "\"unbounded\"")?,
            });
        }
        if let Some(value) = table.get("valid") {
            self.valid = Some((value.text()?.into(), value.raw.span()));
        }
        if let Some(value) = table.get("idle") {
            if self.time.is_none() {
                return Err(table.file.error(value.raw.span(), "`idle` needs `time`: name the event-time field"));
            }
            let idle = value.text().ok().and_then(|text| duration::parse(text).ok()).filter(|idle| !idle.is_zero());
            self.idle = Some(idle.ok_or_else(|| value.expected("a duration above zero in quotes, like \"5s\""))?);
        }
        self.span =
            Some(table.get("time").or(table.get("lateness")).map_or(table.span.clone(), |value| value.raw.span()));
        Ok(())
    }

    /// For stages to be added to.
    pub(super) fn builder(&self, schema: &Schema) -> QueryBuilder {
        let builder = self.time.as_deref().into_iter().fold(Query::builder(schema), QueryBuilder::time);
        let builder = self.lateness.into_iter().fold(builder, QueryBuilder::lateness);
        self.valid.iter().fold(builder, |builder, (test, _)| builder.valid(test))
    }

    /// For a statement to name.
    pub(super) fn source(&self, schema: &Schema) -> Source {
        let source = self.time.as_deref().into_iter().fold(Source::new(&self.name, schema), Source::time);
        let source = self.lateness.into_iter().fold(source, Source::lateness);
        self.valid.iter().fold(source, |source, (test, _)| source.valid(test))
    }
}
