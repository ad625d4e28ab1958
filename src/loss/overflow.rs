//! Finding the sources that are beyond a target's range.

use crate::cpu::unaligned::elements;
use crate::cpu::{Cpu, Kernel, Loop, Signature};
use crate::dtype::DType;
use crate::scalar::float::Carrier;
use crate::scalar::with::with;
use crate::scalar::{Rounder, Rules, Word, narrow, rounding_runs};
use std::marker::PhantomData;

/// Whether any of the f32 `sources` is a NaN, or above `largest` in magnitude.
pub(super) fn any_above(sources: &[u8], largest: f32) -> bool {
    Kernel::plain::<AnyAbove>().run(sources, &mut (), &largest, 0)
}

struct AnyAbove;

impl Signature for AnyAbove {
    type Dst = ();
    type Params<'a> = f32;
    type Output = bool;
}

// SAFETY: it is given no room.
unsafe impl<C: Cpu> Loop<C, Self> for AnyAbove {
    #[inline(always)]
    fn run(_: C, src: &[u8], (): &mut (), largest: &f32, _: u64) -> bool {
        elements::<i32>(src).iter().fold(0, |most, bits| most.max(bits.0 & i32::MAX)) > largest.to_bits() as i32
    }
}

/// How many of the f64 `sources` are finite, and round to a value outside the target's range.
pub(super) fn count_overflows(sources: &[u8], rules: &Rules, index: u64) -> u64 {
    let kernel = with!(R = rounder(rules.rounding), Some(Kernel::plain::<Overflows<R>>()));
    kernel.expect("the rules name a mode").run(sources, &mut (), rules, index)
}

enum Counting {}

impl Signature for Counting {
    type Dst = ();
    type Params<'a> = Rules;
    type Output = u64;
}

struct Overflows<R>(PhantomData<R>);

// SAFETY: it is given no room.
unsafe impl<C: Cpu, R: Rounder> Loop<C, Counting> for Overflows<R> {
    #[inline(always)]
    fn run(_: C, src: &[u8], (): &mut (), rules: &Rules, index: u64) -> u64 {
        if rules.target == DType::F8E8M0 {
            let range = f64::power_of_two(-127)..=f64::power_of_two(127);
            count_finite(src, rules, index, |value, _: R| (value < *range.start()) | (value > *range.end()))
        } else if let Some(format) = rules.target.float_format() {
            // Rounding the bits of the f64 gives the target's precision with no limit on the exponent.
            let dropped = u64::from(52 - format.mantissa_bits);
            let largest = format.max_finite() + (u64::from(1023 - format.bias) << format.mantissa_bits);
            count_finite(src, rules, index, |value, rounder: R| {
                rounder.shift_right(value.abs().to_bits(), dropped, value.is_sign_negative()).exceeds(largest)
            })
        } else {
            let (lowest, max) = rules.target.integer_range();
            let (lowest, beyond) = (lowest as f64, (max / 2 + 1) as f64 * 2.0);
            count_finite(src, rules, index, |value, rounder: R| {
                let whole = narrow::to_integral(value, rounder);
                (whole < lowest) | (whole >= beyond)
            })
        }
    }
}

#[inline(always)]
fn count_finite<R: Rounder>(src: &[u8], rules: &Rules, index: u64, matches: impl Fn(f64, R) -> bool) -> u64 {
    let mut count = 0;
    for (run, rounder) in rounding_runs::<f64, R>(src, rules, index) {
        for (offset, value) in elements::<f64>(run).iter().enumerate() {
            let value = value.0;
            // `is_finite` becomes a comparison that Valgrind 3.19 gets wrong for NaN.
            count += u64::from((value.abs() <= f64::MAX) & matches(value, rounder.at(offset)));
        }
    }
    count
}
