//! Reads the sources of a graph side by side, so that each batch covers the same span of time in all of them.

use crate::io::Source;
use crate::{Error, Result};

pub struct Lockstep {
    /// What the last read gave of each source.
    batches: Vec<Vec<u8>>,
    has_ended: Vec<bool>,
    /// It is kept for the next read, so that the records before it still give their results.
    failure: Option<Error>,
}

impl Lockstep {
    pub fn new(sources: usize) -> Self {
        Self { batches: vec![Vec::new(); sources], has_ended: vec![false; sources], failure: None }
    }

    /// Reads up to `most_steps`, or as many as the first source has ready. Returns false once all have ended.
    pub fn read(&mut self, sources: &mut [Source], step_records: &[usize], most_steps: usize) -> Result<bool> {
        self.failure.take().map_or(Ok(()), Err)?;
        self.batches.iter_mut().for_each(Vec::clear);
        let mut steps = None;
        for (index, (source, &per_step)) in sources.iter_mut().zip(step_records).enumerate() {
            let record_bytes = source.shape().record_bytes();
            while !self.has_ended[index] {
                let missing = steps.unwrap_or(most_steps) * per_step - self.batches[index].len() / record_bytes;
                if missing == 0 {
                    break;
                }
                let bytes = source.read(missing).unwrap_or_else(|error| {
                    self.failure.get_or_insert(error);
                    &[]
                });
                self.batches[index].extend_from_slice(bytes);
                self.has_ended[index] = bytes.is_empty();
                steps = steps.or(Some(bytes.len().div_ceil(per_step * record_bytes)).filter(|&steps| steps > 0));
            }
        }
        if steps.is_none() {
            self.failure.take().map_or(Ok(()), Err)?;
        }
        Ok(steps.is_some())
    }

    pub fn batches(&self) -> Vec<&[u8]> {
        self.batches.iter().map(Vec::as_slice).collect()
    }

    /// The indices of the sources that have ended.
    pub fn ended(&self) -> impl Iterator<Item = usize> {
        (0..self.has_ended.len()).filter(|&source| self.has_ended[source])
    }
}
