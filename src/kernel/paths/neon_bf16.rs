//! NEON with its bf16 conversion: Armv8.6, Neoverse V1, Apple M2 and later.

use super::neon::{Neon, narrow};
use crate::dtype::DType;
use crate::kernel::cpu::{Extension, Tile};
use crate::kernel::entry::{Kernel, Loop, Room, define_cpu};
use crate::kernel::stage::Stage;
use crate::kernel::tiles::map_tiles;
use crate::scalar::Rules;
use bytemuck::must_cast as cast;
use std::arch::aarch64::{float32x4_t, uint16x8_t};

define_cpu!(NeonBf16, is_aarch64_feature_detected: "neon", "bf16");

// SAFETY: its features include those of the base.
unsafe impl Extension for NeonBf16 {
    type Base = Neon;

    fn own_kernel(self, stage: Stage) -> Option<Kernel> {
        (stage == Stage::Encode(DType::BF16)).then(|| Kernel::new::<Self, EncodeBf16>(self))
    }
}

struct EncodeBf16;

// SAFETY: `map_tiles` counts what it writes.
unsafe impl Loop<NeonBf16> for EncodeBf16 {
    #[inline(always)]
    fn run(cpu: NeonBf16, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map_tiles(
            cpu.base(),
            src,
            dst,
            #[inline(always)]
            |tile: Tile<u32>| -> Tile<u16> {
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
