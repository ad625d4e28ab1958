//! Scaled conversion: schemes.

use super::boundary::{
    Versioned, choose, guard, no_constant, non_null, output, read_current, read_per_axis, read_versioned,
};
use super::dtype::dtb_dtype;
use super::status::dtb_status;
use crate::dtype::DType;
use crate::error::Result;
use crate::quantize::{ScaleRule, Scheme};
use std::mem::offset_of;
use std::ptr::NonNull;

/// How a block's scale follows from its elements: a DTB_SCALE_* constant. Below, a is the block's largest magnitude,
/// max and lowest are the limits of code - zero_point, and g is the tensor scale or 1.
/// A scale is held between its type's smallest positive and largest values. A block of zeros gets 1, or 00 in e8m0.
/// A block that holds a NaN or an infinity gets NaN, with zero codes.
pub type dtb_scale_rule = u32;

/// Scale: DTB_SCALE_RANGE for unsigned codes with no zero_point, and else DTB_SCALE_MX for an e8m0 scale. Otherwise it
/// is DTB_SCALE_ABS_MAX, but a subnormal scale is rounded up, and a scale is lowered if a finite value would come back
/// infinite in the source's type.
pub const DTB_SCALE_DEFAULT: dtb_scale_rule = 0;
/// Scale: a / (max * g), rounded to nearest.
pub const DTB_SCALE_ABS_MAX: dtb_scale_rule = 1;
/// Scale: a / (max * g), rounded up.
pub const DTB_SCALE_ABS_MAX_UP: dtb_scale_rule = 2;
/// Scale: 2^(floor(log2(a / g)) - floor(log2(max))).
pub const DTB_SCALE_MX: dtb_scale_rule = 3;
/// Scale: the span of the block and 0, over (max - lowest) * g, with a zero point. For integer codes only.
/// A subnormal or e8m0 scale is rounded up, and a scale is lowered as under DTB_SCALE_DEFAULT.
pub const DTB_SCALE_RANGE: dtb_scale_rule = 4;
/// Scale: the first element of the largest magnitude, with its sign, over lowest * g, rounded to nearest: the rule of
/// ggml's Q4_0 and ONNX Runtime's MatMulNBits. For integer codes, and a scale type that has a sign.
pub const DTB_SCALE_SIGNED_PEAK: dtb_scale_rule = 5;
/// Scale: positive, and searched for the least squared error, which may clamp the largest values. No block loses more
/// than under DTB_SCALE_DEFAULT. For signed codes or a zero_point, and rounding to nearest. The bits are the same on
/// every CPU, and a later release may find better ones.
pub const DTB_SCALE_LEAST_ERROR: dtb_scale_rule = 6;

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
    /// DTB_I32 is dequantised only.
    pub code_type: dtb_dtype,
    /// DTB_F32 (also for 0), DTB_F16, DTB_BF16, DTB_F8_E4M3FN or DTB_F8_E8M0.
    pub scale_type: dtb_dtype,
    /// How scales are found.
    pub scale_rule: dtb_scale_rule,
    /// It multiplies every scale: positive and finite, or 0 for none.
    pub tensor_scale: f32,
    /// The zero point of every block, where zero_points is NULL. With it, unsigned codes take the symmetric rules:
    /// uint4 with 8 is how GPTQ, compressed-tensors and MatMulNBits store int4.
    pub zero_point: i32,
    /// 1 if the lowest integer code is never written, so that int8 stays within -127 and 127.
    pub narrow_range: u32,
}

// SAFETY: it is made of numbers, and starts with its size.
unsafe impl Versioned for dtb_scheme {
    const FIRST_SIZE: usize = offset_of!(Self, tensor_scale) + size_of::<f32>();
}

const RULES: [(dtb_scale_rule, ScaleRule); 7] = [
    (DTB_SCALE_DEFAULT, ScaleRule::Default),
    (DTB_SCALE_ABS_MAX, ScaleRule::AbsMax),
    (DTB_SCALE_ABS_MAX_UP, ScaleRule::AbsMaxUp),
    (DTB_SCALE_MX, ScaleRule::Mx),
    (DTB_SCALE_RANGE, ScaleRule::Range),
    (DTB_SCALE_SIGNED_PEAK, ScaleRule::SignedPeak),
    (DTB_SCALE_LEAST_ERROR, ScaleRule::LeastError),
];

/// # Safety
/// As for [`read_versioned`].
#[inline(always)]
pub(super) unsafe fn read_scheme(scheme: *const dtb_scheme) -> Result<Scheme> {
    // SAFETY: the caller's promise.
    let scheme = unsafe { read_versioned("scheme", non_null("scheme", scheme)?.as_ptr()) }?;
    let dtype = |name, value| DType::from_discriminant(value).ok_or_else(move || no_constant(name, value));
    Ok(Scheme {
        block: scheme.block,
        code_type: dtype("code_type", scheme.code_type)?,
        scale_type: if scheme.scale_type == 0 { DType::F32 } else { dtype("scale_type", scheme.scale_type)? },
        scale_rule: choose("scale_rule", scheme.scale_rule, &RULES)?,
        tensor_scale: Some(scheme.tensor_scale),
        zero_point: scheme.zero_point,
        narrow_range: scheme.narrow_range != 0,
    })
}

/// The scheme, if it is one of DTB_SCHEME_BY_ROW and DTB_SCHEME_BY_GROUP.
///
/// # Safety
/// As for [`read_versioned`].
#[inline(always)]
pub(super) unsafe fn scheme_if_plain(scheme: *const dtb_scheme) -> Option<Scheme> {
    // SAFETY: the caller's promise.
    let given = unsafe { read_current(NonNull::new(scheme.cast_mut())?.as_ptr()) }?;
    let has_defaults =
        given.scale_rule | given.tensor_scale.to_bits() | given.zero_point as u32 | given.narrow_range == 0;
    let has_f32_scales = given.scale_type == 0 || given.scale_type == DType::F32 as dtb_dtype;
    let ([1, 1, length], true) = (given.block, has_defaults && has_f32_scales) else { return None };
    Some(Scheme::new(DType::from_discriminant(given.code_type)?, [1, 1, length]))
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
