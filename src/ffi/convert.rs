//! Converting arrays.

use super::boundary::{are_apart, elements, guard};
use super::dtype::{dtb_dtype, read_dtype};
use super::loss::{add_loss, dtb_loss};
use super::options::{dtb_convert_options, read_convert_options};
use super::status::dtb_status;
use crate::convert::Conversion;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use std::ffi::c_void;
use std::ptr;

/// Checks both sides of a conversion, and gives their starts.
#[inline(always)]
fn sides(src: *const c_void, from: DType, count: usize, dst: *mut c_void, to: DType) -> Result<(*const u8, *mut u8)> {
    let (src, dst) = (elements("src", src, from, count)?, elements("dst", dst, to, count)?);
    let (src_start, dst_start) = (src.addr().get(), dst.addr().get());
    ensure!(
        are_apart(src, dst) || (src_start == dst_start && to.bits() <= from.bits()),
        Overlap,
        "src ({count} {from} at {src_start:#x}) and dst ({to} at {dst_start:#x}) overlap; \
         only src == dst with a target that is no wider works"
    );
    Ok((src.cast().as_ptr(), dst.cast().as_ptr()))
}

/// The body of the four converters.
///
/// # Safety
/// As for [`dtb_convert`].
#[inline(always)]
unsafe fn convert(
    name: &str,
    src: *const c_void,
    from: DType,
    count: usize,
    dst: *mut c_void,
    to: DType,
) -> dtb_status {
    guard(
        name,
        #[inline(always)]
        || {
            let (src, dst) = sides(src, from, count, dst, to)?;
            // SAFETY: the caller's promise, and the checks.
            unsafe { Conversion::converter(from, to).run(src, dst, count, 0) };
            Ok(())
        },
    )
}

/// Converts floats to IEEE half precision: to nearest with ties to even, subnormals kept, overflow to infinity.
/// It never allocates, and `dst` may equal `src`.
///
/// # Safety
/// `src` holds `count` floats, and `dst` has room for 2 * `count` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convert_f32_to_f16(src: *const f32, count: usize, dst: *mut c_void) -> dtb_status {
    // SAFETY: the caller's promise.
    unsafe { convert("convert_f32_to_f16", src.cast(), DType::F32, count, dst.cast(), DType::F16) }
}

/// Converts IEEE half precision to floats, exactly. It never allocates.
///
/// # Safety
/// `src` holds 2 * `count` bytes, and `dst` has room for `count` floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convert_f16_to_f32(src: *const c_void, count: usize, dst: *mut f32) -> dtb_status {
    // SAFETY: the caller's promise.
    unsafe { convert("convert_f16_to_f32", src.cast(), DType::F16, count, dst.cast(), DType::F32) }
}

/// Converts floats to bfloat16: to nearest with ties to even, subnormals kept, overflow to infinity.
/// It never allocates, and `dst` may equal `src`.
///
/// # Safety
/// `src` holds `count` floats, and `dst` has room for 2 * `count` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convert_f32_to_bf16(src: *const f32, count: usize, dst: *mut c_void) -> dtb_status {
    // SAFETY: the caller's promise.
    unsafe { convert("convert_f32_to_bf16", src.cast(), DType::F32, count, dst.cast(), DType::BF16) }
}

/// Converts bfloat16 to floats, which is a shift by 16 bits. It never allocates.
///
/// # Safety
/// `src` holds 2 * `count` bytes, and `dst` has room for `count` floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convert_bf16_to_f32(src: *const c_void, count: usize, dst: *mut f32) -> dtb_status {
    // SAFETY: the caller's promise.
    unsafe { convert("convert_bf16_to_f32", src.cast(), DType::BF16, count, dst.cast(), DType::F32) }
}

/// Converts `count` elements from any numeric dtype to any other, rounding once.
/// `dst` may equal `src` when the target is no wider; any other overlap is DTB_ERROR_OVERLAP.
/// The spare bits in the last byte of a packed array are ignored in `src`, and written as 0 in `dst`.
///
/// # Safety
/// `src` holds `count` elements of `src_type`, and `dst` has room for as many of `dst_type`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_convert(
    src: *const c_void,
    src_type: dtb_dtype,
    count: usize,
    dst: *mut c_void,
    dst_type: dtb_dtype,
    options: *const dtb_convert_options,
) -> dtb_status {
    // SAFETY: the caller's promise, and the checks.
    guard("dtb_convert", || unsafe {
        let (from, to) = (read_dtype("src_type", src_type)?, read_dtype("dst_type", dst_type)?);
        let conversion = Conversion::new(from, to, &read_convert_options("options", options)?)?;
        let (src, dst) = sides(src, from, count, dst, to)?;
        conversion.run(src, dst, count, 0);
        Ok(())
    })
}

/// As dtb_convert(), and adds to `*loss` what the conversion lost, so that chunks sum up.
/// With `dst` NULL it only measures.
///
/// # Safety
/// As for dtb_convert().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_convert_with_loss(
    src: *const c_void,
    src_type: dtb_dtype,
    count: usize,
    dst: *mut c_void,
    dst_type: dtb_dtype,
    options: *const dtb_convert_options,
    loss: *mut dtb_loss,
) -> dtb_status {
    // SAFETY: the caller's promise, and the checks.
    guard("dtb_convert_with_loss", || unsafe {
        let (from, to) = (read_dtype("src_type", src_type)?, read_dtype("dst_type", dst_type)?);
        let conversion = Conversion::new(from, to, &read_convert_options("options", options)?)?;
        add_loss(loss, |total| {
            let (src, dst) = if dst.is_null() {
                to.byte_count(count)?;
                (elements("src", src, from, count)?.cast().as_ptr() as *const u8, ptr::null_mut())
            } else {
                sides(src, from, count, dst, to)?
            };
            conversion.run_with_loss(src, dst, count, total);
            Ok(())
        })
    })
}
