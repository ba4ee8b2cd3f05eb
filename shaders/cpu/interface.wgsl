// The parts of kernel/interface.wgsl that a workgroup of one thread has otherwise. The translator writes the functions that
// reach memory itself. One declaration a line, each before those that it needs.
const THREADS = 1u;
fn post(thread: u32, value: vec4u) { ringmill_posted = value; }
fn peek(thread: u32) -> vec4u { return ringmill_posted; }
var<workgroup> ringmill_posted: vec4u;
fn prefix_sum(thread: u32, value: u32) -> vec2u { return vec2u(0u, value); }
fn ringmill_tile(i: u32) -> vec2f { return ringmill_points[i % RINGMILL_TILE_POINTS]; }
fn set_ringmill_tile(i: u32, value: vec2f) { ringmill_points[i % RINGMILL_TILE_POINTS] = value; }
var<workgroup> ringmill_points: array<vec2f, RINGMILL_TILE_POINTS>;
