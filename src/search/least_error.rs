//! The positive scale, among some that can be stored, with which a block loses least.
//!
//! The candidates are multiples of the *tight* scale, which is the least that clamps nothing.

use super::candidates::{self, Ratios};
use super::grid::ScaleGrid;
use super::segments::ReadBlocks;
use super::trials::{Codes, MOST_STEPS, Trials};
use crate::cpu::Vectors;
use crate::scalar::float::{F32_INFINITY, F32_NAN};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

/// Below this magnitude a dequantised value may be subnormal. The trials do not model that rounding, so such a block
/// keeps its default scale unless another is exact.
const SMALLEST_SEARCHED: f32 = 1.0 / (1u128 << 100) as f32;

/// How often the search may start again from the smallest scale that it tried.
const MOST_ROUNDS: usize = 12;

/// The smallest positive error. Only a scale that holds the block exactly can beat it.
const ONLY_EXACT: f32 = f32::from_bits(1);

/// Distances from the tight scale, in units of its last place.
const NEIGHBOURS: [i32; 6] = [-1, 1, -2, 2, -3, 3];

/// How blocks are stored: each value is a code times a scale times the tensor scale.
#[derive(Clone, Copy)]
pub(crate) struct LeastError {
    pub codes: Codes,
    pub grid: ScaleGrid,
    pub tensor_scale: f32,
    /// A block with a larger magnitude could dequantise to infinity.
    pub safe_magnitude: f32,
}

/// The best scale so far for each block, and its error.
struct Best<C: Vectors> {
    scales: f32x16<C>,
    errors: f32x16<C>,
}

impl LeastError {
    /// The best scale for each block, which is NaN if a value is not finite. A block keeps the scale that `defaults`
    /// makes of its largest magnitude, unless another is surely better.
    #[inline(always)]
    pub fn search<C: Vectors>(
        &self,
        cpu: C,
        trials: &mut Trials<C>,
        read: ReadBlocks,
        mut defaults: impl FnMut(f32x16<C>) -> f32x16<C>,
    ) -> f32x16<C> {
        let (lowest, highest, Ratios { ratios, usual, longest_usual }) = self.traits();
        let survey = trials.survey(cpu, read);
        let (are_finite, magnitudes) = (survey.extremes.are_finite(), survey.extremes.magnitudes());
        let tight = (survey.extremes.above / highest).max(survey.extremes.below / -lowest) / self.tensor_scale;
        let is_long = survey.lens.simd_gt(longest_usual);
        let tries_all = is_long | survey.largest_weights.simd_gt(0.0);
        let count = 2 + if tries_all.any_true() { ratios.len() } else { usual };

        let mut scales = [self.grid.nearest(tight); MOST_STEPS];
        scales[0] = defaults(magnitudes);
        let (mut best, mut centres, mut goes_on) = (Best { scales: scales[0], errors: tight }, tight, are_finite);
        let mut errors = scales;
        for round in 0..MOST_ROUNDS {
            for (number, (scales, &ratio)) in scales[2..count].iter_mut().zip(ratios).enumerate() {
                let nearest = self.grid.nearest(centres * ratio);
                *scales = if number < usual { nearest } else { tries_all.select(nearest, *scales) };
            }
            // The default is often the tight scale, and is then tried only once.
            let scales = &scales[usize::from(scales[0].simd_eq(scales[1]).all_true())..count];
            let errors = self.steps(scales, &mut errors);
            trials.measure(cpu, read, self.codes, &survey, errors);
            if round == 0 {
                let is_safe = magnitudes.simd_le(self.safe_magnitude) & magnitudes.simd_ge(SMALLEST_SEARCHED);
                best.errors = is_safe.select(errors[0] * self.margin(), errors[0].min(ONLY_EXACT));
            }
            best.update(&scales[1..], &errors[1..], goes_on);
            // A long block may gain from clamping its outliers by more than any candidate does.
            goes_on &= is_long
                & best.scales.simd_eq(scales[scales.len() - 1])
                & best.scales.simd_lt(self.grid.nearest(centres));
            centres = best.scales;
            if !goes_on.any_true() {
                break;
            }
        }

        // An f32 scale may hold a block exactly, while rounding has put the tight scale a few ulps away from it. So
        // where the error is tiny, the neighbours are tried too.
        let rounding_errors = survey.lens.to_float::<f32x16<C>>() * (256.0 * f32::EPSILON * f32::EPSILON);
        let is_nearly_exact = are_finite & best.errors.simd_gt(0.0) & best.errors.simd_lt(rounding_errors);
        if self.grid.is_f32() && is_nearly_exact.any_true() {
            for (scales, ulps) in scales.iter_mut().zip(NEIGHBOURS) {
                *scales = self
                    .grid
                    .nearest(f32x16::from_bits(tight.to_bits().max(4).min(F32_INFINITY - 4) + ulps.cast_unsigned()));
            }
            let errors = self.steps(&scales[..NEIGHBOURS.len()], &mut errors);
            trials.measure(cpu, read, self.codes, &survey, errors);
            best.errors = best.errors.min(ONLY_EXACT);
            best.update(&scales, errors, is_nearly_exact);
        }
        are_finite.select(best.scales, f32x16::splat(cpu, f32::from_bits(F32_NAN)))
    }

    #[inline(always)]
    fn steps<'a, C: Vectors>(&self, scales: &[f32x16<C>], room: &'a mut [f32x16<C>]) -> &'a mut [f32x16<C>] {
        for (steps, &scales) in room.iter_mut().zip(scales) {
            *steps = scales * self.tensor_scale;
        }
        &mut room[..scales.len()]
    }

    /// The lowest level, or -1 if none is negative; the highest; and the candidates.
    #[inline(always)]
    fn traits(&self) -> (f32, f32, Ratios) {
        let (lowest, highest, ratios) = match self.codes {
            Codes::Whole { lowest, highest } if highest - lowest < 16.0 => {
                (lowest.min(-1.0), highest, candidates::INT4)
            }
            Codes::Whole { lowest, highest } => (lowest.min(-1.0), highest, candidates::INT8),
            Codes::Float { highest: highest @ ..8.0, .. } => (-highest, highest, candidates::FP4),
            Codes::Float { highest, .. } => (-highest, highest, candidates::FP8),
        };
        (lowest, highest, if self.grid.has_only_powers() { candidates::POWERS } else { ratios })
    }

    /// A scale replaces the default only if its error is below this fraction of the default's. The margin covers the
    /// trials' own error: they multiply by a reciprocal where the encoder divides, and their sums are rounded.
    #[inline(always)]
    fn margin(&self) -> f32 {
        let levels = if let Codes::Whole { lowest, highest } = self.codes { highest.max(-lowest) } else { 16.0 };
        1.0 - (levels + 16.0) / (1 << 19) as f32
    }
}

impl<C: Vectors> Best<C> {
    /// Of equal errors, the first wins.
    #[inline(always)]
    fn update(&mut self, scales: &[f32x16<C>], errors: &[f32x16<C>], may_change: mask32x16<C>) {
        for (&scales, &errors) in scales.iter().zip(errors) {
            let wins = may_change & errors.simd_lt(self.errors);
            (self.scales, self.errors) = (wins.select(scales, self.scales), wins.select(errors, self.errors));
        }
    }
}
