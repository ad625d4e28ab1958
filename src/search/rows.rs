//! Sixteen blocks, transposed so that each has one lane of a vector.

use crate::cpu::{Vectors, unrolled, vectorized};
use crate::scalar::float::{F32_INFINITY, F32_SIGN};
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, i32x16, mask32x16, u8x32, u32x16};
use std::ops::{Deref, DerefMut};

/// The blocks that are searched at once.
pub(crate) const WIDTH: usize = 16;

/// Row i has element i of each block, for up to 32 elements.
pub(crate) struct Rows<C: Vectors> {
    rows: [f32x16<C>; 32],
    len: usize,
}

/// How far each block reaches on either side of zero. Both are magnitudes.
#[derive(Clone, Copy)]
pub(crate) struct Extremes<C: Vectors> {
    pub above: f32x16<C>,
    pub below: f32x16<C>,
}

impl<C: Vectors> Extremes<C> {
    /// The largest magnitude. That of a NaN is larger than any other.
    #[inline(always)]
    pub fn magnitudes(self) -> f32x16<C> {
        self.above.to_bits().max(self.below.to_bits()).bitcast()
    }

    #[inline(always)]
    pub fn are_finite(self) -> mask32x16<C> {
        self.magnitudes().bitcast::<i32x16<C>>().simd_lt(F32_INFINITY as i32)
    }
}

impl<C: Vectors> Rows<C> {
    #[inline(always)]
    pub fn new(cpu: C) -> Self {
        Self { rows: [f32x16::splat(cpu, 0.0); 32], len: 0 }
    }

    /// `floats` has blocks of `len` elements, which is 16 or 32. Elements that it lacks are zeros.
    #[inline(never)]
    pub fn load(&mut self, cpu: C, floats: &[u8], len: usize) {
        if floats.len() < 4 * WIDTH * len {
            let mut padded = [0; 4 * WIDTH * 32];
            padded[..floats.len()].copy_from_slice(floats);
            return self.load(cpu, &padded, len);
        }
        self.len = len;
        vectorized!(cpu, if len == 16 { self.transpose::<2>(cpu, floats) } else { self.transpose::<4>(cpu, floats) });
    }

    /// A block has `N` times 8 elements.
    #[inline(always)]
    fn transpose<const N: usize>(&mut self, cpu: C, floats: &[u8]) {
        let blocks = floats.as_chunks::<32>().0.as_chunks::<N>().0;
        for (half, blocks) in blocks[..WIDTH].as_chunks::<8>().0.iter().enumerate() {
            for (column, rows) in self.rows.as_chunks_mut::<8>().0[..N].iter_mut().enumerate() {
                let square = cpu.transpose(unrolled!(
                    |block| u8x32::load_array_ref(cpu, &blocks[block][column]).bitcast::<f32x8<C>>()
                ));
                unrolled!(|row| square[row].store_slice(&mut rows[row].as_mut_slice()[8 * half..][..8]));
            }
        }
    }

    /// Compares the bits as integers: a signed maximum finds the largest positive value, and an unsigned one the most
    /// negative.
    #[inline(always)]
    pub fn extremes(&self, cpu: C) -> Extremes<C> {
        let (mut above, mut below) = (i32x16::splat(cpu, 0), u32x16::splat(cpu, F32_SIGN));
        for row in self.iter() {
            (above, below) = (above.max(row.bitcast::<i32x16<C>>()), below.max(row.to_bits()));
        }
        Extremes { above: above.bitcast(), below: (below ^ F32_SIGN).bitcast() }
    }

    /// Takes the rows as weights, and scales each block's `largest` to about 1 and none to less than `least`. Weights
    /// that are all zero become 1.
    #[inline(always)]
    pub fn normalize_weights(&mut self, largest: f32x16<C>, least: f32) {
        let ones = f32x16::splat(largest.simd, 1.0);
        let (factors, least) =
            (largest.max(f32::MIN_POSITIVE).recip(), largest.simd_eq(0.0).select(ones, ones * least));
        for row in self.iter_mut() {
            *row = (*row * factors).max(least);
        }
    }
}

impl<C: Vectors> Deref for Rows<C> {
    type Target = [f32x16<C>];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.rows[..self.len]
    }
}

impl<C: Vectors> DerefMut for Rows<C> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.rows[..self.len]
    }
}
