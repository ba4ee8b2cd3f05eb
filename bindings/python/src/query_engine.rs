//! A stream of rows through a query.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use arrow_array::RecordBatch;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use ringmill::ErrorKind;
use ringmill::embed::{TableFile, TableStream};
use ringmill::table::Counts;

use crate::base_engine::BaseEngine;
use crate::error::{self, Failure, Result, failure};
use crate::exclusive::Exclusive;
use crate::options;
use crate::table::{self, Batches, Table};
use crate::waiting::{self, SLICE};

/// Rows that are copied and fed in one step: enough for every workgroup of a large GPU, and a few milliseconds of work.
const STEP_ROWS: usize = 1 << 18;

/// Checks a query's keys and values. Its SQL can be checked only against a schema.
#[pyfunction]
pub fn check_query(py: Python<'_>, text: &str, origin: &str, folder: PathBuf) -> Result<()> {
    Ok(py.detach(|| TableFile::parse(text, origin, &folder).map(drop))?)
}

/// Starts a stream through a query.
#[pyfunction]
pub fn open_query<'py>(
    py: Python<'py>,
    document: (String, String, PathBuf),
    schema: Option<Bound<'py, PyAny>>,
    snapshot: Option<&[u8]>,
    bad_rows: bool,
    options: &Bound<'py, PyDict>,
) -> Result<Bound<'py, QueryEngine>> {
    let (text, origin, folder) = document;
    let schema = schema.as_ref().map(table::schema).transpose()?;
    let mut notes = Vec::new();
    let options = options::parse(options, &mut notes)?;
    let mut stream =
        py.detach(|| TableFile::parse(&text, &origin, &folder)?.open(schema, &options, snapshot, bad_rows))?;
    stream.watch_closing(look_for_signals);
    let base = BaseEngine::new(stream.control());
    let counts = Mutex::new(stream.counts());
    let mut running = Running { stream, notes_told: 0, has_failed: false };
    notes.extend(running.new_notes());
    let engine = QueryEngine { running: Exclusive::new(running), counts };
    let engine = Bound::new(py, PyClassInitializer::from(base).add_subclass(engine))?;
    error::warn(py, &notes, 2)?;
    Ok(engine)
}

thread_local! {
    static LAST_LOOK: Cell<Option<Instant>> = const { Cell::new(None) };
    /// What a signal's handler raised while windows were closing.
    static INTERRUPTION: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// One row can close millions of windows, so Ctrl-C has to be able to stop that.
fn look_for_signals(began: Instant, _: u64) -> ringmill::Result<()> {
    if LAST_LOOK.get().map_or(began, |last| last.max(began)).elapsed() < SLICE {
        return Ok(());
    }
    let outcome = Python::try_attach(|py| py.check_signals());
    LAST_LOOK.set(Some(Instant::now()));
    let Some(Err(raised)) = outcome else { return Ok(()) };
    INTERRUPTION.set(Some(raised));
    Err(ringmill::Error::new(ErrorKind::Closed, "interrupted while windows were closing"))
}

struct Running {
    stream: TableStream,
    notes_told: usize,
    /// Whether a call has ended with only some of its rows fed.
    has_failed: bool,
}

impl Running {
    fn new_notes(&mut self) -> Vec<String> {
        let notes = self.stream.notes().split_off(self.notes_told);
        self.notes_told += notes.len();
        notes
    }

    fn check(&self) -> Result<()> {
        if self.has_failed {
            return Err(failure(
                ErrorKind::Closed,
                "an earlier call failed or was interrupted, so the stream has ended: open another engine",
            ));
        }
        Ok(())
    }
}

/// One stream through a `Query`, whose `open` makes it. Windows stay open from each table to the next.
#[pyclass(frozen, extends = BaseEngine, module = "ringmill")]
pub struct QueryEngine {
    running: Exclusive<Running>,
    /// As they were after the last call.
    counts: Mutex<Counts>,
}

impl QueryEngine {
    fn feed(&self, py: Python<'_>, stream: &mut TableStream, mut batches: Batches) -> Result<()> {
        let mut rest: Option<RecordBatch> = None;
        waiting::until(
            py,
            || self.running.check(),
            || {
                let Some(batch) = rest.take().map(Ok).or_else(|| batches.next()) else { return Ok(true) };
                let batch = batch.map_err(table::unreadable)?;
                let rows = batch.num_rows().min(STEP_ROWS);
                stream.feed(&batch.slice(0, rows))?;
                rest = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
                Ok(false)
            },
        )
    }

    fn run(&self, py: Python<'_>, data: Option<&Bound<'_, PyAny>>, ends: bool) -> Result<Table> {
        let mut guard = self.running.lock(py)?;
        let running = &mut *guard;
        running.check()?;
        let batches = data.map(table::batches).transpose()?;
        if let Some(batches) = &batches {
            running.stream.check(batches.schema())?;
        }
        let stream = &mut running.stream;
        let fed = batches.map_or(Ok(()), |batches| self.feed(py, stream, batches));
        let results = fed.and_then(|()| Ok(py.detach(|| stream.results(ends))?));
        *self.counts.lock().unwrap_or_else(PoisonError::into_inner) = stream.counts();
        running.has_failed = results.is_err();
        let results = results.map_err(|failure| INTERRUPTION.take().map_or(failure, Failure::Python))?;
        error::warn(py, &running.new_notes(), 1)?;
        Ok(results.into())
    }
}

#[pymethods]
impl QueryEngine {
    /// Feeds a table, or a stream of batches, and returns all that its rows give short of the windows still open.
    #[pyo3(signature = (data, /))]
    fn process(&self, py: Python<'_>, data: &Bound<'_, PyAny>) -> Result<Table> {
        self.run(py, Some(data), false)
    }

    /// Feeds any last rows, ends the stream, and returns the results with those of every window still open.
    #[pyo3(signature = (data = None, /))]
    fn finish(&self, py: Python<'_>, data: Option<&Bound<'_, PyAny>>) -> Result<Table> {
        self.run(py, data, true)
    }

    /// The open windows, the event time and the counters, for `Query.open(snapshot=...)` on any back end.
    fn snapshot<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        let running = &mut *self.running.lock(py)?;
        running.check()?;
        Ok(PyBytes::new(py, &py.detach(|| running.stream.snapshot())?))
    }

    /// The numbers of rows so far: `rows_in`, `rows_out`, `late`, `bad`, and `unmatched` by a lookup.
    fn counts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let counts = *self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let dict = PyDict::new(py);
        dict.set_item("rows_in", counts.rows_in)?;
        dict.set_item("rows_out", counts.rows_out)?;
        dict.set_item("late", counts.late)?;
        dict.set_item("bad", counts.bad)?;
        dict.set_item("unmatched", counts.unmatched)?;
        Ok(dict)
    }

    /// Stops the engine and lets its device go. Windows that are still open give no results.
    fn close(this: &Bound<'_, Self>) -> Result<()> {
        this.get().running.close(this.py())?;
        this.as_super().get().release(this.py())
    }
}
