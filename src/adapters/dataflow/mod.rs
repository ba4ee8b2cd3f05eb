//! Operators for [Timely Dataflow](timely), which give each worker an engine of its own.
//!
//! ```
//! use ringmill::dataflow::Process;
//! use ringmill::{Engine, Pipeline, operator::Scan};
//! use timely::dataflow::operators::capture::Extract;
//! use timely::dataflow::operators::vec::{Map, ToStream};
//! use timely::dataflow::operators::Capture;
//!
//! let engine = Engine::open(&Pipeline::<u32, u32>::builder().stage(Scan::new()).build()?)?;
//! let engine = std::sync::Mutex::new(engine);
//! let sums = timely::example(move |scope| {
//!     let batches = [vec![1, 2], vec![3]].to_stream(scope);
//!     batches.process(engine.into_inner().unwrap()).map(|result| result.unwrap()).capture()
//! });
//! assert_eq!(sums.extract(), [(0, vec![vec![1, 3], vec![6]])]);
//! # Ok::<(), ringmill::Error>(())
//! ```
//!
//! [`Process`] runs a pipeline, and [`Rows`] runs a query and exchanges rows by key. [`query_sources`] runs one that joins
//! several streams. `docs/dataflow.md` has the rules.

mod exchange;
mod operator;
mod pipeline;
mod query;
mod sources;

pub use pipeline::Process;
pub use query::{Rows, query_sources};
