// The running sum within each tile.

fn process(group: u32, thread: u32) {
    load_tile(group, thread);
    sum_tile(thread);
    var before = 0u;
    if thread > 0u { before = partials[thread - 1u]; }
    for (var at = 4u * thread; at < 4u * thread + 4u; at++) {
        let v = tile[at];
        let sums = before + vec4u(v.x, v.x + v.y, v.x + v.y + v.z, v.x + v.y + v.z + v.w);
        tile[at] = sums;
        before = sums.w;
    }
    workgroupBarrier();
    for (var at = thread; at < TILE; at += THREADS) {
        output[group * TILE + at] = tile[at];
    }
}
