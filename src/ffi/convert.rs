//! Converting arrays.

use super::boundary::{are_apart, elements, guard};
use super::dtype::{dtb_dtype, read_dtype};
use super::loss::{add_loss, dtb_loss};
use super::options::{dtb_convert_options, read_convert_options};
use super::status::{DTB_OK, dtb_status};
use crate::convert::RowConverter;
use crate::convert::short::{try_one_element, try_one_kernel, try_row};
use crate::convert::{Conversion, ConvertOptions};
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

/// The body of one of the four converters. It only jumps: to the kernel of a row, or to `others`.
/// Neither unwinds, and the converters are `C-unwind` only because a guard against that would make the jump a call.
macro_rules! converter {
    ($name:literal, $src:ident as $from:ident, $count:ident, $dst:ident as $to:ident) => {{
        static ROW: RowConverter = RowConverter::new(DType::$from, DType::$to);

        #[inline(never)]
        unsafe extern "C" fn others(src: *const u8, count: usize, dst: *mut u8) -> dtb_status {
            let (from, to) = (DType::$from, DType::$to);
            ROW.prepare();
            // SAFETY: the promise of the converter's caller.
            unsafe {
                let is_done = match count {
                    1 => try_one_element(src, from, dst, to, &ConvertOptions::default()),
                    _ => try_one_kernel(src, from, count, dst, to),
                };
                if is_done {
                    DTB_OK
                } else {
                    planned(src.cast(), from as _, count, dst.cast(), to as _, ptr::null(), $name)
                }
            }
        }
        let (src, dst) = ($src.cast(), $dst.cast());
        // SAFETY: as above.
        unsafe { try_row(&ROW, src, DType::$from, $count, dst, DType::$to).unwrap_or_else(|| others(src, $count, dst)) }
    }};
}

/// Out of line, so that the quick ways need no room for a plan or an error.
#[inline(never)]
unsafe fn planned(
    src: *const c_void,
    from: dtb_dtype,
    count: usize,
    dst: *mut c_void,
    to: dtb_dtype,
    options: *const dtb_convert_options,
    name: &str,
) -> dtb_status {
    // SAFETY: as for `dtb_convert`, and the checks.
    guard(name, || unsafe {
        let (from, to) = (read_dtype("src_type", from)?, read_dtype("dst_type", to)?);
        let plan = Conversion::new(from, to, &read_convert_options("options", options)?)?;
        let (src, dst) = sides(src, from, count, dst, to)?;
        plan.run(src, dst, count, 0);
        Ok(())
    })
}

/// [`dtb_convert`] for a count of 1.
#[inline(never)]
unsafe fn one_element(
    src: *const c_void,
    from: DType,
    dst: *mut c_void,
    to: DType,
    options: *const dtb_convert_options,
) -> dtb_status {
    // SAFETY: as for `dtb_convert`.
    unsafe {
        if read_convert_options("options", options)
            .is_ok_and(|options| try_one_element(src.cast(), from, dst.cast(), to, &options))
        {
            return DTB_OK;
        }
        planned(src, from as dtb_dtype, 1, dst, to as dtb_dtype, options, "dtb_convert")
    }
}

/// Converts floats to IEEE half precision: to nearest with ties to even, subnormals kept, overflow to infinity.
/// It never allocates, and `dst` may equal `src`.
///
/// # Safety
/// `src` holds `count` floats, and `dst` has room for 2 * `count` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn convert_f32_to_f16(src: *const f32, count: usize, dst: *mut c_void) -> dtb_status {
    converter!("convert_f32_to_f16", src as F32, count, dst as F16)
}

/// Converts IEEE half precision to floats, exactly. It never allocates.
///
/// # Safety
/// `src` holds 2 * `count` bytes, and `dst` has room for `count` floats.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn convert_f16_to_f32(src: *const c_void, count: usize, dst: *mut f32) -> dtb_status {
    converter!("convert_f16_to_f32", src as F16, count, dst as F32)
}

/// Converts floats to bfloat16: to nearest with ties to even, subnormals kept, overflow to infinity.
/// It never allocates, and `dst` may equal `src`.
///
/// # Safety
/// `src` holds `count` floats, and `dst` has room for 2 * `count` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn convert_f32_to_bf16(src: *const f32, count: usize, dst: *mut c_void) -> dtb_status {
    converter!("convert_f32_to_bf16", src as F32, count, dst as BF16)
}

/// Converts bfloat16 to floats, which is a shift by 16 bits. It never allocates.
///
/// # Safety
/// `src` holds 2 * `count` bytes, and `dst` has room for `count` floats.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn convert_bf16_to_f32(src: *const c_void, count: usize, dst: *mut f32) -> dtb_status {
    converter!("convert_bf16_to_f32", src as BF16, count, dst as F32)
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
    // SAFETY: the caller's promise.
    unsafe {
        match (DType::from_discriminant(src_type), DType::from_discriminant(dst_type)) {
            (Some(from), Some(to)) if count == 1 => one_element(src, from, dst, to, options),
            (Some(from), Some(to)) if options.is_null() && try_one_kernel(src.cast(), from, count, dst.cast(), to) => {
                DTB_OK
            }
            _ => planned(src, src_type, count, dst, dst_type, options, "dtb_convert"),
        }
    }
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
        let plan = Conversion::new(from, to, &read_convert_options("options", options)?)?;
        add_loss(loss, |total| {
            let (src, dst) = if dst.is_null() {
                to.byte_count(count)?;
                (elements("src", src, from, count)?.cast().as_ptr() as *const u8, ptr::null_mut())
            } else {
                sides(src, from, count, dst, to)?
            };
            plan.run_with_loss(src, dst, count, total);
            Ok(())
        })
    })
}
