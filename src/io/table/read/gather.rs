//! Gathers rows of cells into columns, and sets the bad ones apart.

use std::time::{Duration, Instant};

use super::cell::{FieldSpec, Notation};
use super::cell_error::{Ambiguity, CellError};
use super::number::DecimalMark;
use super::records::{Records, Step};
use super::{Bad, Chunk, ChunkLimits};
use crate::Result;
use crate::io::limits::files::{
    CHUNK_BYTES_UNCHECKED, CHUNK_COPIES, LOOKAHEAD_ROWS, MAX_BAD_ROWS_HELD, MAX_CHUNK_BYTES,
};
use crate::limits::has_room;
use crate::table::{Batch, Column, Schema};

/// Opens the same file again, from its start.
pub type Reopen = Box<dyn Fn() -> Result<Box<dyn Gather>>>;

/// Why gathering stopped.
pub enum Stop {
    /// There may be more.
    Paused,
    /// A cell can be read in two ways, and nothing says which.
    Ambiguous(Bad),
    End,
}

/// Gives each format a gathering loop of its own, with its methods inlined, behind one dynamic call.
pub trait Gather: Records {
    /// Moves past good rows whose values are at hand as columns, and returns how many. Their places follow each other.
    /// It adds to the gatherer's columns and bytes, and stops before a row that would reach its limit on bytes.
    #[inline(always)]
    fn take_run(&mut self, _: &mut Gatherer, _: ChunkLimits) -> usize {
        0
    }

    fn gather(&mut self, gatherer: &mut Gatherer, limits: ChunkLimits) -> Result<Stop> {
        gatherer.gather(self, limits)
    }
}

pub struct Gatherer {
    pub schema: Schema,
    pub notation: Notation,
    /// What other senders to a listener have shown, for a cell that its own sender leaves open.
    pub precedent: Notation,
    pub fields: Vec<FieldSpec>,
    reopen: Option<Reopen>,
    pub columns: Vec<Column>,
    pub rows: usize,
    /// About how many bytes they take.
    pub bytes: usize,
    /// The size at which the chunk is complete, unless there is memory for more.
    pub byte_limit: usize,
    /// Whether a chunk has been cut short for want of memory.
    pub lacked_memory: bool,
    /// How long to wait for the first row of live input, if not for the usual time.
    pub patience: Option<Duration>,
    pub places: Vec<(usize, u64)>,
    pub bad: Vec<Bad>,
}

pub fn empty_columns(fields: &[FieldSpec]) -> Vec<Column> {
    fields.iter().map(|field| Column::new(field.ty)).collect()
}

/// What a row of this size counts for in a chunk. A null is short in a file, but not in a column.
#[inline(always)]
pub fn counted_bytes(size: usize, fields: &[FieldSpec]) -> usize {
    size.max(size_of::<u64>() * fields.len())
}

impl Gatherer {
    pub fn new(fields: Vec<FieldSpec>, notation: Notation, reopen: Option<Reopen>) -> Self {
        let schema = FieldSpec::schema(&fields);
        let columns = empty_columns(&fields);
        let precedent = Notation::default();
        Self {
            schema,
            notation,
            precedent,
            fields,
            reopen,
            columns,
            rows: 0,
            bytes: 0,
            byte_limit: CHUNK_BYTES_UNCHECKED,
            lacked_memory: false,
            patience: None,
            places: Vec::new(),
            bad: Vec::new(),
        }
    }

    /// Before the first row.
    pub fn set_fields(&mut self, fields: Vec<FieldSpec>) {
        self.schema = FieldSpec::schema(&fields);
        self.columns = empty_columns(&fields);
        self.fields = fields;
        // It would give the old fields.
        self.reopen = None;
    }

    pub fn first_bad(&self) -> Option<&Bad> {
        self.bad.first()
    }

    pub fn is_full(&self, limits: ChunkLimits) -> bool {
        self.rows >= limits.rows || self.bytes >= self.byte_limit || self.has_enough_bad(limits)
    }

    fn has_enough_bad(&self, limits: ChunkLimits) -> bool {
        self.bad.len() >= if limits.stops_at_bad_row { 1 } else { MAX_BAD_ROWS_HELD }
    }

    /// What has been gathered since the last call.
    pub fn take(&mut self) -> Result<Chunk> {
        let rows = Batch::new(&self.schema, std::mem::replace(&mut self.columns, empty_columns(&self.fields)))?;
        self.rows = 0;
        self.bytes = 0;
        self.byte_limit = CHUNK_BYTES_UNCHECKED;
        Ok(Chunk { rows, places: std::mem::take(&mut self.places), bad: std::mem::take(&mut self.bad) })
    }

    #[inline(always)]
    pub fn gather<R: Gather + ?Sized>(&mut self, records: &mut R, limits: ChunkLimits) -> Result<Stop> {
        let first_deadline = self.patience.map(|patience| Instant::now() + patience);
        let mut deadline = None;
        let mut next_place = 0;
        while self.rows < limits.rows && self.bytes < self.byte_limit {
            let run = records.take_run(self, limits);
            if run > 0 {
                self.count_rows(run, records.place(), &mut next_place);
                deadline.get_or_insert_with(|| Instant::now() + limits.linger);
                continue;
            }
            let bad = match records.advance(deadline.or(first_deadline))? {
                Step::End => return Ok(Stop::End),
                Step::Waited if deadline.is_some_and(|deadline| Instant::now() < deadline) => continue,
                Step::Waited | Step::WouldBlock => break,
                Step::Broken(flaw) => Some(self.bad_row(records, None, &flaw)),
                Step::Row => match self.push_row(records) {
                    Ok(()) => None,
                    Err((_, CellError::Bad(_))) if records.take_as_header() => continue,
                    Err((field, CellError::Bad(flaw))) => Some(self.bad_row(records, Some(field), flaw)),
                    Err((field, CellError::Ambiguous(ambiguity))) => {
                        return Ok(Stop::Ambiguous(self.bad_row(records, Some(field), ambiguity.text())));
                    }
                },
            };
            self.bytes += counted_bytes(records.size(), &self.fields);
            if self.bytes >= self.byte_limit {
                self.raise_byte_limit();
            }
            deadline.get_or_insert_with(|| Instant::now() + limits.linger);
            if let Some(bad) = bad {
                self.bad.push(bad);
                if self.has_enough_bad(limits) {
                    break;
                }
                continue;
            }
            self.count_rows(1, records.place(), &mut next_place);
        }
        Ok(Stop::Paused)
    }

    #[inline(always)]
    fn count_rows(&mut self, rows: usize, last_place: u64, next_place: &mut u64) {
        let first_place = last_place + 1 - rows as u64;
        if first_place != *next_place {
            self.places.push((self.rows, first_place));
        }
        self.rows += rows;
        *next_place = last_place + 1;
    }

    /// A failed allocation aborts the process, so a chunk that may not fit ends early instead.
    #[cold]
    fn raise_byte_limit(&mut self) {
        while self.bytes >= self.byte_limit && self.byte_limit < MAX_CHUNK_BYTES {
            let doubled = MAX_CHUNK_BYTES.min(2 * self.byte_limit);
            if !has_room(CHUNK_COPIES * doubled) {
                self.lacked_memory = true;
                return;
            }
            self.byte_limit = doubled;
        }
    }

    /// Appends a value to every column, or to none.
    #[inline(always)]
    fn push_row<R: Records + ?Sized>(&mut self, records: &R) -> Result<(), (usize, CellError)> {
        loop {
            let mut cells = self.fields.iter().zip(&mut self.columns).enumerate();
            let pushed = cells.try_for_each(|(index, (field, column))| {
                self.notation.push(records.cell(index), field, column).map_err(|fault| (index, fault))
            });
            let Err((_, fault)) = pushed else { return Ok(()) };
            self.columns.iter_mut().for_each(|column| column.truncate(self.rows));
            if !matches!(fault, CellError::Ambiguous(ambiguity) if self.settle(ambiguity, records.presumes_point())) {
                return pushed;
            }
        }
    }

    /// Looks further on in the file for a cell that answers the question, and returns whether it is answered.
    #[cold]
    fn settle(&mut self, ambiguity: Ambiguity, presumes_point: bool) -> bool {
        // What stops this second reader will stop the first as well, which reports it.
        if let Some(Ok(mut ahead)) = self.reopen.as_ref().map(|reopen| reopen()) {
            let mut columns = empty_columns(&self.fields);
            while !self.notation.answers(ambiguity) && ahead.place() < LOOKAHEAD_ROWS {
                match ahead.advance(None) {
                    Ok(Step::Row) => {}
                    Ok(Step::Broken(_)) => continue,
                    _ => break,
                }
                let mut is_bad = false;
                for (index, (field, column)) in self.fields.iter().zip(&mut columns).enumerate() {
                    is_bad |= matches!(self.notation.push(ahead.cell(index), field, column), Err(CellError::Bad(_)));
                    column.truncate(0);
                }
                if is_bad {
                    ahead.take_as_header();
                }
            }
        }
        if ambiguity == Ambiguity::Point && presumes_point {
            self.notation.decimal.get_or_insert(DecimalMark::Point);
        }
        if ambiguity == Ambiguity::DateOrder {
            self.notation.dates = self.notation.dates.or(self.precedent.dates);
        } else {
            self.notation.decimal = self.notation.decimal.or(self.precedent.decimal);
        }
        self.notation.answers(ambiguity)
    }

    #[cold]
    fn bad_row<R: Records + ?Sized>(&self, records: &R, field: Option<usize>, flaw: &str) -> Bad {
        let cells = || (0..self.fields.len()).map(|field| records.cell(field).text()).collect::<Vec<_>>();
        Bad {
            place: records.place(),
            column: field.map(|field| self.fields[field].name.clone()),
            value: field.map(|field| records.cell(field).text()),
            reason: format!("{} {flaw}", if field.is_some() { "the value" } else { "the row" }),
            row: records.text().unwrap_or_else(|| crate::io::table::row_text(cells())),
        }
    }
}
