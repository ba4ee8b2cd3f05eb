//! WGSL's built-in functions. Those that are no more than a few instructions are written here, and the rest in WGSL.

use std::f64::consts::PI;
use std::rc::Rc;

use naga::{MathFunction, Scalar};

use super::expressions::componentwise;
use super::{Key, Operand, Outcome, Translator, doubles, unsupported};
use crate::pipeline::jit::emit::Number;
use crate::pipeline::jit::source::LIBRARY;
use crate::pipeline::jit::types::Type;

impl Translator<'_> {
    /// `ty` is the first argument's type.
    pub(super) fn builtin(
        &mut self,
        function: MathFunction,
        site: Key,
        arguments: &[Rc<[Number]>],
        ty: &Type,
    ) -> Outcome<Vec<Number>> {
        // A function of fewer arguments ignores the rest.
        let padded: [&[Number]; 4] = std::array::from_fn(|index| &*arguments[index.min(arguments.len() - 1)]);
        if let Some(result) = self.geometric(function, padded, ty) {
            return Ok(result);
        }
        let mut is_simple = true;
        let simple = componentwise(padded, |numbers| {
            let result = self.simple(function, numbers);
            is_simple &= result.is_some();
            result.unwrap_or(numbers[0])
        });
        if is_simple {
            return Ok(simple);
        }
        let [a, b, ..] = padded;
        match function {
            MathFunction::Modf => {
                let whole = componentwise([a], |[a]| self.emit.round(MathFunction::Trunc, a));
                Ok([componentwise([a, &whole], |[a, whole]| self.emit.subtract(a, whole)), whole].concat())
            }
            MathFunction::Frexp if a[0].scalar == Scalar::F64 => {
                let fractions = componentwise([a], |[a]| self.emit.call(doubles::fraction, a, a));
                let exponents =
                    componentwise([a], |[a]| self.emit.convert(self.emit.call(doubles::exponent, a, a), Scalar::I32));
                Ok([fractions, exponents].concat())
            }
            MathFunction::Frexp => {
                Ok([self.written("fraction", site, arguments)?, self.written("exponent", site, arguments)?].concat())
            }
            MathFunction::Ldexp if a[0].scalar == Scalar::F64 => Ok(componentwise([a, b], |[a, b]| {
                self.emit.call(doubles::scaled, a, self.emit.convert(b, Scalar::F64))
            })),
            _ => self.written(&format!("{function:?}"), site, arguments),
        }
    }

    fn simple(&self, function: MathFunction, [a, b, c, d]: [Number; 4]) -> Option<Number> {
        use MathFunction::*;
        let emit = &self.emit;
        let zero = a.alike(0.0);
        let one = a.alike(1.0);
        let saturate = |x| emit.min(emit.max(x, zero), one);
        Some(match function {
            Abs => emit.abs(a),
            Min => emit.min(a, b),
            Max => emit.max(a, b),
            Clamp => emit.min(emit.max(a, b), c),
            Saturate => saturate(a),
            Radians => emit.multiply(a, a.alike(PI / 180.0)),
            Degrees => emit.multiply(a, a.alike(180.0 / PI)),
            Ceil | Floor | Round | Trunc => emit.round(function, a),
            Fract => emit.subtract(a, emit.round(Floor, a)),
            Sign => emit.select(emit.less(zero, a), one, emit.select(emit.less(a, zero), a.alike(-1.0), zero)),
            Fma => emit.multiply_add(a, b, c),
            Mix => emit.add(emit.multiply(a, emit.subtract(one, c)), emit.multiply(b, c)),
            Step => emit.select(emit.at_most(a, b), one, zero),
            SmoothStep => {
                let t = saturate(emit.divide(emit.subtract(c, a), emit.subtract(b, a)));
                emit.multiply(emit.multiply(t, t), emit.subtract(a.alike(3.0), emit.add(t, t)))
            }
            Sqrt => emit.sqrt(a),
            InverseSqrt => emit.divide(one, emit.sqrt(a)),
            CountTrailingZeros => emit.trailing_zeros(a),
            CountLeadingZeros => emit.leading_zeros(a),
            CountOneBits => emit.count_ones(a),
            ReverseBits => emit.reverse_bits(a),
            FirstTrailingBit => emit.first_trailing_bit(a),
            FirstLeadingBit => emit.first_leading_bit(a),
            ExtractBits => emit.extract_bits(a, b, c),
            InsertBits => emit.insert_bits(a, b, c, d),
            _ => return None,
        })
    }

    /// Calls the function of this name in `shaders/cpu`: once, or for each component if it takes single numbers.
    fn written(&mut self, name: &str, site: Key, arguments: &[Rc<[Number]>]) -> Outcome<Vec<Number>> {
        let library = &*LIBRARY;
        let Some(function) = library.function(|candidate| candidate.eq_ignore_ascii_case(name)) else {
            return unsupported(format_args!("{name}"));
        };
        let taken = library.ty(library.module.functions[function].arguments[0].ty).numbers();
        let mut result = Vec::new();
        for start in (0..arguments[0].len()).step_by(taken) {
            let parts = arguments.iter().map(|argument| Operand::Numbers(argument[start..start + taken].into()));
            let value = self.call(library, function, site, parts.collect())?.expect("a built-in function returns");
            result.extend_from_slice(&self.numbers(&value)?);
        }
        Ok(result)
    }
}
