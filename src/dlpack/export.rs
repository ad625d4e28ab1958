//! A buffer as a tensor for another library.

use super::abi::{DEVICE_CPU, DLDataType, DLDevice, DLManagedTensorVersioned, DLTensor, FLAG_READ_ONLY, VERSION};
use crate::buffer::{Buffer, MAX_RANK};
use crate::error::{Result, error};
use crate::storage::try_box_uninit;
use std::{array, ptr};

/// A tensor, and all that it points to.
struct Export {
    tensor: DLManagedTensorVersioned,
    shape: [i64; MAX_RANK],
    strides: [i64; MAX_RANK],
    _keeps_alive: Buffer,
}

/// The tensor shares the buffer's storage until its deleter is called.
pub(crate) fn export(buffer: &Buffer) -> Result<*mut DLManagedTensorVersioned> {
    let dtype = DLDataType::of(buffer.dtype())
        .ok_or_else(|| error!(Unsupported, "buffer holds {}, which DLPack has no type for", buffer.dtype()))?;
    let export: *mut Export = Box::into_raw(try_box_uninit::<Export>()?).cast();
    // SAFETY: `export` is a new allocation for that type, whose fields are only pointed to before this fills them.
    unsafe {
        let dl_tensor = DLTensor {
            data: if buffer.count() == 0 { ptr::null_mut() } else { buffer.data().cast() },
            device: DLDevice { device_type: DEVICE_CPU, device_id: 0 },
            ndim: buffer.shape().len() as i32,
            dtype,
            shape: (&raw mut (*export).shape).cast(),
            strides: (&raw mut (*export).strides).cast(),
            byte_offset: 0,
        };
        let flags = if buffer.is_read_only() { FLAG_READ_ONLY } else { 0 };
        let (manager_ctx, deleter) = (export.cast(), Some(delete as _));
        export.write(Export {
            tensor: DLManagedTensorVersioned { version: VERSION, manager_ctx, deleter, flags, dl_tensor },
            shape: array::from_fn(|axis| buffer.shape().get(axis).map_or(0, |&len| len as i64)),
            strides: array::from_fn(|axis| buffer.strides().get(axis).map_or(0, |&stride| stride as i64)),
            _keeps_alive: buffer.clone(),
        });
        Ok(&raw mut (*export).tensor)
    }
}

/// # Safety
/// `tensor` is NULL, or came from [`export`] and is not used again.
unsafe extern "C" fn delete(tensor: *mut DLManagedTensorVersioned) {
    if !tensor.is_null() {
        // SAFETY: its context is the box that `export` leaked.
        drop(unsafe { Box::from_raw((*tensor).manager_ctx.cast::<Export>()) });
    }
}
