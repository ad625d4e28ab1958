//! DLPack import and export.

use super::boundary::{guard, non_null};
use super::buffer::{dtb_buffer, emit_buffer, read_buffer};
use super::status::dtb_status;
use crate::buffer::Buffer;
use crate::dlpack::{DLManagedTensor, DLManagedTensorVersioned};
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
        out.write(read_buffer("buffer", buffer)?.to_dlpack()?.as_ptr());
        Ok(())
    })
}

/// Takes over a DLPack 1.x tensor, with no copy, and calls its deleter once, after the last view goes. The memory is
/// the CPU's, pinned CUDA or ROCm host memory, or CUDA managed memory, and no device may still be writing it.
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
    guard("dtb_buffer_from_dlpack", || unsafe { emit_buffer(out, || Buffer::from_dlpack(non_null("tensor", tensor)?)) })
}

/// As dtb_buffer_to_dlpack, for DLPack before 1.0, which ONNX Runtime and TVM speak. That has no read-only flag, so a
/// read-only buffer is DTB_ERROR_READ_ONLY.
///
/// # Safety
/// `buffer` is a live handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_to_dlpack_unversioned(
    buffer: *const dtb_buffer,
    out: *mut *mut DLManagedTensor,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_to_dlpack_unversioned", || unsafe {
        non_null("out", out)?.write(ptr::null_mut());
        out.write(read_buffer("buffer", buffer)?.to_dlpack_unversioned()?.as_ptr());
        Ok(())
    })
}

/// As dtb_buffer_from_dlpack, for DLPack before 1.0.
///
/// # Safety
/// `tensor` truly describes its memory, and its deleter may run on any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_from_dlpack_unversioned(
    tensor: *mut DLManagedTensor,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_from_dlpack_unversioned", || unsafe {
        emit_buffer(out, || Buffer::from_dlpack_unversioned(non_null("tensor", tensor)?))
    })
}
