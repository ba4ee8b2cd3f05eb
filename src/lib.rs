//! GPU stream processing without a launch per batch.
//!
//! A producer writes batches into rings that the GPU can see. A kernel that stays resident polls them,
//! or one launch serves each batch; the [`Mode`] can change while the stream runs. Every batch comes
//! back as one result, in order.
//!
//! ```
//! use ringmill::operator::{Convert, Fir};
//! use ringmill::{Engine, Pipeline};
//!
//! let pipeline = Pipeline::<i16, f32>::builder().stage(Convert::new::<f32>()).stage(Fir::new([0.5, 0.5])).build()?;
//! let (mut producer, mut consumer) = Engine::open(&pipeline)?.split();
//! let source = std::thread::spawn(move || producer.push(&[2, 4, 6]));
//! assert_eq!(consumer.pull()?, Some(vec![1.0, 3.0, 5.0]));
//! assert_eq!(consumer.pull()?, None);
//! source.join().unwrap()?;
//! # Ok::<(), ringmill::Error>(())
//! ```
//!
//! Start at [`Pipeline`] and [`Engine`], or at [`Graph`] for stages that branch and join.
//! [`Options`] chooses the device, and [`operator`] has the stages.

pub mod adapters;
mod backend;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod embed;
mod engine;
mod error;
#[cfg(feature = "cli")]
mod io;
mod limits;
pub mod operator;
mod pipeline;
mod record;
mod ring;
#[cfg(feature = "table")]
#[cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "some items serve only the command"))]
pub mod table;
#[cfg(feature = "cli")]
mod tools;
#[cfg(feature = "workloads")]
pub mod workloads;

// These two live with the adapters. A re-export would give each of their items a second public path.
#[cfg(feature = "timely")]
#[path = "adapters/dataflow/mod.rs"]
pub mod dataflow;
#[cfg(feature = "wgpu")]
#[path = "adapters/on_device.rs"]
pub mod on_device;

pub use backend::choice::{Backend, GpuKind, Memory, Mode, Preference, Recovery};
pub use backend::profile::Profile;
pub use backend::{Info, Recovered};
pub use engine::{
    Chunk, Consumer, Control, Decision, Engine, GraphEngine, Options, Pipelines, Producer, Pushed, Received,
    Reservation, Snapshot, Stats,
};
pub use error::{Error, ErrorKind, Result};
pub use pipeline::{Evaluator, Graph, GraphBuilder, Node, Outputs, Pipeline, PipelineBuilder};
pub use record::{Complex, Composite, Element, Record, Shape};

/// The README's example runs as a test.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
