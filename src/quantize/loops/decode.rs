//! From codes to f32, a block at a time.

use super::codes::{Decode, Floats, Integers};
use super::{Blockwise, Run, VECTOR_LEN, packed_bytes, write};
use crate::cpu::memory::Upcoming;
use crate::cpu::{Kernel, KernelCell, Loop, Room, Vectors};
use crate::dtype::DType;
use crate::quantize::format::Format;
use crate::scalar::float::{E2M1, E2M3, E3M2, E4M3Fn, E4M3Fnuz, E5M2, E5M2Fnuz};
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, i32x16, u8x32};
use std::marker::PhantomData;

/// The elements that a loop takes at a time.
const STEP: usize = 2 * VECTOR_LEN;

/// Stands for a block length that has no loop of its own.
const ANY: usize = 0;

/// The kernel for runs of so many `columns`, or of multiples of 32. It gives `None`, with any values written, if a code
/// is not finite or a scale is huge. CPUs differ in the NaN that their arithmetic would then give.
#[inline(always)]
pub(in crate::quantize) fn decoder(format: &Format, has_zero_points: bool, columns: usize) -> Kernel<Blockwise> {
    static KERNELS: [[KernelCell<Blockwise>; 8]; DType::COUNT] = [const { [const { KernelCell::new() }; _] }; _];
    let (code_type, is_offset) = (format.code_type, has_zero_points || format.zero_point != 0);
    let cell = |number: usize| &KERNELS[code_type.row_number()][2 * number + usize::from(is_offset)];
    let (cell, find): (_, fn(_, _) -> _) = match format.block_len {
        33.. => (cell(0), kernel::<ANY>),
        32 if columns.is_multiple_of(32) => (cell(1), kernel::<32>),
        16 => (cell(2), kernel::<16>),
        1 => (cell(3), kernel::<1>),
        _ => (cell(0), kernel::<ANY>),
    };
    cell.get_or_find(move || find(code_type, is_offset))
}

fn kernel<const LEN: usize>(code_type: DType, is_offset: bool) -> Kernel<Blockwise> {
    use DType::*;
    match code_type {
        I8 if !is_offset => Kernel::vector::<DecodeBlocks<Integers<8, true, false>, LEN>>(),
        I4 if !is_offset => Kernel::vector::<DecodeBlocks<Integers<4, true, false>, LEN>>(),
        I8 => Kernel::vector::<DecodeBlocks<Integers<8, true>, LEN>>(),
        U8 => Kernel::vector::<DecodeBlocks<Integers<8, false>, LEN>>(),
        I4 => Kernel::vector::<DecodeBlocks<Integers<4, true>, LEN>>(),
        U4 => Kernel::vector::<DecodeBlocks<Integers<4, false>, LEN>>(),
        I16 => Kernel::vector::<DecodeBlocks<Integers<16, true>, LEN>>(),
        U16 => Kernel::vector::<DecodeBlocks<Integers<16, false>, LEN>>(),
        F8E4M3Fn => Kernel::vector::<DecodeBlocks<Floats<E4M3Fn, [u8; 16]>, LEN>>(),
        F8E5M2 => Kernel::vector::<DecodeBlocks<Floats<E5M2, [u8; 16]>, LEN>>(),
        F8E4M3Fnuz => Kernel::vector::<DecodeBlocks<Floats<E4M3Fnuz, [u8; 16]>, LEN>>(),
        F8E5M2Fnuz => Kernel::vector::<DecodeBlocks<Floats<E5M2Fnuz, [u8; 16]>, LEN>>(),
        F6E2M3 => Kernel::vector::<DecodeBlocks<Floats<E2M3, [u8; 12]>, LEN>>(),
        F6E3M2 => Kernel::vector::<DecodeBlocks<Floats<E3M2, [u8; 12]>, LEN>>(),
        F4E2M1 => Kernel::vector::<DecodeBlocks<Floats<E2M1, [u8; 8]>, LEN>>(),
        _ => unreachable!("the format was checked, and int32 is decoded elementwise"),
    }
}

/// Blocks of `LEN` columns. The usual short ones get loops of their own, with no loop inside.
struct DecodeBlocks<K, const LEN: usize>(PhantomData<K>);

struct Decoder<'a, C: Vectors, K> {
    cpu: C,
    codes: *const u8,
    values: *mut u8,
    columns: usize,
    run: Run<'a>,
    faults: u8x32<C>,
    /// The sums of the squared scales. If they are finite, no scale is NaN, or so large that multiplying it by
    /// [`Decode::shortfall`] overflows.
    squares: f32x8<C>,
    kind: PhantomData<K>,
}

// SAFETY: it counts no bytes.
unsafe impl<C: Vectors, K: Decode, const LEN: usize> Loop<C, Blockwise> for DecodeBlocks<K, LEN> {
    #[inline(always)]
    fn run<'a>(cpu: C, codes: &[u8], values: &mut Room, &run: &'a Run<'a>, _: u64) -> Option<u64> {
        let (columns, codes, values) = (values.len() / 4, codes.as_ptr(), values.as_mut_ptr().cast());
        let len = run.format.block_len;
        let (faults, squares) = (u8x32::splat(cpu, 0), f32x8::splat(cpu, 0.0));
        let mut decoder = Decoder::<C, K> { cpu, codes, values, columns, run, faults, squares, kind: PhantomData };
        // SAFETY: the promise of `Run::with`.
        unsafe {
            match LEN {
                // Short jobs with whole steps get a copy of the loop that has no prefetches and no code for a
                // remainder.
                ANY if run.upcoming.is_none() && (len | columns).is_multiple_of(STEP) => {
                    decoder.run.upcoming = Upcoming::NONE;
                    decoder.by_block::<false>(len);
                }
                ANY => decoder.by_block::<true>(len),
                1 => decoder.by_column(),
                _ => decoder.by_short_block::<LEN>(),
            }
        }
        (decoder.faults.simd_eq(0xff).all_false() && decoder.squares.simd_lt(f32::INFINITY).all_true()).then_some(0)
    }
}

/// Where too few elements are left for a step, the last step overlaps the one before it.
impl<C: Vectors, K: Decode> Decoder<'_, C, K> {
    #[inline(always)]
    unsafe fn by_short_block<const LEN: usize>(&mut self) {
        // SAFETY: the blocks are the run's.
        unsafe {
            for step in 0..self.columns / STEP {
                let first = self.of_block(step * STEP / LEN);
                let second = if LEN == STEP { first } else { self.of_block(2 * step + 1) };
                self.step([step * STEP, step * STEP + VECTOR_LEN], [first, second]);
            }
            if LEN < STEP && !self.columns.is_multiple_of(STEP) {
                let last = self.of_block(self.columns / LEN - 1);
                self.step([self.columns - LEN; 2], [last; 2]);
            }
        }
    }

    #[inline(always)]
    unsafe fn by_block<const HAS_STRAYS: bool>(&mut self, len: usize) {
        let (mut column, mut block) = (0, 0);
        loop {
            // SAFETY: each step lies within the block.
            unsafe {
                let (end, factors) = (self.columns.min(column + len), [self.of_block(block); 2]);
                while !HAS_STRAYS || column + STEP <= end {
                    self.step([column, column + VECTOR_LEN], factors);
                    column += STEP;
                    if !HAS_STRAYS && column == end {
                        break;
                    }
                }
                if column != end {
                    self.step([column.min(end - VECTOR_LEN), end - VECTOR_LEN], factors);
                }
                if end == self.columns {
                    return;
                }
                (column, block) = (end, block + 1);
            }
        }
    }

    #[inline(always)]
    unsafe fn by_column(&mut self) {
        let last = self.columns - VECTOR_LEN;
        for step in 0..self.columns.div_ceil(STEP) {
            let [first, second] = [(step * STEP).min(last), (step * STEP + VECTOR_LEN).min(last)];
            // SAFETY: the columns are the run's, and each is a block.
            unsafe {
                let factors = [self.of_columns(first), self.of_columns(second)];
                self.step([first, second], factors);
            }
        }
    }

    #[inline(always)]
    unsafe fn of_columns(&mut self, first: usize) -> (f32x16<C>, i32x16<C>) {
        // SAFETY: the callers' columns are the run's.
        let (scales, zero_points) = unsafe { self.run.factors.get::<[f32; 16], [i32; 16]>(first) };
        let scales: f32x16<C> = scales.simd_into(self.cpu);
        let (low, high) = scales.split();
        self.squares += low.mul_add(low, high * high);
        (scales * K::shortfall::<C>(), zero_points.unwrap_or([self.run.format.zero_point; 16]).simd_into(self.cpu))
    }

    #[inline(always)]
    unsafe fn of_block(&mut self, block: usize) -> (f32x16<C>, i32x16<C>) {
        // SAFETY: the block is one of the run's.
        let (scale, zero_point) = unsafe { self.run.factors.get::<f32, i32>(block) };
        let scales = f32x16::splat(self.cpu, scale);
        self.squares = scales.split().0.mul_add(scales.split().0, self.squares);
        (scales * K::shortfall::<C>(), i32x16::splat(self.cpu, zero_point.unwrap_or(self.run.format.zero_point)))
    }

    /// Decodes the vectors at two columns, each with its scales and zero points.
    #[inline(always)]
    unsafe fn step(&mut self, [first, second]: [usize; 2], [low, high]: [(f32x16<C>, i32x16<C>); 2]) {
        const { assert!(align_of::<K::Packed>() == 1) };
        self.run.upcoming.prefetch_next();
        // SAFETY: the callers' vectors lie within the run.
        unsafe {
            let codes_at = |column: usize| &*self.codes.add(packed_bytes::<K::Packed>(column)).cast::<K::Packed>();
            let codes = [codes_at(first), codes_at(second)];
            self.faults = K::check(codes, self.faults);
            write(self.values, 4 * first, (K::levels(self.cpu, codes[0], low.1) * low.0).to_array());
            write(self.values, 4 * second, (K::levels(self.cpu, codes[1], high.1) * high.0).to_array());
        }
    }
}
