//! Divides the decoding of a Parquet file into parts: some columns of one row group.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::RowGroupMetaData;

use super::arrays::{Arrays, projected};
use super::choice::Chosen;
use super::guard::{Decoded, decoded};
use super::layout::Parquet;
use crate::Result;
use crate::io::limits::files::{DECODED_BYTES, DECODED_ROWS, OPEN_PAGES_BYTES};
use crate::io::table::Format;
use crate::io::table::read::blocks::Parsing;
use crate::table::arrow::descend;

/// What writers usually allow for a page and a dictionary together.
const PAGES_BYTES: i64 = 2 << 20;

/// The columns that are decoded together.
struct Share {
    leaves: Vec<usize>,
    /// With their paths in a batch of those leaves.
    fields: Vec<Chosen>,
    /// The leaves whose texts keep their codes.
    coded_leaves: Vec<usize>,
}

pub struct Plan {
    pub name: String,
    parquet: Parquet,
    coded: ArrowReaderMetadata,
    shares: Vec<Share>,
    batch_rows: usize,
    /// Beside the caller's.
    pub threads: usize,
    /// How many row groups may be open at once.
    pub open_groups: usize,
}

impl Plan {
    /// The fields must be distinct, and in the order of their paths.
    pub fn new(name: &str, parquet: Parquet, fields: &[Chosen], parsing: Parsing) -> Decoded<Self> {
        let row_bytes = parquet.row_bytes(fields)?;
        let threads = parsing.threads((parquet.rows() as u64).saturating_mul(row_bytes as u64));
        let (coded, coded_leaves) = parquet.coded(fields).unwrap_or_else(|| (parquet.viewed.clone(), Vec::new()));
        let share = |fields: &[Chosen]| {
            let leaves: Vec<_> = fields.iter().map(|field| parquet.leaf(field)).collect();
            let coded_leaves = leaves.iter().copied().filter(|leaf| coded_leaves.binary_search(leaf).is_ok()).collect();
            Share { leaves, fields: projected(fields, usize::MAX), coded_leaves }
        };
        let shares: Vec<_> = fields.chunks(fields.len().div_ceil(threads + 1)).map(share).collect();
        let pages_bytes = |group: &RowGroupMetaData| {
            let leaves = shares.iter().flat_map(|share| &share.leaves);
            leaves.map(|&leaf| group.column(leaf).uncompressed_size().clamp(1, PAGES_BYTES) as usize).sum()
        };
        let pages_bytes = parquet.groups().iter().map(pages_bytes).max().unwrap_or(1);
        Ok(Self {
            name: name.into(),
            batch_rows: (DECODED_BYTES / row_bytes).clamp(1, DECODED_ROWS),
            open_groups: (OPEN_PAGES_BYTES / pages_bytes).clamp(1, threads + 2),
            parquet,
            coded,
            shares,
            threads,
        })
    }

    pub fn groups(&self) -> usize {
        self.parquet.groups().len()
    }

    /// The parts of a row group, in the order of their fields. Nothing is read yet.
    pub fn parts(self: &Arc<Self>, group: usize) -> impl Iterator<Item = Part> {
        self.shares.iter().enumerate().map(move |(index, share)| Part {
            plan: self.clone(),
            group,
            share: index,
            keeps_codes: !share.coded_leaves.is_empty(),
            batches: None,
            batches_given: 0,
        })
    }
}

pub struct Part {
    plan: Arc<Plan>,
    group: usize,
    share: usize,
    keeps_codes: bool,
    batches: Option<ParquetRecordBatchReader>,
    batches_given: usize,
}

impl Part {
    /// The next rows, and the memory that they hold.
    pub fn decode(&mut self) -> Result<Option<(Arrays, usize)>> {
        let plan = self.plan.clone();
        decoded(&plan.name, Format::Parquet, || {
            let mut next = self.next_batch();
            // Writers give up a dictionary that has grown too large. Any other fault is met again as views.
            if next.is_err() && std::mem::take(&mut self.keeps_codes) {
                self.batches = None;
                next = self.next_batch();
            }
            self.batches_given += 1;
            let fields = &plan.shares[self.share].fields;
            Ok(next?.map(|records| (Arrays::of(&records, fields), records.get_array_memory_size())))
        })
    }

    fn next_batch(&mut self) -> Decoded<Option<RecordBatch>> {
        let mut batches = self.batches.take().map_or_else(|| self.open(), Ok)?;
        let next = batches.next().transpose()?;
        self.batches = Some(batches);
        // The decoder does not check the codes of an empty dictionary.
        let has_stray_codes = |records: &RecordBatch, Chosen { path, .. }: &Chosen| {
            let (array, _) = descend(records.column(path[0]), &path[1..]);
            array.as_any_dictionary_opt().is_some_and(|coded| coded.values().is_empty())
                && array.null_count() < array.len()
        };
        let fields = &self.plan.shares[self.share].fields;
        if next.as_ref().is_some_and(|records| fields.iter().any(|field| has_stray_codes(records, field))) {
            return Err("a column has codes and no dictionary".into());
        }
        Ok(next)
    }

    /// Opens it after the batches that have been given.
    fn open(&self) -> Decoded<ParquetRecordBatchReader> {
        let Plan { parquet, coded, shares, batch_rows, .. } = &*self.plan;
        let Share { leaves, coded_leaves, .. } = &shares[self.share];
        let chunk = |&leaf: &usize| -> Range<u64> {
            let (start, length) = parquet.groups()[self.group].column(leaf).byte_range();
            start..start.saturating_add(length)
        };
        let (file, metadata) = if self.keeps_codes {
            (parquet.file.with_only_codes_in(coded_leaves.iter().map(chunk).collect()), coded)
        } else {
            (parquet.file.clone(), &parquet.viewed)
        };
        let mut batches = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone())
            .with_projection(ProjectionMask::leaves(metadata.parquet_schema(), leaves.iter().copied()))
            .with_row_groups(vec![self.group])
            .with_batch_size(*batch_rows)
            .build()?;
        batches.by_ref().take(self.batches_given).try_for_each(|batch| batch.map(drop))?;
        Ok(batches)
    }
}
