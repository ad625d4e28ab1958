//! The fewest decimal digits that identify a float.

#![forbid(unsafe_code)]

use super::inline::InlineString;
use super::number::Number;
use super::round::round;
use crate::cpu::with_default_float_env;
use crate::dtype::{DType, FloatFormat};
use std::fmt::LowerExp;

/// `digits` times 10 to the power of `exponent`.
#[derive(Clone, Copy)]
pub(super) struct Decimal {
    pub digits: u64,
    pub exponent: i32,
}

/// Of the shortest decimals that round to the positive finite `code`, the nearest; of two as near, the even one.
/// A decimal that reaches the code only by saturating does not count.
pub(super) fn shortest(dtype: DType, format: FloatFormat, code: u64) -> Decimal {
    let by_core = match dtype {
        DType::F32 => with_default_float_env(|| by_core(f32::from_bits(code as u32))),
        DType::F64 => with_default_float_env(|| by_core(f64::from_bits(code))),
        _ => return of_small_float(format, code),
    };
    // Core breaks a tie upward. A fraction whose lowest bit is 2^-n ends in a 5 at 10^-n, so it is a tie when the
    // digits stop one place short of that.
    let (significand, exponent) = format.fields(code);
    let is_odd_tie = by_core.exponent == exponent + significand.trailing_zeros() as i32 + 1 && by_core.digits % 2 == 1;
    let reads_back = |decimal: &Decimal| {
        let text = Text::new(format_args!("{}e{}", decimal.digits, decimal.exponent));
        with_default_float_env(|| round(&Number::of(&text), false, dtype)) == code
    };
    is_odd_tie.then_some(Decimal { digits: by_core.digits - 1, ..by_core }).filter(reads_back).unwrap_or(by_core)
}

/// Holds 17 digits with a point and an exponent.
type Text = InlineString<24>;

fn by_core(value: impl LowerExp) -> Decimal {
    let text = Text::new(format_args!("{value:e}"));
    let (mantissa, decade) = text.rsplit_once('e').expect("the format has an exponent");
    let digits = mantissa.bytes().filter(u8::is_ascii_digit).fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
    Decimal { digits, exponent: decade.parse::<i32>().expect("the exponent is a number") - digits.ilog10() as i32 }
}

/// For formats of up to 16 bits, where exact arithmetic fits in 128.
fn of_small_float(format: FloatFormat, code: u64) -> Decimal {
    let (significand, exponent) = format.fields(code);
    let (value, [below, above]) = (4 * significand as u32, reach(format, code));
    let quarters = [value - below.distance, value, value + above.distance];
    let (exponent, [low, value, high]) = to_decimal_units(quarters, exponent - 2);
    let reads_back = low + u32::from(!below.is_inclusive)..=high - u32::from(!above.is_inclusive);
    let with_dropped_digits = |dropped: u32| {
        let unit = 4 * 10_u32.pow(dropped);
        let (below, excess) = (value / unit, value % unit);
        let nearer_first = if excess + below % 2 > unit / 2 { [below + 1, below] } else { [below, below + 1] };
        let digits = nearer_first.into_iter().find(|digits| reads_back.contains(&(digits * unit)))?;
        Some(Decimal { digits: digits.into(), exponent: exponent + dropped as i32 })
    };
    (0..=(value / 4).ilog10()).rev().find_map(with_dropped_digits).expect("the range is at least one unit long")
}

/// One end of the interval of numbers that round to a code.
struct Reach {
    /// In quarters of the last place.
    distance: u32,
    is_inclusive: bool,
}

/// Below and above: halfway to each neighbour. The neighbour below a power of two is half as far.
fn reach(format: FloatFormat, code: u64) -> [Reach; 2] {
    let reach = |distance, is_inclusive| Reach { distance, is_inclusive };
    if !format.has_sign() {
        // A tie goes up, and all that is outside the range becomes NaN.
        let is_largest = code == format.max_finite();
        return [reach(if code == 0 { 0 } else { 1 }, true), reach(if is_largest { 0 } else { 2 }, is_largest)];
    }
    let is_power_of_two = code & format.mantissa_mask() == 0 && code >> format.mantissa_bits > 1;
    let wins_ties = code.is_multiple_of(2);
    [reach(if is_power_of_two { 1 } else { 2 }, wins_ties), reach(2, wins_ties)]
}

/// Turns multiples of 2^`exponent` into quarters of the largest power of ten that is no larger, and gives that power.
/// A result is odd unless it is exact, so it compares with whole and half units as the exact one would.
fn to_decimal_units(multiples: [u32; 3], exponent: i32) -> (i32, [u32; 3]) {
    const LOG10_OF_2: i32 = 78_913; // In units of 2^-18.
    let decade = (exponent * LOG10_OF_2) >> 18;
    let (fives, twos) = (5_u128.pow(decade.unsigned_abs()), exponent.abs_diff(decade));
    let scale = |multiple: u32| {
        let quarters = 4 * u128::from(multiple);
        if exponent < 0 {
            let product = quarters * fives;
            (product >> twos) as u32 | u32::from(product.trailing_zeros() < twos)
        } else {
            let quotient = (quarters << twos) / fives;
            quotient as u32 | u32::from(quotient * fives != quarters << twos)
        }
    };
    (decade, multiples.map(scale))
}
