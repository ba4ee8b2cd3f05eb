//! Conversions between types of number.

use cranelift_codegen::ir::{InstBuilder, Type, Value};
use cranelift_frontend::FunctionBuilder;
use naga::{Scalar, ScalarKind};

use super::{Emitter, Form, Number, recast, scalar_type, type_of, vector_type};

/// The type for a number of this kind, or for a vector of them if `like` is a vector.
fn type_like(builder: &FunctionBuilder, like: Value, scalar: Scalar) -> Type {
    if type_of(builder, like).is_vector() { vector_type(scalar) } else { scalar_type(scalar) }
}

impl Emitter<'_> {
    /// The same number as a varying one.
    pub fn spread(&self, a: Number) -> Number {
        Number { form: Form::Varying(self.vectors_of(a)), ..a }
    }

    /// The same bits, as a type of the same width.
    pub fn bitcast(&self, a: Number, scalar: Scalar) -> Number {
        if let Some(bits) = a.bits() {
            return Number::constant(scalar, bits);
        }
        self.apply(scalar, [a], |to, [x]| {
            let ty = type_like(to, x, scalar);
            recast(to, ty, x)
        })
    }

    /// What WGSL's `f32(a)` and the like give.
    pub fn convert(&self, a: Number, scalar: Scalar) -> Number {
        let zero = Number::constant(scalar, 0);
        match (a.scalar.kind, scalar.kind) {
            _ if a.scalar == scalar => a,
            (_, ScalarKind::Bool) => self.not_equal(a, a.alike(0.0)),
            (ScalarKind::Bool, _) => self.select(a, zero.alike(1.0), zero),
            (ScalarKind::Float, ScalarKind::Float) => self.apply(scalar, [a], |to, [x]| {
                let ty = scalar_type(scalar);
                if scalar == Scalar::F64 { to.ins().fpromote(ty, x) } else { to.ins().fdemote(ty, x) }
            }),
            (ScalarKind::Float, _) => self.truncate(a, scalar),
            (_, ScalarKind::Float) => self.apply(scalar, [a], |to, [x]| {
                let ty = type_like(to, x, scalar);
                if a.is_signed() { to.ins().fcvt_from_sint(ty, x) } else { to.ins().fcvt_from_uint(ty, x) }
            }),
            _ if a.scalar.width == scalar.width => self.bitcast(a, scalar),
            _ => self.apply(scalar, [a], |to, [x]| match scalar_type(scalar) {
                ty if scalar.width < a.scalar.width => to.ins().ireduce(ty, x),
                ty if a.is_signed() => to.ins().sextend(ty, x),
                ty => to.ins().uextend(ty, x),
            }),
        }
    }

    /// A float that is too large gives the largest integer that a float of its type can hold. A NaN gives zero.
    fn truncate(&self, a: Number, scalar: Scalar) -> Number {
        let is_signed = scalar.kind == ScalarKind::Sint;
        let bits = 8 * u32::from(scalar.width) - u32::from(is_signed);
        let digits = if a.scalar == Scalar::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        let largest = a.alike(((1u128 << bits) - (1 << bits.saturating_sub(digits))) as f64);
        let largest = if a.is_varying() { self.spread(largest) } else { largest };
        self.apply(scalar, [self.select(self.less(largest, a), largest, a)], |to, [x]| {
            let ty = type_like(to, x, scalar);
            if is_signed { to.ins().fcvt_to_sint_sat(ty, x) } else { to.ins().fcvt_to_uint_sat(ty, x) }
        })
    }
}
