//! Ringmill for C.
