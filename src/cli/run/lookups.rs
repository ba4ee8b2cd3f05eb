//! Takes up a live run's lookup tables when their files change.

use std::time::Instant;

use super::report::Run;
use super::totals::Reloads;
use crate::io::interrupt::is_interrupted;
use crate::io::limits::live_input::LOOKUP_POLL;
use crate::io::pipeline_file::{LookupFile, LookupTable};
use crate::table::{Query, QueryBuilder, Stream};
use crate::{Backend, Result};

/// What one of the files holds now.
pub struct Change {
    file: usize,
    table: Result<LookupTable>,
}

pub struct Lookups {
    declared: QueryBuilder,
    /// One for each of its lookups.
    files: Vec<LookupFile>,
    looked_at: Instant,
}

impl Lookups {
    pub fn new(declared: QueryBuilder, files: Vec<LookupFile>) -> Self {
        if !files.is_empty() {
            Reloads::default().publish();
        }
        Self { declared, files, looked_at: Instant::now() }
    }

    /// Looks at the files, if it is time to.
    pub fn changes(&mut self) -> Vec<Change> {
        if self.looked_at.elapsed() < LOOKUP_POLL || is_interrupted() {
            return Vec::new();
        }
        let looks = self.files.iter_mut().map(LookupFile::look).enumerate();
        let changes = looks.filter_map(|(file, table)| Some(Change { file, table: table? })).collect();
        self.looked_at = Instant::now();
        changes
    }

    /// Returns the query that the stream has from now on, if that is a new one. The stream must have been drained.
    pub fn take_up(&mut self, change: Change, stream: &mut Stream, run: &mut Run) -> Result<Option<Query>> {
        let Change { file, table } = change;
        let name = self.files[file].path.display().to_string();
        let (table, query) = match table
            .and_then(|table| self.switch(file, &table, stream, run).map(|query| (table, query)))
        {
            Ok(switched) => switched,
            Err(cause) => {
                run.reloads.refused += 1;
                run.reloads.publish();
                run.tell("warning", &format!("{name} has changed, but the run keeps the old lookup table: {cause}"));
                return Ok(None);
            }
        };
        if query.is_some() {
            run.follow(stream.control())?;
        }
        run.reloads.done += 1;
        run.reloads.publish();
        table.notes.iter().for_each(|note| run.tell("note", note));
        run.tell("note", &format!("reloaded the lookup table {name} (rows: {})", table.rows.len()));
        self.files[file].table = table;
        Ok(query)
    }

    fn switch(&mut self, file: usize, table: &LookupTable, stream: &mut Stream, run: &Run) -> Result<Option<Query>> {
        // A file that was only written again is not worth another engine.
        if table.rows == self.files[file].table.rows {
            return Ok(None);
        }
        let mut tables: Vec<_> = self.files.iter().map(|file| file.table.rows.clone()).collect();
        tables[file] = table.rows.clone();
        let declared = self.declared.clone().with_tables(tables);
        let query = declared.clone().build()?;
        let options = run.args.options();
        stream.take_tables_of(&query, &if run.has_left_device() { options.backend(Backend::Cpu) } else { options })?;
        self.declared = declared;
        Ok(Some(query))
    }
}
