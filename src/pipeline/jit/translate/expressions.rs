//! Expressions.

use std::rc::Rc;

use naga::{BinaryOperator, Expression, Handle, Literal, RelationalFunction, Scalar, UnaryOperator};

use super::memory::{MOST_IN_REGISTERS, Place, Root};
use super::{Finding, Frame, Operand, Outcome, Translator, unsupported};
use crate::pipeline::jit::emit::Number;
use crate::pipeline::jit::liveness::address_of;
use crate::pipeline::jit::source::Source;
use crate::pipeline::jit::types::Type;

/// Applies a function to each component. An operand that is one number serves for all.
pub fn componentwise<const N: usize>(
    operands: [&[Number]; N],
    mut function: impl FnMut([Number; N]) -> Number,
) -> Vec<Number> {
    let count = operands.iter().map(|operand| operand.len()).max().unwrap_or(0);
    (0..count).map(|index| function(operands.map(|operand| operand[index % operand.len()]))).collect()
}

fn literal(literal: Literal) -> Outcome<Operand> {
    let (scalar, bits) = match literal {
        Literal::F64(value) => (Scalar::F64, value.to_bits()),
        Literal::F32(value) => (Scalar::F32, value.to_bits().into()),
        Literal::U32(value) => (Scalar::U32, value.into()),
        Literal::I32(value) => (Scalar::I32, value as u64),
        Literal::U64(value) => (Scalar::U64, value),
        Literal::I64(value) => (Scalar::I64, value as u64),
        Literal::Bool(value) => (Scalar::BOOL, value.into()),
        other => return unsupported(other),
    };
    Ok(vec![Number::constant(scalar, bits)].into())
}

fn zeros(ty: Type) -> Operand {
    Operand::Place(Place::whole(Root::Zeros, ty))
}

impl<'a> Translator<'a> {
    /// Keeps an expression's value for its uses.
    pub(super) fn define(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>, mut value: Operand) -> Outcome {
        if self.knows(Finding::IndexedValue((frame.id, handle.index()))) {
            value = Operand::Place(self.placed(value, frame.type_of(handle))?);
        }
        frame.values[handle.index()] = Some(value);
        Ok(())
    }

    /// What no statement has evaluated is constant, and is evaluated here.
    pub(super) fn operand(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Outcome<Operand> {
        frame.values[handle.index()].clone().map_or_else(|| self.evaluate(frame, handle), Ok)
    }

    pub(super) fn pointer(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Outcome<Place> {
        match self.operand(frame, handle)? {
            Operand::Place(place) => Ok(place),
            Operand::Numbers(_) => unreachable!("naga has checked that this is a pointer"),
        }
    }

    fn components(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Outcome<Rc<[Number]>> {
        let value = self.operand(frame, handle)?;
        self.numbers(&value)
    }

    pub(super) fn number(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Outcome<Number> {
        Ok(self.components(frame, handle)?[0])
    }

    pub(super) fn evaluate(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Outcome<Operand> {
        self.spend(1)?;
        let source = frame.source;
        let expression = &frame.function.expressions[handle];
        Ok(match *expression {
            Expression::Literal(value) => literal(value)?,
            Expression::Constant(constant) => self.constant(source, constant)?,
            Expression::ZeroValue(ty) => zeros(source.ty(ty)),
            Expression::GlobalVariable(variable) => Operand::Place(self.globals[variable.index()].clone()),
            Expression::LocalVariable(variable) => Operand::Place(frame.locals[variable.index()].clone()),
            Expression::Compose { ty, ref components } => {
                let parts = components.iter().map(|&part| self.operand(frame, part)).collect::<Outcome<Vec<_>>>()?;
                self.compose(&parts, source.ty(ty))?
            }
            Expression::AccessIndex { base, index } => self.part(frame, base, index as usize)?,
            Expression::Access { base, index } => self.item(frame, base, index)?,
            Expression::Load { pointer } => {
                let place = self.pointer(frame, pointer)?;
                self.load(place)?
            }
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let arguments = [Some(arg), arg1, arg2, arg3].into_iter().flatten();
                let arguments =
                    arguments.map(|argument| self.components(frame, argument)).collect::<Outcome<Vec<_>>>()?;
                self.builtin(fun, (frame.id, address_of(expression)), &arguments, &frame.type_of(arg))?.into()
            }
            _ => self.operation(frame, expression)?.into(),
        })
    }

    /// An expression that takes and gives numbers, vectors or matrices.
    fn operation(&mut self, frame: &mut Frame<'a>, expression: &Expression) -> Outcome<Vec<Number>> {
        Ok(match *expression {
            Expression::Splat { size, value } => vec![self.number(frame, value)?; size as usize],
            Expression::Swizzle { size, vector, pattern } => {
                let vector = self.components(frame, vector)?;
                pattern[..size as usize].iter().map(|&component| vector[component as usize]).collect()
            }
            Expression::Unary { op, expr } => {
                let operand = self.components(frame, expr)?;
                componentwise([&operand], |[a]| {
                    if op == UnaryOperator::Negate { self.emit.negate(a) } else { self.emit.not(a) }
                })
            }
            Expression::Binary { op, left, right } => {
                let a = self.components(frame, left)?;
                let b = self.components(frame, right)?;
                let types = || [left, right].map(|operand| frame.type_of(operand));
                let product = (op == BinaryOperator::Multiply).then(|| self.matrix_product(&a, &b, &types())).flatten();
                product.unwrap_or_else(|| componentwise([&a, &b], |[a, b]| self.emit.binary(op, a, b)))
            }
            Expression::Select { condition, accept, reject } => {
                let condition = self.components(frame, condition)?;
                let accept = self.components(frame, accept)?;
                let reject = self.components(frame, reject)?;
                componentwise([&condition, &accept, &reject], |[condition, a, b]| self.emit.select(condition, a, b))
            }
            Expression::Relational { fun: fun @ (RelationalFunction::All | RelationalFunction::Any), argument } => {
                let operator =
                    if fun == RelationalFunction::All { BinaryOperator::And } else { BinaryOperator::InclusiveOr };
                let flags = self.components(frame, argument)?;
                flags.iter().copied().reduce(|a, b| self.emit.binary(operator, a, b)).into_iter().collect()
            }
            Expression::As { expr, target } => {
                let operand = self.components(frame, expr)?;
                componentwise([&operand], |[a]| self.emit.convert(a, target))
            }
            Expression::Bitcast { expr, ty } => {
                let operand = self.components(frame, expr)?;
                self.bitcast(&operand, frame.source.ty(ty).scalars()[0])
            }
            ref other => return unsupported(other),
        })
    }

    /// A 64-bit number is two words, the low one first.
    fn bitcast(&self, numbers: &[Number], to: Scalar) -> Vec<Number> {
        let emit = &self.emit;
        let word_bits = Number::u32(32);
        let widened = |word| emit.convert(emit.bitcast(word, Scalar::U32), Scalar::U64);
        let joined = |pair: &[Number]| emit.or(widened(pair[0]), emit.shift_left(widened(pair[1]), word_bits));
        let halves = |&number| {
            let bits = emit.bitcast(number, Scalar::U64);
            [bits, emit.shift_right(bits, word_bits)].map(|half| emit.convert(half, Scalar::U32))
        };
        let resized = match numbers[0].scalar.width.cmp(&to.width) {
            std::cmp::Ordering::Equal => numbers.to_vec(),
            std::cmp::Ordering::Less => numbers.chunks(2).map(joined).collect(),
            std::cmp::Ordering::Greater => numbers.iter().flat_map(halves).collect(),
        };
        componentwise([&resized], |[a]| emit.bitcast(a, to))
    }

    fn compose(&mut self, parts: &[Operand], ty: Type) -> Outcome<Operand> {
        let is_large = |part: &Operand| matches!(part, Operand::Place(place) if place.ty.numbers() > MOST_IN_REGISTERS);
        if parts.iter().any(is_large) {
            return self.put_together(parts, ty).map(Operand::Place);
        }
        self.spend(ty.numbers())?;
        let mut numbers = Vec::new();
        for part in parts {
            numbers.extend_from_slice(&self.numbers(part)?);
        }
        Ok(numbers.into())
    }

    fn part(&mut self, frame: &mut Frame<'a>, base: Handle<Expression>, index: usize) -> Outcome<Operand> {
        Ok(match self.operand(frame, base)? {
            Operand::Place(place) => Operand::Place(place.part(index)),
            Operand::Numbers(numbers) => {
                let (range, _) = frame.type_of(base).part(index);
                self.spend(range.len())?;
                Operand::Numbers(numbers[range].into())
            }
        })
    }

    fn item(&mut self, frame: &mut Frame<'a>, base: Handle<Expression>, index: Handle<Expression>) -> Outcome<Operand> {
        let index = self.number(frame, index)?;
        if let Some(index) = index.bits() {
            return self.part(frame, base, index as usize);
        }
        let whole = self.operand(frame, base)?;
        // Storing the value here would do so in every iteration of a loop around this.
        if matches!(&whole, Operand::Numbers(numbers) if numbers.iter().any(|number| number.bits().is_none())) {
            self.note(Finding::IndexedValue((frame.id, base.index())));
        }
        let place = self.placed(whole, frame.type_of(base))?;
        self.index(&place, index).map(Operand::Place)
    }

    fn constant(&mut self, source: &Source, constant: Handle<naga::Constant>) -> Outcome<Operand> {
        let key = (address_of(source), constant);
        if let Some(known) = self.constants.get(&key) {
            return Ok(known.clone());
        }
        let value = self.global_expression(source, source.module.constants[constant].init)?;
        // One in memory was put there by code that other uses may not have passed.
        if matches!(value, Operand::Numbers(_)) {
            self.constants.insert(key, value.clone());
        }
        Ok(value)
    }

    /// naga has worked these out as far as they go.
    pub(super) fn global_expression(&mut self, source: &Source, handle: Handle<Expression>) -> Outcome<Operand> {
        self.spend(1)?;
        match source.module.global_expressions[handle] {
            Expression::Literal(value) => literal(value),
            Expression::Constant(constant) => self.constant(source, constant),
            Expression::ZeroValue(ty) => Ok(zeros(source.ty(ty))),
            Expression::Splat { size, value } => {
                let value = self.global_expression(source, value)?;
                Ok(self.numbers(&value)?.repeat(size as usize).into())
            }
            Expression::Compose { ty, ref components } => {
                let parts =
                    components.iter().map(|&part| self.global_expression(source, part)).collect::<Outcome<Vec<_>>>()?;
                self.compose(&parts, source.ty(ty))
            }
            ref other => unsupported(other),
        }
    }
}
