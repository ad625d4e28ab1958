//! Buffers: the handle.

use crate::buffer::{Buffer, MAX_RANK};
use crate::error::Result;
use crate::ffi::boundary::non_null;
use crate::ffi::dtype::dtb_dtype;
use crate::storage::try_box_uninit;
use std::ffi::c_void;
use std::ptr;

/// A dtype, a shape and strides over shared storage.
///
/// Each handle is freed once, in any order and on any thread; the storage lives until its last handle or export goes.
/// Only dtb_buffer_reset and dtb_buffer_free change a handle, so all other calls may use it on many threads at once.
/// The caller orders a write to an element with every other use of that element. Packed elements that share a byte
/// count as one.
pub struct dtb_buffer(pub(super) Buffer);

/// The most axes that a buffer can have.
pub const DTB_MAX_RANK: usize = 32;
const _: () = assert!(DTB_MAX_RANK == MAX_RANK);

/// # Safety
/// `handle` is NULL or lives for `'a`.
#[inline]
pub(in crate::ffi) unsafe fn read_buffer<'a>(name: &str, handle: *const dtb_buffer) -> Result<&'a Buffer> {
    // SAFETY: the caller's promise.
    Ok(unsafe { &non_null(name, handle)?.as_ref().0 })
}

/// Stores in `out` a handle to what `produce` gives, or NULL after a failure. Nothing can fail once `produce` has
/// succeeded, so it may take over the caller's memory.
///
/// # Safety
/// `out` is NULL or writable.
#[inline]
pub(in crate::ffi) unsafe fn emit_buffer(
    out: *mut *mut dtb_buffer,
    produce: impl FnOnce() -> Result<Buffer>,
) -> Result<()> {
    let out = non_null("out", out)?;
    // SAFETY: the caller's promise.
    unsafe { out.write(ptr::null_mut()) };
    let handle = Box::write(try_box_uninit()?, dtb_buffer(produce()?));
    // SAFETY: as above.
    unsafe { out.write(Box::into_raw(handle)) };
    Ok(())
}

/// Frees a handle, and its storage if nothing else shares that.
///
/// # Safety
/// `buffer` is NULL or a live handle, which no other thread is using.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_free(buffer: *mut dtb_buffer) {
    if !buffer.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(buffer) });
    }
}

/// The type of the elements.
///
/// # Safety
/// `buffer` is a live handle, or NULL, which gives 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_dtype(buffer: *const dtb_buffer) -> dtb_dtype {
    // SAFETY: the caller's promise.
    unsafe { buffer.as_ref() }.map_or(0, |handle| handle.0.dtype() as dtb_dtype)
}

/// The number of elements: the product of the shape.
///
/// # Safety
/// `buffer` is a live handle, or NULL, which gives 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_count(buffer: *const dtb_buffer) -> usize {
    // SAFETY: the caller's promise.
    unsafe { buffer.as_ref() }.map_or(0, |handle| handle.0.count())
}

/// The number of elements that the whole storage has room for; see dtb_buffer_reset.
///
/// # Safety
/// `buffer` is a live handle, or NULL, which gives 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_capacity(buffer: *const dtb_buffer) -> usize {
    // SAFETY: the caller's promise.
    unsafe { buffer.as_ref() }.map_or(0, |handle| handle.0.capacity())
}

/// The number of axes.
///
/// # Safety
/// `buffer` is a live handle, or NULL, which gives 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_rank(buffer: *const dtb_buffer) -> usize {
    // SAFETY: the caller's promise.
    unsafe { buffer.as_ref() }.map_or(0, |handle| handle.0.shape().len())
}

/// The length of each axis, valid until the handle is reset or freed.
///
/// # Safety
/// `buffer` is a live handle, or NULL, which gives NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_shape(buffer: *const dtb_buffer) -> *const usize {
    // SAFETY: the caller's promise.
    unsafe { buffer.as_ref() }.map_or(ptr::null(), |handle| handle.0.shape().as_ptr())
}

/// The stride of each axis, valid until the handle is reset or freed. It may be zero or negative.
///
/// # Safety
/// `buffer` is a live handle, or NULL, which gives NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_strides(buffer: *const dtb_buffer) -> *const isize {
    // SAFETY: the caller's promise.
    unsafe { buffer.as_ref() }.map_or(ptr::null(), |handle| handle.0.strides().as_ptr())
}

/// 1 if the elements lie in row-major order with no gaps, and otherwise 0. The strides of axes of length 1 do not
/// matter, and an empty buffer is contiguous.
///
/// # Safety
/// `buffer` is a live handle, or NULL, which gives 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_is_contiguous(buffer: *const dtb_buffer) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { buffer.as_ref() }.is_some_and(|handle| handle.0.is_contiguous()).into()
}

/// The element at index 0 of every axis; NULL for DTB_UTF8.
///
/// # Safety
/// `buffer` is a live handle, or NULL, which gives NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_data(buffer: *const dtb_buffer) -> *const c_void {
    // SAFETY: the caller's promise.
    unsafe { buffer.as_ref() }.map_or(ptr::null(), |handle| handle.0.data().cast_const().cast())
}

/// The element at index 0 of every axis; NULL if the buffer is read-only.
///
/// # Safety
/// `buffer` is a live handle, or NULL, which gives NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_data_mut(buffer: *mut dtb_buffer) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { buffer.as_ref() }
        .filter(|handle| !handle.0.is_read_only())
        .map_or(ptr::null_mut(), |handle| handle.0.data().cast())
}
