//! What each operation means for one number. `shaders/table` mirrors it.

use crate::table::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Math {
    Abs,
    Floor,
    Ceil,
    Trunc,
    /// To a multiple of 1/y, or of -y if y is negative; halves away from zero.
    Round,
    Sqrt,
    Exp,
    Ln,
    Log2,
    Log10,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan2,
    Pow,
}

impl Math {
    /// `y` counts only for those that take two arguments.
    pub fn apply(self, x: f64, y: f64) -> f64 {
        match self {
            Self::Abs => x.abs(),
            Self::Floor => x.floor(),
            Self::Ceil => x.ceil(),
            Self::Trunc => x.trunc(),
            Self::Round => {
                let rounded = if y > 0.0 { (x * y).round() / y } else { (x / y).round() * y };
                if rounded.is_finite() { rounded } else { x }
            }
            Self::Sqrt => x.sqrt(),
            Self::Exp => x.exp(),
            Self::Ln => x.ln(),
            Self::Log2 => x.log2(),
            Self::Log10 => x.log10(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Tan => x.tan(),
            Self::Asin => x.asin(),
            Self::Acos => x.acos(),
            Self::Atan2 => x.atan2(y),
            Self::Pow => x.powf(y),
        }
    }
}

/// Doing an `f32` operation in `f64` and rounding gives the correctly rounded `f32`.
#[inline]
pub fn rounded(value: f64, ty: Type) -> f64 {
    if ty == Type::F32 { (value as f32).into() } else { value }
}

#[inline]
pub fn rank(value: f64, ty: Type) -> i64 {
    let magnitude = match (ty, value.is_nan()) {
        (Type::F32, true) => return 0x7fc0_0000,
        (_, true) => return 0x7ff8 << 48,
        (Type::F32, false) => (value.abs() as f32).to_bits().into(),
        (_, false) => value.abs().to_bits() as i64,
    };
    if value < 0.0 { -magnitude } else { magnitude }
}

pub fn unrank(rank: i64, ty: Type) -> f64 {
    let bits = rank.unsigned_abs();
    let magnitude = if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) };
    if rank < 0 { -magnitude } else { magnitude }
}

/// The nearest integer, halves to even, if it fits 64 bits.
#[inline]
pub fn nearest_integer(value: f64) -> Option<i64> {
    let nearest = value.round_ties_even();
    (i64::MIN as f64..-(i64::MIN as f64)).contains(&nearest).then_some(nearest as i64)
}
