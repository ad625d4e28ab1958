//! Loops that measure what the conversion of one strip lost.

use super::report::Loss;
use crate::cpu::memory::{self, Scratch};
use crate::cpu::unaligned::{Unaligned, elements, slots};
use crate::cpu::{Cpu, LANES, Lanes};
use crate::cpu::{Kernel, Loop, Signature};
use crate::dtype::DType;
use crate::scalar::cast::halves_as_f64;
use crate::scalar::float::{Carrier, F32_SIGN, normal_to_f32};
use crate::scalar::rounding_runs;
use crate::scalar::with::with;
use crate::scalar::{Rounder, Rounding, Rules, Word, narrow};
use bytemuck::Pod;
use std::hint::black_box;
use std::marker::PhantomData;

/// The most elements that a [`Measurement`] takes.
pub(crate) const MEASURED_STRIP: usize = 1024;

/// A measurement of source values, which are a kernel's `src`, against their results, which are its `dst`.
#[derive(Clone, Copy)]
pub(crate) enum Measurement {
    /// Both sides are f32, and each difference is exact in f32 unless the source is beyond the target's range. It
    /// declines a strip that has such a source.
    Ordinary,
    /// As `Ordinary`, for any f32. It declines a strip with a difference that is not exact, or not finite.
    Near,
    /// Each side is f64, i64 or u64. It leaves `overflowed` at zero.
    Exact(DType, DType),
    /// Counts `overflowed` alone, among f64 sources.
    Overflow(Rounding),
}

impl Signature for Measurement {
    type Dst = [u8];
    type Params<'a> = Rules;
    type Output = Option<Loss>;
}

impl Measurement {
    pub fn kernel(self) -> Kernel<Self> {
        self.select().expect("every path has every measurement")
    }
}

impl Measurement {
    #[inline]
    fn select(self) -> Option<Kernel<Self>> {
        macro_rules! exact {
            ($T:ident = $dtype:expr, $body:expr) => {
                with!($T = $dtype, [DType::F64 => f64, DType::I64 => i64, DType::U64 => u64], $body)
            };
        }
        match self {
            Self::Ordinary => Some(Kernel::plain::<FloatLoss<false>>()),
            Self::Near => Some(Kernel::plain::<FloatLoss<true>>()),
            Self::Exact(from, to) => exact!(S = from, exact!(D = to, Some(Kernel::plain::<ExactLoss<S, D>>()))),
            Self::Overflow(rounding) => with!(R = rounder(rounding), Some(Kernel::plain::<Overflows<R>>())),
        }
    }
}

/// Adds up squares in a fixed number of lanes and a fixed order, so that every path gives the same bits.
#[inline(always)]
fn sum_of_squares<C: Cpu, T: Pod + Into<f64>>(values: &[u8]) -> f64 {
    // The square of an f32 is exact in f64, so fusing the addition changes nothing.
    let add_square = |sum: f64, value: T| {
        let value = value.into();
        if C::HAS_FMA && size_of::<T>() == 4 { value.mul_add(value, sum) } else { sum + value * value }
    };
    let mut sums = [0.0; LANES];
    let tiles = elements::<Lanes<T>>(values);
    for tile in tiles {
        // This loop leaves memory idle, so it is the time to fetch the next strip.
        memory::prefetch((&raw const *tile).cast::<T>().wrapping_add(MEASURED_STRIP).cast(), size_of::<Lanes<T>>());
        let tile = tile.0;
        for lane in 0..LANES {
            sums[lane] = add_square(sums[lane], tile[lane]);
        }
    }
    // Hidden, or the compiler splits the loop's vectors to suit the additions below.
    let sums = black_box(sums);
    let eighths: [f64; 8] =
        std::array::from_fn(|lane| (sums[lane] + sums[lane + 8]) + (sums[lane + 16] + sums[lane + 24]));
    let pairs: [f64; 2] =
        std::array::from_fn(|lane| (eighths[lane] + eighths[lane + 4]) + (eighths[lane + 2] + eighths[lane + 6]));
    elements::<T>(&values[size_of_val(tiles)..]).iter().fold(pairs[0] + pairs[1], |sum, value| add_square(sum, value.0))
}

struct FloatLoss<const CHECKS_DIFFERENCES: bool>;

// SAFETY: it is given no room.
unsafe impl<C: Cpu, const CHECKS_DIFFERENCES: bool> Loop<C, Measurement> for FloatLoss<CHECKS_DIFFERENCES> {
    #[inline(always)]
    fn run(_: C, src: &[u8], results: &mut [u8], rules: &Rules, _: u64) -> Option<Loss> {
        let sources = elements::<f32>(src);
        // Each result gives way to its error.
        let results = &mut results.as_chunks_mut::<4>().0[..sources.len()];
        // Hidden, because the compiler otherwise counts in a way that takes more instructions.
        let one = black_box(1);
        let (mut max_error, mut inexact, mut zeroed, mut doubts) = (0, 0u32, 0u32, 0);
        for offset in 0..sources.len() {
            let (source, result) = (sources[offset].0, f32::from_ne_bytes(results[offset]));
            let difference = source - result;
            if CHECKS_DIFFERENCES {
                // Taking the difference from the larger of the two is exact, and gives the other only if it was exact.
                doubts |= ((source - difference) - result).to_bits() | ((result + difference) - source).to_bits();
            }
            let error = difference.to_bits() & !F32_SIGN;
            results[offset] = error.to_ne_bytes();
            max_error = max_error.max(error as i32);
            let differs = (error as i32).min(one) as u32;
            inexact += differs;
            zeroed += if result == 0.0 { differs } else { 0 };
        }
        let format = rules.target_format();
        let largest = f32::from_bits(normal_to_f32(format, format.max_finite() as u32));
        let sum_squared_source = sum_of_squares::<C, f32>(src);
        // The sum bounds every source, so that most strips need no look at each.
        let are_in_range = CHECKS_DIFFERENCES
            || sum_squared_source.sqrt() <= largest.into()
            || sources.iter().fold(true, |all, source| all & ({ source.0 }.abs() <= largest));
        if !are_in_range || doubts & !F32_SIGN != 0 {
            return None;
        }
        Some(Loss {
            inexact: inexact.into(),
            zeroed: zeroed.into(),
            max_error: f32::from_bits(max_error as u32).into(),
            sum_squared_error: sum_of_squares::<C, f32>(results.as_flattened()),
            sum_squared_source,
            ..Loss::default()
        })
    }
}

/// A value as the nearest f64 and what that leaves over.
trait Exact: Pod {
    fn parts(self) -> (f64, f64);
}

impl Exact for f64 {
    #[inline(always)]
    fn parts(self) -> (f64, f64) {
        (self, 0.0)
    }
}

impl Exact for i64 {
    #[inline(always)]
    fn parts(self) -> (f64, f64) {
        exact_sum(halves_as_f64::<true>(self as u64))
    }
}

impl Exact for u64 {
    #[inline(always)]
    fn parts(self) -> (f64, f64) {
        exact_sum(halves_as_f64::<false>(self))
    }
}

/// Dekker's sum, for an `upper` that is zero or the larger in magnitude.
#[inline(always)]
fn exact_sum((upper, lower): (f64, f64)) -> (f64, f64) {
    let sum = upper + lower;
    (sum, lower - (sum - upper))
}

/// `f64::is_finite` becomes a comparison that Valgrind 3.19 gets wrong for NaN.
#[inline(always)]
fn is_finite(value: f64) -> bool {
    value.abs() <= f64::MAX
}

struct ExactLoss<S, D>(PhantomData<(S, D)>);

// SAFETY: it is given no room.
unsafe impl<C: Cpu, S: Exact, D: Exact> Loop<C, Measurement> for ExactLoss<S, D> {
    #[inline(always)]
    fn run(_: C, src: &[u8], results: &mut [u8], _: &Rules, _: u64) -> Option<Loss> {
        let sources = elements::<S>(src);
        // Each result gives way to its error.
        let results = &mut results.as_chunks_mut::<8>().0[..sources.len()];
        let mut scratch = Scratch::<{ 8 * MEASURED_STRIP }>::new();
        let finite_sources = &mut slots::<f64>(scratch.room())[..sources.len()];
        let (mut loss, mut max_error) = (Loss::default(), 0);
        for offset in 0..sources.len() {
            let (source, source_rest) = S::parts(sources[offset].0);
            let (result, result_rest) = D::parts(bytemuck::must_cast(results[offset]));
            let is_same = ((source == result) & (source_rest == result_rest)) | (source.is_nan() & result.is_nan());
            loss.inexact += u64::from(!is_same);
            loss.zeroed += u64::from((source != 0.0) & (result == 0.0));
            loss.nans += u64::from(source.is_nan());
            loss.infinities += u64::from(source.abs() == f64::INFINITY);
            let are_finite = is_finite(source) & is_finite(result);
            let error = if are_finite { ((source - result) + (source_rest - result_rest)).abs() } else { 0.0 };
            max_error = max_error.max(error.to_bits() as i64);
            results[offset] = error.to_ne_bytes();
            finite_sources[offset].write(Unaligned(if are_finite { source } else { 0.0 }));
        }
        // SAFETY: the loop wrote every source.
        let finite_sources = unsafe { scratch.room()[..8 * sources.len()].assume_init_ref() };
        Some(Loss {
            max_error: f64::from_bits(max_error as u64),
            sum_squared_error: sum_of_squares::<C, f64>(results.as_flattened()),
            sum_squared_source: sum_of_squares::<C, f64>(finite_sources),
            ..loss
        })
    }
}

struct Overflows<R>(PhantomData<R>);

// SAFETY: it is given no room.
unsafe impl<C: Cpu, R: Rounder> Loop<C, Measurement> for Overflows<R> {
    #[inline(always)]
    fn run(_: C, src: &[u8], _: &mut [u8], rules: &Rules, index: u64) -> Option<Loss> {
        let overflowed = if rules.target == DType::F8E8M0 {
            let range = f64::power_of_two(-127)..=f64::power_of_two(127);
            count_finite(src, rules, index, |value, _: R| (value < *range.start()) | (value > *range.end()))
        } else if let Some(format) = rules.target.float_format() {
            // Rounding in f64's own code is rounding with an unbounded exponent.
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
        };
        Some(Loss { overflowed, ..Loss::default() })
    }
}

#[inline(always)]
fn count_finite<R: Rounder>(src: &[u8], rules: &Rules, index: u64, matches: impl Fn(f64, R) -> bool) -> u64 {
    let mut count = 0;
    for (run, rounder) in rounding_runs::<f64, R>(src, rules, index) {
        for (offset, value) in elements::<f64>(run).iter().enumerate() {
            let value = value.0;
            count += u64::from(is_finite(value) & matches(value, rounder.at(offset)));
        }
    }
    count
}
