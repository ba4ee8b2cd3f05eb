//! A pipeline for signals, from its text to an engine.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use ringmill::{ErrorKind, Shape, Snapshot, embed};

use crate::engine::Engine;
use crate::error::{self, Result, failure};
use crate::{arrays, options};

/// A pipeline file that has been read, with the files that it names.
#[pyclass(frozen, module = "ringmill._native")]
pub struct SignalFile(embed::SignalFile);

impl SignalFile {
    /// Each keyword is one value for all sources, or a dict by their names.
    fn shapes(
        &self,
        dtype: &Bound<'_, PyAny>,
        channels: &Bound<'_, PyAny>,
        rate: &Bound<'_, PyAny>,
    ) -> Result<Vec<Shape>> {
        let names = self.sources();
        for by_name in [dtype, channels, rate].into_iter().filter_map(|value| value.cast::<PyDict>().ok()) {
            by_name.keys().iter().try_for_each(|name| source_index(&names, &name.to_string()).map(drop))?;
        }
        let shape = |(index, source): (usize, &embed::Source)| {
            let element = match own_value(dtype, source.name)? {
                Some(dtype) => arrays::element(&dtype)?,
                None if source.is_iq => ringmill::Element::Complex,
                None => ringmill::Element::F32,
            };
            let channels =
                own_value(channels, source.name)?.map(|value| options::count("channels", &value)).transpose()?;
            let rate = own_value(rate, source.name)?.map(|value| options::number("rate", &value)).transpose()?;
            Ok(self.0.shape(index, element, channels, rate)?)
        };
        self.0.sources().iter().enumerate().map(shape).collect()
    }
}

fn own_value<'py>(value: &Bound<'py, PyAny>, source: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
    let own = value.cast::<PyDict>().map_or_else(|_| Ok(Some(value.clone())), |by_name| by_name.get_item(source))?;
    Ok(own.filter(|own| !own.is_none()))
}

pub fn source_index(sources: &[&str], name: &str) -> Result<usize> {
    let unknown = || failure(ErrorKind::Options, format!("there is no source {name:?}: the pipeline has {sources:?}"));
    sources.iter().position(|source| *source == name).ok_or_else(unknown)
}

#[pymethods]
impl SignalFile {
    #[new]
    fn new(py: Python<'_>, text: &str, origin: &str, folder: PathBuf) -> Result<Self> {
        Ok(Self(py.detach(|| embed::SignalFile::parse(text, origin, &folder))?))
    }

    /// The names of the sources.
    #[getter]
    fn sources(&self) -> Vec<&str> {
        self.0.sources().iter().map(|source| source.name).collect()
    }

    /// Starts a stream. With no outputs, it has those of the stages that nothing reads.
    #[expect(clippy::too_many_arguments, reason = "they are the keywords of `Pipeline.open`")]
    fn open<'py>(
        &self,
        py: Python<'py>,
        dtype: &Bound<'py, PyAny>,
        channels: &Bound<'py, PyAny>,
        rate: &Bound<'py, PyAny>,
        outputs: Vec<String>,
        live: Vec<String>,
        snapshot: Option<&[u8]>,
        options: &Bound<'py, PyDict>,
    ) -> Result<Bound<'py, Engine>> {
        let shapes = self.shapes(dtype, channels, rate)?;
        let mut notes = Vec::new();
        let options = options::parse(options, &mut notes)?;
        let snapshot = snapshot.map(Snapshot::from_bytes).transpose()?;
        let file = self.0.with_live(&live.iter().map(String::as_str).collect::<Vec<_>>())?;
        // A last stage with no name is known by this one in the results.
        let is_last = |name: &str| name == "output" && !file.stage_names().contains(&name);
        let outputs: Vec<_> = outputs.iter().map(|name| (!is_last(name)).then_some(name.as_str())).collect();
        let graph = py.detach(|| file.graph(&shapes, &outputs))?;
        let halves = py.detach(|| embed::open_halves(&graph, &options, snapshot.as_ref()));
        let (sender, receiver) = halves.map_err(|error| file.locate(error))?;
        notes.extend(file.notes(&graph));
        notes.extend_from_slice(&receiver.control().info().notes);
        let engine =
            Engine::create(py, file, &graph, sender, receiver, embed::records_before(&graph, snapshot.as_ref()))?;
        error::warn(py, &notes, 2)?;
        Ok(engine)
    }

    /// What `ringmill bench` needs: the pipeline's text for a file in any folder, and the format of its samples.
    fn for_bench(
        &self,
        text: &str,
        folder: PathBuf,
        dtype: &Bound<'_, PyAny>,
        channels: &Bound<'_, PyAny>,
        rate: &Bound<'_, PyAny>,
    ) -> Result<(String, String)> {
        let shapes = self.shapes(dtype, channels, rate)?;
        let [shape] = &shapes[..] else {
            return Err(failure(ErrorKind::Options, "the harness feeds one source: measure a pipeline with no more"));
        };
        self.0.pipeline(shape.clone())?;
        Ok((embed::self_contained(text, &folder, shape.channels(), shape.rate())?, shape.element().to_string()))
    }
}
