//! A user's function of one sample.

use bytemuck::Pod;

use super::{Call, Operator, Plan};
use crate::error::ensure;
use crate::{Element, Record, Result, Shape};

/// Applies your WGSL `fn map(x: In) -> Out` to every sample.
///
/// ```
/// use ringmill::{Pipeline, operator::Map};
///
/// let halve = Map::new::<f32>("fn map(x: u32) -> f32 { return f32(x) / 2.0; }").twin(|x: u32| x as f32 / 2.0);
/// let pipeline = Pipeline::<u32, f32>::builder().stage(halve).build()?;
/// assert_eq!(pipeline.evaluate(&[1, 4])?, [0.5, 2.0]);
/// # Ok::<(), ringmill::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Map {
    plan: Plan,
    output: Element,
    twin_types: Option<[Element; 2]>,
}

impl Map {
    /// A map whose results are of type `Out`.
    pub fn new<Out: Record>(wgsl: &str) -> Self {
        Self::to(Out::element(), wgsl)
    }

    /// A map whose result type is known only at run time.
    pub fn to(output: Element, wgsl: &str) -> Self {
        Self { plan: Plan::map(wgsl).tunable(), output, twin_types: None }
    }

    /// The same function in Rust, for the CPU back end. Without the feature `jit`, that needs one.
    pub fn twin<In: Record, Out: Record>(self, map: impl Fn(In) -> Out + Send + Sync + 'static) -> Self {
        let own = self.twin_with_params(move |x, _| map(x));
        Self { plan: Plan { is_tunable: false, ..own.plan }, ..own }
    }

    /// Values that the WGSL gets a word at a time from `param(i)`. In a
    /// [live stage](crate::PipelineBuilder::live_stage) they can change while the stream runs.
    pub fn params<T: Pod>(self, values: &[T]) -> Self {
        Self { plan: self.plan.params(values), ..self }
    }

    /// Like [`Map::twin`], for a function that also takes the words of the parameters.
    pub fn twin_with_params<In: Record, Out: Record>(
        self,
        map: impl Fn(In, &[u32]) -> Out + Send + Sync + 'static,
    ) -> Self {
        let plan = self.plan.tunable().twin(move |call: Call<In, Out>| {
            let params = call.params;
            call.map(|x| map(x, params))
        });
        Self { plan, twin_types: Some([In::element(), Out::element()]), ..self }
    }

    /// The most loop iterations that one sample takes; see [`Plan::cost_per_sample`].
    pub fn cost(self, iterations: u64) -> Self {
        Self { plan: self.plan.cost_per_sample(iterations), ..self }
    }
}

impl Operator for Map {
    fn name(&self) -> &str {
        "map"
    }

    fn plan(&self, input: &Shape) -> Result<Plan> {
        if let Some([from, to]) = &self.twin_types {
            ensure!(
                (from, to) == (input.element(), &self.output),
                Pipeline,
                "the Rust twin maps {from} to {to}, but the stage maps {} to {}: give the closure those types",
                input.element(),
                self.output
            );
        }
        Ok(self.plan.clone().output(input.with_element(self.output.clone())))
    }
}
