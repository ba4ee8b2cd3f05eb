//! Windows that last for as long as a key's rows are less than a gap apart.
//!
//! The kernel aggregates by panes that are one gap long, as for tumbling windows, since a key's rows in one such pane are
//! always in one session. Two more folds tell the host each partial's first and last time, by which it finds the session.

mod open;

pub use open::OpenSessions;

use super::key::{self, Encoded};
use super::{Aggregation, Fold, Grouping, Summary, Windows};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::limits::{RESULT_ROWS, RESULT_TEXT_BYTES};
use crate::table::program::{Data, Vector};
use open::Span;

/// They come after the folds of the aggregates, and each takes the event time.
const SPAN_FOLDS: [Fold; 2] = [Fold::Least, Fold::Greatest];

impl Aggregation {
    /// The same for sessions. It takes the event time as two more operands.
    pub fn with_span(self) -> Self {
        Self::new([&self.folds[..], &SPAN_FOLDS].concat(), self.readings)
    }
}

impl OpenSessions {
    /// `None` for any other kind of window.
    pub(super) fn of(grouping: &Grouping) -> Option<Self> {
        let Aggregation { folds, readings, .. } = &grouping.aggregation;
        let own = || Aggregation::new(folds[..folds.len() - SPAN_FOLDS.len()].into(), readings.clone());
        grouping.is_session.then(|| Self::new(own(), grouping.grid.size))
    }

    /// About the size of a snapshot.
    pub(super) fn saved_bytes(&self) -> usize {
        self.iter().map(|(key, session)| key.len() + size_of::<[u64; 3]>() + session.summaries.bytes()).sum()
    }

    pub(super) fn save(&self, encoder: &mut Encoder) {
        encoder.number(self.len() as u64);
        for (key, session) in self.iter() {
            encoder.values(key);
            encoder.number(session.span.first as u64);
            encoder.number(session.span.last as u64);
            self.aggregation.save(&session.summaries, encoder);
        }
    }
}

impl Windows {
    fn sessions(&mut self) -> &mut OpenSessions {
        self.sessions.as_mut().expect("these windows are sessions")
    }

    /// What [`Windows::add`] does for sessions.
    pub(super) fn add_to_sessions(
        &mut self,
        keys: &[&Vector],
        rows: usize,
        add_to: impl Fn(usize, usize, Fold, &mut Summary),
    ) -> Result<()> {
        let folds = self.sessions().aggregation.folds.clone();
        let time = |row: usize, end: usize| {
            let mut time = Summary::Empty;
            add_to(row, folds.len() + end, SPAN_FOLDS[end], &mut time);
            if let Summary::Number(time) = time { time } else { unreachable!("every row has a time") }
        };
        let mut encoded = Encoded::default();
        encoded.fill(keys, 0..rows);
        for (row, key) in encoded.iter().enumerate() {
            let span = Span { first: time(row, 0), last: time(row, 1) };
            self.add_to_session(key, span, |summaries| {
                for (place, (own, &fold)) in summaries.iter_mut().zip(&folds).enumerate() {
                    add_to(row, place, fold, own);
                }
            })?;
        }
        Ok(())
    }

    /// Keeps count of the memory that this takes, and says whether the session is new.
    #[inline]
    fn add_to_session(&mut self, key: &[u8], span: Span, add: impl FnOnce(&mut [Summary])) -> Result<bool> {
        let may_grow = self.grows || self.keeps_text;
        let (id, is_new) = self.sessions().find_or_add(key, span);
        let summaries = self.sessions().summaries(id);
        let before = may_grow.then(|| summaries.bytes());
        add(&mut summaries.0);
        if let Some(before) = before {
            let now = summaries.bytes();
            self.count_growth(before, now)?;
        }
        if is_new {
            self.count_group(key.len())?;
        }
        Ok(is_new)
    }

    /// What [`Windows::close`] does for sessions.
    pub(super) fn close_sessions(
        &mut self,
        bound: Option<i64>,
        emit: &mut dyn FnMut(Vec<Vector>) -> Result<()>,
    ) -> Result<()> {
        let ended = self.sessions().take_ended(bound);
        let mut rest = &ended[..];
        while !rest.is_empty() {
            let sessions = self.sessions();
            let mut bytes = 0;
            let is_full = |&id: &u32| {
                let (key, session) = sessions.get(id);
                bytes += key.len() + session.summaries.bytes();
                bytes >= RESULT_TEXT_BYTES
            };
            let most = rest.len().min(RESULT_ROWS);
            let (some, others) = rest.split_at(rest[..most].iter().position(is_full).map_or(most, |last| last + 1));
            let mut results = self.no_results();
            let outcome = self.append_sessions(some, &mut results);
            if results[0].len() > 0 {
                emit(results)?;
            }
            outcome?;
            some.iter().for_each(|&id| self.sessions().remove(id));
            rest = others;
        }
        Ok(())
    }

    /// Appends a row for each of these sessions, or for those before one that fails.
    fn append_sessions(&mut self, ids: &[u32], results: &mut [Vector]) -> Result<()> {
        let gap = self.grouping.grid.size;
        let (front, aggregates) = results.split_at_mut(2 + self.grouping.keys.len());
        let sessions = self.sessions();
        let aggregation = sessions.aggregation.clone();
        let mut starts = Vec::new();
        let mut ends = Vec::new();
        let outcome = ids.iter().try_for_each(|&id| {
            let span = sessions.get(id).1.span;
            let end = span.last.checked_add(gap).ok_or("a session ends beyond the year 2261: use a smaller gap")?;
            aggregation.read(sessions.summaries(id), aggregates).map_err(|_| super::aggregation::SUM_OVERFLOWS)?;
            starts.push(span.first);
            ends.push(end);
            Ok(())
        });
        key::decode(ids[..ends.len()].iter().map(|&id| sessions.get(id).0).collect(), &mut front[2..]);
        front[0] = Data::Int(starts).into();
        front[1] = Data::Int(ends).into();
        outcome.map_err(|message: &str| self.error(message.into()))
    }

    pub(super) fn load_sessions(&mut self, decoder: &mut Decoder) -> Result<()> {
        for _ in 0..decoder.number()? {
            let key = decoder.values()?;
            let span = Span { first: decoder.number()? as i64, last: decoder.number()? as i64 };
            let mut loaded = self.sessions().aggregation.load(decoder)?.0;
            let is_sound = span.first <= span.last && key::is_sound(&key, &self.grouping.keys);
            if !is_sound || !self.add_to_session(&key, span, |summaries| summaries.swap_with_slice(&mut loaded))? {
                return Err(decoder.damaged("a session in it is not sound"));
            }
        }
        Ok(())
    }
}
