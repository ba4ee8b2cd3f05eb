//! Arithmetic and comparisons, with WGSL's results where a processor's instruction would trap.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{AbiParam, Endianness, InstBuilder, MemFlagsData, Signature, types};
use naga::{BinaryOperator, MathFunction, Scalar};

use super::{Emitter, Number, recast, type_of};

/// A function of the host's, for what the processor has no instruction for.
type HostFunction = extern "C" fn(f64, f64) -> f64;

impl Emitter<'_> {
    pub fn binary(&self, operator: BinaryOperator, a: Number, b: Number) -> Number {
        use BinaryOperator::*;
        match operator {
            Add => self.add(a, b),
            Subtract => self.subtract(a, b),
            Multiply => self.multiply(a, b),
            Divide => self.divide(a, b),
            Modulo => self.remainder(a, b),
            Equal => self.equal(a, b),
            NotEqual => self.not_equal(a, b),
            Less => self.less(a, b),
            Greater => self.less(b, a),
            LessEqual => self.at_most(a, b),
            GreaterEqual => self.at_most(b, a),
            And | LogicalAnd => self.and(a, b),
            InclusiveOr | LogicalOr => self.or(a, b),
            ExclusiveOr => self.xor(a, b),
            ShiftLeft => self.shift_left(a, b),
            ShiftRight => self.shift_right(a, b),
        }
    }

    pub fn add(&self, a: Number, b: Number) -> Number {
        self.apply(a.scalar, [a, b], |to, [x, y]| if a.is_float() { to.ins().fadd(x, y) } else { to.ins().iadd(x, y) })
    }

    pub fn subtract(&self, a: Number, b: Number) -> Number {
        self.apply(a.scalar, [a, b], |to, [x, y]| if a.is_float() { to.ins().fsub(x, y) } else { to.ins().isub(x, y) })
    }

    pub fn multiply(&self, a: Number, b: Number) -> Number {
        self.apply(a.scalar, [a, b], |to, [x, y]| if a.is_float() { to.ins().fmul(x, y) } else { to.ins().imul(x, y) })
    }

    /// `a × b + c`, rounded once if the processor can.
    pub fn multiply_add(&self, a: Number, b: Number, c: Number) -> Number {
        if !self.has_fma {
            return self.add(self.multiply(a, b), c);
        }
        self.apply(a.scalar, [a, b, c], |to, [x, y, z]| to.ins().fma(x, y, z))
    }

    pub fn negate(&self, a: Number) -> Number {
        self.apply(a.scalar, [a], |to, [x]| if a.is_float() { to.ins().fneg(x) } else { to.ins().ineg(x) })
    }

    pub fn abs(&self, a: Number) -> Number {
        if !a.is_float() && !a.is_signed() {
            return a;
        }
        self.apply(a.scalar, [a], |to, [x]| if a.is_float() { to.ins().fabs(x) } else { to.ins().iabs(x) })
    }

    pub fn sqrt(&self, a: Number) -> Number {
        self.apply(a.scalar, [a], |to, [x]| to.ins().sqrt(x))
    }

    /// `Ceil`, `Floor`, `Round` or `Trunc`.
    pub fn round(&self, how: MathFunction, a: Number) -> Number {
        self.apply(a.scalar, [a], |to, [x]| match how {
            MathFunction::Ceil => to.ins().ceil(x),
            MathFunction::Floor => to.ins().floor(x),
            MathFunction::Round => to.ins().nearest(x),
            _ => to.ins().trunc(x),
        })
    }

    pub fn divide(&self, a: Number, b: Number) -> Number {
        if a.is_float() {
            return self.apply(a.scalar, [a, b], |to, [x, y]| to.ins().fdiv(x, y));
        }
        if let Some(quotient) = self.divide_by_constant(a, b) {
            return quotient;
        }
        let divisor = self.safe_divisor(a, b);
        self.apply_by_sample(
            [a, divisor],
            |to, [x, y]| if a.is_signed() { to.ins().sdiv(x, y) } else { to.ins().udiv(x, y) },
        )
    }

    pub fn remainder(&self, a: Number, b: Number) -> Number {
        if a.is_float() {
            return self.subtract(a, self.multiply(b, self.round(MathFunction::Trunc, self.divide(a, b))));
        }
        if let Some(divisor) = b.bits().filter(|divisor| !a.is_signed() && divisor.is_power_of_two()) {
            return self.and(a, Number::constant(a.scalar, divisor - 1));
        }
        if let Some(quotient) = self.divide_by_constant(a, b) {
            return self.subtract(a, self.multiply(quotient, b));
        }
        let divisor = self.safe_divisor(a, b);
        self.apply_by_sample(
            [a, divisor],
            |to, [x, y]| if a.is_signed() { to.ins().srem(x, y) } else { to.ins().urem(x, y) },
        )
    }

    /// WGSL divides by one instead of by zero, and where the quotient would overflow.
    fn safe_divisor(&self, a: Number, b: Number) -> Number {
        let minus_one = b.alike(-1.0);
        if b.bits().is_some_and(|bits| bits != 0) && b.bits() != minus_one.bits() {
            return b;
        }
        let mut would_trap = self.equal(b, b.alike(0.0));
        if a.is_signed() {
            let least = Number::constant(a.scalar, 1 << (8 * a.scalar.width - 1));
            would_trap = self.or(would_trap, self.and(self.equal(a, least), self.equal(b, minus_one)));
        }
        self.select(would_trap, b.alike(1.0), b)
    }

    /// Vectors cannot divide, so they multiply by the reciprocal, as Granlund and Montgomery showed.
    fn divide_by_constant(&self, a: Number, b: Number) -> Option<Number> {
        let divisor = b.bits().filter(|divisor| a.is_varying() && (1..1 << 31).contains(divisor))?;
        if a.is_signed() {
            let size = self.divide_by_constant(self.bitcast(self.abs(a), Scalar::U32), b)?;
            let sign = self.shift_right(a, Number::u32(31));
            return Some(self.subtract(self.xor(self.bitcast(size, Scalar::I32), sign), sign));
        }
        let bits = divisor.next_power_of_two().ilog2();
        if divisor.is_power_of_two() {
            return Some(self.shift_right(a, Number::u32(bits)));
        }
        let factor = (((1 << bits) - divisor) << 32) / divisor + 1;
        let high = self.high_words_of_products(a, Number::u32(factor as u32));
        let half = self.shift_right(self.subtract(a, high), Number::u32(1));
        Some(self.shift_right(self.add(high, half), Number::u32(bits - 1)))
    }

    fn high_words_of_products(&self, varying: Number, b: Number) -> Number {
        const ODD_WORDS: [u8; 16] = [4, 5, 6, 7, 12, 13, 14, 15, 20, 21, 22, 23, 28, 29, 30, 31];
        let in_order = MemFlagsData::new().with_endianness(Endianness::Little);
        self.apply(Scalar::U32, [varying, b], |to, operands| {
            let first = operands.map(|vector| to.ins().uwiden_low(vector));
            let second = operands.map(|vector| to.ins().uwiden_high(vector));
            let [first, second] = [first, second].map(|[x, y]| {
                let products = to.ins().imul(x, y);
                to.ins().bitcast(types::I8X16, in_order, products)
            });
            let pattern = to.func.dfg.immediates.push(ODD_WORDS[..].into());
            let bytes = to.ins().shuffle(first, second, pattern);
            to.ins().bitcast(types::I32X4, in_order, bytes)
        })
    }

    fn compare(&self, a: Number, b: Number, float: FloatCC, signed: IntCC) -> Number {
        let integer = if a.is_signed() { signed } else { signed.unsigned() };
        self.apply(Scalar::BOOL, [a, b], |to, [x, y]| {
            if a.is_float() { to.ins().fcmp(float, x, y) } else { to.ins().icmp(integer, x, y) }
        })
    }

    pub fn equal(&self, a: Number, b: Number) -> Number {
        self.compare(a, b, FloatCC::Equal, IntCC::Equal)
    }

    pub fn not_equal(&self, a: Number, b: Number) -> Number {
        self.compare(a, b, FloatCC::NotEqual, IntCC::NotEqual)
    }

    pub fn less(&self, a: Number, b: Number) -> Number {
        self.compare(a, b, FloatCC::LessThan, IntCC::SignedLessThan)
    }

    pub fn at_most(&self, a: Number, b: Number) -> Number {
        self.compare(a, b, FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual)
    }

    pub fn select(&self, condition: Number, accept: Number, reject: Number) -> Number {
        self.apply(accept.scalar, [condition, accept, reject], |to, [condition, x, y]| {
            let ty = type_of(to, x);
            if !ty.is_vector() {
                return to.ins().select(condition, x, y);
            }
            let mask = recast(to, ty, condition);
            to.ins().bitselect(mask, x, y)
        })
    }

    pub fn min(&self, a: Number, b: Number) -> Number {
        if a.is_float() {
            return self.float_extreme(a, b, false);
        }
        self.apply(a.scalar, [a, b], |to, [x, y]| if a.is_signed() { to.ins().smin(x, y) } else { to.ins().umin(x, y) })
    }

    pub fn max(&self, a: Number, b: Number) -> Number {
        if a.is_float() {
            return self.float_extreme(a, b, true);
        }
        self.apply(a.scalar, [a, b], |to, [x, y]| if a.is_signed() { to.ins().smax(x, y) } else { to.ins().umax(x, y) })
    }

    /// If one operand is a NaN, it gives the other, as a GPU does.
    fn float_extreme(&self, a: Number, b: Number, is_max: bool) -> Number {
        let is_never_nan = |number: Number| match number.scalar {
            Scalar::F32 => number.bits().is_some_and(|bits| !f32::from_bits(bits as u32).is_nan()),
            _ => number.bits().is_some_and(|bits| !f64::from_bits(bits).is_nan()),
        };
        let [a, b] = if is_never_nan(a) { [b, a] } else { [a, b] };
        // Both uses have to be of one value for Cranelift to see that this is one instruction.
        let [first, second] =
            [a, b].map(|number| if a.is_varying() || b.is_varying() { self.spread(number) } else { number });
        let is_first = if is_max { self.less(second, first) } else { self.less(first, second) };
        let extreme = self.select(is_first, first, second);
        if is_never_nan(b) { extreme } else { self.select(self.equal(b, b), extreme, a) }
    }

    /// For a stage with no vectors.
    pub fn call(&self, function: HostFunction, a: Number, b: Number) -> Number {
        self.apply(Scalar::F64, [a, b], |to, arguments| {
            let mut signature = Signature::new(to.func.signature.call_conv);
            signature.params.extend([AbiParam::new(types::F64); 2]);
            signature.returns.push(AbiParam::new(types::F64));
            let signature = to.import_signature(signature);
            let address = to.ins().iconst(types::I64, function as usize as i64);
            let call = to.ins().call_indirect(signature, address, &arguments);
            to.inst_results(call)[0]
        })
    }
}
