//! The types with evenly spaced levels and one scale for the whole block.

#![forbid(unsafe_code)]

use super::fields::{
    join_nibbles, scaled, scaled_and_shifted, split_bits, split_nibbles, to_floats, wide_nibbles, widen,
};
use super::{Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q8_1, Q8_K};
use crate::cpu::{Lanes, Vectors, inlined};
use crate::ggml::decode::{Decode, Values};
use crate::ggml::reference::{Fit, Simple};
use crate::ggml::searched::{FoundBlock, Method, Searchable};
use crate::search::{Levels, Multiples, Shape, candidates};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u8x16, u8x32};

impl Decode for Q4_0 {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let (d, [low, high]) = (widen(cpu, self.d), wide_nibbles(cpu, self.nibbles));
        inlined!(|_| [d * (low - 8).to_float::<f32x16<C>>(), d * (high - 8).to_float::<f32x16<C>>()])
    }
}

impl Simple for Q4_0 {
    const FIT: Fit = Fit::SignedPeak { levels: 16 };

    #[inline(always)]
    fn new<C: Vectors>(d: u16, _: u16, codes: u8x32<C>) -> Self {
        Self { d: d.to_le_bytes(), nibbles: join_nibbles(codes) }
    }
}

impl Decode for Q4_1 {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let (d, m, [low, high]) = (widen(cpu, self.d), widen(cpu, self.m), wide_nibbles(cpu, self.nibbles));
        inlined!(|_| [d.mul_add(low.to_float::<f32x16<C>>(), m), d.mul_add(high.to_float::<f32x16<C>>(), m)])
    }
}

impl Simple for Q4_1 {
    const FIT: Fit = Fit::Range { levels: 16 };

    #[inline(always)]
    fn new<C: Vectors>(d: u16, m: u16, codes: u8x32<C>) -> Self {
        Self { d: d.to_le_bytes(), m: m.to_le_bytes(), nibbles: join_nibbles(codes) }
    }
}

impl Decode for Q5_0 {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        inlined!(|_| scaled(five_bit_codes(cpu, self.fifth_bits, self.nibbles) - 16, [widen(cpu, self.d); 2]))
    }
}

impl Simple for Q5_0 {
    const FIT: Fit = Fit::SignedPeak { levels: 32 };

    #[inline(always)]
    fn new<C: Vectors>(d: u16, _: u16, codes: u8x32<C>) -> Self {
        Self { d: d.to_le_bytes(), fifth_bits: fifth_bits(codes), nibbles: join_nibbles(codes & 15) }
    }
}

impl Decode for Q5_1 {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let codes = five_bit_codes(cpu, self.fifth_bits, self.nibbles);
        inlined!(|_| scaled_and_shifted(codes, [widen(cpu, self.d); 2], [widen(cpu, self.m); 2]))
    }
}

impl Simple for Q5_1 {
    const FIT: Fit = Fit::Range { levels: 32 };

    #[inline(always)]
    fn new<C: Vectors>(d: u16, m: u16, codes: u8x32<C>) -> Self {
        let (fifth_bits, nibbles) = (fifth_bits(codes), join_nibbles(codes & 15));
        Self { d: d.to_le_bytes(), m: m.to_le_bytes(), fifth_bits, nibbles }
    }
}

/// With importance, these are searched.
macro_rules! searchable {
    ($($name:ident: $levels:expr, $offsets:expr, $roundings:ident;)+) => {$(
        impl Searchable for $name {
            const SUB_BLOCK: usize = 32;
            const METHOD: Method = Method::LeastSquares(
                Shape { levels: $levels, group: 1, scales: Multiples::ONE, offsets: $offsets },
                candidates::$roundings,
            );

            #[inline(always)]
            fn new<C: Vectors>(cpu: C, found: FoundBlock) -> Self {
                let [d, m] = found.bases();
                Simple::new(d, m, found.codes(cpu, 0))
            }
        }
    )+};
}

searchable! {
    Q4_0: Levels::Even(-8, 7), None, SIGNED_4;
    Q4_1: Levels::Even(0, 15), Some(Multiples::ONE), OFFSET_4;
    Q5_0: Levels::Even(-16, 15), None, SIGNED_5;
    Q5_1: Levels::Even(0, 31), Some(Multiples::ONE), OFFSET_5;
}

impl Decode for Q8_0 {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        inlined!(|_| scaled_bytes(&self.codes, widen(cpu, self.d)))
    }
}

impl Simple for Q8_0 {
    const FIT: Fit = Fit::Magnitude { has_sum: false };

    #[inline(always)]
    fn new<C: Vectors>(d: u16, _: u16, codes: u8x32<C>) -> Self {
        Self { d: d.to_le_bytes(), codes: codes.to_array() }
    }
}

impl Decode for Q8_1 {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        inlined!(|_| scaled_bytes(&self.codes, widen(cpu, self.d)))
    }
}

impl Simple for Q8_1 {
    const FIT: Fit = Fit::Magnitude { has_sum: true };

    #[inline(always)]
    fn new<C: Vectors>(d: u16, sum: u16, codes: u8x32<C>) -> Self {
        Self { d: d.to_le_bytes(), sum: sum.to_le_bytes(), codes: codes.to_array() }
    }
}

impl Decode for Q8_K {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        inlined!(|slab: usize| scaled_bytes(&self.codes[slab], f32x16::splat(cpu, f32::from_le_bytes(self.d))))
    }
}

impl Q8_K {
    /// `sums` has the sum of each 16 codes.
    #[inline(always)]
    pub fn new(d: f32, codes: [Lanes<u8>; 8], sums: [i16; 16]) -> Self {
        Self { d: d.to_le_bytes(), codes, sums: sums.map(i16::to_le_bytes) }
    }
}

#[inline(always)]
fn five_bit_codes<C: Vectors>(cpu: C, fifth_bits: [u8; 4], nibbles: [u8; 16]) -> u8x32<C> {
    split_nibbles(cpu, nibbles) | split_bits(cpu, fifth_bits).to_vector().cast_unsigned() & 16
}

#[inline(always)]
fn fifth_bits<C: Vectors>(codes: u8x32<C>) -> [u8; 4] {
    (codes.cast_signed().simd_gt(15).to_bitmask() as u32).to_le_bytes()
}

/// Bytes are widened fastest straight from memory.
#[inline(always)]
fn scaled_bytes<C: Vectors>(codes: &Lanes<u8>, d: f32x16<C>) -> Values<C> {
    let halves = codes.as_chunks().0;
    [to_floats(u8x16::load_array_ref(d.simd, &halves[0])) * d, to_floats(u8x16::load_array_ref(d.simd, &halves[1])) * d]
}
