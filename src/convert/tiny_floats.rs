//! The signed floats of 8 bits or fewer, in vectors. Each code has a byte to itself here.

#![forbid(unsafe_code)]

use crate::cpu::Vectors;
use crate::scalar::decode::{f16_scale, fits_f16};
use crate::scalar::float::{Carrier, F32_INFINITY, Float, normal_to_f32};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i8x16, i8x32, i16x32, i32x16, u8x16};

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
    if C::WIDENS_F16 && fits_f16::<F>() { f16_scale::<F>() } else { 1.0 }
}

/// The values of finite codes, over [`shortfall`].
#[inline(always)]
pub(crate) fn widen_finite<F: Float, C: Vectors>(cpu: C, codes: u8x16<C>) -> f32x16<C> {
    let (format, sign) = (F::FORMAT, F::FORMAT.sign_mask() as u32);
    if C::WIDENS_F16 && fits_f16::<F>() {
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
