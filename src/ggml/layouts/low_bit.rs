//! The types of two bits or fewer, for models that were trained to have so few levels.

#![forbid(unsafe_code)]

use super::fields::{field, scaled, split_bits, widen};
use super::{Q1_0, Q2_0, TQ1_0, TQ2_0};
use crate::cpu::{Lanes, Vectors, inlined, unrolled};
use crate::ggml::decode::{Decode, Values};
use bytemuck::must_cast as cast;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u8x16, u8x32};

impl Decode for TQ1_0 {
    /// A byte is a fraction of 256 whose first five digits in base 3 are codes. The three runs of such bytes hold 160,
    /// 80 and 16 elements.
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        // For each element, the power of 3 that shifts its digit to the top of its byte.
        const POWERS: [Lanes<u8>; 8] = {
            let (mut powers, mut element) = ([[0; 32]; 8], 0);
            while element < 256 {
                let digit = match element {
                    ..160 => element / 32,
                    160..240 => (element - 160) / 16,
                    _ => (element - 240) / 4,
                };
                powers[element / 32][element % 32] = 3u8.pow(digit as u32);
                element += 1;
            }
            powers
        };
        let (d, next) = (widen(cpu, self.d), u8x16::load_array(cpu, self.next_trits));
        let codes = unrolled!(|slab| {
            let bytes = match slab {
                ..5 => u8x32::load_array(cpu, self.first_trits),
                5 | 6 => next.combine(next),
                _ => next.combine(u8x16::load_array(cpu, cast([self.last_trits; 4]))),
            };
            let fractions = bytes * u8x32::load_array(cpu, POWERS[slab]);
            // A true lane is -1.
            (fractions.simd_le(85).to_vector() - fractions.simd_ge(171).to_vector()).cast_unsigned()
        });
        inlined!(|slab: usize| scaled(codes[slab], [d; 2]))
    }
}

impl Decode for TQ2_0 {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let d = widen(cpu, self.d);
        let codes = unrolled!(|slab| field::<2, C>(cpu, &self.pairs[slab / 4], slab % 4) - 1);
        inlined!(|slab: usize| scaled(codes[slab], [d; 2]))
    }
}

impl Decode for Q1_0 {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let d = widen(cpu, self.d);
        inlined!(|slab: usize| scaled(!split_bits(cpu, self.signs[slab]).to_vector().cast_unsigned() | 1, [d; 2]))
    }
}

impl Decode for Q2_0 {
    /// Here a byte holds four elements that are neighbours.
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let (d, shifts) = (widen(cpu, self.d), i32x16::from_fn(cpu, |lane| 2 * lane as i32));
        let values = inlined!(|pairs| {
            let codes = i32x16::splat(cpu, i32::from_le_bytes(pairs)) >> shifts & 3;
            (codes - 1).to_float::<f32x16<C>>() * d
        });
        inlined!(|slab: usize| [values(self.pairs[2 * slab]), values(self.pairs[2 * slab + 1])])
    }
}
