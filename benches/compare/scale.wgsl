// The plain peer's `x*2+1`. WIDTH is generated.

@compute @workgroup_size(WIDTH)
fn main(@builtin(global_invocation_id) id: vec3u) {
    store(id.x, load(id.x) * 2u + 1u);
}
