//! From f32 to bf16 by NEON's own instruction.

use crate::convert::small_floats::map_lanes;
use crate::cpu::neon::{NeonBf16, narrow};
use crate::cpu::{Lanes, Loop, Room};
use crate::scalar::Rules;
use bytemuck::must_cast as cast;
use std::arch::aarch64::{float32x4_t, uint16x8_t};

pub(super) struct EncodeBf16;

// SAFETY: `map_lanes` counts what it writes.
unsafe impl Loop<NeonBf16> for EncodeBf16 {
    #[inline(always)]
    fn run(cpu: NeonBf16, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map_lanes(
            cpu.base(),
            src,
            dst,
            #[inline(always)]
            |tile: Lanes<u32>| -> Lanes<u16> {
                let [a, b, c, d] = cast(tile);
                // SAFETY: `cpu` proves the instruction set.
                cast(unsafe { [to_bf16(a), to_bf16(b), to_bf16(c), to_bf16(d)] })
            },
        )
    }
}

/// Under the default FPCR, BFCVTN keeps subnormals and NaN payloads.
#[inline]
#[target_feature(enable = "neon,bf16")]
fn to_bf16(floats: [float32x4_t; 2]) -> uint16x8_t {
    // SAFETY: the instructions touch only the registers named.
    unsafe { narrow!("bfcvtn", floats) }
}
