//! Rounding blocks in fixed point, and the sums that then give the error of any scale.
//!
//! With values x, levels q and weights w, the squared error of the scale s is `s² Σwq² - 2s Σwxq + Σwx²`. The sums
//! are of integers, so they are exact.

use super::levels::{IQ4_STRETCH, Levels, nearly_nearest_iq4};
use super::rows::Rows;
use crate::cpu::{Vectors, inlined};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i16x32, i32x16};

/// A block's extreme, in fixed point.
pub(super) const FULL_SCALE: f32 = 2048.0;

/// How much more an extreme weighs than a zero does, in [`FixedPoint::stress_large_values`]: without other weights, and
/// with them.
const STRESS: [f32; 2] = [16.0, 1.0];

/// A way to round a block: each value in fixed point gets the level nearest to `(value + offset) * factor / 32768`.
#[derive(Clone, Copy)]
pub(crate) struct Candidate {
    offset: i16,
    factor: i16,
}

impl Candidate {
    /// Takes 0 to `start` and the extreme to `end`, which are levels in sixteenths.
    pub const fn new(start: i16, end: i16) -> Self {
        Self { offset: (start as i32 * FULL_SCALE as i32 / (end - start) as i32) as i16, factor: end - start }
    }

    /// The distance between levels, in fixed point.
    #[inline(always)]
    pub(super) fn step(self) -> f32 {
        32768.0 / f32::from(self.factor)
    }
}

/// Each is a weighted sum over a block.
#[derive(Clone, Copy)]
pub(super) struct Sums<C: Vectors> {
    pub q: f32x16<C>,
    pub qq: f32x16<C>,
    pub xq: f32x16<C>,
}

/// Blocks in fixed point. Two of a block's elements share each lane of 32 bits, and one instruction sums their
/// products.
pub(super) struct FixedPoint<C: Vectors> {
    values: [i16x32<C>; 16],
    weights: [i16x32<C>; 16],
    len: usize,
    is_weighted: bool,
}

impl<C: Vectors> FixedPoint<C> {
    #[inline(always)]
    pub fn new(cpu: C) -> Self {
        let zeros = [i16x32::splat(cpu, 0); 16];
        Self { values: zeros, weights: zeros, len: 0, is_weighted: false }
    }

    /// `(value - origin) * factor` is at most [`FULL_SCALE`] in magnitude.
    #[inline(always)]
    pub fn set_values(&mut self, values: &Rows<C>, origin: f32x16<C>, factor: f32x16<C>) {
        self.len = values.len() / 2;
        for (pairs, &[first, second]) in self.values.iter_mut().zip(values.as_chunks().0) {
            *pairs = pair_up((first - origin) * factor, (second - origin) * factor);
        }
    }

    /// The weights are at most 1. Even a zero counts for a little, so that every value comes back about right.
    #[inline(always)]
    pub fn set_weights(&mut self, weights: Option<&Rows<C>>, levels: Levels) {
        self.is_weighted = weights.is_some();
        let Some(weights) = weights else { return };
        let largest = f32::from(largest_weight(levels));
        for (pairs, &[first, second]) in self.weights.iter_mut().zip(weights.as_chunks().0) {
            *pairs = pair_up(first * largest, second * largest).max(1);
        }
    }

    /// Multiplies each weight by a constant plus the square of its value. With IQ4's levels, plain least squares gives
    /// up the largest values too readily, and so makes a worse model from a smaller error.
    #[inline(always)]
    pub fn stress_large_values(&mut self, cpu: C) {
        let of_zero = (f32::from(i16::MAX) / (1.0 + STRESS[usize::from(self.is_weighted)])) as i16;
        let (of_square, even) =
            (i16x32::splat(cpu, i16::MAX - of_zero), i16x32::splat(cpu, largest_weight(Levels::Iq4)));
        for (weights, &values) in self.weights.iter_mut().zip(&self.values[..self.len]) {
            let shares = values * (i16::MAX / FULL_SCALE as i16);
            let factors = cpu.multiply_fractions(cpu.multiply_fractions(shares, shares), of_square) + of_zero;
            *weights = cpu.multiply_fractions(if self.is_weighted { *weights } else { even }, factors).max(1);
        }
    }

    /// The sums of the weights and of the weighted values.
    #[inline(always)]
    pub fn totals(&self, cpu: C) -> [f32x16<C>; 2] {
        let (ones, mut w, mut x) = (i16x32::splat(cpu, 1), i32x16::splat(cpu, 0), i32x16::splat(cpu, 0));
        for (&values, &weights) in self.values[..self.len].iter().zip(&self.weights) {
            let weights = if self.is_weighted { weights } else { ones };
            (w, x) = (w + weights.pairwise_dot_product(ones), x + weights.pairwise_dot_product(values));
        }
        [w.to_float(), x.to_float()]
    }

    /// The sum of the levels is left at 0 unless the blocks have offsets.
    #[inline(always)]
    pub fn sums<const HAS_OFFSET: bool>(&self, cpu: C, levels: Levels, candidate: Candidate) -> Sums<C> {
        let Candidate { offset, factor } = candidate;
        if let (Levels::Iq4, false) = (levels, HAS_OFFSET) {
            let factor = i16x32::splat(cpu, factor * IQ4_STRETCH.0 / IQ4_STRETCH.1);
            let stretch = inlined!(|x| cpu.multiply_fractions(x, factor));
            let round = inlined!(|[a, b]: [i16x32<C>; 2]| nearly_nearest_iq4(cpu, [stretch(a), stretch(b)]));
            return self.sums_by::<false, true>(cpu, round);
        }
        let ((lowest, highest), factor) = (levels.ends(), i16x32::splat(cpu, factor));
        let round = inlined!(|x: i16x32<C>| {
            cpu.multiply_fractions(if HAS_OFFSET { x + offset } else { x }, factor).max(lowest).min(highest)
        });
        let round = inlined!(|[a, b]: [i16x32<C>; 2]| [round(a), round(b)]);
        match self.is_weighted {
            true => self.sums_by::<HAS_OFFSET, true>(cpu, round),
            false => self.sums_by::<HAS_OFFSET, false>(cpu, round),
        }
    }

    #[inline(always)]
    fn sums_by<const HAS_OFFSET: bool, const IS_WEIGHTED: bool>(
        &self,
        cpu: C,
        round: impl Fn([i16x32<C>; 2]) -> [i16x32<C>; 2],
    ) -> Sums<C> {
        let (ones, zeros) = (i16x32::splat(cpu, 1), i32x16::splat(cpu, 0));
        let (mut narrow_q, mut q, mut qq, mut xq) = (i16x32::splat(cpu, 0), zeros, zeros, zeros);
        for (&values, weights) in self.values[..self.len].as_chunks().0.iter().zip(self.weights.as_chunks::<2>().0) {
            let levels = round(values);
            for half in 0..2 {
                let (values, levels, weights) = (values[half], levels[half], weights[half]);
                let weighted = if IS_WEIGHTED { levels * weights } else { levels };
                (qq, xq) = (qq + weighted.pairwise_dot_product(levels), xq + weighted.pairwise_dot_product(values));
                match (HAS_OFFSET, IS_WEIGHTED) {
                    (true, true) => q += weighted.pairwise_dot_product(ones),
                    (true, false) => narrow_q += levels,
                    (false, _) => {}
                }
            }
        }
        Sums { q: (q + narrow_q.pairwise_dot_product(ones)).to_float(), qq: qq.to_float(), xq: xq.to_float() }
    }
}

/// A weight times a level must fit 16 bits.
#[inline(always)]
fn largest_weight(levels: Levels) -> i16 {
    let (lowest, highest) = levels.ends();
    i16::MAX / highest.max(-lowest)
}

#[inline(always)]
fn pair_up<C: Vectors>(first: f32x16<C>, second: f32x16<C>) -> i16x32<C> {
    let cpu = first.simd;
    (cpu.round_to_i32(first) & 0xffff | cpu.round_to_i32(second) << 16).bitcast()
}
