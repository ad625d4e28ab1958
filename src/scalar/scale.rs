//! The arithmetic of scaled conversion, for one block or one element: f32, one IEEE operation at a time.

use super::float::{F32_INFINITY, F32_NAN, F32_SIGN, normal_to_f32};
use super::rounding::Rounding;
use super::rules::Rules;
use super::single::convert_one;
use crate::dtype::{DType, FloatFormat, by_dtype};

/// How a block's scale follows from its elements. Below, `a` is the block's largest magnitude, `max` and `lowest` are
/// the limits of the code type, and `g` is the tensor scale or 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ScaleRule {
    /// [`ScaleRule::Range`] for unsigned codes, and [`ScaleRule::Mx`] for signed codes with an e8m0 scale. Otherwise
    /// it is [`ScaleRule::AbsMax`], but a subnormal scale is rounded up, and a scale is lowered if a finite value would
    /// come back infinite in the source's type.
    #[default]
    Default,
    /// `a / (max * g)`, rounded to the nearest scale.
    AbsMax,
    /// The same, rounded up, so that a coarse scale type does not clamp the largest values.
    AbsMaxUp,
    /// `2^(floor(log2(a / g)) - floor(log2(max)))`, as the OCP microscaling formats have it.
    Mx,
    /// The span from the lowest to the highest element and 0, over `(max - lowest) * g`, with a zero point.
    /// It takes integer codes only, and every call needs the zero points. A subnormal or e8m0 scale is rounded up, and
    /// a scale is lowered as under [`ScaleRule::Default`].
    Range,
}

impl ScaleRule {
    /// How the result of [`ScaleFinder::scale`] is rounded to the scale's type.
    #[inline(always)]
    pub(crate) fn scale_rounding(self, scale_type: DType) -> Rounding {
        match (self, scale_type) {
            (Self::AbsMaxUp, _) | (Self::Range, DType::F8E8M0) => Rounding::Up,
            _ => Rounding::Default,
        }
    }

    /// Whether it corrects scales at both ends of their range. The others must give other libraries' bits.
    #[inline(always)]
    fn corrects_scales(self) -> bool {
        matches!(self, Self::Default | Self::Range)
    }
}

/// The lowest and the largest value of a code type or a scale type.
#[inline(always)]
pub(crate) fn limits(dtype: DType) -> (f32, f32) {
    static LIMITS: [(f32, f32); DType::COUNT] = by_dtype!(|dtype| match dtype.float_format() {
        Some(format) if format.bits() <= 32 => {
            let max = f32::from_bits(normal_to_f32(format, format.max_finite() as u32));
            (-max, max)
        }
        _ => (dtype.integer_range().0 as f32, dtype.integer_range().1 as f32),
    });
    LIMITS[dtype.row_number()]
}

/// A rule, with the constants of one scheme. Here [`ScaleRule::Default`] stands for the corrected
/// [`ScaleRule::AbsMax`].
#[derive(Clone, Copy)]
pub(crate) struct ScaleFinder {
    divisor: f32,
    /// For [`ScaleRule::Mx`]: one over the code type's largest power of two.
    mx_factor: f32,
    smallest: f32,
    largest: f32,
    for_zeros: f32,
    /// Quotients below this are rounded up: the smallest normal scale, or 0 if the rule does not do that.
    rounds_up_below: f32,
    /// The power of two whose last place in f32 is the smallest scale. Adding it rounds to a subnormal scale.
    subnormal_rounder: f32,
}

impl ScaleFinder {
    #[inline(always)]
    pub fn new(rule: ScaleRule, code_type: DType, scale_type: DType, tensor_scale: f32) -> Self {
        let (lowest, max) = limits(code_type);
        let format = scale_type.float_format().unwrap_or(FloatFormat::F32);
        let last_place = i32::from(format.has_sign()) - (format.bias + format.mantissa_bits) as i32;
        let power_of_two = |exponent| f32::from_bits(FloatFormat::F32.power_of_two(exponent) as u32);
        let smallest = power_of_two(last_place);
        let divisor = match rule {
            ScaleRule::Mx => tensor_scale,
            ScaleRule::Range => (max - lowest) * tensor_scale,
            _ => max * tensor_scale,
        };
        let mx_factor = f32::from_bits((254 << 23) - (max.to_bits() & F32_INFINITY));
        let for_zeros = if format.has_sign() { 1.0 } else { smallest };
        let smallest_normal = power_of_two(last_place + format.mantissa_bits as i32);
        let rounds_up_below = if rule.corrects_scales() { smallest_normal } else { 0.0 };
        let (largest, subnormal_rounder) = (limits(scale_type).1, power_of_two(last_place + 23));
        Self { divisor, mx_factor, smallest, largest, for_zeros, rounds_up_below, subnormal_rounder }
    }

    /// The scale, not yet rounded to its type, of a block that reaches so far above and below zero. Both are the codes
    /// of magnitudes, which order as their values do, with NaN last.
    #[inline(always)]
    pub fn scale<const IS_MX: bool>(&self, above: i32, below: i32) -> f32 {
        let span = f32::from_bits(above as u32) + f32::from_bits(below as u32);
        let quotient = span / self.divisor;
        let scale = if IS_MX {
            // A quotient beyond f32's range still has a logarithm, and the scale that it leads to may be in range.
            let room = if quotient < f32::INFINITY { 1.0 } else { 4_294_967_296.0 };
            leading_power_of_two(span / (self.divisor * room)) * (self.mx_factor * room)
        } else if quotient < self.rounds_up_below {
            // Subnormal scales are coarse: the nearest may be a third too small, and clamp the largest value.
            let nearest = quotient + self.subnormal_rounder;
            let is_short = (nearest - self.subnormal_rounder) * self.divisor < span;
            f32::from_bits(nearest.to_bits() + u32::from(is_short)) - self.subnormal_rounder
        } else {
            quotient
        };
        // An infinite span over an infinite divisor is NaN, which fails the first test and so becomes the largest.
        let scale = if scale < self.largest { scale } else { self.largest };
        let scale = if scale > self.smallest { scale } else { self.smallest };
        match above.max(below) {
            0 => self.for_zeros,
            farthest if farthest >= F32_INFINITY as i32 => f32::from_bits(F32_NAN),
            _ => scale,
        }
    }
}

/// Corrects the scales of the rare blocks that lie so near the top of the source's type that rounding could take a
/// value past it. It follows [`ScaleFinder::scale`].
#[derive(Clone, Copy)]
pub(crate) struct OverflowGuard {
    pub rule: ScaleRule,
    pub source_type: DType,
    pub code_type: DType,
    pub scale_type: DType,
    pub tensor_scale: f32,
    /// How the codes will be rounded.
    pub rounding: Rounding,
}

impl OverflowGuard {
    /// The code of the largest magnitude that needs no correction. Quantising never doubles a block's extreme.
    #[inline(always)]
    pub fn safe_magnitude(&self) -> i32 {
        if self.rule.corrects_scales() { (limits(self.result_type()).1 / 2.0).to_bits() as i32 } else { i32::MAX }
    }

    /// The type in which results must be finite. Integers saturate, so only the arithmetic's f32 can overflow for them.
    #[inline(always)]
    fn result_type(&self) -> DType {
        let is_narrow = |format: FloatFormat| format.has_sign() && format.bits() < 32;
        if self.source_type.float_format().is_some_and(is_narrow) { self.source_type } else { DType::F32 }
    }

    /// What to store in place of the `scale` that [`ScaleFinder::scale`] gave for `above` and `below`.
    #[cold]
    pub fn correct(&self, mut scale: f32, above: i32, below: i32) -> f32 {
        if !(self.safe_magnitude() + 1..F32_INFINITY as i32).contains(&above.max(below)) {
            return scale;
        }
        let finder = ScaleFinder::new(self.rule, self.code_type, self.scale_type, self.tensor_scale);
        let (above, below) = (f32::from_bits(above as u32), f32::from_bits(below as u32));
        if above + below == f32::INFINITY {
            let half = |magnitude: f32| (magnitude / 2.0).to_bits() as i32;
            scale = ScaleFinder { divisor: finder.divisor / 2.0, ..finder }.scale::<false>(half(above), half(below));
        }
        scale = round_to(self.scale_type, scale, self.rule.scale_rounding(self.scale_type));
        // A lower scale can give the extreme a farther level, so it may take a few rounds.
        while scale > finder.smallest {
            let step = scale * self.tensor_scale;
            let level = self.farthest_level(step, above, below);
            if round_to(self.result_type(), level * step, Rounding::NearestEven).is_finite() {
                break;
            }
            let fitting = limits(self.result_type()).1 / level / self.tensor_scale;
            scale = round_to(self.scale_type, fitting.clamp(finder.smallest, scale.next_down()), Rounding::Down);
        }
        scale
    }

    /// The largest magnitude of `code - zero_point` that a block's extremes can get.
    fn farthest_level(&self, step: f32, above: f32, below: f32) -> f32 {
        let (lowest, max) = limits(self.code_type);
        let outward = matches!(self.rounding, Rounding::Up | Rounding::Down | Rounding::Stochastic);
        let rounding = if outward { Rounding::Up } else { Rounding::NearestAway };
        let levels = if self.code_type.is_float() { self.code_type } else { DType::I32 };
        let level = |magnitude: f32, limit: f32| round_to(levels, magnitude / step, rounding).min(limit);
        if self.rule != ScaleRule::Range {
            // The sign of the extreme is not known, and integers reach farther below zero.
            return level(above, -lowest);
        }
        let zero_point = zero_point(below, step, lowest).round_ties_even().min(max);
        level(above, max - zero_point).max(level(below, zero_point - lowest))
    }
}

/// Rounds a value that is not negative to another type, and gives it as f32: infinity if it overflows.
fn round_to(dtype: DType, value: f32, rounding: Rounding) -> f32 {
    let rules = Rules { rounding: Rules::rounding_for(dtype, rounding), ..Rules::default_for(dtype) };
    convert_one(value.to_bits().into(), DType::F32, &rules, 0)
        .and_then(|code| convert_one(code, dtype, &Rules::default_for(DType::F32), 0))
        .map_or(f32::INFINITY, |bits| f32::from_bits(bits as u32))
}

/// Clears all but the leading one of a value that is not negative.
#[inline(always)]
fn leading_power_of_two(value: f32) -> f32 {
    let bits = value.to_bits() as i32;
    // Converting a subnormal's code to a float and back finds its leading one.
    let leading = f32::from_bits((bits.min(1 << 23) as f32).to_bits() & F32_INFINITY);
    let of_subnormal = (leading + 8_388_608.0).to_bits() - 8_388_608f32.to_bits();
    f32::from_bits(of_subnormal.max(bits as u32 & F32_INFINITY))
}

/// The zero point, not yet rounded, of a block that reaches `below` zero by that magnitude.
#[inline(always)]
pub(crate) fn zero_point(below: f32, scale: f32, lowest: f32) -> f32 {
    if scale > 0.0 { lowest + below / scale } else { 0.0 }
}

/// One over a scale, for [`divide_by_reciprocal`]; or NaN where that would lose a zero's sign or underflow too soon.
#[inline(always)]
pub(crate) fn reciprocal(scale: f32) -> f32 {
    const LIMIT: f32 = (1u64 << 60) as f32;
    1.0 / if (1.0 / LIMIT..=LIMIT).contains(&scale) { scale } else { f32::NAN }
}

/// Where this is finite, it has the bits of `value / scale`, unless both are too small to have any code but zero's.
/// One exact remainder corrects the product, as Brisebarre, Muller and Raina prove ("Accelerating correctly rounded
/// floating-point division when the divisor is known in advance", 2004).
#[inline(always)]
pub(crate) fn divide_by_reciprocal(value: f32, scale: f32, reciprocal: f32) -> f32 {
    let estimate = value * reciprocal;
    estimate.mul_add(scale, -value).mul_add(-reciprocal, estimate)
}

/// What stands for a `quotient` that may not be finite: +0 where the scale is zero, or is NaN and `blanks_nan`; and
/// otherwise `nan` for a NaN.
#[inline(always)]
pub(crate) fn unusual_quotient(quotient: f32, scale: f32, blanks_nan: bool, nan: f32) -> f32 {
    // Zero wraps round to the top.
    let last_usable = if blanks_nan { F32_INFINITY } else { !F32_SIGN };
    let is_usable = (scale.to_bits() & !F32_SIGN).wrapping_sub(1) < last_usable;
    let bits = if quotient.is_nan() { nan.to_bits() } else { quotient.to_bits() };
    f32::from_bits(bits & if is_usable { u32::MAX } else { 0 })
}

/// CPUs differ in the NaN that their arithmetic gives.
#[inline(always)]
pub(crate) fn with_canonical_nan(value: f32) -> f32 {
    f32::from_bits(if value.is_nan() { F32_NAN } else { value.to_bits() })
}

/// Adding this rounds to a whole number, nearest-even, which then stands in the sum's low bits as two's complement.
/// Beyond 2<sup>22</sup> the sum is only sure to be out of any code's range.
pub(crate) const WHOLE: f32 = 12_582_912.0;

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(50_000) })]

        /// The hard quotients lie beside a tie between two floats, and the hard scales have nearly all bits set.
        #[test]
        fn dividing_by_the_reciprocal_gives_the_quotient(
            scale_exponent in 127 - 62..127 + 62u32,
            scale_mantissa in prop_oneof![0..1u32 << 23, (1u32 << 23) - 4..1 << 23, 0..2u32],
            quotient in (127 - 20) << 23..(127 + 20u32) << 23,
            nudge in -1..=1,
        ) {
            let scale = f32::from_bits(scale_exponent << 23 | scale_mantissa);
            let tie = f64::from(f32::from_bits(quotient)).midpoint(f32::from_bits(quotient + 1).into());
            let value = f32::from_bits(((tie * f64::from(scale)) as f32).to_bits().wrapping_add_signed(nudge));
            for value in [value, -value, 0.0, -0.0] {
                let found = divide_by_reciprocal(value, scale, reciprocal(scale));
                if f64::from(scale).log2().abs() <= 60.0 {
                    prop_assert_eq!(found.to_bits(), (value / scale).to_bits());
                } else {
                    prop_assert!(found.is_nan());
                }
            }
        }
    }
}
