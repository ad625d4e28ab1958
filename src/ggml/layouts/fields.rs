//! Taking bit fields out of bytes, putting them in, and scaling them.

#![forbid(unsafe_code)]

use super::Half;
use crate::cpu::{Lanes, Vectors};
use crate::ggml::decode::Values;
use crate::scalar::decode::decode;
use crate::scalar::float::F16;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i8x16, i32x16, mask8x32, u8x16, u8x32, u16x8, u16x16};

/// The value, in every lane.
#[inline(always)]
pub(super) fn widen<C: Vectors>(cpu: C, half: Half) -> f32x16<C> {
    match C::WIDENS_F16 {
        true => cpu.widen_f16(u16x16::splat(cpu, u16::from_le_bytes(half))),
        false => f32x16::splat(cpu, f32::from_bits(decode::<F16>(u16::from_le_bytes(half)))),
    }
}

/// Takes the bytes as signed.
#[inline(always)]
pub(super) fn to_floats<C: Vectors>(bytes: u8x16<C>) -> f32x16<C> {
    bytes.simd.widen_i8(bytes.bitcast::<i8x16<C>>()).to_float()
}

/// Takes the codes as signed. Each half has its own scale.
#[inline(always)]
pub(super) fn scaled<C: Vectors>(codes: u8x32<C>, [first, second]: [impl SimdInto<f32x16<C>, C>; 2]) -> Values<C> {
    let (cpu, (low, high)) = (codes.simd, codes.split());
    [to_floats(low) * first.simd_into(cpu), to_floats(high) * second.simd_into(cpu)]
}

/// The products are exact, so each value is rounded once whether or not the CPU fuses the addition.
#[inline(always)]
pub(super) fn scaled_and_shifted<C: Vectors, F: SimdInto<f32x16<C>, C> + Copy>(
    codes: u8x32<C>,
    scales: [F; 2],
    offsets: [F; 2],
) -> Values<C> {
    let (low, high) = codes.split();
    [to_floats(low).mul_add(scales[0], offsets[0]), to_floats(high).mul_add(scales[1], offsets[1])]
}

/// The entries of `table` at `indices`, which are below 16.
#[inline(always)]
pub(super) fn look_up<C: Vectors>(table: [i8; 16], indices: u8x32<C>) -> u8x32<C> {
    u8x32::block_splat(i8x16::simd_from(indices.simd, table).bitcast()).swizzle_dyn_within_blocks(indices)
}

/// The stretch with this number in a run of `BITS`-bit fields.
#[inline(always)]
pub(super) fn field<const BITS: usize, C: Vectors>(cpu: C, run: &Lanes<u8>, number: usize) -> u8x32<C> {
    u8x32::load_array_ref(cpu, run) >> (BITS * number) as u32 & ((1 << BITS) - 1)
}

/// The run of `BITS`-bit fields whose stretches are the lowest bits of what `stretch` gives for their numbers.
#[inline(always)]
pub(super) fn join_fields<const BITS: usize, C: Vectors>(cpu: C, stretch: impl Fn(usize) -> u8x32<C>) -> Lanes<u8> {
    let mut run = u16x16::splat(cpu, 0);
    for number in 0..8 / BITS {
        run |= (stretch(number) & ((1 << BITS) - 1)).bitcast::<u16x16<C>>() << (BITS * number) as u32;
    }
    run.to_bytes().to_array()
}

#[inline(always)]
pub(super) fn split_nibbles<C: Vectors>(cpu: C, run: [u8; 16]) -> u8x32<C> {
    let run = u8x16::simd_from(cpu, run);
    run.combine(run >> 4) & 15
}

/// As [`split_nibbles`], in wide lanes. Widening the run once, before it is split, saves shuffles.
#[inline(always)]
pub(super) fn wide_nibbles<C: Vectors>(cpu: C, run: [u8; 16]) -> [i32x16<C>; 2] {
    let run = cpu.widen_u8(run.simd_into(cpu));
    [run & 15, run >> 4]
}

/// The codes are below 16.
#[inline(always)]
pub(super) fn join_nibbles<C: Vectors>(codes: u8x32<C>) -> [u8; 16] {
    let (low, high) = codes.split();
    (low | (high.bitcast::<u16x8<C>>() << 4).bitcast::<u8x16<C>>()).to_array()
}

/// A lane for each bit, the lowest first.
#[inline(always)]
pub(super) fn split_bits<C: Vectors>(cpu: C, bits: [u8; 4]) -> mask8x32<C> {
    mask8x32::from_bitmask(cpu, u32::from_le_bytes(bits).into())
}

pub(super) const fn in_each_byte(byte: u8) -> u32 {
    u32::from_ne_bytes([byte; 4])
}
