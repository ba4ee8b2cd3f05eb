//! WGSL's rules for integers and conversions, at their edges.

use super::*;

const EDGES: [u32; 14] =
    [0, 1, 2, 7, 31, 32, 33, 100, 0x1234_5678, 0x7fff_ffff, 0x8000_0000, 0x8000_0001, u32::MAX - 6, u32::MAX];

/// An expression of the `u32`s `a` and `b`, which are also the `i32`s `i` and `j`, and what it must give.
type Rule = (&'static str, fn(u32, u32) -> u32);

fn check(prelude: &str, rules: &[Rule], words: &[u32]) {
    let pairs: Vec<[u32; 2]> = words.iter().flat_map(|&a| words.iter().map(move |&b| [a, b])).collect();
    let stores: String =
        rules.iter().enumerate().map(|(at, (wgsl, _))| format!("out[{at}] = u32({wgsl});\n")).collect();
    let wgsl = format!(
        "{prelude}
        fn map(x: In) -> Out {{ let a = x[0]; let b = x[1]; let i = i32(a); let j = i32(b); var out: Out; {stores} return out; }}"
    );
    for vectors in WIDTHS {
        for (&[a, b], results) in pairs.iter().zip(mapped::<_, [u32; 20]>(&wgsl, vectors, &pairs)) {
            for ((wgsl, rule), result) in rules.iter().zip(results) {
                assert_eq!(result, rule(a, b), "{wgsl} of {a:#x} and {b:#x}, with {vectors} vectors");
            }
        }
    }
}

#[test]
fn division_never_traps() {
    let rules: [Rule; 14] = [
        ("a / b", |a, b| a.checked_div(b).unwrap_or(a)),
        ("a % b", |a, b| a.checked_rem(b).unwrap_or(0)),
        ("i / j", |a, b| (a as i32).checked_div(b as i32).map_or(a, |quotient| quotient as u32)),
        ("i % j", |a, b| (a as i32).checked_rem(b as i32).unwrap_or(0) as u32),
        ("a / 7u", |a, _| a / 7),
        ("a % 1000u", |a, _| a % 1000),
        ("a / 0x7fffffffu", |a, _| a / 0x7fff_ffff),
        ("a / 0xfffffff9u", |a, _| a / 0xffff_fff9),
        ("a / 1u + a % 16u", |a, _| a.wrapping_add(a % 16)),
        ("i / 3", |a, _| (a as i32 / 3) as u32),
        ("i / 4", |a, _| (a as i32 / 4) as u32),
        ("i % 4", |a, _| (a as i32 % 4) as u32),
        ("over(i, -1)", |a, _| a.wrapping_neg()),
        ("over(i, 0)", |a, _| a),
    ];
    check("fn over(i: i32, j: i32) -> i32 { return i / j; }", &rules, &EDGES);
}

#[test]
fn shifts_and_bits_keep_to_the_width() {
    fn field(b: u32) -> (u32, u32) {
        let offset = b.min(32);
        (offset % 32, ((1u64 << 7.min(32 - offset)) - 1) as u32)
    }
    let rules: [Rule; 18] = [
        ("a << b", u32::wrapping_shl),
        ("a >> b", u32::wrapping_shr),
        ("i >> b", |a, b| (a as i32).wrapping_shr(b) as u32),
        ("a << (param(0) + 33u)", |a, _| a << 1),
        ("countOneBits(a)", |a, _| a.count_ones()),
        ("countLeadingZeros(a)", |a, _| a.leading_zeros()),
        ("countTrailingZeros(i)", |a, _| a.trailing_zeros()),
        ("reverseBits(a)", |a, _| a.reverse_bits()),
        ("firstLeadingBit(a)", |a, _| a.checked_ilog2().unwrap_or(u32::MAX)),
        ("firstLeadingBit(i)", |a, _| (if a >> 31 == 1 { !a } else { a }).checked_ilog2().unwrap_or(u32::MAX)),
        ("firstTrailingBit(a)", |a, _| if a == 0 { u32::MAX } else { a.trailing_zeros() }),
        ("extractBits(a, b, 7u)", |a, b| (a >> field(b).0) & field(b).1),
        (
            "extractBits(i, 0u, b)",
            |a, b| if b == 0 { 0 } else { (a as i32) << (32 - b.min(32)) >> (32 - b.min(32)) } as u32,
        ),
        ("insertBits(a, 0x55u, b, 7u)", |a, b| a & !(field(b).1 << field(b).0) | (0x55 & field(b).1) << field(b).0),
        ("abs(i)", |a, _| (a as i32).unsigned_abs()),
        ("sign(i)", |a, _| (a as i32).signum() as u32),
        ("clamp(i, -5, j)", |a, b| (a as i32).max(-5).min(b as i32) as u32),
        ("(a < b) != (i <= j)", |a, b| u32::from((a < b) != (a as i32 <= b as i32))),
    ];
    check("", &rules, &EDGES);
}

#[test]
fn conversions_saturate_and_extremes_pass_over_a_nan() {
    fn float(bits: u32) -> f32 {
        f32::from_bits(bits)
    }
    fn tidy(x: f32) -> u32 {
        if x.is_nan() { 1 } else { x.to_bits() }
    }
    let floats = [0.0, 0.5, -1.5, 2.5, -7.25, 3e9, -3e9, 1e20, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let rules: [Rule; 11] = [
        ("i32(float(a))", |a, _| (float(a) as i32).min(2_147_483_520) as u32),
        ("u32(float(a))", |a, _| (float(a) as u32).min(4_294_967_040)),
        ("tidy(f32(a))", |a, _| tidy(a as f32)),
        ("tidy(f32(i))", |a, _| tidy(a as i32 as f32)),
        ("bool(float(a))", |a, _| u32::from(float(a) != 0.0)),
        ("tidy(min(float(a), float(b)))", |a, b| tidy(float(a).min(float(b)))),
        ("tidy(max(float(a), float(b)))", |a, b| tidy(float(a).max(float(b)))),
        ("tidy(max(0.25, float(a)))", |a, _| tidy(float(a).max(0.25))),
        ("tidy(round(float(a)))", |a, _| tidy(float(a).round_ties_even())),
        ("tidy(float(a) % 2.0)", |a, _| tidy(float(a) - 2.0 * (float(a) / 2.0).trunc())),
        ("tidy(float(a) * 0.1 + float(b))", |a, b| tidy(float(a) * 0.1 + float(b))),
    ];
    let prelude = "fn float(bits: u32) -> f32 { return bitcast<f32>(bits); }
        fn tidy(x: f32) -> u32 { return select(1u, bitcast<u32>(x), x == x); }";
    check(prelude, &rules, &floats.map(f32::to_bits));
}

#[test]
fn numbers_of_64_bits_follow_the_same_rules() {
    fn wide(a: u32, b: u32) -> i64 {
        i64::from(a) << 32 | i64::from(b)
    }
    let rules: [Rule; 10] = [
        ("(u64(a) * u64(b)) >> 32u", |a, b| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        ("wide(a, 0u) / i64(j)", |a, b| wide(a, 0).checked_div((b as i32).into()).unwrap_or(0) as u32),
        ("wide(a, b) % i64(j)", |a, b| wide(a, b).checked_rem((b as i32).into()).unwrap_or(0) as u32),
        ("wide(a, b) >> b", |a, b| wide(a, b).wrapping_shr(b) as u32),
        ("i32(f64(i) * 3.0lf)", |a, _| (f64::from(a as i32) * 3.0) as i32 as u32),
        ("i64(fract(f64(a) / 7.0lf) * -1e12lf)", |a, _| ((f64::from(a) / 7.0).fract() * -1e12) as i64 as u32),
        ("f32(sqrt(f64(u64(a))))", |a, _| f64::from(a).sqrt() as f32 as u32),
        ("frexp(f64(a)).exp", |a, _| 32 - a.leading_zeros()),
        ("ldexp(frexp(f64(a)).fract, 32)", |a, _| a.checked_shl(a.leading_zeros()).unwrap_or(0)),
        ("array(Mixed(1u, 2li, true), Mixed(b, i64(i), false))[a & 1u].wide", |a, _| if a & 1 == 0 { 2 } else { a }),
    ];
    let prelude = "enable wgpu_f64;
        struct Mixed { narrow: u32, wide: i64, flag: bool }
        fn wide(a: u32, b: u32) -> i64 { return (i64(a) << 32u) | i64(b); }";
    check(prelude, &rules, &EDGES);
}
