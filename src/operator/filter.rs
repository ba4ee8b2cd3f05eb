//! A user's test of one sample.

use bytemuck::Pod;

use super::{Call, Operator, Plan};
use crate::error::ensure;
use crate::{Element, Record, Result, Shape};

/// Keeps, in order, the samples for which your WGSL `fn keep(x: In) -> bool` is true.
///
/// ```
/// use ringmill::{Pipeline, operator::Filter};
///
/// let odd = Filter::new("fn keep(x: u32) -> bool { return x % 2 == 1; }").twin(|x: u32| x % 2 == 1);
/// let pipeline = Pipeline::<u32, u32>::builder().stage(odd).build()?;
/// assert_eq!(pipeline.evaluate(&[1, 2, 3])?, [1, 3]);
/// # Ok::<(), ringmill::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Filter {
    plan: Plan,
    twin_type: Option<Element>,
}

impl Filter {
    /// A filter over a stream of one channel.
    pub fn new(wgsl: &str) -> Self {
        Self { plan: Plan::filter(wgsl).tunable(), twin_type: None }
    }

    /// The same test in Rust, for the CPU back end. Without the feature `jit`, that needs one.
    pub fn twin<In: Record>(self, keep: impl Fn(In) -> bool + Send + Sync + 'static) -> Self {
        let own = self.twin_with_params(move |x, _| keep(x));
        Self { plan: Plan { is_tunable: false, ..own.plan }, ..own }
    }

    /// Values for `param(i)`; see [`Map::params`](super::Map::params).
    pub fn params<T: Pod>(self, values: &[T]) -> Self {
        Self { plan: self.plan.params(values), ..self }
    }

    /// Like [`Filter::twin`], for a test that also takes the words of the parameters.
    pub fn twin_with_params<In: Record>(self, keep: impl Fn(In, &[u32]) -> bool + Send + Sync + 'static) -> Self {
        let plan = self.plan.tunable().twin(move |call: Call<In, In>| {
            let mut kept = 0;
            for &sample in call.input {
                call.output[kept] = sample;
                kept += usize::from(keep(sample, call.params));
            }
            kept
        });
        Self { plan, twin_type: Some(In::element()) }
    }

    /// The most loop iterations that one sample takes; see [`Plan::cost_per_sample`].
    pub fn cost(self, iterations: u64) -> Self {
        Self { plan: self.plan.cost_per_sample(iterations), ..self }
    }
}

impl Operator for Filter {
    fn name(&self) -> &str {
        "filter"
    }

    fn plan(&self, input: &Shape) -> Result<Plan> {
        let stream = input.element();
        let twin = self.twin_type.as_ref().unwrap_or(stream);
        ensure!(
            twin == stream,
            Pipeline,
            "the Rust twin takes {twin}, but the stream is {stream}: give the closure that type"
        );
        Ok(self.plan.clone())
    }
}
