//! Small pieces of WGSL text that the generators share.

use crate::table::window::Fold;

pub fn list(items: impl Iterator<Item = String>, separator: &str) -> String {
    items.collect::<Vec<_>>().join(separator)
}

/// The suffix of a fold's functions in folds.wgsl.
pub fn name(fold: Fold) -> String {
    format!("{fold:?}").to_lowercase().replace("sum", "_sum").replace("row", "_row")
}
