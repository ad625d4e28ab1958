//! Loops over a scalar function, which the compiler vectorises.

use crate::cpu::Cpu;
use crate::cpu::unaligned::{Unaligned, elements, slots};
use crate::cpu::{Loop, Room};
use crate::dtype::Element;
use crate::scalar::cast::Cast;
use crate::scalar::encode::Ceilings;
use crate::scalar::float::{Carrier, Float};
use crate::scalar::narrow::{self, Wide};
use crate::scalar::{Rounder, Rules, Word, decode, encode, rounding_runs};
use bytemuck::Pod;
use std::marker::PhantomData;

/// Converts each element, given its offset.
#[inline(always)]
pub(crate) fn map<S: Pod, D: Pod>(src: &[u8], dst: &mut Room, convert: impl Fn(S, usize) -> D) -> usize {
    let src = elements::<S>(src);
    let dst = &mut slots::<D>(dst)[..src.len()];
    for (offset, (value, slot)) in src.iter().zip(&mut *dst).enumerate() {
        slot.write(Unaligned(convert(value.0, offset)));
    }
    size_of_val(dst)
}

/// Converts each element, given its rounder.
#[inline(always)]
fn map_rounding<S: Pod, D: Pod, R: Rounder>(
    src: &[u8],
    dst: &mut Room,
    rules: &Rules,
    index: u64,
    convert: impl Fn(S, R) -> D,
) -> usize {
    let mut written = 0;
    for (run, rounder) in rounding_runs::<S, R>(src, rules, index) {
        written += map(
            run,
            &mut dst[written..],
            #[inline(always)]
            |value, offset| convert(value, rounder.at(offset)),
        );
    }
    written
}

/// Between C's own types, by the default rules.
pub(crate) struct Native<S, D>(PhantomData<(S, D)>);

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu, S: Cast<D>, D: Pod> Loop<C> for Native<S, D> {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map(src, dst, |value: S, _| if C::CONVERTS_WIDE { value.cast::<true>() } else { value.cast::<false>() })
    }
}

/// To bool. With `IGNORE_SIGN`, a lone top bit is a zero too.
pub(crate) struct IsNonzero<W, const IGNORE_SIGN: bool>(PhantomData<W>);

impl<W: Word, const IGNORE_SIGN: bool> IsNonzero<W, IGNORE_SIGN> {
    #[inline(always)]
    pub fn test(code: W) -> bool {
        (if IGNORE_SIGN { code & W::SIGNED_MAX } else { code }) != W::of(0)
    }
}

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu, W: Word, const IGNORE_SIGN: bool> Loop<C> for IsNonzero<W, IGNORE_SIGN> {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map(src, dst, |code, _| u8::from(Self::test(code)))
    }
}

/// A plain copy.
pub(crate) struct Duplicate;

// SAFETY: it counts what it copies.
unsafe impl<C: Cpu> Loop<C> for Duplicate {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        dst[..src.len()].write_copy_of_slice(src).len()
    }
}

/// From one byte order to the other.
pub(crate) struct SwapBytes<W>(PhantomData<W>);

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu, W: Word> Loop<C> for SwapBytes<W> {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map(src, dst, |code: W, _| code.swap_bytes())
    }
}

/// Holds an integer to the target's range.
pub(crate) struct Clamp<T>(PhantomData<T>);

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu, T: Element + Ord> Loop<C> for Clamp<T>
where
    i64: Cast<T>,
    u64: Cast<T>,
{
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, rules: &Rules, _: u64) -> usize {
        let ((own_lowest, own_max), (lowest, max)) = (T::DTYPE.integer_range(), rules.target.integer_range());
        let (lowest, max): (T, T) = (lowest.max(own_lowest).cast::<true>(), max.min(own_max).cast::<true>());
        map(src, dst, |value: T, _| value.max(lowest).min(max))
    }
}

/// Holds finite floats to the target's range.
pub(crate) struct ClampFinite<F>(PhantomData<F>);

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu, F: Carrier> Loop<C> for ClampFinite<F> {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, rules: &Rules, _: u64) -> usize {
        let (from, to) = (F::FORMAT, rules.target_format());
        let rebiased = to.max_finite() + (u64::from(from.bias - to.bias) << to.mantissa_bits);
        let largest = F::Code::of(rebiased << (from.mantissa_bits - to.mantissa_bits));
        map(src, dst, |bits, _| encode::clamp_finite::<F>(bits, largest))
    }
}

/// Saturates the infinities or replaces the NaNs among the target's codes.
pub(crate) struct ReplaceSpecials<W>(PhantomData<W>);

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu, W: Word> Loop<C> for ReplaceSpecials<W> {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, rules: &Rules, _: u64) -> usize {
        let format = rules.target_format();
        map(src, dst, |code: W, _| encode::replace_specials(code, format, rules.saturate, rules.canonical_nan))
    }
}

/// To f32 by rounding to odd, so that a later rounding to nearest acts as if on the source.
pub(crate) struct ToOdd<S>(PhantomData<S>);

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu, S: Wide> Loop<C> for ToOdd<S> {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map(src, dst, |value: S, _| value.to_odd_f32())
    }
}

/// From f64 to a narrower float, in any mode.
pub(crate) struct Round<D, R>(PhantomData<(D, R)>);

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu, D: Float, R: Rounder> Loop<C> for Round<D, R> {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, rules: &Rules, index: u64) -> usize {
        let ceilings = Ceilings::new::<f64>(rules);
        map_rounding(src, dst, rules, index, |bits, rounder: R| encode::encode::<f64, D>(bits, rounder, ceilings))
    }
}

/// From e8m0 to f32.
pub(crate) struct DecodeE8M0;

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu> Loop<C> for DecodeE8M0 {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map(src, dst, |code, _| decode::decode_e8m0(code))
    }
}

/// From f32 or f64 to e8m0, in any mode.
pub(crate) struct RoundToE8M0<F, R>(PhantomData<(F, R)>);

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu, F: Carrier, R: Rounder> Loop<C> for RoundToE8M0<F, R> {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, rules: &Rules, index: u64) -> usize {
        let saturate = rules.saturate;
        map_rounding(src, dst, rules, index, |bits, rounder: R| encode::encode_e8m0::<F>(bits, rounder, saturate))
    }
}

/// To a whole number of the same type, in any mode.
pub(crate) struct ToIntegral<F, R>(PhantomData<(F, R)>);

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu, F: Carrier, R: Rounder> Loop<C> for ToIntegral<F, R> {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, rules: &Rules, index: u64) -> usize {
        map_rounding(src, dst, rules, index, |value: F, rounder: R| narrow::to_integral(value, rounder))
    }
}

/// From a 64-bit integer to an f64 with the target's precision, in any mode.
pub(crate) struct ToPrecision<R, const SIGNED: bool>(PhantomData<R>);

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu, R: Rounder, const SIGNED: bool> Loop<C> for ToPrecision<R, SIGNED> {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, rules: &Rules, index: u64) -> usize {
        let precision = rules.target_format().mantissa_bits + 1;
        map_rounding(src, dst, rules, index, |bits, rounder: R| {
            narrow::to_precision::<SIGNED>(bits, precision, rounder)
        })
    }
}
