//! AVX2 with the rest of x86-64-v3: Haswell, Zen and later.

use super::lanes::{Cpu, Lanes, each};
use super::vectors::{Vectors, inlined, unrolled};
use bytemuck::must_cast as cast;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, i8x16, i8x32, i8x64, i16x32, i32x8, i32x16, u8x16, u16x16};
use std::arch::asm;
use std::arch::x86_64::*;

pub(crate) use fearless_simd::Avx2;

impl Vectors for Avx2 {
    const HAS_FMA: bool = true;
    const WIDENS_F16: bool = true;
    const SHUFFLES_BYTES: bool = true;

    #[inline(always)]
    fn widen_f16(self, codes: u16x16<Self>) -> f32x16<Self> {
        let [low, high] = cast(codes.to_array());
        // SAFETY: `self` proves the instruction set.
        cast::<_, [f32; 16]>(unsafe { [_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)] }).simd_into(self)
    }

    #[inline(always)]
    fn narrow_to_f16(self, values: f32x16<Self>) -> u16x16<Self> {
        let [low, high] = cast(values.to_array());
        // SAFETY: as above.
        cast::<_, [u16; 16]>(unsafe { [round_to_f16(low), round_to_f16(high)] }).simd_into(self)
    }

    #[inline(always)]
    fn round_to_i32(self, values: f32x16<Self>) -> i32x16<Self> {
        let [low, high] = cast(values.to_array());
        // SAFETY: as above.
        cast::<_, [i32; 16]>(unsafe { [_mm256_cvtps_epi32(low), _mm256_cvtps_epi32(high)] }).simd_into(self)
    }

    #[inline(always)]
    fn pack_i8(self, [low, high]: [i32x16<Self>; 2]) -> i8x32<Self> {
        let [a, b, c, d] = cast([low.to_array(), high.to_array()]);
        // SAFETY: as above.
        unsafe {
            let by_quarter = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
            _mm256_permutevar8x32_epi32(by_quarter, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)).simd_into(self)
        }
    }

    #[inline(always)]
    fn widen_i8(self, bytes: i8x16<Self>) -> i32x16<Self> {
        // SAFETY: as above.
        let widen = |eight: i64| unsafe { _mm256_cvtepi8_epi32(cast([eight, 0])) };
        cast::<_, [i32; 16]>(each::<_, _, 2>(cast(bytes.to_array()), widen)).simd_into(self)
    }

    #[inline(always)]
    fn widen_u8(self, bytes: u8x16<Self>) -> i32x16<Self> {
        // SAFETY: as above.
        let widen = |eight: i64| unsafe { _mm256_cvtepu8_epi32(cast([eight, 0])) };
        cast::<_, [i32; 16]>(each::<_, _, 2>(cast(bytes.to_array()), widen)).simd_into(self)
    }

    #[inline(always)]
    fn multiply_fractions(self, a: i16x32<Self>, b: i16x32<Self>) -> i16x32<Self> {
        let [a_low, a_high, b_low, b_high] = cast([a.to_array(), b.to_array()]);
        // SAFETY: as above.
        cast::<_, [i16; 32]>(unsafe { [_mm256_mulhrs_epi16(a_low, b_low), _mm256_mulhrs_epi16(a_high, b_high)] })
            .simd_into(self)
    }

    #[inline(always)]
    fn through_bytes(self, [a, b]: [i16x32<Self>; 2], map: impl Fn(i8x64<Self>) -> i8x64<Self>) -> [i16x32<Self>; 2] {
        let [a, b, c, d] = cast([a.to_array(), b.to_array()]);
        // SAFETY: as above.
        let [first, second]: [[i16; 32]; 2] = unsafe {
            let bytes: [i8; 64] = cast([_mm256_packs_epi16(a, b), _mm256_packs_epi16(c, d)]);
            let [ab, cd] = cast(map(bytes.simd_into(self)).to_array());
            let zeros = _mm256_setzero_si256();
            cast([
                _mm256_unpacklo_epi8(zeros, ab),
                _mm256_unpackhi_epi8(zeros, ab),
                _mm256_unpacklo_epi8(zeros, cd),
                _mm256_unpackhi_epi8(zeros, cd),
            ])
        };
        [i16x32::load_array(self, first) >> 8, i16x32::load_array(self, second) >> 8]
    }

    #[inline(always)]
    fn transpose(self, rows: [f32x8<Self>; 8]) -> [f32x8<Self>; 8] {
        // SAFETY: as above.
        let columns = unsafe { transpose(each(rows, Into::into)) };
        unrolled!(|column| columns[column].simd_into(self))
    }

    #[inline(always)]
    fn largest_of_each(self, vectors: [i32x8<Self>; 8]) -> i32x8<Self> {
        // SAFETY: as above.
        unsafe { largest_of_each(each(vectors, Into::into)) }.simd_into(self)
    }
}

impl Cpu for Avx2 {
    const CONVERTS_WIDE: bool = false;

    #[inline(always)]
    fn f32_to_f16(self, lanes: Lanes<u32>) -> Lanes<u16> {
        let [a, b, c, d] = cast(lanes);
        // SAFETY: `self` proves the instruction set.
        cast(unsafe { [round_to_f16(a), round_to_f16(b), round_to_f16(c), round_to_f16(d)] })
    }

    #[inline(always)]
    fn f16_to_f32(self, lanes: Lanes<u16>) -> Lanes<u32> {
        let [a, b, c, d] = cast(lanes);
        // SAFETY: as above.
        cast(unsafe { [_mm256_cvtph_ps(a), _mm256_cvtph_ps(b), _mm256_cvtph_ps(c), _mm256_cvtph_ps(d)] })
    }

    #[inline(always)]
    fn f32_to_bf16(self, lanes: Lanes<u32>) -> Lanes<u16> {
        let [a, b, c, d] = cast(lanes);
        // SAFETY: as above.
        unsafe {
            let nans = _mm256_or_ps(_mm256_cmp_ps::<_CMP_UNORD_Q>(a, b), _mm256_cmp_ps::<_CMP_UNORD_Q>(c, d));
            if _mm256_movemask_ps(nans) != 0 {
                return cast([round_to_bf16(cut_nans(a), cut_nans(b)), round_to_bf16(cut_nans(c), cut_nans(d))]);
            }
            cast([round_to_bf16(a, b), round_to_bf16(c, d)])
        }
    }
}

#[inline]
#[target_feature(enable = "avx2,f16c")]
fn round_to_f16(floats: __m256) -> __m128i {
    let codes;
    // This is assembly because, given the intrinsic, the compiler folds the store into the instruction. AMD's cores run
    // that form at half the speed.
    // SAFETY: the instruction touches only the registers named.
    unsafe {
        asm!(
            "vcvtps2ph {codes}, {floats}, 0",
            codes = lateout(xmm_reg) codes,
            floats = in(ymm_reg) floats,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    codes
}

#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn largest_of_each([a, b, c, d, e, f, g, h]: [__m256i; 8]) -> __m256i {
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
        // This is assembly because the same code in intrinsics compiles to twice as many instructions.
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

/// # Safety
/// The CPU has AVX2.
#[inline(always)]
pub(super) unsafe fn transpose(rows: [__m256; 8]) -> [__m256; 8] {
    // SAFETY: the caller's promise.
    unsafe {
        let halves = unrolled!(|row| match row / 4 {
            0 => _mm256_permute2f128_ps::<0x20>(rows[row % 4], rows[row % 4 + 4]),
            _ => _mm256_permute2f128_ps::<0x31>(rows[row % 4], rows[row % 4 + 4]),
        });
        let zip = inlined!(|rows: [__m256; 8]| {
            unrolled!(|row| match (row / 4 * 4 + row % 4 / 2, row % 2) {
                (first, 0) => _mm256_unpacklo_ps(rows[first], rows[first + 2]),
                (first, _) => _mm256_unpackhi_ps(rows[first], rows[first + 2]),
            })
        });
        zip(zip(halves))
    }
}
