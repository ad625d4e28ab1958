//! The environment variables that choose among named settings.

use std::ffi::CStr;

/// The position of the name that `variable` holds, in any letter case and with any white space around it.
pub(crate) fn choice<'a>(variable: &CStr, names: impl IntoIterator<Item = &'a CStr>) -> Option<usize> {
    // SAFETY: `getenv` gives NULL or a C string, which is read at once. Unlike `std::env`, it does not allocate.
    let value = unsafe { CStr::from_ptr(std::ptr::NonNull::new(libc::getenv(variable.as_ptr()))?.as_ptr()) };
    names.into_iter().position(|name| name.to_bytes().eq_ignore_ascii_case(value.to_bytes().trim_ascii()))
}
