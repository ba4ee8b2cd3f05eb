//! Everything that speaks wgpu or Vulkan. None of their types leaves the back end.

pub mod adapter;
#[cfg(feature = "cli")]
mod clock;
mod device;
mod kernel;
#[cfg(feature = "cli")]
pub mod lab;
mod loop_limit;
pub mod mapped;
pub mod placement;
mod replay;
pub mod self_test;

pub use device::{Gpu, driver};
pub use kernel::{Kernel, Lease, RingBuffers};
