//! ggml's reference rules for the types that it does not search, in its own order of operations.

#![forbid(unsafe_code)]

use super::encode::{BlockWriter, Encode, EncodeParams};
use super::extremes::{Batch, Slab, first_of_magnitude, load};
use super::layouts::{Block, Q8_K};
use crate::cpu::{LANES, Vectors, inlined};
use crate::dtype::FloatFormat;
use crate::scalar::float::{F32_INFINITY, F32_NAN};
use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, i32x16, u8x32, u32x16};
use std::marker::PhantomData;

const F16_NAN: u16 = FloatFormat::F16.nan() as u16;

/// A block of one slab.
pub(super) trait Simple: Block {
    const FIT: Fit;

    /// `d` and `m` are the codes of f16. `m` is the block's second one, if it has two.
    fn new<C: Vectors>(d: u16, m: u16, codes: u8x32<C>) -> Self;
}

/// How a block's codes are laid over its values.
#[derive(Clone, Copy)]
pub(super) enum Fit {
    /// The largest magnitude gets code 127 or -127. The sum of the values may be stored too.
    Magnitude { has_sum: bool },
    /// The first value of the largest magnitude gets code 0, and zero gets the middle one.
    SignedPeak { levels: u8 },
    /// The smallest value gets code 0, and the largest gets the last.
    Range { levels: u8 },
}

impl Fit {
    /// Each block's `d` and `m`. `d` is NaN if a value is not finite.
    #[inline(always)]
    fn find<C: Vectors, const N: usize>(self, cpu: C, batch: Batch<N>) -> [f32x8<C>; 2] {
        let (nan, zero) = (f32x8::splat(cpu, f32::from_bits(F32_NAN)), f32x8::splat(cpu, 0.0));
        let (peaks, divisor) = match self {
            Self::Magnitude { .. } => (batch.magnitudes(cpu), 127.0),
            Self::SignedPeak { levels } => (batch.signed_peaks(cpu), -f32::from(levels / 2)),
            Self::Range { levels } => {
                let [lowest, highest] = batch.extremes(cpu);
                let d = (highest - lowest) / f32::from(levels - 1);
                return [(lowest.is_finite() & highest.is_finite()).select(d, nan), lowest];
            }
        };
        [peaks.is_finite().select(peaks / divisor, nan), zero]
    }

    /// The codes of finite values, before any clamp.
    #[inline(always)]
    fn codes<C: Vectors>(self, values: f32x16<C>, origin: f32, reciprocal: f32) -> i32x16<C> {
        match self {
            // The lowest bit moves a tie away from zero, and is too small to move anything else across one.
            Self::Magnitude { .. } => values.simd.round_to_i32(f32x16::from_bits((values * reciprocal).to_bits() | 1)),
            Self::SignedPeak { levels } => (values * reciprocal + (f32::from(levels / 2) + 0.5)).to_int(),
            Self::Range { .. } => ((values - origin) * reciprocal + 0.5).to_int(),
        }
    }
}

/// What the blocks of a batch need besides their values.
#[derive(Clone, Copy)]
struct BatchScales {
    d: [f32; 8],
    reciprocals: [f32; 8],
    origins: [f32; 8],
    /// Each `d` and then each `m`, as f16.
    stored: [u16; 16],
}

impl BatchScales {
    #[inline(always)]
    fn new<C: Vectors, const N: usize>(cpu: C, fit: Fit, batch: Batch<N>) -> Self {
        let ([d, m], zero) = (fit.find(cpu, batch), f32x8::splat(cpu, 0.0));
        let reciprocals = d.recip().is_finite().select(d.recip(), zero);
        // Where the range overflows, so might the distance from `m`.
        let origins = reciprocals.simd_eq(0.0).select(zero, m);
        Self { d: *d, reciprocals: *reciprocals, origins: *origins, stored: *cpu.narrow_to_f16(d.combine(m)) }
    }

    #[inline(always)]
    fn write<B: Simple, C: Vectors>(
        &self,
        cpu: C,
        slabs: &[Slab],
        params: &mut EncodeParams,
        blocks: &mut BlockWriter<B>,
    ) {
        for (number, slab) in (0..8).zip(slabs) {
            params.upcoming.prefetch_next();
            blocks.push(self.block(cpu, number, slab, params));
        }
    }

    /// The block of the batch's slab with this number.
    #[inline(always)]
    fn block<B: Simple, C: Vectors>(&self, cpu: C, number: usize, slab: &Slab, params: &EncodeParams) -> B {
        let (d, mut m) = (self.stored[number], self.stored[8 + number]);
        if d == F16_NAN {
            params.count_overflows(|| count_finite(slab));
            return B::new(F16_NAN, 0, u8x32::splat(cpu, 0));
        }
        let ([low, high], origin, reciprocal) = (load(cpu, slab), self.origins[number], self.reciprocals[number]);
        let (low, high) = (B::FIT.codes(low, origin, reciprocal), B::FIT.codes(high, origin, reciprocal));
        let unclamped = cpu.pack_i8([low, high]);
        // Only a value opposite a signed peak can land beyond the last code.
        let codes = match B::FIT {
            Fit::SignedPeak { levels } => unclamped.min(levels as i8 - 1),
            _ => unclamped,
        };
        // With a factor beyond f16, no value comes back finite.
        let is_finite = |code: u16| u64::from(code & 0x7fff) <= FloatFormat::F16.max_finite();
        params.count_overflows(inlined!(|| match is_finite(d) && is_finite(m) {
            true => unclamped.simd_gt(codes).to_bitmask().count_ones() as usize,
            false => LANES,
        }));
        if let Fit::Magnitude { has_sum: true } = B::FIT {
            m = cpu.narrow_to_f16(f32x16::splat(cpu, (low + high).reduce_sum() as f32 * self.d[number]))[0];
        }
        B::new(d, m, codes.cast_unsigned())
    }
}

pub(super) struct Reference<B>(PhantomData<B>);

impl<B: Simple> Encode for Reference<B> {
    type Block = B;

    #[inline(always)]
    fn encode<C: Vectors>(cpu: C, src: &[u8], mut params: EncodeParams, blocks: &mut BlockWriter<B>) {
        let (mut rest, mut ready): (&[Slab], Option<(BatchScales, &[Slab])>) = (src.as_chunks().0, None);
        loop {
            // The next batch's divisions run while this one's codes are made.
            let next = match (rest.first_chunk::<8>(), rest) {
                (Some(eight), _) => Some((BatchScales::new(cpu, B::FIT, Batch(eight.each_ref())), &rest[..8])),
                (None, [first, ..]) => {
                    let few = &rest[..rest.len().min(2)];
                    Some((BatchScales::new(cpu, B::FIT, Batch([first, &few[few.len() - 1]])), few))
                }
                (None, []) => None,
            };
            if let Some((scales, slabs)) = &ready {
                scales.write(cpu, slabs, &mut params, blocks);
            }
            let Some((_, slabs)) = next else { return };
            (rest, ready) = (&rest[slabs.len()..], next);
        }
    }
}

impl Encode for Reference<Q8_K> {
    type Block = Q8_K;

    #[inline(always)]
    fn encode<C: Vectors>(cpu: C, src: &[u8], mut params: EncodeParams, blocks: &mut BlockWriter<Q8_K>) {
        for slabs in src.as_chunks().0.as_chunks::<8>().0 {
            let peak = signed_peak(cpu, slabs);
            let reciprocal = -127.0 / peak;
            if !peak.is_finite() {
                params.count_overflows(|| count_finite(slabs.as_flattened()));
                blocks.push(Q8_K::new(f32::from_bits(F32_NAN), Zeroable::zeroed(), Zeroable::zeroed()));
                continue;
            }
            let (reciprocal, d) = if reciprocal.is_finite() { (reciprocal, 1.0 / reciprocal) } else { (0.0, 0.0) };
            let (mut codes, mut sums) = ([[0; LANES]; 8], [0; 16]);
            for (number, slab) in slabs.iter().enumerate() {
                params.upcoming.prefetch_next();
                let [low, high] = load(cpu, slab);
                let (low, high) = (cpu.round_to_i32(low * reciprocal), cpu.round_to_i32(high * reciprocal));
                codes[number] = *cpu.pack_i8([low, high]).cast_unsigned();
                [sums[2 * number], sums[2 * number + 1]] = [low.reduce_sum() as i16, high.reduce_sum() as i16];
            }
            // Next to the largest f32, `d` may be rounded up by enough to take a value past it.
            if !(127.0 * d).is_finite() {
                params
                    .count_overflows(|| codes.as_flattened().iter().filter(|&&code| matches!(code, 127 | 129)).count());
            }
            blocks.push(Q8_K::new(d, codes, sums));
        }
    }
}

/// The first element of the largest magnitude, or one that is not finite.
#[inline(always)]
fn signed_peak<C: Vectors>(cpu: C, slabs: &[Slab; 8]) -> f32 {
    let (mut above, mut below) = (i32x16::splat(cpu, 0), u32x16::splat(cpu, 1 << 31));
    for slab in slabs {
        let [low, high] = load(cpu, slab);
        above = above.max(low.bitcast::<i32x16<C>>().max(high.bitcast::<i32x16<C>>()));
        below = below.max(low.to_bits().max(high.to_bits()));
    }
    let (above, below) = (above.reduce_max(), below.reduce_max().cast_signed());
    let bits = match above.cmp(&(below & i32::MAX)) {
        std::cmp::Ordering::Equal if above != 0 => first_of_magnitude(slabs.as_flattened(), above),
        order => std::hint::select_unpredictable(order.is_lt(), below, above),
    };
    f32::from_bits(bits.cast_unsigned())
}

#[cold]
#[inline(never)]
pub(super) fn count_finite(floats: &[u8]) -> usize {
    floats.as_chunks().0.iter().filter(|&&bits| u32::from_ne_bytes(bits) & F32_INFINITY != F32_INFINITY).count()
}
