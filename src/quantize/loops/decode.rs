//! From codes to f32, a block at a time.

use super::codes::{Decode, Floats, Integers};
use super::{Patch, VECTOR_LEN, packed_bytes, read, write};
use crate::cpu::{Kernel, KernelCell, Loop, Signature, Vectors};
use crate::dtype::DType;
use crate::quantize::format::Format;
use crate::scalar::float::{E2M1, E2M3, E3M2, E4M3Fn, E4M3Fnuz, E5M2, E5M2Fnuz, F32_SIGN};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u8x16};
use std::marker::PhantomData;

/// A patch to decode.
pub(crate) struct Decoding(pub Patch);

impl Signature for Decoding {
    type Dst = Self;
    type Params<'a> = Format;
    type Output = bool;
}

impl Decoding {
    /// Gives false, with any values written, if a code is not finite or a scale is huge. CPUs differ in the NaN that
    /// their arithmetic would then give.
    ///
    /// # Safety
    /// The patch's codes and factors are readable, and its values are writable.
    #[inline(always)]
    pub unsafe fn run(mut self, format: &Format) -> bool {
        static KERNELS: [[KernelCell<Decoding>; 2]; DType::COUNT] = [const { [const { KernelCell::new() }; _] }; _];
        let is_offset = self.0.factors.has_zero_points() || format.zero_point != 0;
        let cell = &KERNELS[format.code_type.row_number()][usize::from(is_offset)];
        cell.get_or_find(|| kernel(format.code_type, is_offset)).run(&[], &mut self, format, 0)
    }
}

fn kernel(code_type: DType, is_offset: bool) -> Kernel<Decoding> {
    use DType::*;
    match code_type {
        I8 if !is_offset => Kernel::vector::<DecodeBlocks<Integers<8, true, false>>>(),
        I4 if !is_offset => Kernel::vector::<DecodeBlocks<Integers<4, true, false>>>(),
        I8 => Kernel::vector::<DecodeBlocks<Integers<8, true>>>(),
        U8 => Kernel::vector::<DecodeBlocks<Integers<8, false>>>(),
        I4 => Kernel::vector::<DecodeBlocks<Integers<4, true>>>(),
        U4 => Kernel::vector::<DecodeBlocks<Integers<4, false>>>(),
        I16 => Kernel::vector::<DecodeBlocks<Integers<16, true>>>(),
        U16 => Kernel::vector::<DecodeBlocks<Integers<16, false>>>(),
        F8E4M3Fn => Kernel::vector::<DecodeBlocks<Floats<E4M3Fn, [u8; 16]>>>(),
        F8E5M2 => Kernel::vector::<DecodeBlocks<Floats<E5M2, [u8; 16]>>>(),
        F8E4M3Fnuz => Kernel::vector::<DecodeBlocks<Floats<E4M3Fnuz, [u8; 16]>>>(),
        F8E5M2Fnuz => Kernel::vector::<DecodeBlocks<Floats<E5M2Fnuz, [u8; 16]>>>(),
        F6E2M3 => Kernel::vector::<DecodeBlocks<Floats<E2M3, [u8; 12]>>>(),
        F6E3M2 => Kernel::vector::<DecodeBlocks<Floats<E3M2, [u8; 12]>>>(),
        F4E2M1 => Kernel::vector::<DecodeBlocks<Floats<E2M1, [u8; 8]>>>(),
        _ => unreachable!("the format was checked, and int32 is decoded elementwise"),
    }
}

/// The code of 2<sup>100</sup>. A smaller scale stays finite when it makes up for a code's shortfall.
const HUGE_SCALE: u32 = (127 + 100) << 23;

struct DecodeBlocks<K>(PhantomData<K>);

struct Decoder<C: Vectors, K> {
    cpu: C,
    patch: Patch,
    zero_point: i32,
    faults: u8x16<C>,
    codes: PhantomData<K>,
}

// SAFETY: it is given no room.
unsafe impl<C: Vectors, K: Decode> Loop<C, Decoding> for DecodeBlocks<K> {
    #[inline(always)]
    fn run(cpu: C, _: &[u8], &mut Decoding(patch): &mut Decoding, format: &Format, _: u64) -> bool {
        let (zero_point, faults) = (format.zero_point, u8x16::splat(cpu, 0));
        let decoder = Decoder::<C, K> { cpu, patch, zero_point, faults, codes: PhantomData };
        // SAFETY: the promise of `Decoding::run`, and what a patch is.
        let faults = unsafe {
            match format.block_len {
                // The usual short blocks get loops of their own, with no loop inside.
                32 if patch.columns.is_multiple_of(32) => decoder.by_short_block::<32>(),
                16 => decoder.by_short_block::<16>(),
                1 => decoder.by_column(),
                len => decoder.by_block(len),
            }
        };
        faults.is_some_and(|faults| faults.simd_eq(0xff).all_false())
    }
}

/// Each loop gives the faults that it saw among the codes, or `None` for a huge scale. Where too few elements are left
/// for a step, it goes back over some that are done.
impl<C: Vectors, K: Decode> Decoder<C, K> {
    #[inline(always)]
    unsafe fn by_short_block<const LEN: usize>(mut self) -> Option<u8x16<C>> {
        loop {
            for block in 0..self.patch.columns / LEN {
                // SAFETY: the block is one of the row's.
                unsafe {
                    let factors = self.of_block(block)?;
                    if LEN == 2 * VECTOR_LEN || block % 2 == 0 {
                        self.patch.upcoming.prefetch_next();
                    }
                    for vector in 0..LEN / VECTOR_LEN {
                        self.step(block * LEN + vector * VECTOR_LEN, factors);
                    }
                }
            }
            if !self.patch.next_row() {
                return Some(self.faults);
            }
        }
    }

    #[inline(always)]
    unsafe fn by_block(mut self, len: usize) -> Option<u8x16<C>> {
        loop {
            let (mut column, mut block) = (0, 0);
            while column < self.patch.columns {
                // SAFETY: each step lies within the block.
                unsafe {
                    let (end, factors) = (self.patch.columns.min(column + len), self.of_block(block)?);
                    while column + 2 * VECTOR_LEN <= end {
                        self.patch.upcoming.prefetch_next();
                        self.step(column, factors);
                        self.step(column + VECTOR_LEN, factors);
                        column += 2 * VECTOR_LEN;
                    }
                    while column < end {
                        self.step(column.min(end - VECTOR_LEN), factors);
                        column += VECTOR_LEN;
                    }
                    (column, block) = (end, block + 1);
                }
            }
            if !self.patch.next_row() {
                return Some(self.faults);
            }
        }
    }

    #[inline(always)]
    unsafe fn by_column(mut self) -> Option<u8x16<C>> {
        let (cpu, last) = (self.cpu, self.patch.columns - VECTOR_LEN);
        let mut largest = i32x16::splat(cpu, 0);
        loop {
            for vector in 0..self.patch.columns.div_ceil(VECTOR_LEN) {
                let column = (vector * VECTOR_LEN).min(last);
                // SAFETY: the columns are the row's, and each is a block.
                unsafe {
                    let (scales, zero_points) = self.patch.factors.get::<[f32; 16], [i32; 16]>(column);
                    let scales: f32x16<C> = scales.simd_into(cpu);
                    largest = largest.max(scales.abs().bitcast::<i32x16<C>>());
                    if vector % 2 == 0 {
                        self.patch.upcoming.prefetch_next();
                    }
                    let zero_points = zero_points.unwrap_or([self.zero_point; 16]).simd_into(cpu);
                    self.step(column, (scales * K::shortfall::<C>(), zero_points));
                }
            }
            if !self.patch.next_row() {
                return largest.simd_lt(HUGE_SCALE as i32).all_true().then_some(self.faults);
            }
        }
    }

    #[inline(always)]
    unsafe fn of_block(&self, block: usize) -> Option<(f32x16<C>, i32x16<C>)> {
        // SAFETY: the block is one of the row's.
        let (bits, zero_point) = unsafe { self.patch.factors.get::<u32, i32>(block) };
        let scales = f32x16::splat(self.cpu, f32::from_bits(bits) * K::shortfall::<C>());
        (bits & !F32_SIGN < HUGE_SCALE)
            .then_some((scales, i32x16::splat(self.cpu, zero_point.unwrap_or(self.zero_point))))
    }

    #[inline(always)]
    unsafe fn step(&mut self, column: usize, (scales, zero_points): (f32x16<C>, i32x16<C>)) {
        // SAFETY: the callers' vectors lie within the row.
        unsafe {
            let codes = read(self.patch.codes, packed_bytes::<K::Packed>(column));
            let values = K::levels(self.cpu, codes, zero_points, &mut self.faults) * scales;
            write(self.patch.values, 4 * column, values.to_array());
        }
    }
}
