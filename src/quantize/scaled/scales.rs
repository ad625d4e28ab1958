//! From how far blocks reach to their scales and zero points.

use crate::convert::plain::map;
use crate::cpu::Cpu;
use crate::cpu::unaligned::{Unaligned, elements, slots};
use crate::cpu::{Kernel, Loop, Room, Signature};
use crate::dtype::DType;
use crate::scalar::Rounding;
use crate::scalar::scale::{OverflowGuard, ScaleFinder, ScaleRule, limits, zero_point};
use bytemuck::Pod;
use std::hint::black_box;

/// What to find for each block, as an f32 that is not yet rounded to its type.
#[derive(Clone, Copy)]
pub(crate) enum Finding {
    /// From how far it reaches above zero, or to either side.
    Scales,
    /// From its scale, as stored.
    ZeroPoints,
}

pub(crate) struct BlockFacts<'a> {
    /// The bytes of how far each block reaches below zero, or of zeros where a rule looks to either side.
    pub below: &'a [u8],
    pub rule: ScaleRule,
    pub source_type: DType,
    pub code_type: DType,
    pub scale_type: DType,
    pub tensor_scale: f32,
    /// How the codes will be rounded.
    pub rounding: Rounding,
}

impl Finding {
    /// Writes the f32 of each block in `src` to the start of `dst`, and gives what it wrote.
    #[inline(always)]
    pub fn run<'d>(self, src: &[u8], dst: &'d mut Room, facts: &BlockFacts) -> &'d mut [u8] {
        // Hidden, so that it stays a call through a pointer, which keeps it within the caller's floating-point environment.
        black_box(self.select()).convert(src, dst, facts, 0)
    }
}

impl Signature for Finding {
    type Dst = Room;
    type Params<'a> = BlockFacts<'a>;
    type Output = usize;
}

impl Finding {
    #[inline]
    fn select(self) -> Kernel<Self> {
        match self {
            Self::Scales => Kernel::plain::<FindScales>(),
            Self::ZeroPoints => Kernel::plain::<FindZeroPoints>(),
        }
    }
}

struct FindScales;

// SAFETY: `map_pairs` counts what it writes.
unsafe impl<C: Cpu> Loop<C, Finding> for FindScales {
    #[inline(always)]
    fn run<'a>(_: C, above: &[u8], dst: &mut Room, facts: &'a BlockFacts<'a>, _: u64) -> usize {
        let &BlockFacts { below, rule, source_type, code_type, scale_type, tensor_scale, rounding } = facts;
        let finder = ScaleFinder::new(rule, code_type, scale_type, tensor_scale);
        if rule == ScaleRule::Mx {
            return map_pairs(above, below, dst, |above, below| finder.scale::<true>(above, below));
        }
        let (guard, mut farthest) =
            (OverflowGuard { rule, source_type, code_type, scale_type, tensor_scale, rounding }, 0);
        let written = map_pairs(above, below, dst, |above: i32, below| {
            farthest = farthest.max(above).max(below);
            finder.scale::<false>(above, below)
        });
        if farthest > guard.safe_magnitude() {
            map_pairs(above, below, dst, |above, below| {
                guard.correct(finder.scale::<false>(above, below), above, below)
            });
        }
        written
    }
}

struct FindZeroPoints;

// SAFETY: `map_pairs` counts what it writes.
unsafe impl<C: Cpu> Loop<C, Finding> for FindZeroPoints {
    #[inline(always)]
    fn run<'a>(_: C, scales: &[u8], dst: &mut Room, facts: &'a BlockFacts<'a>, _: u64) -> usize {
        let (lowest, tensor_scale) = (limits(facts.code_type).0, facts.tensor_scale);
        map_pairs(scales, facts.below, dst, |scale: f32, below| zero_point(below, scale * tensor_scale, lowest))
    }
}

/// Multiplies each f32 in `scales` by the tensor scale, into the start of `dst`, and gives what it wrote.
pub(crate) fn times_tensor_scale<'d>(scales: &[u8], dst: &'d mut Room, tensor_scale: f32) -> &'d mut [u8] {
    black_box(Multiply.select()).convert(scales, dst, &tensor_scale, 0)
}

struct Multiply;

impl Signature for Multiply {
    type Dst = Room;
    type Params<'a> = f32;
    type Output = usize;
}

impl Multiply {
    #[inline]
    fn select(self) -> Kernel<Self> {
        Kernel::plain::<Self>()
    }
}

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu> Loop<C, Self> for Multiply {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, &factor: &f32, _: u64) -> usize {
        map(src, dst, |scale: f32, _| scale * factor)
    }
}

/// Combines each element of `firsts` with its fellow in `seconds`.
#[inline(always)]
fn map_pairs<T: Pod>(firsts: &[u8], seconds: &[u8], dst: &mut Room, mut combine: impl FnMut(T, T) -> f32) -> usize {
    let firsts = elements::<T>(firsts);
    let (seconds, dst) = (&elements::<T>(seconds)[..firsts.len()], &mut slots::<f32>(dst)[..firsts.len()]);
    for (slot, (first, second)) in dst.iter_mut().zip(firsts.iter().zip(seconds)) {
        slot.write(Unaligned(combine(first.0, second.0)));
    }
    size_of_val(dst)
}
