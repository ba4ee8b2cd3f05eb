//! Kernels are assembled here with no device, and naga says what they hold.

mod catalogue;
#[cfg(feature = "jit")]
mod compiled;
mod fusion;
mod golden;
mod radv;
mod shortcuts;
mod translation;
mod workgroup_memory;

use std::sync::Arc;

use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{Expression, Literal, Module};

use super::{LeaseBinding, PlacedPipeline, Target, assemble};
use crate::operator::{Map, Operator, Plan, Shortcuts};
use crate::pipeline::{Chain, Layout, Sizing};
use crate::ring::Geometry;
use crate::{Pipeline, Result, Shape};

#[derive(Clone, Copy, Debug)]
struct Device {
    threads: usize,
    subgroup: usize,
    workgroup_bytes: usize,
    slot_bytes: usize,
    shortcuts: Shortcuts,
    mapped: bool,
}

const GPU: Device = Device {
    threads: 256,
    subgroup: 32,
    workgroup_bytes: 48 << 10,
    slot_bytes: 4096,
    shortcuts: Shortcuts::NONE,
    mapped: true,
};

fn software() -> Device {
    Device { threads: 8, subgroup: 8, shortcuts: Shortcuts::of_software_driver(true), ..GPU }
}

impl Device {
    fn place(self, chains: &[Arc<Chain>]) -> Vec<PlacedPipeline> {
        let sizing = Sizing {
            lanes: 2,
            groups: 2,
            threads: self.threads,
            workgroup_bytes: self.workgroup_bytes,
            slot_bytes: self.slot_bytes,
            has_wide_ring: false,
            cost_limit: None,
            shortcuts: self.shortcuts.for_workgroup(self.threads, self.subgroup),
        };
        let all: Vec<_> = chains.iter().map(|chain| &**chain).collect();
        let lay_out = |chain: &Arc<Chain>| Arc::new(Layout::new(chain, sizing.shared_by(&all, chain)).unwrap());
        let layouts: Vec<_> = chains.iter().map(lay_out).collect();
        let mut geometries: Vec<_> = layouts.iter().map(|layout| layout.geometry(4, 0)).collect();
        Geometry::pack(&mut geometries);
        let mut placed: Vec<PlacedPipeline> = Vec::new();
        for (layout, geometry) in layouts.iter().zip(geometries) {
            let at = placed.last().map_or(0, |earlier| earlier.arena.end);
            placed.push(PlacedPipeline::new(layout, geometry, at, None).unwrap());
        }
        placed
    }

    fn wgsl(self, chains: &[Arc<Chain>]) -> String {
        let placed = self.place(chains);
        let groups = placed[0].geometry.all.lanes.min(2);
        let sealed = self.mapped && !self.shortcuts.unsealed_slots;
        let target = Target { groups, subgroup: self.subgroup, mapped: self.mapped, sealed };
        assemble(&placed, target, LeaseBinding::IMMEDIATE)
    }

    fn compile(self, chains: &[Arc<Chain>]) -> Compiled {
        Compiled::new(&self.wgsl(chains))
    }
}

/// A kernel that naga has found valid.
struct Compiled(Module);

impl Compiled {
    fn new(wgsl: &str) -> Self {
        let module =
            naga::front::wgsl::parse_str(wgsl).unwrap_or_else(|error| panic!("{}", error.emit_to_string(wgsl)));
        Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module).unwrap();
        Self(module)
    }

    fn needs(&self, capability: Capabilities) -> bool {
        Validator::new(ValidationFlags::all(), Capabilities::all() - capability).validate(&self.0).is_err()
    }

    fn has_function(&self, name: &str) -> bool {
        self.0.functions.iter().any(|(_, function)| function.name.as_deref() == Some(name))
    }

    fn constant(&self, name: &str) -> Literal {
        let (_, constant) = self.0.constants.iter().find(|(_, item)| item.name.as_deref() == Some(name)).expect(name);
        match self.0.global_expressions[constant.init] {
            Expression::Literal(value) => value,
            ref other => panic!("{name} is {other:?}"),
        }
    }
}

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

fn workgroup(wgsl: &str) -> Plan {
    Plan::workgroup(wgsl, |load| load.strides(load.records))
}

fn halve() -> Box<dyn Operator> {
    Box::new(Map::new::<f32>("fn map(x: f32) -> f32 { return x / 2.0; }"))
}

/// Each sample less the one before it.
fn difference() -> Box<dyn Operator> {
    let wgsl = "fn process(slot: Slot) -> u32 {
    for (var i = slot.thread; i < slot.records; i += THREADS) {
        output(i, input(i32(i)) - input(i32(i) - 1));
    }
    return slot.records;
}";
    Box::new(Planned(workgroup(wgsl).history(1)))
}

fn chain_of(input: Shape, stages: impl IntoIterator<Item = Box<dyn Operator>>) -> Arc<Chain> {
    stages.into_iter().fold(Pipeline::untyped(input), |builder, stage| builder.stage(stage)).build().unwrap().chain
}

fn chain(stages: impl IntoIterator<Item = Box<dyn Operator>>) -> Arc<Chain> {
    chain_of(Shape::of::<f32>(), stages)
}
