//! NEON, which every aarch64 CPU has. The portable path vectorises with it too, but leaves these conversions unused.

use crate::kernel::cpu::{Cpu, Tile, define_cpu, each};
use bytemuck::must_cast as cast;
use std::arch::aarch64::*;

define_cpu!(Neon, is_aarch64_feature_detected: "neon");

impl Cpu for Neon {
    const WIDENS_F16: bool = true;
    const HAS_FMA: bool = true;

    #[inline(always)]
    fn f32_to_f16(self, tile: Tile<u32>) -> Tile<u16> {
        let pairs: [[float32x4_t; 2]; 4] = cast(tile);
        // SAFETY: `self` proves the instruction set.
        cast(each(pairs, |[a, b]| unsafe { vreinterpretq_u16_f16(vcvt_high_f16_f32(vcvt_f16_f32(a), b)) }))
    }

    #[inline(always)]
    fn f16_to_f32(self, tile: Tile<u16>) -> Tile<u32> {
        let vectors: [uint16x8_t; 4] = cast(tile);
        // SAFETY: as above.
        cast(each(vectors, |codes| unsafe {
            let halves = vreinterpretq_f16_u16(codes);
            [vcvt_f32_f16(vreinterpret_f16_u16(vget_low_u16(codes))), vcvt_high_f32_f16(halves)]
        }))
    }

    #[inline(always)]
    fn f32_to_bf16(self, tile: Tile<u32>) -> Tile<u16> {
        let mut pairs: [[float32x4_t; 2]; 4] = cast(tile);
        // SAFETY: as above.
        unsafe {
            // FMAX gives NaN when either operand is one.
            let [a, b, c, d] = each(pairs, |[a, b]| vmaxq_f32(a, b));
            if vmaxvq_f32(vmaxq_f32(vmaxq_f32(a, b), vmaxq_f32(c, d))).is_nan() {
                pairs = each(pairs, |[a, b]| [cut_nans(a), cut_nans(b)]);
            }
            cast(each(pairs, |[a, b]| round_to_bf16(a, b)))
        }
    }
}

/// Quiets each NaN and clears its lower half, so that rounding leaves it alone.
#[inline]
#[target_feature(enable = "neon")]
fn cut_nans(floats: float32x4_t) -> float32x4_t {
    let cut = vorrq_u32(vandq_u32(cast(floats), vdupq_n_u32(!0xffff)), vdupq_n_u32(0x40_0000));
    vbslq_f32(vceqq_f32(floats, floats), floats, cast(cut))
}

/// Splits 8 floats into their upper and lower halves, so that each later instruction rounds all 8.
#[inline]
#[target_feature(enable = "neon")]
fn round_to_bf16(a: float32x4_t, b: float32x4_t) -> uint16x8_t {
    let (lower, upper) = (vuzp1q_u16(cast(a), cast(b)), vuzp2q_u16(cast(a), cast(b)));
    // The halved sum is (lower + 0x7fff + odd) / 2, whose top bit is the carry into the upper half.
    let addend = vbslq_u16(vdupq_n_u16(1), upper, vdupq_n_u16(0x7ffe));
    vsraq_n_u16::<15>(upper, vrhaddq_u16(lower, addend))
}
