//! The operators for Timely Dataflow.

mod cluster;
mod operators;
mod statements;
mod workers;
