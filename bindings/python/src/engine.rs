//! A stream of samples through a pipeline.

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict, PyMapping};
use ringmill::embed::{self, Receiver, Sender, Sending};
use ringmill::{ErrorKind, Graph, Received};

use crate::arrays::{Contiguous, Port};
use crate::base_engine::BaseEngine;
use crate::error::{self, Failure, Result, failure};
use crate::exclusive::{Exclusive, this_thread};
use crate::options;
use crate::signal_file::source_index;
use crate::waiting::{self, NAP, SLICE};

/// So short a batch is back in microseconds, whereas a thread that lets the GIL go may wait 5 ms to get it again.
const MOST_BYTES_WITH_GIL: usize = 4 << 10;
/// A wait this short only spins, for some tens of microseconds.
const SPIN: Duration = Duration::from_nanos(1);
/// With more results than this held for another thread, `push` waits for that thread...
const MOST_HELD_BYTES: usize = 64 << 20;
/// ...unless it has not pulled for this long, and may never do so again.
const PULLER_ABSENCE: Duration = Duration::from_secs(5);

/// One stream through a `Pipeline`, whose `open` makes it. State carries from each batch to the next.
///
/// Samples are an array of the shape (records,) or (records, channels), or a dict of such arrays where there are
/// several sources. Results have the same forms. One thread may push while another pulls.
#[pyclass(frozen, extends = BaseEngine, module = "ringmill")]
pub struct Engine {
    /// Whoever needs both halves locks this one first.
    sender: Exclusive<Sender>,
    receiver: Exclusive<Receiver>,
    file: embed::SignalFile,
    sources: Vec<Port>,
    outputs: Vec<Port>,
    /// For each source.
    resumed_at: Vec<u64>,
    pending: AtomicUsize,
    held_bytes: AtomicUsize,
    /// The thread that last pulled, and when.
    puller: Mutex<Option<(usize, Instant)>>,
}

impl Engine {
    pub fn create<'py>(
        py: Python<'py>,
        file: embed::SignalFile,
        graph: &Graph,
        sender: Sender,
        receiver: Receiver,
        resumed_at: Vec<u64>,
    ) -> Result<Bound<'py, Self>> {
        let base = BaseEngine::new(receiver.control());
        let engine = Self {
            sender: Exclusive::new(sender),
            receiver: Exclusive::new(receiver),
            file,
            sources: graph.sources().map(|source| Port::new(py, source)).collect::<Result<_>>()?,
            outputs: graph.outputs().map(|output| Port::new(py, output)).collect::<Result<_>>()?,
            resumed_at,
            pending: 0.into(),
            held_bytes: 0.into(),
            puller: Mutex::new(None),
        };
        Ok(Bound::new(py, PyClassInitializer::from(base).add_subclass(engine))?)
    }

    fn source_names(&self) -> Vec<&str> {
        self.sources.iter().map(|source| source.name.as_str()).collect()
    }

    /// Lends the bytes of each source. A source that a dict leaves out has none.
    #[inline]
    fn with_bytes<T>(&self, samples: &Bound<'_, PyAny>, work: impl FnOnce(&[&[u8]]) -> Result<T>) -> Result<T> {
        self.sender.check()?;
        if let [only] = &self.sources[..]
            && !samples.is_instance_of::<PyDict>()
        {
            return work(&[only.read(samples)?.bytes()]);
        }
        let names = self.source_names();
        let by_name = samples.cast::<PyMapping>().map_err(|_| {
            failure(
                ErrorKind::Batch,
                format!("the pipeline has the sources {names:?}: give a dict of arrays by those names"),
            )
        })?;
        let mut arrays: Vec<Option<Contiguous>> = names.iter().map(|_| None).collect();
        for name in by_name.keys()? {
            let index = source_index(&names, &name.to_string())?;
            arrays[index] = Some(self.sources[index].read(&by_name.get_item(name)?)?);
        }
        work(&arrays.iter().map(|array| array.as_ref().map_or(&[][..], Contiguous::bytes)).collect::<Vec<_>>())
    }

    #[inline]
    fn to_arrays<'py>(&self, py: Python<'py>, results: &mut [Vec<u8>]) -> Result<Bound<'py, PyAny>> {
        if let [only] = &self.outputs[..] {
            return Ok(only.write(py, &mut results[0])?);
        }
        let by_name = PyDict::new(py);
        for (output, bytes) in self.outputs.iter().zip(results) {
            by_name.set_item(&output.name, output.write(py, bytes)?)?;
        }
        Ok(by_name.into_any())
    }

    #[inline]
    fn take_all<'py>(&self, py: Python<'py>, receiver: &mut Receiver) -> Result<Bound<'py, PyAny>> {
        self.pending.store(0, Relaxed);
        self.held_bytes.store(0, Relaxed);
        self.to_arrays(py, receiver.take_all())
    }

    #[cold]
    fn locate(&self, failure: Failure) -> Failure {
        if let Failure::Library(error) = failure { self.file.locate(error).into() } else { failure }
    }

    fn wait(&self, py: Python<'_>, step: impl FnMut() -> Result<bool> + Send) -> Result<()> {
        waiting::until(py, || self.sender.check(), step).map_err(|failure| self.locate(failure))
    }

    /// A wait in the middle of a batch, after which the stream cannot go on unless it succeeds.
    fn wait_or_abandon(this: &Bound<'_, Self>, step: impl FnMut() -> Result<bool> + Send) -> Result<()> {
        let py = this.py();
        this.get().wait(py, step).inspect_err(|_| this.as_super().get().control(py).iter().for_each(embed::abandon))
    }

    /// Sends a batch. Where the ring is full, the oldest results leave it, unless another thread is taking them.
    fn send(this: &Bound<'_, Self>, mut sending: Sending<'_>) -> Result<()> {
        let engine = this.get();
        engine.pending.fetch_add(1, Relaxed);
        if sending.bytes_left() <= MOST_BYTES_WITH_GIL && sending.advance(false)? && sending.is_sent() {
            return Ok(());
        }
        Self::wait_or_abandon(this, || {
            if sending.advance(false)? {
            } else if let Some(mut receiver) = engine.receiver.try_lock() {
                if receiver.is_owed_results() {
                    let _ = receiver.receive_batches(SLICE)?;
                    engine.held_bytes.store(receiver.held_bytes(), Relaxed);
                }
            } else {
                std::thread::sleep(NAP);
            }
            Ok(sending.is_sent())
        })
    }

    fn end_input(this: &Bound<'_, Self>, sender: &mut Sender) -> Result<()> {
        if let Some(last) = sender.begin_last()? {
            Self::send(this, last)?;
        }
        let unused = this.get().sources.iter().zip(sender.end()).filter(|&(_, records)| records > 0);
        let note = |(source, records): (&Port, u64)| {
            format!("the last {records} records of `{}` were not used, because another source had ended", source.name)
        };
        Ok(error::warn(this.py(), &unused.map(note).collect::<Vec<_>>(), 1)?)
    }

    fn is_puller_behind(&self) -> bool {
        let is_at_work = |(thread, when): (usize, Instant)| thread != this_thread() && when.elapsed() < PULLER_ABSENCE;
        self.held_bytes.load(Relaxed) > MOST_HELD_BYTES
            && self.puller.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(is_at_work)
    }

    /// The next batch's result. `timeout` may be too long for the clock.
    fn next_batch(&self, py: Python<'_>, timeout: Duration) -> Result<Option<embed::Results>> {
        let began = Instant::now();
        loop {
            // The lock is let go between slices, for a thread that wants a snapshot, say.
            let mut guard = self.receiver.lock(py)?;
            let receiver = &mut *guard;
            let mut batch = receiver.take_batch();
            let is_over = batch.is_some()
                || waiting::for_a_slice(py, || {
                    let left = timeout.saturating_sub(began.elapsed());
                    let received = receiver.receive_batches(left.min(SLICE))?;
                    batch = receiver.take_batch();
                    Ok(batch.is_some()
                        || received == Received::End
                        || (received == Received::Pending && left.is_zero()))
                })?;
            self.held_bytes.store(receiver.held_bytes(), Relaxed);
            if is_over {
                // Closing ends the input too, which must not pass for its real end.
                return self.receiver.check().map(|()| batch);
            }
            drop(guard);
            py.check_signals()?;
        }
    }
}

#[pymethods]
impl Engine {
    /// Sends a batch of any length and returns its result, joined to any that were still to be pulled.
    #[pyo3(signature = (samples, /))]
    fn process<'py>(this: &Bound<'py, Self>, samples: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
        let py = this.py();
        let engine = this.get();
        engine.with_bytes(samples, |sources| {
            let mut sender = engine.sender.lock(py)?;
            let receiver = &mut *engine.receiver.lock(py)?;
            let mut sending = sender.begin(sources)?;
            if sending.bytes_left() > MOST_BYTES_WITH_GIL {
                receiver.expect(sending.bytes_left());
            } else if sending.advance(true)? {
                let _ = receiver.receive(SPIN).map_err(|error| engine.file.locate(error))?;
            }
            if !sending.is_sent() || receiver.is_owed_results() {
                Self::wait_or_abandon(this, || {
                    if (sending.is_sent() || !sending.advance(true)?) && receiver.is_owed_results() {
                        let _ = receiver.receive(SLICE)?;
                    }
                    Ok(sending.is_sent() && !receiver.is_owed_results())
                })?;
            }
            engine.take_all(py, receiver)
        })
    }

    /// Sends a batch of any length without waiting for its result, so that batches overlap. The array is then free.
    ///
    /// If the ring is full, this waits for the oldest results and keeps them for `pull`, so one thread cannot deadlock.
    #[pyo3(signature = (samples, /))]
    fn push(this: &Bound<'_, Self>, samples: &Bound<'_, PyAny>) -> Result<()> {
        let py = this.py();
        let engine = this.get();
        engine.with_bytes(samples, |sources| {
            if engine.is_puller_behind() {
                engine.wait(py, || {
                    std::thread::sleep(NAP);
                    Ok(!engine.is_puller_behind())
                })?;
            }
            Self::send(this, engine.sender.lock(py)?.begin(sources)?)
        })
    }

    /// Waits for the result of the oldest batch that was pushed, or of the next that another thread pushes.
    ///
    /// Returns None after `timeout` seconds, and once the input has ended and every result has been taken.
    #[pyo3(signature = (timeout = None))]
    fn pull<'py>(&self, py: Python<'py>, timeout: Option<f64>) -> Result<Option<Bound<'py, PyAny>>> {
        let timeout = timeout.map_or(Ok(Duration::MAX), |seconds| options::seconds("timeout", seconds))?;
        let batch = self.next_batch(py, timeout).map_err(|failure| self.locate(failure))?;
        *self.puller.lock().unwrap_or_else(PoisonError::into_inner) = Some((this_thread(), Instant::now()));
        let Some(mut results) = batch else { return Ok(None) };
        // What the stages held back to the end was never pushed.
        self.pending.store(self.pending.load(Relaxed).saturating_sub(1), Relaxed);
        self.to_arrays(py, &mut results).map(Some)
    }

    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> Result<Option<Bound<'py, PyAny>>> {
        self.pull(py, None)
    }

    /// How many batches have been pushed and not yet pulled.
    #[getter]
    fn pending(&self) -> usize {
        self.pending.load(Relaxed)
    }

    /// Ends the input without waiting. `pull` then gives every result, what the stages were holding back, and None.
    ///
    /// With a name, only that source ends, so that the others no longer wait for it.
    #[pyo3(signature = (source = None))]
    fn end(this: &Bound<'_, Self>, source: Option<&str>) -> Result<()> {
        let engine = this.get();
        let mut sender = engine.sender.lock(this.py())?;
        match source.map(|name| source_index(&engine.source_names(), name)).transpose()? {
            Some(index) if engine.sources.len() > 1 => Ok(sender.end_source(index)?),
            _ => Self::end_input(this, &mut sender),
        }
    }

    /// Ends the input, and returns the results that were still to be pulled and what the stages were holding back.
    fn finish<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyAny>> {
        let py = this.py();
        let engine = this.get();
        Self::end_input(this, &mut *engine.sender.lock(py)?)?;
        let receiver = &mut *engine.receiver.lock(py)?;
        engine.wait(py, || Ok(receiver.receive_batches(SLICE)? == Received::End))?;
        engine.take_all(py, receiver)
    }

    /// Gives the live stage with this name the parameters of `stage`, from the next batch on. Its state is kept.
    fn retune(this: &Bound<'_, Self>, name: &str, stage: &Bound<'_, PyAny>) -> Result<()> {
        let py = this.py();
        let control = this.as_super().get().control(py)?;
        let written = py.import("ringmill._document")?.call_method1("of_stage", (stage,))?;
        let (text, origin, folder): (String, String, PathBuf) = written.extract()?;
        Ok(control.retune(name, &*embed::operator(&text, &origin, &folder)?)?)
    }

    /// The stream's state after every batch so far, for `Pipeline.open(snapshot=...)` on any back end.
    ///
    /// Results that are still to be pulled stay with this engine.
    fn snapshot<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        let sender = &mut *self.sender.lock(py)?;
        let receiver = &mut *self.receiver.lock(py)?;
        self.wait(py, || Ok(!receiver.is_owed_results() || receiver.receive_batches(SLICE)? == Received::End))?;
        Ok(PyBytes::new(py, &py.detach(move || sender.snapshot(receiver))?.to_bytes()))
    }

    /// The records of each source that came before the snapshot that it was opened with: where the input goes on.
    #[getter]
    fn resumed_at<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.source_names().into_iter().zip(&self.resumed_at).into_py_dict(py)
    }

    /// The dtype, channels and rate of each source, by name.
    #[getter]
    fn sources<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        describe(py, &self.sources)
    }

    /// The dtype, channels and rate of each output, by name.
    #[getter]
    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        describe(py, &self.outputs)
    }

    /// Stops the engine and lets its device go. Results that were not taken are lost, and other threads' waits fail.
    fn close(this: &Bound<'_, Self>) -> Result<()> {
        let py = this.py();
        let engine = this.get();
        engine.receiver.begin_closing();
        engine.sender.close(py)?;
        engine.receiver.close(py)?;
        this.as_super().get().release(py)
    }
}

fn describe<'py>(py: Python<'py>, ports: &[Port]) -> PyResult<Bound<'py, PyDict>> {
    let by_name = PyDict::new(py);
    ports.iter().try_for_each(|port| by_name.set_item(&port.name, port.describe(py)?))?;
    Ok(by_name)
}
