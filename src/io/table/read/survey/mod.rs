//! Reads a whole input to find out what a pipeline should say of it.

mod carried;
mod evidence;
mod merge;

use std::path::Path;
use std::time::Duration;

use hashbrown::HashSet;

use super::open::Opened;
use super::records::{Nesting, Step};
use super::{ChunkLimits, FieldSpec, ReadOptions, Reader, Unit, files, names};
use crate::Result;
use crate::error::ensure;
use crate::io::Origin;
use crate::io::limits::files::DEFAULT_BATCH_ROWS;
use crate::io::table::Format;
use crate::table::{Column, Type, Value, Values};
use evidence::Evidence;
use merge::Merged;

/// A column with more values than this makes a poor first key to group by.
const FEW_VALUES: usize = 100;

/// What was found in one column.
pub struct Finding {
    pub field: FieldSpec,
    /// Why it has the type it has, where that may surprise.
    pub remark: Option<String>,
    pub nulls: u64,
    /// The earliest and latest time.
    pub span: Option<(i64, i64)>,
    /// The furthest that a time lies before the latest one above it, in nanoseconds.
    pub disorder: u64,
    /// Its texts, up to one more than are few.
    texts: HashSet<Box<[u8]>>,
}

impl Finding {
    /// Before any of its values has been added.
    pub fn new(field: FieldSpec) -> Self {
        Self { field, remark: None, nulls: 0, span: None, disorder: 0, texts: HashSet::new() }
    }

    /// Whether its times are so far out of order that no lateness would let windows close much before the end.
    pub fn is_unsorted(&self) -> bool {
        self.span.is_some_and(|(earliest, latest)| self.disorder > latest.abs_diff(earliest) / 2)
    }

    pub fn has_few_values(&self) -> bool {
        (2..=FEW_VALUES).contains(&self.texts.len())
    }

    pub fn add(&mut self, column: &Column) {
        self.nulls += column.nulls.iter().filter(|&&is_null| is_null).count() as u64;
        match &column.values {
            Values::String(texts) => {
                for text in texts.iter() {
                    if self.texts.len() <= FEW_VALUES && !self.texts.contains(text) {
                        self.texts.insert(text.into());
                    }
                }
            }
            Values::Timestamp(_) => {
                for value in column.iter() {
                    let Value::Timestamp(time) = value else { continue };
                    let (earliest, latest) = self.span.unwrap_or((time, time));
                    self.span = Some((earliest.min(time), latest.max(time)));
                    self.disorder = self.disorder.max(latest.max(time).abs_diff(time));
                }
            }
            _ => {}
        }
    }
}

/// A column, with the type that its values or its file give it.
struct Typed {
    field: FieldSpec,
    remark: Option<String>,
    /// Whether it has only nulls, so that any type would do.
    is_blank: bool,
    nesting: Nesting,
}

pub struct Survey {
    /// What was given, with the fields and whatever else was learned.
    pub reading: ReadOptions,
    pub findings: Vec<Finding>,
    /// Whether `1.234` would need a `decimal` to be read from a pipe.
    pub needs_mark: bool,
    pub rows: u64,
    /// The words for the first bad row, and how many there are.
    pub bad: Option<(String, u64)>,
    pub notes: Vec<String>,
}

impl Survey {
    /// Reads a file, or those of a folder or a glob, twice: once for the types, and once as a run would. `progress`
    /// gets the share done.
    pub fn of(path: &Path, format: Option<Format>, reading: ReadOptions, progress: impl Fn(f64)) -> Result<Self> {
        let mut survey = Self::of_types(path, format, reading, |share| progress(share / 2.0))?;
        survey.measure(path, format, |share| progress(0.5 + share / 2.0))?;
        Ok(survey)
    }

    /// Finds the fields and their types, and measures nothing.
    pub fn of_types(
        path: &Path,
        format: Option<Format>,
        mut reading: ReadOptions,
        progress: impl Fn(f64),
    ) -> Result<Self> {
        let given = ReadOptions { has_members: true, ..reading.clone() };
        let list = files::list(Origin::Path(Some(path)))?;
        let first = list.as_ref().map_or(path, |list| &list.paths[0]);
        let mut file = Opened::new(Some(first), format, &given)?;
        file.records.declare(&mut reading);
        let needs_mark = given.notation.decimal.is_some() || !file.records.presumes_point();
        let mut notes = if file.format.is_text() { Vec::new() } else { file.records.notes() };
        let typed = match &list {
            None => typed_columns(&mut file, &given, progress)?,
            Some(list) => {
                let mut merged = Merged::default();
                for (index, path) in list.paths.iter().enumerate() {
                    let mut file = Opened::new(Some(path), format, &given)?;
                    let progress = |share| progress((index as f64 + share) / list.paths.len() as f64);
                    let columns = typed_columns(&mut file, &given, progress)?;
                    merged.add(&file.name, file.format != Format::Jsonl, columns);
                }
                let (shared, left_out) = merged.finish();
                ensure!(!shared.is_empty(), Io, "the files of {} have no column in common: choose fewer", list.name);
                notes.extend(left_out);
                shared
            }
        };
        let columns: Vec<_> = typed.iter().map(|typed| typed.field.name.clone()).collect();
        let mut findings = Vec::new();
        let mut taken = HashSet::new();
        let index = names::Index::of(&columns);
        for (place, Typed { field, remark, .. }) in typed.into_iter().enumerate() {
            if index.matches(&field.name) == [place] && taken.insert(field.name.to_lowercase()) {
                findings.push(Finding { remark, ..Finding::new(field) });
            } else {
                notes.push(format!("column {} is left out, because it has no name of its own", place + 1));
            }
        }
        ensure!(!findings.is_empty(), Io, "{} has no column with a name", file.name);
        reading.fields = Some(findings.iter().map(|finding| finding.field.clone()).collect());
        Ok(Self { reading, needs_mark, findings, rows: 0, bad: None, notes })
    }

    /// Reads the fields as a run would.
    fn measure(&mut self, path: &Path, format: Option<Format>, progress: impl Fn(f64)) -> Result<()> {
        let mut reader = Reader::of(Origin::Path(Some(path)), format, &self.reading)?;
        let mut marks = Vec::new();
        let mut orders = Vec::new();
        let limits = ChunkLimits { rows: DEFAULT_BATCH_ROWS, linger: Duration::ZERO, stops_at_bad_row: false };
        while let Some(chunk) = reader.read(limits)? {
            self.findings.iter_mut().zip(chunk.rows.columns()).for_each(|(finding, column)| finding.add(column));
            self.rows += chunk.rows.len() as u64;
            for bad in &chunk.bad {
                self.bad.get_or_insert_with(|| (reader.locator().describe(bad), 0)).1 += 1;
            }
            marks.extend(reader.gatherer.notation.decimal.filter(|mark| !marks.contains(mark)));
            orders.extend(reader.gatherer.notation.dates.filter(|order| !orders.contains(order)));
            progress(reader.share_read().unwrap_or(0.0));
        }
        self.notes.extend(reader.notes());
        // Where files differ, each has to settle these for itself.
        self.reading.notation.decimal = marks.pop().filter(|_| marks.is_empty());
        self.reading.notation.dates = orders.pop().filter(|_| orders.is_empty());
        Ok(())
    }
}

fn typed_columns(file: &mut Opened, reading: &ReadOptions, progress: impl Fn(f64)) -> Result<Vec<Typed>> {
    if file.format.is_text() { infer(file, reading, progress) } else { carried::fields(file, progress) }
}

/// Each column of a text file, with the narrowest type that holds all its values.
fn infer(file: &mut Opened, reading: &ReadOptions, progress: impl Fn(f64)) -> Result<Vec<Typed>> {
    let mut columns: Vec<_> = file.records.columns().iter().map(|_| Evidence::new(&reading.notation)).collect();
    for row in 0.. {
        match file.records.advance(None)? {
            Step::End => break,
            Step::Row => {}
            _ => continue,
        }
        columns.resize_with(file.records.width().unwrap_or(columns.len()), || Evidence::new(&reading.notation));
        for (index, column) in columns.iter_mut().enumerate() {
            column.add(file.records.cell(index), file.records.place());
        }
        if row % DEFAULT_BATCH_ROWS == 0 {
            progress(file.share_read().unwrap_or(0.0));
        }
    }
    let mark = columns.iter().find_map(Evidence::shown_mark);
    let conclude = |(column, ((name, _), evidence)): (usize, ((String, _), Evidence))| {
        let nesting = file.records.nesting(column);
        let (ty, mut remark) = evidence.conclude(mark);
        if nesting == Nesting::Crowded {
            remark = Some(format!("it has too many keys to list: declare those that you need, as in \"{name}.key\""));
        }
        let unit = evidence
            .range(mark)
            .filter(|_| names_a_time(&name) && ty != Type::String)
            .and_then(|(least, most)| Unit::likely_for(least).filter(|&unit| Some(unit) == Unit::likely_for(most)));
        let field = FieldSpec { name, ty: if unit.is_some() { Type::Timestamp } else { ty }, unit };
        Typed { field, remark, is_blank: evidence.is_blank(), nesting }
    };
    let typed = file.records.columns().into_iter().zip(columns).enumerate().map(conclude);
    Ok(typed.filter(|typed| typed.nesting != Nesting::Covered).collect())
}

/// Large numbers are as often identifiers as times, so the name has to agree.
fn names_a_time(name: &str) -> bool {
    let lower = name.to_lowercase();
    let is_short_word = |word: &str| matches!(word, "t" | "ts" | "at" | "dt" | "when" | "created" | "updated");
    ["time", "date", "epoch", "stamp"].iter().any(|part| lower.contains(part) && !lower.ends_with("id"))
        || lower.split(|c: char| !c.is_alphabetic()).any(is_short_word)
        || name.ends_with("At")
}
