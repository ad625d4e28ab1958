//! AVX2 with F16C and FMA: Haswell, Zen and later.

use crate::kernel::cpu::{Cpu, Tile, each};
use crate::kernel::entry::define_cpu;
use bytemuck::must_cast as cast;
use std::arch::asm;
use std::arch::x86_64::*;

define_cpu!(Avx2, is_x86_feature_detected: "avx2", "f16c", "fma");

impl Cpu for Avx2 {
    const WIDENS_F16: bool = true;
    const HAS_FMA: bool = true;
    const SHUFFLES_BYTES: bool = true;
    const CONVERTS_WIDE: bool = false;

    #[inline(always)]
    fn f32_to_f16(self, tile: Tile<u32>) -> Tile<u16> {
        let [a, b, c, d] = cast(tile);
        // SAFETY: `self` proves the instruction set.
        cast(unsafe { [round_to_f16(a), round_to_f16(b), round_to_f16(c), round_to_f16(d)] })
    }

    #[inline(always)]
    fn f16_to_f32(self, tile: Tile<u16>) -> Tile<u32> {
        let [a, b, c, d] = cast(tile);
        // SAFETY: as above.
        cast(unsafe { [_mm256_cvtph_ps(a), _mm256_cvtph_ps(b), _mm256_cvtph_ps(c), _mm256_cvtph_ps(d)] })
    }

    #[inline(always)]
    fn shuffle_bytes(self, bytes: __m128i, picks: __m128i) -> __m128i {
        // SAFETY: as above.
        unsafe { _mm_shuffle_epi8(bytes, picks) }
    }

    #[inline(always)]
    fn one_f16_to_f32(self, code: u16) -> u32 {
        let value: f32;
        // The compiler would insert the code into a register that is in use, and so wait for whatever wrote that.
        // SAFETY: as above, and the instructions touch only the registers named.
        unsafe {
            asm!(
                "vmovd {value}, {code:e}",
                "vcvtph2ps {value}, {value}",
                value = lateout(xmm_reg) value,
                code = in(reg) u32::from(code),
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        value.to_bits()
    }

    #[inline(always)]
    fn f32_to_bf16(self, tile: Tile<u32>) -> Tile<u16> {
        let [a, b, c, d] = cast(tile);
        // SAFETY: as above.
        unsafe {
            if self.has_nan(cast(tile)) {
                return cast([round_to_bf16(cut_nans(a), cut_nans(b)), round_to_bf16(cut_nans(c), cut_nans(d))]);
            }
            cast([round_to_bf16(a, b), round_to_bf16(c, d)])
        }
    }

    #[inline(always)]
    fn pack_bytes(self, tile: Tile<u32>) -> Tile<u8> {
        let [a, b, c, d] = cast(tile);
        // SAFETY: as above.
        cast(unsafe {
            let by_quarter = _mm256_packus_epi16(_mm256_packus_epi32(a, b), _mm256_packus_epi32(c, d));
            _mm256_permutevar8x32_epi32(by_quarter, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
        })
    }

    #[inline(always)]
    fn join_bytes(self, low: Tile<u8>, high: Tile<u8>) -> Tile<u16> {
        // SAFETY: as above.
        cast(unsafe { join_bytes(cast(low), cast(high)) })
    }

    #[inline(always)]
    fn has_nan(self, tile: Tile<f32>) -> bool {
        let [a, b, c, d] = cast(tile);
        // SAFETY: as above.
        unsafe {
            _mm256_movemask_ps(_mm256_or_ps(_mm256_cmp_ps::<_CMP_UNORD_Q>(a, b), _mm256_cmp_ps::<_CMP_UNORD_Q>(c, d)))
                != 0
        }
    }

    #[inline(always)]
    fn are_surely_finite(self, tile: Tile<f32>) -> bool {
        let [a, b, c, d] = cast(tile);
        // SAFETY: as above.
        unsafe {
            let sum = _mm256_add_ps(_mm256_add_ps(a, b), _mm256_add_ps(c, d));
            let zero_or_nan = _mm256_sub_ps(sum, sum);
            _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_UNORD_Q>(zero_or_nan, zero_or_nan)) == 0
        }
    }

    #[inline(always)]
    fn in_vectors(self, row: [i32; 16]) -> [i32; 16] {
        let [low, high] = cast(row);
        // SAFETY: as above.
        cast(unsafe { [in_register(low), in_register(high)] })
    }

    #[inline(always)]
    fn shuffle(self, tables: Tile<u8>, indices: Tile<u8>) -> Tile<u8> {
        // SAFETY: as above.
        cast(unsafe { _mm256_shuffle_epi8(cast(tables), cast(indices)) })
    }

    #[inline(always)]
    fn top_bits(self, tile: Tile<u8>) -> u32 {
        // SAFETY: as above.
        unsafe { _mm256_movemask_epi8(cast(tile)) }.cast_unsigned()
    }

    #[inline(always)]
    fn maxima(self, rows: [[i32; 16]; 8]) -> [i32; 8] {
        // SAFETY: as above.
        cast(unsafe { maxima(cast(rows)) })
    }
}

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn join_bytes(low: __m256i, high: __m256i) -> [__m256i; 2] {
    let (low, high) = (in_register(low), in_register(high));
    let (even, odd) = (_mm256_unpacklo_epi8(low, high), _mm256_unpackhi_epi8(low, high));
    [_mm256_permute2x128_si256::<0x20>(even, odd), _mm256_permute2x128_si256::<0x31>(even, odd)]
}

#[inline]
#[target_feature(enable = "avx2")]
fn in_register(mut vector: __m256i) -> __m256i {
    // SAFETY: it is no instruction.
    unsafe { asm!("/* {0} */", inout(ymm_reg) vector, options(pure, nomem, nostack, preserves_flags)) };
    vector
}

#[inline]
#[target_feature(enable = "avx2,f16c")]
fn round_to_f16(floats: __m256) -> __m128i {
    let mut codes = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(floats);
    // The compiler would convert straight to memory, which AMD's cores do at half the speed.
    // SAFETY: it is no instruction.
    unsafe { asm!("/* {0} */", inout(xmm_reg) codes, options(pure, nomem, nostack, preserves_flags)) };
    codes
}

#[inline]
#[target_feature(enable = "avx2")]
fn maxima(rows: [[__m256i; 2]; 8]) -> __m256i {
    let [a, b, c, d, e, f, g, h] = each(rows, |[low, high]| _mm256_max_epi32(low, high));
    let pairs = |a, b| _mm256_max_epi32(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
    let fours = |a, b| _mm256_max_epi32(_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b));
    let (first, last) = (fours(pairs(a, b), pairs(c, d)), fours(pairs(e, f), pairs(g, h)));
    _mm256_max_epi32(_mm256_blend_epi32::<0xf0>(first, last), _mm256_permute2x128_si256::<0x21>(first, last))
}

/// Quiets each NaN and clears its lower half, so that rounding leaves it alone.
#[inline]
#[target_feature(enable = "avx2")]
fn cut_nans(floats: __m256) -> __m256 {
    let is_nan = _mm256_castps_si256(_mm256_cmp_ps::<_CMP_UNORD_Q>(floats, floats));
    let quiet = _mm256_or_si256(_mm256_castps_si256(floats), _mm256_and_si256(is_nan, _mm256_set1_epi32(0x40_0000)));
    _mm256_castsi256_ps(_mm256_andnot_si256(_mm256_srli_epi32::<16>(is_nan), quiet))
}

/// Splits 16 floats into their upper and lower halves, so that each later instruction rounds all 16.
#[inline]
#[target_feature(enable = "avx2")]
fn round_to_bf16(a: __m256, b: __m256) -> __m256 {
    let by_half = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
    let codes;
    // The average is (lower + 0x7fff + odd) / 2, whose top bit is the carry into the upper half.
    // SAFETY: the instructions touch only the registers named.
    unsafe {
        // From intrinsics, the compiler makes twice as many instructions.
        asm!(
            "vpshufb {a}, {a}, {by_half}",
            "vpshufb {b}, {b}, {by_half}",
            "vpunpcklqdq {lower}, {a}, {b}",
            "vpunpckhqdq {a}, {a}, {b}",
            "vpand {b}, {a}, {one}",
            "vpor {b}, {b}, {bias}",
            "vpavgw {b}, {b}, {lower}",
            "vpsrlw {b}, {b}, 15",
            "vpaddw {a}, {a}, {b}",
            "vpermq {a}, {a}, 0xd8",
            a = inout(ymm_reg) a => codes,
            b = inout(ymm_reg) b => _,
            lower = out(ymm_reg) _,
            by_half = in(ymm_reg) by_half,
            one = in(ymm_reg) _mm256_set1_epi16(1),
            bias = in(ymm_reg) _mm256_set1_epi16(0x7ffe),
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    codes
}
