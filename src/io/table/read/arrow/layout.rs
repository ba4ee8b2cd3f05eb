//! What a Parquet file holds, and the forms in which its columns are decoded.

use std::fs::File;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Fields, Schema, SchemaRef};
use hashbrown::HashMap;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Encoding;
use parquet::file::metadata::{ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::reader::Length;

use super::choice::Chosen;
use super::footer;
use super::guard::{Decoded, check_claim};
use super::pages::{CheckedFile, ENTRY_BYTES};
use crate::table::Type;

/// A text that is stored plainly takes this much for its length alone.
const LENGTH_BYTES: i64 = 4;

/// Parquet stores each *leaf* of its schema as a column. They are numbered in the order of their paths.
pub struct Parquet {
    pub file: CheckedFile,
    /// With texts as views, so that rows that share a text of the dictionary do not each copy it.
    pub viewed: ArrowReaderMetadata,
    /// The first leaf of each column and member.
    leaves: HashMap<Vec<usize>, usize>,
    /// Whether each leaf has times in INT96, though the schema has them as bytes.
    are_int96: Vec<bool>,
    /// The rows that the footer counts, rightly or not.
    pub stated_rows: i64,
}

fn count_leaves(stored: &DataType) -> usize {
    match stored {
        DataType::Struct(members) => members.iter().map(|member| count_leaves(member.data_type())).sum(),
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => count_leaves(item.data_type()),
        _ => 1,
    }
}

/// Goes through all that is not a struct, with its path and first leaf, and gives it the type that `change` returns.
fn retyped(
    fields: &Fields,
    path: &mut Vec<usize>,
    leaf: &mut usize,
    change: &mut dyn FnMut(&[usize], usize, &DataType) -> DataType,
) -> Fields {
    let retype = |(place, field): (usize, &FieldRef)| {
        path.push(place);
        let ty = if let DataType::Struct(members) = field.data_type() {
            DataType::Struct(retyped(members, path, leaf, change))
        } else {
            let first = *leaf;
            *leaf += count_leaves(field.data_type());
            change(path, first, field.data_type())
        };
        path.pop();
        field.as_ref().clone().with_data_type(ty)
    };
    fields.iter().enumerate().map(retype).collect()
}

/// `None` if the decoder cannot give those types.
fn with_types(
    metadata: &ArrowReaderMetadata,
    mut change: impl FnMut(&[usize], usize, &DataType) -> DataType,
) -> Option<ArrowReaderMetadata> {
    let fields = retyped(metadata.schema().fields(), &mut Vec::new(), &mut 0, &mut change);
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(metadata.metadata().clone(), options).ok()
}

fn as_view(stored: &DataType) -> Option<DataType> {
    match stored {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Some(DataType::Utf8View),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => Some(DataType::BinaryView),
        DataType::Dictionary(_, values) => as_view(values),
        _ => None,
    }
}

impl Parquet {
    pub fn open(file: File) -> Decoded<Self> {
        let file = CheckedFile::new(file)?;
        let stated = ParquetMetaDataReader::new().parse_and_finish(&file)?;
        let columns = stated.file_metadata().schema_descr().columns();
        let are_int96 = columns.iter().map(|column| footer::is_int96(column.self_type())).collect();
        let stored = ArrowReaderMetadata::try_new(Arc::new(footer::corrected(&stated)?), ArrowReaderOptions::new())?;
        let mut leaves = HashMap::new();
        let viewed = with_types(&stored, |path, leaf, ty| {
            leaves.insert(path.to_vec(), leaf);
            as_view(ty).unwrap_or_else(|| ty.clone())
        });
        let stated_rows = stated.file_metadata().num_rows();
        Ok(Self { file, viewed: viewed.unwrap_or(stored), leaves, are_int96, stated_rows })
    }

    pub fn schema(&self) -> &SchemaRef {
        self.viewed.schema()
    }

    pub fn rows(&self) -> i64 {
        self.viewed.metadata().file_metadata().num_rows()
    }

    pub fn groups(&self) -> &[RowGroupMetaData] {
        self.viewed.metadata().row_groups()
    }

    pub fn leaf(&self, chosen: &Chosen) -> usize {
        self.leaves[&chosen.path]
    }

    /// Has those of these fields that are stored as INT96 read as times.
    pub fn find_times(&self, fields: &mut [Chosen]) {
        for field in fields.iter_mut().filter(|field| self.are_int96.get(self.leaf(field)) == Some(&true)) {
            field.ty = Type::Timestamp;
            field.get = footer::int96_time;
        }
    }

    /// The most that a decoded row of these fields takes, on average over a row group.
    pub fn row_bytes(&self, fields: &[Chosen]) -> Decoded<usize> {
        let leaves: Vec<_> = fields.iter().map(|field| self.leaf(field)).collect();
        let row_bytes = |group: &RowGroupMetaData| {
            let each = leaves.iter().map(|&leaf| group.column(leaf)).map(|column| {
                let fixed = i64::from(column.column_descr().type_length()).max(ENTRY_BYTES as i64);
                (column.uncompressed_size() / group.num_rows().max(1)).max(fixed)
            });
            each.fold(1, i64::saturating_add)
        };
        let widest = self.groups().iter().map(row_bytes).max().unwrap_or(1);
        check_claim("a row", self.file.len(), widest as u64)?;
        Ok(widest as usize)
    }

    /// Whether a leaf is so small that it must be mostly codes. Few writers say whether it is nothing else.
    fn seems_coded(&self, leaf: usize) -> bool {
        let mut spare = 0i64;
        for column in self.groups().iter().map(|group| group.column(leaf)) {
            if !column.encodings().any(|used| matches!(used, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY)) {
                return false;
            }
            let plainly = column.num_values().saturating_mul(LENGTH_BYTES);
            spare = spare.saturating_add(plainly.saturating_sub(column.uncompressed_size()));
        }
        spare > 0
    }

    /// A form in which the texts among these fields keep their codes, where they seem to have them; and their leaves.
    pub fn coded(&self, fields: &[Chosen]) -> Option<(ArrowReaderMetadata, Vec<usize>)> {
        let mut leaves = Vec::new();
        let coded = with_types(&self.viewed, |path, leaf, ty| {
            let entries = match ty {
                DataType::Utf8View => DataType::Utf8,
                DataType::BinaryView => DataType::Binary,
                _ => return ty.clone(),
            };
            if fields.binary_search_by(|field| field.path[..].cmp(path)).is_err() || !self.seems_coded(leaf) {
                return ty.clone();
            }
            leaves.push(leaf);
            DataType::Dictionary(DataType::Int32.into(), entries.into())
        });
        Some((coded?, leaves))
    }
}
