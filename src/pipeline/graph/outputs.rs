//! The records that a graph has given, by output.

use std::fmt;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Interleaver, Wiring};
use crate::error::{ensure, error};
use crate::{Record, Result};

/// Records for each output of a [`Graph`](crate::Graph).
#[derive(Clone)]
pub struct Outputs {
    wiring: Arc<Wiring>,
    /// `u128` for its alignment, each with its length in bytes.
    streams: Vec<(Vec<u128>, usize)>,
    unused: Vec<u64>,
}

impl Outputs {
    pub(super) fn new(wiring: Arc<Wiring>) -> Self {
        Self { streams: vec![(Vec::new(), 0); wiring.outputs.len()], unused: Vec::new(), wiring }
    }

    /// Has a sink's signature.
    pub(crate) fn append(&mut self, output: usize, bytes: &[u8]) -> Result<()> {
        let (room, length) = &mut self.streams[output];
        room.resize((*length + bytes.len()).div_ceil(size_of::<u128>()), 0);
        cast_slice_mut(room)[*length..][..bytes.len()].copy_from_slice(bytes);
        *length += bytes.len();
        Ok(())
    }

    /// These are the stream's last records.
    pub(crate) fn leaving(self, interleaver: &Interleaver) -> Self {
        Self { unused: interleaver.unused().collect(), ..self }
    }

    /// The samples of the output with this name. Channels are interleaved.
    pub fn get<T: Record>(&self, name: &str) -> Result<&[T]> {
        let ports = &self.wiring.outputs;
        let index = ports.iter().position(|port| port.name == name).ok_or_else(|| {
            let names: Vec<_> = ports.iter().map(|port| &port.name).collect();
            error!(Pipeline, "no output is named {name:?}: the graph has {names:?}")
        })?;
        let element = ports[index].shape.element();
        ensure!(*element == T::element(), Pipeline, "{name:?} is {element}, not {}: ask for that type", T::element());
        Ok(if self.bytes(index).is_empty() { &[] } else { cast_slice(self.bytes(index)) })
    }

    /// The records of an output, which is counted in the order in which they were added.
    ///
    /// # Panics
    /// If the graph has no such output.
    pub fn bytes(&self, output: usize) -> &[u8] {
        let (room, length) = &self.streams[output];
        &cast_slice(room)[..*length]
    }

    /// At the end of a stream, each source whose last records were not used because another ended first, with their
    /// number.
    pub fn unused(&self) -> impl Iterator<Item = (&str, u64)> {
        let sources = self.wiring.sources.iter().zip(&self.unused);
        sources.filter(|(_, records)| **records > 0).map(|(port, &records)| (&*port.name, records))
    }
}

impl fmt::Debug for Outputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outputs = self.wiring.outputs.iter().zip(&self.streams);
        let records = outputs.map(|(port, (_, bytes))| (&port.name, bytes / port.shape.record_bytes()));
        f.debug_struct("Outputs").field("records", &records.collect::<Vec<_>>()).finish()
    }
}
