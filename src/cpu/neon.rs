//! NEON, which every aarch64 CPU has. The loops over `Vectors` use it even on the portable path.

use super::lanes::{Cpu, Lanes, each, each_at};
use super::vectors::Vectors;
use bytemuck::must_cast as cast;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i16x32, i32x16, u16x16};
use std::arch::aarch64::*;
use std::arch::asm;

pub(crate) use fearless_simd::Neon;

/// NEON with its bf16 conversion: Armv8.6, Neoverse V1, Apple M2 and later.
#[derive(Clone, Copy)]
pub(crate) struct NeonBf16(());

impl NeonBf16 {
    /// # Safety
    /// The CPU has the instruction set.
    pub(crate) const unsafe fn assume_supported() -> Self {
        Self(())
    }
}

/// Eight floats to 16-bit codes by an instruction and its twin for the upper half. Rust has no intrinsic for BFCVTN,
/// and its f16 vector helpers ask for an extension that FCVTN and FCVTL do not need, which turns them into calls.
macro_rules! narrow {
    ($instruction:literal, $floats:expr) => {{
        let [low, high]: [std::arch::aarch64::float32x4_t; 2] = $floats;
        let codes: std::arch::aarch64::uint16x8_t;
        std::arch::asm!(
            concat!($instruction, " {codes:v}.4h, {low:v}.4s"),
            concat!($instruction, "2 {codes:v}.8h, {high:v}.4s"),
            codes = out(vreg) codes,
            low = in(vreg) low,
            high = in(vreg) high,
            options(pure, nomem, nostack),
        );
        codes
    }};
}
pub(crate) use narrow;

impl Vectors for Neon {
    const HAS_FMA: bool = true;
    const WIDENS_F16: bool = true;
    const SHUFFLES_BYTES: bool = true;

    #[inline(always)]
    fn widen_f16(self, codes: u16x16<Self>) -> f32x16<Self> {
        cast::<_, [f32; 16]>(each::<_, _, 2>(cast(codes.to_array()), widen_f16)).simd_into(self)
    }

    #[inline(always)]
    fn multiply_fractions(self, a: i16x32<Self>, b: i16x32<Self>) -> i16x32<Self> {
        let [a, b]: [[int16x8_t; 4]; 2] = cast([a.to_array(), b.to_array()]);
        // SAFETY: `self` proves the instruction set.
        cast::<_, [i16; 32]>(each_at(a, |a, quarter| unsafe { vqrdmulhq_s16(a, b[quarter]) })).simd_into(self)
    }

    #[inline(always)]
    fn narrow_to_f16(self, values: f32x16<Self>) -> u16x16<Self> {
        // SAFETY: `self` proves the instruction set.
        let codes = each::<_, _, 2>(cast(values.to_array()), |floats| unsafe { narrow!("fcvtn", floats) });
        cast::<_, [u16; 16]>(codes).simd_into(self)
    }

    #[inline(always)]
    fn round_to_i32(self, values: f32x16<Self>) -> i32x16<Self> {
        // SAFETY: as above.
        let wholes = each::<_, _, 4>(cast(values.to_array()), |floats| unsafe { vcvtnq_s32_f32(floats) });
        cast::<_, [i32; 16]>(wholes).simd_into(self)
    }
}

impl Cpu for Neon {
    const SHIFTS_SHORTS: bool = true;

    #[inline(always)]
    fn f32_to_f16(self, lanes: Lanes<u32>) -> Lanes<u16> {
        // SAFETY: `self` proves the instruction set.
        cast(each::<_, _, 4>(cast(lanes), |floats| unsafe { narrow!("fcvtn", floats) }))
    }

    #[inline(always)]
    fn f16_to_f32(self, lanes: Lanes<u16>) -> Lanes<u32> {
        cast(each::<_, _, 4>(cast(lanes), widen_f16))
    }

    #[inline(always)]
    fn f32_to_bf16(self, lanes: Lanes<u32>) -> Lanes<u16> {
        let mut pairs: [[float32x4_t; 2]; 4] = cast(lanes);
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

#[inline(always)]
fn widen_f16(codes: uint16x8_t) -> [float32x4_t; 2] {
    let (low, high);
    // SAFETY: every aarch64 CPU has NEON, and the instructions touch only the registers named.
    unsafe {
        asm!(
            "fcvtl {low:v}.4s, {codes:v}.4h",
            "fcvtl2 {high:v}.4s, {codes:v}.8h",
            codes = in(vreg) codes,
            low = out(vreg) low,
            high = lateout(vreg) high,
            options(pure, nomem, nostack),
        );
    }
    [low, high]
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
