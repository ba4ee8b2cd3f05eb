// Rounds of xorshift: arithmetic that no compiler can shorten. The parameter is their number.

fn map(seed: u32) -> u32 {
    var x = seed;
    for (var left = param(0u); left > 0u; left--) {
        x ^= x << 13u;
        x ^= x >> 17u;
        x ^= x << 5u;
    }
    return x;
}
