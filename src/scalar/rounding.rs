//! Rounding. Every mode adds a fraction of the last place to the magnitude, and then truncates.

#![forbid(unsafe_code)]

use super::rules::Rules;
use super::word::Word;

/// Which neighbour stands in for a value that the target cannot hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rounding {
    /// [`Rounding::NearestEven`] to a float and [`Rounding::TowardZero`] to an integer.
    #[default]
    Default,
    /// The nearer one; on a tie, the even one.
    NearestEven,
    /// The nearer one; on a tie, the one farther from zero.
    NearestAway,
    /// The one nearer to zero.
    TowardZero,
    /// The larger one.
    Up,
    /// The smaller one.
    Down,
    /// Either, with the odds that make the expected result equal the source.
    Stochastic,
}

impl Rounding {
    pub(crate) fn is_nearest(self) -> bool {
        matches!(self, Self::NearestEven | Self::NearestAway)
    }
}

/// A rounding mode, as the fraction that it adds. A fraction fills all of a word but its top bit.
pub(crate) trait Rounder: Copy {
    /// Whether the result depends on the size of a tiny fraction, as in stochastic rounding. The other modes need to
    /// know only that it is not zero.
    const WEIGHS_FRACTION: bool = false;

    /// A rounder for the elements from `index` on, and the number of elements for which it is valid.
    fn starting_at(mode: Rounding, seed: u64, index: u64) -> (Self, usize);

    /// The rounder of the element `offset` places on.
    #[inline(always)]
    fn at(self, _offset: usize) -> Self {
        self
    }

    /// What to add to a magnitude whose whole part is `whole`.
    fn increment<W: Word>(self, whole: W, is_negative: bool) -> W;

    /// `magnitude` over 2<sup>`shift`</sup>, rounded. The carry must fit the word, and a shift that leaves the word
    /// needs the top two bits clear.
    #[inline(always)]
    fn shift_right<W: Word>(self, magnitude: W, shift: W, is_negative: bool) -> W {
        let widest = W::of(u64::from(W::BITS) - 1);
        let near = shift.min(widest);
        let magnitude = if Self::WEIGHS_FRACTION { magnitude.shift_out(shift - near) } else { magnitude };
        (magnitude + (self.increment(magnitude >> near, is_negative) >> (widest - near))) >> near
    }
}

/// Cuts `src` into the runs of elements that one rounder serves.
#[inline(always)]
pub(crate) fn rounding_runs<'s, S, R: Rounder>(
    mut src: &'s [u8],
    rules: &Rules,
    mut index: u64,
) -> impl Iterator<Item = (&'s [u8], R)> {
    std::iter::from_fn(move || {
        (!src.is_empty()).then(|| {
            let (rounder, count) = R::starting_at(rules.rounding, rules.seed, index);
            let run;
            (run, src) = src.split_at(src.len().min(count.saturating_mul(size_of::<S>())));
            index = index.wrapping_add(count as u64);
            (run, rounder)
        })
    })
}

const NOTHING: u32 = 0;
const HALF: u32 = 1 << 30;
const ALMOST_ONE: u32 = u32::MAX >> 1;

/// A 31-bit fraction in a word of any width, with `rest` in the bits that follow.
#[inline(always)]
fn fraction<W: Word>(first: u32, rest: u32) -> W {
    W::of(((u64::from(first) << 32) | u64::from(rest)) >> (64 - W::BITS))
}

#[derive(Clone, Copy)]
pub(crate) struct TiesToEven;

impl Rounder for TiesToEven {
    #[inline(always)]
    fn starting_at(_: Rounding, _: u64, _: u64) -> (Self, usize) {
        (Self, usize::MAX)
    }

    #[inline(always)]
    fn increment<W: Word>(self, whole: W, _: bool) -> W {
        fraction::<W>(HALF - 1, u32::MAX) + (whole & W::of(1))
    }
}

/// The four modes whose increment depends on the sign alone.
#[derive(Clone, Copy)]
pub(crate) struct BySign {
    positive: u32,
    negative: u32,
}

impl Rounder for BySign {
    #[inline(always)]
    fn starting_at(mode: Rounding, _: u64, _: u64) -> (Self, usize) {
        let (positive, negative) = match mode {
            Rounding::NearestAway => (HALF, HALF),
            Rounding::Up => (ALMOST_ONE, NOTHING),
            Rounding::Down => (NOTHING, ALMOST_ONE),
            _ => (NOTHING, NOTHING),
        };
        (Self { positive, negative }, usize::MAX)
    }

    #[inline(always)]
    fn increment<W: Word>(self, _: W, is_negative: bool) -> W {
        let first = if is_negative { self.negative } else { self.positive };
        // Fill the lower bits of a 64-bit word with the last bit, so that `ALMOST_ONE` is all ones at any width.
        fraction(first, (first & 1).wrapping_neg())
    }
}

/// Rounds up when the first 31 bits of the fraction exceed a hash of the seed and the element's index. The index's
/// upper half goes into a key, which leaves two 32-bit multiplications for each element. Users replay these draws, so
/// they must never change.
#[derive(Clone, Copy)]
pub(crate) struct Stochastic {
    counter: u32,
    key: u32,
}

impl Stochastic {
    const STEP: u32 = 0x9e37_79b9;
}

impl Rounder for Stochastic {
    const WEIGHS_FRACTION: bool = true;

    #[inline(always)]
    fn starting_at(_: Rounding, seed: u64, index: u64) -> (Self, usize) {
        let key = splitmix(splitmix(seed.wrapping_add(0x9e37_79b9_7f4a_7c15)).wrapping_add(index >> 32));
        let low = index as u32;
        let first = Self { counter: key as u32, key: (key >> 32) as u32 }.at(low as usize);
        (first, (!low as usize).saturating_add(1))
    }

    #[inline(always)]
    fn at(self, offset: usize) -> Self {
        Self { counter: self.counter.wrapping_add((offset as u32).wrapping_mul(Self::STEP)), ..self }
    }

    #[inline(always)]
    fn increment<W: Word>(self, _: W, _: bool) -> W {
        let hash = (self.counter ^ (self.counter >> 16)).wrapping_mul(0x21f0_aaad);
        let inverted_draw = !(hash ^ (hash >> 15) ^ self.key).wrapping_mul(0x735a_2d97) >> 1;
        fraction(inverted_draw, 0)
    }
}

/// SplitMix64's finaliser.
#[inline(always)]
fn splitmix(z: u64) -> u64 {
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}
