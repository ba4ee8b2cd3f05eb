//! `approx_quantile(x, fraction)`: a quantile to within 0.4% of its value.
//!
//! The kernel rounds each value to a float with eight significant bits. That leaves 128 *buckets* for each power of
//! two, and the host only counts the rows of each. Counts are exact, so no order of merging can change the result.

use super::quantile::{Position, discrete};
use super::{Aggregate, Call, Id, Result, Type, is_number};
use crate::table::program::{Data, Op, unrank};
use crate::table::window::{Fold, Scalar};

/// Snapshots hold the numbers of buckets, so this never changes.
const SIGNIFICANT_BITS: u32 = 8;

pub struct ApproxQuantile;

impl Aggregate for ApproxQuantile {
    fn names(&self) -> &'static [&'static str] {
        &["approx_quantile"]
    }

    fn bind(&self, call: &mut Call) -> Result<Id> {
        let [value, fraction] = call.arguments("a number and a fraction, such as 0.99")?;
        call.require(value, is_number, "numbers (`quantile_disc` takes any type)")?;
        let position = Position::of(call, fraction)?;
        let operand = call.operand(value)?;
        let from = call.ty(operand);
        let ty = if from.is_float() { Type::F64 } else { from };
        if call.is_distinct {
            // Telling values apart takes them all, and then the exact answer costs no more.
            let exact = discrete(call, operand, position);
            return Ok(cast(call, exact, ty));
        }
        let estimate = estimate(call, operand, position);
        Ok(within_extremes(call, operand, estimate, ty))
    }
}

/// The quantile of the rounded values, as an `f64`.
fn estimate(call: &mut Call, operand: Id, position: Position) -> Id {
    // Integers go through f32, which every device has.
    let float = if call.ty(operand) == Type::F64 { Type::F64 } else { Type::F32 };
    let digits = if float == Type::F64 { f64::MANTISSA_DIGITS } else { f32::MANTISSA_DIGITS };
    let width = 1i64 << (digits - SIGNIFICANT_BITS);

    let program = call.before();
    let value = if program.ty(operand) == float { operand } else { program.add(Op::Cast, &[operand], float) };
    let args = [program.as_key(value), program.int(width / 2, Type::I64)];
    let args = [program.add(Op::Add, &args, Type::I64), program.int(width, Type::I64)];
    let bucket = program.add(Op::FloorDivide, &args, Type::I64);

    call.read_values(bucket, Type::F64, move |buckets, results| {
        match (position.value(buckets).and_then(Scalar::int), &mut results.data) {
            (Some(bucket), Data::Float(list)) => list.push(unrank(bucket.wrapping_mul(width), float)),
            _ => results.push_null(),
        }
        Some(())
    })
}

/// Rounding may have gone beyond the group's values, and even beyond their type.
fn within_extremes(call: &mut Call, operand: Id, estimate: Id, ty: Type) -> Id {
    let mut result = cast(call, estimate, ty);
    for fold in [Fold::Least, Fold::Greatest] {
        let extreme = call.chosen(fold, &[operand]);
        let bound = cast(call, extreme, Type::F64);
        let ascending = if fold == Fold::Least { [bound, estimate] } else { [estimate, bound] };
        let args = [call.after.add(Op::Less, &ascending, Type::Bool), result, cast(call, extreme, ty)];
        result = call.after.add(Op::If, &args, ty);
    }
    result
}

fn cast(call: &mut Call, id: Id, ty: Type) -> Id {
    if call.after.ty(id) == ty { id } else { call.after.add(Op::Cast, &[id], ty) }
}
