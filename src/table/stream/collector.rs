//! The host's work after the kernel: turning a slot's records into events, in the order of the rows behind them.

use std::ops::Range;

use super::event::{BadRow, Event, Sink};
use super::host::Host;
use super::partials;
use super::pending::{PendingSlot, Refusal};
use crate::Result;
use crate::table::compile::{Compiled, SourcePlan, Target};
use crate::table::kernel::packing::{RESULT, TAG_MASK, TAG_SHIFT, UNMATCHED};
use crate::table::program::{Evaluation, FIRST_FAULT, Op, Selection, State, Vector};
use crate::table::{Batch, Column, Value};

/// Serves one slot of one kernel.
pub struct Collector<'a> {
    pub compiled: &'a Compiled,
    pub source: &'a SourcePlan,
    pub host: &'a mut Host,
    /// Whether the kernel's sums are `f64`.
    pub doubles: bool,
    /// Several kernels may read the same rows. This is whether it is the first of them.
    pub is_first: bool,
}

/// A bad row of a slot.
struct Failure {
    row: usize,
    fault: State,
    /// The slot's rows before it that reached the window, if there is one.
    kept_before: u32,
}

impl Collector<'_> {
    pub fn collect(&mut self, slot: &PendingSlot, records: &[u32], sink: Sink) -> Result<()> {
        if self.is_first {
            self.host.reported.clear();
        }
        let mut results = Vec::new();
        let mut failures = Vec::new();
        for record in records.chunks_exact(self.compiled.kernel.device.record_words) {
            let number = (record[0] & TAG_MASK) as usize;
            match (record[0] >> TAG_SHIFT) as State {
                RESULT => results.push(record),
                UNMATCHED => self.host.counts.unmatched += number as u64,
                fault => failures.push(Failure { row: number, fault, kept_before: record[1] }),
            }
        }
        match self.compiled.segment.grouping {
            Some(_) => self.merge(slot, &results, failures, sink),
            None => self.assemble(slot, &results, failures, sink),
        }
    }

    /// With no grouping: completes the rows that the kernel kept with the columns that it never saw.
    fn assemble(
        &mut self,
        slot: &PendingSlot,
        records: &[&[u32]],
        mut failures: Vec<Failure>,
        sink: Sink,
    ) -> Result<()> {
        let compiled = self.compiled;
        let segment = &compiled.segment;
        let columns = slot.batch.columns();
        let kept = Selection::Listed(records.iter().map(|record| record[0]).collect());
        let copied = |id: usize| {
            if let Op::Input(column) = segment.program.nodes[id].op { Some(&columns[column]) } else { None }
        };
        let computed: Vec<_> = segment.outputs.iter().copied().filter(|&id| copied(id).is_none()).collect();
        let mut evaluation = Evaluation::new(&segment.program, kept.len());
        (compiled.kernel.returned.iter().zip(partials::columns(compiled, slot, records)))
            .for_each(|(&id, vector)| evaluation.set(id, vector));
        evaluation.run(&computed, |column| Vector::of(&columns[column], slot.rows.start, &kept));

        let mut sound = Vec::with_capacity(kept.len());
        for (place, row) in kept.iter().enumerate() {
            match computed.iter().map(|&id| evaluation.get(id).state(place)).find(|&state| state >= FIRST_FAULT) {
                Some(fault) => failures.push(Failure { row, fault, kept_before: 0 }),
                None => sound.push(place as u32),
            }
        }
        self.in_order(slot, failures, sink, |own, span, _, sink| {
            let places = Selection::Listed(sound[within(&sound, span, |&place| kept.row(place as usize))].into());
            if places.len() == 0 {
                return Ok(());
            }
            if compiled.target != Target::Results {
                let rows = Selection::Listed(places.iter().map(|place| kept.row(place) as u32).collect());
                let outputs = segment.outputs.iter().map(|&id| match copied(id) {
                    Some(column) => Vector::of(column, slot.rows.start, &rows),
                    None => evaluation.get(id).take(&places),
                });
                return own.host.push(compiled.target, outputs.collect(), sink);
            }
            let rows: Vec<usize> = places.iter().map(|place| slot.rows.start + kept.row(place)).collect();
            let outputs = segment.outputs.iter().map(|&id| match copied(id) {
                Some(column) => column.take(&rows),
                None => evaluation.get(id).to_column(segment.program.ty(id), &places),
            });
            own.host.counts.rows_out += places.len() as u64;
            sink(Event::Rows(Batch::new(&own.host.plan.output, outputs)?))
        })
    }

    /// With a grouping: adds the partials to their groups.
    fn merge(&mut self, slot: &PendingSlot, records: &[&[u32]], failures: Vec<Failure>, sink: Sink) -> Result<()> {
        let compiled = self.compiled;
        let windows = self.host.windows_at(compiled.target).expect("a kernel groups only for windows");
        let rows_before = windows.rows;
        partials::add(compiled, slot, records, self.doubles, windows)?;

        // Rows after a bad one are in no window that had ended before it, so they can be merged first.
        let rows_after = windows.rows;
        self.in_order(slot, failures, sink, |own, _, failure, _| {
            let windows = own.host.windows_at(compiled.target).expect("a kernel groups only for windows");
            windows.rows = failure.map_or(rows_after, |failure| rows_before + i64::from(failure.kept_before));
            Ok(())
        })
    }

    /// Goes from one bad row to the next. `results` hands on a span of rows, up to the failure that ends it, and the clock
    /// is then moved as far as those rows take it.
    fn in_order(
        &mut self,
        slot: &PendingSlot,
        mut failures: Vec<Failure>,
        sink: Sink,
        mut results: impl FnMut(&mut Self, Range<usize>, Option<&Failure>, Sink) -> Result<()>,
    ) -> Result<()> {
        failures.sort_by_key(|failure| failure.row);
        let [mut greatest, greatest_after] = slot.greatest.unwrap_or([i64::MIN; 2]);
        let mut start = 0;
        for failure in failures.iter().map(Some).chain([None]) {
            let span = start..failure.map_or(slot.rows.len(), |failure| failure.row);
            start = span.end;
            self.report_late(slot, span.clone(), sink)?;
            results(self, span.clone(), failure, sink)?;
            if failure.is_none() {
                greatest = greatest_after;
            } else if slot.greatest.is_some() {
                // A sender may be ahead of the clock.
                let times = slot.times(self.source, span).map(|(_, time)| time.min(greatest_after));
                greatest = times.fold(greatest, i64::max);
            }
            self.host.advance(self.compiled.target, self.source.clock(greatest), sink)?;
            if let Some(failure) = failure
                && self.host.reported.insert(failure.row)
            {
                self.host.counts.bad += 1;
                sink(Event::Bad(self.bad_row(slot, failure)?))?;
            }
        }
        Ok(())
    }

    fn report_late(&mut self, slot: &PendingSlot, span: Range<usize>, sink: Sink) -> Result<()> {
        let late = &slot.late[within(&slot.late, span, |&row| row)];
        if late.is_empty() || !self.is_first {
            return Ok(());
        }
        self.host.counts.late += late.len() as u64;
        let rows = rows_of(slot, late)?;
        let source = self.compiled.source;
        sink(if self.host.plan.sources.len() == 1 { Event::Late(rows) } else { Event::LateFrom { source, rows } })
    }

    fn bad_row(&self, slot: &PendingSlot, failure: &Failure) -> Result<BadRow> {
        let values = rows_of(slot, &[failure.row])?;
        let refusal = slot.refused.binary_search_by_key(&failure.row, |refused| refused.0).ok();
        let refusal = refusal.map(|place| slot.refused[place].1);
        let time = refusal.filter(|refusal| !matches!(refusal, Refusal::Invalid(_))).and(self.source.time);
        let reason = match refusal {
            None => self.compiled.segment.program.reason(failure.fault).into(),
            Some(Refusal::Invalid(state)) => self.source.valid.as_ref().expect("it refused the row").reason(state),
            Some(Refusal::NoTime) => "the event time is null: give the row a time".into(),
            Some(Refusal::OutOfOrder(greatest)) => format!(
                "the row is out of order, after one of {}: set `lateness` to how far rows may lag, or to unbounded",
                Value::Timestamp(greatest)
            ),
        };
        let column = time.map(|column| values.schema().fields()[column].name.clone());
        let out_of_order = matches!(refusal, Some(Refusal::OutOfOrder(_)));
        let row = slot.rows_before + failure.row as u64;
        Ok(BadRow { source: self.compiled.source, row, values, column, reason, out_of_order })
    }
}

/// The part of a list in the order of its rows that lies in this span of rows.
fn within<T>(list: &[T], span: Range<usize>, row: impl Fn(&T) -> usize) -> Range<usize> {
    list.partition_point(|item| row(item) < span.start)..list.partition_point(|item| row(item) < span.end)
}

fn rows_of(slot: &PendingSlot, rows: &[usize]) -> Result<Batch> {
    let rows: Vec<usize> = rows.iter().map(|row| slot.rows.start + row).collect();
    Batch::new(slot.batch.schema(), slot.batch.columns().iter().map(|column: &Column| column.take(&rows)))
}
