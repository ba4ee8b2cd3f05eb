//! The harness: measures the modes beside honest baselines, and says which wins.

pub mod compare;
pub mod contenders;
pub mod drive;
#[cfg(feature = "workloads")]
pub mod features;
mod floor;
mod graphs;
pub mod machine;
mod overlap;
pub mod payloads;
pub mod phases;
pub mod queries;
pub mod rate_search;
mod replay;
pub mod report;
pub mod results;
pub mod schedule;
pub mod subject;
pub mod sweep;
pub mod switch;
pub mod tally;
pub mod units;
pub mod verdict;
pub mod verifier;
pub mod workload;

pub use crate::io::interrupt::is_interrupted;
