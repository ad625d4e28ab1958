//! What an instruction set supplies to loops over plain arrays.

#![forbid(unsafe_code)]

use super::paths::InstructionSet;
use crate::scalar::float::F16;
use crate::scalar::{decode, encode};
use bytemuck::Pod;

/// The elements that a CPU's own instructions convert at a time.
pub(crate) const LANES: usize = 32;
pub(crate) type Lanes<T> = [T; LANES];

/// What an instruction set does better than the compiler finds by itself. Floats travel as their codes, and every
/// conversion rounds to nearest-even.
pub(crate) trait Cpu: InstructionSet {
    /// Whether the instructions that convert between floats and 64-bit integers beat bit tricks on vectors.
    const CONVERTS_WIDE: bool = true;
    /// Whether each lane of 16 bits can shift by its own amount.
    const SHIFTS_SHORTS: bool = false;

    #[inline(always)]
    fn f32_to_f16(self, lanes: Lanes<u32>) -> Lanes<u16> {
        each(lanes, encode::encode_nearest::<F16>)
    }

    #[inline(always)]
    fn f16_to_f32(self, lanes: Lanes<u16>) -> Lanes<u32> {
        each(lanes, decode::decode::<F16>)
    }

    #[inline(always)]
    fn f32_to_bf16(self, lanes: Lanes<u32>) -> Lanes<u16> {
        each(lanes, encode::encode_bf16)
    }
}

/// As `array::map`, but sure to be inlined.
#[inline(always)]
pub(crate) fn each<S: Copy, D: Pod, const N: usize>(lanes: [S; N], convert: impl Fn(S) -> D) -> [D; N] {
    each_at(
        lanes,
        #[inline(always)]
        |value, _| convert(value),
    )
}

/// As [`each`], with the number of the lane.
#[inline(always)]
pub(crate) fn each_at<S: Copy, D: Pod, const N: usize>(lanes: [S; N], convert: impl Fn(S, usize) -> D) -> [D; N] {
    let mut out = [D::zeroed(); N];
    for lane in 0..N {
        out[lane] = convert(lanes[lane], lane);
    }
    out
}
