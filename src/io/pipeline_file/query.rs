//! Pipeline files for tables.

use std::path::Path;

use super::lookup_files::LookupFile;
use super::statement::Statement;
use super::table::{Table, Text};
use super::table_sources::{self, DeclaredSource};
use super::table_stages::TableStage;
use crate::error::Excerpt;
use crate::io::table::{FieldSpec, Reader};
use crate::table::{Query, QueryBuilder, Schema};
use crate::{Error, ErrorKind, Result};

/// A file whose keys and values are sound. Its SQL is checked once the schemas of its sources are known.
pub struct QueryFile {
    /// There is at least one, and only a statement has more.
    pub sources: Vec<DeclaredSource>,
    /// What was skipped in its lookup tables.
    pub notes: Vec<String>,
    statement: Option<Statement>,
    stages: Vec<TableStage>,
    lookups: Vec<LookupFile>,
    /// The stages that were built, as they were declared.
    declared: Option<QueryBuilder>,
    file: Text,
}

impl QueryFile {
    pub(super) fn parse<'a>(
        file: &Text,
        input: Option<&'a Table<'a>>,
        source_tables: &'a [Table<'a>],
        stage_tables: &[Table],
        statement: Option<Statement>,
        folder: &Path,
    ) -> Result<Self> {
        let mut sources = table_sources::parse(input, source_tables)?;
        sources.iter_mut().for_each(|source| source.reading.has_members = statement.is_some());
        if let Some(second) = source_tables.get(1).filter(|_| statement.is_none()) {
            let message =
                "stages for tables read one source: to read several, write query = \"SELECT …\" at the top of the file";
            return Err(file.error(second.span.clone(), message));
        }
        let mut lookups = Vec::new();
        let stages = stage_tables.iter().map(|table| TableStage::parse(table, folder, &mut lookups));
        let stages = stages.collect::<Result<_>>()?;
        let notes = lookups.iter().flat_map(|file| file.table.notes.clone()).collect();
        Ok(Self { sources, notes, statement, stages, lookups, declared: None, file: file.clone() })
    }

    /// For a statement that is in no file.
    pub fn of_statement(text: &str, sources: Vec<DeclaredSource>, max_groups: Option<usize>) -> Self {
        Self {
            sources,
            notes: Vec::new(),
            statement: Some(Statement { text: text.into(), span: None, max_groups }),
            stages: Vec::new(),
            lookups: Vec::new(),
            declared: None,
            file: Text { origin: String::new(), text: "".into() },
        }
    }

    pub fn is_statement(&self) -> bool {
        self.statement.is_some()
    }

    /// The schema of each source, if all of them declare their fields.
    pub fn declared_schemas(&self) -> Option<Vec<Schema>> {
        self.sources.iter().map(|source| source.reading.fields.as_deref().map(FieldSpec::schema)).collect()
    }

    /// Takes a schema for each source.
    pub fn build(&mut self, schemas: &[Schema]) -> Result<Query> {
        let Some(statement) = &self.statement else {
            let builder = self.sources[0].builder(&schemas[0]);
            let builder = self.stages.iter().fold(builder, |builder, stage| (stage.add)(builder));
            self.declared = Some(builder.clone());
            return builder.build().map_err(|error| self.locate(error));
        };
        let sources = || self.sources.iter().zip(schemas);
        let builder = sources()
            .fold(Query::sql(&statement.text), |builder, (source, schema)| builder.source(source.source(schema)));
        let builder = statement.max_groups.into_iter().fold(builder, |builder, most| builder.max_groups(most));
        builder.build().map_err(|error| {
            // An error does not say which source it is about, but that source fails by itself too.
            let alone = |(source, schema): (&DeclaredSource, _)| {
                Some(self.locate_in_source(source, source.builder(schema).build().err()?))
            };
            let is_in_statement = error.excerpt().is_some_and(|excerpt| *excerpt.text == *statement.text);
            let of_source = if is_in_statement || statement.span.is_none() { None } else { sources().find_map(alone) };
            of_source.unwrap_or_else(|| self.locate(error))
        })
    }

    /// The same, given the first source's reader. Stages pass on every column, so they get the members of structs as
    /// columns only if they cannot do without.
    pub fn build_for(&mut self, schemas: &[Schema], reader: Option<&mut Reader>) -> Result<Query> {
        let built = self.build(schemas);
        match reader.filter(|_| built.is_err() && !self.is_statement()) {
            Some(reader) => {
                if reader.add_members()? {
                    self.build(std::slice::from_ref(reader.schema()))
                } else {
                    built
                }
            }
            None => built,
        }
    }

    /// After `build`, gives up what it takes to build the stages again with other lookup tables.
    pub fn take_lookups(&mut self) -> Option<(QueryBuilder, Vec<LookupFile>)> {
        Some((self.declared.take()?, std::mem::take(&mut self.lookups)))
    }

    /// Makes an error point at where its user wrote the cause, within the SQL if it is about that.
    pub fn locate(&self, error: Error) -> Error {
        if let Some(Statement { text, span, .. }) = &self.statement {
            let within = span.as_ref().and_then(|span| self.within(&error, text, span));
            return within.into_iter().fold(error, Error::at);
        }
        let Some(stage) = error.stage().and_then(|index| self.stages.get(index)) else {
            return self.locate_in_source(&self.sources[0], error);
        };
        let within = stage.texts.iter().find_map(|(text, span)| self.within(&error, text, span));
        error.at(within.unwrap_or_else(|| self.file.excerpt(stage.op.clone())))
    }

    fn locate_in_source(&self, source: &DeclaredSource, error: Error) -> Error {
        let within = source.valid.as_ref().and_then(|(text, span)| self.within(&error, text, span));
        let whole =
            source.span.clone().filter(|_| error.kind() == ErrorKind::Pipeline).map(|span| self.file.excerpt(span));
        within.or(whole).into_iter().fold(error, Error::at)
    }

    /// The error's place in the file, if it is about this SQL, whose string is at `string`.
    fn within(&self, error: &Error, sql: &str, string: &std::ops::Range<usize>) -> Option<Excerpt> {
        let Excerpt { span, label, .. } = error.excerpt().filter(|excerpt| *excerpt.text == *sql)?;
        Some(Excerpt { label: label.clone(), ..self.file.excerpt_in_string(string, span) })
    }
}
