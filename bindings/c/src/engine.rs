//! What an engine's handle points to.

use std::ffi::CString;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use ringmill::embed::SignalFile;
use ringmill::{Control, Error, Shape};

use crate::arguments::null;
use crate::graph::Graph;
use crate::status::{Failure, Result, c_text};
use crate::stream::Stream;

/// One running stream through one pipeline.
pub struct ringmill_engine {
    pub(crate) kind: Kind,
    pub(crate) control: Control,
    pub(crate) file: SignalFile,
    /// Where the files that stages name are looked for.
    pub(crate) folder: PathBuf,
    pub(crate) sources: Vec<Port>,
    pub(crate) outputs: Vec<Port>,
    pub(crate) texts: Texts,
}

pub enum Kind {
    /// One source and one output, which every call serves.
    Stream(Box<Stream>),
    Graph(Box<Graph>),
}

/// A source or an output, with the text that C is lent.
pub struct Port {
    pub name: CString,
    pub element: CString,
    pub shape: Shape,
    pub step_records: usize,
    pub unused_records: AtomicU64,
}

impl Port {
    pub fn new((name, shape): (&str, &Shape), step_records: usize) -> Self {
        Self {
            name: c_text(name),
            element: c_text(&shape.element().to_string()),
            shape: shape.clone(),
            step_records,
            unused_records: 0.into(),
        }
    }
}

/// `what` is "source" or "output".
pub fn port<'a>(ports: &'a [Port], index: usize, what: &str) -> Result<&'a Port> {
    let last = ports.len() - 1;
    ports
        .get(index)
        .ok_or_else(|| Failure::usage(format!("there is no {what} {index}: give an index from 0 to {last}")))
}

/// What `ringmill_info` points to.
pub struct Texts {
    pub backend: CString,
    pub backend_reason: CString,
    pub adapter: CString,
    pub notes: CString,
}

impl ringmill_engine {
    #[inline]
    pub fn stream(&self) -> Result<&Stream> {
        match &self.kind {
            Kind::Stream(stream) => Ok(stream),
            Kind::Graph(_) => Err(Failure::usage(format!(
                "this call needs one source and one output, and the pipeline has {} and {}: use ringmill_process_graph, \
                 or choose one output with the option `output=NAME`",
                self.sources.len(),
                self.outputs.len()
            ))),
        }
    }

    /// Makes an error about a stage point at its line.
    #[cold]
    pub fn locate(&self, error: Error) -> Failure {
        self.file.locate(error).into()
    }
}

/// A `ringmill_engine *`: null, or an engine that is open.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Handle<'a>(Option<&'a ringmill_engine>);

impl<'a> Handle<'a> {
    #[inline]
    pub fn get(self) -> Result<&'a ringmill_engine> {
        self.0.ok_or_else(|| null("engine"))
    }
}
