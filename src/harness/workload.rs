//! The pipelines that the harness measures.

use std::path::Path;

use super::queries::{self, Standard};
use crate::error::error;
use crate::io::pipeline_file::PipelineFile;
use crate::operator::{Call, Fir, Map, Operator, Plan, Spectrum};
use crate::{Element, Pipeline, Result, Shape};

pub const BUILT_IN: [&str; 4] = ["scale", "mix", "fir", "spectrum"];
const FIR_TAPS: usize = 63;
const SPECTRUM_POINTS: usize = 1024;

pub struct Workload {
    pub name: String,
    /// Rounds of arithmetic on each word, where the workload has that setting.
    pub work: Option<u32>,
    pub pipeline: Pipeline<u8, u8>,
    /// The query, if the pipeline is only the kernel of one.
    pub standard: Option<Standard>,
}

impl Workload {
    /// A built-in workload, for each amount of `work` if it has that setting, or a file fed with `input`.
    pub fn named(name: &str, work: &[u32], input: &Element) -> Result<Vec<Self>> {
        let with = |work, pipeline| Self { name: name.into(), work, pipeline, standard: None };
        if let Some(standard) = Standard::named(name)? {
            let kernel = with(None, standard.query.pipeline()?);
            return Ok(vec![Self { standard: Some(standard), ..kernel }]);
        }
        let words = || Pipeline::untyped(Shape::of::<u32>());
        let pipeline = match name {
            "scale" => {
                let scale = Map::new::<u32>(include_str!("../../shaders/workload/scale.wgsl"));
                words().stage(scale.twin(|x: u32| x.wrapping_mul(2).wrapping_add(1))).build()?
            }
            "mix" => {
                return work
                    .iter()
                    .map(|&rounds| Ok(with(Some(rounds), words().stage(Mix { rounds }).build()?)))
                    .collect();
            }
            "fir" => Pipeline::untyped(Shape::of::<f32>()).stage(Fir::new(low_pass(FIR_TAPS, 0.1))).build()?,
            "spectrum" => Pipeline::untyped(Shape::of::<f32>()).stage(Spectrum::new(SPECTRUM_POINTS)).build()?,
            _ if name.ends_with(".toml") || Path::new(name).is_file() => {
                let mut file = PipelineFile::read(name.as_ref())?;
                file.build(file.input.shape(input.clone()))?
            }
            _ => {
                return Err(error!(
                    Options,
                    "there is no workload {name:?}: choose from {}, or name a pipeline file",
                    [&BUILT_IN[..], &queries::NAMES].concat().join(", ")
                ));
            }
        };
        Ok(vec![with(None, pipeline)])
    }

    /// Whether a batch's result depends on nothing but that batch.
    pub fn is_memoryless(&self) -> bool {
        self.standard.is_none() && self.pipeline.chain.is_memoryless()
    }
}

/// A Hann-windowed sinc with its cutoff at this share of the sample rate.
pub fn low_pass(taps: usize, cutoff: f64) -> Vec<f32> {
    use std::f64::consts::{PI, TAU};

    let tap = |i: usize| {
        let t = i as f64 - (taps - 1) as f64 / 2.0;
        let sinc = if t == 0.0 { 2.0 * cutoff } else { (TAU * cutoff * t).sin() / (PI * t) };
        (sinc * (0.5 + 0.5 * (TAU * t / (taps + 1) as f64).cos())) as f32
    };
    (0..taps).map(tap).collect()
}

struct Mix {
    rounds: u32,
}

impl Operator for Mix {
    fn name(&self) -> &str {
        "mix"
    }

    fn plan(&self, _: &Shape) -> Result<Plan> {
        let plan = Plan::map(include_str!("../../shaders/workload/mix.wgsl"));
        Ok(plan.params(&[self.rounds]).cost_per_sample(self.rounds.into()).twin(mix))
    }
}

/// Round by round over a block, so that the CPU baseline gets vector code as the shader does.
fn mix(call: Call<u32, u32>) -> usize {
    const BLOCK: usize = 256;
    call.output.copy_from_slice(call.input);
    for block in call.output.chunks_mut(BLOCK) {
        for _ in 0..call.params[0] {
            for x in &mut *block {
                *x ^= *x << 13;
                *x ^= *x >> 17;
                *x ^= *x << 5;
            }
        }
    }
    call.records
}
