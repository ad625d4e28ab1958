//! Scaled conversion: calls.

use super::boundary::{bytes, check_apart, elements, guard, out_of_line, output, read_per_axis};
use super::dtype::{dtb_dtype, read_dtype, read_numeric_dtype};
use super::loss::{dtb_loss, with_optional_loss};
use super::options::{dtb_convert_options, read_convert_options, threads_if_default};
use super::scheme::{dtb_scheme, read_scheme, scheme_if_plain};
use super::status::dtb_status;
use crate::convert::ConvertOptions;
use crate::dtype::DType;
use crate::error::Result;
use crate::quantize::{Direction, Geometry, ScaledCodec, abs_max};
use std::ffi::c_void;
use std::ptr;

/// Checks the values, the codes, the scales and the zero points, given their sizes.
#[inline(always)]
fn check_arrays(
    direction: Direction,
    [values, codes, scales, zero_points]: [*const u8; 4],
    [value_bytes, code_bytes, scale_bytes, zero_point_bytes]: [usize; 4],
) -> Result<()> {
    let name = if direction == Direction::Decode { "dst" } else { "src" };
    let (values, scales) =
        ((name, bytes(name, values, value_bytes)?), ("scales", bytes("scales", scales, scale_bytes)?));
    let has_codes = direction == Direction::Decode || !codes.is_null();
    let codes = ("codes", bytes("codes", codes, if has_codes { code_bytes } else { 0 })?);
    check_apart(values, codes)?;
    check_apart(values, scales)?;
    check_apart(codes, scales)?;
    if !zero_points.is_null() {
        let zero_points = ("zero_points", bytes("zero_points", zero_points, zero_point_bytes)?);
        check_apart(values, zero_points)?;
        check_apart(codes, zero_points)?;
        check_apart(scales, zero_points)?;
    }
    Ok(())
}

/// The body that the three calls share. The arrays are the values, the codes, the scales and the zero points.
///
/// # Safety
/// As for [`dtb_quantize`].
#[inline(always)]
unsafe fn run(
    direction: Direction,
    [values, codes, scales, zero_points]: [*const c_void; 4],
    value_type: dtb_dtype,
    (shape, rank): (*const usize, usize),
    scheme: *const dtb_scheme,
    options: *const dtb_convert_options,
    loss: *mut dtb_loss,
) -> Result<()> {
    let starts = [values.cast(), codes.cast(), scales.cast(), zero_points.cast()];
    // SAFETY: the caller's promise, and the checks.
    unsafe {
        // The checks are compiled twice, and the copy for an engine's usual arguments has them as constants.
        if value_type == DType::F32 as dtb_dtype
            && zero_points.is_null()
            && loss.is_null()
            && let Some(scheme) = scheme_if_plain(scheme)
            && threads_if_default(options).is_some()
            && let Some(geometry) = Geometry::of_runs(read_per_axis("shape", shape, rank)?, scheme.block[2])
        {
            let codec = ScaledCodec::new(&scheme, DType::F32, geometry, &ConvertOptions::default())?;
            check_arrays(direction, starts, codec.check_whole(direction, false)?)?;
            if codec.run_whole_if_short(direction, starts).is_some() {
                return Ok(());
            }
        }
        out_of_line(move || {
            let (scheme, options) = (read_scheme(scheme)?, read_convert_options("options", options)?);
            let type_name = if direction == Direction::Decode { "dst_type" } else { "src_type" };
            let (value_type, shape) =
                (read_numeric_dtype(type_name, value_type)?, read_per_axis("shape", shape, rank)?);
            let codec = ScaledCodec::new(&scheme, value_type, Geometry::of_shape(shape, scheme.block)?, &options)?;
            check_arrays(direction, starts, codec.check_whole(direction, !zero_points.is_null())?)?;
            with_optional_loss(loss, |loss| {
                codec.run_whole(direction, starts, loss);
                Ok(())
            })
        })
    }
}

/// Finds the scales, writes them and the codes, and adds to `*loss` what the codes lose. `codes` and `loss` may be
/// NULL. `zero_points` is needed by DTB_SCALE_RANGE, the default for unsigned codes with no zero_point, and is
/// otherwise NULL. The default rounding is nearest-even, to integers too. It allocates nothing, and refuses arrays
/// that overlap.
///
/// # Safety
/// `shape` holds `rank` lengths, and each array has the size that they and the scheme call for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_quantize(
    src: *const c_void,
    src_type: dtb_dtype,
    shape: *const usize,
    rank: usize,
    scheme: *const dtb_scheme,
    codes: *mut c_void,
    scales: *mut c_void,
    zero_points: *mut c_void,
    options: *const dtb_convert_options,
    loss: *mut dtb_loss,
) -> dtb_status {
    let arrays = [src, codes, scales, zero_points];
    // SAFETY: the caller's promise.
    guard("dtb_quantize", || unsafe { run(Direction::Find, arrays, src_type, (shape, rank), scheme, options, loss) })
}

/// As dtb_quantize(), with the caller's scales, whatever their values. `codes` and `loss` may be NULL, and so may
/// `zero_points` unless the rule is DTB_SCALE_RANGE. Where a scale is 0, the quotient is +0.
///
/// # Safety
/// As for dtb_quantize().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_quantize_with_scales(
    src: *const c_void,
    src_type: dtb_dtype,
    shape: *const usize,
    rank: usize,
    scheme: *const dtb_scheme,
    codes: *mut c_void,
    scales: *const c_void,
    zero_points: *const c_void,
    options: *const dtb_convert_options,
    loss: *mut dtb_loss,
) -> dtb_status {
    let arrays = [src, codes, scales, zero_points];
    // SAFETY: the caller's promise.
    guard("dtb_quantize_with_scales", || unsafe {
        run(Direction::Encode, arrays, src_type, (shape, rank), scheme, options, loss)
    })
}

/// Computes each value as a float, and converts that to `dst_type` by the options. `zero_points` may be NULL unless the
/// rule is DTB_SCALE_RANGE. It allocates nothing, and refuses arrays that overlap.
///
/// # Safety
/// As for dtb_quantize().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_dequantize(
    codes: *const c_void,
    scales: *const c_void,
    zero_points: *const c_void,
    scheme: *const dtb_scheme,
    shape: *const usize,
    rank: usize,
    dst: *mut c_void,
    dst_type: dtb_dtype,
    options: *const dtb_convert_options,
) -> dtb_status {
    let arrays = [dst, codes, scales, zero_points];
    // SAFETY: the caller's promise.
    guard("dtb_dequantize", || unsafe {
        run(Direction::Decode, arrays, dst_type, (shape, rank), scheme, options, ptr::null_mut())
    })
}

/// Gives the largest magnitude, as a float: 0 for no elements, and NaN if any is NaN.
///
/// # Safety
/// `src` holds `count` elements, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_abs_max(
    src: *const c_void,
    r#type: dtb_dtype,
    count: usize,
    options: *const dtb_convert_options,
    out: *mut f32,
) -> dtb_status {
    // SAFETY: the caller's promise, and the checks.
    guard("dtb_abs_max", || unsafe {
        let (dtype, options) = (read_dtype("type", r#type)?, read_convert_options("options", options)?);
        output(out, || abs_max(elements("src", src, dtype, count)?.as_ref(), dtype, count, &options))
    })
}
