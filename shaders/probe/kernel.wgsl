// What the four data-intensive kernels share. A workgroup takes one tile of 4 KiB, and neighbouring
// invocations move neighbouring bytes, so that every transfer over the bus is a full one.

const THREADS = 64u;
// In vectors of four words.
const TILE = 256u;

@group(0) @binding(0) var<storage, read_write> output: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> input: array<vec4u>;

var<workgroup> tile: array<vec4u, TILE>;
var<workgroup> partials: array<u32, THREADS>;

fn load_tile(group: u32, thread: u32) {
    for (var at = thread; at < TILE; at += THREADS) {
        tile[at] = input[group * TILE + at];
    }
    workgroupBarrier();
}

// Leaves in `partials` the running sum of the tile, up to the end of each invocation's 64 bytes.
fn sum_tile(thread: u32) {
    let own = 4u * thread;
    var sum = dot(tile[own] + tile[own + 1u] + tile[own + 2u] + tile[own + 3u], vec4u(1u));
    partials[thread] = sum;
    for (var back = 1u; back < THREADS; back *= 2u) {
        workgroupBarrier();
        if thread >= back { sum += partials[thread - back]; }
        workgroupBarrier();
        partials[thread] = sum;
    }
    workgroupBarrier();
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    process(group.x, thread);
}
