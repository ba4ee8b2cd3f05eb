//! Compiles a stage's WGSL for this processor, so that the stage needs no Rust twin.
//!
//! A workgroup stage becomes the function of a workgroup with one thread. Any other runs on several samples at once,
//! in vectors. `translate` walks naga's IR, `emit` writes Cranelift's, and `program` calls the machine code.

mod code;
mod context;
mod emit;
mod liveness;
mod program;
mod source;
#[cfg(test)]
mod tests;
mod translate;
mod types;

use super::Stage;
use crate::Result;
use crate::error::{ensure, error, panic_text};
use crate::limits::has_room;
use crate::limits::jit::{
    COMPILER_STACK_BYTES, MAX_INSTRUCTIONS, MAX_MEMORY_BYTES, MAX_NESTING, MAX_VECTOR_ITEM_BYTES,
};
use crate::operator::plan::StageKind;
use crate::operator::{Twin, vector};
use code::Code;
use program::Program;
use source::Source;
use translate::{Translation, translate};

/// Why a stage has no code.
#[derive(Debug)]
enum Refusal {
    TooLong,
    TooLarge,
    TooDeep,
    Other(String),
}

/// The bytes that the code reads and writes for one item: a record for a stage over records, and else a sample.
fn item_bytes(stage: &Stage) -> [usize; 2] {
    let shapes = [&stage.input, &stage.output];
    match stage.plan.kind {
        StageKind::Record => shapes.map(|shape| shape.record_bytes()),
        StageKind::Filter => [stage.input.element().bytes(), 1],
        _ => shapes.map(|shape| shape.element().bytes()),
    }
}

impl Stage {
    /// Compiles it the first time. The code is freed with the last pipeline or engine that has the stage.
    pub(super) fn compiled_twin(&self) -> Result<Twin> {
        self.compiled.get_or_init(|| compile(self)).clone()
    }
}

fn compile(stage: &Stage) -> Result<Twin> {
    let has_vectors = cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) && vector::chosen()?.is_some();
    compile_for(stage, if has_vectors { emit::MAX_VECTORS } else { 0 })
}

fn compile_for(stage: &Stage, most_vectors: usize) -> Result<Twin> {
    // The translator recurses, and the caller's stack may be small.
    let compiled = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("ringmill-jit".into()).stack_size(COMPILER_STACK_BYTES);
        thread.spawn_scoped(scope, || program(stage, most_vectors)).map(|thread| thread.join())
    });
    let compiled = compiled.map_err(|cause| {
        error!(Unsupported, "cannot start a thread: {cause}. Raise the process's limit").caused_by(cause)
    })?;
    let cause = match compiled {
        Ok(Ok((program, memory_bytes))) => {
            ensure!(
                has_room(memory_bytes),
                Unsupported,
                "there is no memory for its variables: make its arrays smaller"
            );
            return Ok(program.into_twin());
        }
        Ok(Err(Refusal::TooLong)) => format!(
            "with every call written out in place it is too long (over {MAX_INSTRUCTIONS} instructions, or too many \
             variables). Use loops instead of repeated calls"
        ),
        Ok(Err(Refusal::TooLarge)) => {
            format!("its variables take more than {} MiB. Make its arrays smaller", MAX_MEMORY_BYTES >> 20)
        }
        Ok(Err(Refusal::TooDeep)) => format!("its calls and blocks nest more than {MAX_NESTING} deep. Flatten them"),
        Ok(Err(Refusal::Other(cause))) => format!("{cause}. Change that"),
        Err(panic) => format!("the compiler failed ({}). Change the text", panic_text(&*panic)),
    };
    Err(error!(Unsupported, "its WGSL cannot be compiled for the CPU: {cause}, or give it a Rust twin"))
}

/// With the memory that each thread needs for it.
fn program(stage: &Stage, most_vectors: usize) -> Result<(Program, usize), Refusal> {
    let source = Source::of_stage(stage)?;
    let is_by_item = matches!(stage.plan.kind, StageKind::Map | StageKind::Filter | StageKind::Record);
    let fits_vectors =
        is_by_item && !source.is_wide() && item_bytes(stage).iter().all(|&bytes| bytes <= MAX_VECTOR_ITEM_BYTES);
    let mut vectors = if fits_vectors { most_vectors } else { 0 };
    loop {
        let target = code::target(vectors)?;
        let attempt = translate(stage, &source, vectors, &*target).and_then(|translation| {
            let Translation { function, memory, group, longest_round } = translation;
            let bytes = memory.bytes;
            Ok((Program::new(stage, Code::new(function, target)?, memory, group, longest_round), bytes))
        });
        match attempt {
            Err(Refusal::TooLong | Refusal::TooLarge) if vectors > 0 => vectors /= 2,
            outcome => {
                tracing::debug!(stage = stage.name, vectors, is_done = outcome.is_ok(), "compiling WGSL for the CPU");
                return outcome;
            }
        }
    }
}
