//! The extremes of several tiles at once.
//!
//! They compare the floats' bits as integers. That orders the magnitudes of each sign, and a NaN is the largest.

use crate::cpu::unaligned::Unaligned;
use crate::cpu::{Cpu, Lanes, each, each_at};
use crate::scalar::float::F32_SIGN;
use bytemuck::must_cast as cast;
use std::hint::black_box;

/// The tiles that share one reduction and one vector division.
pub(super) const BATCH: usize = 8;
pub(super) type Batch<T> = [T; BATCH];

#[derive(Clone, Copy)]
pub(super) struct Tiles<'a>(pub &'a Batch<Unaligned<Lanes<u32>>>);

impl Tiles<'_> {
    /// Each tile's largest magnitude.
    #[inline(always)]
    pub fn magnitudes(self, cpu: impl Cpu) -> Batch<f32> {
        cast(self.largest(cpu, |a, b| (a & !F32_SIGN).max(b & !F32_SIGN)))
    }

    /// Each tile's first element of the largest magnitude, or +0 among zeros of any sign.
    #[inline(always)]
    pub fn signed_peaks(self, cpu: impl Cpu) -> Batch<f32> {
        let [above, below] = self.farthest(cpu);
        let peaks = each_at(above, |above, number| if below[number] << 1 > above << 1 { below[number] } else { above });
        let doubts = each_at(above, |above, number| u32::from(above ^ below[number] == F32_SIGN));
        each(self.settle_signs(peaks, doubts), |peak| peak + 0.0)
    }

    /// Each tile's smallest and largest element, of which one is not finite if any element is not.
    #[inline(always)]
    pub fn extremes(self, cpu: impl Cpu) -> [Batch<f32>; 2] {
        let [above, below] = self.farthest(cpu);
        // Weights lie on both sides of zero, and then these are the answer.
        if each_at(above, |above, number| u32::from((above < F32_SIGN) & (below[number] > F32_SIGN))) == [1; BATCH] {
            return cast([below, above]);
        }
        // Where all have one sign, this is the nearest to zero.
        let nearest = each(self.largest(cpu, |a, b| !(a as i32).min(b as i32) as u32), |key| !key);
        let lowest = each_at(below, |below, number| if below >= F32_SIGN { below } else { nearest[number] });
        let highest = each_at(above, |above, number| if above < F32_SIGN { above } else { nearest[number] });
        [self.settle_signs(lowest, each(lowest, |bits| u32::from(bits == F32_SIGN))), cast(highest)]
    }

    /// Each tile's element that lies farthest above zero, and farthest below. With one sign only, they are the same.
    #[inline(always)]
    fn farthest(self, cpu: impl Cpu) -> [Batch<u32>; 2] {
        let above = self.largest(cpu, |a, b| (a as i32).max(b as i32) as u32);
        [above, each(self.largest(cpu, |a, b| a.max(b) ^ F32_SIGN), |key| key ^ F32_SIGN)]
    }

    /// Makes a key of each pair of elements, and gives each tile's largest as a signed integer.
    #[inline(always)]
    fn largest(self, cpu: impl Cpu, key: impl Fn(u32, u32) -> u32) -> Batch<u32> {
        // Hidden, or the compiler copies the batch to the stack between one reduction and the next.
        let tiles = black_box(self.0);
        let rows = unrolled!(|number| {
            let [low, high]: [[u32; 16]; 2] = cast(tiles[number].0);
            each_at(low, |bits, lane| key(bits, high[lane]) as i32)
        });
        cast(cpu.maxima(rows))
    }

    /// Of elements that differ only in their sign, ggml keeps the first. `doubts` is 1 where there may be such a pair.
    #[inline(always)]
    fn settle_signs(self, mut found: Batch<u32>, doubts: Batch<u32>) -> Batch<f32> {
        if doubts != [0; BATCH] {
            found = self.first_of_magnitude(found, doubts);
        }
        cast(found)
    }

    #[cold]
    #[inline(never)]
    fn first_of_magnitude(self, found: Batch<u32>, doubts: Batch<u32>) -> Batch<u32> {
        each_at(found, |bits, number| match doubts[number] {
            0 => bits,
            _ => { self.0[number].0 }.into_iter().find(|other| other << 1 == bits << 1).unwrap_or(bits),
        })
    }
}
