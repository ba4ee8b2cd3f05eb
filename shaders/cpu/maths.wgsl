// WGSL's transcendental functions of f32, for the CPU. They have no branches and no variables, so they suit vectors.
// Each polynomial is a minimax fit of the relative error over the range that its comment gives.

const PI = 3.14159265358979;
const LN_2 = 0.693147180559945;
const LOG2_E = 1.44269504088896;
const SIGN = 0x80000000u;
const INFINITY = 0x7f800000u;
const NAN = 0x7fc00000u;
const LEAST_NORMAL = 0x1p-126f;
// Adding this rounds a small number to an integer, which then lies in the sum's low bits.
const ROUNDER = 0x1.8p23f;

// No constant may be an infinity or a NaN, so those come from a call.
fn from_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }

fn flipped(x: f32, sign_bit: u32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ sign_bit); }
fn sign_of(x: f32) -> u32 { return bitcast<u32>(x) & SIGN; }
fn power_of_two(n: i32) -> f32 { return bitcast<f32>((n + 127) << 23u); }

// Unlike `clamp`, it lets a NaN through.
fn limited(x: f32, low: f32, high: f32) -> f32 {
    let raised = select(x, low, x < low);
    return select(raised, high, high < raised);
}

// sin(x - halves × π), negated if `odd` is. The first two parts of π are short, so that their products are exact.
fn sine_beyond(x: f32, halves: f32, odd: u32) -> f32 {
    let rest = fma(halves, -1.509958e-7, fma(halves, -0.0009675025939941406, fma(halves, -3.140625, x)));
    let r = flipped(rest, odd << 31u);
    let s = r * r;
    // Up to π/2.
    let series = fma(fma(fma(2.6051405e-6, s, -0.0001980944), s, 0.0083330665), s, -0.1666666);
    return limited(fma(r * s, series, r), -1.0, 1.0);
}

fn sin(x: f32) -> f32 {
    let rounded = fma(x, 1.0 / PI, ROUNDER);
    return sine_beyond(x, rounded - ROUNDER, bitcast<u32>(rounded));
}

fn cos(x: f32) -> f32 {
    let rounded = fma(x, 1.0 / PI, 0.5) + ROUNDER;
    return sine_beyond(x, (rounded - ROUNDER) - 0.5, bitcast<u32>(rounded));
}

fn tan(x: f32) -> f32 { return sin(x) / cos(x); }

// Up to 1.
fn small_atan(x: f32) -> f32 {
    let s = x * x;
    let high = fma(fma(fma(0.0029203598, s, -0.01636652), s, 0.043209426), s, -0.075519934);
    let series = fma(fma(fma(fma(high, s, 0.10665893), s, -0.14211024), s, 0.19993769), s, -0.33333153);
    return fma(x * s, series, x);
}

fn atan(x: f32) -> f32 {
    let size = abs(x);
    let angle = small_atan(select(size, 1.0 / size, size > 1.0));
    return flipped(select(angle, PI / 2.0 - angle, size > 1.0), sign_of(x));
}

fn atan2(y: f32, x: f32) -> f32 {
    let across = abs(x);
    let up = abs(y);
    let is_steep = up > across;
    let ratio = select(up, across, is_steep) / select(across, up, is_steep);
    // Two zeros, or two infinities, have no quotient.
    let eighth = small_atan(select(ratio, f32(up > 0.0), up == across));
    let quarter = select(eighth, PI / 2.0 - eighth, is_steep);
    return flipped(select(quarter, PI - quarter, bitcast<i32>(x) < 0), sign_of(y));
}

fn asin(x: f32) -> f32 { return atan2(x, sqrt((1.0 - x) * (1.0 + x))); }
fn acos(x: f32) -> f32 { return atan2(sqrt((1.0 - x) * (1.0 + x)), x); }

// exp(r) × 2ⁿ, where n is what `rounded` holds less `halvings`. It is scaled in two steps, so that it can overflow and underflow.
fn scaled_exp(r: f32, rounded: f32, halvings: i32) -> f32 {
    // Up to ln(2) / 2.
    let series = fma(fma(fma(fma(0.0013820743, r, 0.008368676), r, 0.041668266), r, 0.16666521), r, 0.49999994);
    let n = bitcast<i32>(rounded) - (0x4b400000 + halvings);
    let half = n >> 1u;
    return fma(fma(series, r, 1.0), r, 1.0) * power_of_two(half) * power_of_two(n - half);
}

// exp(x), halved so many times.
fn halved_exp(x: f32, halvings: i32) -> f32 {
    let bounded = limited(x, -105.0, 90.0);
    let rounded = fma(bounded, LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    return scaled_exp(fma(n, -3.1946183e-5, fma(n, -0.693115234375, bounded)), rounded, halvings);
}

fn exp(x: f32) -> f32 { return halved_exp(x, 0); }

fn exp2(x: f32) -> f32 {
    let bounded = limited(x, -152.0, 129.0);
    let rounded = bounded + ROUNDER;
    return scaled_exp((bounded - (rounded - ROUNDER)) * LN_2, rounded, 0);
}

// n and ln(m), where x = m × 2ⁿ and m lies between √½ and √2.
fn log_parts(x: f32) -> vec2f {
    let is_tiny = x < LEAST_NORMAL;
    let above = bitcast<i32>(select(x, x * 0x1p24f, is_tiny)) - 0x3f3504f3;
    let r = bitcast<f32>((above & 0x7fffff) + 0x3f3504f3) - 1.0;
    let high = fma(fma(fma(0.087405376, r, -0.14309868), r, 0.14916763), r, -0.1657003);
    let series = fma(fma(fma(fma(high, r, 0.19962157), r, -0.25001785), r, 0.33333948), r, -0.4999999);
    let n = f32(above >> 23u) - select(0.0, 24.0, is_tiny);
    let extreme = select(select(x, from_bits(NAN), x < 0.0), from_bits(INFINITY | SIGN), x == 0.0);
    return vec2f(select(extreme, n, (x > 0.0) & (x < from_bits(INFINITY))), fma(r * r, series, r));
}

fn log(x: f32) -> f32 {
    let parts = log_parts(x);
    return fma(parts.x, LN_2, parts.y);
}

fn log2(x: f32) -> f32 {
    let parts = log_parts(x);
    return fma(parts.y, LOG2_E, parts.x);
}

// As on a GPU, a negative number has no powers.
fn pow(x: f32, y: f32) -> f32 { return select(exp2(y * log2(x)), 1.0, y == 0.0); }

// log(1 + x). The quotient undoes the rounding of the sum.
fn log_above_one(x: f32) -> f32 {
    let sum = 1.0 + x;
    return select(log(sum) * select(x / (sum - 1.0), 1.0, x > 0x1p24f), x, sum == 1.0);
}

fn sinh(x: f32) -> f32 {
    let s = x * x;
    let near_zero = fma(x * s, fma(fma(fma(1.0 / 362880.0, s, 1.0 / 5040.0), s, 1.0 / 120.0), s, 1.0 / 6.0), x);
    let rising = halved_exp(abs(x), 1);
    return select(flipped(rising - 0.25 / rising, sign_of(x)), near_zero, s < 1.0);
}

fn cosh(x: f32) -> f32 {
    let rising = halved_exp(abs(x), 1);
    return rising + 0.25 / rising;
}

fn tanh(x: f32) -> f32 {
    let s = x * x;
    // Up to 0.55.
    let near_zero = fma(x * s, fma(fma(fma(0.016437892, s, -0.052672014), s, 0.13320729), s, -0.33332947), x);
    return select(flipped(1.0 - 2.0 / (exp(2.0 * abs(x)) + 1.0), sign_of(x)), near_zero, s < 0.3025);
}

// The square of a huge number would overflow, and its function is log(2x).
fn asinh(x: f32) -> f32 {
    let size = abs(x);
    let is_huge = size > 0x1p30f;
    let above = select(size + x * x / (1.0 + sqrt(fma(x, x, 1.0))), size, is_huge);
    return flipped(log_above_one(above) + select(0.0, LN_2, is_huge), sign_of(x));
}

fn acosh(x: f32) -> f32 {
    let is_huge = x > 0x1p30f;
    let above = select((x - 1.0) + sqrt(x - 1.0) * sqrt(x + 1.0), x, is_huge);
    return log_above_one(above) + select(0.0, LN_2, is_huge);
}

fn atanh(x: f32) -> f32 {
    let size = abs(x);
    return flipped(0.5 * log_above_one(2.0 * size / (1.0 - size)), sign_of(x));
}

// In three steps, since the whole factor may be beyond an f32 although the result is not.
fn ldexp(x: f32, n: i32) -> f32 {
    let whole = clamp(n, -300, 300);
    let third = (whole * 21845) >> 16u;
    return x * power_of_two(third) * power_of_two(third) * power_of_two(whole - 2 * third);
}

// The two halves of `frexp`.
fn exponent(x: f32) -> i32 {
    let size = abs(x);
    let is_tiny = size < LEAST_NORMAL;
    let found = (bitcast<i32>(select(size, size * 0x1p24f, is_tiny)) >> 23u) - select(126, 150, is_tiny);
    return select(0, found, (size > 0.0) & (size < from_bits(INFINITY)));
}

fn fraction(x: f32) -> f32 { return ldexp(x, -exponent(x)); }
