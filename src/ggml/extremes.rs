//! The extremes of several slabs at once, with a slab for each lane of the result.
//!
//! They compare the floats' bits as integers. That orders the magnitudes of each sign, and a NaN is the largest.

#![forbid(unsafe_code)]

use crate::cpu::{Vectors, inlined, unrolled};
use crate::scalar::float::F32_SIGN;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, i32x8, i32x16, mask32x8, u8x64};

/// The bytes of 32 f32.
pub(super) type Slab = [u8; 128];

const SIGN: i32 = F32_SIGN as i32;

#[inline(always)]
pub(super) fn load<C: Vectors>(cpu: C, slab: &Slab) -> [f32x16<C>; 2] {
    [u8x64::from_slice(cpu, &slab[..64]).bitcast(), u8x64::from_slice(cpu, &slab[64..]).bitcast()]
}

/// Two slabs or eight, which share one reduction. With two, the lanes repeat them.
#[derive(Clone, Copy)]
pub(super) struct Batch<'a, const N: usize>(pub [&'a Slab; N]);

impl<const N: usize> Batch<'_, N> {
    /// Each slab's largest magnitude.
    #[inline(always)]
    pub fn magnitudes<C: Vectors>(self, cpu: C) -> f32x8<C> {
        let [largest] = self.largest(cpu, inlined!(|a: i32x16<C>, b: i32x16<C>| [fold((a & !SIGN).max(b & !SIGN))]));
        largest.bitcast()
    }

    /// Each slab's first element of the largest magnitude, or +0 among zeros of any sign.
    #[inline(always)]
    pub fn signed_peaks<C: Vectors>(self, cpu: C) -> f32x8<C> {
        let [above, below] = self.farthest(cpu);
        let peaks = (below & !SIGN).simd_gt(above & !SIGN).select(below, above);
        self.settle_signs(peaks, (above ^ below).simd_eq(SIGN)) + 0.0
    }

    /// Each slab's smallest and largest element, of which one is not finite if any element is not.
    #[inline(always)]
    pub fn extremes<C: Vectors>(self, cpu: C) -> [f32x8<C>; 2] {
        let [above, below] = self.farthest(cpu);
        // In the usual case every slab has values of both signs, and these are its minimum and maximum.
        if (above.simd_gt(-1) & (below ^ SIGN).simd_gt(0)).all_true() {
            return [below.bitcast(), above.bitcast()];
        }
        // Where all have one sign, this is the nearest to zero.
        let [inverted] = self.largest(cpu, inlined!(|a: i32x16<C>, b: i32x16<C>| [fold(!a.min(b))]));
        let lowest = below.simd_lt(0).select(below, !inverted);
        [self.settle_signs(lowest, lowest.simd_eq(SIGN)), above.simd_lt(0).select(!inverted, above).bitcast()]
    }

    /// Each slab's element that lies farthest above zero, and farthest below. With one sign only, they are the same.
    #[inline(always)]
    fn farthest<C: Vectors>(self, cpu: C) -> [i32x8<C>; 2] {
        let keys = inlined!(|a: i32x16<C>, b: i32x16<C>| {
            [fold(a.max(b)), fold(a.cast_unsigned().max(b.cast_unsigned())).cast_signed() ^ SIGN]
        });
        let [above, flipped] = self.largest(cpu, keys);
        [above, flipped ^ SIGN]
    }

    /// Makes `K` vectors of keys from the halves of each slab, and gives the largest key of each.
    #[inline(always)]
    fn largest<C: Vectors, const K: usize>(
        self,
        cpu: C,
        keys: impl Fn(i32x16<C>, i32x16<C>) -> [i32x8<C>; K],
    ) -> [i32x8<C>; K] {
        let keys = unrolled!(|number| {
            let [low, high] = load(cpu, self.0[number % N]);
            keys(low.bitcast(), high.bitcast())
        });
        let mut largest = keys[0];
        for (kind, largest) in largest.iter_mut().enumerate() {
            *largest = cpu.largest_of_each(unrolled!(|number| keys[number][kind]));
        }
        largest
    }

    /// Of elements that differ only in their sign, ggml keeps the first. `doubts` says where there may be such a pair.
    #[inline(always)]
    fn settle_signs<C: Vectors>(self, mut found: i32x8<C>, doubts: mask32x8<C>) -> f32x8<C> {
        let mut doubts = doubts.to_bitmask() & ((1 << N) - 1);
        while doubts != 0 {
            let number = doubts.trailing_zeros() as usize;
            found[number] = first_of_magnitude(self.0[number], found[number]);
            doubts &= doubts - 1;
        }
        found.bitcast()
    }
}

#[inline(always)]
fn fold<C: Vectors, V: SimdSplit<C>>(vector: V) -> V::Split {
    let (low, high) = vector.split();
    low.max(high)
}

/// The bits of the first f32 in `bytes` that has the magnitude of `bits`.
#[cold]
pub(super) fn first_of_magnitude(bytes: &[u8], bits: i32) -> i32 {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|&other| i32::from_ne_bytes(other))
        .find(|other| other << 1 == bits << 1)
        .unwrap_or(bits)
}
