//! Machine code, which lives as long as its owner does.

#![allow(unsafe_code)]

use std::sync::Mutex;

use cranelift_codegen::ir::Function;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

use super::Refusal;
use super::context::Entry;
use crate::limits::jit::MAX_STACK_BYTES;

fn failed(cause: impl std::fmt::Display) -> Refusal {
    Refusal::Other(format!("the compiler failed ({cause})"))
}

/// This processor. Code for several vectors is not optimised, because that would put all the work for one vector before
/// that for the next, and the processor could no longer overlap them.
pub fn target(vectors: usize) -> Result<OwnedTargetIsa, Refusal> {
    let mut flags = settings::builder();
    let level = if vectors > 1 { "none" } else { "speed" };
    for (name, value) in [
        ("opt_level", level),
        // What cranelift-jit asks for.
        ("is_pic", "false"),
        ("use_colocated_libcalls", "false"),
        // A frame of several pages must not step over the page that guards the stack.
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ] {
        flags.set(name, value).map_err(failed)?;
    }
    cranelift_native::builder().map_err(failed)?.finish(settings::Flags::new(flags)).map_err(failed)
}

pub struct Code {
    pub entry: Entry,
    _pages: Pages,
}

/// The lock is never taken. It only lets threads share what holds a module.
struct Pages(Mutex<Option<JITModule>>);

impl Code {
    pub fn new(function: Function, target: OwnedTargetIsa) -> Result<Self, Refusal> {
        let mut pages = Pages(Mutex::new(None));
        let module = JITModule::new(JITBuilder::with_isa(target, default_libcall_names()));
        let module = pages.0.get_mut().map_err(failed)?.insert(module);
        let id = module.declare_anonymous_function(&function.signature).map_err(failed)?;
        let mut context = cranelift_codegen::Context::for_function(function);
        module.define_function(id, &mut context).map_err(|error| failed(format_args!("{error:?}")))?;
        let frame = context.compiled_code().and_then(|code| code.buffer.frame_layout());
        if frame.is_none_or(|frame| frame.frame_to_fp_offset > MAX_STACK_BYTES) {
            return Err(Refusal::TooLong);
        }
        module.finalize_definitions().map_err(failed)?;
        // SAFETY: the function was translated with this signature, in the system's own calling convention.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id)) };
        Ok(Self { entry, _pages: pages })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if let Some(module) = self.0.get_mut().ok().and_then(Option::take) {
            // SAFETY: the code is only called through a borrow of the `Code` that holds these pages.
            unsafe { module.free_memory() };
        }
    }
}
