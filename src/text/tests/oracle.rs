//! Exact answers from LLVM's software floats, which share nothing with the code under test.

use crate::dtype::DType;
use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, IeeeFloat, Quad, Semantics, Single};
use rustc_apfloat::{ExpInt, Float, Round, Status};

/// A format with the low range of an 8-bit `fnuz` type, whose codes it shares, and one more exponent bit.
struct Widened<const EXPONENT_BITS: usize>;

impl<const EXPONENT_BITS: usize> Semantics for Widened<EXPONENT_BITS> {
    const BITS: usize = 9;
    const EXP_BITS: usize = EXPONENT_BITS + 1;
    const MIN_EXP: ExpInt = 1 - (1 << (EXPONENT_BITS - 1));
}

fn code<F: Float>(text: &str) -> u64 {
    F::from_str_r(text, Round::NearestTiesToEven).unwrap().value.to_bits() as u64
}

fn fnuz_code<const EXPONENT_BITS: usize>(text: &str) -> u64 {
    let widened = code::<IeeeFloat<Widened<EXPONENT_BITS>>>(text);
    match widened & 0xff {
        0 => 0,
        0x80.. => 0x80,
        magnitude => (widened >> 8) << 7 | magnitude,
    }
}

/// The code nearest to a decimal number, or to a hexadecimal one that has an exponent.
pub fn nearest(dtype: DType, text: &str) -> u64 {
    match dtype {
        DType::F16 => code::<Half>(text),
        DType::BF16 => code::<BFloat>(text),
        DType::F32 => code::<Single>(text),
        DType::F64 => code::<Double>(text),
        DType::F8E4M3Fn => code::<Float8E4M3FN>(text),
        DType::F8E5M2 => code::<Float8E5M2>(text),
        DType::F8E4M3Fnuz => fnuz_code::<4>(text),
        DType::F8E5M2Fnuz => fnuz_code::<5>(text),
        _ => panic!("{dtype} is not a float"),
    }
}

/// The number, if it is an integer that 128 bits hold.
pub fn integer(text: &str) -> Option<i128> {
    let number = Quad::from_str_r(text, Round::NearestTiesToEven).unwrap();
    let integer = number.value.to_i128(128);
    // LLVM calls some long decimals exact that are only very close, so their digits are compared too.
    let digits = |text: &str| text.split('e').next().unwrap().replace(['+', '-', '.'], "").trim_matches('0').to_owned();
    let has_same_digits = text.contains('x') || digits(text) == digits(&integer.value.to_string());
    (number.status == Status::OK && integer.status == Status::OK && has_same_digits).then_some(integer.value)
}

/// The value of a positive finite code, as a significand and a power of two.
pub fn decode(dtype: DType, code: u64) -> (u64, i32) {
    let format = dtype.float_format().unwrap();
    let field = code >> format.mantissa_bits;
    let significand = code & format.mantissa_mask() | u64::from(field > 0) << format.mantissa_bits;
    (significand, field.max(1) as i32 - (format.bias + format.mantissa_bits) as i32)
}

/// All the digits of `significand` times 2^`exponent`, and their power of ten.
pub fn expand(significand: u64, exponent: i32) -> (String, i32) {
    let value = Quad::from_u128(significand.into()).value.scalbn(exponent);
    let text = format!("{value:always_scientific$.800}", always_scientific = 0);
    let (mantissa, decade) = text.split_once('E').unwrap();
    let digits = mantissa.replace('.', "").trim_end_matches('0').to_owned();
    let exponent = decade.parse::<i32>().unwrap() + 1 - digits.len() as i32;
    (digits, exponent)
}
