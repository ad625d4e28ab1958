//! The loops that compare a strip of sources with their results.
//!
//! Squares are summed in fixed lanes and a fixed order, so that every CPU gives the same bits.

use super::report::Loss;
use crate::cpu::memory::prefetch;
use crate::cpu::unaligned::{Unaligned, elements};
use crate::cpu::{Kernel, Loop, Signature, Vectors};
use crate::dtype::DType;
use crate::scalar::float::{Bf16, Carrier, F16, Float};
use crate::scalar::with::with;
use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, i16x32, i32x16, i64x8, u64x8};
use std::marker::PhantomData;

/// The most elements that a meter takes at a time.
pub(crate) const MEASURED_STRIP: usize = 1024;

/// A kernel's `src` is the sources, and its parameter the results. It leaves `count` and `overflowed` at zero.
pub(super) enum Comparing {}

impl Signature for Comparing {
    type Dst = ();
    type Params<'a> = &'a [u8];
    type Output = Loss;
}

/// For f32 sources, and results of f32, f16 or bf16. Each difference must be exact in f32. A NaN or an infinity among
/// the sources shows in `sum_squared_source`. The squares are summed in f32, so they may overflow or underflow.
pub(super) fn rounded_floats(results: DType) -> Option<Kernel<Comparing>> {
    with!(R = results, [DType::F32 => f32, DType::F16 => F16, DType::BF16 => Bf16], Some(Kernel::vector::<Floats<R, false>>()))
}

/// For any f32 on both sides. Unless every difference is finite and exact in f32, `sum_squared_source` is NaN.
pub(super) fn any_floats() -> Kernel<Comparing> {
    Kernel::vector::<Floats<f32, true>>()
}

/// For any values. Each side is f64, i64 or u64.
pub(super) fn wide(sources: DType, results: DType) -> Option<Kernel<Comparing>> {
    macro_rules! wide {
        ($T:ident = $dtype:expr, $body:expr) => {
            with!($T = $dtype, [DType::F64 => f64, DType::I64 => i64, DType::U64 => u64], $body)
        };
    }
    wide!(S = sources, wide!(R = results, Some(Kernel::vector::<Wide<S, R>>())))
}

/// Visits both sides a vector at a time. The last vectors are filled up with zeros, which lose nothing.
#[inline(always)]
fn for_each_pair<S: Pod, R: Pod>(sources: &[u8], results: &[u8], mut visit: impl FnMut(S, R)) {
    #[inline(never)]
    fn padded<T: Pod>(bytes: &[u8]) -> T {
        let mut vector = T::zeroed();
        bytemuck::bytes_of_mut(&mut vector)[..bytes.len()].copy_from_slice(bytes);
        vector
    }
    let whole = sources.len() / size_of::<S>();
    if !sources.len().is_multiple_of(size_of::<S>()) {
        visit(padded(&sources[whole * size_of::<S>()..]), padded(&results[whole * size_of::<R>()..]));
    }
    for (source, result) in elements::<S>(sources).iter().zip(&elements::<R>(results)[..whole]) {
        // This loop leaves memory idle, so it is the time to prefetch the next strip.
        prefetch(std::ptr::from_ref(source).wrapping_add(whole).cast(), 1);
        prefetch(std::ptr::from_ref(result).wrapping_add(whole).cast(), 1);
        let (&Unaligned(source), &Unaligned(result)) = (source, result);
        visit(source, result);
    }
}

/// A float that widens to f32 as it is loaded.
trait Widening: Float {
    fn widen<C: Vectors>(cpu: C, codes: [Self::Code; 16]) -> f32x16<C>;
}

impl Widening for f32 {
    #[inline(always)]
    fn widen<C: Vectors>(cpu: C, codes: [u32; 16]) -> f32x16<C> {
        f32x16::from_bits(codes.simd_into(cpu))
    }
}

impl Widening for F16 {
    #[inline(always)]
    fn widen<C: Vectors>(cpu: C, codes: [u16; 16]) -> f32x16<C> {
        cpu.widen_f16(codes.simd_into(cpu))
    }
}

impl Widening for Bf16 {
    #[inline(always)]
    fn widen<C: Vectors>(cpu: C, codes: [u16; 16]) -> f32x16<C> {
        (cpu.widen_u16(codes.simd_into(cpu)) << 16).bitcast()
    }
}

/// With `ANY_DISTANCE`, it tests that each difference is exact, and sums the squares in f64.
struct Floats<R, const ANY_DISTANCE: bool>(PhantomData<R>);

// SAFETY: it is given no room.
unsafe impl<C: Vectors, R: Widening, const ANY_DISTANCE: bool> Loop<C, Comparing> for Floats<R, ANY_DISTANCE> {
    #[inline(always)]
    fn run(cpu: C, sources: &[u8], (): &mut (), results: &&[u8], _: u64) -> Loss {
        let [mut squared_errors, mut squared_sources] = [SumOfSquares::<C, ANY_DISTANCE>::new(cpu); 2];
        let [mut max_error, mut residues] = [i32x16::splat(cpu, 0); 2];
        // AVX2 has too few registers for two counts. The low half of each 32 bits counts the inexact results, and the
        // high half those of them that are zero.
        let mut counts = i16x32::splat(cpu, 0);
        for_each_pair(
            sources,
            results,
            #[inline(always)]
            |sources: [f32; 16], results| {
                let (source, result) = (f32x16::load_array(cpu, sources), R::widen(cpu, results));
                let difference = source - result;
                if ANY_DISTANCE {
                    // As in Fast2Sum, both residues are zero only if `difference` is exact.
                    residues |= (source - difference - result).bitcast::<i32x16<C>>();
                    residues |= (result + difference - source).bitcast::<i32x16<C>>();
                }
                // Magnitudes are ordered as their bits are.
                let error = difference.abs().bitcast::<i32x16<C>>();
                max_error = max_error.max(error);
                // A true lane of a mask is -1.
                counts -=
                    (error.simd_gt(0).to_vector() & (result.simd_eq(0.0).to_vector() | 0xffff)).bitcast::<i16x32<C>>();
                squared_errors.add(difference);
                squared_sources.add(source);
            },
        );
        let counts = counts.bitcast::<i32x16<C>>().reduce_sum() as u64;
        let is_doubtful = ANY_DISTANCE && (residues & i32::MAX).reduce_max() != 0;
        Loss {
            inexact: counts & 0xffff,
            zeroed: counts >> 16,
            max_error: f32::from_bits(max_error.reduce_max() as u32).into(),
            sum_squared_error: squared_errors.total(),
            sum_squared_source: if is_doubtful { f64::NAN } else { squared_sources.total() },
            ..Loss::default()
        }
    }
}

/// A sum in f64 if `IN_F64`, and otherwise in f32. Widening to f64 doubles the time of a comparison, so f32 is used
/// where it suffices.
#[derive(Clone, Copy)]
struct SumOfSquares<C: Vectors, const IN_F64: bool>(f32x16<C>, f64x8<C>);

impl<C: Vectors, const IN_F64: bool> SumOfSquares<C, IN_F64> {
    #[inline(always)]
    fn new(cpu: C) -> Self {
        Self(f32x16::splat(cpu, 0.0), f64x8::splat(cpu, 0.0))
    }

    #[inline(always)]
    fn add(&mut self, values: f32x16<C>) {
        if IN_F64 {
            // The square of an f32 is exact in f64, so it makes no difference whether the CPU fuses the addition.
            let (low, high) = values.widen();
            self.1 = high.mul_add(high, low.mul_add(low, self.1));
        } else {
            self.0 += values * values;
        }
    }

    #[inline(always)]
    fn total(self) -> f64 {
        let (low, high) = self.0.widen();
        (if IN_F64 { self.1 } else { low + high }).reduce_sum()
    }
}

/// A type of 64 bits.
trait Exact {
    /// Each value as the nearest f64, and what that leaves over.
    fn parts<C: Vectors>(bits: u64x8<C>) -> (f64x8<C>, f64x8<C>);
}

impl Exact for f64 {
    #[inline(always)]
    fn parts<C: Vectors>(bits: u64x8<C>) -> (f64x8<C>, f64x8<C>) {
        (bits.bitcast(), f64x8::splat(bits.simd, 0.0))
    }
}

impl Exact for i64 {
    #[inline(always)]
    fn parts<C: Vectors>(bits: u64x8<C>) -> (f64x8<C>, f64x8<C>) {
        integer_parts(bits, 1 << 31)
    }
}

impl Exact for u64 {
    #[inline(always)]
    fn parts<C: Vectors>(bits: u64x8<C>) -> (f64x8<C>, f64x8<C>) {
        integer_parts(bits, 0)
    }
}

/// Each half of an integer becomes the mantissa of a power of two, which is then subtracted. Dekker's sum joins them.
/// `sign` is the sign bit of the upper half, if it has one.
#[inline(always)]
fn integer_parts<C: Vectors>(bits: u64x8<C>, sign: u64) -> (f64x8<C>, f64x8<C>) {
    let (upper_base, lower_base) = (f64::power_of_two(84).to_bits() | sign, f64::power_of_two(52).to_bits());
    let upper = f64x8::from_bits(bits >> 32 ^ upper_base) - f64::from_bits(upper_base);
    let lower = f64x8::from_bits(bits & 0xffff_ffff | lower_base) - f64::from_bits(lower_base);
    let sum = upper + lower;
    (sum, lower - (sum - upper))
}

struct Wide<S, R>(PhantomData<(S, R)>);

// SAFETY: it is given no room.
unsafe impl<C: Vectors, S: Exact, R: Exact> Loop<C, Comparing> for Wide<S, R> {
    #[inline(always)]
    fn run(cpu: C, sources: &[u8], (): &mut (), results: &&[u8], _: u64) -> Loss {
        let zeros = f64x8::splat(cpu, 0.0);
        let [mut max_error, mut squared_errors, mut squared_sources] = [zeros; 3];
        let [mut inexact, mut zeroed, mut nans, mut infinities] = [i64x8::splat(cpu, 0); 4];
        for_each_pair(
            sources,
            results,
            #[inline(always)]
            |source: [u64; 8], result: [u64; 8]| {
                let (source, source_rest) = S::parts::<C>(source.simd_into(cpu));
                let (result, result_rest) = R::parts::<C>(result.simd_into(cpu));
                let differs = source.simd_ne(result) | source_rest.simd_ne(result_rest);
                inexact -= (differs & !(source.is_nan() & result.is_nan())).to_vector();
                zeroed -= (differs & result.simd_eq(0.0)).to_vector();
                nans -= source.is_nan().to_vector();
                infinities -= source.abs().simd_eq(f64::INFINITY).to_vector();
                // `is_finite` becomes a comparison that Valgrind 3.19 gets wrong for NaN.
                let are_finite = source.abs().simd_le(f64::MAX) & result.abs().simd_le(f64::MAX);
                let error = are_finite.select(((source - result) + (source_rest - result_rest)).abs(), zeros);
                max_error = max_error.max(error);
                squared_errors += error * error;
                squared_sources += are_finite.select(source * source, zeros);
            },
        );
        Loss {
            inexact: inexact.reduce_sum() as u64,
            zeroed: zeroed.reduce_sum() as u64,
            nans: nans.reduce_sum() as u64,
            infinities: infinities.reduce_sum() as u64,
            max_error: max_error.reduce_max(),
            sum_squared_error: squared_errors.reduce_sum(),
            sum_squared_source: squared_sources.reduce_sum(),
            ..Loss::default()
        }
    }
}
