//! Another library's tensor as a buffer.

use super::abi::{DEVICE_CPU, DLDataType, DLManagedTensorVersioned, DLPackVersion, DLTensor, FLAG_READ_ONLY, VERSION};
use crate::buffer::{Buffer, MAX_RANK};
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use std::ffi::c_void;
use std::ptr::{self, NonNull};

/// Takes over the tensor, unless this fails.
///
/// # Safety
/// `managed` is a tensor of any DLPack version, which stays valid until its deleter is called on any thread.
pub(crate) unsafe fn import(managed: NonNull<DLManagedTensorVersioned>) -> Result<Buffer> {
    // SAFETY: every version starts with its number. What follows may differ, so nothing else is read yet.
    let DLPackVersion { major, minor } = unsafe { managed.cast().read() };
    ensure!(major == VERSION.major, Unsupported, "tensor's version is {major}.{minor}, but only DLPack 1.x is known");
    // SAFETY: the caller's promise, and it has our layout.
    let DLManagedTensorVersioned { flags, dl_tensor: tensor, .. } = unsafe { managed.read() };

    let device = tensor.device.device_type;
    ensure!(device == DEVICE_CPU, Unsupported, "tensor's device_type is {device}, but only kDLCPU (1) is supported");
    let dtype = read_dtype(tensor.dtype)?;
    let (ndim, rank) = (tensor.ndim, tensor.ndim as usize);
    ensure!(rank <= MAX_RANK, OutOfRange, "tensor's ndim is {ndim}, but it must be from 0 to {MAX_RANK}");
    ensure!(rank == 0 || !tensor.shape.is_null(), NullPointer, "tensor's shape is NULL, but its ndim is {ndim}");

    // SAFETY: the caller's promise covers both arrays, and the elements that they describe.
    unsafe {
        let shape = read_per_axis("shape", tensor.shape, rank)?;
        let strides =
            (!tensor.strides.is_null()).then(|| read_per_axis("strides", tensor.strides, rank)).transpose()?;
        let strides = strides.as_ref().map(|strides| &strides[..rank]);
        let (read_only, release) = (flags & FLAG_READ_ONLY != 0, Some((delete as _, managed.as_ptr().cast())));
        Buffer::from_foreign(first_element(&tensor)?, dtype, &shape[..rank], strides, read_only, release)
    }
}

fn read_dtype(theirs @ DLDataType { code, bits, lanes }: DLDataType) -> Result<DType> {
    ensure!(lanes == 1, Unsupported, "tensor's dtype.lanes is {lanes}, but only 1 is supported");
    let dtype = DType::all().find(|&dtype| DLDataType::of(dtype) == Some(theirs));
    dtype.ok_or_else(|| error!(Unsupported, "tensor's dtype is code {code} with {bits} bits, which is not supported"))
}

/// # Safety
/// `values` has `rank` entries.
unsafe fn read_per_axis<T>(name: &str, values: *const i64, rank: usize) -> Result<[T; MAX_RANK]>
where
    T: TryFrom<i64> + Copy + Default,
{
    let mut ours = [T::default(); MAX_RANK];
    for (axis, slot) in ours[..rank].iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        let value = unsafe { values.add(axis).read() };
        let refuse = |_| error!(OutOfRange, "tensor's {name}[{axis}] is {value}, which is out of range");
        *slot = value.try_into().map_err(refuse)?;
    }
    Ok(ours)
}

fn first_element(&DLTensor { data, byte_offset, .. }: &DLTensor) -> Result<*mut u8> {
    // An offset must not disguise a NULL, which only an empty tensor may have.
    if data.is_null() {
        return Ok(ptr::null_mut());
    }
    let address = usize::try_from(byte_offset).ok().and_then(|offset| data.addr().checked_add(offset));
    let first = address.map(|address| data.with_addr(address).cast());
    first.ok_or_else(|| error!(OutOfRange, "tensor's byte_offset is {byte_offset}, which leaves the address space"))
}

/// # Safety
/// `managed` is the tensor that [`import`] took over, and is not used again.
unsafe extern "C" fn delete(managed: *mut c_void) {
    let managed = managed.cast::<DLManagedTensorVersioned>();
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(deleter) = (*managed).deleter {
            deleter(managed);
        }
    }
}
