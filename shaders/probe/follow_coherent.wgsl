// A load as the rings make it, which passes by any cache that is private to a compute unit.

@group(0) @binding(1) @coherent @volatile var<storage, read_write> chain: array<u32>;

fn follow(at: u32) -> u32 { return chain[at]; }
