//! The arrays of a record batch that fields are read from.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;

use super::choice::Chosen;
use crate::Result;
use crate::table::arrow::{ArrayReader, descend, getter};

/// Gives the next batch's arrays, or `None` at the end.
pub type NextArrays = Box<dyn FnMut() -> Result<Option<Arrays>> + Send>;

#[derive(Default)]
pub struct Arrays {
    pub readers: Vec<ArrayReader>,
    pub rows: usize,
    /// What a row takes once it is copied.
    pub row_bytes: usize,
}

impl Arrays {
    /// The paths of `chosen` lead into this batch.
    pub fn of(records: &RecordBatch, chosen: &[Chosen]) -> Self {
        let reader = |Chosen { path, ty, get, .. }: &Chosen| {
            let (array, parent_nulls) = descend(records.column(path[0]), &path[1..]);
            // Texts that keep their codes do not come in the form that the schema has.
            let coded = array.as_any_dictionary_opt().and_then(|_| getter(array.data_type()));
            let (own, get) = coded.unwrap_or((*ty, *get));
            ArrayReader::new(array, parent_nulls.as_ref(), own, get)
        };
        let readers: Vec<_> = chosen.iter().map(reader).collect();
        let rows = records.num_rows();
        Self { row_bytes: readers.iter().map(|reader| reader.row_bytes(rows)).sum(), readers, rows }
    }
}

/// Where these lie once all else is projected away, down to `depth` levels. They must be in the order of their paths.
pub fn projected(chosen: &[Chosen], depth: usize) -> Vec<Chosen> {
    let mut moved = chosen.to_vec();
    for index in 0..chosen.len() {
        let mut path = vec![0; chosen[index].path.len()];
        if let Some(before) = index.checked_sub(1) {
            let shared = chosen[before].path.iter().zip(&chosen[index].path).take_while(|(a, b)| a == b).count();
            path[..=shared].copy_from_slice(&moved[before].path[..=shared]);
            path[shared] += 1;
        }
        let levels = depth.min(path.len());
        moved[index].path[..levels].copy_from_slice(&path[..levels]);
    }
    moved
}
