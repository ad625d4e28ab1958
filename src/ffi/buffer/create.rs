//! Buffers: making, wrapping and mapping.

use super::handle::{dtb_buffer, emit_buffer, read_buffer};
use crate::buffer::Buffer;
use crate::error::{Result, ensure};
use crate::ffi::allocation::{dtb_allocation, read_allocation};
use crate::ffi::boundary::{Versioned, c_string, choose, elements, guard, read_per_axis, read_versioned};
use crate::ffi::dtype::{dtb_dtype, read_dtype, read_numeric_dtype};
use crate::ffi::status::dtb_status;
use crate::ffi::workspace::dtb_workspace;
use crate::storage::{MapMode, Placement};
use std::ffi::{c_char, c_void};
use std::mem::offset_of;

/// The choices for a new buffer, which is row-major and aligned to 64 bytes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dtb_buffer_options {
    /// sizeof(dtb_buffer_options).
    pub struct_size: usize,
    /// Where the memory comes from, unless it comes from the workspace.
    pub allocation: dtb_allocation,
    /// Nonzero: the elements start undefined, and must be written before they are read.
    pub skip_zeroing: u32,
    /// The workspace to take the memory from, or NULL.
    pub workspace: *mut dtb_workspace,
}

/// The choices for wrapping the caller's memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dtb_wrap_options {
    /// sizeof(dtb_wrap_options).
    pub struct_size: usize,
    /// Called once, by the thread that lets go of the memory last; never when the wrap fails. May be NULL.
    pub release: Option<unsafe extern "C" fn(context: *mut c_void)>,
    /// The argument of `release`.
    pub context: *mut c_void,
    /// Nonzero: writes through the buffer and its views are refused.
    pub read_only: u32,
    /// Zero.
    pub reserved: u32,
}

// SAFETY: it is made of integers and a raw pointer, and starts with its size.
unsafe impl Versioned for dtb_buffer_options {
    const FIRST_SIZE: usize = offset_of!(Self, workspace) + size_of::<usize>();
}
// SAFETY: as above; the function pointer is optional, so it may be null too.
unsafe impl Versioned for dtb_wrap_options {
    const FIRST_SIZE: usize = offset_of!(Self, reserved) + size_of::<u32>();
}

/// How a file is mapped: a DTB_MAP_* constant.
pub type dtb_map_mode = u32;

/// Map mode: writes are refused.
pub const DTB_MAP_READ_ONLY: dtb_map_mode = 0;
/// Map mode: writes stay in this mapping, and the file does not change.
pub const DTB_MAP_COPY_ON_WRITE: dtb_map_mode = 1;
/// Map mode: writes reach the file.
pub const DTB_MAP_SHARED: dtb_map_mode = 2;

/// Gives the placement, and whether to zero.
///
/// # Safety
/// As for [`read_versioned`], and the workspace is NULL or lives for `'a`.
#[inline]
pub(super) unsafe fn read_buffer_options<'a>(options: *const dtb_buffer_options) -> Result<(Placement<'a>, bool)> {
    // SAFETY: the caller's promise.
    let options = unsafe { read_versioned("options", options) }?;
    // SAFETY: as above.
    let workspace = unsafe { options.workspace.as_ref() }.map(|handle| &handle.0);
    Ok((Placement { allocation: read_allocation(options.allocation)?, workspace }, options.skip_zeroing == 0))
}

/// Makes a buffer of zeros (2^-127 in e8m0, which has no zero), or of empty strings. Rank 0 gives one element.
///
/// # Safety
/// `shape` has `rank` entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_new(
    r#type: dtb_dtype,
    shape: *const usize,
    rank: usize,
    options: *const dtb_buffer_options,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_new", || unsafe {
        emit_buffer(out, || {
            let (placement, zeroed) = read_buffer_options(options)?;
            Buffer::allocate(read_dtype("type", r#type)?, read_per_axis("shape", shape, rank)?, placement, zeroed)
        })
    })
}

/// Makes a buffer as dtb_buffer_new does, with the dtype and the shape of `model`.
///
/// # Safety
/// `model` is a live handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_new_like(
    model: *const dtb_buffer,
    options: *const dtb_buffer_options,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_new_like", || unsafe {
        emit_buffer(out, || {
            let model = read_buffer("model", model)?;
            let (placement, zeroed) = read_buffer_options(options)?;
            Buffer::allocate(model.dtype(), model.shape(), placement, zeroed)
        })
    })
}

/// Makes a buffer of `type` from a row-major array of the numeric `data_type`, converted by the default rules.
///
/// # Safety
/// `shape` has `rank` entries, and `data` has that shape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_from_data(
    data: *const c_void,
    data_type: dtb_dtype,
    r#type: dtb_dtype,
    shape: *const usize,
    rank: usize,
    options: *const dtb_buffer_options,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_from_data", || unsafe {
        emit_buffer(out, || {
            let (data_type, dtype) = (read_numeric_dtype("data_type", data_type)?, read_dtype("type", r#type)?);
            let shape = read_per_axis("shape", shape, rank)?;
            let data = elements("data", data, data_type, Buffer::count_of(data_type, shape)?)?;
            Buffer::from_array(data.as_ptr().cast(), data_type, dtype, shape, read_buffer_options(options)?.0)
        })
    })
}

/// Makes a buffer over the caller's row-major array of a numeric type, with no copy.
///
/// # Safety
/// `shape` has `rank` entries. `data` has that shape, and stays valid while the buffer or any view of it lives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_wrap(
    data: *mut c_void,
    r#type: dtb_dtype,
    shape: *const usize,
    rank: usize,
    options: *const dtb_wrap_options,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_wrap", || unsafe {
        emit_buffer(out, || {
            let dtb_wrap_options { release, context, read_only, reserved, .. } = read_versioned("options", options)?;
            ensure!(reserved == 0, InvalidArgument, "options->reserved is {reserved}, but it must be 0");
            let (dtype, shape) = (read_dtype("type", r#type)?, read_per_axis("shape", shape, rank)?);
            Buffer::from_foreign(data.cast(), dtype, shape, None, read_only != 0, release.map(|call| (call, context)))
        })
    })
}

/// Makes a buffer over a row-major array of a numeric type that starts at any byte of a regular file.
/// A file that is too short is DTB_ERROR_OUT_OF_RANGE; it is never created or extended.
///
/// # Safety
/// `path` is NUL-terminated, `shape` has `rank` entries, and the file does not shrink while it is mapped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_map_file(
    path: *const c_char,
    byte_offset: u64,
    r#type: dtb_dtype,
    shape: *const usize,
    rank: usize,
    mode: dtb_map_mode,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_map_file", || unsafe {
        emit_buffer(out, || {
            use MapMode::*;
            let modes = [(DTB_MAP_READ_ONLY, ReadOnly), (DTB_MAP_COPY_ON_WRITE, CopyOnWrite), (DTB_MAP_SHARED, Shared)];
            let (dtype, shape) = (read_dtype("type", r#type)?, read_per_axis("shape", shape, rank)?);
            Buffer::map_c_path(c_string("path", path)?, byte_offset, dtype, shape, choose("mode", mode, &modes)?)
        })
    })
}

/// Writes to its file the whole DTB_MAP_SHARED mapping that the buffer is part of, and waits for that.
/// Any other buffer is DTB_ERROR_INVALID_ARGUMENT.
///
/// # Safety
/// `buffer` is a live handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_flush(buffer: *const dtb_buffer) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_flush", || unsafe { read_buffer("buffer", buffer)?.flush() })
}

/// Gives the buffer a new shape, row-major, zeroed and, for numbers, writable. It keeps its storage if the library
/// allocated that, nothing shares it, and the capacity suffices. Otherwise it takes new storage, outside any workspace,
/// and leaves the old contents alone: views keep them, and wrapped or mapped memory is let go unwritten.
///
/// # Safety
/// `buffer` is a live handle that no other thread is using, and `shape` has `rank` entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_reset(buffer: *mut dtb_buffer, shape: *const usize, rank: usize) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_reset", || unsafe {
        let shape = read_buffer("buffer", buffer)?.reshaped(read_per_axis("shape", shape, rank)?)?;
        (*buffer).0.reset_to(shape)
    })
}
