//! AVX-512 as Skylake-X, Zen 4 and later have it.

use crate::kernel::cpu::{Cpu, Space, TILE, Tile, define_cpu};
use bytemuck::{Pod, must_cast as cast};
use std::arch::x86_64::*;

define_cpu!(Avx512, is_x86_feature_detected: "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");

impl Cpu for Avx512 {
    const WIDENS_F16: bool = true;
    const HAS_FMA: bool = true;

    #[inline(always)]
    fn f32_to_f16(self, tile: Tile<u32>) -> Tile<u16> {
        let [a, b] = cast(tile);
        let narrow = _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>;
        // SAFETY: `self` proves the instruction set.
        cast(unsafe { [narrow(a), narrow(b)] })
    }

    #[inline(always)]
    fn f16_to_f32(self, tile: Tile<u16>) -> Tile<u32> {
        let [a, b] = cast(tile);
        // Unlike `_mm512_cvtph_ps`, this form can take its operand from memory, which saves a shuffle.
        let widen = _mm512_cvt_roundph_ps::<_MM_FROUND_CUR_DIRECTION>;
        // SAFETY: as above.
        cast(unsafe { [widen(a), widen(b)] })
    }

    #[inline(always)]
    fn f32_to_bf16(self, tile: Tile<u32>) -> Tile<u16> {
        let [a, b] = cast(tile);
        // SAFETY: as above.
        unsafe {
            let has_nan = _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(a, b) != 0;
            cast(if has_nan { round_to_bf16(cut_nans(a), cut_nans(b)) } else { round_to_bf16(a, b) })
        }
    }

    #[inline(always)]
    fn load_part<T: Pod>(self, src: &[u8]) -> Tile<T> {
        let mut tile = [T::zeroed(); TILE];
        for (vector, bytes) in bytemuck::must_cast_slice_mut::<T, u8>(&mut tile).chunks_mut(64).enumerate() {
            let start = src.as_ptr().wrapping_add(64 * vector).cast();
            // SAFETY: as above, and the mask keeps the load within `src`.
            let loaded: [u8; 64] = cast(unsafe { _mm512_maskz_loadu_epi8(byte_mask(src.len(), vector), start) });
            bytes.copy_from_slice(&loaded[..bytes.len()]);
        }
        tile
    }

    #[inline(always)]
    fn store_part<T: Pod>(self, tile: Tile<T>, dst: &mut Space) {
        for (vector, bytes) in bytemuck::must_cast_slice::<T, u8>(&tile).chunks(64).enumerate() {
            let mut padded = [0; 64];
            padded[..bytes.len()].copy_from_slice(bytes);
            let start = dst.as_mut_ptr().wrapping_add(64 * vector).cast();
            // SAFETY: as above, and the mask keeps the store within `dst`.
            unsafe { _mm512_mask_storeu_epi8(start, byte_mask(dst.len(), vector), cast(padded)) };
        }
    }
}

/// Which bytes of the numbered vector lie within the first `byte_count`.
#[inline(always)]
fn byte_mask(byte_count: usize, vector: usize) -> u64 {
    !u64::MAX.unbounded_shl(byte_count.saturating_sub(64 * vector).min(64) as u32)
}

/// Quiets each NaN and clears its lower half, so that rounding leaves it alone.
#[inline]
#[target_feature(enable = "avx512f")]
fn cut_nans(floats: __m512) -> __m512 {
    const A_AND_B_OR_C: i32 = 0xea;
    let is_nan = _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(floats, floats);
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
    let upper_halves = cast(std::array::from_fn::<u16, TILE, _>(|lane| 2 * lane as u16 + 1));
    _mm512_permutex2var_epi16(round(a), upper_halves, round(b))
}
