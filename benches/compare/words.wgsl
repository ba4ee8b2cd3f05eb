// The plain peer's buffers, as anyone would declare them.

@group(0) @binding(0) var<storage> input: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> output: array<vec4u>;

fn load(at: u32) -> vec4u { return input[at]; }
fn store(at: u32, words: vec4u) { output[at] = words; }
