//! Compiled WGSL against Rust, against itself at other widths, and against an adapter.

mod builtins;
mod limits;
mod numbers;
mod programs;
mod random;
mod streams;

use super::compile_for;
use super::emit::MAX_VECTORS;
use crate::operator::{Map, Operator, Plan};
use crate::pipeline::{Pipeline, Stage};
use crate::{Backend, Options, Record, Result, Shape};

/// One sample at a time, and as many as there can be.
const WIDTHS: [usize; 2] = [0, MAX_VECTORS];

/// An operator that is nothing but its plan.
struct Planned(Plan);

impl Operator for Planned {
    fn name(&self) -> &str {
        "planned"
    }

    fn plan(&self, _: &Shape) -> Result<Plan> {
        Ok(self.0.clone())
    }
}

fn alone<In: Record, Out: Record>(operator: impl Operator + 'static) -> Pipeline<In, Out> {
    Pipeline::builder().stage(operator).build().unwrap_or_else(|error| panic!("{error}"))
}

fn workgroup(wgsl: &str) -> Plan {
    Plan::workgroup(wgsl, |load| 16 * load.records as u64 + 64)
}

/// A pipeline of one map, compiled for so many vectors.
fn compiled<In: Record, Out: Record>(wgsl: &str, vectors: usize) -> Pipeline<In, Out> {
    let pipeline = alone(Map::new::<Out>(wgsl));
    let stage: &Stage = &pipeline.chain.stages[0];
    assert!(stage.compiled.set(compile_for(stage, vectors)).is_ok());
    pipeline
}

fn mapped<In: Record, Out: Record>(wgsl: &str, vectors: usize, input: &[In]) -> Vec<Out> {
    compiled(wgsl, vectors).evaluate(input).unwrap_or_else(|error| panic!("{error}\n{wgsl}"))
}

fn on_adapter<In: Record, Out: Record>(map: Map, input: &[In]) -> Vec<Out> {
    Options::new().backend(Backend::Gpu).open(&alone(map)).unwrap().process(input).unwrap()
}

#[test]
fn a_stage_is_compiled_once_when_the_cpu_needs_it_and_freed_with_its_pipeline() {
    let pipeline = alone::<u32, u32>(Map::new::<u32>("fn map(x: u32) -> u32 { return x + 1u; }"));
    assert!(pipeline.chain.stages[0].compiled.get().is_none());
    let twin = || pipeline.chain.twins("").unwrap().remove(0).run;
    let [first, second] =
        std::thread::scope(|scope| [scope.spawn(twin), scope.spawn(twin)].map(|thread| thread.join().unwrap()));
    assert!(std::sync::Arc::ptr_eq(&first, &second));
    let code = std::sync::Arc::downgrade(&first);
    drop((first, second));
    assert!(code.upgrade().is_some());
    drop(pipeline);
    assert!(code.upgrade().is_none());
}

#[test]
fn a_rust_twin_is_run_instead() {
    let pipeline = alone::<u32, u32>(Map::new::<u32>("fn map(x: u32) -> u32 { return 1u; }").twin(|_: u32| 2u32));
    assert_eq!(pipeline.evaluate(&[0]).unwrap(), [2]);
    assert!(pipeline.chain.stages[0].compiled.get().is_none());
}

#[test]
#[ignore = "needs an adapter"]
fn a_stage_that_only_an_adapter_runs_is_not_compiled() {
    let pipeline = alone::<u32, u32>(Map::new::<u32>("fn map(x: u32) -> u32 { return x + 1u; }"));
    assert_eq!(Options::new().backend(Backend::Gpu).open(&pipeline).unwrap().process(&[1]).unwrap(), [2]);
    assert!(pipeline.chain.stages[0].compiled.get().is_none());
}
