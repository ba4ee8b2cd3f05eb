// Points in the workgroup memory that all stages share.

// Points a power of two apart would otherwise share a bank.
fn scrambled(i: u32) -> u32 { return i ^ (((i >> 4u) ^ (i >> 8u)) & 15u); }

fn get_point(i: u32) -> vec2f { return ringmill_tile(scrambled(i)); }
fn put_point(i: u32, z: vec2f) { set_ringmill_tile(scrambled(i), z); }
fn share_points() { workgroupBarrier(); }
