//! Loops over the conversions that a CPU may do with instructions of its own.

use super::plain::map;
use crate::cpu::unaligned::{Unaligned, elements, slots};
use crate::cpu::{Cpu, LANES, Lanes, each, each_at};
use crate::cpu::{Loop, Room};
use crate::scalar::encode::{Adjustment, Ceilings};
use crate::scalar::float::{Bf16, F16, Float};
use crate::scalar::rounding_runs;
use crate::scalar::{Rounder, Rounding, Rules, decode, encode};
use bytemuck::{Pod, must_cast as cast};
use std::marker::PhantomData;
use std::ops::Range;

/// Converts the whole tiles of `src`, each given the offset of its first element. `convert` must be
/// `#[inline(always)]`, or the instructions in it become calls.
#[inline(always)]
pub(crate) fn map_whole_lanes<S: Pod, D: Pod>(
    src: &[u8],
    dst: &mut Room,
    mut convert: impl FnMut(Lanes<S>, usize) -> Lanes<D>,
) -> usize {
    let tiles = elements::<Lanes<S>>(src);
    let slots = &mut slots(dst)[..tiles.len()];
    for (number, (tile, slot)) in tiles.iter().zip(&mut *slots).enumerate() {
        slot.write(Unaligned(convert(tile.0, number * LANES)));
    }
    size_of_val(slots)
}

/// Converts all of `src`, by a function that treats every lane alike.
#[inline(always)]
pub(crate) fn map_lanes<S: Pod, D: Pod>(
    cpu: impl Cpu,
    src: &[u8],
    dst: &mut Room,
    convert: impl Fn(Lanes<S>) -> Lanes<D>,
) -> usize {
    let count = src.len() / size_of::<S>();
    let (src, dst) = (&src[..count * size_of::<S>()], &mut dst[..count * size_of::<D>()]);
    map_whole_lanes(
        src,
        dst,
        #[inline(always)]
        |tile, _| convert(tile),
    );
    if !count.is_multiple_of(LANES) {
        // Not masked loads and stores: beside a page that is not mapped in, they take hundreds of nanoseconds.
        let mut tile = [S::zeroed(); LANES];
        cover_end::<S>(
            count,
            #[inline(always)]
            |pieces| {
                for (place, lanes) in pieces {
                    bytemuck::must_cast_slice_mut::<S, u8>(&mut tile)[lanes].copy_from_slice(&src[place]);
                }
                tile = in_vectors(cpu, tile);
            },
        );
        let results = in_vectors(cpu, convert(tile));
        let bytes: &[u8] = bytemuck::must_cast_slice(&results);
        cover_end::<D>(
            count,
            #[inline(always)]
            |pieces| {
                for (place, lanes) in pieces {
                    dst[place].write_copy_of_slice(&bytes[lanes]);
                }
            },
        );
    }
    dst.len()
}

/// Covers the end of `count` elements with one tile, or all of them with two pieces of one, which may overlap. It gives
/// each piece's bytes in the array and in the tile. The latter are constants, so the tile can stay in registers.
#[inline(always)]
fn cover_end<T>(count: usize, mut copy: impl FnMut([(Range<usize>, Range<usize>); 2])) {
    let end = count * size_of::<T>();
    if count >= LANES {
        return copy([(0..0, 0..0), (end - size_of::<Lanes<T>>()..end, 0..size_of::<Lanes<T>>())]);
    }
    macro_rules! try_lengths {
        ($($elements:literal),+) => {$(
            if count >= $elements {
                let length = $elements * size_of::<T>();
                return copy([(0..length, 0..length), (end - length..end, length..2 * length)]);
            }
        )+};
    }
    try_lengths!(16, 8, 4, 2, 1);
}

/// [`Cpu::in_vectors`] for a tile of any type.
#[inline(always)]
fn in_vectors<T: Pod>(cpu: impl Cpu, mut tile: Lanes<T>) -> Lanes<T> {
    for bytes in bytemuck::must_cast_slice_mut::<T, u8>(&mut tile).chunks_mut(64) {
        let mut row = [0u8; 64];
        row[..bytes.len()].copy_from_slice(bytes);
        row = cast(cpu.in_vectors(cast(row)));
        bytes.copy_from_slice(&row[..bytes.len()]);
    }
    tile
}

/// A float that is narrower than f32.
pub(crate) trait SmallFloat: Float {
    fn encode(cpu: impl Cpu, tile: Lanes<u32>) -> Lanes<Self::Code>;
    fn decode<C: Cpu>(cpu: C, tile: Lanes<Self::Code>) -> Lanes<u32>;
}

impl SmallFloat for F16 {
    #[inline(always)]
    fn encode(cpu: impl Cpu, tile: Lanes<u32>) -> Lanes<u16> {
        cpu.f32_to_f16(tile)
    }

    #[inline(always)]
    fn decode<C: Cpu>(cpu: C, tile: Lanes<u16>) -> Lanes<u32> {
        cpu.f16_to_f32(tile)
    }
}

impl SmallFloat for Bf16 {
    #[inline(always)]
    fn encode(cpu: impl Cpu, tile: Lanes<u32>) -> Lanes<u16> {
        cpu.f32_to_bf16(tile)
    }

    #[inline(always)]
    fn decode<C: Cpu>(_: C, tile: Lanes<u16>) -> Lanes<u32> {
        each(tile, decode::decode_bf16)
    }
}

impl<F: Float<Code = u8>> SmallFloat for F {
    #[inline(always)]
    fn encode(cpu: impl Cpu, tile: Lanes<u32>) -> Lanes<u8> {
        cpu.pack_bytes(each(tile, |bits| encode::encode_nearest::<F>(bits).into()))
    }

    #[inline(always)]
    fn decode<C: Cpu>(cpu: C, tile: Lanes<u8>) -> Lanes<u32> {
        // The CPU's f16 instruction normalises the subnormals, where it has one and that serves the format.
        if !(C::WIDENS_F16 && decode::fits_f16::<F>()) {
            return each(tile, decode::decode::<F>);
        }
        let mut scaled = in_vectors(cpu, each(tile, decode::scaled_f16::<F>));
        if tile.iter().fold(false, |any, &code| any | decode::is_hidden_nan::<F>(code)) {
            scaled = each(scaled, decode::reveal_nan::<F>);
        }
        each(cpu.f16_to_f32(scaled), |bits| (f32::from_bits(bits) * decode::f16_scale::<F>()).to_bits())
    }
}

/// To f32.
pub(crate) struct Decode<F>(PhantomData<F>);

// SAFETY: `map_lanes` counts what it writes.
unsafe impl<C: Cpu, F: SmallFloat> Loop<C> for Decode<F> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map_lanes(
            cpu,
            src,
            dst,
            #[inline(always)]
            |tile| F::decode(cpu, tile),
        )
    }
}

/// From f32, by the default rules.
pub(crate) struct Encode<F>(PhantomData<F>);

// SAFETY: `map_lanes` counts what it writes.
unsafe impl<C: Cpu, F: SmallFloat> Loop<C> for Encode<F> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map_lanes(
            cpu,
            src,
            dst,
            #[inline(always)]
            |tile| F::encode(cpu, tile),
        )
    }
}

/// From f32 to nearest, with ties away from zero, saturation or canonical NaNs.
pub(crate) struct EncodeAdjusted<F>(PhantomData<F>);

// SAFETY: `map_lanes` counts what it writes.
unsafe impl<C: Cpu, F: SmallFloat> Loop<C> for EncodeAdjusted<F> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, rules: &Rules, _: u64) -> usize {
        let ties_away = rules.rounding == Rounding::NearestAway;
        let adjustment = Adjustment::new(F::FORMAT, ties_away, rules.saturate, rules.canonical_nan);
        map_lanes(
            cpu,
            src,
            dst,
            #[inline(always)]
            |tile| F::encode(cpu, each(tile, |bits| adjustment.apply(bits))),
        )
    }
}

/// From f32, in any mode.
pub(crate) struct Round<F, R>(PhantomData<(F, R)>);

// SAFETY: the two maps count what they write, with no gap between.
unsafe impl<C: Cpu, F: SmallFloat, R: Rounder> Loop<C> for Round<F, R> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, rules: &Rules, index: u64) -> usize {
        let (ceilings, mut written) = (Ceilings::new::<f32>(rules.rounding, rules.saturate), 0);
        for (run, mut rounder) in rounding_runs::<f32, R>(src, rules, index) {
            let (tiles, rest) = run.split_at(run.len() - run.len() % size_of::<Lanes<u32>>());
            written += map_whole_lanes(
                tiles,
                &mut dst[written..],
                #[inline(always)]
                |tile, _| {
                    let first = rounder;
                    rounder = rounder.at(LANES);
                    // Floats of 8 bits or fewer have so short a range that real data seldom stays within it.
                    let is_wide = F::FORMAT.bits() > 8;
                    if is_wide && tile.iter().fold(true, |all, &bits| all & encode::is_ordinary::<F>(bits)) {
                        F::encode(cpu, each_at(tile, |bits, lane| encode::round_ordinary::<F>(bits, first.at(lane))))
                    } else {
                        each_at(tile, |bits, lane| encode::encode::<f32, F>(bits, first.at(lane), ceilings))
                    }
                },
            );
            let round = |bits, offset| encode::encode::<f32, F>(bits, rounder.at(offset), ceilings);
            written += map(rest, &mut dst[written..], round);
        }
        written
    }
}
