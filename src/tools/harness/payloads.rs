//! Seeded batches, and the results that they must give.

use bytemuck::Pod;

use super::graphs;
use super::subject::ROTATION;
use super::workload::{Workload, is_float, is_memoryless};
use crate::error::ensure;
use crate::pipeline::Stage;
use crate::pipeline::wgsl::names;
use crate::{Element, Evaluator, Memory, Mode, Options, Result};

/// For floats, as a share of the batch's largest result: WGSL and Rust round differently.
const TOLERANCE: f64 = 1e-3;

pub struct Payloads<'a> {
    workload: &'a Workload,
    pub batches: Vec<Vec<u8>>,
    /// The results of the stream's first batches.
    expected: Vec<Vec<u8>>,
    /// Whether a batch's result depends on that batch alone, so that every one can be checked.
    is_memoryless: bool,
}

impl<'a> Payloads<'a> {
    /// The records in a batch of at most `bytes`.
    pub fn records(workload: &Workload, bytes: usize) -> Result<usize> {
        let record_bytes = workload.pipeline.input().record_bytes();
        ensure!(
            bytes >= record_bytes,
            Options,
            "a batch of {bytes} bytes is smaller than one record of {}, which has {record_bytes}: raise --batch-bytes",
            workload.name
        );
        Ok(bytes / record_bytes)
    }

    /// The reference is the twins. WGSL that cannot be compiled for the CPU is held to plain copies on the same device.
    pub fn new(workload: &'a Workload, bytes: usize, device: &Options) -> Result<Self> {
        if workload.standard.is_some() {
            // A query's subject makes its own rows, and is audited at the end.
            let batches = vec![Vec::new(); ROTATION];
            return Ok(Self { workload, batches, expected: Vec::new(), is_memoryless: false });
        }
        let pipeline = &workload.pipeline;
        let stream = workload.generate(ROTATION * Self::records(workload, bytes)?);
        let batches: Vec<Vec<u8>> = stream.chunks(stream.len() / ROTATION).map(Vec::from).collect();
        let mut expected = vec![Vec::new(); ROTATION];
        let mut pairs = batches.iter().zip(&mut expected);
        match pipeline.evaluator() {
            Ok(mut twins) => pairs.try_for_each(|(batch, result)| twins.process(batch, result))?,
            Err(no_twin) if no_twin.stage().is_some() => {
                let mut plain = device.clone().mode(Mode::PerBatch).memory(Memory::Copy).open(pipeline).map_err(
                    |error| match error.kind() {
                        crate::ErrorKind::Options => no_twin,
                        _ => error,
                    },
                )?;
                pairs.try_for_each(|(batch, result)| plain.process_into(batch, result))?;
            }
            Err(error) => return Err(error),
        }
        Ok(Self { workload, batches, expected, is_memoryless: is_memoryless(&pipeline.chain) })
    }

    /// Fresh twins, for an application with state. Its agreement is known to hold however long the stream is.
    pub fn follower(&self) -> Result<Option<Evaluator<u8, u8>>> {
        (self.workload.is_application() && !self.is_memoryless).then(|| self.workload.pipeline.evaluator()).transpose()
    }

    pub fn batch(&self, index: u64) -> &[u8] {
        &self.batches[index as usize % ROTATION]
    }

    /// Whether this is the right result for the stream's batch with this index, if that is known.
    pub fn check(&self, index: u64, result: &[u8]) -> Option<bool> {
        let expected = self.expected.get(index as usize % ROTATION)?;
        (self.is_memoryless || index < ROTATION as u64).then(|| self.agrees(result, expected))
    }

    pub fn agrees(&self, result: &[u8], expected: &[u8]) -> bool {
        #[cfg(feature = "workloads")]
        if let Some(case) = &self.workload.case {
            return case.agrees(result, expected);
        }
        let pipeline = &self.workload.pipeline;
        let rounds = pipeline.chain.stages.iter().any(may_round);
        let agrees = |element: &Element, result: &[u8], expected: &[u8]| {
            result == expected || (rounds && is_close(element, result, expected))
        };
        match &self.workload.graph {
            Some(graph) => result == expected || graphs::outputs_agree(graph, result, expected, agrees),
            None => agrees(pipeline.output().element(), result, expected),
        }
    }
}

/// A user's WGSL may make its integers from floats, which the CPU and a device compute differently.
fn may_round(stage: &Stage) -> bool {
    let has_floats = || is_float(stage.input.element()) || names::find(&stage.plan.wgsl, "f32").is_some();
    is_float(stage.output.element()) || (stage.plan.twin.is_none() && has_floats())
}

/// Floats that differ at all may be rounded to integers that differ by one.
fn is_close(element: &Element, result: &[u8], expected: &[u8]) -> bool {
    fn numbers<T: Pod + Into<f64>>(bytes: &[u8]) -> Vec<f64> {
        bytes.chunks_exact(size_of::<T>()).map(|bytes| bytemuck::pod_read_unaligned::<T>(bytes).into()).collect()
    }
    type Read = fn(&[u8]) -> Vec<f64>;
    let (read, step): (Read, _) = match element {
        Element::F32 | Element::Complex => (numbers::<f32>, 0.0),
        Element::U8 => (numbers::<u8>, 1.0),
        Element::I16 => (numbers::<i16>, 1.0),
        Element::I32 => (numbers::<i32>, 1.0),
        Element::U32 => (numbers::<u32>, 1.0),
        Element::Composite(_) => return false,
    };
    let result = read(result);
    let expected = read(expected);
    let largest = expected.iter().filter(|x| x.is_finite()).fold(0f64, |largest, x| largest.max(x.abs()));
    let is_near =
        |(a, b): (&f64, &f64)| (a - b).abs() <= (TOLERANCE * largest).max(step) || a == b || (a.is_nan() && b.is_nan());
    result.len() == expected.len() && result.iter().zip(&expected).all(is_near)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::operator::{Convert, Fir, Map};
    use crate::{Pipeline, Shape};

    #[test]
    fn integers_may_be_one_apart_only_if_they_were_rounded_from_computed_floats() {
        let agrees = |filters: bool, result: [i16; 2]| {
            let stages = Pipeline::untyped(Shape::of::<f32>());
            let stages = if filters { stages.stage(Fir::new([0.3, 0.7])) } else { stages };
            let workload = Workload::new("test", stages.stage(Convert::to(Element::I16)).build().unwrap());
            let payloads = Payloads::new(&workload, 64, &Options::new()).unwrap();
            payloads.agrees(bytemuck::cast_slice(&result), bytemuck::cast_slice(&[100i16, -7]))
        };
        assert!(agrees(true, [101, -8]) && agrees(false, [100, -7]));
        assert!(!agrees(true, [102, -7]) && !agrees(false, [101, -7]));
    }

    #[test]
    fn wgsl_with_no_twin_is_its_own_reference() {
        for (result, may_differ) in [("2u * x", false), ("u32(sqrt(f32(x)))", true)] {
            let map = Map::new::<u32>(&format!("fn map(x: u32) -> u32 {{ return {result}; }}"));
            let workload = Workload::new("test", Pipeline::untyped(Shape::of::<u32>()).stage(map).build().unwrap());
            let payloads = Payloads::new(&workload, 64, &Options::new()).unwrap();
            let mut result = workload.pipeline.evaluate(payloads.batch(0)).unwrap();
            assert_eq!(payloads.check(0, &result), Some(true));
            result[0] ^= 1;
            assert_eq!(payloads.check(0, &result), Some(may_differ));
            result[3] ^= 0x80;
            assert_eq!(payloads.check(0, &result), Some(false));
        }
    }
}
