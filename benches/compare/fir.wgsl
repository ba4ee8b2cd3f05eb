// The plain peer's FIR: four outputs a thread, after 64 samples of history. WIDTH is generated, and so is
// `filtered`, which calls `slide` for each four taps, written out as constants.

fn slide(taps: vec4f, newer: vec4f, older: vec4f) -> vec4f {
    return taps.x * newer + taps.y * vec4f(older.w, newer.xyz) + taps.z * vec4f(older.zw, newer.xy) + taps.w * vec4f(older.yzw, newer.x);
}

@compute @workgroup_size(WIDTH)
fn main(@builtin(global_invocation_id) id: vec3u) {
    store(id.x, bitcast<vec4u>(filtered(id.x + 16u)));
}
