//! Each type's block, field by field: what its bytes mean, and for the simple types how they are made.
//!
//! A *run* of n bytes with k-bit fields holds 8 / k stretches of n elements, the first in the lowest bits.

#![allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "they are named as the types are")]

use super::decode::{Decode, Filled, Values, scale};
use super::encode::{Encode, Fit};
use crate::cpu::{Cpu, Lanes, each, each_at};
use bytemuck::must_cast as cast;

/// A little-endian f16.
type Half = [u8; 2];

macro_rules! blocks {
    ($($name:ident { $($field:ident: $type:ty),+ })+) => {$(
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub(super) struct $name { $($field: $type),+ }

        const _: () = assert!(align_of::<$name>() == 1);
        // SAFETY: the fields are bytes, with no padding between them.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl bytemuck::Pod for $name {}
    )+};
}

blocks! {
    Q4_0 { d: Half, nibbles: [u8; 16] }
    Q4_1 { d: Half, m: Half, nibbles: [u8; 16] }
    Q5_0 { d: Half, fifth_bits: [u8; 4], nibbles: [u8; 16] }
    Q5_1 { d: Half, m: Half, fifth_bits: [u8; 4], nibbles: [u8; 16] }
    Q8_0 { d: Half, codes: Lanes<u8> }
    Q2_K { scales_and_mins: [u8; 16], pairs: [Lanes<u8>; 2], d: Half, dmin: Half }
    Q3_K { third_bits: Lanes<u8>, pairs: [Lanes<u8>; 2], scale_nibbles: [u8; 8], scale_pairs: [u8; 4], d: Half }
    Q4_K { d: Half, dmin: Half, scales_and_mins: [[u8; 4]; 3], nibbles: [Lanes<u8>; 4] }
    Q5_K { d: Half, dmin: Half, scales_and_mins: [[u8; 4]; 3], fifth_bits: Lanes<u8>, nibbles: [Lanes<u8>; 4] }
    Q6_K { nibbles: [[Lanes<u8>; 2]; 2], pairs: [Lanes<u8>; 2], scales: [u8; 16], d: Half }
    IQ4_NL { d: Half, nibbles: [u8; 16] }
    MXFP4 { exponent: u8, nibbles: [u8; 16] }
}

impl Decode for Q4_0 {
    #[inline(always)]
    fn decode<C: Cpu>(&self, cpu: C, values: Values<C>) -> Filled {
        values.scaled(&[less(split_nibbles(self.nibbles), 8)], &[widen(cpu, self.d)])
    }
}

impl Encode for Q4_0 {
    const FIT: Fit = Fit::SignedPeak { levels: 16 };

    #[inline(always)]
    fn assemble(_: impl Cpu, d: u16, _: u16, codes: Lanes<u8>) -> Self {
        Self { d: d.to_le_bytes(), nibbles: join_nibbles(codes) }
    }
}

impl Decode for Q4_1 {
    #[inline(always)]
    fn decode<C: Cpu>(&self, cpu: C, values: Values<C>) -> Filled {
        values.scaled_and_shifted(&[split_nibbles(self.nibbles)], &[widen(cpu, self.d)], &[widen(cpu, self.m)])
    }
}

impl Encode for Q4_1 {
    const FIT: Fit = Fit::Range { levels: 16 };

    #[inline(always)]
    fn assemble(_: impl Cpu, d: u16, m: u16, codes: Lanes<u8>) -> Self {
        Self { d: d.to_le_bytes(), m: m.to_le_bytes(), nibbles: join_nibbles(codes) }
    }
}

impl Decode for Q5_0 {
    #[inline(always)]
    fn decode<C: Cpu>(&self, cpu: C, values: Values<C>) -> Filled {
        values.scaled(&[less(five_bit_codes(cpu, self.fifth_bits, self.nibbles), 16)], &[widen(cpu, self.d)])
    }
}

impl Encode for Q5_0 {
    const FIT: Fit = Fit::SignedPeak { levels: 32 };

    #[inline(always)]
    fn assemble(cpu: impl Cpu, d: u16, _: u16, codes: Lanes<u8>) -> Self {
        Self {
            d: d.to_le_bytes(),
            fifth_bits: fifth_bits(cpu, codes),
            nibbles: join_nibbles(each(codes, |code| code & 15)),
        }
    }
}

impl Decode for Q5_1 {
    #[inline(always)]
    fn decode<C: Cpu>(&self, cpu: C, values: Values<C>) -> Filled {
        let codes = five_bit_codes(cpu, self.fifth_bits, self.nibbles);
        values.scaled_and_shifted(&[codes], &[widen(cpu, self.d)], &[widen(cpu, self.m)])
    }
}

impl Encode for Q5_1 {
    const FIT: Fit = Fit::Range { levels: 32 };

    #[inline(always)]
    fn assemble(cpu: impl Cpu, d: u16, m: u16, codes: Lanes<u8>) -> Self {
        Self {
            d: d.to_le_bytes(),
            m: m.to_le_bytes(),
            fifth_bits: fifth_bits(cpu, codes),
            nibbles: join_nibbles(each(codes, |code| code & 15)),
        }
    }
}

impl Decode for Q8_0 {
    #[inline(always)]
    fn decode<C: Cpu>(&self, cpu: C, values: Values<C>) -> Filled {
        values.scaled(&[self.codes], &[widen(cpu, self.d)])
    }
}

impl Encode for Q8_0 {
    const FIT: Fit = Fit::Magnitude;

    #[inline(always)]
    fn assemble(_: impl Cpu, d: u16, _: u16, codes: Lanes<u8>) -> Self {
        Self { d: d.to_le_bytes(), codes }
    }
}

impl Decode for IQ4_NL {
    #[inline(always)]
    fn decode<C: Cpu>(&self, cpu: C, values: Values<C>) -> Filled {
        const LEVELS: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];
        values.scaled(&[cpu.look_up(cast(LEVELS), split_nibbles(self.nibbles))], &[widen(cpu, self.d)])
    }
}

impl Decode for MXFP4 {
    #[inline(always)]
    fn decode<C: Cpu>(&self, cpu: C, values: Values<C>) -> Filled {
        // Twice e2m1's values are integers, and half of every scale is a finite f32.
        const DOUBLED: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];
        let exponent = u32::from(self.exponent);
        let half_scale = f32::from_bits(if exponent < 2 { (exponent + 1) << 21 } else { (exponent - 1) << 23 });
        values.scaled(&[cpu.look_up(cast(DOUBLED), split_nibbles(self.nibbles))], &[half_scale])
    }
}

impl Decode for Q2_K {
    const TILES: usize = 8;

    #[inline(always)]
    fn decode<C: Cpu>(&self, cpu: C, values: Values<C>) -> Filled {
        let [scales, mins] = cast(split_nibbles(self.scales_and_mins));
        let (scales, offsets) = (scale::<16>(scales, widen(cpu, self.d)), scale(mins, -widen(cpu, self.dmin)));
        let codes = unrolled!(|tile| field::<2>(self.pairs[tile / 4], tile % 4));
        values.scaled_and_shifted(&codes, &scales, &offsets)
    }
}

impl Decode for Q3_K {
    const TILES: usize = 8;

    #[inline(always)]
    fn decode<C: Cpu>(&self, cpu: C, values: Values<C>) -> Filled {
        let ([first, second], pairs): ([u32; 2], u32) = (cast(self.scale_nibbles), cast(self.scale_pairs));
        let scales = each_at([first, second, first >> 4, second >> 4], |nibbles, quarter| {
            nibbles & in_each_byte(15) | (pairs >> (2 * quarter) & in_each_byte(3)) << 4
        });
        let codes = unrolled!(|tile| {
            less(stack::<2>(field::<2>(self.pairs[tile / 4], tile % 4), field::<1>(self.third_bits, tile)), 4)
        });
        values.scaled(&codes, &scale(less::<16>(cast(scales), 32), widen(cpu, self.d)))
    }
}

impl Decode for Q4_K {
    const TILES: usize = 8;

    #[inline(always)]
    fn decode<C: Cpu>(&self, cpu: C, values: Values<C>) -> Filled {
        let [scales, mins] = six_bit_factors(self.scales_and_mins);
        let codes = unrolled!(|tile| field::<4>(self.nibbles[tile / 2], tile % 2));
        values.scaled_and_shifted(&codes, &scale(scales, widen(cpu, self.d)), &scale(mins, -widen(cpu, self.dmin)))
    }
}

impl Decode for Q5_K {
    const TILES: usize = 8;

    #[inline(always)]
    fn decode<C: Cpu>(&self, cpu: C, values: Values<C>) -> Filled {
        let [scales, mins] = six_bit_factors(self.scales_and_mins);
        let codes = unrolled!(|tile| stack::<4>(
            field::<4>(self.nibbles[tile / 2], tile % 2),
            field::<1>(self.fifth_bits, tile)
        ));
        values.scaled_and_shifted(&codes, &scale(scales, widen(cpu, self.d)), &scale(mins, -widen(cpu, self.dmin)))
    }
}

impl Decode for Q6_K {
    const TILES: usize = 8;

    #[inline(always)]
    fn decode<C: Cpu>(&self, cpu: C, values: Values<C>) -> Filled {
        let codes = unrolled!(|tile| {
            let (run, place) = (tile / 4, tile % 4);
            less(
                stack::<4>(field::<4>(self.nibbles[run][place % 2], place / 2), field::<2>(self.pairs[run], place)),
                32,
            )
        });
        values.scaled(&codes, &scale(self.scales, widen(cpu, self.d)))
    }
}

/// Unpacks the scales and the mins of Q4_K and Q5_K.
#[inline(always)]
fn six_bit_factors(packed: [[u8; 4]; 3]) -> [[u8; 8]; 2] {
    let [scales, mins, nibbles]: [u32; 3] = cast(packed);
    let unpack = |first: u32, nibbles: u32| {
        [first & in_each_byte(63), nibbles & in_each_byte(15) | first >> 2 & in_each_byte(0x30)]
    };
    cast([unpack(scales, nibbles), unpack(mins, nibbles >> 4)])
}

#[inline(always)]
fn widen(cpu: impl Cpu, half: Half) -> f32 {
    f32::from_bits(cpu.one_f16_to_f32(u16::from_le_bytes(half)))
}

const fn in_each_byte(byte: u8) -> u32 {
    u32::from_ne_bytes([byte; 4])
}

/// The stretch with this number in a run of `BITS`-bit fields.
#[inline(always)]
fn field<const BITS: usize>(run: Lanes<u8>, number: usize) -> Lanes<u8> {
    each(run, |byte| byte >> (BITS * number) & ((1 << BITS) - 1))
}

/// Puts `upper` above the `BITS` bits of `lower`.
#[inline(always)]
fn stack<const BITS: usize>(lower: Lanes<u8>, upper: Lanes<u8>) -> Lanes<u8> {
    each_at(lower, |bits, lane| bits | upper[lane] << BITS)
}

#[inline(always)]
fn less<const N: usize>(codes: [u8; N], zero_point: u8) -> [u8; N] {
    each(codes, |code| code.wrapping_sub(zero_point))
}

#[inline(always)]
fn split_nibbles(run: [u8; 16]) -> Lanes<u8> {
    cast([each(run, |byte| byte & 15), each(run, |byte| byte >> 4)])
}

#[inline(always)]
fn join_nibbles(nibbles: Lanes<u8>) -> [u8; 16] {
    let [low, high]: [[u8; 16]; 2] = cast(nibbles);
    each_at(low, |nibble, lane| nibble | high[lane] << 4)
}

#[inline(always)]
fn five_bit_codes(cpu: impl Cpu, fifth_bits: [u8; 4], nibbles: [u8; 16]) -> Lanes<u8> {
    let spread = cpu.look_up(cast([fifth_bits; 4]), std::array::from_fn(|lane| lane as u8 / 8));
    each_at(split_nibbles(nibbles), |nibble, lane| nibble | if spread[lane] & 1 << (lane % 8) == 0 { 0 } else { 16 })
}

#[inline(always)]
fn fifth_bits(cpu: impl Cpu, codes: Lanes<u8>) -> [u8; 4] {
    cpu.top_bits(each(codes, |code| code << 3)).to_le_bytes()
}
