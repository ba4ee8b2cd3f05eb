//! Operations on the bits of integers, and on `bool`s.

use cranelift_codegen::ir::{InstBuilder, Value};
use cranelift_frontend::FunctionBuilder;
use naga::Scalar;

use super::{Emitter, Number};

impl Emitter<'_> {
    pub fn and(&self, a: Number, b: Number) -> Number {
        if a.scalar == Scalar::BOOL && a.bits() == Some(1) {
            return b;
        }
        self.apply(a.scalar, [a, b], |to, [x, y]| to.ins().band(x, y))
    }

    pub fn or(&self, a: Number, b: Number) -> Number {
        self.apply(a.scalar, [a, b], |to, [x, y]| to.ins().bor(x, y))
    }

    pub fn xor(&self, a: Number, b: Number) -> Number {
        self.apply(a.scalar, [a, b], |to, [x, y]| to.ins().bxor(x, y))
    }

    pub fn not(&self, a: Number) -> Number {
        if a.scalar == Scalar::BOOL && !a.is_varying() {
            return self.xor(a, Number::bool(true));
        }
        self.apply(a.scalar, [a], |to, [x]| to.ins().bnot(x))
    }

    pub fn shift_left(&self, a: Number, count: Number) -> Number {
        self.shift(a, count, |to, [x, count]| to.ins().ishl(x, count))
    }

    pub fn shift_right(&self, a: Number, count: Number) -> Number {
        self.shift(
            a,
            count,
            |to, [x, count]| if a.is_signed() { to.ins().sshr(x, count) } else { to.ins().ushr(x, count) },
        )
    }

    /// Cranelift takes the count modulo the width, as WGSL does. It shifts a whole vector by one count.
    fn shift(&self, a: Number, count: Number, shift: impl Fn(&mut FunctionBuilder, [Value; 2]) -> Value) -> Number {
        if count.is_varying() {
            return self.apply_by_sample([a, count], shift);
        }
        let count = self.value(count);
        self.apply(a.scalar, [a], |to, [x]| shift(to, [x, count]))
    }

    pub fn leading_zeros(&self, a: Number) -> Number {
        self.apply_by_sample([a], |to, [x]| to.ins().clz(x))
    }

    pub fn trailing_zeros(&self, a: Number) -> Number {
        self.apply_by_sample([a], |to, [x]| to.ins().ctz(x))
    }

    pub fn count_ones(&self, a: Number) -> Number {
        self.apply_by_sample([a], |to, [x]| to.ins().popcnt(x))
    }

    pub fn reverse_bits(&self, a: Number) -> Number {
        self.apply_by_sample([a], |to, [x]| to.ins().bitrev(x))
    }

    pub fn first_trailing_bit(&self, a: Number) -> Number {
        self.select(self.equal(a, a.alike(0.0)), a.alike(-1.0), self.trailing_zeros(a))
    }

    /// In a negative number it looks for a zero.
    pub fn first_leading_bit(&self, a: Number) -> Number {
        let top = 8 * u32::from(a.scalar.width) - 1;
        let bits = if a.is_signed() { self.xor(a, self.shift_right(a, Number::u32(top))) } else { a };
        self.subtract(a.alike(top.into()), self.leading_zeros(bits))
    }

    pub fn extract_bits(&self, a: Number, offset: Number, count: Number) -> Number {
        let [offset, count, spare] = self.field(a, offset, count);
        let field = self.shift_right(self.shift_left(a, self.subtract(spare, offset)), spare);
        self.select(self.equal(count, Number::u32(0)), a.alike(0.0), field)
    }

    pub fn insert_bits(&self, a: Number, new: Number, offset: Number, count: Number) -> Number {
        let [offset, count, spare] = self.field(a, offset, count);
        let ones = Number::constant(Scalar { kind: naga::ScalarKind::Uint, ..a.scalar }, u64::MAX);
        let mask = self.shift_left(self.shift_right(ones, spare), offset);
        let changed = self.and(self.xor(a, self.shift_left(new, offset)), mask);
        self.select(self.equal(count, Number::u32(0)), a, self.xor(a, changed))
    }

    /// The offset and count of a field, cut to fit within `a`, and how many bits lie outside it.
    fn field(&self, a: Number, offset: Number, count: Number) -> [Number; 3] {
        let width = Number::u32(8 * u32::from(a.scalar.width));
        let offset = self.min(offset, width);
        let count = self.min(count, self.subtract(width, offset));
        [offset, count, self.subtract(width, count)]
    }
}
