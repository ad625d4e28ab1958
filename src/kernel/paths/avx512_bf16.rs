//! AVX-512 with its bf16 conversion: Cooper Lake, Zen 4 and later.

use super::avx512::Avx512;
use crate::dtype::DType;
use crate::kernel::cpu::{Cpu, Extension, Tile};
use crate::kernel::entry::{Kernel, Loop, Room, define_cpu};
use crate::kernel::stage::Stage;
use crate::kernel::tiles::{Encode, map_tiles, map_whole_tiles};
use crate::kernel::unaligned::elements;
use crate::scalar::Rules;
use crate::scalar::float::Bf16;
use bytemuck::must_cast as cast;
use std::arch::x86_64::*;
use std::mem::transmute;

define_cpu!(Avx512Bf16, is_x86_feature_detected: "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "avx512bf16");

// SAFETY: its features include those of the base.
unsafe impl Extension for Avx512Bf16 {
    type Base = Avx512;

    fn own_kernel(self, stage: Stage) -> Option<Kernel> {
        match stage {
            Stage::Encode(DType::BF16) => Some(Kernel::new::<Self, EncodeBf16>(self)),
            Stage::Encode(DType::F16) => Some(Kernel::new::<Self, EncodeF16>(self)),
            _ => None,
        }
    }
}

/// The instruction flushes subnormals to zero, whatever MXCSR says. Testing each tile for them costs more than the
/// conversion, so this looks only where a strip has a zero among its results.
struct EncodeBf16;

// SAFETY: each map counts what it writes, with no gap between, and a strip that is done again keeps its length.
unsafe impl Loop<Avx512Bf16> for EncodeBf16 {
    #[inline(always)]
    fn run(cpu: Avx512Bf16, src: &[u8], dst: &mut Room, rules: &Rules, _: u64) -> usize {
        const STRIP_BYTES: usize = 16 * size_of::<Tile<f32>>();
        let mut written = 0;
        for strip in src.chunks(STRIP_BYTES) {
            let room = &mut dst[written..];
            // SAFETY: `cpu` proves the instruction set.
            let is_right = strip.len().is_multiple_of(size_of::<Tile<f32>>()) && unsafe { try_strip(strip, room) };
            written += if is_right { strip.len() / 2 } else { Encode::<Bf16>::run(cpu.base(), strip, room, rules, 0) };
        }
        written
    }
}

/// Converts whole tiles, and tells whether they were free of subnormals.
#[inline]
#[target_feature(enable = "avx512bw,avx512dq,avx512bf16")]
fn try_strip(src: &[u8], dst: &mut Room) -> bool {
    const SUBNORMAL: i32 = 1 << 5;
    let mut least = _mm512_set1_epi16(-1);
    map_whole_tiles(
        src,
        dst,
        #[inline(always)]
        |tile: Tile<f32>, _| -> Tile<u16> {
            let [low, high] = cast(tile);
            let codes = narrow_pair(high, low);
            // Doubling drops the sign.
            least = _mm512_min_epu16(least, _mm512_add_epi16(codes, codes));
            cast(codes)
        },
    );
    if _mm512_testn_epi16_mask(least, least) == 0 {
        return true;
    }
    let mut subnormals = 0;
    for floats in elements::<__m512>(src) {
        subnormals |= _mm512_fpclass_ps_mask::<SUBNORMAL>(floats.0);
    }
    subnormals == 0
}

/// VCVTNE2PS2BF16. Bochs runs it wrongly, so the build for Bochs has the manual's definition in its place: the second
/// operand gives the lower half of the result.
#[inline]
#[target_feature(enable = "avx512f,avx512bf16")]
fn narrow_pair(first: __m512, second: __m512) -> __m512i {
    // SAFETY: any 64 bytes are a vector.
    unsafe {
        if cfg!(model_vcvtne2ps2bf16) {
            transmute::<[__m256bh; 2], __m512i>([_mm512_cvtneps_pbh(second), _mm512_cvtneps_pbh(first)])
        } else {
            transmute::<__m512bh, __m512i>(_mm512_cvtne2ps_pbh(first, second))
        }
    }
}

/// Most CPUs on this path are AMD's, where narrowing straight into memory takes a third longer than into a register.
struct EncodeF16;

// SAFETY: `map_tiles` counts what it writes.
unsafe impl Loop<Avx512Bf16> for EncodeF16 {
    #[inline(always)]
    fn run(cpu: Avx512Bf16, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map_tiles(
            cpu.base(),
            src,
            dst,
            #[inline(always)]
            |tile| cpu.base().f32_to_f16_suppressed(tile),
        )
    }
}
