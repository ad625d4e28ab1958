//! What an instruction set supplies to loops over plain arrays.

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
    /// Whether `f16_to_f32` is an instruction.
    const WIDENS_F16: bool = false;
    const HAS_FMA: bool = false;
    /// Whether the instructions that convert between floats and 64-bit integers beat bit tricks on vectors.
    const CONVERTS_WIDE: bool = true;
    /// Whether each lane of 16 bits can shift by its own amount.
    const SHIFTS_SHORTS: bool = false;
    /// Whether no floating-point control affects or traps the conversions to and from f16 and bf16.
    const SUPPRESSES_EXCEPTIONS: bool = false;

    #[inline(always)]
    fn f32_to_f16(self, tile: Lanes<u32>) -> Lanes<u16> {
        each(tile, encode::encode_nearest::<F16>)
    }

    #[inline(always)]
    fn f16_to_f32(self, tile: Lanes<u16>) -> Lanes<u32> {
        each(tile, decode::decode::<F16>)
    }

    #[inline(always)]
    fn f32_to_bf16(self, tile: Lanes<u32>) -> Lanes<u16> {
        each(tile, encode::encode_bf16)
    }

    /// Narrows lanes that are below 256.
    #[inline(always)]
    fn pack_bytes(self, tile: Lanes<u32>) -> Lanes<u8> {
        each(tile, |lane| lane as u8)
    }

    #[inline(always)]
    fn has_nan(self, tile: Lanes<f32>) -> bool {
        tile.iter().fold(false, |any, lane| any | lane.is_nan())
    }

    /// True only if every lane is finite. A CPU's quicker test may also say false for huge lanes.
    #[inline(always)]
    fn are_surely_finite(self, tile: Lanes<f32>) -> bool {
        !self.has_nan(each(tile, |lane| lane * 0.0))
    }

    /// The same lanes, which the compiler must now hold in whole vectors. It otherwise splits or gathers them.
    #[inline(always)]
    fn in_vectors(self, row: [i32; 16]) -> [i32; 16] {
        row
    }

    /// The largest lane of each of eight rows. Reducing them together takes a third of the instructions.
    #[inline(always)]
    fn maxima(self, rows: [[i32; 16]; 8]) -> [i32; 8] {
        each(rows, |row| row.into_iter().fold(i32::MIN, i32::max))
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
