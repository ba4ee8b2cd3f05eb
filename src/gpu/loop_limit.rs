//! Detects a driver that silently ends loops, as Mesa 22's software one does after 65,535 iterations.

use wgpu::BufferUsages as Usage;

use super::Gpu;
use crate::Result;
use crate::error::error;

/// Well past the known limit, and about a millisecond. The kernel's canary catches a higher one.
const LAPS: u32 = 1 << 18;

pub fn detect(gpu: &Gpu) -> Result<Option<u32>> {
    let pipeline = gpu.compile(include_str!("../../shaders/kernel/loop_limit.wgsl"), None)?;
    let words = gpu.buffer(8, Usage::STORAGE | Usage::COPY_DST | Usage::COPY_SRC)?;
    let readback = gpu.buffer(8, Usage::MAP_READ | Usage::COPY_DST)?;
    gpu.submit(|encoder| {
        gpu.queue.write_buffer(&words, 0, bytemuck::bytes_of(&LAPS));
        let entries = [wgpu::BindGroupEntry { binding: 0, resource: words.as_entire_binding() }];
        let layout = pipeline.get_bind_group_layout(0);
        let bindings = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &layout,
            entries: &entries,
        });
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        drop(pass);
        encoder.copy_buffer_to_buffer(&words, 0, &readback, 0, 8);
        encoder.map_buffer_on_submit(&readback, wgpu::MapMode::Read, .., drop);
    })?;
    gpu.finish(None)?;
    let view =
        readback.get_mapped_range(..).map_err(|cause| error!(Device, "cannot read from {}: {cause}", gpu.info.name))?;
    let laps: u32 = bytemuck::pod_read_unaligned(&view[..4]);
    Ok((laps < LAPS).then_some(laps))
}
