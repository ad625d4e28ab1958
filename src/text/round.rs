//! Rounding a written number once, to any float type. Callers set the default floating-point environment.

#![forbid(unsafe_code)]

use super::inline::InlineString;
use super::number::Number;
use crate::dtype::DType;
use crate::scalar::Rules;
use crate::scalar::single::convert_value;
use std::cmp::Ordering;

/// No number halfway between two f64 has more significant digits, so later ones matter only in not being zero.
const DECIDING_DIGITS: usize = 768;
/// No number halfway between two f32, or two values of a narrower type, has more significant digits.
const NARROW_TIE_DIGITS: usize = 113;

/// The bit pattern of the element that the default rules of conversion give for the exact number.
///
/// Going by way of the nearest f64 is right unless that f64 is a tie of the target, or an end of its range, and the
/// number is not. Then the f64's neighbour on the number's side rounds as the number does.
pub(super) fn round(number: &Number, is_negative: bool, dtype: DType) -> u64 {
    let (nearest, known_side) = if number.is_hex { hex_to_f64(number) } else { (decimal_to_f64(number), None) };
    let signed = |magnitude: f64| from_f64(if is_negative { -magnitude } else { magnitude }, dtype);

    // The ties of f32 need 25 of an f64's 53 bits, and those of narrower types fewer.
    if dtype == DType::F64 || !nearest.is_normal() || nearest.to_bits().trailing_zeros() < 28 {
        return signed(nearest);
    }
    let (below, above) = (signed(nearest.next_down()), signed(nearest.next_up()));
    if below == above {
        return below;
    }
    let exact = || InlineString::<128>::new(format_args!("{nearest:.0$e}", NARROW_TIE_DIGITS - 1));
    match known_side.unwrap_or_else(|| number.compare(&Number::of(&exact()))) {
        Ordering::Less => below,
        Ordering::Equal => signed(nearest),
        Ordering::Greater => above,
    }
}

pub(super) fn from_f64(value: f64, dtype: DType) -> u64 {
    convert_value(value.to_bits(), DType::F64, &Rules::default_for(dtype), 0)
}

/// Core's parser is exact, but it caps a written exponent that a long run of digits could offset. So a long number
/// gets a shorter spelling that rounds the same way.
fn decimal_to_f64(number: &Number) -> f64 {
    if number.spelling.len() <= DECIDING_DIGITS {
        return number.spelling.parse().expect("the text is a number");
    }
    let mut text = InlineString::<{ DECIDING_DIGITS + 16 }>::EMPTY;
    text.push("0");
    number.digits().take(DECIDING_DIGITS).for_each(|digit| text.push_digits((digit - b'0').into(), 1));
    let dropped = number.digit_count().saturating_sub(DECIDING_DIGITS);
    let sticky = if dropped > 0 { ".1" } else { "" };
    text.append(format_args!("{sticky}e{}", (number.exponent + dropped as i64).clamp(-9999, 9999)));
    text.parse().expect("the text is a number")
}

/// The nearest f64, and on which side of it the number lies.
fn hex_to_f64(number: &Number) -> (f64, Option<Ordering>) {
    const KEPT_DIGITS: usize = 16;
    const LOWEST_BIT: i64 = -1074;
    let dropped = number.digit_count().saturating_sub(KEPT_DIGITS);
    // Padded so that there are always bits to round off, the last of which stands for the dropped digits.
    let significand = number.leading(KEPT_DIGITS) << 56 | u128::from(dropped > 0);
    let exponent = number.exponent + 4 * dropped as i64 - 56;
    let Some(top_bit) = significand.checked_ilog2() else { return (0.0, None) };

    let unit = (exponent + i64::from(top_bit) - 52).max(LOWEST_BIT);
    let shift = (unit - exponent).min(127);
    let rounded = (significand + (1 << (shift - 1)) - 1 + (significand >> shift & 1)) >> shift;
    // The leading one of `rounded`, and any carry out of it, add to the exponent field.
    let bits = (((unit - LOWEST_BIT) as u128) << 52) + rounded;
    let nearest = f64::from_bits(bits.min(f64::INFINITY.to_bits().into()) as u64);
    (nearest, Some(significand.cmp(&(rounded << shift))))
}
