//! The scale rules: from the extremes of eight blocks to their scales and zero points.

#![forbid(unsafe_code)]

use super::scale_types::{grid, nearest_codes, power_of_two, values};
use crate::cpu::Vectors;
use crate::dtype::DType;
use crate::quantize::format::Format;
use crate::quantize::overflow::{lowered, safe_magnitude};
use crate::quantize::scheme::ScaleRule;
use crate::scalar::float::{F32_INFINITY, F32_NAN};
use crate::search::ScaleGrid;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8};

/// Each block's largest magnitude above zero and below it. Under the symmetric rules, `above` covers both signs and
/// `below` is zero. The bits of a NaN compare above infinity's.
#[derive(Clone, Copy)]
pub(super) struct Reach<C: Vectors> {
    pub above: f32x8<C>,
    pub below: f32x8<C>,
}

pub(super) struct Found<C: Vectors> {
    /// The scales, as they are stored.
    pub codes: i32x8<C>,
    /// Their values times the tensor scale. A block of zeros has 1 where that gives the same codes.
    pub scales: f32x8<C>,
    pub zero_points: i32x8<C>,
    /// Whether every quotient is small enough for the blockwise encoder. One can be huge where a scale was clamped to
    /// its type's largest value.
    pub are_bounded: bool,
}

/// A rule, with the constants of one format.
#[derive(Clone, Copy)]
pub(super) struct Finder<'f> {
    format: &'f Format,
    rule: ScaleRule,
    /// The number of steps that a block's span is to take.
    steps: f32,
    /// What the span is divided by: that times the tensor scale. It may have overflowed.
    divisor: f32,
    /// The lowest level, and the largest that a value is meant to get.
    levels: (f32, f32),
}

impl<'f> Finder<'f> {
    #[inline(always)]
    pub fn new(format: &'f Format, rule: ScaleRule) -> Self {
        let (lowest, mut max) = format.levels(rule);
        if format.has_integer_codes() && rule != ScaleRule::Range {
            max = format.peak_level as f32;
        }
        let steps = match rule {
            ScaleRule::Mx => 1.0,
            ScaleRule::Range => max - lowest,
            ScaleRule::SignedPeak => -lowest,
            _ => max,
        };
        Self { format, rule, steps, divisor: steps * format.tensor_scale, levels: (lowest, max) }
    }

    /// Under [`ScaleRule::SignedPeak`], `reach` must be zero on the side opposite the peak.
    #[inline(always)]
    pub fn find<C: Vectors, const TWO_SIDED: bool>(self, cpu: C, reach: Reach<C>) -> Found<C> {
        let (format, &ScaleGrid { smallest_normal: normal, largest, .. }) = (self.format, grid(self.format.scale_type));
        let span = if TWO_SIDED { reach.above + reach.below } else { reach.above };
        let quotients = span / self.divisor;
        let wanted = if self.rule == ScaleRule::Mx { leading_power(quotients) * self.mx_factor() } else { quotients };
        let is_ordinary = wanted.simd_ge(normal.max(f32::MIN_POSITIVE)) & wanted.simd_le(largest);
        let mut found = match (is_ordinary & span.simd_le(safe_magnitude(format.value_type))).all_true() {
            true => {
                let (codes, scales) = self.round(cpu, wanted);
                Found {
                    codes,
                    scales: scales * format.tensor_scale,
                    zero_points: i32x8::splat(cpu, 0),
                    are_bounded: true,
                }
            }
            false => self.find_unusual(cpu, reach),
        };
        found.zero_points = i32x8::splat(cpu, format.zero_point);
        if TWO_SIDED && self.rule == ScaleRule::Range {
            let ((lowest, max), zero) = (self.levels, f32x8::splat(cpu, 0.0));
            let zero_points = found.scales.simd_gt(0.0).select((reach.below / found.scales + lowest).min(max), zero);
            found.zero_points = cpu.round_to_i32(zero_points.combine(zero_points)).split().0;
        } else if TWO_SIDED {
            // The lowest level is negative, so a positive peak needs a negative scale.
            let flips = (reach.above.simd_gt(0.0) & span.simd_lt(f32::INFINITY)).to_vector();
            found.codes ^= flips & (1 << (format.scale_type.bits() - 1));
            found.scales = (found.scales.bitcast::<i32x8<C>>() ^ (flips & i32::MIN)).bitcast();
        }
        found
    }

    /// One over the largest power of two among the levels.
    #[inline(always)]
    fn mx_factor(self) -> f32 {
        f32::from_bits((254 << 23) - (self.levels.1.to_bits() & F32_INFINITY))
    }

    /// The codes that `wanted` round to, and their values.
    #[inline(always)]
    fn round<C: Vectors>(self, cpu: C, wanted: f32x8<C>) -> (i32x8<C>, f32x8<C>) {
        let scale_type = self.format.scale_type;
        if scale_type == DType::F32 {
            return (wanted.bitcast(), wanted);
        }
        let mut codes = nearest_codes(cpu, scale_type, wanted);
        let mut rounds_up =
            self.rule == ScaleRule::AbsMaxUp || (self.rule == ScaleRule::Range && scale_type == DType::F8E8M0);
        loop {
            let scales = values(cpu, scale_type, codes);
            if !std::mem::take(&mut rounds_up) {
                return (codes, scales);
            }
            codes -= scales.simd_lt(wanted).to_vector();
        }
    }

    /// For batches with a block of zeros, a value that is not finite, or a scale near either end of its type.
    #[inline(always)]
    fn find_unusual<C: Vectors>(self, cpu: C, Reach { above, below }: Reach<C>) -> Found<C> {
        let (format, scale_type) = (self.format, self.format.scale_type);
        let (&ScaleGrid { smallest, smallest_normal: normal, largest, .. }, one) =
            (grid(scale_type), f32x8::splat(cpu, 1.0));
        let farthest = above.bitcast::<i32x8<C>>().max(below.bitcast::<i32x8<C>>());
        let (is_zero, is_finite) = (farthest.simd_eq(0), farthest.simd_lt(F32_INFINITY as i32));
        // Where the span or the divisor overflows, the same share of both is taken.
        let (span, divisor) = if self.divisor < f32::INFINITY {
            let share = (above + below).simd_lt(f32::INFINITY).select(one, one * 0.5);
            (above * share + below * share, share * self.divisor)
        } else {
            const SHARE: f32 = power_of_two(-17);
            (above * SHARE + below * SHARE, one * (self.steps * SHARE * format.tensor_scale))
        };
        let quotients = span / divisor;
        let wanted = if self.rule == ScaleRule::Mx { self.mx_scales(span, quotients) } else { quotients };
        let wanted = wanted.simd_lt(largest).select(wanted, one * largest).max(smallest);
        let for_zeros = if scale_type == DType::F8E8M0 { smallest } else { 1.0 };
        let (mut codes, mut scales) = self.round(cpu, is_zero.select(one * for_zeros, wanted));

        // The other rules must give other libraries' bits.
        if matches!(self.rule, ScaleRule::Default | ScaleRule::Range) {
            if scale_type != DType::F8E8M0 {
                // Subnormal scales are coarse: the nearest may be a third too small, and clamp the largest value.
                codes -= (quotients.simd_lt(normal) & (scales * divisor).simd_lt(span)).to_vector();
                scales = values(cpu, scale_type, codes);
            }
            let is_high = is_finite & farthest.bitcast::<f32x8<C>>().simd_gt(safe_magnitude(format.value_type));
            for lane in lanes_of(is_high) {
                scales[lane] = lowered(format, self.rule, scales[lane], smallest, above[lane], below[lane]);
                codes = nearest_codes(cpu, scale_type, scales);
            }
        }
        let nan_code = scale_type.float_format().map_or(0, |format| format.nan() as i32);
        let scales = is_finite.select(scales * format.tensor_scale, f32x8::splat(cpu, f32::from_bits(F32_NAN)));
        Found {
            codes: is_finite.select(codes, i32x8::splat(cpu, nan_code)),
            scales: (is_zero & scales.simd_gt(0.0)).select(one, scales),
            zero_points: i32x8::splat(cpu, 0),
            are_bounded: (is_zero | (farthest.bitcast::<f32x8<C>>() * const { power_of_two(-20) }).simd_le(scales))
                .all_true(),
        }
    }

    /// The scales of [`ScaleRule::Mx`] where a quotient may be subnormal or overflow f32, although its scale is in
    /// range. Such a quotient is first scaled by 2<sup>32</sup> or its inverse, to read its exponent.
    #[inline(always)]
    fn mx_scales<C: Vectors>(self, span: f32x8<C>, quotients: f32x8<C>) -> f32x8<C> {
        const SHIFT: f32 = power_of_two(32);
        let is_subnormal = quotients.simd_lt(f32::MIN_POSITIVE);
        let powers = is_subnormal.select(leading_power(quotients * SHIFT) * (1.0 / SHIFT), leading_power(quotients));
        let of_huge = leading_power(span / (self.divisor * SHIFT)) * (self.mx_factor() * SHIFT);
        quotients.simd_lt(f32::INFINITY).select(powers * self.mx_factor(), of_huge)
    }
}

/// Clears all but the leading one of normal values, and makes subnormal ones zero.
#[inline(always)]
fn leading_power<C: Vectors>(values: f32x8<C>) -> f32x8<C> {
    f32x8::from_bits(values.to_bits() & F32_INFINITY)
}

/// The numbers of the lanes that are set.
#[inline(always)]
pub(super) fn lanes_of<C: Vectors>(mask: mask32x8<C>) -> impl Iterator<Item = usize> {
    let mut bits = mask.to_bitmask();
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize % 8);
        bits &= bits.wrapping_sub(1);
        lane
    })
}
