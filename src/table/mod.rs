//! Streams of rows, through a statement of [SQL](Query::sql) or through stages: filters, look-ups, windows and joins.
//!
//! ```
//! use std::time::Duration;
//!
//! use ringmill::Options;
//! use ringmill::table::{Batch, Column, Query, Schema, Type, Value, Window};
//!
//! let schema = Schema::new([("ts", Type::Timestamp), ("sensor", Type::String), ("watts", Type::F32)]);
//! let query = Query::builder(&schema)
//!     .time("ts")
//!     .filter("watts > 0")
//!     .window(Window::time(Duration::from_secs(60)).by(["sensor"]).select(["avg(watts) AS mean"]))
//!     .build()?;
//!
//! let (times, sensors) = (Column::timestamps(vec![0, 1, 2]), Column::from(vec!["a", "a", "b"]));
//! let rows = Batch::new(&schema, [times, sensors, Column::from(vec![1.0f32, 2.0, -1.0])])?;
//! let results = query.open(&Options::new())?.collect([rows])?;
//! assert_eq!(results.row(0)[2..], [Value::String("a"), Value::F64(1.5)]);
//! # Ok::<(), ringmill::Error>(())
//! ```
//!
//! The stages up to the first window, and that window's grouping, are one kernel. The host judges lateness,
//! codes text, merges the kernel's partial results and runs the stages after the window. `docs/tables.md` has the rules.

#[cfg(feature = "arrow")]
pub(crate) mod arrow;
mod batch;
mod builder;
mod bytes;
mod chain;
mod column;
mod compile;
mod declaration;
mod distinct;
mod explanation;
mod kernel;
mod program;
mod query;
mod relation;
mod schema;
mod scope;
mod segment;
mod source;
mod sql;
mod stage;
mod statement;
mod step;
mod stream;
mod texts;
mod validity;
mod window;

pub use batch::Batch;
pub use builder::{QueryBuilder, SqlBuilder};
pub(crate) use column::Values;
pub use column::{Column, Value};
pub use query::Query;
pub use schema::{Field, Schema, Type};
pub use source::Source;
pub use stage::{Lookup, Window};
#[cfg(test)]
pub(crate) use step::window_join::samples::join_kernels;
pub(crate) use stream::{Arrivals, ReferenceStream, SenderClocks, SenderId};
pub use stream::{BadRow, Counts, Event, Snapshot, Stream};
pub(crate) use texts::Texts;
pub(crate) use window::OpenWindows;
