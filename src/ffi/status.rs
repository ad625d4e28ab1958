//! Status codes and the last error.

use super::last_error;
use crate::error::{Error, Text};
use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;

/// The outcome of a call: DTB_OK or one of the DTB_ERROR_* constants.
pub type dtb_status = i32;

/// Status: the call succeeded.
pub const DTB_OK: dtb_status = 0;
/// Status: a required pointer is NULL.
pub const DTB_ERROR_NULL_POINTER: dtb_status = 1;
/// Status: an argument has a value that the call cannot take.
pub const DTB_ERROR_INVALID_ARGUMENT: dtb_status = 2;
/// Status: the request is well formed, but the library does not do it.
pub const DTB_ERROR_UNSUPPORTED: dtb_status = 3;
/// Status: an index, a range or a size is past its limit.
pub const DTB_ERROR_OUT_OF_RANGE: dtb_status = 4;
/// Status: the source and the destination overlap in a way that the call does not allow.
pub const DTB_ERROR_OVERLAP: dtb_status = 5;
/// Status: memory or a workspace is exhausted.
pub const DTB_ERROR_OUT_OF_MEMORY: dtb_status = 6;
/// Status: the storage cannot be written.
pub const DTB_ERROR_READ_ONLY: dtb_status = 7;
/// Status: the object is still in use.
pub const DTB_ERROR_BUSY: dtb_status = 8;
/// Status: text or packed data is malformed.
pub const DTB_ERROR_PARSE: dtb_status = 9;
/// Status: the operating system refused a file operation.
pub const DTB_ERROR_IO: dtb_status = 10;
/// Status: the library has a bug.
pub const DTB_ERROR_INTERNAL: dtb_status = 11;

/// Makes `error` this thread's last error, and gives its status.
#[cold]
#[inline(never)]
pub(super) fn report(function: &str, error: Error) -> dtb_status {
    // `ManuallyDrop` leaves nothing to drop during a panic, so this does not link Rust's unwinder into a static
    // program.
    let error = ManuallyDrop::new(error);
    last_error::set(Text::new(format_args!("{function}: {}", *error)));
    match ManuallyDrop::into_inner(error) {
        Error::NullPointer(_) => DTB_ERROR_NULL_POINTER,
        Error::InvalidArgument(_) => DTB_ERROR_INVALID_ARGUMENT,
        Error::Unsupported(_) => DTB_ERROR_UNSUPPORTED,
        Error::OutOfRange(_) => DTB_ERROR_OUT_OF_RANGE,
        Error::Overlap(_) => DTB_ERROR_OVERLAP,
        Error::OutOfMemory(_) => DTB_ERROR_OUT_OF_MEMORY,
        Error::ReadOnly(_) => DTB_ERROR_READ_ONLY,
        Error::Busy(_) => DTB_ERROR_BUSY,
        Error::Parse(_) => DTB_ERROR_PARSE,
        Error::Io(_) => DTB_ERROR_IO,
        Error::Internal(_) => DTB_ERROR_INTERNAL,
    }
}

/// The name of a status's constant, such as "DTB_ERROR_OVERLAP", or "unknown". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn dtb_status_name(status: dtb_status) -> *const c_char {
    let name: &CStr = match status {
        DTB_OK => c"DTB_OK",
        DTB_ERROR_NULL_POINTER => c"DTB_ERROR_NULL_POINTER",
        DTB_ERROR_INVALID_ARGUMENT => c"DTB_ERROR_INVALID_ARGUMENT",
        DTB_ERROR_UNSUPPORTED => c"DTB_ERROR_UNSUPPORTED",
        DTB_ERROR_OUT_OF_RANGE => c"DTB_ERROR_OUT_OF_RANGE",
        DTB_ERROR_OVERLAP => c"DTB_ERROR_OVERLAP",
        DTB_ERROR_OUT_OF_MEMORY => c"DTB_ERROR_OUT_OF_MEMORY",
        DTB_ERROR_READ_ONLY => c"DTB_ERROR_READ_ONLY",
        DTB_ERROR_BUSY => c"DTB_ERROR_BUSY",
        DTB_ERROR_PARSE => c"DTB_ERROR_PARSE",
        DTB_ERROR_IO => c"DTB_ERROR_IO",
        DTB_ERROR_INTERNAL => c"DTB_ERROR_INTERNAL",
        _ => c"unknown",
    };
    name.as_ptr()
}

/// The message of this thread's latest failure, or "" before the first. A success does not clear it.
/// The string is valid until this thread's next failure or its end.
#[unsafe(no_mangle)]
pub extern "C" fn dtb_last_error() -> *const c_char {
    last_error::get()
}
