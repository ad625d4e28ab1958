//! Moving a row-major run of elements out of a numpy array in any layout and byte order, or into it.

use crate::calls::{Bytes, BytesMut, exception, unlocked};
use dtypebuf::{Buffer, ByteOrder, ConvertOptions};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use std::ptr::NonNull;

/// Fills `run` with the elements of `array` from the position `start` on.
#[pyfunction]
pub fn gather(array: &Bound<PyUntypedArray>, start: usize, mut run: BytesMut) -> PyResult<()> {
    let (run, options) = (run.as_slice_mut()?, ConvertOptions::default().with_src_byte_order(byte_order(array)));
    let count = run.len() / array.dtype().itemsize();
    with_buffer(array, |buffer| buffer.read_bytes(start, count, run, buffer.dtype(), &options))
}

/// Copies `run` over the elements of a writable `array` from the position `start` on.
#[pyfunction]
pub fn scatter(run: Bytes, array: &Bound<PyUntypedArray>, start: usize) -> PyResult<()> {
    let (run, options) = (run.as_slice()?, ConvertOptions::default().with_dst_byte_order(byte_order(array)));
    let count = run.len() / array.dtype().itemsize();
    with_buffer(array, |buffer| {
        let dtype = buffer.dtype();
        buffer.view_mut()?.write_bytes(start, count, run, dtype, &options)
    })
}

/// The array's first element.
pub fn data(array: &Bound<PyUntypedArray>) -> *mut u8 {
    // SAFETY: the object is an array.
    unsafe { (*numpy::npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast() }
}

fn byte_order(array: &Bound<PyUntypedArray>) -> ByteOrder {
    match array.dtype().byteorder() {
        b'<' => ByteOrder::Little,
        b'>' => ByteOrder::Big,
        _ => ByteOrder::Native,
    }
}

/// DLPack's `DLManagedTensor`, which is how the library takes memory with strides.
#[repr(C)]
struct Tensor {
    data: *mut u8,
    device: [i32; 2],
    ndim: i32,
    type_code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
    context_and_deleter: [usize; 2],
}

/// Lends the elements as unsigned integers of their width. The strides must be whole elements.
fn with_buffer(
    array: &Bound<PyUntypedArray>,
    work: impl FnOnce(&mut Buffer) -> dtypebuf::Result<()> + Send,
) -> PyResult<()> {
    const CPU: [i32; 2] = [1, 0];
    const UNSIGNED: u8 = 1;
    let size = array.dtype().itemsize();
    let axes = array.shape().iter().zip(array.strides()).filter(|&(&len, _)| len != 1);
    let (shape, strides): (Vec<_>, Vec<_>) =
        axes.map(|(&len, &stride)| (len as i64, stride as i64 / size as i64)).unzip();
    let mut tensor = Tensor {
        data: data(array),
        device: CPU,
        ndim: shape.len() as i32,
        type_code: UNSIGNED,
        bits: 8 * size as u8,
        lanes: 1,
        shape: shape.as_ptr(),
        strides: strides.as_ptr(),
        byte_offset: 0,
        context_and_deleter: [0; 2],
    };
    // SAFETY: the tensor describes the array, and both outlive the buffer. Only `scatter` writes, to a writable array.
    let mut buffer =
        unsafe { Buffer::from_dlpack_unversioned(NonNull::from(&mut tensor).cast()) }.map_err(exception)?;
    unlocked(array.py(), || work(&mut buffer))
}
