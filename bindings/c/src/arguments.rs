//! Checks what C passes in, and writes what it gets back.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::path::Path;
use std::time::Duration;

use crate::status::{Failure, RINGMILL_OK, Result};

/// The timeout of a call that waits for as long as it takes. Any negative timeout does the same.
pub const RINGMILL_FOREVER: i64 = -1;

/// Whole records that lie end to end. In a result, `data` is aligned for its samples and is never null.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ringmill_span {
    pub data: *const c_void,
    pub bytes: usize,
}

impl ringmill_span {
    #[inline]
    pub fn of(bytes: &[u8]) -> Self {
        // An empty slice's pointer need not be aligned for samples, nor valid for `memcpy`.
        static NOTHING: u64 = 0;
        let data = if bytes.is_empty() { (&raw const NOTHING).cast() } else { bytes.as_ptr().cast() };
        Self { data, bytes: bytes.len() }
    }
}

#[cold]
pub fn null(name: &str) -> Failure {
    Failure::usage(format!("`{name}` is null: pass a valid pointer"))
}

/// Gives a place for a result its first value, so that it is never left undefined.
#[inline]
pub fn initialised<'a, T>(place: Option<&'a mut MaybeUninit<T>>, name: &str, value: T) -> Result<&'a mut T> {
    Ok(place.ok_or_else(|| null(name))?.write(value))
}

/// `None` stands for no deadline.
#[inline]
pub fn timeout(microseconds: i64) -> Option<Duration> {
    (microseconds > RINGMILL_FOREVER).then(|| Duration::from_micros(microseconds.unsigned_abs()))
}

/// # Safety
/// `first` is null, or points to `count` items that stay as they are for `'a`.
#[inline]
pub unsafe fn items<'a, T>(first: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    if first.is_null() {
        return Err(null(name));
    }
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(Failure::usage(format!("`{name}` cannot have a length of {count}: look for a negative number")));
    }
    // SAFETY: The caller vouches for the items, and the rest was just checked.
    Ok(unsafe { std::slice::from_raw_parts(first, count) })
}

/// # Safety
/// `first` is null, or points to a C string that stays as it is for `'a`.
unsafe fn c_string<'a>(first: *const c_char, name: &str) -> Result<&'a CStr> {
    if first.is_null() {
        return Err(null(name));
    }
    // SAFETY: The caller vouches for a pointer that is not null.
    Ok(unsafe { CStr::from_ptr(first) })
}

/// # Safety
/// As for [`c_string`].
pub unsafe fn text<'a>(first: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: The contract is the same.
    unsafe { c_string(first, name) }?.to_str().map_err(|cause| {
        Failure::usage(format!("`{name}` is not UTF-8 from byte {} on: convert it", cause.valid_up_to()))
    })
}

/// # Safety
/// As for [`c_string`].
pub unsafe fn path<'a>(first: *const c_char, name: &str) -> Result<&'a Path> {
    #[cfg(unix)]
    {
        use std::os::unix::ffi::OsStrExt;
        // SAFETY: The contract is the same.
        let bytes = unsafe { c_string(first, name) }?.to_bytes();
        Ok(Path::new(std::ffi::OsStr::from_bytes(bytes)))
    }
    #[cfg(not(unix))]
    {
        // SAFETY: The contract is the same.
        unsafe { text(first, name) }.map(Path::new)
    }
}

/// # Safety
/// `first` is null, or points to C strings and then a null, all of which stay as they are for `'a`.
pub unsafe fn texts<'a>(first: *const *const c_char, name: &str) -> Result<Vec<&'a str>> {
    if first.is_null() {
        return Ok(Vec::new());
    }
    // SAFETY: Nothing is read beyond the null.
    let pointers = (0..).map(|index| unsafe { first.add(index).read() }).take_while(|pointer| !pointer.is_null());
    // SAFETY: The caller vouches for each string.
    pointers.map(|pointer| unsafe { text(pointer, name) }).collect()
}

/// Writes a struct that may be longer or shorter in the header that the caller was compiled with.
///
/// # Safety
/// `place` is null, or has room for `size` bytes.
pub unsafe fn write_sized<T>(value: &T, place: *mut T, size: usize, name: &str) -> Result {
    const LARGEST: usize = 4096;
    if place.is_null() {
        return Err(null(name));
    }
    if size == 0 || size > LARGEST || !size.is_multiple_of(align_of::<T>()) {
        return Err(Failure::usage(format!("`{name}` cannot have {size} bytes: pass the `sizeof` of the struct")));
    }
    let place = place.cast::<u8>();
    // SAFETY: Neither writes more than `size` bytes, and no more than `value` is read.
    unsafe {
        place.write_bytes(0, size);
        place.copy_from_nonoverlapping(std::ptr::from_ref(value).cast(), size.min(size_of::<T>()));
    }
    Ok(RINGMILL_OK)
}
