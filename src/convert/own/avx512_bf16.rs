//! From f32 to bf16 by AVX-512's own instruction.

use crate::convert::small_floats::Encode;
use crate::cpu::avx512::Avx512Bf16;
use crate::cpu::unaligned::{Unaligned, elements, slots};
use crate::cpu::{Lanes, Loop, Room};
use crate::scalar::Rules;
use crate::scalar::float::Bf16;
use std::arch::x86_64::*;
use std::mem::transmute;

/// The instruction flushes subnormals to zero, whatever MXCSR says. Testing each vector for them costs more than the
/// conversion, so this looks only where a strip has a zero among its results.
pub(super) struct EncodeBf16;

// SAFETY: it counts each strip once that is written, with no gap between.
unsafe impl Loop<Avx512Bf16> for EncodeBf16 {
    #[inline(always)]
    fn run(cpu: Avx512Bf16, src: &[u8], dst: &mut Room, rules: &Rules, _: u64) -> usize {
        const STRIP_BYTES: usize = 16 * size_of::<Lanes<f32>>();
        let mut written = 0;
        for strip in src.chunks(STRIP_BYTES) {
            let room = &mut dst[written..];
            // SAFETY: `cpu` proves the instruction set.
            let is_right = strip.len().is_multiple_of(size_of::<Lanes<f32>>()) && unsafe { try_strip(strip, room) };
            written += if is_right { strip.len() / 2 } else { Encode::<Bf16>::run(cpu.base(), strip, room, rules, 0) };
        }
        written
    }
}

/// Converts whole pairs of vectors, and tells whether they were free of subnormals.
#[inline]
#[target_feature(enable = "avx512bw,avx512dq,avx512bf16")]
fn try_strip(src: &[u8], dst: &mut Room) -> bool {
    let mut least = _mm512_set1_epi16(-1);
    let pairs = elements::<[__m512; 2]>(src);
    for (&Unaligned([low, high]), slot) in pairs.iter().zip(&mut slots(dst)[..pairs.len()]) {
        let codes = narrow_pair(high, low);
        // Doubling drops the sign.
        least = _mm512_min_epu16(least, _mm512_add_epi16(codes, codes));
        slot.write(Unaligned(codes));
    }
    if _mm512_testn_epi16_mask(least, least) == 0 {
        return true;
    }
    // By the bits, because VFPCLASS takes a subnormal for zero where MXCSR says so.
    let mut tiny = [_mm512_setzero_si512(); 2];
    for &Unaligned(pair) in elements::<[__m512i; 2]>(src) {
        for (tiny, bits) in tiny.iter_mut().zip(pair) {
            let has_no_exponent = _mm512_testn_epi32_mask(bits, _mm512_set1_epi32(0x7f80_0000));
            *tiny = _mm512_mask_or_epi32(*tiny, has_no_exponent, *tiny, bits);
        }
    }
    _mm512_test_epi32_mask(_mm512_or_si512(tiny[0], tiny[1]), _mm512_set1_epi32(0x7f_ffff)) == 0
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
