//! From f32 to bf16 by NEON's own instruction.

use crate::convert::lane_map::LaneMap;
use crate::cpu::Lanes;
use crate::cpu::neon::{NeonBf16, narrow};
use crate::scalar::Rules;
use bytemuck::must_cast as cast;
use std::arch::aarch64::{float32x4_t, uint16x8_t};

pub(super) struct EncodeBf16;

impl LaneMap<NeonBf16> for EncodeBf16 {
    type Src = u32;
    type Dst = u16;

    #[inline(always)]
    fn convert(_: NeonBf16, lanes: Lanes<u32>, _: &Rules) -> Lanes<u16> {
        let [a, b, c, d] = cast(lanes);
        // SAFETY: the first argument proves the instruction set.
        cast(unsafe { [to_bf16(a), to_bf16(b), to_bf16(c), to_bf16(d)] })
    }
}

/// Under the default FPCR, BFCVTN keeps subnormals and NaN payloads.
#[inline]
#[target_feature(enable = "neon,bf16")]
fn to_bf16(floats: [float32x4_t; 2]) -> uint16x8_t {
    // SAFETY: the instructions touch only the registers named.
    unsafe { narrow!("bfcvtn", floats) }
}
