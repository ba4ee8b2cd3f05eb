// Rings that are copied in before a dispatch and out after it.

@group(0) @binding(0) var<storage, read_write> doorbells: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> inputs: array<RingVector>;
@group(0) @binding(2) var<storage, read_write> reports: array<u32>;
@group(0) @binding(3) var<storage, read_write> outputs: array<RingVector>;
