//! The late rows of several sources as one table: the source's name, and then the columns of all of them.

use crate::Result;
use crate::table::{Batch, Column, Query, Schema, Type, Value};

const SOURCE: &str = "source";

pub struct LateRows {
    pub schema: Schema,
    /// Each source's name, and for each of its columns the table's column that takes it.
    sources: Vec<(String, Vec<usize>)>,
}

impl LateRows {
    /// Columns with one name and type are shared. One whose name is taken by another gets its source's before it.
    pub fn new(query: &Query) -> Self {
        let mut fields = vec![(SOURCE.to_owned(), Type::String)];
        let mut sources = Vec::new();
        for (source, schema) in query.sources() {
            let mut targets = Vec::new();
            for field in schema.fields() {
                let mut name = field.name.clone();
                let target = loop {
                    match fields.iter().position(|(taken, _)| taken.eq_ignore_ascii_case(&name)) {
                        Some(at @ 1..) if fields[at].1 == field.ty && !targets.contains(&at) => break at,
                        Some(_) => name = format!("{source}.{name}"),
                        None => {
                            fields.push((name, field.ty));
                            break fields.len() - 1;
                        }
                    }
                };
                targets.push(target);
            }
            sources.push((source.to_owned(), targets));
        }
        Self { schema: Schema::new(fields), sources }
    }

    /// The columns that the source lacks are null.
    pub fn widen(&self, source: usize, rows: &Batch) -> Result<Batch> {
        let (name, targets) = &self.sources[source];
        let mut columns = Vec::new();
        for (index, field) in self.schema.fields().iter().enumerate() {
            let mut column = Column::new(field.ty);
            if let Some(own) = targets.iter().position(|&target| target == index) {
                column = rows.columns()[own].clone();
            } else {
                let value = if index == 0 { Value::String(name) } else { Value::Null };
                (0..rows.len()).try_for_each(|_| column.push(value))?;
            }
            columns.push(column);
        }
        Batch::new(&self.schema, columns)
    }
}
