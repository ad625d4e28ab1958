//! Explicit vectors: those of `fearless_simd`, and the few operations that it lacks.
//!
//! Loops use vectors of a fixed length, such as `f32x16`, which is one, two or four registers. So their sums have one
//! order on every CPU. Three operations of `fearless_simd` differ between CPUs: `mul_add` is fused only where
//! [`Vectors::HAS_FMA`] says so, `min` and `max` of floats differ for NaN and for zeros of unlike sign, and `to_int`
//! differs out of range.

#![forbid(unsafe_code)]

use super::lanes::each;
use super::paths::InstructionSet;
use crate::scalar::float::F16;
use crate::scalar::scale::WHOLE;
use crate::scalar::{decode, encode};
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, i8x16, i8x32, i8x64, i16x16, i16x32, i32x8, i32x16, u8x16, u16x16};

/// Builds an array of eight by repeating the expression. Unlike in a loop, each index is sure to be a constant.
macro_rules! unrolled {
    (|$index:ident| $item:expr) => { unrolled!($index, $item, 0 1 2 3 4 5 6 7) };
    ($index:ident, $item:expr, $($number:literal)+) => { [$({ let $index: usize = $number; $item }),+] };
}

/// A closure that is sure to be inlined, and so compiled with its caller's instruction set.
macro_rules! inlined {
    ($($closure:tt)+) => { std::convert::identity(#[inline(always)] move $($closure)+) };
}

/// Compiles its body with the instruction set of `$cpu`, within a function that is not inlined into a kernel.
macro_rules! vectorized {
    ($cpu:expr, $body:expr) => {
        $cpu.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}

pub(crate) use {inlined, unrolled, vectorized};

pub(crate) trait Vectors: Simd + InstructionSet {
    const HAS_FMA: bool = false;
    /// Whether `widen_f16` is an instruction.
    const WIDENS_F16: bool = false;
    /// Whether a swizzle of bytes is an instruction.
    const SHUFFLES_BYTES: bool = false;

    #[inline(always)]
    fn widen_f16(self, codes: u16x16<Self>) -> f32x16<Self> {
        f32x16::from_bits(each(codes.to_array(), decode::decode::<F16>).simd_into(self))
    }

    /// Rounds to nearest-even.
    #[inline(always)]
    fn narrow_to_f16(self, values: f32x16<Self>) -> u16x16<Self> {
        each(values.to_bits().to_array(), encode::encode_nearest::<F16>).simd_into(self)
    }

    /// Rounds to nearest-even. Between 2<sup>22</sup> and 2<sup>23</sup> in magnitude, the result is only sure to be
    /// beyond 2<sup>21</sup>, with the right sign. Larger magnitudes and NaNs give any result.
    #[inline(always)]
    fn round_to_i32(self, values: f32x16<Self>) -> i32x16<Self> {
        (values + WHOLE).bitcast::<i32x16<Self>>() - WHOLE.to_bits().cast_signed()
    }

    /// Narrows with saturation, which keeps each sign.
    #[inline(always)]
    fn pack_i8(self, [low, high]: [i32x16<Self>; 2]) -> i8x32<Self> {
        let (low, high) = low.saturating_narrow(high).split();
        low.saturating_narrow(high)
    }

    #[inline(always)]
    fn widen_i8(self, bytes: i8x16<Self>) -> i32x16<Self> {
        self.widen_i16(bytes.combine(bytes).widen().0)
    }

    #[inline(always)]
    fn widen_u8(self, bytes: u8x16<Self>) -> i32x16<Self> {
        self.widen_u16(bytes.combine(bytes).widen().0)
    }

    #[inline(always)]
    fn widen_i16(self, shorts: i16x16<Self>) -> i32x16<Self> {
        shorts.combine(shorts).widen().0
    }

    #[inline(always)]
    fn widen_u16(self, shorts: u16x16<Self>) -> i32x16<Self> {
        shorts.combine(shorts).widen().0.cast_signed()
    }

    /// `a * b / 32768`, rounded with ties up. They are not both -32768.
    #[inline(always)]
    fn multiply_fractions(self, a: i16x32<Self>, b: i16x32<Self>) -> i16x32<Self> {
        let (low, high) = self.widening_mul_i16x32(a, b);
        ((low + 0x4000) >> 15).saturating_narrow((high + 0x4000) >> 15)
    }

    /// Narrows with saturation, maps each byte by itself, and widens again. `map` may get them in any order.
    #[inline(always)]
    fn through_bytes(self, [a, b]: [i16x32<Self>; 2], map: impl Fn(i8x64<Self>) -> i8x64<Self>) -> [i16x32<Self>; 2] {
        map(a.saturating_narrow(b)).widen().into()
    }

    #[inline(always)]
    fn transpose(self, rows: [f32x8<Self>; 8]) -> [f32x8<Self>; 8] {
        let zip = inlined!(|rows: [f32x8<Self>; 8]| {
            unrolled!(|row| match row % 2 {
                0 => rows[row / 2].zip_low(rows[row / 2 + 4]),
                _ => rows[row / 2].zip_high(rows[row / 2 + 4]),
            })
        });
        zip(zip(zip(rows)))
    }

    /// The largest lane of each of eight vectors. Reducing them together takes a third of the instructions.
    #[inline(always)]
    fn largest_of_each(self, [a, b, c, d, e, f, g, h]: [i32x8<Self>; 8]) -> i32x8<Self> {
        #[inline(always)]
        fn pair<S: Simd>(a: i32x8<S>, b: i32x8<S>) -> i32x8<S> {
            a.unzip_low(b).max(a.unzip_high(b))
        }
        pair(pair(pair(a, b), pair(c, d)), pair(pair(e, f), pair(g, h)))
    }
}
