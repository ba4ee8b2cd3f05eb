//! Batches to and from Arrow's `RecordBatch`.

mod members;
mod read;
mod whole;
mod write;

pub use members::{Member, descend, members};
pub use read::{ArrayReader, Datum, Getter, getter};

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};

use super::{Batch, Column, Field, Schema, Type};
use crate::Result;
use crate::error::{ensure, error};

impl Schema {
    /// The fields that hold these columns. The members of a struct get dotted names, such as `http.path`, unless a
    /// column has that very name. A list or a map is an error: project it away first.
    pub fn from_arrow(schema: &arrow_schema::Schema) -> Result<Self> {
        let members = members(schema);
        let leaves = members.iter().filter(|member| !member.has_members);
        let fields = leaves.map(|member| Ok((&member.name, readable(member)?.0)));
        Ok(Self::new(fields.collect::<Result<Vec<_>>>()?))
    }

    /// The schema of what [`Batch::to_arrow`] gives. Every field is nullable, and timestamps are nanoseconds in UTC.
    pub fn to_arrow(&self) -> SchemaRef {
        let fields = self.fields().iter().map(|field| {
            let empty = write::array(&Column::new(field.ty), 0..0).expect("only text can be refused");
            arrow_schema::Field::new(&field.name, empty.data_type().clone(), true)
        });
        Arc::new(arrow_schema::Schema::new(fields.collect::<Vec<_>>()))
    }
}

fn readable(Member { name, stored, .. }: &Member) -> Result<(Type, Getter)> {
    getter(stored)
        .ok_or_else(|| error!(Batch, "`{name}` is {stored}, which no field can hold: cast it, or leave it out"))
}

impl Batch {
    /// Copies the columns that the schema names, and ignores the others. A field has the type that
    /// [`Schema::from_arrow`] gives its column, or else `i64` for a narrower integer or `f64` for an `f32`.
    /// A name such as `http.path` may lead into a struct, and gives null where the struct is null.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use arrow_array::{ArrayRef, Int16Array, RecordBatch};
    /// use ringmill::Options;
    /// use ringmill::table::{Batch, Query, Schema};
    ///
    /// let records = RecordBatch::try_from_iter([("x", Arc::new(Int16Array::from(vec![1, -2, 3])) as ArrayRef)])?;
    /// let query = Query::builder(&Schema::from_arrow(&records.schema())?).filter("x > 0").build()?;
    /// let results = query.open(&Options::new())?.collect([Batch::from_arrow(query.input(), &records)?])?;
    /// assert_eq!(results.to_arrow()?.num_rows(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_arrow(schema: &Schema, records: &RecordBatch) -> Result<Self> {
        let members = members(records.schema_ref());
        let columns = schema.fields().iter().map(|field| column(field, &members, records));
        Self::new(schema, columns.collect::<Result<Vec<_>>>()?)
    }

    /// A copy of the rows. Arrow takes at most 2 GiB of text in a column.
    pub fn to_arrow(&self) -> Result<RecordBatch> {
        let records = self.rows_to_arrow(&self.schema().to_arrow(), 0..self.len());
        records.map_err(|cause| error!(Batch, "Arrow cannot hold the batch: {cause}").caused_by(cause))
    }

    pub(crate) fn rows_to_arrow(&self, schema: &SchemaRef, rows: Range<usize>) -> Result<RecordBatch, ArrowError> {
        let arrays = self.columns().iter().map(|column| write::array(column, rows.clone()));
        RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_, _>>()?)
    }
}

fn column(Field { name, ty }: &Field, members: &[Member], records: &RecordBatch) -> Result<Column> {
    let Some(member) = members.iter().find(|member| member.name == *name) else {
        let names: Vec<_> = members.iter().map(|member| member.name.as_str()).collect();
        return Err(error!(Batch, "there is no column `{name}`: the record batch has {}", names.join(", ")));
    };
    let (own, get) = readable(member)?;
    let stored = member.stored;
    let widens = matches!((own, ty), (Type::I32 | Type::U32, Type::I64) | (Type::F32, Type::F64));
    ensure!(
        own == *ty || widens || stored.is_null(),
        Batch,
        "`{name}` is {ty}, and its column is {stored}: declare it {own}, and CAST it in a map"
    );
    let (array, parent_nulls) = descend(records.column(member.path[0]), &member.path[1..]);
    ArrayReader::new(array, parent_nulls.as_ref(), own, get).to_column(*ty, records.num_rows()).map_err(|row| {
        error!(Batch, "row {} of `{name}` is outside the range of {ty}: filter it out, or cast the column", row + 1)
    })
}
