//! A buffer as a tensor for another library.

use super::abi::{
    DEVICE_CPU, DLDataType, DLDevice, DLManagedTensor, DLManagedTensorVersioned, DLTensor, FLAG_READ_ONLY, VERSION,
};
use crate::buffer::{Buffer, MAX_RANK};
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::storage::try_box_uninit;
use std::array;
use std::ffi::c_void;
use std::ptr::{self, NonNull};

/// A managed tensor of either kind, and all that it points to.
#[repr(C)]
struct Export<Managed> {
    /// First, so that its address is the box's.
    managed: Managed,
    shape: [i64; MAX_RANK],
    strides: [i64; MAX_RANK],
    _keeps_alive: Buffer,
}

impl Buffer {
    /// Shares a numeric buffer as a DLPack 1.x tensor. It counts as a clone of the buffer until its receiver calls its
    /// deleter. The receiver may write to it only while no buffer is reading or lending those elements.
    ///
    /// ```
    /// use dtypebuf::Buffer;
    ///
    /// let tensor = Buffer::from_slice(&[1.5f32, 2.5], &[2])?.to_dlpack()?;
    /// // SAFETY: nothing else has the tensor.
    /// let imported = unsafe { Buffer::from_dlpack(tensor) }?;
    /// assert_eq!(imported.as_slice::<f32>()?, [1.5, 2.5]);
    /// # Ok::<(), dtypebuf::Error>(())
    /// ```
    pub fn to_dlpack(&self) -> Result<NonNull<DLManagedTensorVersioned>> {
        let flags = if self.is_read_only() { FLAG_READ_ONLY } else { 0 };
        export(self, |dl_tensor, manager_ctx| DLManagedTensorVersioned {
            version: VERSION,
            manager_ctx,
            deleter: Some(delete),
            flags,
            dl_tensor,
        })
    }

    /// As [`to_dlpack`](Self::to_dlpack), for DLPack before 1.0. That has no read-only flag, so a read-only buffer is
    /// [`ReadOnly`](crate::Error::ReadOnly).
    pub fn to_dlpack_unversioned(&self) -> Result<NonNull<DLManagedTensor>> {
        data_type(self)?;
        ensure!(!self.is_read_only(), ReadOnly, "buffer is read-only, which DLPack before 1.0 has no flag for");
        export(self, |dl_tensor, manager_ctx| DLManagedTensor { dl_tensor, manager_ctx, deleter: Some(delete) })
    }
}

fn data_type(buffer: &Buffer) -> Result<DLDataType> {
    let dtype = buffer.dtype();
    DLDataType::of(dtype).ok_or_else(|| error!(Unsupported, "buffer holds {dtype}, which DLPack has no type for"))
}

fn export<Managed>(buffer: &Buffer, manage: impl FnOnce(DLTensor, *mut c_void) -> Managed) -> Result<NonNull<Managed>> {
    let mut dtype = data_type(buffer)?;
    let mut shape = array::from_fn(|axis| buffer.shape().get(axis).map_or(0, |&len| len as i64));
    let mut strides = array::from_fn(|axis| buffer.strides().get(axis).map_or(0, |&stride| stride as i64));
    // PyTorch knows fp4 only in pairs.
    if let (DType::F4E2M1, [outer @ .., last]) = (buffer.dtype(), buffer.shape())
        && last.is_multiple_of(2)
    {
        dtype.lanes = 2;
        shape[outer.len()] /= 2;
        strides[..outer.len()].iter_mut().for_each(|stride| *stride /= 2);
    }
    let export: NonNull<Export<Managed>> = NonNull::from(Box::leak(try_box_uninit::<Export<Managed>>()?)).cast();
    // SAFETY: `export` is a new allocation for that type, whose fields are only pointed to before this fills them.
    unsafe {
        let tensor = DLTensor {
            data: if buffer.count() == 0 { ptr::null_mut() } else { buffer.data().cast() },
            device: DLDevice { device_type: DEVICE_CPU, device_id: 0 },
            ndim: buffer.shape().len() as i32,
            dtype,
            shape: (&raw mut (*export.as_ptr()).shape).cast(),
            strides: (&raw mut (*export.as_ptr()).strides).cast(),
            byte_offset: 0,
        };
        let managed = manage(tensor, export.as_ptr().cast());
        export.write(Export { managed, shape, strides, _keeps_alive: buffer.clone() });
    }
    Ok(export.cast())
}

/// # Safety
/// `managed` is NULL, or came from [`export`] and is not used again.
unsafe extern "C" fn delete<Managed>(managed: *mut Managed) {
    if !managed.is_null() {
        // SAFETY: it starts the box that `export` leaked.
        drop(unsafe { Box::from_raw(managed.cast::<Export<Managed>>()) });
    }
}
