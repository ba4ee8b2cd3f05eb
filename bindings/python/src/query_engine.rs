//! A stream of rows through a query.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use arrow_array::RecordBatch;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyMapping};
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

/// Checks a query's keys and values, and names its sources. Its SQL can be checked only against a schema.
#[pyfunction]
pub fn check_query(py: Python<'_>, text: &str, origin: &str, folder: PathBuf) -> Result<Vec<String>> {
    Ok(py.detach(|| TableFile::parse(text, origin, &folder).map(|file| file.sources()))?)
}

/// Starts a stream through a query.
#[pyfunction]
pub fn open_query<'py>(
    py: Python<'py>,
    document: (String, String, PathBuf),
    sources: Vec<String>,
    schema: Option<Bound<'py, PyAny>>,
    snapshot: Option<&[u8]>,
    bad_rows: bool,
    options: &Bound<'py, PyDict>,
) -> Result<Bound<'py, QueryEngine>> {
    let (text, origin, folder) = document;
    let schemas = by_source(&sources, schema.as_ref(), table::schema)?;
    let mut notes = Vec::new();
    let options = options::parse(options, &mut notes)?;
    let mut stream =
        py.detach(|| TableFile::parse(&text, &origin, &folder)?.open(schemas, &options, snapshot, bad_rows))?;
    stream.watch_closing(look_for_signals);
    let base = BaseEngine::new(stream.control());
    let counts = Mutex::new(stream.counts());
    let mut running = Running { stream, notes_told: 0, has_failed: false };
    notes.extend(running.new_notes());
    let engine = QueryEngine { running: Exclusive::new(running), counts, sources };
    let engine = Bound::new(py, PyClassInitializer::from(base).add_subclass(engine))?;
    error::warn(py, &notes, 2)?;
    Ok(engine)
}

/// `lack` begins the error's message.
fn find_source(sources: &[String], name: &str, lack: &str) -> Result<usize> {
    let unknown = || failure(ErrorKind::Batch, format!("{lack} {name:?}: its sources are {}", sources.join(", ")));
    sources.iter().position(|source| source == name).ok_or_else(unknown)
}

/// What was given for each source: by name, or by itself for the only one.
fn by_source<T>(
    sources: &[String],
    given: Option<&Bound<'_, PyAny>>,
    read: fn(&Bound<'_, PyAny>) -> Result<T>,
) -> Result<Vec<Option<T>>> {
    let mut each: Vec<_> = sources.iter().map(|_| None).collect();
    let Some(given) = given else { return Ok(each) };
    let Ok(named) = given.cast::<PyMapping>() else {
        if sources.len() > 1 {
            let message = format!("the query has several sources: give a dict with any of {}", sources.join(", "));
            return Err(failure(ErrorKind::Batch, message));
        }
        return Ok(vec![Some(read(given)?)]);
    };
    for item in named.items()? {
        let (name, value): (Bound<PyAny>, Bound<PyAny>) = item.extract()?;
        let source = find_source(sources, &name.to_string(), "a query cannot read a `dict` with the key")?;
        each[source] = Some(read(&value)?);
    }
    Ok(each)
}

/// The rows that one call has yet to feed of a source.
struct Unfed {
    batches: Batches,
    /// Of a batch that has been begun.
    rest: Option<RecordBatch>,
}

/// What a call does once it has fed its rows.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    GoOn,
    End(usize),
    Finish,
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
    /// The names of the sources.
    #[pyo3(get)]
    sources: Vec<String>,
}

impl QueryEngine {
    /// Feeds whichever source is the slowest, so that the rows of the others need not be held.
    fn feed(&self, py: Python<'_>, stream: &mut TableStream, given: Vec<Option<Batches>>, then: Then) -> Result<()> {
        let mut unfed: Vec<_> =
            given.into_iter().map(|batches| Some(Unfed { batches: batches?, rest: None })).collect();
        let mut open: Vec<_> =
            (0..unfed.len()).filter(|&source| unfed[source].is_some() || then == Then::Finish).collect();
        let step = || {
            let Some(source) = stream.slowest(&open) else { return Ok(true) };
            let next = unfed[source]
                .as_mut()
                .and_then(|own| Some((own.rest.take().map(Ok).or_else(|| own.batches.next())?, own)));
            let Some((batch, own)) = next else {
                open.retain(|&other| other != source);
                if then == Then::Finish && !open.is_empty() {
                    stream.end(source)?;
                }
                return Ok(false);
            };
            let batch = batch.map_err(table::unreadable)?;
            let rows = batch.num_rows().min(STEP_ROWS);
            stream.feed(source, &batch.slice(0, rows))?;
            own.rest = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
            Ok(false)
        };
        waiting::until(py, || self.running.check(), step)
    }

    fn run(&self, py: Python<'_>, data: Option<&Bound<'_, PyAny>>, then: Then) -> Result<Table> {
        let mut guard = self.running.lock(py)?;
        let running = &mut *guard;
        running.check()?;
        let given = by_source(&self.sources, data, table::batches)?;
        for (source, batches) in given.iter().enumerate() {
            batches.as_ref().map_or(Ok(()), |batches| running.stream.check(source, batches.schema()))?;
        }
        let stream = &mut running.stream;
        let fed = self.feed(py, stream, given, then);
        let results = || {
            if let Then::End(source) = then {
                stream.end(source)?;
            }
            stream.results(then == Then::Finish)
        };
        let results = fed.and_then(|()| Ok(py.detach(results)?));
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
    ///
    /// For several sources it takes a dict of those, by name. A source may be left out.
    #[pyo3(signature = (data, /))]
    fn process(&self, py: Python<'_>, data: &Bound<'_, PyAny>) -> Result<Table> {
        self.run(py, Some(data), Then::GoOn)
    }

    /// Ends one source, and returns the results that were waiting only for that.
    #[pyo3(signature = (source, /))]
    fn end(&self, py: Python<'_>, source: &str) -> Result<Table> {
        self.run(py, None, Then::End(find_source(&self.sources, source, "the query has no source")?))
    }

    /// Feeds any last rows, ends the stream, and returns the results with those of every window still open.
    #[pyo3(signature = (data = None, /))]
    fn finish(&self, py: Python<'_>, data: Option<&Bound<'_, PyAny>>) -> Result<Table> {
        self.run(py, data, Then::Finish)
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
