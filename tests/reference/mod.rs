//! Holds the reference of the C tests to `rustc_apfloat`, the port of LLVM's soft floats.

use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, IeeeFloat, Quad, Semantics, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

/// An IEEE 754 float with f32's exponents and `MANTISSA` bits of mantissa.
struct LongRange<const MANTISSA: usize>;

impl<const MANTISSA: usize> Semantics for LongRange<MANTISSA> {
    const BITS: usize = 9 + MANTISSA;
    const EXP_BITS: usize = 8;
}

/// The types that `rustc_apfloat` knows or can stand in for.
/// Quadruple precision holds each of their values exactly.
#[derive(Clone, Copy)]
enum Type {
    Signed(usize),
    Unsigned(usize),
    Float(fn(u64) -> Quad, fn(Quad, Round) -> u64),
    E8M0,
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

    /// A float with no infinity or NaN. Scaled by a power of two, it is the lowest binades of a [`LongRange`].
    fn finite<const BITS: usize, const MANTISSA: usize, const BIAS: i32>() -> Self {
        Self::Float(
            |code| {
                let magnitude = IeeeFloat::<LongRange<MANTISSA>>::from_bits((code % (1 << (BITS - 1))).into());
                let magnitude: Quad = magnitude.convert(&mut false).value;
                (if code >> (BITS - 1) == 0 { magnitude } else { -magnitude }).scalbn(127 - BIAS)
            },
            |value, round| {
                let rounded: IeeeFloat<LongRange<MANTISSA>> =
                    value.scalbn(BIAS - 127).convert_r(round, &mut false).value;
                let magnitude = (rounded.abs().to_bits() as u64).min((1 << (BITS - 1)) - 1);
                if value.is_nan() { 0 } else { u64::from(value.is_negative()) << (BITS - 1) | magnitude }
            },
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
            19 => Self::Signed(4),
            20 => Self::Unsigned(4),
            21 => Self::finite::<4, 1, 1>(),
            22 => Self::finite::<6, 3, 1>(),
            23 => Self::finite::<6, 2, 3>(),
            24 => Self::E8M0,
            _ => return None,
        })
    }

    fn decode(self, code: u64) -> Quad {
        match self {
            Self::Signed(bits) => Quad::from_i128(i128::from(code) << (128 - bits) >> (128 - bits)).value,
            Self::Unsigned(_) => Quad::from_u128(code.into()).value,
            Self::Float(decode, _) => decode(code),
            Self::E8M0 if code == 0xff => Quad::NAN,
            Self::E8M0 => Quad::from_u128(1).value.scalbn(code as i32 - 127),
        }
    }

    fn encode(self, value: Quad, round: Round) -> u64 {
        match self {
            Self::Signed(bits) => value.to_i128_r(bits, round, &mut false).value as u64 & (u64::MAX >> (64 - bits)),
            Self::Unsigned(bits) => value.to_u128_r(bits, round, &mut false).value as u64,
            // `rustc_apfloat` 0.2 forgets the sign of the direction when a value rounds onto e4m3fn's NaN code.
            Self::Float(decode, encode) if value < Quad::ZERO => encode(-decode(encode(-value, -round)), round),
            Self::Float(_, encode) => encode(value, round),
            Self::E8M0 if !(self.decode(0)..=self.decode(0xfe)).contains(&value) => 0xff,
            // The significand rounds to 1 or 2.
            Self::E8M0 => {
                let significand = value.scalbn(-value.ilogb()).round_to_integral(round).value;
                (value.ilogb() + significand.ilogb() + 127) as u64
            }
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
        if [source, target].iter().all(|side| matches!(side, Type::Signed(_) | Type::Unsigned(_))) {
            continue;
        }
        let expected = target.encode(source.decode(input), rounds[rounding as usize - 1]);
        let agrees = result == expected || (target.decode(result).is_nan() && target.decode(expected).is_nan());
        assert!(agrees, "dtype {from} to {to}, rounding {rounding}: {input:#x} gave {result:#x}, not {expected:#x}");
        checked += 1;
    }
    checked
}
