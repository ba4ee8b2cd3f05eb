//! One value for each group of records.

use super::number::{Number, TOTAL_WGSL, components, number_wgsl, with_number};
use super::summaries::Summaries;
use super::vector::{sums, vectorized};
use super::{Call, Load, Operator, Plan, TEAM_WGSL, prefix_cost};
use crate::error::ensure;
use crate::limits::MAX_GROUP;
use crate::{Element, Result, Shape};

/// Smaller groups do not repay the work of joining a vector's lanes.
const LEAST_VECTOR_GROUP: usize = 32;

/// The sum, minimum or maximum of each channel over each `size` records. The last group may be short.
///
/// Integer sums wrap, and a NaN makes its group's minimum and maximum NaN.
///
/// ```
/// use ringmill::{Pipeline, operator::Reduce};
///
/// let pipeline = Pipeline::<i32, i32>::builder().stage(Reduce::max(2)).build()?;
/// assert_eq!(pipeline.evaluate(&[1, 5, -3, -4, 7])?, [5, -3, 7]);
/// # Ok::<(), ringmill::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Reduce {
    size: usize,
    how: How,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum How {
    Sum,
    Min,
    Max,
}

impl Reduce {
    /// Each group's sum.
    pub fn sum(size: usize) -> Self {
        Self { size, how: How::Sum }
    }

    /// Each group's least value.
    pub fn min(size: usize) -> Self {
        Self { size, how: How::Min }
    }

    /// Each group's greatest value.
    pub fn max(size: usize) -> Self {
        Self { size, how: How::Max }
    }

    /// The bits of the value that changes no result.
    fn neutral(&self, element: &Element) -> u32 {
        let (least, greatest) = match element {
            Element::F32 => (f32::NEG_INFINITY.to_bits(), f32::INFINITY.to_bits()),
            Element::I16 | Element::I32 => (i32::MIN as u32, i32::MAX as u32),
            _ => (0, u32::MAX),
        };
        match self.how {
            How::Sum => 0,
            How::Min => greatest,
            How::Max => least,
        }
    }

    fn run<T: Number>(&self, call: Call<T, T>) -> usize {
        let (filled, open) = call.state.split_last_mut().expect("the plan has state");
        let open: &mut [[u32; 2]] = bytemuck::cast_slice_mut(open);
        let channels = open.len();
        let mut finished = 0;
        for (channel, saved) in open.iter_mut().enumerate() {
            let mut total = T::load(*saved);
            let mut count = *filled as usize;
            finished = 0;
            for &sample in call.input.iter().skip(channel).step_by(channels) {
                total = if count == 0 { sample.widen() } else { self.fold(total, sample) };
                count += 1;
                if count == self.size {
                    call.output[finished * channels + channel] = T::narrow(total);
                    (finished, count) = (finished + 1, 0);
                }
            }
            if call.ends_stream && count > 0 {
                call.output[finished * channels + channel] = T::narrow(total);
                finished += 1;
            }
            *saved = T::save(total);
        }
        *filled = ((*filled as usize + call.records) % self.size) as u32;
        finished
    }

    fn fold<T: Number>(&self, total: T::Total, sample: T) -> T::Total {
        match self.how {
            How::Sum => T::add(total, sample),
            How::Min => lesser(T::narrow(total), sample).widen(),
            How::Max => greater(T::narrow(total), sample).widen(),
        }
    }

    /// Like `run`, but it folds each group's records side by side.
    #[inline(always)]
    fn run_in_vectors<T: Number>(&self, call: Call<T, T>) -> usize {
        let (filled, open) = call.state.split_last_mut().expect("the plan has state");
        let open: &mut [[u32; 2]] = bytemuck::cast_slice_mut(open);
        let channels = open.len();
        let mut rest = call.input;
        let mut finished = 0;
        while !rest.is_empty() {
            let records = (self.size - *filled as usize).min(rest.len() / channels);
            let samples = rest.split_off(..records * channels).expect("it is no longer than the rest");
            let is_first = *filled == 0;
            let is_last = *filled as usize + records == self.size;
            let mut merge = |channel: usize, part: T::Total| {
                let total = match self.how {
                    _ if is_first => part,
                    How::Sum => T::join(T::load(open[channel]), part),
                    How::Min | How::Max => self.fold(T::load(open[channel]), T::narrow(part)),
                };
                if is_last {
                    call.output[finished * channels + channel] = T::narrow(total);
                } else {
                    open[channel] = T::save(total);
                }
            };
            match self.how {
                How::Sum => sums::fold(samples, channels, T::widen, T::join, merge),
                How::Min => sums::fold(samples, channels, |x| x, lesser, |channel, x: T| merge(channel, x.widen())),
                How::Max => sums::fold(samples, channels, |x| x, greater, |channel, x: T| merge(channel, x.widen())),
            }
            *filled = if is_last { 0 } else { *filled + records as u32 };
            finished += usize::from(is_last);
        }
        finished
    }
}

#[inline(always)]
fn is_nan<T: Number>(sample: T) -> bool {
    sample.partial_cmp(&sample).is_none()
}

#[inline(always)]
fn lesser<T: Number>(least: T, sample: T) -> T {
    if is_nan(sample) | (sample < least) { sample } else { least }
}

#[inline(always)]
fn greater<T: Number>(greatest: T, sample: T) -> T {
    if is_nan(sample) | (sample > greatest) { sample } else { greatest }
}

impl Operator for Reduce {
    fn name(&self) -> &str {
        "reduce"
    }

    fn plan(&self, input: &Shape) -> Result<Plan> {
        let size = self.size;
        let channels = input.channels();
        let element = input.element();
        check_group(size)?;
        ensure!(
            self.how == How::Sum || *element != Element::Complex,
            Pipeline,
            "complex samples have no order: put a `magnitude` before it"
        );
        let pairs = 2 * components(input);
        let wgsl = [
            &*format!("const FILLED_AT = {pairs}u;\nconst GREATEST = {};\n", self.how == How::Max),
            include_str!("../../shaders/operator/reduce.wgsl"),
            match self.how {
                How::Sum => include_str!("../../shaders/operator/reduce_sum.wgsl"),
                How::Min | How::Max => include_str!("../../shaders/operator/reduce_extreme.wgsl"),
            },
            TEAM_WGSL,
            TOTAL_WGSL,
            number_wgsl(element)?,
        ];
        let summaries = format!(
            "const IS_SUM = {};\n{}",
            self.how == How::Sum,
            include_str!("../../shaders/operator/reduce_summaries.wgsl")
        );
        let plan = Plan::workgroup(&wgsl.concat(), move |load| group_cost(load, load.records, size, channels, 0))
            .output(input.slowed(size))
            .yields_groups(1, size)
            .params(&[0, size as u32, self.neutral(element)])
            .settings(&[size as u32, self.how as u32])
            .state(&vec![0u32; pairs + 1])
            .summaries(Summaries::of_pairs(&summaries, input, 0));
        let plain = self.clone();
        let reduce = self.clone();
        let has_small_groups = size * components(input) < LEAST_VECTOR_GROUP;
        with_number!(element, T => plan.twin(move |call: Call<T, T>| plain.run(call)).vector_twin(
            move |set, call: Call<T, T>| {
                if has_small_groups || call.ends_stream {
                    reduce.run(call)
                } else {
                    vectorized!(set, _ => reduce.run_in_vectors(call))
                }
            }
        ))
    }
}

pub(super) fn check_group(size: usize) -> Result<()> {
    ensure!((1..=MAX_GROUP).contains(&size), Pipeline, "`size` must be from 1 to {MAX_GROUP}, not {size}");
    Ok(())
}

/// The cost of giving each channel of each group that `items` touch to a team, plus `per_pass`.
pub(super) fn group_cost(load: Load, items: usize, size: usize, channels: usize, per_pass: u64) -> u64 {
    let jobs = (items / size + 2) * channels;
    // Rounding team widths and passes can leave up to half of the threads idle.
    let folding = 2 * load.strides(jobs * size.min(items));
    folding + load.strides(jobs) * (4 + prefix_cost(load) + per_pass)
}
