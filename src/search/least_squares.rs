//! The scales, and offsets, that fit blocks best.
//!
//! A block's scale is a small integer times a base, an f16 that a group of blocks shares. So is its offset.
//!
//! 1. Round each block in every candidate way, and find the scale that fits each rounding best.
//! 2. Choose the base so that the largest of the group's best scales can be stored.
//! 3. Move every candidate's scale to the nearest that can be stored, and keep the one with the least error there.
//! 4. Fit the base again, to all the blocks of its group.

use super::candidates::Roundings;
use super::grid::ScaleGrid;
use super::levels::Levels;
use super::rows::{Extremes, Rows};
use super::segments::Pieces;
use super::sums::{Candidate, FULL_SCALE, FixedPoint, Sums};
use crate::cpu::{Vectors, inlined};
use crate::scalar::float::F32_NAN;
use crate::scalar::scale::WHOLE;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

/// Values below this are nearer to zero than to any multiple of an f16.
const NEGLIGIBLE: f32 = ScaleGrid::F16.smallest / 2.0;

/// Values are clamped to this. No block can hold more, and its square is still far from overflowing.
const HUGE: f32 = (1u64 << 32) as f32;

/// No weight counts for less than this share of the largest.
const LEAST_SHARE: f32 = 1.0 / (1 << 20) as f32;

/// What a format stores.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub levels: Levels,
    /// The blocks that share a base: 1, 8 or 16.
    pub group: usize,
    pub scales: Multiples,
    pub offsets: Option<Multiples>,
}

/// The multiples of a base that can be stored, from the first to the second.
#[derive(Clone, Copy)]
pub(crate) struct Multiples(pub f32, pub f32);

/// A scale or an offset, as `base * multiple`.
#[derive(Clone, Copy)]
pub(crate) struct Factor<C: Vectors> {
    pub base: f32x16<C>,
    pub multiple: f32x16<C>,
}

impl<C: Vectors> Factor<C> {
    #[inline(always)]
    pub fn value(self) -> f32x16<C> {
        self.base * self.multiple
    }
}

impl Multiples {
    /// The base alone, of either sign.
    pub const ONE: Self = Self(1.0, 1.0);

    /// The multiple of the largest magnitude.
    const fn farthest(self) -> f32 {
        if self.1 > -self.0 { self.1 } else { self.0 }
    }

    /// The f16 base for each group of `wanted` factors, such that the largest of them gets the multiple of the largest
    /// magnitude. A subnormal base that a group shares is rounded up.
    #[inline(always)]
    fn base<C: Vectors>(self, wanted: f32x16<C>, group: usize) -> f32x16<C> {
        // The sign is the lowest bit of the key, so that equal magnitudes have an order too.
        let keys = wanted.to_bits() << 1 | wanted.to_bits() >> 31;
        let keys = across(
            keys.bitcast(),
            group,
            inlined!(|a: f32x16<C>, b: f32x16<C>| a.to_bits().max(b.to_bits()).bitcast()),
        );
        let base = f32x16::from_bits(keys.to_bits() >> 1 | keys.to_bits() << 31) / self.farthest();
        let up = if group > 1 { NEGLIGIBLE } else { 0.0 };
        or_zero(base.simd_ne(0.0), ScaleGrid::F16.nearest(base.abs() + up).copysign(base))
    }

    #[inline(always)]
    fn nearest<C: Vectors>(self, quotients: f32x16<C>) -> f32x16<C> {
        quotients.max(self.0).min(self.1) + WHOLE - WHOLE
    }
}

/// The search's working memory.
pub(crate) struct LeastSquares<C: Vectors> {
    values: Rows<C>,
    weights: Rows<C>,
    fixed: FixedPoint<C>,
    /// Each candidate's sums, and the scale that fits it best.
    fits: [(Sums<C>, f32x16<C>); 16],
}

impl<C: Vectors> LeastSquares<C> {
    #[inline(always)]
    pub fn new(cpu: C) -> Self {
        let zeros = f32x16::splat(cpu, 0.0);
        let fits = [(Sums { q: zeros, qq: zeros, xq: zeros }, zeros); 16];
        Self { values: Rows::new(cpu), weights: Rows::new(cpu), fixed: FixedPoint::new(cpu), fits }
    }

    /// The scale and the offset of whole groups of blocks, of 16 or 32 elements each. The base of a group's scales is
    /// NaN if it has a value that is not finite.
    #[inline(always)]
    pub fn fit(&mut self, cpu: C, blocks: Pieces, shape: &Shape, roundings: &Roundings) -> [Factor<C>; 2] {
        let (zeros, candidates) = (f32x16::splat(cpu, 0.0), roundings[usize::from(blocks.weights.is_some())]);
        self.values.load(cpu, blocks.floats, blocks.len);
        let mut extremes = self.values.extremes(cpu);
        let are_finite = sum_across(or_zero(!extremes.are_finite(), zeros + 1.0), shape.group).simd_eq(0.0);
        if !extremes.magnitudes().simd_le(HUGE).all_true() {
            for row in self.values.iter_mut() {
                *row = or_zero(are_finite, *row).max(-HUGE).min(HUGE);
            }
            extremes = self.values.extremes(cpu);
        }
        let shares = self.weigh(cpu, blocks, shape);
        let [scale, offset] = match shape.offsets {
            None => {
                [self.fit_scales(cpu, extremes, shares, shape, candidates), Factor { base: zeros, multiple: zeros }]
            }
            Some(offsets) => self.fit_with_offsets(extremes, shares, (shape, offsets), candidates),
        };
        [Factor { base: are_finite.select(scale.base, f32x16::splat(cpu, f32::from_bits(F32_NAN))), ..scale }, offset]
    }

    /// Sets the weights within each block, and gives how much each block counts within its group.
    #[inline(always)]
    fn weigh(&mut self, cpu: C, blocks: Pieces, shape: &Shape) -> f32x16<C> {
        let Some(weights) = blocks.weights else {
            self.fixed.set_weights(None, shape.levels);
            return f32x16::splat(cpu, 1.0);
        };
        self.weights.load(cpu, bytemuck::cast_slice(weights), blocks.len);
        let largest = self.weights.extremes(cpu).above;
        self.weights.normalize_weights(largest, LEAST_SHARE);
        self.fixed.set_weights(Some(&self.weights), shape.levels);
        let of_group = across(largest, shape.group, inlined!(|a: f32x16<C>, b| a.max(b)));
        (largest / of_group.max(f32::MIN_POSITIVE)).max(LEAST_SHARE)
    }

    /// This is a loop apart from that of the fits, so that the CPU can overlap the divisions of several fits.
    #[inline(always)]
    fn sum_candidates<const HAS_OFFSET: bool>(&mut self, cpu: C, levels: Levels, candidates: &[Candidate]) {
        for (&candidate, (sums, _)) in candidates.iter().zip(&mut self.fits) {
            *sums = self.fixed.sums::<HAS_OFFSET>(cpu, levels, candidate);
        }
    }

    #[inline(always)]
    fn fit_scales(
        &mut self,
        cpu: C,
        extremes: Extremes<C>,
        shares: f32x16<C>,
        shape: &Shape,
        candidates: &[Candidate],
    ) -> Factor<C> {
        // The levels reach farthest below zero, so the peak goes there, whatever its sign.
        let extreme = extremes.above.simd_gt(extremes.below).select(-extremes.above, extremes.below);
        // IQ4 has no level for zero, so it takes larger values to gain from the smallest scale.
        let negligible = if let Levels::Iq4 = shape.levels { 16.0 * NEGLIGIBLE } else { NEGLIGIBLE };
        let extreme = or_zero(extreme.abs().simd_gt(negligible), extreme);
        let (zeros, unit) = (f32x16::splat(cpu, 0.0), extreme * (1.0 / FULL_SCALE));
        self.fixed.set_values(&self.values, zeros, reciprocal(unit));
        if let Levels::Iq4 = shape.levels {
            self.fixed.stress_large_values(cpu);
        }
        self.sum_candidates::<false>(cpu, shape.levels, candidates);
        let (mut best, mut most_gain) = (zeros, zeros);
        for (sums, fit) in &mut self.fits[..candidates.len()] {
            let scale = sums.xq / sums.qq.max(1.0);
            let gain = scale * sums.xq;
            (best, most_gain) = (gain.simd_gt(most_gain).select(scale, best), gain.max(most_gain));
            *fit = scale;
        }

        let base = shape.scales.base(best * unit, shape.group);
        let (fixed_base, per_base) = (base * reciprocal(unit), unit * reciprocal(base));
        let [mut least, mut multiple, mut qq, mut xq] = [f32x16::splat(cpu, f32::INFINITY), unit, unit, unit];
        for (sums, scale) in &self.fits[..candidates.len()] {
            let nearest = shape.scales.nearest(*scale * per_base);
            let stored = nearest * fixed_base;
            let error = stored * (stored * sums.qq - (sums.xq + sums.xq));
            let wins = error.simd_lt(least);
            (least, multiple) = (error.min(least), wins.select(nearest, multiple));
            (qq, xq) = (wins.select(sums.qq, qq), wins.select(sums.xq, xq));
        }

        let weight = shares * multiple;
        let curvature = sum_across(weight * multiple * qq, shape.group);
        let refitted = sum_across(weight * xq * unit, shape.group) / curvature;
        Factor { base: refit(base, refitted, curvature.simd_gt(0.0)), multiple }
    }

    /// In fixed point a value is about `scale * level + shift`, counting from the block's `origin`.
    #[inline(always)]
    fn fit_with_offsets(
        &mut self,
        extremes: Extremes<C>,
        shares: f32x16<C>,
        (shape, offsets): (&Shape, Multiples),
        candidates: &[Candidate],
    ) -> [Factor<C>; 2] {
        let cpu = shares.simd;
        let (zeros, infinities) = (f32x16::splat(cpu, 0.0), f32x16::splat(cpu, f32::INFINITY));
        let (mut origin, mut end) = (-extremes.below, extremes.above);
        // A K-quant's offset is never positive, so its range includes zero. Q4_1 and Q5_1 can use the block's true
        // minimum and maximum.
        let is_free = offsets.1 > 0.0;
        if is_free {
            (origin, end) = (infinities, -infinities);
            for &row in self.values.iter() {
                (origin, end) = (origin.min(row + 0.0), end.max(row + 0.0));
            }
        }
        let unit = (end - origin).max(origin.abs() * (1.0 / 4096.0)).max(NEGLIGIBLE) * (1.0 / FULL_SCALE);
        let per_unit = unit.recip();
        self.fixed.set_values(&self.values, origin, per_unit);
        let [w, x] = self.fixed.totals(cpu);
        let (per_w, most_shift) = (w.recip(), if is_free { infinities } else { -origin * per_unit });
        let error = inlined!(|sums: &Sums<C>, scale: f32x16<C>, shift: f32x16<C>| {
            scale * (scale * sums.qq - (sums.xq + sums.xq)) + shift * (shift * w + (scale * sums.q - x) * 2.0)
        });

        let (mut least, mut best_scale, mut best_shift) = (infinities, zeros, zeros);
        self.sum_candidates::<true>(cpu, shape.levels, candidates);
        for (candidate, (sums, fit)) in candidates.iter().zip(&mut self.fits) {
            let (spread, covariance) = (sums.qq * w - sums.q * sums.q, sums.xq * w - sums.q * x);
            // With one level in use, any scale fits as well as another.
            let is_spread = spread.simd_gt(sums.qq * w * (1.0 / (1 << 20) as f32));
            let scale = is_spread.select(covariance / spread, f32x16::splat(cpu, candidate.step()));
            let shift = (x - scale * sums.q) * per_w;
            let scale = shift.simd_gt(most_shift).select((sums.xq - most_shift * sums.q) / sums.qq.max(1.0), scale);
            let (scale, shift) = (scale.max(0.0), shift.min(most_shift));
            let error = error(sums, scale, shift);
            let wins = error.simd_lt(least);
            (least, best_scale, best_shift) =
                (error.min(least), wins.select(scale, best_scale), wins.select(shift, best_shift));
            *fit = scale;
        }

        let best_offset = origin + best_shift * unit;
        let scale_base = shape.scales.base(best_scale * unit + 0.0, shape.group);
        let offset_base = offsets.base(or_zero(best_offset.abs().simd_gt(NEGLIGIBLE), best_offset), shape.group);
        let (per_scale_base, per_offset_base) = (unit * reciprocal(scale_base), reciprocal(offset_base));
        let stored =
            inlined!(|m: f32x16<C>, n: f32x16<C>| (m * scale_base * per_unit, (n * offset_base - origin) * per_unit));
        let (mut least, mut m, mut n, mut best) = (infinities, zeros, zeros, self.fits[0].0);
        for (sums, scale) in &self.fits[..candidates.len()] {
            let nearest_m = shape.scales.nearest(*scale * per_scale_base);
            let shift = (x - stored(nearest_m, zeros).0 * sums.q) * per_w;
            let nearest_n = offsets.nearest((origin + shift * unit) * per_offset_base);
            let (scale, shift) = stored(nearest_m, nearest_n);
            let error = error(sums, scale, shift);
            let wins = error.simd_lt(least);
            (least, m, n) = (error.min(least), wins.select(nearest_m, m), wins.select(nearest_n, n));
            best = Sums {
                q: wins.select(sums.q, best.q),
                qq: wins.select(sums.qq, best.qq),
                xq: wins.select(sums.xq, best.xq),
            };
        }

        // The normal equations, for how much to change each base: [mm mn; mn nn] * changes = [by_m; by_n].
        let (scale, shift) = stored(m, n);
        let sum = inlined!(|terms: f32x16<C>| sum_across(shares * terms, shape.group));
        let (mm, mn, nn) = (sum(m * m * best.qq), sum(m * n * best.q), sum(n * n * w));
        let by_m = sum(m * unit * (best.xq - scale * best.qq - shift * best.q));
        let by_n = sum(n * unit * (x - scale * best.q - shift * w));
        let determinant = mm * nn - mn * mn;
        let is_regular = determinant.simd_gt(mm * nn * (1.0 / 1024.0));
        let change = is_regular.select((by_m * nn - by_n * mn) / determinant, by_m / mm);
        let new_scale_base = refit(scale_base, scale_base + change, mm.simd_gt(0.0));
        let change = (by_n - mn * (new_scale_base - scale_base)) / nn;
        let new_offset_base = refit(offset_base, offset_base + change, nn.simd_gt(0.0));
        [Factor { base: new_scale_base, multiple: m }, Factor { base: new_offset_base, multiple: n }]
    }
}

/// The f16 nearest to `refitted`, where that is known and `base` is in use.
#[inline(always)]
fn refit<C: Vectors>(base: f32x16<C>, refitted: f32x16<C>, is_known: mask32x16<C>) -> f32x16<C> {
    (is_known & base.simd_ne(0.0)).select(ScaleGrid::F16.nearest(refitted.abs()).copysign(refitted), base)
}

#[inline(always)]
fn or_zero<C: Vectors>(keeps: mask32x16<C>, values: f32x16<C>) -> f32x16<C> {
    keeps.select(values, f32x16::splat(values.simd, 0.0))
}

/// `1 / x`, except that 0 and NaN give 0.
#[inline(always)]
pub(crate) fn reciprocal<C: Vectors>(values: f32x16<C>) -> f32x16<C> {
    or_zero(values.abs().simd_gt(0.0), values.recip())
}

#[inline(always)]
fn sum_across<C: Vectors>(terms: f32x16<C>, group: usize) -> f32x16<C> {
    across(terms, group, inlined!(|a, b| a + b))
}

/// Combines the lanes of each group in a fixed order, and leaves the result in all of them.
#[inline(always)]
fn across<C: Vectors>(
    mut lanes: f32x16<C>,
    group: usize,
    combine: impl Fn(f32x16<C>, f32x16<C>) -> f32x16<C>,
) -> f32x16<C> {
    if group > 1 {
        lanes = combine(lanes, lanes.slide_within_blocks::<2>(lanes));
        lanes = combine(lanes, lanes.slide_within_blocks::<1>(lanes));
        let (low, high) = lanes.split();
        lanes = combine(lanes, low.slide::<4>(low).combine(high.slide::<4>(high)));
    }
    if group > 8 {
        let (low, high) = lanes.split();
        lanes = combine(lanes, high.combine(low));
    }
    lanes
}
