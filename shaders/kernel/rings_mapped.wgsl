// Rings that the host works on during a dispatch: no access may be cached or optimised away.

@group(0) @binding(0) @coherent @volatile var<storage, read_write> doorbells: array<vec4u>;
@group(0) @binding(1) @coherent @volatile var<storage, read_write> inputs: array<RingVector>;
@group(0) @binding(2) @coherent @volatile var<storage, read_write> reports: array<u32>;
@group(0) @binding(3) @coherent var<storage, read_write> outputs: array<RingVector>;
