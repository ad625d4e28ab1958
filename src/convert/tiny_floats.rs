//! The signed floats of 8 bits or fewer, in vectors. Each code has a byte to itself here.

#![forbid(unsafe_code)]

use super::lane_map::{ByLanes, LaneMap};
use crate::cpu::{Lanes, Vectors, each, inlined};
use crate::scalar::decode::decode;
use crate::scalar::float::{Carrier, F32_INFINITY, F32_NAN, F32_SIGN, Float, normal_to_f32};
use crate::scalar::{Rounding, Rules};
use bytemuck::must_cast as cast;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i8x16, i8x32, i16x32, i32x16, u8x16, u8x32};
use std::marker::PhantomData;

/// To f32.
pub(crate) type Decode<F> = ByLanes<Decoding<F>>;
/// From f32, by the default rules.
pub(super) type Encode<F> = ByLanes<Encoding<F, false>>;
/// From f32 to nearest, with ties away from zero, saturation or canonical NaNs.
pub(super) type EncodeAdjusted<F> = ByLanes<Encoding<F, true>>;

pub(crate) struct Decoding<F>(PhantomData<F>);

impl<C: Vectors, F: Float<Code = u8>> LaneMap<C> for Decoding<F> {
    type Src = u8;
    type Dst = u32;

    #[inline(always)]
    fn convert(cpu: C, lanes: Lanes<u8>, _: &Rules) -> Lanes<u32> {
        let (format, codes) = (F::FORMAT, u8x32::load_array(cpu, lanes));
        if format.has_infinity() && !C::WIDENS_F16 {
            return each(lanes, decode::<F>);
        }
        // The f16 instruction knows IEEE's infinities and NaNs. The other formats have one magnitude that is NaN.
        let (nan, nan_bits) = (format.nan() as u8, if format.has_negative_zero() { 0x7f } else { 0xff });
        let has_nan = format.has_nan() && !format.has_infinity() && (codes & nan_bits).simd_eq(nan).any_true();
        let widen = inlined!(|codes| widen_finite::<F, C>(cpu, codes) * shortfall::<F, C>());
        let ((low, high), sign) = (codes.split(), if format.has_negative_zero() { F32_SIGN } else { 0 });
        let mut values = [widen(low).to_bits(), widen(high).to_bits()];
        if has_nan {
            for (values, codes) in values.iter_mut().zip([low, high]) {
                let is_nan = cpu.widen_u8(codes & nan_bits).simd_eq(i32::from(nan));
                *values = is_nan.select(*values & sign | F32_NAN, *values);
            }
        }
        cast([values[0].to_array(), values[1].to_array()])
    }
}

pub(super) struct Encoding<F, const ADJUSTS: bool>(PhantomData<F>);

impl<C: Vectors, F: Float<Code = u8>, const ADJUSTS: bool> LaneMap<C> for Encoding<F, ADJUSTS> {
    type Src = i32;
    type Dst = i8;

    #[inline(always)]
    fn convert(cpu: C, lanes: Lanes<i32>, rules: &Rules) -> Lanes<i8> {
        let format = F::FORMAT;
        let [saturates, ties_away, is_canonical] =
            [rules.saturate, rules.rounding == Rounding::NearestAway, rules.canonical_nan].map(|asked| ADJUSTS & asked);
        let limit =
            normal_to_f32(format, if saturates { format.max_finite() } else { format.overflow() } as u32) as i32;

        let [low, high] = cast(lanes);
        let mut bits = [i32x16::load_array(cpu, low), i32x16::load_array(cpu, high)];
        let mut magnitudes = [bits[0] & i32::MAX, bits[1] & i32::MAX];
        // A NaN exceeds the limit, which by default makes it overflow. In some formats that is the code of NaN.
        let needs_test = ADJUSTS || format.nan() != format.overflow();
        let has_nan = needs_test && magnitudes[0].max(magnitudes[1]).simd_gt(F32_INFINITY as i32).any_true();
        for magnitude in &mut magnitudes {
            // A set lowest bit lifts a tie just above the tie, and moves nothing else across one.
            *magnitude = (*magnitude | i32::from(ties_away)).min(limit);
        }
        if has_nan {
            for (bits, magnitude) in bits.iter_mut().zip(&mut magnitudes) {
                replace_nans::<F, C>(bits, magnitude, is_canonical);
            }
        }

        // In the fnuz formats the overflow code is 128, which the signed pack would saturate. So 1 is subtracted before
        // the pack and added back after it.
        let excess = i32::from(format.overflow() > 127);
        let low = round_magnitudes::<F, C>(cpu, magnitudes[0].bitcast()) - excess;
        let high = round_magnitudes::<F, C>(cpu, magnitudes[1].bitcast()) - excess;
        attach_signs::<F, C>(cpu.pack_i8([low, high]) + excess as i8, cpu.pack_i8(bits)).to_array()
    }
}

/// Gives each NaN among `bits` the sign that its code has, and a magnitude that rounds to that code.
#[inline(always)]
fn replace_nans<F: Float, C: Vectors>(bits: &mut i32x16<C>, magnitudes: &mut i32x16<C>, is_canonical: bool) {
    let (format, is_nan) = (F::FORMAT, (*bits & i32::MAX).simd_gt(F32_INFINITY as i32));
    if is_canonical || !format.has_nan() {
        *bits &= !is_nan.to_vector();
    }
    let payload =
        if format.has_infinity() { (format.mantissa_mask() as i32) << (23 - format.mantissa_bits) } else { 0 };
    let nan = if format.has_nan() { normal_to_f32(format, format.nan() as u32) as i32 } else { 0 };
    *magnitudes = is_nan.select(*bits & payload | nan, *magnitudes);
}

/// The codes that `magnitudes` round to, by nearest-even, as if the exponent had no upper limit. They are below
/// 2<sup>100</sup>.
#[inline(always)]
pub(crate) fn round_magnitudes<F: Float, C: Vectors>(cpu: C, magnitudes: f32x16<C>) -> i32x16<C> {
    let (format, dropped) = (F::FORMAT, 23 - F::FORMAT.mantissa_bits);
    let lowest_normal = normal_to_f32(format, 1 << format.mantissa_bits);
    let binades = f32x16::from_bits(magnitudes.to_bits() & F32_INFINITY).max(f32::from_bits(lowest_normal));
    // An anchor's last place is the target's, so adding it rounds there. The sum's lower half then counts those places,
    // and its upper half holds the exponent. The anchor's own lower half makes the change of bias.
    let rebias = (((lowest_normal >> 23) + dropped) << format.mantissa_bits).wrapping_neg() & 0xffff;
    let sums = magnitudes + f32x16::from_bits(binades.to_bits() + ((dropped << 23) + rebias));
    let shift = 7 - format.mantissa_bits;
    let weights: i16x32<C> = i32x16::splat(cpu, 1 << 16 | 1 << shift).bitcast();
    sums.bitcast::<i16x32<C>>().pairwise_dot_product(weights) >> shift
}

/// Gives the code of each magnitude the sign of its byte in `signs`.
#[inline(always)]
pub(crate) fn attach_signs<F: Float, C: Vectors>(magnitudes: i8x32<C>, signs: i8x32<C>) -> i8x32<C> {
    let signs = if F::FORMAT.bits() == 8 { signs } else { signs.simd_lt(0).to_vector() };
    let signs = if F::FORMAT.has_negative_zero() { signs } else { signs & magnitudes.simd_gt(0).to_vector() };
    magnitudes | (signs & F::FORMAT.sign_mask() as i8)
}

/// The power of two by which the results of [`widen_finite`] are too small.
#[inline(always)]
pub(crate) const fn shortfall<F: Float, C: Vectors>() -> f32 {
    if widens_as_f16::<F, C>() { (1 << 15u32.saturating_sub(F::FORMAT.bias)) as f32 } else { 1.0 }
}

/// Whether the CPU's f16 instruction can serve: the exponent fits f16's, and means infinity exactly where f16's does.
const fn widens_as_f16<F: Float, C: Vectors>() -> bool {
    C::WIDENS_F16 && F::FORMAT.exponent_bits <= 5 && (F::FORMAT.exponent_bits == 5) == F::FORMAT.has_infinity()
}

/// The values of finite codes, over [`shortfall`].
#[inline(always)]
pub(crate) fn widen_finite<F: Float, C: Vectors>(cpu: C, codes: u8x16<C>) -> f32x16<C> {
    let (format, sign) = (F::FORMAT, F::FORMAT.sign_mask() as u32);
    if const { widens_as_f16::<F, C>() } {
        // The fields move to their places in an f16, and the CPU normalises the subnormals. Sign extension puts the
        // sign on top, and the mask clears its copies.
        let (codes, shift) = (codes.bitcast::<i8x16<C>>(), 10 - format.mantissa_bits);
        let shorts = codes.combine(codes).widen().0;
        let moved = match format.bits() {
            8 => shorts << shift,
            bits => shorts << (16 - bits) >> (5 - format.exponent_bits),
        };
        return cpu.widen_f16(moved.cast_unsigned() & (0x8000 | (sign as u16 - 1) << shift));
    }
    let codes = cpu.widen_u8(codes);
    let magnitudes = codes & (sign as i32 - 1);
    let normal = (magnitudes << (23 - format.mantissa_bits)) + normal_to_f32(format, 0) as i32;
    let quantum = f32::power_of_two(1 - (format.bias + format.mantissa_bits) as i32);
    let subnormal = (magnitudes.to_float::<f32x16<C>>() * quantum).bitcast();
    let finite = magnitudes.simd_gt(format.mantissa_mask() as i32).select(normal, subnormal);
    (finite | (codes & sign as i32) << (32 - format.bits())).bitcast()
}
