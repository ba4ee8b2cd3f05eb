//! Where a reader of a file stands and what it has settled, as numbers that a checkpoint keeps.

use super::cell::Notation;
use super::records::{Records, bad_bookmark};
use super::{DateOrder, DecimalMark, Reader, RowSource};
use crate::Result;

const MARKS: [Option<DecimalMark>; 3] = [None, Some(DecimalMark::Point), Some(DecimalMark::Comma)];
const ORDERS: [Option<DateOrder>; 3] = [None, Some(DateOrder::DayFirst), Some(DateOrder::MonthFirst)];

fn settled(notation: &Notation) -> [u64; 2] {
    let settled = [
        MARKS.iter().position(|&mark| mark == notation.decimal),
        ORDERS.iter().position(|&order| order == notation.dates),
    ];
    settled.map(|index| index.expect("every form is listed") as u64)
}

/// Takes what [`settled`] gave from the start of a bookmark, and returns the rest.
fn settle<'a>(notation: &mut Notation, bookmark: &'a [u64]) -> Result<&'a [u64]> {
    let [decimal @ 0..3, dates @ 0..3, rest @ ..] = bookmark else { return Err(bad_bookmark()) };
    notation.decimal = MARKS[*decimal as usize];
    notation.dates = ORDERS[*dates as usize];
    Ok(rest)
}

impl Reader {
    /// `None` once an error is on its way, which a reader that went on from here would never meet.
    pub fn bookmark(&mut self) -> Result<Option<Vec<u64>>> {
        if self.is_read_once() {
            return Ok(Some(Vec::new()));
        }
        if matches!(self.ending, Some(Err(_))) {
            return Ok(None);
        }
        let mut bookmark = Vec::new();
        if let Some(files) = self.files() {
            let notes = serde_json::to_vec(&files.passed_notes).expect("notes are text");
            bookmark.extend([files.index as u64, notes.len() as u64]);
            bookmark.extend(notes.into_iter().map(u64::from));
            bookmark.extend(settled(&self.gatherer.precedent));
        }
        bookmark.extend(settled(&self.gatherer.notation));
        bookmark.extend(self.records()?.bookmark()?);
        Ok(Some(bookmark))
    }

    /// For a reader that has just been opened on the same input.
    pub fn go_to(&mut self, bookmark: &[u64]) -> Result<()> {
        if self.is_read_once() {
            return Ok(());
        }
        let mut rest = bookmark;
        if let RowSource::Files(files) = &mut self.source {
            let Some(&[index, note_bytes]) = rest.split_off(..2) else { return Err(bad_bookmark()) };
            let notes = rest.split_off(..note_bytes as usize).ok_or_else(bad_bookmark)?;
            if index > 0 {
                files.go_to(index as usize, &mut self.gatherer)?;
            }
            let notes: Vec<_> = notes.iter().map(|&byte| byte as u8).collect();
            files.passed_notes = serde_json::from_slice(&notes).map_err(|_| bad_bookmark())?;
            rest = settle(&mut self.gatherer.precedent, rest)?;
        }
        rest = settle(&mut self.gatherer.notation, rest)?;
        // Those were about the first rows.
        self.unit_doubts = Some(Vec::new());
        self.records()?.go_to(rest)
    }

    /// A pipe or a listener brings new input after a restart, so nothing of the old is kept.
    fn is_read_once(&self) -> bool {
        self.is_live() && !self.file().is_some_and(|file| file.records.is_replayed())
    }

    fn records(&mut self) -> Result<&mut dyn Records> {
        match &mut self.source {
            RowSource::File(file) => Ok(&mut *file.records),
            RowSource::Files(files) => Ok(&mut *files.current.records),
            RowSource::Senders(_) => Err(bad_bookmark()),
        }
    }

    /// How much of the input the rows so far depend on.
    pub fn bytes_read(&self) -> u64 {
        let in_order = self.file().filter(|file| !file.format.has_columns());
        let offset = in_order.and_then(|file| file.counter.as_ref()).map_or(u64::MAX, |counter| counter.bytes());
        self.files().map_or(offset, |files| files.overall(offset))
    }
}
