//! Scaled conversion: calls.

use super::boundary::{elements, guard, output, room};
use super::dtype::{dtb_dtype, read_dtype};
use super::loss::{dtb_loss, with_optional_loss};
use super::options::{dtb_convert_options, read_convert_options};
use super::scaled_call::{Bytes, ScaledCall, Work};
use super::scheme::dtb_scheme;
use super::status::dtb_status;
use crate::convert::floats::{Sink, Source};
use crate::quantize::{Scaled, abs_max};
use std::ffi::c_void;

/// Finds the scales, writes them and the codes, and adds to `*loss` what the codes lose. `codes` and `loss` may be NULL.
/// `zero_points` is needed by DTB_SCALE_RANGE, which is the default for unsigned codes, and is otherwise NULL.
/// The default rounding is nearest-even, to integers too. It allocates nothing, and refuses arrays that overlap.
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
    let call = ScaledCall {
        values: (src, src_type),
        stored: [codes, scales, zero_points],
        shape: (shape, rank),
        scheme,
        options,
    };
    // SAFETY: the caller's promise, and the checks.
    guard("dtb_quantize", || unsafe {
        let short = || {
            call.try_short(
                #[inline(always)]
                |tensor, from, [src, codes, scales]| tensor.quantize(src.as_ref(), from, room(codes), room(scales)),
            )
        };
        if loss.is_null() && short().is_some() {
            return Ok(());
        }
        call.run(Work::FindScales, |tensor, from, src, Scaled { codes, scales, zero_points }, options| {
            let room = |bytes| room(bytes);
            let out = Scaled { codes: codes.map(room), scales: room(scales), zero_points: zero_points.map(room) };
            with_optional_loss(loss, |loss| {
                tensor.quantize(&Source::new(src.as_ref(), from, options.src_byte_order), out, options, loss);
                Ok(())
            })
        })
    })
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
    let call = ScaledCall {
        values: (src, src_type),
        stored: [codes, scales, zero_points],
        shape: (shape, rank),
        scheme,
        options,
    };
    // SAFETY: the caller's promise, and the checks.
    guard("dtb_quantize_with_scales", || unsafe {
        let short = || {
            call.try_short(
                #[inline(always)]
                |tensor, from, [src, codes, scales]| {
                    tensor.quantize_with_scales(src.as_ref(), from, room(codes), scales.as_ref())
                },
            )
        };
        if loss.is_null() && short().is_some() {
            return Ok(());
        }
        call.run(Work::TakeScales, |tensor, from, src, Scaled { codes, scales, zero_points }, options| {
            let (codes, zero_points) = (codes.map(|bytes| room(bytes)), zero_points.map(|bytes| bytes.as_ref()));
            let source = Source::new(src.as_ref(), from, options.src_byte_order);
            let arrays = Scaled { codes, scales: scales.as_ref(), zero_points };
            with_optional_loss(loss, |loss| {
                tensor.quantize_with_scales(&source, arrays, options, loss);
                Ok(())
            })
        })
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
    let call = ScaledCall {
        values: (dst, dst_type),
        stored: [codes, scales, zero_points],
        shape: (shape, rank),
        scheme,
        options,
    };
    // SAFETY: the caller's promise, and the checks.
    guard("dtb_dequantize", || unsafe {
        let read = |bytes: Bytes| bytes.as_ref();
        let short = call.try_short(
            #[inline(always)]
            |tensor, to, [dst, codes, scales]| tensor.dequantize(read(codes), read(scales), room(dst), to),
        );
        if short.is_some() {
            return Ok(());
        }
        call.run(Work::Dequantize, |tensor, to, dst, Scaled { codes, scales, zero_points }, options| {
            let stored =
                Scaled { codes: codes.map_or(&[][..], read), scales: read(scales), zero_points: zero_points.map(read) };
            tensor.dequantize(stored, &Sink::new(room(dst), to, options), options.threads);
            Ok(())
        })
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
