//! Loops over the conversions that a CPU may do with instructions of its own.

use super::cpu::{Cpu, Loop, Rules, Space, TILE, Tile, each, each_at};
use super::lanes::{map, rounding_runs};
use super::unaligned::{Unaligned, elements, slots};
use crate::scalar::encode::{Adjustment, Ceilings};
use crate::scalar::float::{Bf16, F16, Float};
use crate::scalar::{Rounder, Rounding, decode, encode};
use bytemuck::Pod;
use std::marker::PhantomData;

/// `convert` must be `#[inline(always)]`, or the instructions in it become calls.
#[inline(always)]
pub(super) fn map_tiles<S: Pod, D: Pod>(
    cpu: impl Cpu,
    src: &[u8],
    dst: &mut Space,
    mut convert: impl FnMut(Tile<S>) -> Tile<D>,
) -> usize {
    let count = src.len() / size_of::<S>();
    let (src, dst) = (&src[..count * size_of::<S>()], &mut dst[..count * size_of::<D>()]);
    let tiles = elements::<Tile<S>>(src);
    for (tile, slot) in tiles.iter().zip(slots(dst)) {
        slot.write(Unaligned(convert(tile.0)));
    }
    if !count.is_multiple_of(TILE) {
        let rest = convert(cpu.load_part(&src[size_of_val(tiles)..]));
        cpu.store_part(rest, &mut dst[tiles.len() * size_of::<Tile<D>>()..]);
    }
    dst.len()
}

/// A float that is narrower than f32.
pub(super) trait SmallFloat: Float {
    fn encode(cpu: impl Cpu, tile: Tile<u32>) -> Tile<Self::Code>;
    fn decode<C: Cpu>(cpu: C, tile: Tile<Self::Code>) -> Tile<u32>;
}

impl SmallFloat for F16 {
    #[inline(always)]
    fn encode(cpu: impl Cpu, tile: Tile<u32>) -> Tile<u16> {
        cpu.f32_to_f16(tile)
    }

    #[inline(always)]
    fn decode<C: Cpu>(cpu: C, tile: Tile<u16>) -> Tile<u32> {
        cpu.f16_to_f32(tile)
    }
}

impl SmallFloat for Bf16 {
    #[inline(always)]
    fn encode(cpu: impl Cpu, tile: Tile<u32>) -> Tile<u16> {
        cpu.f32_to_bf16(tile)
    }

    #[inline(always)]
    fn decode<C: Cpu>(_: C, tile: Tile<u16>) -> Tile<u32> {
        each(tile, decode::decode_bf16)
    }
}

impl<F: Float<Code = u8>> SmallFloat for F {
    #[inline(always)]
    fn encode(cpu: impl Cpu, tile: Tile<u32>) -> Tile<u8> {
        cpu.pack_bytes(each(tile, |bits| encode::encode_nearest::<F>(bits).into()))
    }

    #[inline(always)]
    fn decode<C: Cpu>(cpu: C, tile: Tile<u8>) -> Tile<u32> {
        if !(C::WIDENS_F16 && decode::fits_f16::<F>()) {
            return each(tile, decode::decode::<F>);
        }
        let mut scaled = each(tile, decode::scaled_f16::<F>);
        if tile.iter().fold(false, |any, &code| any | decode::is_hidden_nan::<F>(code)) {
            scaled = each(scaled, decode::reveal_nan::<F>);
        }
        each(cpu.f16_to_f32(scaled), |bits| (f32::from_bits(bits) * decode::f16_scale::<F>()).to_bits())
    }
}

/// To f32.
pub(super) struct Decode<F>(PhantomData<F>);

impl<C: Cpu, F: SmallFloat> Loop<C> for Decode<F> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Space, _: &Rules, _: u64) -> usize {
        map_tiles(
            cpu,
            src,
            dst,
            #[inline(always)]
            |tile| F::decode(cpu, tile),
        )
    }
}

/// From f32, by the default rules.
pub(super) struct Encode<F>(PhantomData<F>);

impl<C: Cpu, F: SmallFloat> Loop<C> for Encode<F> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Space, _: &Rules, _: u64) -> usize {
        map_tiles(
            cpu,
            src,
            dst,
            #[inline(always)]
            |tile| F::encode(cpu, tile),
        )
    }
}

/// From f32 to nearest, with ties away from zero, saturation or canonical NaNs.
pub(super) struct EncodeAdjusted<F>(PhantomData<F>);

impl<C: Cpu, F: SmallFloat> Loop<C> for EncodeAdjusted<F> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Space, rules: &Rules, _: u64) -> usize {
        let ties_away = rules.rounding == Rounding::NearestAway;
        let adjustment = Adjustment::new(F::FORMAT, ties_away, rules.saturate, rules.canonical_nan);
        map_tiles(
            cpu,
            src,
            dst,
            #[inline(always)]
            |tile| F::encode(cpu, each(tile, |bits| adjustment.apply(bits))),
        )
    }
}

/// From f32, in any mode.
pub(super) struct Round<F, R>(PhantomData<(F, R)>);

impl<C: Cpu, F: SmallFloat, R: Rounder> Loop<C> for Round<F, R> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Space, rules: &Rules, index: u64) -> usize {
        let (ceilings, mut written) = (Ceilings::new::<f32>(rules.rounding, rules.saturate), 0);
        for (run, mut rounder) in rounding_runs::<f32, R>(src, rules, index) {
            let (tiles, rest) = run.split_at(run.len() - run.len() % size_of::<Tile<u32>>());
            written += map_tiles(
                cpu,
                tiles,
                &mut dst[written..],
                #[inline(always)]
                |tile| {
                    let first = rounder;
                    rounder = rounder.at(TILE);
                    // The 8-bit floats have so short a range that real data seldom stays within it.
                    let is_wide = F::FORMAT.bits() > 8;
                    if is_wide && tile.iter().fold(true, |all, &bits| all & encode::is_ordinary::<F>(bits)) {
                        F::encode(cpu, each_at(tile, |bits, lane| encode::round_ordinary::<F>(bits, first.at(lane))))
                    } else {
                        each_at(tile, |bits, lane| encode::encode::<f32, F>(bits, first.at(lane), ceilings))
                    }
                },
            );
            // Apart, because the lanes of a partial tile need not follow the elements.
            let round = |bits, offset| encode::encode::<f32, F>(bits, rounder.at(offset), ceilings);
            written += map(rest, &mut dst[written..], round);
        }
        written
    }
}
