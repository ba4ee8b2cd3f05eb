//! Writes Cranelift's instructions for single numbers, each of which may differ from sample to sample.

mod access;
mod arithmetic;
mod bits;
mod convert;
mod flow;

pub use access::Address;
pub use flow::{Label, Register};

use std::cell::{Cell, RefCell, RefMut};

use cranelift_codegen::ir::{Function, InstBuilder, MemFlagsData, Type, Value, types};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use naga::{Scalar, ScalarKind};

/// Cranelift's vectors have 128 bits, and only 32-bit numbers go in them.
pub const SAMPLES_A_VECTOR: usize = 4;
pub const MAX_VECTORS: usize = 4;

#[derive(Clone, Copy)]
pub struct Number {
    pub scalar: Scalar,
    pub form: Form,
}

#[derive(Clone, Copy)]
pub enum Form {
    /// Its bits. It is written out at each use, so it holds no register between them.
    Constant(u64),
    /// The same for all samples. A `bool` is 0 or 1.
    Uniform(Value),
    /// One for each sample. A `bool` is all zeros or all ones.
    Varying([Value; MAX_VECTORS]),
}

impl Number {
    pub fn constant(scalar: Scalar, bits: u64) -> Self {
        Self { scalar, form: Form::Constant(bits & (u64::MAX >> (64 - 8 * scalar.width))) }
    }

    pub fn u32(value: u32) -> Self {
        Self::constant(Scalar::U32, value.into())
    }

    pub fn bool(value: bool) -> Self {
        Self::constant(Scalar::BOOL, value.into())
    }

    pub fn uniform(scalar: Scalar, value: Value) -> Self {
        Self { scalar, form: Form::Uniform(value) }
    }

    /// A constant of this number's type.
    pub fn alike(self, value: f64) -> Self {
        let bits = match self.scalar {
            Scalar::F32 => (value as f32).to_bits().into(),
            Scalar::F64 => value.to_bits(),
            _ => value as i64 as u64,
        };
        Self::constant(self.scalar, bits)
    }

    pub fn bits(self) -> Option<u64> {
        if let Form::Constant(bits) = self.form { Some(bits) } else { None }
    }

    pub fn is_varying(self) -> bool {
        matches!(self.form, Form::Varying(_))
    }

    pub fn is_float(self) -> bool {
        self.scalar.kind == ScalarKind::Float
    }

    pub fn is_signed(self) -> bool {
        self.scalar.kind == ScalarKind::Sint
    }
}

fn scalar_type(scalar: Scalar) -> Type {
    match scalar {
        Scalar::BOOL => types::I8,
        Scalar::F32 => types::F32,
        Scalar::F64 => types::F64,
        Scalar::I32 | Scalar::U32 => types::I32,
        Scalar::I64 | Scalar::U64 => types::I64,
        other => panic!("no stage can have numbers of type {other:?}"),
    }
}

fn vector_type(scalar: Scalar) -> Type {
    assert!(scalar.width <= 4, "a stage with 64-bit numbers has no vectors");
    if scalar == Scalar::F32 { types::F32X4 } else { types::I32X4 }
}

fn type_of(builder: &FunctionBuilder, value: Value) -> Type {
    builder.func.dfg.value_type(value)
}

/// The same bits as another type with as many parts.
fn recast(builder: &mut FunctionBuilder, to: Type, value: Value) -> Value {
    if type_of(builder, value) == to { value } else { builder.ins().bitcast(to, MemFlagsData::new(), value) }
}

/// Its methods take `&self`, so that calls of them can nest as the formulas do.
pub struct Emitter<'a> {
    builder: RefCell<FunctionBuilder<'a>>,
    /// How many vectors a varying number fills. With none, the code handles one sample at a time.
    pub vectors: usize,
    has_fma: bool,
    is_reachable: Cell<bool>,
    variables: Cell<usize>,
}

impl<'a> Emitter<'a> {
    /// Starts a function of one argument, and gives that too.
    pub fn new(function: &'a mut Function, room: &'a mut FunctionBuilderContext, vectors: usize) -> (Self, Number) {
        let mut builder = FunctionBuilder::new(function, room);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        builder.seal_block(entry);
        let argument = Number::uniform(Scalar::U64, builder.block_params(entry)[0]);
        (
            Self {
                builder: builder.into(),
                vectors,
                has_fma: has_fma(),
                is_reachable: true.into(),
                variables: 0.into(),
            },
            argument,
        )
    }

    pub fn finish(self, target: TargetFrontendConfig) {
        self.builder.into_inner().finalize(target);
    }

    /// The samples that the code handles at once.
    pub fn samples(&self) -> usize {
        (self.vectors * SAMPLES_A_VECTOR).max(1)
    }

    pub fn instructions(&self) -> usize {
        self.builder().func.dfg.num_insts()
    }

    /// Cranelift keeps an entry for each variable in each block while a function is being written.
    pub fn variable_entries(&self) -> usize {
        self.variables.get() * self.builder().func.dfg.num_blocks()
    }

    fn builder(&self) -> RefMut<'_, FunctionBuilder<'a>> {
        self.builder.borrow_mut()
    }

    fn value(&self, number: Number) -> Value {
        let mut builder = self.builder();
        match (number.form, number.scalar) {
            (Form::Uniform(value), _) => value,
            (Form::Constant(bits), Scalar::F32) => builder.ins().f32const(f32::from_bits(bits as u32)),
            (Form::Constant(bits), Scalar::F64) => builder.ins().f64const(f64::from_bits(bits)),
            (Form::Constant(bits), scalar) => builder.ins().iconst(scalar_type(scalar), bits as i64),
            (Form::Varying(_), _) => panic!("a varying number has no one value"),
        }
    }

    fn vectors_of(&self, number: Number) -> [Value; MAX_VECTORS] {
        let ty = vector_type(number.scalar);
        let is_bool = number.scalar == Scalar::BOOL;
        let mut builder = self.builder();
        let vector = match number.form {
            Form::Varying(vectors) => return vectors,
            Form::Uniform(value) => {
                let word = if is_bool { builder.ins().bmask(types::I32, value) } else { value };
                builder.ins().splat(ty, word)
            }
            Form::Constant(bits) => {
                let word = if is_bool { (bits as u32).wrapping_neg() } else { bits as u32 };
                let bytes = word.to_le_bytes().repeat(SAMPLES_A_VECTOR);
                let constant = builder.func.dfg.constants.insert(bytes.into());
                builder.ins().vconst(ty, constant)
            }
        };
        [vector; MAX_VECTORS]
    }

    fn varying(&self, scalar: Scalar, mut vector: impl FnMut(&mut FunctionBuilder, usize) -> Value) -> Number {
        let mut builder = self.builder();
        let mut vectors = [vector(&mut builder, 0); MAX_VECTORS];
        for (index, entry) in vectors.iter_mut().enumerate().take(self.vectors).skip(1) {
            *entry = vector(&mut builder, index);
        }
        Number { scalar, form: Form::Varying(vectors) }
    }

    /// A varying number from the word of each sample.
    fn gathered(&self, scalar: Scalar, word: impl Fn(&mut FunctionBuilder, usize) -> Value) -> Number {
        self.varying(scalar, |builder, index| {
            let first = word(builder, index * SAMPLES_A_VECTOR);
            let mut vector = builder.ins().scalar_to_vector(types::I32X4, first);
            for place in 1..SAMPLES_A_VECTOR {
                let next = word(builder, index * SAMPLES_A_VECTOR + place);
                vector = builder.ins().insertlane(vector, next, place as u8);
            }
            recast(builder, vector_type(scalar), vector)
        })
    }

    /// An operation that is written alike for one number and for a vector.
    fn apply<const N: usize>(
        &self,
        result: Scalar,
        operands: [Number; N],
        operation: impl Fn(&mut FunctionBuilder, [Value; N]) -> Value,
    ) -> Number {
        if operands.iter().any(|operand| operand.is_varying()) {
            let operands = operands.map(|operand| self.vectors_of(operand));
            return self.varying(result, |builder, index| operation(builder, operands.map(|vectors| vectors[index])));
        }
        let values = operands.map(|operand| self.value(operand));
        Number::uniform(result, operation(&mut self.builder(), values))
    }

    /// An operation on integers that vectors lack.
    fn apply_by_sample<const N: usize>(
        &self,
        operands: [Number; N],
        operation: impl Fn(&mut FunctionBuilder, [Value; N]) -> Value,
    ) -> Number {
        let scalar = operands[0].scalar;
        if !operands.iter().any(|operand| operand.is_varying()) {
            return self.apply(scalar, operands, operation);
        }
        let operands = operands.map(|operand| self.vectors_of(operand));
        self.gathered(scalar, |builder, sample| {
            let words = operands.map(|vectors| word_of(builder, vectors, sample));
            operation(builder, words)
        })
    }
}

fn word_of(builder: &mut FunctionBuilder, vectors: [Value; MAX_VECTORS], sample: usize) -> Value {
    let vector = recast(builder, types::I32X4, vectors[sample / SAMPLES_A_VECTOR]);
    builder.ins().extractlane(vector, (sample % SAMPLES_A_VECTOR) as u8)
}

fn has_fma() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}
