//! A query as its user declared it, by which a snapshot knows its own.
//!
//! Snapshots store this text and compare it, so its wording must never change.

use super::stage::{Extent, QueryStage};
use super::{Batch, Lookup, QueryBuilder, Schema, Source, Window};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::error::error;

const STATEMENT: &str = "statement";
const TABLE: &str = "lookup table of stage";

/// The name of each part, and what it is.
#[derive(Clone, PartialEq)]
pub struct Declaration(Vec<(String, String)>);

impl Declaration {
    pub fn of(builder: &QueryBuilder) -> Self {
        let mut parts = source_parts(&builder.source, "");
        for (stage, number) in builder.stages.iter().zip(1..) {
            parts.push((format!("stage {number}"), format!("{} {}", stage.name(), settings(stage))));
            if let QueryStage::Lookup(Lookup { table, .. }) = stage {
                let fields = fields(table.schema());
                let rows = table.len();
                let checksum = checksum(table);
                let about = format!("{rows} rows of {fields} with checksum {checksum:08x}");
                parts.push((format!("{TABLE} {number}"), about));
            }
        }
        Self(parts)
    }

    /// White space between the statement's words does not count.
    pub fn of_statement(words: &str, sources: &[Source]) -> Self {
        let names: Vec<String> = sources.iter().map(|source| source.name.clone()).collect();
        let mut parts = vec![(STATEMENT.into(), quoted(words)), ("list of sources".into(), list(&names))];
        parts.extend(sources.iter().flat_map(|source| source_parts(source, &format!(" of {}", quoted(&source.name)))));
        Self(parts)
    }

    pub fn is_statement(&self) -> bool {
        self.0[0].0 == STATEMENT
    }

    /// Keeps only the fields of each lookup table.
    pub fn without_table_rows(&self) -> Self {
        let part = |(name, what): &(String, String)| {
            let fields = || Some(what.split_once(" rows of ")?.1.rsplit_once(" with checksum ")?.0);
            let kept = name.starts_with(TABLE).then(fields).flatten().unwrap_or(what);
            (name.clone(), kept.to_owned())
        };
        Self(self.0.iter().map(part).collect())
    }

    pub fn save(&self, encoder: &mut Encoder) {
        encoder.number(self.0.len() as u64);
        self.0.iter().flat_map(|(name, what)| [name, what]).for_each(|text| encoder.text(text));
    }

    pub fn load(decoder: &mut Decoder) -> Result<Self> {
        (0..decoder.number()?).map(|_| Ok((decoder.text()?, decoder.text()?))).collect::<Result<_>>().map(Self)
    }

    fn part(&self, name: &str) -> &str {
        self.0.iter().find(|(own, _)| own == name).map_or("absent", |(_, what)| what)
    }

    /// Refuses a snapshot's declaration by the first part that differs.
    pub fn expect(&self, saved: &Self) -> Result<()> {
        let mut names = self.0.iter().chain(&saved.0).map(|(name, _)| name);
        names.find(|name| self.part(name) != saved.part(name)).map_or(Ok(()), |name| {
            Err(error!(
                Snapshot,
                "the snapshot is of another query: its {name} was {}, and is now {}. Put that back, or start afresh",
                saved.part(name),
                self.part(name)
            ))
        })
    }
}

fn source_parts(source: &Source, whose: &str) -> Vec<(String, String)> {
    let parts = [
        ("input", Some(fields(&source.schema))),
        ("`time`", source.time.as_deref().map(quoted)),
        ("`lateness`", source.lateness.map(|lateness| length(Extent::Time(lateness)))),
        ("`valid`", source.valid.as_ref().map(|test| quoted(test.trim()))),
    ];
    parts.into_iter().filter_map(|(name, what)| Some((format!("{name}{whose}"), what?))).collect()
}

fn quoted(text: &str) -> String {
    format!("`{}`", text.replace('`', "``"))
}

fn list(texts: &[String]) -> String {
    format!("[{}]", texts.iter().map(|text| quoted(text.trim())).collect::<Vec<_>>().join(", "))
}

fn fields(schema: &Schema) -> String {
    let fields: Vec<_> = schema.fields().iter().map(|field| format!("{} {}", quoted(&field.name), field.ty)).collect();
    format!("({})", fields.join(", "))
}

fn length(extent: Extent) -> String {
    match extent {
        Extent::Time(std::time::Duration::MAX) => "unbounded".into(),
        Extent::Time(time) if time.subsec_nanos() == 0 => format!("{}s", time.as_secs()),
        Extent::Time(time) => format!("{}ns", time.as_nanos()),
        Extent::Rows(rows) => format!("{rows} rows"),
    }
}

/// `max_groups` is left out, so that a run which it stopped can go on with more.
fn settings(stage: &QueryStage) -> String {
    match stage {
        QueryStage::Filter(condition) => quoted(condition.trim()),
        QueryStage::Map(select) => list(select),
        QueryStage::Lookup(Lookup { on, keeps_unmatched, .. }) => {
            format!("{} on {}", if *keeps_unmatched { "left" } else { "inner" }, list(on))
        }
        QueryStage::Window(Window { size, slide, offset, by, select, max_groups: _ }) => {
            let offset =
                if offset.is_zero() { String::new() } else { format!(" offset {}", length(Extent::Time(*offset))) };
            let extent = size.map(|size| format!("{} every {}{offset}", length(size), length(slide.unwrap_or(size))));
            format!("of {} by {} select {}", extent.as_deref().unwrap_or("all rows"), list(by), list(select))
        }
    }
}

fn checksum(table: &Batch) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    let mut bytes = Vec::new();
    for column in table.columns() {
        bytes.clear();
        column.iter().for_each(|value| value.append_bytes(&mut bytes));
        hasher.update(&bytes);
    }
    hasher.finalize()
}
