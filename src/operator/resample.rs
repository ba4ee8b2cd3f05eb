//! Rational resampling.

use super::fir::filter_plan;
use super::number::{components, require_float};
use super::vector::polyphase::Polyphase;
use super::{Call, Convolution, Operator, Plan, design, greatest_common_divisor};
use crate::error::ensure;
use crate::limits::MAX_RESAMPLE_FACTOR;
use crate::{Result, Shape};

/// The filter's length on each side, in samples at the lower rate, and its window. Both are SciPy's.
const HALF_WIDTH: usize = 10;
const KAISER_BETA: f64 = 5.0;

/// Changes the rate of f32 or complex samples by `up / down`, through a polyphase filter.
///
/// It is SciPy's `resample_poly(x, up, down)`, as long and with the same filter. A stream cannot look
/// ahead, so it comes `ceil(10 × max(up, down) / down)` outputs later.
///
/// ```
/// use ringmill::{Pipeline, operator::Resample};
///
/// let pipeline = Pipeline::<f32, f32>::builder().rate(44_100.0).stage(Resample::new(48_000, 44_100)).build()?;
/// assert_eq!(pipeline.output().rate(), Some(48_000.0));
/// assert_eq!(pipeline.evaluate(&[1.0; 441])?.len(), 480);
/// # Ok::<(), ringmill::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Resample {
    up: usize,
    down: usize,
}

impl Resample {
    /// Yields `up` records for each `down`. Only their ratio matters.
    pub fn new(up: usize, down: usize) -> Self {
        Self { up, down }
    }
}

/// The filter at `up` times the input's rate, padded to a whole delay in outputs and to whole steps of the WGSL.
fn filter(up: usize, down: usize) -> Vec<f32> {
    let half = if up == down { 0 } else { HALF_WIDTH * up.max(down) };
    let mut taps = vec![0.0; half.next_multiple_of(down) - half];
    taps.extend(
        design::low_pass(half, 0.5 / up.max(down) as f64, KAISER_BETA).iter().map(|tap| (tap * up as f64) as f32),
    );
    taps.resize(taps.len().next_multiple_of(4 * up), 0.0);
    taps
}

impl Operator for Resample {
    fn name(&self) -> &str {
        "resample"
    }

    fn plan(&self, input: &Shape) -> Result<Plan> {
        require_float(input)?;
        let common = greatest_common_divisor(self.up as u64, self.down as u64).max(1) as usize;
        let up = self.up / common;
        let down = self.down / common;
        ensure!(
            up.min(down) > 0 && up.max(down) <= MAX_RESAMPLE_FACTOR,
            Pipeline,
            "in lowest terms, `up` and `down` must be from 1 to {MAX_RESAMPLE_FACTOR}, not {up} and {down}: \
             choose a simpler ratio, or resample in two stages"
        );
        let filter = filter(up, down);
        let taps = filter.len() / up;
        let components = components(input);
        let polyphase = Polyphase::new(&filter, up, down, components, false).expect("the taps are about 1 at most");
        filter_plan(Convolution::new(up, down, taps, input))
            .params(&filter)
            .settings(&[up as u32, down as u32])
            .twin(move |call| resample(up, down, components, call))
            .vector_twin(move |set, call: Call<f32, f32>| polyphase.run(set, call.due, call.input, call.output))
    }
}

fn resample(up: usize, down: usize, channels: usize, call: Call<f32, f32>) -> usize {
    let filter: &[f32] = bytemuck::cast_slice(call.params);
    for (i, output) in call.output.iter_mut().enumerate() {
        let tick = call.due + i / channels * down;
        let branch = filter[tick % up..].iter().step_by(up);
        let samples = call.input[tick / up * channels + i % channels..].iter().step_by(channels);
        *output = branch.rev().zip(samples).fold(0.0, |sum, (tap, sample)| sum + tap * sample);
    }
    call.output.len() / channels
}
