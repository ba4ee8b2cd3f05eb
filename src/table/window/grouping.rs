//! What a window groups its rows by, and what it computes of each group.

use super::aggregation::Aggregation;
use super::grid::Grid;

/// The window that a segment's rows go into. The segment's outputs are the keys, then the aggregation's operands,
/// then, for windows of time, the event time.
#[derive(Clone)]
pub struct Grouping {
    /// Absent from a statement.
    pub stage: Option<usize>,
    pub grid: Grid,
    /// For sessions, the grid tumbles by their gap, and the aggregation is [`Aggregation::with_span`].
    pub is_session: bool,
    /// Whether each key is text; any other is an integer.
    pub keys: Vec<bool>,
    pub aggregation: Aggregation,
    pub max_groups: usize,
}
