// Points in workgroup memory.

var<workgroup> tile: array<vec2f, SIDE * POINTS>;

// Points a power of two apart would otherwise share a bank.
fn scrambled(i: u32) -> u32 { return i ^ (((i >> 4u) ^ (i >> 8u)) & 15u); }

fn get_point(i: u32) -> vec2f { return tile[scrambled(i)]; }
fn put_point(i: u32, z: vec2f) { tile[scrambled(i)] = z; }
fn share_points() { workgroupBarrier(); }
