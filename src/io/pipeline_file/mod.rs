//! Pipeline files: an optional `[input]` table or `[[source]]` tables, and either `[[stage]]` tables in order or a `query`.

#[cfg(feature = "workloads")]
mod applications;
mod arrays;
mod channels;
mod lookup_files;
mod op;
mod query;
mod reading;
mod signal;
mod sources;
mod spectra;
mod stages;
mod starter;
mod statement;
mod table;
mod table_sources;
mod table_stages;
mod wgsl;
mod wiring;

pub use lookup_files::{LookupFile, LookupTable};
pub use query::QueryFile;
pub use reading::field_of_type;
pub use signal::PipelineFile;
pub use starter::starter;
pub use table_sources::DeclaredSource;
pub use wiring::Stream;

use std::path::{Path, PathBuf};

use toml::de::DeTable;

use super::declared::Declared;
use super::limits::files::{MAX_PIPELINE_BYTES, MAX_TEXT_BYTES};
use super::url;
use crate::Result;
use crate::error::{ensure, error};
use crate::operator::Operator;
use statement::Statement;
use table::{Table, Text};

/// The keys of a stage that may name a file.
pub const FILE_KEYS: [&str; 8] = ["table", "file", "taps", "sos", "imag", "weights", "params", "state"];

/// A pipeline file is for one of two kinds of stream.
pub enum Parsed {
    Signal(PipelineFile),
    Table(Box<QueryFile>),
}

impl Parsed {
    /// What `-i NAME=` can name.
    pub fn source_names(&self) -> Vec<&str> {
        match self {
            Self::Signal(file) => file.sources().iter().map(|(name, _)| name.as_str()).collect(),
            Self::Table(file) => file.sources.iter().map(|source| source.name.as_str()).collect(),
        }
    }

    /// What `-o NAME=` can name.
    pub fn output_names(&self) -> Vec<&str> {
        match self {
            Self::Signal(file) => [file.stage_names(), self.source_names()].concat(),
            Self::Table(_) => Vec::new(),
        }
    }

    /// Also gives the files that its stages read. If none of its words tells its kind, `presumes_table` does.
    pub fn read(path: &Path, presumes_table: bool) -> Result<(Self, Vec<PathBuf>)> {
        url::refuse(path, url::DOWNLOAD)?;
        let text = super::read_text_within(path, MAX_PIPELINE_BYTES)?.into();
        Self::parse(&Text { origin: path.display().to_string(), text }, path.parent().unwrap_or(path), presumes_table)
    }

    /// The same for text that a program made, which errors call `origin`. It may have long lists written out.
    pub fn from_text(text: &str, origin: &str, folder: &Path, presumes_table: bool) -> Result<Self> {
        Ok(Self::parse(&given_text(text, origin)?, folder, presumes_table)?.0)
    }

    fn parse(file: &Text, folder: &Path, presumes_table: bool) -> Result<(Self, Vec<PathBuf>)> {
        let root = DeTable::parse(&file.text).map_err(|cause| file.syntax_error(&cause))?;
        let root = Table { file, span: 0..0, entries: root.get_ref() };
        root.allow_only(&["input", "source", "stage", "query", "max_groups"])?;
        let input =
            root.get("input").map(|value| value.table().ok_or_else(|| value.expected("a table, written [input]")));
        let input = input.transpose()?;
        let sources = tables(&root, "source")?;
        let stages = tables(&root, "stage")?;
        let heads: Vec<_> = input.iter().chain(&sources).collect();
        let statement = Statement::parse(&root, &heads, &stages)?;

        let names = stages.iter().flat_map(|stage| FILE_KEYS.iter().filter_map(|key| stage.get(key)?.text().ok()));
        let mut named_files: Vec<_> = names.map(|name| folder.join(name)).collect();
        // Most windows are named for their formula.
        let windows = stages.iter().filter_map(|stage| stage.get("window")?.text().ok());
        named_files.extend(windows.map(|name| folder.join(name)).filter(|path| path.is_file()));
        let parsed = if statement.is_some() || is_for_tables(&heads, &stages).unwrap_or(presumes_table) {
            Self::Table(Box::new(QueryFile::parse(file, input.as_ref(), &sources, &stages, statement, folder)?))
        } else {
            Self::Signal(PipelineFile::parse(file, input.as_ref(), &sources, &stages, folder)?)
        };
        Ok((parsed, named_files))
    }

    fn signal(self, origin: impl std::fmt::Display) -> Result<PipelineFile> {
        match self {
            Self::Signal(file) => Ok(file),
            Self::Table(_) => Err(error!(Options, "{origin} is for tables: name a pipeline for a signal")),
        }
    }
}

/// For where only a signal will do.
impl PipelineFile {
    pub fn read(path: &Path) -> Result<Self> {
        Parsed::read(path, false)?.0.signal(path.display())
    }

    pub fn from_text(text: &str, origin: &str, folder: &Path) -> Result<Self> {
        Parsed::from_text(text, origin, folder, false)?.signal(origin)
    }
}

/// The operator of a text that has one signal stage's keys, with or without its header.
pub fn operator(text: &str, origin: &str, folder: &Path) -> Result<Box<dyn Operator + Send + Sync>> {
    let file = &given_text(text, origin)?;
    let root = DeTable::parse(&file.text).map_err(|cause| file.syntax_error(&cause))?;
    let root = Table { file, span: 0..0, entries: root.get_ref() };
    let stages = tables(&root, "stage")?;
    let stage = match &stages[..] {
        [] => &root,
        [stage] => root.allow_only(&["stage"]).map(|()| stage)?,
        [_, second, ..] => return Err(file.error(second.span.clone(), "only one stage can be given here")),
    };
    let no_operator = || file.error(stage.span.clone(), "a `zip` has no parameters, so it cannot be retuned");
    Ok(stages::parse(stage, folder)?.ok_or_else(no_operator)?.0)
}

fn given_text(text: &str, origin: &str) -> Result<Text> {
    ensure!(
        text.len() as u64 <= MAX_TEXT_BYTES,
        Pipeline,
        "{origin} is over {} MiB: put its long lists in files",
        MAX_TEXT_BYTES >> 20
    );
    Ok(Text { origin: origin.into(), text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n").into() })
}

/// The tables that are written `[[key]]`.
fn tables<'a>(root: &Table<'a>, key: &'a str) -> Result<Vec<Table<'a>>> {
    root.get(key).map_or(Ok(Vec::new()), |value| {
        let tables = value.list().and_then(|items| items.iter().map(|item| item.table()).collect());
        tables.ok_or_else(|| value.expected(&format!("written [[{key}]], with two brackets, above each {key}")))
    })
}

/// Goes by the keys of `[input]` or the sources, and else by the first `op` that is known.
fn is_for_tables(heads: &[&Table], tables: &[Table]) -> Option<bool> {
    let has_any = |keys: &[&'static str]| heads.iter().any(|head| keys.iter().any(|key| head.get(key).is_some()));
    let mut ops = tables.iter().filter_map(|stage| stage.get("op")?.text().ok());
    match (has_any(&reading::KEYS) || has_any(&table_sources::KEYS), has_any(&Declared::KEYS)) {
        (for_tables, for_signals) if for_tables != for_signals => Some(for_tables),
        _ => ops.find_map(|op| {
            if table_stages::OPS.iter().any(|(name, _)| *name == op) {
                Some(true)
            } else {
                stages::ops().iter().any(|(name, _)| *name == op).then_some(false)
            }
        }),
    }
}
