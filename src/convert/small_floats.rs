//! Between f32 and the 16-bit floats, by each CPU's own instructions.

use super::lane_map::{ByLanes, LaneMap};
use super::plain::map;
use crate::cpu::unaligned::{Unaligned, elements, slots};
use crate::cpu::{Cpu, LANES, Lanes, Loop, Room, each, each_at};
use crate::scalar::encode::{Adjustment, Ceilings};
use crate::scalar::float::{Bf16, F16, Float};
use crate::scalar::{Rounder, Rules, decode, encode, rounding_runs};
use bytemuck::Pod;
use std::marker::PhantomData;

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

/// A float that is narrower than f32.
pub(crate) trait SmallFloat: Float {
    fn encode(cpu: impl Cpu, lanes: Lanes<u32>) -> Lanes<Self::Code>;
    fn decode<C: Cpu>(cpu: C, lanes: Lanes<Self::Code>) -> Lanes<u32>;
}

impl SmallFloat for F16 {
    #[inline(always)]
    fn encode(cpu: impl Cpu, lanes: Lanes<u32>) -> Lanes<u16> {
        cpu.f32_to_f16(lanes)
    }

    #[inline(always)]
    fn decode<C: Cpu>(cpu: C, lanes: Lanes<u16>) -> Lanes<u32> {
        cpu.f16_to_f32(lanes)
    }
}

impl SmallFloat for Bf16 {
    #[inline(always)]
    fn encode(cpu: impl Cpu, lanes: Lanes<u32>) -> Lanes<u16> {
        cpu.f32_to_bf16(lanes)
    }

    #[inline(always)]
    fn decode<C: Cpu>(_: C, lanes: Lanes<u16>) -> Lanes<u32> {
        each(lanes, decode::decode_bf16)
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
        let mut scaled = each(tile, decode::scaled_f16::<F>);
        if tile.iter().fold(false, |any, &code| any | decode::is_hidden_nan::<F>(code)) {
            scaled = each(scaled, decode::reveal_nan::<F>);
        }
        each(cpu.f16_to_f32(scaled), |bits| (f32::from_bits(bits) * decode::f16_scale::<F>()).to_bits())
    }
}

/// To f32.
pub(crate) type Decode<F> = ByLanes<Decoding<F>>;
/// From f32, by the default rules.
pub(crate) type Encode<F> = ByLanes<Encoding<F>>;
/// From f32 to nearest, with ties away from zero, saturation or canonical NaNs.
pub(crate) type EncodeAdjusted<F> = ByLanes<Encoding<F, true>>;

pub(crate) struct Decoding<F>(PhantomData<F>);

impl<C: Cpu, F: SmallFloat> LaneMap<C> for Decoding<F> {
    type Src = F::Code;
    type Dst = u32;

    #[inline(always)]
    fn convert(cpu: C, codes: Lanes<F::Code>, _: &Rules) -> Lanes<u32> {
        F::decode(cpu, codes)
    }
}

pub(crate) struct Encoding<F, const ADJUSTS: bool = false>(PhantomData<F>);

impl<C: Cpu, F: SmallFloat, const ADJUSTS: bool> LaneMap<C> for Encoding<F, ADJUSTS> {
    type Src = u32;
    type Dst = F::Code;

    #[inline(always)]
    fn convert(cpu: C, lanes: Lanes<u32>, rules: &Rules) -> Lanes<F::Code> {
        let adjustment = Adjustment::new(F::FORMAT, rules);
        F::encode(cpu, if ADJUSTS { each(lanes, |bits| adjustment.apply(bits)) } else { lanes })
    }
}

/// From f32, in any mode.
pub(crate) struct Round<F, R>(PhantomData<(F, R)>);

// SAFETY: the whole lanes and the rest are counted as they are written, with no gap between.
unsafe impl<C: Cpu, F: SmallFloat, R: Rounder> Loop<C> for Round<F, R> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, rules: &Rules, index: u64) -> usize {
        let (ceilings, mut written) = (Ceilings::new::<f32>(rules), 0);
        for (run, mut rounder) in rounding_runs::<f32, R>(src, rules, index) {
            let whole = elements::<Lanes<u32>>(run);
            let slots = &mut slots(&mut dst[written..])[..whole.len()];
            for (&Unaligned(lanes), slot) in whole.iter().zip(&mut *slots) {
                let are_ordinary = lanes.iter().fold(true, |all, &bits| all & encode::is_ordinary::<F>(bits));
                slot.write(Unaligned(if are_ordinary {
                    F::encode(cpu, each_at(lanes, |bits, lane| encode::round_ordinary::<F>(bits, rounder.at(lane))))
                } else {
                    each_at(lanes, |bits, lane| encode::encode::<f32, F>(bits, rounder.at(lane), ceilings))
                }));
                rounder = rounder.at(LANES);
            }
            written += size_of_val(slots);
            let round = |bits, offset| encode::encode::<f32, F>(bits, rounder.at(offset), ceilings);
            written += map(&run[size_of_val(whole)..], &mut dst[written..], round);
        }
        written
    }
}
