//! Another library's tensor as a buffer.

use super::abi::{
    DLDataType, DLManagedTensor, DLManagedTensorVersioned, DLPackVersion, DLTensor, FLAG_PADDED, FLAG_READ_ONLY,
    HOST_DEVICES, VERSION,
};
use crate::buffer::{Buffer, MAX_RANK};
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::storage::Release;
use std::ffi::c_void;
use std::ptr::{self, NonNull};

impl Buffer {
    /// Takes over a DLPack 1.x tensor in memory that the CPU can read, and calls its deleter after the last view goes.
    /// A failure leaves the tensor with the caller.
    ///
    /// # Safety
    /// `tensor` is of any DLPack version and truly describes its memory, which stays valid until its deleter is called
    /// on any thread. Nothing else writes the elements while a buffer reads or lends them, or uses them while a buffer
    /// writes them or lends them mutably.
    pub unsafe fn from_dlpack(tensor: NonNull<DLManagedTensorVersioned>) -> Result<Self> {
        unsafe extern "C" fn delete(tensor: *mut c_void) {
            let tensor = tensor.cast::<DLManagedTensorVersioned>();
            // SAFETY: it is the tensor that was taken over.
            unsafe { (*tensor).deleter.map(|deleter| deleter(tensor)) };
        }
        // SAFETY: every version starts with its number. What follows may differ, so nothing else is read yet.
        let DLPackVersion { major, minor } = unsafe { tensor.cast().read() };
        let is_known = major == VERSION.major;
        ensure!(is_known, Unsupported, "tensor's version is {major}.{minor}, but only DLPack 1.x is known");
        // SAFETY: the caller's promise, and it has our layout.
        unsafe {
            let DLManagedTensorVersioned { flags, dl_tensor, .. } = tensor.read();
            import(dl_tensor, flags, (delete, tensor.as_ptr().cast()))
        }
    }

    /// As [`from_dlpack`](Self::from_dlpack), for DLPack before 1.0.
    ///
    /// # Safety
    /// As there, and the memory is writable.
    pub unsafe fn from_dlpack_unversioned(tensor: NonNull<DLManagedTensor>) -> Result<Self> {
        unsafe extern "C" fn delete(tensor: *mut c_void) {
            let tensor = tensor.cast::<DLManagedTensor>();
            // SAFETY: it is the tensor that was taken over.
            unsafe { (*tensor).deleter.map(|deleter| deleter(tensor)) };
        }
        // SAFETY: the caller's promise.
        unsafe { import(tensor.read().dl_tensor, 0, (delete, tensor.as_ptr().cast())) }
    }
}

/// # Safety
/// `tensor` truly describes its memory, which stays valid until `release` is called.
unsafe fn import(tensor: DLTensor, flags: u64, release: Release) -> Result<Buffer> {
    let device = tensor.device.device_type;
    ensure!(
        HOST_DEVICES.contains(&device),
        Unsupported,
        "tensor's device_type is {device}, but the CPU can read only the memory of {HOST_DEVICES:?}"
    );
    let dtype = read_dtype(tensor.dtype)?;
    ensure!(
        flags & FLAG_PADDED == 0 || !dtype.is_packed(),
        Unsupported,
        "tensor's flags say that each {dtype} is padded to a byte, so a packed buffer would need a copy"
    );
    let (ndim, mut rank) = (tensor.ndim, tensor.ndim as usize);
    ensure!(rank <= MAX_RANK, OutOfRange, "tensor's ndim is {ndim}, but it must be from 0 to {MAX_RANK}");
    ensure!(rank == 0 || !tensor.shape.is_null(), NullPointer, "tensor's shape is NULL, but its ndim is {ndim}");

    // SAFETY: the caller's promise covers both arrays, and the elements that they describe.
    unsafe {
        let mut shape = read_per_axis("shape", tensor.shape, rank)?;
        let mut strides =
            (!tensor.strides.is_null()).then(|| read_per_axis("strides", tensor.strides, rank)).transpose()?;
        if tensor.dtype.lanes == 2 {
            // A lone pair becomes an axis.
            if rank == 0 {
                (rank, shape[0], strides) = (1, 1, None);
            }
            split_pairs(&mut shape[..rank], strides.as_mut().map(|strides| &mut strides[..rank]))?;
        }
        let strides = strides.as_ref().map(|strides| &strides[..rank]);
        let read_only = flags & FLAG_READ_ONLY != 0;
        Buffer::from_foreign(first_element(&tensor)?, dtype, &shape[..rank], strides, read_only, Some(release))
    }
}

/// Turns a layout of pairs into that of their elements, which follow each other along the last axis.
fn split_pairs(shape: &mut [usize], strides: Option<&mut [isize]>) -> Result<()> {
    let last = shape.len() - 1;
    if let Some(strides) = strides {
        let has_no_gaps = strides[last] == 1 || shape[last] == 1 || shape.contains(&0);
        ensure!(has_no_gaps, Unsupported, "tensor's strides are {strides:?}, but a packed buffer has no gaps");
        // A stride that saturates is refused later as too large, unless its axis has length 1 and never uses it.
        strides.iter_mut().for_each(|stride| *stride = stride.saturating_mul(2));
        strides[last] = 1;
    }
    shape[last] = shape[last].saturating_mul(2);
    Ok(())
}

fn read_dtype(DLDataType { code, bits, lanes }: DLDataType) -> Result<DType> {
    let has_known_lanes = lanes == 1 || (lanes, bits) == (2, 4);
    ensure!(has_known_lanes, Unsupported, "tensor's dtype.lanes is {lanes}, but only 1 is supported, or 2 of 4 bits");
    let theirs = DLDataType { code, bits, lanes: 1 };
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
