//! Conversion without scales.

use crate::calls::{Bytes, BytesMut, Options, Report, exception, report, unlocked};
use crate::element_type::ElementType;
use crate::packing::{pack_slice, unpack_slice};
use crate::strided::data;
use dtypebuf::{ConvertOptions, DType, convert_bytes, measure_loss};
use numpy::npyffi::PY_ARRAY_API;
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::slice;

/// Converts a run whose first element is at `position` in the whole array.
#[pyfunction]
pub fn cast(
    src: Bytes,
    src_type: &ElementType,
    mut dst: BytesMut,
    dst_type: &ElementType,
    options: &Options,
    position: u64,
) -> PyResult<()> {
    let (py, src, dst) = (src.py(), src.as_slice()?, dst.as_slice_mut()?);
    let options = options.0.with_first_index(options.0.first_index.wrapping_add(position));
    unlocked(py, || convert_bytes(src, src_type.dtype, dst, dst_type.dtype, &options))
}

#[pyfunction]
pub fn measure_cast(
    src: Bytes,
    src_type: &ElementType,
    count: usize,
    dst_type: &ElementType,
    options: &Options,
) -> PyResult<Report> {
    let (py, src) = (src.py(), src.as_slice()?);
    unlocked(py, || measure_loss(src, src_type.dtype, count, dst_type.dtype, &options.0)).map(report)
}

/// Beyond this many elements, the time that the Python code takes does not show.
const MOST_ELEMENTS: usize = 1 << 19;
/// Fewer elements take less time than handing over the interpreter's lock.
const WORTH_UNLOCKING: usize = 1 << 12;

/// The whole of `astype` for a short row-major numpy array, if both types are among those that are `known`.
#[pyfunction]
pub fn short_cast<'py>(
    x: &Bound<'py, PyAny>,
    dtype: &Bound<'py, PyAny>,
    known: &Bound<'py, PyDict>,
    options: &Options,
) -> PyResult<Option<Bound<'py, PyUntypedArray>>> {
    let Ok(x) = x.cast_exact::<PyUntypedArray>() else { return Ok(None) };
    if !x.is_c_contiguous() || !(1..=MOST_ELEMENTS).contains(&x.len()) {
        return Ok(None);
    }
    let Some((from, to)) = look_up(&x.dtype(), known).zip(look_up(dtype, known)) else { return Ok(None) };
    let (py, count, from, to) = (x.py(), x.len(), from.get(), to.get());
    // SAFETY: the shape is that of an array, and numpy takes over the reference to the dtype. Both arrays are row-major
    // and hold `count` elements of their types, and nothing else has the new one yet.
    let (result, src, dst) = unsafe {
        let (shape, descr) = (x.shape().as_ptr().cast_mut().cast(), to.numpy.bind(py).clone().into_dtype_ptr());
        let result = PY_ARRAY_API.PyArray_Empty(py, x.ndim() as _, shape, descr, 0);
        let result = Bound::from_owned_ptr_or_err(py, result)?.cast_into_unchecked::<PyUntypedArray>();
        let src = slice::from_raw_parts(data(x), count * from.dtype.bits().div_ceil(8));
        let dst = slice::from_raw_parts_mut(data(&result), count * to.dtype.bits().div_ceil(8));
        (result, src, dst)
    };
    let mut work = || convert_padded(src, from.dtype, dst, to.dtype, &options.0);
    if count < WORTH_UNLOCKING {
        work().map_err(exception)?
    } else {
        unlocked(py, work)?
    }
    Ok(Some(result))
}

/// A dtype is known by its scalar type, which is quicker to hash and compare.
fn look_up<'py>(dtype: &Bound<'py, PyAny>, known: &Bound<'py, PyDict>) -> Option<Bound<'py, ElementType>> {
    let found = match dtype.cast::<PyArrayDescr>() {
        Ok(descr) if descr.is_native_byteorder() == Some(false) => return None,
        Ok(descr) => known.get_item(descr.typeobj()),
        Err(_) => known.get_item(dtype),
    };
    found.ok()??.cast_into_exact().ok()
}

/// As `convert_bytes`, with a byte for each element of a packed type.
fn convert_padded(
    src: &[u8],
    src_type: DType,
    dst: &mut [u8],
    dst_type: DType,
    options: &ConvertOptions,
) -> dtypebuf::Result<()> {
    let mut packed_src;
    let src = if src_type.is_packed() {
        packed_src = vec![0; src_type.byte_count(src.len())?];
        pack_slice(src, &mut packed_src, src_type.bits());
        &packed_src
    } else {
        src
    };
    if !dst_type.is_packed() {
        return convert_bytes(src, src_type, dst, dst_type, options);
    }
    let mut packed_dst = vec![0; dst_type.byte_count(dst.len())?];
    convert_bytes(src, src_type, &mut packed_dst, dst_type, options)?;
    unpack_slice(&packed_dst, dst, dst_type.bits());
    Ok(())
}
