//! Takes a run of rows a column at a time.

use std::ops::Range;

use crate::io::table::read::cell::{Cell, Notation};
use crate::io::table::read::gather::Gatherer;
use crate::table::Type;
use crate::table::arrow::{ArrayReader, Datum};

#[inline]
pub fn cell(reader: &ArrayReader, row: usize) -> Cell<'_> {
    match reader.get(row) {
        Datum::Plain(value) => Cell::Typed(value),
        Datum::Decimal(digits, scale) => Cell::Decimal(digits, scale),
        Datum::Time(nanoseconds) => Cell::Time(nanoseconds),
    }
}

/// Whether `nulls` may list a value of a column that has this type unless another is declared.
fn may_be_listed(own: Type, notation: &Notation) -> bool {
    let may_be_number_or_time =
        |text: &String| text.contains(|c: char| c.is_ascii_digit()) || text.parse::<f64>().is_ok();
    match own {
        Type::String | Type::Bytes | Type::Bool => !notation.nulls.is_empty(),
        _ => notation.nulls.iter().any(may_be_number_or_time),
    }
}

/// Appends these rows up to the first that may be bad, and returns how many that is. `readers` has each field's array,
/// if it is needed. A column that cannot be converted whole is taken by its cells, and the others are still taken whole.
pub fn take<'a>(
    readers: impl Iterator<Item = Option<&'a ArrayReader>>,
    rows: Range<usize>,
    gatherer: &mut Gatherer,
) -> usize {
    let Gatherer { fields, columns, notation, rows: before, .. } = gatherer;
    let mut by_cells = Vec::new();
    for ((reader, field), column) in readers.zip(&*fields).zip(columns.iter_mut()) {
        let Some(reader) = reader else {
            column.push_nulls(rows.len());
            continue;
        };
        let unit = field.unit.map(|unit| unit as u32);
        if may_be_listed(reader.own, notation) || !reader.append(rows.clone(), unit, column) {
            by_cells.push((reader, field, column));
        }
    }
    if by_cells.is_empty() {
        return rows.len();
    }
    // Row by row, because the first cell that shows how numbers or dates are written settles it for all columns.
    let mut is_good = |row: usize| {
        by_cells.iter_mut().all(|(reader, field, column)| notation.push(cell(reader, row), field, column).is_ok())
    };
    let good = rows.take_while(|&row| is_good(row)).count();
    columns.iter_mut().for_each(|column| column.truncate(*before + good));
    good
}
