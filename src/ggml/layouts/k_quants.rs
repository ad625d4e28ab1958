//! The K-quants. Each 16 or 32 elements have a small integer that multiplies `d`, and may have one for `dmin`.

#![forbid(unsafe_code)]

use super::fields::{
    field, in_each_byte, join_fields, join_nibbles, scaled, scaled_and_shifted, split_nibbles, to_floats, widen,
};
use super::{Half, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K};
use crate::cpu::{Lanes, Vectors, each_at, inlined, unrolled};
use crate::ggml::decode::{Decode, Values};
use crate::ggml::searched::{FoundBlock, Method, Searchable};
use crate::search::{Levels, Multiples, Shape, candidates};
use bytemuck::must_cast as cast;
use fearless_simd::prelude::*;
use fearless_simd::u8x16;

impl Decode for Q2_K {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let (scales, mins) = split_nibbles(cpu, self.scales_and_mins).split();
        let scales = to_floats(scales) * widen(cpu, self.d);
        let offsets = to_floats(mins) * -widen(cpu, self.dmin);
        let codes = unrolled!(|slab| field::<2, C>(cpu, &self.pairs[slab / 4], slab % 4));
        inlined!(|slab: usize| scaled_and_shifted(codes[slab], of_slab(&scales, slab), of_slab(&offsets, slab)))
    }
}

impl Searchable for Q2_K {
    const SUB_BLOCK: usize = 16;
    const METHOD: Method = Method::LeastSquares(with_mins(3, 16, 15.0), candidates::OFFSET_2);

    #[inline(always)]
    fn new<C: Vectors>(cpu: C, found: FoundBlock) -> Self {
        let ([d, dmin], [scales, offsets]) = (found.bases().map(u16::to_le_bytes), found.multiples::<16>());
        let mins = u8x16::splat(cpu, 0) - u8x16::load_array(cpu, offsets);
        let scales_and_mins = join_nibbles(u8x16::load_array(cpu, scales).combine(mins));
        Self { scales_and_mins, pairs: runs::<2, 2, C>(cpu, found, 0), d, dmin }
    }
}

impl Decode for Q3_K {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let ([first, second], pairs): ([u32; 2], u32) = (cast(self.scale_nibbles), cast(self.scale_pairs));
        let scales = each_at([first, second, first >> 4, second >> 4], |nibbles, quarter| {
            nibbles & in_each_byte(15) | (pairs >> (2 * quarter) & in_each_byte(3)) << 4
        });
        let scales = to_floats(u8x16::load_array(cpu, cast(scales)) - 32) * widen(cpu, self.d);
        let codes = unrolled!(|slab| {
            (field::<2, C>(cpu, &self.pairs[slab / 4], slab % 4) | field::<1, C>(cpu, &self.third_bits, slab) << 2) - 4
        });
        inlined!(|slab: usize| scaled(codes[slab], of_slab(&scales, slab)))
    }
}

impl Searchable for Q3_K {
    const SUB_BLOCK: usize = 16;
    const METHOD: Method = Method::LeastSquares(signed(4, 32.0), candidates::SIGNED_3);

    #[inline(always)]
    fn new<C: Vectors>(cpu: C, found: FoundBlock) -> Self {
        let scales: [u32; 4] = cast((u8x16::load_array(cpu, found.multiples()[0]) + 32).to_array());
        let nibbles = [0, 1].map(|half| scales[half] & in_each_byte(15) | (scales[half + 2] & in_each_byte(15)) << 4);
        let pairs = (0..4).fold(0, |pairs, quarter| pairs | (scales[quarter] >> 4 & in_each_byte(3)) << (2 * quarter));
        Self {
            third_bits: runs::<1, 1, C>(cpu, found, 2)[0],
            pairs: runs::<2, 2, C>(cpu, found, 0),
            scale_nibbles: cast(nibbles),
            scale_pairs: cast::<u32, _>(pairs),
            d: found.bases()[0].to_le_bytes(),
        }
    }
}

impl Decode for Q4_K {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let [scales, offsets] = six_bit_factors(cpu, self.scales_and_mins, self.d, self.dmin);
        let codes = unrolled!(|slab| field::<4, C>(cpu, &self.nibbles[slab / 2], slab % 2));
        inlined!(|slab: usize| scaled_and_shifted(codes[slab], [scales[slab]; 2], [offsets[slab]; 2]))
    }
}

impl Searchable for Q4_K {
    const SUB_BLOCK: usize = 32;
    const METHOD: Method = Method::LeastSquares(with_mins(15, 8, 63.0), candidates::OFFSET_4);

    #[inline(always)]
    fn new<C: Vectors>(cpu: C, found: FoundBlock) -> Self {
        let [d, dmin] = found.bases().map(u16::to_le_bytes);
        Self { d, dmin, scales_and_mins: pack_six_bits(found), nibbles: runs::<4, 4, C>(cpu, found, 0) }
    }
}

impl Decode for Q5_K {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let [scales, offsets] = six_bit_factors(cpu, self.scales_and_mins, self.d, self.dmin);
        let codes = unrolled!(|slab| {
            field::<4, C>(cpu, &self.nibbles[slab / 2], slab % 2) | field::<1, C>(cpu, &self.fifth_bits, slab) << 4
        });
        inlined!(|slab: usize| scaled_and_shifted(codes[slab], [scales[slab]; 2], [offsets[slab]; 2]))
    }
}

impl Searchable for Q5_K {
    const SUB_BLOCK: usize = 32;
    const METHOD: Method = Method::LeastSquares(with_mins(31, 8, 63.0), candidates::OFFSET_5);

    #[inline(always)]
    fn new<C: Vectors>(cpu: C, found: FoundBlock) -> Self {
        let ([d, dmin], [fifth_bits]) = (found.bases().map(u16::to_le_bytes), runs::<1, 1, C>(cpu, found, 4));
        Self { d, dmin, scales_and_mins: pack_six_bits(found), fifth_bits, nibbles: runs::<4, 4, C>(cpu, found, 0) }
    }
}

impl Decode for Q6_K {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let scales = to_floats(self.scales.simd_into(cpu)) * widen(cpu, self.d);
        let codes = unrolled!(|slab| {
            let (run, place) = (slab / 4, slab % 4);
            let low = field::<4, C>(cpu, &self.nibbles[run][place % 2], place / 2);
            (low | field::<2, C>(cpu, &self.pairs[run], place) << 4) - 32
        });
        inlined!(|slab: usize| scaled(codes[slab], of_slab(&scales, slab)))
    }
}

impl Searchable for Q6_K {
    const SUB_BLOCK: usize = 16;
    const METHOD: Method = Method::LeastSquares(signed(32, 128.0), candidates::SIGNED_6);

    #[inline(always)]
    fn new<C: Vectors>(cpu: C, found: FoundBlock) -> Self {
        let nibbles = inlined!(|first: usize| join_fields::<4, C>(
            cpu,
            inlined!(|stretch: usize| found.codes(cpu, first + 2 * stretch))
        ));
        Self {
            nibbles: [[nibbles(0), nibbles(1)], [nibbles(4), nibbles(5)]],
            pairs: runs::<2, 2, C>(cpu, found, 4),
            scales: found.multiples()[0],
            d: found.bases()[0].to_le_bytes(),
        }
    }
}

/// Sixteen sub-blocks whose levels and scales each run from minus a limit to one below it.
const fn signed(levels: i16, scales: f32) -> Shape {
    Shape {
        levels: Levels::Even(-levels, levels - 1),
        group: 16,
        scales: Multiples(-scales, scales - 1.0),
        offsets: None,
    }
}

/// Sub-blocks whose levels, scales and mins each run from 0 to a limit. A min is subtracted.
const fn with_mins(levels: i16, group: usize, factors: f32) -> Shape {
    Shape {
        levels: Levels::Even(0, levels),
        group,
        scales: Multiples(0.0, factors),
        offsets: Some(Multiples(-factors, 0.0)),
    }
}

/// The runs that hold `BITS` bits of every code, from bit `first` up.
#[inline(always)]
fn runs<const BITS: usize, const RUNS: usize, C: Vectors>(cpu: C, found: FoundBlock, first: u32) -> [Lanes<u8>; RUNS] {
    let stretch = inlined!(|run: usize, stretch: usize| found.codes(cpu, run * (8 / BITS) + stretch) >> first);
    each_at([(); RUNS], inlined!(|(), run| join_fields::<BITS, C>(cpu, inlined!(|number| stretch(run, number)))))
}

/// The inverse of the unpacking in [`six_bit_factors`].
#[inline(always)]
fn pack_six_bits(found: FoundBlock) -> [[u8; 4]; 3] {
    let [scales, offsets] = found.multiples::<8>();
    let (scales, mins): ([u32; 2], [u32; 2]) = (cast(scales), cast(offsets.map(u8::wrapping_neg)));
    let first = |[low, high]: [u32; 2]| low | (high & in_each_byte(0x30)) << 2;
    cast([first(scales), first(mins), scales[1] & in_each_byte(15) | (mins[1] & in_each_byte(15)) << 4])
}

#[inline(always)]
fn of_slab(factors: &[f32; 16], slab: usize) -> [f32; 2] {
    [factors[2 * slab], factors[2 * slab + 1]]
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
