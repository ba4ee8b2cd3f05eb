//! Where a reader of a file stands and what it has settled, as numbers that a checkpoint keeps.

use super::records::{Records, bad_bookmark};
use super::{DateOrder, DecimalMark, Reader, RowSource};
use crate::Result;
use crate::io::table::Format;

const MARKS: [Option<DecimalMark>; 3] = [None, Some(DecimalMark::Point), Some(DecimalMark::Comma)];
const ORDERS: [Option<DateOrder>; 3] = [None, Some(DateOrder::DayFirst), Some(DateOrder::MonthFirst)];

impl Reader {
    /// `None` once an error is on its way, which a reader that went on from here would never meet.
    pub fn bookmark(&mut self) -> Result<Option<Vec<u64>>> {
        if self.is_read_once() {
            return Ok(Some(Vec::new()));
        }
        if matches!(self.ending, Some(Err(_))) {
            return Ok(None);
        }
        let notation = &self.gatherer.notation;
        let settled = [
            MARKS.iter().position(|&mark| mark == notation.decimal),
            ORDERS.iter().position(|&order| order == notation.dates),
        ];
        let settled = settled.map(|index| index.expect("every form is listed") as u64);
        Ok(Some([&settled[..], &self.records()?.bookmark()?].concat()))
    }

    /// For a reader that has just been opened on the same file.
    pub fn go_to(&mut self, bookmark: &[u64]) -> Result<()> {
        if self.is_read_once() {
            return Ok(());
        }
        let [decimal @ 0..3, dates @ 0..3, rest @ ..] = bookmark else { return Err(bad_bookmark()) };
        let notation = &mut self.gatherer.notation;
        notation.decimal = MARKS[*decimal as usize];
        notation.dates = ORDERS[*dates as usize];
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
            RowSource::Senders(_) => Err(bad_bookmark()),
        }
    }

    /// How much of the file the rows so far depend on.
    pub fn bytes_read(&self) -> u64 {
        let is_in_order = !matches!(self.format(), Format::Arrow | Format::Arrows | Format::Parquet);
        self.file()
            .and_then(|file| file.counter.as_ref())
            .filter(|_| is_in_order)
            .map_or(u64::MAX, |counter| counter.bytes())
    }
}
