//! One number from any type to any other, in integer arithmetic. For a lone element this is quicker than a pipeline of
//! vector kernels, and the floating-point environment cannot affect it.

#![forbid(unsafe_code)]

use super::rounding::{BySign, Rounder, Rounding, Stochastic, TiesToEven};
use super::rules::Rules;
use crate::dtype::{DType, FloatFormat, Kind};

/// The target's code for a `code` of `from`, which has `index` within the whole job. Where the types and the rules are
/// constants, it shrinks to a few instructions.
#[inline(always)]
pub(crate) fn convert_value(code: u64, from: DType, rules: &Rules, index: u64) -> u64 {
    if let (Kind::Float(source), Kind::Float(target)) = (from.kind(), rules.target.kind())
        && let Some(code) = convert_normal(code, source, target, rules.rounding)
    {
        return code;
    }
    let Some(number) = Number::decode(code, from) else { return convert_special(code, from, rules) };
    match rules.target.kind() {
        Kind::Bool => (number.significand != 0).into(),
        Kind::Float(format) if format.has_sign() => number.to_float(format, rules, index),
        Kind::Float(format) => number.to_power_of_two(format, rules, index),
        _ => number.to_integer(rules.saturate || from.is_float(), rules, index),
    }
}

/// The common case between signed floats: nearest-even, for a value that is normal in both. The fields then only move.
#[inline(always)]
fn convert_normal(code: u64, from: FloatFormat, to: FloatFormat, rounding: Rounding) -> Option<u64> {
    let magnitude = code & !from.sign_mask();
    let exponent = (magnitude >> from.mantissa_bits) as i32 - from.bias as i32;
    let lowest = 1 - from.bias.min(to.bias) as i32;
    // The top binade may hold a NaN or overflow, so it is left to the general code.
    let top = |format: FloatFormat| (format.max_finite() >> format.mantissa_bits) as i32 - format.bias as i32;
    if rounding != Rounding::NearestEven || !from.has_sign() || !(lowest..top(from).min(top(to))).contains(&exponent) {
        return None;
    }
    let moved = match to.mantissa_bits.checked_sub(from.mantissa_bits) {
        Some(added) => magnitude << added,
        None => TiesToEven.shift_right(magnitude, (from.mantissa_bits - to.mantissa_bits).into(), false),
    };
    let rebiased = moved.wrapping_add_signed((i64::from(to.bias) - i64::from(from.bias)) << to.mantissa_bits);
    Some(rebiased | if code != magnitude { to.sign_mask() } else { 0 })
}

/// From an infinity or a NaN.
#[inline(never)]
fn convert_special(code: u64, from: DType, rules: &Rules) -> u64 {
    let (source, target) = (from.float_format().unwrap_or(FloatFormat::F64), rules.target);
    let magnitude = code & !source.sign_mask();
    let is_negative = code != magnitude && source.has_negative_zero();
    let is_infinite = source.has_infinity() && magnitude == source.overflow();
    let Kind::Float(format) = target.kind() else {
        let (lowest, max) = target.integer_range();
        return match (is_infinite, is_negative) {
            _ if target == DType::Bool => 1,
            (false, _) => 0,
            (true, true) => lowest as u64 & target.code_mask(),
            (true, false) => max,
        };
    };
    let sign = if is_negative { format.sign_mask() } else { 0 };
    if is_infinite && (rules.saturate || !format.has_nan()) {
        return if is_negative && !format.has_sign() { 0 } else { format.max_finite() | sign };
    }
    if is_infinite && format.has_infinity() {
        return format.overflow() | sign;
    }
    if rules.canonical_nan || !format.has_nan() {
        return format.nan();
    }
    // A NaN keeps the top of its payload, where both types have one. It stays signalling only where no bit is dropped
    // or rebiased: within one type, and from bf16 to f32.
    let has_payload = source.has_infinity() && format.has_infinity();
    let payload = if has_payload { code << (64 - source.mantissa_bits) >> (64 - format.mantissa_bits) } else { 0 };
    let stays_as_it_is = from == target || (from, target) == (DType::BF16, DType::F32);
    sign | payload | if stays_as_it_is { format.overflow() } else { format.nan() }
}

#[derive(Clone, Copy)]
struct Number {
    is_negative: bool,
    /// Zero, or else its top bit is set and stands for 2<sup>`exponent`</sup>.
    significand: u64,
    exponent: i32,
}

impl Number {
    /// `magnitude` times 2<sup>`scale`</sup>.
    #[inline(always)]
    fn new(is_negative: bool, magnitude: u64, scale: i32) -> Self {
        let top = (magnitude | 1).ilog2();
        Self { is_negative, significand: magnitude << (63 - top), exponent: scale + top as i32 }
    }

    /// `None` for an infinity or a NaN.
    #[inline(always)]
    fn decode(code: u64, from: DType) -> Option<Self> {
        Some(match from.kind() {
            Kind::Float(format) => {
                let magnitude = code & !format.sign_mask();
                if magnitude > format.max_finite() || (code != 0 && magnitude == 0 && !format.has_negative_zero()) {
                    return None;
                }
                let (significand, scale) = format.fields(magnitude);
                Self::new(code != magnitude, significand, scale)
            }
            Kind::Signed => {
                let value = (code << (64 - from.bits())) as i64 >> (64 - from.bits());
                Self::new(value < 0, value.unsigned_abs(), 0)
            }
            Kind::Bool => Self::new(false, code.min(1), 0),
            _ => Self::new(false, code, 0),
        })
    }

    /// The magnitude in units of 2<sup>`last_place`</sup>, rounded. It has at most 64 bits before rounding.
    #[inline(always)]
    fn units(self, last_place: i32, rules: &Rules, index: u64) -> u64 {
        let shift = (63 + last_place - self.exponent) as u32;
        let (whole, fraction) = match shift {
            0..64 => (self.significand >> shift, self.significand << (63 - shift) & (u64::MAX >> 1)),
            // A nonzero value that is too small for the fraction keeps a sticky bit.
            _ => (0, self.significand.unbounded_shr(shift - 63).max(self.significand >> 63)),
        };
        if fraction == 0 {
            return whole;
        }
        let increment = match rules.rounding {
            Rounding::NearestEven => TiesToEven.increment(whole, self.is_negative),
            Rounding::Stochastic => self.increment::<Stochastic>(whole, rules, index),
            _ => self.increment::<BySign>(whole, rules, index),
        };
        whole + ((fraction + increment) >> 63)
    }

    #[inline(always)]
    fn increment<R: Rounder>(self, whole: u64, rules: &Rules, index: u64) -> u64 {
        R::starting_at(rules.rounding, rules.seed, index).0.increment(whole, self.is_negative)
    }

    #[inline(always)]
    fn to_float(self, format: FloatFormat, rules: &Rules, index: u64) -> u64 {
        let (lowest, point) = (1 - format.bias as i32, format.mantissa_bits);
        let binade = if self.significand == 0 { lowest } else { self.exponent.max(lowest) };
        let units = if self.significand == 0 { 0 } else { self.units(binade - point as i32, rules, index) };
        // The implicit one, and any carry, add to the exponent's field.
        let mut magnitude = (((binade - lowest) as u64) << point) + units;
        let mut is_negative = self.is_negative;
        if magnitude > format.max_finite() {
            let inward = if is_negative { Rounding::Up } else { Rounding::Down };
            let stops =
                rules.saturate || rules.saturate_finite || [Rounding::TowardZero, inward].contains(&rules.rounding);
            magnitude = if stops { format.max_finite() } else { format.overflow() };
            is_negative &= !(rules.canonical_nan && magnitude == format.nan());
        }
        let is_signed = is_negative && (magnitude != 0 || format.has_negative_zero());
        magnitude | if is_signed { format.sign_mask() } else { 0 }
    }

    #[inline(always)]
    fn to_power_of_two(self, format: FloatFormat, rules: &Rules, index: u64) -> u64 {
        let code = self.exponent + format.bias as i32;
        let is_low = self.is_negative || self.significand == 0 || code < 0;
        let is_high = (code, self.significand) > (format.max_finite() as i32, 1 << 63);
        match (is_low, is_high) {
            (false, false) => code as u64 + self.units(self.exponent, rules, index) - 1,
            _ if !rules.saturate => format.nan(),
            (true, _) => 0,
            (false, true) => format.max_finite(),
        }
    }

    #[inline(always)]
    fn to_integer(self, saturate: bool, rules: &Rules, index: u64) -> u64 {
        let (lowest, max) = rules.target.integer_range();
        let limit = if self.is_negative { lowest.unsigned_abs() } else { max };
        let magnitude = if self.exponent < 64 { self.units(0, rules, index) } else { u64::MAX };
        let magnitude = if saturate { magnitude.min(limit) } else { magnitude };
        (if self.is_negative { magnitude.wrapping_neg() } else { magnitude }) & rules.target.code_mask()
    }
}
