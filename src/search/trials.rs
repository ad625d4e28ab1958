//! Measuring what blocks would lose with each of several steps. A step is the value of level 1.
//!
//! The arithmetic is that of dequantising, so an error of zero means that the block comes back exactly.

use super::rows::{Extremes, WIDTH};
use super::segments::{Cutter, ReadBlocks, SEGMENT, Segments};
use crate::cpu::{Vectors, inlined, vectorized};
use crate::dtype::FloatFormat;
use crate::scalar::float::{F32_INFINITY, F32_SIGN, largest_of, normal_to_f32};
use crate::scalar::scale::WHOLE;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

pub(super) const MOST_STEPS: usize = 16;

/// What a weight of zero counts for, where its block's largest is 1. It only settles ties.
const LEAST_WEIGHT: f32 = 1.0 / (1u128 << 64) as f32;

/// Steps are clamped to this factor above or below a block's largest value, so that nothing overflows. A step so far
/// off loses the whole block anyway.
const FARTHEST_STEP: f32 = (1u64 << 60) as f32;

/// The values that codes can have.
#[derive(Clone, Copy)]
pub(crate) enum Codes {
    Whole { lowest: f32, highest: f32 },
    Float { mantissa_bits: u32, smallest_normal: f32, highest: f32 },
}

impl Codes {
    pub const fn float(format: FloatFormat) -> Self {
        Self::Float {
            mantissa_bits: format.mantissa_bits,
            smallest_normal: f32::from_bits(normal_to_f32(format, 1 << format.mantissa_bits)),
            highest: largest_of(format),
        }
    }
}

/// What a first pass tells of each block.
#[derive(Clone, Copy)]
pub(super) struct Survey<C: Vectors> {
    pub extremes: Extremes<C>,
    /// 0 where there are no weights.
    pub largest_weights: f32x16<C>,
    /// Rounded up to whole segments.
    pub lens: u32x16<C>,
}

/// The working memory.
pub(crate) struct Trials<C: Vectors> {
    cutter: Cutter<C>,
    /// Whether the cutter still has the blocks, as the survey read them.
    has_blocks: bool,
    /// For each step and each block. Only blocks of several segments need them.
    totals: [[f64; WIDTH]; MOST_STEPS],
}

impl<C: Vectors> Trials<C> {
    #[inline(always)]
    pub fn new(cpu: C) -> Self {
        Self { cutter: Cutter::new(cpu), has_blocks: false, totals: [[0.0; _]; _] }
    }

    #[inline(always)]
    pub(super) fn survey(&mut self, cpu: C, read: ReadBlocks) -> Survey<C> {
        // As integers, the bits of magnitudes have their order, and a NaN is the largest.
        let [mut above, mut below, mut weights, mut lens] = [u32x16::splat(cpu, 0); 4];
        self.cutter.cut(cpu, read, &mut |segments| {
            vectorized!(cpu, {
                let extremes = segments.values.extremes(cpu);
                let largest_weights = if segments.is_weighted {
                    segments.weights.extremes(cpu).above.to_bits()
                } else {
                    u32x16::splat(cpu, 0)
                };
                let found = (extremes.above.to_bits(), extremes.below.to_bits(), largest_weights);
                if segments.are_blocks {
                    ((above, below, weights), lens) = (found, u32x16::splat(cpu, SEGMENT as u32));
                    return;
                }
                for (lane, block) in segments.lanes() {
                    (above[block], below[block]) = (above[block].max(found.0[lane]), below[block].max(found.1[lane]));
                    (weights[block], lens[block]) =
                        (weights[block].max(found.2[lane]), lens[block].saturating_add(SEGMENT as u32));
                }
            });
        });
        self.has_blocks = self.cutter.segments.are_blocks;
        Survey {
            extremes: Extremes { above: above.bitcast(), below: below.bitcast() },
            largest_weights: weights.bitcast(),
            lens,
        }
    }

    /// Replaces each step with the weighted sum of the squared errors that it gives, in a unit that depends only on the
    /// block.
    #[inline(never)]
    pub(super) fn measure(
        &mut self,
        cpu: C,
        read: ReadBlocks,
        codes: Codes,
        survey: &Survey<C>,
        steps: &mut [f32x16<C>],
    ) {
        let (totals, count) = (&mut self.totals[..steps.len()], steps.len());
        let mut visit = |segments: &mut Segments<C>| {
            vectorized!(cpu, {
                let factors = normalize(segments, codes, survey);
                for number in 0..count {
                    let scaled = (segments.spread(steps[number]) * factors).max(1.0 / FARTHEST_STEP).min(FARTHEST_STEP);
                    let errors = squared_errors(segments, codes, scaled);
                    if segments.are_blocks {
                        steps[number] = errors;
                        continue;
                    }
                    for (lane, block) in segments.lanes() {
                        totals[number][block] += f64::from(errors[lane]);
                    }
                }
            });
        };
        match std::mem::take(&mut self.has_blocks) {
            true => visit(&mut self.cutter.segments),
            false => self.cutter.cut(cpu, read, &mut visit),
        }
        if !self.cutter.segments.are_blocks {
            for (errors, totals) in steps.iter_mut().zip(totals) {
                *errors.as_mut_array() = std::mem::take(totals).map(|total| total as f32);
            }
        }
    }
}

/// Scales each block's values by a power of two and its weights by a constant, so that the largest of each is near 1,
/// and returns that power. This changes no code, and keeps the squares in range. For float codes, which are symmetric
/// about zero, it also drops the signs.
#[inline(always)]
fn normalize<C: Vectors>(segments: &mut Segments<C>, codes: Codes, survey: &Survey<C>) -> f32x16<C> {
    let exponents = (segments.spread(survey.extremes.magnitudes()).to_bits() & F32_INFINITY).min(253 << 23);
    let factors = f32x16::from_bits((exponents ^ F32_INFINITY) - (1 << 23));
    let kept = if let Codes::Float { .. } = codes { !F32_SIGN } else { u32::MAX };
    for row in segments.values.iter_mut() {
        *row = f32x16::from_bits(row.to_bits() & kept) * factors;
    }
    if segments.is_weighted {
        let largest = segments.spread(survey.largest_weights);
        segments.weights.normalize_weights(largest, LEAST_WEIGHT);
    }
    factors
}

#[inline(always)]
fn squared_errors<C: Vectors>(segments: &Segments<C>, codes: Codes, steps: f32x16<C>) -> f32x16<C> {
    match codes {
        Codes::Whole { lowest, highest } => sum_rounded(
            segments,
            steps,
            inlined!(|quotients: f32x16<C>| quotients.max(lowest).min(highest) + WHOLE - WHOLE),
        ),
        Codes::Float { mantissa_bits, smallest_normal, highest } => {
            let round = inlined!(|quotients: f32x16<C>| {
                // An anchor's last place is the code's, so adding it rounds there.
                let binades =
                    (quotients.to_bits() & F32_INFINITY).cast_signed().max(smallest_normal.to_bits().cast_signed());
                let anchors = f32x16::from_bits(binades.cast_unsigned() + ((23 - mantissa_bits) << 23));
                (quotients + anchors - anchors).min(highest)
            });
            sum_rounded(segments, steps, round)
        }
    }
}

#[inline(always)]
fn sum_rounded<C: Vectors>(
    segments: &Segments<C>,
    steps: f32x16<C>,
    round: impl Fn(f32x16<C>) -> f32x16<C>,
) -> f32x16<C> {
    let (reciprocals, mut sums) = (steps.recip(), f32x16::splat(steps.simd, 0.0));
    let squared_error = inlined!(|values: f32x16<C>| {
        let errors = round(values * reciprocals) * steps - values;
        errors * errors
    });
    if segments.is_weighted {
        for (&values, &weights) in segments.values.iter().zip(segments.weights.iter()) {
            sums += squared_error(values) * weights;
        }
    } else {
        for &[first, second] in segments.values.as_chunks().0 {
            sums = sums + squared_error(first) + squared_error(second);
        }
    }
    sums
}
