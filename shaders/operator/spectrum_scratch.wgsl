// Points in device memory, for a frame too long for workgroup memory.

fn get_point(i: u32) -> vec2f { return bitcast<vec2f>(vec2u(scratch(2u * i), scratch(2u * i + 1u))); }

fn put_point(i: u32, z: vec2f) {
    set_scratch(2u * i, bitcast<u32>(z.x));
    set_scratch(2u * i + 1u, bitcast<u32>(z.y));
}

fn share_points() { storageBarrier(); }
