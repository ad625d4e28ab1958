//! The scales and zero points of a strip's blocks, ready for the arithmetic.

use super::scale_types::{power_of_two, values};
use super::{read, write};
use crate::cpu::{Kernel, Loop, Signature, Vectors};
use crate::dtype::DType;
use crate::execute::{Matrix, Window};
use crate::quantize::format::Format;
use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8};
use std::mem::MaybeUninit;

/// The blocks that are worked on together.
pub(super) const BATCH: usize = 8;

/// The bytes of each array. A batch is always stored whole, and a strip may reach into one more block.
const ARRAY_BYTES: usize = 4 * (Factors::MOST_CELLS + 2 * BATCH);

#[repr(C, align(64))]
pub(crate) struct Factors {
    /// The scales times the tensor scale, their reciprocals, and the zero points as i32. Each is row-major over
    /// `cells`.
    arrays: MaybeUninit<[[u8; ARRAY_BYTES]; 3]>,
    pub cells: Window,
    /// Whether the blockwise encoder can divide by every scale.
    pub are_ordinary: bool,
    /// Whether each block has a zero point of its own.
    pub has_zero_points: bool,
}

impl Factors {
    pub const MOST_CELLS: usize = 256;

    /// Room for the factors of `cells`, which are at most [`Factors::MOST_CELLS`] and one more.
    #[inline(always)]
    pub fn new(cells: Window, has_zero_points: bool) -> Self {
        debug_assert!(cells.len() <= Self::MOST_CELLS + 1);
        Self { arrays: MaybeUninit::uninit(), cells, are_ordinary: true, has_zero_points }
    }

    /// Reads the stored scales and zero points.
    ///
    /// # Safety
    /// Its cells are readable in `scales`, and in `zero_points` if it has them.
    #[inline(always)]
    pub unsafe fn load(&mut self, format: &Format, scales: Matrix, zero_points: Matrix) {
        Kernel::vector::<LoadFactors>().run(&[], self, &(format, scales, zero_points), 0);
    }

    /// The factors from the cell column `block` on, for the strip's row `row`, which counts from 0.
    #[inline(always)]
    pub fn of(&self, row: usize, block: usize) -> FactorsOf {
        let stride = if self.cells.rows == 1 { 0 } else { 4 * self.cells.columns };
        let scales = self.arrays.as_ptr().cast::<u8>().wrapping_add(row * stride + 4 * (block - self.cells.column));
        FactorsOf { scales, has_zero_points: self.has_zero_points }
    }

    /// The zero points, as a matrix of i32.
    #[inline(always)]
    pub fn zero_points(&self) -> Matrix {
        Matrix::holding(self.cells, self.arrays.as_ptr().cast::<u8>().wrapping_add(2 * ARRAY_BYTES), 32)
    }

    /// Stores a batch from cell number `first` on, and gives which of its scales are ordinary.
    #[inline(always)]
    pub(super) fn put<C: Vectors>(
        &mut self,
        first: usize,
        scales: f32x8<C>,
        zero_points: i32x8<C>,
        format: &Format,
    ) -> mask32x8<C> {
        assert!(first <= Self::MOST_CELLS + 1);
        let start = self.arrays.as_mut_ptr().cast::<u8>();
        // SAFETY: each array has room for a batch from there.
        unsafe {
            write(start, 4 * first, scales.to_array());
            write(start, ARRAY_BYTES + 4 * first, (f32x8::splat(scales.token(), 1.0) / scales).to_array());
            write(start, 2 * ARRAY_BYTES + 4 * first, zero_points.to_array());
        }
        // Outside this range, dividing by way of the reciprocal could underflow. Float codes need a positive scale,
        // because the encoder copies their sign from the value.
        let magnitudes = if format.has_integer_codes() { scales.abs() } else { scales };
        magnitudes.simd_ge(const { power_of_two(-60) }) & magnitudes.simd_le(const { power_of_two(60) })
    }
}

/// Where a loop reads the factors of a run.
#[derive(Clone, Copy)]
pub(crate) struct FactorsOf {
    scales: *const u8,
    has_zero_points: bool,
}

impl FactorsOf {
    /// Stored scales that are plain f32, with no zero points.
    #[inline(always)]
    pub fn stored(scales: *const u8) -> Self {
        Self { scales, has_zero_points: false }
    }

    #[inline(always)]
    pub fn has_zero_points(self) -> bool {
        self.has_zero_points
    }

    /// # Safety
    /// [`FactorsOf::stored`] made this, from scales that are writable and have that block.
    #[inline(always)]
    pub(super) unsafe fn store(self, block: usize, scale: f32) {
        // SAFETY: the caller's promise.
        unsafe { write(self.scales.cast_mut(), 4 * block, scale) }
    }

    /// One or more scales from `block` on, and as many zero points if the blocks have their own.
    ///
    /// # Safety
    /// The run has those blocks.
    #[inline(always)]
    pub(super) unsafe fn get<S: Pod, Z: Pod>(self, block: usize) -> (S, Option<Z>) {
        // SAFETY: the caller's promise.
        unsafe {
            (read(self.scales, 4 * block), self.has_zero_points.then(|| read(self.scales, 2 * ARRAY_BYTES + 4 * block)))
        }
    }

    /// One or more scales, reciprocals and zero points from `block` on.
    ///
    /// # Safety
    /// The run has those blocks, and [`Factors::of`] made this.
    #[inline(always)]
    pub(super) unsafe fn divisors<S: Pod, Z: Pod>(self, block: usize) -> (S, S, Z) {
        let at = 4 * block;
        // SAFETY: the caller's promise.
        unsafe { (read(self.scales, at), read(self.scales, ARRAY_BYTES + at), read(self.scales, 2 * ARRAY_BYTES + at)) }
    }
}

struct LoadFactors;

impl Signature for LoadFactors {
    type Dst = Factors;
    type Params<'a> = (&'a Format, Matrix, Matrix);
    type Output = ();
}

// SAFETY: it is given no room.
unsafe impl<C: Vectors> Loop<C, Self> for LoadFactors {
    #[inline(always)]
    fn run<'a>(
        cpu: C,
        _: &[u8],
        factors: &mut Factors,
        &(format, scales, zero_points): &'a (&'a Format, Matrix, Matrix),
        _: u64,
    ) {
        // The usual formats get a copy of the loop with their scale type as a constant.
        macro_rules! load_as {
            ($($usual:ident)+) => {
                match (format.scale_type, factors.has_zero_points) {
                    $((DType::$usual, false) => load(cpu, factors, format, (scales, DType::$usual), None),)+
                    (scale_type, has_own) => load(cpu, factors, format, (scales, scale_type), has_own.then_some(zero_points)),
                }
            };
        }
        // SAFETY: the promise of `Factors::load`.
        unsafe { load_as!(F32 F16 F8E4M3Fn F8E8M0) }
    }
}

#[inline(always)]
unsafe fn load<C: Vectors>(
    cpu: C,
    factors: &mut Factors,
    &format: &Format,
    (scales, scale_type): (Matrix, DType),
    zero_points: Option<Matrix>,
) {
    let (cells, scales) = (factors.cells, scales.with_element_bits(scale_type.bits()));
    let is_gapless = scales.is_gapless(cells) && zero_points.is_none_or(|own| own.is_gapless(cells));
    let (runs, len) = if is_gapless { (1, cells.len()) } else { (cells.rows, cells.columns) };
    let mut are_ordinary = mask32x8::splat(cpu, true);
    for run in 0..runs {
        for number in 0..len.div_ceil(BATCH) {
            let first = number * BATCH;
            let batch =
                Window { row: cells.row + run, rows: 1, column: cells.column + first, columns: BATCH.min(len - first) };
            // SAFETY: the promise of `Factors::load`.
            let (codes, zero_points) = unsafe {
                (
                    codes_of(cpu, scales, batch),
                    match zero_points {
                        Some(own) => zero_points_of(cpu, own, batch, format.code_type),
                        None => i32x8::splat(cpu, format.zero_point),
                    },
                )
            };
            let scales = values(cpu, scale_type, codes) * format.tensor_scale;
            are_ordinary &= factors.put(run * len + first, scales, zero_points, &format);
        }
    }
    factors.are_ordinary = are_ordinary.all_true();
}

/// The codes of a batch of cells, with no sign extension. The last fills any lanes that are left.
#[inline(always)]
unsafe fn codes_of<C: Vectors>(cpu: C, matrix: Matrix, batch: Window) -> i32x8<C> {
    #[inline(always)]
    unsafe fn widened<T: Pod + Into<u32>>(start: *const u8, count: usize) -> [i32; BATCH] {
        // SAFETY: the callers' cells are readable.
        let codes: [T; BATCH] = unsafe {
            match count {
                BATCH => read(start, 0),
                1 => [read(start, 0); BATCH],
                _ => crate::cpu::each([0, 1, 2, 3, 4, 5, 6, 7], |lane: usize| {
                    read(start, size_of::<T>() * lane.min(count - 1))
                }),
            }
        };
        crate::cpu::each(codes, |code| code.into() as i32)
    }
    let (start, count) = (matrix.address(batch), batch.columns);
    // SAFETY: the callers' cells are readable.
    let codes = unsafe {
        match matrix.element_bits() {
            32 => widened::<u32>(start, count),
            16 => widened::<u16>(start, count),
            8 => widened::<u8>(start, count),
            _ => {
                let mut codes = [0; BATCH];
                for (lane, code) in codes[..count].iter_mut().enumerate() {
                    *code = matrix.nibble(Window { column: batch.column + lane, ..batch }).into();
                }
                codes
            }
        }
    };
    codes.simd_into(cpu)
}

#[inline(always)]
unsafe fn zero_points_of<C: Vectors>(cpu: C, matrix: Matrix, batch: Window, code_type: DType) -> i32x8<C> {
    let spare = if code_type.is_signed_integer() { 32 - matrix.element_bits() as u32 } else { 0 };
    // SAFETY: the callers' cells are readable.
    (unsafe { codes_of(cpu, matrix, batch) }) << spare >> spare
}
