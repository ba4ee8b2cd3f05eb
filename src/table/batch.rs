//! Rows, held as columns.

use std::sync::Arc;

use super::{Column, Schema, Value};
use crate::Result;
use crate::error::ensure;

/// Rows of one [`Schema`]. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    schema: Schema,
    columns: Arc<[Column]>,
}

impl Batch {
    /// Rows from a column for each field, all of one length.
    pub fn new(schema: &Schema, columns: impl IntoIterator<Item = Column>) -> Result<Self> {
        let batch = Self { schema: schema.clone(), columns: columns.into_iter().collect() };
        let fields = schema.fields();
        let given = batch.columns.len();
        ensure!(
            given == fields.len(),
            Batch,
            "the schema has {} fields, and {given} columns were given: give one for each",
            fields.len()
        );
        for (field, column) in fields.iter().zip(batch.columns()) {
            let name = &field.name;
            let ty = field.ty;
            ensure!(column.ty() == ty, Batch, "`{name}` is {ty}, and its column is {}: convert it", column.ty());
            ensure!(
                column.len() == batch.len(),
                Batch,
                "`{name}` has {} values, and `{}` has {}: give every column a value or a null in each row",
                column.len(),
                fields[0].name,
                batch.len()
            );
        }
        Ok(batch)
    }

    /// The names and types of the columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// A column for each field.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The columns, to change their values but not their types or lengths. They are copied first if they are shared.
    pub(crate) fn columns_mut(&mut self) -> &mut [Column] {
        Arc::make_mut(&mut self.columns)
    }

    /// The column of the field with this name.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.schema.position(name).map(|position| &self.columns[position])
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, Column::len)
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The values of one row. Panics if there is no such row.
    pub fn row(&self, row: usize) -> Vec<Value<'_>> {
        self.columns.iter().map(|column| column.get(row)).collect()
    }
}
