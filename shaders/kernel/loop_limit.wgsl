// Counts to the number in the buffer, and leaves there how far the driver let it get.

@group(0) @binding(0) var<storage, read_write> words: array<u32, 2>;

@compute @workgroup_size(1)
fn main() {
    let bound = words[0];
    var laps = 0u;
    var noise = 1u;
    // `noise` keeps a compiler from replacing the loop by its result.
    for (; laps < bound; laps++) {
        noise = noise * noise + laps;
    }
    words = array(laps, noise);
}
