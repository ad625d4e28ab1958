//! One element to text.

#![forbid(unsafe_code)]

use super::inline::InlineString;
use super::shortest::{Decimal, shortest};
use crate::dtype::{DType, FloatFormat, Kind};

/// The length of the longest text, such as `-2.2250738585072014E-308`.
const MAX_PRINTED: usize = 24;

/// The text of one element.
pub(crate) type Printed = InlineString<MAX_PRINTED>;

/// Prints the element of a numeric type whose bit pattern is `code`. A float gets the fewest digits that read back,
/// laid out as in Java.
#[inline]
pub(crate) fn print(dtype: DType, code: u64) -> Printed {
    let mut text = Printed::EMPTY;
    match dtype.kind() {
        Kind::Bool if code == 0 => text.push("false"),
        Kind::Bool => text.push("true"),
        Kind::Unsigned => text.push_integer(false, code),
        Kind::Signed => {
            let spare_bits = 64 - dtype.bits();
            let value = (code << spare_bits).cast_signed() >> spare_bits;
            text.push_integer(value < 0, value.unsigned_abs());
        }
        Kind::Float(format) => push_float(&mut text, dtype, format, code),
        Kind::Text => unreachable!("the type is numeric"),
    }
    text
}

fn push_float(text: &mut Printed, dtype: DType, format: FloatFormat, code: u64) {
    let magnitude = code & !format.sign_mask();
    let is_infinite = format.has_infinity() && magnitude == format.overflow();
    if format.has_nan() && code == format.nan() || magnitude > format.max_finite() && !is_infinite {
        return text.push("NaN");
    }
    if code != magnitude {
        text.push("-");
    }
    match magnitude {
        0 if format.has_sign() => text.push("0.0"),
        _ if is_infinite => text.push("Infinity"),
        _ => push_decimal(text, shortest(dtype, format, magnitude)),
    }
}

/// Plain from 10^-3 to below 10^7 and scientific elsewhere, with a digit on each side of the point.
fn push_decimal(text: &mut Printed, Decimal { mut digits, mut exponent }: Decimal) {
    while digits.is_multiple_of(10) {
        (digits, exponent) = (digits / 10, exponent + 1);
    }
    let decade = exponent + digits.ilog10() as i32;
    let is_plain = (-3..7).contains(&decade);
    let last_place = if is_plain { exponent } else { exponent - decade };
    let (places, unit) = (last_place.unsigned_abs(), 10_u64.pow(last_place.unsigned_abs()));
    let (whole, fraction, places) =
        if last_place < 0 { (digits / unit, digits, places) } else { (digits * unit, 0, 1) };
    text.push_integer(false, whole);
    text.push(".");
    text.push_digits(fraction, places);
    if !is_plain {
        text.push("E");
        text.push_integer(decade < 0, decade.unsigned_abs().into());
    }
}
