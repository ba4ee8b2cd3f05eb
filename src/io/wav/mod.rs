//! WAV headers. Written here because streams need what WAV crates leave out: lengths that are unknown
//! or wrong, RF64, and samples that are read in bulk.

mod begun;
mod read;
mod write;

pub use begun::Begun;
pub use read::{MAGICS, Riff, Trailer, read_header};
pub use write::Layout;

const PCM: u16 = 1;
const FLOAT: u16 = 3;
const A_LAW: u16 = 6;
const MU_LAW: u16 = 7;
const EXTENSIBLE: u16 = 0xfffe;

/// A chunk's name and its length.
const CHUNK_HEADER_BYTES: usize = 8;
