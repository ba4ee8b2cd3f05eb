//! Rows as steps hold them: a vector for each column, of which there is at least one.

use super::Outlet;
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::limits::RESULT_ROWS;
use crate::table::program::{Constant, Data, NULL, VALID, Vector};
use crate::table::{Texts, Type};

/// In place of a row's number, this gives nulls.
pub const NO_ROW: u32 = u32::MAX;

pub fn empty(types: &[Type]) -> Vec<Vector> {
    types.iter().map(|&ty| Vector::repeated(&Constant::Null, ty, 0)).collect()
}

/// These rows, in any order and any number of times.
pub fn gather(vector: &Vector, rows: &[u32]) -> Vector {
    fn pick<T: Copy + Default>(values: &[T], rows: &[u32]) -> Vec<T> {
        rows.iter().map(|&row| values.get(row as usize).copied().unwrap_or_default()).collect()
    }
    let data = match &vector.data {
        Data::Int(values) => Data::Int(pick(values, rows)),
        Data::Float(values) => Data::Float(pick(values, rows)),
        Data::Text(texts) => {
            Data::Text(rows.iter().map(|&row| if row == NO_ROW { &[] } else { texts.get(row as usize) }).collect())
        }
    };
    let mut states = Vec::new();
    if !vector.states.is_empty() || rows.contains(&NO_ROW) {
        states.extend(rows.iter().map(|&row| if row == NO_ROW { NULL } else { vector.state(row as usize) }));
    }
    Vector { data, states }
}

pub fn gather_all(columns: &[Vector], rows: &[u32]) -> Vec<Vector> {
    columns.iter().map(|column| gather(column, rows)).collect()
}

/// Appends this span of `from`.
pub fn append(columns: &mut [Vector], from: &[Vector], span: std::ops::Range<usize>) {
    columns.iter_mut().zip(from).for_each(|(column, from)| column.extend(from, span.clone()));
}

/// In the order of one column of integers. Rows with equal values stay in their order.
pub fn sorted_by(columns: Vec<Vector>, column: usize) -> Vec<Vector> {
    let values = columns[column].ints();
    if values.is_sorted() {
        return columns;
    }
    let mut order: Vec<u32> = (0..values.len() as u32).collect();
    order.sort_by_key(|&row| values[row as usize]);
    gather_all(&columns, &order)
}

/// Gives any number of rows, a bounded number at a time.
pub fn give_in_pieces(columns: Vec<Vector>, out: &mut dyn Outlet) -> Result<()> {
    let rows = columns[0].len();
    if rows <= RESULT_ROWS {
        return out.give(columns);
    }
    (0..rows).step_by(RESULT_ROWS).try_for_each(|start| {
        let piece: Vec<u32> = (start as u32..rows.min(start + RESULT_ROWS) as u32).collect();
        out.give(gather_all(&columns, &piece))
    })
}

/// About the memory that they take.
pub fn bytes(columns: &[Vector]) -> usize {
    let text = |column: &Vector| if let Data::Text(texts) = &column.data { texts.total_bytes() } else { 0 };
    columns.iter().map(|column| size_of::<i64>() * column.len() + text(column)).sum()
}

pub fn save_rows(encoder: &mut Encoder, columns: &[Vector]) {
    for column in columns {
        encoder.values(&column.states);
        match &column.data {
            Data::Int(values) => encoder.values(values),
            Data::Float(values) => encoder.values(values),
            Data::Text(texts) => {
                encoder.number(texts.len() as u64);
                texts.iter().for_each(|text| encoder.values(text));
            }
        }
    }
}

pub fn load_rows(decoder: &mut Decoder, types: &[Type]) -> Result<Vec<Vector>> {
    let columns = types.iter().map(|&ty| load_column(decoder, ty)).collect::<Result<Vec<_>>>()?;
    let is_sound = |column: &Vector| {
        column.len() == columns[0].len()
            && column.states.len() <= column.len()
            && column.states.iter().all(|&state| state == VALID || state == NULL)
    };
    if columns.iter().all(is_sound) { Ok(columns) } else { Err(decoder.damaged("rows in it are not whole")) }
}

fn load_column(decoder: &mut Decoder, ty: Type) -> Result<Vector> {
    let states = decoder.values()?;
    let data = match ty {
        Type::F32 | Type::F64 => Data::Float(decoder.values()?),
        Type::String | Type::Bytes => {
            let mut texts = Texts::default();
            for row in 0..decoder.number()? as usize {
                let text = decoder.values()?;
                let is_null = states.get(row) == Some(&NULL);
                if ty == Type::String && !is_null && str::from_utf8(&text).is_err() {
                    return Err(decoder.damaged("a text in it is not UTF-8"));
                }
                texts.push(&text);
            }
            Data::Text(texts)
        }
        _ => Data::Int(decoder.values()?),
    };
    Ok(Vector { data, states })
}
