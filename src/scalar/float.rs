//! Each float format as a type, so that its constants fold into the code.

#![forbid(unsafe_code)]

use super::word::Word;
use crate::dtype::FloatFormat;
use std::ops::{Add, Sub};

pub(crate) trait Float {
    const FORMAT: FloatFormat;
    /// A packed format's code has a byte to itself here, whose upper bits are zero.
    type Code: Word;
}

/// A format that the CPU computes in, and that carries other formats' values between stages.
pub(crate) trait Carrier: Float + bytemuck::Pod + Add<Output = Self> + Sub<Output = Self> + PartialOrd {
    #[inline(always)]
    fn from_code(code: Self::Code) -> Self {
        bytemuck::must_cast(code)
    }

    #[inline(always)]
    fn code(self) -> Self::Code {
        bytemuck::must_cast(self)
    }

    #[inline(always)]
    fn power_of_two(exponent: i32) -> Self {
        Self::from_code(Word::of(Self::FORMAT.power_of_two(exponent)))
    }
}

impl Carrier for f32 {}
impl Carrier for f64 {}

pub(crate) enum F16 {}
pub(crate) enum Bf16 {}
pub(crate) enum E4M3Fn {}
pub(crate) enum E5M2 {}
pub(crate) enum E4M3Fnuz {}
pub(crate) enum E5M2Fnuz {}
pub(crate) enum E2M1 {}
pub(crate) enum E2M3 {}
pub(crate) enum E3M2 {}

macro_rules! floats {
    ($($type:ty: $format:ident in $code:ty),+) => {$(
        impl Float for $type {
            const FORMAT: FloatFormat = FloatFormat::$format;
            type Code = $code;
        }
    )+};
}

floats!(f32: F32 in u32, f64: F64 in u64, F16: F16 in u16, Bf16: BF16 in u16);
floats!(E4M3Fn: E4M3FN in u8, E5M2: E5M2 in u8, E4M3Fnuz: E4M3FNUZ in u8, E5M2Fnuz: E5M2FNUZ in u8);
floats!(E2M1: E2M1 in u8, E2M3: E2M3 in u8, E3M2: E3M2 in u8);

pub(crate) const F32_INFINITY: u32 = 0x7f80_0000;
pub(crate) const F32_NAN: u32 = 0x7fc0_0000;
pub(crate) const F32_SIGN: u32 = 0x8000_0000;
pub(crate) const F64_NAN: u64 = 0x7ff8 << 48;

/// The f32 code with the value of a normal code of the narrower `format`.
#[inline(always)]
pub(crate) const fn normal_to_f32(format: FloatFormat, magnitude: u32) -> u32 {
    (magnitude << (23 - format.mantissa_bits)) + ((127 - format.bias) << 23)
}

/// The largest finite value of a format no wider than f32.
#[inline(always)]
pub(crate) const fn largest_of(format: FloatFormat) -> f32 {
    f32::from_bits(normal_to_f32(format, format.max_finite() as u32))
}
