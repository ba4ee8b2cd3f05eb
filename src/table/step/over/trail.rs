//! What a call that looks back keeps of one partition's rows.

use std::collections::VecDeque;

use super::spec::{Extent, Framed, Pick, Unit};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::table::Type;
use crate::table::program::{Data, VALID, Vector};
use crate::table::step::rows;
use crate::table::window::{Frame, Summaries};

/// A frame that ends no later than the current row's position.
#[derive(Clone, Copy)]
pub struct Behind {
    pub unit: Unit,
    start: Option<i64>,
    end: i64,
}

impl Behind {
    pub fn of(extent: Extent) -> Self {
        let Extent::Whole(unit, [start, Some(end)]) = extent else { unreachable!("the call looks back") };
        Self { unit, start, end }
    }

    /// The first and last position in the frame of the row at this one.
    #[inline]
    fn around(self, position: i64) -> [i64; 2] {
        [self.start.map_or(i64::MIN, |start| position.saturating_add(start)), position.saturating_add(self.end)]
    }
}

/// One row of the step, as a call sees it.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// The columns that the call reads.
    pub operands: &'a [&'a Vector],
    pub row: usize,
    /// In its partition.
    pub number: i64,
    /// In the frame's unit. It never goes back.
    pub position: i64,
}

/// A row is pushed, and read once its peers have been pushed too, or at once if the unit is rows.
pub trait Trailing: Send {
    type Trail: Send;

    fn behind(&self) -> Behind;
    fn operands(&self) -> Vec<usize>;
    fn no_results(&self) -> Vec<Vector>;
    fn empty(&self) -> Self::Trail;
    fn push(&mut self, trail: &mut Self::Trail, row: Row);
    /// Moves the frame on to this row's, and appends a value to each result.
    fn read(&mut self, trail: &mut Self::Trail, row: Row, results: &mut [Vector]) -> Result<()>;
    /// The rows that it keeps, and about the memory that it takes.
    fn size(trail: &Self::Trail) -> [usize; 2];
    fn save(&self, trail: &Self::Trail, encoder: &mut Encoder);
    fn load(&mut self, decoder: &mut Decoder) -> Result<Self::Trail>;
}

pub struct Totals {
    frame: Frame,
    /// Of the frame's rows, unless they never leave it.
    positions: VecDeque<i64>,
    /// The rows that the frame's end has not reached.
    waiting: VecDeque<(i64, Summaries)>,
    waiting_bytes: usize,
}

impl Totals {
    fn wait(&mut self, position: i64, summaries: Summaries) {
        self.waiting_bytes += summaries.bytes();
        self.waiting.push_back((position, summaries));
    }
}

pub struct Aggregating {
    framed: Framed,
    behind: Behind,
}

impl Aggregating {
    pub fn new(framed: Framed) -> Self {
        Self { behind: Behind::of(framed.extent), framed }
    }

    fn slides(&self) -> bool {
        self.behind.start.is_some()
    }
}

impl Trailing for Aggregating {
    type Trail = Totals;

    fn behind(&self) -> Behind {
        self.behind
    }

    fn operands(&self) -> Vec<usize> {
        self.framed.operands.clone()
    }

    fn no_results(&self) -> Vec<Vector> {
        self.framed.aggregation.no_results()
    }

    fn empty(&self) -> Totals {
        let frame = Frame::new(&self.framed.aggregation, self.slides());
        Totals { frame, positions: VecDeque::new(), waiting: VecDeque::new(), waiting_bytes: 0 }
    }

    #[inline]
    fn push(&mut self, totals: &mut Totals, Row { operands, row, number, position }: Row) {
        let aggregation = &self.framed.aggregation;
        if self.behind.end < 0 {
            let mut summaries = aggregation.empty();
            aggregation.add(&mut summaries, operands, row, number as u64);
            return totals.wait(position, summaries);
        }
        totals.frame.add(aggregation, operands, row, number as u64);
        if self.slides() {
            totals.positions.push_back(position);
        }
    }

    #[inline]
    fn read(&mut self, totals: &mut Totals, row: Row, results: &mut [Vector]) -> Result<()> {
        let aggregation = &self.framed.aggregation;
        let [first, last] = self.behind.around(row.position);
        while let Some((position, summaries)) = totals.waiting.pop_front_if(|(position, _)| *position <= last) {
            totals.waiting_bytes -= summaries.bytes();
            totals.frame.push(aggregation, summaries);
            totals.positions.extend(self.slides().then_some(position));
        }
        while totals.positions.pop_front_if(|position| *position < first).is_some() {
            totals.frame.pop(aggregation);
        }
        totals.frame.read(aggregation, results)
    }

    #[inline]
    fn size(totals: &Totals) -> [usize; 2] {
        let rows = totals.positions.len() + totals.waiting.len();
        [rows, rows * size_of::<i64>() + totals.frame.bytes() + totals.waiting_bytes]
    }

    fn save(&self, totals: &Totals, encoder: &mut Encoder) {
        let aggregation = &self.framed.aggregation;
        totals.frame.save(aggregation, encoder);
        encoder.values(&Vec::from(totals.positions.clone()));
        encoder.number(totals.waiting.len() as u64);
        for (position, summaries) in &totals.waiting {
            encoder.number(*position as u64);
            aggregation.save(summaries, encoder);
        }
    }

    fn load(&mut self, decoder: &mut Decoder) -> Result<Totals> {
        let aggregation = &self.framed.aggregation;
        let frame = Frame::load(aggregation, self.slides(), decoder)?;
        let mut totals = Totals { frame, positions: decoder.values()?.into(), ..self.empty() };
        if totals.positions.len() != if self.slides() { totals.frame.len() } else { 0 } {
            return Err(decoder.damaged("a frame in it is not whole"));
        }
        for _ in 0..decoder.number()? {
            totals.wait(decoder.number()? as i64, aggregation.load(decoder)?);
        }
        Ok(totals)
    }
}

enum Cell {
    Null,
    Int(i64),
    Float(f64),
    Text(Vec<u8>),
}

impl Cell {
    #[inline]
    fn append_to(&self, column: &mut Vector) {
        match (self, &mut column.data) {
            (&Self::Int(value), Data::Int(values)) => values.push(value),
            (&Self::Float(value), Data::Float(values)) => values.push(value),
            (Self::Text(text), Data::Text(texts)) => texts.push(text),
            _ => column.push_null(),
        }
    }
}

/// The values that may still be picked, with their positions.
#[derive(Default)]
pub struct Candidates {
    cells: VecDeque<(i64, Cell)>,
    /// How many of them the frame's end has reached.
    entered: usize,
    text_bytes: usize,
}

pub struct Picking {
    pick: Pick,
    behind: Behind,
    /// The text that was dropped last lends its memory to the next.
    spare: Vec<u8>,
}

impl Picking {
    pub fn new(pick: Pick) -> Self {
        Self { pick, behind: Behind::of(pick.extent), spare: Vec::new() }
    }

    #[inline]
    fn keep(&mut self, candidates: &mut Candidates, position: i64, values: &Vector, row: usize) {
        let cell = match &values.data {
            _ if values.state(row) != VALID => Cell::Null,
            Data::Int(values) => Cell::Int(values[row]),
            Data::Float(values) => Cell::Float(values[row]),
            Data::Text(texts) => {
                let mut text = std::mem::take(&mut self.spare);
                text.clear();
                text.extend_from_slice(texts.get(row));
                candidates.text_bytes += text.capacity();
                Cell::Text(text)
            }
        };
        candidates.cells.push_back((position, cell));
    }

    #[inline]
    fn drop_oldest(&mut self, candidates: &mut Candidates) {
        candidates.entered = candidates.entered.saturating_sub(1);
        if let Some((_, Cell::Text(text))) = candidates.cells.pop_front() {
            candidates.text_bytes -= text.capacity();
            self.spare = text;
        }
    }
}

impl Trailing for Picking {
    type Trail = Candidates;

    fn behind(&self) -> Behind {
        self.behind
    }

    fn operands(&self) -> Vec<usize> {
        [self.pick.column].into_iter().chain(self.pick.default).collect()
    }

    fn no_results(&self) -> Vec<Vector> {
        rows::empty(&[self.pick.ty])
    }

    fn empty(&self) -> Candidates {
        Candidates::default()
    }

    #[inline]
    fn push(&mut self, candidates: &mut Candidates, Row { operands, row, position, .. }: Row) {
        let Pick { nth, from_end, skips_nulls, .. } = self.pick;
        let is_settled = !from_end && self.behind.start.is_none() && candidates.cells.len() >= nth;
        let is_skipped = skips_nulls && operands[0].state(row) != VALID;
        if !is_settled && !is_skipped {
            self.keep(candidates, position, operands[0], row);
        }
    }

    #[inline]
    fn read(&mut self, candidates: &mut Candidates, row: Row, results: &mut [Vector]) -> Result<()> {
        let Pick { nth, from_end, .. } = self.pick;
        let [first, last] = self.behind.around(row.position);
        while candidates.cells.get(candidates.entered).is_some_and(|(position, _)| *position <= last) {
            candidates.entered += 1;
        }
        while candidates.cells.front().is_some_and(|(position, _)| *position < first)
            || (from_end && candidates.entered > nth)
        {
            self.drop_oldest(candidates);
        }
        let result = &mut results[0];
        match row.operands.get(1) {
            _ if candidates.entered >= nth => candidates.cells[if from_end { 0 } else { nth - 1 }].1.append_to(result),
            Some(default) => result.extend(default, row.row..row.row + 1),
            None => result.push_null(),
        }
        Ok(())
    }

    #[inline]
    fn size(candidates: &Candidates) -> [usize; 2] {
        [candidates.cells.len(), candidates.cells.capacity() * size_of::<(i64, Cell)>() + candidates.text_bytes]
    }

    fn save(&self, candidates: &Candidates, encoder: &mut Encoder) {
        let mut columns = self.no_results();
        candidates.cells.iter().for_each(|(_, cell)| cell.append_to(&mut columns[0]));
        columns.push(Data::Int(candidates.cells.iter().map(|(position, _)| *position).collect()).into());
        rows::save_rows(encoder, &columns);
    }

    fn load(&mut self, decoder: &mut Decoder) -> Result<Candidates> {
        let columns = rows::load_rows(decoder, &[self.pick.ty, Type::I64])?;
        let mut candidates = Candidates::default();
        for (row, &position) in columns[1].ints().iter().enumerate() {
            self.keep(&mut candidates, position, &columns[0], row);
        }
        Ok(candidates)
    }
}
