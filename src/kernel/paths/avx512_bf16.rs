//! AVX-512 with its bf16 conversion: Cooper Lake, Zen 4 and later.

use super::avx512::Avx512;
use crate::dtype::DType;
use crate::kernel::cpu::{Cpu, Extension, Tile};
use crate::kernel::entry::{Kernel, Loop, Room, define_cpu};
use crate::kernel::stage::Stage;
use crate::kernel::tiles::map_tiles;
use crate::scalar::Rules;
use bytemuck::must_cast as cast;
use std::arch::x86_64::*;

define_cpu!(Avx512Bf16, is_x86_feature_detected: "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "avx512bf16");

// SAFETY: its features include those of the base.
unsafe impl Extension for Avx512Bf16 {
    type Base = Avx512;

    fn own_kernel(self, stage: Stage) -> Option<Kernel> {
        (stage == Stage::Encode(DType::BF16)).then(|| Kernel::new::<Self, EncodeBf16>(self))
    }
}

struct EncodeBf16;

// SAFETY: `map_tiles` counts what it writes.
unsafe impl Loop<Avx512Bf16> for EncodeBf16 {
    #[inline(always)]
    fn run(cpu: Avx512Bf16, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map_tiles(
            cpu.base(),
            src,
            dst,
            #[inline(always)]
            |tile: Tile<u32>| {
                const SUBNORMAL: i32 = 1 << 5;
                let [a, b] = cast(tile);
                // SAFETY: `cpu` proves the instruction set.
                unsafe {
                    // The instruction flushes subnormals to zero, whatever MXCSR says.
                    if _mm512_fpclass_ps_mask::<SUBNORMAL>(a) | _mm512_fpclass_ps_mask::<SUBNORMAL>(b) != 0 {
                        return cpu.base().f32_to_bf16(tile);
                    }
                    // Not the form that takes two vectors: Bochs gets that wrong, so no test could run it.
                    std::mem::transmute::<[__m256bh; 2], Tile<u16>>([_mm512_cvtneps_pbh(a), _mm512_cvtneps_pbh(b)])
                }
            },
        )
    }
}
