//! From f32 to codes, a block at a time, with the scaling and the rounding fused.

use super::codes::{Encode, Floats, Integers, PlainInt8, Quotients};
use super::extremes::Running;
use super::factors::FactorsOf;
use super::scale_types::power_of_two;
use super::{Blockwise, Run, VECTOR_LEN, read, write};
use crate::cpu::memory::Upcoming;
use crate::cpu::{Kernel, KernelCell, Loop, Room, Vectors, inlined};
use crate::dtype::DType;
use crate::quantize::format::Format;
use crate::scalar::float::{E2M1, E2M3, E3M2, E4M3Fn, E4M3Fnuz, E5M2, E5M2Fnuz};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};
use std::marker::PhantomData;
use std::ops::Range;

/// What the encoder checks as it goes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Checks {
    /// Nothing. Finding the scales has shown that every quotient is finite and small enough to round.
    None,
    /// That every quotient is finite and small enough to round.
    Quotients,
    /// As `Quotients`, and it also counts the elements that are clamped.
    Overflows,
}

/// The kernel that encodes by nearest-even, with ordinary factors. It gives the count of clamped elements if that was
/// asked for, or else 0. It gives `None`, with any codes written, if a quotient is not finite or is huge.
#[inline(always)]
pub(in crate::quantize) fn encoder(format: &Format, has_zero_points: bool) -> Kernel<Blockwise> {
    static KERNELS: [[KernelCell<Blockwise>; 2]; DType::COUNT] = [const { [const { KernelCell::new() }; _] }; _];
    let (code_type, is_plain) = (format.code_type, !has_zero_points && is_plain_int8(format));
    KERNELS[code_type.row_number()][usize::from(is_plain)].get_or_find(move || kernel(code_type, is_plain))
}

/// The kernel that also finds and stores each block's f32 scale from its largest magnitude, for the usual 8-bit codes.
/// It gives `None` if a block is not ordinary.
#[inline(always)]
pub(in crate::quantize) fn finding_encoder(format: &Format) -> Option<Kernel<Blockwise>> {
    Some(match format.code_type {
        DType::I8 if is_plain_int8(format) => Kernel::vector::<FindAndEncode<PlainInt8>>(),
        DType::I8 | DType::U8 => Kernel::vector::<FindAndEncode<Integers<8>>>(),
        DType::F8E4M3Fn => Kernel::vector::<FindAndEncode<Floats<E4M3Fn, [u8; 16]>>>(),
        DType::F8E5M2 => Kernel::vector::<FindAndEncode<Floats<E5M2, [u8; 16]>>>(),
        _ => return None,
    })
}

#[inline(always)]
fn is_plain_int8(format: &Format) -> bool {
    format.zero_point == 0 && format.lowest_code == i8::MIN.into()
}

fn kernel(code_type: DType, is_plain: bool) -> Kernel<Blockwise> {
    use DType::*;
    match code_type {
        I8 if is_plain => Kernel::vector::<EncodeBlocks<PlainInt8>>(),
        I8 | U8 => Kernel::vector::<EncodeBlocks<Integers<8>>>(),
        I4 | U4 => Kernel::vector::<EncodeBlocks<Integers<4>>>(),
        I16 | U16 => Kernel::vector::<EncodeBlocks<Integers<16>>>(),
        F8E4M3Fn => Kernel::vector::<EncodeBlocks<Floats<E4M3Fn, [u8; 16]>>>(),
        F8E5M2 => Kernel::vector::<EncodeBlocks<Floats<E5M2, [u8; 16]>>>(),
        F8E4M3Fnuz => Kernel::vector::<EncodeBlocks<Floats<E4M3Fnuz, [u8; 16]>>>(),
        F8E5M2Fnuz => Kernel::vector::<EncodeBlocks<Floats<E5M2Fnuz, [u8; 16]>>>(),
        F6E2M3 => Kernel::vector::<EncodeBlocks<Floats<E2M3, [u8; 12]>>>(),
        F6E3M2 => Kernel::vector::<EncodeBlocks<Floats<E3M2, [u8; 12]>>>(),
        F4E2M1 => Kernel::vector::<EncodeBlocks<Floats<E2M1, [u8; 8]>>>(),
        _ => unreachable!("the format was checked"),
    }
}

/// The scales, their reciprocals and the zero points for sixteen consecutive elements.
#[derive(Clone, Copy)]
struct Divisors<C: Vectors> {
    scales: f32x16<C>,
    reciprocals: f32x16<C>,
    zero_points: i32x16<C>,
}

impl<C: Vectors> Divisors<C> {
    #[inline(always)]
    fn splat(cpu: C, scale: f32, reciprocal: f32, zero_point: i32) -> Self {
        let (scales, reciprocals) = (f32x16::splat(cpu, scale), f32x16::splat(cpu, reciprocal));
        Self { scales, reciprocals, zero_points: i32x16::splat(cpu, zero_point) }
    }
}

/// `values / scales`, correctly rounded for ordinary scales. Only a quotient so small that it rounds to level zero may
/// have other bits. One exact remainder corrects the product with the reciprocal, as Brisebarre, Muller and Raina prove
/// ("Accelerating correctly rounded floating-point division when the divisor is known in advance", 2004).
#[inline(always)]
fn divide<C: Vectors>(values: f32x16<C>, scales: f32x16<C>, reciprocals: f32x16<C>) -> f32x16<C> {
    if !C::HAS_FMA {
        return values / scales;
    }
    let estimates = values * reciprocals;
    estimates.mul_sub(scales, values).mul_add(-reciprocals, estimates)
}

struct EncodeBlocks<K>(PhantomData<K>);

// SAFETY: it counts no bytes.
unsafe impl<C: Vectors, K: Encode> Loop<C, Blockwise> for EncodeBlocks<K> {
    #[inline(always)]
    fn run<'a>(cpu: C, values: &[u8], codes: &mut Room, &run: &'a Run<'a>, _: u64) -> Option<u64> {
        const LARGEST_SQUARE: f32 = (1u64 << 45) as f32;
        let mut encoder = Encoder::<C, K>::new(cpu, values, codes, run);
        // SAFETY: the promise of `Run::with`.
        unsafe {
            match (run.format.block_len, run.checks) {
                (1, _) => encoder.by_column(),
                // With no checks in it, the loop over the usual short blocks keeps its vectors in registers.
                (16, Checks::None) if encoder.columns.is_multiple_of(32) => encoder.by_short_block::<16>(),
                (32, Checks::None) if encoder.columns.is_multiple_of(32) => encoder.by_short_block::<32>(),
                _ => encoder.by_block(),
            }
        }
        let [low, high] = encoder.squares;
        (run.checks == Checks::None || (low + high).simd_lt(LARGEST_SQUARE).all_true()).then_some(encoder.overflows)
    }
}

struct FindAndEncode<K>(PhantomData<K>);

// SAFETY: it counts no bytes.
unsafe impl<C: Vectors, K: Encode> Loop<C, Blockwise> for FindAndEncode<K> {
    #[inline(always)]
    fn run<'a>(cpu: C, values: &[u8], codes: &mut Room, run: &'a Run<'a>, _: u64) -> Option<u64> {
        // Between these, a scale is normal and every value comes back finite, so the rules have nothing to correct.
        const ORDINARY: Range<u32> = power_of_two(-40).to_bits()..power_of_two(60).to_bits();
        let run = Run { upcoming: Upcoming::NONE, checks: Checks::None, ..*run };
        let mut encoder = Encoder::<C, K>::new(cpu, values, codes, run);
        let (format, columns, highest) = (encoder.format, encoder.columns, K::peak_level(run.format));
        let end_of = |column: usize| columns.min(column + format.block_len);
        let find = inlined!(|column: usize, block: usize| {
            let (start, len) = (values.as_ptr().wrapping_add(4 * column), end_of(column) - column);
            // SAFETY: the promise of `Run::with`.
            let largest = unsafe { Running::<C, false>::over(cpu, start, len) }.reach().above[0];
            let scale = if ORDINARY.contains(&largest.to_bits()) {
                largest / highest
            } else {
                (largest.to_bits() == 0).then_some(1.0)?
            };
            // SAFETY: as above.
            unsafe { run.factors.store(block, scale) };
            Some((scale, 1.0 / scale))
        });
        let (mut column, mut block, mut found) = (0, 0, find(0, 0)?);
        while column < columns {
            let (end, divisors) = (end_of(column), Divisors::splat(cpu, found.0, found.1, format.zero_point));
            // The next block's two divisions run while this one is encoded.
            if end < columns {
                found = find(end, block + 1)?;
            }
            // SAFETY: as above.
            unsafe { encoder.block(column, end, divisors) };
            (column, block) = (end, block + 1);
        }
        Some(0)
    }
}

struct Encoder<C: Vectors, K> {
    cpu: C,
    values: *const u8,
    codes: *mut u8,
    columns: usize,
    format: Format,
    factors: FactorsOf,
    upcoming: Upcoming,
    checks: Checks,
    /// The sums of the squared quotients, which bound them all and keep any NaN.
    squares: [f32x16<C>; 2],
    overflows: u64,
    kind: PhantomData<K>,
}

/// A step takes two vectors. Where too few elements are left for that, the last step overlaps the one before it.
impl<C: Vectors, K: Encode> Encoder<C, K> {
    #[inline(always)]
    fn new(cpu: C, values: &[u8], codes: &mut Room, Run { format: &format, factors, upcoming, checks }: Run) -> Self {
        let (columns, values, codes) = (values.len() / 4, values.as_ptr(), codes.as_mut_ptr().cast());
        let squares = [f32x16::splat(cpu, 0.0); 2];
        Self {
            cpu,
            values,
            codes,
            columns,
            format,
            factors,
            upcoming,
            checks,
            squares,
            overflows: 0,
            kind: PhantomData,
        }
    }

    /// Each step has one block or two.
    #[inline(always)]
    unsafe fn by_short_block<const LEN: usize>(&mut self) {
        let last_of_step = usize::from(LEN == VECTOR_LEN);
        for step in 0..self.columns / (2 * VECTOR_LEN) {
            let block = step << last_of_step;
            // SAFETY: the step and its blocks lie within the run.
            unsafe {
                let divisors = [self.of_block(block), self.of_block(block + last_of_step)];
                self.step_together(step * 2 * VECTOR_LEN, divisors);
            }
        }
    }

    #[inline(always)]
    unsafe fn by_block(&mut self) {
        let (len, mut column, mut block) = (self.format.block_len, 0, 0);
        // SAFETY: each step lies within the run, and has the factors of its own blocks.
        unsafe {
            while len == VECTOR_LEN && column + 2 * VECTOR_LEN <= self.columns {
                let divisors = [self.of_block(block), self.of_block(block + 1)];
                self.step_together(column, divisors);
                (column, block) = (column + 2 * VECTOR_LEN, block + 2);
            }
            while column < self.columns {
                let end = self.columns.min(column + len);
                self.block(column, end, self.of_block(block));
                (column, block) = (end, block + 1);
            }
        }
    }

    #[inline(always)]
    unsafe fn block(&mut self, mut column: usize, end: usize, divisors: Divisors<C>) {
        // SAFETY: the callers' blocks lie within the run, and have a vector at least.
        unsafe {
            for _ in 0..(end - column) / (2 * VECTOR_LEN) {
                self.step_together(column, [divisors; 2]);
                column += 2 * VECTOR_LEN;
            }
            if column != end {
                self.step_apart([column.min(end - VECTOR_LEN), end - VECTOR_LEN], [divisors; 2], column);
            }
        }
    }

    #[inline(always)]
    unsafe fn step_together(&mut self, column: usize, divisors: [Divisors<C>; 2]) {
        // SAFETY: the callers' vectors lie within the run.
        unsafe {
            let codes = self.step([column, column + VECTOR_LEN], divisors, u32::MAX);
            write(self.codes, Self::bytes(column), codes);
        }
    }

    #[inline(always)]
    unsafe fn by_column(&mut self) {
        let (mut done, last) = (0, self.columns - VECTOR_LEN);
        while done < self.columns {
            let [first, second] = [done.min(last), (done + VECTOR_LEN).min(last)];
            // SAFETY: both vectors lie within the run.
            unsafe { self.step_apart([first, second], [self.of_columns(first), self.of_columns(second)], done) };
            done += 2 * VECTOR_LEN;
        }
    }

    /// A step whose two vectors may overlap each other, or the first `done` elements, which are encoded already.
    #[inline(always)]
    unsafe fn step_apart(&mut self, columns @ [first, second]: [usize; 2], divisors: [Divisors<C>; 2], done: usize) {
        let fresh = |repeated: usize| 0xffff << repeated & 0xffff;
        // SAFETY: the callers' vectors lie within the run.
        unsafe {
            let [low, high] =
                self.step(columns, divisors, fresh(done - first) | fresh(first + VECTOR_LEN - second) << 16);
            write(self.codes, Self::bytes(first), low);
            write(self.codes, Self::bytes(second), high);
        }
    }

    /// The codes of the vectors at two columns. `fresh` has a bit for each element that no earlier step has counted.
    #[inline(always)]
    unsafe fn step(
        &mut self,
        [first, second]: [usize; 2],
        [low, high]: [Divisors<C>; 2],
        fresh: u32,
    ) -> [K::Packed; 2] {
        self.upcoming.prefetch_next();
        // SAFETY: the callers' vectors lie within the run.
        let halves @ [low, high] = unsafe { [self.quotients(first, low), self.quotients(second, high)] };
        if self.checks != Checks::None {
            self.squares[0] = low.quotients.mul_add(low.quotients, self.squares[0]);
            // With 512 bits, a step takes less time than two additions in a row. Narrower vectors lack the registers
            // for a second sum.
            let sum = &mut self.squares[usize::from(size_of::<C::f32s>() == 64)];
            *sum = high.quotients.mul_add(high.quotients, *sum);
            if self.checks == Checks::Overflows {
                let low = K::overflows(self.cpu, low, &self.format).to_bitmask();
                let high = K::overflows(self.cpu, high, &self.format).to_bitmask();
                self.overflows += u64::from(((low | high << 16) as u32 & fresh).count_ones());
            }
        }
        K::encode(self.cpu, halves, &self.format)
    }

    #[inline(always)]
    unsafe fn quotients(
        &self,
        column: usize,
        Divisors { scales, reciprocals, zero_points }: Divisors<C>,
    ) -> Quotients<C> {
        // SAFETY: the callers' vectors lie within the run.
        let values = unsafe { read::<[f32; 16]>(self.values, 4 * column) }.simd_into(self.cpu);
        Quotients { values, quotients: divide(values, scales, reciprocals), zero_points }
    }

    #[inline(always)]
    unsafe fn of_block(&self, block: usize) -> Divisors<C> {
        // SAFETY: the block is one of the run's.
        let (scale, reciprocal, zero_point) = unsafe { self.factors.divisors::<f32, i32>(block) };
        Divisors::splat(self.cpu, scale, reciprocal, zero_point)
    }

    #[inline(always)]
    unsafe fn of_columns(&self, first: usize) -> Divisors<C> {
        // SAFETY: the columns are the run's, and each is a block.
        let (scales, reciprocals, zero_points) = unsafe { self.factors.divisors::<[f32; 16], [i32; 16]>(first) };
        let cpu = self.cpu;
        Divisors {
            scales: scales.simd_into(cpu),
            reciprocals: reciprocals.simd_into(cpu),
            zero_points: zero_points.simd_into(cpu),
        }
    }

    /// The bytes that the codes before `column` take.
    #[inline(always)]
    fn bytes(column: usize) -> usize {
        super::packed_bytes::<K::Packed>(column)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::Signature;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    struct Divide;

    impl Signature for Divide {
        type Dst = f32;
        type Params<'a> = f32;
        type Output = ();
    }

    // SAFETY: it is given no room.
    unsafe impl<C: Vectors> Loop<C, Self> for Divide {
        #[inline(always)]
        fn run(cpu: C, _: &[u8], value: &mut f32, &scale: &f32, _: u64) {
            *value = divide(f32x16::splat(cpu, *value), f32x16::splat(cpu, scale), f32x16::splat(cpu, 1.0 / scale))[0];
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(50_000) })]

        /// The hard quotients lie beside a tie between two floats, and the hard scales have nearly all bits set.
        #[test]
        fn dividing_by_the_reciprocal_gives_the_quotient(
            scale_exponent in 127 - 60..127 + 60u32,
            scale_mantissa in prop_oneof![0..1u32 << 23, (1u32 << 23) - 4..1 << 23, 0..2u32],
            quotient in (127 - 20) << 23..(127 + 20u32) << 23,
            nudge in -1..=1,
        ) {
            let scale = f32::from_bits(scale_exponent << 23 | scale_mantissa);
            let tie = f64::from(f32::from_bits(quotient)).midpoint(f32::from_bits(quotient + 1).into());
            let value = f32::from_bits(((tie * f64::from(scale)) as f32).to_bits().wrapping_add_signed(nudge));
            for value in [value, -value] {
                let mut found = value;
                Kernel::vector::<Divide>().run(&[], &mut found, &scale, 0);
                prop_assert_eq!(found.to_bits(), (value / scale).to_bits());
            }
        }
    }
}
