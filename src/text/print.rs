//! One element to text.

use super::inline::InlineString;
use super::number::Number;
use super::round::{from_f64, round};
use crate::convert::{ConvertOptions, convert_bytes};
use crate::dtype::{DType, Element, Kind};
use crate::kernel::with_default_float_env;
use std::fmt::LowerExp;

/// The length of the longest text, such as `-2.2250738585072014E-308`.
pub(super) const MAX_PRINTED: usize = 24;

/// The text of one element.
pub(crate) type Printed = InlineString<MAX_PRINTED>;

/// Prints an element of a numeric type. A float gets the fewest digits that read back, laid out as in Java.
pub(crate) fn print(dtype: DType, element: &[u8]) -> Printed {
    match dtype.kind() {
        Kind::Bool => Printed::new(format_args!("{}", element[0] != 0)),
        Kind::Signed => Printed::new(format_args!("{}", widen::<i64>(dtype, element))),
        Kind::Unsigned => Printed::new(format_args!("{}", widen::<u64>(dtype, element))),
        Kind::Float(_) | Kind::Text => with_default_float_env(|| print_float(widen(dtype, element), dtype)),
    }
}

fn widen<T: Element>(dtype: DType, element: &[u8]) -> T {
    let mut wide = T::zeroed();
    convert_bytes(element, dtype, bytemuck::bytes_of_mut(&mut wide), T::DTYPE, &ConvertOptions::default())
        .expect("the bytes are one element of a numeric type");
    wide
}

fn print_float(value: f64, dtype: DType) -> Printed {
    let sign = if value.is_sign_negative() { "-" } else { "" };
    match value.abs() {
        0.0 => Printed::new(format_args!("{sign}0.0")),
        f64::INFINITY => Printed::new(format_args!("{sign}Infinity")),
        magnitude if magnitude.is_nan() => Printed::new(format_args!("NaN")),
        magnitude => shortest(magnitude, dtype).lay_out(sign),
    }
}

/// Of the shortest decimals that round to `value` in `dtype`, the nearest; of two as near, the even one.
fn shortest(value: f64, dtype: DType) -> Decimal {
    let reads_back = |decimal: &Decimal| {
        let text = Printed::new(format_args!("{}e{}", decimal.digits, decimal.exponent));
        round(&Number::of(&text), false, dtype) == from_f64(value, dtype)
    };
    let by_core = if dtype == DType::F32 { Decimal::shortest(value as f32) } else { Decimal::shortest(value) };
    if dtype.bits() < 32 {
        let mut candidates = (1..=by_core.digits.ilog10()).rev().flat_map(|dropped| by_core.neighbours(dropped));
        return candidates.find(reads_back).unwrap_or(by_core);
    }
    // Core breaks a tie upward. A fraction whose lowest bit is 2^-n ends in a 5 at 10^-n, so it is a tie when the
    // digits stop one place short of that.
    let bits = value.to_bits();
    let lowest_bit = (bits >> 52) as i32 - 1075 + (bits | 1 << 52).trailing_zeros() as i32;
    let is_odd_tie = by_core.exponent == lowest_bit + 1 && by_core.digits % 2 == 1;
    is_odd_tie.then_some(Decimal { digits: by_core.digits - 1, ..by_core }).filter(reads_back).unwrap_or(by_core)
}

/// `digits` times 10 to the power of `exponent`.
#[derive(Clone, Copy)]
struct Decimal {
    digits: u64,
    exponent: i32,
}

impl Decimal {
    fn shortest(value: impl LowerExp) -> Self {
        let text = Printed::new(format_args!("{value:e}"));
        let number = Number::of(&text);
        Self { digits: number.leading(MAX_PRINTED) as u64, exponent: number.exponent as i32 }
    }

    /// The two decimals around this one that have `dropped` digits fewer, the nearer or else the even one first.
    fn neighbours(self, dropped: u32) -> [Self; 2] {
        let unit = 10_u64.pow(dropped);
        let (below, excess) = (self.digits / unit, self.digits % unit);
        let in_order = if excess + below % 2 > unit / 2 { [below + 1, below] } else { [below, below + 1] };
        in_order.map(|digits| Self { digits, exponent: self.exponent + dropped as i32 })
    }

    /// Plain from 10^-3 to below 10^7 and scientific elsewhere, with a digit on each side of the point.
    fn lay_out(self, sign: &str) -> Printed {
        let all_digits = Printed::new(format_args!("{}", self.digits));
        let digits = all_digits.trim_end_matches('0');
        let decade = self.exponent + all_digits.len() as i32 - 1;
        let with_point_after = |width: usize| {
            let (whole, fraction) = digits.split_at(width.min(digits.len()));
            Printed::new(format_args!("{sign}{whole:0<width$}.{fraction:0<1}"))
        };
        match decade {
            -3..0 => Printed::new(format_args!("{sign}0.{}{digits}", &"00"[..(-1 - decade) as usize])),
            0..7 => with_point_after(decade as usize + 1),
            _ => Printed::new(format_args!("{}E{decade}", &*with_point_after(1))),
        }
    }
}
