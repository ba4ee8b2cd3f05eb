//! Corrects what a Parquet file's footer says, where the decoder would lose rows or dates by it.

use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use crate::io::table::{NANOS_PER_SECOND, SECONDS_PER_DAY};
use crate::table::arrow::Datum;

const INT96_BYTES: i32 = 12;
const JULIAN_DAY_OF_1970: i128 = 2_440_588;

pub fn is_int96(field: &Type) -> bool {
    field.is_primitive() && field.get_physical_type() == Physical::INT96
}

/// The time that Spark, Hive and Impala store as nanoseconds since midnight and a Julian day.
pub fn int96_time(array: &dyn Array, row: usize) -> Datum<'_> {
    let bytes = array.as_fixed_size_binary().value(row);
    let since_midnight = i64::from_le_bytes(*bytes.first_chunk().expect("INT96 has 12 bytes"));
    let day = i32::from_le_bytes(*bytes.last_chunk().expect("INT96 has 12 bytes"));
    let midnight = (i128::from(day) - JULIAN_DAY_OF_1970) * i128::from(SECONDS_PER_DAY * NANOS_PER_SECOND);
    Datum::Time(midnight + i128::from(since_midnight))
}

/// The decoder makes 64 bits of an INT96, which either wrap round or drop the nanoseconds. Bytes are stored alike.
fn int96_as_bytes(field: &TypePtr) -> Result<TypePtr> {
    let about = field.get_basic_info();
    if field.is_group() && about.has_repetition() && about.converted_type() == ConvertedType::NONE {
        let members = field.get_fields().iter().map(int96_as_bytes).collect::<Result<_>>()?;
        let group = Type::group_type_builder(field.name()).with_logical_type(about.logical_type_ref().cloned());
        return group.with_repetition(about.repetition()).with_fields(members).build().map(Arc::new);
    }
    if !is_int96(field) {
        return Ok(field.clone());
    }
    let bytes = Type::primitive_type_builder(field.name(), Physical::FIXED_LEN_BYTE_ARRAY).with_length(INT96_BYTES);
    bytes.with_repetition(about.repetition()).build().map(Arc::new)
}

/// A column that is in no list has a value, or a null, for each row.
fn rows_in(group: &RowGroupMetaData) -> i64 {
    let flat = group.columns().iter().filter(|column| column.column_descr().max_rep_level() == 0);
    flat.map(|column| column.num_values()).fold(group.num_rows().max(0), i64::max)
}

/// With the rows that the row groups have, and with INT96 columns as bytes for [`int96_time`].
pub fn corrected(stored: &ParquetMetaData) -> Result<ParquetMetaData> {
    let about = stored.file_metadata();
    let fields = about.schema().get_fields().iter().map(int96_as_bytes).collect::<Result<_>>()?;
    let schema = Type::group_type_builder(about.schema().name()).with_fields(fields).build()?;
    let about = FileMetaData::new(
        about.version(),
        stored.row_groups().iter().map(rows_in).fold(0, i64::saturating_add),
        about.created_by().map(String::from),
        about.key_value_metadata().cloned(),
        Arc::new(SchemaDescriptor::new(Arc::new(schema))),
        about.column_orders().cloned(),
    );
    Ok(ParquetMetaData::new(about, stored.row_groups().to_vec()))
}
