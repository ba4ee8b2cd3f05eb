//! What every join does with pairs of row numbers: tests them, and makes rows of them.

use std::ops::Range;

use crate::error::error;
use crate::limits::{RESULT_ROWS, RESULT_TEXT_BYTES};
use crate::table::program::{Data, Selection, Vector};
use crate::table::segment::Segment;
use crate::table::step::Outlet;
use crate::table::step::rows::{NO_ROW, gather};
use crate::{Error, Result};

/// What a join matches, apart from the times of its rows.
///
/// A side's columns are its time, if the step goes by time, then its keys, then what the residual reads, and then those
/// that are carried.
#[derive(Clone)]
pub struct Join {
    /// Whether a left row with no match comes out, with nulls on its right.
    pub keeps_unmatched: bool,
    /// How many keys must be equal. They are integers or text, and a null matches nothing.
    pub keys: usize,
    /// How many of each side's columns come before the carried ones.
    pub operands: [usize; 2],
    /// Further tests of a pair. Its inputs are the left operands, and then the right ones.
    pub residual: Option<Segment>,
    /// What messages call the join.
    pub text: String,
}

/// Cuts pairs into runs that are short, and that have little text in these columns, however often a row is repeated.
fn pieces(sides: [&[Vector]; 2], rows: [&[u32]; 2]) -> impl Iterator<Item = Range<usize>> {
    let mut bytes = Vec::new();
    for (columns, rows) in sides.into_iter().zip(rows) {
        for column in columns {
            let Data::Text(texts) = &column.data else { continue };
            bytes.resize(rows.len(), 0);
            for (bytes, &row) in bytes.iter_mut().zip(rows).filter(|(_, row)| **row != NO_ROW) {
                *bytes += texts.get(row as usize).len();
            }
        }
    }
    let count = rows[0].len();
    let mut start = 0;
    std::iter::from_fn(move || {
        let limit = count.min(start + RESULT_ROWS);
        let mut total = 0;
        let is_full = |&bytes: &usize| {
            total += bytes;
            total >= RESULT_TEXT_BYTES
        };
        let last = bytes.get(start..limit).and_then(|bytes| bytes.iter().position(is_full));
        let end = last.map_or(limit, |last| start + last + 1);
        (start < end).then(|| std::mem::replace(&mut start, end)..end)
    })
}

impl Join {
    /// The pairs that pass the residual, up to the first on which it fails, and then that pair's place and error.
    /// `sides` has all the columns of each side, and `rows` has no `NO_ROW`.
    pub fn passing(&self, sides: [&[Vector]; 2], rows: [&[u32]; 2]) -> (Selection, Option<(usize, Error)>) {
        let Some(residual) = &self.residual else { return (Selection::First(rows[0].len()), None) };
        let mut passing = Vec::new();
        for piece in pieces([0, 1].map(|side| &sides[side][..self.operands[side]]), rows) {
            let output = residual.evaluate(Selection::First(piece.len()), |input, kept| {
                let side = usize::from(input >= self.operands[0]);
                gather(&sides[side][input - side * self.operands[0]], &kept.pick(&rows[side][piece.clone()], u32::from))
            });
            let fault = output.faults.iter().min();
            let count = fault.map_or(output.kept.len(), |&(place, _)| output.kept.before(place));
            passing.extend(output.kept.iter().take(count).map(|place| (piece.start + place) as u32));
            if let Some(&(place, fault)) = fault {
                let error = error!(Operator, "on a pair of rows in {}, {}", self.text, residual.program.reason(fault));
                return (Selection::Listed(passing), Some((piece.start + place, error)));
            }
        }
        (Selection::Listed(passing), None)
    }

    /// Gives the carried columns of these pairs. A right row that is `NO_ROW` gives nulls.
    pub fn give(&self, sides: [&[Vector]; 2], rows: [&[u32]; 2], out: &mut dyn Outlet) -> Result<()> {
        self.give_with(None, sides, rows, out)
    }

    /// The same, after a column that has a time for each pair.
    pub(super) fn give_with(
        &self,
        times: Option<&[i64]>,
        sides: [&[Vector]; 2],
        rows: [&[u32]; 2],
        out: &mut dyn Outlet,
    ) -> Result<()> {
        let carried = [0, 1].map(|side| &sides[side][self.operands[side]..]);
        for piece in pieces(carried, rows) {
            let mut columns = Vec::from_iter(times.map(|times| Vector::from(Data::Int(times[piece.clone()].into()))));
            for (carried, rows) in carried.into_iter().zip(rows) {
                columns.extend(carried.iter().map(|column| gather(column, &rows[piece.clone()])));
            }
            out.give(columns)?;
        }
        Ok(())
    }
}
