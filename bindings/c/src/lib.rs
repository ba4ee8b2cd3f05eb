//! Ringmill for C. The comments on what is exported become those of `include/ringmill.h`.
//!
//! Each `unsafe` function relies on the rules of that header: a pointer is null, or valid for what its comment says.

#![allow(non_camel_case_types, reason = "these are the names in the header")]

mod arguments;
mod engine;
mod settings;
mod side;
mod status;

// The header lists the calls in this order, and the blank lines keep rustfmt from sorting them.
mod open;

mod stream;

mod graph;

mod control;
