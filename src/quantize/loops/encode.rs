//! From f32 to codes, a block at a time, with the scaling and the rounding fused.

use super::codes::{Encode, Floats, Integers, PlainInt8, Quotients};
use super::{Patch, VECTOR_LEN, read, write};
use crate::cpu::{Kernel, KernelCell, Loop, Signature, Vectors};
use crate::dtype::DType;
use crate::quantize::format::Format;
use crate::scalar::float::{E2M1, E2M3, E3M2, E4M3Fn, E4M3Fnuz, E5M2, E5M2Fnuz};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};
use std::marker::PhantomData;

/// What the loop looks out for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Checks {
    /// Finding the scales has shown that every quotient is finite and in reach of the codes' arithmetic.
    None,
    /// Quotients that are not.
    Quotients,
    /// Those, and it counts the elements that are clamped.
    Overflows,
}

/// A patch to encode, by nearest-even.
pub(crate) struct Encoding(pub Patch, pub Checks);

impl Signature for Encoding {
    type Dst = Self;
    type Params<'a> = Format;
    type Output = Option<u64>;
}

impl Encoding {
    /// Gives the count of clamped elements if it was asked for, or else 0. It gives `None`, with any codes written, if
    /// a quotient is not finite or is huge.
    ///
    /// # Safety
    /// The patch's values are readable, its codes are writable, and its factors are ordinary.
    #[inline(always)]
    pub unsafe fn run(mut self, format: &Format, has_zero_points: bool) -> Option<u64> {
        static KERNELS: [[KernelCell<Encoding>; 2]; DType::COUNT] = [const { [const { KernelCell::new() }; _] }; _];
        let is_plain = !has_zero_points && format.zero_point == 0 && format.lowest_code == i8::MIN.into();
        let cell = &KERNELS[format.code_type.row_number()][usize::from(is_plain)];
        cell.get_or_find(|| kernel(format.code_type, is_plain)).run(&[], &mut self, format, 0)
    }
}

fn kernel(code_type: DType, is_plain: bool) -> Kernel<Encoding> {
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

/// What sixteen neighbours are divided by.
#[derive(Clone, Copy)]
struct Divisors<C: Vectors> {
    scales: f32x16<C>,
    reciprocals: f32x16<C>,
    zero_points: i32x16<C>,
}

/// The bits of `values / scales`, for ordinary scales, unless both are too small to have any code but zero's.
/// One exact remainder corrects the product with the reciprocal, as Brisebarre, Muller and Raina prove ("Accelerating
/// correctly rounded floating-point division when the divisor is known in advance", 2004).
#[inline(always)]
fn divide<C: Vectors>(values: f32x16<C>, scales: f32x16<C>, reciprocals: f32x16<C>) -> f32x16<C> {
    if !C::HAS_FMA {
        return values / scales;
    }
    let estimates = values * reciprocals;
    estimates.mul_sub(scales, values).mul_add(-reciprocals, estimates)
}

struct EncodeBlocks<K>(PhantomData<K>);

struct Encoder<C: Vectors, K> {
    cpu: C,
    patch: Patch,
    format: Format,
    checks: Checks,
    /// The sums of the squared quotients, which bound them all and keep any NaN.
    squares: f32x16<C>,
    overflows: u64,
    codes: PhantomData<K>,
}

// SAFETY: it is given no room.
unsafe impl<C: Vectors, K: Encode> Loop<C, Encoding> for EncodeBlocks<K> {
    #[inline(always)]
    fn run(cpu: C, _: &[u8], &mut Encoding(patch, checks): &mut Encoding, &format: &Format, _: u64) -> Option<u64> {
        const LARGEST_SQUARE: f32 = (1u64 << 45) as f32;
        let squares = f32x16::splat(cpu, 0.0);
        let mut encoder = Encoder::<C, K> { cpu, patch, format, checks, squares, overflows: 0, codes: PhantomData };
        loop {
            // SAFETY: the promise of `Encoding::run`, and what a patch is.
            unsafe { if format.block_len == 1 { encoder.row_by_column() } else { encoder.row_by_block() } };
            if !encoder.patch.next_row() {
                break;
            }
        }
        (checks == Checks::None || encoder.squares.simd_lt(LARGEST_SQUARE).all_true()).then_some(encoder.overflows)
    }
}

/// A step takes two vectors. Where too few elements are left for that, it goes back over some that are done.
impl<C: Vectors, K: Encode> Encoder<C, K> {
    #[inline(always)]
    unsafe fn row_by_block(&mut self) {
        let (len, columns) = (self.format.block_len, self.patch.columns);
        let (mut column, mut block) = (0, 0);
        // SAFETY: each step lies within the row, and has the factors of its own blocks.
        unsafe {
            while column < columns {
                let (end, divisors) = (columns.min(column + len), self.of_block(block));
                if end - column >= 2 * VECTOR_LEN {
                    let (last, mut repeated) = (end - 2 * VECTOR_LEN, 0);
                    loop {
                        let codes = self.step([column, column + VECTOR_LEN], [divisors; 2], u32::MAX << repeated);
                        write(self.patch.codes, Self::bytes(column), codes);
                        column += 2 * VECTOR_LEN;
                        if column > last {
                            if column == end {
                                break;
                            }
                            (repeated, column) = (column - last, last);
                        }
                    }
                } else {
                    let takes_next_block = len == VECTOR_LEN && end < columns;
                    let second = if takes_next_block { end } else { end - VECTOR_LEN };
                    block += usize::from(takes_next_block);
                    self.step_apart([column, second], [divisors, self.of_block(block)], column);
                    column = second + VECTOR_LEN;
                }
                block += 1;
            }
        }
    }

    #[inline(always)]
    unsafe fn row_by_column(&mut self) {
        let (mut done, last) = (0, self.patch.columns - VECTOR_LEN);
        while done < self.patch.columns {
            let [first, second] = [done.min(last), (done + VECTOR_LEN).min(last)];
            // SAFETY: both vectors lie within the row.
            unsafe { self.step_apart([first, second], [self.of_columns(first), self.of_columns(second)], done) };
            done += 2 * VECTOR_LEN;
        }
    }

    /// For two vectors that may overlap each other, and the `done` elements before them.
    #[inline(always)]
    unsafe fn step_apart(&mut self, columns @ [first, second]: [usize; 2], divisors: [Divisors<C>; 2], done: usize) {
        let fresh = |repeated: usize| 0xffff << repeated & 0xffff;
        // SAFETY: the callers' vectors lie within the row.
        unsafe {
            let [low, high] =
                self.step(columns, divisors, fresh(done - first) | fresh(first + VECTOR_LEN - second) << 16);
            write(self.patch.codes, Self::bytes(first), low);
            write(self.patch.codes, Self::bytes(second), high);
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
        self.patch.upcoming.prefetch_next();
        // SAFETY: the callers' vectors lie within the row.
        let halves @ [low, high] = unsafe { [self.quotients(first, low), self.quotients(second, high)] };
        if self.checks != Checks::None {
            self.squares = high.quotients.mul_add(high.quotients, low.quotients.mul_add(low.quotients, self.squares));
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
        // SAFETY: the callers' vectors lie within the row.
        let values = unsafe { read::<[f32; 16]>(self.patch.values, 4 * column) }.simd_into(self.cpu);
        Quotients { values, quotients: divide(values, scales, reciprocals), zero_points }
    }

    #[inline(always)]
    unsafe fn of_block(&self, block: usize) -> Divisors<C> {
        // SAFETY: the block is one of the row's.
        let (scale, reciprocal, zero_point) = unsafe { self.patch.factors.divisors::<f32, i32>(block) };
        let (scales, reciprocals) = (f32x16::splat(self.cpu, scale), f32x16::splat(self.cpu, reciprocal));
        Divisors { scales, reciprocals, zero_points: i32x16::splat(self.cpu, zero_point) }
    }

    #[inline(always)]
    unsafe fn of_columns(&self, first: usize) -> Divisors<C> {
        // SAFETY: the columns are the row's, and each is a block.
        let (scales, reciprocals, zero_points) = unsafe { self.patch.factors.divisors::<[f32; 16], [i32; 16]>(first) };
        let cpu = self.cpu;
        Divisors {
            scales: scales.simd_into(cpu),
            reciprocals: reciprocals.simd_into(cpu),
            zero_points: zero_points.simd_into(cpu),
        }
    }

    /// Of the codes before a column.
    #[inline(always)]
    fn bytes(column: usize) -> usize {
        super::packed_bytes::<K::Packed>(column)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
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
