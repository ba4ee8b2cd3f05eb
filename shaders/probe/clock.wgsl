// WGSL has no clock. Where the device has one, each call of `read_clock` is replaced in the SPIR-V by
// OpReadClockKHR; elsewhere the time stands still.

const SUBGROUP_SCOPE = 3u;

fn read_clock(scope: u32) -> vec2u { return vec2u(); }

fn clock() -> u32 { return read_clock(SUBGROUP_SCOPE).x; }
