//! Dropping precision ahead of a conversion, in ways that leave the whole conversion rounded once.

#![forbid(unsafe_code)]

use super::cast::{Cast, i64_to_odd_f64, u64_to_f64, u64_to_odd_f64};
use super::float::Carrier;
use super::rounding::Rounder;
use super::word::Word;

/// A type with more precision than f32.
pub(crate) trait Wide: bytemuck::Pod {
    /// An f32 that rounds to nearest, in any small float, as `self` would: it keeps 13 significant bits or more, the
    /// last of them rounded to odd.
    fn to_odd_f32(self) -> f32;
}

impl Wide for f64 {
    #[inline(always)]
    fn to_odd_f32(self) -> f32 {
        // No more than 13 bits: f32's subnormals must hold them exactly, down to a quarter of bf16's smallest value.
        f64::from_bits(self.to_bits().round_to_odd(52 - 12)).cast::<true>()
    }
}

impl Wide for i32 {
    #[inline(always)]
    fn to_odd_f32(self) -> f32 {
        (if self.unsigned_abs() < 1 << 24 { self } else { (self as u32).round_to_odd(8) as i32 }) as f32
    }
}

impl Wide for u32 {
    #[inline(always)]
    fn to_odd_f32(self) -> f32 {
        (if self < 1 << 24 { self } else { self.round_to_odd(8) }) as f32
    }
}

impl Wide for i64 {
    #[inline(always)]
    fn to_odd_f32(self) -> f32 {
        i64_to_odd_f64(self).to_odd_f32()
    }
}

impl Wide for u64 {
    #[inline(always)]
    fn to_odd_f32(self) -> f32 {
        u64_to_odd_f64(self).to_odd_f32()
    }
}

/// A 64-bit integer rounded to `precision` significant bits, which f64 holds exactly.
#[inline(always)]
pub(crate) fn to_precision<const SIGNED: bool>(bits: u64, precision: u32, rounder: impl Rounder) -> f64 {
    let is_negative = SIGNED & bits.has_top_bit();
    let magnitude = if is_negative { bits.wrapping_neg() } else { bits };
    let shift = u64::from(64 - (magnitude >> precision).leading_zeros());
    // The top bit lies above the bits that round, and `shift_right` needs room for its carry.
    let top = magnitude & !u64::SIGNED_MAX;
    let kept = (top >> shift) + rounder.shift_right(magnitude - top, shift, is_negative);
    let scale = f64::from_bits((u64::from(is_negative) << 63) | ((1023 + shift) << 52));
    u64_to_f64(kept) * scale
}

/// The float rounded to a whole number.
#[inline(always)]
pub(crate) fn to_integral<F: Carrier>(value: F, rounder: impl Rounder) -> F {
    let (bits, word) = (value.code(), F::Code::of);
    let magnitude = bits & F::Code::SIGNED_MAX;
    let point = word(F::FORMAT.mantissa_bits.into());
    // From `units` up, every float is whole, and the last place of `units` itself is 1.
    let units = F::power_of_two(F::FORMAT.mantissa_bits as i32);
    let small = magnitude.min(units.code());
    let lowering = (small >> point).max(word(1)) - word(1);
    let shift = (units.code() >> point) - word(1) - lowering;
    let whole = rounder.shift_right(small - (lowering << point), shift, bits.has_top_bit());
    let rounded = (F::from_code(units.code() + whole) - units).code() | (bits & !F::Code::SIGNED_MAX);
    if units.code().exceeds(magnitude) { F::from_code(rounded) } else { value }
}
