//! Exact answers from LLVM's software floats, which share nothing with the code under test.

use dtypebuf::DType;
use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, IeeeFloat, Quad, Semantics, Single};
use rustc_apfloat::{ExpInt, Float, Round, Status};
use std::cmp::Ordering;

/// A float type as its specification has it.
pub struct Format {
    mantissa_bits: i32,
    bias: i32,
    /// The code of the largest finite value.
    pub max_finite: u64,
    /// The code that larger numbers get.
    pub overflow: u64,
}

impl Format {
    pub fn of(dtype: DType) -> Self {
        let (mantissa_bits, bias, max_finite) = match dtype {
            DType::F16 => (10, 15, 0x7bff),
            DType::BF16 => (7, 127, 0x7f7f),
            DType::F32 => (23, 127, f32::MAX.to_bits().into()),
            DType::F64 => (52, 1023, f64::MAX.to_bits()),
            DType::F8E4M3Fn => (3, 7, 0x7e),
            DType::F8E5M2 => (2, 15, 0x7b),
            DType::F8E4M3Fnuz => (3, 8, 0x7f),
            DType::F8E5M2Fnuz => (2, 16, 0x7f),
            DType::F4E2M1 => (1, 1, 0x7),
            DType::F6E2M3 => (3, 1, 0x1f),
            DType::F6E3M2 => (2, 3, 0x1f),
            DType::F8E8M0 => (0, 127, 0xfe),
            _ => panic!("{dtype} is not a float"),
        };
        Self { mantissa_bits, bias, max_finite, overflow: max_finite + u64::from(!dtype.is_packed()) }
    }
}

/// A format with the low range and the codes of a type that LLVM lacks, and one more exponent bit.
struct Widened<const EXPONENT_BITS: usize, const MANTISSA_BITS: usize, const BIAS: ExpInt>;

impl<const EXPONENT_BITS: usize, const MANTISSA_BITS: usize, const BIAS: ExpInt> Semantics
    for Widened<EXPONENT_BITS, MANTISSA_BITS, BIAS>
{
    const BITS: usize = EXPONENT_BITS + MANTISSA_BITS + 2;
    const EXP_BITS: usize = EXPONENT_BITS + 1;
    const MIN_EXP: ExpInt = 1 - BIAS;
}

fn code<F: Float>(text: &str) -> u64 {
    F::from_str_r(text, Round::NearestTiesToEven).unwrap().value.to_bits() as u64
}

fn fnuz_code<S: Semantics>(text: &str) -> u64 {
    let widened = code::<IeeeFloat<S>>(text);
    match widened & 0xff {
        0 => 0,
        0x80.. => 0x80,
        magnitude => (widened >> 8) << 7 | magnitude,
    }
}

fn saturated_code<S: Semantics>(text: &str) -> u64 {
    let (widened, sign) = (code::<IeeeFloat<S>>(text), 1 << (S::BITS - 2));
    (widened >> 1 & sign) | (widened % (2 * sign)).min(sign - 1)
}

/// The significant digits of a decimal number.
fn digits(text: &str) -> String {
    text.split('e').next().unwrap().replace(['+', '-', '.'], "").trim_matches('0').to_owned()
}

/// Two numbers around this one, with no bound or tie of e8m0 strictly between them and it.
fn bracket(text: &str) -> [Quad; 2] {
    let rounded = |way| Quad::from_str_r(text, way).unwrap().value;
    if text.contains('x') {
        return [Round::TowardNegative, Round::TowardPositive].map(rounded);
    }
    // LLVM's directed rounding misses some long decimals that are exact, so the digits decide.
    let nearest = rounded(Round::NearestTiesToEven);
    if !(-128..128).contains(&nearest.ilogb()) {
        return [nearest; 2];
    }
    match digits(text).cmp(&digits(&format!("{nearest:always_scientific$.800}", always_scientific = 0).to_lowercase()))
    {
        Ordering::Less => [nearest.next_down().value, nearest],
        Ordering::Equal => [nearest; 2],
        Ordering::Greater => [nearest, nearest.next_up().value],
    }
}

fn e8m0_code(text: &str) -> u64 {
    let [low, high] = bracket(text);
    let [one, three] = [1, 3].map(|integer| Quad::from_u128(integer).value);
    if low < one.scalbn(-127) || high > one.scalbn(127) {
        return 0xff;
    }
    (low.ilogb() + 127) as u64 + u64::from(low >= three.scalbn(low.ilogb() - 1))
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
        DType::F8E4M3Fnuz => fnuz_code::<Widened<4, 3, 8>>(text),
        DType::F8E5M2Fnuz => fnuz_code::<Widened<5, 2, 16>>(text),
        DType::F4E2M1 => saturated_code::<Widened<2, 1, 1>>(text),
        DType::F6E2M3 => saturated_code::<Widened<2, 3, 1>>(text),
        DType::F6E3M2 => saturated_code::<Widened<3, 2, 3>>(text),
        DType::F8E8M0 => e8m0_code(text),
        _ => panic!("{dtype} is not a float"),
    }
}

/// The number, if it is an integer that 128 bits hold.
pub fn integer(text: &str) -> Option<i128> {
    let number = Quad::from_str_r(text, Round::NearestTiesToEven).unwrap();
    let integer = number.value.to_i128(128);
    // LLVM calls some long decimals exact that are only very close, so their digits are compared too.
    let has_same_digits = text.contains('x') || digits(text) == digits(&integer.value.to_string());
    (number.status == Status::OK && integer.status == Status::OK && has_same_digits).then_some(integer.value)
}

/// The value of a positive finite code, as a significand and a power of two.
pub fn decode(dtype: DType, code: u64) -> (u64, i32) {
    if dtype == DType::F8E8M0 {
        return (1, code as i32 - 127);
    }
    let format = Format::of(dtype);
    let field = code >> format.mantissa_bits;
    let significand = (code % (1 << format.mantissa_bits)) | u64::from(field > 0) << format.mantissa_bits;
    (significand, field.max(1) as i32 - format.bias - format.mantissa_bits)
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
