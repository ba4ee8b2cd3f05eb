//! What the engine offers to a stage's WGSL. As in the kernel, every index is clamped to the stage's own memory.

use std::mem::offset_of;

use naga::{Function, Handle, Scalar};

use super::{Key, Operand, Outcome, Translator};
use crate::pipeline::jit::context::{Context, Words};
use crate::pipeline::jit::emit::{Address, Label, Number};
use crate::pipeline::wgsl::SampleType;
use crate::record::{self, Element};

fn scalar_of(scalar: record::Scalar) -> Scalar {
    match scalar {
        record::Scalar::I32 => Scalar::I32,
        record::Scalar::U32 => Scalar::U32,
        record::Scalar::F32 => Scalar::F32,
    }
}

impl Translator<'_> {
    /// A call of one of the functions in `shaders/kernel/interface.wgsl`.
    pub(super) fn offered(
        &mut self,
        name: &str,
        function: Handle<Function>,
        site: Key,
        arguments: Vec<Operand>,
    ) -> Outcome<Option<Operand>> {
        let mut numbers = Vec::new();
        for argument in &arguments {
            numbers.extend_from_slice(&self.numbers(argument)?);
        }
        let words = match name.trim_start_matches("set_") {
            "param" => offset_of!(Context, params),
            "state" => offset_of!(Context, state),
            "scratch" => offset_of!(Context, scratch),
            atomic if atomic.starts_with("atomic_") => offset_of!(Context, atomics),
            _ => {
                return match self.of_slot(name, &numbers) {
                    Some(result) => Ok(Some(result.into())),
                    None => self.call(self.source, function, site, arguments),
                };
            }
        };
        let first = self.given(words + offset_of!(Words, first), Scalar::U64);
        let last = self.given(words + offset_of!(Words, last), Scalar::U32);
        let address = self.emit.address(first, self.emit.min(numbers[0], last), 4, 0);
        let emit = &self.emit;
        let old = emit.load(&address, 0, Scalar::U32);
        if let [_, word] = numbers[..] {
            let new = match name {
                "atomic_add" => emit.add(old, word),
                "atomic_min" => emit.min(old, word),
                "atomic_max" => emit.max(old, word),
                "atomic_and" => emit.and(old, word),
                "atomic_or" => emit.or(old, word),
                _ => word,
            };
            emit.store(&address, 0, new);
        }
        Ok(Some(vec![old].into()))
    }

    /// None for a function whose WGSL says what it does.
    fn of_slot(&self, name: &str, arguments: &[Number]) -> Option<Vec<Number>> {
        let word = |offset| self.given(offset, Scalar::U32);
        let element = self.stage.input.element();
        // The address of a piece of the input, if a sample has so many pieces.
        let piece = |pieces: usize, last| {
            let history = self.emit.multiply(word(offset_of!(Context, history)), Number::u32(pieces as u32));
            let index = self.emit.min(self.emit.add(history, arguments[0]), word(last));
            self.emit.address(self.given(offset_of!(Context, input), Scalar::U64), index, element.bytes() / pieces, 0)
        };
        Some(match name {
            "input" => self.read_sample(&piece(1, offset_of!(Context, last_input)), 0),
            "input_word" => {
                let address = piece(element.words(), offset_of!(Context, last_input_word));
                let is_narrow = element.bytes() < 4;
                let bits =
                    if is_narrow { self.read_sample(&address, 0)[0] } else { self.emit.load(&address, 0, Scalar::U32) };
                vec![self.emit.bitcast(bits, Scalar::U32)]
            }
            "output" => {
                let element = self.stage.output.element();
                let mut done = Label::default();
                self.emit.jump_unless(self.emit.less(arguments[0], word(offset_of!(Context, outputs))), &mut done);
                let base = self.given(offset_of!(Context, output), Scalar::U64);
                self.write_sample(&self.emit.address(base, arguments[0], element.bytes(), 0), 0, &arguments[1..]);
                self.emit.place(done);
                Vec::new()
            }
            "stream_position" => [0, 4].map(|half| word(offset_of!(Context, position) + half)).into(),
            "ringmill_param_count" => {
                vec![self.emit.add(word(offset_of!(Context, params) + offset_of!(Words, last)), Number::u32(1))]
            }
            _ => return None,
        })
    }

    pub(super) fn read_sample(&self, address: &Address, offset: usize) -> Vec<Number> {
        let is_narrow = matches!(self.stage.input.element(), Element::U8 | Element::I16);
        let load = |leaf: &record::Leaf| {
            let scalar = scalar_of(leaf.scalar);
            if is_narrow {
                self.emit.load_narrow(address, offset, scalar)
            } else {
                self.emit.load(address, offset + leaf.offset, scalar)
            }
        };
        self.stage.wgsl.input.leaves.iter().map(load).collect()
    }

    /// Narrow integers wrap, and WGSL's padding becomes zeros.
    pub(super) fn write_sample(&self, address: &Address, offset: usize, numbers: &[Number]) {
        let element = self.stage.output.element();
        if matches!(element, Element::U8 | Element::I16) {
            let scalar = if *element == Element::U8 { Scalar::U32 } else { Scalar::I32 };
            return self.emit.store_narrow(address, offset, self.emit.bitcast(numbers[0], scalar));
        }
        let SampleType { leaves, .. } = &self.stage.wgsl.output;
        for at in (0..element.bytes()).step_by(4) {
            let number =
                leaves.iter().position(|leaf| leaf.offset == at).map_or(Number::u32(0), |index| numbers[index]);
            self.emit.store(address, offset + at, number);
        }
    }
}
