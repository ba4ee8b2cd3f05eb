// What a stage's WGSL may use, for a workgroup of one thread. One declaration a line, each before those that it needs.
const THREADS = 1u;
const RINGMILL_REUSED_LOADS = false;
const UNFINISHED = 0xffffffffu;
struct Slot { thread: u32, records: u32, phase: u32, due: u32, round: u32, ends_batch: bool, ends_stream: bool }
fn post(thread: u32, value: vec4u) { ringmill_posted = value; }
fn peek(thread: u32) -> vec4u { return ringmill_posted; }
var<workgroup> ringmill_posted: vec4u;
fn team_sum(thread: u32, value: vec4f, width: u32) -> vec4f { return value; }
fn prefix_sum(thread: u32, value: u32) -> vec2u { return vec2u(0u, value); }
fn ringmill_tile(i: u32) -> vec2f { return ringmill_points[i % RINGMILL_TILE_POINTS]; }
fn set_ringmill_tile(i: u32, value: vec2f) { ringmill_points[i % RINGMILL_TILE_POINTS] = value; }
var<workgroup> ringmill_points: array<vec2f, RINGMILL_TILE_POINTS>;
const RINGMILL_TILE_POINTS = 2048u;

// The translator writes these itself.
fn param(i: u32) -> u32 { return 0u; }
fn input(i: i32) -> In { return In(); }
fn input_word(i: i32) -> u32 { return 0u; }
fn output(i: u32, value: Out) {}
fn state(i: u32) -> u32 { return 0u; }
fn set_state(i: u32, value: u32) {}
fn scratch(i: u32) -> u32 { return 0u; }
fn set_scratch(i: u32, value: u32) {}
fn atomic_load(i: u32) -> u32 { return 0u; }
fn atomic_store(i: u32, value: u32) {}
fn atomic_add(i: u32, value: u32) -> u32 { return 0u; }
fn atomic_min(i: u32, value: u32) -> u32 { return 0u; }
fn atomic_max(i: u32, value: u32) -> u32 { return 0u; }
fn atomic_and(i: u32, value: u32) -> u32 { return 0u; }
fn atomic_or(i: u32, value: u32) -> u32 { return 0u; }
fn stream_position() -> vec2u { return vec2u(); }
fn ringmill_param_count() -> u32 { return 1u; }
