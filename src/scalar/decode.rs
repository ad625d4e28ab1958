//! From a small float to the f32 of the same value.

#![forbid(unsafe_code)]

use super::float::{Carrier, F32_INFINITY, F32_NAN, Float, normal_to_f32};
use super::word::Word;
use crate::dtype::Specials;

/// For f16 and the signed floats of 8 bits or fewer, whose subnormals are all normal in f32.
#[inline(always)]
pub(crate) fn decode<F: Float>(code: F::Code) -> u32 {
    let format = F::FORMAT;
    let code = code.into() as u32;
    let sign_mask = format.sign_mask() as u32;
    let (sign, magnitude) = ((code & sign_mask) << (32 - format.bits()), code & (sign_mask - 1));
    let normal = normal_to_f32(format, magnitude);
    let quantum = f32::power_of_two(1 - (format.bias + format.mantissa_bits) as i32);
    let subnormal = (magnitude as i32 as f32 * quantum).to_bits();
    let finite = if magnitude.exceeds(format.mantissa_mask() as u32) { normal } else { subnormal };
    let overflow = format.overflow() as u32;
    match format.specials {
        Specials::Ieee => {
            let infinity = if magnitude.exceeds(overflow - 1) { F32_INFINITY } else { 0 };
            sign | finite | infinity | if magnitude.exceeds(overflow) { F32_NAN } else { 0 }
        }
        Specials::NanOnly => sign | if magnitude == overflow { F32_NAN } else { finite },
        Specials::NanAtNegativeZero if code == overflow => F32_NAN,
        _ => sign | finite,
    }
}

#[inline(always)]
pub(crate) fn decode_bf16(code: u16) -> u32 {
    u32::from(code) << 16
}

#[inline(always)]
pub(crate) fn decode_e8m0(code: u8) -> u32 {
    // The lowest code is subnormal in f32 and the highest is NaN. Both set the mantissa's first bit.
    (u32::from(code) << 23) | if code.wrapping_add(1) < 2 { 1 << 22 } else { 0 }
}
