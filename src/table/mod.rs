//! Streams of rows.

mod batch;
mod column;
mod schema;

pub use batch::Batch;
pub use column::{Column, Value};
#[allow(unused_imports)]
pub(crate) use column::{Texts, Values};
pub use schema::{Field, Schema, Type};
