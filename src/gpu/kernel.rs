//! A pipeline's kernel on a device, with everything bound once so that a lease only has to be recorded.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use wgpu::BufferUsages as Usage;

use super::replay::Replayer;
use super::{Gpu, mapped, placement};
use crate::error::{ensure, error};
use crate::pipeline::Layout;
use crate::ring::geometry::Place;
use crate::ring::{Ends, Geometry, Ring};
use crate::shader::{self, Arena, Variant};
use crate::{Memory, Result};

/// One dispatch's orders. Mirrors `Lease` in orders.wgsl.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Lease {
    number: u32,
    budget: u32,
    poll_cost: u32,
    resident: u32,
    epoch: u32,
    end_cursor: u32,
    end_lane: u32,
    canary: u32,
}

impl Lease {
    /// Leaves room to add a slot's cost without overflow.
    pub const MAX_BUDGET: u32 = u32::MAX / 2;
    /// A loop that the driver has given up on still runs once, so the canary needs more laps than that.
    const CANARY_LAPS: u32 = 2;

    /// Polls the rings until its budget is spent or their epoch changes.
    pub fn resident(epoch: u32, budget: u32, poll_cost: u32) -> Self {
        Self { resident: 1, epoch, budget, poll_cost, canary: Self::CANARY_LAPS, ..Self::default() }
    }

    /// Serves the slots before `end`, and leaves.
    pub fn up_to(end: Place, budget: u32) -> Self {
        Self {
            end_cursor: end.cursor,
            end_lane: end.lane as u32,
            budget,
            poll_cost: 1,
            canary: Self::CANARY_LAPS,
            ..Self::default()
        }
    }
}

/// The device's view of the rings.
pub struct RingBuffers {
    pub inbound: wgpu::Buffer,
    pub outbound: wgpu::Buffer,
    mapped: bool,
}

impl Gpu {
    /// The memory types that a placement means for rings of this size, or why it is not to be had.
    pub fn memory_for(&self, memory: Memory, geometry: &Geometry) -> Result<[usize; 2], String> {
        if !self.can_map() {
            return Err(format!("mapped rings need Vulkan, and this adapter runs on {}", self.info.backend));
        }
        placement::choose(
            &mapped::memory_types(self),
            memory,
            [geometry.inbound_bytes() as u64, geometry.outbound_bytes() as u64],
        )
    }

    fn check_fits(&self, what: &str, bytes: usize) -> Result<()> {
        let limits = self.device.limits();
        let most = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        ensure!(
            bytes as u64 <= most,
            Unsupported,
            "{what} need a buffer of {} MiB, and {} binds at most {} MiB: use fewer lanes, or fewer or smaller slots",
            bytes >> 20,
            self.info.name,
            most >> 20
        );
        Ok(())
    }
}

impl RingBuffers {
    /// Rings that host and device share; see [`Ring::mapped`] for `fenced`.
    pub fn mapped(gpu: &Gpu, geometry: Geometry, memory: Memory, fenced: bool) -> Result<(Self, Ends)> {
        gpu.check_fits("the rings", geometry.inbound_bytes().max(geometry.outbound_bytes()))?;
        let [inbound_type, outbound_type] = gpu
            .memory_for(memory, &geometry)
            .map_err(|why| error!(Unsupported, "`{memory}` memory is not available on {}: {why}", gpu.info.name))?;
        let (inbound, inbound_region) = mapped::allocate(gpu, geometry.inbound_bytes(), inbound_type)?;
        let (outbound, outbound_region) = mapped::allocate(gpu, geometry.outbound_bytes(), outbound_type)?;
        Ok((Self { inbound, outbound, mapped: true }, Ring::mapped(geometry, inbound_region, outbound_region, fenced)))
    }

    /// Device-local twins of rings on the host's heap.
    pub fn copied(gpu: &Gpu, geometry: &Geometry) -> Result<Self> {
        gpu.check_fits("the rings", geometry.inbound_bytes().max(geometry.outbound_bytes()))?;
        let inbound = gpu.buffer(geometry.inbound_bytes(), Usage::STORAGE | Usage::COPY_DST)?;
        let outbound = gpu.buffer(geometry.outbound_bytes(), Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST)?;
        for lane in 0..geometry.lanes {
            gpu.guard(|| {
                gpu.queue.write_buffer(
                    &outbound,
                    geometry.report_at(lane) as u64,
                    bytemuck::bytes_of(&geometry.first_cursor),
                )
            })?;
        }
        Ok(Self { inbound, outbound, mapped: false })
    }
}

pub struct Kernel {
    /// Launches in wgpu's stead, if the kernel is the replayed variant. Dropped before the buffers it uses.
    pub replayer: Option<Replayer>,
    pub rings: RingBuffers,
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    groups: u32,
    leases: u32,
}

impl Kernel {
    pub fn new(gpu: &Gpu, layout: &Layout, geometry: &Geometry, rings: RingBuffers, variant: Variant) -> Result<Self> {
        let arena = Arena::new(layout, geometry.first_cursor)?;
        gpu.check_fits("state and scratch", 4 * arena.words)?;
        let arena_buffer = gpu.buffer(4 * arena.words, Usage::STORAGE | Usage::COPY_DST)?;
        let spent_lease = gpu.buffer(4, Usage::STORAGE)?;
        let spans = [
            (&rings.inbound, 0, geometry.inputs_at()),
            (&rings.inbound, geometry.inputs_at(), geometry.inbound_bytes()),
            (&rings.outbound, 0, geometry.outputs_at()),
            (&rings.outbound, geometry.outputs_at(), geometry.outbound_bytes()),
            (&arena_buffer, 0, 4 * arena.words),
            (&spent_lease, 0, 4),
        ];
        let (bindings, pipeline_layout) = gpu.guard(|| {
            for (at, words) in &arena.initial {
                gpu.queue.write_buffer(&arena_buffer, 4 * *at as u64, bytemuck::cast_slice(words));
            }
            bind(&gpu.device, &spans)
        })?;
        let wgsl = |variant| shader::assemble(layout, geometry, &arena, rings.mapped, variant);
        let (groups, replayed) = (layout.groups as u32, variant == Variant::Replayed);
        let pipeline =
            gpu.compile(&wgsl(if replayed { Variant::Standard } else { variant }), Some(&pipeline_layout))?;
        let replayer = replayed.then(|| Replayer::new(gpu, &wgsl(variant), &spans, groups)).transpose()?;
        let mut kernel = Self { replayer, rings, pipeline, bindings, groups, leases: 0 };
        // Drivers finish compiling at the first dispatch. That should not be the first batch's.
        kernel.time_empty_launch(gpu, geometry)?;
        Ok(kernel)
    }

    /// The round trip of a launch that finds nothing to do. Only for a ring that is still unused.
    pub fn time_empty_launch(&mut self, gpu: &Gpu, geometry: &Geometry) -> Result<Duration> {
        let start = Instant::now();
        gpu.submit(|encoder| self.record(encoder, &[Lease::up_to(geometry.place(0), 0)]))?;
        gpu.finish(None).map(|()| start.elapsed())
    }

    /// Records these leases, to run one after another.
    pub fn record(&mut self, encoder: &mut wgpu::CommandEncoder, leases: &[Lease]) {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        for lease in leases {
            self.leases = self.leases.wrapping_add(1);
            pass.set_immediates(0, bytemuck::bytes_of(&Lease { number: self.leases, ..*lease }));
            pass.dispatch_workgroups(self.groups, 1, 1);
        }
    }
}

/// Binds these byte ranges as storage buffers 0, 1, and so on.
fn bind(device: &wgpu::Device, spans: &[(&wgpu::Buffer, usize, usize)]) -> (wgpu::BindGroup, wgpu::PipelineLayout) {
    let ty = wgpu::BindingType::Buffer {
        ty: wgpu::BufferBindingType::Storage { read_only: false },
        has_dynamic_offset: false,
        min_binding_size: None,
    };
    let slots: Vec<_> = (0..spans.len() as u32)
        .map(|binding| wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None })
        .collect();
    let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &slots });
    let entries = spans.iter().zip(0..).map(|(&(buffer, start, end), binding)| wgpu::BindGroupEntry {
        binding,
        resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer,
            offset: start as u64,
            size: NonZeroU64::new((end - start) as u64),
        }),
    });
    let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &layout,
        entries: &entries.collect::<Vec<_>>(),
    });
    let descriptor = wgpu::PipelineLayoutDescriptor {
        label: None,
        bind_group_layouts: &[Some(&layout)],
        immediate_size: size_of::<Lease>() as u32,
    };
    (bindings, device.create_pipeline_layout(&descriptor))
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    #[test]
    fn a_lease_is_laid_out_alike_in_rust_and_wgsl() {
        let module = naga::front::wgsl::parse_str(include_str!("../../shaders/kernel/orders.wgsl")).unwrap();
        let (_, lease) = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some("Lease")).unwrap();
        let naga::TypeInner::Struct { members, span } = &lease.inner else { panic!("not a struct") };
        macro_rules! offsets {
            ($($field:ident),+) => { [$((stringify!($field), offset_of!(Lease, $field))),+] };
        }
        let in_wgsl: Vec<_> =
            members.iter().map(|member| (member.name.as_deref().unwrap(), member.offset as usize)).collect();
        assert_eq!(in_wgsl, offsets!(number, budget, poll_cost, resident, epoch, end_cursor, end_lane, canary));
        assert_eq!(*span as usize, size_of::<Lease>());
    }
}
