//! `ldexp` and `frexp` of `f64`, which compiled code calls the host for. WGSL has no transcendental functions of `f64`.

/// In three steps, since the whole factor may be beyond an `f64` although the result is not.
pub extern "C" fn scaled(x: f64, exponent: f64) -> f64 {
    let exponent = exponent.clamp(-2400.0, 2400.0) as i32;
    let third = exponent / 3;
    x * 2f64.powi(third) * 2f64.powi(third) * 2f64.powi(exponent - 2 * third)
}

/// The two halves of `frexp`.
pub extern "C" fn exponent(x: f64, _: f64) -> f64 {
    if x == 0.0 || !x.is_finite() {
        return 0.0;
    }
    let raise = if x.is_normal() { 0.0 } else { 64.0 };
    (scaled(x.abs(), raise).to_bits() >> 52) as f64 - 1022.0 - raise
}

pub extern "C" fn fraction(x: f64, _: f64) -> f64 {
    scaled(x, -exponent(x, 0.0))
}
