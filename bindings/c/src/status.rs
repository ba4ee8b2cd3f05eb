//! How a call ends: with a status, perhaps a message, and never a panic.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use ringmill::{Error, ErrorKind};

pub use ringmill_status::*;

/// How a call ended. Every error is negative, and later versions may add errors.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ringmill_status {
    /// It did what was asked.
    RINGMILL_OK = 0,
    /// There was no room, or no result, within the timeout. Nothing was sent or lost, so try again.
    RINGMILL_PENDING = 1,
    /// The stream has ended, and every result has been delivered.
    RINGMILL_END = 2,
    /// A pointer is null, or the call is out of turn. The stream is unharmed.
    RINGMILL_ERROR_USAGE = -1,
    /// The pipeline cannot be read, or its settings, types or WGSL are wrong.
    RINGMILL_ERROR_PIPELINE = -2,
    /// An option is unknown or out of range, or contradicts another.
    RINGMILL_ERROR_OPTIONS = -3,
    /// The request is sound, but this machine cannot honour it.
    RINGMILL_ERROR_UNSUPPORTED = -4,
    /// A batch holds part of a record, or more than could ever fit. The stream is unharmed.
    RINGMILL_ERROR_BATCH = -5,
    /// The stream takes no more input, or gives no more results, because the program said so.
    RINGMILL_ERROR_CLOSED = -6,
    /// A stage broke its declared bounds. The stream has ended.
    RINGMILL_ERROR_OPERATOR = -7,
    /// The device or its driver failed. The stream has ended.
    RINGMILL_ERROR_DEVICE = -8,
    /// A result did not come back within the stall timeout. The stream has ended.
    RINGMILL_ERROR_STALLED = -9,
    /// Some other file could not be read, or is damaged.
    RINGMILL_ERROR_IO = -10,
    /// A fault in Ringmill itself. Close the engine, and report the message.
    RINGMILL_ERROR_INTERNAL = -11,
}

pub struct Failure {
    status: ringmill_status,
    message: String,
}

pub type Result<T = ringmill_status> = std::result::Result<T, Failure>;

impl Failure {
    #[cold]
    pub fn new(status: ringmill_status, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    #[cold]
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(RINGMILL_ERROR_USAGE, message)
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Pipeline => RINGMILL_ERROR_PIPELINE,
            ErrorKind::Options => RINGMILL_ERROR_OPTIONS,
            ErrorKind::Unsupported => RINGMILL_ERROR_UNSUPPORTED,
            ErrorKind::Batch => RINGMILL_ERROR_BATCH,
            ErrorKind::Closed => RINGMILL_ERROR_CLOSED,
            ErrorKind::Operator => RINGMILL_ERROR_OPERATOR,
            ErrorKind::Device => RINGMILL_ERROR_DEVICE,
            ErrorKind::Stalled => RINGMILL_ERROR_STALLED,
            ErrorKind::Io => RINGMILL_ERROR_IO,
            // No call here leads to the other kinds.
            _ => RINGMILL_ERROR_INTERNAL,
        };
        Self::new(status, error.to_string())
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The body of every call that can fail.
#[inline]
pub fn guarded(call: impl FnOnce() -> Result) -> ringmill_status {
    // A side that was in use during a panic refuses later calls, so none sees what the panic left.
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(status)) => status,
        Ok(Err(failure)) => report(failure),
        Err(panic) => {
            let owned = panic.downcast_ref::<String>().map(String::as_str);
            let text = owned.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            let message = format!("Ringmill panicked ({text}): close the engine, and report this");
            report(Failure::new(RINGMILL_ERROR_INTERNAL, message))
        }
    }
}

#[cold]
fn report(failure: Failure) -> ringmill_status {
    // A thread that is ending has nowhere to keep it.
    let _ = LAST_ERROR.try_with(|last| last.replace(c_text(&failure.message)));
    failure.status
}

/// A message may quote a file that has a zero byte, which would cut it short.
pub fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// The message of the last call that failed on this thread, or "" if none has. It may have several lines.
/// It is valid until another call fails on this thread, or the thread ends.
#[unsafe(no_mangle)]
pub extern "C" fn ringmill_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
