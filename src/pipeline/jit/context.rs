//! What compiled code is given, as both sides see it.

/// Words that a stage reaches by an index. There is always at least one.
#[repr(C)]
pub struct Words {
    pub first: *mut u32,
    pub last: u32,
}

#[repr(C)]
pub struct Context {
    /// The variables that do not fit in registers, and the constants that are indexed.
    pub memory: *mut u8,
    pub input: *const u8,
    pub output: *mut u8,
    /// The items that `output` has room for. Except in a workgroup stage, `input` has as many.
    pub outputs: u32,
    /// The samples of history, which come first in `input`.
    pub history: u32,
    pub last_input: u32,
    pub last_input_word: u32,
    pub params: Words,
    pub state: Words,
    pub scratch: Words,
    pub atomics: Words,
    /// The members of WGSL's `Slot`, in its order.
    pub slot: [u32; 7],
    pub position: [u32; 2],
    /// The steps that loops may yet take. The code gives up, and leaves this negative, when there are none left.
    pub steps: i64,
}

pub type Entry = unsafe extern "C" fn(*mut Context) -> u32;
