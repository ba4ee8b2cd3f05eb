//! Joins on the host.
//!
//! Each side's rows lie in a `Store`, which chains them by key. A `Matcher` has both stores, collects the pairs that
//! rows find there, and turns them into results. The two steps differ in when a row looks for its pairs: an
//! [`OrderedJoin`] takes the rows of both sides in the order of time, and a [`TableJoin`] takes all of one side first.

mod matcher;
mod ordered;
mod pairs;
mod store;
mod table;

pub use ordered::{FOREVER, OrderedJoin};
pub use pairs::Join;
pub use table::TableJoin;

pub const LEFT: usize = 0;
pub const RIGHT: usize = 1;
