// Adds the two halves of each tile.

fn process(group: u32, thread: u32) {
    for (var at = thread; at < TILE / 2u; at += THREADS) {
        output[group * TILE / 2u + at] = input[group * TILE + at] + input[group * TILE + TILE / 2u + at];
    }
}
