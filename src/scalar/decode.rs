//! From a small float to the f32 of the same value.

use super::float::{Carrier, F32_INFINITY, F32_NAN, Float, normal_to_f32};
use super::word::Word;
use crate::dtype::{FloatFormat, Specials};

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

/// Whether [`scaled_f16`] serves this format: its exponent fits f16's, and means infinity exactly where f16's does.
pub(crate) const fn fits_f16<F: Float>() -> bool {
    let format = F::FORMAT;
    format.exponent_bits <= 5 && (format.exponent_bits == 5) == format.has_infinity()
}

/// The f16 with a narrower float's fields, for a CPU that widens f16 itself. Its value is short by [`f16_scale`].
#[inline(always)]
pub(crate) fn scaled_f16<F: Float<Code = u8>>(code: u8) -> u16 {
    let (format, shift) = (F::FORMAT, 10 - F::FORMAT.mantissa_bits);
    // Sign extension puts the sign on top, and the mask clears its copies.
    let extended = match format.bits() {
        8 => (code as i8 as u16) << shift,
        bits => ((u16::from(code) << (16 - bits)) as i16 >> (5 - format.exponent_bits)) as u16,
    };
    extended & (0x8000 | ((format.sign_mask() as u16 - 1) << shift))
}

/// Whether this is a NaN that [`scaled_f16`] takes for a number.
#[inline(always)]
pub(crate) fn is_hidden_nan<F: Float<Code = u8>>(code: u8) -> bool {
    match F::FORMAT.specials {
        Specials::NanOnly => code & 0x7f == 0x7f,
        Specials::NanAtNegativeZero => code == 0x80,
        _ => false,
    }
}

/// Turns what [`scaled_f16`] made of a hidden NaN into a NaN.
#[inline(always)]
pub(crate) fn reveal_nan<F: Float<Code = u8>>(scaled: u16) -> u16 {
    let (hidden, nan) = (scaled_f16::<F>(F::FORMAT.nan() as u8), FloatFormat::F16.nan() as u16);
    let sign = if F::FORMAT.has_negative_zero() { scaled & 0x8000 } else { 0 };
    if scaled ^ sign == hidden { sign | nan } else { scaled }
}

pub(crate) const fn f16_scale<F: Float>() -> f32 {
    (1 << 15u32.saturating_sub(F::FORMAT.bias)) as f32
}
