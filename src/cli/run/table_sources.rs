//! Which of a query's sources is read next.
//!
//! The slowest is read, since all results wait for it and the rows of the others would only be held. While that one is
//! silent, the other pipes and listeners are read too: one program may be writing to all of them.

use std::time::Duration;

use super::job::{InputFiles, StreamedFiles};
use super::table_source::{TableSource, is_empty};
use crate::Result;
use crate::error::error;
use crate::io::interrupt::is_interrupted;
use crate::io::limits::live_input::SOURCE_POLL;
use crate::io::table::{Chunk, ChunkLimits, Reader};
use crate::table::{Event, Stream};

/// What a source has given: rows, or with `None` its end.
pub struct Turn {
    pub source: usize,
    pub chunk: Option<Chunk>,
}

pub struct TableSources<'a> {
    pub all: Vec<TableSource<'a>>,
    /// Whether Ctrl-C ends the stream, so that files must catch up with the live sources first.
    ends_at_interrupt: bool,
    /// The slowest that is not idle.
    awaited: Option<usize>,
    last_read: usize,
    /// The reads since one gave anything.
    silent_reads: usize,
}

impl<'a> TableSources<'a> {
    pub fn new(all: Vec<TableSource<'a>>, ends_at_interrupt: bool) -> Self {
        Self { all, ends_at_interrupt, awaited: Some(0), last_read: 0, silent_reads: 0 }
    }

    pub fn are_several(&self) -> bool {
        self.all.len() > 1
    }

    pub fn is_any_live(&self) -> bool {
        self.all.iter().any(TableSource::is_live)
    }

    pub fn readers(&self) -> impl Iterator<Item = &Reader> {
        self.all.iter().filter_map(|source| source.reader.as_ref())
    }

    fn unended(&self) -> impl Iterator<Item = (usize, &TableSource<'a>)> {
        self.all.iter().enumerate().filter(|(_, source)| !source.has_ended)
    }

    /// `None` at the end of the last source, which is the stream's own end.
    pub fn read(&mut self, limits: ChunkLimits) -> Result<Option<Turn>> {
        if let [only] = &mut self.all[..] {
            return Ok(only.read(limits, None)?.map(|chunk| Turn { source: 0, chunk: Some(chunk) }));
        }
        while let Some((index, patience)) = self.choose() {
            let source = &mut self.all[index];
            let read = source.read(limits, patience);
            // Ctrl-C is not a live source's end, and a pipe reports it as an error.
            if is_interrupted()
                && source.is_live()
                && read.as_ref().map_or(!source.input.is_listener(), Option::is_none)
            {
                source.has_stopped = true;
                continue;
            }
            let chunk = read?;
            self.last_read = index;
            self.silent_reads = if chunk.as_ref().is_some_and(is_empty) { self.silent_reads + 1 } else { 0 };
            let goes_on = chunk.is_some() || self.unended().count() > 1;
            return Ok(goes_on.then_some(Turn { source: index, chunk }));
        }
        Ok(None)
    }

    /// A source, and how long to wait for it if not for the usual time.
    fn choose(&self) -> Option<(usize, Option<Duration>)> {
        if is_interrupted() {
            let live = self.unended().find(|(_, source)| source.is_live() && !source.has_stopped);
            let file = self.awaited.filter(|&awaited| self.ends_at_interrupt && !self.all[awaited].is_live());
            return live.map(|(index, _)| index).or(file).map(|index| (index, None));
        }
        let is_stalled = self.awaited.is_none_or(|awaited| self.all[awaited].is_stalled());
        let is_due = |(index, source): &(usize, &TableSource)| {
            self.awaited == Some(*index)
                || source.time.idle_for().is_some()
                || source.loses_unread_rows()
                || (is_stalled && source.holds_up_its_writer())
        };
        let in_turn = |&(index, _): &(usize, _)| (index <= self.last_read, index);
        let (next, _) = self.unended().filter(is_due).min_by_key(in_turn)?;
        let wait = if is_stalled && self.silent_reads >= self.all.len() { SOURCE_POLL } else { Duration::ZERO };
        Some((next, (is_stalled || self.awaited != Some(next)).then_some(wait)))
    }

    /// To be called whenever the stream's clocks may have moved.
    pub fn follow(&mut self, stream: &Stream) {
        let is_active = |&index: &usize| self.all[index].time.idle_for().is_none();
        let active = self.unended().map(|(index, _)| index).filter(is_active);
        let least = active.min_by_key(|&index| stream.source_time(index));
        self.awaited = stream.slowest_source().filter(is_active).or(least);
    }

    /// An idle source holds nothing open, so its clock follows the slowest of the others. When all are idle, event
    /// time goes on with the wall clock, from the greatest time that any has reached.
    pub fn advance_idle(&self, stream: &mut Stream, mut sink: impl FnMut(Event) -> Result<()>) -> Result<()> {
        let idle = || self.unended().filter_map(|(index, source)| Some((index, source.time.idle_for()?)));
        let Some(passed) = idle().map(|(_, passed)| passed).min().filter(|_| self.are_several() && !is_interrupted())
        else {
            return Ok(());
        };
        let active =
            self.unended().filter(|(_, source)| source.time.has_event_time && source.time.idle_for().is_none());
        let time = active.map(|(index, _)| stream.source_time(index)).min().unwrap_or_else(|| {
            let reached = |(index, source): (usize, &TableSource)| source.time.reached(stream.source_time(index));
            let greatest = self.all.iter().enumerate().filter_map(reached).max()?;
            Some(greatest.saturating_add(passed.as_nanos().try_into().unwrap_or(i64::MAX)))
        });
        for (index, _) in idle() {
            if let Some(time) = time.filter(|_| time > stream.source_time(index)) {
                stream.advance_source_to(index, time, &mut sink)?;
            }
        }
        Ok(())
    }

    /// A checkpoint follows the reading of a sole source. The files of several count in full.
    pub fn files(&self) -> InputFiles<'_> {
        let mut files = InputFiles { streamed: StreamedFiles::None, whole: Vec::new() };
        for source in self.all.iter().filter(|source| !source.is_live()) {
            let (Some(reader), Some(path)) = (&source.reader, source.input.given.path()) else { continue };
            match reader.list() {
                Some(list) if self.are_several() => files.whole.extend(list.iter().map(|file| &*file.path)),
                None if self.are_several() => files.whole.push(path),
                Some(list) => files.streamed = StreamedFiles::List(list, reader.format().name()),
                None => files.streamed = StreamedFiles::One(path, reader.format().name()),
            }
        }
        files
    }

    /// Of several sources, each one's bookmark follows its length and whether the source has ended.
    pub fn bookmark(&mut self) -> Result<Option<Vec<u64>>> {
        if let [only] = &mut self.all[..] {
            return only.bookmark();
        }
        let mut all = Vec::new();
        for source in &mut self.all {
            let Some(own) = source.bookmark()? else { return Ok(None) };
            all.extend([own.len() as u64, source.has_ended.into()]);
            all.extend(own);
        }
        Ok(Some(all))
    }

    pub fn go_to(&mut self, mut bookmark: &[u64]) -> Result<()> {
        if let [only] = &mut self.all[..] {
            return only.go_to(bookmark);
        }
        for source in &mut self.all {
            let missing = || error!(Snapshot, "it has no place in the source {:?}", source.name());
            let Some(&[length, has_ended]) = bookmark.split_off(..2) else { return Err(missing()) };
            let own = bookmark.split_off(..length as usize).ok_or_else(missing)?;
            source.has_ended = has_ended != 0;
            source.go_to(own)?;
        }
        Ok(())
    }
}
