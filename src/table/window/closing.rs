//! Closes windows in order, and turns their totals into rows.

use std::ops::Range;
use std::sync::mpsc;

use super::aggregation::SUM_OVERFLOWS;
use super::{Axis, Reader, Reading, Windows, key};
use crate::Result;
use crate::error::error;
use crate::limits::{
    BATCHES_IN_PARCEL, MAX_STEADY_KEYS, MAX_STEADY_TEXT_BYTES, OVERLAPPED_RESULT_ROWS, RESULT_PARCELS_AHEAD,
    RESULT_ROWS, RESULT_TEXT_BYTES, cores,
};
use crate::table::Type;
use crate::table::program::{Constant, Data, Vector};

type Emit<'a> = &'a mut dyn FnMut(Vec<Vector>) -> Result<()>;

impl Windows {
    pub(super) fn no_results(&self) -> Vec<Vector> {
        let keys = self.grouping.keys.iter().map(|&is_text| if is_text { Type::String } else { Type::I64 });
        let front = [Type::I64; 2].into_iter().chain(keys).map(|ty| Vector::repeated(&Constant::Null, ty, 0));
        front.chain(self.grouping.aggregation.no_results()).collect()
    }

    /// Closes the windows that end at or before `bound`, or all of them. `emit` gets their start, end, key and aggregates.
    pub fn close(&mut self, bound: Option<i64>, emit: Emit) -> Result<()> {
        if self.sessions.is_some() {
            return self.close_sessions(bound, emit);
        }
        let grid = self.grouping.grid;
        let last = bound.map_or(i128::MAX, |bound| grid.last_ended(bound));
        let windows = last.saturating_sub(self.next).clamp(0, (grid.size / grid.slide).into()) as usize;
        let is_long = windows.saturating_mul(self.active.len()) >= OVERLAPPED_RESULT_ROWS && cores() > 1;
        is_long.then(|| self.close_overlapped(last, emit)).flatten().unwrap_or_else(|| self.close_up_to(last, emit))
    }

    /// Works out the rows on another thread while this one hands them on. `None` if no thread is to be had.
    fn close_overlapped(&mut self, last: i128, emit: Emit) -> Option<Result<()>> {
        std::thread::scope(|scope| {
            let (sender, parcels) = mpsc::sync_channel(RESULT_PARCELS_AHEAD);
            let close = move || {
                let send = |parcel| sender.send(parcel).map_err(|_| error!(Closed, "the sink has failed"));
                let mut parcel = Vec::new();
                let closed = self.close_up_to(last, &mut |rows| {
                    parcel.push(rows);
                    if parcel.len() < BATCHES_IN_PARCEL { Ok(()) } else { send(std::mem::take(&mut parcel)) }
                });
                closed.and(send(parcel))
            };
            let closer = std::thread::Builder::new().name("ringmill-windows".into()).spawn_scoped(scope, close).ok()?;
            let emitted = parcels.into_iter().flatten().try_for_each(emit);
            Some(emitted.and(closer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
        })
    }

    fn close_up_to(&mut self, last: i128, emit: Emit) -> Result<()> {
        let grid = self.grouping.grid;
        let mut results = Vec::new();
        let mut text_bytes = 0;
        let outcome = loop {
            // Windows with no rows are skipped, however many.
            match self.open.first_key_value() {
                _ if !self.active.is_empty() => {}
                Some((&pane, _)) => self.next = grid.first_window(pane),
                None => break Ok(()),
            }
            if self.next > last {
                break Ok(());
            }
            let closed = self.enqueue_panes().and_then(|()| self.close_next(last, &mut results, &mut text_bytes, emit));
            if let Err(error) = closed {
                break Err(error);
            }
        };
        // A row that failed may be in some columns only, and the first is filled last.
        if results.first().is_some_and(|starts: &Vector| starts.len() > 0) {
            let rows = results[0].len();
            results.iter_mut().for_each(|column| column.truncate(rows));
            emit(results)?;
        }
        outcome
    }

    fn enqueue_panes(&mut self) -> Result<()> {
        let sorted = self.active.len();
        while let Some((&pane, groups)) =
            self.open.first_key_value().filter(|(pane, _)| self.grouping.grid.first_window(**pane) <= self.next)
        {
            self.count_bytes(self.groups.bytes_to_enqueue(groups))?;
            (self.next_to_go, self.is_steady) = (self.next_to_go.min(pane.last), false);
            let groups = self.open.remove(&pane).unwrap_or_default();
            self.active.extend(groups.into_iter().filter_map(|group| self.groups.enqueue(group)));
        }
        if self.active.len() > sorted {
            // A key's first bytes mostly decide, and spare a cache miss. The sort finds the run that is in order.
            let bytes = |key| self.groups.key_bytes(key);
            let mut keys: Vec<_> = self.active.iter().map(|&key| (key::prefix(bytes(key)), key)).collect();
            keys.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| bytes(a.1).cmp(bytes(b.1))));
            self.active = keys.into_iter().map(|(_, key)| key).collect();
            self.has_new_keys = true;
        }
        Ok(())
    }

    /// `text_bytes` is how much text the results hold.
    fn close_next(&mut self, last: i128, results: &mut Vec<Vector>, text_bytes: &mut usize, emit: Emit) -> Result<()> {
        let beyond = || self.error("a window reaches beyond the years 1678 to 2261: use a smaller `size`".into());
        let bounds = self.grouping.grid.bounds(self.next).ok_or_else(beyond)?;
        self.remember_what_stays();
        let mut done = 0;
        while done < self.active.len() {
            if results.is_empty() {
                let windows = last.saturating_sub(self.next).min(RESULT_ROWS as i128) as usize + 1;
                *results = self.no_results();
                results.iter_mut().for_each(|column| column.reserve(RESULT_ROWS.min(windows * self.active.len())));
            }
            let mut end = self.active.len().min(done + RESULT_ROWS - results[0].len());
            if self.widest > RESULT_TEXT_BYTES / RESULT_ROWS {
                let fills = |&place: &usize| {
                    *text_bytes += self.groups.result_bytes(self.active[place]);
                    *text_bytes >= RESULT_TEXT_BYTES
                };
                end = (done..end).find(fills).map_or(end, |place| place + 1);
            }
            self.append(done..end, bounds, results)?;
            if results[0].len() == RESULT_ROWS || *text_bytes >= RESULT_TEXT_BYTES {
                *text_bytes = 0;
                emit(std::mem::take(results))?;
            }
            done = end;
        }
        self.is_steady = self.next < self.next_to_go.into();
        if !self.is_steady {
            self.next_to_go = self.groups.retire(&mut self.active, self.next);
            self.has_new_keys = self.active.len() < done;
        }
        self.next += 1;
        Ok(())
    }

    /// What the next window has in common with the one before it is worked out once, and then copied.
    fn remember_what_stays(&mut self) {
        let all = 0..self.active.len();
        let keys = self.grouping.keys.len();
        let is_small = all.len() <= MAX_STEADY_KEYS && all.len().saturating_mul(self.widest) <= MAX_STEADY_TEXT_BYTES;
        if std::mem::take(&mut self.has_new_keys) || !is_small {
            self.active_columns = None;
        } else if self.active_columns.is_none() {
            let mut columns = self.no_results().drain(2..2 + keys).collect::<Vec<_>>();
            self.decode(all.clone(), &mut columns);
            self.active_columns = Some(columns);
        }
        if !self.is_steady || !is_small {
            self.steady = None;
        } else if self.steady.is_none() {
            let mut columns = self.no_results().split_off(2 + keys);
            self.read(all, &mut columns);
            self.steady = Some(columns);
        }
    }

    /// Appends a row for each of these active keys, or for those before one that fails.
    fn append(&mut self, places: Range<usize>, bounds: [i64; 2], results: &mut [Vector]) -> Result<()> {
        let (front, columns) = results.split_at_mut(2);
        let mut rows = places.len();
        let (keys, aggregates) = columns.split_at_mut(self.grouping.keys.len());
        let copy = |columns: &mut [Vector], all: &[Vector], places: Range<usize>| {
            columns.iter_mut().zip(all).for_each(|(column, all)| column.extend(all, places.clone()));
        };
        match &self.steady {
            Some(steady) => copy(aggregates, steady, places.clone()),
            None => rows = self.read(places.clone(), aggregates),
        }
        match &self.active_columns {
            Some(all) => copy(keys, all, places.start..places.start + rows),
            None => self.decode(places.start..places.start + rows, keys),
        }
        for (column, bound) in front.iter_mut().zip(bounds) {
            match &mut column.data {
                Data::Int(list) if self.axis() != Axis::Whole => list.resize(list.len() + rows, bound),
                _ => (0..rows).for_each(|_| column.push_null()),
            }
        }
        if rows == places.len() { Ok(()) } else { Err(self.error(SUM_OVERFLOWS.into())) }
    }

    fn decode(&self, places: Range<usize>, columns: &mut [Vector]) {
        key::decode(self.active[places].iter().map(|&key| self.groups.key_bytes(key)).collect(), columns);
    }

    /// Appends the aggregates of these active keys, and returns how many came before any sum that overflows.
    fn read(&self, places: Range<usize>, aggregates: &mut [Vector]) -> usize {
        let mut keys = &self.active[places];
        let groups = &self.groups;
        for (&Reading { ref reader, fold, .. }, column) in self.grouping.aggregation.readings.iter().zip(aggregates) {
            let failed = match reader {
                &Reader::Summary(how) => {
                    keys.iter().position(|&key| groups.total(key, fold).read(how, column).is_none())
                }
                Reader::Values(read) => keys.iter().position(|&key| read(groups.values(key, fold), column).is_none()),
            };
            keys = &keys[..failed.unwrap_or(keys.len())];
        }
        keys.len()
    }
}
