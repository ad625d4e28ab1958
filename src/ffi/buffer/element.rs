//! Buffers: single elements as numbers.

use super::handle::{dtb_buffer, read_buffer};
use crate::ffi::boundary::{guard, output, read_per_axis};
use crate::ffi::status::dtb_status;

/// Gets an element, converted by the default rules; a string is parsed. Each axis of the index is checked.
///
/// # Safety
/// `buffer` is a live handle, and `index` has `rank` entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_get_f64(
    buffer: *const dtb_buffer,
    index: *const usize,
    rank: usize,
    out: *mut f64,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_get_f64", || unsafe {
        output(out, || read_buffer("buffer", buffer)?.get(read_per_axis("index", index, rank)?))
    })
}

/// As dtb_buffer_get_f64. A float truncates and saturates; an integer wraps, and never passes through a double.
///
/// # Safety
/// `buffer` is a live handle, and `index` has `rank` entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_get_i64(
    buffer: *const dtb_buffer,
    index: *const usize,
    rank: usize,
    out: *mut i64,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_get_i64", || unsafe {
        output(out, || read_buffer("buffer", buffer)?.get(read_per_axis("index", index, rank)?))
    })
}

/// As dtb_buffer_get_i64.
///
/// # Safety
/// `buffer` is a live handle, and `index` has `rank` entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_get_u64(
    buffer: *const dtb_buffer,
    index: *const usize,
    rank: usize,
    out: *mut u64,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_get_u64", || unsafe {
        output(out, || read_buffer("buffer", buffer)?.get(read_per_axis("index", index, rank)?))
    })
}

/// Sets an element, converted by the default rules. Each axis of the index is checked.
///
/// # Safety
/// `buffer` is a live handle, and `index` has `rank` entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_set_f64(
    buffer: *mut dtb_buffer,
    index: *const usize,
    rank: usize,
    value: f64,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_set_f64", || unsafe {
        read_buffer("buffer", buffer)?.set(read_per_axis("index", index, rank)?, value)
    })
}

/// As dtb_buffer_set_f64. The value is rounded once into a float, and wraps into an integer.
///
/// # Safety
/// `buffer` is a live handle, and `index` has `rank` entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_set_i64(
    buffer: *mut dtb_buffer,
    index: *const usize,
    rank: usize,
    value: i64,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_set_i64", || unsafe {
        read_buffer("buffer", buffer)?.set(read_per_axis("index", index, rank)?, value)
    })
}

/// As dtb_buffer_set_i64.
///
/// # Safety
/// `buffer` is a live handle, and `index` has `rank` entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_set_u64(
    buffer: *mut dtb_buffer,
    index: *const usize,
    rank: usize,
    value: u64,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_set_u64", || unsafe {
        read_buffer("buffer", buffer)?.set(read_per_axis("index", index, rank)?, value)
    })
}

/// Adds to an element; not atomically. A float or a bool is added to as a double, which is then converted back.
/// An integer gets the exact sum, truncated and saturated.
///
/// # Safety
/// `buffer` is a live handle, and `index` has `rank` entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_add_f64(
    buffer: *mut dtb_buffer,
    index: *const usize,
    rank: usize,
    delta: f64,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_add_f64", || unsafe {
        read_buffer("buffer", buffer)?.add_f64(read_per_axis("index", index, rank)?, delta)
    })
}

/// As dtb_buffer_add_f64, but an integer wraps, and a float gets the exact sum, rounded once.
///
/// # Safety
/// `buffer` is a live handle, and `index` has `rank` entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_add_i64(
    buffer: *mut dtb_buffer,
    index: *const usize,
    rank: usize,
    delta: i64,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_add_i64", || unsafe {
        read_buffer("buffer", buffer)?.add_i64(read_per_axis("index", index, rank)?, delta)
    })
}
