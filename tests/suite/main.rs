//! Tests through the public API and the command. Those that need an adapter are `#[ignore]`d, so that
//! plain `cargo test` shows them as skipped; `scripts/test` runs them.

#[macro_use]
mod setups;

mod adapters;
mod api;
mod backends;
mod channels;
#[cfg(feature = "cli")]
mod command;
mod cpu_threads;
mod custom_operators;
#[cfg(feature = "timely")]
mod dataflow;
mod faults;
mod graphs;
mod iir_gain;
mod layering;
mod lifetimes;
mod like;
mod live_stages;
mod long_chains;
#[cfg(feature = "wgpu")]
mod on_device;
mod pipeline_errors;
mod radio_operators;
mod random_graphs;
mod random_pipelines;
mod reference;
mod shared_kernel;
mod signal_operators;
mod snapshots;
mod spectrum;
mod stagewise;
mod steady_state;
mod switching;
#[cfg(feature = "table")]
mod table;
mod transforms;
mod waiting;
mod width;
#[cfg(feature = "workloads")]
mod workloads;
