//! The pipelines that the harness measures.

use std::path::Path;

use super::graphs;
use super::queries::{self, Standard};
use super::results::Unit;
use crate::error::error;
use crate::io::Format;
use crate::io::pipeline_file::PipelineFile;
use crate::operator::{Call, Fir, Map, Operator, Plan, Spectrum};
use crate::pipeline::Chain;
#[cfg(feature = "workloads")]
use crate::workloads::suite::{self, Case};
use crate::{Element, Graph, Pipeline, Result, Shape};

const BUILT_IN: [(&str, &str); 4] = [
    ("scale", "x*2+1 over u32"),
    ("mix", "rounds of xorshift on each u32; --work is their number"),
    ("fir", "63 taps over f32"),
    ("spectrum", "power spectra of f32, in frames of 1,024"),
];
pub const NEEDS_BARE_SAMPLES: &str = "the harness makes its own samples, so --input-format names their type and not a file's: give one such as i16 or cu8";
const SEED: u64 = 1;
const FIR_TAPS: usize = 63;
const SPECTRUM_POINTS: usize = 1024;

pub struct Workload {
    pub name: String,
    /// Rounds of arithmetic on each word, where the workload has that setting.
    pub work: Option<u32>,
    /// What an application's `--size` is.
    pub size: Option<usize>,
    pub pipeline: Pipeline<u8, u8>,
    /// The bytes of an input record as it is stored, which are fewer than the pipeline's if its format is converted.
    pub stored_record_bytes: usize,
    /// The graph of a file, if the pipeline is what crosses the rings for several sources or outputs.
    pub graph: Option<Graph>,
    /// The query, if the pipeline is only the first kernel of one.
    pub standard: Option<Standard>,
    #[cfg(feature = "workloads")]
    pub case: Option<Case>,
}

/// Every workload's name, and a line about it.
pub fn list() -> Vec<(&'static str, String)> {
    let plain = BUILT_IN.into_iter().chain(queries::list()).map(|(name, about)| (name, about.into()));
    #[cfg(feature = "workloads")]
    let plain = plain.chain(suite::applications().map(|each| {
        (each.name, format!("{}; --size is its {} [default: {}]", each.summary, each.size_of, each.default_size))
    }));
    plain.collect()
}

pub fn is_float(element: &Element) -> bool {
    matches!(element, Element::F32 | Element::Complex)
}

/// Whether a batch's result depends on nothing but that batch.
pub fn is_memoryless(chain: &Chain) -> bool {
    chain.stages.iter().all(|stage| {
        stage.plan.state.is_empty() && stage.plan.history == 0 && stage.plan.merge.is_none() && !stage.is_positioned()
    })
}

impl Workload {
    pub fn new(name: &str, pipeline: Pipeline<u8, u8>) -> Self {
        Self {
            name: name.into(),
            work: None,
            size: None,
            stored_record_bytes: pipeline.input().record_bytes(),
            pipeline,
            graph: None,
            standard: None,
            #[cfg(feature = "workloads")]
            case: None,
        }
    }

    #[cfg(feature = "workloads")]
    pub fn of_case(name: &str, size: usize, case: Case) -> Self {
        let pipeline = case.pipeline.clone();
        Self { size: Some(size), case: Some(case), ..Self::new(name, pipeline) }
    }

    /// A built-in workload, for each amount of `work` or each of the `sizes` if it has that setting, or a file fed
    /// with `input`.
    #[cfg_attr(not(feature = "workloads"), expect(unused_variables))]
    pub fn named(name: &str, work: &[u32], sizes: &[usize], input: Format) -> Result<Vec<Self>> {
        let with = |work, pipeline| Self { work, ..Self::new(name, pipeline) };
        let standards = Standard::named(name)?;
        if !standards.is_empty() {
            return standards.into_iter().map(Self::of_query).collect();
        }
        #[cfg(feature = "workloads")]
        if let Some(application) = suite::applications().find(|application| application.name == name) {
            let sizes = if sizes.is_empty() { &[application.default_size] } else { sizes };
            return sizes.iter().map(|&size| Ok(Self::of_case(name, size, application.case(size)?))).collect();
        }
        let words = || Pipeline::untyped(Shape::of::<u32>());
        let pipeline = match name {
            "scale" => {
                let scale = Map::new::<u32>(include_str!("../../../shaders/workload/scale.wgsl"));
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
            _ if name.ends_with(".toml") || Path::new(name).is_file() => return Ok(vec![Self::of_file(name, input)?]),
            _ => {
                return Err(error!(
                    Options,
                    "there is no workload {name:?}: choose from {}, or name a pipeline file",
                    list().into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(", ")
                ));
            }
        };
        Ok(vec![with(None, pipeline)])
    }

    fn of_query(standard: Standard) -> Result<Self> {
        let kernel = Self::new(standard.name, standard.query.pipeline()?);
        Ok(Self { standard: Some(standard), ..kernel })
    }

    fn of_file(name: &str, input: Format) -> Result<Self> {
        let (element, coding) = input.headerless().ok_or_else(|| error!(Options, "{NEEDS_BARE_SAMPLES}"))?;
        let file = PipelineFile::read(name.as_ref())?;
        let shapes: Vec<_> = file.sources().iter().map(|(_, declared)| declared.shape(element.clone())).collect();
        let graph = file.graph(&shapes, &file.default_outputs())?;
        let stored_bytes = |(shape, records): (&Shape, &usize)| {
            let components = if *shape.element() == Element::Complex { 2 } else { 1 };
            records * shape.channels() * components * coding.bytes()
        };
        let stored_record_bytes = shapes.iter().zip(graph.step_records()).map(stored_bytes).sum();
        let workload = Self::new(name, graph.fused.clone());
        Ok(Self { stored_record_bytes, graph: graph.pipeline().is_none().then_some(graph), ..workload })
    }

    pub fn unit(&self) -> Unit {
        if self.standard.is_some() {
            Unit::Rows
        } else if self.is_application() || self.graph.as_ref().is_some_and(|graph| graph.sources().len() > 1) {
            Unit::Records
        } else {
            Unit::Samples
        }
    }

    pub fn is_application(&self) -> bool {
        self.size.is_some()
    }

    /// The batch size that it is measured at, if it has one of its own.
    pub fn usual_bytes(&self) -> Option<usize> {
        #[cfg(feature = "workloads")]
        if let Some(case) = &self.case {
            return Some(case.batch_records * self.pipeline.input().record_bytes());
        }
        Some(self.standard.as_ref()?.usual_rows()? * self.pipeline.input().record_bytes())
    }

    /// The same records every time: an application's own, or else noise.
    pub fn generate(&self, records: usize) -> Vec<u8> {
        #[cfg(feature = "workloads")]
        if let Some(case) = &self.case {
            return case.generate(records, SEED);
        }
        let mut rng = fastrand::Rng::with_seed(SEED);
        let mut noise = |element: &Element, bytes: usize| -> Vec<u8> {
            if is_float(element) {
                (0..bytes / 4).flat_map(|_| (2.0 * rng.f32() - 1.0).to_ne_bytes()).collect()
            } else {
                (0..bytes).map(|_| rng.u8(..)).collect()
            }
        };
        let input = self.pipeline.input();
        match &self.graph {
            Some(graph) => graphs::interleaved(graph, records, noise),
            None => noise(input.element(), records * input.record_bytes()),
        }
    }

    /// Whether a batch's result depends on nothing but that batch.
    pub fn is_memoryless(&self) -> bool {
        self.standard.is_none() && is_memoryless(&self.pipeline.chain)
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
        let plan = Plan::map(include_str!("../../../shaders/workload/mix.wgsl"));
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
