//! Arrow IPC and Parquet, which both arrive as Arrow's record batches.

mod ahead;
mod arrays;
mod choice;
mod footer;
mod guard;
mod ipc;
mod layout;
mod live;
mod pages;
mod parts;
mod run;
mod source;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use arrow_array::RecordBatch;

use super::blocks::Parsing;
use super::buffer::LONGEST_WAIT;
use super::cell::Cell;
use super::gather::{Gather, Gatherer, counted_bytes};
use super::input::Input;
use super::records::{Needs, Records, Step, bad_bookmark};
use super::{ChunkLimits, ReadOptions};
use crate::Result;
use crate::io::interrupt;
use crate::io::table::Format;
use crate::table::Type;
use arrays::Arrays;
use choice::Choice;
use guard::decoded;
use source::{Source, Started};

/// What is converted past a bad row is wasted, so after one, runs begin this short and then double.
const SHORTEST_RUN: usize = 16;

pub struct Batches {
    name: String,
    format: Format,
    parsing: Parsing,
    choice: Choice,
    /// Empty if the fields are those that the file has.
    declared_types: Vec<Type>,
    /// Whether each field's values are needed. Those beyond the list are.
    needed: Vec<bool>,
    /// Until the first row is asked for.
    source: Option<Source>,
    started: Option<Started>,
    /// How the input ended, once it has.
    ending: Option<Result<()>>,
    /// Each field's place among the arrays, if it is needed.
    places: Vec<Option<usize>>,
    arrays: Arrays,
    /// How many rows of the arrays have been given.
    given: usize,
    longest_run: usize,
    /// Whether the chunk that is being gathered has rows already.
    holds_rows: bool,
    place: u64,
    total_rows: Option<u64>,
    footer_note: Option<String>,
}

impl Batches {
    /// The rows of one batch, whose places count on from `rows_before`.
    pub fn in_memory(name: &str, records: RecordBatch, reading: &ReadOptions, rows_before: u64) -> Result<Self> {
        Ok(Self { place: rows_before, ..Self::new(name.into(), Format::Arrow, Source::Memory(records), reading)? })
    }

    pub fn open(input: Input, format: Format, reading: &ReadOptions) -> Result<Self> {
        let name = input.name.clone();
        let mut batches = Self::new(name.clone(), format, Source::open(input, format)?, reading)?;
        if let Some(Source::Parquet(parquet)) = &batches.source {
            // A row that is too large is refused before any output is touched.
            decoded(&name, format, || parquet.row_bytes(&batches.choice.fields))?;
            let rows = parquet.rows();
            let stated = parquet.stated_rows;
            batches.total_rows = rows.try_into().ok();
            batches.footer_note = (stated != rows).then(|| {
                format!("the footer of {name} counts {stated} rows, but its row groups have {rows}, which are read")
            });
        }
        Ok(batches)
    }

    fn new(name: String, format: Format, source: Source, reading: &ReadOptions) -> Result<Self> {
        let choice = match &reading.fields {
            Some(fields) => Choice::declared(source.schema(), fields, &name)?,
            None => Choice::undeclared(source.schema(), reading.has_members, &name),
        };
        Ok(Self {
            name,
            format,
            parsing: reading.parsing,
            choice: with_times(choice, &source),
            declared_types: reading.fields.iter().flatten().map(|field| field.ty).collect(),
            needed: Vec::new(),
            source: Some(source),
            started: None,
            ending: None,
            places: Vec::new(),
            arrays: Arrays::default(),
            given: 0,
            longest_run: usize::MAX,
            holds_rows: false,
            place: 0,
            total_rows: None,
            footer_note: None,
        })
    }

    fn start(&mut self, source: Source) -> Result<Started> {
        let fields = self.choice.fields.iter().enumerate();
        let is_needed = |index: usize| self.needed.get(index) != Some(&false);
        let mut read: Vec<_> = fields.clone().filter(|(index, _)| is_needed(*index)).map(|(_, field)| field).collect();
        if read.is_empty() {
            // Some column has to tell how many rows there are.
            read.extend(self.choice.fields.iter().min_by_key(|field| matches!(field.ty, Type::String | Type::Bytes)));
        }
        read.sort_by_key(|field| &field.path);
        read.dedup_by(|a, b| a.path == b.path);
        self.places = fields
            .map(|(index, field)| is_needed(index).then(|| read.partition_point(|other| other.path < field.path)))
            .collect();
        if read.is_empty() {
            return Ok(Started::Stored(Box::new(|| Ok(None))));
        }
        source.start(read.into_iter().cloned().collect(), &self.name, self.format, self.parsing)
    }

    /// Goes on to the next batch, unless the current one has rows left. Returns false if a pipe brings none within
    /// `wait`. Without that, a pipe is not looked at.
    fn fill(&mut self, wait: Option<Duration>) -> bool {
        if let Some(source) = self.source.take() {
            match self.start(source) {
                Ok(started) => self.started = Some(started),
                Err(error) => self.ending = Some(Err(error)),
            }
        }
        while self.given == self.arrays.rows
            && let Some(started) = &mut self.started
        {
            // The next batch can then have this one's memory.
            self.arrays = Arrays::default();
            self.given = 0;
            let next = match started {
                Started::Stored(next_arrays) => Some(next_arrays()),
                Started::Live(batches) => wait.and_then(|wait| batches.wait(wait)),
            };
            match next {
                None => return false,
                Some(Ok(Some(arrays))) => self.arrays = arrays,
                Some(ending) => {
                    self.ending = Some(ending.map(drop));
                    self.started = None;
                }
            }
        }
        true
    }

    fn pass(&mut self, rows: usize) {
        self.given += rows;
        self.place += rows as u64;
    }
}

fn with_times(mut choice: Choice, source: &Source) -> Choice {
    if let Source::Parquet(parquet) = source {
        parquet.find_times(&mut choice.fields);
    }
    choice
}

impl Gather for Batches {
    fn take_run(&mut self, gatherer: &mut Gatherer, limits: ChunkLimits) -> usize {
        self.holds_rows = gatherer.rows > 0 || !gatherer.bad.is_empty();
        if !self.parsing.uses_blocks() {
            return 0;
        }
        self.fill(None);
        let row_bytes = counted_bytes(self.arrays.row_bytes, &gatherer.fields);
        let room = (limits.rows - gatherer.rows).min((gatherer.byte_limit - gatherer.bytes - 1) / row_bytes);
        let wanted = room.min(self.arrays.rows - self.given).min(self.longest_run);
        if wanted == 0 {
            return 0;
        }
        if gatherer.rows == 0 && self.total_rows.is_some() {
            gatherer.columns.iter_mut().for_each(|column| column.reserve(room));
        }
        let readers = self.places.iter().map(|place| place.map(|place| &self.arrays.readers[place]));
        let taken = run::take(readers, self.given..self.given + wanted, gatherer);
        self.longest_run = if taken < wanted { SHORTEST_RUN } else { self.longest_run.saturating_mul(2) };
        gatherer.bytes += taken * row_bytes;
        self.pass(taken);
        taken
    }
}

impl Records for Batches {
    fn columns(&self) -> Vec<(String, Option<Type>)> {
        self.choice.fields.iter().map(|field| (field.name.clone(), Some(field.ty))).collect()
    }

    fn add_members(&mut self) -> bool {
        let Some(source) = &self.source else { return false };
        let choice = with_times(Choice::undeclared(source.schema(), true, &self.name), source);
        let has_grown = choice.fields.len() > self.choice.fields.len();
        if has_grown {
            self.choice = choice;
        }
        has_grown
    }

    fn keep_only(&mut self, needs: &Needs) {
        // Text that is stored as text has no bad values, and is the slowest to decode.
        let cannot_be_bad = |index: usize| {
            let stored = self.choice.fields[index].ty;
            stored.is_text() && self.declared_types.get(index) == Some(&stored)
        };
        let is_needed = |(index, &is_read): (usize, &bool)| is_read || (needs.checks_all && !cannot_be_bad(index));
        self.needed = needs.values.iter().enumerate().map(is_needed).collect();
    }

    #[inline]
    fn advance(&mut self, deadline: Option<Instant>) -> Result<Step> {
        if self.given == self.arrays.rows {
            let left = deadline.map_or(LONGEST_WAIT, |deadline| deadline.saturating_duration_since(Instant::now()));
            // A writer's batch is whole, so its rows need not wait for more.
            if !self.fill((!self.holds_rows).then_some(left.min(LONGEST_WAIT))) {
                return Ok(if self.holds_rows { Step::WouldBlock } else { Step::Waited });
            }
        }
        if let Some(ending) = &self.ending {
            return ending.clone().map(|()| Step::End);
        }
        self.pass(1);
        Ok(Step::Row)
    }

    #[inline]
    fn cell(&self, field: usize) -> Cell<'_> {
        self.places[field].map_or(Cell::NULL, |place| run::cell(&self.arrays.readers[place], self.given - 1))
    }

    fn place(&self) -> u64 {
        self.place
    }

    fn size(&self) -> usize {
        self.arrays.row_bytes
    }

    fn share_read(&self) -> Option<f64> {
        self.total_rows.map(|total| self.place as f64 / total.max(1) as f64)
    }

    fn notes(&self) -> Vec<String> {
        self.choice.notes.iter().chain(&self.footer_note).cloned().collect()
    }

    /// Places count the rows that were decoded, whatever the footer says, so those before it are decoded again.
    fn go_to(&mut self, bookmark: &[u64]) -> Result<()> {
        let &[place] = bookmark else { return Err(bad_bookmark()) };
        while self.place < place {
            interrupt::check()?;
            if matches!(self.advance(None)?, Step::End) {
                return Err(bad_bookmark());
            }
            self.pass((place - self.place).min((self.arrays.rows - self.given) as u64) as usize);
        }
        Ok(())
    }
}
