//! Turns a stage's entry function, with all that it calls written out in place, into one Cranelift function.
//!
//! A translation starts from the hope that every variable can be one register for all samples, and that samples never
//! part ways. Where that proves wrong, it notes so in its [`Findings`], and is made again.

mod builtins;
mod control;
mod doubles;
mod entry;
mod expressions;
mod geometry;
mod interface;
mod memory;
mod statements;
mod variables;

pub use memory::Memory;

use std::collections::{HashMap, HashSet};
use std::mem::offset_of;
use std::rc::Rc;

use cranelift_codegen::ir::{self, AbiParam, Signature, UserFuncName, types};
use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::FunctionBuilderContext;
use naga::{Constant, Expression, Function, Handle, Scalar};

use super::Refusal;
use super::context::Context;
use super::emit::{Emitter, Label, Number, Register};
use super::source::Source;
use super::types::Type;
use crate::limits::jit::{
    MAX_INSTRUCTIONS, MAX_MEMORY_BYTES, MAX_TRANSLATIONS, MAX_VARIABLE_ENTRIES, MAX_VECTOR_INSTRUCTIONS,
    MAX_VECTOR_MEMORY_BYTES,
};
use crate::pipeline::Stage;
use control::Scope;
use memory::Place;
use variables::Variable;

type Outcome<T = ()> = Result<T, Refusal>;

/// What an expression gives.
#[derive(Clone)]
enum Operand {
    Numbers(Rc<[Number]>),
    /// Where a pointer leads, or where a large value lies.
    Place(Place),
}

impl From<Vec<Number>> for Operand {
    fn from(numbers: Vec<Number>) -> Self {
        Self::Numbers(numbers.into())
    }
}

/// One call of a function.
struct Frame<'a> {
    source: &'a Source,
    handle: Handle<Function>,
    function: &'a Function,
    /// The same in every translation.
    id: usize,
    arguments: Vec<Operand>,
    locals: Vec<Place>,
    result: Option<Place>,
    values: Vec<Option<Operand>>,
}

impl Frame<'_> {
    fn type_of(&self, expression: Handle<Expression>) -> Type {
        self.source.resolved(&self.source.info[self.handle][expression].ty)
    }
}

/// A variable, an expression or a loop: the id of its frame, and its own number there.
type Key = (usize, usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Finding {
    Written(Key),
    Varying(Key),
    /// The variable is indexed by a number that is not a constant, so it has to lie in memory.
    Indexed(Key),
    /// The same for the value of an expression.
    IndexedValue(Key),
    /// Some samples break from this loop while others stay.
    Breaks(Key),
    /// Some samples return from within this loop while others stay.
    Returns(Key),
}

#[derive(Default)]
struct Findings {
    all: HashSet<Finding>,
    /// The id of the frame that each call opens.
    frames: HashMap<Key, usize>,
}

struct Translator<'a> {
    emit: Emitter<'a>,
    stage: &'a Stage,
    source: &'a Source,
    findings: Findings,
    context: Number,
    memory: Memory,
    variables: Vec<Variable>,
    globals: Vec<Place>,
    constants: HashMap<(usize, Handle<Constant>), Operand>,
    scopes: Vec<Scope<'a>>,
    /// The samples for which the current statement runs.
    active: Option<Register>,
    /// How many calls, and how many blocks, lie around the current statement.
    calls: usize,
    blocks: usize,
    steps: Register,
    out_of_steps: Label,
    longest_round: u64,
    /// Work that leaves no instruction, and has to be bounded too.
    effort: usize,
}

pub struct Translation {
    pub function: ir::Function,
    pub memory: Memory,
    /// The samples or records that the code takes at a time.
    pub group: usize,
    /// The most steps that one iteration of a loop counts for.
    pub longest_round: u64,
}

/// With no `vectors`, the code handles one sample at a time.
pub fn translate(stage: &Stage, source: &Source, vectors: usize, target: &dyn TargetIsa) -> Outcome<Translation> {
    let mut signature = Signature::new(target.default_call_conv());
    signature.params.push(AbiParam::new(types::I64));
    signature.returns.push(AbiParam::new(types::I32));
    let is_wide = source.is_wide();
    let mut findings = Findings::default();
    for _ in 0..MAX_TRANSLATIONS {
        let known = findings.all.len();
        let mut function = ir::Function::with_name_signature(UserFuncName::default(), signature.clone());
        let mut room = FunctionBuilderContext::new();
        let (emit, context) = Emitter::new(&mut function, &mut room, vectors);
        let most_bytes = if vectors == 0 { MAX_MEMORY_BYTES } else { MAX_VECTOR_MEMORY_BYTES };
        let mut translator = Translator {
            stage,
            source,
            findings,
            context,
            memory: Memory::new(if is_wide { Scalar::U64 } else { Scalar::U32 }, most_bytes),
            variables: Vec::new(),
            globals: Vec::new(),
            constants: HashMap::new(),
            scopes: Vec::new(),
            active: (vectors > 0).then(|| emit.register(Number::bool(true), true)),
            calls: 0,
            blocks: 0,
            steps: emit.register(emit.load_steps(context), false),
            out_of_steps: Label::default(),
            longest_round: 1,
            effort: 0,
            emit,
        };
        translator.entry()?;
        let Translator { emit, memory, longest_round, .. } = translator;
        findings = translator.findings;
        if findings.all.len() == known {
            let group = emit.samples();
            emit.finish(target.frontend_config());
            return Ok(Translation { function, memory, group, longest_round });
        }
    }
    Err(Refusal::TooLong)
}

impl Emitter<'_> {
    fn load_steps(&self, context: Number) -> Number {
        self.load(&self.address(context, Number::u32(0), 0, 0), offset_of!(Context, steps), Scalar::I64)
    }

    fn store_steps(&self, context: Number, steps: Number) {
        self.store(&self.address(context, Number::u32(0), 0, 0), offset_of!(Context, steps), steps);
    }
}

impl Translator<'_> {
    fn knows(&self, finding: Finding) -> bool {
        self.findings.all.contains(&finding)
    }

    /// Says whether this is news. If so, the code that is being written will be thrown away.
    fn note(&mut self, finding: Finding) -> bool {
        self.findings.all.insert(finding)
    }

    /// Calls are written out in place, so a short text can ask for any amount of code.
    fn spend(&mut self, effort: usize) -> Outcome {
        self.effort += effort;
        let most = if self.emit.vectors == 0 { MAX_INSTRUCTIONS } else { MAX_VECTOR_INSTRUCTIONS };
        let fits = self.emit.instructions() <= most
            && self.emit.variable_entries() <= MAX_VARIABLE_ENTRIES
            && self.effort <= 16 * MAX_INSTRUCTIONS;
        if fits { Ok(()) } else { Err(Refusal::TooLong) }
    }

    /// A member of the context, which is a pointer if `scalar` is `U64`.
    fn given(&self, offset: usize, scalar: Scalar) -> Number {
        self.emit.load_fixed(self.context, offset, scalar)
    }
}

fn unsupported<T>(what: impl std::fmt::Debug) -> Outcome<T> {
    let description = format!("{what:?}");
    let name = description.split([' ', '(']).next().unwrap_or_default();
    Err(Refusal::Other(format!("it has an operation that is only for a GPU ({name})")))
}
