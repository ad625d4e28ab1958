//! Buffers: views.

use super::handle::{dtb_buffer, emit_buffer, read_buffer};
use crate::ffi::boundary::{guard, read_per_axis};
use crate::ffi::dtype::{dtb_dtype, read_dtype};
use crate::ffi::status::dtb_status;

/// Makes a view, with one axis, of `count` elements from the row-major position `offset` of this buffer.
/// A view shares the storage and may outlive its parent. One that would need a copy is DTB_ERROR_UNSUPPORTED;
/// this one needs a buffer that is row-major with no gaps. Every view of a packed type must be so itself, and start on
/// a byte.
///
/// # Safety
/// `buffer` is a live handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_view(
    buffer: *const dtb_buffer,
    offset: usize,
    count: usize,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_view", || unsafe { emit_buffer(out, || read_buffer("buffer", buffer)?.flat_view(offset, count)) })
}

/// Makes a view of `count` indices of one axis, from `start`. The rank stays the same.
///
/// # Safety
/// `buffer` is a live handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_slice(
    buffer: *const dtb_buffer,
    axis: usize,
    start: usize,
    count: usize,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_slice", || unsafe {
        emit_buffer(out, || read_buffer("buffer", buffer)?.slice(axis, start, count))
    })
}

/// Makes a view of every `step`th index of one axis, from the first. A negative step runs back from the last, so -1
/// reverses the axis. The rank stays the same, and `step` is not 0.
///
/// # Safety
/// `buffer` is a live handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_step(
    buffer: *const dtb_buffer,
    axis: usize,
    step: isize,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_step", || unsafe { emit_buffer(out, || read_buffer("buffer", buffer)?.step(axis, step)) })
}

/// Makes a view that refuses writes, as do the views that are made from it. Writes through other handles show in it.
///
/// # Safety
/// `buffer` is a live handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_read_only(buffer: *const dtb_buffer, out: *mut *mut dtb_buffer) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_read_only", || unsafe { emit_buffer(out, || Ok(read_buffer("buffer", buffer)?.read_only())) })
}

/// Makes a view of the same elements in the same row-major order, with another shape, if strides can describe it.
///
/// # Safety
/// `buffer` is a live handle, and `shape` has `rank` entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_reshape(
    buffer: *const dtb_buffer,
    shape: *const usize,
    rank: usize,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_reshape", || unsafe {
        emit_buffer(out, || read_buffer("buffer", buffer)?.reshape(read_per_axis("shape", shape, rank)?))
    })
}

/// Makes a view whose axis i is the buffer's axis `axes[i]`.
///
/// # Safety
/// `buffer` is a live handle, and `axes` has `rank` entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_permute(
    buffer: *const dtb_buffer,
    axes: *const usize,
    rank: usize,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_permute", || unsafe {
        emit_buffer(out, || read_buffer("buffer", buffer)?.permute(read_per_axis("axes", axes, rank)?))
    })
}

/// Makes a view of the same bytes as another numeric type. An equal width keeps the shape. A narrower type adds a
/// last axis, as long as the ratio of the widths; a wider type needs such an axis, and drops it.
/// The 6-bit types have a whole ratio only with each other.
///
/// # Safety
/// `buffer` is a live handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_bitcast(
    buffer: *const dtb_buffer,
    r#type: dtb_dtype,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_bitcast", || unsafe {
        emit_buffer(out, || read_buffer("buffer", buffer)?.bitcast(read_dtype("type", r#type)?))
    })
}
