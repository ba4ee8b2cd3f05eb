// The plain peer's buffers in 64-bit halves, which a software driver moves faster.

@group(0) @binding(0) var<storage> input: array<vec2<u64>>;
@group(0) @binding(1) var<storage, read_write> output: array<vec2<u64>>;

fn load(at: u32) -> vec4u {
    let halves = input[at];
    return vec4u(vec2u(halves), vec2u(halves >> vec2u(32u))).xzyw;
}

fn store(at: u32, words: vec4u) { output[at] = vec2<u64>(words.xz) | (vec2<u64>(words.yw) << vec2u(32u)); }
