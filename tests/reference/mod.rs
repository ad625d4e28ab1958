//! Holds the reference of the C tests to `rustc_apfloat`, the port of LLVM's soft floats.

use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

/// The types that `rustc_apfloat` knows. Quadruple precision holds each of their values exactly.
#[derive(Clone, Copy)]
enum Type {
    Signed(usize),
    Unsigned(usize),
    Float(fn(u64) -> Quad, fn(Quad, Round) -> u64),
}

impl Type {
    fn float<F: FloatConvert<Quad>>() -> Self
    where
        Quad: FloatConvert<F>,
    {
        Self::Float(
            |code| F::from_bits(code.into()).convert(&mut false).value,
            |value, round| F::to_bits(value.convert_r(round, &mut false).value) as u64,
        )
    }

    /// From a `dtb_dtype`.
    fn numbered(dtype: u64) -> Option<Self> {
        Some(match dtype {
            2..=5 => Self::Signed(8 << (dtype - 2)),
            6..=9 => Self::Unsigned(8 << (dtype - 6)),
            10 => Self::float::<Half>(),
            11 => Self::float::<BFloat>(),
            12 => Self::float::<Single>(),
            13 => Self::float::<Double>(),
            14 => Self::float::<Float8E4M3FN>(),
            15 => Self::float::<Float8E5M2>(),
            _ => return None,
        })
    }

    fn decode(self, code: u64) -> Quad {
        match self {
            Self::Signed(bits) => Quad::from_i128(i128::from(code) << (128 - bits) >> (128 - bits)).value,
            Self::Unsigned(_) => Quad::from_u128(code.into()).value,
            Self::Float(decode, _) => decode(code),
        }
    }

    fn encode(self, value: Quad, round: Round) -> u64 {
        match self {
            Self::Signed(bits) => value.to_i128_r(bits, round, &mut false).value as u64 & (u64::MAX >> (64 - bits)),
            Self::Unsigned(bits) => value.to_u128_r(bits, round, &mut false).value as u64,
            // `rustc_apfloat` 0.2 forgets the sign of the direction when a value rounds onto e4m3fn's NaN code.
            Self::Float(decode, encode) if value.is_negative() => encode(-decode(encode(-value, -round)), round),
            Self::Float(_, encode) => encode(value, round),
        }
    }
}

/// Checks the records that `print_reference` wrote, and gives the number that `rustc_apfloat` has an opinion on.
pub fn check(printed: &[u8]) -> usize {
    use Round::*;
    let rounds = [NearestTiesToEven, NearestTiesToAway, TowardZero, TowardPositive, TowardNegative];
    let mut checked = 0;
    for record in printed.chunks_exact(size_of::<[u64; 5]>()) {
        let [from, to, rounding, input, result]: [u64; 5] = bytemuck::pod_read_unaligned(record);
        let (Some(source), Some(target), 1..) = (Type::numbered(from), Type::numbered(to), rounding) else { continue };
        if !matches!((source, target), (Type::Float(..), _) | (_, Type::Float(..))) {
            continue;
        }
        let expected = target.encode(source.decode(input), rounds[rounding as usize - 1]);
        let agrees = result == expected || (target.decode(result).is_nan() && target.decode(expected).is_nan());
        assert!(agrees, "dtype {from} to {to}, rounding {rounding}: {input:#x} gave {result:#x}, not {expected:#x}");
        checked += 1;
    }
    checked
}
