//! AVX-512, from Skylake-X and Zen 4 on.

use super::lanes::{Cpu, LANES, Lanes, each};
use super::vectors::{Vectors, unrolled};
use bytemuck::must_cast as cast;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, i8x16, i8x32, i8x64, i16x32, i32x8, i32x16, u8x16, u16x16};
use std::arch::asm;
use std::arch::x86_64::*;

/// AVX-512 as Ice Lake, Zen 4 and later have it. Older CPUs run the loops over [`Vectors`] with AVX2.
pub(crate) use fearless_simd::Avx512 as IceLake;

macro_rules! proofs {
    ($($(#[$doc:meta])* $name:ident;)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(crate) struct $name(());

        impl $name {
            /// # Safety
            /// The CPU has the instruction set.
            pub(crate) const unsafe fn assume_supported() -> Self {
                Self(())
            }
        }
    )+};
}

proofs! {
    /// AVX-512 as Skylake-X has it.
    Avx512;
    /// With the bf16 conversion: Cooper Lake, Zen 4 and later.
    Avx512Bf16;
    /// With the f16 instructions too: Sapphire Rapids and later.
    Avx512Fp16;
}

impl Avx512Bf16 {
    pub fn base(self) -> Avx512 {
        Avx512(())
    }
}

impl Vectors for IceLake {
    const HAS_FMA: bool = true;
    const WIDENS_F16: bool = true;
    const SHUFFLES_BYTES: bool = true;

    #[inline(always)]
    fn widen_f16(self, codes: u16x16<Self>) -> f32x16<Self> {
        // SAFETY: `self` proves the instruction set.
        unsafe { _mm512_cvtph_ps(codes.into()) }.simd_into(self)
    }

    #[inline(always)]
    fn narrow_to_f16(self, values: f32x16<Self>) -> u16x16<Self> {
        // SAFETY: as above.
        unsafe { narrow_to_f16(values.into()) }.simd_into(self)
    }

    #[inline(always)]
    fn round_to_i32(self, values: f32x16<Self>) -> i32x16<Self> {
        // SAFETY: as above.
        unsafe { _mm512_cvtps_epi32(values.into()) }.simd_into(self)
    }

    #[inline(always)]
    fn pack_i8(self, [low, high]: [i32x16<Self>; 2]) -> i8x32<Self> {
        // SAFETY: as above.
        unsafe {
            let shorts = _mm512_packs_epi32(low.into(), high.into());
            let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 0, 0, 0, 0, 0, 0, 0, 0);
            _mm512_castsi512_si256(_mm512_permutexvar_epi32(order, _mm512_packs_epi16(shorts, shorts))).simd_into(self)
        }
    }

    #[inline(always)]
    fn widen_i8(self, bytes: i8x16<Self>) -> i32x16<Self> {
        // SAFETY: as above.
        unsafe { _mm512_cvtepi8_epi32(bytes.into()) }.simd_into(self)
    }

    #[inline(always)]
    fn widen_u8(self, bytes: u8x16<Self>) -> i32x16<Self> {
        // SAFETY: as above.
        unsafe { _mm512_cvtepu8_epi32(bytes.into()) }.simd_into(self)
    }

    #[inline(always)]
    fn multiply_fractions(self, a: i16x32<Self>, b: i16x32<Self>) -> i16x32<Self> {
        // SAFETY: as above.
        unsafe { _mm512_mulhrs_epi16(a.into(), b.into()) }.simd_into(self)
    }

    #[inline(always)]
    fn through_bytes(self, [a, b]: [i16x32<Self>; 2], map: impl Fn(i8x64<Self>) -> i8x64<Self>) -> [i16x32<Self>; 2] {
        // SAFETY: as above.
        let [first, second]: [i16x32<Self>; 2] = unsafe {
            let (zeros, bytes) =
                (_mm512_setzero_si512(), map(_mm512_packs_epi16(a.into(), b.into()).simd_into(self)).into());
            [_mm512_unpacklo_epi8(zeros, bytes).simd_into(self), _mm512_unpackhi_epi8(zeros, bytes).simd_into(self)]
        };
        [first >> 8, second >> 8]
    }

    #[inline(always)]
    fn transpose(self, rows: [f32x8<Self>; 8]) -> [f32x8<Self>; 8] {
        // SAFETY: as above, and it includes AVX2.
        let columns = unsafe { super::avx2::transpose(each(rows, Into::into)) };
        unrolled!(|column| columns[column].simd_into(self))
    }

    #[inline(always)]
    fn largest_of_each(self, vectors: [i32x8<Self>; 8]) -> i32x8<Self> {
        // SAFETY: as above, and it includes AVX2.
        unsafe { super::avx2::largest_of_each(each(vectors, Into::into)) }.simd_into(self)
    }
}

/// No floating-point control affects these conversions, or makes them trap.
impl Cpu for Avx512 {
    const SHIFTS_SHORTS: bool = true;

    #[inline(always)]
    fn f32_to_f16(self, lanes: Lanes<u32>) -> Lanes<u16> {
        let [a, b] = cast(lanes);
        // SAFETY: `self` proves the instruction set.
        cast(unsafe { join(narrow_to_f16(a), narrow_to_f16(b)) })
    }

    #[inline(always)]
    fn f16_to_f32(self, lanes: Lanes<u16>) -> Lanes<u32> {
        let [a, b] = cast(lanes);
        let widen = _mm512_cvt_roundph_ps::<_MM_FROUND_NO_EXC>;
        // SAFETY: as above.
        cast(unsafe { [widen(a), widen(b)] })
    }

    #[inline(always)]
    fn f32_to_bf16(self, lanes: Lanes<u32>) -> Lanes<u16> {
        let [a, b] = cast(lanes);
        // SAFETY: as above.
        unsafe {
            let has_nan = _mm512_cmp_round_ps_mask::<_CMP_UNORD_Q, _MM_FROUND_NO_EXC>(a, b) != 0;
            cast(if has_nan { round_to_bf16(cut_nans(a), cut_nans(b)) } else { round_to_bf16(a, b) })
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn narrow_to_f16(floats: __m512) -> __m256i {
    let codes;
    // This is assembly because, given the intrinsic, the compiler folds the store into the instruction. That form
    // cannot suppress exceptions (`sae`).
    // SAFETY: the instruction touches only the registers named.
    unsafe {
        asm!(
            "vcvtps2ph {codes}, {floats}, {{sae}}, 0",
            codes = lateout(ymm_reg) codes,
            floats = in(zmm_reg) floats,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    codes
}

/// One store of a whole cache line is a sixth faster than two of half a line, once the data is beyond the first cache.
#[inline]
#[target_feature(enable = "avx512f")]
fn join(low: __m256i, high: __m256i) -> __m512i {
    let joined;
    // This is assembly because, given the intrinsic, the compiler splits the store again.
    // SAFETY: the instruction touches only the registers named.
    unsafe {
        asm!(
            "vinserti64x4 {joined}, {low:z}, {high}, 1",
            joined = lateout(zmm_reg) joined,
            low = in(ymm_reg) low,
            high = in(ymm_reg) high,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    joined
}

/// Quiets each NaN and clears its lower half, so that rounding leaves it alone.
#[inline]
#[target_feature(enable = "avx512f")]
fn cut_nans(floats: __m512) -> __m512 {
    const A_AND_B_OR_C: i32 = 0xea;
    let is_nan = _mm512_cmp_round_ps_mask::<_CMP_UNORD_Q, _MM_FROUND_NO_EXC>(floats, floats);
    let (upper, quiet) = (_mm512_set1_epi32(!0xffff), _mm512_set1_epi32(0x40_0000));
    cast(_mm512_mask_ternarylogic_epi32::<A_AND_B_OR_C>(cast(floats), is_nan, upper, quiet))
}

#[inline]
#[target_feature(enable = "avx512bw")]
fn round_to_bf16(a: __m512, b: __m512) -> __m512i {
    // An odd upper half sets the lowest bit, which lifts a tie far enough to carry.
    let round = |floats: __m512| {
        let odd = _mm512_and_si512(_mm512_srli_epi32::<16>(cast(floats)), _mm512_set1_epi32(1));
        _mm512_add_epi32(_mm512_or_si512(cast(floats), odd), _mm512_set1_epi32(0x7fff))
    };
    let upper_halves = cast(std::array::from_fn::<u16, LANES, _>(|lane| 2 * lane as u16 + 1));
    _mm512_permutex2var_epi16(round(a), upper_halves, round(b))
}
