// What a stage's WGSL may use, with empty bodies: a stage is checked alone against these, so it can
// name nothing else in the kernel. stage.wgsl has the real ones. One declaration a line.
// The CPU back end takes from here all that cpu/interface.wgsl does not declare.
const THREADS = 64u;
const RINGMILL_REUSED_LOADS = false;
const RINGMILL_TILE_POINTS = 2048u;
const UNFINISHED = 0xffffffffu;
struct Slot { thread: u32, records: u32, phase: u32, due: u32, round: u32, ends_batch: bool, ends_stream: bool }
fn param(i: u32) -> u32 { return 0u; }
fn input(i: i32) -> In { return In(); }
fn input_word(i: i32) -> u32 { return 0u; }
fn output(i: u32, value: Out) {}
fn state(i: u32) -> u32 { return 0u; }
fn set_state(i: u32, value: u32) {}
fn scratch(i: u32) -> u32 { return 0u; }
fn set_scratch(i: u32, value: u32) {}
fn post(thread: u32, value: vec4u) {}
fn peek(thread: u32) -> vec4u { return vec4u(); }
fn team_sum(thread: u32, value: vec4f, width: u32) -> vec4f { return value; }
fn prefix_sum(thread: u32, value: u32) -> vec2u { return vec2u(); }
fn atomic_load(i: u32) -> u32 { return 0u; }
fn atomic_store(i: u32, value: u32) {}
fn atomic_add(i: u32, value: u32) -> u32 { return 0u; }
fn atomic_min(i: u32, value: u32) -> u32 { return 0u; }
fn atomic_max(i: u32, value: u32) -> u32 { return 0u; }
fn atomic_and(i: u32, value: u32) -> u32 { return 0u; }
fn atomic_or(i: u32, value: u32) -> u32 { return 0u; }
fn stream_position() -> vec2u { return vec2u(); }
fn ringmill_tile(i: u32) -> vec2f { return vec2f(); }
fn set_ringmill_tile(i: u32, value: vec2f) {}
fn ringmill_param_count() -> u32 { return 1u; }
