//! Rounding. Every mode is one comparison: the magnitude goes up when the discarded fraction exceeds a threshold.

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

/// Chooses between a value's two neighbours. A fraction fills all of a word but its top bit, so that signed
/// comparisons serve, which are the only kind that x86 has before AVX-512.
pub(crate) trait Rounder: Copy {
    /// Whether a tiny fraction must keep its size, and not only stay above zero.
    const WEIGHS_FRACTION: bool;

    /// A rounder for the elements from `index` on, and for how many of them it holds.
    fn starting_at(mode: Rounding, seed: u64, index: u64) -> (Self, usize);

    /// The rounder of the element `offset` places on.
    fn at(self, offset: usize) -> Self;

    /// The largest fraction that rounds down to `whole`.
    fn threshold<W: Word>(self, whole: W, is_negative: bool) -> W;

    /// Whether values of this sign always round toward zero.
    fn truncates(self, is_negative: bool) -> bool;

    /// `magnitude` over 2<sup>`shift`</sup>, rounded. A shift of the word's width or more needs the top two bits clear.
    #[inline(always)]
    fn shift_right<W: Word>(self, magnitude: W, shift: W, is_negative: bool) -> W {
        let widest = W::of(u64::from(W::BITS) - 1);
        let near = shift.min(widest);
        let whole = magnitude >> near;
        let mut fraction = (magnitude << (widest - near)) & W::SIGNED_MAX;
        if Self::WEIGHS_FRACTION {
            fraction = fraction >> (shift - near).min(widest);
        }
        whole + W::of(fraction.exceeds(self.threshold(whole, is_negative)).into())
    }
}

/// The five modes that depend on the value alone.
#[derive(Clone, Copy)]
pub(crate) struct Deterministic {
    positive: u64,
    negative: u64,
    /// 1 where a tie leaves an odd neighbour.
    leaves_odd: u64,
}

impl Deterministic {
    const ALWAYS: u64 = 0;
    const HALF: u64 = 1 << 62;
    const NEVER: u64 = u64::MAX >> 1;
}

impl Rounder for Deterministic {
    const WEIGHS_FRACTION: bool = false;

    #[inline(always)]
    fn starting_at(mode: Rounding, _: u64, _: u64) -> (Self, usize) {
        let (positive, negative, leaves_odd) = match mode {
            Rounding::NearestAway => (Self::HALF - 1, Self::HALF - 1, 0),
            Rounding::TowardZero => (Self::NEVER, Self::NEVER, 0),
            Rounding::Up => (Self::ALWAYS, Self::NEVER, 0),
            Rounding::Down => (Self::NEVER, Self::ALWAYS, 0),
            _ => (Self::HALF, Self::HALF, 1),
        };
        (Self { positive, negative, leaves_odd }, usize::MAX)
    }

    #[inline(always)]
    fn at(self, _: usize) -> Self {
        self
    }

    #[inline(always)]
    fn threshold<W: Word>(self, whole: W, is_negative: bool) -> W {
        let [positive, negative] = [W::of(self.positive >> (64 - W::BITS)), W::of(self.negative >> (64 - W::BITS))];
        (if is_negative { negative } else { positive }) - (whole & W::of(self.leaves_odd))
    }

    #[inline(always)]
    fn truncates(self, is_negative: bool) -> bool {
        (is_negative & (self.negative == Self::NEVER)) | (!is_negative & (self.positive == Self::NEVER))
    }
}

/// The threshold is a 31-bit hash of the seed and the element's index. The index's upper half goes into a key, which
/// leaves two 32-bit multiplications for each element. Users replay these draws, so they must never change.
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
    fn threshold<W: Word>(self, _: W, _: bool) -> W {
        let hash = (self.counter ^ (self.counter >> 16)).wrapping_mul(0x21f0_aaad);
        let draw = (hash ^ (hash >> 15) ^ self.key).wrapping_mul(0x735a_2d97) >> 1;
        // Ones below the draw, so that a wide word's extra fraction bits decide nothing.
        let spare = W::of(u64::from(W::BITS) - 32);
        (W::of(draw.into()) << spare) | ((W::of(1) << spare) - W::of(1))
    }

    #[inline(always)]
    fn truncates(self, _: bool) -> bool {
        false
    }
}

/// SplitMix64's finaliser.
#[inline(always)]
fn splitmix(z: u64) -> u64 {
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}
