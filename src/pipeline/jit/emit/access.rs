//! Loads and stores. Nothing here checks an address: callers clamp every index first.

use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value, types};
use cranelift_frontend::FunctionBuilder;
use naga::Scalar;

use super::{Emitter, Form, Number, SAMPLES_A_VECTOR, scalar_type, vector_type, word_of};

const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();
const VECTOR_BYTES: usize = 4 * SAMPLES_A_VECTOR;

pub enum Address {
    /// Of one number, which all samples share.
    Shared(Value),
    /// Of a word for each sample, one after another.
    Row(Value),
    /// Each sample has its own.
    Scattered(Vec<Value>),
}

impl Emitter<'_> {
    /// The address of item `index`, if items start at `base` and are `stride` bytes apart. Each sample's number lies
    /// `spacing` bytes after that of the sample before it, which is zero if they share one.
    pub fn address(&self, base: Number, index: Number, stride: usize, spacing: usize) -> Address {
        let base = self.value(base);
        let item = |to: &mut FunctionBuilder, index| {
            let index = to.ins().uextend(types::I64, index);
            let offset = to.ins().imul_imm_u(index, stride as i64);
            to.ins().iadd(base, offset)
        };
        let first = match index.form {
            Form::Constant(0) => base,
            Form::Constant(index) => self.builder().ins().iadd_imm_u(base, index as i64 * stride as i64),
            Form::Uniform(index) => item(&mut self.builder(), index),
            Form::Varying(indices) => {
                let to = &mut *self.builder();
                let of_sample = |sample| {
                    let index = word_of(to, indices, sample);
                    let item = item(to, index);
                    if spacing == 0 { item } else { to.ins().iadd_imm_u(item, (sample * spacing) as i64) }
                };
                return Address::Scattered((0..self.samples()).map(of_sample).collect());
            }
        };
        if spacing == 0 || self.vectors == 0 {
            return Address::Shared(first);
        }
        if spacing == 4 {
            return Address::Row(first);
        }
        let of_sample = |sample| self.builder().ins().iadd_imm_u(first, (sample * spacing) as i64);
        Address::Scattered((0..self.samples()).map(of_sample).collect())
    }

    /// Loads what nothing changes while the code runs, so that the load may leave a loop.
    pub fn load_fixed(&self, base: Number, offset: usize, scalar: Scalar) -> Number {
        let flags = ACCESS.with_readonly().with_can_move();
        self.apply(scalar, [base], |to, [base]| to.ins().load(scalar_type(scalar), flags, base, offset as i32))
    }

    /// In memory a `bool` is a word of zeros or of ones, whether or not it varies.
    pub fn load(&self, address: &Address, offset: usize, scalar: Scalar) -> Number {
        let offset = offset as i32;
        match address {
            Address::Shared(_) if scalar == Scalar::BOOL => {
                self.not_equal(self.load(address, offset as usize, Scalar::U32), Number::u32(0))
            }
            &Address::Shared(at) => {
                Number::uniform(scalar, self.builder().ins().load(scalar_type(scalar), ACCESS, at, offset))
            }
            &Address::Row(at) => self.varying(scalar, |to, index| {
                to.ins().load(vector_type(scalar), ACCESS, at, offset + (index * VECTOR_BYTES) as i32)
            }),
            Address::Scattered(all) => {
                self.gathered(scalar, |to, sample| to.ins().load(types::I32, ACCESS, all[sample], offset))
            }
        }
    }

    /// Loads a `u8` as a `u32`, or an `i16` as an `i32`.
    pub fn load_narrow(&self, address: &Address, offset: usize, scalar: Scalar) -> Number {
        let load = |to: &mut FunctionBuilder, at| match scalar {
            Scalar::U32 => to.ins().uload8(types::I32, ACCESS, at, offset as i32),
            _ => to.ins().sload16(types::I32, ACCESS, at, offset as i32),
        };
        match address {
            &Address::Shared(at) => Number::uniform(scalar, load(&mut self.builder(), at)),
            _ => {
                let all = self.scattered(address);
                self.gathered(scalar, |to, sample| load(to, all[sample]))
            }
        }
    }

    pub fn store(&self, address: &Address, offset: usize, number: Number) {
        match *address {
            Address::Shared(at) => {
                let word = if number.scalar == Scalar::BOOL { self.mask_word(number) } else { number };
                let value = self.value(word);
                self.builder().ins().store(ACCESS, value, at, offset as i32);
            }
            Address::Row(at) => {
                for (index, vector) in self.vectors_of(number).into_iter().enumerate().take(self.vectors) {
                    self.builder().ins().store(ACCESS, vector, at, (offset + index * VECTOR_BYTES) as i32);
                }
            }
            Address::Scattered(_) => {
                self.store_words(address, number, |to, word, at| _ = to.ins().store(ACCESS, word, at, offset as i32));
            }
        }
    }

    /// Stores the low byte of a `u32`, or the low two of an `i32`.
    pub fn store_narrow(&self, address: &Address, offset: usize, number: Number) {
        self.store_words(address, number, |to, word, at| match number.scalar {
            Scalar::U32 => _ = to.ins().istore8(ACCESS, word, at, offset as i32),
            _ => _ = to.ins().istore16(ACCESS, word, at, offset as i32),
        });
    }

    fn store_words(&self, address: &Address, number: Number, store: impl Fn(&mut FunctionBuilder, Value, Value)) {
        if let Address::Shared(at) = *address {
            let word = self.value(number);
            return store(&mut self.builder(), word, at);
        }
        let vectors = self.vectors_of(number);
        for (sample, at) in self.scattered(address).into_iter().enumerate() {
            let to = &mut *self.builder();
            let word = word_of(to, vectors, sample);
            store(to, word, at);
        }
    }

    fn scattered(&self, address: &Address) -> Vec<Value> {
        let samples = 0..self.samples();
        match *address {
            Address::Shared(at) => vec![at; samples.len()],
            Address::Row(at) => samples.map(|sample| self.builder().ins().iadd_imm_u(at, 4 * sample as i64)).collect(),
            Address::Scattered(ref all) => all.clone(),
        }
    }

    fn mask_word(&self, flag: Number) -> Number {
        self.apply(Scalar::U32, [flag], |to, [flag]| to.ins().bmask(types::I32, flag))
    }
}
