// The sum of each quarter of a tile.

fn process(group: u32, thread: u32) {
    load_tile(group, thread);
    sum_tile(thread);
    if thread == 0u {
        let ends = vec4u(partials[15], partials[31], partials[47], partials[63]);
        output[group] = ends - vec4u(0u, ends.xyz);
    }
}
