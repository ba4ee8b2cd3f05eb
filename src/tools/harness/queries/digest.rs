//! What is kept of a query's results, to compare them with the reference's.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::{FixedState, FoldHasher};

use crate::Result;
use crate::table::{Event, Query, Values};

/// A hash of each column of all results, which does not depend on how they were cut into batches.
pub struct Digest {
    columns: Vec<FoldHasher<'static>>,
    rows: usize,
}

impl Digest {
    pub fn new(query: &Query) -> Self {
        Self { columns: vec![FixedState::default().build_hasher(); query.output().fields().len()], rows: 0 }
    }

    pub fn add(&mut self, event: Event) -> Result<()> {
        let rows = match event {
            Event::Rows(rows) => rows,
            Event::Bad(bad) => return Err(bad.into()),
            Event::Late(_) | Event::LateFrom { .. } => unreachable!("the queries have no lateness"),
        };
        self.rows += rows.len();
        for (hasher, column) in self.columns.iter_mut().zip(rows.columns()) {
            match &column.values {
                Values::Bool(list) => list.iter().for_each(|value| value.hash(hasher)),
                Values::I32(list) => list.iter().for_each(|value| value.hash(hasher)),
                Values::U32(list) => list.iter().for_each(|value| value.hash(hasher)),
                Values::I64(list) | Values::Timestamp(list) => list.iter().for_each(|value| value.hash(hasher)),
                Values::F32(list) => list.iter().for_each(|value| value.to_bits().hash(hasher)),
                Values::F64(list) => list.iter().for_each(|value| value.to_bits().hash(hasher)),
                Values::String(texts) | Values::Bytes(texts) => texts.iter().for_each(|text| text.hash(hasher)),
            }
        }
        Ok(())
    }

    pub fn agrees_with(&self, expected: &Self) -> bool {
        let hashes = |digest: &Self| digest.columns.iter().map(Hasher::finish).collect::<Vec<_>>();
        expected.rows > 0 && self.rows == expected.rows && hashes(self) == hashes(expected)
    }
}
