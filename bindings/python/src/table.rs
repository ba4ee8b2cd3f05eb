//! Tables in and out, through Arrow's PyCapsule interface.

use std::ffi::CStr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader, StructArray};
use arrow_schema::{ArrowError, Schema, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use ringmill::ErrorKind;
use ringmill::embed::{Records, TableResults};

use crate::error::{Failure, Result, failure};

const SCHEMA: &CStr = c"arrow_schema";
const ARRAY: &CStr = c"arrow_array";
const STREAM: &CStr = c"arrow_array_stream";

pub type Batches = Box<dyn RecordBatchReader + Send>;

pub fn unreadable(cause: ArrowError) -> Failure {
    failure(ErrorKind::Batch, format!("cannot read the input as a table of named columns: {cause}"))
}

fn pointer<T>(capsule: &Bound<'_, PyAny>, name: &CStr) -> PyResult<*mut T> {
    Ok(capsule.cast::<PyCapsule>()?.pointer_checked(Some(name))?.as_ptr().cast())
}

fn import_schema(capsule: &Bound<'_, PyAny>) -> Result<SchemaRef> {
    // SAFETY: a capsule of this name holds such a struct, for as long as it lives.
    let exported = unsafe { &*pointer::<FFI_ArrowSchema>(capsule, SCHEMA)? };
    Schema::try_from(exported).map(Arc::new).map_err(unreadable)
}

fn export_schema<'py>(py: Python<'py>, schema: &Schema) -> Result<Bound<'py, PyCapsule>> {
    Ok(PyCapsule::new_with_value(py, FFI_ArrowSchema::try_from(schema).map_err(unreadable)?, SCHEMA)?)
}

/// Read the batches without the GIL: their source may need it on another thread.
pub fn batches(data: &Bound<'_, PyAny>) -> Result<Batches> {
    if let Ok(rows) = data.cast::<Rows>() {
        let batches = rows.get().batches.lock().unwrap_or_else(PoisonError::into_inner).take();
        return batches.ok_or_else(|| failure(ErrorKind::Batch, "these rows have been read already"));
    }
    if let Some(export) = data.getattr_opt("__arrow_c_stream__")? {
        let capsule = export.call0()?;
        // SAFETY: a capsule of this name holds such a struct. It is moved out and marked as released, as the interface asks.
        let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer(&capsule, STREAM)?) };
        return Ok(Box::new(data.py().detach(|| RecordBatchStreamReader::try_new(stream)).map_err(unreadable)?));
    }
    let Some(export) = data.getattr_opt("__arrow_c_array__")? else {
        let class = data.get_type().name()?;
        let remedy = "give a table with Arrow's PyCapsule interface, as from pyarrow, Polars, DuckDB or pandas";
        return Err(failure(ErrorKind::Batch, format!("a query cannot read a `{class}`: {remedy}")));
    };
    let (schema_capsule, array_capsule): (Bound<PyAny>, Bound<PyAny>) = export.call0()?.extract()?;
    // This refuses any array but one of structs.
    let schema = import_schema(&schema_capsule)?;
    // SAFETY: capsules of these names hold such structs, of which one describes the other. The array is moved out.
    let array = unsafe {
        from_ffi(FFI_ArrowArray::from_raw(pointer(&array_capsule, ARRAY)?), &*pointer(&schema_capsule, SCHEMA)?)
    };
    let array = StructArray::from(array.map_err(unreadable)?);
    Ok(Box::new(RecordBatchIterator::new([RecordBatch::try_new(schema.clone(), array.columns().to_vec())], schema)))
}

/// That of a schema or a table. It opens a stream only as a last resort, because some can be read only once.
pub fn schema(described: &Bound<'_, PyAny>) -> Result<SchemaRef> {
    let mut export = described.getattr_opt("__arrow_c_schema__")?;
    if export.is_none()
        && let Some(own) = described.getattr_opt("schema")?
    {
        export = own.getattr_opt("__arrow_c_schema__")?;
    }
    match export {
        Some(export) => import_schema(&export.call0()?),
        None => Ok(batches(described)?.schema()),
    }
}

/// A stream of batches that has been opened, so that its schema can be had without opening it twice.
#[pyclass(frozen, module = "ringmill._native")]
pub struct Rows {
    schema: SchemaRef,
    batches: Mutex<Option<Batches>>,
}

#[pymethods]
impl Rows {
    #[new]
    fn new(data: &Bound<'_, PyAny>) -> Result<Self> {
        let batches = batches(data)?;
        Ok(Self { schema: batches.schema(), batches: Mutex::new(Some(batches)) })
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyCapsule>> {
        export_schema(py, &self.schema)
    }
}

/// The results of a query. Give them to `pyarrow.table` or `polars.DataFrame`, or name them in DuckDB's SQL.
#[pyclass(frozen, module = "ringmill")]
pub struct Table {
    rows: Records,
    late: Option<Records>,
    bad: Option<Records>,
}

impl From<TableResults> for Table {
    fn from(results: TableResults) -> Self {
        Self { rows: results.rows, late: Some(results.late), bad: Some(results.bad) }
    }
}

impl From<Records> for Table {
    fn from(rows: Records) -> Self {
        Self { rows, late: None, bad: None }
    }
}

fn count(records: &Records) -> usize {
    records.batches.iter().map(RecordBatch::num_rows).sum()
}

impl Table {
    fn aside(&self, records: &Option<Records>) -> Self {
        records.clone().unwrap_or_else(|| Records { schema: self.rows.schema.clone(), batches: Vec::new() }).into()
    }
}

#[pymethods]
impl Table {
    /// Holds all the rows of anything with Arrow's PyCapsule interface.
    #[new]
    fn new(data: &Bound<'_, PyAny>) -> Result<Self> {
        let reader = batches(data)?;
        let schema = reader.schema();
        let batches = data.py().detach(|| reader.collect::<std::result::Result<_, _>>()).map_err(unreadable)?;
        Ok(Records { schema, batches }.into())
    }

    /// The names of the columns.
    #[getter]
    fn columns(&self) -> Vec<&str> {
        self.rows.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }

    /// The input rows that came too late to join a window, in the call that gave these results. With several sources,
    /// `source` names each row's, and the columns of all of them follow.
    #[getter]
    fn late(&self) -> Self {
        self.aside(&self.late)
    }

    /// The input rows that `bad_rows=True` set aside in that call: `row` (from 1), `column`, `value`, `reason` and `text`.
    /// With several sources, `source` comes first.
    #[getter]
    fn bad(&self) -> Self {
        self.aside(&self.bad)
    }

    fn __len__(&self) -> usize {
        count(&self.rows)
    }

    fn __repr__(&self) -> String {
        let aside = |records: &Option<Records>, kind: &str| {
            records
                .as_ref()
                .map(count)
                .filter(|&rows| rows > 0)
                .map_or(String::new(), |rows| format!("; {rows} {kind}"))
        };
        let columns = self.columns().join(", ");
        format!(
            "<ringmill.Table of {} rows: {columns}{}{}>",
            self.__len__(),
            aside(&self.late, "late"),
            aside(&self.bad, "bad")
        )
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyCapsule>> {
        export_schema(py, &self.rows.schema)
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer keep to its own schema, and the consumer then casts.
        drop(requested_schema);
        let Records { schema, batches } = self.rows.clone();
        let reader = RecordBatchIterator::new(batches.into_iter().map(Ok), schema);
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM)
    }

    /// Writes an Arrow stream, for a `lookup` stage to name.
    fn _save(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        Ok(py.detach(|| self.rows.save(&path))?)
    }
}
