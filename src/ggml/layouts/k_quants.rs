//! The K-quants. Each 16 or 32 elements have a small integer that multiplies `d`, and may have one for `dmin`.

#![forbid(unsafe_code)]

use super::fields::{field, in_each_byte, scaled, scaled_and_shifted, split_nibbles, to_floats, widen};
use super::{Half, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K};
use crate::cpu::{Vectors, each_at, inlined, unrolled};
use crate::ggml::decode::{Decode, Values};
use bytemuck::must_cast as cast;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u8x16};

impl Decode for Q2_K {
    #[inline(always)]
    fn tiles<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let (scales, mins) = split_nibbles(cpu, self.scales_and_mins).split();
        let scales = by_tile(to_floats(scales) * widen(cpu, self.d));
        let offsets = by_tile(to_floats(mins) * -widen(cpu, self.dmin));
        let codes = unrolled!(|tile| field::<2, C>(cpu, &self.pairs[tile / 4], tile % 4));
        inlined!(|tile: usize| scaled_and_shifted(codes[tile], scales[tile], offsets[tile]))
    }
}

impl Decode for Q3_K {
    #[inline(always)]
    fn tiles<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let ([first, second], pairs): ([u32; 2], u32) = (cast(self.scale_nibbles), cast(self.scale_pairs));
        let scales = each_at([first, second, first >> 4, second >> 4], |nibbles, quarter| {
            nibbles & in_each_byte(15) | (pairs >> (2 * quarter) & in_each_byte(3)) << 4
        });
        let scales = by_tile(to_floats(u8x16::load_array(cpu, cast(scales)) - 32) * widen(cpu, self.d));
        let codes = unrolled!(|tile| {
            (field::<2, C>(cpu, &self.pairs[tile / 4], tile % 4) | field::<1, C>(cpu, &self.third_bits, tile) << 2) - 4
        });
        inlined!(|tile: usize| scaled(codes[tile], scales[tile]))
    }
}

impl Decode for Q4_K {
    #[inline(always)]
    fn tiles<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let [scales, offsets] = six_bit_factors(cpu, self.scales_and_mins, self.d, self.dmin);
        let codes = unrolled!(|tile| field::<4, C>(cpu, &self.nibbles[tile / 2], tile % 2));
        inlined!(|tile: usize| scaled_and_shifted(codes[tile], [scales[tile]; 2], [offsets[tile]; 2]))
    }
}

impl Decode for Q5_K {
    #[inline(always)]
    fn tiles<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let [scales, offsets] = six_bit_factors(cpu, self.scales_and_mins, self.d, self.dmin);
        let codes = unrolled!(|tile| {
            field::<4, C>(cpu, &self.nibbles[tile / 2], tile % 2) | field::<1, C>(cpu, &self.fifth_bits, tile) << 4
        });
        inlined!(|tile: usize| scaled_and_shifted(codes[tile], [scales[tile]; 2], [offsets[tile]; 2]))
    }
}

impl Decode for Q6_K {
    #[inline(always)]
    fn tiles<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let scales = by_tile(to_floats(self.scales.simd_into(cpu)) * widen(cpu, self.d));
        let codes = unrolled!(|tile| {
            let (run, place) = (tile / 4, tile % 4);
            let low = field::<4, C>(cpu, &self.nibbles[run][place % 2], place / 2);
            (low | field::<2, C>(cpu, &self.pairs[run], place) << 4) - 32
        });
        inlined!(|tile: usize| scaled(codes[tile], scales[tile]))
    }
}

#[inline(always)]
fn by_tile<C: Vectors>(factors: f32x16<C>) -> [[f32; 2]; 8] {
    cast(factors.to_array())
}

/// The scales and the offsets of Q4_K and Q5_K.
#[inline(always)]
fn six_bit_factors<C: Vectors>(cpu: C, packed: [[u8; 4]; 3], d: Half, dmin: Half) -> [[f32; 8]; 2] {
    let [scales, mins, nibbles]: [u32; 3] = cast(packed);
    let unpack = |first: u32, nibbles: u32| {
        [first & in_each_byte(63), nibbles & in_each_byte(15) | first >> 2 & in_each_byte(0x30)]
    };
    let factors = u8x16::load_array(cpu, cast([unpack(scales, nibbles), unpack(mins, nibbles >> 4)]));
    cast((to_floats(factors) * widen(cpu, d).split().0.combine(-widen(cpu, dmin).split().0)).to_array())
}
