//! The built-in functions of floats.

use fastrand::Rng;

use super::*;

/// An expression of `x` and `y`, its exact value, and the error allowed: relative, but absolute below a size.
type Exact = (&'static str, fn(f64, f64) -> f64, f64, f64);

const TRANSCENDENTAL: [Exact; 19] = [
    ("sin(x)", |x, _| x.sin(), 2e-7, 1.0),
    ("cos(x)", |x, _| x.cos(), 2e-7, 1.0),
    ("tan(y)", |_, y| y.tan(), 1e-6, 0.0),
    ("asin(x)", |x, _| x.asin(), 4e-7, 0.0),
    ("acos(x)", |x, _| x.acos(), 4e-7, 0.0),
    ("atan(x)", |x, _| x.atan(), 3e-7, 0.0),
    ("atan2(y, x)", |x, y| y.atan2(x), 3e-7, 0.0),
    ("exp(x)", |x, _| x.exp(), 2e-7, 0.0),
    ("exp2(x)", |x, _| x.exp2(), 2e-7, 0.0),
    ("log(x)", |x, _| x.ln(), 3e-7, 0.0),
    ("log2(x)", |x, _| x.log2(), 3e-7, 0.0),
    ("pow(abs(x), y)", |x, y| x.abs().powf(y), 2e-5, 0.0),
    ("sinh(x)", |x, _| x.sinh(), 4e-7, 0.0),
    ("cosh(x)", |x, _| x.cosh(), 4e-7, 0.0),
    ("tanh(x)", |x, _| x.tanh(), 4e-7, 0.0),
    ("asinh(x)", |x, _| x.asinh(), 6e-7, 0.0),
    ("acosh(x)", |x, _| if x < 1.0 { f64::NAN } else { x.acosh() }, 6e-7, 0.0),
    ("atanh(x)", |x, _| x.atanh(), 6e-7, 0.0),
    ("ldexp(frexp(x).fract, frexp(x).exp + 3)", |x, _| 8.0 * x, 0.0, 0.0),
];

#[test]
fn transcendental_functions_are_within_a_few_units_of_the_last_place() {
    let mut rng = Rng::with_seed(1);
    let special = [0.0, -0.0, 1.0, -1.0, 1e-40, 1e30, -1e30, 200.0, -200.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let mut input: Vec<_> = special.into_iter().flat_map(|x| [[x, 0.0], [x, 0.75]]).collect();
    for scale in [1e-20, 1e-3, 1.0, 4.0, 88.0, 1e4] {
        input.extend((0..3000).map(|_| [(2.0 * rng.f32() - 1.0) * scale, 3.0 * rng.f32() - 1.5]));
    }
    let list = TRANSCENDENTAL.map(|(wgsl, ..)| wgsl).join(", ");
    let wgsl = format!("fn map(pair: In) -> Out {{ let x = pair[0]; let y = pair[1]; return Out({list}); }}");
    let [scalar, vector] = [0, 1].map(|vectors| mapped::<_, [f32; 19]>(&wgsl, vectors, &input));
    for ((&[x, y], results), others) in input.iter().zip(scalar).zip(vector) {
        for (((wgsl, exact, tolerance, least), result), other) in TRANSCENDENTAL.into_iter().zip(results).zip(others) {
            let exact = exact(x.into(), y.into());
            let allowed = (tolerance * exact.abs().max(least)).max(3e-45);
            let is_near = result == exact as f32 || (f64::from(result) - exact).abs() <= allowed;
            // WGSL promises nothing for so large an angle, and a GPU gives just some sine.
            let is_some_sine = least > 0.0 && x.abs() > 1e4 && result.abs() <= 1.0;
            let is_right = if exact.is_nan() { result.is_nan() } else { is_near || is_some_sine };
            assert!(is_right, "{wgsl} of {x:e} and {y:e} is {result:e}, not {exact:e}");
            assert!(result.to_bits() == other.to_bits() || (result.is_nan() && other.is_nan()), "{wgsl} of {x:e}");
        }
    }
}

#[test]
fn round_arguments_give_round_results() {
    let wgsl = "fn map(x: f32) -> Out {
        return Out(sin(x), cos(x), exp(x), exp2(x + 10.0), log(x + 1.0), log2(x + 8.0), pow(x + 2.0, 5.0), acos(x + 1.0));
    }";
    assert_eq!(mapped::<f32, [f32; 8]>(wgsl, 1, &[0.0]), [[0.0, 1.0, 1.0, 1024.0, 0.0, 3.0, 32.0, 0.0]]);
}

#[test]
fn every_half_survives_unpacking_and_the_rest_go_to_the_nearest() {
    let wgsl = "fn map(bits: u32) -> Out {
        let pair = unpack2x16float(bits | ((bits + 1u) << 16u));
        return Out(pack2x16float(pair) & 0xffffu, pack2x16float(vec2f(mix(pair.x, pair.y, 0.5), mix(pair.x, pair.y, 0.4))), bitcast<u32>(pair.x));
    }";
    let finite: Vec<u32> = (0..0x7bff).chain(0x8000..0xfbff).collect();
    for (&bits, [same, between, value]) in finite.iter().zip(mapped::<_, [u32; 3]>(wgsl, 1, &finite)) {
        let [exponent, digits] = [bits >> 10 & 31, bits & 1023];
        let size = (digits + 1024 * exponent.min(1)) as f32 * 2f32.powi(exponent.max(1) as i32 - 25);
        assert_eq!(
            [same, between, value],
            [bits, bits.next_multiple_of(2) | bits << 16, size.to_bits() | bits >> 15 << 31]
        );
    }
}

#[test]
#[ignore = "needs an adapter"]
fn the_other_functions_agree_with_the_adapter() {
    const VECTORS: [&str; 30] = [
        "vec4f(dot(a, b), length(a), distance(a, b), length(a.x))",
        "normalize(a)",
        "vec4f(cross(a.xyz, b.xyz), determinant(mat2x2f(a.xy, b.xy)))",
        "faceForward(a, b, c)",
        "reflect(a, b)",
        "refract(normalize(a), normalize(b), 1.1)",
        "mat4x4f(a, b, c, a.wzyx) * b",
        "vec4f(a.xy * mat3x2f(a.zw, b.xy, c.xy), determinant(mat3x3f(a.xyz, b.xyz, c.xyz)))",
        "(mat2x4f(a, b) * mat3x2f(c.xy, c.zw, a.xy) * 0.5 + mat3x4f(a, b, c))[word % 3u]",
        "transpose(mat4x2f(a.xy, a.zw, b.xy, b.zw))[1] * determinant(mat4x4f(a, b, c, a.wzyx))",
        "mix(a, b, c) + mix(a, b, c.x)",
        "smoothstep(vec4f(-1.0), abs(b), a) + step(a, b)",
        "fract(a) + sign(b) + saturate(c) + fma(a, b, c)",
        "ceil(a) + floor(b) + trunc(c) + round(a * 3.0)",
        "modf(a).fract + 2.0 * modf(b).whole",
        "frexp(a).fract + vec4f(frexp(b).exp) + ldexp(c, vec4i(1, -2, 3, 0))",
        "radians(a) + degrees(b) + inverseSqrt(abs(c) + 0.1)",
        "select(a, b, c < a) + select(a, c, any(a > b)) + f32(all(a > c))",
        "unpack4x8snorm(word) + unpack4x8unorm(word)",
        "vec4f(unpack2x16snorm(word), unpack2x16unorm(word))",
        "vec4f(unpack4xI8(word)) + vec4f(unpack4xU8(word))",
        "vec4f(unpack4xU8(pack4x8snorm(a))) + vec4f(unpack4xU8(pack4x8unorm(b)))",
        "vec4f(unpack2x16snorm(pack2x16snorm(a.xy)), unpack2x16unorm(pack2x16unorm(b.xy)))",
        "vec4f(unpack4xU8(pack4xI8(vec4i(a * 200.0)))) + vec4f(unpack4xU8(pack4xU8(vec4u(abs(b) * 200.0))))",
        "vec4f(unpack4xU8(pack4xI8Clamp(vec4i(a * 200.0)))) + vec4f(unpack4xU8(pack4xU8Clamp(vec4u(abs(b) * 200.0))))",
        "vec4f(f32(dot4I8Packed(word, ~word)), f32(dot4U8Packed(word, word * 3u)), f32(dot(vec2i(a.xy * 9.0), vec2i(2, 3))), 0.0)",
        "quantizeToF16(a)",
        "sin(a) + exp(b) + pow(abs(c), a * 0.1)",
        "atan2(a, b) + tanh(c)",
        "clamp(a, -abs(b), abs(c)) - (a * 4.0) % vec4f(3.0)",
    ];
    let mut rng = Rng::with_seed(2);
    let input: Vec<[f32; 12]> = (0..50).map(|_| [(); 12].map(|()| 4.0 * rng.f32() - 2.0)).collect();
    for expressions in VECTORS.chunks(15) {
        let list = expressions.join(",\n");
        let wgsl = format!(
            "fn map(x: array<vec4f, 3>) -> array<vec4f, 15> {{
                let a = x[0]; let b = x[1]; let c = x[2]; let word = bitcast<u32>(a.x) * 0x9e3779b9u;
                return array({list});
            }}"
        );
        let theirs: Vec<[[f32; 4]; 15]> = on_adapter(Map::new::<[[f32; 4]; 15]>(&wgsl), &input);
        for (ours, theirs) in mapped::<_, [[f32; 4]; 15]>(&wgsl, 0, &input).iter().zip(theirs) {
            for ((expression, ours), theirs) in expressions.iter().zip(ours).zip(theirs) {
                let is_near = ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() <= 2e-3 * b.abs().max(1.0));
                assert!(is_near, "{expression}: {ours:?}, and {theirs:?} on the adapter");
            }
        }
    }
}
