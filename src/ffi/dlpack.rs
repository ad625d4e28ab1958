//! DLPack import and export.

use super::boundary::{guard, non_null};
use super::buffer::{dtb_buffer, emit_buffer, read_buffer};
use super::status::dtb_status;
use crate::dlpack::{DLManagedTensorVersioned, export, import};
use std::ptr;

/// Shares a numeric buffer as a DLPack 1.x tensor, which keeps the storage alive until its deleter is called.
/// The tensor has the read-only flag if the buffer is read-only. PyTorch ignores that flag.
///
/// # Safety
/// `buffer` is a live handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_to_dlpack(
    buffer: *const dtb_buffer,
    out: *mut *mut DLManagedTensorVersioned,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_to_dlpack", || unsafe {
        non_null("out", out)?.write(ptr::null_mut());
        out.write(export(read_buffer("buffer", buffer)?)?);
        Ok(())
    })
}

/// Takes over a DLPack 1.x tensor on the CPU, with no copy, and calls its deleter once, after the last view goes.
/// A failure leaves the tensor with the caller. The buffer is read-only if the tensor has that flag, or if its strides
/// may bring two indices to one element.
///
/// # Safety
/// `tensor` truly describes its memory, and its deleter may run on any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_from_dlpack(
    tensor: *mut DLManagedTensorVersioned,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_from_dlpack", || unsafe { emit_buffer(out, || import(non_null("tensor", tensor)?)) })
}
