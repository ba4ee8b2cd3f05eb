//! Summaries that an aggregate defines for itself.

use std::any::Any;
use std::hash::{Hash, Hasher};

use super::ScalarRef;
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::table::program::Vector;

/// A summary of bounded size, kept on the host.
///
/// How a group's rows are cut up, and in which order the pieces arrive, depends on the batches and the back end. So a
/// sketch must come out the same, down to what it saves, for any order of adding and merging.
pub trait Sketch: Any + Send + Sync {
    /// Takes a value that this many rows have.
    fn add(&mut self, value: ScalarRef, rows: u64);

    /// `other` is a sketch of the same type.
    fn merge(&mut self, other: &dyn Any);

    /// Appends exactly one result. The sketch has had at least one value.
    fn read(&self, results: &mut Vector);

    fn copy(&self) -> Box<dyn Sketch>;

    /// The memory that it takes now.
    fn bytes(&self) -> usize;

    /// Every later release has to be able to load this.
    fn save(&self, encoder: &mut Encoder);

    /// Fills a sketch that is new.
    fn load(&mut self, decoder: &mut Decoder) -> Result<()>;
}

#[derive(Debug)]
pub struct SketchKind {
    /// Stands for it in snapshots: a word in brackets that no other kind has.
    pub tag: &'static str,
    pub most_bytes: usize,
    pub new: fn() -> Box<dyn Sketch>,
}

impl PartialEq for SketchKind {
    fn eq(&self, other: &Self) -> bool {
        self.tag == other.tag
    }
}

impl Eq for SketchKind {}

impl Hash for SketchKind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.tag.hash(state);
    }
}
