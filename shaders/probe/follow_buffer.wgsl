// A plain load, through every cache.

@group(0) @binding(1) var<storage, read_write> chain: array<u32>;

fn follow(at: u32) -> u32 { return chain[at]; }
