//! Jumps, and the registers that carry numbers across them.

use cranelift_codegen::ir::{Block, InstBuilder};
use cranelift_frontend::Variable;
use naga::Scalar;

use super::{Emitter, MAX_VECTORS, Number, scalar_type, vector_type};

/// A place further on in the code. It costs nothing unless something jumps there.
#[derive(Default)]
pub struct Label(Option<Block>);

/// The start of a loop.
pub struct Head(Block);

#[derive(Clone, Copy)]
pub enum Register {
    Uniform(Scalar, Variable),
    Varying(Scalar, [Variable; MAX_VECTORS]),
}

impl Emitter<'_> {
    /// A register that holds `first` for a start.
    pub fn register(&self, first: Number, is_varying: bool) -> Register {
        let scalar = first.scalar;
        let declare = |ty| {
            self.variables.update(|count| count + 1);
            self.builder().declare_var(ty)
        };
        let register = if is_varying {
            Register::Varying(scalar, std::array::from_fn(|_| declare(vector_type(scalar))))
        } else {
            Register::Uniform(scalar, declare(scalar_type(scalar)))
        };
        self.set(register, first);
        register
    }

    pub fn get(&self, register: Register) -> Number {
        match register {
            Register::Uniform(scalar, variable) => Number::uniform(scalar, self.builder().use_var(variable)),
            Register::Varying(scalar, variables) => self.varying(scalar, |to, index| to.use_var(variables[index])),
        }
    }

    pub fn set(&self, register: Register, number: Number) {
        match register {
            Register::Uniform(_, variable) => {
                let value = self.value(number);
                self.builder().def_var(variable, value);
            }
            Register::Varying(_, variables) => {
                for (variable, vector) in variables.into_iter().zip(self.vectors_of(number)).take(self.vectors) {
                    self.builder().def_var(variable, vector);
                }
            }
        }
    }

    /// Whether anything leads to this point. No instruction may be written where nothing does.
    pub fn is_reachable(&self) -> bool {
        self.is_reachable.get()
    }

    fn block_of(&self, label: &mut Label) -> Block {
        *label.0.get_or_insert_with(|| self.builder().create_block())
    }

    pub fn jump(&self, label: &mut Label) {
        if self.is_reachable.replace(false) {
            let block = self.block_of(label);
            self.builder().ins().jump(block, &[]);
        }
    }

    /// Goes on if the condition holds for any sample.
    pub fn jump_unless(&self, condition: Number, label: &mut Label) {
        let holds = if condition.is_varying() {
            let vectors = self.vectors_of(condition).into_iter().take(self.vectors);
            let any = vectors.reduce(|x, y| self.builder().ins().bor(x, y)).expect("a varying number has a vector");
            self.builder().ins().vany_true(any)
        } else {
            self.value(condition)
        };
        let target = self.block_of(label);
        let mut builder = self.builder();
        let next = builder.create_block();
        builder.ins().brif(holds, next, &[], target, &[]);
        builder.switch_to_block(next);
        builder.seal_block(next);
    }

    pub fn place(&self, mut label: Label) {
        let Some(block) = label.0 else { return };
        self.jump(&mut label);
        let mut builder = self.builder();
        builder.switch_to_block(block);
        builder.seal_block(block);
        self.is_reachable.set(true);
    }

    pub fn begin_loop(&self) -> Head {
        let mut builder = self.builder();
        let head = builder.create_block();
        builder.ins().jump(head, &[]);
        builder.switch_to_block(head);
        Head(head)
    }

    pub fn repeat(&self, Head(head): Head) {
        self.jump(&mut Label(Some(head)));
        self.builder().seal_block(head);
    }

    pub fn give(&self, result: Number) {
        if self.is_reachable.replace(false) {
            let value = self.value(result);
            self.builder().ins().return_(&[value]);
        }
    }
}
