//! Scaled conversion.

use super::boundary::{
    Versioned, are_apart, bytes, check_apart, elements, guard, known_bytes, meaning, no_constant, non_null, output,
    read_current, read_per_axis, read_versioned, room,
};
use super::dtype::{dtb_dtype, read_dtype};
use super::loss::{dtb_loss, with_optional_loss};
use super::options::{dtb_convert_options, known_convert_options, read_convert_options};
use super::status::dtb_status;
use crate::buffer::MAX_RANK;
use crate::convert::ConvertOptions;
use crate::convert::floats::{Sink, Source};
use crate::dtype::DType;
use crate::error::Result;
use crate::quantize::{ScaleRule, Scaled, Scheme, ShortTensor, Tensor, abs_max};
use std::ffi::c_void;
use std::hint::black_box;
use std::mem::offset_of;
use std::ptr::NonNull;
use std::slice;

/// How a block's scale follows from its elements: a DTB_SCALE_* constant. Below, a is the block's largest magnitude,
/// max and lowest are the limits of the code type, and g is the tensor scale or 1.
/// A scale is held between its type's smallest positive and largest values. A block of zeros gets 1, or 00 in e8m0.
/// A block that holds a NaN or an infinity gets NaN, with zero codes.
pub type dtb_scale_rule = u32;

/// Scale: DTB_SCALE_MX for an e8m0 scale, and otherwise DTB_SCALE_ABS_MAX.
pub const DTB_SCALE_DEFAULT: dtb_scale_rule = 0;
/// Scale: a / (max * g), rounded to nearest.
pub const DTB_SCALE_ABS_MAX: dtb_scale_rule = 1;
/// Scale: a / (max * g), rounded up.
pub const DTB_SCALE_ABS_MAX_UP: dtb_scale_rule = 2;
/// Scale: 2^(floor(log2(a / g)) - floor(log2(max))).
pub const DTB_SCALE_MX: dtb_scale_rule = 3;
/// Scale: the span of the block and 0, over (max - lowest) * g, with a zero point. For integer codes only.
pub const DTB_SCALE_RANGE: dtb_scale_rule = 4;

/// How an array is quantised. It is taken as batch x rows x columns: its last two axes, and all earlier ones merged.
/// Each block shares one scale, and blocks at the far edges may be short. Scales and zero points are row-major over the
/// blocks, and codes over the elements. In f32, with s = scale * tensor_scale:
/// code = saturate(round(x / s) + zero_point), and value = (code - zero_point) * s.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dtb_scheme {
    /// sizeof(dtb_scheme).
    pub struct_size: usize,
    /// The elements of a block along the batch, the rows and the columns; 0 is the whole axis.
    pub block: [usize; 3],
    /// An integer of 4, 8 or 16 bits, or a signed float of 4, 6 or 8. Zero points have this type too.
    pub code_type: dtb_dtype,
    /// DTB_F32 (also for 0), DTB_F16, DTB_BF16, DTB_F8_E4M3FN or DTB_F8_E8M0.
    pub scale_type: dtb_dtype,
    /// How scales are found.
    pub scale_rule: dtb_scale_rule,
    /// It multiplies every scale: positive and finite, or 0 for none.
    pub tensor_scale: f32,
}

// SAFETY: it is made of numbers, and starts with its size.
unsafe impl Versioned for dtb_scheme {
    const HALF_WORD_OFFSETS: &[usize] = &[offset_of!(Self, scale_type), offset_of!(Self, tensor_scale)];
}

const RULES: [(dtb_scale_rule, ScaleRule); 5] = [
    (DTB_SCALE_DEFAULT, ScaleRule::Default),
    (DTB_SCALE_ABS_MAX, ScaleRule::AbsMax),
    (DTB_SCALE_ABS_MAX_UP, ScaleRule::AbsMaxUp),
    (DTB_SCALE_MX, ScaleRule::Mx),
    (DTB_SCALE_RANGE, ScaleRule::Range),
];

/// The meaning of each field, or the name and the value of the first that has none.
#[inline(always)]
fn interpret(scheme: &dtb_scheme) -> std::result::Result<Scheme, (&'static str, u32)> {
    let dtype = |name, value| DType::from_discriminant(value).ok_or((name, value));
    // Hidden, or the compiler compares floats, in an environment that may flush subnormals or trap.
    let is_zero = black_box(scheme.tensor_scale.to_bits()) << 1 == 0;
    Ok(Scheme {
        block: scheme.block,
        code_type: dtype("code_type", scheme.code_type)?,
        scale_type: if scheme.scale_type == 0 { DType::F32 } else { dtype("scale_type", scheme.scale_type)? },
        scale_rule: meaning(scheme.scale_rule, &RULES).ok_or(("scale_rule", scheme.scale_rule))?,
        tensor_scale: (!is_zero).then_some(scheme.tensor_scale),
    })
}

/// # Safety
/// As for [`read_versioned`].
unsafe fn read_scheme(scheme: *const dtb_scheme) -> Result<Scheme> {
    // SAFETY: the caller's promise.
    let scheme = unsafe { read_versioned("scheme", non_null("scheme", scheme)?.as_ptr()) }?;
    interpret(&scheme).map_err(|(field, value)| no_constant(field, value))
}

/// Runs `body` on the unquantised array, its type, the codes and the scales, if the call is valid and suits a
/// [`ShortTensor`].
///
/// # Safety
/// As for [`dtb_quantize`].
#[inline(always)]
unsafe fn try_short(
    (scheme, shape, rank): (*const dtb_scheme, *const usize, usize),
    [values, codes, scales]: [*const c_void; 3],
    dtype: dtb_dtype,
    options: *const dtb_convert_options,
    body: impl FnOnce(&ShortTensor, DType, [Bytes; 3]) -> Option<()>,
) -> Option<()> {
    // SAFETY: the caller's promise.
    let (scheme, shape) = unsafe {
        known_convert_options(options).filter(ConvertOptions::give_default_results)?;
        (
            interpret(&read_current(scheme)?).ok()?,
            slice::from_raw_parts(NonNull::new(shape.cast_mut()).filter(|_| rank <= MAX_RANK)?.as_ptr(), rank),
        )
    };
    let (tensor, dtype) = (ShortTensor::new(&scheme, shape)?, DType::from_discriminant(dtype)?);
    let values = known_bytes(values, dtype.bytes_of(tensor.count))?;
    let codes = known_bytes(codes, scheme.code_type.bytes_of(tensor.count))?;
    let scales = known_bytes(scales, scheme.scale_type.bytes_of(tensor.block_count))?;
    let are_apart = are_apart(values, codes) && are_apart(values, scales) && are_apart(codes, scales);
    if are_apart { body(&tensor, dtype, [values, codes, scales]) } else { None }
}

type Bytes = NonNull<[u8]>;

/// Checks the arrays of a call: the unquantised one, which has this name and type, and the quantised ones.
#[inline(always)]
fn check_arrays(
    tensor: &Tensor,
    (name, values, dtype): (&str, *const c_void, DType),
    Scaled { codes, scales, zero_points }: Scaled<Option<*const c_void>, *const c_void>,
    finds_scales: bool,
) -> Result<(Bytes, Scaled<Option<Bytes>, Bytes>)> {
    tensor.check_zero_points(zero_points.is_some(), finds_scales)?;
    let [value_bytes, code_bytes, scale_bytes, zero_point_bytes] = tensor.byte_counts(dtype)?;
    let values = bytes(name, values, value_bytes)?;
    let codes = codes.map(|codes| bytes("codes", codes, code_bytes)).transpose()?;
    let scales = bytes("scales", scales, scale_bytes)?;
    let zero_points = zero_points.map(|points| bytes("zero_points", points, zero_point_bytes)).transpose()?;
    check_apart(&[(name, Some(values)), ("codes", codes), ("scales", Some(scales)), ("zero_points", zero_points)])?;
    Ok((values, Scaled { codes, scales, zero_points }))
}

#[inline(always)]
fn optional(pointer: *const c_void) -> Option<*const c_void> {
    (!pointer.is_null()).then_some(pointer)
}

/// Gives how many scales an array of this shape has, and so how many zero points.
///
/// # Safety
/// `shape` holds `rank` lengths, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_scheme_scale_count(
    scheme: *const dtb_scheme,
    shape: *const usize,
    rank: usize,
    out: *mut usize,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_scheme_scale_count", || unsafe {
        output(out, || read_scheme(scheme)?.scale_count(read_per_axis("shape", shape, rank)?))
    })
}

/// Finds the scales, writes them and the codes, and adds to `*loss` what the codes lose. `codes` and `loss` may be NULL.
/// `zero_points` is for DTB_SCALE_RANGE, and otherwise NULL. The default rounding is nearest-even, to integers too.
/// It allocates nothing, and refuses arrays that overlap.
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
    // SAFETY: the caller's promise, and the checks.
    guard("dtb_quantize", || unsafe {
        if zero_points.is_null()
            && loss.is_null()
            && try_short(
                (scheme, shape, rank),
                [src, codes, scales],
                src_type,
                options,
                #[inline(always)]
                |tensor, from, [src, codes, scales]| tensor.quantize(src.as_ref(), from, room(codes), room(scales)),
            )
            .is_some()
        {
            return Ok(());
        }
        let (scheme, options) = (read_scheme(scheme)?, read_convert_options("options", options)?);
        let from = read_dtype("src_type", src_type)?.numeric("src_type")?;
        let tensor = Tensor::new(&scheme, read_per_axis("shape", shape, rank)?)?;
        let out = Scaled { codes: optional(codes), scales: scales.cast_const(), zero_points: optional(zero_points) };
        let (src, out) = check_arrays(&tensor, ("src", src, from), out, true)?;
        let room = |bytes| room(bytes);
        let out =
            Scaled { codes: out.codes.map(room), scales: room(out.scales), zero_points: out.zero_points.map(room) };
        let source = Source::new(src.as_ref(), from, options.src_byte_order);
        with_optional_loss(loss, |loss| {
            tensor.quantize(&source, out, &options, loss);
            Ok(())
        })
    })
}

/// As dtb_quantize(), with the caller's scales, whatever their values. `zero_points`, `codes` and `loss` may be NULL.
/// Where a scale is 0, the quotient is +0.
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
    // SAFETY: the caller's promise, and the checks.
    guard("dtb_quantize_with_scales", || unsafe {
        if zero_points.is_null()
            && loss.is_null()
            && try_short(
                (scheme, shape, rank),
                [src, codes, scales],
                src_type,
                options,
                #[inline(always)]
                |tensor, from, [src, codes, scales]| {
                    tensor.quantize_with_scales(src.as_ref(), from, room(codes), scales.as_ref())
                },
            )
            .is_some()
        {
            return Ok(());
        }
        let (scheme, options) = (read_scheme(scheme)?, read_convert_options("options", options)?);
        let from = read_dtype("src_type", src_type)?.numeric("src_type")?;
        let tensor = Tensor::new(&scheme, read_per_axis("shape", shape, rank)?)?;
        let arrays = Scaled { codes: optional(codes), scales, zero_points: optional(zero_points) };
        let (src, Scaled { codes, scales, zero_points }) = check_arrays(&tensor, ("src", src, from), arrays, false)?;
        let (codes, zero_points) = (codes.map(|bytes| room(bytes)), zero_points.map(|bytes| bytes.as_ref()));
        let source = Source::new(src.as_ref(), from, options.src_byte_order);
        with_optional_loss(loss, |loss| {
            tensor.quantize_with_scales(
                &source,
                Scaled { codes, scales: scales.as_ref(), zero_points },
                &options,
                loss,
            );
            Ok(())
        })
    })
}

/// Computes each value as a float, and converts that to `dst_type` by the options. `zero_points` may be NULL.
/// It allocates nothing, and refuses arrays that overlap.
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
    // SAFETY: the caller's promise, and the checks.
    guard("dtb_dequantize", || unsafe {
        if zero_points.is_null()
            && try_short(
                (scheme, shape, rank),
                [dst, codes, scales],
                dst_type,
                options,
                #[inline(always)]
                |tensor, to, [dst, codes, scales]| tensor.dequantize(codes.as_ref(), scales.as_ref(), room(dst), to),
            )
            .is_some()
        {
            return Ok(());
        }
        let (scheme, options) = (read_scheme(scheme)?, read_convert_options("options", options)?);
        let to = read_dtype("dst_type", dst_type)?.numeric("dst_type")?;
        let tensor = Tensor::new(&scheme, read_per_axis("shape", shape, rank)?)?;
        let stored = Scaled { codes: Some(codes), scales, zero_points: optional(zero_points) };
        let (dst, Scaled { codes, scales, zero_points }) = check_arrays(&tensor, ("dst", dst, to), stored, false)?;
        let read = |bytes: Bytes| bytes.as_ref();
        let stored =
            Scaled { codes: codes.map_or(&[][..], read), scales: read(scales), zero_points: zero_points.map(read) };
        tensor.dequantize(stored, &Sink::new(room(dst), to, &options), options.threads);
        Ok(())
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
