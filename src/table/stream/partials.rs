//! Adds the partial results of a slot to the groups of the first window.

use super::pending::PendingSlot;
use crate::Result;
use crate::table::compile::Compiled;
use crate::table::kernel::packing::read_wide;
use crate::table::kernel::picked_row;
use crate::table::program::{Data, Id, VALID, Vector};
use crate::table::window::{Axis, Pane, PickedRow, Scalar, ScalarRef, Summary, Windows};
use crate::table::{Texts, Type};

/// Where a fold finds its share of a partial.
enum Part<'a> {
    /// A summary of numbers, at this word.
    Numbers(usize),
    /// An extreme of texts, as its place among these.
    Text(usize, &'a Texts),
    /// A picked row. A rank that is a text is a place among `ranks`, and a value that is one is a code.
    Row { at: usize, ranks: Option<&'a Texts>, has_text: bool },
    /// One of the kernel's keys, which all the rows of the partial have.
    Value(&'a Vector),
}

/// The texts that a slot's codes stand for.
#[derive(Clone, Copy)]
struct Codes<'a> {
    fixed: &'a Texts,
    own: &'a Texts,
}

impl<'a> Codes<'a> {
    fn of(compiled: &'a Compiled, slot: &'a PendingSlot) -> Self {
        Self { fixed: &compiled.kernel.constants.texts, own: &slot.texts.coded }
    }

    fn text(self, code: i64) -> &'a [u8] {
        match (code as usize).checked_sub(self.fixed.len()) {
            Some(place) => self.own.get(place),
            None => self.fixed.get(code as usize),
        }
    }

    fn decoded(self, mut vector: Vector, ty: Type) -> Vector {
        if ty.is_text() {
            let texts = vector.ints().iter().enumerate();
            let texts = texts.map(|(row, &code)| if vector.state(row) == VALID { self.text(code) } else { &[][..] });
            vector.data = Data::Text(texts.collect());
        }
        vector
    }
}

/// The columns at the front of these records, with their texts in place of codes.
pub fn columns(compiled: &Compiled, slot: &PendingSlot, records: &[&[u32]]) -> Vec<Vector> {
    let Compiled { kernel, segment, .. } = compiled;
    let codes = Codes::of(compiled, slot);
    let columns = kernel.device.output.places.iter().zip(&kernel.returned);
    columns.map(|(place, &id)| codes.decoded(place.read(records.iter().copied()), segment.program.ty(id))).collect()
}

/// `doubles` says whether the kernel's sums are `f64`.
pub fn add(
    compiled: &Compiled,
    slot: &PendingSlot,
    records: &[&[u32]],
    doubles: bool,
    windows: &mut Windows,
) -> Result<()> {
    let kernel = &compiled.kernel;
    let segment = &compiled.segment;
    let grouping = segment.grouping.as_ref().expect("only a window has partials");
    let output = &kernel.device.output;
    let codes = Codes::of(compiled, slot);
    let columns = columns(compiled, slot, records);
    let (keys, values) = columns.split_at(grouping.keys.len());

    let mut values = values.iter();
    let mut summaries = kernel.device.summaries.iter();
    let parts = grouping.aggregation.folds.iter().enumerate().map(|(place, fold)| {
        if fold.needs_values() {
            return Part::Value(values.next().expect("the kernel groups by such an operand"));
        }
        let operands: &[Id] = grouping.aggregation.operands_of(place, &segment.outputs[keys.len()..]);
        let &(_, at) = summaries.next().expect("the kernel has a summary for any other fold");
        match (operands, slot.texts.sorted.get(&operands[0])) {
            (&[_, value], ranks) => Part::Row { at, ranks, has_text: segment.program.ty(value).is_text() },
            (_, Some(texts)) => Part::Text(at, texts),
            _ => Part::Numbers(at),
        }
    });
    let parts: Vec<Part> = parts.collect();

    let has_panes = windows.axis() != Axis::Whole;
    let panes = records.iter().map(|record| {
        let last = if has_panes { read_wide(&record[output.spare_at..]) as i64 } else { 0 };
        Pane { last, is_second: !has_panes || record[output.flags_at] & 1 == 1 }
    });
    windows.rows += records.iter().map(|record| i64::from(record[0])).sum::<i64>();
    windows.add(&keys.iter().collect::<Vec<_>>(), panes, |row, place, fold, own| {
        let record = records[row];
        match parts[place] {
            Part::Numbers(at) => own.merge(&fold.read(&record[at..], doubles), fold),
            Part::Text(at, texts) => {
                if let Summary::Number(order) = fold.read(&record[at..], doubles) {
                    own.merge(&Summary::Text(texts.get(order as usize).into()), fold);
                }
            }
            Part::Row { at, ranks, has_text } => {
                let Some((rank, row, value)) = picked_row(&record[at..]) else { return };
                let rank = ranks.map_or(Scalar::Int(rank), |texts| Scalar::Text(texts.get(rank as usize)));
                let value = value.map(|held| if has_text { Scalar::Text(codes.text(held)) } else { Scalar::Int(held) });
                own.offer(fold, PickedRow { rank, arrival: slot.rows_before + u64::from(row), value });
            }
            Part::Value(values) => {
                if let Some(value) = ScalarRef::at(values, row) {
                    own.add_value(fold, value, record[0].into());
                }
            }
        }
    })
}
