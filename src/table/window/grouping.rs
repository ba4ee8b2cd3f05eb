//! What a window groups its rows by, and what it computes of each group.

use super::grid::Grid;
use super::summary::{Finalizer, Fold};
use crate::table::Type;

/// The window that a segment's rows go into. The segment's outputs are the keys, then what each fold takes,
/// then, for windows of time, the event time.
#[derive(Clone)]
pub struct Grouping {
    /// Absent from a statement.
    pub stage: Option<usize>,
    pub grid: Grid,
    /// Whether each key is text; any other is an integer.
    pub keys: Vec<bool>,
    pub folds: Vec<Fold>,
    pub finalizers: Vec<(Finalizer, usize, Type)>,
    pub max_groups: usize,
}
