//! The integers that codes stand for, and rounding to them.

use crate::cpu::{Vectors, inlined};
use fearless_simd::prelude::*;
use fearless_simd::{i8x32, i8x64, i16x32, u8x16, u8x32, u8x64};

pub(crate) const IQ4_LEVELS: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

#[derive(Clone, Copy)]
pub(crate) enum Levels {
    /// Every integer from the first to the second.
    Even(i16, i16),
    Iq4,
}

impl Levels {
    #[inline(always)]
    pub const fn ends(self) -> (i16, i16) {
        match self {
            Self::Even(lowest, highest) => (lowest, highest),
            Self::Iq4 => (IQ4_LEVELS[0] as i16, IQ4_LEVELS[15] as i16),
        }
    }
}

/// Twice the point at which the nearest level changes from this one to the next.
const fn doubled_midpoint(level: usize) -> i16 {
    IQ4_LEVELS[level] as i16 + IQ4_LEVELS[level + 1] as i16
}

/// The number of the level that is nearest to each quotient, which is given doubled and rounded down.
#[inline(always)]
pub(crate) fn nearest_iq4<C: Vectors>(cpu: C, doubled: i16x32<C>) -> i8x32<C> {
    /// Just below each level's upper midpoint. These fit a byte once each half of the levels is shifted by 128.
    const BOUNDS: [i8; 16] = {
        let (mut bounds, mut level) = ([0; 16], 0);
        while level < 15 {
            bounds[level] = (doubled_midpoint(level) - 1 + if level < 7 { 128 } else { -128 }) as i8;
            level += 1;
        }
        bounds
    };
    let narrow = inlined!(|shorts: i16x32<C>| shorts.split().0.saturating_narrow(shorts.split().1));
    let is_upper = narrow(doubled).simd_ge(doubled_midpoint(7) as i8);
    let shifted = is_upper.select(narrow(doubled - 128), narrow(doubled + 128));
    // The rest of a binary search.
    let bounds = u8x32::block_splat(u8x16::load_array(cpu, bytemuck::must_cast(BOUNDS)));
    let mut numbers = is_upper.to_vector() & 8;
    for step in [4, 2, 1] {
        let bound = bounds.swizzle_dyn_within_blocks((numbers + (step - 1)).cast_unsigned()).cast_signed();
        numbers += shifted.simd_gt(bound).to_vector() & step;
    }
    numbers
}

/// [`nearly_nearest_iq4`] takes quotients times this fraction. They then span the range of a byte, and each aligned
/// interval of 16 values has at most one midpoint between levels.
pub(super) const IQ4_STRETCH: (i16, i16) = (9, 8);

/// Indexed by a byte's upper four bits. Adding the entry to the byte leaves the number of its level in those bits.
const IQ4_CORRECTIONS: [u8; 16] = {
    // The lowest byte stands for all that is below it, and so has the lowest level.
    let (mut corrections, mut byte, mut level, mut start) = ([0; 16], -127, 0, -128);
    while byte < 128 {
        let passes = level < 15 && 2 * byte * IQ4_STRETCH.1 > doubled_midpoint(level) * IQ4_STRETCH.0;
        assert!(!passes || start % 16 == 0 || byte % 16 == 0);
        level += passes as usize;
        start = if passes || byte % 16 == 0 { byte } else { start };
        corrections[byte as u8 as usize / 16] = (16 * level as i16 - start) as u8;
        byte += 1;
    }
    corrections
};

/// Two table look-ups in place of a search. Close to a midpoint, it may give the other level.
#[inline(always)]
pub(super) fn nearly_nearest_iq4<C: Vectors>(cpu: C, stretched: [i16x32<C>; 2]) -> [i16x32<C>; 2] {
    let corrections = u8x64::block_splat(u8x16::load_array(cpu, IQ4_CORRECTIONS));
    let levels = u8x64::block_splat(u8x16::load_array(cpu, bytemuck::must_cast(IQ4_LEVELS)));
    let look_up = inlined!(|bytes: i8x64<C>| {
        let bytes = bytes.cast_unsigned();
        let numbers = (bytes + corrections.swizzle_dyn_within_blocks(bytes >> 4)) >> 4;
        levels.swizzle_dyn_within_blocks(numbers).cast_signed()
    });
    cpu.through_bytes(stretched, look_up)
}
