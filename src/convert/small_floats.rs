//! Between f32 and the 16-bit floats, by each CPU's own instructions, and from f32 to any small float in any mode.

use super::lane_map::{ByLanes, LaneMap};
use super::plain::map;
use crate::cpu::unaligned::{Unaligned, elements, slots};
use crate::cpu::{Cpu, LANES, Lanes, Loop, Room, each, each_at};
use crate::scalar::encode::{Adjustment, Ceilings};
use crate::scalar::float::{Bf16, F16, Float};
use crate::scalar::{Rounder, Rules, decode, encode, rounding_runs};
use std::marker::PhantomData;

/// A float of 16 bits.
pub(crate) trait HalfFloat: Float<Code = u16> {
    fn encode(cpu: impl Cpu, lanes: Lanes<u32>) -> Lanes<u16>;
    fn decode(cpu: impl Cpu, lanes: Lanes<u16>) -> Lanes<u32>;
}

impl HalfFloat for F16 {
    #[inline(always)]
    fn encode(cpu: impl Cpu, lanes: Lanes<u32>) -> Lanes<u16> {
        cpu.f32_to_f16(lanes)
    }

    #[inline(always)]
    fn decode(cpu: impl Cpu, lanes: Lanes<u16>) -> Lanes<u32> {
        cpu.f16_to_f32(lanes)
    }
}

impl HalfFloat for Bf16 {
    #[inline(always)]
    fn encode(cpu: impl Cpu, lanes: Lanes<u32>) -> Lanes<u16> {
        cpu.f32_to_bf16(lanes)
    }

    #[inline(always)]
    fn decode(_: impl Cpu, lanes: Lanes<u16>) -> Lanes<u32> {
        each(lanes, decode::decode_bf16)
    }
}

/// To f32.
pub(crate) type Decode<F> = ByLanes<Decoding<F>>;
/// From f32, by the default rules.
pub(crate) type Encode<F> = ByLanes<Encoding<F>>;
/// From f32 to nearest, with ties away from zero, saturation or canonical NaNs.
pub(crate) type EncodeAdjusted<F> = ByLanes<Encoding<F, true>>;

pub(crate) struct Decoding<F>(PhantomData<F>);

impl<C: Cpu, F: HalfFloat> LaneMap<C> for Decoding<F> {
    type Src = u16;
    type Dst = u32;

    #[inline(always)]
    fn convert(cpu: C, codes: Lanes<u16>, _: &Rules) -> Lanes<u32> {
        F::decode(cpu, codes)
    }
}

pub(crate) struct Encoding<F, const ADJUSTS: bool = false>(PhantomData<F>);

impl<C: Cpu, F: HalfFloat, const ADJUSTS: bool> LaneMap<C> for Encoding<F, ADJUSTS> {
    type Src = u32;
    type Dst = u16;

    #[inline(always)]
    fn convert(cpu: C, lanes: Lanes<u32>, rules: &Rules) -> Lanes<u16> {
        let adjustment = Adjustment::new(F::FORMAT, rules);
        F::encode(cpu, if ADJUSTS { each(lanes, |bits| adjustment.apply(bits)) } else { lanes })
    }
}

/// From f32, in any mode.
pub(crate) struct Round<F, R>(PhantomData<(F, R)>);

// SAFETY: the whole lanes and the rest are counted as they are written, with no gap between.
unsafe impl<C: Cpu, F: Float, R: Rounder> Loop<C> for Round<F, R> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, rules: &Rules, index: u64) -> usize {
        let (ceilings, mut written) = (Ceilings::new::<f32>(rules), 0);
        for (run, mut rounder) in rounding_runs::<f32, R>(src, rules, index) {
            let whole = elements::<Lanes<u32>>(run);
            let slots = &mut slots(&mut dst[written..])[..whole.len()];
            for (&Unaligned(lanes), slot) in whole.iter().zip(&mut *slots) {
                // Narrower floats have so short a range that real data seldom stays within it.
                let are_ordinary = F::FORMAT.bits() == 16
                    && lanes.iter().fold(true, |all, &bits| all & encode::is_ordinary::<F>(bits));
                slot.write(Unaligned(if are_ordinary {
                    let exact = each_at(lanes, |bits, lane| encode::round_ordinary::<F>(bits, rounder.at(lane)));
                    let is_bf16 = F::FORMAT.bias == Bf16::FORMAT.bias;
                    bytemuck::cast(if is_bf16 { cpu.f32_to_bf16(exact) } else { cpu.f32_to_f16(exact) })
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
