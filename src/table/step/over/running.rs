//! Window functions that look back, computed for each row as the clock passes it.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::ops::Range;

use super::keys::Keys;
use super::spec::{Call, Ranking, Spec};
use super::trail::{Aggregating, Picking};
use super::trails::{self, Piece, Trails};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::limits::RESULT_ROWS;
use crate::table::Type;
use crate::table::program::{Data, Vector};
use crate::table::step::{Backlog, Clock, END, Lag, Outlet, Room, Step, rows, sort};

/// How far back in time all the calls look, if that is bounded. A key with no row so recent can be forgotten.
pub fn reach(spec: &Spec) -> Option<i64> {
    spec.calls.iter().try_fold(0, |most, call| Some(call.reach()?.max(most)))
}

/// How far one partition has come. It has no rows if its number is free.
#[derive(Clone, Copy, Default)]
struct Progress {
    rows: i64,
    groups: i64,
    /// Of the latest group of peers, and the run of ties that it came in.
    rank: i64,
    run: u64,
}

/// When each partition can be forgotten.
#[derive(Default)]
struct Expiry {
    dues: Vec<Clock>,
    /// Each open partition is here once, under a clock that is no later than its own.
    queue: BinaryHeap<Reverse<(Clock, u32)>>,
}

impl Expiry {
    #[inline]
    fn set(&mut self, id: u32, due: Clock, is_new: bool) {
        if is_new {
            self.dues.resize(self.dues.len().max(id as usize + 1), END);
            self.queue.push(Reverse((due, id)));
        }
        self.dues[id as usize] = due;
    }

    fn pop(&mut self, clock: Clock) -> Option<u32> {
        loop {
            let mut first = self.queue.peek_mut().filter(|first| first.0.0 <= clock)?;
            let id = first.0.1;
            let due = self.dues[id as usize];
            if due <= clock {
                PeekMut::pop(first);
                return Some(id);
            }
            first.0.0 = due;
        }
    }
}

pub struct Running {
    spec: Spec,
    types: Vec<Type>,
    /// Absent if rows go by arrival.
    backlog: Option<(Backlog, Lag)>,
    /// Columns after whose value, with this lag, a row's partition is of no more use.
    lasts_until: Vec<(usize, Lag)>,
    keys: Keys,
    progress: Vec<Progress>,
    expiry: Expiry,
    /// One for each call that has a frame.
    trails: Vec<Box<dyn Trails>>,
    runs: u64,
    room: Room,
}

impl Running {
    pub fn new(spec: Spec, types: &[Type], order: Option<Lag>, partition: Option<Lag>, room: Room) -> Self {
        let by_partition = partition.map(|lag| (spec.partition[0], lag));
        let by_frames =
            order.zip(reach(&spec)).map(|(lag, reach)| (spec.order[0].column, lag.most + Clock::from(reach)));
        let trails = spec.calls.iter().filter_map(|call| match call {
            Call::Ranking(_) => None,
            Call::Pick(pick) => Some(trails::of(Picking::new(*pick))),
            Call::Aggregates(framed) => Some(trails::of(Aggregating::new(framed.clone()))),
        });
        Self {
            types: types.into(),
            backlog: order.map(|lag| (Backlog::new(types, spec.order[0].column), lag)),
            lasts_until: by_frames
                .map(|(column, lag)| (column, Lag::exactly(lag)))
                .into_iter()
                .chain(by_partition)
                .collect(),
            keys: Keys::default(),
            progress: Vec::new(),
            expiry: Expiry::default(),
            trails: trails.collect(),
            runs: 0,
            room,
            spec,
        }
    }

    /// The keys, or the rows in the longest frames if those are more, and about the memory that all of it takes.
    fn size(&self) -> [usize; 2] {
        let own = [self.keys.len(), self.keys.bytes() + self.keys.len() * 2 * size_of::<Progress>()];
        let sizes = self.trails.iter().map(|trails| trails.size());
        sizes.fold(own, |[rows, bytes], [kept, more]| [rows.max(kept), bytes + more])
    }

    fn count_growth(&mut self, [rows, bytes]: [usize; 2]) -> Result<()> {
        let now = self.size();
        self.room.count(self.held(), now[0].saturating_sub(rows), now[1].saturating_sub(bytes))
    }

    fn hold(&mut self, columns: Vec<Vector>) -> Result<()> {
        let count = columns[0].len();
        self.room.count(self.held() + count, count, rows::bytes(&columns))?;
        if let Some((backlog, _)) = &mut self.backlog {
            backlog.push(columns);
        }
        Ok(())
    }

    /// Computes and gives rows that are in the order of the first key, and have all their peers with them.
    fn give(&mut self, mut columns: Vec<Vector>, out: &mut dyn Outlet) -> Result<()> {
        if self.spec.order.len() > 1 {
            let order = sort::sorted(&self.spec.order, &columns);
            if !order.is_sorted() {
                columns = rows::gather_all(&columns, &order);
            }
        }
        let count = columns[0].len();
        let changes = match &self.spec.order[..] {
            // No call asks for peers then.
            [] => vec![true; count],
            keys => sort::changes(keys, &columns, count),
        };
        let mut start = 0;
        while start < count {
            let end = (start + RESULT_ROWS..count).find(|&row| changes[row]).unwrap_or(count);
            let size = self.size();
            let mut given = self.compute(&columns, start..end, &changes[start..end])?;
            self.count_growth(size)?;
            if end - start == count {
                given.extend(columns.drain(self.spec.operands..));
            } else {
                let mut carried = rows::empty(&self.types[self.spec.operands..]);
                rows::append(&mut carried, &columns[self.spec.operands..], start..end);
                given.extend(carried);
            }
            rows::give_in_pieces(given, out)?;
            start = end;
        }
        Ok(())
    }

    fn compute(&mut self, columns: &[Vector], span: Range<usize>, changes: &[bool]) -> Result<Vec<Vector>> {
        let piece = self.number(columns, span, changes);
        let mut trails = self.trails.iter_mut();
        let mut results = Vec::new();
        for call in &self.spec.calls {
            let ranks = match call {
                Call::Ranking(Ranking::RowNumber) => &piece.numbers,
                Call::Ranking(Ranking::Rank) => &piece.ranks,
                Call::Ranking(_) => &piece.groups,
                _ => {
                    results.extend(trails.next().expect("it has a frame").compute(&piece, self.keys.end())?);
                    continue;
                }
            };
            results.push(Data::Int(ranks.clone()).into());
        }
        Ok(results)
    }

    /// Finds each row's partition, and its place there.
    fn number<'a>(&mut self, columns: &'a [Vector], span: Range<usize>, changes: &'a [bool]) -> Piece<'a> {
        let ids = self.keys.number(&self.spec.partition, columns, span.clone());
        self.progress.resize(self.keys.end(), Progress::default());
        let [mut numbers, mut ranks, mut groups] = [(); 3].map(|()| Vec::with_capacity(ids.len()));
        for ((&id, &changes), row) in ids.iter().zip(changes).zip(span.clone()) {
            self.runs += u64::from(changes);
            let progress = &mut self.progress[id as usize];
            progress.rows += 1;
            if progress.run != self.runs {
                progress.run = self.runs;
                progress.rank = progress.rows;
                progress.groups += 1;
            }
            numbers.push(progress.rows);
            ranks.push(progress.rank);
            groups.push(progress.groups);
            if let Some(due) = self.lasts_until.iter().map(|&(column, lag)| lag.due(columns[column].ints()[row])).min()
            {
                self.expiry.set(id, due, progress.rows == 1);
            }
        }
        let times = self.spec.order.first().map_or(&[][..], |key| &columns[key.column].ints()[span.clone()]);
        Piece { columns, start: span.start, changes, ids, numbers, ranks, groups, times }
    }
}

impl Step for Running {
    fn push(&mut self, _: usize, columns: Vec<Vector>, out: &mut dyn Outlet) -> Result<()> {
        if self.backlog.is_some() { self.hold(columns) } else { self.give(columns, out) }
    }

    fn advance(&mut self, clocks: &[Clock], out: &mut dyn Outlet) -> Result<()> {
        let released = self.backlog.as_mut().and_then(|(backlog, lag)| backlog.release(lag.complete_below(clocks[0])));
        if let Some(columns) = released {
            self.give(columns, out)?;
        }
        while let Some(id) = self.expiry.pop(clocks[0]) {
            self.keys.remove(id);
            self.progress[id as usize] = Progress::default();
            self.trails.iter_mut().for_each(|trails| trails.clear(id));
        }
        Ok(())
    }

    fn next_due(&self) -> Option<Clock> {
        let (backlog, lag) = self.backlog.as_ref()?;
        backlog.earliest().map(|time| lag.due(time))
    }

    fn held(&self) -> usize {
        self.size()[0] + self.backlog.as_ref().map_or(0, |(backlog, _)| backlog.len())
    }

    fn require_room_to_save(&self) -> Result<()> {
        self.room.require_room_to_save(self.held())
    }

    fn save(&self, encoder: &mut Encoder) {
        encoder.number(self.keys.len() as u64);
        for (progress, id) in self.progress.iter().zip(0..).filter(|(progress, _)| progress.rows > 0) {
            encoder.values(self.keys.get(id));
            encoder.number(progress.rows as u64);
            encoder.number(progress.groups as u64);
            if let Some(&due) = self.expiry.dues.get(id as usize) {
                encoder.number(due as u64);
                encoder.number((due >> 64) as u64);
            }
            self.trails.iter().for_each(|trails| trails.save(id, encoder));
        }
        if let Some((backlog, _)) = &self.backlog {
            backlog.save(encoder);
        }
    }

    fn load(&mut self, decoder: &mut Decoder) -> Result<()> {
        for _ in 0..decoder.number()? {
            let size = self.size();
            let id = self.keys.find_or_add(&decoder.values()?);
            let rows = decoder.number()? as i64;
            let groups = decoder.number()? as i64;
            if id as usize != self.progress.len() || !(1..=rows).contains(&groups) {
                return Err(decoder.damaged("a partition in it is not sound"));
            }
            self.progress.push(Progress { rows, groups, ..Progress::default() });
            if !self.lasts_until.is_empty() {
                self.expiry.set(id, Clock::from(decoder.number()?) | Clock::from(decoder.number()?) << 64, true);
            }
            self.trails.iter_mut().try_for_each(|trails| trails.load(decoder))?;
            self.count_growth(size)?;
        }
        if self.backlog.is_some() {
            let columns = rows::load_rows(decoder, &self.types)?;
            self.hold(columns)?;
        }
        Ok(())
    }
}
