//! What engines for signals and for queries share: the mode, the counters, and being closed.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use ringmill::{Control, Info, Mode, Stats};

use crate::error::Result;
use crate::exclusive::Exclusive;
use crate::{fork, options};

/// What every engine has. Use one in a `with` statement, which closes it.
#[pyclass(frozen, subclass, weakref, module = "ringmill")]
pub struct BaseEngine {
    control: Exclusive<Control>,
    info: Info,
    /// The counters as they were at the close.
    last_stats: std::sync::OnceLock<Stats>,
}

impl BaseEngine {
    pub fn new(control: &Control) -> Self {
        fork::opened(control.info());
        Self { control: Exclusive::new(control.clone()), info: control.info().clone(), last_stats: Default::default() }
    }

    pub fn control(&self, py: Python<'_>) -> Result<Control> {
        Ok(self.control.lock(py)?.clone())
    }

    /// The last step of closing, which lets the device go.
    pub fn release(&self, py: Python<'_>) -> Result<()> {
        if let Ok(control) = self.control(py) {
            self.last_stats.get_or_init(|| control.stats());
        }
        self.control.close(py)
    }
}

#[pymethods]
impl BaseEngine {
    /// The mode that the stream is in now: "persistent" or "per-batch".
    #[getter]
    fn mode(&self, py: Python<'_>) -> Result<&'static str> {
        Ok(self.control(py)?.mode().name())
    }

    /// Switches to "persistent" or "per-batch", on any back end. State carries over, and no record is lost.
    ///
    /// From then on the engine no longer chooses its mode itself.
    fn set_mode(&self, py: Python<'_>, mode: &str) -> Result<()> {
        let mode: Mode = options::choice("mode", mode)?;
        let control = self.control(py)?;
        Ok(py.detach(move || control.set_mode(mode))?)
    }

    /// What the engine was opened on, and what it chose there.
    #[getter]
    fn info<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let info = &self.info;
        let dict = PyDict::new(py);
        dict.set_item("backend", info.backend.name())?;
        dict.set_item("backend_reason", &info.backend_reason)?;
        dict.set_item("adapter", &info.adapter)?;
        dict.set_item("driver", &info.driver)?;
        dict.set_item("software", info.software)?;
        dict.set_item("like", info.like.map(|kind| kind.name()))?;
        dict.set_item("sealed", info.sealed)?;
        dict.set_item("memory", info.memory.name())?;
        dict.set_item("lanes", info.lanes)?;
        dict.set_item("workgroups", info.workgroups)?;
        dict.set_item("threads", info.threads)?;
        dict.set_item("slots", info.slots)?;
        dict.set_item("slot_records", info.slot_records)?;
        dict.set_item("can_persist", info.can_persist)?;
        dict.set_item("profile", info.profile.as_ref().map(|profile| profile.path().to_string_lossy()))?;
        dict.set_item("notes", &info.notes)?;
        Ok(dict)
    }

    /// The counters so far, or as they were when the engine was closed.
    fn stats<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        let stats =
            self.last_stats.get().map_or_else(|| self.control(py).map(|control| control.stats()), |last| Ok(*last))?;
        let dict = PyDict::new(py);
        dict.set_item("records_in", stats.records_in)?;
        dict.set_item("records_out", stats.records_out)?;
        dict.set_item("batches", stats.batches)?;
        dict.set_item("launches", stats.launches)?;
        dict.set_item("workgroups", stats.workgroups)?;
        dict.set_item("switches", stats.switches)?;
        dict.set_item("resident_seconds", stats.resident.as_secs_f64())?;
        dict.set_item("rereads", stats.rereads)?;
        dict.set_item("input_rereads", stats.input_rereads)?;
        Ok(dict)
    }

    /// The engine's latest choices of its own mode, each as the seconds since it opened, the mode and the reason.
    fn decisions(&self, py: Python<'_>) -> Result<Vec<(f64, &'static str, String)>> {
        let decisions = self.control(py)?.decisions().into_iter();
        Ok(decisions.map(|decision| (decision.at.as_secs_f64(), decision.mode.name(), decision.reason)).collect())
    }

    /// Each failure of the device that `on_fault` has made good, as its cause and the back end that took over.
    fn recoveries(&self, py: Python<'_>) -> Result<Vec<(String, &'static str)>> {
        let recoveries = self.control(py)?.recoveries().into_iter();
        Ok(recoveries.map(|recovered| (recovered.cause.to_string(), recovered.backend.name())).collect())
    }

    /// Whether the engine is closed, or belongs to the parent of this process.
    #[getter]
    fn closed(&self) -> bool {
        self.control.check().is_err()
    }

    fn __enter__(this: Bound<'_, Self>) -> Result<Bound<'_, Self>> {
        this.get().control.check().map(|()| this)
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(this: &Bound<'_, Self>, _exception: &Bound<'_, PyTuple>) -> PyResult<()> {
        this.call_method0("close").map(drop)
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        let Info { backend, adapter, software, .. } = &this.get().info;
        let closed = if this.get().closed() { "closed " } else { "" };
        let caveat = if *software { ", a software adapter" } else { "" };
        Ok(format!("<{closed}ringmill.{} on the {backend} back end: {adapter}{caveat}>", this.get_type().name()?))
    }
}
