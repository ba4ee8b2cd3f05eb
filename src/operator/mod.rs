//! The built-in operators, and the trait that they and yours implement.
//!
//! An operator is WGSL with no bindings of its own, plus an optional Rust *twin* that says what it
//! means and serves the CPU back end. With the feature `jit`, that compiles the WGSL of a stage that has none.
//! [`Map`] and [`Filter`] take a single WGSL function. For
//! anything else, implement [`Operator`] and return a [`Plan`].

mod band;
mod call;
mod channelize;
mod convert;
mod convolution;
mod cost;
mod crc32;
mod design;
mod filter;
mod fir;
mod fm_demod;
mod frames;
pub(crate) mod gather;
mod gather_plan;
mod iir;
mod level;
mod load;
mod magnitude;
mod map;
mod matrix;
mod mel;
mod merge;
mod number;
pub(crate) mod plan;
mod products;
mod rate;
mod reduce;
mod resample;
mod scan;
mod shift;
mod shortcuts;
mod spectrum;
pub(crate) mod summaries;
mod tile;
pub(crate) mod vector;

pub use band::Band;
pub use call::Call;
pub(crate) use call::map_into;
pub(crate) use call::{Marks, RawCall, Twin};
pub use channelize::Channelize;
pub use convert::Convert;
pub(crate) use convolution::Convolution;
pub use crc32::Crc32;
pub use filter::Filter;
pub use fir::Fir;
pub use fm_demod::FmDemod;
pub(crate) use frames::{Frames, Transform};
pub use iir::Iir;
pub use load::Load;
pub use magnitude::Magnitude;
pub use map::Map;
pub use matrix::Matrix;
pub use mel::Mel;
pub use merge::Merge;
pub(crate) use merge::Merger;
pub(crate) use number::{TEAM_WGSL, prefix_cost};
pub use plan::Plan;
pub(crate) use rate::{Rate, greatest_common_divisor};
pub use reduce::Reduce;
pub use resample::Resample;
pub use scan::Scan;
pub use shift::Shift;
pub(crate) use shortcuts::Shortcuts;
pub use spectrum::{Fft, Ifft, Spectrum, Window};
pub(crate) use tile::Tile;

use crate::{Result, Shape};

/// One stage of a pipeline.
///
/// This one adds each sample to the one before it:
///
/// ```
/// use ringmill::operator::{Call, Operator, Plan};
/// use ringmill::{Pipeline, Result, Shape};
///
/// struct Pairs;
///
/// const WGSL: &str = "
///     fn process(slot: Slot) -> u32 {
///         for (var i = slot.thread; i < slot.records * CHANNELS; i += THREADS) {
///             output(i, input(i32(i)) + input(i32(i) - i32(CHANNELS)));
///         }
///         return slot.records;
///     }";
///
/// impl Operator for Pairs {
///     fn name(&self) -> &str {
///         "pairs"
///     }
///
///     fn plan(&self, input: &Shape) -> Result<Plan> {
///         let channels = input.channels();
///         let plan = Plan::workgroup(WGSL, move |load| load.strides(load.records * channels));
///         Ok(plan.history(1).twin(move |call: Call<u32, u32>| {
///             for i in 0..call.records * channels {
///                 call.output[i] = call.input[channels + i] + call.input[i];
///             }
///             call.records
///         }))
///     }
/// }
///
/// let pipeline = Pipeline::<u32, u32>::builder().stage(Pairs).build()?;
/// assert_eq!(pipeline.evaluate(&[1, 2, 3])?, [1, 3, 5]);
/// # Ok::<(), ringmill::Error>(())
/// ```
pub trait Operator {
    /// What error messages call this stage.
    fn name(&self) -> &str;

    /// How to run on a stream of this shape, or why that cannot be done.
    fn plan(&self, input: &Shape) -> Result<Plan>;
}

impl<T: Operator + ?Sized> Operator for Box<T> {
    fn name(&self) -> &str {
        (**self).name()
    }

    fn plan(&self, input: &Shape) -> Result<Plan> {
        (**self).plan(input)
    }
}
