//! Converting arrays.

use super::boundary::{are_apart, elements, guard, out_of_line};
use super::dtype::{dtb_dtype, read_dtype, read_numeric_dtype};
use super::loss::{add_loss, dtb_loss};
use super::options::{dtb_convert_options, read_convert_options, threads_if_default};
use super::status::{DTB_OK, dtb_status};
use crate::convert::{Conversion, ConvertOptions, convert_element};
use crate::cpu::{DefaultFloatEnv, inlined};
use crate::dtype::{DType, Element};
use crate::error::{Result, ensure};
use crate::scalar::Rules;
use half::{bf16, f16};
use std::ffi::c_void;
use std::{ptr, slice};

/// Checks both sides of a conversion, and gives their starts.
#[inline(always)]
fn sides(src: *const c_void, from: DType, count: usize, dst: *mut c_void, to: DType) -> Result<(*const u8, *mut u8)> {
    let (src, dst) = (elements("src", src, from, count)?, elements("dst", dst, to, count)?);
    let (src_start, dst_start) = (src.addr().get(), dst.addr().get());
    ensure!(
        are_apart(src, dst) || (src_start == dst_start && to.bits() <= from.bits()),
        Overlap,
        "src ({} {} at {:#x}) and dst ({} at {:#x}) overlap; only src == dst with a target that is no wider works",
        { count },
        { from },
        { src_start },
        { to },
        { dst_start }
    );
    Ok((src.cast().as_ptr(), dst.cast().as_ptr()))
}

/// The body of a conversion. `usual` is the conversion where the arguments make it quick to prepare, and `prepare`
/// gives it for any arguments.
///
/// # Safety
/// As for [`dtb_convert`].
#[inline(always)]
unsafe fn convert(
    (src, from): (*const c_void, DType),
    count: usize,
    (dst, to): (*mut c_void, DType),
    usual: Option<Conversion>,
    prepare: impl FnOnce() -> Result<Conversion>,
) -> Result<()> {
    let (src, dst) = sides(src, from, count, dst, to)?;
    // SAFETY: the caller's promise, and the checks.
    unsafe {
        if let Some(conversion) = usual
            && conversion.run_short(src, dst, count, 0).is_some()
        {
            return Ok(());
        }
        out_of_line(move || prepare().map(|conversion| conversion.run(src, dst, count, 0)))
    }
}

/// # Safety
/// As for [`dtb_convert`], with a count of 1.
#[inline(always)]
unsafe fn convert_one(
    (src, from): (*const c_void, DType),
    (dst, to): (*mut c_void, DType),
    options: ConvertOptions,
) -> Result<()> {
    let (src, dst) = sides(src, from, 1, dst, to)?;
    // SAFETY: the caller's promise, and the checks.
    unsafe { convert_element(src, from, dst, to, options) };
    Ok(())
}

/// The body of the four converters. Each has a copy of its own, in which the types are constants.
///
/// # Safety
/// As for [`dtb_convert`].
#[inline(always)]
unsafe fn converter<S: Element, D: Element>(src: *const c_void, count: usize, dst: *mut c_void) -> dtb_status {
    // Knowing the count to be small takes most of the checks away. This path makes no other call, and saves no register.
    if let (2..1024, Some(conversion)) = (count, Conversion::known_converter(S::DTYPE, D::DTYPE))
        && let (src_bytes, dst_bytes) = (count * size_of::<S>(), count * size_of::<D>())
        && are_plainly_apart((src.addr(), src_bytes), (dst.addr(), dst_bytes))
        && (!conversion.needs_default_fpu() || DefaultFloatEnv::is_in_force())
        && let Some(kernel) = conversion.only_kernel()
    {
        // SAFETY: the caller's promise, and the checks.
        let (src, dst) =
            unsafe { (slice::from_raw_parts(src.cast(), src_bytes), slice::from_raw_parts_mut(dst.cast(), dst_bytes)) };
        kernel.run(src, dst, const { &Rules::default_for(D::DTYPE) }, 0);
        return DTB_OK;
    }
    // SAFETY: the caller's promise.
    unsafe { any_converter::<S, D>(src, count, dst) }
}

/// A converter for any arguments. It has the exports' ABI, so that they reach it by a tail call.
///
/// # Safety
/// As for [`dtb_convert`].
#[inline(never)]
unsafe extern "C" fn any_converter<S: Element, D: Element>(
    src: *const c_void,
    count: usize,
    dst: *mut c_void,
) -> dtb_status {
    let name = match (S::DTYPE, D::DTYPE) {
        (_, DType::F16) => "convert_f32_to_f16",
        (_, DType::BF16) => "convert_f32_to_bf16",
        (DType::F16, _) => "convert_f16_to_f32",
        _ => "convert_bf16_to_f32",
    };
    let (src, dst) = ((src, S::DTYPE), (dst, D::DTYPE));
    let prepare = || Ok(Conversion::converter(S::DTYPE, D::DTYPE));
    // SAFETY: the caller's promise.
    guard(name, || unsafe {
        match count {
            1 => convert_one(src, dst, ConvertOptions::default()),
            _ => convert(src, count, dst, Conversion::known_converter(S::DTYPE, D::DTYPE), prepare),
        }
    })
}

/// Whether two short arrays, each an address and a size, are apart and neither NULL nor near the address space's end.
#[inline(always)]
fn are_plainly_apart((first, first_bytes): (usize, usize), (second, second_bytes): (usize, usize)) -> bool {
    const MARGIN: usize = 1 << 20;
    let has_room = |start: usize| start.wrapping_add(MARGIN) > MARGIN;
    // They overlap if `second` ends after `first` starts, by less than their two sizes together.
    let lead = second.wrapping_add(second_bytes).wrapping_sub(first).wrapping_sub(1);
    has_room(first) && has_room(second) && lead >= first_bytes + second_bytes - 1
}

/// Converts floats to IEEE half precision: to nearest with ties to even, subnormals kept, overflow to infinity.
/// It never allocates, and `dst` may equal `src`.
///
/// # Safety
/// `src` holds `count` floats, and `dst` has room for 2 * `count` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convert_f32_to_f16(src: *const f32, count: usize, dst: *mut c_void) -> dtb_status {
    // SAFETY: the caller's promise.
    unsafe { converter::<f32, f16>(src.cast(), count, dst.cast()) }
}

/// Converts IEEE half precision to floats, exactly. It never allocates.
///
/// # Safety
/// `src` holds 2 * `count` bytes, and `dst` has room for `count` floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convert_f16_to_f32(src: *const c_void, count: usize, dst: *mut f32) -> dtb_status {
    // SAFETY: the caller's promise.
    unsafe { converter::<f16, f32>(src.cast(), count, dst.cast()) }
}

/// Converts floats to bfloat16: to nearest with ties to even, subnormals kept, overflow to infinity.
/// It never allocates, and `dst` may equal `src`.
///
/// # Safety
/// `src` holds `count` floats, and `dst` has room for 2 * `count` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convert_f32_to_bf16(src: *const f32, count: usize, dst: *mut c_void) -> dtb_status {
    // SAFETY: the caller's promise.
    unsafe { converter::<f32, bf16>(src.cast(), count, dst.cast()) }
}

/// Converts bfloat16 to floats, which is a shift by 16 bits. It never allocates.
///
/// # Safety
/// `src` holds 2 * `count` bytes, and `dst` has room for `count` floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convert_bf16_to_f32(src: *const c_void, count: usize, dst: *mut f32) -> dtb_status {
    // SAFETY: the caller's promise.
    unsafe { converter::<bf16, f32>(src.cast(), count, dst.cast()) }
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
        let (from, to) = (read_numeric_dtype("src_type", src_type)?, read_numeric_dtype("dst_type", dst_type)?);
        if count == 1 {
            return out_of_line(move || convert_one((src, from), (dst, to), read_convert_options("options", options)?));
        }
        let usual =
            threads_if_default(options).map(inlined!(|_| Conversion::numeric(from, to, &ConvertOptions::default())));
        let prepare = move || Ok(Conversion::numeric(from, to, &read_convert_options("options", options)?));
        convert((src, from), count, (dst, to), usual, prepare)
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
