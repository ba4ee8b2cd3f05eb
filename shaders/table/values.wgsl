// Integers and states of SQL values. Every integer is an i64 here. param(0) is zero.

const IS_NULL = 1u;

fn or_else(own: u32, other: u32) -> u32 { return select(own, other, own == 0u); }
fn fault_of(own: u32) -> u32 { return select(own, 0u, own == IS_NULL); }
fn truth(holds: bool) -> i64 { return select(0li, 1li, holds); }

fn join(low: u32, high: u32) -> i64 { return bitcast<i64>((u64(high) << 32u) | u64(low)); }
fn low_word(x: i64) -> u32 { return u32(bitcast<u64>(x) & 0xfffffffflu); }
fn high_word(x: i64) -> u32 { return u32(bitcast<u64>(x) >> 32u); }

// Hides a result from the optimiser, which would otherwise fuse it into the next and round differently.
fn opaque_f32(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ param(0u)); }

// Shader compilers may assume that no value is NaN, so floats are compared through their bits.
fn rank_f32(x: f32) -> i64 {
    let magnitude = bitcast<i32>(x) & 0x7fffffff;
    return i64(select(select(magnitude, -magnitude, bitcast<i32>(x) < 0), 0x7fc00000, magnitude > 0x7f800000));
}

fn is_least_integer(x: i64) -> bool { return x == join(0u, 0x80000000u); }
fn sum_overflows(a: i64, b: i64) -> bool { return ((a ^ (a + b)) & (b ^ (a + b))) < 0li; }
fn difference_overflows(a: i64, b: i64) -> bool { return ((a ^ b) & (a ^ (a - b))) < 0li; }
fn cannot_divide(a: i64, b: i64) -> bool { return b == 0li || (b == -1li && is_least_integer(a)); }
fn quotient(a: i64, b: i64) -> i64 { return a / select(b, 1li, cannot_divide(a, b)); }
fn product_overflows(a: i64, b: i64) -> bool { return b != 0li && (cannot_divide(a * b, b) || quotient(a * b, b) != a); }

fn floor_quotient(a: i64, b: i64) -> i64 {
    let towards_zero = quotient(a, b);
    return towards_zero - truth(towards_zero * b > a);
}

// Mirrors `mix` in index.rs.
fn mix(hash: u32, word: u32) -> u32 {
    let product = (hash ^ word) * 0x9e3779b1u;
    let spread = (product ^ (product >> 15u)) * 0x85ebca6bu;
    return (spread << 16u) | (spread >> 16u);
}

fn mix_wide(hash: u32, x: i64) -> u32 { return mix(mix(hash, low_word(x)), high_word(x)); }
fn key_at(column: u32, row: u32) -> i64 { return join(param(column + 3u * row), param(column + 3u * row + 1u)); }
