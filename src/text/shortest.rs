//! The fewest decimal digits that identify a float.

use super::inline::InlineString;
use super::number::Number;
use super::round::round;
use crate::dtype::{DType, FloatFormat};
use crate::kernel::with_default_float_env;
use std::fmt::LowerExp;

/// `digits` times 10 to the power of `exponent`.
#[derive(Clone, Copy)]
pub(super) struct Decimal {
    pub digits: u64,
    pub exponent: i32,
}

/// Of the shortest decimals that round to the positive finite `code`, the nearest; of two as near, the even one.
pub(super) fn shortest(dtype: DType, format: FloatFormat, code: u64) -> Decimal {
    let by_core = match dtype {
        DType::F32 => with_default_float_env(|| by_core(f32::from_bits(code as u32))),
        DType::F64 => with_default_float_env(|| by_core(f64::from_bits(code))),
        _ => return of_small_float(format, code),
    };
    // Core breaks a tie upward. A fraction whose lowest bit is 2^-n ends in a 5 at 10^-n, so it is a tie when the
    // digits stop one place short of that.
    let (significand, exponent) = fields(format, code);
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

/// The value of a positive finite code, as a significand and a power of two.
fn fields(format: FloatFormat, code: u64) -> (u64, i32) {
    let field = code >> format.mantissa_bits;
    let significand = code & format.mantissa_mask() | u64::from(field > 0) << format.mantissa_bits;
    (significand, field.max(1) as i32 - (format.bias + format.mantissa_bits) as i32)
}

/// For formats of up to 16 bits, where exact arithmetic fits in 128.
fn of_small_float(format: FloatFormat, code: u64) -> Decimal {
    // In quarters of the last place. The numbers that round to the value reach halfway to each neighbour, and the
    // neighbour below a power of two is half as far. An even code wins its ties.
    let (significand, exponent) = fields(format, code);
    let is_power_of_two = code & format.mantissa_mask() == 0 && code >> format.mantissa_bits > 1;
    let (value, loses_ties) = (4 * significand as u32, code as u32 % 2);
    let (low, high) = (value - if is_power_of_two { 1 } else { 2 }, value + 2);

    let (exponent, [low, value, high]) = to_decimal_units([low, value, high], exponent - 2);
    let reads_back = low + loses_ties..=high - loses_ties;
    let with_dropped_digits = |dropped: u32| {
        let unit = 4 * 10_u32.pow(dropped);
        let (below, excess) = (value / unit, value % unit);
        let nearer_first = if excess + below % 2 > unit / 2 { [below + 1, below] } else { [below, below + 1] };
        let digits = nearer_first.into_iter().find(|digits| reads_back.contains(&(digits * unit)))?;
        Some(Decimal { digits: digits.into(), exponent: exponent + dropped as i32 })
    };
    (0..=(value / 4).ilog10()).rev().find_map(with_dropped_digits).expect("the range is at least one unit long")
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
