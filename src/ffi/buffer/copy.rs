//! Buffers: converting copies, and work on every element.

use super::create::{dtb_buffer_options, read_buffer_options};
use super::handle::{dtb_buffer, emit_buffer, read_buffer};
use crate::ffi::boundary::{elements, guard, output};
use crate::ffi::dtype::{dtb_dtype, read_dtype, read_numeric_dtype};
use crate::ffi::loss::{add_loss, dtb_loss};
use crate::ffi::options::{dtb_convert_options, read_convert_options};
use crate::ffi::status::dtb_status;
use crate::strided::Indices;
use std::ffi::c_void;

/// Makes a row-major buffer with the same shape, and the elements converted to `type`.
/// A cast to DTB_UTF8 prints them. A cast from it parses them, and a failure names the index.
/// A buffer does not remember a byte order: later calls take its elements as native unless their options say otherwise.
///
/// # Safety
/// `buffer` is a live handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_cast(
    buffer: *const dtb_buffer,
    r#type: dtb_dtype,
    convert: *const dtb_convert_options,
    options: *const dtb_buffer_options,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_cast", || unsafe {
        emit_buffer(out, || {
            let (buffer, dtype) = (read_buffer("buffer", buffer)?, read_dtype("type", r#type)?);
            buffer.cast_in(dtype, &read_convert_options("convert", convert)?, read_buffer_options(options)?.0)
        })
    })
}

/// Converts each element of `src` into `dst`, which has the same shape. They may overlap, in memory or in a file
/// that dtb_buffer_map_file() has mapped for both.
///
/// # Safety
/// `src` and `dst` are live handles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_copy(
    src: *const dtb_buffer,
    dst: *mut dtb_buffer,
    options: *const dtb_convert_options,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_copy", || unsafe {
        read_buffer("src", src)?.copy_to(read_buffer("dst", dst)?, &read_convert_options("options", options)?, None)
    })
}

/// As dtb_buffer_copy from a numeric buffer, and adds to `*loss` what the conversion lost.
///
/// # Safety
/// `src` and `dst` are live handles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_copy_with_loss(
    src: *const dtb_buffer,
    dst: *mut dtb_buffer,
    options: *const dtb_convert_options,
    loss: *mut dtb_loss,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_copy_with_loss", || unsafe {
        let (src, dst) = (read_buffer("src", src)?, read_buffer("dst", dst)?);
        let options = read_convert_options("options", options)?;
        add_loss(loss, |loss| src.copy_to(dst, &options, Some(loss)))
    })
}

/// Converts row `indices[i]` of `src` into row `i` of `dst`, as an embedding look-up does. Rows lie along axis 0, so
/// `dst` has the shape of `src` with `count` on that axis. Every index is checked first, and none is negative.
/// For stochastic rounding, elements are numbered as in `dst`.
///
/// # Safety
/// `src` and `dst` are live handles. `indices` has `count` integers of `index_type`, which has 8 to 64 bits.
/// All three may overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_take(
    src: *const dtb_buffer,
    indices: *const c_void,
    index_type: dtb_dtype,
    count: usize,
    dst: *mut dtb_buffer,
    options: *const dtb_convert_options,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_take", || unsafe {
        let (src, index_type) = (read_buffer("src", src)?, read_dtype("index_type", index_type)?);
        Indices::check_type(index_type)?;
        let indices = Indices::new(elements("indices", indices, index_type, count)?.as_ptr().cast(), index_type, count);
        src.take_to(indices, read_buffer("dst", dst)?, &read_convert_options("options", options)?)
    })
}

/// Converts `count` elements, from the row-major position `start`, into an array of a numeric type.
/// For stochastic rounding, the element at `start` has the index `options->first_index`.
/// An array of a packed type keeps the spare bits of its last byte.
///
/// # Safety
/// `buffer` is a live handle, and `dst` has room for `count` elements. They may overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_read(
    buffer: *const dtb_buffer,
    start: usize,
    count: usize,
    dst: *mut c_void,
    dst_type: dtb_dtype,
    options: *const dtb_convert_options,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_read", || unsafe {
        let (buffer, dst_type) = (read_buffer("buffer", buffer)?, read_numeric_dtype("dst_type", dst_type)?);
        let (range, dst) = (buffer.range(start, count)?, elements("dst", dst, dst_type, count)?);
        buffer.read(range, dst.as_ptr().cast(), dst_type, &read_convert_options("options", options)?)
    })
}

/// Converts an array of a numeric type into `count` elements, from the row-major position `start`.
/// For stochastic rounding, the element at `start` has the index `options->first_index`.
///
/// # Safety
/// `buffer` is a live handle, and `src` has `count` elements. They may overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_write(
    buffer: *mut dtb_buffer,
    start: usize,
    count: usize,
    src: *const c_void,
    src_type: dtb_dtype,
    options: *const dtb_convert_options,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_write", || unsafe {
        let (buffer, src_type) = (read_buffer("buffer", buffer)?, read_numeric_dtype("src_type", src_type)?);
        let (range, src) = (buffer.range(start, count)?, elements("src", src, src_type, count)?);
        buffer.write(range, src.as_ptr().cast(), src_type, &read_convert_options("options", options)?)
    })
}

/// Sets every element to `value`, converted by the default rules.
///
/// # Safety
/// `buffer` is a live handle, and `value` is one element of the numeric `value_type`. They may overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_fill(
    buffer: *mut dtb_buffer,
    value: *const c_void,
    value_type: dtb_dtype,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_fill", || unsafe {
        let (buffer, value_type) = (read_buffer("buffer", buffer)?, read_numeric_dtype("value_type", value_type)?);
        buffer.fill(elements("value", value, value_type, 1)?.as_ptr().cast(), value_type)
    })
}

/// Counts the elements of a numeric buffer that are not zero. NaN counts, and -0 does not.
///
/// # Safety
/// `buffer` is a live handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_count_nonzero(buffer: *const dtb_buffer, out: *mut usize) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_count_nonzero", || unsafe { output(out, || read_buffer("buffer", buffer)?.count_nonzero()) })
}
